"""A host's clock, which keeps its requests a Crawl-delay apart.

While a host has a delay, at most one request has its *turn*, and only that one is sent.
The turn is granted when nothing is on its way to the host, and the delay has passed
since the last download *ended*. Whatever Scrapy does in between can then only widen the
gap that the server sees.

A request asks for the turn twice. It first asks before the other downloader middlewares
run, so that they add cookies and the like at the last moment. That grant *lapses* after
a while, since one of those middlewares may itself wait for a download from this host.
It lasts longer than the delay, since a middleware may also be fetching the page by
itself. The request asks again just before it is sent. That grant is *firm*, and does
not lapse.
"""

import math
import threading
from collections import OrderedDict
from heapq import heappop, heappush
from itertools import count
from typing import TYPE_CHECKING, NamedTuple

from ..crawl.timing import Timer, TimeSource
from ..crawl.waiters import Waiter

if TYPE_CHECKING:
    from ..stores.lease import Lease

# A grant that is not firm lapses this many seconds after the host's delay would end.
LAPSE = 1.0

# This stands in for the number of a crawl that has closed.
_CLOSED_CRAWL = -1
_arrivals = count()
_of_thread = threading.local()


class TurnedBack(Exception):
    """Something changed while the request was in its download slot. It was not sent."""


class Turn:
    """One request's claim on its host's turn."""

    __slots__ = (
        "asked_at",
        "at_gateway",
        "began_at",
        "clock",
        "downloads_from",
        "from_component",
        "lease",
        "number",
        "priority",
        "redirects",
        "url",
    )

    def __init__(
        self,
        priority: float,
        url: str = "",
        from_component: bool = False,
        redirects: int = 0,
    ) -> None:
        self.priority = priority
        # This is empty unless the turn is for a page of the host.
        self.url = url
        # So many redirects have led to the request.
        self.redirects = redirects
        # A middleware or a pipeline is downloading the request by itself.
        self.from_component = from_component
        # No other request has this number, and a later one has a higher number.
        self.number = next(_arrivals)
        self.clock: HostClock | None = None
        # Where workers share a store, this is the same turn among all of them.
        self.lease: Lease | None = None
        # The pacer sets these two for the time of a download. They are the clock that
        # counts the download, and the request's claim on its gateway's turn.
        self.downloads_from: HostClock | None = None
        self.at_gateway: Turn | None = None
        # The pacer notes when the request asked for the turn, and when it went on.
        self.asked_at = math.inf
        self.began_at = math.inf

    @property
    def rank(self) -> tuple[float, int]:
        """The request with the lowest rank goes first."""
        return -self.priority, self.number

    @property
    def granted(self) -> bool:
        return self.clock is not None and self.clock.holder is self

    def join(self, clock: "HostClock") -> None:
        """The clock is not forgotten from now until ``release``."""
        if clock is self.clock:
            return
        if self.clock:
            self.release()
        self.clock = clock
        clock.claims += 1

    def release(self) -> None:
        """Give up the turn, or the claim on it."""
        self.end_lease()
        clock = self.clock
        if clock:
            self.clock = None
            clock.leave(self)

    def end_lease(self, blocked_for: float = 0) -> None:
        """No worker gets the turn for the next ``blocked_for`` seconds."""
        if self.lease:
            self.lease.release(blocked_for)
            self.lease = None


class _Place(NamedTuple):
    """A place in the line for a turn. Requests that are about to be sent come first."""

    may_lapse: bool
    rank: tuple[float, int]
    # One request can have two places, of which the earlier has been called off.
    tie_breaker: int
    turn: Turn
    waiter: Waiter[None]


class _Delay(NamedTuple):
    """One origin's delay, and when the rules that ask for it were fetched."""

    fetched: float
    seconds: float


_NO_DELAY = _Delay(-math.inf, 0)


