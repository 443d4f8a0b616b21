"""The URLs that the user gives: as arguments, or one on each line.

A row of a table is often a valid URL too, and nothing tells the two apart. Such a line
gets its verdict, and is marked so that the user can be given a hint.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from scrapy import Request

from ..protocol.encoding import BLANK, utf8
from ..protocol.user_files import KEEP_BAD_BYTES, has_bad_bytes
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

NAME_A_COLUMN = "give --column with the name or number of the column of URLs"
_IS_ROW = f"it is not one URL. If it is a row of a table, {NAME_A_COLUMN}"
_IS_HEADER = f"it does not start with http://. If it is a header, {NAME_A_COLUMN}"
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
    # The text has a character that separates cells, and was not in quotes.
    may_be_row: bool = False


def from_argument(argument: str) -> Entry:
    # In an ASCII locale, Python leaves the other bytes of an argument undecoded.
    text = utf8(argument).decode("utf-8", KEEP_BAD_BYTES)
    if has_bad_bytes(text):
        return Entry(text, problem="it is not UTF-8")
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
    has_seen_url = False
    for number, line in enumerate(lines, 1):
        text = clean(line)
        if "#" in text:
            text = _without_comment(text)

        may_be_row = has_separator(text)
        if text.startswith('"'):
            in_quotes = unquoted(text)
            if in_quotes is not None:
                text = in_quotes
                may_be_row = False
        if not text:
            continue
        if not has_seen_url and text.lower().startswith("user-agent:"):
            raise BadInput(_IS_ROBOTS_TXT)

        if not (has_seen_url or starts_like_url(text)):
            yield Entry(text, number, _IS_HEADER)
        elif may_be_row and not _may_be_one_url(text):
            yield Entry(text, number, _IS_ROW)
        else:
            has_seen_url = True
            yield Entry(text, number, may_be_row=may_be_row)


def has_separator(text: str) -> bool:
    return _SEPARATOR.search(text) is not None


def _may_be_one_url(text: str) -> bool:
    if text.startswith('"') or has_several_urls(text):
        return False
    return starts_like_url(text) is not None


def _without_comment(text: str) -> str:
    """A "#" starts a comment at the start or after a space. Any other is a fragment."""
    before_comment = _COMMENT.split(f" {text}", maxsplit=1)[0]
    return clean(before_comment)
