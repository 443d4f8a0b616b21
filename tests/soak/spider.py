"""The spider of a soak. It follows every link, and has a pipeline fetch the files."""

import json
import os
import signal
import uuid
import zlib
from pathlib import Path

import scrapy

# `scrapy runspider` imports this file from its folder, and not as part of a package.
from notes import Notes
from scrapy.exceptions import CloseSpider
from scrapy.http.request import NO_CALLBACK
from scrapy.pqueues import DownloaderAwarePriorityQueue
from scrapy.utils.defer import deferred_from_coro

from scrapy_robots_rfc.signals import request_blocked


class OtherQueue(DownloaderAwarePriorityQueue):
    """A project's own queue, which the add-on does not replace.

    This queue and ours must each resume a job that the other has left.
    """


class Soak(scrapy.Spider):
    name = "soak"
    # These two arguments say how the spider is to stop, and after how many pages.
    stop = ""
    after = "0"
    pages = 0
    notes = Notes(Path())

    @classmethod
    def from_crawler(cls, crawler, **arguments):
        spider = super().from_crawler(crawler, **arguments)
        connect = crawler.signals.connect
        connect(spider.label_download, scrapy.signals.request_reached_downloader)
        connect(spider.note_failed_file, request_blocked)
        connect(spider.note_retry_after, scrapy.signals.response_downloaded)
        return spider

    def label_download(self, request):
        """Give the request a unique header, after all middlewares have had it.

        So a header that reaches the server twice was sent again by the HTTP client.
        """
        request.headers["X-Download"] = uuid.uuid4().hex

    async def start(self):
        for url in self.notes.start_urls():
            yield self.request(url)

    def request(self, url):
        # Ports differ from soak to soak, so the priority comes from the page's name.
        name = url.rpartition("/")[2]
        priority = zlib.crc32(name.encode()) % 3
        return scrapy.Request(url, errback=self.failed, priority=priority)

    def failed(self, failure):
        url = failure.request.url
        self.logger.info("%s failed: %r", url, failure.value)
        if "OtherQueue" in self.settings["SCHEDULER_PRIORITY_QUEUE"]:
            self.notes.add_failure(url, "other queue")
        else:
            self.notes.add_failure(url, "errback")

    def note_retry_after(self, request, response):
        if b"Retry-After" in response.headers:
            self.notes.add_heard(request.headers["X-Download"].decode())

    def note_failed_file(self, request, verdict):
        """A pipeline's download has no errback of ours, so the signal must tell."""
        if request.callback is not NO_CALLBACK or verdict.reason != "unreachable":
            return
        if self.crawler.engine._slot.closing:
            self.notes.add_failure(request.url, "stopping")
        else:
            self.notes.add_failure(request.url, "pipeline")

    def parse(self, response):
        file_urls = []
        for url, is_file in json.loads(response.body):
            if is_file:
                file_urls.append(url)
            else:
                yield self.request(url)
        yield {"file_urls": file_urls}
        self.pages += 1
        if self.pages == int(self.after):
            self.stop_now()

    def stop_now(self):
        """The stops named CLOSESPIDER_* are settings, and need nothing here."""
        if self.stop == "CloseSpider":
            raise CloseSpider
        if self.stop == "stop_async":
            deferred_from_coro(self.crawler.stop_async())
        elif self.stop.startswith("SIG"):
            os.kill(os.getpid(), getattr(signal, self.stop))
