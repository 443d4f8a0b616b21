"""The requests that wait for a site in trouble.

While the site's time runs, the first few of its requests are held, and the gate leaves the others in the scheduler.
When its next try is due, the held ones are let go, and make that try. Once its time is up, they go back to the
scheduler too, and the gate lets them out again for each further try. A request that our queues would not keep fails
then instead. ``giving_up.py`` decides when the others do.
"""

import math
from collections.abc import Callable, Iterator
from enum import Enum, auto
from itertools import chain

from ..crawl.context import CrawlContext
from ..crawl.runtime import Timer, TimeSource, Waiter
from ..crawl.trouble import DEAD_TIME, Trouble
from ..protocol.origins import Origin
from .gate import MIN_PAUSE, Gate
from .tickets import Requeue, Ticket

STOP_GRACE = (
    5.0  # seconds for which a stop waits for the tries that its media downloads need
)


class Fate(Enum):
    """What becomes of the requests of a site that is given up."""

    LASTING_ONES_STAY = auto()
    ALL_FAIL = auto()


class Deferral:
    """Owns the requests that wait for one site's robots.txt to come back, and the timer for its next try."""

    for_rules = True
    stops_site = True  # Otherwise only the requests that take one proxy wait.

    def __init__(self, deferrals: "Deferrals", trouble: Trouble) -> None:
        self.trouble = trouble
        self.origins: set[Origin] = set()  # of the requests that have waited
        self.waiters: dict[Ticket, Waiter[None]] = {}
        self._deferrals = deferrals
        self._gate = deferrals.gate
        self._timer: Timer | None = None
        self.was_given_up = False
        self._sent_back = False
        self._given_up = (-math.inf, Fate.ALL_FAIL)  # after which failure

    @property
    def seconds_left(self) -> float:
        """Until a request may go on."""
        return self.trouble.seconds_left

    @property
    def is_decided(self) -> bool:
        """Its time is up, and no try is under way."""
        return self.trouble.time_is_up and self.trouble.seconds_left > 0

    @property
    def fate(self) -> Fate | None:
        """None unless it is given up. Each later try takes that back, since the crawl has evidently gone on."""
        failed_at, fate = self._given_up
        return fate if failed_at == self.trouble.failed_at else None

    async def wait(self, ticket: Ticket, origin: Origin) -> bool:
        """Keep the request until something changes. False if it is to fail instead."""
        self.origins.add(origin)
        if self._fails(ticket):
            return False
        if self._goes_back(ticket):
            self._sent_back = True
            self._update()
            raise Requeue
        waiter = self.waiters[ticket] = Waiter[None]()
        self._update()
        ticket.turn.release()
        try:
            await ticket.wait(
                waiter, for_rules=self.for_rules, for_site=self.stops_site
            )
        finally:
            del self.waiters[ticket]
        return True

    def release(self) -> None:
        """Something has changed, so those that wait look again. The most urgent looks first."""
        self._update()
        for ticket in self._those_to_release():
            self.waiters[ticket].resolve(None)

    def give_up(self, fate: Fate) -> None:
        self._given_up = (self.trouble.failed_at, fate)
        self.was_given_up = True
        self.release()

    def end(self) -> None:
        self._cancel_timer()
        for origin in self.origins:
            self._gate.backpressure.ignored.discard(origin)
            self._gate.open(origin)
        self.origins.clear()
        self.release()

    def delays_stop(self, ticket: Ticket) -> bool:
        """Whether the crawl is closing, and this is a download that would keep it open for too long."""
        closing_for = self._deferrals.closing_for
        if closing_for is None or ticket.from_scheduler:
            return False
        pause = self.trouble.seconds_left
        return pause > 0 and min(closing_for, self.trouble.age) + pause > STOP_GRACE

    def _those_to_release(self) -> list[Ticket]:
        return sorted(self.waiters, key=lambda ticket: ticket.turn.rank)

    def _fails(self, ticket: Ticket) -> bool:
        if self.delays_stop(ticket):
            return True
        if not self.is_decided:
            return False
        if not (self.trouble.keeps_requests and self._gate.would_keep(ticket)):
            return True
        if self.fate is Fate.LASTING_ONES_STAY:
            return not self._gate.is_lasting(ticket.request)
        # Requests that wait for one proxy stay in memory, and must not fill it.
        return self.fate is Fate.ALL_FAIL or not (
            self.stops_site or self._gate.is_roomy()
        )

    def _goes_back(self, ticket: Ticket) -> bool:
        if not self._gate.would_keep(ticket):
            return False
        if not self.stops_site:
            return self.fate is not None and self.is_decided
        return self.is_decided or self._gate.is_shared or not self._gate.is_roomy()

    def _update(self) -> None:
        """Set the timer, and tell the gate whether the site's requests are to stay in the scheduler."""
        self._cancel_timer()
        seconds, trouble = self.seconds_left, self.trouble
        if self.origins and (seconds or self.waiters) and seconds < math.inf:
            # A try can become due just as a request begins to wait for it, so there is a timer even then.
            self._timer = self._deferrals.time.call_later(
                seconds or MIN_PAUSE, self.release
            )
        all_fail = self.is_decided and (
            self.fate is Fate.ALL_FAIL or not trouble.keeps_requests
        )
        for origin in self.origins:
            if seconds > 0 and self._sent_back and not all_fail:
                self._gate.shut(
                    origin, only_durable=self.is_decided and self.fate is not None
                )
            else:
                self._gate.open(origin)
            if trouble.time_is_up or trouble.age >= DEAD_TIME:
                self._gate.backpressure.ignored.add(origin)
        if self.origins and trouble.time_is_up:
            self._deferrals.on_time_up()

    def _cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None


