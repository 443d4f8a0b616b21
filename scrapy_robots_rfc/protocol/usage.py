"""Content-Signal (Cloudflare) and Content-Usage (the IETF aipref drafts): what content may be used for."""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import NamedTuple

import http_sf

from .dialect import Profile
from .lines import CONTENT_SIGNAL, CONTENT_USAGE, Line
from .patterns import Pattern, read_pattern, spellings, tester

PURPOSE = re.compile(r"[a-z0-9][a-z0-9_.-]*")
AI_TRAIN = "ai-train"
KNOWN_PURPOSES = (AI_TRAIN, "train-ai", "ai-input", "search")

_PATH_AND_REST = re.compile(r"([/*][^ \t]*)?[ \t]*(.*)", re.DOTALL)
_SIGNAL_SEPARATOR = re.compile(r"[,; ]")


class Statement(NamedTuple):
    length: int
    line_number: int
    pattern: Pattern
    choices: list[tuple[str, bool]]


def purpose_name(key: str) -> str:
    return AI_TRAIN if key == "train-ai" else key


def near_misses(purposes: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each purpose that looks like a slip, with the known one that it resembles."""
    for purpose in sorted(purposes):
        if purpose not in KNOWN_PURPOSES and (
            close := get_close_matches(purpose, KNOWN_PURPOSES, 1, 0.75)
        ):
            yield purpose, purpose_name(close[0])


def refused_in_header(content_usage: str) -> set[str]:
    """More lenient than the draft, which has a header with one slip ignored: a page that seems to say no stays out."""
    pairs = (pair.partition("=") for pair in re.split(r"[,;]", content_usage.lower()))
    return {
        purpose_name(key.strip())
        for key, _, value in pairs
        if value.strip(' \t"') in ("n", "no")
    }


def read_statements(records: Iterable[Line], profile: Profile) -> Iterator[Statement]:
    for number, kind, value in records:
        if kind in (CONTENT_SIGNAL, CONTENT_USAGE) and (
            parts := _PATH_AND_REST.match(value)
        ):
            read = _signal_choices if kind == CONTENT_SIGNAL else _usage_choices
            choices = [(purpose_name(key), allowed) for key, allowed in read(parts[2])]
            for spelling in spellings(parts[1] or "", profile):
                length, pattern = read_pattern(spelling, profile)
                yield Statement(length, number, pattern, choices)


def decide(
    statements: tuple[Statement, ...], target: str
) -> dict[str, tuple[bool, int]]:
    """For each purpose, whether it is allowed and by which line. The longest path wins, then "no"."""
    test = tester(target, len(statements))
    winners: dict[str, tuple[int, bool, int]] = {}
    for length, number, pattern, choices in statements:
        if test(pattern):
            for purpose, allowed in choices:
                claim = (-length, allowed, number)
                winners[purpose] = min(claim, winners.get(purpose, claim))
    return {
        purpose: (allowed, number) for purpose, (_, allowed, number) in winners.items()
    }


def _signal_choices(text: str) -> Iterator[tuple[str, bool]]:
    tight = (
        " ".join(text.lower().replace("\xc2\xa0", " ").split())
        .replace(" =", "=")
        .replace("= ", "=")
    )
    for pair in _SIGNAL_SEPARATOR.split(tight):
        key, _, value = pair.partition("=")
        if value in ("yes", "no") and PURPOSE.fullmatch(key):
            yield key, value == "yes"


def _usage_choices(text: str) -> Iterator[tuple[str, bool]]:
    try:
        members = http_sf.parse(text.encode("latin-1"), tltype="dictionary")
    except (ValueError, IndexError, OverflowError):
        return
    if isinstance(members, dict):
        for key, member in members.items():
            value = member[0] if isinstance(member, tuple) else member
            if isinstance(value, http_sf.Token) and str(value) in ("y", "n"):
                yield key, str(value) == "y"
