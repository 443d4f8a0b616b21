"""Runs a crawl that fetches nothing but robots.txt, with the project's proxies, headers and middlewares."""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from scrapy import Spider
from scrapy.crawler import AsyncCrawlerProcess, CrawlerProcess
from scrapy.settings import Settings, default_settings

from ..addon import MIDDLEWARE, Addon, entries_for
from .inputs import BadInput

# All that would make this run write to the project's outputs or queues, or answer from an old crawl.
_DEFAULTS = (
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
    errors: list[BaseException | None] = []

    class RobotsCommand(Spider):
        """Runs ``work`` inside a crawl. It owns nothing."""

        name = "robots"

        async def start(self) -> AsyncIterator[Any]:
            try:
                await work(self)
            except Exception as error:
                errors.append(error)
            return
            yield

    try:
        _isolate(settings)
    except ImportError as change:  # Our middleware cannot be loaded on this Scrapy, and the message says so.
        raise BadInput(str(change)) from change
    process = _process(settings)
    crawl: Any = process.crawl(RobotsCommand)
    if isinstance(process, CrawlerProcess):
        crawl.addErrback(lambda failure: errors.append(failure.value))
    else:
        crawl.add_done_callback(
            lambda task: errors.append(None if task.cancelled() else task.exception())
        )
    if not errors:
        process.start()
    if error := next(filter(None, errors), None):
        raise BadInput(str(error) or type(error).__name__) from error


def _isolate(settings: Settings) -> None:
    rank = settings.maxpriority() + 1
    for name in _DEFAULTS:
        settings.set(name, getattr(default_settings, name, None), rank)
    settings.setdict(_OVERRIDES, rank)
    for name in _EMPTIED:
        settings.set(name, {}, rank)
    middlewares = settings.getdict("DOWNLOADER_MIDDLEWARES")
    for key, priority in entries_for(
        settings, "DOWNLOADER_MIDDLEWARES", MIDDLEWARE
    ).items():
        if priority is None:
            del middlewares[key]
    settings.set("DOWNLOADER_MIDDLEWARES", middlewares, rank)
    Addon().update_settings(settings)


def _process(settings: Settings) -> AsyncCrawlerProcess | CrawlerProcess:
    asyncio_reactor = settings["TWISTED_REACTOR"] == default_settings.TWISTED_REACTOR
    if not settings.getbool("TWISTED_REACTOR_ENABLED", True):
        return AsyncCrawlerProcess(settings)
    if asyncio_reactor and not settings.getbool("FORCE_CRAWLER_PROCESS"):
        return AsyncCrawlerProcess(settings)
    return CrawlerProcess(settings)
