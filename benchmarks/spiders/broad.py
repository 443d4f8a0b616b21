"""A crawl of many hosts that ends as soon as the healthy ones are done."""

import os
import time
from collections.abc import AsyncIterator

from scrapy import Request, Spider
from scrapy.http import Response
from scrapy.utils.asyncio import call_later

from . import print_result, run


class Broad(Spider):
    name = "broad"
    sites: list[str]
    pages_per_site: int
    # The crawl ends when it has so many pages, or after so many seconds.
    healthy_pages: int
    time_limit: float

    async def start(self) -> AsyncIterator[Request]:
        self.began = time.monotonic()
        self.pages = 0
        call_later(self.time_limit, self.end)
        for site in self.sites:
            for number in range(self.pages_per_site):
                yield Request(f"{site}/p/{number}")

    def parse(self, response: Response) -> None:
        self.pages += 1
        if self.pages == self.healthy_pages:
            self.end()

    def end(self) -> None:
        print_result({"pages": self.pages, "seconds": time.monotonic() - self.began})
        # A graceful stop would wait for the hosts that never answer.
        os._exit(0)


if __name__ == "__main__":
    run(Broad)
