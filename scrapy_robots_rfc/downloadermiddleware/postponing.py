"""How other middlewares hear that a request they have handled is not sent after all.

A middleware may lend something to each request, such as a session, and take it back in
``process_response`` or ``process_exception``. It would see neither for a request that
just went back to the scheduler. So that request first fails with ``Postponed``, which
passes every ``process_exception``. ``Delays.watch`` drops whatever the middlewares
make of that, and the request then goes back to the scheduler.
"""

from itertools import takewhile
from typing import Any

from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.utils.defer import ensure_awaitable

from ..throttle.clocks import TurnedBack
from ..throttle.request_state import RequestState, Requeue, StartOver
from .parts import Parts


class Postponed(IgnoreRequest):
    """The request has not failed. It will come through the middlewares again."""


class Postponing:
    """Turns the end of a wait into an error that the other middlewares can see."""

    def __init__(self, parts: Parts) -> None:
        self._active = parts.active
        self._scrapy = parts.context.scrapy
        self._has_listeners_ahead = False

    def start(self, ours: object) -> None:
        """Find out whether a middleware before ours wants to hear of errors."""
        ahead = takewhile(lambda other: other is not ours, self._scrapy.middlewares)
        for middleware in ahead:
            if hasattr(middleware, "process_exception"):
                self._has_listeners_ahead = True

    def postpone(self, page: RequestState, reason: Requeue | TurnedBack) -> Postponed:
        """Return the error to raise in place of ``reason``."""
        if isinstance(reason, Requeue):
            page.postponement = reason
        else:
            page.postponement = StartOver()
        return Postponed("The request must wait for its site, and is scheduled again")

    def around_process_request(self, request: Request, result: Any) -> Any:
        """A wait in our ``process_request`` concerns only the middlewares before it."""
        if self._has_listeners_ahead:
            page = self._active.get(request)
            if page:
                return self._await_or_postpone(page, result)
        return result

    async def _await_or_postpone(self, page: RequestState, result: Any) -> Any:
        try:
            return await ensure_awaitable(result)
        except Requeue as reason:
            raise self.postpone(page, reason) from None
