"""The URLs in one column of a table, as spreadsheets and SEO tools export it."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

from ..reporting.text import counted, loggable
from .inputs import BadInput
from .lists import Entry, clean, is_row, starts_like_url, unquoted

MAX_PREAMBLE = 100  # lines above the first URL

_SEPARATORS = "\t;,| "
_NONE = "\x1f"  # the separator of a single column
_SAMPLE = 20  # rows that show the separator where no header is named
_RULER = re.compile(r":?-+:?")
_SEVERAL = re.compile(r"[\t\n]| https?://")
_reader = partial(csv.reader, skipinitialspace=True)


class _Layout(NamedTuple):
    separator: str
    position: int
    width: int
    skipped: int  # lines above the first row


def in_column(lines: Iterator[str], column: str) -> Iterator[Entry]:
    """``column`` is a name, or a number from 1."""
    head: list[str] = []
    for line in islice(lines, MAX_PREAMBLE):
        head.append(line)
        if _has_url(line) and (column.isdecimal() or _by_name(head[:-1], column)):
            break
    if column.isdecimal():
        head += islice(lines, _SAMPLE)
        layout = _by_number(head, int(column))
    else:
        layout = _by_name(head, column)
    if not layout:
        widest = max(
            islice(head, MAX_PREAMBLE),
            key=lambda line: (not _has_url(line), _most_cells(line)),
            default="",
        )
        which = (
            f"no URLs in column {column}"
            if column.isdecimal()
            else f"no column {column!r}"
        )
        raise BadInput(
            f"the table has {which}"
            + (f". Its header seems to be: {loggable(clean(widest))}" * bool(head))
        )
    yield from _entries(chain(head[layout.skipped :], lines), layout, column)


def _cells(line: str, separator: str) -> list[str]:
    line = line.replace("\0", "")  # Python 3.10 would raise
    return [clean(cell) for cell in next(_reader([line], delimiter=separator), [])]


def _has_url(line: str) -> bool:
    return any(
        starts_like_url(cell)
        for separator in _SEPARATORS
        for cell in _cells(line, separator)
    )


def _most_cells(line: str) -> int:
    return max(
        sum(map(bool, _cells(line, separator))) for separator in _SEPARATORS.strip(" ")
    )


def _by_name(head: list[str], column: str) -> _Layout | None:
    """The last line that has the name is the header, since a title may have it too."""
    name = clean(column).casefold()
    for number, line in reversed(list(enumerate(head, 1))):
        if (unquoted(clean(line)) or clean(line)).casefold() == name:
            return _Layout(_NONE, 0, 1, number)
        for separator in _SEPARATORS:
            cells = [cell.casefold().lstrip("# ") for cell in _cells(line, separator)]
            if cells.count(name) > 1:
                raise BadInput(
                    f"line {number} has several columns named {column!r}. Give --column a number"
                )
            if name in cells and (
                separator != " " or max(map(_most_cells, head[number - 1 :])) == 1
            ):
                return _Layout(separator, cells.index(name), len(cells), number)
    return None


def _by_number(head: list[str], column: int) -> _Layout | None:
    fits = [
        fit for separator in _SEPARATORS if (fit := _fit(head, separator, column - 1))
    ]
    if not fits:
        return None
    score, best = max(fits, key=lambda fit: fit[0])
    if not score:
        return best._replace(separator=_NONE, width=1) if column == 1 else best
    for other_score, other in fits:
        differs = _urls(head, other) != _urls(head, best)
        if (
            other_score == score
            and differs
            and best.separator != "\t"
            and other.separator != " "
        ):
            both = f"{best.separator!r} or {other.separator!r}"
            raise BadInput(
                f"the separator may be {both}. Give the table a header, and --column a name"
            )
    return best


def _fit(head: list[str], separator: str, position: int) -> tuple[int, _Layout] | None:
    """With the number of rows, the header among them, that speak for the separator."""
    rows = [_cells(line, separator) for line in head]
    with_url = [
        index
        for index, row in enumerate(rows)
        if 0 <= position < len(row) and starts_like_url(row[position])
    ]
    if not with_url:
        return None
    ((width, count),) = Counter(len(rows[index]) for index in with_url).most_common(1)
    above = next((row for row in reversed(rows[: with_url[0]]) if any(row)), [])
    is_usual = (
        count == len(with_url)
        if separator == " "
        else count * 2 > len(with_url) or len(above) == width
    )
    is_single = position == 0 and len(above) == 1  # so says its header
    score = (
        count + (len(above) == width) if width > 1 and is_usual and not is_single else 0
    )
    # A first row with a line break in a cell has not shown its URL in the right place.
    start = next(
        (
            index
            for index, line in enumerate(head[: with_url[0]])
            if line.count('"') % 2
        ),
        with_url[0],
    )
    return score, _Layout(
        separator, position, max(width, len(above)) if score else width, start
    )


def _urls(head: list[str], layout: _Layout) -> list[list[str]]:
    return [
        _cells(line, layout.separator)[layout.position :][:1]
        for line in head[layout.skipped :]
    ]


def _entries(lines: Iterable[str], layout: _Layout, column: str) -> Iterator[Entry]:
    separator, position, _, skipped = layout
    quoting: Any = csv.QUOTE_NONE if separator == _NONE else csv.QUOTE_MINIMAL
    reader, number = _reader(lines, delimiter=separator, quoting=quoting), skipped + 1
    try:
        for row in reader:
            text = clean(row[position]) if position < len(row) else ""
            problem = _problem_of(row, text, layout)
            text = (unquoted(text) or text.strip('"')) if separator == _NONE else text
            if problem:
                yield Entry(text or separator.join(row), number, problem)
            elif (
                text
                and text.casefold() != column.casefold()
                and not (text[0] == "#" or _RULER.fullmatch(text))
            ):
                yield Entry(text, number)
            number = skipped + reader.line_num + 1
    except csv.Error as error:
        raise BadInput(
            f"line {number}: cannot read the row ({error}). Is a quote not closed?"
        ) from None


def _problem_of(row: list[str], text: str, layout: _Layout) -> str:
    separator, position, width, _ = layout
    swallowed = [
        _cells(line, separator)
        for cell in row
        if "\n" in cell
        for line in cell.split("\n")[1:]
    ]
    if any(
        len(cells) > max(position, 1) and starts_like_url(cells[position])
        for cells in swallowed
    ):
        return "a quote is not closed, so the rows below have run into this one"
    if (separator != " " and any(row[width:])) or (
        position >= len(row) and any(map(starts_like_url, row))
    ):
        return f"its row has {counted(len(row), 'cell')}, not {width}. Put cells with a separator in quotes"
    if separator == _NONE and starts_like_url(text) and is_row(text):
        return "its row seems to have more cells than the header. If it is one URL, put it in quotes"
    return "its cell holds more than one URL or line" if _SEVERAL.search(text) else ""
