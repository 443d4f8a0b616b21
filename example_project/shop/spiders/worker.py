from time import monotonic
from typing import Any

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import DontCloseSpider

from .plain import PlainSpider


class WorkerSpider(PlainSpider):
    """One of several workers on one queue. Run each with SCRAPY_PROJECT=workers.

    A worker stays for a while when the queue is empty, since the others may fill it.
    """

    name = "worker"
    # It stays for this many seconds. The option "-a linger=..." gives a string too.
    linger = "10"

    @classmethod
    def from_crawler(
        cls, crawler: Crawler, *args: Any, **kwargs: Any
    ) -> "WorkerSpider":
        spider = super().from_crawler(crawler, *args, **kwargs)
        spider.note_work()
        crawler.signals.connect(spider.note_work, signals.response_received)
        crawler.signals.connect(spider.stay, signals.spider_idle)
        return spider

    def note_work(self) -> None:
        self.last_work = monotonic()

    def stay(self) -> None:
        if monotonic() < self.last_work + float(self.linger):
            raise DontCloseSpider
