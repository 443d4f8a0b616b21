"""Every reach into Scrapy's engine and downloader beyond their documented API is in this module."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cached_property, partial
from traceback import walk_stack
from typing import Any

from scrapy import Request, version_info
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.httpcache import HttpCacheMiddleware
from scrapy.http import Response
from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object

Send = Callable[[Request], Awaitable[Response | Request]]  # puts a request on the network
Chain = Callable[[Send, Request], Awaitable[Response | Request]]  # runs all downloader middlewares around that
Around = Callable[[Chain, Send, Request], Awaitable[Response | Request]]

_TRIAL_COMMANDS = frozenset(f"scrapy.commands.{name}" for name in ("check", "fetch", "parse", "shell"))


class Engine:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self.concurrency = crawler.settings.getint("CONCURRENT_REQUESTS")  # 0: no limit
        scheduler = load_object(crawler.settings["SCHEDULER"])
        self.shares_queue = any(base.__module__.startswith("scrapy_redis.") for base in scheduler.__mro__)
        self.twisted_client = uses_twisted_client(crawler.settings)

    @property
    def _engine(self) -> Any:
        return self._crawler.engine

    @property
    def closing(self) -> bool:
        """Closing waits for the requests in progress, and no signal announces it."""
        slot = self._engine._slot
        return slot is None or slot.closing is not None

    @property
    def middlewares(self) -> tuple[object, ...]:
        return tuple(self._engine.downloader.middleware.middlewares)

    def surround_downloads(self, around: Around) -> None:
        """Middleware methods see neither the moment a request is sent nor every way in which it can end."""
        manager = self._engine.downloader.middleware
        manager.download_async = partial(around, manager.download_async)

    def add_places(self, count: int) -> None:
        """Change how many requests the engine lets into the downloader."""
        if self.concurrency:
            self._engine.downloader.total_concurrency += count
            if count > 0 and not self.closing:
                self._engine._slot.nextcall.schedule()

    def in_http_cache(self, request: Request) -> bool:
        cache = self._http_cache
        if cache and not request.meta.get("dont_cache") and cache.policy.should_cache_request(request):
            with suppress(Exception):  # a damaged entry is for the cache's own middleware to report
                return bool(cache.ignore_missing or cache.storage.retrieve_response(self._crawler.spider, request))
        return False

    @cached_property
    def _http_cache(self) -> Any:
        return self._crawler.get_downloader_middleware(HttpCacheMiddleware)


def uses_twisted_client(settings: BaseSettings) -> bool:
    """Other clients resolve dot segments before sending, and have only CONCURRENT_REQUESTS connections."""
    handlers = settings.getwithbase("DOWNLOAD_HANDLERS")
    names = [str(handlers[scheme]) for scheme in ("http", "https") if handlers.get(scheme)]
    return settings.getbool("TWISTED_REACTOR_ENABLED", True) and all(
        "handlers.http11." in name or "handlers.http2." in name for name in names
    )


def is_trial() -> bool:
    """Whether a command such as ``scrapy fetch`` is running, rather than a crawl. Only the call stack tells."""
    callers = {frame.f_globals.get("__name__") for frame, _ in walk_stack(None)}
    return not callers.isdisjoint(_TRIAL_COMMANDS)


def report_failed_start(crawler: Crawler) -> None:
    """Scrapy 2.14 exits with 0 after an error at start-up, unless the crawler has no spider."""
    if version_info < (2, 15):
        crawler.spider = None
