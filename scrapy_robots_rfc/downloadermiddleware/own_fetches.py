"""The way of our own requests for robots.txt through the downloader.

They get no verdict, and no RequestState. They do keep to their host's Crawl-delay and
back-off, and get the host's turn ahead of every page.
"""

import math
from collections.abc import Awaitable
from functools import partial

from scrapy import Request
from scrapy.http import Response

from .._scrapy.internals import Chain, Send
from ..protocol.origins import Origin, origin_of
from ..robotstxt.download import Download, awaited_download
from ..robotstxt.site import unasked
from ..throttle.clocks import Turn
from .outside_fetches import OutsideFetches
from .parts import Parts


class OwnFetches:
    """Takes a fetch of robots.txt through the steps that RequestFlow has for a page."""

    def __init__(self, parts: Parts, outside_fetches: OutsideFetches) -> None:
        self._parts = parts
        self._back_off = parts.back_off
        self._context = parts.context
        self._outside_fetches = outside_fetches
        self._pacer = parts.pacer

    async def download(
        self, chain: Chain, send: Send, request: Request
    ) -> Response | Request:
        """Wait for the host's pause and for its turn, and then run the middlewares."""
        download = awaited_download(request)
        turn = Turn(math.inf)
        # A page that a browser is loading has the host's turn, and waits for this file.
        origin = None if download.route.in_browser else origin_of(download.url)
        send_in_turn = partial(self._send, download, turn, origin, send)
        with self._parts.active.fetching_robots_txt():
            try:
                await self._back_off.before_robots_txt(download.url, download.wait)
                if origin and self._needs_turn(turn, origin, request):
                    await self._pacer.wait_for_turn(turn, origin, download.wait)
                middlewares = download.through(chain, send_in_turn, request)
                return await self._watch(turn, request, middlewares)
            finally:
                turn.release()

    async def hand_over(self, handler: Send, request: Request) -> Response | Request:
        """Download, but sit out any pause that began while the request was queued."""
        download = awaited_download(request)
        await self._back_off.before_robots_txt(download.url, download.wait)
        response = await download.hand_over(handler, request)
        self._parts.sites.fetcher.note_response(download.url, response)
        return response

    def _needs_turn(self, turn: Turn, origin: Origin, request: Request) -> bool:
        """Put the fetch on its host's clock, and return whether it must wait there."""
        context = self._context
        if context.config.own_rules.longest_delay:
            # The user's own delay holds for this fetch's retries and redirects already.
            self._parts.learn(unasked(origin), context.identity.agent(request))
        has_delay = self._pacer.join(turn, origin)
        return has_delay and not context.scrapy.in_http_cache(request)

    async def _watch(
        self, turn: Turn, request: Request, middlewares: Awaitable[Response | Request]
    ) -> Response | Request:
        """Run the middlewares, one of which may fetch the file by itself."""
        try:
            outcome = await middlewares
        except Exception as error:
            self._outside_fetches.end_turn(turn, request, error)
            raise
        self._outside_fetches.end_turn(turn, request, outcome)
        return outcome

    async def _send(
        self,
        download: Download,
        turn: Turn,
        origin: Origin | None,
        send: Send,
        request: Request,
    ) -> Response | Request:
        """Make sure of the host's turn, and hand the request to its download slot."""
        send = self._parts.browser.around(send, request)
        # A middleware may have pointed the request at a gateway.
        gateway = origin_of(request.url)
        was_sent = False
        try:
            await self._pacer.begin_download(turn, origin, gateway, download.wait)
            was_sent = True
            return await download.send(send, request)
        finally:
            self._pacer.end_download(turn, was_sent=was_sent)
