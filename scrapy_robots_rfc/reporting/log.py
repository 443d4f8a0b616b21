"""Log lines, tagged with their spider."""

import logging
from collections import Counter, OrderedDict

from scrapy.crawler import Crawler

logger = logging.getLogger("scrapy_robots_rfc")

MAX_SITES = 20  # for each kind of line

_MIN_MEMORY = 1000


class Log:
    """Owns the memory of what has been said once, and the counts of the lines about sites."""

    def __init__(self, crawler: Crawler, memory: int = 0) -> None:
        self._crawler = crawler
        self._memory = max(memory, _MIN_MEMORY)
        self._said: OrderedDict[tuple[str, ...], None] = OrderedDict()
        self._sites: Counter[str] = Counter()

    def say(
        self, level: int, message: str, *args: object, exc_info: bool = False
    ) -> None:
        logger.log(
            level,
            message,
            *args,
            exc_info=exc_info,
            extra={"spider": self._crawler.spider},
        )

    def once(self, level: int, message: str, subject: str, *args: object) -> None:
        """Say it once for each ``subject``, which is also the message's first argument."""
        if self._is_new(message, subject):
            self.say(level, message, subject, *args)

    def of_site(
        self, level: int, topic: str, message: str, site: str, *args: object
    ) -> None:
        """Like ``once``, but only for the first sites. ``topic`` ends the sentence "So many sites ..."."""
        if self._is_new(topic, site):
            self._sites[topic] += 1
            if self._sites[topic] <= MAX_SITES:
                last = f"{'' if message.endswith('.') else '.'} Further such sites are only counted."
                self.say(
                    level,
                    message + last * (self._sites[topic] == MAX_SITES),
                    site,
                    *args,
                )

    def sums(self) -> list[str]:
        """For the topics that had more sites than lines."""
        return [
            f"{count:,} sites {topic}"
            for topic, count in self._sites.items()
            if count > MAX_SITES
        ]

    def _is_new(self, *key: str) -> bool:
        if key in self._said:
            self._said.move_to_end(key)
            return False
        self._said[key] = None
        if len(self._said) > self._memory:
            self._said.popitem(last=False)
        return True
