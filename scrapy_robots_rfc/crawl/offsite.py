"""Asks Scrapy's offsite middleware about a request."""

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.offsite import OffsiteMiddleware


def is_offsite(crawler: Crawler, request: Request) -> bool:
    """Whether the URL is outside ``allowed_domains``, whatever the meta allows."""
    offsite = crawler.get_downloader_middleware(OffsiteMiddleware)
    assert crawler.spider
    return offsite is not None and not offsite.should_follow(request, crawler.spider)
