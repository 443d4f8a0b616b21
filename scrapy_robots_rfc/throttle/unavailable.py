"""Tells a host that is down from a host with a few broken pages.

Both answer a plain 503, which is one without Retry-After.
"""

from collections import OrderedDict

# So many broken pages are remembered.
_MAX_BROKEN = 10_000


class UnavailablePages:
    """Owns each host's *row*: the pages that have answered 503 since its last good one.

    When a row ends, its pages count as broken by themselves, and begin no new row.
    Scrapy puts their retries together at the end of the crawl, where they would
    otherwise look like an outage.
    """

    def __init__(self) -> None:
        self._rows: dict[str, set[str]] = {}
        self._broken: OrderedDict[str, None] = OrderedDict()

    def add(self, host: str, url: str) -> int:
        """Return the length of the host's row, or 0 for a page known to be broken."""
        if url in self._broken:
            return 0
        row = self._rows.setdefault(host, set())
        row.add(url)
        return len(row)

    def end_row(self, host: str) -> None:
        for url in self._rows.pop(host, ()):
            self._broken[url] = None
        while len(self._broken) > _MAX_BROKEN:
            self._broken.popitem(last=False)
