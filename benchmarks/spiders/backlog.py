"""A crawl whose requests are all in the scheduler before the clock starts."""

import gc
import os
import time
from collections.abc import AsyncIterator
from typing import Any

from scrapy import Request, Spider
from scrapy.exceptions import CloseSpider
from scrapy.http import Response
from scrapy.utils.httpobj import urlparse_cached

from ..server import CRAWL_DELAYS
from . import print_result, run
from .memory import kept_kb, peak_mb


class Backlog(Spider):
    name = "backlog"
    # Each entry has a site's URL with {} for its number, how many such sites there
    # are, and the pages of each.
    queued: list[tuple[str, int, int]] = []
    # Each request carries so much in its meta.
    meta_bytes = 0
    # The crawl stops after so many pages, or once so many sites have had a page. Sites
    # with a delay do not count.
    enough_pages = 0
    enough_sites = 0
    # If this is set, the spider times so many pops from the scheduler and downloads
    # nothing.
    pops = 0

    async def start(self) -> AsyncIterator[Any]:
        self.result: dict[str, float] = {"pages": 0}
        self.sites_seen: set[str] = set()
        self.has_enough = False
        for pattern, sites, pages in self.queued:
            self.enqueue(pattern, sites, pages)
        gc.collect()
        self.began = time.monotonic()
        self.began_cpu = time.process_time()
        if self.pops:
            self.time_pops()
        return
        # Scrapy needs this method to be a generator.
        yield

    def enqueue(self, pattern: str, sites: int, pages: int) -> None:
        for page in range(pages):
            for site in range(1, sites + 1):
                request = Request(f"{pattern.format(site)}/p/{page}")
                if self.meta_bytes:
                    request.meta["note"] = "x" * self.meta_bytes
                self.crawler.engine.crawl(request)

    def time_pops(self) -> None:
        """Print the time of a pop, and end the process before it downloads."""
        engine = self.crawler.engine
        engine.pause()
        for _ in range(self.pops):
            assert engine._slot.scheduler.next_request()
        cpu = time.process_time() - self.began_cpu
        print_result({"pop_us": cpu / self.pops * 1e6})
        os._exit(0)

    def parse(self, response: Response) -> None:
        host = urlparse_cached(response).hostname
        if self.has_enough or host in CRAWL_DELAYS:
            return
        self.result["pages"] += 1
        self.sites_seen.add(host)
        self.has_enough = (
            self.result["pages"] == self.enough_pages
            or len(self.sites_seen) == self.enough_sites
        )
        if self.has_enough:
            self.result["seconds"] = time.monotonic() - self.began
            self.result["cpu"] = time.process_time() - self.began_cpu
            raise CloseSpider

    def closed(self, reason: str) -> None:
        stats = self.crawler.stats
        self.result["fetches"] = stats.get_value("robotstxt/request_count", 0)
        # The peak is read first, since kept_kb() needs memory itself.
        self.result["peak_mb"] = peak_mb()
        self.result["kept_kb"] = kept_kb(self.crawler)
        print_result(self.result)


if __name__ == "__main__":
    run(Backlog)
