"""Three small wrappers on Scrapy's objects. ``hooks.py`` has those on the downloader, and checks what these need."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from .internals import Send

HANDLERS = "downloader.handlers.download_request_async"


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


def around_handlers(crawler: Crawler, around: Callable[[Send, Request], Awaitable[Response | Request]]) -> None:
    """This runs when a request leaves its download slot's queue."""
    engine: Any = crawler.engine
    handlers = engine.downloader.handlers
    handlers.download_request_async = partial(around, handlers.download_request_async)
