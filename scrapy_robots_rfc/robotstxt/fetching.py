"""One try at an origin's robots.txt, through Scrapy's downloader: its redirects, its cookies and its result."""

import math
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from scrapy import Request, signals
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Headers, Response
from scrapy.http.cookies import CookieJar
from scrapy.http.request import NO_CALLBACK

from .._scrapy.internals import DownloadTimeout
from .._scrapy.meta import is_proxy_bound
from .._scrapy.wrappers import ignore_others_stops
from ..crawl.context import DONT_OBEY, CrawlContext
from ..crawl.headers import header_of, seconds_to_retry
from ..crawl.marks import is_robots_fetch
from ..crawl.waiters import Scope, Stopping
from ..protocol import access
from ..protocol.access import Answer, Outage
from ..protocol.compression import UndecodableBody
from ..protocol.encoding import LOOKAHEAD, charset_of, declared_charset
from ..protocol.origins import Origin, is_robots_url, origin_of
from ..reporting.text import excerpt, loggable, without_credentials, without_paths
from .cookies import add_cookies, from_jar
from .download import (
    DataLoss,
    Download,
    Filtered,
    MustEnd,
    Unannounced,
    download_of,
    is_outage,
    is_proxys_own,
)
from .redirects import redirect_target
from .routes import Parts, Route, proxy_of

_PRIORITY = 1000
_MAX_CAUSES = 5
_CACHED_MAXSIZE = (
    16_000_000  # Scrapy expands a body that someone else left compressed in its cache
)


class Fetched(NamedTuple):
    """How one try ended."""

    result: Answer | Outage
    cache_age: float | None  # None unless Scrapy's HTTP cache had a part in it
    sent: Request | None = None  # the first hop, unless a middleware answered it


class Hops:
    """Owns what one try carries from each redirect to the next: where it is, its cookies and its proxy."""

    def __init__(
        self,
        origin: Origin,
        route: Route,
        timeout: float,
        *,
        cached: bool,
        replay: bool,
    ) -> None:
        self.url = origin.robots_url
        self.cache_ages: list[float] = []
        self.answered = (
            False  # The site has sent something, if only a redirect or an error.
        )
        self._origin, self._route, self._timeout = origin, route, timeout
        self._cached, self._replay = cached, replay
        self._proxy = route.proxy
        self._visited: list[str] = []
        self._by_gateway = False
        self.first_sent: Request | None = None
        self._jar: CookieJar | None = None

    @property
    def route(self) -> Route:
        """No middleware has said that another host may be asked, so the way there leads through them."""
        origin = origin_of(self.url) if self._route.direct else None
        return (
            self._route._replace(direct=False)
            if origin and origin.host != self._origin.host
            else self._route
        )

    @property
    def at_home(self) -> bool:
        return origin_of(self.url) == self._origin

    def note_sent(self, request: Request) -> None:
        self._by_gateway = origin_of(request.url) != origin_of(self.url)
        if not self._visited:
            self.first_sent = request

    def request(self) -> Request:
        at_home = self.at_home
        own = self._route.home if at_home else self._route.abroad
        if (
            self._by_gateway and not at_home
        ):  # A key that looks like a login may be the one that picks the gateway.
            own = Parts(self._route.without_login().home.meta, own.headers)
        meta: dict[str, Any] = {
            **_copied(own.meta),
            **self._proxy.meta,
            DONT_OBEY: True,
            "dont_redirect": True,
            "dont_retry": True,
            "dont_merge_cookies": True,
            # The second time, the HTTP cache would give the redirect that it has just stored.
            "dont_cache": not (
                self._replay or (self._cached and self.url not in self._visited)
            ),
            "allow_offsite": True,
            "download_timeout": self._timeout,
            "download_maxsize": _CACHED_MAXSIZE,
            "download_warnsize": 0,
        }
        headers = {**self._route.user_agent, **own.headers, **self._proxy.headers}
        request = Request(
            self.url,
            NO_CALLBACK,
            headers=headers,
            meta=meta,
            priority=_PRIORITY,
            dont_filter=True,
        )
        add_cookies(
            request,
            [*(self._route.cookies if at_home else ()), *from_jar(self._jar, self.url)],
        )
        return request

    def follow(self, response: Response, sent: Request) -> bool:
        """Move on to where ``response`` redirects. A repeat is no loop, since the site may have set a cookie."""
        url = redirect_target(self.url, sent.url, response)
        if url is None or len(self._visited) == access.MAX_REDIRECTS:
            return False
        try:
            url = Request(without_credentials(url)).url
            origin_of(url)
        except ValueError:
            return False
        if b"Set-Cookie" in response.headers:
            self._jar = self._jar or CookieJar()
            self._jar.extract_cookies(response, Request(self.url))
        # As with a page's redirect: the proxy stays until a middleware picks another, and its password goes with it.
        meta, headers = proxy_of(sent, prepared=self._route.direct)
        self._proxy = Parts(
            meta,
            headers if is_proxy_bound(sent) or sent.meta.get("proxy") is None else {},
        )
        self._visited.append(self.url)
        self.url = url
        return True


