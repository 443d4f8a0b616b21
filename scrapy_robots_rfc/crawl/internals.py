"""Uses of Scrapy beyond its documented API. docs/architecture.md lists them all, with what checks each."""

from collections.abc import Awaitable, Callable, Iterable, Sized
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from traceback import walk_stack, walk_tb
from typing import Any

import scrapy
from scrapy import Request
from scrapy.core.scheduler import Scheduler
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.cookies import CookiesMiddleware
from scrapy.downloadermiddlewares.httpcache import HttpCacheMiddleware
from scrapy.http import Response
from scrapy.http.cookies import CookieJar
from scrapy.pqueues import DownloaderAwarePriorityQueue
from scrapy.spiders import SitemapSpider
from scrapy.utils.defer import ensure_awaitable
from scrapy.utils.misc import load_object
from twisted.internet.error import TimeoutError as TwistedTimeoutError
from twisted.python.failure import Failure

from ..reporting.text import loggable
from .clients import client_of

Send = Callable[
    [Request], Awaitable[Response | Request]
]  # puts a request on the network
Chain = Callable[
    [Send, Request], Awaitable[Response | Request]
]  # runs all downloader middlewares around that

# What a download that takes too long fails with. Scrapy 2.14 has no class of its own for that.
DownloadTimeout: type[Exception] = getattr(
    scrapy.exceptions, "DownloadTimeoutError", TwistedTimeoutError
)

_TRIAL_COMMANDS = frozenset(
    [
        "scrapy_robots_rfc.commands.session",
        *(f"scrapy.commands.{name}" for name in ("check", "fetch", "parse", "shell")),
    ]
)


class ScrapyInternals:
    """Reaches the engine, the scheduler and the other middlewares of one crawler. It owns no state."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self.client = client_of(crawler.settings)
        scheduler = load_object(crawler.settings["SCHEDULER"])
        self.shares_queue = any(
            base.__module__.startswith("scrapy_redis.") for base in scheduler.__mro__
        )
        settings = crawler.settings
        self.queue_is_durable = (
            settings.getbool("SCHEDULER_PERSIST")
            if self.shares_queue
            else bool(settings["JOBDIR"])
        )

    @property
    def _engine(self) -> Any:
        return self._crawler.engine

    @property
    def concurrency(self) -> int:
        """CONCURRENT_REQUESTS, or what an extension has made of it since. 0 is no limit."""
        return int(self._engine.downloader.total_concurrency)

    @property
    def closing(self) -> bool:
        """Closing waits for the requests in progress, and no signal announces it."""
        slot = self._engine._slot
        return slot is None or bool(slot.closing)

    @property
    def paused(self) -> bool:
        return bool(self._engine.paused)

    @property
    def spider_is_done(self) -> bool:
        """It has given all its start requests, and no callback or pipeline is at work."""
        return self._engine._start is None and self.scraper_is_idle

    @property
    def scraper_is_idle(self) -> bool:
        slot = self._engine.scraper.slot
        return slot is None or bool(slot.is_idle())

    @property
    def scraper_is_full(self) -> bool:
        return bool(self._engine.scraper.slot.needs_backout())

    @property
    def in_downloader(self) -> Iterable[Request]:
        requests: set[Request] = self._engine.downloader.active
        return requests

    @property
    def downloader_is_full(self) -> bool:
        return bool(self._engine.downloader.needs_backout())

    @property
    def queued_requests(self) -> int:
        """0 if the scheduler does not say."""
        scheduler = self._engine._slot.scheduler
        return len(scheduler) if isinstance(scheduler, Sized) else 0

    @property
    def has_queued_requests(self) -> bool:
        return bool(self._engine._slot.scheduler.has_pending_requests())

    @property
    def middlewares(self) -> tuple[object, ...]:
        return tuple(self._engine.downloader.middleware.middlewares)

    def enqueue(self, request: Request, *, to_jobdir: bool) -> str:
        """Give the scheduler a request, past the signal ``request_scheduled``. Returns what went wrong, if anything."""
        # The scheduler keeps what it cannot serialise in memory, and says so only in a count.
        in_memory = partial(self._crawler.stats.get_value, "scheduler/unserializable")
        before = in_memory()
        try:
            if not self._engine._slot.scheduler.enqueue_request(request):
                return "the scheduler dropped it"
        except Exception as error:  # such as a full disk, or a lost connection to Redis
            return loggable(f"{type(error).__name__}: {error}")
        return (
            "the scheduler cannot serialise it"
            if to_jobdir and in_memory() != before
            else ""
        )

    async def call_errbacks(
        self, failures: Iterable[tuple[Request, Exception]]
    ) -> None:
        """For requests that the engine will not take from the scheduler any more."""
        scraper = self._engine.scraper
        as_failure: Callable[[Exception], object] = Failure
        for handled in [
            scraper.enqueue_scrape(as_failure(error), request)
            for request, error in failures
        ]:
            await ensure_awaitable(handled)

    def close_scheduler(self) -> None:
        self._engine._slot.scheduler.close("shutdown")

    def wake(self) -> None:
        """Have the engine ask the scheduler again. By itself it does so only when a download ends."""
        if not self.closing:
            self._engine._slot.nextcall.schedule()

    def in_download_queue(self, request: Request) -> bool:
        """Whether the request waits in a download slot, for DOWNLOAD_DELAY or for other downloads to end."""
        with suppress(AttributeError, KeyError):
            slot = self._engine.downloader.slots[request.meta["download_slot"]]
            return request in slot.active and request not in slot.transferring
        return False

    def in_http_cache(self, request: Request) -> bool:
        cache = self.http_cache
        if not cache or request.meta.get("dont_cache"):
            return False
        # A policy remembers what it reads of a request, and this one has not been given its default headers yet.
        probe = request.copy()
        with suppress(
            Exception
        ):  # a damaged entry is for the cache's own middleware to report
            if cache.policy.should_cache_request(probe):
                return bool(
                    cache.ignore_missing
                    or cache.storage.retrieve_response(self._crawler.spider, probe)
                )
        return False

    def cookie_jar(self, request: Request) -> CookieJar | None:
        """The one that Scrapy would use for ``request``, if it exists yet."""
        jars: dict[object, CookieJar] = getattr(
            self._crawler.get_downloader_middleware(CookiesMiddleware), "jars", {}
        )
        return (
            None
            if request.meta.get("dont_merge_cookies")
            else jars.get(request.meta.get("cookiejar"))
        )

    @cached_property
    def has_own_middlewares(self) -> bool:
        """Whether there are any beside Scrapy's and ours."""
        modules = (type(middleware).__module__ for middleware in self.middlewares)
        return not all(
            module.startswith(("scrapy.", "scrapy_robots_rfc.")) for module in modules
        )

    @cached_property
    def http_cache(self) -> Any:
        return self._crawler.get_downloader_middleware(HttpCacheMiddleware)


