"""Measures the memory of the crawl in this process."""

import gc
import re
import sys
from pathlib import Path
from types import FunctionType, ModuleType

from scrapy import Spider
from scrapy.core.downloader import Downloader
from scrapy.crawler import Crawler
from scrapy.pqueues import DownloaderAwarePriorityQueue

from scrapy_robots_rfc import RobotsMiddleware

# The middleware refers to objects of these types, but they would exist without it.
NOT_OURS = (
    Crawler,
    Downloader,
    DownloaderAwarePriorityQueue,
    Spider,
    type,
    ModuleType,
    FunctionType,
)


def peak_mb() -> float:
    """The most memory that this process has had resident."""
    status = Path("/proc/self/status").read_text()
    kib = int(re.search(r"VmHWM:\s*(\d+)", status)[1])
    return kib * 1024 / 1e6


def kept_kb(crawler: Crawler) -> float:
    """The size of all that our middleware refers to, short of Scrapy and of code."""
    seen: dict[int, object] = {}
    pending = [crawler.get_downloader_middleware(RobotsMiddleware)]
    while pending:
        item = pending.pop()
        if id(item) in seen or not _is_ours(item):
            continue
        seen[id(item)] = item
        pending += gc.get_referents(item)
        if isinstance(item, dict):
            # The collector skips a dictionary's keys if they are all strings.
            pending += item.keys()
    return sum(map(sys.getsizeof, seen.values())) / 1024


def _is_ours(item: object) -> bool:
    if type(item).__module__.startswith("asyncio"):
        return False
    return not isinstance(item, NOT_OURS)
