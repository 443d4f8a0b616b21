"""Finds the pages for ``plan --sitemaps``.

A real RobotsSitemapSpider says which sitemaps to fetch and which pages they have, so
the plan counts what a crawl would. This module only stands in for Scrapy's engine. The
sitemaps are downloaded through the middleware, and thus within each site's rules and
delay. No request for a listed page is sent.
"""

from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator
from inspect import isawaitable
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

from scrapy import Request, Spider
from scrapy.spiders import SitemapSpider
from twisted.python.failure import Failure

from .._scrapy.spiders import is_for_sitemap
from ..crawl.identity import USER_AGENT
from ..crawl.marks import TRAIL
from ..reporting.text import loggable
from ..spiders import RobotsSitemapSpider
from ..spiders.finder import Finder
from ..spiders.trail import trail_of
from .judging import GivenUrl
from .start_urls import MAX_REQUESTS

_SUFFIXES = (".xml", ".rss", ".atom")

# It gets a message, and whether a later try might do better.
OnProblem = Callable[[str, bool], None]


def is_sitemap(item: GivenUrl) -> bool:
    """Whether the user has named a sitemap, and not just its site."""
    path = urlsplit(item.url).path.removesuffix(".gz")
    is_text = path.endswith(".txt") and "sitemap" in path
    return item.request is None and (is_text or path.endswith(_SUFFIXES))


class _PlanFinder(Finder):
    """Owns the requests that a crawl's finder would give to the engine."""

    def __init__(self, spider: RobotsSitemapSpider, on_problem: OnProblem) -> None:
        super().__init__(spider)
        self._on_problem = on_problem
        self.scheduled: deque[Request] = deque()
        # A site's requests get the name and the proxy of its start request.
        self.models: dict[str, Request] = {}

    def route(self, request: Request, site: str) -> Request:
        model = self.models.get(site)
        if model is None:
            return request
        if USER_AGENT in model.headers:
            request.headers[USER_AGENT] = model.headers[USER_AGENT]
        if "proxy" in model.meta:
            request.meta["proxy"] = model.meta["proxy"]
        return request

    def _prepare(self, request: Request) -> Request:
        return self.route(request, trail_of(request).site)

    def _schedule(self, request: Request) -> None:
        self.scheduled.append(request)

    def _warn(self, line: str, may_pass: bool) -> None:
        self._on_problem(line[0].lower() + line[1:].removesuffix("."), may_pass)


class SitemapWalk:
    """Downloads what the finder asks for, and calls the callbacks.

    ``spider`` is the command's. If ``is_own``, its start requests are for sitemaps and
    its rules apply. Make the walk before those requests. ``on_pages`` gets the requests
    for pages.
    """

    def __init__(
        self,
        spider: Spider,
        is_own: bool,
        on_pages: Callable[[list[Request]], Awaitable[None]],
        on_problem: OnProblem,
        is_stopping: Callable[[], bool],
    ) -> None:
        self._on_pages = on_pages
        self._on_problem = on_problem
        self._is_stopping = is_stopping
        self._reader = _reader_for(spider, is_own)
        self._finder = _PlanFinder(self._reader, self._report)
        self._reader._sitemap_finder = self._finder

    async def from_requests(self, requests: list[Request]) -> None:
        """Begin with the start requests of the project's own sitemap spider."""
        await self._walk(requests)

    async def from_site(self, items: list[GivenUrl]) -> None:
        """Begin with the sitemaps that the user or the site's robots.txt names."""
        if items[0].request:
            self._finder.models[items[0].origin.name] = items[0].request
        requests = []
        for item in items:
            if is_sitemap(item):
                requests += self._finder.begin_at_sitemap(item.url)
            else:
                requests += await self._finder.begin_at_site(item.url)
        await self._walk(requests)

    def finish(self) -> None:
        self._finder.on_close()

    async def _walk(self, requests: list[Request]) -> None:
        """Go depth first, as a crawl does."""
        pending = await self._sitemaps_among(requests, site="")
        while not self._is_stopping():
            while self._finder.scheduled:
                pending.append(self._finder.scheduled.pop())
            if not pending:
                return
            request = pending.pop()
            outputs = self._until_error(request, await self._outputs_of(request))
            pending += await self._sitemaps_among(outputs, trail_of(request).site)

    async def _sitemaps_among(
        self, outputs: Iterable[object], site: str
    ) -> list[Request]:
        """Hand the pages over, and return the other requests with the first last."""
        requests = (output for output in outputs if isinstance(output, Request))
        sitemaps: list[Request] = []
        while True:
            batch = list(islice(requests, MAX_REQUESTS))
            if not batch:
                return sitemaps[::-1]
            pages = []
            for request in batch:
                if TRAIL in request.meta:
                    sitemaps.append(request)
                elif is_for_sitemap(request):
                    sitemaps += self._adopted(request)
                else:
                    pages.append(self._finder.route(request, site))
            await self._on_pages(pages)

    def _adopted(self, request: Request) -> list[Request]:
        """Give a request of the project's making our callbacks and limits."""
        return [
            request.replace(
                meta=request.meta | ours.meta,
                callback=ours.callback,
                errback=ours.errback,
            )
            for ours in self._finder.begin_at_sitemap(request.url)
        ]

    async def _outputs_of(self, request: Request) -> Iterable[object]:
        outcome: Any
        callback: Any
        try:
            outcome = await self._reader.crawler.engine.download_async(request)
        except Exception as error:
            outcome = Failure(error)  # type: ignore[no-untyped-call]
            outcome.request = request
            callback = request.errback
        else:
            callback = request.callback
        outputs = callback(outcome)
        if isawaitable(outputs):
            outputs = await outputs
        return outputs or ()

    def _until_error(
        self, sitemap: Request, outputs: Iterable[object]
    ) -> Iterator[object]:
        """A sitemap that the spider's filter fails on costs no other."""
        try:
            yield from outputs
        except Exception as error:
            url = loggable(sitemap.url)
            cause = loggable(repr(error))
            self._report(f"the sitemap {url} cannot be read to its end: {cause}")

    def _report(self, message: str, may_pass: bool = True) -> None:
        # A stop ends the downloads that wait, which is no fault of their sites.
        if not self._is_stopping():
            self._on_problem(message, may_pass)


def _reader_for(spider: Spider, is_own: bool) -> RobotsSitemapSpider:
    if is_own and isinstance(spider, RobotsSitemapSpider):
        return spider
    reader: RobotsSitemapSpider = RobotsSitemapSpider.from_crawler(
        spider.crawler, name=spider.name
    )
    if is_own and isinstance(spider, SitemapSpider):
        # No page is fetched, so no rule's callback is called.
        reader.sitemap_rules = [(rule[0], "parse") for rule in spider.sitemap_rules]
        reader.sitemap_follow = spider.sitemap_follow
        reader.sitemap_alternate_links = spider.sitemap_alternate_links
        reader.sitemap_filter = spider.sitemap_filter  # type: ignore[method-assign]
    return reader
