"""When an outage is given up, and how a crawl ends that has only such sites left.

The requests of a site in an outage cost nothing while they are in the scheduler, so they stay for as long as the
crawl has other work. An outage is given up only when its time is up, nothing else is under way, and a last try has
failed. Then the requests in a lasting queue stay for the next run, and the others fail, before the spider is idle.
"""

import math
from collections.abc import Callable
from enum import Enum, auto
from itertools import filterfalse
from typing import Protocol

from scrapy import Request, signals
from scrapy.exceptions import CloseSpider

from ..crawl.context import CrawlContext
from ..crawl.outcomes import is_robots_fetch
from ..crawl.runtime import Timer, TimeSource
from ..crawl.trouble import DEAD_TIME, Trouble
from ..protocol.origins import Origin
from .deferrals import Deferral, Deferrals, Fate
from .gate import Gate
from .requeue import Requeuer
from .tickets import Tickets

FINISH_REASON = "robots_deferred"

_TICK = 0.1  # seconds
_SHORTEST_STALL = 1.0  # seconds
_ERRBACKS_AT_ONCE = 100


class ErrorFor(Protocol):
    """Records that a request fails with its site, and gives the error for its errback."""

    def __call__(
        self, request: Request, origin: Origin, trouble: Trouble, *, of_pages: bool
    ) -> Exception: ...


class _Work(Enum):
    """What the crawl is doing, beside waiting for sites whose time is up."""

    DOWNLOADS = auto()
    UNCLEAR = auto()  # A lookup, or requests that the queue has not sorted by site. A last try causes both.
    CALLBACKS = auto()  # or pipelines
    START = auto()  # The spider's start() has not ended.
    NOTHING = auto()


