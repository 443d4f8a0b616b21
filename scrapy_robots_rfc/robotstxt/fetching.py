"""One fetch of a robots.txt through Scrapy's downloader, with its redirects."""

import math
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK

from .._scrapy.internals import DownloadTimeout
from ..crawl.context import CrawlContext
from ..crawl.headers import header_of, seconds_to_retry
from ..crawl.waiters import Scope, Stopping
from ..protocol import access
from ..protocol.access import Answer, FailedFetch
from ..protocol.compression import UndecodableBody
from ..protocol.encoding import LOOKAHEAD, charset_of, declared_charset
from ..protocol.origins import Origin, is_robots_url, origin_of
from .byte_signals import ByteSignals
from .download import Download, FetchOptions
from .errors import DataLoss, Filtered, Unannounced, outage_from
from .hops import Hops
from .responses import age_in_cache, decompressed, is_outage, is_proxys_own
from .routes import Route
from .time_limit import MustEnd


class Fetched(NamedTuple):
    """How one fetch ended."""

    result: Answer | FailedFetch
    # This is None unless Scrapy's HTTP cache had a part in the fetch.
    cache_age: float | None
    # The first hop as it was sent, or None if a middleware answered it.
    sent: Request | None = None


class Hop(NamedTuple):
    """How one request for another file than robots.txt ended."""

    result: Answer | FailedFetch
    cache_age: float | None
    # The URL that the response redirects to.
    target: str | None = None


