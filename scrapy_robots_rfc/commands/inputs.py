"""Reads the files that the user gives the command."""

import codecs
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from io import BufferedReader, FileIO, TextIOWrapper
from pathlib import Path
from typing import Any, BinaryIO

from ..protocol.encoding import charset_of, is_utf8, web_codec, wide_encoding
from ..protocol.markup import foreign_format
from ..protocol.user_files import KEEP_BAD_BYTES, codec_of, has_bad_bytes
from . import terminal
from .errors import BadInput

# A line of a list may have this many characters.
MAX_LINE = 100_000

_STDIN = 0
# This many bytes are read beyond the size limit, to see whether anything stands there.
_PAST_LIMIT = 1_000_000
BYTE_ORDER_MARK = "\ufeff"
_DOS_END_OF_FILE = "\x1a"


def codec_named(name: str) -> str:
    """Return Python's codec for the value of --encoding."""
    # A byte order mark is understood in any case, so utf-8-sig is utf-8.
    name = name.removesuffix("-sig")
    with suppress(LookupError, ValueError):
        # The user may give the web's name for an encoding, or one of Python's.
        codec = web_codec(name) or web_codec(codecs.lookup(name).name)
        if codec:
            return codec
    raise BadInput(
        "--encoding takes an encoding that is used on the web, "
        f"such as windows-1251, not {name!r}"
    )


def read_robots_txt(
    name: str, max_bytes: int, encoding: str | None
) -> tuple[bytes, str | None]:
    """Return the body of a file and its charset. The name "-" is standard input."""
    try:
        with open_input(name) as file:
            body = file.read(max_bytes + _PAST_LIMIT)
    except OSError as error:
        raise BadInput(f"cannot read {name}: {error.strerror}") from None
    return body, charset_for(name, body, encoding)


def open_input(name: str) -> BinaryIO:
    if name == "-":
        return open(_STDIN, "rb", closefd=False)
    return Path(name).open("rb")


def charset_for(
    name: str, body: bytes, encoding: str | None, declared: str | None = None
) -> str | None:
    """Return the charset to read a robots.txt in.

    ``encoding`` is the user's, and ``declared`` is the server's. The user is told of a
    file that is not UTF-8, since that is all that many crawlers read.
    """
    charset = charset_of(body, encoding) or declared
    wide = wide_encoding(body)
    if wide:
        terminal.complain(
            f"{name} is {wide.upper()}. "
            "It is read here, but many crawlers read only UTF-8"
        )
    elif not (charset or foreign_format(body) or is_utf8(body)):
        if encoding:
            raise BadInput(f"{name} cannot be read as {encoding}. Save it as UTF-8")
        terminal.complain(
            f"{name} is not UTF-8, so it is read as Windows-1252. "
            "If that is wrong, give --encoding"
        )
    return charset


class _Input(FileIO):
    """A file or standard input, with a call before each read that may have to wait.

    Standard input is opened anew so that the process can exit while a thread still
    waits on it. A wait on ``sys.stdin`` would hold a lock that Python needs at exit.
    """

    def __init__(self, name: str, before_waiting: Callable[[], None] | None) -> None:
        if name == "-":
            super().__init__(_STDIN, closefd=False)
        else:
            super().__init__(name)
        self._before_waiting = before_waiting

    def readinto(self, buffer: Any, /) -> int:
        if self._before_waiting:
            self._before_waiting()
        return super().readinto(buffer) or 0


def input_lines(
    name: str, encoding: str | None, before_waiting: Callable[[], None] | None
) -> Iterator[str]:
    """Yield the lines of a file as they arrive. The name "-" is standard input."""
    what = "standard input" if name == "-" else "the file"
    try:
        with BufferedReader(_Input(name, before_waiting)) as raw:
            start = raw.peek(16)
            other_format = foreign_format(start)
            if other_format:
                raise BadInput(f"{what} is {other_format}. Give it plain text or CSV")
            codec = codec_of(start, encoding)
            with TextIOWrapper(raw, codec, KEEP_BAD_BYTES) as file:
                yield from _checked_lines(file)
    except OSError as error:
        raise BadInput(f"cannot read {what}: {error.strerror}") from None
    except UnicodeError:
        raise BadInput(f"{what} {wrong_encoding(codec)}") from None


def _checked_lines(file: TextIOWrapper) -> Iterator[str]:
    read_line = partial(file.readline, MAX_LINE + 2)
    for number, line in enumerate(iter(read_line, ""), 1):
        if len(line.removesuffix("\n")) > MAX_LINE:
            raise BadInput(f"line {number} is longer than {MAX_LINE:,} characters")
        if has_bad_bytes(line):
            raise BadInput(f"line {number} {wrong_encoding(file.encoding)}")
        # Files that were joined may have a byte order mark each.
        yield line.replace(BYTE_ORDER_MARK, "").removesuffix(_DOS_END_OF_FILE)


def wrong_encoding(codec: str) -> str:
    """Return what to say of a file or a line that the codec cannot read."""
    name = codec.removesuffix("-sig").upper()
    return f"is not {name}. Name the encoding with --encoding, or save it as UTF-8"
