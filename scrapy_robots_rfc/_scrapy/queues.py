"""The private parts of Scrapy's priority queues, on which ours is built."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from scrapy import Request
from scrapy.core.scheduler import Scheduler
from scrapy.crawler import Crawler
from scrapy.pqueues import DownloaderAwarePriorityQueue, ScrapyPriorityQueue
from scrapy.utils.misc import load_object

# It gets a queue's name, and the priorities that the queue had when it was closed.
OpenQueue = Callable[[str, Iterable[int]], ScrapyPriorityQueue]


class DownloadSlots:
    """Tells a queue how busy the download slots are, as Scrapy tells its own."""

    def __init__(self, crawler: Crawler) -> None:
        self._downloader: Any = crawler.engine.downloader
        self.key: Callable[[Request], str] = self._downloader.get_slot_key

    def downloads(self, name: str) -> int:
        slot = self._downloader.slots.get(name)
        if slot is None:
            return 0
        return len(slot.active)


def queue_opener(queue: DownloaderAwarePriorityQueue) -> OpenQueue:
    """Return what opens one slot's queue, in the files that Scrapy would use."""
    return queue.pqfactory


def show_lengths(queue: Any, by_name: object) -> None:
    """Put our queues where monitoring code looks for the lengths of Scrapy's."""
    queue.pqueues = by_name


def next_priority(queue: ScrapyPriorityQueue) -> int:
    """Return the priority of the request that the queue would give next."""
    return -(queue.curprio or 0)


def folder_of(queue: ScrapyPriorityQueue) -> Path:
    return Path(queue.key)


def open_parts(queue: Any) -> int:
    """Count the inner queues that are open. On disk, each has a file or two."""
    return len(queue.queues) + len(queue._start_queues)


def replace_default_queue(crawler: Crawler, path: str) -> None:
    """Put the class at ``path`` in the place of Scrapy's default priority queue.

    The settings are frozen by the time a middleware is built, but the scheduler has
    not read them yet. A project's own scheduler or queue is left alone.
    """
    settings = crawler.settings
    name = "SCHEDULER_PRIORITY_QUEUE"
    if load_object(settings["SCHEDULER"]) is not Scheduler:
        return
    if load_object(settings[name]) is not DownloaderAwarePriorityQueue:
        return
    was_frozen = settings.frozen
    settings.frozen = False
    settings.set(name, path, settings.getpriority(name) or 0)
    settings.frozen = was_frozen
