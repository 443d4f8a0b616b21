"""``ROBOTS_RFC_RETRY_AFTER``: a page that says "too many" rests its whole host.

This runs right around the download handler. Any later, Scrapy would have begun the next download. Any earlier, the
requests that already wait in the host's download slot would go out during the rest, and each use up a retry.
"""

from logging import INFO
from time import time as unix_time

from scrapy import Request
from scrapy.http import Response

from ..crawl.context import CrawlContext
from ..crawl.internals import Send
from ..crawl.outcomes import header_of
from ..crawl.store import StoreClient
from ..protocol.access import retry_after_of, timestamp_of
from .clocks import Resting
from .pacer import Pacer
from .tickets import Tickets

_TOO_MANY, _UNAVAILABLE = 429, 503


class Rests:
    """Begins rests, and turns back the downloads that meet one. It owns nothing: a rest is on its host's clock."""

    def __init__(self, context: CrawlContext, tickets: Tickets, pacer: Pacer, store: StoreClient | None) -> None:
        self._context, self._tickets, self._pacer = context, tickets, pacer
        self._store = store if store and store.shared else None

    async def around_handler(self, download: Send, request: Request) -> Response | Request:
        ticket = self._tickets.get(request)
        if not (ticket and ticket.origin):
            return await download(request)
        host, limit = ticket.origin.host, self._context.config.max_crawl_delay
        clock = self._pacer.clock(host)
        if self._store and (left := await self._store.rest_left(host)):
            clock.rest(min(left, limit))
        if clock.resting:
            raise Resting
        response = await download(request)
        assert isinstance(response, Response)
        asked = _retry_after(response) if response.status in (_TOO_MANY, _UNAVAILABLE) else 0
        if not asked and response.status != _TOO_MANY:
            clock.forgive()
        elif seconds := min(asked or clock.next_pause(limit), limit):
            clock.rest(seconds)
            if self._store:
                self._store.rest(host, seconds)
            self._context.crawler.stats.inc_value("robots_rfc/rests")
            message = "%s answered HTTP %d, so it gets no request for %g s"
            self._context.log.of_site(INFO, "asked for a rest", message, host, response.status, round(seconds, 1))
        return response


def _retry_after(response: Response) -> float:
    """A date is by the site's own clock."""
    now = timestamp_of(header_of(response.headers, b"Date")) or unix_time()
    return retry_after_of(header_of(response.headers, b"Retry-After"), now)