class Fetcher:
    """Makes fetches and counts them. It owns the URLs that are being downloaded."""

    def __init__(self, context: CrawlContext) -> None:
        crawler = context.crawler
        settings = crawler.settings
        self._crawler = crawler
        self._answered = context.answered
        self._stopwatch = context.stopwatch
        self._max_bytes = context.config.max_bytes + LOOKAHEAD
        self._timeout = context.config.timeout
        self._page_timeout = settings.getfloat("DOWNLOAD_TIMEOUT") or math.inf
        self._has_http_cache = settings.getbool("HTTPCACHE_ENABLED")
        # In a replay, the HTTP cache drops each request that it has no response for.
        self.is_replay = False
        if self._has_http_cache:
            self.is_replay = settings.getbool("HTTPCACHE_IGNORE_MISSING")
        self._downloading: Counter[str] = Counter()
        self._byte_signals = ByteSignals(crawler, context.stopwatch, self._downloading)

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
        """Fetch the file. With ``cached``, Scrapy's HTTP cache may answer.

        Every failure becomes a FailedFetch. Only a ``scope`` that is called off raises.
        """
        stats = self._crawler.stats
        stats.inc_value("robotstxt/request_count")
        url = origin.robots_url
        hops = Hops(
            url, origin, route, timeout, cached=cached, is_replay=self.is_replay
        )
        options = FetchOptions(
            scope,
            self._stopwatch,
            must_end,
            self._max_bytes,
            self._page_timeout,
            announce=origin.name not in self._answered.names,
        )
        try:
            response, sent = await self._hop(hops, options)
            while hops.follow(response, sent):
                response, sent = await self._hop(hops, options)
        except Stopping:
            raise
        except Exception as error:
            if not isinstance(error, IgnoreRequest):
                stats.inc_value(f"robotstxt/exception_count/{type(error)}")
            return Fetched(outage_from(error, direct=route.direct), hops.cache_age)
        finally:
            if hops.has_answered:
                self._answered.add(origin)

        stats.inc_value("robotstxt/response_count")
        stats.inc_value(f"robotstxt/response_status_count/{response.status}")
        result = _result(hops.url, response, self._max_bytes)
        return Fetched(result, hops.cache_age, hops.first_sent)

    async def fetch_one_hop(
        self,
        url: str,
        origin: Origin,
        route: Route,
        scope: Scope,
        must_end: MustEnd,
        *,
        max_bytes: int,
        cached: bool,
    ) -> Hop:
        """Fetch another file as robots.txt is fetched, but follow no redirect.

        It is not counted as a robots.txt, and Scrapy's engine sees no response of it.
        """
        hops = Hops(
            url, origin, route, self._timeout, cached=cached, is_replay=self.is_replay
        )
        options = FetchOptions(
            scope,
            self._stopwatch,
            must_end,
            max_bytes,
            self._page_timeout,
            announce=False,
        )
        try:
            response, sent = await self._hop(hops, options)
        except Stopping:
            raise
        except Exception as error:
            return Hop(outage_from(error, direct=route.direct), hops.cache_age)

        result = _result(url, response, max_bytes)
        if hops.follow(response, sent):
            return Hop(result, hops.cache_age, target=hops.url)
        return Hop(result, hops.cache_age)

    def waits_for(self, request: Request) -> bool:
        """Whether ``request`` looks like one that a middleware makes for one of ours.

        A middleware may download the same URL first, for example to open a session.
        """
        if request.url not in self._downloading:
            return False
        if request.callback is None:
            return is_robots_url(request.url)
        return request.callback is NO_CALLBACK

    def note_response(self, url: str, response: Response | Request) -> None:
        """Keep a Retry-After for the job's next run, right at the download handler.

        A stop may call off the fetch before anyone looks at its result.
        """
        if isinstance(response, Response) and is_outage(response):
            origin = origin_of(url)
            if origin:
                self._answered.note_retry_after(origin, seconds_to_retry(response))

    async def _hop(self, hops: Hops, options: FetchOptions) -> tuple[Response, Request]:
        """Return the response, and the request as the middlewares last had it."""
        download = Download(hops.request(), hops.route, options, at_home=hops.at_home)
        try:
            response = await self._download(download, options)
        except Exception as error:
            self._note_failure(hops, download, error)
            is_hopeless = isinstance(error, Stopping | DataLoss | UndecodableBody)
            if download.is_receiving and not is_hopeless:
                without_body = await self._hop_for_status(hops, options)
                if without_body:
                    return without_body
            raise

        if not is_proxys_own(response):
            hops.note_answer()
        if download.was_sent:
            hops.note_sent(download.request)
        if "cached" in response.flags:
            hops.note_cache_age(age_in_cache(download.request, response))
        return response, download.request

    def _note_failure(self, hops: Hops, download: Download, error: Exception) -> None:
        if download.has_answered or download.is_receiving:
            hops.note_answer()
        is_explained = isinstance(error, Filtered | DownloadTimeout)
        if self._has_http_cache and not download.was_sent and not is_explained:
            # The error may come from a damaged entry. If the entry counts as expired,
            # the fetch is repeated without the HTTP cache.
            hops.note_cache_age(math.inf)

    async def _hop_for_status(
        self, hops: Hops, options: FetchOptions
    ) -> tuple[Response, Request] | None:
        """Repeat a hop whose body never ended, and stop it after the headers.

        Scrapy shows a status only with its response, and the body of a 404 does not
        matter. Return None if the body is the file, or if this fails too.
        """
        download = Download(
            hops.request(), hops.route, options, at_home=hops.at_home, status_only=True
        )
        with suppress(Exception):
            response = await self._download(download, options)
            if not access.is_success(response.status):
                return response, download.request
        return None

    async def _download(self, download: Download, options: FetchOptions) -> Response:
        url = download.url
        self._downloading[url] += 1
        try:
            self._byte_signals.connect()
            with download:
                response = await self._crawler.engine.download_async(download.request)
        except Unannounced as unannounced:
            response = unannounced.response
        finally:
            self._downloading[url] -= 1
            if not self._downloading[url]:
                self._downloading.pop(url)
        # A response of a middleware's, or of the HTTP cache's, may still be compressed.
        return decompressed(response, options.max_bytes)


def _result(url: str, response: Response, max_bytes: int) -> Answer | FailedFetch:
    """``url`` is the one that we asked for. The response's may be a gateway's."""
    if is_outage(response):
        return FailedFetch(f"HTTP {response.status}", seconds_to_retry(response))
    body = b""
    if access.is_success(response.status):
        body = response.body
    headers = response.headers
    declared = declared_charset(header_of(headers, b"Content-Type"))
    return Answer(
        # The query may hold an API key.
        url=url.partition("?")[0],
        status=response.status,
        body=body,
        truncated=len(body) >= max_bytes,
        max_age=access.max_age_of(header_of(headers, b"Cache-Control")),
        charset=charset_of(body, declared),
    )
