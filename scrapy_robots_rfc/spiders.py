"""Spiders that ask robots.txt.

The package's ``__init__.py`` says why the parts of a crawl are imported in functions.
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

# A sitemap spider waits for the robots.txt of this many sites at a time.
SITES_AT_ONCE = 64


class RobotsAwareSpider(Spider):
    """Gives a spider ``self.robots``.

    It also works as a mixin beside CrawlSpider and the like.
    """

    @property
    def robots(self) -> "SpiderRobots":
        from .robotstxt.spider_robots import SpiderRobots

        # Scrapy reads every attribute of a spider to save a request, so this property
        # must not raise. The middleware is looked up only when a method is called.
        return SpiderRobots(lambda: cache_of(self))


class RobotsSitemapSpider(RobotsAwareSpider, SitemapSpider):
    """A SitemapSpider that finds the sitemaps of the sites in ``start_urls``."""

    async def start(self) -> AsyncIterator[Any]:
        from ._scrapy.spiders import sitemap_request
        from .crawl.tasks import as_completed

        # If the middleware is missing, this raises before any request is made.
        cache_of(self)

        # The option "-a start_urls=..." gives one string.
        if isinstance(self.start_urls, str):
            sites = [self.start_urls]
        else:
            sites = list(self.start_urls)

        for url in self.sitemap_urls:
            if is_robots_url(url):
                sites.append(url)
            else:
                yield sitemap_request(self, url)

        by_site = as_completed(sites, self._requests_for_site, SITES_AT_ONCE)
        async for requests in by_site:
            for request in requests:
                yield request

    async def _requests_for_site(self, site: str) -> list[Request]:
        """Request the sitemaps that robots.txt names, or else /sitemap.xml."""
        try:
            origin = origin_of(site.strip())
        except ValueError:
            origin = None
        if origin is None:
            self.logger.error(
                "Skipping the site %s: it is not an http or https URL", loggable(site)
            )
            return []

        sitemaps = await self.robots.sitemaps(self._prepare(Request(origin.name)))
        if sitemaps:
            return self._requests_for(sitemap.url for sitemap in sitemaps)

        (fallback,) = self._requests_for([f"{origin.name}/sitemap.xml"])
        verdict = await self.robots.check(self._prepare(fallback))
        if verdict.reason is Reason.unreachable:
            # This request stays in the scheduler until the site is back, so its
            # callback runs at a time when the Sitemap lines can be read.
            fallback.callback = self._after_outage
            fallback.errback = self._after_outage
            fallback.cb_kwargs["site"] = origin.name
        return [fallback]

    def _prepare(self, request: Request) -> Request:
        """``scrapy robots plan`` overrides this, to ask by another spider's route."""
        return request

    async def _after_outage(self, outcome: Any, site: str = "") -> list[Any]:
        """Request the sitemaps of a site whose robots.txt was unreachable at first.

        ``outcome`` is the response or the failure of /sitemap.xml. Requests that are
        saved in a JOBDIR or in Redis refer to this method by its name.
        """
        from ._scrapy.spiders import parse_sitemap

        # Scrapy passes no keyword arguments to an errback.
        if not site:
            site = outcome.request.cb_kwargs["site"]
        sitemaps = await self.robots.sitemaps(site)
        requests = self._requests_for(sitemap.url for sitemap in sitemaps)

        # If robots.txt names /sitemap.xml, the new request for it is dropped as a
        # duplicate. So the response in hand is the one to read.
        named_urls = [request.url for request in requests]
        is_wanted = not sitemaps or f"{site}/sitemap.xml" in named_urls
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
    """Return the robots.txt cache of the spider's crawl, or raise RuntimeError."""
    from .downloadermiddleware.middleware import RobotsMiddleware

    middleware = None
    crawler: Crawler | None = getattr(spider, "crawler", None)
    if crawler:
        middleware = crawler.get_downloader_middleware(RobotsMiddleware)
    if middleware is None:
        raise RuntimeError(
            f'self.robots needs RobotsMiddleware. Add "{MIDDLEWARE}": {PRIORITY} to '
            "DOWNLOADER_MIDDLEWARES, or scrapy_robots_rfc.Addon to ADDONS, "
            "and do not set ROBOTSTXT_OBEY to False."
        )
    return middleware._parts.sites
