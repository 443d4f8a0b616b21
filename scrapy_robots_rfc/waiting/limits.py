"""How many requests may be left out of CONCURRENT_REQUESTS."""

from typing import NamedTuple

from ..crawl.context import CrawlContext

# What one worker holds of a queue that it shares with others, unless that queue skips the sites that must wait.
SHARED_PER_HOST = 2
SHARED_TIMES_CONCURRENCY = 4


class Limits(NamedTuple):
    """Requests that wait, in all and for one host, and slow downloads of robots.txt."""

    held: int
    held_per_host: int
    slow_fetches: int


def limits_of(context: CrawlContext, *, skipping_queue: bool) -> Limits:
    held = per_host = context.config.max_held
    if context.scrapy.shares_queue and not skipping_queue:
        concurrency = context.crawler.settings.getint("CONCURRENT_REQUESTS") or 16
        held, per_host = (
            min(held, SHARED_TIMES_CONCURRENCY * concurrency),
            SHARED_PER_HOST,
        )
    return Limits(held, per_host, context.uncounted_fetches)
