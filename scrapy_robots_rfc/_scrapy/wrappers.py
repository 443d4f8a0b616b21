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

_CAN_STOP = (signals.headers_received, signals.bytes_received)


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


class StopFilter:
    """Keeps a project's ``StopDownload``, which is meant for pages, from our downloads.

    The project's signal handlers still hear of those downloads. The filter wraps the
    sending of every signal, so it is switched on only while it is needed.
    """

    def __init__(
        self,
        crawler: Crawler,
        is_ours: Callable[[Request], bool],
        own_handlers: Container[object],
    ) -> None:
        self._signals: Any = crawler.signals
        self._is_ours = is_ours
        self._own_handlers = own_handlers
        # This is the function that we wrap. It is None while the filter is off.
        self._original: Any = None

    def switch_on(self) -> None:
        if self._original is None:
            self._original = self._signals.send_catch_log
            self._signals.send_catch_log = self._send_catch_log

    def switch_off(self) -> None:
        # If another component has wrapped our wrapper meanwhile, both must stay.
        if self._signals.send_catch_log == self._send_catch_log:
            self._signals.send_catch_log = self._original
            self._original = None

    def _send_catch_log(self, signal: Any, **arguments: Any) -> Any:
        results = self._original(signal, **arguments)
        if signal not in _CAN_STOP or not self._is_ours(arguments["request"]):
            return results
        return [
            (handler, result)
            for handler, result in results
            if handler in self._own_handlers or not _stops_download(result)
        ]


def _stops_download(result: object) -> bool:
    return isinstance(result, Failure) and isinstance(result.value, StopDownload)
