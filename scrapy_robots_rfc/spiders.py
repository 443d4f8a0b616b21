"""Spiders that ask robots.txt.

Commands such as ``scrapy list`` import a project's spiders, so the parts of a crawl are imported only within one.
"""

from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.spiders import SitemapSpider

from .crawl import wiring
from .protocol.origins import is_robots_url, origin_of
from .reporting.text import loggable

if TYPE_CHECKING:
    from .sites.cache import SiteCache
    from .sites.spider_robots import SpiderRobots

SITES_AT_ONCE = 64


class RobotsAwareSpider(Spider):
    """Gives a spider ``self.robots``. It also works as a mixin beside CrawlSpider and the like."""

    @property
    def robots(self) -> "SpiderRobots":
        from .sites.spider_robots import SpiderRobots

        # Scrapy reads every attribute of a spider to save a request, so this must not raise.
        return SpiderRobots(lambda: cache_of(self))


class RobotsSitemapSpider(RobotsAwareSpider, SitemapSpider):
    """A SitemapSpider that finds the sitemaps of the sites in ``start_urls`` by itself."""

    async def start(self) -> AsyncIterator[Any]:
        from .crawl.internals import sitemap_request
        from .crawl.runtime import as_completed

        cache_of(self)
        sites = [self.start_urls] if isinstance(self.start_urls, str) else [*self.start_urls]  # -a start_urls=...
        for url in self.sitemap_urls:
            if is_robots_url(url):
                sites.append(url)
            else:
                yield sitemap_request(self, url)
        async for urls in as_completed(sites, self._sitemaps_of, SITES_AT_ONCE):
            for url in urls:
                try:
                    request = sitemap_request(self, url)
                except ValueError:
                    self.logger.warning("Skipping the sitemap %s: it is not a valid URL", loggable(url))
                else:
                    yield request

    async def _sitemaps_of(self, site: str) -> list[str]:
        try:
            origin = origin_of(site.strip())
        except ValueError:
            origin = None
        if origin is None:
            self.logger.error("Skipping the site %s: it is not an http or https URL", loggable(site))
            return []
        return [sitemap.url for sitemap in await self.robots.sitemaps(origin.name)] or [f"{origin.name}/sitemap.xml"]


def cache_of(spider: Spider) -> "SiteCache":
    from .middleware import RobotsMiddleware

    crawler: Crawler | None = getattr(spider, "crawler", None)
    middleware = crawler.get_downloader_middleware(RobotsMiddleware) if crawler else None
    if middleware is None:
        raise RuntimeError(
            f'self.robots needs RobotsMiddleware. Add "{wiring.MIDDLEWARE}": {wiring.PRIORITY} to '
            "DOWNLOADER_MIDDLEWARES, or scrapy_robots_rfc.Addon to ADDONS, and do not set ROBOTSTXT_OBEY to False."
        )
    return middleware._sites
