"""The spider of most tests, in the test's process or under ``scrapy runspider``."""

import json
import sys
import time
import traceback
from pathlib import Path

import scrapy
from scrapy.exceptions import CloseSpider
from scrapy.pqueues import DownloaderAwarePriorityQueue


class OtherQueue(DownloaderAwarePriorityQueue):
    """Scrapy's default queue under another name, so that ours does not replace it."""


class Follower(scrapy.Spider):
    """Follows every link, and notes how each request ended."""

    name = "follower"
    requests = ()  # URLs, or the arguments of a Request
    # Under ``runspider``, the spider reads requests.json and writes result.json here.
    folder = None

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.responses, self.failures = [], []
        if self.folder:
            self.requests = json.loads(Path(self.folder, "requests.json").read_text())

    async def start(self):
        for request in self.requests:
            yield self.request(
                **(request if isinstance(request, dict) else {"url": request})
            )

    def request(self, url, callback="parse", ballast=0, **kwargs):
        if ballast:
            kwargs["meta"] = {"ballast": "x" * ballast}
        return scrapy.Request(
            url, getattr(self, callback), errback=self.failed, **kwargs
        )

    def parse(self, response):
        self.responses.append(response)
        if response.body.startswith(b"<html>"):
            for href in response.xpath("//a/@href").getall():
                yield self.request(response.urljoin(href))

    def parse_and_close(self, response):
        self.responses.append(response)
        raise CloseSpider

    def parse_other(self, response, word):
        response.meta["word"] = word
        self.responses.append(response)

    def parse_busily(self, response):
        self.responses.append(response)
        end = time.monotonic() + 0.05
        # Unlike a sleep, this keeps other threads from the interpreter too.
        while time.monotonic() < end:
            pass

    def parse_files(self, response):
        yield {
            "file_urls": [
                response.urljoin(href) for href in response.xpath("//a/@href").getall()
            ]
        }

    def failed(self, failure):
        self.failures.append(failure)

    def closed(self, reason):
        if self.folder:
            result = {
                "responses": [response.url for response in self.responses],
                "failures": [
                    [failure.request.url, str(failure.value)]
                    for failure in self.failures
                ],
                "tracebacks": [
                    "".join(traceback.format_exception(failure.value))
                    for failure in self.failures
                ],
                "stats": self.crawler.stats.get_stats(),
                "reason": reason,
                "reactor": type(sys.modules.get("twisted.internet.reactor")).__name__,
                "peak_kb": _peak_kb(),
            }
            Path(self.folder, "result.json").write_text(json.dumps(result, default=str))


def _peak_kb():
    status = Path("/proc/self/status")  # getrusage would count the parent's memory too
    return (
        int(status.read_text().split("VmHWM:")[1].split()[0])
        if status.exists()
        else None
    )