class Fetcher:
    """Makes tries at robots.txt and counts them. It owns the list of the URLs that it is downloading."""

    def __init__(self, context: CrawlContext) -> None:
        self._crawler = crawler = context.crawler
        self._answered = context.answered
        self._limit = context.config.max_bytes + LOOKAHEAD
        page_timeout = crawler.settings.getfloat("DOWNLOAD_TIMEOUT") or math.inf
        self._new_download = partial(
            Download,
            limit=self._limit,
            page_timeout=page_timeout,
        )
        self._http_cache = crawler.settings.getbool("HTTPCACHE_ENABLED")
        self.replay = self._http_cache and crawler.settings.getbool(
            "HTTPCACHE_IGNORE_MISSING"
        )
        self._downloading: Counter[str] = Counter()
        crawler.signals.connect(_headers_received, signals.headers_received)
        crawler.signals.connect(_bytes_received, signals.bytes_received)
        ignore_others_stops(
            crawler, is_robots_fetch, (_headers_received, _bytes_received)
        )

    def waits_for(self, request: Request) -> bool:
        """Whether this looks like a download that a middleware makes for one of ours, to open a session, say."""
        if request.url not in self._downloading:
            return False
        return request.callback is NO_CALLBACK or (
            request.callback is None and is_robots_url(request.url)
        )

    async def fetch(
        self,
        origin: Origin,
        route: Route,
        scope: Scope,
        timeout: float,
        must_end: MustEnd,
        *,
        cached: bool,
    ) -> Fetched:
        """``cached`` lets Scrapy's HTTP cache answer."""
        stats = self._crawler.stats
        stats.inc_value("robotstxt/request_count")
        hops = Hops(origin, route, timeout, cached=cached, replay=self.replay)
        announce = origin.name not in self._answered.names
        new_download = partial(
            self._new_download, scope=scope, must_end=must_end, announce=announce
        )
        try:
            response, sent = await self._hop(hops, new_download)
            while hops.follow(response, sent):
                response, sent = await self._hop(hops, new_download)
        except Stopping:
            raise
        except Exception as error:
            if not isinstance(error, IgnoreRequest):
                stats.inc_value(f"robotstxt/exception_count/{type(error)}")
            filtered = isinstance(error, Filtered) and not route.direct
            outage = Outage(
                _cause(error),
                filtered=filtered,
                error=_harmless(error),
                final=_is_final(error),
            )
            return Fetched(outage, max(hops.cache_ages, default=None))
        finally:
            if hops.answered:
                self._answered.add(origin)
        stats.inc_value("robotstxt/response_count")
        stats.inc_value(f"robotstxt/response_status_count/{response.status}")
        result = self._result(hops.url.partition("?")[0], response)
        return Fetched(result, max(hops.cache_ages, default=None), hops.first_sent)

    def note_response(self, url: str, response: Response | Request) -> None:
        """Called right at the download handler. A stop may call off the fetch before its result is looked at."""
        origin = origin_of(url)
        if origin and isinstance(response, Response) and is_outage(response):
            self._answered.note_retry_after(origin, seconds_to_retry(response))

    async def _hop(
        self, hops: Hops, new_download: Callable[..., Download]
    ) -> tuple[Response, Request]:
        download = new_download(hops.request(), hops.route, at_home=hops.at_home)
        try:
            response = await self._download(download)
        except Exception as error:
            hops.answered = hops.answered or download.answered or download.began
            if self._http_cache and not (
                download.sent or isinstance(error, Filtered | DownloadTimeout)
            ):
                hops.cache_ages.append(math.inf)  # it may be a damaged entry
            if not download.began or isinstance(
                error, Stopping | DataLoss | UndecodableBody
            ):
                raise
            # A body that never ends hides its status, and matters only if it is the file.
            download = new_download(
                hops.request(), hops.route, at_home=hops.at_home, status_only=True
            )
            with suppress(Exception):
                if not access.is_success(
                    (response := await self._download(download)).status
                ):
                    return response, download.request
            raise
        hops.answered = hops.answered or not is_proxys_own(response)
        if download.sent:
            hops.note_sent(download.request)
        if "cached" in response.flags:
            stored_at = download.request.meta.get(
                "cache_timestamp"
            ) or access.timestamp_of(header_of(response.headers, b"Date"))
            hops.cache_ages.append(
                max(time.time() - stored_at, 0) if stored_at else math.inf
            )
        return response, download.request

    async def _download(self, download: Download) -> Response:
        self._downloading[download.url] += 1
        try:
            with download:
                return download.plain(
                    await self._crawler.engine.download_async(download.request)
                )
        except Unannounced as unannounced:
            return download.plain(unannounced.response)
        finally:
            self._downloading[download.url] -= 1
            if not self._downloading[download.url]:
                del self._downloading[download.url]

    def _result(self, url: str, response: Response) -> Answer | Outage:
        """``url`` is the one that we asked for. The response's own may be a gateway's, and a query may hold a key."""
        headers = response.headers
        if is_outage(response):
            return Outage(f"HTTP {response.status}", seconds_to_retry(response))
        body = response.body if access.is_success(response.status) else b""
        max_age = access.max_age_of(header_of(headers, b"Cache-Control"))
        charset = charset_of(
            body, declared_charset(header_of(headers, b"Content-Type"))
        )
        return Answer(
            url, response.status, body, len(body) >= self._limit, max_age, charset
        )


