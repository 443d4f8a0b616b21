"""Spiders that ask robots.txt.

Commands such as ``scrapy list`` import a project's spiders, so the parts of a crawl are imported only within one.
"""

from collections.abc import AsyncIterator, Iterable
from typing import TYPE_CHECKING, Any

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.spiders import SitemapSpider

from .addon import MIDDLEWARE, PRIORITY
from .protocol.origins import is_robots_url, origin_of
from .protocol.verdict import Reason
from .reporting.text import loggable

if TYPE_CHECKING:
    from .robotstxt.cache import SiteCache
    from .robotstxt.spider_robots import SpiderRobots

SITES_AT_ONCE = 64


class RobotsAwareSpider(Spider):
    """Gives a spider ``self.robots``. It also works as a mixin beside CrawlSpider and the like."""

    @property
    def robots(self) -> "SpiderRobots":
        from .robotstxt.spider_robots import SpiderRobots

        # Scrapy reads every attribute of a spider to save a request, so this must not raise.
        return SpiderRobots(lambda: cache_of(self))


class RobotsSitemapSpider(RobotsAwareSpider, SitemapSpider):
    """A SitemapSpider that finds the sitemaps of the sites in ``start_urls`` by itself."""

    async def start(self) -> AsyncIterator[Any]:
        from ._scrapy.spiders import sitemap_request
        from .crawl.tasks import as_completed

        cache_of(self)
        sites = (
            [self.start_urls]
            if isinstance(self.start_urls, str)
            else [*self.start_urls]
        )  # -a start_urls=...
        for url in self.sitemap_urls:
            if is_robots_url(url):
                sites.append(url)
            else:
                yield sitemap_request(self, url)
        async for requests in as_completed(
            sites, self._requests_for_site, SITES_AT_ONCE
        ):
            for request in requests:
                yield request

    async def _requests_for_site(self, site: str) -> list[Request]:
        try:
            origin = origin_of(site.strip())
        except ValueError:
            origin = None
        if origin is None:
            self.logger.error(
                "Skipping the site %s: it is not an http or https URL", loggable(site)
            )
            return []
        if sitemaps := await self.robots.sitemaps(origin.name):
            return self._requests_for(sitemap.url for sitemap in sitemaps)
        (usual,) = self._requests_for([f"{origin.name}/sitemap.xml"])
        if (await self.robots.check(usual)).reason is Reason.unreachable:
            # This request stays queued until the site is back. Its Sitemap lines can be read then.
            usual.callback = usual.errback = self._after_outage
            usual.cb_kwargs["site"] = origin.name
        return [usual]

    async def _after_outage(self, outcome: Any, site: str = "") -> list[Any]:
        """Gets a response or a failure."""
        from ._scrapy.spiders import parse_sitemap

        site = site or outcome.request.cb_kwargs["site"]
        sitemaps = await self.robots.sitemaps(site)
        requests = self._requests_for(sitemap.url for sitemap in sitemaps)
        is_wanted = not sitemaps or f"{site}/sitemap.xml" in (
            each.url for each in requests
        )
        if isinstance(outcome, Response) and is_wanted:
            return [*requests, *parse_sitemap(self, outcome)]
        return requests

    def _requests_for(self, sitemaps: Iterable[str]) -> list[Request]:
        from ._scrapy.spiders import sitemap_request

        requests = []
        for url in sitemaps:
            try:
                requests.append(sitemap_request(self, url))
            except ValueError:
                self.logger.warning(
                    "Skipping the sitemap %s: it is not a valid URL", loggable(url)
                )
        return requests


def cache_of(spider: Spider) -> "SiteCache":
    from .downloadermiddleware.middleware import RobotsMiddleware

    crawler: Crawler | None = getattr(spider, "crawler", None)
    middleware = (
        crawler.get_downloader_middleware(RobotsMiddleware) if crawler else None
    )
    if middleware is None:
        raise RuntimeError(
            f'self.robots needs RobotsMiddleware. Add "{MIDDLEWARE}": {PRIORITY} to '
            "DOWNLOADER_MIDDLEWARES, or scrapy_robots_rfc.Addon to ADDONS, and do not set ROBOTSTXT_OBEY to False."
        )
    return middleware._parts.sites
