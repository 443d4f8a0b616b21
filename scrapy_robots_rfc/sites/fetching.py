"""One try at an origin's robots.txt, through Scrapy's downloader."""

import math
import time
from typing import Any, NamedTuple

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest, StopDownload
from scrapy.http import Headers, Response
from scrapy.http.request import NO_CALLBACK

from ..crawl.context import DONT_OBEY
from ..crawl.identity import USER_AGENT
from ..crawl.internals import Send, cached_at, own_proxy
from ..crawl.runtime import Scope, Stopping, in_background
from ..protocol import access
from ..protocol.access import Answer, Outage
from ..protocol.compression import UndecodableBody, bytes_needed, codings_of, decompress
from ..protocol.encoding import LOOKAHEAD
from ..protocol.origins import Origin, web_url
from ..protocol.targets import escape
from ..reporting.text import excerpt, loggable, without_credentials

DOWNLOAD = "_robots_rfc_download"  # the meta key that marks our own requests

_PRIORITY = 1000
_CACHED_MAXSIZE = 16_000_000  # Scrapy expands a body that someone else left compressed in its cache


class Fetched(NamedTuple):
    """How one try ended."""

    result: Answer | Outage
    cache_age: float | None  # None unless Scrapy's HTTP cache had a part in it


class Download:
    """Owns the progress of one hop. It reads only what the size limit needs, and keeps outages from the HTTP cache."""

    def __init__(self, scope: Scope, max_bytes: int) -> None:
        self.scope = scope
        self.limit = max_bytes + LOOKAHEAD
        self.wanted = self.limit
        self.sent = False

    async def send(self, send: Send, request: Request) -> Response | Request:
        self.sent = True
        request.meta["download_maxsize"] = 0
        response = await self.scope.wait(in_background(send(request)))
        if not isinstance(response, Response):
            return response
        request.meta["dont_cache"] = access.is_outage(response.status)
        return self.plain(response)

    def expect(self, headers: Headers) -> None:
        self.wanted = bytes_needed(self.limit, _codings(headers))

    def receive(self, data: bytes) -> None:
        self.wanted -= len(data)
        if self.wanted <= 0:
            raise StopDownload(fail=False)

    def plain(self, response: Response) -> Response:
        """Decompress before Scrapy's own middleware can, since that one has no way to stop early."""
        if b"Content-Encoding" not in response.headers and len(response.body) <= self.limit:
            return response
        body = response.body if access.is_success(response.status) else b""
        body = decompress(body, _codings(response.headers), self.limit)
        response.headers.pop(b"Content-Encoding", None)
        response.headers.pop(b"Content-Length", None)
        return response.replace(body=body)


def download_of(request: Request) -> Download | None:
    """None unless this is our own request for a robots.txt."""
    return request.meta.get(DOWNLOAD)


class Fetcher:
    """Makes tries at robots.txt and counts them. It owns nothing that outlasts a try."""

    def __init__(self, crawler: Crawler, max_bytes: int) -> None:
        self._crawler = crawler
        self._max_bytes = max_bytes
        self._http_cache = crawler.settings.getbool("HTTPCACHE_ENABLED")
        crawler.signals.connect(_headers_received, signals.headers_received)
        crawler.signals.connect(_bytes_received, signals.bytes_received)

    async def fetch(self, origin: Origin, like: Request, scope: Scope, timeout: float, *, cached: bool) -> Fetched:
        """``like`` lends its proxy and User-Agent. ``cached`` lets Scrapy's HTTP cache answer."""
        stats = self._crawler.stats
        stats.inc_value("robotstxt/request_count")
        ages: list[float] = []
        try:
            response = await self._follow(_first_request(origin, like, timeout, cached=cached), scope, ages)
        except Stopping:
            raise
        except Exception as error:
            if not isinstance(error, IgnoreRequest):
                stats.inc_value(f"robotstxt/exception_count/{type(error)}")
            return Fetched(Outage(_cause(error)), max(ages, default=None))
        stats.inc_value("robotstxt/response_count")
        stats.inc_value(f"robotstxt/response_status_count/{response.status}")
        return Fetched(self._result(response), max(ages, default=None))

    async def _follow(self, request: Request, scope: Scope, ages: list[float]) -> Response:
        visited = {request.url}
        while True:
            response = await self._hop(request, scope, ages)
            url = _redirect_target(request, response)
            if url is None or len(visited) > access.MAX_REDIRECTS:
                return response
            try:
                request = request.replace(url=url)
            except ValueError:
                return response
            if request.url in visited:
                return response
            visited.add(request.url)

    async def _hop(self, template: Request, scope: Scope, ages: list[float]) -> Response:
        request = template.copy()  # middlewares write to it
        download = request.meta[DOWNLOAD] = Download(scope, self._max_bytes)
        try:
            response = await self._crawler.engine.download_async(request)
        except Exception:
            if self._http_cache and not download.sent:
                ages.append(math.inf)
            raise
        if "cached" in response.flags:
            stored_at = cached_at(request) or access.timestamp_of(_header(response.headers, b"Date"))
            ages.append(max(time.time() - stored_at, 0) if stored_at else math.inf)
        return download.plain(response)

    def _result(self, response: Response) -> Answer | Outage:
        headers = response.headers
        if access.is_outage(response.status):
            retry_after = access.retry_after_of(_header(headers, b"Retry-After"), time.time())
            return Outage(f"HTTP {response.status}", retry_after)
        body = response.body if access.is_success(response.status) else b""
        max_age = access.max_age_of(_header(headers, b"Cache-Control"))
        truncated = len(body) >= self._max_bytes + LOOKAHEAD
        return Answer(without_credentials(response.url), response.status, body, truncated, max_age)


def _headers_received(headers: Headers, request: Request) -> None:
    if download := download_of(request):
        download.expect(headers)


def _bytes_received(data: bytes, request: Request) -> None:
    if download := download_of(request):
        download.receive(data)


def _first_request(origin: Origin, like: Request, timeout: float, *, cached: bool) -> Request:
    meta: dict[str, Any] = {
        DONT_OBEY: True,
        "dont_redirect": True,
        "dont_retry": True,
        "dont_merge_cookies": True,
        "dont_cache": not cached,
        "allow_offsite": True,
        "download_timeout": timeout,
        "download_maxsize": _CACHED_MAXSIZE,
        "download_warnsize": 0,
        "download_fail_on_dataloss": True,
    }
    proxy_meta, proxy_headers = own_proxy(like)
    headers = {name: like.headers.getlist(name) for name in (USER_AGENT, *proxy_headers) if name in like.headers}
    return Request(origin.robots_url, NO_CALLBACK, headers=headers, meta=meta | proxy_meta, priority=_PRIORITY)


def _redirect_target(request: Request, response: Response) -> str | None:
    location = response.headers.get(b"Location") if response.status in access.REDIRECT_STATUSES else None
    if not location:
        return None
    try:
        return web_url(request.url, location.decode())
    except UnicodeDecodeError:
        return web_url(request.url, escape(location.decode("latin-1")))


def _header(headers: Headers, name: bytes) -> str:
    return b",".join(headers.getlist(name)).decode("latin-1") if name in headers else ""


def _codings(headers: Headers) -> list[str]:
    return codings_of(_header(headers, b"Content-Encoding"))


def _cause(error: Exception) -> str:
    if isinstance(error, UndecodableBody):
        return excerpt(f"undecodable body: {error}")
    return loggable(f"{type(error).__name__}: {error}".rstrip(": "))
