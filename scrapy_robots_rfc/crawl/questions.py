"""What a spider can ask of robots.txt."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from scrapy import Request

from ..protocol.access import UNREACHABLE
from ..protocol.origins import Origin, origin_of, web_url
from ..protocol.robots import Rules, Sitemap
from ..protocol.verdict import EXEMPT, Verdict
from .judging import in_moderation, verdict_for
from .machinery import Machinery
from .runtime import Stopping
from .sites import Site

T = TypeVar("T")


class Questions:
    """Answers from the middleware's own cache. Asking counts as no block.

    Each method takes a URL, or a Request whose own User-Agent and proxy then apply.
    """

    def __init__(self, connect: Callable[[], Machinery]) -> None:
        self._connect = connect

    async def check(self, url: str | Request) -> Verdict:
        """What the middleware would decide, if this were no dry run."""
        ledger = self._connect().ledger
        request = _request(url)
        origin = ledger.governing(request)
        if origin is None:
            return EXEMPT
        site = await self._site(origin, request)
        if site is None:
            return UNREACHABLE
        return await verdict_for(site, request.url, ledger.identity.agent(request), ledger)

    async def sitemaps(self, url: str | Request) -> tuple[Sitemap, ...]:
        """The site's Sitemap lines as absolute http and https URLs. An exempt host's are read too."""
        self._connect()
        request = _request(url)
        origin = origin_of(request.url)
        site = await self._site(origin, request) if origin else None
        return await in_moderation(site, partial(_absolute_sitemaps, site)) if site else ()

    async def crawl_delay(self, url: str | Request) -> float | None:
        """The seconds that the site asks for, before any limit of ours."""
        return await self._ask_rules(_request(url), lambda rules: rules.crawl_delay)

    async def usage(self, url: str | Request) -> dict[str, bool]:
        """What the site says the content at ``url`` may be used for."""
        request = _request(url)
        return await self._ask_rules(request, lambda rules: rules.usage(request.url)) or {}

    async def _ask_rules(self, request: Request, question: Callable[[Rules], T]) -> T | None:
        ledger = self._connect().ledger
        origin = ledger.governing(request)
        site = await self._site(origin, request) if origin else None
        if site is None:
            return None
        return await in_moderation(site, partial(question, site.rules(ledger.identity.agent(request))))

    async def _site(self, origin: Origin, request: Request) -> Site | None:
        """None if the crawl closes before the site answers."""
        try:
            return await self._connect().cache.site(origin, request)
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
    scheme, colon, _ = url.partition(":")
    # Request rejects "mailto:" and "javascript:", which pages are full of, and robots.txt has no say in.
    return Request("data:," if colon and scheme.isalpha() and scheme.lower() not in ("http", "https") else url)
