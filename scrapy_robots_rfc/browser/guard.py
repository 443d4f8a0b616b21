"""Judges what a browser asks for while it loads a page, and keeps it to the file when it fetches robots.txt."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from scrapy import Request
from scrapy.http import Response
from scrapy.utils.asyncio import call_later
from scrapy.utils.misc import load_object

from ..crawl.context import CrawlContext
from ..crawl.errors import RobotsDenied
from ..crawl.internals import Send
from ..crawl.runtime import Waiter
from ..protocol.access import UNREACHABLE, is_success
from ..protocol.origins import Origin
from ..reporting.blocks import SiteNote
from ..sites.cache import SiteCache
from ..sites.download import is_robots_fetch
from ..sites.enforcer import Enforcer
from ..sites.routes import Stage
from .interception import Interceptor, Role, Visit

T = TypeVar("T")

# Seconds since a lookup began. The whole page fails if it has not loaded within Playwright's timeout of 30.
PART_WAIT = 5.0
NAVIGATION_WAIT = 20.0

_CALLBACK = "playwright_page_init_callback"
_TOO_SLOW = SiteNote("did not arrive while the browser could wait")


class BrowserGuard:
    """Owns the interceptor of one crawl, and stands between it and the rules."""

    def __init__(self, context: CrawlContext, sites: SiteCache, enforcer: Enforcer) -> None:
        self._context, self._sites, self._enforcer = context, sites, enforcer
        self._mode = context.config.browser
        self._loop: asyncio.AbstractEventLoop | None = None
        shared = bool(context.crawler.settings.get("PLAYWRIGHT_CDP_URL"))
        self._interceptor = Interceptor(self._judge_from_browser, everything=self._mode == "all", shared=shared)

    def around(self, send: Send, request: Request, on_refusal: Callable[[], object] = lambda: None) -> Send:
        """What to call in place of ``send``."""
        if not (request.meta.get("playwright") and self._context.scrapy.client.has_browser):
            return send
        self._loop = asyncio.get_running_loop()
        return (
            partial(self._fetch_robots_txt, send) if is_robots_fetch(request) else partial(self._load, send, on_refusal)
        )

    def has_judged(self, response: Response) -> bool:
        """Whether it is known that the page may be where it has ended. A script can change that without a request."""
        return self._loop is not None and "playwright" in response.flags and "cached" not in response.flags

    async def _load(self, send: Send, on_refusal: Callable[[], object], request: Request) -> Response | Request:
        visit, given_page = Visit(_as_lender(request)), request.meta.get("playwright_page")
        try:
            result = await self._visit(visit, send, request)
            if isinstance(result, Response) and result.url != request.url and not visit.sees_redirects:
                await self._enforcer.enforce_landing(visit.request, result.url, Stage.IN_BROWSER)
            return result
        except RobotsDenied:
            on_refusal()
            if visit.loop and visit.page is not given_page:  # no callback will get it, and pages are few
                asyncio.run_coroutine_threadsafe(visit.page.close(), visit.loop)
            raise

    async def _fetch_robots_txt(self, send: Send, request: Request) -> Response | Request:
        """The browser is stopped at a redirect, and fails at an error without a body. Both are answers."""
        visit = Visit(request, only_first=True)
        try:
            return await self._visit(visit, send, request)
        except Exception:
            if not (answer := visit.first_response) or is_success(answer.status):
                raise
            headers = {name: value for name, value in answer.headers.items() if name != "content-encoding"}
            return Response(request.url, status=answer.status, headers=headers)

    async def _visit(self, visit: Visit, send: Send, request: Request) -> Response | Request:
        """Our callback is in the request only meanwhile, so that the request can still be serialised."""
        theirs = {_CALLBACK: request.meta[_CALLBACK]} if _CALLBACK in request.meta else {}
        request.meta[_CALLBACK] = partial(self._prepare_page, visit, theirs.get(_CALLBACK))
        try:
            return await send(request)
        finally:
            del request.meta[_CALLBACK]
            request.meta.update(theirs)
            if visit.refusal:
                raise visit.refusal

    async def _prepare_page(self, visit: Visit, their_callback: Any, page: Any, request: Request) -> None:
        needs_route = visit.only_first
        if visit.only_first or self._mode != "off":
            needs_route |= not await self._interceptor.watch(visit, page)
        else:
            visit.page, visit.loop = page, asyncio.get_running_loop()
        try:
            if their_callback:
                await load_object(their_callback)(page, request)
        finally:
            if needs_route:
                await self._interceptor.route(visit)
            visit.start()

    async def _judge_from_browser(self, visits: Sequence[Visit], url: str, role: Role) -> None:
        """On Windows, Playwright has a thread of its own."""
        assert self._loop
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self._judge(visits, url, role), self._loop))

    async def _judge(self, visits: Sequence[Visit], url: str, role: Role) -> None:
        for visit in visits:
            if origin := self._context.governing_redirect(visit.request, url):
                return await self._enforce(visit, origin, url, PART_WAIT if role is Role.PART else NAVIGATION_WAIT)
        return None

    async def _enforce(self, visit: Visit, origin: Origin, url: str, seconds: float) -> None:
        def is_news() -> bool:
            known = url in visit.recorded
            visit.recorded.add(url)
            return not known

        request, wait = visit.request, partial(_wait_at_most, seconds)
        try:
            site = await self._sites.get(origin, request, wait, stage=Stage.IN_BROWSER)
            await self._enforcer.enforce(site, request, url, wait, is_news)
        except TimeoutError:
            if self._context.config.unreachable != "allow":
                agent = self._context.identity.agent(request)
                self._enforcer.refuse(request.replace(url=url), UNREACHABLE, origin, agent, _TOO_SLOW, is_news)


def _as_lender(request: Request) -> Request:
    """The request as it was judged, and as the referrer of its parts. scrapy-playwright replaces its headers."""
    copy = request.copy()
    copy.headers[b"Referer"] = request.url
    return copy


async def _wait_at_most(seconds: float, waiter: Waiter[T], patience: float = 0, /) -> T:
    """``patience`` falls as a lookup ages, so a dead host costs only its first parts the whole time."""
    timer = call_later(max(seconds + patience, 0), waiter.fail, TimeoutError())
    try:
        return await waiter
    finally:
        timer.cancel()
