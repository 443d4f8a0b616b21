"""Fetches robots.txt with the browser, without using up what scrapy-playwright rations for the spider's pages."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any
from uuid import uuid4

from scrapy import Request
from scrapy.http import Response, TextResponse
from scrapy.settings import BaseSettings

from ..crawl.headers import header_of
from ..crawl.tasks import run_on
from ..protocol.access import is_success
from .visit import Visit

_CONTEXT = "playwright_context"
# Where Windows-1252 differs from Latin-1.
_TO_LATIN_1 = {
    ord(char): byte
    for byte in range(128, 160)
    if (char := bytes([byte]).decode("cp1252", "ignore"))
}


class BrowserFetcher:
    """Owns the list of the browser contexts that the spider's pages have open."""

    def __init__(self, settings: BaseSettings) -> None:
        self._lasting = {"default", *settings.getdict("PLAYWRIGHT_CONTEXTS")}
        self._contexts: dict[str, tuple[Any, asyncio.AbstractEventLoop]] = {}

    def note_context(self, request: Request, context: Any) -> None:
        if (name := request.meta[_CONTEXT]) not in self._contexts:
            self._contexts[name] = context, asyncio.get_running_loop()
            context.once("close", lambda _: self._contexts.pop(name, None))

    async def fetch(
        self, request: Request, load: Callable[[Visit], Awaitable[Response | Request]]
    ) -> Response | Request:
        """The browser is stopped at a redirect, and fails at an error without a body. Both are answers."""
        visit, name = (
            Visit(request, only_first=True),
            request.meta.get(_CONTEXT, "default"),
        )
        kwargs = request.meta.get("playwright_context_kwargs") or {}
        # The spider closes such a context in a callback, which never runs if the request is forbidden.
        temporary = not (
            name in self._contexts or name in self._lasting or "user_data_dir" in kwargs
        )
        if temporary:
            request.meta[_CONTEXT] = f"robots.txt {uuid4().hex}"
        elif (
            name in self._contexts
        ):  # the pages that wait for this fetch may have taken all that there are to be had
            context, loop = self._contexts[name]
            request.meta["playwright_page"] = await run_on(loop, context.new_page())
        try:
            return _as_sent(await load(visit))
        except Exception:
            if not (answer := visit.first_response) or is_success(answer.status):
                raise
            headers = {
                header: value
                for header, value in answer.headers.items()
                if header != "content-encoding"
            }
            return Response(request.url, status=answer.status, headers=headers)
        finally:
            request.meta.pop("playwright_page", None)
            if temporary:
                request.meta[_CONTEXT] = name
                await visit.close(context_too=True)


def _as_sent(response: Response | Request) -> Response | Request:
    """A browser shows text without a charset as Windows-1252, and a robots.txt is UTF-8."""
    if (
        isinstance(response, TextResponse)
        and "charset" not in header_of(response.headers, b"Content-Type").lower()
    ):
        with suppress(UnicodeError):
            return response.replace(
                body=response.text.replace("&nbsp;", "\xa0")
                .translate(_TO_LATIN_1)
                .encode("latin-1")
            )
    return response
