"""Reads what a site says that its content may be used for.

There are two kinds of line for that. Each may start with a path pattern::

    Content-Signal: /blog search=yes, ai-train=no     (Cloudflare)
    Content-Usage: /blog search=y, train-ai=n         (the IETF's aipref drafts)

A crawler's own group replaces the rules for ``*``, but not what ``*`` says of purposes.
A site that gives a crawler a Crawl-delay has not thereby agreed to training. So the
lines for ``*`` hold wherever the crawler's group is silent on a purpose.
"""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from enum import Enum, auto
from typing import NamedTuple

from .dialect import Profile
from .groups import Selection
from .lines import CONTENT_SIGNAL, USAGE_KINDS, Line
from .patterns import Pattern, read_pattern, spellings, tester

PURPOSE = re.compile(r"[a-z0-9][a-z0-9_.-]*")
AI_TRAIN = "ai-train"
KNOWN_PURPOSES = (AI_TRAIN, "train-ai", "ai-input", "search")

_PATH_AND_REST = re.compile(r"([/*][^ \t]*)?[ \t]*(.*)", re.DOTALL)
_SIGNAL_SEPARATOR = re.compile(r"[,; ]")
_NO_BREAK_SPACE = "\xc2\xa0"  # as octets


class Audience(Enum):
    """Whom a line is addressed to."""

    # The line is in the group that applies to the crawler.
    US = auto()
    # It stands above every group.
    EVERYONE = auto()
    # It is in the group for ``*``, and the crawler has a group of its own.
    OTHERS = auto()


class Statement(NamedTuple):
    """One line's choices for the paths that match its pattern."""

    # The length of the pattern, which says how specific the line is.
    length: int
    line_number: int
    pattern: Pattern
    # Each purpose, and whether it is allowed.
    choices: list[tuple[str, bool]]
    audience: Audience


def purpose_name(key: str) -> str:
    """Return one name for a purpose that the two kinds of line spell differently."""
    return AI_TRAIN if key == "train-ai" else key


def near_misses(purposes: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yield each purpose that looks misspelt, with the known one that it resembles."""
    for purpose in sorted(purposes):
        if purpose in KNOWN_PURPOSES:
            continue
        close = get_close_matches(purpose, KNOWN_PURPOSES, n=1, cutoff=0.75)
        if close:
            yield purpose, purpose_name(close[0])


def refused_in_header(content_usage: str) -> set[str]:
    """Return the purposes that a Content-Usage header says no to.

    The draft has a header ignored if it has any mistake. This is more lenient, so that
    a page which seems to say no is taken to say no.
    """
    refused = set()
    for pair in re.split(r"[,;]", content_usage.lower()):
        key, _, value = pair.partition("=")
        if value.strip(' \t"') in ("n", "no"):
            refused.add(purpose_name(key.strip()))
    return refused


def refused_in_signal(content_signal: str) -> set[str]:
    """Return the purposes that a Content-Signal header says no to."""
    choices = _signal_choices(content_signal.replace('"', ""))
    return {purpose_name(key) for key, allowed in choices if not allowed}


def statements_of(selection: Selection, profile: Profile) -> tuple[Statement, ...]:
    """Return all the statements that may bind a crawler."""
    return (
        *read_statements(selection.for_everyone, profile, Audience.EVERYONE),
        *read_statements(selection.records, profile, Audience.US),
        *read_statements(selection.for_others, profile, Audience.OTHERS),
    )


def read_statements(
    records: Iterable[Line], profile: Profile, audience: Audience = Audience.US
) -> Iterator[Statement]:
    """Yield a statement for each spelling of the path of each line about usage."""
    for number, kind, value in records:
        if kind not in USAGE_KINDS:
            continue
        parts = _PATH_AND_REST.match(value)
        if parts is None:
            continue
        path, rest = parts.groups(default="")
        if kind == CONTENT_SIGNAL:
            written = _signal_choices(rest)
        else:
            written = _usage_choices(rest)
        choices = [(purpose_name(key), allowed) for key, allowed in written]
        for spelling in spellings(path, profile):
            length, pattern = read_pattern(spelling, profile)
            yield Statement(length, number, pattern, choices, audience)


def decide(
    statements: tuple[Statement, ...], target: str
) -> dict[str, tuple[bool, int]]:
    """Return, for each purpose, whether it is allowed and which line says so."""
    matches = tester(target, len(statements))
    matching = [statement for statement in statements if matches(statement.pattern)]
    said_to_us: set[str] = set()
    for statement in matching:
        if statement.audience is Audience.US:
            said_to_us.update(purpose for purpose, _ in statement.choices)

    winners: dict[str, tuple[int, bool, int]] = {}
    for length, number, _, choices, audience in matching:
        for purpose, allowed in choices:
            if audience is Audience.OTHERS and purpose in said_to_us:
                continue
            # The lowest claim wins: the longest path, then "no", then the first line.
            claim = (-length, allowed, number)
            if purpose not in winners or claim < winners[purpose]:
                winners[purpose] = claim
    return {
        purpose: (allowed, number) for purpose, (_, allowed, number) in winners.items()
    }


def _signal_choices(octets: str) -> Iterator[tuple[str, bool]]:
    """Read Content-Signal's pairs, however they are spaced."""
    text = octets.lower().replace(_NO_BREAK_SPACE, " ")
    text = " ".join(text.split())
    text = text.replace(" =", "=").replace("= ", "=")
    for pair in _SIGNAL_SEPARATOR.split(text):
        key, _, value = pair.partition("=")
        if value in ("yes", "no") and PURPOSE.fullmatch(key):
            yield key, value == "yes"


def _usage_choices(octets: str) -> Iterator[tuple[str, bool]]:
    """Read Content-Usage's pairs, which are a dictionary of HTTP Structured Fields."""
    # Few sites have such a line, so most crawls are spared this slow import.
    import http_sf

    try:
        members = http_sf.parse(octets.encode("latin-1"), tltype="dictionary")
    except (ValueError, IndexError, OverflowError):
        return
    if not isinstance(members, dict):
        return
    for key, member in members.items():
        # A value comes in a tuple with its parameters.
        value = member[0] if isinstance(member, tuple) else member
        if isinstance(value, http_sf.Token) and str(value) in ("y", "n"):
            yield key, str(value) == "y"
