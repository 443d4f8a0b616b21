"""The sitemap spider."""

from collections.abc import AsyncIterator, Iterable
from functools import cached_property
from typing import Any

from scrapy import Request, signals
from scrapy.http import Response
from scrapy.spiders import SitemapSpider

from ..protocol.origins import is_robots_url
from .aware import RobotsAwareSpider, cache_of
from .finder import Finder

# The spider waits for the robots.txt of this many sites at a time.
SITES_AT_ONCE = 64


class RobotsSitemapSpider(RobotsAwareSpider, SitemapSpider):
    """A SitemapSpider that finds the sitemaps of the sites in ``start_urls``."""

    @cached_property
    def _sitemap_finder(self) -> Finder:
        finder = Finder(self)
        # A project's test may make the spider without a crawler.
        if hasattr(self, "crawler"):
            self.crawler.signals.connect(finder.on_idle, signals.spider_idle)
            self.crawler.signals.connect(finder.on_close, signals.spider_closed)
        return finder

    async def start(self) -> AsyncIterator[Any]:
        from ..crawl.tasks import as_completed

        # If the middleware is missing, this raises before any request is made.
        cache_of(self)

        # The option "-a start_urls=..." gives one string.
        if isinstance(self.start_urls, str):
            sites = [self.start_urls]
        else:
            sites = list(self.start_urls)

        finder = self._sitemap_finder
        for url in self.sitemap_urls:
            if is_robots_url(url):
                sites.append(url)
            else:
                for request in finder.begin_at_sitemap(url):
                    yield request

        async for requests in as_completed(sites, finder.begin_at_site, SITES_AT_ONCE):
            for request in requests:
                yield request

    # Requests that are saved in a JOBDIR or in Redis refer to these by their names.

    def _parse_sitemap(self, response: Response) -> Iterable[Request]:
        return self._sitemap_finder.on_sitemap(response)

    def _sitemap_failed(self, failure: Any) -> None:
        self._sitemap_finder.on_failure(failure)

    async def _after_outage(self, outcome: Any, site: str = "") -> list[Request]:
        # Scrapy passes no keyword arguments to an errback.
        origin = site or outcome.request.cb_kwargs["site"]
        return await self._sitemap_finder.after_outage(outcome, origin)

    async def _after_start_url(self, outcome: Any) -> None:
        await self._sitemap_finder.after_start_url(outcome)
