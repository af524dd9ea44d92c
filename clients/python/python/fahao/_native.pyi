import datetime
from collections.abc import Mapping
from os import PathLike
from typing import Any, Generic, TypeAlias, TypedDict, TypeVar, final, type_check_only

from typing_extensions import Self, Unpack, disjoint_base

__all__ = ["Call", "Generator", "Source"]

_T = TypeVar("_T")
_Path: TypeAlias = str | PathLike[str]

@type_check_only
class Request(TypedDict, total=False):
    key: str | bytes | None
    date: datetime.date | str | None
    fields: Mapping[str, int] | None
    idempotency_key: str | bytes | None

@final
class Call(Generic[_T]):
    def poll(self) -> tuple[_T] | None: ...
    def wait(self) -> _T: ...

@final
class Source:
    @staticmethod
    def nodes(
        nodes: str,
        token: str | None,
        timeout: float,
        node_timeout: float,
        tls_ca: _Path | None,
        tls_identity: tuple[_Path, _Path] | None,
    ) -> Source: ...
    @staticmethod
    def store(url: str, data_dir: _Path | None, trust_store: bool) -> Source: ...
    def start(self) -> Call[object]: ...
    def declare(self, name: str, definition: str) -> Call[object]: ...
    def close(self) -> Call[object]: ...

@disjoint_base
class Generator:
    def __new__(cls, source: Source, name: str) -> Self: ...
    @property
    def name(self) -> str: ...
    def next(self, **request: Unpack[Request]) -> Any: ...
    def _next(self, **request: Unpack[Request]) -> Call[Any]: ...
    def _take(self, count: int, /, **request: Unpack[Request]) -> Call[list[Any]]: ...
    def _look_up(self) -> Call[object]: ...
    def _prepare(self) -> Call[object]: ...
    def _decode(self, id: str) -> Call[tuple[str, int | None, dict[str, int], int | None, str | None, str | None]]: ...
