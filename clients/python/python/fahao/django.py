"""A default for Django's model fields.

FAHAO = {"nodes": "host:7070"}  # in settings.py
id = models.BigIntegerField(primary_key=True, editable=False, default=NextId("order"))
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from . import _client
from ._generator import Generator

__all__ = ["NextId", "client"]

# Filled with `setdefault`, which lets one of two racing threads win without a lock that a fork could catch held.
_clients: dict[None, _client.Client] = {}
_generators: dict[str, Generator[Any]] = {}


def client() -> _client.Client:
    """The client that the setting `FAHAO` describes: the arguments of `fahao.connect`, or of `fahao.open`."""
    if None in _clients:
        return _clients[None]
    arguments = getattr(settings, "FAHAO", None)
    if not isinstance(arguments, dict) or ("nodes" in arguments) == ("url" in arguments):
        raise ImproperlyConfigured('set FAHAO to {"nodes": "host:7070"}, or to {"url": "sqlite://ids.db"}')
    make = _client.connect if "nodes" in arguments else _client.open
    return _clients.setdefault(None, make(**arguments))


@dataclass(frozen=True)
class NextId:
    """A field's `default` that takes the next ID of the generator `name`. Nothing is connected until it is called."""

    name: str

    def __call__(self) -> Any:
        generator = _generators.get(self.name) or _generators.setdefault(self.name, client().generator(self.name))
        return generator.next()

    def deconstruct(self) -> tuple[str, tuple[str], dict[str, object]]:
        """How a migration writes this default."""
        return "fahao.django.NextId", (self.name,), {}
