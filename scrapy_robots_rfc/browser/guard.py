"""Wraps the download of a page that a browser loads."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from scrapy import Request
from scrapy.http import Response
from scrapy.utils.misc import load_object

from .._scrapy.internals import Send
from ..crawl.context import CrawlContext
from ..crawl.errors import RobotsDenied, RobotsUnreachable
from ..crawl.marks import is_robots_fetch
from ..crawl.tasks import run_on
from ..robotstxt.cache import SiteCache
from ..robotstxt.enforcer import Enforcer
from ..robotstxt.pages import add_wishes
from ..robotstxt.routes import Stage
from .fetching import BrowserFetcher
from .interception import Interceptor
from .judge import BrowserJudge
from .visit import Visit

# Meta keys of scrapy-playwright. It calls the callback with each page before loading.
_CALLBACK = "playwright_page_init_callback"
_PAGE = "playwright_page"


def _do_nothing() -> None:
    pass


class BrowserGuard:
    """Owns the interceptor of one crawl, and attaches it to each page."""

    def __init__(
        self, context: CrawlContext, sites: SiteCache, enforcer: Enforcer
    ) -> None:
        settings = context.crawler.settings
        self._config = context.config
        self._has_browser = context.scrapy.client.has_browser
        self._enforcer = enforcer
        self._fetcher = BrowserFetcher(settings)
        self._judge = BrowserJudge(context, sites, enforcer)
        self._interceptor = Interceptor(
            self._judge.check,
            mode=context.config.browser,
            shared=bool(settings.get("PLAYWRIGHT_CDP_URL")),
        )
        # The requests whose callback is to get a page, each with the page's event loop.
        self._open_pages: WeakKeyDictionary[Request, Any] = WeakKeyDictionary()

    def around(
        self,
        send: Send,
        request: Request,
        on_refusal: Callable[[], object] = _do_nothing,
    ) -> Send:
        """Return what to call in place of ``send``.

        ``on_refusal`` is called if the page goes to a URL that is refused.
        """
        if not self._has_browser or not request.meta.get("playwright"):
            return send
        if is_robots_fetch(request):
            load = partial(self._visit, send, request)
            return partial(self._fetcher.fetch, load=load)
        self._judge.scrapys_loop = asyncio.get_running_loop()
        return partial(self._load, send, on_refusal)

    def has_judged(self, request: Request, response: Response) -> bool:
        """Whether the page's navigations were judged, now or before it was cached.

        The URL of such a response tells nothing, because a script can change it without
        making a request.
        """
        if not self._has_browser or not request.meta.get("playwright"):
            return False
        return "playwright" in response.flags or "cached" in response.flags

    async def close_page(self, request: Request) -> None:
        """The request's response is withheld, so no callback will close its page.

        scrapy-playwright allows only a few open pages, and would soon run out.
        """
        loop = self._open_pages.pop(request, None)
        if loop:
            await run_on(loop, request.meta[_PAGE].close())

    async def _load(
        self, send: Send, on_refusal: Callable[[], object], request: Request
    ) -> Response | Request:
        """Download one of the spider's pages."""
        visit = Visit(_as_referrer(request))
        spiders_page = _page_from_spider(request)
        try:
            result = await self._visit(send, request, visit)
            for url in visit.unjudged:
                await self._enforcer.enforce_landing(
                    visit.request, url, Stage.IN_BROWSER
                )
        except Exception as error:
            is_ours = isinstance(error, RobotsDenied | RobotsUnreachable)
            if is_ours or error is visit.refusal:
                on_refusal()
                # No callback will get the page, and so none will close it.
                if visit.page is not spiders_page:
                    await visit.close_page()
            raise

        config = self._config
        if isinstance(result, Response) and (config.purposes or config.nofollow):
            # The response has the first document's headers, but the last one's body.
            add_wishes(result, visit.last_headers)
        if config.purposes and request.meta.get(_PAGE) is not spiders_page:
            # The response may yet be withheld for what it says about its own use.
            self._open_pages[request] = visit.loop
        return result

    async def _visit(
        self, send: Send, request: Request, visit: Visit
    ) -> Response | Request:
        """Send the request with a callback that attaches ``visit`` to its page.

        The callback is taken out again, so that the request can still be serialised.
        """
        had_callback = _CALLBACK in request.meta
        spiders_callback = request.meta.get(_CALLBACK)
        request.meta[_CALLBACK] = partial(self._prepare_page, visit, spiders_callback)
        try:
            return await send(request)
        finally:
            del request.meta[_CALLBACK]
            if had_callback:
                request.meta[_CALLBACK] = spiders_callback
            if visit.page and not self._interceptor.watches(visit):
                visit.end()
            # The refusal says more than the browser's error for the stopped navigation.
            if visit.refusal:
                raise visit.refusal

    async def _prepare_page(
        self, visit: Visit, spiders_callback: Any, page: Any, request: Request
    ) -> None:
        visit.begin(page)
        if not visit.is_robots_fetch:
            self._fetcher.note_context(request, page.context)
        if self._interceptor.watches(visit):
            await self._interceptor.watch(visit)
        try:
            if spiders_callback:
                await load_object(spiders_callback)(page, request)
        finally:
            if self._interceptor.watches(visit):
                await self._interceptor.route(visit)


def _as_referrer(request: Request) -> Request:
    """Return a copy of the request, to stand for whatever its page asks for.

    It is a copy because scrapy-playwright replaces the headers of the original, and the
    crawler's name is read from those.
    """
    copy = request.copy()
    copy.headers[b"Referer"] = request.url
    return copy


def _page_from_spider(request: Request) -> Any:
    """Return the page that the spider has supplied, if any. We never close that one."""
    if request.meta.get("retry_times"):
        # The page in a retry's meta is left over from the previous try.
        return None
    return request.meta.get(_PAGE)
