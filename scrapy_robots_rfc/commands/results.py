"""What ``scrapy robots check`` prints, and its exit code."""

import csv
from io import StringIO
from typing import NamedTuple

from w3lib.url import safe_url_string

from ..protocol.agents import product_token
from ..protocol.copies import Copy
from ..protocol.origins import Origin
from ..protocol.verdict import Reason
from ..reporting.text import cell, counted
from ..robotstxt.site import Kind
from . import terminal
from .errors import BadInput
from .history import Archived
from .judging import Result

# These are the exit codes. A run ends with the highest that any URL has caused.
ALLOWED = 0
BLOCKED = 1
TROUBLE = 2

# These are the fields of --json and --csv. With --at, those of the copy follow.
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

_REFUSED = (
    "%s %s, so its site's URLs count as allowed, though it may have rules that it "
    "shows to others. To ask with another header, give -s USER_AGENT=..."
)


class Style(NamedTuple):
    """What the options ask of the output."""

    as_json: bool
    as_csv: bool
    only: str | None
    with_copies: bool
    with_agents: bool


class Row(NamedTuple):
    """A result, with the copy from the archive that it rests on."""

    result: Result
    archived: Archived | None = None
    # This is the text of that copy, if the user wants to see it.
    text: str | None = None


class Results:
    """Prints results in the order of the input, and works out the exit code.

    Sites answer in any order, so a result waits until all before it have been shown.
    """

    def __init__(self, style: Style) -> None:
        self._style = style
        self._fields: tuple[str, ...] = _FIELDS
        if style.with_copies:
            self._fields += _FIELDS_OF_A_COPY
        self._exit_code = ALLOWED
        self._waiting: dict[int, list[Row]] = {}
        self._shown = 0
        self._is_under_way = False
        self._reported_sites: set[Origin] = set()
        self._printed_copies: set[Copy] = set()
        self._progress = terminal.Progress()

    def expect(self, total: int | None) -> None:
        self._progress = terminal.Progress(total)

    def begin(self) -> None:
        """Note that a crawl starts. Unless ``end`` follows, it counts as stopped."""
        self._is_under_way = True
        self._progress.draw(0)

    def end(self) -> None:
        self._is_under_way = False

    def add(self, position: int, rows: list[Row]) -> None:
        """Take all the results for the URL at this position in the input."""
        self._waiting[position] = rows
        while self._shown in self._waiting:
            self._show(self._waiting.pop(self._shown))
            self._shown += 1
        self._progress.draw(self._shown + len(self._waiting))

    def note_trouble(self, why: str) -> None:
        """Report a problem that sets the exit code, but does not end the run."""
        self._progress.make_room()
        terminal.flush()
        terminal.complain(why)
        self._exit_code = TROUBLE

    def finish(self) -> int:
        """Return the exit code. Raise BadInput if the run was stopped or had no URL."""
        self._progress.clear()
        if self._is_under_way:
            raise BadInput(f"stopped after {counted(self._shown, 'URL')}")
        if not self._shown and self._exit_code == ALLOWED:
            raise BadInput("there are no URLs to check")
        return self._exit_code

    def _show(self, rows: list[Row]) -> None:
        style = self._style
        results = [row.result for row in rows]
        self._progress.make_room()
        if style.as_csv and not self._shown:
            terminal.show(",".join(self._fields))
        for result in results:
            self._update_exit_code(result)
            if result.kind is Kind.REFUSED:
                self._report_refusal(result)

        if style.only and not (style.as_json or style.as_csv):
            self._show_url_alone(results)
            return
        for row in rows:
            if style.only in (None, _word(row.result.verdict.allowed)):
                self._show_one(row)

    def _update_exit_code(self, result: Result) -> None:
        verdict = result.verdict
        if verdict.reason is Reason.unreachable:
            self._exit_code = TROUBLE
            # The output of --only would not show that robots.txt could not be had.
            if self._style.only:
                self._report_outage(result)
        elif not verdict.allowed:
            self._exit_code = max(self._exit_code, BLOCKED)

    def _report_outage(self, result: Result) -> None:
        if result.origin in self._reported_sites:
            return
        self._reported_sites.add(result.origin)
        self.note_trouble(
            f"{result.origin.robots_url} {result.fetch}, "
            f"so its site's URLs count as {_word(result.verdict.allowed)}"
        )

    def _report_refusal(self, result: Result) -> None:
        """A refused file must not pass for a missing one, whatever the output shows."""
        if result.origin in self._reported_sites:
            return
        self._reported_sites.add(result.origin)
        terminal.flush()
        terminal.complain(_REFUSED % (result.origin.robots_url, result.fetch))

    def _show_url_alone(self, results: list[Result]) -> None:
        """Print a URL that --only asks for. It is allowed only if every agent is."""
        allowed = all(result.verdict.allowed for result in results)
        if not results or self._style.only != _word(allowed):
            return
        url = results[0].url
        # Another program may read this list, and a backslash escape would spoil a URL.
        if not terminal.shows_unchanged(url):
            url = safe_url_string(url)
        terminal.show(url)

    def _show_one(self, row: Row) -> None:
        style = self._style
        result = row.result
        why = result.explanation
        if row.archived:
            why += f" ({row.archived.note})"

        if style.as_json:
            record = dict(zip(self._fields, _field_values(row, why), strict=True))
            if row.text is not None:
                record["robots_txt"] = row.text
            terminal.show_json(record)
        elif style.as_csv:
            terminal.show(_csv_row(_field_values(row, why)))
        else:
            if style.with_agents:
                why = f"{product_token(result.agent)}  {why}"
            terminal.show(f"{_word(result.verdict.allowed)}  {result.url}  {why}")
            if row.archived and row.text is not None:
                self._show_copy(row.archived.sighting.copy, row.text)

    def _show_copy(self, copy: Copy, text: str) -> None:
        """Print a copy with its line numbers, below the first verdict that it gives."""
        if copy in self._printed_copies:
            return
        self._printed_copies.add(copy)
        if copy.sha256 is None:
            terminal.show(f"  {copy.robots_url} answered HTTP {copy.status}, no file")
            return
        terminal.show(f"  {copy.robots_url}, with the SHA-256 {copy.sha256}:")
        for number, line in enumerate(text.removesuffix("\n").split("\n"), 1):
            terminal.show(f"  {number:4}  {line.expandtabs()}".rstrip())


def _word(allowed: bool) -> str:
    return "allowed" if allowed else "blocked"


def _field_values(row: Row, explanation: str) -> list[object]:
    """Return the values in the order of _FIELDS and _FIELDS_OF_A_COPY."""
    result = row.result
    verdict = result.verdict
    values: list[object] = [
        result.url,
        verdict.allowed,
        verdict.reason.value,
        verdict.line_number,
        verdict.line_text,
        product_token(result.agent),
        result.group,
        explanation,
    ]
    if row.archived:
        values.extend(row.archived.sighting.copy)
        values.append(row.archived.stale)
    return values


def _csv_row(values: list[object]) -> str:
    row = StringIO()
    writer = csv.writer(row, lineterminator="")
    writer.writerow(map(cell, values))
    return row.getvalue()
