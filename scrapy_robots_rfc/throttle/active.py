"""All page requests that are in the downloader, and how many of them count.

A held request that goes on is called *released* until it leaves the downloader. The
engine has filled the downloader with other requests meanwhile, so released requests can
push it past CONCURRENT_REQUESTS. Two things prevent that. Most of a crowd that is
released at once goes back to the scheduler. And while any request is released, a
download that would be one too many is QUEUED until another ends.
"""

from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import NamedTuple, Protocol

from scrapy import Request

from ..crawl.timing import TimeSource
from .limits import Limits
from .phases import ALLOWED, CLOSED, DOWNLOADING, HELD, JUDGING, OVERFLOW, QUEUED, Phase
from .request_state import RequestState

# After this many seconds, a download of robots.txt stops counting too.
SLOW_FETCH = 0.25


class Engine(Protocol):
    """What is needed here of Scrapy's engine. ``ScrapyInternals`` provides it."""

    @property
    def concurrency(self) -> int: ...
    @property
    def closing(self) -> bool: ...
    @property
    def paused(self) -> bool: ...
    def wake(self) -> None: ...


class Watcher(NamedTuple):
    """The functions that are told of waits."""

    # This is entered around each wait. The flag says that the wait is for rules.
    waiting: Callable[[RequestState, bool], AbstractContextManager[None]]
    # This is called once for each request that is held.
    note_hold: Callable[[], None]
    # This is called when a request should be held, and there is no room for it.
    note_overflow: Callable[[RequestState], None]


_NOBODY = Watcher(
    lambda page, for_rules: nullcontext(), lambda: None, lambda page: None
)


class ActiveRequests:
    """Owns the states of one downloader's requests, and the counts of their phases."""

    def __init__(self, engine: Engine, limits: Limits, time: TimeSource) -> None:
        self.engine = engine
        self.limits = limits
        self.watcher = _NOBODY
        self.held = 0
        self._time = time
        self._pages: dict[Request, RequestState] = {}
        self._held_by_host: Counter[str] = Counter()
        self._released: set[RequestState] = set()
        # These two are in the order of arrival.
        self._overflow: OrderedDict[RequestState, None] = OrderedDict()
        self._queued: OrderedDict[RequestState, None] = OrderedDict()
        self._lines = {OVERFLOW: self._overflow, QUEUED: self._queued}
        self._downloading = 0
        self._slow_fetches = 0

    def open(self, request: Request, *, from_scheduler: bool) -> RequestState:
        """The caller must close the result, however the request ends."""
        if request in self._pages:
            # The same object has been scheduled twice.
            request = request.copy()
        page = RequestState(self, request, from_scheduler=from_scheduler)
        self._pages[request] = page
        return page

    def get(self, request: Request) -> RequestState | None:
        return self._pages.get(request)

    def waiting(self) -> Iterator[RequestState]:
        return (page for page in self._pages.values() if page.is_waiting)

    def uncounted(self) -> int:
        """Return how many requests do not count against CONCURRENT_REQUESTS."""
        if not self._slow_fetches:
            return self.held
        return self.held + min(self._slow_fetches, self.limits.slow_fetches)

    @property
    def has_spare_room(self) -> bool:
        """Whether fewer than half as many requests are held as may be."""
        return 2 * self.held < self.limits.held

    @property
    def is_jammed(self) -> bool:
        """Whether waiting requests that could not be held fill the downloader."""
        return 0 < self.engine.concurrency <= len(self._overflow)

    @property
    def any_with_middlewares(self) -> bool:
        """Whether another middleware is at work on a request from the scheduler."""
        return any(
            page.from_scheduler and page.phase in (JUDGING, ALLOWED)
            for page in self._pages.values()
        )

    def interrupt(self, *, everyone: bool = False) -> None:
        """End the waits of the requests that came from the scheduler, or all."""
        for page in self._pages.values():
            if everyone or page.from_scheduler:
                page.interrupt()

    @contextmanager
    def fetching_robots_txt(self) -> Iterator[None]:
        """Stop counting a fetch of ours once it is slow, so that it holds nobody up."""
        is_slow = False

        def stop_counting() -> None:
            nonlocal is_slow
            is_slow = True
            self._slow_fetches += 1
            self.engine.wake()

        timer = self._time.call_later(SLOW_FETCH, stop_counting)
        try:
            yield
        finally:
            timer.cancel()
            if is_slow:
                self._slow_fetches -= 1

    # The rest is for RequestState.

    @property
    def is_crowded(self) -> bool:
        """Whether released requests alone could fill the downloader."""
        return 0 < self.engine.concurrency <= len(self._released)

    @property
    def must_queue(self) -> bool:
        """Without released requests, the limit is left to Scrapy.

        Scrapy lets ``engine.download`` exceed it, and that is to stay so.
        """
        return bool(self._released) and self._is_full

    def has_room(self, host: str) -> bool:
        """Whether one more request can be held."""
        if self.held >= self.limits.held:
            return False
        return self._held_by_host[host] < self.limits.held_per_host

    def note_move(self, page: RequestState, before: Phase, after: Phase) -> None:
        """Bring the counts up to date, and give any place that is free to the next."""
        if before is DOWNLOADING:
            self._downloading -= 1
        elif before is HELD:
            self._release(page)
        elif before in self._lines:
            del self._lines[before][page]

        if after is DOWNLOADING:
            self._downloading += 1
        elif after is CLOSED:
            del self._pages[page.request]
            self._released.discard(page)
        elif after is HELD:
            self._hold(page)
        elif after in self._lines:
            self._lines[after][page] = None

        if before is DOWNLOADING and self._queued:
            self._start_queued()
        elif before is HELD and self._overflow:
            self._hold_next()

    @property
    def _is_full(self) -> bool:
        return 0 < self.engine.concurrency <= self._downloading

    def _hold(self, page: RequestState) -> None:
        self.held += 1
        self._held_by_host[page.host] += 1
        self._released.discard(page)
        if not page.was_held:
            self.watcher.note_hold()
        self.engine.wake()

    def _release(self, page: RequestState) -> None:
        host = page.host
        self.held -= 1
        self._held_by_host[host] -= 1
        if not self._held_by_host[host]:
            del self._held_by_host[host]
        self._released.add(page)

    def _start_queued(self) -> None:
        while self._queued and not self._is_full:
            first = next(iter(self._queued))
            first.start_download()

    def _hold_next(self) -> None:
        """The first in line may be for a host that has as many held as it may."""
        for page in self._overflow:
            page.hold()
            if page.phase is HELD:
                break
