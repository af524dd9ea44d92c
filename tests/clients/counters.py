"""The counter code of redis-py and django-redis. See compare.py."""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import redis
from django.conf import settings
from django.core.cache import cache

URL = f"redis://127.0.0.1:{sys.argv[1]}/1"
SCRIPT = "local n = redis.call('INCR', KEYS[1]) if n == 1 then redis.call('EXPIRE', KEYS[1], ARGV[1]) end return n"


def case(name: str, call: Callable[[], Any]) -> None:
    with ThreadPoolExecutor(8) as threads:
        numbers = threads.map(lambda _: call(), range(400))
        print(name, " ".join(str(number) for number in numbers if number is not None), sep="\t")


def watched(pipe: Any) -> int:
    number = int(pipe.get("n:watch") or 0) + 1
    pipe.multi()
    pipe.set("n:watch", number)
    return number


def get_then_set() -> int | None:
    number = int(client.get("n:racy") or 0) + 1
    try:
        client.set("n:racy", number)
    except redis.ResponseError:
        return None
    return number


client = redis.from_url(URL)
script = client.register_script(SCRIPT)
case("redis-py incr", lambda: client.incr("n:incr"))
case("redis-py pipeline", lambda: client.pipeline().incr("n:multi").expire("n:multi", 600).execute()[0])
case("redis-py script", lambda: script(["n:script"], [600]))
case("redis-py watch", lambda: client.transaction(watched, "n:watch", value_from_callable=True))
case("redis-py get then set", get_then_set)

settings.configure(CACHES={"default": {"BACKEND": "django_redis.cache.RedisCache", "LOCATION": URL}})
cache.add("n:django", 0)
case("django-redis incr", lambda: cache.incr("n:django"))
case("django-redis incr of a new key", lambda: cache.incr("n:new", 5, ignore_key_check=True))
