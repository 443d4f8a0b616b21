"""Limits the fetches of robots.txt under way, and says which must give way.

A fetch may take as long as a page, so hosts that hang could use up every connection.
Three rules keep them from holding up other sites. First fetches go before retries.
Retries have only a share of the connections. And when another site lacks room, a fetch
that has been silent for long enough is ended as if it had timed out.
"""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from time import monotonic

from ..crawl.context import CrawlContext
from ..crawl.waiters import Scope, Waiter

# After so many seconds of silence, a first fetch or a retry may have to give way.
SILENT_FETCH = 30.0
SILENT_RETRY = 2.0
# With this many requests in the scheduler, sites in trouble are tried less often.
BUSY = 500

# A middleware may need one site's robots.txt before it lets another site's pass, so the
# limit is never lower than this.
_LOWEST_LIMIT = 4
# This stands in for CONCURRENT_REQUESTS = 0, which means no limit.
_UNLIMITED = 1000
# So many seconds pass between two looks at the scheduler.
_LOOK_AGAIN = 0.25


@dataclass(slots=True, eq=False)
class Claim:
    """One fetch's claim on a connection."""

    is_retry: bool
    granted: Waiter[None] = field(default_factory=Waiter)
    gives_way: bool = False


class Connections:
    """Owns the claims on connections, both the granted ones and those that wait.

    ``has_other_work`` says whether the scheduler has requests that need not wait.
    """

    def __init__(
        self, context: CrawlContext, has_other_work: Callable[[], bool]
    ) -> None:
        self._scrapy = context.scrapy
        self._has_other_work = has_other_work

        # Retries and spiders' questions do not come from the scheduler, so Scrapy's
        # engine cannot limit them. ``_limit`` does. With more fetches under way than
        # ``_crowd``, slow ones take a good part of CONCURRENT_REQUESTS from the pages.
        settings = context.crawler.settings
        concurrency = settings.getint("CONCURRENT_REQUESTS") or _UNLIMITED
        if context.uncounted_fetches:
            self._limit = concurrency + context.uncounted_fetches
            self._crowd = context.uncounted_fetches
        else:
            # The download handler has few connections, and pages need some too. A fetch
            # that waited for one inside the handler would look silent.
            self._limit = max(concurrency - concurrency // 4, _LOWEST_LIMIT)
            self._crowd = max(concurrency // 4, 1)
        self._most_retries = max(self._crowd, concurrency // 2)

        self._waiting_first_fetches: deque[Claim] = deque()
        self._waiting_retries: deque[Claim] = deque()
        self._granted: set[Claim] = set()
        self._granted_retries = 0
        # How many fetches have been told to give way, and have not ended yet.
        self._giving_way = 0

        self._looked_at_scheduler = -math.inf
        self._work_in_scheduler = 0

    @property
    def crawl_is_busy(self) -> bool:
        return self._queued_work() >= BUSY

    async def acquire(self, scope: Scope, *, is_retry: bool) -> Claim:
        """Wait for a connection. The caller must ``release`` the result."""
        claim = Claim(is_retry)
        if is_retry:
            self._waiting_retries.append(claim)
        else:
            self._waiting_first_fetches.append(claim)
        self._grant()
        if claim in self._granted:
            return claim
        try:
            await scope.wait(claim.granted)
        except BaseException:
            self.release(claim)
            raise
        return claim

    def release(self, claim: Claim) -> None:
        if claim in self._granted:
            self._granted.remove(claim)
            if claim.is_retry:
                self._granted_retries -= 1
        if claim.gives_way:
            self._giving_way -= 1
        self._grant()

    def must_give_way(self, claim: Claim, silence: float) -> bool:
        """Whether a fetch that has been silent for so many seconds is to be ended."""
        if claim.gives_way:
            return True
        longest_silence = SILENT_RETRY if claim.is_retry else SILENT_FETCH
        if silence >= longest_silence and self._others_lack_room(claim):
            claim.gives_way = True
            self._giving_way += 1
        return claim.gives_way

    def _others_lack_room(self, claim: Claim) -> bool:
        """Whether other fetches, or pages, wait for the room that ``claim`` takes."""
        waiting = len(self._waiting_first_fetches)
        # One retry does not give way to another.
        if not claim.is_retry:
            waiting += len(self._waiting_retries)
        if waiting > self._giving_way and len(self._granted) >= self._limit:
            return True

        staying = len(self._granted) - self._giving_way
        if staying <= self._crowd:
            return False
        return self._scrapy.downloader_is_full and self._queued_work() > 0

    def _queued_work(self) -> int:
        """Return the length of the scheduler's queue, or 0 if all of it must wait."""
        now = monotonic()
        if now > self._looked_at_scheduler + _LOOK_AGAIN:
            self._looked_at_scheduler = now
            if self._has_other_work():
                # Some schedulers do not tell their length.
                self._work_in_scheduler = max(self._scrapy.queued_requests, 1)
            else:
                self._work_in_scheduler = 0
        return self._work_in_scheduler

    def _grant(self) -> None:
        while len(self._granted) < self._limit:
            if self._waiting_first_fetches:
                claim = self._waiting_first_fetches.popleft()
            elif self._waiting_retries and self._granted_retries < self._most_retries:
                claim = self._waiting_retries.popleft()
            else:
                return
            if claim.granted.done:
                # The claim's lookup has been called off.
                continue
            self._granted.add(claim)
            if claim.is_retry:
                self._granted_retries += 1
            claim.granted.resolve(None)
