import asyncio
import datetime
import pickle
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

import fahao


def test_each_kind_issues_in_its_own_type(client):
    for name in ["flake", "trend", "strict", "dense", "tso"]:
        generator = client.generator(name)
        ids = [generator.next(), *generator.take(5000), generator.next()]
        assert ids == sorted(set(ids))
        assert {type(each) for each in ids} == {int}
    tickets = client.generator("ticket")
    first = tickets.next()
    assert tickets.take(2) == [f"T-{tickets.decode(first).n + step:06}" for step in (1, 2)]
    assert uuid.UUID(client.generator("uuid").next()).version == 7


def test_keys_fields_and_idempotency_keys(client):
    dense = client.generator("dense")
    assert [dense.next(key=key) for key in ["a&key=b", "发号", b"\xff\n", "a&key=b", None]] == [1, 1, 1, 2, 1]
    assert dense.take(2, idempotency_key="once") == dense.take(2, idempotency_key=b"once") == [2, 3]
    with pytest.raises(fahao.IdempotencyMismatch):
        dense.take(3, idempotency_key="once")

    gene = client.generator("gene")
    decoded = gene.decode(gene.next(fields={"gene.key": 0x1235}))
    assert decoded.fields["gene"] == 5
    assert abs(decoded.unix_ms / 1000 - time.time()) < 60


def test_business_dates_and_printed_keys(client):
    invoice, day = client.generator("invoice"), datetime.date.today() - datetime.timedelta(days=3)
    issued = [invoice.next(key="shop7", date=day), invoice.next(key="shop7", date=str(day))]
    assert issued == [f"shop7-{day:%Y%m%d}-0001", f"shop7-{day:%Y%m%d}-0002"]
    assert invoice.decode(issued[1]) == fahao.Decoded(issued[1], None, {}, 2, str(day), "shop7")
    for wrong in [datetime.datetime.now(), day - datetime.timedelta(days=30)]:
        with pytest.raises(fahao.InvalidRequest, match="date"):
            invoice.next(key="shop7", date=wrong)

    inbox = client.generator("inbox")
    assert inbox.next(key="ann") < inbox.next(key="ann")


def test_bad_calls_are_refused_and_spend_nothing(client):
    dense, gene = client.generator("dense"), client.generator("gene")
    for call, error, words in [
        (lambda: client.generator("nothing"), fahao.NotFound, "nothing"),
        (lambda: client.generator("../x"), fahao.InvalidRequest, "name"),
        (lambda: dense.next(kye="a"), TypeError, "kye"),
        (lambda: dense.next("a"), TypeError, "positional"),
        (lambda: dense.next(key=7), TypeError, "str or bytes"),
        (lambda: dense.next(key=""), fahao.InvalidRequest, "1 to 256"),
        (lambda: dense.next(key="\ud800"), UnicodeError, "surrogate"),
        (lambda: dense.take(0), fahao.InvalidRequest, "1 to 100000"),
        (lambda: dense.take(-1), fahao.InvalidRequest, "1 to 100000"),
        (lambda: dense.take(2**32 + 1), fahao.InvalidRequest, "1 to 100000"),
        (gene.next, fahao.InvalidRequest, "`gene` is missing"),
        (lambda: gene.next(fields={"gene": 16}), fahao.InvalidRequest, "0 to 15"),
        (lambda: gene.next(fields={"gene": -1}), fahao.InvalidRequest, "from 0"),
        (lambda: gene.decode("zebra"), fahao.InvalidRequest, "zebra"),
        (lambda: client.generator("short").take(3), fahao.Exhausted, "short"),
    ]:
        with pytest.raises(error, match=words):
            call()
    assert dense.next() == 1


def test_an_error_survives_pickling(client):
    with pytest.raises(fahao.Error) as caught:
        client.generator("nothing")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), copy.code, copy.retryable, str(copy)) == (fahao.NotFound, "not_found", False, str(caught.value))


def test_threads_share_a_generator(client):
    for name, each in [("flake", 20_000), ("trend", 20_000), ("dense", 50)]:

        def draw(generator, each=each):
            return [generator.next() for _ in range(each)]

        with ThreadPoolExecutor(4) as pool:
            drawn = list(pool.map(draw, [client.generator(name)] * 4))
        assert all(ids == sorted(ids) for ids in drawn)
        assert len(set().union(*drawn)) == 4 * each


def test_asyncio_has_every_call(client):
    async def main():
        dense, flake = await client.generator_async("dense"), await client.generator_async("flake")
        assert sorted(await asyncio.gather(*(dense.next_async(key="k") for _ in range(100)))) == [*range(1, 101)]
        await flake.prepare_async()
        ids = await flake.take_async(3)
        assert (await flake.decode_async(ids[0])).id == str(ids[0])
        assert await flake.next_async() > ids[2]
        await client.close_async()
        with pytest.raises(fahao.Error, match="closed") as caught:
            await flake.next_async()
        assert not caught.value.retryable

    asyncio.run(main())


def test_a_store_needs_no_server(tmp_path):
    async def main():
        async with await fahao.open_async(url) as engine:
            return (await engine.ensure_async("n", kind="sequence", start=100)).next()

    url = f"sqlite://{tmp_path}/ids.db"
    assert asyncio.run(main()) == 100
    with fahao.open(url, data_dir=tmp_path / "data") as engine:
        assert engine.generator("n").next() == 101, "closing gave back the rest"
        with pytest.raises(fahao.Conflict, match="start"):
            engine.ensure("n", kind="sequence", start=1)
        with pytest.raises(fahao.InvalidRequest, match="knid"):
            engine.ensure("m", knid="sequence")
    with pytest.raises(fahao.InvalidRequest, match="must begin with"):
        fahao.open("ids.db")


def test_a_program_that_exits_gives_back_what_it_did_not_use(tmp_path):
    # The thread keeps the generator from ever being dropped.
    program = """
import fahao, threading
n = fahao.open("sqlite://ids.db").ensure("n", kind="sequence")
threading.Thread(target=lambda held: threading.Event().wait(), args=[n], daemon=True).start()
print(n.next())
"""
    printed = [subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path) for _ in range(2)]
    assert printed == [b"1\n", b"2\n"]
