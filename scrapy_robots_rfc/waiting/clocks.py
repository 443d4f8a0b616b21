"""One host's clock, and the requests that wait for it.

While a host has a delay:
- At most one request has its *turn*, and only that one is sent.
- The turn is granted only when nothing is on its way to the host, and the delay has passed since the last
  download *ended*. Whatever Scrapy does in between can then only widen the gap at the server.
- The turn is first granted before the other downloader middlewares run, so that they add cookies and the like
  at the last moment. That grant lapses if it is not taken up, since a middleware may itself be waiting for
  a download from this host. It lasts longer than the delay, since a middleware may also be fetching the page by
  itself. It is made *firm* just before sending, and a firm one does not lapse.
"""

import math
import threading
from collections import OrderedDict
from heapq import heappop, heappush
from itertools import count

from ..crawl.runtime import Timer, TimeSource, Waiter
from ..crawl.store import Lease

LAPSE = 1.0  # seconds beyond the delay

_CLOSED = -1  # in the place of a crawl's number
_arrivals = count()
_of_thread = threading.local()


class TurnedBack(Exception):
    """Something changed while the request was in its download slot. It has not been sent."""


class Turn:
    """One request's claim on a host's turn. It owns its rank and its lease, and knows the clock that it stands at."""

    __slots__ = ("clock", "from_component", "lease", "rank", "url")

    def __init__(
        self, priority: float, *, from_component: bool = False, url: str = ""
    ) -> None:
        self.url = url
        self.rank = (-priority, next(_arrivals))  # lower goes first
        self.from_component = from_component  # and not from the scheduler
        self.lease: Lease | None = None  # the same turn, among workers
        self.clock: HostClock | None = None

    @property
    def granted(self) -> bool:
        return self.clock is not None and self.clock.holder is self

    def join(self, clock: "HostClock") -> None:
        if clock is not self.clock:
            self.release()
            self.clock = clock
            clock.enter()

    def release(self) -> None:
        clock, self.clock = self.clock, None
        self.end_lease()
        if clock:
            clock.leave(self)

    def end_lease(self, rest: float = 0) -> None:
        lease, self.lease = self.lease, None
        if lease:
            lease.release(rest)


