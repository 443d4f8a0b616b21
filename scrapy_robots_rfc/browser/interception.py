"""Stops each request of a browser until it has been judged. All of this runs on Playwright's event loop.

Playwright's routing sees no redirect, so Chromium is asked directly, through its DevTools protocol. A session with
the whole browser also sees popups, service workers and frames in other processes, but does not say whose they are.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from enum import Enum, auto
from functools import partial
from typing import Any

from scrapy import Request

# A navigation that a service worker passes on arrives as one of the last two.
_MAY_BE_PAGES = ("Document", "XHR", "Fetch")


class Role(Enum):
    """What a request of the browser is to its page."""

    FIRST = auto()  # the Scrapy request itself, which has been judged already
    NAVIGATION = auto()  # the page goes elsewhere
    PART = auto()


class Visit:
    """Owns what the browser has done for one Scrapy request. It lasts for as long as its page is that request's."""

    def __init__(self, request: Request, *, only_first: bool = False) -> None:
        self.request = request
        self.only_first = only_first  # nothing else is let through, not even a redirect
        self.page: Any = None
        self.loop: asyncio.AbstractEventLoop | None = None
        self.sees_redirects = False
        self.first_response: Any = None
        self.refused: dict[str, Exception] = {}  # by URL
        self.recorded: set[str] = set()
        self._asked: dict[Any, None] = {}  # Playwright's requests that have not been stopped yet, oldest first
        self.navigations: list[str] = []  # of the page itself, but for the first
        self._first: Any = None
        self._started = False  # and its first navigation has not been announced yet
        self._main_frame_id: str | None = None
        self._listeners: dict[str, Callable[[Any], None]] = {
            "request": self._note_request,
            "response": self._note_response,
            "requestfailed": self._forget,
            "requestfinished": self._forget,
        }

    @property
    def refusal(self) -> Exception | None:
        """Why a navigation of the page itself was stopped. Behind a service worker, it is announced only later."""
        return next((self.refused[url] for url in self.navigations if url in self.refused), None)

    def begin(self, page: Any) -> None:
        self.page, self.loop = page, asyncio.get_running_loop()
        for event, listener in self._listeners.items():
            page.on(event, listener)

    def end(self) -> None:
        for event, listener in self._listeners.items():
            self.page.remove_listener(event, listener)

    def start(self) -> None:
        """The next navigation is the Scrapy request itself."""
        self.navigations.clear()
        self._started = True

    def take(self, url: str) -> Any:
        """Playwright's request for ``url``, if this page has made one."""
        asked = next((asked for asked in self._asked if asked.url == url), None)
        self._forget(asked)
        return asked

    def role_of(self, asked: Any) -> Role:
        if asked is self._first:
            return Role.FIRST
        return Role.NAVIGATION if asked.is_navigation_request() and asked.frame is self.page.main_frame else Role.PART

    def role_in_frame(self, frame_id: str) -> Role:
        """For a request of this page that has not been announced yet."""
        if self._started and frame_id:
            self._main_frame_id = frame_id
            return Role.FIRST
        return Role.NAVIGATION if frame_id == self._main_frame_id else Role.PART

    def _note_request(self, asked: Any) -> None:
        self._asked[asked] = None
        if self.role_of(asked) is Role.NAVIGATION:
            if self._started:
                self._first, self._started = asked, False
            else:
                self.navigations.append(asked.url)

    def _note_response(self, response: Any) -> None:
        if response.request is self._first:
            self.first_response = response

    def _forget(self, asked: Any) -> None:
        self._asked.pop(asked, None)


# Gets the visits that a URL may belong to, and raises to refuse it.
Judge = Callable[[Sequence[Visit], str, Role], Awaitable[None]]


class Interceptor:
    """Owns the sessions with the browsers, and the visits under way."""

    def __init__(self, judge: Judge, *, everything: bool, shared: bool) -> None:
        self._judge = judge
        self._everything = everything  # else only navigations, of pages and of frames
        self._shared = shared  # the browser may have other people's pages
        self._sessions: dict[Any, asyncio.Future[None]] = {}  # by browser, or by page
        self._visits: dict[Any, Visit] = {}  # by page
        self._latest: list[Visit] = []  # stands in when no page of ours is open

    async def watch(self, visit: Visit, page: Any) -> bool:
        """False unless every request is seen, so that ``route`` is needed too."""
        if earlier := self._visits.get(page):
            earlier.end()
        else:
            page.once("close", lambda _: self._visits.pop(page, None))
        self._visits[page] = visit
        self._latest = self._latest if visit.only_first else [visit]
        visit.begin(page)
        browser = None if self._shared else page.context.browser
        if (owner := browser or page) not in self._sessions:
            self._sessions[owner] = asyncio.ensure_future(self._open_session(browser, page))
            owner.once("disconnected" if browser else "close", lambda _: self._sessions.pop(owner, None))
        with suppress(Exception):  # only Chromium has the protocol
            await self._sessions[owner]
            visit.sees_redirects = True
        return bool(browser) and visit.sees_redirects

    async def route(self, visit: Visit) -> None:
        """The last route of a page is asked first, so this is for after the user has added theirs."""

        async def handle(route: Any, asked: Any) -> None:
            matters = visit.only_first or self._everything or asked.is_navigation_request()
            allowed = not matters or await self._allows([visit], asked.url, visit.role_of(asked))
            with suppress(Exception):  # the page has closed meanwhile
                await (route.fallback() if allowed else route.abort("blockedbyclient"))

        await visit.page.route("**", handle)

    async def _open_session(self, browser: Any, page: Any) -> None:
        session = await (browser.new_browser_cdp_session() if browser else page.context.new_cdp_session(page))
        session.on("Fetch.requestPaused", partial(self._paused, session, None if browser else page))
        patterns = [{"urlPattern": "*"}] if self._everything else [{"resourceType": kind} for kind in _MAY_BE_PAGES]
        await session.send("Fetch.enable", {"patterns": patterns})

    async def _paused(self, session: Any, page: Any, event: dict[str, Any]) -> None:
        url, headers = event["request"]["url"], event["request"]["headers"]
        is_page = event["resourceType"] == "Document" or "upgrade-insecure-requests" in map(str.lower, headers)
        allowed = True
        if is_page or self._everything:
            visits, role = self._whose(url, page, event["frameId"] if is_page else "")
            allowed = await self._allows(visits, url, role)
        verb, reason = ("continueRequest", {}) if allowed else ("failRequest", {"errorReason": "BlockedByClient"})
        with suppress(Exception):  # the page has closed meanwhile
            await session.send(f"Fetch.{verb}", {"requestId": event["requestId"], **reason})

    def _whose(self, url: str, page: Any, frame_id: str) -> tuple[list[Visit], Role]:
        """The browser's session stops a request after its page has announced it, and a page's session before."""
        if visit := self._visits.get(page):
            return [visit], visit.role_in_frame(frame_id)
        for visit in self._visits.values():
            if asked := visit.take(url):
                return [visit], visit.role_of(asked)
        # It is from a popup or a worker, which may be any page's.
        return [visit for visit in reversed(self._visits.values()) if not visit.only_first] or self._latest, Role.PART

    async def _allows(self, visits: list[Visit], url: str, role: Role) -> bool:
        if role is Role.FIRST:
            return True
        if any(visit.only_first for visit in visits):
            return False
        try:
            await self._judge(visits, url, role)
        except Exception as error:
            for visit in visits:
                visit.refused[url] = error
                visit.navigations += [url] if role is Role.NAVIGATION else []
            return False
        return True
