"""A host whose pages answer "too many requests" is left alone for a while.

A 429, or a 503 with Retry-After, begins a *pause*. When that is over, one request goes as a *probe*. If it is refused
too, or its connection fails, a longer pause follows. Otherwise all go on. The refused pages are retried by Scrapy as
usual, but none of those retries is counted against them.

A row of pages that answer a plain 503 begins a pause as well. A shorter row may be just some broken pages. It begins a
*tentative* pause when one of them is about to spend its last retry, and that pause ends soon, whatever the host does.

Behind several proxies, a refusal is first taken to concern only its own proxy. A request that is about to take that
proxy is turned back, so that the project's middlewares can pick another. The whole host pauses only when nothing
gets an answer any more.

Responses are looked at right around the download handler. Any later, Scrapy would have begun the next download. Any
earlier, the requests that already wait in the host's download slot would go out during the pause.
"""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from logging import INFO
from urllib.parse import urljoin, urlsplit

from scrapy import Request
from scrapy.http import Response

from .._scrapy.internals import Send
from .._scrapy.meta import stale_copy
from ..crawl.context import CrawlContext
from ..crawl.headers import header_of, seconds_to_retry
from ..crawl.trouble import LONGEST_RETRY_AFTER, Trouble
from ..crawl.waiters import Wait, after
from ..protocol.access import Outage
from ..protocol.origins import Origin, origin_of
from ..stores.client import StoreClient
from .clocks import TurnedBack
from .deferrals import Deferrals
from .pacer import Pacer
from .pause import Pause
from .proxies import ProxyHistory, drop_picked_proxy, proxy_of, was_picked
from .request_state import RequestState
from .retries import RetrySettings, make_retry_free, prepare_free_retry
from .unavailable import UnavailablePages

FIRST_PAUSE = 1.0  # seconds
ROW_OF_503S = 5  # Fewer than this may be just some broken pages.
TENTATIVE_TIME = 15.0  # seconds for which the pages of a shorter row are waited for
ROW_OF_REFUSALS = 50  # by any proxies, after which the whole host pauses
# A request that gets a pausing proxy this often waits for that proxy. The second is for middlewares that are known to
# pick anew each time, and do not tie a request to one proxy.
TURNS_BACK = 6
TURNS_BACK_IN_ROTATION = 100

_TOO_MANY, _UNAVAILABLE = 429, 503
_SHARED_CHECK = 0.25  # seconds between two questions to the store about one host
_BRIEF = 0.25  # seconds. So short a pause of another crawl is sat out on the spot.
_CLOSING_CHECK = 0.25  # seconds between two looks at whether the crawl is closing


class HostPaused(Exception):
    """A fetch of robots.txt was not sent, since a stop does not sit out a pause. It counts as a failed try."""


@dataclass(slots=True)
class _Host:
    """Owns one host's pauses, and what has happened since its last good answer."""

    whole: Pause | None = None
    by_proxy: dict[str, Pause] = field(default_factory=dict)
    earlier: Trouble | None = (
        None  # of a pause that a mere redirect has ended. The next pause carries it on.
    )
    row_of_refusals: int = 0
    rotates: bool = (
        False  # A request that was turned back has come again by another proxy.
    )
    turns_back: Counter[str] = field(default_factory=Counter)  # by URL
    awaited_proxy: dict[str, str] = field(default_factory=dict)  # by URL

    def pause_for(self, url: str) -> Pause | None:
        return self.whole or self.by_proxy.get(self.awaited_proxy.get(url, "?"))


