import multiprocessing
import os
import threading

import pytest

import fahao

FORK = multiprocessing.get_context("fork")


class Child:
    """Runs `work` in a forked child, which is given a pipe to its parent."""

    def __init__(self, work):
        def run():
            try:
                pipe.send(work(pipe))
            except fahao.Error as error:
                pipe.send(error)

        self.pipe, pipe = FORK.Pipe()
        self.process = FORK.Process(target=run, daemon=True)
        self.process.start()
        pipe.close()

    def receive(self):
        assert self.pipe.poll(60), "the child hangs"
        return self.pipe.recv()

    def result(self):
        result = self.receive()
        self.process.join()
        if isinstance(result, Exception):
            raise result
        return result


@pytest.mark.parametrize("name", ["flake", "trend", "dense", "uuid"])
def test_children_and_grandchildren_repeat_nothing(client, name):
    generator = client.generator(name)

    def draw(_):
        return [generator.next() for _ in range(20)] + generator.take(2000)

    def draw_and_fork(_):
        FORK.current_process().daemon = False
        return draw(None) + Child(draw).result() + draw(None)

    ids = draw(None)
    children = [Child(draw), Child(draw), Child(draw_and_fork)]
    ids += draw(None)
    for child in children:
        ids += child.result()
    assert len(set(ids)) == len(ids) == 7 * 2020


def test_a_child_that_closes_gives_back_nothing_of_its_parents(client):
    trend = client.generator("trend")
    first = trend.next()
    Child(lambda _: client.close()).result()
    assert Child(lambda _: trend.next()).result() not in trend.take(10)
    assert trend.next() == first + 11


def test_forking_while_another_thread_is_in_a_call(client):
    dense, stop, ids = client.generator("dense"), threading.Event(), []

    def draw():
        while not stop.is_set():
            ids.append(dense.next())

    thread = threading.Thread(target=draw)
    thread.start()
    try:
        forked = [Child(lambda _: dense.next()).result() for _ in range(15)]
    finally:
        stop.set()
        thread.join()
    assert sorted(ids + forked) == [*range(1, len(ids) + 16)]


def test_a_child_keeps_its_sqlite_locks_when_its_parent_closes(tmp_path):
    url = f"sqlite://{tmp_path}/ids.db"

    def draw_around_the_close(pipe):
        pipe.send(dense.next())
        pipe.recv()
        return dense.next()

    engine = fahao.open(url)
    dense = engine.ensure("n", kind="sequence", order="dense")
    assert dense.next() == 1
    child = Child(draw_around_the_close)
    assert child.receive() == 2
    engine.close()
    # Only dropping it closes the file. A last connection deletes the log as it goes.
    engine = dense = None
    with fahao.open(url) as again:
        assert again.generator("n").next() == 3
        child.pipe.send(None)
        assert child.result() == 4
        assert again.generator("n").next() == 5


def test_a_child_in_another_directory_finds_the_same_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkdir("elsewhere")
    with fahao.open("sqlite://ids.db") as engine:
        dense = engine.ensure("n", kind="sequence", order="dense")
        assert dense.next() == 1
        assert Child(lambda _: os.chdir("elsewhere") or dense.next()).result() == 2


def test_a_child_refuses_a_store_that_is_not_its_parents():
    with fahao.open("memory://") as engine:
        assert engine.ensure("n", kind="sequence").next() == 1
        with pytest.raises(fahao.Conflict, match="another store"):
            Child(lambda _: engine.ensure("n", kind="sequence").next()).result()
