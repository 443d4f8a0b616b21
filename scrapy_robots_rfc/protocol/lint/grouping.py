"""Finds lines that bind other crawlers than their author meant, or none."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from ..agents import is_star, product_token
from ..encoding import octets_of
from ..lines import (
    AGENT,
    ALLOW,
    CONTENT_USAGE,
    DELAY_KINDS,
    DISALLOW,
    RULE_KINDS,
    USAGE_KINDS,
    Line,
    Source,
)
from ..patterns import Pattern, plainest, read_pattern
from .findings import Problem

_NEEDS_GROUP = (*RULE_KINDS, *DELAY_KINDS, CONTENT_USAGE)
_COMMENTED_AGENT = re.compile(r"#+\s*user-agent ?:", re.IGNORECASE)
# Only this many of the rules for one path are searched for the line that wins.
_MAX_SEARCH = 100


class _Rival(NamedTuple):
    """One of the rules for the same path. Of two rivals, the greater one wins."""

    length: int
    allows: bool
    line_number: int
    # The crawlers that the rule binds, with one bit for each name.
    crawlers: int


def grouping_problems(
    source: Source, lines: list[Line], *, strict: bool
) -> Iterator[Problem]:
    """Run every check of this module but ``joined_groups``."""
    if strict:
        yield from _overruled_in_group(source, lines)
        yield from _freed_from_star(source, lines)
    else:
        yield from _before_any_group(lines)
        yield from _seemingly_apart(source, lines)
        yield from _empty_last_group(lines)
        yield from _overruled_for_name(source, lines)
        yield from _last_group_only(source, lines)


def joined_groups(lines: list[Line], *, strict: bool) -> Iterator[Problem]:
    """Find User-agent lines with a record between them, but no rule to part them."""
    # These are line numbers since the last rule, or 0 while there is no such line.
    first_agent = record = next_agent = 0
    for number, kind, _ in lines:
        if kind is AGENT:
            if not first_agent:
                first_agent = number
            elif record and not next_agent:
                next_agent = number
        elif kind in RULE_KINDS:
            if next_agent:
                message = _joined_message(first_agent, record, number, strict=strict)
                yield Problem(next_agent, "joined-groups", message)
            first_agent = record = next_agent = 0
        elif first_agent and not record:
            record = number


def regrouped(source: Source, lines: list[Line]) -> tuple[list[Line], list[Line]]:
    """Return the lines in the groups that their author meant, and the lines for all."""
    astray = [*_before_any_group(lines), *_last_group_only(source, lines)]
    for_all = {problem.line_number for problem in astray}
    apart = {problem.line_number for problem in _seemingly_apart(source, lines)}

    in_groups: list[Line] = []
    kind_above = None
    for line in lines:
        number, kind, _ = line
        if kind is AGENT and (
            kind_above not in (AGENT, *RULE_KINDS) or number in apart
        ):
            # An empty rule ends the group above.
            in_groups.append((number, DISALLOW, ""))
        elif number in apart:
            commented = source.quote(number - 1).partition(":")[2]
            in_groups.append((number, AGENT, octets_of(commented.strip())))
        in_groups.append(line)
        # A repaired line may have become several.
        apart.discard(number)
        kind_above = kind
    if any(_empty_last_group(lines)):
        in_groups.append(lines[-2])
    return in_groups, [line for line in lines if line[0] in for_all]


def _joined_message(agent: int, record: int, rule: int, *, strict: bool) -> str:
    if strict:
        return (
            "Only a rule ends a group, so this one joins the one above. "
            "Put a group without rules last."
        )
    return (
        f"Line {record} does not end a group, so the rules from line {rule} on also "
        f"bind the User-agent of line {agent}. To keep the groups apart, give each a "
        "rule, such as an empty Disallow."
    )


def _before_any_group(lines: list[Line]) -> Iterator[Problem]:
    for number, kind, _ in lines:
        if kind is AGENT:
            return
        if kind in _NEEDS_GROUP:
            message = "No User-agent line stands above this one, so it is ignored."
            yield Problem(number, "before-group", message)


def _seemingly_apart(source: Source, lines: list[Line]) -> Iterator[Problem]:
    """Find groups that a blank line or a comment parts for a person only."""
    for (above, kind_above, name), (number, kind, _) in pairwise(lines):
        if number <= above + 1:
            continue
        if kind_above is AGENT and kind is AGENT and is_star(name, source.profile):
            message = (
                "A blank line or a comment does not end a group, so the rules below "
                f"also bind line {above}. To allow it everything, give it an empty "
                "Disallow."
            )
            yield Problem(number, "joined-groups", message)
        elif (
            kind_above in RULE_KINDS
            and kind in RULE_KINDS
            and _COMMENTED_AGENT.match(source.quote(number - 1))
        ):
            message = (
                "The User-agent line above is a comment, "
                "so this rule joins an earlier group."
            )
            yield Problem(number, "joined-groups", message)


def _empty_last_group(lines: list[Line]) -> Iterator[Problem]:
    """Find a name that was put below the rules that were meant for it."""
    if len(lines) < 2:
        return
    _, kind_above, _ = lines[-2]
    number, kind, value = lines[-1]
    if kind is AGENT and kind_above in RULE_KINDS and value != "*":
        message = (
            "No rule follows, so all is allowed to this crawler. Rules go below a name."
        )
        yield Problem(number, "empty-group", message)


def _freed_from_star(source: Source, lines: list[Line]) -> Iterator[Problem]:
    """Find a last group without rules, below a group for ``*`` that has some.

    Such a group is usually meant only to give one crawler a delay. But it also frees
    that crawler from the rules for ``*``.
    """
    end_of_rules = len(lines)
    while end_of_rules and lines[end_of_rules - 1][1] not in RULE_KINDS:
        end_of_rules -= 1
    if not _has_star(source, lines[:end_of_rules]):
        return
    message = (
        "The rules for * would no longer hold for this name. "
        "Put rules for all above the first User-agent."
    )
    for number, kind, value in lines[end_of_rules:]:
        if kind is AGENT and value != "*":
            yield Problem(number, "empty-group", message)


def _has_star(source: Source, lines: list[Line]) -> bool:
    return any(
        kind is AGENT and is_star(value, source.profile) for _, kind, value in lines
    )


def _overruled_for_name(source: Source, lines: list[Line]) -> Iterator[Problem]:
    """Find rules that lose to their opposite, in any group for the same crawler."""
    by_path: defaultdict[Pattern, list[_Rival]] = defaultdict(list)
    for (number, kind, value), crawlers in _rules_with_crawlers(source, lines):
        length, pattern = read_pattern(value, source.profile)
        rival = _Rival(length, kind is ALLOW, number, crawlers)
        by_path[plainest(pattern)].append(rival)

    for rivals in by_path.values():
        for loser, lost_for, winner in _losers(rivals):
            which = f"Line {winner}" if winner else "Another line"
            verb = "forbids" if loser.allows else "allows"
            effect = "no effect"
            if lost_for != loser.crawlers:
                effect += " for some of its crawlers"
            message = (
                f"{which} {verb} the same path and wins, so this rule has {effect}."
            )
            yield Problem(loser.line_number, "overruled", message)


def _overruled_in_group(source: Source, lines: list[Line]) -> Iterator[Problem]:
    """Find the best Disallow rule for a path, if it loses to an Allow of its group."""
    by_path: defaultdict[tuple[int, Pattern], list[_Rival]] = defaultdict(list)
    group = 0
    for number, kind, value in lines:
        if kind is AGENT:
            group += 1
        elif kind in RULE_KINDS and value:
            length, pattern = read_pattern(value, source.profile)
            # The rules of one group all bind the same crawlers, so one bit will do.
            rival = _Rival(length, kind is ALLOW, number, crawlers=1)
            by_path[group, pattern].append(rival)

    for rivals in by_path.values():
        first_loss = next(_losers(rivals), None)
        if first_loss is None:
            continue
        loser, _, winner = first_loss
        if not loser.allows:
            message = (
                f"Line {winner} allows the same path, and wins. Remove one of them."
            )
            yield Problem(loser.line_number, "overruled", message)


def _losers(rivals: list[_Rival]) -> Iterator[tuple[_Rival, int, int | None]]:
    """Yield each rule that loses to an opposite one, the best of them first.

    With it come the crawlers for which it loses, and the line that wins if it is found.
    """
    ranked = sorted(rivals, reverse=True)
    # The crawlers for which an Allow rule has won, and those for which a Disallow has.
    won = {True: 0, False: 0}
    for rival in ranked:
        lost_for = rival.crawlers & won[not rival.allows]
        if lost_for:
            yield rival, lost_for, _winning_line(ranked, rival, lost_for)
        won[rival.allows] |= rival.crawlers & ~lost_for


def _winning_line(ranked: list[_Rival], loser: _Rival, lost_for: int) -> int | None:
    for rival in ranked[:_MAX_SEARCH]:
        if rival.allows != loser.allows and rival.crawlers & lost_for:
            return rival.line_number
    return None


def _rules_with_crawlers(
    source: Source, lines: list[Line]
) -> Iterator[tuple[Line, int]]:
    """Yield each rule that can match a path, with a bit for each name in its group."""
    positions: dict[str, int] = {}
    crawlers = 0
    group_ended = False
    for line in lines:
        _, kind, value = line
        if kind is AGENT:
            if group_ended:
                crawlers = 0
            group_ended = False
            name = _name_in(source, value)
            if name:
                position = positions.setdefault(name, len(positions))
                crawlers |= 1 << position
        elif kind in RULE_KINDS:
            group_ended = True
            if value.startswith(("/", "*")):
                yield line, crawlers


def _name_in(source: Source, value: str) -> str:
    if is_star(value, source.profile):
        return "*"
    return product_token(source.text_of(value)).lower()


def _last_group_only(source: Source, lines: list[Line]) -> Iterator[Problem]:
    """Find a line for all crawlers that was added at the end, and so joins one group.

    There are two signs of that. The line stands apart from the group, or the group
    forbids everything and has no use for the line. A delay must show both.
    """
    agents, rules = _last_group(lines)
    if not agents or not rules or _has_star(source, agents):
        return
    only_forbids = all(kind is DISALLOW for _, kind, _ in rules)
    covers_all = any(value in ("/", "/*", "*") for _, _, value in rules)
    is_closed = only_forbids and covers_all
    first_agent, _, _ = agents[0]
    last_rule, _, _ = rules[-1]

    for number, kind, _ in lines:
        if number <= last_rule or kind not in DELAY_KINDS + USAGE_KINDS:
            continue
        content_above = source.quote(number - 1).partition("#")[0]
        stands_apart = not content_above
        if kind in DELAY_KINDS:
            is_misplaced = is_closed and stands_apart
        else:
            is_misplaced = is_closed or stands_apart
        if is_misplaced:
            message = (
                f"This holds only for the group of line {first_agent}. "
                "For all, put it under User-agent: *."
            )
            yield Problem(number, "last-group-only", message)


def _last_group(lines: list[Line]) -> tuple[list[Line], list[Line]]:
    """Return the User-agent lines and the rules of the file's last group."""
    agents: list[Line] = []
    rules: list[Line] = []
    for line in lines:
        _, kind, _ = line
        if kind is AGENT:
            if rules:
                agents = []
                rules = []
            agents.append(line)
        elif kind in RULE_KINDS:
            rules.append(line)
    return agents, rules
