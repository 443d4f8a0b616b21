"""How a crawl fails on a Scrapy that is too old, or whose private parts have changed.

This module imports none of those parts, so it still works when they are gone.
"""

import scrapy
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest

_OLDEST = "2.14"


def is_too_old() -> bool:
    """An installer may have ignored our requirements, or gone back on them since."""
    return scrapy.version_info < tuple(map(int, _OLDEST.split(".")))


def needs_newer_scrapy() -> str:
    return (
        f"scrapy-robots-rfc needs Scrapy {_OLDEST} or later, and this is "
        f'{scrapy.__version__}. Run: pip install "scrapy>={_OLDEST}"'
    )


def describe_change(change: str) -> str:
    """Make the error message. ``change`` says what is not as a crawl needs it."""
    if is_too_old():
        return needs_newer_scrapy()
    return (
        f"scrapy-robots-rfc cannot obey robots.txt on Scrapy {scrapy.__version__}, "
        f"so the crawl stops: {change}. Unless your project replaces that part of "
        "Scrapy, upgrade scrapy-robots-rfc or go back to an older Scrapy."
    )


class UnsupportedScrapy(IgnoreRequest):
    """Scrapy is not as we need it.

    This is an IgnoreRequest so that it is not logged again for each request it fails.
    """

    def __init__(self, change: str) -> None:
        super().__init__(describe_change(change))


def report_failed_start(crawler: Crawler) -> None:
    """Have ``scrapy crawl`` exit with 1 after an error at start-up.

    Scrapy 2.14 exits with 0 instead, unless the crawler has no spider.
    """
    if scrapy.version_info < (2, 15):
        crawler.spider = None
