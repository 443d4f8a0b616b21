"""Runs the crawl that standard input describes, and prints what it cost as JSON."""

import gc
import json
import sys
import time
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from scrapy import Request, Spider, signals
from scrapy.core.downloader import Downloader
from scrapy.crawler import AsyncCrawlerProcess, Crawler
from scrapy.http import Response
from scrapy.pqueues import DownloaderAwarePriorityQueue
from scrapy.utils.asyncio import call_later
from scrapy.utils.defer import deferred_from_coro

from scrapy_robots_rfc import RobotsMiddleware

NOT_OURS = (
    Crawler,
    Downloader,
    DownloaderAwarePriorityQueue,
    Spider,
    type,
    ModuleType,
    FunctionType,
)


class Bench(Spider):
    name = "bench"
    sites: list[str]
    pages: int  # of each site, asked for at the start
    chain: tuple[str, int] | None = None  # a site whose pages each lead to the next
    idle_seconds: float = 0  # once all is queued: measure for this long, and stop

    async def start(self) -> AsyncIterator[Request]:
        self.result: dict[str, float] = {"pages": 0}
        self.began, self.began_cpu = time.monotonic(), time.process_time()
        self.crawler.signals.connect(self.measure, signals.spider_closed)
        for site in self.sites:
            for number in range(self.pages):
                yield Request(f"{site}/p/{number}", dont_filter=True)
        if self.chain:
            yield Request(
                f"{self.chain[0]}/", priority=-1, cb_kwargs={"left": self.chain[1] - 1}
            )
        if self.idle_seconds:
            self.settle(-1)

    def parse(self, response: Response, left: int = 0) -> Iterator[Request]:
        if not response.url.startswith(
            "http://127.2."
        ):  # the hanging sites do not count
            self.result["pages"] += 1
            self.result["seconds"] = time.monotonic() - self.began
        if left:
            yield response.follow(f"/{left}", priority=-1, cb_kwargs={"left": left - 1})

    def settle(self, dequeued_before: int) -> None:
        dequeued = self.crawler.stats.get_value("scheduler/dequeued", 0)
        if dequeued and dequeued == dequeued_before:
            call_later(self.idle_seconds, self.end_idling, time.process_time())
        else:
            call_later(1, self.settle, dequeued)

    def end_idling(self, cpu_before: float) -> None:
        self.result["idle_cpu"] = (time.process_time() - cpu_before) / self.idle_seconds
        self.result["held"] = self.crawler.stats.get_value("robots_rfc/held")
        deferred_from_coro(self.crawler.stop_async())

    def measure(self) -> None:
        self.result["cpu"] = time.process_time() - self.began_cpu
        self.result["kept_kb"] = kept_kb(self.crawler)
        print(json.dumps(self.result))


def peak_mb() -> float:
    return (
        int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
        * 1024
        / 1e6
    )


def kept_kb(crawler: Crawler) -> float:
    return reachable_bytes(crawler.get_downloader_middleware(RobotsMiddleware)) / 1024


def reachable_bytes(root: object) -> int:
    """Everything that the middleware refers to, short of Scrapy's own objects and of code."""
    seen: dict[int, Any] = {}
    pending = [root]
    while pending:
        item = pending.pop()
        is_loop = type(item).__module__.startswith("asyncio")
        if id(item) not in seen and not is_loop and not isinstance(item, NOT_OURS):
            seen[id(item)] = item
            pending += gc.get_referents(item)
            if isinstance(item, dict):
                pending += item  # the collector skips keys that are all strings
    return sum(map(sys.getsizeof, seen.values()))


def main(spider: type[Spider]) -> None:
    settings, arguments = json.load(sys.stdin)
    quiet = {
        "LOG_LEVEL": "ERROR",
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
    }
    process = AsyncCrawlerProcess(quiet | settings)
    process.crawl(spider, **arguments)
    process.start()


if __name__ == "__main__":
    main(Bench)
