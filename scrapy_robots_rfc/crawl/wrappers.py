"""Small wrappers on Scrapy's objects. ``hooks.py`` has those on the downloader, and checks what these need."""

from collections.abc import Awaitable, Callable, Container
from typing import Any

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import StopDownload
from twisted.python.failure import Failure


def after_dequeuing(crawler: Crawler, function: Callable[[Request], None]) -> None:
    """Nothing else tells a request from the scheduler from one that came by ``engine.download``."""
    engine: Any = crawler.engine
    scheduler = engine._slot.scheduler
    original = scheduler.next_request

    def next_request() -> Any:
        if (request := original()) is not None:
            function(request)
        return request

    scheduler.next_request = next_request


def also_idle_when(crawler: Crawler, condition: Callable[[], bool]) -> None:
    """The engine then sends ``spider_idle``, and closes the spider unless a handler objects."""
    engine: Any = crawler.engine
    original = engine.spider_is_idle
    engine.spider_is_idle = lambda: original() or condition()


def before_scraper_closes(
    crawler: Crawler, function: Callable[[], Awaitable[None]]
) -> None:
    """This is the last moment at which an errback can be called. All downloads have ended by then."""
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
    """A project's signal handlers still hear of our downloads, but their ``StopDownload`` is meant for its pages."""
    original = crawler.signals.send_catch_log

    def send_catch_log(signal: Any, **arguments: Any) -> list[tuple[Any, Any]]:
        results = original(signal, **arguments)
        if signal in (signals.headers_received, signals.bytes_received) and is_ours(
            arguments["request"]
        ):
            return [
                (handler, result)
                for handler, result in results
                if handler in own_handlers or not _stops(result)
            ]
        return results

    crawler.signals.send_catch_log = send_catch_log  # type: ignore[method-assign]


def _stops(result: object) -> bool:
    return isinstance(result, Failure) and isinstance(result.value, StopDownload)
