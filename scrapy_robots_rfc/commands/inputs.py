"""Reads the files that the user gives the command, however they were saved."""

import codecs
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from io import BufferedReader, FileIO, TextIOWrapper
from pathlib import Path
from typing import Any, BinaryIO

from ..protocol.encoding import charset_of, is_utf8, text_of, web_codec, wide_encoding
from ..protocol.markup import foreign_format
from . import terminal
from .errors import BadInput

# A line of a list may have this many characters.
MAX_LINE = 100_000

_STDIN = 0
# Text in these encodings cannot be split into lines before it is decoded.
NOT_BY_LINE = ("utf-16", "utf-32", "iso2022")
# This many bytes are read beyond the size limit, to see whether anything stands there.
_PAST_LIMIT = 1_000_000
BYTE_ORDER_MARK = "\ufeff"
_REPLACEMENT_CHARACTER = "\ufffd"
_DOS_END_OF_FILE = "\x1a"
_NAME_THE_ENCODING = "Name the right encoding with --encoding"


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
        _mention_guess(name)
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
            stream_encoding = _stream_encoding(what, raw.peek(16), encoding)
            # Latin-1 keeps the bytes as they are, for each line to be decoded alone.
            file = TextIOWrapper(raw, stream_encoding or "latin-1")
            lines = _limited_lines(file)
            if not stream_encoding:
                lines = _decode_each(lines, encoding)
            for line in lines:
                yield line.replace(BYTE_ORDER_MARK, "").removesuffix(_DOS_END_OF_FILE)
    except OSError as error:
        raise BadInput(f"cannot read {what}: {error.strerror}") from None
    except UnicodeError:
        message = f"{what} is not {stream_encoding}. {_NAME_THE_ENCODING}"
        raise BadInput(message) from None


def _stream_encoding(what: str, start: bytes, encoding: str | None) -> str | None:
    """Return the encoding of input that cannot be decoded line by line, or None."""
    other_format = foreign_format(start)
    if other_format:
        raise BadInput(f"{what} is {other_format}. Give it plain text or CSV")
    wide = wide_encoding(start)
    if wide:
        return wide
    if encoding and encoding.startswith(NOT_BY_LINE):
        return encoding
    return None


def _limited_lines(file: TextIOWrapper) -> Iterator[str]:
    read_line = partial(file.readline, MAX_LINE + 2)
    for number, line in enumerate(iter(read_line, ""), 1):
        if len(line.removesuffix("\n")) > MAX_LINE:
            raise BadInput(f"line {number} is longer than {MAX_LINE:,} characters")
        yield line


def _decode_each(lines: Iterator[str], encoding: str | None) -> Iterator[str]:
    """Decode each line alone, as the lines of robots.txt are.

    A list may have been put together from several files in different encodings.
    """
    mentioned = False
    for number, line in enumerate(lines, 1):
        text = text_of(line, encoding)
        if not (mentioned or line.isascii() or is_utf8(line.encode("latin-1"))):
            if not encoding:
                mentioned = True
                _mention_guess(f"line {number}")
            elif _REPLACEMENT_CHARACTER in text:
                raise BadInput(f"line {number} is not {encoding}. {_NAME_THE_ENCODING}")
        yield text


def _mention_guess(what: str) -> None:
    terminal.complain(
        f"{what} is not UTF-8, so it is read as Windows-1252. "
        "If that is wrong, give --encoding"
    )
