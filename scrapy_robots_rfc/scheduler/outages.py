"""When an outage is given up, and how a crawl ends that has only such sites left.

The requests of a site in an outage cost nothing while they are in the scheduler, so
they stay there for as long as the crawl has other work. An outage is given up only when
its time is up, nothing else is under way, and a last try has failed. Then the requests
in a durable queue stay for the next run, and the others fail before the spider is idle.

A site is called *overdue* here if its time is up and its requests are still kept.
"""

import math
from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import Protocol

from scrapy import Request, signals
from scrapy.exceptions import CloseSpider

from ..crawl.context import CrawlContext
from ..crawl.marks import is_robots_fetch
from ..crawl.timing import Timer
from ..crawl.trouble import DEAD_TIME, Trouble
from ..protocol.origins import Origin
from ..reporting.summary import DEFERRED
from ..throttle.deferral import Deferral, Fate
from ..throttle.deferrals import Deferrals
from .queues import SchedulerQueues
from .requeue import Requeuer

_TICK = 0.1  # seconds
_SHORTEST_STALL = 1.0  # seconds
_ERRBACKS_AT_ONCE = 100


class ErrorFor(Protocol):
    """Records that a request fails with its site, and gives the errback's error."""

    def __call__(
        self, request: Request, origin: Origin, trouble: Trouble, *, of_pages: bool
    ) -> Exception: ...


class _Work(Enum):
    """What the crawl is doing, beside waiting for overdue sites."""

    DOWNLOADS = auto()
    # There is a lookup, or requests that the queue has not sorted by site. A last try
    # causes both, so they show neither work nor the lack of it.
    UNCLEAR = auto()
    # Callbacks or pipelines are running.
    CALLBACKS = auto()
    # The spider's ``start()`` has not ended.
    START = auto()
    NOTHING = auto()


