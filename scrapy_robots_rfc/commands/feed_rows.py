"""Finds the rows of a feed in JSON Lines, CSV or TSV, and the URL of each."""

import csv
import json
from collections.abc import Iterator
from itertools import chain, dropwhile
from typing import NamedTuple

from ..reporting.text import counted, loggable
from .feed_file import FeedFile, Line, Place
from .inputs import BadInput
from .lists import clean

_JSON_LINES_SUFFIXES = (".jsonl", ".jl", ".jsonlines", ".ndjson")
_SEPARATORS = ",\t;|"
# A message shows at most so many of a row's keys.
_MAX_KEYS = 20


class FeedRow(NamedTuple):
    # This is the line on which the row starts.
    line_number: int
    place: Place
    url: str = ""
    # If this is not empty, it says why the row has no usable URL.
    problem: str = ""
    is_header: bool = False


def rows_of(feed: FeedFile, column: str) -> Iterator[FeedRow]:
    """Tell the feed's format now, or raise BadInput. The rows are read later."""
    lines = dropwhile(_is_blank, feed.lines())
    first = next(lines, None)
    if first is None:
        return iter(())
    lines_again = chain([first], lines)

    start = first.text.lstrip()
    if start.startswith(("<", "[")):
        what = "XML" if start.startswith("<") else "one JSON list"
        raise BadInput(
            f"{feed.name} is {what}, whose rows cannot be copied one by one. "
            "Export it as JSON Lines, as with -O items.jsonl"
        )
    name = feed.name.lower().removesuffix(".gz")
    if start.startswith("{") or name.endswith(_JSON_LINES_SUFFIXES):
        return (_json_row(line, column) for line in lines_again if not _is_blank(line))

    return _Table(column, _separator_of(first, column, feed.name)).rows(lines_again)


def _is_blank(line: Line) -> bool:
    return not line.text or line.text.isspace()


def _json_row(line: Line, key: str) -> FeedRow:
    row = FeedRow(line.number, line.place)
    try:
        item = json.loads(line.text, strict=False)
    except (ValueError, RecursionError) as error:
        return row._replace(problem=f"it is not JSON ({getattr(error, 'msg', error)})")
    if not isinstance(item, dict):
        return row._replace(problem="it is not a JSON object")
    if key not in item:
        keys = loggable(", ".join(list(item)[:_MAX_KEYS])) or "none"
        problem = f"it has no key {key!r}. Give --column one of its keys: {keys}"
        return row._replace(problem=problem)

    value = item[key]
    # An item loader puts every value into a list.
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if not isinstance(value, str):
        return row._replace(problem=f"its {key!r} is not one URL")
    return _with_url(row, value)


def _with_url(row: FeedRow, text: str) -> FeedRow:
    url = clean(text)
    if not url:
        return row._replace(problem="its URL is empty")
    if any(separator in url for separator in ("\n", "\t", " http://", " https://")):
        return row._replace(problem="it has more than one URL or line in that place")
    try:
        url.encode()
    except UnicodeEncodeError:
        return row._replace(problem="its URL is not UTF-8. Give --encoding")
    return row._replace(url=url)


def _separator_of(header: Line, column: str, name: str) -> str:
    """Return the separator by which the header has the column."""
    text = header.text.replace("\0", "")
    # A header with one name has no separator, and is a CSV file's unless named so.
    separators = "\t" if ".tsv" in name.lower() else ""
    found = []
    for separator in separators + _SEPARATORS:
        names = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
        if _positions(names, column):
            found.append((len(names), separator))
    if not found:
        raise BadInput(
            f"{name} has no column {column!r}. Give --column a name from its header, "
            f"which is line {header.number}: {loggable(clean(text))}"
        )
    _, separator = max(found, key=lambda candidate: candidate[0])
    return separator


def _positions(cells: list[str], column: str) -> list[int]:
    name = column.casefold()
    return [index for index, cell in enumerate(cells) if clean(cell).casefold() == name]


class _Table:
    """Owns the layout of the last header, and the lines of the row being read."""

    def __init__(self, column: str, separator: str) -> None:
        self._column = column
        self._separator = separator
        self._position = 0
        # The width is 0 until the first header has been read.
        self._width = 0
        self._lines: list[Line] = []

    def rows(self, lines: Iterator[Line]) -> Iterator[FeedRow]:
        # Only a strict reader notices a quote that is not closed.
        reader = self._reader(self._texts(lines), strict=True)
        while True:
            try:
                cells = next(reader, None)
            except csv.Error:
                cells = self._cells_despite_quotes()
            if not self._lines:
                return
            if cells is None or any(map(clean, cells)):
                yield self._row(cells)
            self._lines.clear()

    def _texts(self, lines: Iterator[Line]) -> Iterator[str]:
        for line in lines:
            self._lines.append(line)
            # The csv module of Python 3.10 would raise for a NUL.
            yield line.text.replace("\0", "")

    def _reader(self, texts: Iterator[str], *, strict: bool) -> Iterator[list[str]]:
        return csv.reader(
            texts, delimiter=self._separator, skipinitialspace=True, strict=strict
        )

    def _cells_despite_quotes(self) -> list[str] | None:
        """Read a line with a cell such as ``"Dune" review``, if its quotes pair up."""
        first, *others = self._lines
        if others or first.text.count('"') % 2:
            return None
        return next(self._reader(iter([first.text.replace("\0", "")]), strict=False))

    def _row(self, cells: list[str] | None) -> FeedRow:
        first = self._lines[0]
        last = self._lines[-1]
        row = FeedRow(first.number, Place(first.place.start, last.place.end))
        if cells is None:
            problem = f"a quote is not closed, so it runs on to line {last.number}"
            return row._replace(problem=problem)
        if self._is_header(cells):
            self._take_header(cells, first.number)
            return row._replace(is_header=True)

        # A last row without a line end may have been cut short, and its URL with it.
        is_cut = len(cells) < self._width and not last.text.endswith(("\n", "\r"))
        if is_cut or len(cells) <= self._position or any(cells[self._width :]):
            problem = f"it has {counted(len(cells), 'cell')}, not {self._width}"
            return row._replace(problem=problem)
        return _with_url(row, cells[self._position])

    def _is_header(self, cells: list[str]) -> bool:
        """With ``-o``, each crawl appends a header, perhaps in another order."""
        if not self._width:
            return True
        if any("://" in cell for cell in cells):
            return False
        return len(cells) == self._width and bool(_positions(cells, self._column))

    def _take_header(self, cells: list[str], number: int) -> None:
        positions = _positions(cells, self._column)
        if len(positions) != 1:
            raise BadInput(f"line {number} needs one column named {self._column!r}")
        self._position = positions[0]
        self._width = len(cells)
