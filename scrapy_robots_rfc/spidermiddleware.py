"""What pages ask of crawlers: robots meta tags, X-Robots-Tag and rel="nofollow"."""

import re
from contextlib import suppress
from weakref import WeakKeyDictionary

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response
from scrapy.spidermiddlewares.base import BaseSpiderMiddleware
from w3lib.url import canonicalize_url, safe_url_string

from .crawl.context import CrawlContext
from .protocol.origins import origin_of, refuse_long_host
from .protocol.verdict import Reason, Verdict
from .robotstxt.pages import directives_of, elements_of

_REL_SEPARATOR = re.compile(r"[\s,]+")


def page_directives(response: Response, agent: str) -> frozenset[str]:
    """The directives that a page gives ``agent`` (names or a User-Agent header), in lower case."""
    return frozenset(directive for directive, _ in directives_of(response, agent))


class RobotsMetaMiddleware(BaseSpiderMiddleware):
    """A spider middleware that drops the links a page asks us not to follow, if ROBOTS_RFC_NOFOLLOW is on.

    It owns what it has read of the pages whose callbacks are running.
    """

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._context = CrawlContext.of(crawler)
        if not (self._context.config.nofollow and self._context.config.obey):
            raise NotConfigured
        self._context.open()
        self._pages: WeakKeyDictionary[Response, _Page] = WeakKeyDictionary()

    def get_processed_request(
        self, request: Request, response: Response | None
    ) -> Request | None:
        context = self._context
        if response is None or request.url == response.url:  # a retry follows no link
            return request
        try:
            origin, page_origin = context.governing(request), origin_of(response.url)
        except ValueError:  # the downloader reports a malformed URL
            return request
        if origin is None or any(
            context.config.exempts(each.host) for each in (origin, page_origin) if each
        ):
            return request
        agent = context.identity.agent(response.request or request)
        if response not in self._pages:
            self._pages[response] = _Page(response, agent)
        source = self._pages[response].forbids(request.url)
        if source is None:
            return request
        verdict = Verdict(False, Reason.nofollow, 0, source)
        context.block(request, verdict, origin, agent, response)
        return request if context.config.dry_run else None


class _Page:
    """Owns what one page says of its links."""

    def __init__(self, response: Response, agent: str) -> None:
        self._for_all = next(
            (
                source
                for name, source in directives_of(response, agent)
                if name == "nofollow"
            ),
            None,
        )
        self._links = set() if self._for_all else _only_nofollow(response)

    def forbids(self, url: str) -> str | None:
        """The markup or header that says not to follow ``url``."""
        return self._for_all or (
            'rel="nofollow"'
            if self._links and canonicalize_url(url) in self._links
            else None
        )


def _only_nofollow(response: Response) -> set[str]:
    """The links that the page never offers without nofollow."""
    hrefs: tuple[set[str], set[str]] = (set(), set())
    for link in elements_of(response, "a", "area", "link"):
        if (href := link.get("href")) is not None:
            hrefs["nofollow" in _REL_SEPARATOR.split(link.get("rel", "").lower())].add(
                href
            )
    plain, marked = hrefs
    return _urls(response, marked) - _urls(response, plain) if marked else set()


def _urls(response: Response, hrefs: set[str]) -> set[str]:
    urls = set()
    for href in hrefs:
        with suppress(ValueError):
            refuse_long_host(href)
            url = response.urljoin(href.strip())
            origin_of(url)  # raises for a host that would be slow to encode
            # A query is encoded as the page is by response.follow, and as UTF-8 by Request.
            for encoding in {"utf-8", getattr(response, "encoding", "utf-8")}:
                urls.add(canonicalize_url(safe_url_string(url, encoding)))
    return urls
