import asyncio
import signal
import subprocess
import threading

import pytest
from nodes import GENERATORS, free_port

import fahao


@pytest.mark.parametrize(
    ("nodes", "options", "words"),
    [
        ("", {}, "at least one node"),
        ("ftp://127.0.0.1", {}, "not a node's URL"),
        ("http://me:hunter2@127.0.0.1", {}, "no password"),
        ("127.0.0.1:1", {"token": "hunter2\n2"}, "control character"),
        ("127.0.0.1:1", {"timeout": float("nan")}, "above zero"),
        ("127.0.0.1:1", {"node_timeout": -1}, "above zero"),
        ("https://127.0.0.1:1", {"tls_ca": "missing.pem"}, "missing.pem"),
    ],
)
def test_bad_settings_fail_before_any_call(nodes, options, words):
    with pytest.raises(fahao.InvalidRequest, match=words) as caught:
        fahao.connect(nodes, **options)
    assert "hunter2" not in str(caught.value)


def test_a_wrong_address_is_not_waited_for():
    address = f"127.0.0.1:{free_port()}"
    with pytest.raises(fahao.Unavailable, match=address) as caught:
        fahao.connect(address, timeout=86_400).generator("flake")
    assert caught.value.retryable


def test_tokens_and_tls(start_node, tmp_path):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=node -out cert -keyout key"
    extensions = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    subprocess.run(make.split() + extensions, cwd=tmp_path, check=True, capture_output=True)
    config = GENERATORS + '[tokens.app]\nsecret = "sesame"\ngenerators = ["trend"]'
    node = start_node("--tls-cert=cert", "--tls-key=key", "--tls-client-ca=cert", config=config)
    url, cert = f"https://{node.address}", tmp_path / "cert"
    tls = {"tls_ca": cert, "tls_identity": (cert, tmp_path / "key")}

    with fahao.connect(url, token="sesame", **tls) as client:
        assert client.generator("trend").next() > 0
        with pytest.raises(fahao.Forbidden):
            client.generator("flake")
    with pytest.raises(fahao.Unauthenticated):
        fahao.connect(url, token="barley", **tls).generator("trend")
    with pytest.raises(fahao.Unavailable, match="certificate"):
        fahao.connect(url, token="sesame").generator("trend")


@pytest.mark.parametrize("victim", [0, 1])
def test_calls_outlive_a_node_and_a_reserve_outlives_them_all(start_node, victim):
    nodes = [start_node(), start_node()]
    with fahao.connect([node.address for node in nodes], timeout=1) as client:
        dense, flake = client.generator("dense"), client.generator("flake")
        first = flake.next()
        assert dense.next() == 1
        nodes[victim].kill()
        assert dense.next() == 2
        nodes[1 - victim].kill()
        assert flake.next() > first
        with pytest.raises(fahao.Unavailable, match="no node could serve"):
            dense.next()


def test_a_wait_holds_up_no_other_thread_or_task(node):
    """Each call can end only if Python runs meanwhile, to resume the node."""
    with fahao.connect(node.address) as client:
        dense = client.generator("dense")
        node.pause()
        threading.Timer(0.1, node.resume).start()
        assert dense.next() == 1

        async def main():
            asyncio.get_running_loop().call_later(0.1, node.resume)
            return await dense.next_async()

        node.pause()
        assert asyncio.run(main()) == 2


def test_a_signal_interrupts_a_wait(node):
    # A shell starts background jobs with SIGINT ignored, and Python then installs no handler.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with fahao.connect(node.address, timeout=86_400) as client:
        dense = client.generator("dense")
        node.pause()
        threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            dense.next()
        node.resume()
