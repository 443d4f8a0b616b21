"""Checks at start-up that Scrapy's private parts are still as we need them.

Each check returns what it found changed, in words, or "" if all is well. Where a part
can be tried without a trace, it is tried. Of the others, we see only that they exist.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from operator import attrgetter
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.httpcache import HttpCacheMiddleware
from scrapy.downloadermiddlewares.httpproxy import HttpProxyMiddleware
from scrapy.http import Response
from scrapy.pqueues import ScrapyPriorityQueue
from scrapy.spiders import SitemapSpider
from scrapy.squeues import FifoMemoryQueue
from scrapy.utils.defer import ensure_awaitable

from ..reporting.text import loggable
from .internals import ScrapyInternals
from .meta import PRIVATE_PROXY_KEYS
from .queues import DownloadSlots, next_priority, open_parts

# The meta key of the trial request, and the flag of its response.
TRIAL = "_robots_rfc_probe"
BYPASSED = (
    "Downloader.fetch does not download through the middleware manager's download_async"
)

_MOST_STAND_INS = 1000
_OF_THE_ENGINE = (
    "_slot.closing",
    "_slot.nextcall.schedule",
    "_start",
    "downloader.active",
    "downloader.get_slot_key",
    "downloader.handlers.download_request_async",
    "downloader.middleware.download_async",
    "downloader.middleware.middlewares",
    "downloader.needs_backout",
    "downloader.slots",
    "downloader.total_concurrency",
    "paused",
    "scraper.close_spider_async",
    "scraper.enqueue_scrape",
    "scraper.slot",
    "spider_is_idle",
)
_OF_THE_HTTP_CACHE = (
    "ignore_missing",
    "policy.should_cache_request",
    "storage.retrieve_response",
)

# It gets a number of requests, and leaves that many out of the limit while it is open.
LeavingOut = Callable[[int], Any]


def check_parts(crawler: Crawler, internals: ScrapyInternals) -> str:
    """Check all that can be checked before our wrappers are in place."""
    return (
        _check_names(crawler, internals)
        or _try_pausing(internals)
        or _try_proxy_keys()
        or _try_queue_parts(crawler, internals)
    )


async def try_download(crawler: Crawler, internals: ScrapyInternals) -> str:
    """Check that the downloader calls our wrapper, which only a download can show.

    The wrapper answers the trial request with ``answer_trial``.
    """
    downloader = internals.engine.downloader
    meta = {TRIAL: True, "allow_offsite": True, "dont_cache": True}
    arguments: list[object] = [Request("data:,", meta=meta)]
    try:
        if _needs_spider(downloader.fetch):
            arguments.append(crawler.spider)
        response = await ensure_awaitable(downloader.fetch(*arguments))
        if TRIAL in response.flags:
            return ""
        change = BYPASSED
    except Exception as error:
        change = f"a trial of Downloader.fetch raised {loggable(repr(error))}"
    # A project's own classes may just not expect such a request. If they really go
    # past the wrapper, the guard around our ``process_request`` sees it.
    if _is_scrapys(downloader) and _is_scrapys(downloader.middleware):
        return change
    return ""


async def answer_trial(crawler: Crawler, manager: Any, request: Request) -> Response:
    """Answer the trial request, without showing it to any middleware.

    It goes through a manager that has none. That shows whether the function which we
    hand to a manager is what downloads.
    """

    async def download(request: Request) -> Response:
        return Response(request.url, flags=[TRIAL])

    empty_manager = type(manager)(crawler=crawler)
    response: Response = await empty_manager.download_async(download, request)
    return response


def try_limit(internals: ScrapyInternals, leaving_out: LeavingOut) -> str:
    """Check that the engine takes more requests when the downloader's are all held.

    If it did not, a few slow sites would stop all the others.
    """
    engine = internals.engine
    downloader = engine.downloader
    if not (_is_scrapys(downloader) and downloader.total_concurrency > 0):
        return ""
    with _as_if_running(engine):
        if engine.needs_backout():
            # It is full for some other reason, so a trial would show nothing.
            return ""
        with _filled(downloader) as count, leaving_out(count):
            if engine.needs_backout():
                return "its engine counts waiting requests against a second limit"
    return ""


def _check_names(crawler: Crawler, internals: ScrapyInternals) -> str:
    name = _first_missing(internals.engine, _OF_THE_ENGINE)
    if name:
        return f"its engine has no {name}"
    if not hasattr(internals, "scheduler"):
        return "its engine has no scheduler"
    # A project's own cache may well be built otherwise.
    if type(internals.http_cache) is HttpCacheMiddleware:
        name = _first_missing(internals.http_cache, _OF_THE_HTTP_CACHE)
        if name:
            return f"HttpCacheMiddleware has no {name}"
    spider = crawler.spider
    if isinstance(spider, SitemapSpider) and not hasattr(spider, "_parse_sitemap"):
        return "SitemapSpider has no _parse_sitemap"
    return ""


def _try_pausing(internals: ScrapyInternals) -> str:
    if internals.paused:
        return ""
    internals.engine.pause()
    is_seen = internals.paused
    internals.engine.unpause()
    if not is_seen:
        return "engine.pause does not set engine.paused"
    return ""


def _try_proxy_keys() -> str:
    request = Request("data:,")
    # If this raises, the keys are not set either.
    with suppress(Exception):
        middleware = HttpProxyMiddleware()
        middleware.proxies = {"data": (b"credentials", "http://proxy.invalid")}
        middleware.process_request(request)
    if PRIVATE_PROXY_KEYS.issubset(request.meta):
        return ""
    keys = " and ".join(sorted(PRIVATE_PROXY_KEYS))
    return f"HttpProxyMiddleware does not set the meta keys {keys}"


def _try_queue_parts(crawler: Crawler, internals: ScrapyInternals) -> str:
    """Put a request in a queue of our own making, and read what our queue would."""
    if not _is_scrapys(internals.engine.downloader):
        return ""
    request = Request("data:,", priority=7, meta={"download_slot": "trial"})
    with suppress(Exception):
        queue = ScrapyPriorityQueue(crawler, FifoMemoryQueue, "")
        queue.push(request)
        slot = DownloadSlots(crawler).key(request)
        if (slot, next_priority(queue), open_parts(queue)) == ("trial", 7, 1):
            return ""
    return "its priority queues do not show a request's slot and priority"


@contextmanager
def _as_if_running(engine: Any) -> Iterator[None]:
    """An engine that has not started yet says that it is full."""
    was_running = engine.running
    engine.running = True
    try:
        yield
    finally:
        engine.running = was_running


@contextmanager
def _filled(downloader: Any) -> Iterator[int]:
    """Fill the downloader with requests that are never sent, and give their number."""
    count = min(downloader.total_concurrency, _MOST_STAND_INS)
    stand_ins = {Request("data:,") for _ in range(count)}
    downloader.active.update(stand_ins)
    try:
        yield count
    finally:
        downloader.active.difference_update(stand_ins)


def _is_scrapys(component: object) -> bool:
    return type(component).__module__.startswith("scrapy.")


def _needs_spider(function: Callable[..., object]) -> bool:
    spider = inspect.signature(function).parameters.get("spider")
    return spider is not None and spider.default is spider.empty


def _first_missing(owner: object, names: tuple[str, ...]) -> str:
    for name in names:
        try:
            attrgetter(name)(owner)
        except AttributeError:
            return name
    return ""
