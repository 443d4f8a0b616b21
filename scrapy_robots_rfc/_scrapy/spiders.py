"""The private parts of Scrapy's spiders, and what its commands do to a spider."""

from collections.abc import Iterable
from typing import Any

from scrapy import Request, Spider
from scrapy.http import Response
from scrapy.spiders import SitemapSpider

_ONE_OFF_COMMANDS = (
    "scrapy.commands.check",
    "scrapy.commands.fetch",
    "scrapy.commands.parse",
    "scrapy_robots_rfc.commands.session",
)
# The second is RobotsSitemapSpider's, for a site that was unreachable at first.
_SITEMAP_CALLBACKS = ("_parse_sitemap", "_after_outage")


def is_one_off(spider: Spider | None) -> bool:
    """Whether someone is trying a URL, as with ``scrapy fetch``, and not crawling.

    Such a command gives the spider a ``start`` of its own. ``scrapy shell`` builds the
    middlewares before it has any spider.
    """
    if spider is None:
        return True
    return getattr(spider.start, "__module__", None) in _ONE_OFF_COMMANDS


def sitemap_request(spider: SitemapSpider, url: str) -> Request:
    return Request(url, spider._parse_sitemap)


def is_for_sitemap(request: Request) -> bool:
    """Whether a sitemap spider has made the request to find pages by it."""
    return getattr(request.callback, "__name__", "") in _SITEMAP_CALLBACKS


def parse_sitemap(spider: SitemapSpider, response: Response) -> Iterable[Any]:
    return spider._parse_sitemap(response) or ()
