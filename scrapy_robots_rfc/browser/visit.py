"""What a browser has done for one Scrapy request."""

import asyncio
from collections.abc import Callable
from typing import Any
from urllib.parse import urldefrag

from scrapy import Request

from ..crawl.tasks import run_on


class Visit:
    """Owns the record of what one page has asked for, and of the verdicts.

    A spider can use a page for several Scrapy requests in turn. Each has its own visit,
    which lasts until the next begins. Here ``request`` is always Scrapy's, and
    ``browser_request`` is Playwright's.
    """

    def __init__(self, request: Request, *, is_robots_fetch: bool = False) -> None:
        self.request = request
        # A fetch of robots.txt may ask for its own URL, and not even follow a redirect.
        self.is_robots_fetch = is_robots_fetch
        # These are None until ``begin``.
        self.page: Any = None
        self.loop: asyncio.AbstractEventLoop | None = None

        self.first_response: Any = None
        # The headers of the document that the page has come to show.
        self.last_headers: dict[str, str] = {}

        self.allowed: set[str] = set()
        if not is_robots_fetch:
            # The middleware has judged this URL already.
            self.allowed.add(urldefrag(request.url).url)
        self.refused: dict[str, Exception] = {}
        # Where the page itself has set out to go, as opposed to its frames and parts.
        self._navigations: list[str] = []
        # The URLs that we have stopped for a verdict, or that failed for any reason.
        self._stopped: set[str] = set()
        self._under_way: set[Any] = set()
        self._listeners: dict[str, Callable[[Any], None]] = {
            "request": self._note_request,
            "response": self._note_response,
            "requestfailed": self._note_failure,
            "requestfinished": self._note_end,
        }

    @property
    def refusal(self) -> Exception | None:
        """Why a navigation of the page itself was refused, if one was."""
        for url in self._navigations:
            if url in self.refused:
                return self.refused[url]
        return None

    @property
    def unjudged(self) -> list[str]:
        """The URLs that the page went to without our being asked."""
        return [
            url
            for url in dict.fromkeys(self._navigations)
            if url not in self.allowed and url not in self._stopped
        ]

    def begin(self, page: Any) -> None:
        self.page = page
        self.loop = asyncio.get_running_loop()
        for event, listener in self._listeners.items():
            page.on(event, listener)

    def end(self) -> None:
        for event, listener in self._listeners.items():
            self.page.remove_listener(event, listener)

    async def close_page(self) -> None:
        if self.loop:
            await run_on(self.loop, self.page.close())

    async def close_context(self) -> None:
        if self.loop:
            await run_on(self.loop, self.page.context.close())

    def note_navigation(self, url: str, *, stopped: bool) -> None:
        """``stopped`` says that the navigation is waiting for our verdict."""
        self._navigations.append(url)
        if stopped:
            self._stopped.add(url)

    def allow(self, url: str) -> None:
        self.allowed.add(url)
        self.refused.pop(url, None)

    def refuse(self, url: str, error: Exception) -> None:
        self.refused[url] = error

    def began_at(self, url: str) -> bool:
        return self._navigations[:1] == [url]

    def is_asking_for(self, url: str) -> bool:
        if url in self.refused:
            return False
        return any(browser_request.url == url for browser_request in self._under_way)

    def is_main(self, browser_request: Any) -> bool:
        """Whether this is a navigation of the page itself."""
        if not browser_request.is_navigation_request():
            return False
        return browser_request.frame is self.page.main_frame

    def _note_request(self, browser_request: Any) -> None:
        self._under_way.add(browser_request)
        if self.is_main(browser_request):
            self.note_navigation(browser_request.url, stopped=False)

    def _note_response(self, response: Any) -> None:
        if self.first_response is None:
            self.first_response = response
        if self.is_main(response.request):
            self.last_headers = response.headers

    def _note_failure(self, browser_request: Any) -> None:
        self._stopped.add(browser_request.url)
        self._note_end(browser_request)

    def _note_end(self, browser_request: Any) -> None:
        self._under_way.discard(browser_request)
