"""Output for a person or a program. No control character from a site gets through raw."""

import json
import os
import sys
from functools import cache
from time import monotonic
from typing import TextIO

from ..reporting.text import printable

_PROGRESS_FROM = 20  # URLs
_REDRAW = 0.1  # seconds
_MAX_PENDING = 200  # lines. A write for each would take longer than finding its verdict

_pending: list[str] = []


def show(line: str) -> None:
    _pending.append(printable(line))
    if len(_pending) >= _MAX_PENDING or _is_on_screen():
        flush()


def show_json(record: dict[str, object]) -> None:
    show(json.dumps(record))


def flush() -> None:
    """Call it before any wait, and at the end."""
    if _pending:
        lines, _pending[:] = "\n".join(_pending), []
        _write(sys.stdout, lines)


def complain(message: str) -> None:
    """From any thread."""
    _write(sys.stderr, printable(f"scrapy robots: {message}"))


def shows_unchanged(text: str) -> bool:
    return _encodable(sys.stdout, printable(text)) == text


@cache
def _is_on_screen() -> bool:
    return sys.stdout.isatty()


def _encodable(stream: TextIO, text: str) -> str:
    encoding = stream.encoding or "utf-8"
    return (
        text
        if text.isascii()
        else text.encode(encoding, "backslashreplace").decode(encoding)
    )


def _write(stream: TextIO, lines: str) -> None:
    try:
        stream.write(_encodable(stream, lines) + "\n")
        stream.flush()
    except (
        BrokenPipeError
    ):  # as under "| head"; the exit code still has to be worked out
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class Progress:
    """A count on standard error, when that is a terminal and the list is long."""

    def __init__(self, total: int | None) -> None:
        self._total = total  # None if it is not known
        self._enabled = sys.stderr.isatty()
        self._drawn_at = 0.0
        self._width = 0

    def draw(self, done: int) -> None:
        is_long = self._enabled and (self._total or done) >= _PROGRESS_FROM
        if is_long and (not self._width or monotonic() > self._drawn_at + _REDRAW):
            text = (
                f"Checked {done:,}{f' of {self._total:,}' if self._total else ''} URLs"
            )
            self._drawn_at, self._width = monotonic(), len(text)
            print(f"\r{text}", end="", file=sys.stderr, flush=True)

    def make_room(self) -> None:
        """For a line of standard output."""
        if _is_on_screen():
            self.clear()

    def clear(self) -> None:
        if self._width:
            print(f"\r{' ' * self._width}\r", end="", file=sys.stderr, flush=True)
            self._width = 0
