"""Finds the user's own lines that would not do what they say.

It is stricter than ``lint``. A site's file must be taken as it comes, but the author of these lines is there to ask.
"""

import re
from collections.abc import Iterator
from itertools import takewhile

from ..agents import is_star
from ..delays import seconds_of
from ..encoding import text_of
from ..lines import (
    AGENT,
    ALLOW,
    CRAWL_DELAY,
    DISALLOW,
    REQUEST_RATE,
    Line,
    Source,
    content_of,
    split_line,
)
from ..patterns import read_pattern
from ..targets import ROBOTS_PATH
from .findings import named
from .grouping import grouping_problems
from .spelling import RULE_IN_COMMENT, is_invisible, meant_key
from .values import ONE_NAME, value_problems

_KINDS = (ALLOW, DISALLOW, CRAWL_DELAY, REQUEST_RATE, AGENT)
_ONLY_THESE = "Own rules take Allow, Disallow, Crawl-delay, Request-rate and User-agent lines, and comments after a #."
_FRAGMENT = re.compile(r"[^#]*[^#\s]#\S")
_SLIPS_IN_A_PATH = {
    r"^$": "An empty rule matches nothing, so the site decides. For every path, write Allow: / or Disallow: /.",
    r"\s|[,;|][/*]": "All of it is one path. Give each path a line, start a comment with #, and write a space as %20.",
    r"\.[*+]|[|^\\]|\[\w-\w": "A path is no regular expression. Write * for any text, and escape the rest, as in %2E.",
    r"""[,."']$|[^*];$""": "The last character counts as part of the path. If you mean that, escape it, as in %2C.",
    r"^//[\w-]+\.": "A rule is a path, without the host. The host is the entry's key.",
}


def first_problem(source: Source) -> tuple[int, str] | None:
    """The number of a line, and what is wrong with it."""
    lines = source.lines()
    problems = [
        *_unread(source, lines),
        *_overruled(source, lines),
        *_without_rules(source, lines),
    ]
    problems += [
        (line[0], message) for line in lines for message in _problems_of(source, *line)
    ]
    for number, code, _ in grouping_problems(lines):
        if code == "joined-groups":
            message = "Only a rule ends a group, so this one joins the one above. Put a group without rules last."
            problems.append((number, message))
    return min(problems, key=lambda problem: problem[0], default=None)


def _unread(source: Source, lines: list[Line]) -> Iterator[tuple[int, str]]:
    read = {number for number, kind, _ in lines if kind in _KINDS}
    for number, line in enumerate(source.text.split("\n"), 1):
        if "\0" in line:
            yield (
                number,
                "It has a NUL character, and whatever follows that is ignored.",
            )
        elif RULE_IN_COMMENT.search(line.partition("#")[2]):
            yield (
                number,
                "A rule has run into the comment. Is a comma or a line break missing?",
            )
        elif number not in read and (content := content_of(line)):
            key = split_line(line, source.profile)[0].lower()
            if (meant := meant_key(key)) and meant in _KINDS:
                yield number, f"Did you mean {meant.capitalize()}?"
            elif content.lower().endswith(".txt") and key not in _KINDS:
                yield number, "To read the lines from a file, give a pathlib.Path."
            else:
                yield number, _ONLY_THESE


def _problems_of(source: Source, number: int, kind: str, value: str) -> Iterator[str]:
    text = text_of(value)
    if hidden := next(filter(is_invisible, text), None):
        yield f"It has the invisible character {named(hidden)}. Remove it."
    elif kind in (CRAWL_DELAY, REQUEST_RATE) and seconds_of(kind, value) is None:
        yield (
            "Give a number of seconds, and nothing else."
            if kind is CRAWL_DELAY
            else "Give a rate, such as 1/10s."
        )
    elif found := next(value_problems(number, kind, text), None):
        yield found[2]
    elif kind is AGENT and "," in value and "(" not in value:
        yield ONE_NAME
    elif kind in (ALLOW, DISALLOW):
        yield from _problems_of_rule(kind, text, source.quote(number))


def _problems_of_rule(kind: str, path: str, line: str) -> Iterator[str]:
    yield from (
        message for slip, message in _SLIPS_IN_A_PATH.items() if re.search(slip, path)
    )
    if _FRAGMENT.match(line):
        yield f"A # starts a comment, so the rule is for all of {path}. If you mean that, put a space before the #."
    elif kind is DISALLOW and path.removesuffix("$") == ROBOTS_PATH:
        yield f"{ROBOTS_PATH} is always allowed. To ask a site for nothing at all, write Disallow: /."


def _overruled(source: Source, lines: list[Line]) -> Iterator[tuple[int, str]]:
    """A Disallow line loses to an Allow line for the same path in its group, unless it has more stars."""
    group = 0
    rules: dict[str, dict[object, tuple[int, int]]] = {ALLOW: {}, DISALLOW: {}}
    for number, kind, value in lines:
        group += kind is AGENT
        if kind in rules and value:
            length, pattern = read_pattern(value, source.profile)
            rules[kind][group, pattern] = max(
                (length, number), rules[kind].get((group, pattern), (0, 0))
            )
    for path, (length, number) in rules[DISALLOW].items():
        if (allow := rules[ALLOW].get(path)) and allow[0] >= length:
            yield (
                number,
                f"Line {allow[1]} allows the same path, and wins. Remove one of them.",
            )


def _without_rules(source: Source, lines: list[Line]) -> Iterator[tuple[int, str]]:
    """A group that is only meant to give one name a delay also frees it from the rules for ``*``."""
    last = list(
        takewhile(lambda line: line[1] not in (ALLOW, DISALLOW), reversed(lines))
    )
    if any(
        kind is AGENT and is_star(value, source.profile)
        for _, kind, value in lines[: len(lines) - len(last)]
    ):
        message = "The rules for * would no longer hold for this name. Put rules for all above the first User-agent."
        yield from (
            (number, message)
            for number, kind, value in last
            if kind is AGENT and value != "*"
        )
