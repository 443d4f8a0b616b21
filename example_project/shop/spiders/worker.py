from time import monotonic
from typing import Any

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import DontCloseSpider

from .plain import PlainSpider


class WorkerSpider(PlainSpider):
    """Run several with SCRAPY_PROJECT=workers. Each stays a while when the queue is empty, as others may fill it."""

    name = "worker"
    linger = "10"  # seconds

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
