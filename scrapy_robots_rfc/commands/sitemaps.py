"""Finds the pages for ``plan --sitemaps``.

A real sitemap spider, the *reader*, says which sitemaps to fetch and which pages they
have, so the plan counts what a crawl would. The sitemaps are downloaded through the
middleware, and thus within each site's rules and delay. No request for a page is sent.
"""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from itertools import islice
from urllib.parse import urlsplit

from scrapy import Request, Spider
from scrapy.http import Response
from scrapy.spiders import SitemapSpider

from .._scrapy.spiders import is_for_sitemap, parse_sitemap
from ..crawl.errors import RobotsDenied
from ..crawl.identity import USER_AGENT
from ..protocol.access import is_outage, is_success
from ..reporting.text import loggable, without_paths
from ..spiders import RobotsSitemapSpider
from .judging import GivenUrl
from .start_urls import MAX_REQUESTS

# Indexes may lead to further indexes, so many times.
MAX_DEPTH = 10


def is_sitemap(item: GivenUrl) -> bool:
    """Whether the user has named a sitemap, and not just its site."""
    is_xml = urlsplit(item.url).path.endswith((".xml", ".xml.gz"))
    return is_xml and item.request is None


class _Reader(RobotsSitemapSpider):
    """Finds the sitemaps of one site, if the project has no sitemap spider for it."""

    # All requests get the name and the proxy of this start request.
    model: Request | None = None

    def _prepare(self, request: Request) -> Request:
        if self.model is None:
            return request
        if USER_AGENT in self.model.headers:
            request.headers[USER_AGENT] = self.model.headers[USER_AGENT]
        if "proxy" in self.model.meta:
            request.meta["proxy"] = self.model.meta["proxy"]
        return request


class SitemapWalk:
    """Owns the URLs of the sitemaps that have been seen.

    ``on_pages`` gets the requests for pages. ``on_problem`` gets a message for each
    sitemap that is not read whole, and whether a later try might do better.
    """

    def __init__(
        self,
        on_pages: Callable[[list[Request]], Awaitable[None]],
        on_problem: Callable[[str, bool], None],
        is_stopping: Callable[[], bool],
    ) -> None:
        self._on_pages = on_pages
        self._on_problem = on_problem
        self._is_stopping = is_stopping
        self._seen: set[str] = set()

    async def from_requests(
        self, reader: SitemapSpider, requests: list[Request]
    ) -> None:
        """Begin with the start requests of the project's own sitemap spider."""
        await self._walk(reader, requests, depth=0)

    async def from_site(self, spider: Spider, items: list[GivenUrl]) -> None:
        """Begin with the sitemaps that the user or the site's robots.txt names."""
        named = [item.url for item in items if is_sitemap(item)]
        sites = [item.origin.name for item in items if not is_sitemap(item)]
        reader = _Reader.from_crawler(
            spider.crawler, name=spider.name, start_urls=sites, sitemap_urls=named
        )
        reader.model = items[0].request
        requests = [request async for request in reader.start()]
        await self._walk(reader, requests, depth=0)

    async def _walk(
        self, reader: SitemapSpider, outputs: Iterable[object], depth: int
    ) -> None:
        for sitemap in await self._sitemaps_among(reader, outputs):
            if self._is_stopping():
                return
            if depth > MAX_DEPTH:
                self._report(sitemap, f"is behind more than {MAX_DEPTH} indexes")
                return
            response = await self._download(reader, sitemap)
            if response is not None:
                await self._walk(
                    reader, self._read(reader, sitemap, response), depth + 1
                )

    async def _sitemaps_among(
        self, reader: SitemapSpider, outputs: Iterable[object]
    ) -> list[Request]:
        """Hand the pages over, and return the sitemaps that are new."""
        requests = (output for output in outputs if isinstance(output, Request))
        sitemaps: list[Request] = []
        while True:
            batch = list(islice(requests, MAX_REQUESTS))
            if not batch:
                return sitemaps
            pages = []
            for request in batch:
                if isinstance(reader, _Reader):
                    reader._prepare(request)
                if not is_for_sitemap(request):
                    pages.append(request)
                elif request.url not in self._seen:
                    self._seen.add(request.url)
                    sitemaps.append(request)
            await self._on_pages(pages)

    async def _download(
        self, reader: SitemapSpider, sitemap: Request
    ) -> Response | None:
        try:
            response = await reader.crawler.engine.download_async(sitemap)
        except RobotsDenied as denied:
            self._report(sitemap, f"is not fetched. {denied}", is_final=True)
        except Exception as error:
            cause = loggable(without_paths(str(error))) or type(error).__name__
            self._report(sitemap, f"cannot be fetched: {cause}")
        else:
            if is_success(response.status):
                return response
            is_final = not is_outage(response.status)
            self._report(sitemap, f"answers HTTP {response.status}", is_final=is_final)
        return None

    def _read(
        self, reader: SitemapSpider, sitemap: Request, response: Response
    ) -> Iterator[object]:
        """A sitemap that the reader fails on costs no other."""
        is_empty = True
        try:
            for output in parse_sitemap(reader, response):
                is_empty = False
                yield output
        except Exception as error:
            self._report(sitemap, f"cannot be read to its end: {loggable(str(error))}")
            return
        if is_empty:
            self._report(sitemap, "lists no URLs, or is no sitemap", is_final=True)

    def _report(self, sitemap: Request, what: str, *, is_final: bool = False) -> None:
        # A stop ends the downloads that wait, which is no fault of their sites.
        if not self._is_stopping():
            self._on_problem(
                f"the sitemap {loggable(sitemap.url)} {what}", not is_final
            )
