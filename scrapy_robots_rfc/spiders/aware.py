"""Gives a spider ``self.robots``."""

from typing import TYPE_CHECKING

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.settings import BaseSettings

from ..addon import MIDDLEWARE, PRIORITY, expect_middleware

if TYPE_CHECKING:
    from ..robotstxt.cache import SiteCache
    from ..robotstxt.spider_robots import SpiderRobots


class RobotsAwareSpider(Spider):
    """Gives a spider ``self.robots``.

    It also works as a mixin beside CrawlSpider and the like.
    """

    @classmethod
    def update_settings(cls, settings: BaseSettings) -> None:
        super().update_settings(settings)
        expect_middleware(settings)

    @property
    def robots(self) -> "SpiderRobots":
        from ..robotstxt.spider_robots import SpiderRobots

        # Scrapy reads every attribute of a spider to save a request, so this property
        # must not raise. The middleware is looked up only when a method is called.
        return SpiderRobots(lambda: cache_of(self))


def cache_of(spider: Spider) -> "SiteCache":
    """Return the robots.txt cache of the spider's crawl, or raise RuntimeError."""
    from ..downloadermiddleware.middleware import RobotsMiddleware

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
