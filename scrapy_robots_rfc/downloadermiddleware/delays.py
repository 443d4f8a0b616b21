"""The step that keeps a request to its host's Crawl-delay and back-off."""

from collections.abc import Awaitable
from typing import NoReturn

from scrapy import Request
from scrapy.http import Response

from .._scrapy.internals import Send
from ..crawl.trouble import Trouble
from ..protocol.origins import Origin
from ..throttle.permit import Permit
from ..throttle.request_state import RequestState
from .outside_fetches import OutsideFetches
from .parts import Parts
from .rewrites import Target


class Delays:
    """Takes a request to the pacer and the back-off, at each point of its way."""

    def __init__(self, parts: Parts, outside_fetches: OutsideFetches) -> None:
        self._backs_off = parts.context.config.backs_off
        self._back_off = parts.back_off
        self._enforcer = parts.enforcer
        self._outside_fetches = outside_fetches
        self._pacer = parts.pacer
        self._scrapy = parts.context.scrapy

    async def wait(self, page: RequestState, target: Target, permit: Permit) -> bool:
        """Wait before the other middlewares. Return False if there was no need to."""
        origin = permit.origin
        if origin is None or not permit.is_judged:
            return False
        is_backing_off = self._back_off.concerns(origin)
        if is_backing_off:
            await self.wait_out_pause(page, target, origin)
        has_delay = self._pacer.join(page.turn, origin)
        # A request that the HTTP cache answers does not reach the host.
        if has_delay and not self._scrapy.in_http_cache(target.request):
            await self._pacer.wait_for_turn(page.turn, origin, page.wait)
            return True
        return is_backing_off

    async def watch(
        self, page: RequestState, middlewares: Awaitable[Response | Request]
    ) -> Response | Request:
        """Run the middlewares, and give up the host's turn when they are done.

        If the request was postponed, raise its Requeue in place of their outcome.
        """
        try:
            outcome = await middlewares
        except Exception as error:
            self._end_turn(page, error)
            raise
        self._end_turn(page, outcome)
        return outcome

    def send(
        self, page: RequestState, send: Send, request: Request
    ) -> Awaitable[Response | Request]:
        """Make sure of the host's turn, and hand the request to its download slot."""
        return page.download(self._pacer, send, request)

    def hand_over(
        self, page: RequestState, handler: Send, request: Request
    ) -> Awaitable[Response | Request]:
        """Download, or raise TurnedBack if the host has begun a pause meanwhile."""
        if self._backs_off and page.origin and page.permit:
            return self._back_off.download(page, page.origin, handler, request)
        return handler(request)

    async def wait_out_pause(
        self,
        page: RequestState,
        target: Target,
        origin: Origin,
        *,
        for_robots_txt: bool = False,
    ) -> None:
        """Wait for a host that has refused pages, or raise if it is given up."""
        if self._scrapy.in_http_cache(target.request):
            return
        trouble = await self._back_off.wait(page, origin, for_robots_txt=for_robots_txt)
        if trouble:
            self.give_up(page, target, origin, trouble, of_pages=True)

    def give_up(
        self,
        page: RequestState,
        target: Target,
        origin: Origin,
        trouble: Trouble,
        *,
        of_pages: bool,
    ) -> NoReturn:
        """Fail the request. ``of_pages`` is False if the trouble is with robots.txt."""
        page.note_refusal()
        request = target.request.replace(url=target.url)
        raise self._enforcer.give_up(request, origin, trouble, of_pages=of_pages)

    def _end_turn(
        self, page: RequestState, outcome: Response | Request | Exception
    ) -> None:
        # Whatever the middlewares have made of a postponed request is dropped.
        if page.postponement:
            raise page.postponement
        # The pacer has ended the turn of a request that it sent.
        if page.turn.clock:
            self._outside_fetches.end_turn(page.turn, page.request, outcome)
