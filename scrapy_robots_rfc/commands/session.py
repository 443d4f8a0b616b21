"""Runs a crawl that fetches no page.

It is a real crawl, so that the project's proxies, headers and middlewares all apply.
"""

from asyncio import Task
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from types import MappingProxyType
from typing import Any, NamedTuple

from scrapy import Spider, signals
from scrapy.crawler import AsyncCrawlerProcess, Crawler, CrawlerProcess
from scrapy.exceptions import IgnoreRequest
from scrapy.settings import BaseSettings, Settings, default_settings
from scrapy.signalmanager import SignalManager
from twisted.internet.defer import Deferred

from ..addon import MIDDLEWARE, Addon, entries_for
from ..crawl.waiters import Stopping
from ..reporting.text import loggable
from .errors import BadInput
from .project import NamedSpider
from .wiring import warn_if_not_obeyed, warn_of_spider_middlewares, warn_of_subclass

# The three groups below keep this crawl from writing to the project's outputs or
# queues, from answering out of an earlier crawl, and from being closed early.
_RESET_TO_DEFAULT = (
    "CLOSESPIDER_ERRORCOUNT",
    "CLOSESPIDER_PAGECOUNT",
    "CLOSESPIDER_TIMEOUT",
    "DUPEFILTER_CLASS",
    "FEED_URI",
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


class Session(NamedTuple):
    """What to do inside one crawl."""

    work: Callable[[Spider], Awaitable[None]]
    # The crawl's middlewares see this spider, if there is one.
    spider: NamedSpider | None = None
    # These settings override all others.
    settings: Mapping[str, Any] = MappingProxyType({})
    takes_start_urls: bool = False


def run(settings: Settings, *sessions: Session) -> None:
    """Run each session in a crawl of its own. Any error is raised as BadInput."""
    errors: list[BaseException] = []
    process = _new_process(settings)
    for session in sessions:
        _collect_error(process.crawl(_spider_class(session, errors)), errors)
    # A crawl may fail while it is being set up, and then there is nothing to run.
    if not errors:
        process.start()
    if errors:
        first = errors[0]
        raise BadInput(str(first) or type(first).__name__) from first


def _spider_class(session: Session, errors: list[BaseException]) -> type[Spider]:
    """Return a spider that does the session's work in place of a crawl."""
    base, arguments = session.spider or NamedSpider(Spider, {"name": "robots"})

    class RobotsCommand(base):  # type: ignore[valid-type,misc]
        @classmethod
        def update_settings(cls, settings: BaseSettings) -> None:
            """The spider's own settings are among the command's already."""

        @classmethod
        def from_crawler(cls, crawler: Crawler) -> Spider:
            try:
                with _without_signals(crawler):
                    spider: Spider = super().from_crawler(crawler, **arguments)
            except Exception as error:
                message = f"cannot make the spider {base.name!r}: {error!r}"
                raise BadInput(f"{loggable(message)}. Does it need -a?") from None
            # The spider may have changed the settings as it was built.
            if session.spider:
                warn_if_not_obeyed(base.name, crawler.settings)
            warn_of_subclass(crawler.settings)
            if session.takes_start_urls:
                warn_of_spider_middlewares(crawler.settings)
            _isolate(crawler.settings)
            crawler.settings.setdict(dict(session.settings), _highest(crawler.settings))
            crawler.signals.connect(_send_nothing, signals.request_scheduled)
            return spider

        # This method must stay in this module. By that, ``_scrapy/spiders.py`` tells
        # the command's crawl from a real one.
        async def start(self) -> AsyncIterator[Any]:
            try:
                await session.work(self)
            except Stopping:
                # The user has pressed Ctrl-C, and the action says how far it got.
                pass
            except Exception as error:
                errors.append(error)
            # Scrapy wants a generator here, though there is no request to yield.
            return
            yield

    # Python's messages about the spider then have the name that its author knows.
    RobotsCommand.__name__ = base.__name__
    return RobotsCommand


@contextmanager
def _without_signals(crawler: Crawler) -> Iterator[None]:
    """Handlers that are connected in this block are never called.

    A spider's handlers, such as ``closed``, may write over the results of its crawls.
    """
    real = crawler.signals
    crawler.signals = SignalManager(object())
    try:
        yield
    finally:
        crawler.signals = real


def _send_nothing() -> None:
    """Drop a request that the project's code gives the engine by itself."""
    raise IgnoreRequest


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


def _highest(settings: Settings) -> int:
    return settings.maxpriority() + 1


def _isolate(settings: Settings) -> None:
    """Change the project's settings into those of the command's crawl."""
    priority = _highest(settings)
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
