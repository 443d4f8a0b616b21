"""What ``scrapy robots check`` prints, and its exit code."""

import csv
from io import StringIO
from typing import NamedTuple

from w3lib.url import safe_url_string

from ..protocol.agents import product_token
from ..protocol.copies import Copy
from ..protocol.origins import Origin
from ..protocol.verdict import Reason, Verdict
from ..reporting.blocks import WRONG_FORMAT, explain
from ..reporting.text import cell, counted
from . import terminal
from .history import Archived
from .inputs import BadInput

ALLOWED, BLOCKED, TROUBLE = range(3)  # exit codes; the highest counts

_FIELDS = (
    "url",
    "allowed",
    "reason",
    "line_number",
    "line_text",
    "agent",
    "group",
    "explanation",
)
_FIELDS_OF_A_COPY = (*Copy._fields, "stale")


class Result(NamedTuple):
    url: str
    origin: Origin
    verdict: Verdict
    agent: str
    group: str | None
    fetch: str
    archived: Archived | None = None


class Style(NamedTuple):
    """What the options ask of the output."""

    as_json: bool
    as_csv: bool
    only: str | None
    with_copies: bool
    with_agents: bool


class Results:
    """Owns the results that wait to be shown in order, and the exit code so far."""

    def __init__(self, style: Style, total: int | None) -> None:
        self._style = style
        self._fields = _FIELDS + _FIELDS_OF_A_COPY if style.with_copies else _FIELDS
        self._code = ALLOWED
        self._waiting: dict[int, list[Result]] = {}
        self._shown = 0
        self._is_under_way = False
        self._mentioned: set[Origin] = set()
        self._progress = terminal.Progress(total)

    def begin(self) -> None:
        """Of a run that can be stopped before its ``end``."""
        self._is_under_way = True
        self._progress.draw(0)

    def end(self) -> None:
        self._is_under_way = False

    def add(self, position: int, results: list[Result]) -> None:
        """All there is for one URL."""
        self._waiting[position] = results
        while self._shown in self._waiting:
            self._show(self._waiting.pop(self._shown))
            self._shown += 1
        self._progress.draw(self._shown + len(self._waiting))

    def note_trouble(self, why: str) -> None:
        self._progress.clear()
        terminal.flush()
        terminal.complain(why)
        self._code = TROUBLE

    def finish(self) -> int:
        self._progress.clear()
        if self._is_under_way:
            raise BadInput(f"stopped after {counted(self._shown, 'URL')}")
        if not (self._shown or self._code):
            raise BadInput("there are no URLs to check")
        return self._code

    def _show(self, results: list[Result]) -> None:
        style = self._style
        self._progress.make_room()
        if style.as_csv and not self._shown:
            terminal.show(",".join(self._fields))
        for result in results:
            self._count(result)
        if style.as_json or style.as_csv or not style.only:
            for result in results:
                if style.only in (None, _word(result.verdict.allowed)):
                    self._show_one(result)
        elif results and style.only == _word(
            all(result.verdict.allowed for result in results)
        ):
            url = results[0].url
            terminal.show(
                url if terminal.shows_unchanged(url) else safe_url_string(url)
            )

    def _count(self, result: Result) -> None:
        if result.verdict.reason is not Reason.unreachable:
            self._code = max(self._code, ALLOWED if result.verdict.allowed else BLOCKED)
            return
        self._code = TROUBLE
        if (
            self._style.only and result.origin not in self._mentioned
        ):  # nothing else would say so
            self._mentioned.add(result.origin)
            counts_as = _word(result.verdict.allowed)
            self.note_trouble(
                f"{result.origin.robots_url} {result.fetch}, so its site's URLs count as {counts_as}"
            )

    def _show_one(self, result: Result) -> None:
        verdict, archived = result.verdict, result.archived
        why = f"{_why(result)} ({archived.note})" if archived else _why(result)
        if not (self._style.as_json or self._style.as_csv):
            name = f"{product_token(result.agent)}  " if self._style.with_agents else ""
            terminal.show(f"{_word(verdict.allowed)}  {result.url}  {name}{why}")
            return
        values: list[object] = [
            result.url,
            verdict.allowed,
            verdict.reason.value,
            verdict.line_number,
        ]
        values += [verdict.line_text, product_token(result.agent), result.group, why]
        values += [*archived.sighting.copy, archived.stale] if archived else []
        if self._style.as_json:
            terminal.show_json(dict(zip(self._fields, values, strict=True)))
        else:
            csv.writer(row := StringIO(), lineterminator="").writerow(map(cell, values))
            terminal.show(row.getvalue())


def _word(allowed: bool) -> str:
    return "allowed" if allowed else "blocked"


def _why(result: Result) -> str:
    verdict = result.verdict
    if verdict.reason is Reason.exempt:
        return "the host is in ROBOTS_RFC_EXEMPT_HOSTS"
    if verdict.reason is Reason.no_rule and result.fetch.startswith(WRONG_FORMAT):
        return explain(verdict, result.fetch)
    why = (
        "no rule forbids it"
        if verdict.reason is Reason.no_rule
        else explain(verdict, result.fetch)
    )
    if result.group is not None:
        return f"[User-agent: {result.group}] {why}"
    return f"[no group applies] {why}" if verdict.reason is Reason.no_rule else why
