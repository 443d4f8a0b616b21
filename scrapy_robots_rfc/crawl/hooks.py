"""Our wrappers on Scrapy's downloader, and the check at start-up that its private parts are as we need them."""

import inspect
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial, wraps
from logging import ERROR
from operator import attrgetter
from types import MethodType
from typing import Any, NoReturn

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.httpcache import HttpCacheMiddleware
from scrapy.downloadermiddlewares.httpproxy import HttpProxyMiddleware
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.spiders import SitemapSpider
from scrapy.utils.asyncio import CallLaterResult, call_later
from scrapy.utils.defer import ensure_awaitable

from ..reporting.log import Log
from ..reporting.text import loggable
from .errors import describe_change
from .internals import Chain, ScrapyInternals, Send, report_failed_start
from .runtime import spawn

Around = Callable[[Chain, Send, Request], Awaitable[Response | Request]]

_CLOSING_CHECK = 0.2  # seconds
_PROBE = "_robots_rfc_probe"
_BYPASSED = (
    "Downloader.fetch does not download through the middleware manager's download_async"
)
_OF_THE_ENGINE = (
    "_slot.closing",
    "_slot.nextcall.schedule",
    "_slot.scheduler.enqueue_request",
    "_slot.scheduler.next_request",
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


class UnsupportedScrapy(IgnoreRequest):
    """Scrapy is not as we need it. As an IgnoreRequest, it is not logged again for each request that it fails."""

    def __init__(self, change: str) -> None:
        super().__init__(describe_change(change))


class DownloaderHooks:
    """Owns our wrappers on the downloader and the watch for closing, and stops the crawl if they cannot work.

    Middleware methods see neither the moment a request is sent nor every way in which it can end, so ``around`` is
    put around them all, and ``around_handler`` runs when a request leaves its download slot's queue.
    ``uncounted`` says how many requests to leave out of CONCURRENT_REQUESTS, and ``also_full``
    when the downloader is to look full whatever it has.
    """

    def __init__(
        self,
        crawler: Crawler,
        internals: ScrapyInternals,
        log: Log,
        *,
        around: Around,
        around_handler: Callable[[Send, Request], Awaitable[Response | Request]],
        uncounted: Callable[[], int],
        also_full: Callable[[], bool],
        on_start: Callable[[], None],
        while_closing: Callable[[], None],
    ) -> None:
        self._crawler, self._internals, self._log = crawler, internals, log
        self._around, self._uncounted, self._also_full = around, uncounted, also_full
        self._around_handler = around_handler
        self._on_start, self._while_closing = on_start, while_closing
        self._early: set[Request] | None = (
            None  # downloads that began before the wrappers were in place
        )
        self._timer: CallLaterResult | None = None
        self._error: UnsupportedScrapy | None = None
        self._reported = False
        self._in_shell = (
            crawler.spider is None
        )  # "scrapy shell" builds the middlewares before it has a spider
        crawler.signals.connect(self._start, signals.spider_opened)
        crawler.signals.connect(self._stop_watching, signals.spider_closed)

    def guard(
        self, middleware: Any, around: Callable[[Request, Any], Any]
    ) -> Callable[..., Any]:
        """Wrap a middleware's ``process_request``, whatever a subclass has made of it. ``around`` gets each result.

        A download that began before the spider opened, such as a pipeline's, is returned. Scrapy then begins it again.
        """
        process_request = middleware.process_request

        async def again(request: Request) -> Request:
            return request

        @wraps(type(middleware).process_request)
        def guarded(_: object, request: Request, *args: Any, **kwargs: Any) -> Any:
            early = self._install()
            if _PROBE in request.meta:
                self._fail(_BYPASSED)
            if request in early:
                early.remove(request)
                return again(request)
            return around(request, process_request(request, *args, **kwargs))

        return MethodType(
            guarded, middleware
        )  # Some plugins look at whose method it is.

    def refuse_if_downloading(self, request: Request) -> None:
        """For a request that ``around`` has not seen."""
        if request in self._engine.downloader.active:
            self._fail(_BYPASSED)

    @property
    def _engine(self) -> Any:
        with suppress(RuntimeError):  # newer Scrapy raises where older has None
            if self._crawler.engine:
                return self._crawler.engine
        raise RuntimeError(
            "RobotsMiddleware fetches robots.txt through Scrapy's engine, so it needs a running crawl"
        )

    async def _start(self) -> None:
        with suppress(UnsupportedScrapy):
            self._install()
            if change := await self._try_wrapper():
                self._fail(change)
            self._on_start()

    def _install(self) -> set[Request]:
        """The downloader does not exist yet while its middlewares are built, so this cannot be done then."""
        if self._error:
            self._fail()
        if self._early is None:
            if change := _first_change(
                self._engine, self._crawler.spider, self._internals
            ):
                self._fail(change)
            downloader = self._engine.downloader
            self._early = set(downloader.active)
            self._wrap_downloads(downloader.middleware)
            self._wrap_limit(downloader)
            handlers = downloader.handlers
            handlers.download_request_async = partial(
                self._around_handler, handlers.download_request_async
            )
            self._watch_for_closing()
        return self._early

    def _wrap_downloads(self, manager: Any) -> None:
        chain = manager.download_async

        async def download_async(
            download_func: Send, request: Request
        ) -> Response | Request:
            if self._error:
                self._fail()
            if _PROBE not in request.meta:
                return await self._around(chain, download_func, request)
            # A manager without middlewares shows whether the function that we hand it is what downloads.
            result: Response = await type(manager)(
                crawler=self._crawler
            ).download_async(_answer_probe, request)
            return result

        manager.download_async = download_async

    def _wrap_limit(self, downloader: Any) -> None:
        needs_backout = downloader.needs_backout

        def needs_backout_without_ours() -> Any:
            # The limit is raised for this one call, so whoever else reads or sets it never sees our count.
            limit = downloader.total_concurrency
            downloader.total_concurrency = limit and limit + self._uncounted()
            try:
                return needs_backout() or self._also_full()
            finally:
                downloader.total_concurrency = limit

        downloader.needs_backout = needs_backout_without_ours

    async def _try_wrapper(self) -> str:
        """Only a download shows that the downloader calls what we wrap. This one reaches no middleware."""
        downloader = self._engine.downloader
        probe = Request(
            "data:,", meta={_PROBE: True, "allow_offsite": True, "dont_cache": True}
        )
        try:
            spider = inspect.signature(downloader.fetch).parameters.get("spider")
            arguments = (
                [self._crawler.spider]
                if spider and spider.default is spider.empty
                else []
            )
            response = await ensure_awaitable(downloader.fetch(probe, *arguments))
            change = "" if _PROBE in response.flags else _BYPASSED
        except Exception as error:
            change = f"a trial of Downloader.fetch raised {loggable(repr(error))}"
        # A project's own classes may just not expect such a request. If they go past the wrapper, ``guard`` sees it.
        is_scrapys = all(
            type(part).__module__.startswith("scrapy.")
            for part in (downloader, downloader.middleware)
        )
        return change if is_scrapys else ""

    def _watch_for_closing(self) -> None:
        self._timer = call_later(_CLOSING_CHECK, self._watch_for_closing)
        if self._internals.closing:
            self._while_closing()

    def _stop_watching(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _fail(self, change: str = "") -> NoReturn:
        """The first change that was found is the one that is reported, once."""
        engine = self._engine
        error = self._error = self._error or UnsupportedScrapy(change)

        async def refuse_to_start(**_: object) -> None:
            await engine.close_async()
            report_failed_start(self._crawler)
            raise error

        if not engine.running:
            # Scrapy only logs what a signal handler raises. This fails the crawl, before it takes any request.
            engine.start_async = refuse_to_start
        elif not self._reported:
            self._reported = True
            self._log.say(ERROR, "%s", error)
            if not self._in_shell:  # which would wait for ever for a request that a closed spider never takes
                engine.pause()
                spawn(engine.close_spider_async(reason="shutdown"))
        raise error


async def _answer_probe(request: Request) -> Response:
    return Response(request.url, flags=[_PROBE])


def _first_change(
    engine: object, spider: Spider | None, internals: ScrapyInternals
) -> str:
    """The first thing that we use and Scrapy no longer has, in words; empty if there is none."""
    if name := _first_missing(engine, _OF_THE_ENGINE):
        return f"its engine has no {name}"
    if type(internals.http_cache) is HttpCacheMiddleware and (
        name := _first_missing(internals.http_cache, _OF_THE_HTTP_CACHE)
    ):
        return f"HttpCacheMiddleware has no {name}"
    if isinstance(spider, SitemapSpider) and _first_missing(
        spider, ("_parse_sitemap",)
    ):
        return "SitemapSpider has no _parse_sitemap"
    request = Request("data:,")
    with suppress(Exception):  # then the keys are not set either
        proxies = HttpProxyMiddleware()
        proxies.proxies = {"data": (b"credentials", "http://proxy.invalid")}
        proxies.process_request(request)
    if not {"_auth_proxy", "_scheme_proxy"} <= request.meta.keys():
        return "HttpProxyMiddleware does not set the meta keys _auth_proxy and _scheme_proxy"
    return ""


def _first_missing(owner: object, names: tuple[str, ...]) -> str:
    for name in names:
        try:
            attrgetter(name)(owner)
        except AttributeError:
            return name
    return ""
