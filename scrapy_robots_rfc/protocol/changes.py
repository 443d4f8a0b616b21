"""What has changed for one crawler between two copies of a robots.txt."""

from collections.abc import Hashable
from typing import NamedTuple

from .delays import longest_delay
from .lines import ALLOW, DISALLOW
from .patterns import Pattern, read_pattern
from .robots import RobotsTxt, lines_for
from .usage import read_statements

_EVERY_PATH = ((("/",), False, False), (("",), False, False))  # "/" and "*"


class Quote(NamedTuple):
    line_number: int
    line_text: str


class Terms(NamedTuple):
    """All that binds a crawler, free of order, spelling, comments and repeats."""

    lines: dict[Hashable, Quote]  # by what each one means
    closed: bool  # it allows nothing
    delay: float | None
    withheld: frozenset[tuple[str, Pattern]]  # purposes, with their paths


class Change(NamedTuple):
    closed: bool
    opened: bool
    delay_before: float | None
    delay_after: float | None
    withheld: list[str]
    added: list[Quote]
    removed: list[Quote]


def terms_of(robots: RobotsTxt, agent: str, *, closed_by_status: bool) -> Terms:
    source, (_, rules, records) = lines_for(robots, agent)
    numbers: dict[Hashable, int] = {}
    patterns: dict[str, set[Pattern]] = {ALLOW: set(), DISALLOW: set()}
    for number, kind, value in rules:
        if value.startswith(("/", "*")):  # any other matches nothing
            length, pattern = read_pattern(value, source.profile)
            patterns[kind].add(pattern)
            numbers.setdefault((kind, length, pattern), number)
    delay, number = longest_delay(records)
    if delay:
        numbers[delay] = number
    withheld = set()
    for _, number, written, choices in read_statements(records, source.profile):
        pattern = _EVERY_PATH[0] if written in _EVERY_PATH else written
        for purpose, allowed in choices:
            numbers.setdefault((purpose, allowed, pattern), number)
            if not allowed:
                withheld.add((purpose, pattern))
    closed = closed_by_status or not (patterns[ALLOW] or patterns[DISALLOW].isdisjoint(_EVERY_PATH))
    lines = {meaning: Quote(number, source.quote(number)) for meaning, number in numbers.items()}
    return Terms(lines, closed, delay or None, frozenset(withheld))


def change_between(before: Terms, after: Terms) -> Change | None:
    if before.lines.keys() == after.lines.keys() and before.closed == after.closed:
        return None
    added, removed = _only_in(after, before), _only_in(before, after)
    withheld = sorted({purpose for purpose, _ in after.withheld - before.withheld})
    closed, opened = after.closed and not before.closed, before.closed and not after.closed
    return Change(closed, opened, before.delay, after.delay, withheld, added, removed)


def _only_in(terms: Terms, other: Terms) -> list[Quote]:
    return sorted({quote for meaning, quote in terms.lines.items() if meaning not in other.lines})
