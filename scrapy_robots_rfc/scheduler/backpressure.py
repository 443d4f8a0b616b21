"""Tells a lazy ``start()`` when to wait.

Such a spider gives start requests until ``engine.needs_backout()`` is true. Requests
that our queue skips do not fill the downloader, so the spider would never stop. It has
to run ahead of a slow site, or the next site's requests would not be seen. So the
downloader is made to look full once ROBOTS_RFC_MAX_HELD start requests are skipped.
"""

from collections.abc import Sized

from scrapy import Request

from ..protocol.origins import Origin
from ..throttle.deferrals import Deferrals


class Backpressure:
    """Owns the count of the start requests that this run has in our queues."""

    def __init__(self, limit: int, deferrals: Deferrals) -> None:
        self._limit = max(limit, 1)
        self._deferrals = deferrals
        self._by_origin: dict[Origin | None, int] = {}
        self._total = 0
        # Each queue adds something here that is empty while it has nothing to give.
        self.ready: list[Sized] = []

    def count(self, request: Request, origin: Origin | None, step: int) -> None:
        """``step`` is +1 for a request that is queued, and -1 for one that is taken."""
        if not request.meta.get("is_start_request"):
            return
        count = self._by_origin.get(origin, 0) + step
        if count < 0:
            # An earlier run queued the request.
            return
        self._total += step
        if count:
            self._by_origin[origin] = count
        else:
            del self._by_origin[origin]

    def applies(self) -> bool:
        if self._total < self._limit or any(self.ready):
            return False
        # Sites that have long been in trouble do not count, or their requests would
        # keep the spider from ever reaching a healthy site.
        lingering = self._deferrals.lingering_origins()
        ignored = sum(self._by_origin.get(origin, 0) for origin in lingering)
        return self._total - ignored >= self._limit
