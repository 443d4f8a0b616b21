"""What a browser has done for one Scrapy request."""

import asyncio
from collections.abc import Callable
from typing import Any
from urllib.parse import urldefrag

from scrapy import Request

from ..crawl.tasks import run_on


class Visit:
    """Owns the record of one page's requests. It lasts for as long as the page is that Scrapy request's."""

    def __init__(self, request: Request, *, only_first: bool = False) -> None:
        self.request = request
        self.only_first = only_first  # nothing else is let through, not even a redirect
        self.page: Any = None
        self.first_response: Any = None
        self.last_headers: dict[
            str, str
        ] = {}  # of the document that the page has come to show
        self._navigations: list[str] = []  # of the page itself
        self.allowed = set() if only_first else {urldefrag(request.url).url}
        self.refused: dict[str, Exception] = {}
        self._stopped: set[str] = (
            set()
        )  # for a verdict, which may still be to come, or by anything else
        self.loop: asyncio.AbstractEventLoop | None = None
        self._open: dict[Any, None] = {}  # Playwright's requests that have not ended
        self._listeners: dict[str, Callable[[Any], None]] = {
            "request": self._note_request,
            "response": self._note_response,
            "requestfailed": self._note_failure,
            "requestfinished": self._note_end,
        }

    @property
    def refusal(self) -> Exception | None:
        """Why a navigation of the page itself was stopped."""
        return next(
            (self.refused[url] for url in self._navigations if url in self.refused),
            None,
        )

    @property
    def unjudged(self) -> list[str]:
        """Where the page went without our being asked."""
        return [
            url
            for url in dict.fromkeys(self._navigations)
            if url not in self.allowed and url not in self._stopped
        ]

    def begin(self, page: Any) -> None:
        self.page, self.loop = page, asyncio.get_running_loop()
        for event, listener in self._listeners.items():
            page.on(event, listener)

    def end(self) -> None:
        for event, listener in self._listeners.items():
            self.page.remove_listener(event, listener)

    async def close(self, *, context_too: bool = False) -> None:
        if self.loop:
            await run_on(
                self.loop, (self.page.context if context_too else self.page).close()
            )

    def note_navigation(self, url: str, *, stopped: bool) -> None:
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
        return url not in self.refused and any(asked.url == url for asked in self._open)

    def is_main(self, asked: Any) -> bool:
        return (
            bool(asked.is_navigation_request()) and asked.frame is self.page.main_frame
        )

    def _note_request(self, asked: Any) -> None:
        self._open[asked] = None
        if self.is_main(asked):
            self.note_navigation(asked.url, stopped=False)

    def _note_response(self, response: Any) -> None:
        self.first_response = self.first_response or response
        if self.is_main(response.request):
            self.last_headers = response.headers

    def _note_failure(self, asked: Any) -> None:
        self._stopped.add(asked.url)
        self._note_end(asked)

    def _note_end(self, asked: Any) -> None:
        self._open.pop(asked, None)
