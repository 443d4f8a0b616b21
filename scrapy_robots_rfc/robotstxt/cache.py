"""Gives each origin's rules to all who ask: requests, the browser and the spider."""

from collections.abc import Callable, Container
from functools import partial
from typing import TypeVar

from scrapy import Request

from ..crawl.context import CrawlContext
from ..crawl.waiters import Wait, after, just_wait
from ..protocol.origins import Origin
from ..protocol.verdict import Verdict
from .loader import RulesLoader
from .memory import Memory
from .offers import MAX_ROUTES
from .pending import PendingLookups
from .routes import RouteFinder, Stage
from .site import Kind, Site
from .verdicts import judge, without_asking

T = TypeVar("T")

# So many seconds pass between two looks at a site in trouble.
_LOOK_AGAIN = 0.25


class SiteCache:
    """One spider's cache. It answers from ``memory``, or else waits for a lookup.

    Each method that may have to wait does so through the caller's ``wait``.
    """

    def __init__(self, context: CrawlContext, loader: RulesLoader) -> None:
        self.context = context
        self._config = context.config
        self._client = context.scrapy.client
        self._large_files = loader.large_files
        self.fetcher = loader.fetcher
        self.route_finder = RouteFinder(context)
        stats = context.crawler.stats
        self._count_hit = partial(stats.inc_value, "robots_rfc/cache/hit")
        count_eviction = partial(stats.inc_value, "robots_rfc/cache/evicted")
        self.memory = Memory(context.config.cache_size, context.log, count_eviction)
        self._lookups = PendingLookups(context, loader, self.memory, self.route_finder)
        # How many callers of ``get_patiently`` are waiting through an outage.
        self._patient_callers = 0

    # Getting a site's rules.

    async def get(
        self,
        origin: Origin,
        request: Request,
        wait: Wait = just_wait,
        *,
        stage: Stage = Stage.NEW,
        again: bool = False,
    ) -> Site:
        """Return a fresh copy, which may say that the site is unreachable.

        ``again`` is for a request that has waited, and whose copy is no longer good.
        """
        site = self.memory.get(origin)
        if site and not again and site.fresh:
            self._count_hit()
        elif not (site and again and self._can_use_again(site)):
            site = await wait(self._lookups.join(origin, request, stage, site))

        # A refusal or an outage holds only for the routes that met it. This request may
        # bring another route, such as one with a login.
        while site.tried is not None:
            if not self._has_new_route(site, site.tried, request, stage):
                break
            result = self._lookups.join(origin, request, stage, site, site.tried)
            site = await wait(result)
        return site

    async def get_patiently(
        self,
        origin: Origin,
        request: Request,
        wait: Wait = just_wait,
        *,
        stage: Stage = Stage.NEW,
    ) -> Site:
        """As ``get``, but wait for a site in trouble until its time is up.

        This is for callers that cannot go back to the scheduler, such as a spider.
        """
        site = await self.get(origin, request, wait, stage=stage)
        lookups = self._lookups
        while site.trouble and not (site.trouble.time_is_up or lookups.is_closing):
            self._patient_callers += 1
            try:
                await wait(after(min(site.trouble.seconds_to_next_try, _LOOK_AGAIN)))
                if not site.fresh or self.memory.get(origin) is not site:
                    site = await self.get(origin, request, wait, stage=stage)
            finally:
                self._patient_callers -= 1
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
        """As ``get_patiently``, but fetch no file that has no say in ``url``."""
        site = self.without_asking(origin, url, request)
        if site:
            return site
        return await self.get_patiently(origin, request, wait, stage=stage)

    def without_asking(self, origin: Origin, url: str, request: Request) -> Site | None:
        """Return what to judge ``url`` by, if the site's file has no say in it."""
        if not self._config.has_own_rules:
            return None
        agent = self.context.identity.agent(request)
        return without_asking(origin, url, agent, self._config, self._client)

    def _can_use_again(self, site: Site) -> bool:
        """Rules may serve once after they expire, but a site in trouble has none."""
        rules = self.memory.reference_to(site)
        may_serve = rules is None or self.memory.still_good(rules, None)
        return site.fresh or (may_serve and not site.trouble)

    def _has_new_route(
        self, site: Site, tried: frozenset[int], request: Request, stage: Stage
    ) -> bool:
        if len(tried) >= MAX_ROUTES and not site.filtered:
            return False
        routes = self.route_finder.routes_of(
            site.origin, request, stage, direct=site.filtered
        )
        return any(route.key not in tried for route in routes)

    # Using the rules. How long that takes is up to whoever wrote the file.

    async def verdict(
        self, site: Site, url: str, agent: str, wait: Wait = just_wait
    ) -> Verdict:
        question = partial(judge, site, url, agent, self._config, self._client)
        return await self.ask(site, question, wait)

    def verdict_at_once(
        self, site: Site, url: str, agent: str, *, has_deadline: bool = False
    ) -> Verdict | None:
        """A short cut for ``verdict``. If the result is None, await that instead.

        A caller that keeps a deadline of its own needs none of the file's CPU share.
        """
        if site.kind is Kind.UNASKED or site.is_large:
            return None
        verdict: Verdict | None
        if has_deadline:
            verdict = judge(site, url, agent, self._config, self._client)
        else:
            verdict = site.cpu_share.run_if_free(
                judge, site, url, agent, self._config, self._client
            )
        weight = self.memory.measure(site)
        if weight:
            self.memory.note_growth(site, weight)
        return verdict

    async def ask(
        self, site: Site, question: Callable[[], T], wait: Wait = just_wait
    ) -> T:
        """Run ``question``, which reads the site's file, without stalling the crawl."""
        if site.kind is Kind.UNASKED:
            return question()
        if site.is_large:
            answer, weight = await self._large_files.run(
                lambda: (question(), self.memory.measure(site)), wait
            )
        else:
            answer = await site.cpu_share.run(question, wait)
            weight = self.memory.measure(site)
        if weight:
            self.memory.note_growth(site, weight)
        return answer

    # What other parts need to know.

    @property
    def is_busy(self) -> bool:
        """Whether anything goes on here that the crawl should stay open for.

        A new try at a site in trouble counts only if ``get_patiently`` waits for it.
        """
        return self._patient_callers > 0 or self._lookups.has_first_tries

    def has_fresh(self, origin: Origin) -> bool:
        site = self.memory.get(origin)
        return site is not None and site.fresh

    def seconds_awaited_by_browser(self, origin: Origin) -> float:
        """Return for how long the origin's rules have kept a browser waiting so far."""
        seconds = self._lookups.age_of_browsers_lookup(origin)
        if seconds is not None:
            return seconds
        site = self.memory.get(origin)
        if site and site.trouble:
            return site.trouble.age
        return 0

    # Closing.

    def wind_down(self, needed: Container[Origin | None]) -> None:
        """The crawl is closing, so only lookups of ``needed`` origins may take long."""
        self._lookups.wind_down(needed)

    def close(self) -> None:
        self._large_files.close()
        self._lookups.close()
