"""Back-off: a host whose pages answer "too many requests" is left alone for a while.

A 429, or a 503 with Retry-After, begins a *pause*. When the pause is over, one request
goes as a *probe*. If the probe is refused too, or its connection fails, a longer pause
follows. Otherwise all requests go on. Scrapy retries the refused pages as usual, but
none of those retries is counted against them.

This module has the steps that a request calls. The others are:

- ``refusing_host.py``: one host's pauses, and what each kind of answer does to them;
- ``pause.py``: one pause, and the choice of its probe;
- ``shared_pauses.py``: how a pause reaches other spiders and workers;
- ``proxies.py``, ``retries.py`` and ``unavailable.py``: what the back-off must know of
  proxies, of Scrapy's retries, and of pages that answer a plain 503.

Responses are looked at right around the download handler. Any later, Scrapy would have
begun the next download. Any earlier, the requests that already wait in the host's
download slot would go out during the pause.

Three flags of RequestState belong to the back-off. Each starts as False, and stays True
once it is set, until the request leaves the downloader.

``ignores_pause``
    The host's time is up, but the host has only ever answered plain 503s. It never
    asked us to stay away, and only a part of it may be broken. So the request is sent
    in spite of the pause instead of failing, and a further 503 spends a retry as usual.
``was_probe``
    The request was sent as a probe. Its free retry goes to the very end of the queue,
    so that another page is the next probe.
``retry_is_free``
    The request was refused during a pause, or began one. If Scrapy retries it, the
    retry does not count toward RETRY_TIMES.
"""

from urllib.parse import urlsplit

from scrapy import Request
from scrapy.http import Response

from .._scrapy.internals import Send
from .._scrapy.meta import stale_copy
from ..crawl.context import CrawlContext
from ..crawl.headers import header_of, seconds_to_retry
from ..crawl.trouble import Trouble
from ..crawl.waiters import Wait, after
from ..protocol.access import FailedFetch
from ..protocol.origins import Origin, origin_of, web_url
from ..stores.client import StoreClient
from .deferrals import Deferrals
from .pacer import Pacer
from .pause import within_limit
from .proxies import ProxyHistory, proxy_of
from .refusing_host import HostServices, RefusingHost
from .request_state import RequestState
from .retries import RetrySettings, make_retry_free, prepare_free_retry
from .shared_pauses import SharedPauses
from .unavailable import UnavailablePages

_TOO_MANY = 429
_UNAVAILABLE = 503
_REFUSALS = (_TOO_MANY, _UNAVAILABLE)

# Another crawl's pause of at most this many seconds is sat out in the download slot.
_BRIEF = 0.25
# The seconds between two looks at whether the crawl is closing.
_CLOSING_CHECK = 0.25


class HostPaused(Exception):
    """A fetch of robots.txt was not sent, since a stop does not sit out a pause.

    This counts as a failed try.
    """


