"""Calls every gRPC method from Python, with messages compiled from the files in proto/.

Usage: grpc_client.py ADDRESS CA_FILE, against the node that tests/it/grpc.rs starts.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import grpc
from google.protobuf import descriptor_pb2, message_factory  # type: ignore[import]

CRATE = Path(__file__).parent.parent
FILES = ["fahao/v1/ids.proto", "grpc/health/v1/health.proto"]
TOKEN = [("authorization", "Bearer sesame")]
Code = grpc.StatusCode


def compile_files() -> Any:
    with tempfile.NamedTemporaryFile() as output:
        protoc = ["protoc", "-I", "proto", "-o"]
        subprocess.run([*protoc, output.name, *FILES], cwd=CRATE, check=True)
        compiled = descriptor_pb2.FileDescriptorSet.FromString(output.read())
    kept = "src/grpc/descriptors.bin"
    assert compiled == descriptor_pb2.FileDescriptorSet.FromString(
        (CRATE / kept).read_bytes()
    ), f"in {CRATE}, run: {' '.join([*protoc, kept, *FILES])}"
    return compiled


COMPILED = compile_files()
TYPES = message_factory.GetMessages(COMPILED.file)
METHODS = {
    method.name: (f"/{file.package}.{service.name}/{method.name}", method)
    for file in COMPILED.file
    for service in file.service
    for method in service.method
}
CHANNEL: Any = grpc.secure_channel(
    sys.argv[1],
    grpc.ssl_channel_credentials(Path(sys.argv[2]).read_bytes()),
    [("grpc.enable_http_proxy", 0)],
)


def start(name: str, requests: list[dict[str, Any]], token: Any = TOKEN) -> Any:
    path, method = METHODS[name]
    request, response = TYPES[method.input_type[1:]], TYPES[method.output_type[1:]]
    stub = CHANNEL.stream_stream(path, request.SerializeToString, response.FromString)
    return stub((request(**fields) for fields in requests), metadata=token, timeout=60)


def call(method: str, token: Any = TOKEN, **fields: Any) -> Any:
    [response] = start(method, [fields], token)
    return response


def assert_fails(responses: Iterator[Any], status: Any, code: str, cause: str) -> None:
    try:
        next(responses)
    except grpc.RpcError as failure:
        error: Any = failure
        found = (error.code(), dict(error.trailing_metadata())["fahao-code"])
        assert found == (status, code) and cause in error.details(), error
    else:
        raise AssertionError(f"expected {code}")


def check_next() -> None:
    assert call("Next", name="seq").ids == ["1"]
    assert call("Next", name="seq", count=2, as_integers=True).integers == [2, 3]
    assert call("Next", name="seq", count=100_000).ids == [
        str(n) for n in range(4, 100_004)
    ]
    assert call("Next", name="invoice").ids == ["INV-000001"]
    for key, once, expected in [
        (b"a", b"x", "1"),
        (b"a", b"x", "1"),
        (b"a", b"y", "2"),
        (b"\xff", b"z", "1"),
    ]:
        assert call("Next", name="dense", key=key, idempotency_key=once).ids == [
            expected
        ]
    calls = [start("Next", [{"name": "dense"}]) for _ in range(50)]
    assert sorted(int(next(one).ids[0]) for one in calls) == list(range(1, 51))


def check_stream() -> None:
    requests: list[dict[str, Any]] = [
        {"name": "dense", "key": b"s"},
        {"name": "seq", "as_integers": True},
    ] * 100
    responses = start(
        "NextStream", [*requests, {"name": "nothing"}, {"name": "dense", "key": b"s"}]
    )
    for n in range(100):
        assert (next(responses).ids, next(responses).integers) == (
            [str(n + 1)],
            [100_004 + n],
        )
    assert_fails(responses, Code.NOT_FOUND, "not_found", "nothing")
    assert call("Next", name="dense", key=b"s").ids == ["101"]


def check_decode() -> None:
    [issued] = call("Next", name="gene", fields={"gene": 9}).ids
    decoded = call("Decode", name="gene", id=issued)
    assert (decoded.id, decoded.fields["gene"]) == (issued, 9)
    assert abs(decoded.unix_ms / 1000 - time.time()) < 60
    decoded = call("Decode", name="daily", id="20300102-0042")
    assert (decoded.n, decoded.period, decoded.HasField("unix_ms")) == (
        42,
        "2030-01-02",
        False,
    )


def check_reserve() -> None:
    assert json.loads(call("Terms", name="daily").json)["sequence"]["resets"]
    granted = call("Reserve", name="daily", count=5)
    first = granted.range
    assert (first.first, first.count, first.increment, first.left) == (1, 5, 1, 9994)
    assert abs(first.period - granted.now_ms / 86_400_000) < 2
    second = call(
        "Reserve", name="daily", count=5, period=first.period, after=first.receipt
    ).range
    call(
        "Reserve",
        name="daily",
        action="ACTION_GIVE_BACK",
        period=first.period,
        receipt=second.receipt,
        unused=3,
    )
    assert call("Reserve", name="daily", count=5, period=first.period).range.first == 3

    window = call("Reserve", name="gene", length_ms=5000).window
    assert window.until_tick - window.from_tick == 5001
    held = {"name": "gene", "worker": window.worker, "receipt": window.receipt}
    assert (
        call("Reserve", action="ACTION_EXTEND", **held).window.until_tick
        > window.until_tick
    )
    call("Reserve", action="ACTION_GIVE_BACK", unused=window.from_tick, **held)
    assert call("Reserve", action="ACTION_EXTEND", **held).lost


def check_errors() -> None:
    slow = [("authorization", "Bearer slow")]
    cases: list[tuple[Any, dict[str, Any], Any, str, str]] = [
        ([], {"name": "seq"}, Code.UNAUTHENTICATED, "unauthenticated", "Bearer"),
        (slow, {"name": "dense"}, Code.PERMISSION_DENIED, "forbidden", "dense"),
        (
            slow,
            {"name": "seq", "count": 11},
            Code.RESOURCE_EXHAUSTED,
            "rate_limited",
            "10 IDs",
        ),
        (
            TOKEN,
            {"name": "seq", "count": 0},
            Code.INVALID_ARGUMENT,
            "invalid_request",
            "count",
        ),
        (
            TOKEN,
            {"name": "invoice", "as_integers": True},
            Code.INVALID_ARGUMENT,
            "invalid_request",
            "text",
        ),
        (
            TOKEN,
            {"name": "gene", "fields": {"号%20": 1}},
            Code.INVALID_ARGUMENT,
            "invalid_request",
            "号%20",
        ),
        (TOKEN, {"name": "tiny", "count": 4}, Code.OUT_OF_RANGE, "exhausted", "tiny"),
        (TOKEN, {"name": "x" * 40_000}, Code.RESOURCE_EXHAUSTED, "too_large", "32768"),
    ]
    for token, fields, status, code, cause in cases:
        assert_fails(start("Next", [fields], token), status, code, cause)
    unknown = CHANNEL.unary_stream("/fahao.v1.Ids/Previous")(b"", metadata=TOKEN)
    assert_fails(unknown, Code.UNIMPLEMENTED, "not_found", "Previous")


def check_health_and_reflection() -> None:
    assert call("Check", token=[]).status == 1
    assert next(start("Watch", [{"service": "fahao.v1.Ids"}], [])).status == 1
    assert_fails(
        start("Check", [{"service": "other"}], []),
        Code.NOT_FOUND,
        "not_found",
        "service",
    )
    for version in ["v1", "v1alpha"]:
        ask = CHANNEL.stream_stream(
            f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo"
        )
        # list_services, then file_containing_symbol twice.
        requests = [b"\x3a\x00", b"\x22\x11fahao.v1.Ids.Next", b"\x22\x0dfahao.v1.Idsx"]
        services, found, missing = ask(iter(requests), metadata=TOKEN)
        assert b"fahao.v1.Ids" in services and b"grpc.health.v1.Health" in services
        assert (
            found.endswith(COMPILED.file[0].SerializeToString())
            and b"no such" in missing
        )
        assert_fails(
            ask(iter(requests)), Code.UNAUTHENTICATED, "unauthenticated", "token"
        )


check_next()
check_stream()
check_decode()
check_reserve()
check_errors()
check_health_and_reflection()
