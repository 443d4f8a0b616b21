"""Wrappers on Scrapy's engine, scheduler and signals, where no signal would do.

``downloader.py`` has the wrappers on the downloader.
"""

from collections.abc import Awaitable, Callable, Container
from typing import Any

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import StopDownload
from twisted.python.failure import Failure

from .internals import scheduler_of


def after_dequeuing(crawler: Crawler, function: Callable[[Request], None]) -> None:
    """Call ``function`` with each request that leaves the scheduler.

    Nothing else tells such a request from one that came by ``engine.download``.
    """
    scheduler = scheduler_of(crawler.engine)
    original = scheduler.next_request

    def next_request() -> Any:
        request = original()
        if request is not None:
            function(request)
        return request

    scheduler.next_request = next_request


def also_idle_when(crawler: Crawler, condition: Callable[[], bool]) -> None:
    """Have the spider count as idle whenever ``condition`` is true.

    The engine then sends ``spider_idle``, and closes unless a handler objects.
    """
    engine: Any = crawler.engine
    original = engine.spider_is_idle

    def spider_is_idle() -> Any:
        return original() or condition()

    engine.spider_is_idle = spider_is_idle


def before_scraper_closes(
    crawler: Crawler, function: Callable[[], Awaitable[None]]
) -> None:
    """Call ``function`` at the last moment at which errbacks can still be called.

    All downloads have ended by then.
    """
    engine: Any = crawler.engine
    original = engine.scraper.close_spider_async

    async def close_spider_async() -> None:
        try:
            await function()
        finally:
            await original()

    engine.scraper.close_spider_async = close_spider_async


def ignore_others_stops(
    crawler: Crawler,
    is_ours: Callable[[Request], bool],
    own_handlers: Container[object],
) -> None:
    """Keep a project's ``StopDownload``, which is meant for pages, from our downloads.

    The project's signal handlers still hear of those downloads.
    """
    original = crawler.signals.send_catch_log
    can_stop = (signals.headers_received, signals.bytes_received)

    def send_catch_log(signal: Any, **arguments: Any) -> list[tuple[Any, Any]]:
        results = original(signal, **arguments)
        if not (results and signal in can_stop and is_ours(arguments["request"])):
            return results
        return [
            (handler, result)
            for handler, result in results
            if handler in own_handlers or not _stops_download(result)
        ]

    crawler.signals.send_catch_log = send_catch_log  # type: ignore[method-assign]


def _stops_download(result: object) -> bool:
    return isinstance(result, Failure) and isinstance(result.value, StopDownload)
