"""Stops a crawl that counts on the middleware, and whose settings leave it out.

The add-on and our spiders turn this check on, with ``addon.expect_middleware``.
"""

from typing import NoReturn

from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.settings import BaseSettings

from .._scrapy.failed_start import starting
from ..addon import ADDON, MIDDLEWARE, PRIORITY, entries_for
from ..crawl.wiring import check_wiring, line_for, our_bases
from ..reporting.errors import SetupError
from ..settings import obeys


class SpiderNeedsMiddleware(SetupError, RuntimeError):
    """Without the middleware, ``self.robots`` raises a RuntimeError too."""


class MiddlewareCheck:
    """An extension that looks at the settings once all add-ons have run."""

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> NoReturn:
        # The shell has no spider yet, and nor has a crawler that is made for a test.
        if crawler.spider:
            with starting(crawler):
                # If the middleware is in the wrong setting, that is the thing to say.
                check_wiring(crawler.settings)
                _require_middleware(crawler.settings, type(crawler.spider))
        raise NotConfigured


def _require_middleware(settings: BaseSettings, spider: type) -> None:
    entries = entries_for(settings, "DOWNLOADER_MIDDLEWARES", MIDDLEWARE)
    is_enabled = any(priority is not None for priority in entries.values())
    if not obeys(settings):
        _allow_being_off(spider, "Write ROBOTSTXT_OBEY = True")
    elif is_enabled:
        return
    elif entries:
        _allow_being_off(spider, f"Give it {PRIORITY} in place of None")
    elif entries_for(settings, "ADDONS", ADDON):
        _allow_being_off(spider, "Give the add-on 100 in place of None")
    elif our_bases(spider):
        raise _needed_by(spider, f"Write {line_for('Addon')}")
    else:
        raise SetupError(
            f"The ADDONS of {spider.__name__} replace the project's. Add "
            f'"{ADDON}": 100 to them, or "{ADDON}": None to crawl without it.'
        )


def _allow_being_off(spider: type, remedy: str) -> None:
    """The user has turned the middleware off. Only the sitemap spider cannot run so."""
    if "RobotsSitemapSpider" in our_bases(spider):
        raise _needed_by(spider, remedy)


def _needed_by(spider: type, remedy: str) -> SpiderNeedsMiddleware:
    base = our_bases(spider)[0]
    return SpiderNeedsMiddleware(
        f"{spider.__name__} is a {base}, which needs RobotsMiddleware. {remedy}"
    )
