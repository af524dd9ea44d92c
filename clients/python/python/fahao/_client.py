from __future__ import annotations

import atexit
import json
import os
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from . import _native
from ._generator import Generator, finish

if TYPE_CHECKING:
    from typing_extensions import Self

_Path = str | os.PathLike[str]

_sources: weakref.WeakSet[_native.Source] = weakref.WeakSet()


class Client:
    """A cluster's generators. Make one for the whole program, with `connect` or `open`."""

    def __init__(self, source: _native.Source) -> None:
        self._source = source
        _sources.add(source)

    def generator(self, name: str) -> Generator[Any]:
        """The generator called `name`. A wrong address, token or name fails here, at once."""
        generator: Generator[Any] = Generator(self._source, name)
        generator._look_up().wait()
        return generator

    async def generator_async(self, name: str) -> Generator[Any]:
        """`generator`, for asyncio."""
        generator: Generator[Any] = Generator(self._source, name)
        await finish(generator._look_up())
        return generator

    def close(self) -> None:
        """Stops issuing in this process for good, and gives back what is unused."""
        self._source.close().wait()

    async def close_async(self) -> None:
        """`close`, for asyncio."""
        await finish(self._source.close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close_async()


class Engine(Client):
    """The generators of a store that this process reaches by itself, with no server."""

    def ensure(self, name: str, /, **definition: object) -> Generator[Any]:
        """The generator called `name`, created from a definition's keys if the store does not know the name.

        An existing generator is not edited, and a clash of frozen keys is an error.
        """
        self._source.declare(name, json.dumps(definition)).wait()
        return self.generator(name)

    async def ensure_async(self, name: str, /, **definition: object) -> Generator[Any]:
        """`ensure`, for asyncio."""
        await finish(self._source.declare(name, json.dumps(definition)))
        return await self.generator_async(name)


def connect(
    nodes: str | Sequence[str],
    *,
    token: str | None = None,
    timeout: float = 10,
    node_timeout: float = 2,
    tls_ca: _Path | None = None,
    tls_identity: tuple[_Path, _Path] | None = None,
) -> Client:
    """A client of the nodes' HTTP addresses, in a list or separated by commas. No node is called yet."""
    nodes = nodes if isinstance(nodes, str) else ",".join(nodes)
    source = _native.Source.nodes(nodes, token, timeout, node_timeout, tls_ca, tls_identity)
    source.start().wait()
    return Client(source)


def open(url: str, *, data_dir: _Path | None = None, trust_store: bool = False) -> Engine:
    """Opens the store at `url`, such as `sqlite://ids.db`. Blocks until the store has answered."""
    source = _native.Source.store(url, data_dir, trust_store)
    source.start().wait()
    return Engine(source)


async def open_async(url: str, *, data_dir: _Path | None = None, trust_store: bool = False) -> Engine:
    """`open`, for asyncio."""
    source = _native.Source.store(url, data_dir, trust_store)
    await finish(source.start())
    return Engine(source)


@atexit.register
def _close_all() -> None:
    """Frees worker numbers for the next process, since Python does not promise to drop anything at exit."""
    for source in list(_sources):
        source.close().wait()
