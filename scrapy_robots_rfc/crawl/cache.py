"""The per-spider cache. However many ask for an origin at once, it is looked up once."""

from collections import OrderedDict, deque
from logging import ERROR
from operator import itemgetter
from time import monotonic

from scrapy import Request, signals
from scrapy.utils.asyncio import call_later

from ..protocol.origins import Origin
from .ledger import Ledger
from .lookup import Lookup, Resolver
from .parser import ScrapyParser
from .runtime import Stopping, Waiter, after, spawn
from .sites import Site

PATIENCE = 0.1  # seconds that a lookup's requests keep their places; a healthy site is often that quick
SIBLING_WAIT = 0.5
CLOSING_WAIT = 2.0
WAKE_AT_ONCE = 8

_ROBOTS_PARSED = getattr(signals, "robots_parsed", None)  # from Scrapy 2.18


class _Flight:
    """A lookup under way, and those who wait for it."""

    __slots__ = ("followers", "lookup", "started", "waiters")

    def __init__(self, lookup: Lookup) -> None:
        self.lookup = lookup
        self.started = monotonic()
        self.waiters: list[tuple[int, Waiter[Site]]] = []
        self.followers: list[Waiter[None]] = []  # lookups of the host's other origins

    def join(self, priority: int = 0) -> Waiter[Site]:
        waiter: Waiter[Site] = Waiter()
        self.waiters.append((-priority, waiter))
        return waiter


class SiteCache:
    def __init__(self, ledger: Ledger, resolver: Resolver, *, paced: bool) -> None:
        self._ledger = ledger
        self._stats = ledger.crawler.stats
        self._resolver = resolver
        self._paced = paced
        self._sites: OrderedDict[str, Site] = OrderedDict()
        self._flights: dict[str, _Flight] = {}
        self._first_of_host: dict[str, _Flight] = {}
        self._closing_since: float | None = None
        self._closed = False

    def get(self, origin: Origin) -> Site | None:
        site = self._sites.get(origin.name)
        if not (site and site.fresh):
            return None
        self._sites.move_to_end(origin.name)
        self._stats.inc_value("robots_rfc/cache/hit")
        return site

    def newest(self, site: Site) -> Site:
        """The copy that has replaced ``site``, if any. One that requests still wait with is kept again."""
        newest = self._sites.get(site.origin.name, site)
        self._keep(newest)
        return newest

    async def site(self, origin: Origin, request: Request) -> Site:
        return self.get(origin) or await self.look_up(origin, request)[0]

    def look_up(self, origin: Origin, request: Request) -> tuple[Waiter[Site], float]:
        """A waiter for the site, and how much longer it is worth waiting in place."""
        if self._closed:
            raise Stopping
        if flight := self._flights.get(origin.name):
            return flight.join(request.priority), flight.started + PATIENCE - monotonic()
        old = self._sites.get(origin.name)
        self._stats.inc_value(f"robots_rfc/cache/{'expired' if old else 'miss'}")
        lookup = Lookup(origin, request, last_good=old if old and old.url else None, given_up=bool(old))
        flight = self._flights[origin.name] = _Flight(lookup)
        waiter = flight.join(request.priority)
        spawn(self._fly(flight))
        return waiter, PATIENCE

    def wind_down(self) -> None:
        """While the crawl closes, a lookup goes on only briefly, and only for someone who cannot leave."""
        now = monotonic()
        self._closing_since = self._closing_since or now
        for flight in self._flights.values():
            overdue = now > max(flight.started, self._closing_since) + CLOSING_WAIT
            if overdue or all(waiter.done for _, waiter in flight.waiters):
                flight.lookup.scope.abort()

    def close(self) -> None:
        self._closed = True
        for flight in self._flights.values():
            flight.lookup.scope.abort()

    async def _fly(self, flight: _Flight) -> None:
        lookup, origin = flight.lookup, flight.lookup.origin
        try:
            await self._let_sibling_go_first(flight)
            site = await self._resolver.resolve(lookup)
            self._keep(site)
            await self._announce(site, lookup.request)
        except Exception as error:
            if not isinstance(error, Stopping):
                self._ledger.log.say(ERROR, "Failed to read %s; its requests fail", origin.robots_url, exc_info=True)
            for _, waiter in flight.waiters:
                waiter.fail(error)
        else:
            _wake(deque(waiter for _, waiter in sorted(flight.waiters, key=itemgetter(0))), site)
        finally:
            del self._flights[origin.name]
            if self._first_of_host.get(origin.host) is flight:
                del self._first_of_host[origin.host]
            for follower in flight.followers:
                follower.resolve(None)

    async def _let_sibling_go_first(self, flight: _Flight) -> None:
        """The robots.txt of a host's other origin may bring a delay that this fetch must keep to."""
        first = self._first_of_host.setdefault(flight.lookup.origin.host, flight)
        if first is not flight and self._paced:
            waiter = after(SIBLING_WAIT)
            first.followers.append(waiter)
            await flight.lookup.scope.wait(waiter)

    def _keep(self, site: Site) -> None:
        self._sites[site.origin.name] = site
        self._sites.move_to_end(site.origin.name)
        self._ledger.recorder.site(site.origin.name, site.note)
        if len(self._sites) > self._ledger.config.cache_size:
            self._sites.popitem(last=False)
            self._stats.inc_value("robots_rfc/cache/evicted")

    async def _announce(self, site: Site, request: Request) -> None:
        if _ROBOTS_PARSED and site.url:
            parser = ScrapyParser(site, self._ledger.config)
            await self._ledger.crawler.signals.send_catch_log_async(_ROBOTS_PARSED, robotparser=parser, request=request)


def _wake(waiters: deque[Waiter[Site]], site: Site) -> None:
    """A few in each turn of the reactor. Judging thousands in one would stall the other sites."""
    for _ in range(min(len(waiters), WAKE_AT_ONCE)):
        waiters.popleft().resolve(site)
    if waiters:
        call_later(0, _wake, waiters, site)
