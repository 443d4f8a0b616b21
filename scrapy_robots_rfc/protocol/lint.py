"""Finds the lines of a robots.txt that do not do what their author meant."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import lru_cache
from typing import NamedTuple

from .agents import is_star, product_token
from .delays import seconds_of
from .dialect import NAMED
from .encoding import text_of, to_octets
from .lines import (
    AGENT,
    ALLOW,
    CONTENT_USAGE,
    CRAWL_DELAY,
    DISALLOW,
    KEYS,
    KINDS,
    REQUEST_RATE,
    Line,
    Source,
    content_of,
    split_line,
)

_PROFILE = NAMED["rfc9309"]
_BOM = "\xef\xbb\xbf"
_HTML = re.compile(r"^[ \t]*<(?:!doctype +html|html|head|body|script|meta|title)\b", re.IGNORECASE | re.MULTILINE)
_FULL_URL = re.compile(r"https?://[^/]*(.*)", re.IGNORECASE)
_SECOND_KEY = re.compile(r"\s(?:user-agent|disallow|allow|crawl-delay|sitemap) ?:", re.IGNORECASE)
_NEEDS_GROUP = (ALLOW, DISALLOW, CRAWL_DELAY, REQUEST_RATE, CONTENT_USAGE)

_Problem = tuple[int, str, str]  # line number, code, message


class Finding(NamedTuple):
    line_number: int
    code: str
    message: str
    line_text: str


def lint(body: bytes, max_bytes: int) -> list[Finding]:
    source = Source(to_octets(body, max_bytes, _PROFILE), _PROFILE)
    lines = source.lines()
    if html := _HTML.search(source.text):
        problems = [_html_page(source.text.count("\n", 0, html.start()) + 1, lines)]
    else:
        problems = [
            *_spelling(source),
            *grouping_problems(lines),
            *(found for line in lines for found in value_problems(*line)),
        ]
    findings = [Finding(*problem, source.quote(problem[0])) for problem in sorted(problems)]
    if len(body) > max_bytes and not html:
        findings += _past_limit(source.text, to_octets(body, len(body), _PROFILE), max_bytes)
    return findings


def _html_page(number: int, lines: list[Line]) -> _Problem:
    effect = "only the lines that stand clear of its markup" if lines else "no rules in it, so all is allowed"
    return number, "html-page", f"This is an HTML page, not a robots.txt. Crawlers find {effect}."


def _past_limit(read: str, whole: str, max_bytes: int) -> Iterator[Finding]:
    if whole[len(read) :].strip():
        source = Source(whole, _PROFILE)
        source.lines()  # quote needs it
        number = read.count("\n") + (1 if read[-1:] in ("", "\n") else 2)
        message = f"Crawlers stop reading after {max_bytes:,} bytes. This line and all after it are ignored."
        yield Finding(number, "past-limit", message, source.quote(number))


def _spelling(source: Source) -> Iterator[_Problem]:
    for number, line in enumerate(source.text.split("\n"), 1):
        content = content_of(line)
        if _BOM in content and content.replace(_BOM, "").strip():
            yield number, "stray-bom", "An invisible byte order mark spoils this line. Remove it."
            continue
        written = split_line(line, _PROFILE)[0]
        key = written.lower()
        if key in KINDS:
            if not content[len(key) :].lstrip(" \t\v\f\xc2\xa0").startswith(":"):
                yield number, "missing-colon", f"Put a colon after {written}. Some crawlers ignore the line."
        elif key in KEYS:
            yield (
                number,
                "misspelt-key",
                f"Write {KEYS[key].capitalize()}. Some crawlers ignore this spelling.",
            )
        elif meant := meant_key(key):
            yield number, "misspelt-key", f"This line is ignored. Did you mean {meant.capitalize()}?"


@lru_cache(maxsize=256)
def meant_key(key: str) -> str | None:
    close = get_close_matches(key, KINDS, n=1, cutoff=0.8) if 3 < len(key) < 20 else []
    return close[0] if close else None


def grouping_problems(lines: list[Line]) -> Iterator[_Problem]:
    first_agent = between = joined_at = 0  # of the current run of User-agent lines
    in_group = False
    for number, kind, _ in lines:
        if kind is AGENT:
            in_group = True
            first_agent = first_agent or number
            joined_at = joined_at or (number if between else 0)
        elif not in_group:
            if kind in _NEEDS_GROUP:
                yield number, "before-group", "No User-agent line stands above this one, so it is ignored."
        elif kind in (ALLOW, DISALLOW):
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


def value_problems(number: int, kind: str, value: str) -> Iterator[_Problem]:
    if _SECOND_KEY.search(value):
        yield (
            number,
            "run-on-line",
            "This line holds several records, and only its first key counts. Split it.",
        )
    elif kind in (ALLOW, DISALLOW) and value and value[0] not in "/*" and _BOM not in value:
        if url := _FULL_URL.match(value):
            path = text_of(url[1]) or "/"
            yield number, "full-url", f"A rule takes a path, so this one matches nothing. Write {path}."
        else:
            yield number, "no-leading-slash", "Every path starts with /, so this rule matches nothing."
    elif kind is CRAWL_DELAY and seconds_of(kind, value) is None:
        yield number, "bad-delay", "This line is ignored. Give a number of seconds, and nothing else."
    elif kind is AGENT and not is_star(value, _PROFILE) and not product_token(value):
        yield number, "no-agent", "This names no crawler. Give one name, or a lone * for all."
