"""``ROBOTS_RFC_UNREACHABLE = "defer"``: keeping the requests of an unreachable site, and ending a crawl with them.

They go back to a queue that skips their site. Under any other queue, they are held. Either way they are no work, nor
is a new try at their robots.txt: once nothing else is left, the spider is idle. If it then closes, the requests that
a next run will find stay where they are. The others fail first.
"""

from dataclasses import dataclass, field
from functools import partial

from scrapy import Request, signals
from scrapy.exceptions import CloseSpider, DontCloseSpider

from ..crawl.context import CrawlContext
from ..crawl.outcomes import is_robots_fetch
from ..crawl.runtime import Timer, TimeSource, Waiter
from ..protocol.origins import Origin
from .gate import MIN_PAUSE, Gate
from .tickets import Requeue, Ticket, Tickets

FINISH_REASON = "robots_deferred"


@dataclass(slots=True)
class _Deferral:
    """One origin, from when it is found unreachable until it answers."""

    timer: Timer | None = None  # for its next try
    waiters: list[Waiter[None]] = field(default_factory=list)
    failing: bool = False  # until its next try, requests that reach the middleware fail

    def release(self) -> None:
        waiters, self.waiters = self.waiters, []
        for waiter in waiters:
            waiter.resolve(None)


class Deferrals:
    """Owns the deferred origins, and when each is tried again."""

    def __init__(self, context: CrawlContext, gate: Gate, tickets: Tickets, time: TimeSource) -> None:
        self._scrapy, self._stats = context.scrapy, context.crawler.stats
        self._gate, self._tickets, self._time = gate, tickets, time
        self._origins: dict[Origin | None, _Deferral] = {}
        self._any_failed = False
        context.crawler.signals.connect(self._on_idle, signals.spider_idle)

    def __contains__(self, origin: object) -> bool:
        return origin in self._origins

    async def wait(self, ticket: Ticket, origin: Origin, seconds: float) -> bool:
        """Keep the request until the next try, in ``seconds``. False if it is to fail instead."""
        if not ticket.can_go_back:  # its caller waits for it, so the spider would never be idle
            return False
        deferral = self._origins.setdefault(origin, _Deferral())
        self._stats.set_value("robots_rfc/deferred", len(self._origins))
        if not deferral.timer:
            deferral.timer = self._time.call_later(max(seconds, MIN_PAUSE), partial(self._retry, origin))
            self._gate.shut(origin, only_durable=deferral.failing)
        if deferral.failing:
            self._any_failed = True
            return False
        if self._gate.would_keep(ticket):
            raise Requeue
        deferral.waiters.append(waiter := Waiter[None]())
        self._scrapy.wake()  # to see whether the spider is idle now
        await ticket.wait_for_rules(waiter)
        return True

    def end(self, origin: Origin) -> None:
        """The site has answered."""
        if deferral := self._origins.pop(origin, None):
            self._stats.set_value("robots_rfc/deferred", len(self._origins))
            if deferral.timer:
                deferral.timer.cancel()
            self._gate.open(origin)
            deferral.release()

    def are_all_that_is_left(self) -> bool:
        scrapy = self._scrapy
        if not (self._origins and scrapy.spider_is_done and all(map(self._is_no_work, scrapy.in_downloader))):
            return False
        if not self._gate.in_effect:
            return not scrapy.has_queued_requests or self._tickets.jammed
        return all(self._keeps(backlog.origin, durable=backlog.durable) for backlog in self._gate.backlogs())

    def close(self) -> None:
        for deferral in self._origins.values():
            if deferral.timer:
                deferral.timer.cancel()

    def _is_no_work(self, request: Request) -> bool:
        if ticket := self._tickets.get(request):
            return ticket.is_waiting and ticket.can_go_back and self._keeps(ticket.origin, durable=False)
        return is_robots_fetch(request)

    def _keeps(self, origin: Origin | None, *, durable: bool) -> bool:
        return origin in self._origins and (durable or not self._origins[origin].failing)

    def _retry(self, origin: Origin) -> None:
        deferral = self._origins[origin]
        deferral.timer, deferral.failing = None, False
        self._gate.open(origin)
        deferral.release()

    def _on_idle(self) -> None:
        left = [backlog.durable for backlog in self._gate.backlogs()] if self._origins else []
        left += [self._scrapy.queue_is_durable for _ in self._tickets.waiting()]
        if not all(left):
            self._time.call_later(0, self._give_up)  # by then, other handlers may have found more work
            raise DontCloseSpider
        if left or self._any_failed:
            raise CloseSpider(FINISH_REASON)

    def _give_up(self) -> None:
        for origin, deferral in self._origins.items() if self.are_all_that_is_left() else ():
            assert origin
            deferral.failing = True
            self._gate.shut(origin, only_durable=True)
            deferral.release()
