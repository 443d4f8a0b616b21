"""What has changed for one crawler between two copies of a robots.txt.

The copies are compared by meaning and not by text. ``terms_of`` reduces a copy to what
it asks of the crawler, and ``change_between`` compares two such results.
"""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from .delays import longest_delay
from .dialect import Profile
from .lines import ALLOW, DISALLOW, Line
from .patterns import EVERY_PATH, Pattern, plainest, read_pattern, spellings
from .robots import RobotsTxt, lines_for
from .targets import ROBOTS_PATH
from .tdmrep import NOTHING_RESERVED, TdmRep
from .training import disallow_lines
from .usage import AI_TRAIN, Statement, decide, statements_of

# Testing whether one changed choice makes a difference costs as much as reading all of
# a file's choices. Past this many, a purpose is reported as withheld without the test.
_MAX_TESTED_CHOICES = 100


class Quote(NamedTuple):
    """A line of a file."""

    line_number: int
    line_text: str


class _Rule(NamedTuple):
    """What an Allow or a Disallow line means."""

    kind: str
    length: int
    pattern: Pattern


class _Choice(NamedTuple):
    """What a Content-Signal or a Content-Usage line says about one purpose."""

    purpose: str
    allowed: bool
    pattern: Pattern


class _OptOut(NamedTuple):
    """What a rule for a training crawler means, or an entry of tdmrep.json."""

    pattern: Pattern
    is_reserved: bool
    # An entry that frees a path loses to the reservations above it, which are so many.
    behind: int = 0


class Terms(NamedTuple):
    """All that binds a crawler, free of order, spelling, comments and repeats."""

    # The first line for each meaning. That is a rule, a choice, an opt-out or a delay.
    lines: dict[Hashable, Quote]
    # The part of those meanings that can make a difference to the crawler.
    effect: set[Hashable]
    # Whether the site allows nothing at all.
    closed: bool
    delay: float | None
    statements: tuple[Statement, ...]


class Change(NamedTuple):
    """How a site's terms differ from its earlier ones."""

    # The site now allows nothing, and did allow something.
    closed: bool
    # The site now allows something, and did allow nothing.
    opened: bool
    delay_before: float | None
    delay_after: float | None
    # The purposes that the site newly says no to, for any path.
    withheld: list[str]
    added: list[Quote]
    removed: list[Quote]


def terms_of(
    robots: RobotsTxt,
    agent: str,
    *,
    closed_by_status: bool,
    training_agents: tuple[str, ...] = (),
    tdmrep: TdmRep | None = None,
) -> Terms:
    """Return what a site asks of the crawler.

    The last two arguments are for a crawler with the purpose ai-train.
    """
    source, selection = lines_for(robots, agent)
    rules = _read_rules(selection.rules, source.profile)

    # Like ``rules``, this maps a meaning to the number of its first line.
    others: dict[Hashable, int] = {}
    delay, number = longest_delay(selection.records)
    if delay:
        others[delay] = number
    statements = statements_of(selection, source.profile)
    for choice, number in _choices(statements):
        others.setdefault(choice, number)
    opt_outs = list(disallow_lines(source, training_agents))
    for rule, number in _read_rules(opt_outs, source.profile).items():
        others.setdefault(_OptOut(rule.pattern, is_reserved=True), number)

    lines: dict[Hashable, Quote] = {}
    for meaning, number in [*rules.items(), *others.items()]:
        lines[meaning] = Quote(number, source.quote(number))
    effect = {*_effect_of(list(rules)), *others}
    for opt_out, quote in _entries_of(tdmrep or NOTHING_RESERVED):
        lines.setdefault(opt_out, quote)
        effect.add(opt_out)
    return Terms(
        lines=lines,
        effect=effect,
        closed=closed_by_status or _allow_nothing(list(rules)),
        delay=delay or None,
        statements=statements,
    )


def change_between(before: Terms, after: Terms) -> Change | None:
    """Return what has changed, or None if that makes no difference to the crawler."""
    if before.effect == after.effect and before.closed == after.closed:
        return None
    return Change(
        closed=after.closed and not before.closed,
        opened=before.closed and not after.closed,
        delay_before=before.delay,
        delay_after=after.delay,
        withheld=_newly_withheld(before, after),
        added=_only_in(after, before),
        removed=_only_in(before, after),
    )


