"""The spider of a soak, for ``scrapy runspider``. It follows every link, and has a pipeline fetch the files."""

import json
import os
import signal
import uuid
import zlib
from pathlib import Path

import scrapy
from scrapy.exceptions import CloseSpider
from scrapy.http.request import NO_CALLBACK
from scrapy.pqueues import DownloaderAwarePriorityQueue
from scrapy.utils.defer import deferred_from_coro

from scrapy_robots_rfc.signals import request_blocked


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
        crawler.signals.connect(spider.note_file, request_blocked)
        crawler.signals.connect(
            spider.note_retry_after, scrapy.signals.response_downloaded
        )
        return spider

    def stamp(self, request):
        """This comes after all middlewares, so a stamp that arrives twice was sent again by the HTTP client."""
        request.headers["X-Download"] = uuid.uuid4().hex

    async def start(self):
        for url in Path("starts.txt").read_text().split():
            yield self.request(url)

    def request(self, url):
        return scrapy.Request(
            url,
            errback=self.failed,
            priority=zlib.crc32(url.rpartition("/")[2].encode()) % 3,
        )

    def failed(self, failure):
        self.logger.info("%s failed: %r", failure.request.url, failure.value)
        is_other_queue = "OtherQueue" in self.settings["SCHEDULER_PRIORITY_QUEUE"]
        self.note_failure(
            failure.request, "other queue" if is_other_queue else "errback"
        )

    def note_retry_after(self, request, response):
        if b"Retry-After" in response.headers:
            with Path("heard.txt").open("a") as file:
                print(request.headers["X-Download"].decode(), file=file)

    def note_file(self, request, verdict):
        if request.callback is NO_CALLBACK and verdict.reason == "unreachable":
            self.note_failure(
                request, "stopping" if self.crawler.engine._slot.closing else "pipeline"
            )

    def note_failure(self, request, circumstances):
        with Path("failures.txt").open("a") as file:
            print(request.url, circumstances, file=file)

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
