"""IDs that never repeat, issued in your own process.

orders = fahao.connect("host:7070").generator("order")  # from a cluster
orders = fahao.open("sqlite://ids.db").ensure("order")  # or with no server
orders.next()
"""

from ._client import Client, Engine, connect, open, open_async
from ._errors import (
    Conflict,
    Error,
    Exhausted,
    Forbidden,
    IdempotencyMismatch,
    InvalidRequest,
    NotFound,
    RateLimited,
    TooLarge,
    Unauthenticated,
    Unavailable,
)
from ._generator import Decoded, Generator

__all__ = [
    "Client",
    "Conflict",
    "Decoded",
    "Engine",
    "Error",
    "Exhausted",
    "Forbidden",
    "Generator",
    "IdempotencyMismatch",
    "InvalidRequest",
    "NotFound",
    "RateLimited",
    "TooLarge",
    "Unauthenticated",
    "Unavailable",
    "connect",
    "open",
    "open_async",
]
