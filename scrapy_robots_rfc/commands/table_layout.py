"""Works out how a table is laid out, from its first lines.

Exports differ in their separator, and many have a title or notes above the header. If
the user names the column, the line with that name shows the separator. If the user
gives a number, each separator is tried, and the one that gives regular rows is taken.
"""

import csv
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from ..reporting.text import loggable
from .errors import BadInput
from .lists import clean, starts_like_url, unquoted

# A table may have this many lines above its first URL.
MAX_PREAMBLE = 100
# A table of one column is read with this separator, which no text has.
NO_SEPARATOR = "\x1f"

# The separators are in order of preference. A space is last, as cells have spaces.
_CLEAR_SEPARATORS = "\t;,|"
_SEPARATORS = _CLEAR_SEPARATORS + " "
# For a column number, this many more rows are read to find the separator.
_SAMPLE_ROWS = 20


class Layout(NamedTuple):
    separator: str
    # This is the index of the column of URLs, from 0.
    position: int
    # A row has this many cells.
    width: int
    # This many lines stand above the first row.
    skipped: int


class _Candidate(NamedTuple):
    layout: Layout
    # This many rows speak for the layout's separator. The header counts as one.
    score: int


def find_layout(lines: Iterator[str], column: str) -> tuple[Layout, list[str]]:
    """Return the layout, and the lines that were read to find it."""
    head: list[str] = []
    for line in islice(lines, MAX_PREAMBLE):
        head.append(line)
        if _has_url(line) and (column.isdecimal() or _by_name(head[:-1], column)):
            break

    if column.isdecimal():
        head.extend(islice(lines, _SAMPLE_ROWS))
        layout = _by_number(head, int(column))
    else:
        layout = _by_name(head, column)
    if layout is None:
        raise BadInput(_no_such_column(head, column))
    return layout, head


def cells_of(line: str, separator: str) -> list[str]:
    return [clean(cell) for cell in raw_cells_of(line, separator)]


def raw_cells_of(line: str, separator: str) -> list[str]:
    reader = csv.reader([without_nul(line)], delimiter=separator, skipinitialspace=True)
    return next(reader, [])


def without_nul(line: str) -> str:
    """The csv module of Python 3.10 would raise for a NUL."""
    return line.replace("\0", "")


def _has_url(line: str) -> bool:
    for separator in _SEPARATORS:
        if any(starts_like_url(cell) for cell in cells_of(line, separator)):
            return True
    return False


def _most_cells(line: str) -> int:
    """Return the most cells with content that any separator but a space gives."""
    most = 0
    for separator in _CLEAR_SEPARATORS:
        filled = [cell for cell in cells_of(line, separator) if cell]
        most = max(most, len(filled))
    return most


def _no_such_column(head: list[str], column: str) -> str:
    if column.isdecimal():
        message = f"the table has no URLs in column {column}"
    else:
        message = f"the table has no column {column!r}"
    if not head:
        return message
    # The header is most likely the widest line that has no URL.
    lines = head[:MAX_PREAMBLE]
    without_url = [line for line in lines if not _has_url(line)]
    header = max(without_url or lines, key=_most_cells)
    return f"{message}. Its header seems to be: {loggable(clean(header))}"


def _by_name(head: list[str], column: str) -> Layout | None:
    """Take the last line that has the name as the header. A title may have it too."""
    for number in range(len(head), 0, -1):
        layout = _with_header_at(head, number, column)
        if layout:
            return layout
    return None


def _with_header_at(head: list[str], number: int, column: str) -> Layout | None:
    """Return the layout if line ``number``, from 1, is a header with that column."""
    name = clean(column).casefold()
    line = head[number - 1]
    whole_line = unquoted(clean(line)) or clean(line)
    if whole_line.casefold() == name:
        return Layout(NO_SEPARATOR, position=0, width=1, skipped=number)

    for separator in _SEPARATORS:
        # Some tools write the header as a comment.
        names = [cell.casefold().lstrip("# ") for cell in cells_of(line, separator)]
        if names.count(name) > 1:
            raise BadInput(
                f"line {number} has several columns named {column!r}. "
                "Give --column a number"
            )
        if name not in names:
            continue
        # Spaces separate cells only if nothing else does, in this line or below it.
        if separator == " " and max(map(_most_cells, head[number - 1 :])) != 1:
            continue
        return Layout(separator, names.index(name), len(names), skipped=number)
    return None


def _by_number(head: list[str], column: int) -> Layout | None:
    candidates = []
    for separator in _SEPARATORS:
        candidate = _try_separator(head, separator, column - 1)
        if candidate:
            candidates.append(candidate)
    if not candidates:
        return None

    best = max(candidates, key=attrgetter("score"))
    if best.score:
        _refuse_tie(head, best, candidates)
    elif column == 1:
        return best.layout._replace(separator=NO_SEPARATOR, width=1)
    return best.layout


def _refuse_tie(head: list[str], best: _Candidate, others: list[_Candidate]) -> None:
    """Raise BadInput if another separator fits as well, and gives other URLs."""
    separator = best.layout.separator
    # No URL has a tab, so a tab wins any tie. A space loses any.
    if separator == "\t":
        return
    urls = _column_cells(head, best.layout)
    for layout, score in others:
        is_rival = score == best.score and layout.separator != " "
        if is_rival and _column_cells(head, layout) != urls:
            raise BadInput(
                f"the separator may be {separator!r} or {layout.separator!r}. "
                "Give the table a header, and --column a name"
            )


def _column_cells(head: list[str], layout: Layout) -> list[list[str]]:
    """Return a list for each row: its cell in the column of URLs, if it has one."""
    column = slice(layout.position, layout.position + 1)
    rows = head[layout.skipped :]
    return [cells_of(line, layout.separator)[column] for line in rows]


def _try_separator(head: list[str], separator: str, position: int) -> _Candidate | None:
    """Return None if this separator puts no URL in the column."""
    rows = [cells_of(line, separator) for line in head]
    with_url = []
    for index, row in enumerate(rows):
        if 0 <= position < len(row) and starts_like_url(row[position]):
            with_url.append(index)
    if not with_url:
        return None

    first_url = with_url[0]
    header_width = _header_width(rows[:first_url])
    widths = Counter(len(rows[index]) for index in with_url)
    width, rows_that_wide = widths.most_common(1)[0]
    header_agrees = header_width == width
    if separator == " ":
        is_regular = rows_that_wide == len(with_url)
    else:
        is_regular = rows_that_wide * 2 > len(with_url) or header_agrees
    is_one_column = width == 1 or (position == 0 and header_width == 1)

    skipped = _first_row(head, first_url)
    if is_one_column or not is_regular:
        return _Candidate(Layout(separator, position, width, skipped), score=0)
    score = rows_that_wide
    if header_agrees:
        score += 1
    layout = Layout(separator, position, max(width, header_width), skipped)
    return _Candidate(layout, score)


def _header_width(rows_above: list[list[str]]) -> int:
    """Return the width of the last row that is not blank, or 0 if there is none."""
    for row in reversed(rows_above):
        if any(row):
            return len(row)
    return 0


def _first_row(head: list[str], first_url: int) -> int:
    """Return the index of the line on which the first row starts.

    A row with a line break in a quoted cell does not show its URL in the right column.
    So an odd number of quotes above the first URL starts a row too.
    """
    for index, line in enumerate(head[:first_url]):
        if line.count('"') % 2:
            return index
    return first_url