class BackOff:
    """Owns the pauses of one crawl."""

    def __init__(
        self,
        context: CrawlContext,
        deferrals: Deferrals,
        pacer: Pacer,
        store: StoreClient | None,
    ) -> None:
        self._context = context
        self._deferrals = deferrals
        self._time = deferrals.time
        self._pacer = pacer
        self._store = store if store and store.shared else None
        self._proxies = ProxyHistory(context.config.cache_size)
        self._retries = RetrySettings(context.crawler.settings)
        self._unavailable = UnavailablePages()
        self._hosts: dict[str, _Host] = {}

    def concerns(self, origin: Origin) -> bool:
        return origin.host in self._hosts

    async def wait(
        self, page: RequestState, origin: Origin, *, for_robots_txt: bool
    ) -> Trouble | None:
        """Wait until the request may go to the middlewares, or may have its site's robots.txt fetched.

        If it is to fail instead, the result says why.
        """
        while (host := self._hosts.get(origin.host)) and (
            pause := host.pause_for(page.request.url)
        ):
            if page.ignores_pause or (
                for_robots_txt and not pause.trouble.seconds_left
            ):
                break
            if pause.lets_pass(page, self._pacer.delay(origin.host)):
                break
            if not await pause.wait(page, origin):
                if pause.was_asked_for or not pause.is_decided:
                    return pause.trouble
                # The site never asked us to stay away, and only a part of it may be broken.
                page.ignores_pause = True
        return None

    async def before_robots_txt(self, url: str, wait: Wait) -> None:
        """Sit out a pause that has begun while a fetch of robots.txt is under way. That has no queue to go back to.

        This is called before the middlewares, so that the fetch waits outside the host's download slot. It is called
        again at the download handler, for a pause that has begun in between.
        """
        origin = origin_of(url) if self._context.config.backs_off else None
        seconds = (
            self._within_limit(self._pacer.clock(origin.host).pause_left)
            if origin
            else 0
        )
        end = self._time.now() + seconds
        while seconds > 0:
            if self._deferrals.is_too_long_for_stop(seconds):
                raise HostPaused(
                    "the host has asked for a pause, and the crawl is closing"
                )
            await wait(after(min(seconds, _CLOSING_CHECK)))
            seconds = end - self._time.now()

    async def download(
        self, page: RequestState, origin: Origin, send: Send, request: Request
    ) -> Response | Request:
        """Send the request unless its host has begun a pause meanwhile, and learn from the answer."""
        name, proxy = origin.host, proxy_of(request)
        self._proxies.note(name, proxy)
        await self._adopt_others_pause(name)
        if name in self._hosts and not page.ignores_pause:
            self._probe_or_turn_back(page, name, proxy)
        try:
            response = await send(request)
        except Exception as error:
            self._note_error(page, name, error)
            raise
        if isinstance(response, Response) and response.status in (
            _TOO_MANY,
            _UNAVAILABLE,
        ):
            self._note_refusal(page, name, proxy, response)
        elif name in self._hosts:
            self._note_answer(
                page,
                name,
                proxy,
                is_page=not _redirects_within_host(request, response),
            )
        return response

    def finish(self, page: RequestState, result: Response | Request | None) -> None:
        """The request has left the downloader. If it was refused and is retried, that retry is free."""
        for pause in self._pauses_of(page.host):
            pause.forget(page)
        if isinstance(result, Request):
            page.restore_meta(result)
            if page.retry_is_free and result.url == page.request.url:
                prepare_free_retry(page, result)

    def resume(self, name: str, seconds: float) -> None:
        """Keep to a pause that another run, spider or worker was asked for."""
        host = self._hosts.setdefault(name, _Host())
        is_try = host.whole is not None
        host.whole = host.whole or self._new_pause(name, stops_site=True)
        host.whole.was_asked_for = True
        host.whole.trouble.fail(
            Outage("HTTP 429 or 503, to another run or worker", seconds),
            answered=True,
            is_try=is_try,
        )
        host.whole.release()

    async def _adopt_others_pause(self, name: str) -> None:
        clock = self._pacer.clock(name)
        if self._store and self._time.now() > clock.store_asked_at + _SHARED_CHECK:
            clock.pause(await self._store.pause_left(name))
            clock.store_asked_at = self._time.now()
        seconds = self._within_limit(clock.pause_left)
        if not seconds:
            return
        if (host := self._hosts.get(name)) and host.whole and not host.whole.is_due:
            return  # We are pausing already.
        if seconds > _BRIEF:
            self.resume(name, seconds)
        else:
            await after(seconds)

    def _probe_or_turn_back(self, page: RequestState, name: str, proxy: str) -> None:
        host = self._hosts[name]
        pauses = list(filter(None, (host.whole, host.by_proxy.get(proxy))))
        if all(pause.is_due for pause in pauses):
            for pause in pauses:
                pause.probe, page.was_probe = page, True
                pause.trouble.begin_try()
            return
        if proxy in host.by_proxy and not host.by_proxy[proxy].is_due:
            self._turn_from_proxy(page, name, proxy)
        raise TurnedBack

    def _turn_from_proxy(self, page: RequestState, name: str, proxy: str) -> None:
        host, url = self._hosts[name], page.request.url
        host.turns_back[url] += 1
        if host.rotates:
            tries_again = host.turns_back[url] < (
                TURNS_BACK_IN_ROTATION if was_picked(page) else 2
            )
        else:
            tries_again = was_picked(page) and host.turns_back[url] < TURNS_BACK
        if tries_again:
            drop_picked_proxy(page, page.request)
            return
        host.awaited_proxy[url] = proxy
        host.row_of_refusals += 1
        if not host.whole and self._has_no_other_way(name):
            trouble = host.by_proxy[proxy].trouble
            self._begin_whole_pause(
                name,
                replace(trouble.failure, retry_after=trouble.seconds_left),
                asked_for=True,
            )

    def _note_refusal(
        self, page: RequestState, name: str, proxy: str, response: Response
    ) -> None:
        failure = Outage(
            f"HTTP {response.status}", self._within_limit(seconds_to_retry(response))
        )
        asked_for = response.status == _TOO_MANY or failure.retry_after > 0
        if not stale_copy(
            page.request
        ):  # With one, the cache's policy may answer from it.
            page.override_meta(
                "dont_cache", True
            )  # Scrapy's HTTP cache would give the refusal to the retry.
        if page.ignores_pause and not asked_for:
            return
        host = self._hosts.setdefault(name, _Host())
        if asked_for:
            self._note_request_to_pause(page, name, proxy, failure)
        else:
            self._note_plain_503(page, name, proxy, failure)
        pauses = list(filter(None, (host.whole, host.by_proxy.get(proxy))))
        for pause in pauses:
            pause.note_refused(page.request.url)
        if pauses:
            self._context.crawler.stats.inc_value("robots_rfc/rests")
            make_retry_free(page)

    def _note_request_to_pause(
        self, page: RequestState, name: str, proxy: str, failure: Outage
    ) -> None:
        host = self._hosts[name]
        host.row_of_refusals += 1
        if proxy in host.by_proxy:
            self._prolong(host.by_proxy[proxy], page, failure, asked_for=True)
        elif not self._proxies.has_one_way(name):
            host.by_proxy[proxy] = self._new_pause(name, stops_site=False)
            self._prolong(host.by_proxy[proxy], page, failure, asked_for=True)
            self._report(name, host.by_proxy[proxy])
        if host.whole:
            self._prolong(host.whole, page, failure, asked_for=True)
            self._share(name, host.whole)
        elif self._has_no_other_way(name):
            self._begin_whole_pause(name, failure, asked_for=True)

    def _note_plain_503(
        self, page: RequestState, name: str, proxy: str, failure: Outage
    ) -> None:
        host = self._hosts[name]
        row = self._unavailable.add(name, page.request.url)
        is_last_retry = self._retries.is_last_retry(page.request)
        if proxy in host.by_proxy:
            self._prolong(host.by_proxy[proxy], page, failure, asked_for=False)
        pause = host.whole
        if not pause:
            if row >= ROW_OF_503S or (row and is_last_retry):
                pause = self._begin_whole_pause(name, failure, asked_for=False)
                pause.has_short_row = row < ROW_OF_503S
            return
        if row >= ROW_OF_503S:
            pause.has_short_row = False
        has_waited_enough = pause.trouble.age >= min(
            TENTATIVE_TIME, pause.trouble.patience
        )
        if (
            pause.is_tentative
            and pause.probe is page
            and is_last_retry
            and has_waited_enough
        ):
            self._unavailable.end_row(name)
            self._end_pauses(page, name)
        else:
            self._prolong(pause, page, failure, asked_for=False)
            self._share(name, pause)

    def _note_error(self, page: RequestState, name: str, error: Exception) -> None:
        """A host that has had enough may begin to drop connections. Any other error is that of the page alone."""
        probed = [pause for pause in self._pauses_of(name) if pause.probe is page]
        if probed and isinstance(error, self._retries.network_errors):
            for pause in probed:
                self._prolong(
                    pause,
                    page,
                    replace(pause.trouble.failure, retry_after=0),
                    asked_for=False,
                )
        else:
            self._end_pauses(page, name)

    def _note_answer(
        self, page: RequestState, name: str, proxy: str, *, is_page: bool
    ) -> None:
        """A redirect within the host is no page. All may go on, but if the next is refused, it is the same outage."""
        host = self._hosts[name]
        host.row_of_refusals = 0
        if is_page:
            self._unavailable.end_row(name)
            host.earlier = None
        elif host.whole:
            host.earlier = host.whole.trouble
        if host.turns_back.pop(page.request.url, None) and proxy not in host.by_proxy:
            host.rotates = True
        host.awaited_proxy.pop(page.request.url, None)
        # An answer that was already on its way ends no pause, unless it came by a proxy that has had no refusal.
        by_other_way = bool(host.by_proxy) and proxy not in host.by_proxy
        is_tentative = bool(host.whole and host.whole.is_tentative)
        self._end_pauses(
            page,
            name,
            also_whole=by_other_way or page.ignores_pause or is_tentative,
        )
        if is_page and not (host.whole or host.by_proxy):
            del self._hosts[name]

    def _end_pauses(
        self, page: RequestState, name: str, *, also_whole: bool = False
    ) -> None:
        """End those whose probe this request was."""
        if not (host := self._hosts.get(name)):
            return
        if host.whole and (also_whole or host.whole.probe is page):
            self._deferrals.remove(name, host.whole)
            host.whole = None
        for proxy in [
            proxy for proxy, pause in host.by_proxy.items() if pause.probe is page
        ]:
            self._deferrals.remove(name, host.by_proxy.pop(proxy))

    def _pauses_of(self, name: str) -> list[Pause]:
        host = self._hosts.get(name)
        return list(filter(None, (host.whole, *host.by_proxy.values()))) if host else []

    def _has_no_other_way(self, name: str) -> bool:
        return (
            self._proxies.has_one_way(name)
            or self._hosts[name].row_of_refusals >= ROW_OF_REFUSALS
        )

    def _new_pause(
        self, name: str, *, stops_site: bool, earlier: Trouble | None = None
    ) -> Pause:
        first_pause = max(FIRST_PAUSE, 2 * self._pacer.delay(name))
        trouble = earlier or Trouble(
            self._context.config,
            self._context.stopwatch,
            self._within_limit(first_pause),
        )
        pause = Pause(self._deferrals, trouble, stops_site=stops_site)
        self._deferrals.add(name, pause)
        return pause

    def _begin_whole_pause(
        self, name: str, failure: Outage, *, asked_for: bool
    ) -> Pause:
        host = self._hosts[name]
        earlier, host.earlier = host.earlier, None
        pause = host.whole = self._new_pause(name, stops_site=True, earlier=earlier)
        pause.was_asked_for = asked_for
        pause.trouble.begin_try()
        pause.trouble.fail(failure, answered=True, is_try=earlier is not None)
        self._share(name, pause)
        self._report(name, pause)
        return pause

    def _prolong(
        self, pause: Pause, page: RequestState, failure: Outage, *, asked_for: bool
    ) -> None:
        """Refusals that were on their way together count as one."""
        pause.was_asked_for = pause.was_asked_for or asked_for
        is_first = pause.trouble.failed_at == -math.inf
        if pause.probe is page or is_first or failure.retry_after > LONGEST_RETRY_AFTER:
            pause.trouble.fail(failure, answered=True, is_try=pause.probe is page)
        else:
            pause.trouble.postpone(failure.retry_after)
        pause.forget(page)
        pause.release()

    def _share(self, name: str, pause: Pause) -> None:
        """With the other spiders of this process and with other workers, unless it is only our proxies' affair."""
        if pause.was_asked_for and not self._hosts[name].by_proxy:
            seconds = min(pause.trouble.least_pause, LONGEST_RETRY_AFTER)
            self._pacer.clock(name).pause(seconds)
            if self._store and seconds:
                self._store.pause(name, seconds)

    def _report(self, name: str, pause: Pause) -> None:
        cause, seconds = (
            pause.trouble.failure.cause,
            round(pause.trouble.seconds_left, 1),
        )
        way = "" if pause.stops_site else " by that proxy"
        message = "%s answered %s, so it gets no request%s for %g s"
        self._context.log.of_site(
            INFO, "asked for a rest", message, name, cause, way, seconds
        )

    def _within_limit(self, seconds: float) -> float:
        limit = self._context.config.max_crawl_delay
        return seconds if limit is None else min(seconds, limit)


def _redirects_within_host(request: Request, response: Response | Request) -> bool:
    if not isinstance(response, Response) or not 300 <= response.status < 400:
        return False
    if b"Location" not in response.headers:
        return False
    location = header_of(response.headers, b"Location")
    try:
        target = urlsplit(urljoin(request.url, location))
    except ValueError:
        return False
    return target.hostname == urlsplit(request.url).hostname
