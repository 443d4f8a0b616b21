"""The way of one request through Scrapy's downloader.

    scheduler or engine.download
      _download                     runs around all downloader middlewares
        process_request -> _check   gets a verdict, and waits for the host's turn
        the later middlewares       may change, answer or drop the request
        _send                       runs after the last of them
          Scrapy's download slot
            _hand_over              runs right around the download handler
        the middlewares again       see the response
      the spider

Scrapy calls only ``process_request``. ``_scrapy/downloader.py`` puts the others in
place. ``throttle/__init__.py`` says how a request waits, and what ends its wait.
"""

from functools import partial
from typing import TYPE_CHECKING

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from .._scrapy.changes import report_failed_start
from .._scrapy.downloader import DownloaderHooks
from .._scrapy.internals import Chain, Send
from ..crawl.context import CrawlContext
from ..crawl.errors import RobotsDenied
from ..crawl.marks import is_robots_fetch
from ..crawl.waiters import Stopping
from ..robotstxt.routes import Stage
from ..throttle.clocks import TurnedBack
from ..throttle.request_state import RequestState, Requeue
from . import setup_checks
from .delays import Delays
from .outside_fetches import OutsideFetches
from .own_fetches import OwnFetches
from .parts import Parts
from .postponing import Postponing
from .replay import Replay
from .responses import ResponseCheck
from .rewrites import Rewrites
from .rules import RuleCheck, RulesExpired
from .tracking import Tracking
from .zyte import ZyteRedirects

if TYPE_CHECKING:
    from typing_extensions import Self


class RobotsMiddleware:
    """A downloader middleware that obeys robots.txt as RFC 9309 asks."""

    async def _download(
        self, chain: Chain, send: Send, request: Request
    ) -> Response | Request:
        """``chain`` runs the middlewares, and ``send`` goes to the download slot."""
        if is_robots_fetch(request):
            return await self._own_fetches.download(chain, send, request)
        page = self._tracking.open(request)
        result: Response | Request | None = None
        try:
            middlewares = chain(partial(self._send, page, send), page.request)
            outcome = await self._delays.watch(page, middlewares)
            if isinstance(outcome, Response):
                result = await self._responses.check(page, outcome)
            else:
                result = self._rewrites.follow(page, outcome)
        except (Requeue, Stopping) as reason:
            result = self._requeuer.requeue(page, reason)
        except RobotsDenied as denied:
            self._tracking.note_denied(page, denied)
            raise
        finally:
            self._tracking.close(page, result)
        return result

    async def _check(self, page: RequestState, request: Request, stage: Stage) -> None:
        """Return once the request has a permit and its host's turn, or else raise."""
        target = await self._rewrites.target_of(page, request, stage)
        permit = await self._rules.permit(page, target)
        while True:
            has_waited = await self._delays.wait(page, target, permit)
            if not has_waited or self._rules.still_valid(page, permit):
                return page.allow(permit)
            permit = await self._rules.permit(page, target, again=True)

    async def _send(
        self, page: RequestState, send: Send, request: Request
    ) -> Response | Request:
        """Send a request that no middleware has answered or dropped."""
        try:
            if not self._rules.covers(page, request):
                self._rewrites.note_change(page, request)
                await self._check(page, request, Stage.PREPARED)
            self._replay.refuse_if_missing(page, request)
            send = self._browser.around(send, request, page.note_refusal)
            while True:
                try:
                    return await self._delays.send(page, send, request)
                except RulesExpired:
                    await self._check(page, request, Stage.PREPARED)
        except (Requeue, TurnedBack) as reason:
            raise self._postponing.postpone(page, reason) from None

    async def _hand_over(self, handler: Send, request: Request) -> Response | Request:
        """Take a last look, since the request may have stood in its slot for long."""
        if is_robots_fetch(request):
            return await self._own_fetches.hand_over(handler, request)
        page = self._active.get(request)
        if page is None or self._is_dry_run:
            return await handler(request)
        self._rules.confirm(page)
        handler = self._zyte.around(handler, request)
        return await self._delays.hand_over(page, handler, request)

    # What Scrapy calls.

    async def process_request(
        self, request: Request, spider: Spider | None = None
    ) -> None:
        """Return only after an allowing verdict.

        So a subclass cannot let a request through by mistake.
        """
        page = self._active.get(request)
        if page:
            await self._check(page, request, Stage.NEW)
        elif not is_robots_fetch(request):
            # Some other code has called us, for a verdict on a request of its own.
            await self._rules.judge_alone(request, self._hooks.refuse_if_downloading)

    def process_exception(
        self, request: Request, exception: Exception, spider: Spider | None = None
    ) -> None:
        self._outside_fetches.note_exception(exception)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "Self":
        try:
            return cls(crawler)
        except ValueError:
            report_failed_start(crawler)
            raise

    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler
        context = CrawlContext.of(crawler)
        if not context.config.obey:
            setup_checks.report_off(context)
            raise NotConfigured
        setup_checks.check_settings(context)
        self._is_dry_run = context.config.dry_run

        parts = Parts(context)
        self._parts = parts
        self._active = parts.active
        self._browser = parts.browser
        self._requeuer = parts.requeuer
        self._outside_fetches = OutsideFetches(parts)
        self._delays = Delays(parts, self._outside_fetches)
        self._own_fetches = OwnFetches(parts, self._outside_fetches)
        self._postponing = Postponing(parts)
        self._replay = Replay(parts)
        self._responses = ResponseCheck(parts)
        self._rewrites = Rewrites(parts)
        self._rules = RuleCheck(parts, self._delays)
        self._tracking = Tracking(parts)
        self._zyte = ZyteRedirects(crawler.settings)

        self._hooks = DownloaderHooks(
            crawler,
            context.scrapy,
            context.log,
            around_middlewares=self._download,
            around_handler=self._hand_over,
            uncounted=parts.active.uncounted,
            also_full=parts.site_filter.backpressure.applies,
            on_start=self._start,
            while_closing=parts.end_waits,
        )
        guarded = self._hooks.guard(self, self._postponing.around_process_request)
        self.process_request = guarded  # type: ignore[method-assign]

    def _start(self) -> None:
        setup_checks.check_middlewares(self._parts.context, self)
        self._postponing.start(self)
        self._parts.start()
