"""The lookups that are under way. However many ask for an origin, they share one."""

from collections import deque
from collections.abc import Container
from dataclasses import dataclass, field
from functools import partial
from logging import ERROR
from operator import itemgetter
from time import monotonic

from scrapy import Request, signals
from scrapy.utils.asyncio import call_later

from ..crawl.context import CrawlContext
from ..crawl.tasks import spawn
from ..crawl.waiters import Stopping, Waiter, after
from ..protocol.origins import Origin
from .loader import RulesLoader
from .lookup import Lookup
from .memory import Memory
from .offers import RouteOffers
from .parser import ScrapyParser
from .routes import RouteFinder, Stage
from .site import Site

# A lookup waits for up to this many seconds for that of its host's other origin.
SIBLING_WAIT = 0.5
# While the crawl closes, a lookup that only a spider waits for gets this many seconds.
CLOSING_WAIT = 2.0
# So many waiters get their result in one turn of the reactor.
WAKE_AT_ONCE = 8

# Scrapy has had this signal since 2.18.
_ROBOTS_PARSED = getattr(signals, "robots_parsed", None)

# The origin's name, and whether the lookup is for a browser. A browser needs a lookup
# of its own, since another may be queued behind the very page that it is loading.
_Key = tuple[str, bool]


@dataclass(slots=True, eq=False)
class _Pending:
    """One lookup, and all who wait for it."""

    lookup: Lookup
    key: _Key
    started: float = field(default_factory=monotonic)
    # Each waiter comes with the priority of its request.
    waiters: list[tuple[int, Waiter[Site]]] = field(default_factory=list)
    # These are the waits of the lookups of the host's other origins.
    siblings: list[Waiter[None]] = field(default_factory=list)

    @property
    def is_abandoned(self) -> bool:
        return all(waiter.done for _, waiter in self.waiters)


