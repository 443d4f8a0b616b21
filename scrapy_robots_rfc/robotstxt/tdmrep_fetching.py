"""Asks a site for its tdmrep.json, by the route that its robots.txt came by.

Unlike robots.txt, this file may be forbidden, and so may a URL that it redirects to. So
each hop is a fetch of its own, and is judged before it is made.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar
from urllib.parse import urlsplit

from ..crawl.context import CrawlContext
from ..crawl.trouble import LONGEST_RETRY_AFTER
from ..crawl.waiters import after
from ..protocol.access import MAX_REDIRECTS, Answer, FailedFetch, lifetime
from ..protocol.encoding import LOOKAHEAD
from ..protocol.origins import Origin, origin_of
from ..protocol.tdmrep import MAX_BYTES, tdmrep_url
from .connections import Connections
from .fetching import Fetcher, Hop
from .large_files import LargeFiles
from .lookup import Found, Lookup
from .purposes import withholds_everything
from .routes import Route
from .site import Site
from .sources import Sources
from .verdicts import judge

T = TypeVar("T")

# The retry comes after so many seconds, unless Retry-After asks for more.
RETRY_PAUSE = 1.0


class TdmRepFetcher:
    """Makes the fetches. It has no state of its own.

    ``seconds_left`` says how long it is until a host's next turn, and ``on_rules`` gets
    the rules of another origin that a redirect leads to.
    """

    def __init__(
        self,
        context: CrawlContext,
        fetcher: Fetcher,
        sources: Sources,
        connections: Connections,
        large_files: LargeFiles,
        seconds_left: Callable[[str], float],
        on_rules: Callable[[Site, str], None],
    ) -> None:
        self._context = context
        self._config = context.config
        self._fetcher = fetcher
        self._sources = sources
        self._connections = connections
        self._large_files = large_files
        self._seconds_left = seconds_left
        self._on_rules = on_rules
        self.is_replay = fetcher.is_replay

    async def is_wanted(self, site: Site, lookup: Lookup) -> bool:
        """Whether the site's file could change a verdict, and may be fetched."""
        origin = site.origin
        is_web_site = origin.name.startswith("http")
        if not site.url or not is_web_site or self._config.exempts(origin.host):
            return False
        agent = self._context.identity.agent(lookup.request)
        question = partial(withholds_everything, site, agent, self._config)
        if await self._ask(site, question, lookup):
            return False
        return await self._allows(site, tdmrep_url(origin), lookup)

    async def fetch(self, site: Site, lookup: Lookup) -> Found | FailedFetch:
        """Try twice at most. The site's pages wait meanwhile."""
        assert lookup.last_route
        result = await self._follow(site, lookup, lookup.last_route)
        if isinstance(result, Found) or self.is_replay:
            return result
        if result.retry_after > LONGEST_RETRY_AFTER:
            return result
        await lookup.scope.wait(after(max(result.retry_after, RETRY_PAUSE)))

        result = await self._follow(site, lookup, lookup.routes.next())
        if isinstance(result, Found) or result.retry_after > LONGEST_RETRY_AFTER:
            return result
        # The pages are not to come before the site's Retry-After either.
        await lookup.scope.wait(after(result.retry_after))
        return result

    async def _follow(
        self, site: Site, lookup: Lookup, route: Route
    ) -> Found | FailedFetch:
        """Make one try. Redirects that lead to no file end in an answer of 3xx."""
        url = tdmrep_url(site.origin)
        for _ in range(MAX_REDIRECTS + 1):
            result, target = await self._hop(url, site.origin, route, lookup)
            # Many sites redirect each unknown path to a page, which we must not fetch.
            if target is None or not urlsplit(target).path.endswith(".json"):
                break
            origin = origin_of(target)
            assert origin
            if origin != site.origin:
                route = route.to_another_origin()
                rules = await self._rules_of(origin, site, route, lookup)
                if isinstance(rules, FailedFetch):
                    return rules
                site = rules
            if not await self._allows(site, target, lookup):
                break
            url = target
        return result

    async def _hop(
        self, url: str, origin: Origin, route: Route, lookup: Lookup
    ) -> tuple[Found | FailedFetch, str | None]:
        """Return the result, and the URL that it redirects to."""
        # A refresh must reach the site. The HTTP cache would only repeat the old copy.
        hop = await self._download(url, origin, route, lookup, not lookup.last_good)
        if hop.cache_age is not None and not self._may_use_cached(hop, hop.cache_age):
            hop = await self._download(url, origin, route, lookup, cached=False)

        if isinstance(hop.result, FailedFetch):
            return hop.result, None
        if hop.cache_age is None:
            return Found(hop.result, "network"), hop.target
        return Found(hop.result, "http_cache", hop.cache_age), hop.target

    def _may_use_cached(self, hop: Hop, age: float) -> bool:
        if self.is_replay:
            return True
        if not isinstance(hop.result, Answer):
            return False
        return age < lifetime(hop.result, self._config.cache_ttl)

    async def _download(
        self, url: str, origin: Origin, route: Route, lookup: Lookup, cached: bool
    ) -> Hop:
        scope = lookup.scope
        connections = self._connections
        # The download waits for the host's turn too. But if it sat out the whole delay,
        # it would keep a connection from other sites for that long.
        seconds = self._seconds_left(origin.host)
        if seconds and not route.in_browser:
            await scope.wait(after(seconds))

        claim = await connections.acquire(scope, is_retry=False)
        try:
            return await self._fetcher.fetch_one_hop(
                url,
                origin,
                route,
                scope,
                lambda _, silence: connections.must_give_way(claim, silence),
                max_bytes=MAX_BYTES + LOOKAHEAD,
                cached=cached,
            )
        finally:
            connections.release(claim)

    async def _rules_of(
        self, origin: Origin, site: Site, route: Route, lookup: Lookup
    ) -> Site | FailedFetch:
        """Get the rules of the origin that ``site`` has sent us to.

        The cache is not asked. Two sites may redirect to each other, and their lookups
        would then wait for each other.
        """
        request = lookup.request
        if site.url == origin.robots_url:
            # Its robots.txt has been redirected there too, so we have the rules.
            rules = replace(site, origin=origin)
            self._on_rules(rules, self._context.identity.agent(request))
            return rules
        other = Lookup(origin, request, lookup.routes, None, None, scope=lookup.scope)
        return await self._sources.read(other, route, self._config.timeout)

    async def _allows(self, site: Site, url: str, lookup: Lookup) -> bool:
        context = self._context
        agent = context.identity.agent(lookup.request)
        # The file is no training data, so no purpose keeps it from us.
        config = self._config.without_purposes
        question = partial(judge, site, url, agent, config, context.scrapy.client)
        verdict = await self._ask(site, question, lookup)
        return verdict.allowed

    async def _ask(self, site: Site, question: Callable[[], T], lookup: Lookup) -> T:
        """Run ``question``, which reads the site's file, without stalling the crawl."""
        if site.is_large:
            return await self._large_files.run(question, lookup.scope.wait)
        return await site.cpu_share.run(question, lookup.scope.wait)