class HostClock:
    """Owns a host's delay, the end of its last download, and the line for its turn."""

    __slots__ = (
        "_delays",
        "_lapses_at",
        "_line",
        "_paused_until",
        "_time",
        "_timer",
        "_timer_due",
        "claims",
        "delay",
        "downloads",
        "holder",
        "host",
        "last_contact",
        "store_asked_at",
    )

    def __init__(self, time: TimeSource, host: str = "") -> None:
        self._time = time
        self.host = host
        # Each crawl may have a delay for each of the host's origins. The longest holds.
        self._delays: dict[tuple[int, str], _Delay] = {}
        self.delay = 0.0
        self.last_contact = -math.inf
        # How many requests have joined the clock, and how many are on their way.
        self.claims = 0
        self.downloads = 0
        self.holder: Turn | None = None
        self._lapses_at = math.inf
        self._line: list[_Place] = []
        self._timer: Timer | None = None
        self._timer_due = math.inf
        # These two are for ``shared_pauses.py``.
        self._paused_until = -math.inf
        self.store_asked_at = -math.inf

    @property
    def seconds_left(self) -> float:
        """The least number of seconds until the next turn."""
        if self.holder or self.downloads:
            return self.delay
        return max(self.last_contact + self.delay - self._time.now(), 0)

    @property
    def forgettable(self) -> bool:
        """Whether a new clock for this host would do just the same."""
        # A host without a delay is kept for a moment too, since its robots.txt may be
        # about to give it one.
        matters_until = self.last_contact + max(self.delay, LAPSE)
        matters_until = max(matters_until, self._paused_until)
        return not self.claims and self._time.now() > matters_until

    # The delay.

    def delays_of(self, crawl: int) -> dict[str, float]:
        """Return the delays that one crawl has set, by the origin's name."""
        return {
            origin: delay.seconds
            for (owner, origin), delay in self._delays.items()
            if owner == crawl
        }

    def set_delay(
        self, origin: str, delay: float, fetched: float, crawl: int = 0
    ) -> None:
        """Only newer rules shorten a delay.

        The same rules may lengthen it, since they can ask more of one of the crawler's
        names than of another.
        """
        inherited = self._delays.pop((_CLOSED_CRAWL, origin), None)
        if inherited:
            self._delays[crawl, origin] = _Delay(-math.inf, inherited.seconds)
        known = self._delays.get((crawl, origin), _NO_DELAY)
        if not (delay or known.seconds):
            return
        if fetched > known.fetched or delay > known.seconds:
            self._delays[crawl, origin] = _Delay(max(fetched, known.fetched), delay)
            self._apply_delays()

    def forget(self, crawl: int, *, was_last: bool) -> None:
        """A crawl has closed.

        Its delays bind the crawls that are still running, until those have read the
        rules themselves. They do not bind a crawl that starts after all have closed.
        """
        if was_last:
            self._paused_until = -math.inf
            self._delays = {}
            self._apply_delays()
        for origin in self.delays_of(crawl):
            self._delays[_CLOSED_CRAWL, origin] = self._delays.pop((crawl, origin))

    def contacted(self, when: float) -> None:
        if when > self.last_contact:
            self.last_contact = when

    # The pause after a 429. The clock only carries the news to other crawls.

    @property
    def pause_left(self) -> float:
        if self._paused_until == -math.inf:
            return 0
        return max(self._paused_until - self._time.now(), 0)

    def pause(self, seconds: float) -> None:
        self._paused_until = max(self._paused_until, self._time.now() + seconds)

    # The turn.

    def ask(self, turn: Turn, *, firm: bool) -> Waiter[None]:
        """Ask for the turn. The result is done already if the turn is free now."""
        waiter: Waiter[None] = Waiter()
        if self.holder is not turn:
            self._join_line(turn, waiter, firm=firm)
        elif self._delay_ends_at() <= self._time.now():
            self._grant(turn, waiter, firm=firm)
        else:
            # The delay has grown since the first grant. The lease goes too, or the next
            # request here would wait for this lease while this request waits for it.
            self.holder = None
            turn.end_lease()
            self._join_line(turn, waiter, firm=firm)
        self._advance()
        return waiter

    def leave(self, turn: Turn) -> None:
        self.claims -= 1
        if self.holder is turn:
            self.holder = None
        if self._line or self._timer:
            self._advance()

    def _join_line(self, turn: Turn, waiter: Waiter[None], *, firm: bool) -> None:
        holder = self.holder
        holder_is_with_middlewares = holder is not None and self._lapses_at < math.inf
        # One of those middlewares may be waiting for this very download. The whole line
        # then waits for it, so it goes first.
        may_be_awaited = turn.from_component and holder_is_with_middlewares
        rank = turn.rank
        if may_be_awaited:
            rank = (-math.inf, turn.number)
        heappush(self._line, _Place(not firm, rank, id(waiter), turn, waiter))
        if may_be_awaited and holder and holder.url == turn.url:
            # The middleware downloads the page in the holder's place, as scrapy-poet's
            # does. So the holder will not need its turn.
            holder.release()

    def _grant(self, turn: Turn, waiter: Waiter[None], *, firm: bool) -> None:
        if self.holder and self.holder is not turn:
            self.holder.end_lease()
        self.holder = turn
        if firm:
            self._lapses_at = math.inf
        else:
            self._lapses_at = self._time.now() + self.delay + LAPSE
        waiter.resolve(None)

    def _apply_delays(self) -> None:
        self.delay = max((each.seconds for each in self._delays.values()), default=0)
        self._advance()

    def _advance(self) -> None:
        """Grant the turn if it is due. This is where every wait for a turn ends."""
        line = self._line
        # Some of those in line have stopped waiting.
        while line and line[0].waiter.done:
            heappop(line)
        # If the delay has gone, nobody needs a turn.
        while line and not self.delay:
            heappop(line).waiter.resolve(None)
        if line and self._free_at() <= self._time.now():
            first = heappop(line)
            self._grant(first.turn, first.waiter, firm=not first.may_lapse)
        if line:
            self._set_timer(self._free_at())
        else:
            self._set_timer(math.inf)

    def _delay_ends_at(self) -> float:
        if self.downloads and self.delay:
            return math.inf
        return self.last_contact + self.delay

    def _free_at(self) -> float:
        if self.holder:
            return max(self._delay_ends_at(), self._lapses_at)
        return self._delay_ends_at()

    def _set_timer(self, due: float) -> None:
        if due == self._timer_due:
            return
        self._timer_due = due
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if due < math.inf:
            seconds = max(due - self._time.now(), 0)
            self._timer = self._time.call_later(seconds, self._ring)

    def _ring(self) -> None:
        self._timer = None
        self._timer_due = math.inf
        self._advance()