class Outages:
    """While a site is overdue, watches for the moment when nothing else goes on."""

    def __init__(
        self,
        context: CrawlContext,
        queues: SchedulerQueues,
        deferrals: Deferrals,
        requeuer: Requeuer,
        *,
        is_looking_up: Callable[[], bool],
        error_for: ErrorFor,
    ) -> None:
        self._context = context
        self._scrapy = context.scrapy
        self._signals = context.crawler.signals
        self._queues = queues
        self._deferrals = deferrals
        self._time = deferrals.time
        self._requeuer = requeuer
        self._is_looking_up = is_looking_up
        self._error_for = error_for
        self._timer: Timer | None = None
        # Only a try that fails after this time can be a last try.
        self._busy_until = -math.inf
        # The last time at which the spider's own code did not seem stalled.
        self._progress_at = -math.inf
        # The spider's ``start()`` has been found waiting for such requests before.
        self._start_waits = False
        deferrals.on_time_up = self._watch
        self._signals.connect(self._on_idle, signals.spider_idle)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
            self._signals.disconnect(self._note_request, signals.request_scheduled)

    # The watch.

    def _watch(self) -> None:
        if not self._timer and not self._scrapy.closing:
            self._progress_at = self._time.now()
            self._timer = self._time.call_later(0, self._tick)
            self._signals.connect(self._note_request, signals.request_scheduled)

    def _note_request(self, request: Request) -> None:
        """A new request shows that the spider's code is getting on."""
        is_retry = "retry_times" in request.meta
        if not is_retry and not self._requeuer.has_sent_back(request):
            self._progress_at = self._time.now()

    def _tick(self) -> None:
        self._timer = self._time.call_later(_TICK, self._tick)
        any_time_is_up = any(each.trouble.time_is_up for each in self._deferrals)
        if self._scrapy.closing or not any_time_is_up:
            self.close()
            return
        work, overdue = self._survey()
        if work not in (_Work.CALLBACKS, _Work.START):
            self._progress_at = self._time.now()
        if work is _Work.UNCLEAR:
            return
        if self._is_under_way(work, overdue):
            self._busy_until = self._time.now() + _TICK
            return
        untried = [each for each in overdue if not self._has_had_last_try(each)]
        for deferral in untried:
            deferral.trouble.is_last_try = True
            deferral.trouble.hurry()
            deferral.release()
        if overdue and not untried:
            self._give_up(overdue, work)

    def _survey(self) -> tuple[_Work, set[Deferral]]:
        """Return what else goes on, and the overdue sites that still have requests."""
        if self._scrapy.paused:
            return _Work.DOWNLOADS, set()
        overdue = set()
        for request in self._pages_in_downloader():
            deferral = self._deferral_of(request)
            if deferral is None or not _is_overdue(deferral):
                return _Work.DOWNLOADS, set()
            overdue.add(deferral)
        has_unsorted = False
        for backlog in self._queues.backlogs():
            if backlog.origin is None:
                has_unsorted = True
                continue
            deferral = self._deferrals.of(backlog.origin)
            if deferral is None or not _is_overdue(deferral):
                return _Work.DOWNLOADS, set()
            overdue.add(deferral)
        if has_unsorted or self._is_looking_up():
            return _Work.UNCLEAR, overdue
        if not self._scrapy.scraper_is_idle:
            return _Work.CALLBACKS, overdue
        if not self._scrapy.spider_is_done:
            return _Work.START, overdue
        return _Work.NOTHING, overdue

    def _pages_in_downloader(self) -> Iterator[Request]:
        requests = self._scrapy.in_downloader
        return (request for request in requests if not is_robots_fetch(request))

    def _deferral_of(self, request: Request) -> Deferral | None:
        """For a request in the downloader. None unless it can go back to our queues."""
        if not self._queues.are_ours:
            return None
        page = self._deferrals.active.get(request)
        if page is None:
            # The request has only just come, or is just leaving.
            return self._deferrals.of(self._queues.origin_of(request))
        if not page.from_scheduler:
            return None
        return self._deferrals.holding(page)

    def _is_under_way(self, work: _Work, overdue: set[Deferral]) -> bool:
        """Whether ``work`` is a reason to keep the overdue sites' requests.

        The spider's own code may be at work, or it may be waiting for these very
        requests. Only time tells which.
        """
        patience = max((deferral.trouble.patience for deferral in overdue), default=0)
        stalled_for = self._time.now() - self._progress_at
        if work is _Work.CALLBACKS:
            return stalled_for < max(patience, DEAD_TIME)
        if work is not _Work.START or self._start_waits:
            return work is _Work.DOWNLOADS
        if self._context.queue_is_durable:
            # Giving up would take the requests from a queue that can keep them.
            return stalled_for < max(patience / 4, _SHORTEST_STALL)
        # A ``start()`` that never ends must not fill the memory.
        max_held = self._context.config.max_held
        return stalled_for < _SHORTEST_STALL and self._scrapy.queued_requests < max_held

    def _has_had_last_try(self, deferral: Deferral) -> bool:
        if deferral.was_given_up and self._context.queue_is_durable:
            # A spider that finds more work whenever it is idle must not have to wait
            # for a new try each time.
            return True
        trouble = deferral.trouble
        return trouble.failed_at > self._busy_until or trouble.asks_too_much

    def _give_up(self, overdue: set[Deferral], work: _Work) -> None:
        if work is _Work.START:
            self._start_waits = True
        # If the spider's code waits for these requests, only their failure ends that.
        fate = Fate.ALL_FAIL
        if work is _Work.NOTHING:
            fate = Fate.LASTING_ONES_STAY
        for deferral in overdue:
            if deferral.fate is not fate:
                deferral.give_up(fate)
                self._scrapy.wake()

    # The end of the crawl.

    def only_kept_requests_are_left(self) -> bool:
        """If so, the spider counts as idle, although the scheduler is not empty."""
        if not self._timer or not self._scrapy.spider_is_done:
            return False
        work, overdue = self._survey()
        if work is not _Work.NOTHING or not overdue:
            return False
        if not all(self._has_had_last_try(deferral) for deferral in overdue):
            return False
        if not all(backlog.durable for backlog in self._queues.backlogs()):
            return False
        return all(map(self._queues.is_lasting, self._pages_in_downloader()))

    def _on_idle(self) -> None:
        if self.only_kept_requests_are_left():
            raise CloseSpider(DEFERRED)

    async def settle(self) -> None:
        """At the close, fail the overdue requests that no queue will keep."""
        self.close()
        backlogs = self._queues.backlogs()
        for origin in {each.origin for each in backlogs if not each.durable}:
            deferral = self._deferrals.of(origin)
            if origin and deferral and deferral.trouble.time_is_up:
                await self._fail_unsaved(origin, deferral)
        self._count_what_is_left()

    async def _fail_unsaved(self, origin: Origin, deferral: Deferral) -> None:
        requests = self._queues.take_unsaved(origin)
        trouble = deferral.trouble
        of_pages = not deferral.for_rules
        for start in range(0, len(requests), _ERRBACKS_AT_ONCE):
            failures = []
            for request in requests[start : start + _ERRBACKS_AT_ONCE]:
                self._requeuer.restore(request)
                error = self._error_for(request, origin, trouble, of_pages=of_pages)
                failures.append((request, error))
            await self._scrapy.call_errbacks(failures)

    def _count_what_is_left(self) -> None:
        kept = 0
        unsent = 0
        for backlog in self._queues.backlogs():
            if not backlog.durable:
                unsent += backlog.size
            elif self._deferrals.concerning(backlog.origin):
                kept += backlog.size
        if not self._queues.are_ours and not self._context.queue_is_durable:
            unsent = self._scrapy.queued_requests
        self._context.recorder.note_left(kept=kept, unsent=unsent)


def _is_overdue(deferral: Deferral) -> bool:
    return deferral.trouble.time_is_up and deferral.trouble.keeps_requests
