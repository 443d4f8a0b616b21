"""The stats that count and list refusals."""

import json

from scrapy.statscollectors import StatsCollector

from ..protocol.verdict import Reason

_URLS = "robots_rfc/blocked_urls"
_ORIGINS = "robots_rfc/blocked_origins"
# Scrapy's own stat robotstxt/forbidden leaves these out, as robots.txt forbade nothing.
_NOT_FORBIDDEN = (Reason.nofollow, Reason.unreachable)


class BlockStats:
    """Owns the list of refused URLs and the counts by origin, each up to ``limit``."""

    def __init__(self, stats: StatsCollector, limit: int) -> None:
        self._stats = stats
        self._limit = limit
        self._urls: list[str] = []
        self._listed: set[str] = set()
        self._origins: dict[str, int] = {}
        self._is_published = False
        # Scrapy's own collector keeps the very list or dict that it is given, and so
        # sees every change. Any other collector has to be told of each one.
        self._sees_changes = type(stats).set_value is StatsCollector.set_value
        self._takes_only_text = False

    @property
    def has_room_for_urls(self) -> bool:
        return len(self._urls) < self._limit

    def count(self, origin: str, reason: Reason) -> None:
        if reason not in _NOT_FORBIDDEN:
            self._stats.inc_value("robotstxt/forbidden")
        self._stats.inc_value(f"robots_rfc/blocked/{reason.value}")
        if not self._is_published:
            self._is_published = True
            self._publish(_URLS, self._urls)
            self._publish(_ORIGINS, self._origins)
        if origin in self._origins or len(self._origins) < self._limit:
            self._origins[origin] = self._origins.get(origin, 0) + 1
            if not self._sees_changes:
                self._publish(_ORIGINS, self._origins)

    def list_url(self, url: str) -> None:
        """List the URL of a refusal that has been counted."""
        if self.has_room_for_urls and url not in self._listed:
            self._listed.add(url)
            self._urls.append(url)
            if not self._sees_changes:
                self._publish(_URLS, self._urls)

    def _publish(self, key: str, collection: object) -> None:
        if not self._takes_only_text:
            try:
                self._stats.set_value(key, collection)
            except Exception:
                # A collector that writes to a database, as scrapy-redis's does, may
                # take only numbers and text.
                self._takes_only_text = True
        if self._takes_only_text:
            self._stats.set_value(key, json.dumps(collection))
