"""Reads the file in which a site reserves the rights of text and data mining.

The TDM Reservation Protocol, of a W3C community group, defines it as a JSON list::

    [{"location": "/news/free", "tdm-reservation": 0},
     {"location": "/news/", "tdm-reservation": 1}]

A location is a path pattern as in robots.txt. But here the first entry that matches
decides, and not the longest.
"""

import json
from typing import NamedTuple

from .access import Answer, is_success
from .dialect import profile_of
from .encoding import octets_of
from .origins import Origin
from .patterns import Pattern, read_pattern, tester
from .targets import target_of
from .verdict import Reason, Verdict

TDMREP_PATH = "/.well-known/tdmrep.json"
MAX_BYTES = 512_000

_PROFILE = profile_of("rfc9309")
# Upper bounds on the bytes that an entry and a piece of its pattern take, without text.
_BYTES_PER_ENTRY = 300
_BYTES_PER_PIECE = 60


class Malformed(Exception):
    """The message says what is wrong with the file, and goes on from its name."""


class Entry(NamedTuple):
    location: str
    pattern: Pattern
    is_reserved: bool

    @property
    def text(self) -> str:
        """The entry as it is quoted, in place of a line of robots.txt."""
        location = json.dumps(self.location, ensure_ascii=False)
        reservation = int(self.is_reserved)
        return (
            f'{TDMREP_PATH}: "location": {location}, "tdm-reservation": {reservation}'
        )


class TdmRep:
    """The entries of one site's file. Without entries, nothing is reserved."""

    __slots__ = ("entries", "problem", "size")

    def __init__(self, entries: tuple[Entry, ...] = (), problem: str = "") -> None:
        self.entries = entries
        # This says why the file could not be used, in words that follow its name.
        self.problem = problem
        # This is an upper bound on the bytes that the entries take.
        self.size = sum(map(_size_of, entries))

    def refusal(self, url: str) -> Verdict | None:
        if not self.entries:
            return None
        matches = tester(target_of(url, _PROFILE), len(self.entries))
        first = next((entry for entry in self.entries if matches(entry.pattern)), None)
        if first and first.is_reserved:
            return Verdict(False, Reason.usage, 0, first.text)
        return None


def tdmrep_url(origin: Origin) -> str:
    return origin.name + TDMREP_PATH


def read_tdmrep(answer: Answer) -> TdmRep:
    """Read a site's answer, or raise Malformed. A bad entry costs no other entry."""
    if not is_success(answer.status):
        return NOTHING_RESERVED
    if len(answer.body) > MAX_BYTES:
        raise Malformed(f"is larger than {MAX_BYTES:,} bytes")
    try:
        items = json.loads(answer.body)
    except (ValueError, RecursionError):
        raise Malformed("is not JSON") from None
    if not isinstance(items, list):
        raise Malformed("is not a JSON list")
    entries = tuple(filter(None, map(_entry_of, items)))
    if items and not entries:
        raise Malformed('has no entry with "location" and "tdm-reservation"')
    return TdmRep(entries)


def _entry_of(item: object) -> Entry | None:
    if not isinstance(item, dict):
        return None
    location = item.get("location")
    reservation = item.get("tdm-reservation")
    if not (isinstance(location, str) and location.strip()):
        return None
    if reservation not in (0, 1, "0", "1"):
        return None
    # JSON can hold half of a surrogate pair, which no report could be written with.
    location = location.strip().encode(errors="replace").decode()
    _, pattern = read_pattern(octets_of(location), _PROFILE)
    return Entry(location, pattern, reservation in (1, "1"))


def _size_of(entry: Entry) -> int:
    pieces, _, _ = entry.pattern
    # A character of a string takes up to four bytes.
    text = 4 * len(entry.location) + sum(map(len, pieces))
    return _BYTES_PER_ENTRY + _BYTES_PER_PIECE * len(pieces) + text


NOTHING_RESERVED = TdmRep()
