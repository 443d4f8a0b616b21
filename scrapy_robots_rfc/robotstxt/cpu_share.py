"""Keeps a hostile file from taking over the reactor.

One check is bounded (docs/performance.md), but a site's requests can bring one after another. So each check
owes the reactor as much time as it took, and once a site owes more than a little, its next checks wait in line.
"""

from collections import deque
from collections.abc import Callable
from time import monotonic
from typing import TypeVar

from scrapy.utils.asyncio import call_later

from ..crawl.waiters import Wait, Waiter

T = TypeVar("T")

MAX_DEBT = 0.005  # seconds


class CpuShare:
    """Owns the time that one file's checks owe, and the checks that wait for it to be paid."""

    __slots__ = ("_line", "_paid_at")

    def __init__(self) -> None:
        self._paid_at = 0.0
        self._line: deque[Waiter[None]] | None = None

    async def run(self, check: Callable[[], T], wait: Wait) -> T:
        if self._line is None and (debt := self._paid_at - monotonic()) > MAX_DEBT:
            self._line = deque()
            call_later(debt, self._next, self._line)
        if self._line is not None:
            waiter: Waiter[None] = Waiter()
            self._line.append(waiter)
            await wait(waiter)
        started = monotonic()
        result = check()
        self._paid_at = max(self._paid_at, started) + 2 * (monotonic() - started)
        return result

    def _next(self, line: deque[Waiter[None]]) -> None:
        while line and line[0].done:
            line.popleft()
        if not line:
            self._line = None
            return
        if (debt := self._paid_at - monotonic()) <= 0:
            line.popleft().resolve(None)
        call_later(max(debt, 0), self._next, line)
