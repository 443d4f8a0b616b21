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
from .lists import (
    Entry,
    clean,
    has_separator,
    has_several_urls,
    starts_like_url,
    unquoted,
)
from .table_layout import (
    NO_SEPARATOR,
    Layout,
    cells_of,
    find_layout,
    plain_tsv_rows,
    without_nul,
)

# Markdown has a row of such cells under its header.
_RULER = re.compile(r":?-+:?")


def in_column(lines: Iterator[str], column: str) -> Iterator[Entry]:
    """Yield an entry for each row. ``column`` is a name, or a number from 1."""
    layout, head = find_layout(lines, column)
    rows = chain(head[layout.skipped :], lines)
    yield from _entries(rows, layout, column)


def _entries(lines: Iterable[str], layout: Layout, column: str) -> Iterator[Entry]:
    is_one_column = layout.separator == NO_SEPARATOR
    # Without a clear separator, what is taken for one cell may be several.
    is_in_doubt = is_one_column or layout.separator == " "
    for number, row in _rows(lines, layout):
        text = ""
        if layout.position < len(row):
            text = clean(row[layout.position])
        problem = _problem_of(row, text, layout)
        may_be_row = is_in_doubt and has_separator(text) and not unquoted(text)
        if is_one_column:
            text = unquoted(text) or text.strip('"')

        if problem:
            yield Entry(text or layout.separator.join(row), number, problem)
        elif not _is_filler(text, column):
            yield Entry(text, number, may_be_row=may_be_row)


def _rows(lines: Iterable[str], layout: Layout) -> Iterator[tuple[int, list[str]]]:
    """Yield each row with the line that it starts on. A quoted cell may span lines."""
    own_lines: list[str] = []

    def noted(line: str) -> str:
        own_lines.append(line)
        return without_nul(line)

    quoting: Any = csv.QUOTE_MINIMAL
    if layout.separator == NO_SEPARATOR:
        quoting = csv.QUOTE_NONE
    texts = map(noted, lines)
    reader = csv.reader(
        texts, delimiter=layout.separator, quoting=quoting, skipinitialspace=True
    )

    number = layout.skipped + 1
    while True:
        try:
            rows = [next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            rows = plain_tsv_rows(own_lines, layout.separator, layout.width)
            if not rows:
                raise BadInput(
                    f"line {number}: cannot read the row ({error}). "
                    "Is a quote not closed?"
                ) from None
        else:
            if "\n" in "".join(rows[0]):
                rows = plain_tsv_rows(own_lines, layout.separator, layout.width) or rows
        yield from enumerate(rows, number)
        number += len(own_lines)
        own_lines.clear()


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
