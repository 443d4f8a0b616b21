"""Tells our queues which sites to skip.

Only the middleware can tell whether a request must wait, since it may be forbidden,
exempt or in the HTTP cache. So a queue gives out a site's requests until one of them
does wait, or FOR_RULES of them if they wait for robots.txt. Those are held, and the
rest of the site's requests stay in the scheduler. When a wait ends, the queue is told
to reconsider the site.

A request that is more urgent than all that wait is given out too, and overtakes them.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Protocol
from weakref import WeakValueDictionary

from scrapy import Request
from scrapy.crawler import Crawler

from ..crawl.context import CrawlContext
from ..crawl.timing import Timer
from ..protocol.origins import Origin
from ..throttle.deferral import Skipping
from ..throttle.deferrals import Deferrals
from ..throttle.pacer import Pacer
from ..throttle.request_state import RequestState
from .backpressure import Backpressure
from .queues import SchedulerQueues
from .samples import Samples

# So many requests may wait for one robots.txt. More than one is useful, since each may
# bring another proxy or login with which the file can be fetched.
FOR_RULES = 8
# If more than this many wait for one thing, the least urgent goes back.
MAX_IN_LINE = 16

_SHORTEST_SKIP = 0.05  # seconds

_by_crawler: "WeakValueDictionary[int, SiteFilter]" = WeakValueDictionary()


class Cache(Protocol):
    """What the order of requests must know of ``robotstxt/memory.py``."""

    @property
    def capacity(self) -> int: ...
    def has(self, origin: Origin) -> bool: ...
    def hold_on(self, origin: Origin, copy: Any, /) -> object: ...


class _Line:
    """The requests that wait for one origin's rules, or for one host's turn."""

    __slots__ = ("priorities", "returnable")

    def __init__(self) -> None:
        # These are floats as in Redis, so that very large ones are rounded alike.
        self.priorities: dict[float, int] = {}
        # The requests that could just as well wait in the scheduler.
        self.returnable: list[RequestState] = []

    @property
    def size(self) -> int:
        return sum(self.priorities.values())

    def is_overtaken_by(self, priority: float) -> bool:
        return float(priority) > max(self.priorities)

    def count(self, priority: float, step: int) -> None:
        count = self.priorities.pop(priority, 0) + step
        if count:
            self.priorities[priority] = count

    def send_back_least_urgent(self) -> None:
        page = max(self.returnable, key=lambda page: page.turn.rank)
        self.returnable.remove(page)
        page.interrupt()


class SiteFilter:
    """Owns the lines of waiting requests, and decides from them who may be dequeued."""

    def __init__(
        self,
        context: CrawlContext,
        queues: SchedulerQueues,
        deferrals: Deferrals,
        pacer: Pacer,
        cache: Cache,
    ) -> None:
        self._context = context
        self._deferrals = deferrals
        self._active = deferrals.active
        self._time = deferrals.time
        self._pacer = pacer
        self._cache = cache
        # The key is an origin for those that wait for rules, and a host for the others.
        self._lines: dict[Origin | str, _Line] = {}
        # These have left the scheduler, but have not reached the middleware yet.
        self._just_taken: Counter[Origin] = Counter()
        # No request could be held for these hosts, so a timer ends their skipping.
        self._timers: dict[str, Timer] = {}
        self.queues = queues
        self.backpressure = Backpressure(context.config.max_held, deferrals)
        self.wake = context.scrapy.wake
        _by_crawler[id(context.crawler)] = self

    @staticmethod
    def of(crawler: Crawler) -> "SiteFilter | None":
        """Return None if our middleware is off. It is built before the scheduler."""
        site_filter = _by_crawler.get(id(crawler))
        if site_filter and site_filter._context.crawler is crawler:
            return site_filter
        return None

    def close(self) -> None:
        for timer in self._timers.values():
            timer.cancel()

    # For the queues: who may leave.

    def may_dequeue(
        self, origin: Origin | None, priority: float, *, durable: bool
    ) -> bool:
        """Whether a request may leave a queue. ``durable`` describes that queue.

        After a no, the queue skips the host until it is told to reconsider.
        """
        if origin is None:
            return True
        if origin.host in self._timers:
            return False
        skipping = self._deferrals.skipping(origin)
        if skipping is Skipping.ALL or (skipping is Skipping.DURABLE_ONES and durable):
            return False
        for_turn = self._lines.get(origin.host)
        if for_turn and not for_turn.is_overtaken_by(priority):
            return False
        if origin in self._lines or origin in self._just_taken:
            return self._has_room_for_more(origin, priority)
        return True

    def note_taken(
        self, request: Request, origin: Origin | None, *, durable: bool
    ) -> None:
        """A request has left a queue.

        The engine takes all that it has room for before any of them reaches the
        middleware. So those that are likely to wait are counted until the next turn of
        the reactor, when the middleware has them.
        """
        if self._context.queue_is_durable and not durable:
            self.queues.note_unsaved(request)
        if origin is None:
            return
        if self._pacer.delay(origin.host) or not self._cache.has(origin):
            if not self._just_taken:
                self._time.call_later(0, self._forget_just_taken)
            self._just_taken[origin] += 1

    def has_delay(self, origin: Origin) -> bool:
        return self._pacer.delay(origin.host) > 0

    def new_samples(self) -> Samples | None:
        """Return None if the crawl never says how much time is left."""
        context = self._context
        interval = context.crawler.settings.getfloat("LOGSTATS_INTERVAL")
        if interval > 0 and context.config.paces:
            return Samples(context, self._may_have_delay)
        return None

    def is_deferred(self, origin: Origin | None) -> bool:
        """Whether the origin is skipped because it is in trouble."""
        return self._deferrals.skipping(origin) is not Skipping.NONE

    def has_other_work(self) -> bool:
        """Whether the scheduler has requests for a site that need not wait."""
        if not self.queues.are_ours:
            return bool(self._context.scrapy.scheduler.has_pending_requests())
        for backlog in self.queues.backlogs():
            origin = backlog.origin
            if origin not in self._lines and not self.is_deferred(origin):
                return True
        return False

    def _may_have_delay(self, origin: Origin) -> bool:
        """Whether the origin has a delay, or its rules are not known yet."""
        if self._pacer.delay(origin.host) or not self._cache.has(origin):
            return True
        return self._deferrals.awaits_rules(origin)

    def _has_room_for_more(self, origin: Origin, priority: float) -> bool:
        """Some of the origin's requests wait for its rules, or have just been taken."""
        most = FOR_RULES
        # A worker that is killed loses what it has taken from a shared queue.
        takes_few = self.queues.is_shared and not self._deferrals.is_lingering(origin)
        if takes_few or not self._active.has_spare_room:
            most = 1
        taken = self._just_taken.get(origin, 0)
        if taken and (taken >= most or self.has_delay(origin)):
            return False
        line = self._lines.get(origin)
        if line is None or line.is_overtaken_by(priority):
            return True
        return line.size + taken < most

    def _forget_just_taken(self) -> None:
        taken = self._just_taken
        self._just_taken = Counter()
        for origin in taken:
            self.queues.reconsider(origin.host)

    # For the queues: an order that suits the cache. ``rotation.py`` explains it.

    def room(self) -> float:
        """Return how many origins may take turns.

        The rest of the cache is for the origins whose last request is on its way.
        """
        return self._cache.capacity * 3 / 4

    def has_rules(self, origin: Origin | None) -> bool:
        """Whether the origin's next request will cause no fetch of robots.txt."""
        if origin is None or self._cache.has(origin):
            return True
        return origin in self._lines or origin in self._just_taken

    def hold_on(self, origin: Origin | None, copy: object) -> object:
        """Return what a queue should keep, so that an eviction costs no second fetch.

        ``copy`` is what this returned for the origin the last time.
        """
        if origin and self._active.has_spare_room:
            return self._cache.hold_on(origin, copy)
        return None

    # For the requests that wait.

    @contextmanager
    def waiting(self, page: RequestState, for_rules: bool) -> Iterator[None]:
        """Have the queues skip the request's site for as long as it waits."""
        origin = page.origin
        if origin is None or not self.queues.are_ours:
            yield
            return
        key: Origin | str = origin.host
        if for_rules:
            key = origin
        priority = float(page.request.priority)
        line = self._join_line(key, page, priority)
        try:
            yield
        finally:
            if page in line.returnable:
                line.returnable.remove(page)
            line.count(priority, -1)
            if not line.priorities:
                del self._lines[key]
            self.queues.reconsider(origin.host)

    def relieve(self, page: RequestState) -> bool:
        """Make room for a request that cannot be held. Return whether that worked.

        If the request waits for its host's turn, a timer can do the waiting instead.
        """
        host = page.host
        line = self._lines.get(host)
        if line is None or page not in line.returnable:
            return False
        line.send_back_least_urgent()
        if host not in self._timers:
            seconds = max(self._pacer.seconds_left(host), _SHORTEST_SKIP)
            end_skipping = partial(self._end_skipping, host)
            self._timers[host] = self._time.call_later(seconds, end_skipping)
        return True

    def _join_line(
        self, key: Origin | str, page: RequestState, priority: float
    ) -> _Line:
        line = self._lines.get(key)
        if line is None:
            line = _Line()
            self._lines[key] = line
        line.count(priority, +1)
        if self.queues.would_keep(page) and not page.turn.granted:
            most = 1 if self.queues.is_shared else MAX_IN_LINE
            if len(line.returnable) >= most:
                line.send_back_least_urgent()
            line.returnable.append(page)
        return line

    def _end_skipping(self, host: str) -> None:
        del self._timers[host]
        self.queues.reconsider(host)