class PendingLookups:
    """Owns the lookups that are under way, and puts their results into memory."""

    def __init__(
        self,
        context: CrawlContext,
        loader: RulesLoader,
        memory: Memory,
        route_finder: RouteFinder,
    ) -> None:
        self._context = context
        self._stats = context.crawler.stats
        self._loader = loader
        self._memory = memory
        self._route_finder = route_finder
        self._pending: dict[_Key, _Pending] = {}
        self._first_of_host: dict[str, _Pending] = {}
        self._closing_since: float | None = None
        self._is_closed = False

    @property
    def has_first_tries(self) -> bool:
        """Whether any lookup is for a site that is not known to be in trouble."""
        return any(not pending.lookup.trouble for pending in self._pending.values())

    @property
    def is_closing(self) -> bool:
        return self._closing_since is not None

    def age_of_browsers_lookup(self, origin: Origin) -> float | None:
        pending = self._pending.get((origin.name, True))
        if pending is None:
            return None
        return monotonic() - pending.started

    def join(
        self,
        origin: Origin,
        request: Request,
        stage: Stage,
        old: Site | None,
        tried: frozenset[int] = frozenset(),
    ) -> Waiter[Site]:
        """Return a waiter for the origin's lookup, which is begun if there is none.

        ``old`` is the copy that will not do, and ``tried`` has the keys of the routes
        that a new lookup is to leave out.
        """
        if self._is_closed:
            raise Stopping
        key = (origin.name, stage is Stage.IN_BROWSER)
        pending = self._pending.get(key)
        if pending is None:
            lookup = self._new_lookup(origin, request, old, tried)
            pending = _Pending(lookup, key)
            self._pending[key] = pending

        pending.lookup.routes.offer(request, stage)
        waiter: Waiter[Site] = Waiter()
        pending.waiters.append((request.priority, waiter))
        # The lookup may run at once, so it must have a route and a waiter first.
        if len(pending.waiters) == 1:
            spawn(self._look_up(pending))
        return waiter

    def wind_down(self, needed: Container[Origin | None]) -> None:
        """End each lookup that nobody waits for, or that is overdue and not needed."""
        now = monotonic()
        closing_since = self._closing_since or now
        self._closing_since = closing_since
        for pending in list(self._pending.values()):
            deadline = max(pending.started, closing_since) + CLOSING_WAIT
            is_overdue = now > deadline and pending.lookup.origin not in needed
            if is_overdue or pending.is_abandoned:
                self._end(pending)

    def close(self) -> None:
        self._is_closed = True
        for pending in list(self._pending.values()):
            self._end(pending)

    def _new_lookup(
        self, origin: Origin, request: Request, old: Site | None, tried: frozenset[int]
    ) -> Lookup:
        if old is None:
            self._stats.inc_value("robots_rfc/cache/miss")
        elif not old.trouble:
            self._stats.inc_value("robots_rfc/cache/expired")

        is_direct = bool(old and old.filtered and tried)
        routes_of = partial(self._route_finder.routes_of, origin)
        routes = RouteOffers(routes_of, tried, direct=is_direct)
        last_good = old if old and old.url else None
        return Lookup(origin, request, routes, last_good, replaces=old)

    async def _look_up(self, pending: _Pending) -> None:
        lookup = pending.lookup
        try:
            await self._wait_to_begin(pending)
            site = await self._loader.load(lookup)
            weight = None
            if site.is_large:
                measure = partial(self._memory.measure, site)
                weight = await self._loader.large_files.run(measure, lookup.scope.wait)
            site = self._memory.add(site, weight)
            await self._announce(site, lookup.request, lookup.replaces)
        except Exception as error:
            self._fail(pending, error)
        else:
            # Requests of the same priority stay in the order in which they came.
            by_priority = sorted(pending.waiters, key=itemgetter(0), reverse=True)
            _wake(deque(by_priority), site)
        finally:
            self._end(pending)

    async def _wait_to_begin(self, pending: _Pending) -> None:
        scope = pending.lookup.scope
        if self._context.scrapy.closing:
            # By the next turn, all requests that can go back to the scheduler have.
            await scope.wait(after(0))
            if pending.is_abandoned:
                raise Stopping

        # The robots.txt of the host's other origin may ask for a delay, which this
        # fetch must then keep to.
        first = self._first_of_host.setdefault(pending.lookup.origin.host, pending)
        if first is not pending and self._context.config.paces:
            waiter = after(SIBLING_WAIT)
            first.siblings.append(waiter)
            await scope.wait(waiter)

    async def _announce(self, site: Site, request: Request, old: Site | None) -> None:
        """Tell the recorder, and the project's signal handlers, of a new copy."""
        context = self._context
        agent = context.identity.agent(request)
        old_kind = old.kind.value if old else None
        note = site.note(agent)
        context.recorder.site(site.origin.name, agent, note, site.kind.value, old_kind)
        if _ROBOTS_PARSED and site.url:
            parser = ScrapyParser(site, context.config)
            await context.crawler.signals.send_catch_log_async(
                _ROBOTS_PARSED, robotparser=parser, request=request
            )

    def _fail(self, pending: _Pending, error: Exception) -> None:
        """An unreachable site raises nothing. So this is a stop, or else a fault."""
        if not isinstance(error, Stopping):
            message = "Failed to read %s; its requests fail"
            url = pending.lookup.origin.robots_url
            self._context.log.say(ERROR, message, url, exc_info=True)
        for _, waiter in pending.waiters:
            waiter.fail(error)

    def _end(self, pending: _Pending) -> None:
        """End the lookup if it has not ended. Whoever asks next begins a new one."""
        pending.lookup.scope.abort()
        if self._pending.get(pending.key) is pending:
            del self._pending[pending.key]
        host = pending.lookup.origin.host
        if self._first_of_host.get(host) is pending:
            del self._first_of_host[host]
        for sibling in pending.siblings:
            sibling.resolve(None)


def _wake(waiters: deque[tuple[int, Waiter[Site]]], site: Site) -> None:
    """Wake a few at a time. Judging thousands in one turn would stall other sites."""
    for _ in range(min(len(waiters), WAKE_AT_ONCE)):
        _, waiter = waiters.popleft()
        waiter.resolve(site)
    if waiters:
        call_later(0, _wake, waiters, site)
