"""Prints the command's output. No control character from a site gets through raw."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cache
from typing import Any, TextIO

from ..reporting.text import printable
from .errors import BadInput

# Output to a file or pipe is written in blocks of this many lines. A write for each
# line would take longer than finding its verdict.
_MAX_PENDING = 200

_pending: list[str] = []
# While ``keeping_stdout`` is in effect, this has the real standard output.
_real_stdout: list[TextIO] = []
# This has the progress bar that is on the screen, if one is.
_bars: list[Any] = []


@contextmanager
def keeping_stdout() -> Iterator[None]:
    """Send what the project's code prints to standard error, away from the results."""
    _real_stdout.append(sys.stdout)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        _real_stdout.pop()


def stdout() -> TextIO:
    return _real_stdout[0] if _real_stdout else sys.stdout


def show(line: str) -> None:
    _pending.append(printable(line))
    if len(_pending) >= _MAX_PENDING or is_on_screen():
        flush()


def copy_out(data: bytes, *, flush: bool = False) -> None:
    """Write to standard output without any escapes."""
    stream = stdout()
    with _writing_to(stream):
        stream.buffer.write(data)
        if flush:
            stream.buffer.flush()


def show_json(record: dict[str, object]) -> None:
    show(json.dumps(record))


def flush() -> None:
    """Write what ``show`` has kept back. Call this before any wait, and at the end."""
    if _pending:
        lines = "\n".join(_pending)
        _pending.clear()
        _write(stdout(), lines)


def complain(message: str) -> None:
    """Write to standard error. Unlike ``show``, this may be called from any thread."""
    for bar in _bars[:]:
        bar.clear()
    _write(sys.stderr, printable(f"scrapy robots: {message}"))


def shows_unchanged(text: str) -> bool:
    """Whether ``show`` would print the text without escaping any of it."""
    return _encodable(stdout(), printable(text)) == text


@cache
def is_on_screen() -> bool:
    return stdout().isatty()


def _encodable(stream: TextIO, text: str) -> str:
    """Escape the characters that the stream's encoding does not have."""
    if text.isascii():
        return text
    encoding = stream.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def _write(stream: TextIO, lines: str) -> None:
    with _writing_to(stream):
        stream.write(_encodable(stream, lines) + "\n")
        stream.flush()


@contextmanager
def _writing_to(stream: TextIO) -> Iterator[None]:
    """Throw away all further output to a stream that fails in this block."""
    try:
        yield
    except OSError as error:
        nowhere = os.open(os.devnull, os.O_WRONLY)
        os.dup2(nowhere, stream.fileno())
        # If the reader has gone, as "| head" does, the run goes on for its exit code.
        if stream is stdout() and not isinstance(error, BrokenPipeError):
            raise BadInput(f"cannot write the output: {error.strerror}") from None


class Progress:
    """A progress bar on standard error, when that is a terminal and the list is long.

    ``total`` is None if the number is not known, and ``things`` says what is counted.
    Fewer than ``least`` get no bar. A run has one bar at a time.
    """

    def __init__(
        self, total: int | None = None, things: str = "URLs", least: int = 20
    ) -> None:
        self._least = least
        self._total = total
        self._things = things
        self._enabled = sys.stderr.isatty()

    def draw(self, done: int) -> None:
        known_length = self._total or done
        if not self._enabled or known_length < self._least:
            return
        if not _bars:
            # Every ``scrapy`` command imports this module, and few draw a bar.
            from tqdm import tqdm  # type: ignore[import-untyped]

            bar = tqdm(
                desc="Checked",
                initial=done,
                total=self._total,
                unit=f" {self._things}",
                miniters=0,
                # A terminal that gives no size would otherwise get no bar.
                nrows=2,
                leave=False,
            )
            _bars.append(bar)
        _bars[0].update(done - _bars[0].n)

    def make_room(self) -> None:
        """Wipe the bar if a line of standard output would be printed over it."""
        if _bars and is_on_screen():
            _bars[0].clear()

    def clear(self) -> None:
        """Take the bar away, when the work is done."""
        if _bars:
            _bars.pop().close()
