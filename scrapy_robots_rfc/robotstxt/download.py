"""One request for robots.txt, on its way through other people's middlewares.

They treat it as a page. They may copy it, rewrite it, answer it, drop it, drop its
response, or never return. So the request carries only a plain token, by which its
Download is found, and all that is known of it stays in the Download.

``downloadermiddleware/own_fetches.py`` calls a Download at three depths:

    through         around all downloader middlewares
      send          after the last of them, around Scrapy's download slot
        hand_over   around the download handler
"""

import os
from functools import partial
from typing import NamedTuple, TypeVar

from scrapy import Request
from scrapy.exceptions import IgnoreRequest, StopDownload
from scrapy.http import Headers, Response
from scrapy.utils.httpobj import urlparse_cached

from .._scrapy.internals import Chain, Send
from .._scrapy.meta import stale_copy
from ..crawl.headers import header_of
from ..crawl.marks import ROBOTS_FETCH, SLOT
from ..crawl.tasks import cancelling, in_background
from ..crawl.timing import Stopwatch
from ..crawl.waiters import Scope, Stopping, Waiter
from ..protocol.access import Meaning, meaning_of
from ..protocol.compression import bytes_needed
from .cookies import add_cookies, from_request
from .errors import DataLoss, Filtered, Unannounced
from .logins import remove_unsafe_logins
from .responses import (
    content_codings,
    decompressed,
    is_outage,
    is_proxys_own,
    unless_made_up,
)
from .routes import Route
from .time_limit import MustEnd, TimeLimit

T = TypeVar("T")

# So often may the middlewares put another request in the place of ours.
_MAX_PASSES = 50
# Each of these headers would invite an answer that is not the file.
_UNWANTED = frozenset(
    {b"Range", b"If-Range", b"If-Match", b"If-Unmodified-Since", b"Expect"}
)
# So would these two, unless the HTTP cache has a copy for a 304 to stand for.
_UNWANTED_WITHOUT_COPY = _UNWANTED | {b"If-None-Match", b"If-Modified-Since"}
# A middleware raises one of these when a request lacks something that all of the
# project's pages have.
_UNEXPECTED_REQUEST = (AssertionError, AttributeError, LookupError, TypeError)

# The downloads of all crawls in the process, by their tokens.
_under_way: dict[str, "Download"] = {}


class FetchOptions(NamedTuple):
    """What holds for every hop of one fetch."""

    scope: Scope
    stopwatch: Stopwatch
    must_end: MustEnd
    # No more of the body is read than this.
    max_bytes: int
    # This is DOWNLOAD_TIMEOUT.
    page_timeout: float
    # Scrapy's engine is to see the final response, and send its signals for it.
    announce: bool


