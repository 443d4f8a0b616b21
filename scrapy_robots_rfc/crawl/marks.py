"""The meta keys with which we mark requests.

All but ``ROBOTS_FETCH`` travel through the scheduler's queues on disk and in Redis. So
they are part of what users store, and docs/dev/formats.md describes them.
"""

from scrapy import Request

# The request is our own, for a robots.txt. The value names its Download.
ROBOTS_FETCH = "_robots_rfc_download"
# A middleware has put the request in another's place. The value is the two URLs.
REWRITTEN = "_robots_rfc_rewritten"
# The meta keys that middlewares added when they did so.
ADDED_KEYS = "_robots_rfc_added"
# The request has ``dont_filter`` only for its way back through the scheduler.
REFILTER = "_robots_rfc_refilter"
# The priority and the download slot that it gets back when it leaves the scheduler.
OWN_QUEUE = "_robots_rfc_queue"
# A page's noimageai covers the request. The value is its URL, and the reservation.
RESERVED_IMAGE = "_robots_rfc_image"
# RobotsSitemapSpider has made the request. ``spiders/trail.py`` has the value.
TRAIL = "_robots_rfc_sitemap"

# These two keys are Scrapy's own.
DONT_OBEY = "dont_obey_robotstxt"
SLOT = "download_slot"

LAST_PRIORITY = -1_000_000_000


def is_robots_fetch(request: Request) -> bool:
    return ROBOTS_FETCH in request.meta


def original_url(request: Request) -> str | None:
    """Return the URL that a rewritten request stands for.

    A redirect or a link that has only inherited the mark stands for no other URL.
    """
    mark = request.meta.get(REWRITTEN)
    if not mark or mark[0] != request.url:
        return None
    original: str = mark[1]
    return original


def put_last(request: Request) -> None:
    """Give the request the lowest priority, for its next stay in the scheduler only."""
    request.meta[OWN_QUEUE] = [request.priority, request.meta.get(SLOT)]
    request.priority = min(request.priority, 0) + LAST_PRIORITY
