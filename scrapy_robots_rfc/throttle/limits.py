"""How many requests may be left out of CONCURRENT_REQUESTS."""

from typing import NamedTuple

from ..crawl.context import CrawlContext

# A worker holds only a few requests of a queue that it shares with other workers. They
# could otherwise be left without work, and a worker that is killed loses what it holds.
SHARED_PER_HOST = 2
SHARED_TIMES_CONCURRENCY = 4


class Limits(NamedTuple):
    """The most requests that are held, and the most slow fetches of robots.txt."""

    held: int
    held_per_host: int
    slow_fetches: int


def limits_of(context: CrawlContext, *, has_our_queue: bool) -> Limits:
    """The limits are tighter only for a shared queue that is not one of ours."""
    max_held = context.config.max_held
    if has_our_queue or not context.queue_is_shared:
        return Limits(max_held, max_held, context.uncounted_fetches)
    concurrency = context.crawler.settings.getint("CONCURRENT_REQUESTS") or 16
    held = min(max_held, SHARED_TIMES_CONCURRENCY * concurrency)
    return Limits(held, SHARED_PER_HOST, context.uncounted_fetches)
