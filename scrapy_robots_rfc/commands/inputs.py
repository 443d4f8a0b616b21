"""Reads the files that the user gives the command, however they were saved."""

import codecs
from collections.abc import Callable, Iterator
from contextlib import suppress
from io import BufferedReader, FileIO, TextIOWrapper
from pathlib import Path
from typing import Any

from ..protocol.encoding import charset_of, is_utf8, text_of, web_codec, wide_encoding
from ..protocol.markup import foreign_format
from . import terminal

MAX_LINE = 100_000  # characters

_STDIN = 0
_NOT_BY_LINE = ("utf-16", "utf-32", "iso2022")
_PAST_LIMIT = 1_000_000  # bytes that are read beyond the size limit, to see whether anything stands there


class BadInput(Exception):
    """Ends the command with this message and exit code 2."""


def codec_named(name: str) -> str:
    with suppress(LookupError, ValueError):
        if codec := web_codec(name) or web_codec(codecs.lookup(name).name):
            return codec
    raise BadInput(
        f"--encoding takes an encoding that is used on the web, such as windows-1251, not {name!r}"
    )


def read_robots_txt(
    name: str, max_bytes: int, encoding: str | None
) -> tuple[bytes, str | None]:
    """The body of a file, and its charset."""
    try:
        with (
            open(_STDIN, "rb", closefd=False)
            if name == "-"
            else Path(name).open("rb") as file
        ):
            body = file.read(max_bytes + _PAST_LIMIT)
    except OSError as error:
        raise BadInput(f"cannot read {name}: {error.strerror}") from None
    return body, charset_for(name, body, encoding)


def charset_for(
    name: str, body: bytes, encoding: str | None, declared: str | None = None
) -> str | None:
    """Mentions what is not UTF-8, which is all that many crawlers read."""
    charset = charset_of(body, encoding) or declared
    if wide := wide_encoding(body):
        terminal.complain(
            f"{name} is {wide.upper()}. It is read here, but many crawlers read only UTF-8"
        )
    elif not (charset or foreign_format(body) or is_utf8(body)):
        if encoding:
            raise BadInput(f"{name} cannot be read as {encoding}. Save it as UTF-8")
        _mention_guess(name)
    return charset


class _Input(FileIO):
    """Standard input. It is opened anew, so that a thread can be left waiting on it."""

    def __init__(self, before_waiting: Callable[[], None]) -> None:
        super().__init__(_STDIN, closefd=False)
        self._before_waiting = before_waiting

    def readinto(self, buffer: Any, /) -> int:
        self._before_waiting()
        return super().readinto(buffer) or 0


def input_lines(
    encoding: str | None, before_waiting: Callable[[], None]
) -> Iterator[str]:
    """Standard input, as it arrives."""
    try:
        with BufferedReader(_Input(before_waiting)) as raw:
            start = raw.peek(16)
            if what := foreign_format(start):
                raise BadInput(f"standard input is {what}. Give it plain text or CSV")
            whole = wide_encoding(start) or (
                encoding if encoding and encoding.startswith(_NOT_BY_LINE) else None
            )
            lines = _lines(TextIOWrapper(raw, whole or "latin-1"))
            for line in lines if whole else _decoded(lines, encoding):
                yield line.replace("\ufeff", "").removesuffix(
                    "\x1a"
                )  # DOS ends a file so
    except OSError as error:
        raise BadInput(f"cannot read standard input: {error.strerror}") from None
    except UnicodeError:
        raise BadInput(
            f"standard input is not {whole}. Name the right encoding with --encoding"
        ) from None


def _lines(file: TextIOWrapper) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE + 2), ""), 1):
        if len(line) > MAX_LINE + line.endswith("\n"):
            raise BadInput(f"line {number} is longer than {MAX_LINE:,} characters")
        yield line


def _decoded(lines: Iterator[str], encoding: str | None) -> Iterator[str]:
    """Each is read as a line of robots.txt is, since a list may have been put together from several."""
    mentioned = False
    for number, line in enumerate(lines, 1):
        text = text_of(line, encoding)
        if not (mentioned or line.isascii() or is_utf8(line.encode("latin-1"))):
            if not encoding:
                mentioned = True
                _mention_guess(f"line {number}")
            elif "\ufffd" in text:
                raise BadInput(
                    f"line {number} is not {encoding}. Name the right encoding with --encoding"
                )
        yield text


def _mention_guess(what: str) -> None:
    terminal.complain(
        f"{what} is not UTF-8, so it is read as Windows-1252. If that is wrong, give --encoding"
    )
