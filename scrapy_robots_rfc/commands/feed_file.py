"""The file that ``scrapy robots filter`` reads. It is only ever opened for reading.

It is read twice, side by side. One reader runs ahead and finds each row's URL and
place. The other follows, and copies rows by their place. So the rows whose sites have
not answered yet take no memory, however large they are.
"""

import csv
import gzip
import os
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
from ..protocol.markup import foreign_format
from ..protocol.user_files import KEEP_BAD_BYTES, codec_of, has_bad_bytes
from . import terminal
from .errors import BadInput
from .inputs import BYTE_ORDER_MARK, open_input, wrong_encoding
from .lists import clean, has_several_urls

# A line may have so many characters.
MAX_LINE = 100_000_000

_DAMAGE = (OSError, EOFError, zlib.error)


class Place(NamedTuple):
    """Where some lines are in the file, in bytes after any unpacking."""

    start: int
    end: int


class Line(NamedTuple):
    number: int
    text: str
    place: Place
    # If this is not empty, it says that the line is in another encoding.
    problem: str = ""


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
        return self._replace(url=url)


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

        self._codec = codec_of(start, encoding)
        if self._codec.startswith("iso2022"):
            # In this encoding, a row's bytes may depend on the rows before it.
            raise BadInput(f"{name} cannot be read as {encoding}. Save it as UTF-8")
        # The codec of a file with a mark writes one too, which gives its length. A file
        # in UTF-16 is unreadable without its mark, even if its first row goes.
        self.byte_order_mark = start[: len("".encode(self._codec))]
        self._ahead = TextIOWrapper(ahead, self._codec, KEEP_BAD_BYTES, newline="")

    def lines(self) -> Iterator[Line]:
        """Yield each line with its line end. This may be called once, on any thread."""
        mark_size = len(self.byte_order_mark)
        start = mark_size
        number = 0
        try:
            for text in iter(partial(self._ahead.readline, MAX_LINE + 1), ""):
                number += 1
                if len(text) > MAX_LINE:
                    raise BadInput(f"line {number} has over {MAX_LINE:,} characters")
                size = len(text.encode(self._codec, KEEP_BAD_BYTES)) - mark_size
                place = Place(start, start + size)
                problem = ""
                if has_bad_bytes(text):
                    problem = wrong_encoding(self._codec)
                yield Line(number, text.lstrip(BYTE_ORDER_MARK), place, problem)
                start = place.end
        except UnicodeError:
            raise BadInput(f"{self.name} {wrong_encoding(self._codec)}") from None
        except _DAMAGE as error:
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
        raw = self.byte_order_mark + self.read(place)
        text = raw.decode(self._codec, "replace")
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
