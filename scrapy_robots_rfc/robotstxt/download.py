"""One request for robots.txt, on its way through other people's middlewares.

They treat it as a page. They may copy it, rewrite it, answer it, drop it, drop its response, or never return. So it
carries only a plain token, and what is known of it stays here.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeVar
from uuid import uuid4

from scrapy import Request
from scrapy.exceptions import IgnoreRequest, StopDownload
from scrapy.http import Headers, Response
from scrapy.responsetypes import responsetypes
from scrapy.utils.asyncio import call_later
from scrapy.utils.httpobj import urlparse_cached

from .._scrapy.internals import Chain, DownloadTimeout, Send
from .._scrapy.meta import stale_copy
from ..crawl.headers import header_of
from ..crawl.marks import ROBOTS_FETCH
from ..crawl.tasks import cancelling, in_background
from ..crawl.waiters import Scope, Stopping, Waiter
from ..protocol import access
from ..protocol.compression import (
    UndecodableBody,
    bytes_needed,
    codings_of,
    is_gzip,
    unpacked,
)
from .cookies import add_cookies, from_request
from .routes import Route

T = TypeVar("T")

# Gets the seconds that a download has taken, and for how many of them it has been silent.
MustEnd = Callable[[float, float], bool]

_TICK = 0.25  # seconds
_GRACE = 0.5  # so that a handler's own timeout, which says more, comes first
_MAX_PASSES = 50
_TRICKLE = 1000  # bytes a second. An answer that comes more slowly counts as silence.
# Each would invite an answer that is not the file.
_UNWANTED = (b"Range", b"If-Range", b"If-Match", b"If-Unmodified-Since", b"Expect")
_VALIDATORS = (b"If-None-Match", b"If-Modified-Since")
# Set by a proxy or an API on an error of its own.
_PROXY_ERRORS = (b"X-Squid-Error", b"X-Crawlera-Error", b"Zyte-Error-Type")
_PROXY_WANTS_LOGIN = 407

# What a middleware raises when a request lacks something that all of the project's pages have.
_UNEXPECTED_REQUEST = (AssertionError, AttributeError, LookupError, TypeError)

_under_way: dict[str, "Download"] = {}


class Filtered(IgnoreRequest):
    """A middleware dropped the request before it was sent."""


class DataLoss(Exception):
    """The body of the file broke off."""


class Unannounced(Exception):
    """Carries a response past the engine, which would count it as a page, and so against CLOSESPIDER_PAGECOUNT."""

    def __init__(self, response: Response) -> None:
        self.response = response


class Download:
    """Owns the progress and the time limit of one hop. It reads only what the size limit needs."""

    def __init__(
        self,
        request: Request,
        route: Route,
        scope: Scope,
        limit: int,
        *,
        at_home: bool,
        must_end: MustEnd,
        page_timeout: float,
        announce: bool,
        status_only: bool = False,
    ) -> None:
        self.url = request.url
        self.route = route
        self.request = request  # as the middlewares last had it
        self.began = False  # the site's answer has begun to arrive, and has not ended
        self.sent = False
        self.answered = (
            False  # Something has come from the site, whatever became of it.
        )
        self._announce = announce
        self._at_home = at_home
        self._must_end = must_end
        self._scope = Scope(scope)
        self._limit = self._wanted = limit
        # The request stands in Scrapy's download slot, and no handler has it yet.
        self._is_queued = False
        self._status_only = status_only
        self._timeout: float = request.meta["download_timeout"]
        self._page_timeout = page_timeout
        self._seconds = self._silence = 0.0
        self._timed_out = False
        self._waits = self._passes = 0
        self._outcome: Response | Exception | None = None  # of the handler
        self._token = request.meta[ROBOTS_FETCH] = uuid4().hex
        self._marks = dict(request.meta)

    def __enter__(self) -> "Download":
        _under_way[self._token] = self
        self._timer = call_later(_TICK, self._tick)
        return self

    def __exit__(self, *exception: object) -> None:
        del _under_way[self._token]
        self._timer.cancel()
        self._scope.abort()

    async def wait(self, waiter: Waiter[T]) -> T:
        """For the host's turn, which does not count against the time limit."""
        self._waits += 1
        try:
            return await self._scope.wait(waiter)
        finally:
            self._waits -= 1

    async def through(
        self, chain: Chain, send: Send, request: Request
    ) -> Response | Request:
        """One pass through the middlewares. A request that they return is downloaded next, as ours."""
        if (
            self._outcome
            and self._timeout <= self._page_timeout
            and self.route.is_pooled(self.request)
        ):
            self._seconds = (
                0  # As for a page, the next proxy of a pool gets its own time.
            )
        self.request, self._outcome = request, None
        self._passes += 1
        if self._passes > _MAX_PASSES:
            raise RuntimeError("the middlewares keep replacing the request")
        try:
            work = send(request) if self.route.direct else chain(send, request)
            result = await self._scope.wait(in_background(work))
        except Exception as error:
            return self._deliver(self._despite(error))
        if isinstance(result, Request):
            result.meta.update(
                {
                    key: value
                    for key, value in self._marks.items()
                    if key.startswith(("dont_", ROBOTS_FETCH))
                }
            )
            result.meta.setdefault("download_timeout", self._timeout)
            return result
        return self._deliver(self._unless_made_up(result))

    async def send(self, send: Send, request: Request) -> Response | Request:
        """Runs after the middlewares, and before any of them sees the response."""
        self.sent, self.began, self._wanted = True, False, self._limit
        self._prepare(request)
        self._is_queued = True
        try:
            response = await self._scope.wait(in_background(send(request)))
            if not isinstance(response, Response):
                return response
            self.answered = self.answered or not is_proxys_own(response)
            if (
                "download_stopped" in response.flags
                and self._wanted > 0
                and not self._status_only
            ):
                raise DataLoss("something else stopped the download")
            self._outcome = plain = self.plain(response)
            self.began = False
        except Exception as error:
            self._outcome = error
            raise
        finally:
            self._is_queued = False
        # The HTTP cache would give a body that we cut to the spider, and an outage to the next crawl.
        whole = len(plain.body) < self._limit and bool(plain.body or not response.body)
        whole = whole and not {"dataloss", "download_stopped"}.intersection(
            response.flags
        )
        stale, outage = stale_copy(request), is_outage(response)
        if stale and response.status == 304:
            self._outcome = stale
            return plain
        # We retry an outage ourselves. Only the project knows which other answers are bans, and how to get past one.
        request.meta.update(dont_cache=outage or not whole, dont_retry=outage)
        return stale if stale and outage else plain

    async def hand_over(self, handler: Send, request: Request) -> Response | Request:
        """A download that we give up must free its connection and its slot. A browser would leak a page that way."""
        self._is_queued = False
        if request.meta.get("playwright"):
            return await handler(request)
        return await cancelling(self._scope, partial(handler, request))

    def expect(self, headers: Headers) -> None:
        self.began = True
        if self._status_only:
            raise StopDownload(fail=False)
        self._wanted = bytes_needed(self._limit, _codings(headers))

    def receive(self, data: bytes) -> None:
        self._wanted -= len(data)
        self._silence = max(self._silence - len(data) / _TRICKLE, 0)
        if self._wanted <= 0:
            raise StopDownload(fail=False)

    def plain(self, response: Response) -> Response:
        """Decompress before Scrapy's own middleware can, since that one has no way to stop early."""
        is_file = access.is_success(response.status)
        if is_file and "dataloss" in response.flags:
            raise DataLoss("the body broke off")
        is_packed = b"Content-Encoding" in response.headers or is_gzip(response.body)
        if not is_packed and len(response.body) <= self._limit:
            return response
        try:
            body = unpacked(response.body, _codings(response.headers), self._limit)
        except UndecodableBody:
            if is_file:
                raise
            body = b""
        headers = response.headers.copy()
        headers.pop(b"Content-Encoding", None)
        headers.pop(b"Content-Length", None)
        kind = responsetypes.from_args(headers=headers, url=response.url, body=body)
        return kind(
            response.url,
            status=response.status,
            headers=headers,
            body=body,
            flags=response.flags,
        )

    def _prepare(self, request: Request) -> None:
        request.meta.update(download_maxsize=0, download_fail_on_dataloss=False)
        self.route.keep_login_safe(request, self.url, at_home=self._at_home)
        if request.meta.get("download_slot") == self._marks.get("download_slot"):
            request.meta.pop(
                "download_slot", None
            )  # A slot that sites share must not wait for one robots.txt.
        add_cookies(request, from_request(request, request.url))
        if self.route.is_pooled(
            request
        ):  # one dead proxy must not use up the time in which another would answer
            request.meta.update(
                download_timeout=min(self._timeout, self._page_timeout),
                dont_retry=False,
            )
        if self.route.in_browser:
            request.meta["download_slot"] = (
                f"robots.txt of {urlparse_cached(request).hostname}"
            )
        for name in _UNWANTED if stale_copy(request) else _UNWANTED + _VALIDATORS:
            request.headers.pop(name, None)
        accept = header_of(request.headers, b"Accept")
        if accept and request.method == "GET" and "*/*" not in accept:
            request.headers[b"Accept"] = "text/plain,*/*;q=0.8"

    def _deliver(self, response: Response) -> Response:
        """The engine sees one response from each origin, as it does with Scrapy's own middleware."""
        is_last_word = (
            not is_outage(response)
            and access.meaning_of(response.status) is not access.Meaning.REDIRECT
        )
        if self._announce and is_last_word:
            return response
        raise Unannounced(response)

    def _despite(self, error: Exception) -> Response:
        """The site's answer, even if a middleware has rejected it."""
        if self._timed_out:
            raise DownloadTimeout(
                f"no answer in {min(self._seconds, self._timeout):.3g} seconds"
            ) from None
        if isinstance(error, Stopping):
            raise error
        if isinstance(self._outcome, Response):
            return self._outcome
        if isinstance(error, IgnoreRequest) and not self.sent:
            raise Filtered(
                f"a downloader middleware dropped the request. {error}".rstrip(". ")
            ) from error
        if isinstance(error, _UNEXPECTED_REQUEST) and not self.sent:
            raise Filtered(
                f"a downloader middleware failed on the request. {error!r}"
            ) from error
        raise self._outcome or error

    def _unless_made_up(self, response: Response) -> Response:
        """Some middlewares turn a failure or the file into an empty page, which would read as a site without rules."""
        outcome = self._outcome
        if (
            isinstance(outcome, Response)
            and _is_file(outcome)
            and not _is_file(response)
        ):
            return outcome
        failed = isinstance(outcome, Exception) or (
            outcome is not None and is_outage(outcome)
        )
        if (
            not (outcome and failed)
            or "cached" in response.flags
            or b"user-agent" in response.body.lower()
        ):
            return response
        if isinstance(outcome, Exception):
            raise outcome
        # One that gets past a challenge by itself has another answer of the site's, such as its 404.
        refetched = not access.is_success(response.status) or response.body not in (
            b"",
            outcome.body,
        )
        return response if refetched else outcome

    def _tick(self) -> None:
        """Neither middlewares nor every handler keep to ``download_timeout``, so we count the time ourselves."""
        if not (self._waits or self._is_queued):
            self._seconds += _TICK
            self._silence += _TICK
        self._timer = call_later(_TICK, self._tick)
        if self._seconds > self._timeout + _GRACE or self._must_end(
            self._seconds, self._silence
        ):
            self._timed_out = True
            self._scope.abort()


def awaited_download(request: Request) -> Download:
    """For our own request."""
    if not (download := download_of(request)):
        raise IgnoreRequest(
            "Nobody waits for this copy of a request for robots.txt any more"
        )
    return download


def download_of(request: Request) -> Download | None:
    """None unless this is our own request, and someone still waits for it."""
    return _under_way.get(request.meta.get(ROBOTS_FETCH, ""))


def is_outage(response: Response) -> bool:
    return is_proxys_own(response) or access.is_outage(response.status)


def is_proxys_own(response: Response) -> bool:
    """Whether the request has not got through to the site."""
    is_marked = any(name in response.headers for name in _PROXY_ERRORS)
    return response.status == _PROXY_WANTS_LOGIN or (
        response.status >= 400 and is_marked
    )


def _is_file(response: Response) -> bool:
    return access.is_success(response.status) and b"user-agent" in response.body.lower()


def _codings(headers: Headers) -> list[str]:
    return codings_of(header_of(headers, b"Content-Encoding"))
