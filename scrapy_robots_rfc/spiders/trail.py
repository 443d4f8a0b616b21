"""The mark that says how the sitemap spider came to make a request.

It travels through the scheduler's queues on disk and in Redis, so it is part of what
users store. It is kept as a list of plain values, of which the first is the version.
"""

from typing import NamedTuple

from scrapy import Request

from ..protocol.origins import origin_of

TRAIL = "_robots_rfc_sitemap"
_VERSION = 1


class Trail(NamedTuple):
    # The origin of the start URL whose pages are looked for.
    site: str
    # The URL that was asked for, before any redirect.
    url: str
    # The sitemap that no index lists, and the number of indexes from it to ``url``.
    root: str
    depth: int = 0

    def to(self, url: str) -> "Trail":
        """Return the trail of a sitemap that this one lists."""
        return self._replace(url=url, depth=self.depth + 1)

    def as_mark(self) -> list[object]:
        return [_VERSION, *self]


def trail_of(request: Request) -> Trail:
    """A request without the mark stands for a sitemap that the user has named."""
    mark = request.meta.get(TRAIL)
    if mark and mark[0] == _VERSION:
        return Trail(*mark[1:])
    return named_by_user(request.meta.get("redirect_urls", [request.url])[0])


def named_by_user(url: str) -> Trail:
    return Trail(site_of(url), url, root=url)


def site_of(url: str) -> str:
    """Return the name of the URL's origin, or "" if it has none."""
    try:
        origin = origin_of(url)
    except ValueError:
        return ""
    return origin.name if origin else ""
