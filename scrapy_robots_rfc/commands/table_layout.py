"""Works out how a table is laid out, from its first lines.

``csv.Sniffer`` tells the separator. The work here is to find the header and the first
row, which may stand below a title.
"""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from statistics import mode
from typing import NamedTuple

from ..reporting.text import loggable
from .errors import BadInput
from .lists import clean, starts_like_url, unquoted

# A table may have this many lines above its first URL.
MAX_PREAMBLE = 100
# A table of one column is read with this separator, which no text has.
NO_SEPARATOR = "\x1f"

# The separators are in order of preference. A space is last, as cells have spaces.
CLEAR_SEPARATORS = "\t;,|"
_SEPARATORS = CLEAR_SEPARATORS + " "
# For a column number, this many more rows are read to find the separator.
SAMPLE_ROWS = 20
# The sniffer sees this many characters. Its time can grow with their square.
_SAMPLE_SIZE = 10_000


class Layout(NamedTuple):
    separator: str
    # This is the index of the column of URLs, from 0.
    position: int
    # A row has this many cells.
    width: int
    # This many lines stand above the first row.
    skipped: int


def find_layout(lines: Iterator[str], column: str) -> tuple[Layout, list[str]]:
    """Return the layout, and the lines that were read to find it."""
    head: list[str] = []
    for line in islice(lines, MAX_PREAMBLE):
        head.append(line)
        if _has_url(line) and (column.isdecimal() or _by_name(head, column)):
            break

    if column.isdecimal():
        head.extend(islice(lines, SAMPLE_ROWS))
        layout = by_number(head, int(column))
    else:
        layout = _by_name(head, column)
    if layout is None:
        raise BadInput(_no_such_column(head, column))
    return layout, head


def separator_of(lines: list[str], separators: str = _SEPARATORS) -> str:
    """Return the one of ``separators`` that the lines share, or else NO_SEPARATOR."""
    sniffer = csv.Sniffer()
    sniffer.preferred = list(separators)
    try:
        return sniffer.sniff("".join(lines)[:_SAMPLE_SIZE], separators).delimiter
    except csv.Error:
        return NO_SEPARATOR


def cells_of(line: str, separator: str) -> list[str]:
    return [clean(cell) for cell in raw_cells_of(line, separator)]


def raw_cells_of(line: str, separator: str) -> list[str]:
    reader = csv.reader([without_nul(line)], delimiter=separator, skipinitialspace=True)
    return next(reader, [])


def without_nul(line: str) -> str:
    """The csv module of Python 3.10 would raise for a NUL."""
    return line.replace("\0", "")


def has_open_quote(line: str, separator: str) -> bool:
    """Whether a quoted cell goes on past the line. An inch mark opens no quote."""
    cells = raw_cells_of(line.rstrip("\r\n") + "\n", separator)
    return bool(cells) and cells[-1].endswith("\n")


def plain_tsv_rows(lines: list[str], separator: str, width: int) -> list[list[str]]:
    """Read lines whose quotes do not pair up, if each is a whole row of a TSV file.

    Many programs write TSV without any quoting, so a quote in it can be mere text.
    Return no rows for any other lines.
    """
    if separator != "\t":
        return []
    rows = []
    for line in lines:
        cells = [clean(cell) for cell in line.split("\t")]
        if any(cells) and len(cells) != width:
            return []
        rows.append([unquoted(cell) or cell for cell in cells])
    return rows


def _has_url(line: str) -> bool:
    """Whether the line has a URL that is more than a word of a title."""
    cells = re.split(f"[{CLEAR_SEPARATORS}]", line)
    return any(starts_like_url(clean(cell).lstrip('"')) for cell in cells)


def filled_cells(line: str) -> int:
    """Return how many cells with content the line has, not counting its words."""
    separator = separator_of([line], CLEAR_SEPARATORS)
    return sum(map(bool, cells_of(line, separator)))


def _no_such_column(head: list[str], column: str) -> str:
    if column.isdecimal():
        message = (
            f"the table has no URLs in column {column}, or its rows do not show their "
            "separator. A column's name is surer than its number"
        )
    else:
        message = f"the table has no column {column!r}"
    if not head:
        return message
    # The header is most likely the widest line that has no URL.
    lines = head[:MAX_PREAMBLE]
    without_url = [line for line in lines if not _has_url(line)]
    header = max(without_url or lines, key=filled_cells)
    return f"{message}. Its header seems to be: {shown_as_cells(header)}"