class BackOff:
    """Owns the list of the hosts that have refused a page and not yet recovered."""

    def __init__(
        self,
        context: CrawlContext,
        deferrals: Deferrals,
        pacer: Pacer,
        store: StoreClient | None,
    ) -> None:
        self._context = context
        self._backs_off = context.config.backs_off
        self._deferrals = deferrals
        self._time = deferrals.time
        self._pacer = pacer
        self._proxies = ProxyHistory(context.config.cache_size)
        self._shared = SharedPauses(context.config, pacer, store, deferrals.time)
        self._services = HostServices(
            context=context,
            deferrals=deferrals,
            pacer=pacer,
            proxies=self._proxies,
            retries=RetrySettings(context.crawler.settings),
            shared=self._shared,
            unavailable=UnavailablePages(),
        )
        self._hosts: dict[str, RefusingHost] = {}

    # The steps of a page's request, in their order.

    def concerns(self, origin: Origin) -> bool:
        """Whether a request for the origin may have to ``wait``."""
        return origin.host in self._hosts

    async def wait(
        self, page: RequestState, origin: Origin, *, for_robots_txt: bool
    ) -> Trouble | None:
        """Wait until the request may go on to the other middlewares.

        With ``for_robots_txt``, wait only until its site's robots.txt may be fetched.
        If the request is to fail instead, return the trouble that is the cause.
        """
        while origin.host in self._hosts and not page.ignores_pause:
            pause = self._hosts[origin.host].pause_for(page.request.url)
            if pause is None:
                break
            if for_robots_txt and not pause.trouble.seconds_to_next_try:
                break
            if pause.lets_pass(page, self._pacer.delay(origin.host)):
                break
            may_go_on = await pause.wait(page, origin)
            if not may_go_on:
                if pause.was_asked_for or not pause.is_out_of_time:
                    return pause.trouble
                page.ignores_pause = True
        return None

    async def download(
        self, page: RequestState, origin: Origin, send: Send, request: Request
    ) -> Response | Request:
        """Send the request, and learn from the answer.

        Raise TurnedBack instead if its host has begun a pause since ``wait``.
        """
        name = origin.host
        proxy = proxy_of(request)
        self._proxies.note(name, proxy)
        if self._shared.may_have_pause(name):
            await self._adopt_shared_pause(name)
        if name in self._hosts and not page.ignores_pause:
            self._hosts[name].probe_or_turn_back(page, proxy)
        try:
            response = await send(request)
        except Exception as error:
            if name in self._hosts:
                self._hosts[name].note_error(page, error)
            raise
        if isinstance(response, Response) and response.status in _REFUSALS:
            self._note_refused_page(page, name, proxy, response)
        elif name in self._hosts:
            is_page = not _redirects_within_host(request, response)
            self._note_answer(page, name, proxy, is_page=is_page)
        return response

    def finish(self, page: RequestState, result: Response | Request | None) -> None:
        """The request has left the downloader. ``result`` may be its retry."""
        if self._hosts and page.host in self._hosts:
            self._hosts[page.host].forget(page)
        if isinstance(result, Request):
            page.restore_meta(result)
            if page.retry_is_free and result.url == page.request.url:
                prepare_free_retry(page, result)

    # For the time that a host's requests have left.

    def pause_left(self, name: str) -> float:
        if name not in self._hosts:
            return 0
        return self._hosts[name].pause_left

    def is_open_ended(self, name: str) -> bool:
        return name in self._hosts and self._hosts[name].is_open_ended

    # The step of our own request for a robots.txt.

    async def before_robots_txt(self, url: str, wait: Wait) -> None:
        """Sit out any pause of the host from which a robots.txt is to be fetched.

        Such a fetch has no scheduler to go back to. It waits before the middlewares,
        and so outside the host's download slot. It waits again at the download handler,
        for a pause that has begun in between.
        """
        origin = origin_of(url)
        if origin is None or not self._backs_off:
            return
        seconds = self._shared.seconds_left(origin.host)
        if not seconds:
            return
        end = self._time.now() + seconds
        while seconds > 0:
            if self._deferrals.is_too_long_for_stop(seconds):
                message = "the host has asked for a pause, and the crawl is closing"
                raise HostPaused(message)
            await wait(after(min(seconds, _CLOSING_CHECK)))
            seconds = end - self._time.now()

    # Pauses that others were asked for.

    def resume(self, name: str, seconds: float) -> None:
        """Keep to a pause that another run, spider or worker was asked for."""
        self._host(name).adopt_pause(seconds)

    async def _adopt_shared_pause(self, name: str) -> None:
        await self._shared.ask_store(name)
        seconds = self._shared.seconds_left(name)
        if not seconds:
            return
        if name in self._hosts and self._hosts[name].is_pausing:
            return
        if seconds > _BRIEF:
            self.resume(name, seconds)
        else:
            await after(seconds)

    # What the host has answered.

    def _note_refused_page(
        self, page: RequestState, name: str, proxy: str, response: Response
    ) -> None:
        retry_after = within_limit(self._context.config, seconds_to_retry(response))
        failure = FailedFetch(f"HTTP {response.status}", retry_after)
        asks_for_pause = response.status == _TOO_MANY or retry_after > 0
        # Scrapy's HTTP cache would keep the refusal, and give it to the retry. But if
        # the cache has a stale copy, its policy may answer from that copy instead.
        if not stale_copy(page.request):
            page.override_meta("dont_cache", True)
        if page.ignores_pause and not asks_for_pause:
            return

        host = self._host(name)
        if asks_for_pause:
            host.note_request_to_pause(page, proxy, failure)
        else:
            host.note_plain_503(page, proxy, failure)
        pauses = host.pauses_by(proxy)
        for pause in pauses:
            pause.note_refused(page.request.url)
        if pauses:
            self._context.crawler.stats.inc_value("robots_rfc/rests")
            make_retry_free(page)

    def _note_answer(
        self, page: RequestState, name: str, proxy: str, *, is_page: bool
    ) -> None:
        host = self._hosts[name]
        host.note_answer(page, proxy, is_page=is_page)
        if is_page and not host.has_pauses:
            del self._hosts[name]

    def _host(self, name: str) -> RefusingHost:
        if name not in self._hosts:
            self._hosts[name] = RefusingHost(name, self._services)
        return self._hosts[name]


def _redirects_within_host(request: Request, response: Response | Request) -> bool:
    if not isinstance(response, Response) or not 300 <= response.status < 400:
        return False
    location = header_of(response.headers, b"Location")
    target = web_url(request.url, location) or ""
    is_same_host = urlsplit(target).hostname == urlsplit(request.url).hostname
    return bool(location) and is_same_host
