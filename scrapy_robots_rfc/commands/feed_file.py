"""The file that ``scrapy robots filter`` reads. It is only ever opened for reading.

It is read twice, side by side. One reader runs ahead and finds each row's URL and
place. The other follows, and copies rows by their place. So the rows whose sites have
not answered yet take no memory, however large they are.
"""

import csv
import gzip
import os
import re
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from io import TextIOWrapper
from pathlib import Path
from stat import S_ISREG
from tempfile import TemporaryDirectory
from typing import IO, NamedTuple, cast

from ..protocol.compression import is_gzip
from ..protocol.encoding import is_utf8, wide_encoding
from ..protocol.markup import foreign_format
from . import terminal
from .errors import BadInput
from .inputs import BYTE_ORDER_MARK, NOT_BY_LINE, open_input
from .lists import clean, has_several_urls

# A line may have so many characters.
MAX_LINE = 100_000_000

_BYTE_ORDERS = {
    b"\xff\xfe\0\0": "utf-32-le",
    b"\0\0\xfe\xff": "utf-32-be",
    b"\xff\xfe": "utf-16-le",
    b"\xfe\xff": "utf-16-be",
}
_SURROGATE = re.compile("[\ud800-\udfff]")
_DAMAGE = (OSError, EOFError, zlib.error)


class Place(NamedTuple):
    """Where some lines are in the file, in bytes after any unpacking."""

    start: int
    end: int


class Line(NamedTuple):
    number: int
    text: str
    place: Place


class FeedRow(NamedTuple):
    # This is the line on which the row starts.
    line_number: int
    place: Place
    url: str = ""
    # If this is not empty, it says why the row has no usable URL.
    problem: str = ""
    is_header: bool = False

    def with_url(self, text: str) -> "FeedRow":
        url = clean(text)
        if not url:
            return self._replace(problem="its URL is empty")
        if has_several_urls(url):
            return self._replace(problem="it has more than one URL or line there")
        if is_undecoded(url):
            return self._replace(problem="its URL is not UTF-8. Give --encoding")
        return self._replace(url=url)


def is_undecoded(text: str) -> bool:
    """Whether the text has bytes that the feed's encoding does not know."""
    return not text.isascii() and _SURROGATE.search(text) is not None


class FeedFile:
    """Owns the two readers."""

    def __init__(
        self, name: str, ahead: IO[bytes], behind: IO[bytes], encoding: str | None
    ) -> None:
        self.name = name
        self._behind = behind
        start = self.read(Place(0, 16))
        other_format = foreign_format(start)
        if other_format:
            raise BadInput(
                f"{name} is {other_format}. Unpack it, or save it as JSON Lines or CSV"
            )

        # Each line must give its own bytes back when it is encoded again. So the codec
        # has a fixed byte order, and bytes that it does not know are kept.
        self._codec = encoding or "utf-8"
        self._errors = "surrogateescape"
        # A file in UTF-16 is unreadable without its mark, even if its first row goes.
        self.byte_order_mark = b""
        wide = wide_encoding(start)
        if wide:
            marks = [mark for mark in _BYTE_ORDERS if start.startswith(mark)]
            self.byte_order_mark = marks[0] if marks else b""
            self._codec = _BYTE_ORDERS.get(self.byte_order_mark, wide)
            self._errors = "surrogatepass"
        elif self._codec.startswith(NOT_BY_LINE):
            raise BadInput(f"{name} cannot be read as {encoding}. Save it as UTF-8")

        # As in a list, a line that is valid UTF-8 stays that under --encoding.
        self._may_be_utf8 = not wide and self._codec != "utf-8"
        ahead.read(len(self.byte_order_mark))
        self._ahead = TextIOWrapper(ahead, self._codec, self._errors, newline="")

    def lines(self) -> Iterator[Line]:
        """Yield each line with its line end. This may be called once, on any thread."""
        start = len(self.byte_order_mark)
        number = 0
        try:
            for text in iter(partial(self._ahead.readline, MAX_LINE + 1), ""):
                number += 1
                if len(text) > MAX_LINE:
                    raise BadInput(f"line {number} has over {MAX_LINE:,} characters")
                raw = text.encode(self._codec, self._errors)
                if self._may_be_utf8 and is_utf8(raw):
                    text = raw.decode()
                end = start + len(raw)
                yield Line(number, text.lstrip(BYTE_ORDER_MARK), Place(start, end))
                start = end
        except (*_DAMAGE, UnicodeError) as error:
            message = f"cannot read {self.name} past line {number}: {error}"
            raise BadInput(message) from None

    def read(self, place: Place) -> bytes:
        """A gzip file can only be read forwards quickly, so ask for places in order."""
        try:
            self._behind.seek(place.start)
            return self._behind.read(place.end - place.start)
        except _DAMAGE as error:
            raise BadInput(f"cannot read {self.name}: {error}") from None

    def text_at(self, place: Place) -> str:
        raw = self.read(place)
        codec = "utf-8" if self._may_be_utf8 and is_utf8(raw) else self._codec
        text = raw.decode(codec, "replace")
        return text.lstrip(BYTE_ORDER_MARK).rstrip("\r\n")


@contextmanager
def open_feed(name: str, encoding: str | None) -> Iterator[FeedFile]:
    """The name "-" is standard input."""
    with ExitStack() as stack:
        # A cell may hold a whole page, which is more than the csv module expects.
        usual_limit = csv.field_size_limit(MAX_LINE)
        stack.callback(csv.field_size_limit, usual_limit)
        try:
            path = Path(name)
            if name == "-" or not (path.is_file() or path.is_dir()):
                path = _copy_of_stream(name, stack)
            ahead = _open_unpacked(path, stack)
            behind = _open_unpacked(path, stack)
        except OSError as error:
            raise BadInput(f"cannot read {name}: {error.strerror}") from None
        if name == "-":
            name = "standard input"
        yield FeedFile(name, ahead, behind, encoding)


def _copy_of_stream(name: str, stack: ExitStack) -> Path:
    """A pipe can be read only once."""
    path = Path(stack.enter_context(TemporaryDirectory())) / "feed"
    with open_input(name) as stream, path.open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    return path


def _open_unpacked(path: Path, stack: ExitStack) -> IO[bytes]:
    file = stack.enter_context(path.open("rb"))
    if is_gzip(file.peek(4)):
        return cast("IO[bytes]", stack.enter_context(gzip.open(file)))
    return file


def refuse_to_overwrite(feed: str, dropped: str | None) -> None:
    """Raise BadInput unless the feed and the two outputs are three different files."""
    source = _identity(sys.stdin.fileno() if feed == "-" else feed)
    output = _identity(terminal.stdout().fileno())
    if source and source == output:
        raise BadInput(
            "standard output goes to the feed itself. Write to another file, since a "
            "shell's > empties its file before any command runs"
        )
    others = _identity(dropped) if dropped else None
    if others and others == source:
        raise BadInput("--dropped names the feed itself. Give it another file")
    if others and others == output:
        raise BadInput("--dropped names the file that the kept rows go to")


def _identity(file: str | int) -> tuple[int, int] | None:
    """Return what tells an ordinary file from all others, by whatever path."""
    try:
        status = os.stat(file)  # noqa: PTH116
    except OSError:
        return None
    if not S_ISREG(status.st_mode):
        return None
    return status.st_dev, status.st_ino
