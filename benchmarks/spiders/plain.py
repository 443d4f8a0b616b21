"""A crawl of a few pages on each of some sites, timed until the last healthy page."""

import time
from collections.abc import AsyncIterator, Iterator

from scrapy import Request, Spider
from scrapy.http import Response
from scrapy.utils.asyncio import call_later
from scrapy.utils.defer import deferred_from_coro
from scrapy.utils.httpobj import urlparse_cached

from ..server import HANGING
from . import print_result, run
from .memory import kept_kb


class Plain(Spider):
    name = "plain"
    sites: list[str]
    # So many pages of each site are asked for at the start.
    pages: int
    # On this further site, each page leads to the next.
    chain_site = ""
    chain_length = 0
    # If this is set, the spider waits until no more requests leave the scheduler,
    # measures its CPU for so many seconds, and stops.
    idle_seconds: float = 0

    async def start(self) -> AsyncIterator[Request]:
        self.result: dict[str, float] = {"pages": 0}
        self.began = time.monotonic()
        for site in self.sites:
            for number in range(self.pages):
                yield Request(f"{site}/p/{number}", dont_filter=True)
        if self.chain_length:
            yield self.chain_link(self.chain_length - 1)
        if self.idle_seconds:
            self.wait_until_idle(dequeued_before=0)

    def chain_link(self, links_left: int) -> Request:
        """The low priority puts the chain behind the requests for the other sites."""
        url = f"{self.chain_site}/{links_left}"
        return Request(url, priority=-1, cb_kwargs={"links_left": links_left})

    def parse(self, response: Response, links_left: int = 0) -> Iterator[Request]:
        if urlparse_cached(response).hostname not in HANGING:
            self.result["pages"] += 1
            self.result["seconds"] = time.monotonic() - self.began
        if links_left:
            yield self.chain_link(links_left - 1)

    def wait_until_idle(self, dequeued_before: int) -> None:
        dequeued = self.crawler.stats.get_value("scheduler/dequeued", 0)
        if dequeued and dequeued == dequeued_before:
            call_later(self.idle_seconds, self.end_idling, time.process_time())
        else:
            call_later(1, self.wait_until_idle, dequeued)

    def end_idling(self, cpu_before: float) -> None:
        cpu = time.process_time() - cpu_before
        self.result["idle_cpu"] = cpu / self.idle_seconds
        self.result["held"] = self.crawler.stats.get_value("robots_rfc/held")
        deferred_from_coro(self.crawler.stop_async())

    def closed(self, reason: str) -> None:
        self.result["kept_kb"] = kept_kb(self.crawler)
        print_result(self.result)


if __name__ == "__main__":
    run(Plain)
