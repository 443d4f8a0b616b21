"""Tells the scheduler's queue which sites to skip.

Only the middleware can tell whether a request must wait: it may be forbidden, exempt or in the HTTP cache. So the
queue gives out a site's requests until one does wait, and that one stands for the rest. It is held, it wakes the
engine when its turn comes, and the site's backlog stays in the scheduler meanwhile.

A request that is more urgent than all that wait is given out too, and passes them at the host's clock.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Protocol
from weakref import WeakSet, WeakValueDictionary

from scrapy import Request
from scrapy.crawler import Crawler

from ..crawl.context import CrawlContext
from ..crawl.outcomes import original_url
from ..crawl.runtime import Timer, TimeSource
from ..protocol.origins import Origin
from .backpressure import Backpressure
from .pacer import Pacer
from .tickets import Ticket

FOR_RULES = 8  # requests that wait for one robots.txt. Each may bring a route that it can be fetched by
MAX_IN_LINE = 16  # beyond this, the least urgent goes back to the scheduler
MIN_PAUSE = 0.05  # seconds

_by_crawler: "WeakValueDictionary[int, Gate]" = WeakValueDictionary()


class Queue(Protocol):
    """A scheduler's queue that asks the gate. The names are private, since the two classes are public."""

    _durable: bool  # it outlasts this run
    _shared: bool  # other workers take from it, and it outlasts one that is killed

    def _reconsider(self, host: str) -> bool:
        """The host may no longer have to wait. False if it was not being skipped."""

    def _backlogs(self) -> Iterator[tuple[Origin | None, int]]:
        """All its requests, counted by origin where that is known."""

    def _take_all(self, origin: Origin) -> list[Request]:
        """Remove the origin's requests, for a crawl that is closing."""


class Backlog(NamedTuple):
    origin: Origin | None
    size: int
    durable: bool


class Cache(Protocol):
    """What the order of requests must know of the cache of rules."""

    @property
    def capacity(self) -> int: ...
    def has(self, origin: Origin) -> bool: ...
    def hold_on(self, origin: Origin, copy: Any) -> object: ...


@dataclass(slots=True)
class _Line:
    """The requests that wait for one origin's rules, or for one host's turn."""

    priorities: Counter[float] = field(
        default_factory=Counter
    )  # as Redis has them, which rounds the largest
    returnable: list[Ticket] = field(
        default_factory=list
    )  # the scheduler would keep these for the same site


