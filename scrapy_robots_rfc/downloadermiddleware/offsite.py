"""Keeps the project's logins from the hosts that only a site's sitemaps lead to.

Scrapy adds DEFAULT_REQUEST_HEADERS to every request, and a project counts on
``allowed_domains`` to say where they go. RobotsSitemapSpider reads sitemaps outside
those domains, on any host that a site names.
"""

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.utils.httpobj import urlparse_cached
from scrapy.utils.python import to_unicode

from ..crawl.marks import TRAIL, is_robots_fetch, original_url
from ..crawl.offsite import is_offsite
from ..robotstxt.logins import is_sites_secret


class OffsiteLogins:
    """Owns the names of those hosts."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        defaults = crawler.settings.getdict("DEFAULT_REQUEST_HEADERS")
        self._headers = [name for name in defaults if _is_login(name)]
        self._hosts: set[str | None] = set()

    def note(self, request: Request) -> None:
        """Call this before the request's robots.txt is fetched."""
        # A gateway is the project's own, though it is outside allowed_domains.
        if not self._headers or TRAIL not in request.meta or original_url(request):
            return
        if is_offsite(self._crawler, request):
            self._hosts.add(urlparse_cached(request).hostname)

    def remove_from(self, request: Request) -> None:
        if not self._hosts or urlparse_cached(request).hostname not in self._hosts:
            return
        if TRAIL in request.meta or is_robots_fetch(request):
            for name in self._headers:
                request.headers.pop(name, None)


def _is_login(header: str | bytes) -> bool:
    name = to_unicode(header)
    return name.lower() == "cookie" or is_sites_secret(name)
