"""Writes the log lines of a crawl, and keeps them from flooding the log."""

import logging
from collections import Counter, OrderedDict

from scrapy.crawler import Crawler

logger = logging.getLogger("scrapy_robots_rfc")

# Each kind of line is logged for so many sites. Further sites are only counted.
MAX_SITES = 20

_MIN_MEMORY = 1000


def debug_is_shown() -> bool:
    """Whether a DEBUG line would reach anyone. If not, it need not be put together.

    ``isEnabledFor`` alone does not tell, because Scrapy applies LOG_LEVEL to its
    handler, and lets the loggers pass everything.
    """
    if not logger.isEnabledFor(logging.DEBUG):
        return False
    # A filter can raise the level of a line.
    if logger.filters:
        return True
    current: logging.Logger | None = logger
    while current:
        for handler in current.handlers:
            if handler.level <= logging.DEBUG:
                return True
        if not current.propagate:
            break
        current = current.parent
    return False


class Log:
    """Owns the memory of what has been said, and the counts of lines about sites.

    ``memory`` is how many lines are remembered, so that they are not said again.
    """

    def __init__(self, crawler: Crawler, memory: int = 0) -> None:
        self._crawler = crawler
        self._memory = max(memory, _MIN_MEMORY)
        # The line that came up longest ago is first.
        self._said: OrderedDict[tuple[str, str], None] = OrderedDict()
        self._sites_by_topic: Counter[str] = Counter()

    def say(
        self, level: int, message: str, *args: object, exc_info: bool = False
    ) -> None:
        """Log a line, tagged with its spider as Scrapy's own lines are."""
        extra = {"spider": self._crawler.spider}
        logger.log(level, message, *args, exc_info=exc_info, extra=extra)

    def once(self, level: int, message: str, subject: str, *args: object) -> None:
        """Log the line once for each ``subject``, which is also its first argument."""
        if self._is_new(message, subject):
            self.say(level, message, subject, *args)

    def of_site(
        self, level: int, topic: str, message: str, site: str, *args: object
    ) -> None:
        """Like ``once``, but only for the first MAX_SITES sites of a topic.

        ``topic`` completes a sentence such as "35 sites ...", for the closing line.
        """
        if not self._is_new(topic, site):
            return
        self._sites_by_topic[topic] += 1
        count = self._sites_by_topic[topic]
        if count > MAX_SITES:
            return
        if count == MAX_SITES:
            message = message.removesuffix(".")
            message += ". Further such sites are only counted."
        self.say(level, message, site, *args)

    def sums(self) -> list[str]:
        """Return a phrase for each topic that had more sites than were logged."""
        return [
            f"{count:,} sites {topic}"
            for topic, count in self._sites_by_topic.items()
            if count > MAX_SITES
        ]

    def _is_new(self, kind: str, subject: str) -> bool:
        key = (kind, subject)
        if key in self._said:
            self._said.move_to_end(key)
            return False
        self._said[key] = None
        if len(self._said) > self._memory:
            self._said.popitem(last=False)
        return True
