"""Reads one sitemap, and stops when the scheduler has all of its pages."""

import time
from collections.abc import Iterator

from scrapy import Request
from scrapy.http import Response
from scrapy.utils.defer import deferred_from_coro

from scrapy_robots_rfc import RobotsSitemapSpider

from . import print_result, run
from .memory import peak_mb


class Measured:
    """A mixin for either sitemap spider."""

    name = "sitemap"
    # Without this, the requests are only made, which shows the reader's own cost.
    schedules: bool

    def _parse_sitemap(self, response: Response) -> Iterator[Request]:
        # A paused engine fetches none of the pages.
        self.crawler.engine.pause()
        cpu_before = time.process_time()
        pages = 0
        for request in super()._parse_sitemap(response):
            pages += 1
            if self.schedules:
                yield request
        cpu = time.process_time() - cpu_before
        print_result({"pages": pages, "cpu": cpu, "peak": peak_mb()})
        deferred_from_coro(self.crawler.stop_async())


class Ours(Measured, RobotsSitemapSpider):
    pass


if __name__ == "__main__":
    run(Ours)
