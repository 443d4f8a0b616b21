"""Tells a lazy ``start()`` when to wait.

Such a spider gives start requests until ``engine.needs_backout()``. Requests that the queue skips do not fill the
downloader, so it would never stop. It has to run ahead of a slow site, or the next site's requests would not be seen,
but no further than requests may be held.
"""

from collections import Counter
from collections.abc import Sized

from scrapy import Request

from ..protocol.origins import Origin


class Backpressure:
    """Owns the count of the start requests that this run has queued."""

    def __init__(self, limit: int) -> None:
        self._limit = max(limit, 1)
        self.ignored: set[Origin] = set()  # sites that have been in trouble for a while
        self._by_origin: Counter[Origin | None] = Counter()
        self._total = 0
        self.ready: list[Sized] = []  # for each queue, what it may be able to give

    def count(self, request: Request, origin: Origin | None, step: int) -> None:
        if request.meta.get("is_start_request") and self._by_origin[origin] + step >= 0:
            self._total += step
            self._by_origin[origin] += step
            if not self._by_origin[origin]:
                del self._by_origin[origin]

    def applies(self) -> bool:
        if self._total < self._limit or any(self.ready):
            return False
        # Their requests would keep it from ever reaching a healthy site.
        return (
            self._total - sum(self._by_origin[origin] for origin in self.ignored)
            >= self._limit
        )
