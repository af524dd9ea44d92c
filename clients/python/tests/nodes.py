"""Real nodes, on loopback."""

import os
import signal
import socket
import subprocess
import time
from pathlib import Path

BINARY = os.environ["FAHAO_BINARY"]

GENERATORS = """
[generators]
flake = { kind = "snowflake" }
gene = { layout = "time:41 worker:6 sequence:12 gene:4" }
trend = { kind = "sequence" }
ticket = { kind = "sequence", format = "T-{n:6}" }
strict = { kind = "sequence", order = "strict" }
dense = { kind = "sequence", order = "dense" }
short = { kind = "sequence", order = "dense", max = 2 }
uuid = { kind = "uuid" }
invoice = { kind = "sequence", order = "dense", reset = "daily", backdate = "7d", format = "{key}-{date:%Y%m%d}-{n:4}" }
inbox = { kind = "sequence", order = "strict", keyed = true }
tso = { layout = "tso", order = "strict" }
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(what, condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)


class Node:
    """Nodes that are given one folder share a store."""

    def __init__(self, folder: Path, *flags, config=GENERATORS):
        port = free_port()
        self.address, self.store = f"127.0.0.1:{port}", f"sqlite://{folder}/ids.db"
        log, settings = folder / f"{port}.log", folder / f"{port}.toml"
        settings.write_text(config)
        command = [BINARY, "serve", "--http", self.address, "--store", self.store, "--config", settings, *flags]
        with log.open("w") as errors:
            self.process = subprocess.Popen([*command, "--threads", "1"], cwd=folder, stderr=errors)
        wait_until("the node", lambda: ": ready " in log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, log.read_text()

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def kill(self):
        self.process.kill()
        self.process.wait()
