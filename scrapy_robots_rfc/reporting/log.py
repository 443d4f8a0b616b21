"""Log lines, tagged with their spider."""

import logging
from collections import OrderedDict

from scrapy.crawler import Crawler

logger = logging.getLogger("scrapy_robots_rfc")

_MIN_MEMORY = 1000


class Log:
    """Owns the memory of what has been said once."""

    def __init__(self, crawler: Crawler, memory: int = 0) -> None:
        self._crawler = crawler
        self._memory = max(memory, _MIN_MEMORY)
        self._said: OrderedDict[tuple[str, str], None] = OrderedDict()

    def say(self, level: int, message: str, *args: object, exc_info: bool = False) -> None:
        logger.log(level, message, *args, exc_info=exc_info, extra={"spider": self._crawler.spider})

    def once(self, level: int, message: str, subject: str, *args: object) -> None:
        """Say it once for each ``subject``, which is also the message's first argument."""
        key = (message, subject)
        if key in self._said:
            self._said.move_to_end(key)
            return
        self._said[key] = None
        if len(self._said) > self._memory:
            self._said.popitem(last=False)
        self.say(level, message, subject, *args)