class HostClock:
    """Owns a host's delay, the end of its last download, who has its turn, and the pause that crawls share."""

    __slots__ = (
        "_claims",
        "_delays",
        "_downloads",
        "_due",
        "_lapses",
        "_paused_until",
        "_queue",
        "_time",
        "_timer",
        "delay",
        "holder",
        "last",
        "store_asked_at",
    )

    def __init__(self, time: TimeSource) -> None:
        self._time = time
        # By crawl and origin: when its rules were fetched, and their delay.
        self._delays: dict[tuple[int, str], tuple[float, float]] = {}
        self.delay = 0.0  # the longest of them
        self.last = -math.inf
        self._paused_until = -math.inf
        self.store_asked_at = -math.inf  # about other workers' pauses
        self.holder: Turn | None = None
        self._lapses = math.inf
        self._claims = self._downloads = 0
        self._queue: list[tuple[bool, tuple[float, int], int, Turn, Waiter[None]]] = []
        self._timer: Timer | None = None
        self._due = math.inf

    @property
    def pause_left(self) -> float:
        return max(self._paused_until - self._time.now(), 0)

    @property
    def paced(self) -> bool:
        """Whether requests need a turn."""
        return bool(self.delay)

    @property
    def seconds_left(self) -> float:
        """Until the next turn, at least."""
        last = self._time.now() if self.holder or self._downloads else self.last
        return max(last + self.delay - self._time.now(), 0)

    @property
    def forgettable(self) -> bool:
        """A host without a delay is kept for a moment too: its robots.txt may be about to give it one."""
        return not self._claims and self._time.now() > max(
            self.last + max(self.delay, LAPSE), self._paused_until
        )

    def delays_of(self, crawl: int) -> dict[str, float]:
        return {
            origin: delay
            for (owner, origin), (_, delay) in self._delays.items()
            if owner == crawl
        }

    def set_delay(
        self, origin: str, delay: float, fetched: float, crawl: int = 0
    ) -> None:
        """Only newer rules shorten a delay. The same rules may ask more of one of our names than of another."""
        if inherited := self._delays.pop((_CLOSED, origin), None):
            self._delays[crawl, origin] = (-math.inf, inherited[1])
        known_since, known = self._delays.get((crawl, origin), (-math.inf, 0))
        if (fetched > known_since and (delay or known)) or delay > known:
            self._delays[crawl, origin] = (max(fetched, known_since), delay)
            self._note_delays()

    def forget(self, crawl: int, *, was_last: bool) -> None:
        """A crawl has closed. Its delays bind the running ones until they have read the rules, but no later one."""
        if was_last:
            self._paused_until, self._delays = -math.inf, {}
            self._note_delays()
        for key in [key for key in self._delays if key[0] == crawl]:
            self._delays[_CLOSED, key[1]] = self._delays.pop(key)

    def pause(self, seconds: float) -> None:
        """Only a note for other crawls. Each keeps to it by itself, in ``backoff.py``."""
        self._paused_until = max(self._paused_until, self._time.now() + seconds)

    def contacted(self, when: float) -> None:
        self.last = max(self.last, when)

    def enter(self) -> None:
        self._claims += 1

    def leave(self, turn: Turn) -> None:
        self._claims -= 1
        if self.holder is turn:
            self.holder = None
        self._advance()

    def ask(self, turn: Turn, *, firm: bool) -> Waiter[None]:
        """The waiter is already done if the turn is to be had at once."""
        waiter: Waiter[None] = Waiter()
        if (
            self.holder is turn and self._rested_at() <= self._time.now()
        ):  # the delay may have grown meanwhile
            self._grant(turn, waiter, firm=firm)
        else:
            if self.holder is turn:
                self.holder = None
                turn.end_lease()  # or the next one here would wait for it, and it for the next one
            # It may be the download that a middleware is waiting for, and with it every request in the queue.
            awaited = (
                turn.from_component
                and self.holder is not None
                and self._lapses < math.inf
            )
            rank = (-math.inf, turn.rank[1]) if awaited else turn.rank
            heappush(self._queue, (not firm, rank, id(waiter), turn, waiter))
            if awaited and self.holder and self.holder.url == turn.url:
                self.holder.release()  # A middleware downloads the page in its request's place, as scrapy-poet does.
        self._advance()
        return waiter

    def begin_download(self) -> None:
        self._downloads += 1

    def end_download(self) -> None:
        self._downloads -= 1

    def _note_delays(self) -> None:
        self.delay = max((delay for _, delay in self._delays.values()), default=0)
        self._advance()

    def _grant(self, turn: Turn, waiter: Waiter[None], *, firm: bool) -> None:
        if self.holder and self.holder is not turn:
            self.holder.end_lease()
        self.holder = turn
        self._lapses = math.inf if firm else self._time.now() + self.delay + LAPSE
        waiter.resolve(None)

    def _advance(self) -> None:
        """Grant the turn if it is due, and set the one timer for when it next will be."""
        while self._queue and self._queue[0][-1].done:
            heappop(self._queue)
        while (
            self._queue and not self.paced
        ):  # The delay has gone, so nobody needs a turn.
            heappop(self._queue)[-1].resolve(None)
        if self._queue and self.delay and self._free_at() <= self._time.now():
            lapsing, _, _, turn, waiter = heappop(self._queue)
            self._grant(turn, waiter, firm=not lapsing)
        due = self._free_at() if self._queue else math.inf
        if due != self._due:
            self._due = due
            if self._timer:
                self._timer.cancel()
            self._timer = (
                self._time.call_later(max(due - self._time.now(), 0), self._ring)
                if due < math.inf
                else None
            )

    def _rested_at(self) -> float:
        return math.inf if self._downloads and self.delay else self.last + self.delay

    def _free_at(self) -> float:
        return max(
            self._rested_at(), self._lapses if self.holder and self.delay else -math.inf
        )

    def _ring(self) -> None:
        self._due, self._timer = math.inf, None
        self._advance()


class Clocks:
    """Owns the clocks of some crawls. They are kept apart from any cache of rules, and none goes while it matters."""

    def __init__(self, time: TimeSource) -> None:
        self._time = time
        self._crawls: dict[int, int] = {}  # with how many clocks each would keep
        self.by_host: OrderedDict[str, HostClock] = OrderedDict()

    @classmethod
    def shared(cls) -> "Clocks":
        """Those of every crawl in the process. A thread with an event loop of its own cannot share timers."""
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
        if clock is None:
            self._forget_some()
            clock = self.by_host[host] = HostClock(self._time)
        self.by_host.move_to_end(host)
        return clock

    def _forget_some(self) -> None:
        """Two for each new one, so that the table shrinks again after a time when none could go."""
        for _ in range(2):
            if len(self.by_host) >= max(self._crawls.values(), default=1):
                host, clock = self.by_host.popitem(last=False)
                if not clock.forgettable:
                    self.by_host[host] = clock