class Download:
    """Owns the progress of one hop. It is under way for the length of a ``with`` block.

    ``at_home`` says that the hop is on the origin whose file is wanted. With
    ``status_only``, the download is stopped as soon as its headers have come.
    """

    def __init__(
        self,
        request: Request,
        route: Route,
        options: FetchOptions,
        *,
        at_home: bool,
        status_only: bool = False,
    ) -> None:
        self.url = request.url
        self.route = route
        self._options = options
        self._at_home = at_home
        self._status_only = status_only
        self._scope = Scope(options.scope)
        timeout = request.meta["download_timeout"]
        self._time = TimeLimit(
            timeout, options.must_end, options.stopwatch, self._scope
        )

        # The token is random, since a middleware may put a copy of the request into a
        # queue that another run or worker reads.
        self._token = os.urandom(16).hex()
        request.meta[ROBOTS_FETCH] = self._token
        self._first_meta = dict(request.meta)

        # The request as the middlewares last had it, and how often they have had one.
        self.request = request
        self._passes = 0
        self.was_sent = False
        # The site's answer has begun to arrive, and has not ended.
        self.is_receiving = False
        self._bytes_wanted = options.max_bytes
        # What the download handler gave in this pass, before any middleware saw it.
        self._received: Response | Exception | None = None
        # A response has come from the site, whatever became of it.
        self.has_answered = False

    def __enter__(self) -> "Download":
        _under_way[self._token] = self
        self._time.start()
        return self

    def __exit__(self, *exception: object) -> None:
        del _under_way[self._token]
        self._time.stop()
        self._scope.abort()

    async def wait(self, waiter: Waiter[T]) -> T:
        """Wait for the host's turn. That does not count against the time limit."""
        self._time.waits += 1
        try:
            return await self._scope.wait(waiter)
        finally:
            self._time.waits -= 1

    # Around the middlewares.

    async def through(
        self, chain: Chain, send: Send, request: Request
    ) -> Response | Request:
        """Make one pass through the middlewares.

        If they return a request, Scrapy's engine downloads that one next, as ours.
        """
        self._begin_pass(request)
        try:
            if self.route.direct:
                work = send(request)
            else:
                work = chain(send, request)
            if self.route.has_own_middlewares:
                # One of those may never return. With the work in a task of its own,
                # the time limit can still end this wait.
                result = await self._scope.wait(in_background(work))
            else:
                result = await work
        except Exception as error:
            return self._deliver(self._response_despite(error))
        if isinstance(result, Request):
            self._mark_as_ours(result)
            return result
        return self._deliver(unless_made_up(result, self._received))

    def _begin_pass(self, request: Request) -> None:
        is_retry = self._received is not None
        # As for a page, the next proxy of a pool gets its own time. A timeout that is
        # longer than a page's has room for several proxies already.
        has_room_for_one = self._time.timeout <= self._options.page_timeout
        if is_retry and has_room_for_one and self.route.is_pooled(self.request):
            self._time.renew()
        self.request = request
        self._received = None
        self._passes += 1
        if self._passes > _MAX_PASSES:
            raise RuntimeError("the middlewares keep replacing the request")

    def _mark_as_ours(self, request: Request) -> None:
        """A middleware may have built its request without our meta."""
        for key, value in self._first_meta.items():
            if key.startswith(("dont_", ROBOTS_FETCH)):
                request.meta[key] = value
        request.meta.setdefault("download_timeout", self._time.timeout)

    def _response_despite(self, error: Exception) -> Response:
        """Return the site's answer even if a middleware rejected it, or else raise."""
        if self._time.is_over:
            raise self._time.error() from None
        if isinstance(error, Stopping):
            raise error
        if isinstance(self._received, Response):
            return self._received
        if not self.was_sent:
            if isinstance(error, IgnoreRequest):
                message = f"a downloader middleware dropped the request. {error}"
                raise Filtered(message.rstrip(". ")) from error
            if isinstance(error, _UNEXPECTED_REQUEST):
                message = f"a downloader middleware failed on the request. {error!r}"
                raise Filtered(message) from error
        raise self._received or error

    def _deliver(self, response: Response) -> Response:
        """The engine sees one response for each origin, as with the built-in."""
        is_redirect = meaning_of(response.status) is Meaning.REDIRECT
        if self._options.announce and not is_redirect and not is_outage(response):
            return response
        raise Unannounced(response)

    # Around the download slot.

    async def send(self, send: Send, request: Request) -> Response | Request:
        """Send the request, and look at the response before any middleware does."""
        self.was_sent = True
        self.is_receiving = False
        self._bytes_wanted = self._options.max_bytes
        self._prepare_meta(request)
        self._prepare_headers(request)
        self._time.is_in_slot = True
        try:
            # Without a task of its own, a request in the slot would make a stop hang.
            response = await self._scope.wait(in_background(send(request)))
            if not isinstance(response, Response):
                return response
            plain = self._accept(response)
        except Exception as error:
            self._received = error
            raise
        finally:
            self._time.is_in_slot = False
        return self._for_middlewares(request, response, plain)

    def _prepare_meta(self, request: Request) -> None:
        meta = request.meta
        # Scrapy would discard a body that is too long or broken, and its status too.
        meta["download_maxsize"] = 0
        meta["download_fail_on_dataloss"] = False

        if self.route.in_browser:
            # The page that waits for this file is taking up the host's own slot.
            meta[SLOT] = f"robots.txt of {urlparse_cached(request).hostname}"
        elif meta.get(SLOT) == self._first_meta.get(SLOT):
            # The slot was borrowed from a page. Other sites may share it, and they must
            # not wait for this robots.txt.
            meta.pop(SLOT, None)

        if self.route.is_pooled(request):
            # One dead proxy must not use up the time in which another would answer.
            page_timeout = self._options.page_timeout
            meta["download_timeout"] = min(self._time.timeout, page_timeout)
            meta["dont_retry"] = False

    def _prepare_headers(self, request: Request) -> None:
        remove_unsafe_logins(request, self.route, self.url, at_home=self._at_home)
        add_cookies(request, from_request(request, request.url))

        headers = request.headers
        unwanted = _UNWANTED if stale_copy(request) else _UNWANTED_WITHOUT_COPY
        for name in list(headers):
            if name.title() in unwanted:
                del headers[name]
        accept = header_of(headers, b"Accept")
        if accept and request.method == "GET" and "*/*" not in accept:
            headers[b"Accept"] = "text/plain,*/*;q=0.8"

    def _accept(self, response: Response) -> Response:
        """Note what the handler has received, and return it decompressed."""
        if not is_proxys_own(response):
            self.has_answered = True
        we_have_enough = self._status_only or self._bytes_wanted <= 0
        if "download_stopped" in response.flags and not we_have_enough:
            raise DataLoss("something else stopped the download")
        plain = decompressed(response, self._options.max_bytes)
        self._received = plain
        self.is_receiving = False
        return plain

    def _for_middlewares(
        self, request: Request, response: Response, plain: Response
    ) -> Response:
        """Return what the middlewares are to see, and tell them how to treat it."""
        cached = stale_copy(request)
        if cached and response.status == 304:
            self._received = cached
            return plain

        outage = is_outage(response)
        # The HTTP cache would give an outage to the next crawl, and a body that we have
        # cut to a spider that asks for the file.
        request.meta["dont_cache"] = outage or not self._is_whole(response, plain)
        # We retry an outage ourselves. Only the project knows which other answers are
        # bans, and how to get past one.
        request.meta["dont_retry"] = outage
        if cached and outage:
            return cached
        return plain

    def _is_whole(self, response: Response, plain: Response) -> bool:
        if "dataloss" in response.flags or "download_stopped" in response.flags:
            return False
        if response.body and not plain.body:
            # The body could not be decompressed.
            return False
        return len(plain.body) < self._options.max_bytes

    # Around the download handler, and inside it.

    async def hand_over(self, handler: Send, request: Request) -> Response | Request:
        """Run the handler. If we give up, cancel it to free its connection and slot."""
        self._time.is_in_slot = False
        if request.meta.get("playwright"):
            # A browser would leak its page if it were cancelled.
            return await handler(request)
        return await cancelling(self._scope, partial(handler, request))

    def receive_headers(self, headers: Headers) -> None:
        self.is_receiving = True
        if self._status_only:
            raise StopDownload(fail=False)
        codings = content_codings(headers)
        self._bytes_wanted = bytes_needed(self._options.max_bytes, codings)

    def receive_bytes(self, data: bytes) -> None:
        self._time.note_bytes(len(data))
        self._bytes_wanted -= len(data)
        if self._bytes_wanted <= 0:
            raise StopDownload(fail=False)


def download_of(request: Request) -> Download | None:
    """Return None unless this is our own request, and someone still waits for it."""
    return _under_way.get(request.meta.get(ROBOTS_FETCH, ""))


def awaited_download(request: Request) -> Download:
    """Return the Download of a request of ours, or drop the request if it has none."""
    download = download_of(request)
    if download is None:
        raise IgnoreRequest(
            "Nobody waits for this copy of a request for robots.txt any more"
        )
    return download
