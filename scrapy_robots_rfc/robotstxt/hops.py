"""Builds the requests of one fetch: the first, and one for each redirect.

Scrapy's redirect, retry and cookie middlewares are told to leave these requests alone.
So the redirects are counted as RFC 9309 asks, and no cookie gets into the crawl's jars.
"""

from typing import Any

from scrapy import Request
from scrapy.http import Response
from scrapy.http.cookies import CookieJar
from scrapy.http.request import NO_CALLBACK

from .._scrapy.meta import is_proxy_bound
from ..crawl.marks import DONT_OBEY
from ..protocol.access import MAX_REDIRECTS
from ..protocol.origins import Origin, origin_of
from ..reporting.text import without_credentials
from .cookies import add_cookies, from_jar
from .redirects import redirect_target
from .routes import Borrowed, Route, proxy_of

_PRIORITY = 1000
# Scrapy decompresses a body that someone else has left compressed in its HTTP cache, up
# to this many bytes. A request that is really sent has a limit of ours instead.
_CACHED_MAXSIZE = 16_000_000


class Hops:
    """Owns what one fetch carries from each hop to the next."""

    def __init__(
        self,
        url: str,
        origin: Origin,
        route: Route,
        timeout: float,
        *,
        cached: bool,
        is_replay: bool,
    ) -> None:
        self._origin = origin
        self._first_route = route
        self._timeout = timeout
        self._cached = cached
        self._is_replay = is_replay

        # These describe the present hop. At home, it is on the origin itself.
        self.url = url
        self.route = route
        self.at_home = True
        self._proxy = route.proxy

        # These describe the hops so far.
        self._visited: list[str] = []
        self._jar: CookieJar | None = None
        self._went_by_gateway = False
        self.first_sent: Request | None = None
        # The site has sent something, if only a redirect or an error.
        self.has_answered = False
        # The age of the oldest response that came from Scrapy's HTTP cache.
        self.cache_age: float | None = None

    def request(self) -> Request:
        """Return a new request for the present hop."""
        borrowed = self._borrowed()
        meta: dict[str, Any] = {
            **_copied(borrowed.meta),
            **self._proxy.meta,
            DONT_OBEY: True,
            "dont_redirect": True,
            "dont_retry": True,
            "dont_merge_cookies": True,
            "dont_cache": not self._may_use_http_cache(),
            "allow_offsite": True,
            "download_timeout": self._timeout,
            "download_maxsize": _CACHED_MAXSIZE,
            "download_warnsize": 0,
        }
        headers = {**self.route.user_agent, **borrowed.headers, **self._proxy.headers}
        request = Request(
            self.url,
            NO_CALLBACK,
            headers=headers,
            meta=meta,
            priority=_PRIORITY,
            dont_filter=True,
        )
        cookies = from_jar(self._jar, self.url)
        if self.at_home:
            cookies = [*self.route.cookies, *cookies]
        add_cookies(request, cookies)
        return request

    def note_answer(self) -> None:
        self.has_answered = True

    def note_cache_age(self, seconds: float) -> None:
        self.cache_age = max(self.cache_age or 0, seconds)

    def note_sent(self, request: Request) -> None:
        """``request`` is what the middlewares have made of the present hop."""
        self._went_by_gateway = False
        if request.url != self.url:
            self._went_by_gateway = origin_of(request.url) != origin_of(self.url)
        if not self._visited:
            self.first_sent = request

    def follow(self, response: Response, sent: Request) -> bool:
        """Move on to where ``response`` redirects. Return False if it does not.

        A URL that comes up again is no loop yet, since the site may have set a cookie.
        """
        url = redirect_target(self.url, sent.url, response)
        if url is None or len(self._visited) == MAX_REDIRECTS:
            return False
        try:
            url = Request(without_credentials(url)).url
            origin = origin_of(url)
        except ValueError:
            return False

        self._keep_cookies(response)
        self._keep_proxy(sent)
        self._visited.append(self.url)
        self.url = url
        self.at_home = origin == self._origin
        self.route = self._first_route
        if origin and origin.host != self._origin.host:
            # No middleware has agreed that another host may be asked, so the way there
            # leads through them.
            self.route = self._first_route._replace(direct=False)
        return True

    def _borrowed(self) -> Borrowed:
        route = self.route
        if self.at_home:
            return route.home
        if self._went_by_gateway:
            # A key that only looks like a login may be the one that picks the gateway.
            return Borrowed(route.without_login().home.meta, route.abroad.headers)
        return route.abroad

    def _may_use_http_cache(self) -> bool:
        if self._is_replay:
            return True
        # On a second visit, the cache would give the redirect that it has just stored.
        return self._cached and self.url not in self._visited

    def _keep_cookies(self, response: Response) -> None:
        if b"Set-Cookie" in response.headers:
            self._jar = self._jar or CookieJar()
            self._jar.extract_cookies(response, Request(self.url))

    def _keep_proxy(self, sent: Request) -> None:
        """As after a page's redirect, the proxy stays until a middleware picks another.

        The proxy's password stays only if Scrapy would then know to remove it.
        """
        meta, headers = proxy_of(sent, prepared=self._first_route.direct)
        if sent.meta.get("proxy") is not None and not is_proxy_bound(sent):
            headers = {}
        self._proxy = Borrowed(meta, headers)


def _copied(value: Any, depth: int = 3) -> Any:
    """Copy the dicts and lists in meta, since middlewares write to them.

    Other values may be live objects, which cannot be copied.
    """
    if depth and type(value) is dict:
        return {key: _copied(inner, depth - 1) for key, inner in value.items()}
    if type(value) is list:
        return list(value)
    return value
