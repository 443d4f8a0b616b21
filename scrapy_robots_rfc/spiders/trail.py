"""The sitemap spider's own requests, and the mark that says how it came to make them.

They travel through the scheduler's queues on disk and in Redis, so they are part of
what users store. Those queues have the path of ``SitemapRequest``, so it must not move.
The mark is a list of plain values, of which the first is the version.
"""

from typing import NamedTuple

from scrapy import Request

from ..crawl.marks import TRAIL
from ..protocol.origins import origin_of

_VERSION = 1


class SitemapRequest(Request):
    """A request whose redirects the duplicate filter does not see.

    Sites redirect a missing sitemap to their home page. The filter would then drop that
    page when a sitemap lists it, or else drop the redirect, of which we would not hear.
    """

    @property
    def dont_filter(self) -> bool:
        return self._dont_filter or "redirect_urls" in self.meta

    @dont_filter.setter
    def dont_filter(self, value: bool) -> None:
        self._dont_filter = value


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
