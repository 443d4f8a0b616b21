"""Finds the rows of a feed in CSV or TSV.

Unlike ``tables.py``, which only picks URLs out of a table, this must account for each
line, and must never take a row for a header: a header is copied without a verdict.
"""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice

from ..reporting.text import counted
from .errors import BadInput
from .feed_file import FeedRow, Line, Place
from .lists import clean
from .table_layout import (
    CLEAR_SEPARATORS,
    MAX_PREAMBLE,
    SAMPLE_ROWS,
    Layout,
    by_number,
    filled_cells,
    has_open_quote,
    plain_tsv_rows,
    raw_cells_of,
    separator_of,
    shown_as_cells,
    without_nul,
)

# Scrapy writes a list of URLs into one cell, with commas between them.
_SECOND_URL = re.compile(r",https?://")


class _CutRow(Exception):
    """A crawl was killed within a row, and the next has appended its header to it."""


def table_rows(lines: Iterator[Line], column: str, name: str) -> Iterator[FeedRow]:
    """Find the header now, or raise BadInput. The rows are read later.

    ``column`` is a name, or a number from 1.
    """
    head = _up_to_first_url(lines)
    layout = None
    if column.isdecimal():
        sample = list(islice(lines, SAMPLE_ROWS))
        layout = by_number([line.text for line in head + sample], int(column))
        lines = chain(sample, lines)

    for index, line in enumerate(head):
        separator = _separator_for(line, column, layout, name)
        cells = raw_cells_of(line.text, separator)
        if _positions(cells, column) and not _is_title(cells, layout):
            titles = [
                FeedRow(title.number, title.place, is_header=True)
                for title in head[:index]
            ]
            table = _Table(chain(head[index:], lines), column, separator)
            return chain(titles, table.rows())

    without_url = [line for line in head if "://" not in line.text]
    header = max(without_url or head, key=lambda each: filled_cells(each.text))
    raise BadInput(
        f"{name} has no column {column!r}. Give --column a name or a number. "
        f"Its header seems to be line {header.number}: {shown_as_cells(header.text)}"
    )


def _up_to_first_url(lines: Iterator[Line]) -> list[Line]:
    """Return the lines that may be titles or the header, and the first with a URL."""
    head = []
    for line in islice(lines, MAX_PREAMBLE):
        head.append(line)
        if "://" in line.text:
            break
        if line.problem:
            raise BadInput(f"line {line.number} {line.problem}")
    return head


def _is_title(cells: list[str], layout: Layout | None) -> bool:
    """A title may have a column of that number too, but it does not fill the table."""
    if layout is None or layout.width == 1 or any("://" in cell for cell in cells):
        return False
    return len(cells) < layout.width or not any(cells[1:])


def _separator_for(line: Line, column: str, layout: Layout | None, name: str) -> str:
    """Return the separator that the feed has if the line is its header."""
    if layout:
        separator = layout.separator
    else:
        separator = separator_of([line.text], CLEAR_SEPARATORS)
    if separator in CLEAR_SEPARATORS:
        return separator
    # A feed of one column shows no separator, but a later crawl may add columns.
    if ".tsv" in name.lower():
        return "\t"
    return ","


def _positions(cells: list[str], column: str) -> list[int]:
    """Return the index of each cell that ``column`` may mean."""
    if column.isdecimal():
        return [index for index in range(len(cells)) if index + 1 == int(column)]
    name = column.casefold()
    return [index for index, cell in enumerate(cells) if clean(cell).casefold() == name]


class _Table:
    """Owns the layout of the last header, and the lines of the row being read."""

    def __init__(self, lines: Iterator[Line], column: str, separator: str) -> None:
        self._source = lines
        self._column = column
        self._separator = separator
        self._position = 0
        # The width is 0 until the first line has been read.
        self._width = 0
        self._header_text = ""
        self._lines: list[Line] = []

    def rows(self) -> Iterator[FeedRow]:
        # Only a strict reader notices a quote that is not closed.
        texts = iter(self._next_text, None)
        reader = csv.reader(
            texts, delimiter=self._separator, skipinitialspace=True, strict=True
        )
        while True:
            try:
                cells = next(reader)
            except StopIteration:
                return
            except csv.Error:
                yield from self._rows_despite_quotes()
            except _CutRow:
                last = self._lines[-1].number
                yield self._bad_row(f"it breaks off at a header, on line {last}")
            else:
                if any(map(clean, cells)):
                    yield self._row(cells)
            self._lines.clear()

    def _next_text(self) -> str | None:
        line = next(self._source, None)
        if line is None:
            return None
        self._lines.append(line)
        if self._header_text and line.text.endswith(self._header_text):
            is_whole_header = len(self._lines) == 1 and line.text == self._header_text
            if not is_whole_header:
                raise _CutRow
        return without_nul(line.text)

    def _rows_despite_quotes(self) -> Iterator[FeedRow]:
        """Read lines in which a quote is mere text, as in ``"Dune" review``."""
        lines = self._lines
        texts = [line.text for line in lines]
        rows = plain_tsv_rows(texts, self._separator, self._width)
        if len(lines) == 1 and not has_open_quote(texts[0], self._separator):
            rows = [raw_cells_of(texts[0], self._separator)]
        if not rows:
            last = lines[-1].number
            yield self._bad_row(f"a quote is not closed, so it runs on to line {last}")
            return
        for line, cells in zip(lines, rows, strict=True):
            self._lines = [line]
            if any(map(clean, cells)):
                yield self._row(cells)

    def _row(self, cells: list[str]) -> FeedRow:
        for line in self._lines:
            if line.problem:
                return self._bad_row(f"it {line.problem}")
        if not self._width or self._is_later_header(cells):
            self._take_layout(cells)
            # A table whose column is given by its number need not have a header.
            if not any("://" in cell for cell in cells):
                return self._take_header()

        # A last row without a line end may have been cut short, and its URL with it.
        has_line_end = self._lines[-1].text.endswith(("\n", "\r"))
        is_cut = len(cells) < self._width and not has_line_end
        if is_cut or len(cells) <= self._position or any(cells[self._width :]):
            width = counted(len(cells), "cell")
            return self._bad_row(f"it has {width}, not {self._width}")
        cell = cells[self._position]
        if _SECOND_URL.search(cell):
            return self._bad_row("it seems to have more than one URL in that place")
        return self._this_row().with_url(cell)

    def _is_later_header(self, cells: list[str]) -> bool:
        """With ``-o``, each crawl appends a header, perhaps with other columns."""
        if self._lines[0].text == self._header_text:
            return True
        if self._column.isdecimal() or any("://" in cell for cell in cells):
            return False
        return all(map(clean, cells)) and bool(_positions(cells, self._column))

    def _take_layout(self, cells: list[str]) -> None:
        positions = _positions(cells, self._column)
        if len(positions) != 1:
            number = self._lines[0].number
            raise BadInput(f"line {number} needs one column named {self._column!r}")
        self._position = positions[0]
        self._width = len(cells)

    def _take_header(self) -> FeedRow:
        # A URL may well end in the only name of a header.
        self._header_text = self._lines[0].text if self._width > 1 else ""
        return self._this_row()._replace(is_header=True)

    def _bad_row(self, problem: str) -> FeedRow:
        return self._this_row()._replace(problem=problem)

    def _this_row(self) -> FeedRow:
        first = self._lines[0]
        last = self._lines[-1]
        return FeedRow(first.number, Place(first.place.start, last.place.end))
