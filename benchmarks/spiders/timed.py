"""A crawl of a list of URLs that begins when it is told to, as one of a pair."""

import gc
import sys
import time
from collections.abc import AsyncIterator

from scrapy import Request, Spider
from scrapy.http import Response

from . import print_result, run


class Timed(Spider):
    """Measures from its first request until it closes, so start-up is left out."""

    name = "timed"
    urls: list[str]
    pages = 0

    async def start(self) -> AsyncIterator[Request]:
        # Otherwise the garbage of start-up could cost just one crawl of the pair a
        # full collection.
        gc.collect()
        print("ready", flush=True)
        sys.stdin.readline()
        self.began = time.monotonic()
        self.began_cpu = time.process_time()
        for url in self.urls:
            yield Request(url)

    def parse(self, response: Response) -> None:
        self.pages += 1

    def closed(self, reason: str) -> None:
        seconds = time.monotonic() - self.began
        cpu = time.process_time() - self.began_cpu
        print_result({"pages": self.pages, "seconds": seconds, "cpu": cpu})


if __name__ == "__main__":
    run(Timed)
