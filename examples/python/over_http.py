"""Gets IDs over HTTP, with the standard library alone.

Usage: [FAHAO_TOKEN=SECRET] python3 over_http.py http://127.0.0.1:7070
"""

import json
import os
import sys
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen


def call(method: str, path: str) -> Any:
    request = Request(sys.argv[1] + path, method=method)
    if token := os.environ.get("FAHAO_TOKEN"):
        request.add_header("Authorization", f"Bearer {token}")
    try:
        with urlopen(request, timeout=10) as response:
            return json.load(response)
    except HTTPError as error:
        problem = json.load(error)
        sys.exit(f"{problem['code']}: {problem['detail']}")


for text in call("POST", "/v1/ids/default?count=3")["ids"]:
    print(int(text), call("GET", f"/v1/ids/default/{text}")["time"])
