"""What has changed for one crawler between two copies of a robots.txt."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from .delays import longest_delay
from .lines import ALLOW, DISALLOW
from .patterns import EVERY_PATH, Pattern, plainest, read_pattern, spellings
from .robots import RobotsTxt, lines_for
from .targets import ROBOTS_PATH
from .usage import Statement, decide, read_statements

_MAX_PROBES = 100  # each costs as much as all of a file's purposes. Past them, a purpose is named in doubt


class Quote(NamedTuple):
    line_number: int
    line_text: str


class _Rule(NamedTuple):
    kind: str
    length: int
    pattern: Pattern


class _Choice(NamedTuple):
    purpose: str
    allowed: bool
    pattern: Pattern


class Terms(NamedTuple):
    """All that binds a crawler, free of order, spelling, comments and repeats."""

    lines: dict[Hashable, Quote]  # by what each one means
    effect: set[Hashable]  # of those meanings, what can make a difference
    closed: bool  # it allows nothing
    delay: float | None
    statements: tuple[Statement, ...]


class Change(NamedTuple):
    closed: bool
    opened: bool
    delay_before: float | None
    delay_after: float | None
    withheld: list[str]
    added: list[Quote]
    removed: list[Quote]


def terms_of(robots: RobotsTxt, agent: str, *, closed_by_status: bool) -> Terms:
    source, (_, rule_lines, records) = lines_for(robots, agent)
    rules: dict[_Rule, int] = {}
    for number, kind, value in rule_lines:
        for spelling in (
            spellings(value, source.profile) if value.startswith(("/", "*")) else ()
        ):  # or matches nothing
            length, pattern = read_pattern(spelling, source.profile)
            rules.setdefault(_Rule(kind, length, plainest(pattern)), number)
    delay, number = longest_delay(records)
    others: dict[Hashable, int] = {delay: number} if delay else {}
    statements = tuple(read_statements(records, source.profile))
    for choice, number in _choices(statements):
        others.setdefault(choice, number)
    numbers = [*rules.items(), *others.items()]
    lines: dict[Hashable, Quote] = {
        meaning: Quote(number, source.quote(number)) for meaning, number in numbers
    }
    closed = closed_by_status or _allow_nothing(list(rules))
    return Terms(
        lines, {*_effect_of(list(rules)), *others}, closed, delay or None, statements
    )


def change_between(before: Terms, after: Terms) -> Change | None:
    if before.effect == after.effect and before.closed == after.closed:
        return None
    added, removed = _only_in(after, before), _only_in(before, after)
    closed, opened = (
        after.closed and not before.closed,
        before.closed and not after.closed,
    )
    return Change(
        closed,
        opened,
        before.delay,
        after.delay,
        _newly_withheld(before, after),
        added,
        removed,
    )


def _effect_of(rules: list[_Rule]) -> list[_Rule]:
    """Allow lines and lengths matter only where there are rules of both kinds."""
    if len({rule.kind for rule in rules}) > 1:
        return rules
    return [rule._replace(length=0) for rule in rules if rule.kind is DISALLOW]


def _allow_nothing(rules: list[_Rule]) -> bool:
    ban = max(
        (
            rule.length
            for rule in rules
            if rule.kind is DISALLOW and rule.pattern in EVERY_PATH
        ),
        default=0,
    )
    holes = (
        rule
        for rule in rules
        if rule.kind is ALLOW and rule.pattern[0] != (ROBOTS_PATH,)
    )
    return bool(ban) and all(rule.length < ban for rule in holes)


def _choices(statements: tuple[Statement, ...]) -> Iterator[tuple[_Choice, int]]:
    for _, number, pattern, choices in statements:
        for purpose, allowed in choices:
            yield _Choice(purpose, allowed, plainest(pattern)), number


def _newly_withheld(before: Terms, after: Terms) -> list[str]:
    """A "no" that came or a "yes" that went counts if it turns the answer for a path that it is about."""
    came = [
        choice
        for choice, _ in _choices(after.statements)
        if not choice.allowed and choice not in before.lines
    ]
    went = [
        choice
        for choice, _ in _choices(before.statements)
        if choice.allowed and choice not in after.lines
    ]
    turned = [
        choice
        for choice in (came + went)[:_MAX_PROBES]
        if _says_no(after, choice) > _says_no(before, choice)
    ]
    return sorted({choice.purpose for choice in turned + (came + went)[_MAX_PROBES:]})


def _says_no(terms: Terms, choice: _Choice) -> bool:
    pieces, anchored, _ = choice.pattern
    path = "~".join(
        pieces if anchored else (*pieces, "")
    )  # a character that few rules name
    allowed, _ = decide(terms.statements, f"/{path.removeprefix('/')}").get(
        choice.purpose, (True, 0)
    )
    return not allowed


def _only_in(terms: Terms, other: Terms) -> list[Quote]:
    return sorted(
        {quote for meaning, quote in terms.lines.items() if meaning not in other.lines}
    )