class Gate:
    """Owns the knowledge of who waits for what, and of the sites that are skipped with none of them waiting."""

    def __init__(
        self,
        context: CrawlContext,
        pacer: Pacer,
        cache: Cache,
        time: TimeSource,
        roomy: Callable[[], bool],
    ) -> None:
        self._context, self._pacer, self._cache, self._time = (
            context,
            pacer,
            cache,
            time,
        )
        self.is_roomy = roomy
        self.is_shared = False  # A worker that is killed loses what it has taken, so it takes as few as it can.
        self._unsaved: WeakSet[Request] = (
            WeakSet()
        )  # taken from memory, beside a queue that lasts
        self._queues: list[Queue] = []
        self._lines: dict[Origin | str, _Line] = {}
        self._just_taken: Counter[Origin] = (
            Counter()
        )  # in this turn of the reactor, so they have no ticket yet
        self._paused: dict[str, Timer] = {}  # hosts for which no request could be held
        self._shut: dict[Origin, bool] = {}  # True if only to durable queues
        self.backpressure = Backpressure(context.config.max_held)
        self.wake = context.scrapy.wake
        _by_crawler[id(context.crawler)] = self

    @staticmethod
    def of(crawler: Crawler) -> "Gate | None":
        """None if the middleware is off. Scrapy builds it before the scheduler."""
        gate = _by_crawler.get(id(crawler))
        return gate if gate and gate._context.crawler is crawler else None

    # For the queues.

    def attach(self, queue: Queue) -> None:
        self._queues.append(queue)
        self.is_shared = queue._shared

    def origin_of(self, request: Request) -> Origin | None:
        """The origin that it would wait for."""
        try:
            original = original_url(request)
            return (
                original and self._context.governing_url(original)
            ) or self._context.governing(request)
        except ValueError:  # for the middleware to report
            return None

    def admits(self, origin: Origin | None, priority: float, *, durable: bool) -> bool:
        """After a no, the queue is told when to reconsider the host."""
        if origin is None:
            return True
        if origin.host in self._paused or (
            origin in self._shut and (durable or not self._shut[origin])
        ):
            return False
        if (line := self._lines.get(origin.host)) and float(priority) <= max(
            line.priorities
        ):
            return False
        line, taken = self._lines.get(origin), self._just_taken.get(origin, 0)
        if not (line or taken):
            return True
        takes_few = self.is_shared and origin not in self.backpressure.ignored
        most = FOR_RULES if self.is_roomy() and not takes_few else 1
        if taken and (taken >= most or self.is_paced(origin)):
            return False
        return (
            not line
            or float(priority) > max(line.priorities)
            or line.priorities.total() + taken < most
        )

    def note_taken(
        self, request: Request, origin: Origin | None, *, durable: bool
    ) -> None:
        """The engine takes all that it has room for before any of them reaches the middleware."""
        if not durable and self._context.scrapy.queue_is_durable:
            self._unsaved.add(request)
        if origin and (self.is_paced(origin) or not self._cache.has(origin)):
            if not self._just_taken:
                self._time.call_later(0, self._end_turn)
            self._just_taken[origin] += 1

    def is_paced(self, origin: Origin) -> bool:
        return self._pacer.is_paced(origin.host)

    def is_shut(self, origin: Origin | None) -> bool:
        return origin in self._shut

    def room(self) -> float:
        """How many origins may take turns. The rest of the cache is for those whose last request is on its way."""
        return self._cache.capacity * 3 / 4

    def has_rules(self, origin: Origin | None) -> bool:
        """Or will have soon, with no further fetch."""
        return (
            not origin
            or self._cache.has(origin)
            or origin in self._lines
            or origin in self._just_taken
        )

    def hold_on(self, origin: Origin | None, copy: object) -> object:
        """What to keep so that an eviction costs the origin no fetch. ``copy`` is what this gave the last time."""
        return self._cache.hold_on(origin, copy) if origin and self.is_roomy() else None

    # For tickets and deferrals.

    @property
    def in_effect(self) -> bool:
        return bool(self._queues)

    def would_keep(self, ticket: Ticket) -> bool:
        """Whether the request, if it went back to the scheduler, would stay there while its site must wait."""
        return (
            self.in_effect
            and ticket.can_go_back
            and self.origin_of(ticket.request) == ticket.origin
        )

    def is_lasting(self, request: Request) -> bool:
        """Whether the next run would find the request, if it went back to the scheduler."""
        return self._context.scrapy.queue_is_durable and request not in self._unsaved

    def has_other_work(self) -> bool:
        """Whether the scheduler has requests for a site that need not wait."""
        if not self.in_effect:
            return self._context.scrapy.has_queued_requests
        origins = (backlog.origin for backlog in self.backlogs())
        return any(
            origin not in self._lines and origin not in self._shut for origin in origins
        )

    def take_unsaved(self, origin: Origin) -> list[Request]:
        return [
            request
            for queue in self._queues
            if not queue._durable
            for request in queue._take_all(origin)
        ]

    @contextmanager
    def waiting(self, ticket: Ticket, for_rules: bool) -> Iterator[None]:
        if not (self.in_effect and (origin := ticket.origin)):
            yield
            return
        key, priority = (
            origin if for_rules else origin.host,
            float(ticket.request.priority),
        )
        line = self._lines.get(key) or self._lines.setdefault(key, _Line())
        line.priorities[priority] += 1
        if self.would_keep(ticket) and not ticket.turn.granted:
            if len(line.returnable) >= (1 if self.is_shared else MAX_IN_LINE):
                _send_back(line)
            line.returnable.append(ticket)
        try:
            yield
        finally:
            if ticket in line.returnable:
                line.returnable.remove(ticket)
            line.priorities[priority] -= 1
            if not line.priorities[priority]:
                del line.priorities[priority]
            if not line.priorities:
                del self._lines[key]
            self._reconsider(origin.host)

    def relieve(self, ticket: Ticket) -> bool:
        """No more can be held. If it waits for a turn, a timer can stand for its host in its place."""
        line = self._lines.get(ticket.host)
        if not (line and ticket in line.returnable):
            return False
        _send_back(line)
        if ticket.host not in self._paused:
            pause = max(self._pacer.seconds_left(ticket.host), MIN_PAUSE)
            self._paused[ticket.host] = self._time.call_later(
                pause, partial(self._end_pause, ticket.host)
            )
        return True

    def shut(self, origin: Origin, *, only_durable: bool = False) -> None:
        self._shut[origin] = only_durable
        if only_durable:
            self._reconsider(origin.host)

    def open(self, origin: Origin) -> None:
        if self._shut.pop(origin, None) is not None:
            self._reconsider(origin.host)

    def backlogs(self) -> Iterator[Backlog]:
        return (
            Backlog(*counted, queue._durable)
            for queue in self._queues
            for counted in queue._backlogs()
        )

    def close(self) -> None:
        for timer in self._paused.values():
            timer.cancel()

    def _end_turn(self) -> None:
        taken, self._just_taken = self._just_taken, Counter()
        for origin in taken:
            self._reconsider(origin.host)

    def _end_pause(self, host: str) -> None:
        del self._paused[host]
        self._reconsider(host)

    def _reconsider(self, host: str) -> None:
        for queue in self._queues:
            if queue._reconsider(host):
                self.wake()


def _send_back(line: _Line) -> None:
    ticket = max(line.returnable, key=lambda ticket: ticket.turn.rank)
    line.returnable.remove(ticket)
    ticket.interrupt()
