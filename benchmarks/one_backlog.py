"""Like ``one_crawl``, for a crawl whose requests are all in the scheduler before the clock starts."""

import gc
import json
import os
import time
from collections.abc import AsyncIterator
from typing import Any

from scrapy import Request, Spider, signals
from scrapy.exceptions import CloseSpider
from scrapy.http import Response

from .one_crawl import kept_kb, main, peak_mb

DELAYED = "http://127.3."


class Backlog(Spider):
    name = "backlog"
    queued: list[
        tuple[str, int, int]
    ] = []  # a pattern of sites, how many of them, and the pages of each
    meta_bytes = 0
    enough = 0  # pages of undelayed sites, after which it stops
    enough_sites = 0
    pops = 0  # if given: time this many, and download nothing

    async def start(self) -> AsyncIterator[Any]:
        self.result: dict[str, float] = {"pages": 0}
        self.sites: set[str] = set()
        self.crawler.signals.connect(self.measure, signals.spider_closed)
        for pattern, sites, pages in self.queued:
            for page in range(pages):
                for site in range(1, sites + 1):
                    meta = {"note": "x" * self.meta_bytes} if self.meta_bytes else {}
                    self.crawler.engine.crawl(
                        Request(f"{pattern.format(site)}/p/{page}", meta=meta)
                    )
        gc.collect()
        self.began, self.began_cpu = time.monotonic(), time.process_time()
        if self.pops:
            self.time_pops()
        return
        yield

    def time_pops(self) -> None:
        self.crawler.engine.pause()
        for _ in range(self.pops):
            assert self.crawler.engine._slot.scheduler.next_request()
        self.result["pop_us"] = (time.process_time() - self.began_cpu) / self.pops * 1e6
        self.measure()
        os._exit(0)

    def parse(self, response: Response) -> None:
        if response.url.startswith(DELAYED) or "cpu" in self.result:
            return
        self.result["pages"] += 1
        self.sites.add(response.url.split("/")[2])
        if self.result["pages"] == self.enough or len(self.sites) == self.enough_sites:
            self.result |= {
                "seconds": time.monotonic() - self.began,
                "cpu": time.process_time() - self.began_cpu,
            }
            raise CloseSpider

    def measure(self) -> None:
        stats = self.crawler.stats
        self.result |= {
            "peak_mb": peak_mb(),
            "fetches": stats.get_value("robotstxt/request_count", 0),
        }
        self.result |= {"kept_kb": 0 if self.pops else kept_kb(self.crawler)}
        print(json.dumps(self.result), flush=True)


if __name__ == "__main__":
    main(Backlog)
