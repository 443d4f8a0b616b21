"""The private parts of Scrapy's spiders, and what its commands do to a spider."""

from scrapy import Request, Spider

_ONE_OFF_COMMANDS = (
    "scrapy.commands.check",
    "scrapy.commands.fetch",
    "scrapy.commands.parse",
    "scrapy_robots_rfc.commands.session",
)
# The first is the callback of Scrapy's SitemapSpider, and of RobotsSitemapSpider. The
# second is ours alone, for a site that was unreachable at first.
_SITEMAP_CALLBACKS = ("_parse_sitemap", "_after_outage")


def is_one_off(spider: Spider | None) -> bool:
    """Whether someone is trying a URL, as with ``scrapy fetch``, and not crawling.

    Such a command gives the spider a ``start`` of its own. ``scrapy shell`` builds the
    middlewares before it has any spider.
    """
    if spider is None:
        return True
    return getattr(spider.start, "__module__", None) in _ONE_OFF_COMMANDS


def is_for_sitemap(request: Request) -> bool:
    """Whether a sitemap spider has made the request to find pages by it."""
    return getattr(request.callback, "__name__", "") in _SITEMAP_CALLBACKS
