"""The per-spider cache. However many ask for an origin at once, it is looked up once."""

from collections import deque
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from functools import partial
from logging import ERROR
from operator import itemgetter
from time import monotonic
from typing import TypeVar

from scrapy import Request, signals
from scrapy.utils.asyncio import call_later

from ..crawl.context import CrawlContext
from ..crawl.tasks import spawn
from ..crawl.waiters import Stopping, Wait, Waiter, after, just_wait
from ..protocol.origins import Origin
from ..protocol.verdict import Verdict
from .loader import Lookup, RulesLoader
from .memory import Memory
from .parser import ScrapyParser
from .routes import MAX_ROUTES, Routes, Stage, routes_of
from .site import Kind, Site, too_large
from .verdicts import judge, without_asking

T = TypeVar("T")

SIBLING_WAIT = 0.5
CLOSING_WAIT = 2.0  # for a spider's question
WAKE_AT_ONCE = 8
_LOOK_AGAIN = 0.25  # seconds

_ROBOTS_PARSED = getattr(signals, "robots_parsed", None)  # from Scrapy 2.18


@dataclass(slots=True, eq=False)
class PendingLookup:
    """Owns the list of those who wait for one lookup."""

    lookup: Lookup
    key: tuple[str, bool]  # the origin, and whether it is for a browser
    replaces: Site | None
    started: float = field(default_factory=monotonic)
    waiters: list[tuple[int, Waiter[Site]]] = field(
        default_factory=list
    )  # with their negated priorities
    followers: list[Waiter[None]] = field(
        default_factory=list
    )  # lookups of the host's other origins

    @property
    def abandoned(self) -> bool:
        return all(waiter.done for _, waiter in self.waiters)


