"""Obeys what pages ask: robots meta tags, X-Robots-Tag and rel="nofollow"."""

import re
from contextlib import suppress
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response
from scrapy.spidermiddlewares.base import BaseSpiderMiddleware
from w3lib.url import canonicalize_url, safe_url_string

from ._scrapy.failed_start import starting
from .crawl.context import CrawlContext
from .crawl.wiring import check_wiring
from .protocol.origins import origin_of, refuse_long_host
from .protocol.verdict import Reason, Verdict
from .robotstxt.pages import directives_of, elements_of

if TYPE_CHECKING:
    from typing_extensions import Self

_REL_SEPARATOR = re.compile(r"[\s,]+")


def page_directives(response: Response, agent: str) -> frozenset[str]:
    """Return the directives that a page gives ``agent``, in lower case.

    ``agent`` is the crawler's names, or its User-Agent header.
    """
    return frozenset(directive for directive, _ in directives_of(response, agent))


class RobotsMetaMiddleware(BaseSpiderMiddleware):
    """A spider middleware that drops the links that a page asks us not to follow.

    It is enabled only if ROBOTS_RFC_NOFOLLOW is on.
    """

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._context = CrawlContext.of(crawler)
        config = self._context.config
        if not (config.nofollow and config.obey):
            raise NotConfigured
        self._context.open()
        # A page is read once for all its links, and forgotten with its response.
        self._pages: WeakKeyDictionary[Response, _Nofollow] = WeakKeyDictionary()

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "Self":
        with starting(crawler):
            check_wiring(crawler.settings)
            return cls(crawler)

    def get_processed_request(
        self, request: Request, response: Response | None
    ) -> Request | None:
        # Neither a start request nor a retry of the same page follows a link.
        if response is None or request.url == response.url:
            return request

        context = self._context
        try:
            origin = context.governing(request)
            page_origin = origin_of(response.url)
        except ValueError:
            # The downloader reports a malformed URL.
            return request
        if origin is None or context.config.exempts(origin.host):
            return request
        if page_origin and context.config.exempts(page_origin.host):
            return request

        agent = context.identity.agent(response.request or request)
        if response not in self._pages:
            self._pages[response] = _Nofollow(response, agent)
        source = self._pages[response].forbids(request.url)
        if source is None:
            return request

        verdict = Verdict(False, Reason.nofollow, 0, source)
        context.block(request, verdict, origin, agent, response)
        if context.config.dry_run:
            return request
        return None


class _Nofollow:
    """Which links of one page are not to be followed."""

    def __init__(self, response: Response, agent: str) -> None:
        self._for_all_links = _page_wide_nofollow(response, agent)
        self._links: set[str] = set()
        if not self._for_all_links:
            self._links = _nofollow_links(response)

    def forbids(self, url: str) -> str | None:
        """Return the markup or header that says not to follow ``url``, if any does."""
        if self._for_all_links:
            return self._for_all_links
        if self._links and canonicalize_url(url) in self._links:
            return 'rel="nofollow"'
        return None


def _page_wide_nofollow(response: Response, agent: str) -> str | None:
    """Return the meta tag or header that says to follow no link, if there is one."""
    for directive, source in directives_of(response, agent):
        if directive == "nofollow":
            return source
    return None


def _nofollow_links(response: Response) -> set[str]:
    """Return the URLs that the page links to with rel="nofollow", and never without."""
    marked: set[str] = set()
    plain: set[str] = set()
    for link in elements_of(response, "a", "area", "link"):
        href = link.get("href")
        if href is None:
            continue
        relations = _REL_SEPARATOR.split(link.get("rel", "").lower())
        if "nofollow" in relations:
            marked.add(href)
        else:
            plain.add(href)
    if not marked:
        return set()
    return _canonical_urls(response, marked) - _canonical_urls(response, plain)


def _canonical_urls(response: Response, hrefs: set[str]) -> set[str]:
    """Return each URL that a request for one of these links may have."""
    urls = set()
    for href in hrefs:
        with suppress(ValueError):
            # A very long host would be slow to encode. Both refuse_long_host and
            # origin_of raise for one, and such a link is left out.
            refuse_long_host(href)
            url = response.urljoin(href.strip())
            origin_of(url)
            # A query is in the page's encoding with response.follow, and in UTF-8 with
            # Request.
            for encoding in {"utf-8", getattr(response, "encoding", "utf-8")}:
                urls.add(canonicalize_url(safe_url_string(url, encoding)))
    return urls
