"""Shortens the package's own waits in a crawl that runs in another process."""

from scrapy_robots_rfc.robotstxt import connections


class Addon:
    def update_settings(self, settings):
        # With less, a healthy site on a busy machine would be taken for a silent one.
        connections.SILENT_FETCH = 3
        connections.SILENT_RETRY = 0.5
