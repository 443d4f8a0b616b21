"""The limit on fetches of robots.txt under way, and who makes way when it is reached.

A fetch may take as long as a page, so hanging hosts could use up every connection. Three rules keep them from holding
up other sites. First fetches go before retries. Retries have only a share of the connections. And when another site
lacks room, a fetch that has been silent for long enough ends as if it had timed out.
"""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from time import monotonic

from ..crawl.context import CrawlContext
from ..crawl.waiters import Scope, Waiter

SILENT_FETCH = 30.0  # seconds after which a fetch gives way
SILENT_RETRY = 2.0
BUSY = 500  # queued requests, beside which sites in trouble are tried less often
_FEWEST = 4  # permits. A middleware may need one site's robots.txt before it lets another's pass.
_LOOK_AGAIN = 0.25  # seconds between looks at the scheduler


@dataclass(slots=True, eq=False)
class Permit:
    """One fetch's claim on a connection."""

    is_retry: bool
    granted: Waiter[None] = field(default_factory=Waiter)
    gives_way: bool = False


class Connections:
    """Owns the permits. ``has_other_work`` says whether the scheduler has requests that need not wait."""

    def __init__(
        self, context: CrawlContext, has_other_work: Callable[[], bool]
    ) -> None:
        concurrency = context.crawler.settings.getint("CONCURRENT_REQUESTS") or 1000
        # Retries and spiders' questions do not come through the engine, so it cannot limit them.
        self._limit = context.uncounted_fetches + concurrency
        if not context.uncounted_fetches:
            # A fetch that waited for one of the client's few connections would look silent, and pages need some too.
            self._limit = max(concurrency - concurrency // 4, _FEWEST)
        # Beyond this many, slow fetches take a good part of CONCURRENT_REQUESTS from the pages.
        self._crowd = context.uncounted_fetches or max(concurrency // 4, 1)
        self._most_retries = max(self._crowd, concurrency // 2)
        self._scrapy = context.scrapy
        self._has_other_work = has_other_work
        self._last_look = (-math.inf, 0)
        self._in_use: set[Permit] = set()
        self._retries_in_use = 0
        self._leaving = 0
        self._first_fetches: deque[Permit] = deque()
        self._retries: deque[Permit] = deque()

    @property
    def crawl_is_busy(self) -> bool:
        return self._queued_work() >= BUSY

    async def acquire(self, scope: Scope, *, is_retry: bool) -> Permit:
        permit = Permit(is_retry)
        (self._retries if is_retry else self._first_fetches).append(permit)
        self._grant()
        try:
            await scope.wait(permit.granted)
        except BaseException:
            self.release(permit)
            raise
        return permit

    def release(self, permit: Permit) -> None:
        if permit in self._in_use:
            self._in_use.remove(permit)
            self._retries_in_use -= permit.is_retry
        self._leaving -= permit.gives_way
        self._grant()

    def must_give_way(self, permit: Permit, silence: float) -> bool:
        if not permit.gives_way and silence >= (
            SILENT_RETRY if permit.is_retry else SILENT_FETCH
        ):
            permit.gives_way = self._lacks_room(permit)
            self._leaving += permit.gives_way
        return permit.gives_way

    def _lacks_room(self, permit: Permit) -> bool:
        waiting = len(self._first_fetches) + (
            0 if permit.is_retry else len(self._retries)
        )
        if waiting > self._leaving and len(self._in_use) >= self._limit:
            return True
        is_crowded = len(self._in_use) - self._leaving > self._crowd
        return (
            is_crowded and self._scrapy.downloader_is_full and self._queued_work() > 0
        )

    def _queued_work(self) -> int:
        """The length of the scheduler's queue, or 0 if all of it must wait."""
        if monotonic() > self._last_look[0] + _LOOK_AGAIN:
            self._last_look = (
                monotonic(),
                max(self._scrapy.queued_requests, 1) if self._has_other_work() else 0,
            )
        return self._last_look[1]

    def _grant(self) -> None:
        while len(self._in_use) < self._limit:
            if self._first_fetches:
                permit = self._first_fetches.popleft()
            elif self._retries and self._retries_in_use < self._most_retries:
                permit = self._retries.popleft()
            else:
                return
            if not permit.granted.done:  # Otherwise its lookup has been called off.
                self._in_use.add(permit)
                self._retries_in_use += permit.is_retry
                permit.granted.resolve(None)
