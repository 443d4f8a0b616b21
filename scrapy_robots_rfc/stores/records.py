"""What a store must be able to do, and the record that it keeps for each robots.txt."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from ..protocol.access import Answer

# Records are written in this version, and read in this one and all earlier ones.
VERSION = 2
# A record that is not refreshed for so many seconds is dropped.
RETENTION = 30 * 86_400
# One call to a store may take so many seconds.
TIMEOUT = 2.0

# The fields of each version, in the order in which the checksum covers them.
_FIELDS_1 = ("version", "url", "status", "body", "truncated", "max_age", "fetched_at")
_FIELDS_2 = (*_FIELDS_1, "charset")
_NO_MAX_AGE = -1


class Key(NamedTuple):
    """A site may show each crawler another file, so the crawler is part of the key."""

    origin: str
    # The product token that the site saw, in lower case.
    agent: str


class Stored(NamedTuple):
    answer: Answer
    # In seconds, by the store's own clock.
    age: float


class UnusableRecord(Exception):
    """One record cannot be read. The store itself is working."""


class Store(Protocol):
    """Owns the stored answers, and its connection to them. Every method blocks."""

    def load(self, key: Key) -> Stored | None: ...
    def save(self, key: Key, answer: Answer) -> None: ...
    def close(self) -> None: ...


@runtime_checkable
class SharedStore(Store, Protocol):
    """A store through which workers take turns. ``lease.py`` explains leases."""

    def is_cluster(self) -> bool: ...

    def claim(self, name: str, owner: str, seconds: float) -> float | None:
        """Take or extend a lease. The results are those of ``Lease.claim``."""

    def renew(self, leases: Sequence[tuple[str, str, float]]) -> None:
        """Extend leases, each given as its name, its owner and its seconds."""

    def release(self, name: str, owner: str, pause: float) -> None:
        """End the owner's lease. Nobody can claim it for ``pause`` seconds."""

    def pause(self, host: str, seconds: float) -> None:
        """Have all workers leave a host alone. A longer pause is not cut short."""

    def pause_left(self, host: str) -> float: ...


def encode(answer: Answer, now: float) -> dict[str, int | str | bytes]:
    max_age = _NO_MAX_AGE
    if answer.max_age is not None:
        max_age = int(answer.max_age)
    # The order is that of _FIELDS_2.
    fields: dict[str, int | str | bytes] = {
        "version": VERSION,
        "url": answer.url,
        "status": answer.status,
        "body": answer.body,
        "truncated": int(answer.truncated),
        "max_age": max_age,
        "fetched_at": int(now * 1000),
        "charset": answer.charset or "",
    }
    return {**fields, "sha256": _checksum(fields)}


def decode(fields: Mapping[str, object], now: float) -> Stored | None:
    """Return None for a record that is too old. Raises UnusableRecord."""
    raw = _verified(fields)
    age = now - int(raw["fetched_at"]) / 1000
    if age >= RETENTION:
        return None
    max_age = int(raw["max_age"])
    charset = raw.get("charset", b"").decode()
    answer = Answer(
        url=raw["url"].decode(),
        status=int(raw["status"]),
        body=raw["body"],
        truncated=raw["truncated"] == b"1",
        max_age=None if max_age < 0 else max_age,
        charset=charset or None,
    )
    return Stored(answer, age)


def _verified(fields: Mapping[str, object]) -> dict[str, bytes]:
    """Return the fields of the record's version as bytes, if the checksum fits them."""
    version = _bytes(fields.get("version"))
    if version.isdigit() and float(version) > VERSION:
        raise UnusableRecord("a record is of a newer version than this release reads")
    names = _FIELDS_2 if version == b"2" else _FIELDS_1
    raw = {name: _bytes(fields.get(name)) for name in names}
    # A damaged body would read as a file without rules, and so allow everything.
    if _bytes(fields.get("sha256")) != _checksum(raw).encode():
        raise UnusableRecord("a record is damaged")
    return raw


def _checksum(fields: Mapping[str, object]) -> str:
    values = [_bytes(value) for value in fields.values()]
    return hashlib.sha256(b"\n".join(values)).hexdigest()


def _bytes(value: object) -> bytes:
    if isinstance(value, bytes):
        return value
    return str(value).encode()
