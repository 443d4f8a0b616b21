"""The requests that wait for one site in trouble.

While the site's time runs (see ``crawl/trouble.py``), the first few of its requests are
held, and the others stay in the scheduler. When the next try is due, the held requests
are released, and make that try. Once the site's time is up, they go back to the
scheduler too, and our queue lets them out again for each further try. A request that
our queue would not keep fails then instead. ``scheduler/outages.py`` decides when the
others are given up. ``Deferral.wait`` decides like this:

    The site                    A request that our queue can keep    Any other
    has time left               is held, or else goes back           is held
    is out of time, and dead    fails                                fails
    is out of time, in outage   goes back to the scheduler           fails
    is given up                 goes back if lasting ones stay       fails

While the site has time left, a request goes back if there is no spare room to hold it,
or if the queue is shared with other workers.

A queue is *durable* if it outlasts this run, as JOBDIR's does. A request is *lasting*
if it would be put in such a queue, which one that cannot be serialised is not.
"""

import math
from enum import Enum, auto
from typing import TYPE_CHECKING

from ..crawl.timing import Timer
from ..crawl.trouble import DEAD_TIME, Trouble
from ..crawl.waiters import Waiter
from ..protocol.origins import Origin
from .request_state import RequestState, Requeue

if TYPE_CHECKING:
    from .deferrals import Deferrals

_SHORTEST_TIMER = 0.05  # seconds


class Fate(Enum):
    """What becomes of the requests of a site that is given up."""

    # Those in JOBDIR or Redis stay there for the next run, and the others fail.
    LASTING_ONES_STAY = auto()
    ALL_FAIL = auto()


class Skipping(Enum):
    """Which of the scheduler's queues are to keep a site's requests for now."""

    NONE = auto()
    DURABLE_ONES = auto()
    ALL = auto()


class Deferral:
    """Owns the requests that wait for one site, and the timer for its next try.

    This class waits for a robots.txt to come back. Its subclass ``Pause`` waits for a
    host to stop refusing pages.
    """

    for_rules = True
    # If this is False, only the requests that take one particular proxy wait.
    stops_site = True

    def __init__(self, deferrals: "Deferrals", trouble: Trouble) -> None:
        self.trouble = trouble
        self.waiters: dict[RequestState, Waiter[None]] = {}
        # The origins of all requests that have waited here.
        self.origins: set[Origin] = set()
        self.skipping = Skipping.NONE
        # The trouble has lasted so long that nothing else should wait for its end.
        self.is_lingering = False
        self.was_given_up = False
        self._deferrals = deferrals
        self._queues = deferrals.queues
        self._timer: Timer | None = None
        self._has_sent_back = False
        self._fate = Fate.ALL_FAIL
        # The time of the failed try after which the site was given up.
        self._given_up_after = -math.inf

    @property
    def seconds_left(self) -> float:
        """The seconds until a request may go on."""
        return self.trouble.seconds_to_next_try

    @property
    def is_out_of_time(self) -> bool:
        """Whether the site's time is up, and its next try is not due yet."""
        return self.trouble.time_is_up and self.trouble.seconds_to_next_try > 0

    @property
    def fate(self) -> Fate | None:
        """None unless the site is given up.

        A later try takes that back, since the crawl has evidently gone on.
        """
        if self._given_up_after == self.trouble.failed_at:
            return self._fate
        return None

    async def wait(self, page: RequestState, origin: Origin) -> bool:
        """Hold the request until something changes, or raise Requeue.

        Return False if the request is to fail instead.
        """
        self.origins.add(origin)
        if self._must_fail(page):
            return False
        if self._must_go_back(page):
            self._has_sent_back = True
            self._update()
            raise Requeue
        waiter: Waiter[None] = Waiter()
        self.waiters[page] = waiter
        self._update()
        page.turn.release()
        try:
            await page.wait(waiter, for_rules=self.for_rules, for_site=self.stops_site)
        finally:
            del self.waiters[page]
        return True

    def release(self) -> None:
        """End the waits, so that the requests look again at what has changed."""
        self._update()
        for page in self._those_to_release():
            self.waiters[page].resolve(None)

    def give_up(self, fate: Fate) -> None:
        self._fate = fate
        self._given_up_after = self.trouble.failed_at
        self.was_given_up = True
        self.release()

    def end(self) -> None:
        """The trouble is over, or nothing waits for its end any more."""
        origins = self.origins
        self.origins = set()
        for origin in origins:
            self._queues.reconsider(origin.host)
        self.release()

    def delays_stop(self, page: RequestState) -> bool:
        """Whether the crawl is closing, and this download would keep it open too long.

        A request from the scheduler never does, since it goes back there.
        """
        pause = self.trouble.seconds_to_next_try
        if page.from_scheduler or not pause:
            return False
        return self._deferrals.is_too_long_for_stop(pause, waited=self.trouble.age)

    def _those_to_release(self) -> list[RequestState]:
        """The most urgent comes first."""
        return sorted(self.waiters, key=lambda page: page.turn.rank)

    def _must_fail(self, page: RequestState) -> bool:
        """These are the cells "fails" of the table at the top of this module."""
        if self.delays_stop(page):
            return True
        if not self.is_out_of_time:
            return False
        if not self.trouble.keeps_requests or not self._queues.would_keep(page):
            return True
        if self.fate is Fate.LASTING_ONES_STAY:
            return not self._queues.is_lasting(page.request)
        if self.fate is Fate.ALL_FAIL:
            return True
        # Requests that wait for one proxy stay in memory, and must not fill it.
        return not self.stops_site and not self._deferrals.active.has_spare_room

    def _must_go_back(self, page: RequestState) -> bool:
        """Whether a request that does not fail is to wait in the scheduler."""
        if not self._queues.would_keep(page):
            return False
        if not self.stops_site:
            return self.fate is not None and self.is_out_of_time
        # A worker that is killed loses what it has taken from a shared queue.
        if self.is_out_of_time or self._queues.is_shared:
            return True
        return not self._deferrals.active.has_spare_room

    def _update(self) -> None:
        """Set the timer, and decide whether the scheduler keeps the site's requests."""
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if not self.origins:
            return
        seconds = self.seconds_left
        # A try can become due just as a request begins to wait for it. So there is a
        # timer even if no time is left.
        if (seconds or self.waiters) and seconds < math.inf:
            time = self._deferrals.time
            self._timer = time.call_later(seconds or _SHORTEST_TIMER, self.release)
        self.skipping = self._skipping(seconds)
        if self.skipping is not Skipping.ALL:
            for origin in self.origins:
                self._queues.reconsider(origin.host)
        if self.trouble.time_is_up or self.trouble.age >= DEAD_TIME:
            self.is_lingering = True
        if self.trouble.time_is_up:
            self._deferrals.on_time_up()

    def _skipping(self, seconds_left: float) -> Skipping:
        """The queues keep the site's requests whenever those would only go back."""
        # Until a request has gone back, those that are held keep the others out.
        if not (seconds_left and self._has_sent_back):
            return Skipping.NONE
        if not self.is_out_of_time:
            return Skipping.ALL
        # Requests that are to fail must first come out of the scheduler.
        if self.fate is Fate.ALL_FAIL or not self.trouble.keeps_requests:
            return Skipping.NONE
        if self.fate is Fate.LASTING_ONES_STAY:
            return Skipping.DURABLE_ONES
        return Skipping.ALL