class SiteCache:
    """Owns the lookups under way, and puts their results in ``memory``."""

    def __init__(self, context: CrawlContext, loader: RulesLoader) -> None:
        self.context = context
        self._stats = context.crawler.stats
        self._client = context.scrapy.client
        self._loader = loader
        self.fetcher = loader.fetcher
        self.memory = Memory(
            context.config.cache_size,
            partial(self._stats.inc_value, "robots_rfc/cache/evicted"),
        )
        self._pending: dict[tuple[str, bool], PendingLookup] = {}
        self._first_of_host: dict[str, PendingLookup] = {}
        self._closing_since: float | None = None
        self._closed = False
        self._askers = 0  # those who wait through an outage in ``get_patiently``

    @property
    def is_busy(self) -> bool:
        """Whether anything goes on here but the tries of sites in trouble for requests from the scheduler."""
        return bool(self._askers) or any(
            not pending.lookup.trouble for pending in self._pending.values()
        )

    def has_fresh(self, origin: Origin) -> bool:
        return (site := self.memory.get(origin)) is not None and site.fresh

    def seconds_awaited_by_browser(self, origin: Origin) -> float:
        """Return for how long the origin's rules have already kept a browser waiting."""
        pending = self._pending.get((origin.name, True))
        if pending:
            return monotonic() - pending.started
        site = self.memory.get(origin)
        if site and site.trouble:
            return site.trouble.age
        return 0

    async def get(
        self,
        origin: Origin,
        request: Request,
        wait: Wait = just_wait,
        *,
        stage: Stage = Stage.NEW,
        again: bool = False,
    ) -> Site:
        """A fresh copy. ``again`` is for a request that has waited, and whose copy is no longer good."""
        site = self.memory.get(origin)
        if not (
            site
            and (
                self.memory.may_serve(site)
                if again and not site.trouble
                else site.fresh
            )
        ):
            site = await self._join_lookup(
                origin, request, stage, wait, site, tried=frozenset()
            )
        elif not again:
            self._stats.inc_value("robots_rfc/cache/hit")
        while site.tried is not None and self._has_new_route(
            site, site.tried, request, stage
        ):
            site = await self._join_lookup(
                origin, request, stage, wait, site, tried=site.tried
            )
        return site

    async def get_patiently(
        self,
        origin: Origin,
        request: Request,
        wait: Wait = just_wait,
        *,
        stage: Stage = Stage.NEW,
    ) -> Site:
        """As ``get``, but it waits for a site in trouble until its time is up. It is for those who have no queue."""
        site = await self.get(origin, request, wait, stage=stage)
        while site.trouble and not site.trouble.time_is_up and not self._closing_since:
            self._askers += 1
            try:
                await wait(after(min(site.trouble.seconds_left, _LOOK_AGAIN)))
                if not site.fresh or self.memory.get(origin) is not site:
                    site = await self.get(origin, request, wait, stage=stage)
            finally:
                self._askers -= 1
        return site

    async def for_url(
        self,
        origin: Origin,
        url: str,
        request: Request,
        wait: Wait = just_wait,
        *,
        stage: Stage = Stage.NEW,
    ) -> Site:
        """What to judge ``url`` by. As ``get_patiently``, but a site whose file has no say in it is not asked."""
        return self.without_asking(origin, url, request) or await self.get_patiently(
            origin, request, wait, stage=stage
        )

    def without_asking(self, origin: Origin, url: str, request: Request) -> Site | None:
        config, identity = self.context.config, self.context.identity
        return (
            without_asking(origin, url, identity.agent(request), config, self._client)
            if config.own_rules
            else None
        )

    def fetch_waits_for(self, request: Request) -> bool:
        """Whether a fetch of robots.txt cannot end before ``request`` has, so that it must not wait for one."""
        return self.fetcher.waits_for(request)

    async def verdict(
        self, site: Site, url: str, agent: str, wait: Wait = just_wait
    ) -> Verdict:
        return await self.ask(
            site,
            partial(judge, site, url, agent, self.context.config, self._client),
            wait,
        )

    async def ask(
        self, site: Site, question: Callable[[], T], wait: Wait = just_wait
    ) -> T:
        """Run anything whose cost the site's file decides."""
        if site.kind is Kind.UNASKED:
            return question()
        if site.is_large:
            answer, weight = await self._loader.large_files.run(
                lambda: (question(), self.memory.measure(site)),
                wait,
            )
        else:
            answer = await self.memory.throttle(site).run(question, wait)
            weight = self.memory.measure(site)
        if (
            weight
            and not self.memory.has_room_for(weight)
            and self.memory.get(site.origin) is site
        ):
            self.memory.keep(self._too_large(site))
        self.memory.note_weight(site, weight)
        return answer

    def wind_down(self, needed: Container[Origin | None]) -> None:
        """While the crawl closes, a lookup goes on for the ``needed`` origins, and else only briefly or not at all."""
        now = monotonic()
        self._closing_since = self._closing_since or now
        for pending in list(self._pending.values()):
            overdue = now > max(pending.started, self._closing_since) + CLOSING_WAIT
            if pending.abandoned or (overdue and pending.lookup.origin not in needed):
                self._end(pending)

    def close(self) -> None:
        self._closed = True
        self._loader.large_files.close()
        for pending in list(self._pending.values()):
            self._end(pending)

    def _has_new_route(
        self, site: Site, tried: frozenset[int], request: Request, stage: Stage
    ) -> bool:
        """A refusal or an outage holds only for the routes that met it. This request may have a login, say."""
        if len(tried) >= MAX_ROUTES and not site.filtered:
            return False
        routes = routes_of(
            self.context, site.origin, request, stage, direct=site.filtered
        )
        return any(route.key not in tried for route in routes)

    async def _join_lookup(
        self,
        origin: Origin,
        request: Request,
        stage: Stage,
        wait: Wait,
        old: Site | None,
        tried: frozenset[int],
    ) -> Site:
        if self._closed:
            raise Stopping
        # Another request's lookup may be queued behind the very page that the browser is loading.
        key = (origin.name, stage is Stage.IN_BROWSER)
        if not (pending := self._pending.get(key)):
            if not (old and old.trouble):
                self._stats.inc_value(
                    f"robots_rfc/cache/{'expired' if old else 'miss'}"
                )
            direct = bool(old and old.filtered and tried)
            routes = Routes(
                partial(routes_of, self.context, origin), tried, direct=direct
            )
            lookup = Lookup(
                origin,
                request,
                routes,
                old if old and old.url else None,
                is_first=not old,
            )
            pending = self._pending[key] = PendingLookup(lookup, key, old)
        waiter: Waiter[Site] = Waiter()
        pending.lookup.routes.offer(request, stage)
        pending.waiters.append((-request.priority, waiter))
        if len(pending.waiters) == 1:
            spawn(self._look_up(pending))
        return await wait(waiter)

    async def _look_up(self, pending: PendingLookup) -> None:
        origin, request = pending.lookup.origin, pending.lookup.request
        try:
            await self._wait_to_begin(pending)
            site = await self._loader.load(pending.lookup)
            site = await self._keep(site, pending.lookup.scope.wait)
            await self._announce(site, request, pending.replaces)
        except Exception as error:
            if not isinstance(error, Stopping):
                self.context.log.say(
                    ERROR,
                    "Failed to read %s; its requests fail",
                    origin.robots_url,
                    exc_info=True,
                )
            for _, waiter in pending.waiters:
                waiter.fail(error)
        else:
            _wake(
                deque(
                    waiter for _, waiter in sorted(pending.waiters, key=itemgetter(0))
                ),
                site,
            )
        finally:
            self._end(pending)

    async def _keep(self, site: Site, wait: Wait) -> Site:
        weight = None
        if site.is_large:
            weight = await self._loader.large_files.run(
                partial(self.memory.measure, site), wait
            )
        if weight and not self.memory.has_room_for(weight):
            site, weight = self._too_large(site), None
        self.memory.keep(site, weight)
        return site

    def _too_large(self, site: Site) -> Site:
        closed = too_large(site)
        message = "%s %s, so the site's requests fail. A larger ROBOTS_RFC_CACHE_SIZE makes room for it."
        self.context.log.of_site(
            ERROR,
            "had rules that did not fit",
            message,
            site.origin.robots_url,
            closed.fetch,
        )
        return closed

    async def _wait_to_begin(self, pending: PendingLookup) -> None:
        scope = pending.lookup.scope
        if self.context.scrapy.closing:
            await scope.wait(
                after(0)
            )  # whoever can go back to the scheduler has gone by then
            if pending.abandoned:
                raise Stopping
        # The robots.txt of a host's other origin may bring a delay that this fetch must keep to.
        first = self._first_of_host.setdefault(pending.lookup.origin.host, pending)
        if first is not pending and self.context.config.paces:
            first.followers.append(waiter := after(SIBLING_WAIT))
            await scope.wait(waiter)

    def _end(self, pending: PendingLookup) -> None:
        """End the lookup, if it has not ended. Whoever asks from now on begins a new one."""
        pending.lookup.scope.abort()
        if self._pending.get(pending.key) is pending:
            del self._pending[pending.key]
        if self._first_of_host.get(host := pending.lookup.origin.host) is pending:
            del self._first_of_host[host]
        for follower in pending.followers:
            follower.resolve(None)

    async def _announce(self, site: Site, request: Request, old: Site | None) -> None:
        context = self.context
        agent = context.identity.agent(request)
        context.recorder.site(
            site.origin.name,
            agent,
            site.note(agent),
            site.kind.value,
            old.kind.value if old else None,
        )
        if _ROBOTS_PARSED and site.url:
            parser = ScrapyParser(site, context.config)
            await context.crawler.signals.send_catch_log_async(
                _ROBOTS_PARSED, robotparser=parser, request=request
            )


def _wake(waiters: deque[Waiter[Site]], site: Site) -> None:
    """A few in each turn of the reactor. Judging thousands in one would stall the other sites."""
    for _ in range(min(len(waiters), WAKE_AT_ONCE)):
        waiters.popleft().resolve(site)
    if waiters:
        call_later(0, _wake, waiters, site)
