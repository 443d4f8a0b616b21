"""Stops each request of a browser until it has been judged.

Requests are stopped in two ways, since neither is enough alone:

- Playwright's routing works in every browser, and knows which page a request is from.
  But it sees no redirect.
- Chromium's DevTools protocol sees redirects. A session with the whole browser also
  sees popups, service workers and frames in other processes. But it does not always
  say which page a request is from.

A visit remembers the URLs that were allowed, so a request that is stopped in both ways
is judged once. Everything here runs on Playwright's event loop.
"""

import asyncio
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

from scrapy.utils.datatypes import LocalCache

from .visit import Visit

# A page's last requests, such as for its icon or a beacon, can arrive just after it has
# closed. This many closed pages are remembered for those.
_CLOSED_PAGES = 32

# The types of resource that Chromium may give a navigation. One that a service worker
# passes on arrives as one of the last two.
_MAY_BE_PAGES = ("Document", "XHR", "Fetch")

# Chromium prefetches the pages that speculation rules name, and no session can stop
# those requests. So this script removes such rules from every page.
_NO_SPECULATION = """
new MutationObserver(() => {
    for (const script of [...document.scripts]) {
        if (/speculationrules/i.test(script.type)) script.remove();
    }
}).observe(document, {childList: true, subtree: true});
"""


class Judge(Protocol):
    """Raises an error to refuse a URL.

    ``visits`` are those that the request may belong to. ``is_main`` says that the page
    itself is going to the URL. ``kind`` is the type of the resource, in lower case.
    """

    def __call__(
        self, visits: Sequence[Visit], url: str, is_main: bool, kind: str
    ) -> Awaitable[None]: ...


