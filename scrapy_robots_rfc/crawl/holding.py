"""Lets requests wait without keeping other sites waiting.

A request waits where it is, as a suspended coroutine. It keeps its identity, and passes no filter twice.
To spare the other sites it steps *aside*: the engine gets one more place for as long as it waits.

- At most ROBOTS_RFC_MAX_HELD requests are aside. Further ones wait in their places, which stops the engine
  from taking more out of the scheduler.
- A request that has been aside is sent only when fewer than CONCURRENT_REQUESTS are on the network.
- Once the crawl is closing, every wait ends in Stopping.
"""

from collections import Counter, deque
from typing import Any, TypeVar

from scrapy.utils.asyncio import CallLaterResult, call_later

from .ledger import Ledger
from .passage import Passage
from .runtime import Stopping, Waiter

T = TypeVar("T")

SLOW_FETCH = 0.25  # seconds after which a download of robots.txt steps aside too
MAX_SLOW_FETCHES = 100
# What one worker takes from a queue that it shares with others.
SHARED_PER_HOST = 2
SHARED_PER_PLACE = 4


class Holding:
    def __init__(self, ledger: Ledger) -> None:
        self._engine = engine = ledger.engine
        self._stats = ledger.crawler.stats
        self._max_aside = self._max_per_host = ledger.config.max_held
        if engine.shares_queue:
            self._max_aside = min(self._max_aside, SHARED_PER_PLACE * (engine.concurrency or 16))
            self._max_per_host = SHARED_PER_HOST
        self._max_slow_fetches = MAX_SLOW_FETCHES if engine.twisted_client else 0
        self._waiting: dict[Passage, Waiter[Any]] = {}
        self._aside: dict[Passage, str] = {}
        self._aside_by_host: Counter[str] = Counter()
        self._next_aside: dict[Passage, str] = {}
        self._slow_fetches = 0
        self._returned = 0  # were aside, and are now on their way
        self._sending = 0
        self._next_to_send: deque[tuple[Passage, Waiter[None]]] = deque()

    @property
    def crowded(self) -> bool:
        """Enough requests have come back from waiting to fill the downloader."""
        return 0 < self._engine.concurrency <= self._returned

    async def wait(self, passage: Passage, waiter: Waiter[T], patience: float | None = 0) -> T:
        """Step aside after ``patience`` seconds, or never if it is None. ``resume`` ends that."""
        if self._engine.closing:
            waiter.fail(Stopping())
        timer = None
        if not (patience is None or waiter.done or passage.aside or passage.download):
            if patience > 0:
                timer = call_later(patience, self._step_aside, passage)
            else:
                self._step_aside(passage)
        self._waiting[passage] = waiter
        try:
            result = await (passage.download.scope.wait(waiter) if passage.download else waiter)
        finally:
            del self._waiting[passage]
            self._next_aside.pop(passage, None)
            if timer:
                timer.cancel()
        if self._engine.closing:
            raise Stopping
        return result

    def resume(self, passage: Passage) -> None:
        if passage not in self._aside:
            return
        host = self._aside.pop(passage)
        self._aside_by_host[host] -= 1
        if not self._aside_by_host[host]:
            del self._aside_by_host[host]
        self._move(passage, aside=False)
        self._returned += 1
        following = next((other for other, host in self._next_aside.items() if self._has_room(host)), None)
        if following:
            self._step_aside(following)

    def watch_fetch(self, passage: Passage) -> CallLaterResult:
        return call_later(SLOW_FETCH, self._fetch_is_slow, passage)

    async def take_place(self, passage: Passage) -> None:
        if self._returned and 0 < self._engine.concurrency <= self._sending:
            waiter: Waiter[None] = Waiter()
            self._next_to_send.append((passage, waiter))
            await self.wait(passage, waiter, None)
        else:
            self._give_place(passage)

    def leave_place(self, passage: Passage) -> None:
        if passage.has_place:
            passage.has_place = False
            self._sending -= 1
            while self._next_to_send and self._sending < self._engine.concurrency:
                following, waiter = self._next_to_send.popleft()
                if not waiter.done:
                    self._give_place(following)
                    waiter.resolve(None)

    def finish(self, passage: Passage) -> None:
        self.leave_place(passage)
        if passage.download and passage.aside:
            self._slow_fetches -= 1
            self._move(passage, aside=False)
        elif passage.held:
            self.resume(passage)
            self._returned -= 1

    def stop(self) -> None:
        for waiter in self._waiting.values():
            waiter.fail(Stopping())

    def _has_room(self, host: str) -> bool:
        return len(self._aside) < self._max_aside and self._aside_by_host[host] < self._max_per_host

    def _step_aside(self, passage: Passage) -> None:
        host = passage.origin.host if passage.origin else ""
        if not self._has_room(host):
            self._next_aside[passage] = host
            return
        self._next_aside.pop(passage, None)
        self._aside[passage] = host
        self._aside_by_host[host] += 1
        self._move(passage, aside=True)
        if passage.held:
            self._returned -= 1
        else:
            passage.held = True
            self._stats.inc_value("robots_rfc/held")

    def _fetch_is_slow(self, passage: Passage) -> None:
        if self._slow_fetches < self._max_slow_fetches:
            self._slow_fetches += 1
            self._move(passage, aside=True)

    def _move(self, passage: Passage, *, aside: bool) -> None:
        passage.aside = aside
        self._engine.add_places(1 if aside else -1)

    def _give_place(self, passage: Passage) -> None:
        passage.has_place = True
        self._sending += 1
