"""What a spider can ask of robots.txt."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from scrapy import Request

from ..crawl.waiters import Stopping
from ..protocol.access import UNREACHABLE
from ..protocol.origins import Origin, origin_of, web_url
from ..protocol.robots import Record, Rules, Sitemap
from ..protocol.verdict import EXEMPT, Verdict
from .cache import SiteCache
from .site import Site

T = TypeVar("T")

_SCHEMES = ("http", "https", "ftp")


class SpiderRobots:
    """The type of ``self.robots``. It owns nothing, and answers from the middleware's cache. Asking is no block.

    Each method takes a URL, or a Request whose own User-Agent, route and login then apply.
    """

    def __init__(self, connect: Callable[[], SiteCache]) -> None:
        self._connect = connect

    async def check(self, url: str | Request) -> Verdict:
        """What the middleware would decide, if this were no dry run."""
        cache, request = self._connect(), _request(url)
        origin = cache.context.governing(request)
        if origin is None:
            return EXEMPT
        try:
            site = await cache.for_url(origin, request.url, request)
        except Stopping:
            return UNREACHABLE
        return await cache.verdict(
            site, request.url, cache.context.identity.agent(request)
        )

    async def sitemaps(self, url: str | Request) -> tuple[Sitemap, ...]:
        """The site's Sitemap lines as absolute http and https URLs. An exempt host's are read too."""
        cache, request = self._connect(), _request(url)
        site = await _site(cache, origin_of(request.url), request)
        return await cache.ask(site, partial(_absolute_sitemaps, site)) if site else ()

    async def records(self, url: str | Request, key: str) -> tuple[Record, ...]:
        """The lines of the site's robots.txt that have this key, as written. An exempt host's are read too."""
        cache, request = self._connect(), _request(url)
        site = await _site(cache, origin_of(request.url), request)
        return await cache.ask(site, partial(site.robots.records, key)) if site else ()

    async def crawl_delay(self, url: str | Request) -> float | None:
        """The seconds that the site asks for, before any limit of ours."""
        return await self._ask_rules(_request(url), lambda rules: rules.crawl_delay)

    async def usage(self, url: str | Request) -> dict[str, bool]:
        """What the site says the content at ``url`` may be used for."""
        request = _request(url)
        return (
            await self._ask_rules(request, lambda rules: rules.usage(request.url)) or {}
        )

    async def _ask_rules(
        self, request: Request, question: Callable[[Rules], T]
    ) -> T | None:
        cache = self._connect()
        origin = cache.context.governing(request)
        site = await _site(
            cache,
            None if origin and cache.context.config.exempts(origin.host) else origin,
            request,
        )
        if site is None:
            return None
        agent = cache.context.identity.agent(request)
        return await cache.ask(site, lambda: question(site.rules(agent)))


async def _site(
    cache: SiteCache, origin: Origin | None, request: Request
) -> Site | None:
    """None without an origin, or if the crawl closes before the site answers."""
    try:
        return await cache.get_patiently(origin, request) if origin else None
    except Stopping:
        return None


def _absolute_sitemaps(site: Site) -> tuple[Sitemap, ...]:
    found: dict[str, Sitemap] = {}
    for written, line_number in site.robots.sitemaps:
        if absolute := web_url(site.url, written):
            found.setdefault(absolute, Sitemap(absolute, line_number))
    return tuple(found.values())


def _request(url: str | Request) -> Request:
    if isinstance(url, Request):
        return url
    origin_of(url.strip())  # raises for a host that Request would be slow to encode
    scheme, colon, _ = url.partition(":")
    # Request rejects "mailto:" and "javascript:", which pages are full of, and robots.txt has no say in.
    return Request(
        "data:,"
        if colon and scheme.isalpha() and scheme.lower() not in _SCHEMES
        else url
    )
