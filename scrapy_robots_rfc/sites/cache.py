"""The per-spider cache. However many ask for an origin at once, it is looked up once."""

from collections import OrderedDict, deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from logging import ERROR
from operator import itemgetter
from time import monotonic
from typing import TypeVar
from weakref import WeakKeyDictionary

from scrapy import Request, signals
from scrapy.utils.asyncio import call_later

from ..crawl.context import CrawlContext
from ..crawl.runtime import Stopping, Wait, Waiter, after, just_wait, spawn
from ..protocol.origins import Origin
from ..protocol.verdict import Verdict
from .loader import Lookup, RulesLoader
from .parser import ScrapyParser
from .site import Site, judge
from .throttle import CheckThrottle

T = TypeVar("T")
# Its second argument is for how many more seconds the lookup may still turn out to be a quick one.
WaitForSite = Callable[[Waiter[Site], float], Awaitable[Site]]

QUICK_LOOKUP = 0.1  # seconds; a healthy site often answers in less
SIBLING_WAIT = 0.5
CLOSING_WAIT = 2.0
WAKE_AT_ONCE = 8

_ROBOTS_PARSED = getattr(signals, "robots_parsed", None)  # from Scrapy 2.18


@dataclass(slots=True)
class _Use:
    """What changes about one frozen copy as requests use it."""

    throttle: CheckThrottle = field(default_factory=CheckThrottle)
    served: bool = False  # a request has had its host's turn under it


@dataclass(slots=True, eq=False)
class PendingLookup:
    """Owns the list of those who wait for one lookup."""

    lookup: Lookup
    started: float = field(default_factory=monotonic)
    waiters: list[tuple[int, Waiter[Site]]] = field(default_factory=list)  # with their negated priorities
    followers: list[Waiter[None]] = field(default_factory=list)  # lookups of the host's other origins

    @property
    def abandoned(self) -> bool:
        return all(waiter.done for _, waiter in self.waiters)


