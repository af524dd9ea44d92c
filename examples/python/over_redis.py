"""Gets IDs through redis-py.

Usage: [FAHAO_TOKEN=SECRET] python3 over_redis.py redis://127.0.0.1:7071
"""

import os
import sys

from redis import Redis

token = os.environ.get("FAHAO_TOKEN")
fahao = Redis.from_url(sys.argv[1], password=token, decode_responses=True)

print(fahao.incr("default"))
for text in fahao.execute_command("NEXT", "default", "COUNT", 2):
    print(text)
