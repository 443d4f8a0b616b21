"""What a spider can ask of robots.txt."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from scrapy import Request

from ..crawl.waiters import Stopping
from ..protocol.access import UNREACHABLE
from ..protocol.origins import Origin, origin_of, web_url
from ..protocol.robots import Record, Sitemap
from ..protocol.verdict import EXEMPT, Verdict
from .cache import SiteCache
from .purposes import usage_of
from .site import Site

T = TypeVar("T")

_SCHEMES = ("http", "https", "ftp")


class SpiderRobots:
    """The type of ``self.robots``. It answers from the middleware's cache.

    Each method takes a URL, or a Request whose own User-Agent, route and login then
    apply. A question is never counted or reported as a refusal.
    """

    def __init__(self, connect: Callable[[], SiteCache]) -> None:
        # A spider is built before the middleware, so the cache is looked for later.
        self._connect = connect

    async def check(self, url: str | Request) -> Verdict:
        """Return what the middleware would decide, if this were no dry run."""
        cache = self._connect()
        request = _as_request(url)
        origin = cache.context.governing(request)
        if origin is None:
            return EXEMPT
        try:
            site = await cache.for_url(origin, request.url, request)
        except Stopping:
            return UNREACHABLE
        agent = cache.context.identity.agent(request)
        return await cache.verdict(site, request.url, agent)

    async def sitemaps(self, url: str | Request) -> tuple[Sitemap, ...]:
        """Return the site's Sitemap lines, as absolute http and https URLs.

        The file of an exempt host is read too.
        """
        cache = self._connect()
        request = _as_request(url)
        site = await _site_of(cache, origin_of(request.url), request)
        if site is None:
            return ()
        return await cache.ask(site, partial(_absolute_sitemaps, site))

    async def records(self, url: str | Request, key: str) -> tuple[Record, ...]:
        """Return the lines of the site's robots.txt that have this key, as written.

        The file of an exempt host is read too.
        """
        cache = self._connect()
        request = _as_request(url)
        site = await _site_of(cache, origin_of(request.url), request)
        if site is None:
            return ()
        return await cache.ask(site, partial(site.robots.records, key))

    async def crawl_delay(self, url: str | Request) -> float | None:
        """Return the seconds that the site asks for, before any limit of ours."""
        request = _as_request(url)
        return await self._ask_site(
            request, lambda site, agent: site.group(agent).delay
        )

    async def usage(self, url: str | Request) -> dict[str, bool]:
        """Return what the site says that the content at ``url`` may be used for."""
        request = _as_request(url)
        config = self._connect().context.config

        def usage_at(site: Site, agent: str) -> dict[str, bool]:
            return usage_of(site, request.url, agent, config)

        return await self._ask_site(request, usage_at) or {}

    async def _ask_site(
        self, request: Request, question: Callable[[Site, str], T]
    ) -> T | None:
        """Return None if the site's rules have no say in the request."""
        cache = self._connect()
        context = cache.context
        origin = context.governing(request)
        if origin and context.config.exempts(origin.host):
            return None
        site = await _site_of(cache, origin, request)
        if site is None:
            return None
        agent = context.identity.agent(request)
        return await cache.ask(site, partial(question, site, agent))


async def _site_of(
    cache: SiteCache, origin: Origin | None, request: Request
) -> Site | None:
    """Return None without an origin, or if the crawl closes before the site answers."""
    if origin is None:
        return None
    try:
        return await cache.get_patiently(origin, request)
    except Stopping:
        return None


def _absolute_sitemaps(site: Site) -> tuple[Sitemap, ...]:
    by_url: dict[str, Sitemap] = {}
    for written, line_number in site.robots.sitemaps:
        url = web_url(site.url, written)
        if url:
            by_url.setdefault(url, Sitemap(url, line_number))
    return tuple(by_url.values())


def _as_request(url: str | Request) -> Request:
    if isinstance(url, Request):
        return url
    # This raises for a host that Request would be slow to encode.
    origin_of(url.strip())
    scheme, colon, _ = url.partition(":")
    if colon and scheme.isalpha() and scheme.lower() not in _SCHEMES:
        # Pages are full of "mailto:" and "javascript:" links, which Request rejects.
        # Robots.txt has no say in them, and none in this stand-in.
        return Request("data:,")
    return Request(url)
