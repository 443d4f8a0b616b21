"""Runs a crawl that fetches nothing but robots.txt.

It is a real crawl, so that the project's proxies, headers and middlewares all apply.
"""

from asyncio import Task
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from scrapy import Spider
from scrapy.crawler import AsyncCrawlerProcess, CrawlerProcess
from scrapy.settings import Settings, default_settings
from twisted.internet.defer import Deferred

from ..addon import MIDDLEWARE, Addon, entries_for
from .inputs import BadInput

# The three groups below keep this crawl from writing to the project's outputs or
# queues, from answering out of an earlier crawl, and from being closed early.
_RESET_TO_DEFAULT = (
    "CLOSESPIDER_ERRORCOUNT",
    "CLOSESPIDER_PAGECOUNT",
    "CLOSESPIDER_TIMEOUT",
    "DUPEFILTER_CLASS",
    "JOBDIR",
    "SCHEDULER",
    "STATS_CLASS",
)
_OVERRIDES: dict[str, Any] = {
    "CLOSESPIDER_PAGECOUNT_NO_ITEM": 0,
    "CLOSESPIDER_TIMEOUT_NO_ITEM": 0,
    "HTTPCACHE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
    "ROBOTSTXT_OBEY": True,
    "ROBOTS_RFC_ARCHIVE": None,
    "ROBOTS_RFC_DRY_RUN": False,
    "ROBOTS_RFC_NOFOLLOW": False,
    "ROBOTS_RFC_REPORT": None,
    "TELNETCONSOLE_ENABLED": False,
}
_EMPTIED = ("FEEDS", "ITEM_PIPELINES", "SPIDER_MIDDLEWARES")


def run(settings: Settings, work: Callable[[Spider], Awaitable[None]]) -> None:
    """Run ``work`` inside a crawl. Any error of either is raised as BadInput."""
    errors: list[BaseException] = []

    class RobotsCommand(Spider):
        name = "robots"

        # This method must stay in this module. By that, ``_scrapy/spiders.py`` tells
        # the command's crawl from a real one.
        async def start(self) -> AsyncIterator[Any]:
            try:
                await work(self)
            except Exception as error:
                errors.append(error)
            # Scrapy wants a generator here, though there is no request to yield.
            return
            yield

    try:
        _isolate(settings)
    except ImportError as change:
        # The middleware cannot be loaded on this Scrapy, and the message says so.
        raise BadInput(str(change)) from change

    process = _new_process(settings)
    _collect_error(process.crawl(RobotsCommand), errors)
    # A crawl may fail while it is being set up, and then there is nothing to run.
    if not errors:
        process.start()
    if errors:
        first = errors[0]
        raise BadInput(str(first) or type(first).__name__) from first


def _collect_error(
    crawl: Deferred[None] | Task[None], errors: list[BaseException]
) -> None:
    """Have the error that ends the crawl, if one does, added to ``errors``."""

    def on_failure(failure: Any) -> None:
        errors.append(failure.value)

    def on_done(task: Task[None]) -> None:
        if task.cancelled():
            return
        error = task.exception()
        if error is not None:
            errors.append(error)

    if isinstance(crawl, Deferred):
        crawl.addErrback(on_failure)
    else:
        crawl.add_done_callback(on_done)


def _isolate(settings: Settings) -> None:
    """Change the project's settings into those of the command's crawl."""
    priority = settings.maxpriority() + 1
    for name in _RESET_TO_DEFAULT:
        settings.set(name, getattr(default_settings, name, None), priority)
    settings.setdict(_OVERRIDES, priority)
    for name in _EMPTIED:
        settings.set(name, {}, priority)

    # The command needs our middleware even if the project has turned it off.
    middlewares = settings.getdict("DOWNLOADER_MIDDLEWARES")
    ours = entries_for(settings, "DOWNLOADER_MIDDLEWARES", MIDDLEWARE)
    for key, order in ours.items():
        if order is None:
            del middlewares[key]
    settings.set("DOWNLOADER_MIDDLEWARES", middlewares, priority)
    Addon().update_settings(settings)


def _new_process(settings: Settings) -> AsyncCrawlerProcess | CrawlerProcess:
    """Choose the kind of process as ``scrapy crawl`` does."""
    if not settings.getbool("TWISTED_REACTOR_ENABLED", True):
        return AsyncCrawlerProcess(settings)
    asyncio_reactor = settings["TWISTED_REACTOR"] == default_settings.TWISTED_REACTOR
    if asyncio_reactor and not settings.getbool("FORCE_CRAWLER_PROCESS"):
        return AsyncCrawlerProcess(settings)
    return CrawlerProcess(settings)
