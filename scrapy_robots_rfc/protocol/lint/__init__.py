"""Finds the lines of a robots.txt that do not do what their author meant."""

import re
from collections.abc import Iterator

from ..dialect import profile_of
from ..encoding import BLANK
from ..lines import Line, Source, content_of, read_source
from ..markup import foreign_format
from .findings import Finding, Problem
from .grouping import grouping_problems, overruled, run_together, stranded
from .spelling import spelling_problems
from .values import slips, value_problems

__all__ = ["Finding", "lint"]

_HTML = re.compile(
    r"^[ \t]*<(?:!doctype +html|html|head|body|script|meta|title)\b",
    re.IGNORECASE | re.MULTILINE,
)


def lint(body: bytes, max_bytes: int, charset: str | None = None) -> list[Finding]:
    if what := foreign_format(body):
        return [
            Finding(
                1,
                "wrong-format",
                f"This is {what}, not a robots.txt. Save it as plain text.",
                "",
            )
        ]
    source = read_source(body, profile_of("rfc9309", charset), max_bytes)
    lines = source.lines()
    html = _HTML.search(source.text)
    problems = (
        [_html_page(source, html.start(), lines)]
        if html
        else sorted(_problems(source, lines))
    )
    findings = [
        Finding(*problem, source.written(problem[0]))
        for problem in problems or _no_records(source, lines)
    ]
    if len(body) > max_bytes and not html:
        findings += _past_limit(
            source.text, read_source(body, source.profile, len(body)), max_bytes
        )
    return findings


def _problems(source: Source, lines: list[Line]) -> Iterator[Problem]:
    spelt = list(spelling_problems(source, lines))
    yield from spelt
    spoilt = {
        number
        for number, code, _ in spelt
        if code in ("stray-bom", "invisible-character")
    }
    for number, kind, value in lines:
        text = source.text_of(value)
        found = next(value_problems(number, kind, text), None) or next(
            slips(source, (number, kind, value)), None
        )
        if found and number not in spoilt:
            yield found
    yield from grouping_problems(lines)
    yield from run_together(source, lines)
    yield from overruled(source, lines)
    yield from stranded(source, lines)


def _html_page(source: Source, start: int, lines: list[Line]) -> Problem:
    effect = (
        "only the lines that stand clear of its markup"
        if lines
        else "no rules in it, so all is allowed"
    )
    number = source.text.count("\n", 0, start) + 1
    return (
        number,
        "html-page",
        f"This is an HTML page, not a robots.txt. Crawlers find {effect}.",
    )


def _no_records(source: Source, lines: list[Line]) -> Iterator[Problem]:
    for number, line in enumerate(() if lines else source.text.split("\n"), 1):
        if source.text_of(content_of(line)).strip(BLANK):
            yield (
                number,
                "no-records",
                "No line of this file means anything to a crawler, so all is allowed.",
            )
            return


def _past_limit(read: str, whole: Source, max_bytes: int) -> Iterator[Finding]:
    if whole.text[len(read) :].strip():
        number = read.count("\n") + (1 if read[-1:] in ("", "\n") else 2)
        message = f"Many crawlers stop reading after {max_bytes:,} bytes, and ignore this line and all after it."
        yield Finding(number, "past-limit", message, whole.written(number))
