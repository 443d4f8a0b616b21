"""A view of one crawler's engine, scheduler and downloader middlewares."""

from collections.abc import Awaitable, Callable, Iterable, Sized
from contextlib import suppress
from functools import cached_property
from typing import Any

import scrapy
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.cookies import CookiesMiddleware
from scrapy.downloadermiddlewares.httpcache import HttpCacheMiddleware
from scrapy.http import Response
from scrapy.http.cookies import CookieJar
from scrapy.utils.defer import ensure_awaitable
from twisted.internet.error import TimeoutError as TwistedTimeoutError
from twisted.python.failure import Failure

from .handlers import client_of

# This puts a request on the network.
Send = Callable[[Request], Awaitable[Response | Request]]
# This runs all downloader middlewares around a Send.
Chain = Callable[[Send, Request], Awaitable[Response | Request]]

# A download that takes too long fails with this. Scrapy 2.14 uses Twisted's class.
DownloadTimeout: type[Exception] = getattr(
    scrapy.exceptions, "DownloadTimeoutError", TwistedTimeoutError
)


def scheduler_of(engine: Any) -> Any:
    if scrapy.version_info >= (2, 19):
        return engine.scheduler
    return engine._slot.scheduler


class ScrapyInternals:
    """The rest of the package reaches Scrapy's engine through this. It has no state."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self.client = client_of(crawler.settings)

    @cached_property
    def engine(self) -> Any:
        """Only for this folder. It does not exist while the middlewares are built."""
        # Until then, newer versions of Scrapy raise and older ones have None.
        with suppress(RuntimeError):
            if self._crawler.engine:
                return self._crawler.engine
        raise RuntimeError(
            "RobotsMiddleware fetches robots.txt through Scrapy's engine, "
            "so it needs a running crawl"
        )

    # The engine and the scraper.

    @property
    def closing(self) -> bool:
        """Whether the crawl only waits for its requests in progress to end."""
        slot = self.engine._slot
        return slot is None or bool(slot.closing)

    @property
    def paused(self) -> bool:
        return bool(self.engine.paused)

    def wake(self) -> None:
        """Have the engine ask the scheduler for requests.

        By itself, it does so only when a download ends.
        """
        if not self.closing:
            self.engine._slot.nextcall.schedule()

    @property
    def start_has_ended(self) -> bool:
        return self.engine._start is None

    @property
    def spider_is_done(self) -> bool:
        """Whether ``start()`` has ended, and no callback or pipeline is at work."""
        return self.start_has_ended and self.scraper_is_idle

    @property
    def scraper_is_idle(self) -> bool:
        slot = self.engine.scraper.slot
        return slot is None or bool(slot.is_idle())

    @property
    def scraper_is_full(self) -> bool:
        return bool(self.engine.scraper.slot.needs_backout())

    async def call_errbacks(
        self, failures: Iterable[tuple[Request, Exception]]
    ) -> None:
        """Fail requests that the engine will not take from the scheduler any more."""
        scraper = self.engine.scraper
        as_failure: Callable[[Exception], object] = Failure
        under_way = [
            scraper.enqueue_scrape(as_failure(error), request)
            for request, error in failures
        ]
        for errback in under_way:
            await ensure_awaitable(errback)

    # The scheduler.

    @property
    def scheduler(self) -> Any:
        return scheduler_of(self.engine)

    @property
    def queued_requests(self) -> int:
        """The length of the scheduler's queue, or 0 if the scheduler does not say."""
        scheduler = self.scheduler
        if isinstance(scheduler, Sized):
            return len(scheduler)
        return 0

    # The downloader.

    @property
    def concurrency(self) -> int:
        """CONCURRENT_REQUESTS, or what an extension has made of it. 0 is no limit."""
        limit: int = self.engine.downloader.total_concurrency
        return limit

    @property
    def in_downloader(self) -> Iterable[Request]:
        requests: set[Request] = self.engine.downloader.active
        return requests

    @property
    def downloader_is_full(self) -> bool:
        return bool(self.engine.downloader.needs_backout())

    # The downloader middlewares.

    @property
    def middlewares(self) -> tuple[object, ...]:
        """All that are enabled, in the order in which they get a request."""
        return tuple(self.engine.downloader.middleware.middlewares)

    @cached_property
    def has_own_middlewares(self) -> bool:
        """Whether the project has any middlewares beside Scrapy's and ours."""
        known = ("scrapy.", "scrapy_robots_rfc.")
        modules = [type(middleware).__module__ for middleware in self.middlewares]
        return not all(module.startswith(known) for module in modules)

    @cached_property
    def http_cache(self) -> Any:
        """Scrapy's HttpCacheMiddleware, or None if it is off."""
        return self._crawler.get_downloader_middleware(HttpCacheMiddleware)

    def in_http_cache(self, request: Request) -> bool:
        """Whether the HTTP cache is likely to answer, so that no site is asked."""
        cache = self.http_cache
        if not cache or request.meta.get("dont_cache"):
            return False
        # A policy remembers what it reads of a request, and this request has not been
        # given its default headers yet. So the policy gets a copy.
        copy = request.copy()
        # A damaged entry is left for the cache's own middleware to report.
        with suppress(Exception):
            if not cache.policy.should_cache_request(copy):
                return False
            if cache.ignore_missing:
                return True
            return bool(cache.storage.retrieve_response(self._crawler.spider, copy))
        return False

    def cookie_jar(self, request: Request) -> CookieJar | None:
        """Return the jar that Scrapy would use for ``request``, if it exists yet."""
        if request.meta.get("dont_merge_cookies"):
            return None
        middleware = self._crawler.get_downloader_middleware(CookiesMiddleware)
        jars: dict[object, CookieJar] = getattr(middleware, "jars", {})
        return jars.get(request.meta.get("cookiejar"))
