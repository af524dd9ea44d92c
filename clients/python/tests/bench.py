"""Prints the cost of a call beside its peers': medians of interleaved turns, since a machine's speed drifts."""

import asyncio
import statistics
import subprocess
import tempfile
import time
import timeit
import uuid
from contextlib import ExitStack
from pathlib import Path

import redis
from nodes import Node, free_port, wait_until

import fahao

TURNS = 9
CONFIG = """
[generators]
trend = { kind = "sequence" }
wide = { layout = "time:41 worker:2 sequence:20" }
twitter = { layout = "twitter", max_drift = "2ms" }
"""


def timed(statement, calls, **names):
    return lambda: timeit.timeit(statement, number=calls, globals=names) / calls


def awaited(generator, calls):
    async def loop():
        began = time.perf_counter()
        for _ in range(calls):
            await generator.next_async()
        return (time.perf_counter() - began) / calls

    return lambda: asyncio.run(loop())


def start_redis(stack, folder):
    port, log = free_port(), folder / "redis.log"
    flags = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--logfile", log]
    stack.callback(stack.enter_context(subprocess.Popen(["redis-server", *flags], cwd=folder)).kill)
    wait_until("Redis", lambda: log.exists() and "Ready to accept" in log.read_text())
    return redis.Redis("127.0.0.1", port)


def main():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        node = Node(folder, config=CONFIG)
        stack.callback(node.kill)
        client, engine = stack.enter_context(fahao.connect(node.address)), stack.enter_context(fahao.open(node.store))
        cases = {
            "uuid.uuid4()": timed("uuid.uuid4()", 50_000, uuid=uuid),
            "redis-py INCR": timed("r.incr('n')", 3000, r=start_redis(stack, folder)),
            "trend": timed("g.next()", 1_000_000, g=client.generator("trend")),
            "trend, embedded": timed("g.next()", 1_000_000, g=engine.generator("trend")),
            "snowflake, 20 sequence bits": timed("g.next()", 1_000_000, g=client.generator("wide")),
            "snowflake, twitter": timed("g.next()", 1_000_000, g=client.generator("twitter")),
            "trend, awaited": awaited(client.generator("trend"), 100_000),
        }
        turns = [[measure() for measure in cases.values()] for _ in range(TURNS)]
    medians = [statistics.median(costs) for costs in zip(*turns, strict=True)]
    print(f"{'':28}{'ns':>8}{'x uuid4':>10}{'x INCR':>10}")
    for case, cost in zip(cases, medians, strict=True):
        print(f"{case:28}{cost * 1e9:8.0f}{medians[0] / cost:10.1f}{medians[1] / cost:10.0f}")


if __name__ == "__main__":
    main()
