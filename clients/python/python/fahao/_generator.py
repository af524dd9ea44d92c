from __future__ import annotations

import asyncio
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, TypeVar

from . import _native

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._native import Request

_T = TypeVar("_T")
_Id = TypeVar("_Id", int, str)


async def finish(call: _native.Call[_T]) -> _T:
    """Answers at once from memory. Only a call that has to wait borrows a thread."""
    ready = call.poll()
    return ready[0] if ready else await asyncio.to_thread(call.wait)


@dataclass(frozen=True)
class Decoded:
    """An ID taken apart."""

    id: str
    """The ID in its one spelling."""
    unix_ms: int | None
    """The time that it bears."""
    fields: dict[str, int]
    """A snowflake's fields, or a UUID's version."""
    n: int | None
    """A sequence's number, before scrambling and formatting."""
    period: str | None
    """The period of a sequence that resets, such as `2026-12-25`."""
    key: str | None
    """The caller's key, if the format prints it."""


class Generator(_native.Generator, Generic[_Id]):
    """Issues one generator's IDs. Threads, tasks and forked children may share it.

    An ID is an int, or a str if the generator has a format or makes UUIDs or ULIDs. Annotate a variable as
    `Generator[int]` or `Generator[str]` to tell a type checker which.
    """

    __slots__ = ()

    if TYPE_CHECKING:
        # Inherited, since a method written in Python would cost more than the ID.
        def next(self, **request: Unpack[Request]) -> _Id:
            """The next ID."""

    async def next_async(self, **request: Unpack[Request]) -> _Id:
        """`next`, for asyncio."""
        issued: _Id = await finish(self._next(**request))
        return issued

    def take(self, count: int, **request: Unpack[Request]) -> list[_Id]:
        """From 1 to 100,000 IDs, in the order of their issue."""
        return self._take(count, **request).wait()

    async def take_async(self, count: int, **request: Unpack[Request]) -> list[_Id]:
        """`take`, for asyncio."""
        return await finish(self._take(count, **request))

    def prepare(self) -> None:
        """Reserves now, so that the first call need not wait. Spends no ID."""
        self._prepare().wait()

    async def prepare_async(self) -> None:
        """`prepare`, for asyncio."""
        await finish(self._prepare())

    def decode(self, id: int | str) -> Decoded:
        """What one of this generator's IDs means."""
        return Decoded(*self._decode(str(id)).wait())

    async def decode_async(self, id: int | str) -> Decoded:
        """`decode`, for asyncio."""
        return Decoded(*await finish(self._decode(str(id))))

    def __repr__(self) -> str:
        return f"<fahao.Generator {self.name!r}>"