class DownloadSlots:
    """What Scrapy's own queue asks of the downloader, by the same means. It owns nothing."""

    def __init__(self, crawler: Crawler) -> None:
        self._downloader: Any = crawler.engine.downloader
        self.key = self._downloader.get_slot_key

    def downloads(self, name: str) -> int:
        slot = self._downloader.slots.get(name)
        return len(slot.active) if slot else 0


def open_parts(queue: Any) -> int:
    """How many queues one of Scrapy's priority queues has open. On disk, each has a file or two."""
    return len(queue.queues) + len(queue._start_queues)


def replace_default_queue(crawler: Crawler, queue: type) -> None:
    """The settings are frozen by the time a middleware is built, but the scheduler has not read them yet."""
    settings, name = crawler.settings, "SCHEDULER_PRIORITY_QUEUE"
    if (
        load_object(settings["SCHEDULER"]) is Scheduler
        and load_object(settings[name]) is DownloaderAwarePriorityQueue
    ):
        frozen, settings.frozen = settings.frozen, False
        settings.set(
            name, f"scrapy_robots_rfc.{queue.__name__}", settings.getpriority(name) or 0
        )
        settings.frozen = frozen


def own_proxy(
    request: Request, *, prepared: bool = False
) -> tuple[dict[str, Any], list[bytes]]:
    """The meta and the names of the headers that make up a request's proxy.

    One from the environment is left for HttpProxyMiddleware to pick again, unless the request is ``prepared`` by it.
    """
    meta = request.meta
    if "_scheme_proxy" in meta and not prepared:
        return {}, []
    # The credentials move to the header at the first download. Only with _auth_proxy, which says whose they are,
    # does HttpProxyMiddleware take them off again when another proxy is chosen.
    return {key: meta[key] for key in ("proxy", "_auth_proxy") if key in meta}, [
        b"Proxy-Authorization"
    ]


def is_proxy_bound(request: Request) -> bool:
    """Whether it is known which proxy the request's Proxy-Authorization is for."""
    return "_auth_proxy" in request.meta


def stale_copy(request: Request) -> Response | None:
    """What Scrapy's HTTP cache has for ``request``, while it asks the site whether that is still good."""
    return request.meta.get("cached_response")


def response_in(error: BaseException) -> Response | None:
    """The response that a middleware's ``process_response`` was given when it raised. Only the traceback has it."""
    frames = (
        frame
        for frame, _ in walk_tb(error.__traceback__)
        if frame.f_code.co_name == "process_response"
    )
    return next(
        (
            found
            for frame in frames
            if isinstance(found := frame.f_locals.get("response"), Response)
        ),
        None,
    )


def cached_at(request: Request) -> float | None:
    """When Scrapy's HTTP cache stored the response that it gave to ``request``. Older versions do not say."""
    return request.meta.get("cache_timestamp")


def sitemap_request(spider: SitemapSpider, url: str) -> Request:
    return Request(url, spider._parse_sitemap)


def has_scheduler_queue(jobdir: Path) -> bool:
    return (jobdir / "requests.queue").exists()


def is_trial() -> bool:
    """Whether a command such as ``scrapy fetch`` is running, rather than a crawl. Only the call stack tells."""
    callers = {frame.f_globals.get("__name__") for frame, _ in walk_stack(None)}
    return not callers.isdisjoint(_TRIAL_COMMANDS)


def report_failed_start(crawler: Crawler) -> None:
    """Scrapy 2.14 exits with 0 after an error at start-up, unless the crawler has no spider."""
    if scrapy.version_info < (2, 15):
        crawler.spider = None
