"""Lines that bind other crawlers than their author meant, or none."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice, pairwise

from ..agents import is_star, product_token
from ..lines import (
    AGENT,
    ALLOW,
    CONTENT_SIGNAL,
    CONTENT_USAGE,
    CRAWL_DELAY,
    DISALLOW,
    REQUEST_RATE,
    Line,
    Source,
)
from ..patterns import Pattern, plainest, read_pattern
from .findings import Problem

_RULES = (ALLOW, DISALLOW)
_DELAYS = (CRAWL_DELAY, REQUEST_RATE)
_SIGNALS = (CONTENT_SIGNAL, CONTENT_USAGE)
_NEEDS_GROUP = (*_RULES, *_DELAYS, CONTENT_USAGE)
_COMMENTED_AGENT = re.compile(r"#+\s*user-agent ?:", re.IGNORECASE)
_MAX_SEARCH = (
    100  # rules for one path among which to find the number of the line that wins
)


def grouping_problems(lines: list[Line]) -> Iterator[Problem]:
    first_agent = between = joined_at = 0  # of the current run of User-agent lines
    in_group = False
    for number, kind, _ in lines:
        if kind is AGENT:
            in_group = True
            first_agent = first_agent or number
            joined_at = joined_at or (number if between else 0)
        elif not in_group:
            if kind in _NEEDS_GROUP:
                yield (
                    number,
                    "before-group",
                    "No User-agent line stands above this one, so it is ignored.",
                )
        elif kind in _RULES:
            if joined_at:
                message = (
                    f"Line {between} does not end a group, so the rules from line {number} on also bind the "
                    f"User-agent of line {first_agent}. To keep the groups apart, give each a rule, such as "
                    "an empty Disallow."
                )
                yield joined_at, "joined-groups", message
            first_agent = between = joined_at = 0
        elif first_agent:
            between = between or number


def run_together(source: Source, lines: list[Line]) -> Iterator[Problem]:
    """Groups that a reader sees apart and a crawler does not, and a last one that has nothing in it."""
    for (above, kind_above, name), (number, kind, _) in pairwise(lines):
        if number == above + 1:
            continue
        if kind_above is AGENT and kind is AGENT and is_star(name, source.profile):
            message = f"A blank line or a comment does not end a group, so the rules below also bind line {above}."
            yield (
                number,
                "joined-groups",
                f"{message} To allow it everything, give it an empty Disallow.",
            )
        elif (
            kind_above in _RULES
            and kind in _RULES
            and _COMMENTED_AGENT.match(source.quote(number - 1))
        ):
            yield (
                number,
                "joined-groups",
                "The User-agent line above is a comment, so this rule joins an earlier group.",
            )
    if (
        len(lines) > 1
        and lines[-1][1] is AGENT
        and lines[-2][1] in _RULES
        and lines[-1][2] != "*"
    ):
        yield (
            lines[-1][0],
            "empty-group",
            "No rule follows, so all is allowed to this crawler. Rules go below a name.",
        )


def overruled(source: Source, lines: list[Line]) -> Iterator[Problem]:
    """Rules that lose to the opposite rule for the same path, in any group for the same name."""
    by_path: defaultdict[Pattern, list[tuple[int, bool, int, int]]] = defaultdict(list)
    for (number, kind, value), names in _rules_with_names(source, lines):
        length, pattern = read_pattern(value, source.profile)
        by_path[plainest(pattern)].append((length, kind is ALLOW, number, names))
    for rules in by_path.values():
        rules.sort(reverse=True)
        taken = {
            True: 0,
            False: 0,
        }  # the names for which an Allow line has won, and a Disallow line
        for _, allows, number, names in rules:
            if lost := names & taken[not allows]:
                winners = (
                    at
                    for _, wins, at, theirs in islice(rules, _MAX_SEARCH)
                    if wins != allows and theirs & lost
                )
                which = (
                    f"Line {winner}" if (winner := next(winners, 0)) else "Another line"
                )
                effect = (
                    "no effect"
                    if lost == names
                    else "no effect for some of its crawlers"
                )
                what = "forbids" if allows else "allows"
                yield (
                    number,
                    "overruled",
                    f"{which} {what} the same path and wins, so this rule has {effect}.",
                )
            taken[allows] |= names & ~lost


def _rules_with_names(source: Source, lines: list[Line]) -> Iterator[tuple[Line, int]]:
    """Each rule that can match, with the names of its group as a set of bits."""
    bits: dict[str, int] = {}
    names, ended = 0, False
    for line in lines:
        _, kind, value = line
        if kind is AGENT:
            name = (
                "*"
                if is_star(value, source.profile)
                else product_token(source.text_of(value)).lower()
            )
            names = (0 if ended else names) | bool(name) << bits.setdefault(
                name, len(bits)
            )
            ended = False
        elif kind in _RULES:
            ended = True
            if value.startswith(("/", "*")):
                yield line, names


def stranded(source: Source, lines: list[Line]) -> Iterator[Problem]:
    """A line for all crawlers that was added at the end of the file, where it belongs to the last group."""
    agents: list[Line] = []
    rules: list[Line] = []
    for line in lines:
        if line[1] is AGENT:
            agents, rules = [] if rules else agents, []
            agents.append(line)
        elif line[1] in _RULES:
            rules.append(line)
    if not (agents and rules) or any(
        is_star(value, source.profile) for _, _, value in agents
    ):
        return
    is_closed = all(kind is DISALLOW for _, kind, _ in rules) and any(
        value in ("/", "/*", "*") for *_, value in rules
    )
    for number, kind, _ in lines:
        if number > rules[-1][0] and kind in (*_DELAYS, *_SIGNALS):
            stands_apart = not source.quote(number - 1).partition("#")[0]
            if (
                (is_closed and stands_apart)
                if kind in _DELAYS
                else (is_closed or stands_apart)
            ):
                message = f"This holds only for the group of line {agents[0][0]}. For all, put it under User-agent: *."
                yield number, "last-group-only", message
