"""The URLs in one column of a table, as spreadsheets and SEO tools export it.

``table_layout.py`` finds the separator and the header. This module reads the rows.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from ..reporting.text import counted
from .errors import BadInput
from .lists import Entry, clean, has_several_urls, is_row, starts_like_url, unquoted
from .table_layout import NO_SEPARATOR, Layout, cells_of, find_layout

# Markdown has a row of such cells under its header.
_RULER = re.compile(r":?-+:?")


def in_column(lines: Iterator[str], column: str) -> Iterator[Entry]:
    """Yield an entry for each row. ``column`` is a name, or a number from 1."""
    layout, head = find_layout(lines, column)
    rows = chain(head[layout.skipped :], lines)
    yield from _entries(rows, layout, column)


def _entries(lines: Iterable[str], layout: Layout, column: str) -> Iterator[Entry]:
    is_one_column = layout.separator == NO_SEPARATOR
    quoting: Any = csv.QUOTE_MINIMAL
    if is_one_column:
        quoting = csv.QUOTE_NONE
    reader = csv.reader(
        lines, delimiter=layout.separator, quoting=quoting, skipinitialspace=True
    )

    # This is the line on which the row starts. A quoted cell may span several lines.
    number = layout.skipped + 1
    try:
        for row in reader:
            text = ""
            if layout.position < len(row):
                text = clean(row[layout.position])
            problem = _problem_of(row, text, layout)
            if is_one_column:
                text = unquoted(text) or text.strip('"')

            if problem:
                yield Entry(text or layout.separator.join(row), number, problem)
            elif not _is_filler(text, column):
                yield Entry(text, number)
            number = layout.skipped + reader.line_num + 1
    except csv.Error as error:
        raise BadInput(
            f"line {number}: cannot read the row ({error}). Is a quote not closed?"
        ) from None


def _is_filler(text: str, column: str) -> bool:
    """Whether the cell is empty, a comment, a repeated header or a ruler."""
    if not text or text.startswith("#"):
        return True
    return text.casefold() == column.casefold() or bool(_RULER.fullmatch(text))


def _problem_of(row: list[str], text: str, layout: Layout) -> str:
    """Say why ``text`` may not be the URL that the row means, or return ""."""
    if _has_swallowed_rows(row, layout):
        return "a quote is not closed, so the rows below have run into this one"

    is_too_wide = layout.separator != " " and any(row[layout.width :])
    is_too_narrow = layout.position >= len(row) and any(map(starts_like_url, row))
    if is_too_wide or is_too_narrow:
        return (
            f"its row has {counted(len(row), 'cell')}, not {layout.width}. "
            "Put cells with a separator in quotes"
        )

    if layout.separator == NO_SEPARATOR and starts_like_url(text) and is_row(text):
        return (
            "its row seems to have more cells than the header. "
            "If it is one URL, put it in quotes"
        )
    if has_several_urls(text):
        return "its cell holds more than one URL or line"
    return ""


def _has_swallowed_rows(row: list[str], layout: Layout) -> bool:
    """Whether a line inside one of the cells looks like a row of the table."""
    for cell in row:
        if "\n" not in cell:
            continue
        for line in cell.split("\n")[1:]:
            cells = cells_of(line, layout.separator)
            is_wide_enough = len(cells) > max(layout.position, 1)
            if is_wide_enough and starts_like_url(cells[layout.position]):
                return True
    return False