def _headers_received(headers: Headers, request: Request) -> None:
    if download := download_of(request):
        download.expect(headers)


def _bytes_received(data: bytes, request: Request) -> None:
    if download := download_of(request):
        download.receive(data)


def _copied(value: Any, depth: int = 3) -> Any:
    """Middlewares write to the dicts and lists in meta. Other values may be live objects, which cannot be copied."""
    if depth and type(value) is dict:
        return {key: _copied(inner, depth - 1) for key, inner in value.items()}
    return list(value) if type(value) is list else value


def _is_final(error: Exception) -> bool:
    """Whether an API's client has raised it for a request that the API will not take, such as Zyte's 451."""
    status = getattr(error, "status", None)
    return isinstance(status, int) and access.meaning_of(status) in (
        access.Meaning.REFUSED,
        access.Meaning.ABSENT,
    )


def _harmless(error: Exception) -> Exception:
    """It stays in the cache, where tracebacks would keep responses alive, and may be logged with all its causes."""
    if (text := _without_secrets(str(error))) != str(error):
        error.args = (text,)
        if str(error) != text:  # it makes its message from something else
            error = ConnectionError(f"{type(error).__name__}: {text}")
    link: BaseException = error.with_traceback(None)
    for _ in range(_MAX_CAUSES):
        cause = link.__cause__
        if cause is None or _without_secrets(str(cause)) != str(cause):
            break
        link.__context__, link = None, cause.with_traceback(None)
    link.__cause__ = link.__context__ = None
    return error


def _without_secrets(text: str) -> str:
    return without_paths(without_credentials(text))


def _cause(error: Exception) -> str:
    if isinstance(error, UndecodableBody):
        return excerpt(f"undecodable body: {error}")
    name = "" if isinstance(error, Filtered) else f"{type(error).__name__}: "
    return loggable(_without_secrets(f"{name}{error}".partition("\n")[0]).rstrip(": "))
