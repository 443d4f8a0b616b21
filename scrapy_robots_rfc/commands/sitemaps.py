"""Finds the pages for ``plan --sitemaps``.

A real sitemap spider says which sitemaps to fetch and which pages they have, so the
plan counts what a crawl would. The sitemaps are downloaded through the middleware, and
thus within each site's rules and delay. The requests for the pages are never sent.
"""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator
from itertools import islice
from urllib.parse import urlsplit

from scrapy import Request, Spider
from scrapy.http import Response
from scrapy.spiders import SitemapSpider

from .._scrapy.spiders import is_for_sitemap, parse_sitemap
from ..crawl.errors import RobotsDenied
from ..crawl.tasks import as_completed
from ..crawl.waiters import Stopping
from ..protocol.access import is_outage, is_success
from ..reporting.text import loggable, without_paths
from ..spiders import RobotsSitemapSpider, is_after_outage
from .start_urls import MAX_REQUESTS

# Indexes may lead to further indexes, so many times.
MAX_DEPTH = 10

# The sitemaps of so many sites are read at a time, and those of one site in turn.
_SITES_AT_ONCE = 16


def reader_of_sites(spider: Spider, origins: Iterable[str]) -> RobotsSitemapSpider:
    """Return a spider that finds the sitemaps of these sites."""
    return RobotsSitemapSpider.from_crawler(
        spider.crawler, name=spider.name, start_urls=list(origins)
    )


class SitemapWalk:
    """Owns the URLs of the sitemaps that have been seen.

    ``on_pages`` gets the requests for pages. ``on_problem`` gets a message for each
    sitemap that gives none, and whether a later try might do better.
    """

    def __init__(
        self,
        reader: SitemapSpider,
        on_pages: Callable[[list[Request]], Awaitable[None]],
        on_problem: Callable[[str, bool], None],
        is_stopping: Callable[[], bool],
    ) -> None:
        self._reader = reader
        self._on_pages = on_pages
        self._on_problem = on_problem
        self._is_stopping = is_stopping
        self._seen: set[str] = set()

    async def run(self, requests: Iterable[Request]) -> None:
        """Begin with the reader's start requests."""
        by_site: defaultdict[str, list[Request]] = defaultdict(list)
        for sitemap in await self._sitemaps_among(requests):
            by_site[urlsplit(sitemap.url).netloc].append(sitemap)
        async for _ in as_completed(by_site.values(), self._walk, _SITES_AT_ONCE):
            pass

    async def _walk(self, sitemaps: list[Request], depth: int = 0) -> None:
        for sitemap in sitemaps:
            if self._is_stopping():
                return
            if depth > MAX_DEPTH:
                self._report(sitemap, f"it is behind more than {MAX_DEPTH} indexes")
                return
            outputs = await self._read(sitemap)
            await self._walk(await self._sitemaps_among(outputs), depth + 1)

    async def _sitemaps_among(self, outputs: Iterable[object]) -> list[Request]:
        """Hand the pages over, and return the sitemaps that are new."""
        requests = (output for output in outputs if isinstance(output, Request))
        sitemaps: list[Request] = []
        while True:
            batch = list(islice(requests, MAX_REQUESTS))
            if not batch:
                return sitemaps
            pages = []
            for request in batch:
                if not self._is_sitemap(request):
                    pages.append(request)
                elif request.url not in self._seen:
                    self._seen.add(request.url)
                    sitemaps.append(request)
            await self._on_pages(pages)

    def _is_sitemap(self, request: Request) -> bool:
        reader = self._reader
        # The sitemap of a site that is unreachable at first has another callback.
        if isinstance(reader, RobotsSitemapSpider) and is_after_outage(reader, request):
            return True
        return is_for_sitemap(reader, request)

    async def _read(self, sitemap: Request) -> Iterable[object]:
        response = await self._download(sitemap)
        if response is None:
            return ()
        return self._outputs_of(sitemap, response)

    def _outputs_of(self, sitemap: Request, response: Response) -> Iterator[object]:
        """A sitemap that the reader fails on costs no other."""
        is_empty = True
        try:
            for output in parse_sitemap(self._reader, response):
                is_empty = False
                yield output
        except Exception as error:
            self._report(sitemap, loggable(f"it cannot be read ({error})"))
            return
        if is_empty:
            self._report(sitemap, "it lists none, or is no sitemap", is_final=True)

    async def _download(self, sitemap: Request) -> Response | None:
        try:
            response = await self._reader.crawler.engine.download_async(sitemap)
        except RobotsDenied as denied:
            self._report(sitemap, str(denied), is_final=True)
        except Stopping:
            pass
        except Exception as error:
            cause = without_paths(str(error)) or type(error).__name__
            self._report(sitemap, loggable(cause))
        else:
            if is_success(response.status):
                return response
            is_final = not is_outage(response.status)
            self._report(sitemap, f"HTTP {response.status}", is_final=is_final)
        return None

    def _report(self, sitemap: Request, cause: str, *, is_final: bool = False) -> None:
        message = f"no URLs from the sitemap {loggable(sitemap.url)}: {cause}"
        self._on_problem(message, not is_final)
