"""Fetches a robots.txt with the browser.

scrapy-playwright limits the number of browser contexts, and of pages in each. The
spider's pages need those, so a fetch of robots.txt must neither wait for one nor leave
one open.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple
from uuid import uuid4

from scrapy import Request
from scrapy.http import Response, TextResponse
from scrapy.settings import BaseSettings

from ..crawl.headers import header_of
from ..crawl.tasks import run_on
from ..protocol.access import is_success
from .visit import Visit

# Meta keys of scrapy-playwright.
_CONTEXT = "playwright_context"
_CONTEXT_KWARGS = "playwright_context_kwargs"
_PAGE = "playwright_page"


class _OpenContext(NamedTuple):
    context: Any
    loop: asyncio.AbstractEventLoop


class BrowserFetcher:
    """Owns the list of the browser contexts that the spider's pages have open."""

    def __init__(self, settings: BaseSettings) -> None:
        self._configured = {"default", *settings.getdict("PLAYWRIGHT_CONTEXTS")}
        self._open: dict[str, _OpenContext] = {}

    def note_context(self, request: Request, context: Any) -> None:
        """One of the spider's pages has been opened in ``context``."""
        name = request.meta[_CONTEXT]
        if name not in self._open:
            self._open[name] = _OpenContext(context, asyncio.get_running_loop())
            context.once("close", lambda _: self._open.pop(name, None))

    async def fetch(
        self, request: Request, load: Callable[[Visit], Awaitable[Response | Request]]
    ) -> Response | Request:
        visit = Visit(request, is_robots_fetch=True)
        name = request.meta.get(_CONTEXT, "default")
        is_temporary = self._needs_temporary_context(request, name)
        if is_temporary:
            request.meta[_CONTEXT] = f"robots.txt {uuid4().hex}"
        elif name in self._open:
            # The pages that wait for this fetch may be all that scrapy-playwright
            # allows. It does not count a page that we open ourselves.
            context, loop = self._open[name]
            request.meta[_PAGE] = await run_on(loop, context.new_page())
        try:
            return _as_sent(await load(visit))
        except Exception:
            # The load fails when we stop the browser at a redirect, and at an error
            # status without a body. The site has answered in both cases.
            answer = visit.first_response
            if not answer or is_success(answer.status):
                raise
            return _without_body(request.url, answer)
        finally:
            request.meta.pop(_PAGE, None)
            if is_temporary:
                request.meta[_CONTEXT] = name
                await visit.close_context()

    def _needs_temporary_context(self, request: Request, name: str) -> bool:
        """Whether the request names a context that we must not be the first to open.

        A spider that makes a context for one request closes it in the callback. That
        callback never runs if robots.txt forbids the request.
        """
        if name in self._open or name in self._configured:
            return False
        kwargs = request.meta.get(_CONTEXT_KWARGS) or {}
        return "user_data_dir" not in kwargs


def _without_body(url: str, answer: Any) -> Response:
    headers = dict(answer.headers)
    headers.pop("content-encoding", None)
    return Response(url, status=answer.status, headers=headers)


def _windows_1252_to_latin_1() -> dict[int, int]:
    """Return a table for ``str.translate``, for the bytes where the two differ."""
    table = {}
    for byte in range(128, 160):
        char = bytes([byte]).decode("cp1252", "ignore")
        if char:
            table[ord(char)] = byte
    return table


_TO_LATIN_1 = _windows_1252_to_latin_1()


def _as_sent(response: Response | Request) -> Response | Request:
    """Recover the bytes that the site sent.

    A browser decodes text without a charset as Windows-1252, but a robots.txt is UTF-8.
    """
    if not isinstance(response, TextResponse):
        return response
    if "charset" in header_of(response.headers, b"Content-Type").lower():
        return response
    try:
        text = response.text.replace("&nbsp;", "\xa0")
        body = text.translate(_TO_LATIN_1).encode("latin-1")
    except UnicodeError:
        # The browser has used some other encoding.
        return response
    return response.replace(body=body)
