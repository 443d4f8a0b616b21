"""Output for a person or a program. No control character from a site gets through raw."""

import json
import os
import sys
from time import monotonic
from typing import TextIO

from ..reporting.text import printable

_PROGRESS_FROM = 20  # URLs
_REDRAW = 0.1  # seconds


def show(line: str) -> None:
    _write(sys.stdout, printable(line))


def show_json(record: dict[str, object]) -> None:
    _write(sys.stdout, json.dumps(record))


def complain(message: str) -> None:
    _write(sys.stderr, printable(f"scrapy robots: {message}"))


def _write(stream: TextIO, line: str) -> None:
    encoding = stream.encoding or "utf-8"
    try:
        print(line.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
    except BrokenPipeError:  # as under "| head"; the exit code still has to be worked out
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class Progress:
    """A count on standard error, when that is a terminal and the list is long."""

    def __init__(self, total: int) -> None:
        self._total = total
        self._enabled = total >= _PROGRESS_FROM and sys.stderr.isatty()
        self._drawn_at = 0.0
        self._width = 0

    def draw(self, done: int) -> None:
        if self._enabled and (not self._width or monotonic() > self._drawn_at + _REDRAW):
            text = f"Checked {done:,} of {self._total:,} URLs"
            self._drawn_at, self._width = monotonic(), len(text)
            print(f"\r{text}", end="", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._width:
            print(f"\r{' ' * self._width}\r", end="", file=sys.stderr, flush=True)
            self._width = 0
