"""The class that a project enables. ``flow.py`` has what it does with a request."""

from typing import TYPE_CHECKING

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from .._scrapy.downloader import DownloaderHooks
from .._scrapy.failed_start import starting
from ..crawl.context import CrawlContext
from ..crawl.marks import is_robots_fetch
from ..crawl.wiring import check_wiring
from ..robotstxt.routes import Stage
from . import setup_checks
from .flow import RequestFlow
from .outside_fetches import OutsideFetches
from .parts import Parts
from .postponing import Postponing

if TYPE_CHECKING:
    from typing_extensions import Self


class RobotsMiddleware:
    """A downloader middleware that obeys robots.txt as RFC 9309 asks."""

    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler
        context = CrawlContext.of(crawler)
        if not context.config.obey:
            setup_checks.report_off(context)
            raise NotConfigured
        setup_checks.check_settings(context)

        parts = Parts(context)
        self._parts = parts
        self._postponing = Postponing(parts)
        outside_fetches = OutsideFetches(parts)
        self._flow = RequestFlow(parts, outside_fetches, self._postponing)
        self._hooks = DownloaderHooks(
            crawler,
            context.scrapy,
            context.log,
            around_middlewares=self._flow.download,
            around_handler=self._flow.hand_over,
            uncounted=parts.active.uncounted,
            also_full=parts.site_filter.backpressure.applies,
            on_start=self._start,
            while_closing=parts.end_waits,
        )

        # Scrapy takes a middleware's methods from the instance, once it is built.
        guarded = self._hooks.guard(self, self._postponing.around_process_request)
        self.process_request = guarded  # type: ignore[method-assign]
        if not hasattr(self, "process_exception"):
            self.process_exception = outside_fetches.process_exception

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "Self":
        with starting(crawler):
            check_wiring(crawler.settings)
            return cls(crawler)

    async def process_request(
        self, request: Request, spider: Spider | None = None
    ) -> None:
        """Return once the request has a permit, and raise if it is refused.

        A request without a permit is checked again before it is sent, so a subclass
        cannot let one through by mistake.
        """
        page = self._parts.active.get(request)
        if page:
            await self._flow.check(page, request, Stage.NEW)
        elif not is_robots_fetch(request):
            await self._judge_alone(request)

    async def _judge_alone(self, request: Request) -> None:
        """A project's own code wants a verdict on a request that is no download."""
        parts = self._parts
        origin = parts.context.governing(request)
        if origin:
            self._hooks.refuse_if_downloading(request)
            site = await parts.sites.for_url(origin, request.url, request)
            await parts.enforcer.enforce(site, request, request.url)

    def _start(self) -> None:
        setup_checks.check_middlewares(self._parts.context, self)
        self._postponing.start(self)
        self._parts.start()