class GivingUp:
    """Owns the watch for the moment when nothing else is under way. It runs only while a site's time is up."""

    def __init__(
        self,
        context: CrawlContext,
        deferrals: Deferrals,
        tickets: Tickets,
        requeuer: Requeuer,
        *,
        is_looking_up: Callable[[], bool],
        error_for: ErrorFor,
    ) -> None:
        self._context = context
        self._scrapy = context.scrapy
        self._deferrals = deferrals
        self._gate: Gate = deferrals.gate
        self._time: TimeSource = deferrals.time
        self._tickets = tickets
        self._requeuer = requeuer
        self._is_looking_up = is_looking_up
        self._error_for = error_for
        self._timer: Timer | None = None
        self._busy_until = (
            -math.inf
        )  # Only a try that fails after this can be a last try.
        self._progress_at = (
            -math.inf
        )  # when the spider's code last did not seem stalled
        self._start_waits = False  # It has been found waiting before.
        deferrals.on_time_up = self._watch
        context.crawler.signals.connect(self._on_idle, signals.spider_idle)

    def only_kept_requests_are_left(self) -> bool:
        """The spider is then idle, although the scheduler is not empty."""
        if not self._timer or not self._scrapy.spider_is_done:
            return False
        work, overdue = self._survey()
        if (
            work is not _Work.NOTHING
            or not overdue
            or not all(map(self._has_had_last_try, overdue))
        ):
            return False
        waiting = filterfalse(is_robots_fetch, self._scrapy.in_downloader)
        return all(backlog.durable for backlog in self._gate.backlogs()) and all(
            map(self._gate.is_lasting, waiting)
        )

    async def settle(self) -> None:
        """The crawl is closing. Fail the requests whose time is up and that no queue will keep, and count the rest."""
        self.close()
        origins = {
            backlog.origin for backlog in self._gate.backlogs() if not backlog.durable
        }
        for origin in origins:
            deferral = self._deferrals.of(origin)
            if origin and deferral and deferral.trouble.time_is_up:
                await self._fail_all(origin, deferral)
        backlogs = list(self._gate.backlogs())
        lasting = (backlog for backlog in backlogs if backlog.durable)
        kept = sum(
            backlog.size
            for backlog in lasting
            if self._deferrals.concerning(backlog.origin)
        )
        unsent = sum(backlog.size for backlog in backlogs if not backlog.durable)
        if not self._gate.in_effect and not self._scrapy.queue_is_durable:
            unsent = self._scrapy.queued_requests
        self._context.recorder.note_left(kept=kept, unsent=unsent)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
            self._context.crawler.signals.disconnect(
                self._note_request, signals.request_scheduled
            )

    def _watch(self) -> None:
        if not self._timer and not self._scrapy.closing:
            self._progress_at = self._time.now()
            self._timer = self._time.call_later(0, self._tick)
            self._context.crawler.signals.connect(
                self._note_request, signals.request_scheduled
            )

    def _note_request(self, request: Request) -> None:
        if (
            not self._requeuer.has_sent_back(request)
            and "retry_times" not in request.meta
        ):
            self._progress_at = self._time.now()

    def _tick(self) -> None:
        self._timer = self._time.call_later(_TICK, self._tick)
        if self._scrapy.closing or not any(
            deferral.trouble.time_is_up for deferral in self._deferrals
        ):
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
        untried = [
            deferral for deferral in overdue if not self._has_had_last_try(deferral)
        ]
        for deferral in untried:
            deferral.trouble.is_last_try = True
            deferral.trouble.hurry()
            deferral.release()
        if overdue and not untried:
            self._give_up(overdue, work)

    def _survey(self) -> tuple[_Work, set[Deferral]]:
        """What else goes on, and the deferrals that have requests although their time is up."""
        if self._scrapy.paused:
            return _Work.DOWNLOADS, set()
        overdue = set()
        for request in filterfalse(is_robots_fetch, self._scrapy.in_downloader):
            deferral = self._deferral_of(request)
            if not _is_overdue(deferral):
                return _Work.DOWNLOADS, set()
            overdue.add(deferral)
        has_unsorted = False
        for backlog in self._gate.backlogs():
            deferral = self._deferrals.of(backlog.origin)
            if backlog.origin and not _is_overdue(deferral):
                return _Work.DOWNLOADS, set()
            has_unsorted = has_unsorted or not backlog.origin
            overdue.add(deferral)
        if has_unsorted or self._is_looking_up():
            work = _Work.UNCLEAR
        elif not self._scrapy.scraper_is_idle:
            work = _Work.CALLBACKS
        else:
            work = _Work.NOTHING if self._scrapy.spider_is_done else _Work.START
        return work, set(filter(None, overdue))

    def _deferral_of(self, request: Request) -> Deferral | None:
        """For a request in the downloader. None unless it can go back to our queues."""
        ticket = self._tickets.get(request)
        if not self._gate.in_effect or (ticket and not ticket.from_scheduler):
            return None
        # One without a ticket has only just come, or is just leaving.
        return (
            self._deferrals.holding(ticket)
            if ticket
            else self._deferrals.of(self._gate.origin_of(request))
        )

    def _is_under_way(self, work: _Work, overdue: set[Deferral]) -> bool:
        """The spider's own code may be at work, or be waiting for these very requests. Only time tells which."""
        patience = max((deferral.trouble.patience for deferral in overdue), default=0)
        stalled_for = self._time.now() - self._progress_at
        if work is _Work.CALLBACKS:
            return stalled_for < max(patience, DEAD_TIME)
        if work is _Work.START and not self._start_waits:
            if (
                self._scrapy.queue_is_durable
            ):  # Requests would leave a queue that can keep them, so we are slow here.
                return stalled_for < max(patience / 4, _SHORTEST_STALL)
            # A start() that never ends must not fill the memory.
            return (
                stalled_for < _SHORTEST_STALL
                and self._scrapy.queued_requests < self._context.config.max_held
            )
        return work is _Work.DOWNLOADS

    def _has_had_last_try(self, deferral: Deferral) -> bool:
        if deferral.was_given_up and self._scrapy.queue_is_durable:
            return True  # A spider that finds its work when it is idle must not wait for a new try each time.
        return (
            deferral.trouble.failed_at > self._busy_until
            or deferral.trouble.asks_too_much
        )

    def _give_up(self, overdue: set[Deferral], work: _Work) -> None:
        self._start_waits = self._start_waits or work is _Work.START
        fate = Fate.LASTING_ONES_STAY if work is _Work.NOTHING else Fate.ALL_FAIL
        for deferral in overdue:
            if deferral.fate is not fate:
                deferral.give_up(fate)
                self._scrapy.wake()

    def _on_idle(self) -> None:
        if self.only_kept_requests_are_left():
            raise CloseSpider(FINISH_REASON)

    async def _fail_all(self, origin: Origin, deferral: Deferral) -> None:
        requests = self._gate.take_unsaved(origin)
        for start in range(0, len(requests), _ERRBACKS_AT_ONCE):
            failures = []
            for request in requests[start : start + _ERRBACKS_AT_ONCE]:
                self._requeuer.restore(request)
                error = self._error_for(
                    request, origin, deferral.trouble, of_pages=not deferral.for_rules
                )
                failures.append((request, error))
            await self._scrapy.call_errbacks(failures)


def _is_overdue(deferral: Deferral | None) -> bool:
    return (
        deferral is not None
        and deferral.trouble.time_is_up
        and deferral.trouble.keeps_requests
    )
