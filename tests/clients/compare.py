"""Runs a client program against a fresh fahao and a fresh Redis, and compares what it prints.

The program gets a port. It prints a line for each case: its name, a tab, and the numbers that its callers got.
"""

import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack

CONFIG = """
[generators.counters]
kind = "sequence"
order = "dense"
redis_keys = ["*n:*"]
"""

# Code that is unsafe on Redis. fahao must refuse some calls, or answer in another way, and repeat nothing.
UNSAFE = ("get then set", "above 2^53")


def start(stack: ExitStack, command: list[str]) -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port: int = free.getsockname()[1]
    words = [word.replace("PORT", str(port)) for word in command]
    server = stack.enter_context(subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
    stack.callback(server.kill)
    while server.poll() is None:
        try:
            socket.create_connection(("127.0.0.1", port)).close()
            return port
        except ConnectionRefusedError:
            time.sleep(0.05)
    sys.exit(f"{command[0]} did not start")


def run(program: list[str], port: int) -> dict[str, list[int]]:
    printed = subprocess.run([*program, str(port)], check=True, stdout=subprocess.PIPE, text=True, timeout=300).stdout
    lines = (line.split("\t") for line in printed.splitlines())
    return {name: sorted(map(int, numbers.split())) for name, numbers in lines}


def describe(numbers: list[int]) -> str:
    return f"{len(numbers)} numbers, {len(numbers) - len(set(numbers))} repeated"


def main(fahao: str, program: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        with open(f"{folder}/fahao.toml", "w") as config:
            config.write(CONFIG)
        serve = [fahao, "serve", "--config", config.name, "--data-dir", folder, "--resp", "127.0.0.1:PORT"]
        ours = run(program, start(stack, [*serve, "--http", "127.0.0.1:0"]))
        redis = ["redis-server", "--bind", "127.0.0.1", "--port", "PORT", "--save", "", "--dir", folder]
        theirs = run(program, start(stack, redis))
    wrong = not ours or ours.keys() != theirs.keys()
    for name, numbers in ours.items():
        is_right = 0 < len(numbers) == len(set(numbers)) and (name.endswith(UNSAFE) or numbers == theirs[name])
        wrong |= not is_right
        print(f"{'ok' if is_right else 'WRONG':5} {name}: fahao {describe(numbers)}; Redis {describe(theirs[name])}")
    sys.exit(wrong)


main(sys.argv[1], sys.argv[2:])
