"""The record that every store keeps, and what a store must be able to do."""

import hashlib
from collections.abc import Iterable, Mapping
from typing import NamedTuple, Protocol, runtime_checkable

from ..protocol.access import Answer

VERSION = 2  # the newest. It adds "charset", and is written only for that: a worker of 0.1.0 can use the rest
RETENTION = 30 * 86_400
TIMEOUT = 2.0  # seconds for one call

_FIELDS = (
    "version",
    "url",
    "status",
    "body",
    "truncated",
    "max_age",
    "fetched_at",
)  # in the order of the checksum


class Key(NamedTuple):
    origin: str
    agent: str  # the product token that the site saw, in lower case


class Stored(NamedTuple):
    answer: Answer
    age: float  # by the store's own clock


class UnusableRecord(Exception):
    """One record cannot be read. The store itself is well."""


class Store(Protocol):
    """Owns the stored answers, and its connection to them."""

    def load(self, key: Key) -> Stored | None: ...
    def save(self, key: Key, answer: Answer) -> None: ...
    def close(self) -> None: ...


@runtime_checkable
class SharedStore(Store, Protocol):
    """A store through which workers take turns."""

    def is_cluster(self) -> bool: ...
    def claim(self, name: str, owner: str, seconds: float) -> float | None: ...
    def renew(self, leases: Iterable[tuple[str, str, float]]) -> None: ...
    def release(self, name: str, owner: str, rest: float) -> None: ...
    def pause(self, host: str, seconds: float) -> None: ...
    def pause_left(self, host: str) -> float: ...


def encode(answer: Answer, now: float) -> dict[str, int | str | bytes]:
    fields: dict[str, int | str | bytes] = {
        "version": 2 if answer.charset else 1,
        "url": answer.url,
        "status": answer.status,
        "body": answer.body,
        "truncated": int(answer.truncated),
        "max_age": -1 if answer.max_age is None else int(answer.max_age),
        "fetched_at": int(now * 1000),
        **({"charset": answer.charset} if answer.charset else {}),
    }
    return {**fields, "sha256": _checksum(fields)}


def decode(fields: Mapping[str, object], now: float) -> Stored | None:
    names = (*_FIELDS, "charset") if _bytes(fields.get("version")) == b"2" else _FIELDS
    raw = {name: _bytes(fields.get(name)) for name in names}
    if raw["version"].isdigit() and float(raw["version"]) > VERSION:
        raise UnusableRecord("a record is of a newer version than this release reads")
    # A damaged body would read as a file without rules, and open the site.
    if _bytes(fields.get("sha256")) != _checksum(raw).encode():
        raise UnusableRecord("a record is damaged")
    max_age = None if int(raw["max_age"]) < 0 else int(raw["max_age"])
    truncated, charset = (
        raw["truncated"] == b"1",
        raw.get("charset", b"").decode() or None,
    )
    answer = Answer(
        raw["url"].decode(),
        int(raw["status"]),
        raw["body"],
        truncated,
        max_age,
        charset,
    )
    age = now - int(raw["fetched_at"]) / 1000
    return Stored(answer, age) if age < RETENTION else None


def _checksum(fields: Mapping[str, object]) -> str:
    return hashlib.sha256(b"\n".join(map(_bytes, fields.values()))).hexdigest()


def _bytes(value: object) -> bytes:
    return value if isinstance(value, bytes) else str(value).encode()
