"""How other middlewares hear that a request which they have handled is not sent after all.

A middleware may lend something to each request, such as a session, and take it back in ``process_response`` or
``process_exception``. So such a request first passes ``process_exception`` with an IgnoreRequest. Whatever the
middlewares make of that is dropped, and the request then goes back to the scheduler.
"""

from collections.abc import Awaitable
from typing import Any, NoReturn

from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.utils.defer import ensure_awaitable

from .tickets import Requeue, Ticket


class Postponed(IgnoreRequest):
    """The request has not failed. It will come through the middlewares again."""


def withdraw(ticket: Ticket, requeue: Requeue) -> NoReturn:
    ticket.withdrawal = requeue
    raise Postponed(
        "The request must wait for its site, and is scheduled again"
    ) from None


async def withdrawing(ticket: Ticket, result: Any) -> Any:
    """Around the result of our ``process_request``."""
    try:
        return await ensure_awaitable(result)
    except Requeue as requeue:
        withdraw(ticket, requeue)


async def telling_middlewares(
    ticket: Ticket, chain: Awaitable[Response | Request]
) -> Response | Request:
    """Around all middlewares."""
    try:
        result = await chain
    except Exception:
        if not ticket.withdrawal:
            raise
    if ticket.withdrawal:
        raise ticket.withdrawal
    return result
