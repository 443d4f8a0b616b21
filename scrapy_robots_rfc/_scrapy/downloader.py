"""Our wrappers on Scrapy's downloader.

The methods of a downloader middleware see neither the moment at which a request is
sent, nor every way in which it can end. Nor can they change what counts against
CONCURRENT_REQUESTS. These wrappers make up for that.
"""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial, wraps
from logging import ERROR
from types import MethodType
from typing import Any, NoReturn

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.asyncio import CallLaterResult, call_later
from scrapy.utils.defer import deferred_from_coro

from ..reporting.log import Log
from . import checks
from .changes import UnsupportedScrapy, report_failed_start
from .checks import BYPASSED, TRIAL
from .internals import Chain, ScrapyInternals, Send

Result = Awaitable[Response | Request]

# No signal announces that a crawl has begun to close, so we look this often.
_CLOSING_CHECK_SECONDS = 0.2


class DownloaderHooks:
    """Owns the wrappers on one downloader, and stops the crawl if they cannot work.

    It calls these functions:

    - ``around_middlewares`` for each request, in place of all downloader middlewares.
    - ``around_handler`` for each request, in place of the download handler.
    - ``uncounted`` to learn how many requests to leave out of CONCURRENT_REQUESTS.
    - ``also_full`` to learn whether the downloader is to look full in any case.
    - ``on_start`` once, when the spider has opened and all checks have passed.
    - ``while_closing`` again and again, from when the crawl begins to close.
    """

    def __init__(
        self,
        crawler: Crawler,
        internals: ScrapyInternals,
        log: Log,
        *,
        around_middlewares: Callable[[Chain, Send, Request], Result],
        around_handler: Callable[[Send, Request], Result],
        uncounted: Callable[[], int],
        also_full: Callable[[], bool],
        on_start: Callable[[], None],
        while_closing: Callable[[], None],
    ) -> None:
        self._crawler = crawler
        self._internals = internals
        self._log = log
        self._around_middlewares = around_middlewares
        self._around_handler = around_handler
        self._uncounted = uncounted
        self._also_full = also_full
        self._on_start = on_start
        self._while_closing = while_closing
        self._is_installed = False
        # These downloads began before the wrappers were in place.
        self._early: set[Request] = set()
        self._timer: CallLaterResult | None = None
        self._error: UnsupportedScrapy | None = None
        self._has_reported = False
        # "scrapy shell" builds the middlewares before it has a spider.
        self._in_shell = crawler.spider is None
        crawler.signals.connect(self._start, signals.spider_opened)
        crawler.signals.connect(self._stop_watching, signals.spider_closed)

    def guard(
        self, middleware: Any, around_result: Callable[[Request, Any], Any]
    ) -> Callable[..., Any]:
        """Wrap a middleware's ``process_request``, whatever a subclass has made of it.

        The guard catches a download that has gone past our other wrappers. One that
        began before the spider opened, such as a pipeline's, is returned to Scrapy,
        which then begins it again. ``around_result`` gets all the other results.
        """
        process_request = middleware.process_request

        async def begin_again(request: Request) -> Request:
            return request

        @wraps(type(middleware).process_request)
        def guarded(_: object, request: Request, *args: Any, **kwargs: Any) -> Any:
            if self._error or not self._is_installed:
                self._install()
            if TRIAL in request.meta:
                self._fail(BYPASSED)
            if request in self._early:
                self._early.remove(request)
                return begin_again(request)
            return around_result(request, process_request(request, *args, **kwargs))

        # Some plugins look at which object the method is bound to.
        return MethodType(guarded, middleware)

    def refuse_if_downloading(self, request: Request) -> None:
        """Stop the crawl if ``request``, which no wrapper has seen, is a download."""
        if request in self._internals.in_downloader:
            self._fail(BYPASSED)

    async def _start(self) -> None:
        # ``_fail`` has seen to it that the crawl stops.
        with suppress(UnsupportedScrapy):
            self._install()
            change = await checks.try_download(self._crawler, self._internals)
            change = change or checks.try_limit(self._internals, self._leaving_out)
            if change:
                self._fail(change)
            self._on_start()

    def _install(self) -> None:
        """Put the wrappers in place, at the first moment at which they are needed.

        The downloader does not exist yet while its middlewares are being built.
        """
        if self._error:
            self._fail()
        if self._is_installed:
            return
        change = checks.check_parts(self._crawler, self._internals)
        if change:
            self._fail(change)
        self._is_installed = True
        downloader = self._internals.engine.downloader
        self._early = set(downloader.active)
        self._wrap_middlewares(downloader.middleware)
        self._wrap_handlers(downloader.handlers)
        self._wrap_limit(downloader)
        self._watch_for_closing()

    def _wrap_middlewares(self, manager: Any) -> None:
        chain = manager.download_async

        def download_async(download_func: Send, request: Request) -> Result:
            if self._error:
                self._fail()
            if TRIAL in request.meta:
                return checks.answer_trial(self._crawler, manager, request)
            return self._around_middlewares(chain, download_func, request)

        manager.download_async = download_async

    def _wrap_handlers(self, handlers: Any) -> None:
        handler = handlers.download_request_async
        handlers.download_request_async = partial(self._around_handler, handler)

    def _wrap_limit(self, downloader: Any) -> None:
        original = downloader.needs_backout

        def needs_backout() -> Any:
            limit = downloader.total_concurrency
            uncounted = self._uncounted()
            if not (limit and uncounted):
                return original() or self._also_full()
            # The limit is raised for this one call, so that whoever else reads or sets
            # it never sees our count.
            downloader.total_concurrency = limit + uncounted
            try:
                return original() or self._also_full()
            finally:
                downloader.total_concurrency = limit

        downloader.needs_backout = needs_backout

    @contextmanager
    def _leaving_out(self, count: int) -> Iterator[None]:
        """Act as if ``count`` more requests were held. This is for a check."""
        uncounted = self._uncounted
        self._uncounted = lambda: uncounted() + count
        try:
            yield
        finally:
            self._uncounted = uncounted

    def _watch_for_closing(self) -> None:
        self._timer = call_later(_CLOSING_CHECK_SECONDS, self._watch_for_closing)
        if self._internals.closing:
            self._while_closing()

    def _stop_watching(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _fail(self, change: str = "") -> NoReturn:
        """Stop the crawl. Only the first change that was found is reported, once."""
        if not self._error:
            self._error = UnsupportedScrapy(change)
        if not self._internals.engine.running:
            self._prevent_start(self._error)
        elif not self._has_reported:
            self._has_reported = True
            self._close_spider(self._error)
        raise self._error

    def _prevent_start(self, error: UnsupportedScrapy) -> None:
        """Scrapy only logs what a signal handler raises, and would crawl regardless."""
        engine = self._internals.engine

        async def refuse_to_start(**_: object) -> None:
            await engine.close_async()
            report_failed_start(self._crawler)
            raise error

        engine.start_async = refuse_to_start

    def _close_spider(self, error: UnsupportedScrapy) -> None:
        self._log.say(ERROR, "%s", error)
        # The shell would wait for ever for a request that a closed spider never takes.
        if not self._in_shell:
            engine = self._internals.engine
            engine.pause()
            deferred_from_coro(engine.close_spider_async(reason="shutdown"))