def shown_as_cells(header: str) -> str:
    """Show the header, and say so if it may have been split in the wrong places."""
    shown = loggable(clean(header))
    if sum(separator in header for separator in CLEAR_SEPARATORS + '"') < 2:
        return shown
    names = loggable(str(cells_of(header, separator_of([header]))))
    return f"{shown}, read as {names}. If that is wrong, put each name in quotes"


def _by_name(head: list[str], column: str) -> Layout | None:
    """Take the last line that has the name as the header. A title may have it too."""
    numbers = list(range(len(head), 0, -1))
    # The very last line is most likely a row, and one of its cells may be that name.
    for number in numbers[1:] + numbers[:1]:
        layout = _with_header_at(head, number, column)
        if layout:
            return layout
    return None


def _with_header_at(head: list[str], number: int, column: str) -> Layout | None:
    """Return the layout if line ``number``, from 1, is a header with that column."""
    name = clean(column).casefold()
    line = head[number - 1]
    if name.replace('"', "") not in line.casefold().replace('"', ""):
        return None
    whole_line = unquoted(clean(line)) or clean(line)
    if whole_line.casefold() == name:
        return Layout(NO_SEPARATOR, position=0, width=1, skipped=number)

    separator = separator_of([line])
    # Some tools write the header as a comment.
    names = [cell.casefold().lstrip("# ") for cell in cells_of(line, separator)]
    if names.count(name) > 1:
        raise BadInput(
            f"line {number} has several columns named {column!r}. "
            "Give --column a number"
        )
    if name not in names:
        return None
    # A title has spaces too. They separate cells only if nothing does below it.
    if separator == " " and any(filled_cells(row) > 1 for row in head[number:]):
        return None
    return Layout(separator, names.index(name), len(names), skipped=number)


def by_number(head: list[str], column: int) -> Layout | None:
    """Return the layout, or None if the lines have no URL in that column, from 1."""
    position = column - 1
    rows = [line for line in head if _has_url(line)]
    if not rows:
        # In a table that spaces separate, a URL need not follow any other separator.
        rows = [line for line in head if "://" in line]
    if not rows or position < 0:
        return None

    start = head.index(rows[0])
    separator = separator_of([line for line in head[start:] if clean(line)])
    if position == 0:
        _refuse_doubt(head[:start], rows, separator)
    table = [cells_of(line, separator) for line in head]
    with_url = []
    for index, cells in enumerate(table):
        if position < len(cells) and starts_like_url(cells[position]):
            with_url.append(index)
    if not with_url:
        return None

    skipped = _first_row(head, with_url[0], separator)
    width = mode(len(table[index]) for index in with_url)
    above = [cells for cells in table[:skipped] if any(cells)]
    if above:
        width = max(width, len(above[-1]))
    return Layout(separator, position, width, skipped)


def _refuse_doubt(above: list[str], rows: list[str], separator: str) -> None:
    """A wrong separator would cut a URL in the first column short, and go unnoticed."""
    # No URL has a tab.
    if separator == "\t":
        return
    header = [line for line in above if filled_cells(line)][-1:]
    rivals = [
        other
        for other in CLEAR_SEPARATORS
        if all(other in line for line in header + rows)
    ]
    if header and filled_cells(header[0]) == 1:
        rivals.append(NO_SEPARATOR)
    for other in rivals:
        if any(cells_of(row, other)[0] != cells_of(row, separator)[0] for row in rows):
            raise BadInput(
                "it is not clear where the URLs in column 1 end. "
                "Give the table a header, and --column a name"
            )


def _first_row(head: list[str], first_url: int, separator: str) -> int:
    """Return the index of the line on which the first row starts.

    A row with a line break in a quoted cell does not show its URL in the right column.
    So a line with an open quote above the first URL starts a row too.
    """
    for index, line in enumerate(head[:first_url]):
        if has_open_quote(line, separator):
            return index
    return first_url