class Deferrals:
    """Owns the table of all deferrals: those for a robots.txt, and those that ``backoff.py`` adds for pages."""

    def __init__(self, context: CrawlContext, gate: Gate, time: TimeSource) -> None:
        self.gate = gate
        self.time = time
        self.on_time_up: Callable[[], None] = lambda: None
        self._stats = context.crawler.stats
        self._by_origin: dict[Origin, Deferral] = {}
        self._of_pages: dict[str, list[Deferral]] = {}  # by host
        self._closing_since: float | None = None

    def __iter__(self) -> Iterator[Deferral]:
        return chain(self._by_origin.values(), *self._of_pages.values())

    @property
    def closing_for(self) -> float | None:
        return (
            None
            if self._closing_since is None
            else self.time.now() - self._closing_since
        )

    def is_too_long_for_stop(self, seconds: float) -> bool:
        """Whether the crawl is closing, and does not wait for that long."""
        return self._closing_since is not None and seconds > STOP_GRACE

    def of(self, origin: Origin | None) -> Deferral | None:
        """The one that keeps all of the origin's requests waiting."""
        if origin is None:
            return None
        of_pages = (
            deferral
            for deferral in self._of_pages.get(origin.host, ())
            if origin in deferral.origins
        )
        pause = next(
            (deferral for deferral in of_pages if deferral.stops_site or deferral.fate),
            None,
        )
        # A pause that is over gets no probe for as long as robots.txt cannot be read.
        return (
            pause
            if pause and pause.trouble.seconds_left
            else self._by_origin.get(origin) or pause
        )

    def concerning(self, origin: Origin | None) -> Deferral | None:
        """As ``of``, or else one that only some of the origin's requests have waited for."""
        of_pages = self._of_pages.get(origin.host, ()) if origin else ()
        return self.of(origin) or next(
            (deferral for deferral in of_pages if origin in deferral.origins), None
        )

    def is_pausing(self, host: str) -> bool:
        return any(deferral.origins for deferral in self._of_pages.get(host, ()))

    def holding(self, ticket: Ticket) -> Deferral | None:
        """The one that the request waits for, or is making a try for."""
        of_pages = (
            deferral
            for deferral in self._of_pages.get(ticket.host, ())
            if ticket in deferral.waiters
        )
        return next(of_pages, None) or self.of(ticket.origin)

    async def wait_for_robots_txt(
        self, ticket: Ticket, origin: Origin, trouble: Trouble
    ) -> bool:
        """As ``Deferral.wait``."""
        if trouble.time_is_up and not trouble.keeps_requests:
            self.end(origin)
            return False
        if (
            origin not in self._by_origin
            or self._by_origin[origin].trouble is not trouble
        ):
            self.end(origin)
            self._by_origin[origin] = Deferral(self, trouble)
            self._count()
        return await self._by_origin[origin].wait(ticket, origin)

    def end(self, origin: Origin) -> None:
        """Nothing waits for the origin's robots.txt any more."""
        if deferral := self._by_origin.pop(origin, None):
            self._count()
            deferral.end()

    def add(self, host: str, deferral: Deferral) -> None:
        self._of_pages.setdefault(host, []).append(deferral)

    def remove(self, host: str, deferral: Deferral) -> None:
        self._of_pages[host].remove(deferral)
        if not self._of_pages[host]:
            del self._of_pages[host]
        deferral.end()

    def pauses(self) -> Iterator[tuple[str, float]]:
        """Each host whose pages have asked us to stay away, and until when."""
        for host, deferrals in self._of_pages.items():
            for deferral in deferrals:
                if deferral.stops_site and not deferral.trouble.asks_too_much:
                    yield host, deferral.trouble.not_before

    def note_closing(self) -> None:
        """A stop does not sit out a pause."""
        if self._closing_since is None:
            self._closing_since = self.time.now()
        for deferral in self:
            if any(map(deferral.delays_stop, deferral.waiters)):
                deferral.release()

    def close(self) -> None:
        for deferral in self:
            deferral.end()

    def _count(self) -> None:
        self._stats.set_value("robots_rfc/deferred", len(self._by_origin))
