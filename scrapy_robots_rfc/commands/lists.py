"""The URLs that the user gives: as arguments, or one on each line.

A row of a table is often a valid URL too, and would get the verdict of a URL that the
user never meant. So a line that looks like a row is reported, and not checked.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from scrapy import Request

from ..protocol.encoding import BLANK, octets_of, text_of
from . import terminal
from .errors import BadInput

# A URL without its scheme matches too. It then gets a message, and is not skipped as
# the title of a table would be.
starts_like_url = re.compile(
    r"\W?\w+:/|/|www\.|[\w.-]+\.[a-z]{2,20}(?:/|$)", re.IGNORECASE
).match
has_several_urls = re.compile(r"[\t\n]| https?://").search

_COMMENT = re.compile(r"\s#")
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_SEPARATOR = re.compile(r"[,;|\t ]")
_STATUS = "200|30[12478]|40[0134]|410|429|50[0234]"

# URLs may contain commas, semicolons and bars. Any of these signs shows that a line
# which starts with a URL has more cells.
_SIGNS_OF_MORE_CELLS = [
    # A tab, or a quote beside a separator.
    r'\t|[,;|]"|"[,;|]',
    # Empty cells at the end.
    r"[,;|][,;|]$|^[^?]*,$",
    # A separator before any query, and white space after it.
    r"^[^?,;|]*[,;|].*\s",
    # A second URL, which is not the value of a parameter.
    r"^[^?=]*[,;| ]https?://",
    # A cell that starts with a capital or a digit, or is a date.
    r"^[^?]*(?:[;|][A-Z0-9][^=]*$|,\d{4}-\d\d-\d\d)",
    # The end of a page's name, before what is neither a file's name nor a parameter.
    r"^[^?]*(?:\.[A-Za-z]{2,5}|/)[,;| ](?!_|[^,;|]*(?:=|\.[a-z]))",
    # An HTTP status, unless it is one of a parameter's or a folder's numbers.
    r"^(?![^?]*\?.*=[\d,.]*$|.*,\d+/).*"
    rf"(?:[,;|](?:{_STATUS})(?:[,;|]|$)| (?:{_STATUS})(?: [^.]*)?$)",
]
_CELL_AFTER_URL = re.compile("|".join(_SIGNS_OF_MORE_CELLS))
_CELL_AFTER_TEXT = re.compile(r"[,;|\t]| \w+://")

# Only this many characters of a line are searched for a second cell.
_MAX_SEARCHED = 2000
# A list gets a warning if this many URLs at its start have the same separators.
_SAMPLE_SIZE = 3

_NAME_A_COLUMN = "give --column with the name or number of the column of URLs"
_IS_ROW = f"it looks like a row of a table. Put it in quotes, or {_NAME_A_COLUMN}"
_IS_HEADER = f"it does not start with http://. If it is a header, {_NAME_A_COLUMN}"
_IS_ROBOTS_TXT = "this is a robots.txt, and no list of URLs. Give it to --file or lint"


class Entry(NamedTuple):
    """What the user gave as one URL."""

    text: str
    # The line number of an argument is 0.
    line_number: int = 0
    # If this is not empty, it says why the text is not to be checked.
    problem: str = ""
    # The name of the file that has the line. It is empty for standard input.
    file: str = ""
    # This is set if the URL comes from a spider.
    request: Request | None = None


def from_argument(argument: str) -> Entry:
    # In an ASCII locale, Python leaves the other bytes of an argument undecoded.
    text = text_of(octets_of(argument))
    return Entry(clean(text))


def clean(text: str) -> str:
    return text.strip(BLANK + "\r\n")


def unquoted(text: str) -> str | None:
    """Undo a spreadsheet's quotes around a cell. Return None if there are none."""
    quoted = _QUOTED.fullmatch(text)
    if not quoted:
        return None
    return clean(quoted[1].replace('""', '"'))


def listed(lines: Iterable[str]) -> Iterator[Entry]:
    """Yield an entry for each line that is neither blank nor a comment."""
    sample: list[str] = []
    for entry in _entries(lines):
        if len(sample) < _SAMPLE_SIZE and not entry.problem:
            sample.append(entry.text)
            if len(sample) == _SAMPLE_SIZE:
                _warn_if_like_table(sample)
        yield entry


def _warn_if_like_table(urls: list[str]) -> None:
    for separator in ",;|":
        counts = {url.count(separator) for url in urls}
        if len(counts) == 1 and 0 not in counts:
            terminal.complain(
                f"the first URLs all have a {separator!r}. "
                f"If this is a table, {_NAME_A_COLUMN}"
            )
            return


def _entries(lines: Iterable[str]) -> Iterator[Entry]:
    has_seen_url = False
    for number, line in enumerate(lines, 1):
        text = clean(line)
        if "#" in text:
            text = _without_comment(text)

        in_quotes = None
        if text.startswith('"'):
            in_quotes = unquoted(text)
        if in_quotes is not None:
            text = in_quotes
        elif is_row(text):
            if not has_seen_url:
                raise BadInput(
                    f"line {number} looks like a table: {_NAME_A_COLUMN}. "
                    "If it is a URL, put it in quotes"
                )
            yield Entry(text, number, _IS_ROW)
            continue

        if not text:
            continue
        if not has_seen_url and text.lower().startswith("user-agent:"):
            raise BadInput(_IS_ROBOTS_TXT)
        if has_seen_url or starts_like_url(text):
            has_seen_url = True
            yield Entry(text, number)
        else:
            yield Entry(text, number, _IS_HEADER)


def _without_comment(text: str) -> str:
    """A "#" starts a comment at the start or after a space. Any other is a fragment."""
    before_comment = _COMMENT.split(f" {text}", maxsplit=1)[0]
    return clean(before_comment)


def is_row(line: str) -> bool:
    """Whether the line seems to have more than one cell."""
    text = line[:_MAX_SEARCHED]
    if not _SEPARATOR.search(text):
        return False
    if starts_like_url(text):
        return bool(_CELL_AFTER_URL.search(text))
    return bool(_CELL_AFTER_TEXT.search(text))
