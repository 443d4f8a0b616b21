"""The URLs that the user gives: as arguments, or one on each line."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

from ..protocol.encoding import BLANK, octets_of, text_of
from . import terminal
from .inputs import BadInput

# With or without its scheme, so that one which lacks it gets a message and is not taken for a title.
starts_like_url = re.compile(
    r"\W?\w+:/|/|www\.|[\w.-]+\.[a-z]{2,20}(?:/|$)", re.IGNORECASE
).match

_COMMENT = re.compile(r"\s#")
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_SEPARATOR = re.compile(r"[,;|\t ]")
_STATUS = "200|30[12478]|40[0134]|410|429|50[0234]"
_MORE_CELLS = re.compile(
    "|".join(
        [
            r'\t|[,;|]"|"[,;|]|[,;|][,;|]$|^[^?]*,$|^[^?,;|]*[,;|].*\s',
            r"^[^?=]*[,;| ]https?://",
            r"^[^?]*(?:[;|][A-Z0-9][^=]*$|,\d{4}-\d\d-\d\d)",
            # The end of a page's name, before what is neither another file's name nor a parameter.
            r"^[^?]*(?:\.[A-Za-z]{2,5}|/)[,;| ](?!_|[^,;|]*(?:=|\.[a-z]))",
            # A status, unless it is one of a parameter's or a folder's numbers.
            rf"^(?![^?]*\?.*=[\d,.]*$|.*,\d+/).*(?:[,;|](?:{_STATUS})(?:[,;|]|$)| (?:{_STATUS})(?: [^.]*)?$)",
        ]
    )
)
_MAX_LOOK = 2000  # characters of a line that are searched for a second cell
_ALIKE = 3  # lines at the start that make a list look like a table, if each has as many separators
_NAME_A_COLUMN = "give --column with the name or number of the column of URLs"


class Entry(NamedTuple):
    text: str
    line_number: int = 0  # 0 for an argument
    problem: str = ""  # why it is not to be checked


def from_argument(argument: str) -> Entry:
    return Entry(
        clean(text_of(octets_of(argument)))
    )  # an ASCII locale leaves its bytes undecoded


def clean(text: str) -> str:
    return text.strip(BLANK + "\r\n")


def unquoted(text: str) -> str | None:
    """As a spreadsheet saves a single column. None if it is not in quotes."""
    quoted = _QUOTED.fullmatch(text)
    return clean(quoted[1].replace('""', '"')) if quoted else None


def listed(lines: Iterable[str]) -> Iterator[Entry]:
    first: list[str] = []
    for entry in _entries(lines):
        if len(first) < _ALIKE and not entry.problem:
            first.append(entry.text)
            if len(first) == _ALIKE and (
                mark := next(filter(partial(_is_in_all, first), ",;|"), None)
            ):
                terminal.complain(
                    f"the first URLs all have a {mark!r}. If this is a table, {_NAME_A_COLUMN}"
                )
        yield entry


def _is_in_all(urls: list[str], mark: str) -> bool:
    return {url.count(mark) for url in urls} == {urls[0].count(mark) or 1}


def _entries(lines: Iterable[str]) -> Iterator[Entry]:
    has_begun = False
    for number, line in enumerate(lines, 1):
        text = clean(line)
        if "#" in text:
            text = clean(_COMMENT.split(f" {text}", maxsplit=1)[0])
        if text.startswith('"') and (whole := unquoted(text)) is not None:
            text = whole
        elif is_row(text):
            if not has_begun:
                raise BadInput(
                    f"line {number} looks like a table: {_NAME_A_COLUMN}. If it is a URL, put it in quotes"
                )
            yield Entry(
                text,
                number,
                f"it looks like a row of a table. Put it in quotes, or {_NAME_A_COLUMN}",
            )
            continue
        if has_begun or starts_like_url(text):
            has_begun = True
        elif text:
            yield Entry(
                text,
                number,
                f"it does not start with http://. If it is a header, {_NAME_A_COLUMN}",
            )
            continue
        if text:
            yield Entry(text, number)


def is_row(line: str) -> bool:
    text = line[:_MAX_LOOK]
    if not _SEPARATOR.search(text):
        return False
    return bool(
        _MORE_CELLS.search(text)
        if starts_like_url(text)
        else re.search(r"[,;|\t]| \w+://", text)
    )