class Clocks:
    """Owns the hosts' clocks.

    They are kept apart from the cache of rules, so that no eviction resets a delay.
    """

    def __init__(self, time: TimeSource) -> None:
        self._time = time
        # The crawls that are running, each with the number of clocks it would keep.
        self._crawls: dict[int, int] = {}
        self.by_host: OrderedDict[str, HostClock] = OrderedDict()

    @classmethod
    def shared(cls) -> "Clocks":
        """Return the clocks that all crawls in this thread keep to.

        Another thread has another event loop, and so cannot share their timers.
        """
        clocks: Clocks = vars(_of_thread).setdefault("clocks", cls(TimeSource()))
        return clocks

    def join(self, crawl: int, size: int) -> None:
        self._crawls[crawl] = size

    def leave(self, crawl: int) -> None:
        self._crawls.pop(crawl, None)
        for clock in self.by_host.values():
            clock.forget(crawl, was_last=not self._crawls)

    def of(self, host: str) -> HostClock:
        clock = self.by_host.get(host)
        if clock is not None:
            self.by_host.move_to_end(host)
            return clock
        # Two are tried for each new one, so that the table shrinks again after a time
        # in which none could be forgotten.
        self._forget_oldest()
        self._forget_oldest()
        clock = HostClock(self._time, host)
        self.by_host[host] = clock
        return clock

    def _forget_oldest(self) -> None:
        if len(self.by_host) < max(self._crawls.values(), default=1):
            return
        host, clock = self.by_host.popitem(last=False)
        if not clock.forgettable:
            self.by_host[host] = clock
