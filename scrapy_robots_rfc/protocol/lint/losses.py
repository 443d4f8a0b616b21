"""Finds a restriction that a file means for one crawler, and that does not hold.

Most of what lint finds costs a crawler nothing: the line is for another crawler, is
read in spite of its fault, or forbids what a sound rule forbids too. So the file is
read again, as it was meant, and only a difference between the two readings counts.

``signs`` spares most files that work, and ``repairs`` says what a faulty line meant.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from ..agents import tokens_of
from ..delays import longest_delay
from ..groups import Selection
from ..lines import ALLOW, DISALLOW, Line, Source, kind_of, split_line
from ..matcher import Matcher
from ..robots import RobotsTxt, Rules, lines_for, rules_for_header
from ..usage import decide, statements_of
from .grouping import regrouped
from .repairs import Crawler, repaired
from .signs import Signs

# These limits bound the work that a hostile file can cause. They hold for the lines
# that are checked, and again for the URLs that both readings judge.
_MAX_TEXTS = 200
_MAX_LENGTH = 2000
_MAX_TOTAL_LENGTH = 15_000
# A URL may have to be compared with every rule, so fewer are judged in a large file.
_MAX_COMPARISONS = 100_000
_MIN_URLS = 5


class Loss(NamedTuple):
    """The line of a restriction that does not hold."""

    line_number: int
    line_text: str
    # The line of the Allow rule that wins, if the restriction is read but overruled.
    overruled_by: int | None = None


class _Budget:
    """Owns the number of texts that may yet be worked on, and of their characters."""

    def __init__(self, texts: int = _MAX_TEXTS) -> None:
        self._texts = min(texts, _MAX_TEXTS)
        self._length = _MAX_TOTAL_LENGTH

    def covers(self, text: str) -> bool:
        self._texts -= 1
        self._length -= len(text)
        return self._texts >= 0 and self._length >= 0


class _Reading(Source):
    """A file whose lines are given, and not parsed from its text."""

    __slots__ = ("_given",)

    def __init__(self, source: Source, lines: list[Line]) -> None:
        super().__init__(source.text, source.profile)
        self._given = lines

    def lines(self) -> list[Line]:
        return self._given

    def selection(self, agent: str) -> Selection:
        return lines_for(RobotsTxt(self), agent)[1]


def first_loss(
    robots: RobotsTxt,
    agent: str,
    host: str,
    *,
    delays: bool,
    purposes: Collection[str],
) -> Loss | None:
    """Return a lost rule or else, if the crawler obeys them, a lost delay or signal."""
    source = robots._source
    names = tuple(filter(None, tokens_of(agent).lower().split(",")))
    signs = Signs(source, names)
    repairs = _repairs(source, signs, Crawler(names, host))
    has_signals = bool(purposes) and signs.mentions("content-")
    if not (repairs or has_signals or signs.of_grouping()):
        return None

    lines = source.lines()
    reading = _Reading(source, lines)
    written = reading.selection(agent)
    meant = _as_meant(reading, repairs, agent)
    rules = rules_for_header(robots, agent)

    loss = _lost_rule(reading, rules, written, meant)
    if loss or _forbids_all(written):
        return loss
    number = 0
    if delays:
        number = _lost_delay(rules, meant)
    if purposes and not number:
        number = _lost_signal(source, written, meant, purposes)
    if number:
        return Loss(number, reading.quote(number))
    return None


def _repairs(source: Source, signs: Signs, crawler: Crawler) -> dict[int, list[Line]]:
    """Return, by its number, what each faulty line was meant as."""
    repairs = {}
    budget = _Budget()
    for number, line, above in signs.odd_lines(_MAX_LENGTH):
        if not budget.covers(line):
            break
        key_above, _ = split_line(above, source.profile)
        kind_above = kind_of(key_above, source.profile)
        lines = repaired(
            source, number, line, kind_above, crawler, in_markup=signs.is_markup
        )
        if lines is not None:
            repairs[number] = lines
    return repairs


def _as_meant(
    reading: _Reading, repairs: dict[int, list[Line]], agent: str
) -> Selection:
    """Return the lines that the author meant to bind the crawler."""
    lines = [line for line in reading.lines() if line[0] not in repairs]
    for repair in repairs.values():
        lines += repair
    lines.sort(key=lambda line: line[0])

    in_groups, for_all = regrouped(reading, lines)
    meant = _Reading(reading, in_groups).selection(agent)
    rules = meant.rules + [line for line in for_all if line[1] is DISALLOW]
    # Where one path is both allowed and forbidden, it is the restriction that is lost.
    forbidden = {
        path.rstrip("*") for _, kind, path in rules if kind is DISALLOW and path
    }
    rules = [
        (number, kind, path)
        for number, kind, path in rules
        if kind is DISALLOW or path.rstrip("*") not in forbidden
    ]
    return meant._replace(rules=rules, records=meant.records + for_all)


def _lost_rule(
    source: Source, rules: Rules, written: Selection, meant: Selection
) -> Loss | None:
    """Find a path that is allowed as written, and forbidden as meant."""
    written_rules = set(written.rules)
    meant_rules = None
    budget = _Budget(_MIN_URLS + _MAX_COMPARISONS // (len(meant.rules) + 1))
    for url in _probes(source, written_rules, set(meant.rules)):
        if not budget.covers(url):
            break
        verdict = rules.check(url)
        if not verdict.allowed:
            continue
        meant_rules = meant_rules or Matcher(source, meant.rules)
        refusal = meant_rules.check(url)
        if refusal.allowed:
            continue
        number = refusal.line_number
        assert number is not None
        loss = Loss(number, source.quote(number))
        if written_rules.issuperset(line for line in meant.rules if line[0] == number):
            return loss._replace(overruled_by=verdict.line_number)
        return loss
    return None


def _probes(source: Source, written: set[Line], meant: set[Line]) -> Iterator[str]:
    """Yield a URL for each rule on which the two readings may part."""
    lacking = [line for line in meant - written if line[1] is DISALLOW]
    surplus = [line for line in written - meant if line[1] is ALLOW]
    suspects = sorted(lacking + surplus)
    if surplus:
        # A surplus rule with wildcards may win only within the paths of another rule.
        suspects += sorted(line for line in meant & written if line[1] is DISALLOW)
    for _, _, value in suspects:
        if value:
            path = source.text_of(value[:_MAX_LENGTH]).removesuffix("$")
            yield "http://host/" + path.replace("*", "x").removeprefix("/")


def _forbids_all(selection: Selection) -> bool:
    """Whether the crawler may fetch nothing, so that no delay or signal matters."""
    if any(kind is ALLOW for _, kind, _ in selection.rules):
        return False
    return any(path in ("/", "/*", "*") for _, _, path in selection.rules)


def _lost_delay(rules: Rules, meant: Selection) -> int:
    """Return the line of a longer delay than the one that holds, or 0."""
    seconds, number = longest_delay(meant.records)
    if seconds and seconds > (rules.crawl_delay or 0):
        return number
    return 0


def _lost_signal(
    source: Source, written: Selection, meant: Selection, purposes: Collection[str]
) -> int:
    """Return the line that refuses a purpose for the whole site in vain, or 0."""
    holds = decide(statements_of(written, source.profile), "/")
    is_meant = decide(statements_of(meant, source.profile), "/")
    for purpose, (allowed, number) in is_meant.items():
        is_allowed, _ = holds.get(purpose, (True, 0))
        if purpose in purposes and is_allowed and not allowed:
            return number
    return 0
