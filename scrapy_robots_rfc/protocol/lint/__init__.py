"""Finds the lines of a robots.txt that do not do what their author meant.

``spelling`` checks how a line is written, ``values``, ``paths`` and ``addresses``
check what it says, and ``grouping`` checks how it works together with other lines.

The same checks serve a site's file, through ``lint``, and the user's own rules, through
``own.first_problem``. For own rules they run with ``strict=True``. A site's file must
be taken as it comes, but the author of own rules is there to ask, so a doubtful line is
refused too. Some messages differ as well, since such a line is not merely ignored.

A crawl uses the checks through ``losses``, to warn of a restriction that does not hold.
"""

import re

from ..dialect import profile_of
from ..encoding import BLANK
from ..lines import Line, Source, content_of, read_source
from ..markup import foreign_format
from ..origins import Origin
from .addresses import misplaced_file
from .findings import CODES, Finding, Problem
from .grouping import grouping_problems, joined_groups
from .spelling import INVISIBLE_CODES, spelling_problems
from .values import value_problems

__all__ = ["CODES", "Finding", "lint", "misplaced_file"]

_HTML = re.compile(
    r"^[ \t]*<(?:!doctype +html|html|head|body|script|meta|title)\b",
    re.IGNORECASE | re.MULTILINE,
)


def lint(
    body: bytes, max_bytes: int, charset: str | None = None, site: Origin | None = None
) -> list[Finding]:
    """Return what is wrong with a site's file, in the order of its lines.

    ``site`` is where the file was fetched from, if it was.
    """
    file_format = foreign_format(body)
    if file_format:
        message = f"This is {file_format}, not a robots.txt. Save it as plain text."
        return [Finding(1, "wrong-format", message, "")]

    source = read_source(body, profile_of("rfc9309", charset), max_bytes)
    lines = source.lines()
    html = _HTML.search(source.text)
    if html:
        return [_finding(source, _html_page(source, html.start(), lines))]

    problems = _problems(source, lines, site)
    if not problems and not lines:
        problems = _no_records(source)
    findings = [_finding(source, problem) for problem in problems]
    if len(body) > max_bytes:
        whole = read_source(body, source.profile, len(body))
        findings += _past_limit(source.text, whole, max_bytes)
    return findings


def _finding(source: Source, problem: Problem) -> Finding:
    return Finding(*problem, source.written(problem.line_number))


def _problems(source: Source, lines: list[Line], site: Origin | None) -> list[Problem]:
    problems = list(spelling_problems(source, lines, strict=False))
    # An invisible character explains whatever else seems wrong with the value.
    explained = {number for number, code, _ in problems if code in INVISIBLE_CODES}
    for problem in value_problems(source, lines, site, strict=False):
        if problem.line_number not in explained:
            problems.append(problem)
    problems += grouping_problems(source, lines, strict=False)
    problems += joined_groups(lines, strict=False)
    return sorted(problems)


def _html_page(source: Source, start: int, lines: list[Line]) -> Problem:
    if lines:
        effect = "only the lines that stand clear of its markup"
    else:
        effect = "no rules in it, so all is allowed"
    number = source.text.count("\n", 0, start) + 1
    message = f"This is an HTML page, not a robots.txt. Crawlers find {effect}."
    return Problem(number, "html-page", message)


def _no_records(source: Source) -> list[Problem]:
    """Point at the first line with content, in a file of which no line was read."""
    message = "No line of this file means anything to a crawler, so all is allowed."
    for number, line in enumerate(source.text.split("\n"), 1):
        if source.text_of(content_of(line)).strip(BLANK):
            return [Problem(number, "no-records", message)]
    return []


def _past_limit(read: str, whole: Source, max_bytes: int) -> list[Finding]:
    """Point at the first line that comes after ``read``, the text within the limit."""
    if not whole.text[len(read) :].strip():
        return []
    number = read.count("\n") + 1
    if read and not read.endswith("\n"):
        # The limit fell between a whole line and its line end.
        number += 1
    message = (
        f"Many crawlers stop reading after {max_bytes:,} bytes, "
        "and ignore this line and all after it."
    )
    return [_finding(whole, Problem(number, "past-limit", message))]
