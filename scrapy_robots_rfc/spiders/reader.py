"""Turns one sitemap into requests, by the rules of a sitemap spider."""

import re
from collections import deque
from collections.abc import Callable, Generator, Iterator
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.spiders import SitemapSpider

from ..crawl.offsite import is_offsite
from ..protocol.access import is_success
from ..protocol.sitemaps import MAX_BYTES, Unreadable
from .listing import Listing
from .nesting import Nesting
from .search import Outcome, Problem
from .sitemap_log import SitemapLog, bad_status
from .trail import Trail


class Reader:
    """Owns the stats of the entries, and the limits on a sitemap."""

    def __init__(self, spider: SitemapSpider, log: SitemapLog) -> None:
        self._spider = spider
        self._log = log
        self._nesting = Nesting()

    @property
    def _is_crawling(self) -> bool:
        """A project's test may hand the spider a response, and run no crawl."""
        crawler: Crawler | None = getattr(self._spider, "crawler", None)
        return crawler is not None and crawler.crawling

    @property
    def max_bytes(self) -> int:
        """A lower limit of the project's applies too, as in Scrapy's SitemapSpider."""
        if not self._is_crawling:
            return MAX_BYTES
        setting = self._spider.settings.getint("DOWNLOAD_MAXSIZE")
        limit: int = getattr(self._spider, "download_maxsize", setting)
        return min(limit or MAX_BYTES, MAX_BYTES)

    def is_on_site(self, url: str) -> bool:
        if not self._is_crawling:
            return True
        try:
            return not is_offsite(self._spider.crawler, Request(url))
        except ValueError:
            return False

    def count(self, key: str, count: int = 1) -> None:
        if count and self._is_crawling:
            self._spider.crawler.stats.inc_value(f"robots_rfc/sitemaps/{key}", count)

    def read(
        self, response: Response, trail: Trail
    ) -> Generator[Request, None, Outcome]:
        """Yield the requests for pages. The sitemaps of an index are in the outcome."""
        try:
            listing = Listing(response, self.max_bytes, self.is_on_site)
        except Unreadable as error:
            # The project may let other statuses through, as some sitemaps have a 404.
            if not is_success(response.status):
                return Outcome(problem=bad_status(trail.url, response))
            return Outcome(problem=Problem(trail.url, str(error)))

        children: tuple[Trail, ...] = ()
        if listing.is_index:
            children = tuple(map(trail.to, self._followed(listing)))
        else:
            yield from self._page_requests(listing)
            self.count("urls", listing.valid)
        self.count("bad_entries", listing.bad)

        refusal = listing.why_no_urls()
        if children:
            refusal = self._nesting.refusal(trail, len(children))
        if refusal:
            return Outcome(problem=Problem(trail.url, refusal))
        self.count("read")
        for blemish in listing.blemishes(trail.url):
            self._log.problem(trail.site, blemish)
        # If the spider wants none of an index's sitemaps, no others are looked for.
        return Outcome(has_urls=not children, children=children)

    def _followed(self, listing: Listing) -> Iterator[str]:
        patterns = [re.compile(pattern) for pattern in self._spider.sitemap_follow]
        for url in listing.urls(self._spider):
            if listing.is_robots_txt or any(each.search(url) for each in patterns):
                yield url

    def _page_requests(self, listing: Listing) -> Iterator[Request]:
        rules = self._rules()
        for url in _read_ahead(listing.urls(self._spider)):
            for pattern, callback in rules:
                if not pattern.search(url):
                    continue
                try:
                    request = Request(url, callback)
                except ValueError:
                    listing.note_bad(url)
                else:
                    yield request
                break

    def _rules(self) -> list[tuple[re.Pattern[str], Callable[..., Any]]]:
        rules = []
        for pattern, callback in self._spider.sitemap_rules:
            if isinstance(callback, str):
                rules.append((re.compile(pattern), getattr(self._spider, callback)))
            else:
                rules.append((re.compile(pattern), callback))
        return rules


def _read_ahead(urls: Iterator[str]) -> Iterator[str]:
    """Take all URLs first, so that the unpacked file is gone when the scheduler fills.

    If the spider's filter raises, the URLs up to there are still yielded.
    """
    ahead: deque[str] = deque()
    error = None
    try:
        ahead.extend(urls)
    except Exception as raised:
        error = raised
    while ahead:
        yield ahead.popleft()
    if error:
        raise error