class Interceptor:
    """Owns the sessions with the browsers, and knows the visit of each page.

    ``mode`` is the value of ``ROBOTS_RFC_BROWSER``. ``shared`` says that the browser
    may also have other people's pages.
    """

    def __init__(self, judge: Judge, *, mode: str, shared: bool) -> None:
        self._judge = judge
        self._watches_spider = mode != "off"
        # Without this, only the navigations of pages and frames are judged.
        self._everything = mode == "all"
        self._shared = shared
        # Each future is done once that browser's requests are being stopped.
        self._sessions_by_browser: dict[Any, asyncio.Future[None]] = {}
        self._visits_by_page: dict[Any, Visit] = {}
        # Chromium knows a page by the id of its main frame.
        self._pages_by_frame: dict[str, Any] = {}
        self._closed_by_frame: LocalCache[str, Visit] = LocalCache(_CLOSED_PAGES)
        # A service worker can outlive its page. When none of the spider's pages is
        # open, its requests are put down to the latest visit.
        self._latest: Visit | None = None

    def watches(self, visit: Visit) -> bool:
        """Whether the visit's requests are to be stopped at all."""
        return visit.is_robots_fetch or self._watches_spider

    async def watch(self, visit: Visit) -> None:
        """From now on, the requests of the visit's page belong to this visit."""
        page = visit.page
        earlier = self._visits_by_page.get(page)
        self._visits_by_page[page] = visit
        if not visit.is_robots_fetch:
            self._latest = visit
        if earlier:
            earlier.end()
            return
        page.once("close", self._forget)
        # This fails in any browser but Chromium.
        with suppress(Exception):
            await self._watch_chromium(page)

    def _forget(self, page: Any) -> None:
        visit = self._visits_by_page.pop(page)
        for frame, other in list(self._pages_by_frame.items()):
            if other is page:
                del self._pages_by_frame[frame]
                self._closed_by_frame[frame] = visit

    # Playwright's routing.

    async def route(self, visit: Visit) -> None:
        """Call this after the spider has added its routes. The last is asked first."""

        async def handle(route: Any, browser_request: Any) -> None:
            allowed = await self._allows_routed(visit, browser_request)
            # The page may have closed in the meantime.
            with suppress(Exception):
                if allowed:
                    await route.fallback()
                else:
                    await route.abort("blockedbyclient")

        await visit.page.route("**", handle)

    async def _allows_routed(self, visit: Visit, browser_request: Any) -> bool:
        checks_parts = visit.is_robots_fetch or self._everything
        if not checks_parts and not browser_request.is_navigation_request():
            return True
        return await self._allows(
            [visit],
            browser_request.url,
            browser_request.resource_type,
            is_main=visit.is_main(browser_request),
        )

    # Chromium's DevTools protocol.

    async def _watch_chromium(self, page: Any) -> None:
        session = await page.context.new_cdp_session(page)
        session.on("Page.frameNavigated", self._note_document)
        _, _, target = await asyncio.gather(
            page.add_init_script(_NO_SPECULATION),
            session.send("Page.enable"),
            session.send("Target.getTargetInfo"),
        )
        main_frame = target["targetInfo"]["targetId"]
        self._pages_by_frame[main_frame] = page

        # A persistent context may give no access to its browser.
        browser = page.context.browser
        if self._shared or not browser:
            await self._intercept(session, page)
            return
        if browser not in self._sessions_by_browser:
            starting = asyncio.ensure_future(self._intercept_browser(browser))
            self._sessions_by_browser[browser] = starting
            browser.once("disconnected", self._sessions_by_browser.pop)
        await self._sessions_by_browser[browser]

    async def _intercept_browser(self, browser: Any) -> None:
        session = await browser.new_browser_cdp_session()
        await self._intercept(session, page=None)

    async def _intercept(self, session: Any, page: Any) -> None:
        """``page`` is the session's page, or None if it is with the whole browser."""
        session.on("Fetch.requestPaused", partial(self._answer_paused, session, page))
        if self._everything:
            patterns = [{"urlPattern": "*"}]
        else:
            patterns = [{"resourceType": kind} for kind in _MAY_BE_PAGES]
        await session.send("Fetch.enable", {"patterns": patterns})

    async def _answer_paused(
        self, session: Any, page: Any, event: dict[str, Any]
    ) -> None:
        allowed = await self._allows_paused(session, page, event)
        answer = {"requestId": event["requestId"]}
        # The page may have closed in the meantime.
        with suppress(Exception):
            if allowed:
                await session.send("Fetch.continueRequest", answer)
            else:
                answer["errorReason"] = "BlockedByClient"
                await session.send("Fetch.failRequest", answer)

    async def _allows_paused(
        self, session: Any, page: Any, event: dict[str, Any]
    ) -> bool:
        is_navigation = _is_navigation(event)
        if not is_navigation and not self._everything:
            return True
        url = event["request"]["url"]
        frame = event["frameId"]
        owner = self._visits_by_page.get(self._pages_by_frame.get(frame, page))
        if owner:
            visits = [owner]
        elif frame in self._closed_by_frame:
            visits = [self._closed_by_frame[frame]]
        else:
            visits = await self._possible_owners(session, url, frame)
        kind = "document" if is_navigation else event["resourceType"].lower()
        is_main = is_navigation and frame in self._pages_by_frame
        return await self._allows(visits, url, kind, is_main=is_main)

    async def _possible_owners(self, session: Any, url: str, frame: str) -> list[Visit]:
        """Find the visits for a request from an inner frame, a popup or a worker."""
        # Playwright tells a page about the requests of its inner frames.
        asking = [visit for visit in self._page_visits() if visit.is_asking_for(url)]
        if asking:
            return asking

        # A popup belongs to the page that opened it. For anything else, this fails.
        with suppress(Exception):
            target = await session.send("Target.getTargetInfo", {"targetId": frame})
            opener = self._pages_by_frame[target["targetInfo"]["openerId"]]
            return [self._visits_by_page[opener]]

        # A worker may be any page's. The newest page comes first.
        visits = self._page_visits()
        visits.reverse()
        if not visits and self._latest:
            return [self._latest]
        return visits

    def _page_visits(self) -> list[Visit]:
        """Return the visits of the spider's open pages, the oldest page first."""
        visits = self._visits_by_page.values()
        return [visit for visit in visits if not visit.is_robots_fetch]

    def _note_document(self, event: dict[str, Any]) -> None:
        """This is the only sign of a document that Chromium had fetched in advance."""
        frame = event["frame"]
        page = self._pages_by_frame.get(frame["id"])
        visit = self._visits_by_page.get(page)
        if visit:
            visit.note_navigation(frame["url"], stopped=False)

    # The verdict, for a request that was stopped in either way.

    async def _allows(
        self, visits: list[Visit], url: str, kind: str, *, is_main: bool
    ) -> bool:
        if not visits:
            # With the guard off, the request may be from one of the spider's pages.
            # Otherwise the spider has had no page yet, so it is from a page that came
            # instead of a robots.txt.
            return not self._watches_spider
        if is_main:
            visits[0].note_navigation(url, stopped=True)
        if visits[0].is_robots_fetch:
            return visits[0].began_at(url)
        if _is_allowed_already(visits, url):
            return True
        try:
            await self._judge(visits, url, is_main, kind)
        except Exception as error:
            for visit in visits:
                visit.refuse(url, error)
            return False
        for visit in visits:
            visit.allow(url)
        return True


def _is_navigation(event: dict[str, Any]) -> bool:
    if event["resourceType"] == "Document":
        return True
    # Chromium sends this header only with a navigation, whatever type it reports.
    names = [name.lower() for name in event["request"]["headers"]]
    return "upgrade-insecure-requests" in names


def _is_allowed_already(visits: list[Visit], url: str) -> bool:
    """Among several possible owners, only one that is asking for the URL counts."""
    if len(visits) == 1:
        return url in visits[0].allowed
    return any(url in visit.allowed and visit.is_asking_for(url) for visit in visits)
