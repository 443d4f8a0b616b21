"""Judges what a browser asks for while it loads a page."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from logging import WARNING
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from scrapy import Request
from scrapy.http import Response
from scrapy.utils.asyncio import call_later
from scrapy.utils.misc import load_object

from .._scrapy.internals import Send
from ..crawl.context import CrawlContext
from ..crawl.errors import RobotsDenied, RobotsUnreachable
from ..crawl.marks import is_robots_fetch
from ..crawl.tasks import run_on
from ..crawl.waiters import Waiter
from ..protocol.access import UNREACHABLE
from ..protocol.origins import Origin, origin_of
from ..reporting.blocks import SiteNote
from ..reporting.text import loggable
from ..robotstxt.cache import SiteCache
from ..robotstxt.enforcer import Enforcer
from ..robotstxt.pages import add_wishes
from ..robotstxt.routes import Stage
from .fetching import BrowserFetcher
from .interception import Interceptor
from .visit import Visit

T = TypeVar("T")

# Seconds since a lookup began. The whole page fails if it has not loaded within Playwright's timeout of 30.
PART_WAIT = 5.0
NAVIGATION_WAIT = 20.0

_CALLBACK = "playwright_page_init_callback"
_CONTENT = ("script", "xhr", "fetch", "eventsource")
_INCOMPLETE = (
    "Pages of %s may be incomplete, since the browser was kept from loading %s (%s). "
    'ROBOTS_RFC_BROWSER = "pages" would check only navigations, and let such requests through.'
)
_TOO_SLOW = SiteNote("did not arrive while the browser could wait")


class BrowserGuard:
    """Owns the interceptor of one crawl, and stands between it and the rules."""

    def __init__(
        self, context: CrawlContext, sites: SiteCache, enforcer: Enforcer
    ) -> None:
        self._context, self._sites, self._enforcer = context, sites, enforcer
        self._mode = context.config.browser
        self._loop: asyncio.AbstractEventLoop | None = None
        self._fetcher = BrowserFetcher(context.crawler.settings)
        # The requests whose callback is to get a page, each with that page's event loop.
        self._opened: WeakKeyDictionary[Request, Any] = WeakKeyDictionary()
        shared = bool(context.crawler.settings.get("PLAYWRIGHT_CDP_URL"))
        self._interceptor = Interceptor(
            self._judge_from_browser, everything=self._mode == "all", shared=shared
        )

    def around(
        self,
        send: Send,
        request: Request,
        on_refusal: Callable[[], object] = lambda: None,
    ) -> Send:
        """What to call in place of ``send``."""
        if not self._is_for_browser(request):
            return send
        if is_robots_fetch(request):
            return partial(
                self._fetcher.fetch, load=partial(self._visit, send, request)
            )
        self._loop = asyncio.get_running_loop()
        return partial(self._load, send, on_refusal)

    def has_judged(self, request: Request, response: Response) -> bool:
        """Now, or before it was cached. Its URL tells nothing, since a script can change that without a request."""
        return self._is_for_browser(request) and not {
            "playwright",
            "cached",
        }.isdisjoint(response.flags)

    async def close_page(self, request: Request) -> None:
        """Its response is withheld. No callback will get the page, and pages are few."""
        if loop := self._opened.pop(request, None):
            await run_on(loop, request.meta["playwright_page"].close())

    def _is_for_browser(self, request: Request) -> bool:
        return self._context.scrapy.client.has_browser and bool(
            request.meta.get("playwright")
        )

    async def _load(
        self, send: Send, on_refusal: Callable[[], object], request: Request
    ) -> Response | Request:
        visit, config = Visit(_as_lender(request)), self._context.config
        # A retry has the page of the try before it.
        spiders_page = (
            None
            if request.meta.get("retry_times")
            else request.meta.get("playwright_page")
        )
        try:
            result = await self._visit(send, request, visit)
            for url in visit.unjudged:
                await self._enforcer.enforce_landing(
                    visit.request, url, Stage.IN_BROWSER
                )
            if isinstance(result, Response) and (config.purposes or config.nofollow):
                add_wishes(
                    result, visit.last_headers
                )  # it has the first document's headers, and the last one's body
            if (
                config.purposes
                and request.meta.get("playwright_page") is not spiders_page
            ):
                self._opened[request] = visit.loop
            return result
        except Exception as error:
            if not (
                isinstance(error, RobotsDenied | RobotsUnreachable)
                or error is visit.refusal
            ):
                raise
            on_refusal()
            if (
                visit.page is not spiders_page
            ):  # no callback will get it, and pages are few
                await visit.close()
            raise

    async def _visit(
        self, send: Send, request: Request, visit: Visit
    ) -> Response | Request:
        """Our callback is in the request only meanwhile, so that the request can still be serialised."""
        theirs = (
            {_CALLBACK: request.meta[_CALLBACK]} if _CALLBACK in request.meta else {}
        )
        request.meta[_CALLBACK] = partial(
            self._prepare_page, visit, theirs.get(_CALLBACK)
        )
        try:
            return await send(request)
        finally:
            del request.meta[_CALLBACK]
            request.meta.update(theirs)
            if self._mode == "off" and visit.page and not visit.only_first:
                visit.end()
            if visit.refusal:
                raise visit.refusal

    async def _prepare_page(
        self, visit: Visit, their_callback: Any, page: Any, request: Request
    ) -> None:
        visit.begin(page)
        if not visit.only_first:
            self._fetcher.note_context(request, page.context)
        if intercepted := visit.only_first or self._mode != "off":
            await self._interceptor.watch(visit)
        try:
            if their_callback:
                await load_object(their_callback)(page, request)
        finally:
            if intercepted:
                await self._interceptor.route(visit)

    async def _judge_from_browser(
        self, visits: Sequence[Visit], url: str, is_main: bool, kind: str
    ) -> None:
        for visit in visits:
            if self._loop and (
                origin := self._context.governing_redirect(visit.request, url)
            ):
                await run_on(
                    self._loop, self._judge_and_warn(visit, origin, url, is_main, kind)
                )
                return

    async def _judge_and_warn(
        self, visit: Visit, origin: Origin, url: str, is_main: bool, kind: str
    ) -> None:
        """A page that lacks its scripts or its data is still delivered, and the spider cannot tell."""
        try:
            await self._judge(
                visit, origin, url, NAVIGATION_WAIT if is_main else PART_WAIT
            )
        except Exception as error:
            if kind in _CONTENT and (site := origin_of(visit.request.url)):
                topic = "had scripts or data blocked in the browser"
                self._context.log.of_site(
                    WARNING,
                    topic,
                    _INCOMPLETE,
                    site.name,
                    loggable(url),
                    loggable(str(error)),
                )
            raise

    async def _judge(
        self, visit: Visit, origin: Origin, url: str, seconds: float
    ) -> None:
        def is_news() -> bool:
            return url not in visit.refused

        request = visit.request
        wait = partial(self._wait_at_most, seconds, origin)
        try:
            site = await self._sites.for_url(
                origin, url, request, wait, stage=Stage.IN_BROWSER
            )
            await self._enforcer.enforce(site, request, url, wait, is_news)
        except TimeoutError:
            if self._context.config.unreachable != "allow":
                agent = self._context.identity.agent(request)
                self._enforcer.refuse(
                    request.replace(url=url),
                    UNREACHABLE,
                    origin,
                    agent,
                    _TOO_SLOW,
                    is_news,
                )

    async def _wait_at_most(
        self, seconds: float, origin: Origin, waiter: Waiter[T], /
    ) -> T:
        """The time is the origin's, so only the first parts from a dead host are slow."""
        seconds -= self._sites.seconds_awaited_by_browser(origin)
        timer = call_later(max(seconds, 0), waiter.fail, TimeoutError())
        try:
            return await waiter
        finally:
            timer.cancel()


def _as_lender(request: Request) -> Request:
    """The request as it was judged, and as the referrer of its parts. scrapy-playwright replaces its headers."""
    copy = request.copy()
    copy.headers[b"Referer"] = request.url
    return copy
