"""The spider of a soak, for ``scrapy runspider``. It follows every link, and has a pipeline fetch the files."""

import json
import os
import signal
import uuid
import zlib
from pathlib import Path

import scrapy
from scrapy.exceptions import CloseSpider
from scrapy.pqueues import DownloaderAwarePriorityQueue
from scrapy.utils.defer import deferred_from_coro


class OtherQueue(DownloaderAwarePriorityQueue):
    """Ours does not take its place, and each must resume what the other has left."""


class Soak(scrapy.Spider):
    name = "soak"
    stop = ""  # the way in which it stops itself...
    after = "0"  # ...after this many pages
    pages = 0

    @classmethod
    def from_crawler(cls, crawler, **arguments):
        spider = super().from_crawler(crawler, **arguments)
        crawler.signals.connect(spider.stamp, scrapy.signals.request_reached_downloader)
        return spider

    def stamp(self, request):
        """This comes after all middlewares, so a stamp that arrives twice was sent again by the HTTP client."""
        request.headers["X-Download"] = uuid.uuid4().hex

    async def start(self):
        for url in Path("starts.txt").read_text().split():
            yield self.request(url)

    def request(self, url):
        return scrapy.Request(url, priority=zlib.crc32(url.rpartition("/")[2].encode()) % 3)

    def parse(self, response):
        links = json.loads(response.body)
        yield from (self.request(url) for url, is_file in links if not is_file)
        yield {"file_urls": [url for url, is_file in links if is_file]}
        self.pages += 1
        if self.pages == int(self.after):
            self.stop_now()

    def stop_now(self):
        if self.stop == "CloseSpider":
            raise CloseSpider
        if self.stop == "stop_async":
            deferred_from_coro(self.crawler.stop_async())
        elif self.stop.startswith("SIG"):
            os.kill(os.getpid(), getattr(signal, self.stop))
