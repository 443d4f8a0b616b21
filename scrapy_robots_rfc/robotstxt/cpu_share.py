"""Keeps a hostile file from taking over the reactor.

The time of one check is bounded (docs/dev/benchmarks.md), but a site's requests can
bring one check after another. So each check owes the reactor as much time as it took.
Once a file owes more than a little, its next checks wait in a queue until the debt is
paid.
"""

from collections import deque
from collections.abc import Callable
from time import monotonic
from typing import TypeVar

from scrapy.utils.asyncio import call_later

from ..crawl.waiters import Wait, Waiter

T = TypeVar("T")

MAX_DEBT = 0.005  # seconds
# Checks in a file of no more bytes than this are quick, so they never wait.
# Otherwise a garbage collection during one would hold up the site's requests.
SMALL = 2000


class CpuShare:
    """Owns the time that one file's checks owe, and the checks that wait meanwhile."""

    __slots__ = ("_is_limited", "_paid_at", "_queue")

    def __init__(self, *, is_limited: bool = True) -> None:
        self._is_limited = is_limited
        # The debt is the time that is left until this moment.
        self._paid_at = 0.0
        self._queue: deque[Waiter[None]] | None = None

    async def run(self, check: Callable[[], T], wait: Wait) -> T:
        if self._must_wait(monotonic()):
            await wait(self._join_queue())
        started = monotonic()
        result = check()
        self._add_debt(started)
        return result

    def run_if_free(self, check: Callable[..., T], *arguments: object) -> T | None:
        """As ``run``, but return None if the check would have to wait."""
        started = monotonic()
        if self._must_wait(started):
            return None
        result = check(*arguments)
        self._add_debt(started)
        return result

    def _must_wait(self, now: float) -> bool:
        if not self._is_limited:
            return False
        return self._queue is not None or self._paid_at - now > MAX_DEBT

    def _add_debt(self, started: float) -> None:
        seconds = monotonic() - started
        # The time counts twice: once for the check, and once for what it owes.
        self._paid_at = max(self._paid_at, started) + 2 * seconds

    def _join_queue(self) -> Waiter[None]:
        if self._queue is None:
            self._queue = deque()
            call_later(self._debt(), self._release_next, self._queue)
        waiter: Waiter[None] = Waiter()
        self._queue.append(waiter)
        return waiter

    def _release_next(self, queue: deque[Waiter[None]]) -> None:
        # A waiter that is done already has been called off.
        while queue and queue[0].done:
            queue.popleft()
        if not queue:
            self._queue = None
            return
        debt = self._debt()
        if not debt:
            queue.popleft().resolve(None)
        call_later(debt, self._release_next, queue)

    def _debt(self) -> float:
        return max(self._paid_at - monotonic(), 0)
