"""Stops each request of a browser until it has been judged. All of this runs on Playwright's event loop.

Playwright's routing knows whose a request is, but sees no redirect. So Chromium is also asked directly, through its
DevTools protocol. A session with the whole browser sees popups, service workers and frames in other processes too.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from .visit import Visit

# Gets the visits that a URL may belong to, whether the page itself is going there, and the type of the resource in
# lower case. It raises to refuse.
Judge = Callable[[Sequence[Visit], str, bool, str], Awaitable[None]]

# A navigation that a service worker passes on arrives as one of the last two.
_MAY_BE_PAGES = ("Document", "XHR", "Fetch")
# Chromium fetches the pages that these rules name where no session can stop it.
_NO_SPECULATION = """new MutationObserver(() => {
    for (const script of [...document.scripts]) if (/speculationrules/i.test(script.type)) script.remove();
}).observe(document, {childList: true, subtree: true});"""


class Interceptor:
    """Owns the sessions with the browsers, and knows the visit of each open page."""

    def __init__(self, judge: Judge, *, everything: bool, shared: bool) -> None:
        self._judge = judge
        self._everything = everything  # else only navigations, of pages and of frames
        self._shared = shared  # the browser may have other people's pages
        self._sessions: dict[Any, asyncio.Future[None]] = {}  # by browser
        self._visits: dict[Any, Visit] = {}  # by page
        self._pages: dict[str, Any] = {}  # by the id of their main frame
        self._latest: list[Visit] = []  # stands in when no page of ours is open

    async def watch(self, visit: Visit) -> None:
        earlier, self._visits[visit.page] = self._visits.get(visit.page), visit
        self._latest = self._latest if visit.only_first else [visit]
        if earlier:
            earlier.end()
            return
        visit.page.once("close", self._forget)
        with suppress(Exception):  # only Chromium has the protocol
            await self._watch_chromium(visit.page)

    async def route(self, visit: Visit) -> None:
        """The last route of a page is asked first, so this is for after the user has added theirs."""

        async def handle(route: Any, asked: Any) -> None:
            matters = (
                visit.only_first or self._everything or asked.is_navigation_request()
            )
            is_main = visit.is_main(asked)
            allowed = not matters or await self._allows(
                [visit], asked.url, asked.resource_type, is_main=is_main
            )
            with suppress(Exception):  # the page has closed meanwhile
                await (route.fallback() if allowed else route.abort("blockedbyclient"))

        await visit.page.route("**", handle)

    async def _watch_chromium(self, page: Any) -> None:
        session = await page.context.new_cdp_session(page)
        session.on("Page.frameNavigated", self._note_document)
        _, _, target = await asyncio.gather(
            page.add_init_script(_NO_SPECULATION),
            session.send("Page.enable"),
            session.send("Target.getTargetInfo"),
        )
        self._pages[target["targetInfo"]["targetId"]] = page
        if self._shared or not (browser := page.context.browser):
            await self._intercept(session, page)
            return
        if browser not in self._sessions:
            self._sessions[browser] = asyncio.ensure_future(
                self._intercept_all(browser)
            )
            browser.once("disconnected", self._sessions.pop)
        await self._sessions[browser]

    async def _intercept_all(self, browser: Any) -> None:
        await self._intercept(await browser.new_browser_cdp_session(), None)

    async def _intercept(self, session: Any, page: Any) -> None:
        session.on("Fetch.requestPaused", partial(self._paused, session, page))
        patterns = (
            [{"urlPattern": "*"}]
            if self._everything
            else [{"resourceType": kind} for kind in _MAY_BE_PAGES]
        )
        await session.send("Fetch.enable", {"patterns": patterns})

    async def _paused(self, session: Any, page: Any, event: dict[str, Any]) -> None:
        url, headers, frame = (
            event["request"]["url"],
            event["request"]["headers"],
            event["frameId"],
        )
        is_page = event[
            "resourceType"
        ] == "Document" or "upgrade-insecure-requests" in map(str.lower, headers)
        allowed = True
        if is_page or self._everything:
            owner = self._visits.get(self._pages.get(frame, page))
            visits = [owner] if owner else await self._whose(session, url, frame)
            kind = "document" if is_page else event["resourceType"].lower()
            allowed = await self._allows(
                visits, url, kind, is_main=is_page and frame in self._pages
            )
        verb, reason = (
            ("continueRequest", {})
            if allowed
            else ("failRequest", {"errorReason": "BlockedByClient"})
        )
        with suppress(Exception):  # the page has closed meanwhile
            await session.send(
                f"Fetch.{verb}", {"requestId": event["requestId"], **reason}
            )

    async def _whose(self, session: Any, url: str, frame: str) -> list[Visit]:
        """For a request from an inner frame, a popup or a worker. The last may be any page's."""
        if asking := [
            visit
            for visit in self._visits.values()
            if visit.is_asking_for(url) and not visit.only_first
        ]:
            return asking
        with suppress(Exception):  # it is no popup of ours
            target = await session.send("Target.getTargetInfo", {"targetId": frame})
            return [self._visits[self._pages[target["targetInfo"]["openerId"]]]]
        return [
            visit for visit in reversed(self._visits.values()) if not visit.only_first
        ] or self._latest

    async def _allows(
        self, visits: list[Visit], url: str, kind: str, *, is_main: bool
    ) -> bool:
        if is_main:
            visits[0].note_navigation(url, stopped=True)
        if visits and visits[0].only_first:
            return visits[0].began_at(url)
        if any(
            url in visit.allowed
            for visit in visits
            if len(visits) == 1 or visit.is_asking_for(url)
        ):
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

    def _note_document(self, event: dict[str, Any]) -> None:
        """Of one that Chromium had fetched in advance, this is the only sign."""
        if visit := self._visits.get(self._pages.get(event["frame"]["id"])):
            visit.note_navigation(event["frame"]["url"], stopped=False)

    def _forget(self, page: Any) -> None:
        del self._visits[page]
        self._pages = {
            frame: other for frame, other in self._pages.items() if other is not page
        }