class SiteCache:
    """Owns the copies of robots.txt in memory, what changes about them, and the lookups under way."""

    def __init__(self, context: CrawlContext, loader: RulesLoader) -> None:
        self.context = context
        self._stats = context.crawler.stats
        self._loader = loader
        self._sites: OrderedDict[str, Site] = OrderedDict()
        # An evicted copy lives on while requests wait with it.
        self._uses: WeakKeyDictionary[Site, _Use] = WeakKeyDictionary()
        self._pending: dict[str, PendingLookup] = {}
        self._first_of_host: dict[str, PendingLookup] = {}
        self._closing_since: float | None = None
        self._closed = False

    async def get(
        self, origin: Origin, request: Request, wait: WaitForSite = just_wait, *, outdated: Site | None = None
    ) -> Site:
        """A fresh copy. ``outdated`` is the one that ``still_good`` has just turned down for this request."""
        site = self._sites.get(origin.name)
        if site and outdated and self._may_serve(site):
            return site
        if site and site.fresh:
            self._sites.move_to_end(origin.name)
            self._stats.inc_value("robots_rfc/cache/hit")
            return site
        if self._closed:
            raise Stopping
        waiter: Waiter[Site] = Waiter()
        pending = self._pending.get(origin.name) or self._begin_lookup(origin, request, site)
        pending.waiters.append((-request.priority, waiter))
        if len(pending.waiters) == 1:
            spawn(self._look_up(pending))
        return await wait(waiter, pending.started + QUICK_LOOKUP - monotonic())

    def still_good(self, site: Site) -> bool:
        """Whether a request that has waited for its host's turn may go by ``site``. If so, the copy has served."""
        newest = self._sites.get(site.origin.name, site)
        self._keep(newest)
        if newest is not site or not self._may_serve(site):
            return False
        self._uses[site].served = True
        return True

    async def verdict(self, site: Site, url: str, agent: str, wait: Wait = just_wait) -> Verdict:
        config, sent_as_is = self.context.config, self.context.scrapy.client.sends_as_is
        return await self.ask(site, partial(judge, site, url, agent, config, sent_as_is=sent_as_is), wait)

    async def ask(self, site: Site, question: Callable[[], T], wait: Wait = just_wait) -> T:
        """Run anything whose cost the site's file decides."""
        return await self._uses[site].throttle.run(question, wait)

    def wind_down(self) -> None:
        """While the crawl closes, a lookup goes on only briefly, and only for someone who cannot leave."""
        now = monotonic()
        self._closing_since = self._closing_since or now
        for pending in list(self._pending.values()):
            overdue = now > max(pending.started, self._closing_since) + CLOSING_WAIT
            if overdue or pending.abandoned:
                self._end(pending)

    def close(self) -> None:
        self._closed = True
        for pending in list(self._pending.values()):
            self._end(pending)

    def _may_serve(self, site: Site) -> bool:
        # Each copy serves at least one request. Else a delay as long as a copy's life would let none through.
        return site.fresh or not self._uses[site].served

    def _keep(self, site: Site) -> None:
        self._sites[site.origin.name] = site
        self._sites.move_to_end(site.origin.name)
        if len(self._sites) > self.context.config.cache_size:
            self._sites.popitem(last=False)
            self._stats.inc_value("robots_rfc/cache/evicted")

    def _begin_lookup(self, origin: Origin, request: Request, expired: Site | None) -> PendingLookup:
        self._stats.inc_value(f"robots_rfc/cache/{'expired' if expired else 'miss'}")
        last_good = expired if expired and expired.url else None
        pending = self._pending[origin.name] = PendingLookup(Lookup(origin, request, last_good, bool(expired)))
        return pending

    async def _look_up(self, pending: PendingLookup) -> None:
        origin, request = pending.lookup.origin, pending.lookup.request
        try:
            await self._wait_to_begin(pending)
            site = await self._loader.load(pending.lookup)
            self._uses[site] = _Use()
            self._keep(site)
            await self._announce(site, request)
        except Exception as error:
            if not isinstance(error, Stopping):
                self.context.log.say(ERROR, "Failed to read %s; its requests fail", origin.robots_url, exc_info=True)
            for _, waiter in pending.waiters:
                waiter.fail(error)
        else:
            _wake(deque(waiter for _, waiter in sorted(pending.waiters, key=itemgetter(0))), site)
        finally:
            self._end(pending)

    async def _wait_to_begin(self, pending: PendingLookup) -> None:
        scope = pending.lookup.scope
        if self.context.scrapy.closing:
            await scope.wait(after(0))  # whoever can go back to the scheduler has gone by then
            if pending.abandoned:
                raise Stopping
        # The robots.txt of a host's other origin may bring a delay that this fetch must keep to.
        first = self._first_of_host.setdefault(pending.lookup.origin.host, pending)
        if first is not pending and self.context.config.paces:
            first.followers.append(waiter := after(SIBLING_WAIT))
            await scope.wait(waiter)

    def _end(self, pending: PendingLookup) -> None:
        """End the lookup, if it has not ended. Whoever asks from now on begins a new one."""
        origin = pending.lookup.origin
        pending.lookup.scope.abort()
        for table, key in ((self._pending, origin.name), (self._first_of_host, origin.host)):
            if table.get(key) is pending:
                del table[key]
        for follower in pending.followers:
            follower.resolve(None)

    async def _announce(self, site: Site, request: Request) -> None:
        context = self.context
        context.recorder.site(site.origin.name, site.note(context.identity.agent(request)))
        if _ROBOTS_PARSED and site.url:
            parser = ScrapyParser(site, context.config)
            await context.crawler.signals.send_catch_log_async(_ROBOTS_PARSED, robotparser=parser, request=request)


def _wake(waiters: deque[Waiter[Site]], site: Site) -> None:
    """A few in each turn of the reactor. Judging thousands in one would stall the other sites."""
    for _ in range(min(len(waiters), WAKE_AT_ONCE)):
        waiters.popleft().resolve(site)
    if waiters:
        call_later(0, _wake, waiters, site)