def _read_rules(lines: list[Line], profile: Profile) -> dict[_Rule, int]:
    """Map each rule that can match a path to the number of its first line."""
    rules: dict[_Rule, int] = {}
    for number, kind, value in lines:
        if not value.startswith(("/", "*")):
            continue
        for spelling in spellings(value, profile):
            length, pattern = read_pattern(spelling, profile)
            rules.setdefault(_Rule(kind, length, plainest(pattern)), number)
    return rules


def _entries_of(tdmrep: TdmRep) -> Iterator[tuple[_OptOut, Quote]]:
    """Yield the entries of tdmrep.json, unless none of them reserves anything."""
    if not any(entry.is_reserved for entry in tdmrep.entries):
        return
    reservations = 0
    for entry in tdmrep.entries:
        pattern = plainest(entry.pattern)
        if entry.is_reserved:
            reservations += 1
            opt_out = _OptOut(pattern, is_reserved=True)
        else:
            opt_out = _OptOut(pattern, is_reserved=False, behind=reservations)
        yield opt_out, Quote(0, entry.text)


def _effect_of(rules: list[_Rule]) -> list[_Rule]:
    """Allow lines and lengths matter only where there are rules of both kinds."""
    kinds = {rule.kind for rule in rules}
    if len(kinds) > 1:
        return rules
    return [rule._replace(length=0) for rule in rules if rule.kind is DISALLOW]


def _allow_nothing(rules: list[_Rule]) -> bool:
    """Return whether a rule forbids every path, and no Allow rule can beat it."""
    longest_ban = 0
    longest_allow = 0
    for kind, length, pattern in rules:
        pieces, _, _ = pattern
        if kind is DISALLOW and pattern in EVERY_PATH:
            longest_ban = max(longest_ban, length)
        elif kind is ALLOW and pieces != (ROBOTS_PATH,):
            longest_allow = max(longest_allow, length)
    return longest_ban > longest_allow


def _choices(statements: tuple[Statement, ...]) -> Iterator[tuple[_Choice, int]]:
    """Yield each choice, with the number of its line."""
    for _, number, pattern, choices, _ in statements:
        for purpose, allowed in choices:
            yield _Choice(purpose, allowed, plainest(pattern)), number


def _newly_withheld(before: Terms, after: Terms) -> list[str]:
    """Return the purposes that the site now refuses for a path where it did not.

    That can come from a new "no", or from a "yes" that has gone. Either counts only if
    it turns the answer for a path that it is about.
    """
    changed = []
    for choice, _ in _choices(after.statements):
        if not choice.allowed and choice not in before.lines:
            changed.append(choice)
    for choice, _ in _choices(before.statements):
        if choice.allowed and choice not in after.lines:
            changed.append(choice)

    purposes = {choice.purpose for choice in changed[_MAX_TESTED_CHOICES:]}
    for choice in changed[:_MAX_TESTED_CHOICES]:
        if _says_no(after, choice) and not _says_no(before, choice):
            purposes.add(choice.purpose)
    if _has_new_opt_out(before, after):
        purposes.add(AI_TRAIN)
    return sorted(purposes)


def _has_new_opt_out(before: Terms, after: Terms) -> bool:
    for meaning in after.lines.keys() - before.lines.keys():
        if isinstance(meaning, _OptOut) and meaning.is_reserved:
            return True
    return False


def _says_no(terms: Terms, choice: _Choice) -> bool:
    """Return whether the terms refuse the choice's purpose for a path it matches."""
    pieces, anchored, _ = choice.pattern
    # A tilde stands in for any text, because few rules have one.
    path = "~".join(pieces)
    if not anchored:
        path += "~"
    answers = decide(terms.statements, "/" + path.removeprefix("/"))
    if choice.purpose not in answers:
        return False
    allowed, _ = answers[choice.purpose]
    return not allowed


def _only_in(terms: Terms, other: Terms) -> list[Quote]:
    """Return the lines of ``terms`` whose meaning ``other`` lacks, in file order."""
    meanings = terms.lines.keys() - other.lines.keys()
    return sorted({terms.lines[meaning] for meaning in meanings})
