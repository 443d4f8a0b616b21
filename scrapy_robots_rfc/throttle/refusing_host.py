"""One host's pauses, and what each answer of the host does to them.

``backoff.py`` tells the usual case: a 429 pauses the *whole* host. There are two more.

A row of pages that answer a plain 503 begins a pause as well. A shorter row may be just
some broken pages. It begins a *tentative* pause when one of them is about to spend its
last retry, and that pause ends soon, whatever the host does.

Behind several proxies, a refusal is first taken to concern only its own proxy. A
request that is about to take that proxy is turned back, so that the project's
middlewares can pick another. The whole host pauses only when nothing gets an answer any
more.
"""

from dataclasses import dataclass, replace
from logging import INFO

from ..crawl.context import CrawlContext
from ..crawl.trouble import LONGEST_RETRY_AFTER, Trouble
from ..protocol.access import FailedFetch
from .clocks import TurnedBack
from .deferrals import Deferrals
from .pacer import Pacer
from .pause import Pause, within_limit
from .proxies import Detours, ProxyHistory
from .request_state import RequestState
from .retries import RetrySettings
from .shared_pauses import SharedPauses
from .unavailable import UnavailablePages

# The least seconds of a host's first pause.
FIRST_PAUSE = 1.0
# Fewer pages than this that answer a plain 503 may be just some broken pages.
ROW_OF_503S = 5
# The seconds for which the pages of a shorter row are waited for.
TENTATIVE_TIME = 15.0
# After so many refusals in a row, by whichever proxies, the whole host pauses.
ROW_OF_REFUSALS = 50


@dataclass(frozen=True, slots=True)
class HostServices:
    """The parts of a crawl that all its refusing hosts use."""

    context: CrawlContext
    deferrals: Deferrals
    pacer: Pacer
    proxies: ProxyHistory
    retries: RetrySettings
    shared: SharedPauses
    unavailable: UnavailablePages


class RefusingHost:
    """Owns one host's pauses, and what has happened since its last good answer."""

    def __init__(self, name: str, services: HostServices) -> None:
        self._name = name
        self._services = services
        self._whole: Pause | None = None
        self._by_proxy: dict[str, Pause] = {}
        # The trouble of a pause that a mere redirect has ended. The next pause of the
        # whole host carries it on.
        self._earlier: Trouble | None = None
        self._row_of_refusals = 0
        self._detours = Detours()

    # Which pauses there are.

    @property
    def has_pauses(self) -> bool:
        return bool(self._whole or self._by_proxy)

    @property
    def is_pausing(self) -> bool:
        """Whether the whole host has a pause that lets no new probe go."""
        return self._whole is not None and not self._whole.is_due

    @property
    def pause_left(self) -> float:
        """The seconds until the whole host may be probed."""
        if self._whole is None:
            return 0
        return self._whole.trouble.seconds_to_next_try

    @property
    def is_open_ended(self) -> bool:
        """Whether nobody can say when the host's pauses will be over."""
        if self._by_proxy:
            return True
        return self._whole is not None and not self._whole.has_known_end

    def pause_for(self, url: str) -> Pause | None:
        """Return the pause that a request waits for before it is given a proxy."""
        if self._whole:
            return self._whole
        proxy = self._detours.awaited_proxy(url)
        if proxy is None:
            return None
        return self._by_proxy.get(proxy)

    def pauses_by(self, proxy: str) -> list[Pause]:
        """Return the pauses that hold for a request which takes this proxy."""
        pauses = (self._whole, self._by_proxy.get(proxy))
        return [pause for pause in pauses if pause]

    def _all_pauses(self) -> list[Pause]:
        pauses = (self._whole, *self._by_proxy.values())
        return [pause for pause in pauses if pause]

    # A request is about to be sent, or never will be.

    def probe_or_turn_back(self, page: RequestState, proxy: str) -> None:
        """Make the request the probe of its pauses, or raise if one is not over."""
        pauses = self.pauses_by(proxy)
        if all(pause.is_due for pause in pauses):
            for pause in pauses:
                pause.begin_probe(page)
            return
        if proxy in self._by_proxy and not self._by_proxy[proxy].is_due:
            self._turn_from_proxy(page, proxy)
        raise TurnedBack

    def forget(self, page: RequestState) -> None:
        """The request has left the downloader, and so cannot probe."""
        for pause in self._all_pauses():
            pause.forget(page)

    def _turn_from_proxy(self, page: RequestState, proxy: str) -> None:
        tries_another = self._detours.turn_back(page, proxy)
        if tries_another:
            return
        self._row_of_refusals += 1
        if not self._whole and self._has_no_other_way():
            trouble = self._by_proxy[proxy].trouble
            failure = replace(trouble.failure, retry_after=trouble.seconds_to_next_try)
            self._begin_whole_pause(failure, asked_for=True)

    # What came of a request.

    def note_request_to_pause(
        self, page: RequestState, proxy: str, failure: FailedFetch
    ) -> None:
        """The answer was a 429, or a 503 with Retry-After."""
        self._row_of_refusals += 1
        if proxy in self._by_proxy:
            self._by_proxy[proxy].prolong(page, failure, asked_for=True)
        elif not self._services.proxies.has_one_way(self._name):
            pause = self._new_pause(stops_site=False)
            self._by_proxy[proxy] = pause
            pause.prolong(page, failure, asked_for=True)
            self._report(pause)
        if self._whole:
            self._whole.prolong(page, failure, asked_for=True)
            self._note_length()
            self._share(self._whole)
        elif self._has_no_other_way():
            self._begin_whole_pause(failure, asked_for=True)

    def note_plain_503(
        self, page: RequestState, proxy: str, failure: FailedFetch
    ) -> None:
        """The answer was a 503 without Retry-After."""
        unavailable = self._services.unavailable
        row = unavailable.add(self._name, page.request.url)
        is_last_retry = self._services.retries.is_last_retry(page.request)
        if proxy in self._by_proxy:
            self._by_proxy[proxy].prolong(page, failure, asked_for=False)

        pause = self._whole
        if pause is None:
            if row >= ROW_OF_503S or (row and is_last_retry):
                pause = self._begin_whole_pause(failure, asked_for=False)
                pause.has_short_row = row < ROW_OF_503S
            return
        if row >= ROW_OF_503S:
            pause.has_short_row = False
        if is_last_retry and pause.probe is page and _is_tentative_and_old(pause):
            # The row has stayed short, so its pages are broken and the host is well.
            unavailable.end_row(self._name)
            self._end_pauses(page)
        else:
            pause.prolong(page, failure, asked_for=False)
            self._note_length()
            self._share(pause)

    def note_error(self, page: RequestState, error: Exception) -> None:
        """The download has failed.

        A host that has had enough may begin to drop connections. Any other error is
        that of the page alone, and shows that the host answers again.
        """
        probed = [pause for pause in self._all_pauses() if pause.probe is page]
        if probed and isinstance(error, self._services.retries.network_errors):
            for pause in probed:
                failure = replace(pause.trouble.failure, retry_after=0)
                pause.prolong(page, failure, asked_for=False)
        else:
            self._end_pauses(page)

    def note_answer(self, page: RequestState, proxy: str, *, is_page: bool) -> None:
        """The answer was no refusal.

        A redirect within the host is no page. After one, all requests may go on. But if
        the next is refused, that is still the same outage.
        """
        self._row_of_refusals = 0
        if is_page:
            self._services.unavailable.end_row(self._name)
            self._earlier = None
        elif self._whole:
            self._earlier = self._whole.trouble
        by_free_proxy = proxy not in self._by_proxy
        self._detours.note_answer(page.request.url, by_free_proxy=by_free_proxy)

        # Usually only the probe ends the whole host's pause, since any other request
        # was on its way before the pause began. These are the exceptions.
        by_other_way = by_free_proxy and bool(self._by_proxy)
        is_tentative = self._whole is not None and self._whole.is_tentative
        also_whole = by_other_way or page.ignores_pause or is_tentative
        self._end_pauses(page, also_whole=also_whole)

    def adopt_pause(self, seconds: float) -> None:
        """Keep to a pause that another run, spider or worker was asked for."""
        # If the host has a pause already, the other's refusal is as good as a probe.
        is_try = self._whole is not None
        self._whole = self._whole or self._new_pause(stops_site=True)
        self._whole.was_asked_for = True
        failure = FailedFetch("HTTP 429 or 503, to another run or worker", seconds)
        self._whole.trouble.fail(failure, answered=True, is_try=is_try)
        self._whole.has_failed_probe = is_try
        self._note_length()
        self._whole.release()

    # Beginning and ending a pause.

    def _has_no_other_way(self) -> bool:
        """Whether another proxy is unlikely to get an answer."""
        if self._services.proxies.has_one_way(self._name):
            return True
        return self._row_of_refusals >= ROW_OF_REFUSALS

    def _begin_whole_pause(self, failure: FailedFetch, *, asked_for: bool) -> Pause:
        earlier = self._earlier
        self._earlier = None
        pause = self._new_pause(stops_site=True, trouble=earlier)
        self._whole = pause
        pause.was_asked_for = asked_for
        pause.trouble.begin_try()
        pause.trouble.fail(failure, answered=True, is_try=earlier is not None)
        pause.has_failed_probe = earlier is not None
        self._note_length()
        self._share(pause)
        self._report(pause)
        return pause

    def _new_pause(self, *, stops_site: bool, trouble: Trouble | None = None) -> Pause:
        services = self._services
        if trouble is None:
            config = services.context.config
            seconds = max(FIRST_PAUSE, 2 * services.pacer.delay(self._name))
            first_pause = within_limit(config, seconds)
            trouble = Trouble(config, services.context.stopwatch, first_pause)
        pause = Pause(services.deferrals, trouble, stops_site=stops_site)
        services.deferrals.add(self._name, pause)
        return pause

    def _end_pauses(self, page: RequestState, *, also_whole: bool = False) -> None:
        """End the pauses whose probe this request was."""
        deferrals = self._services.deferrals
        if self._whole and (also_whole or self._whole.probe is page):
            deferrals.remove(self._name, self._whole)
            self._whole = None
            self._services.pacer.measure(self._name).end_pause()
        for proxy, pause in list(self._by_proxy.items()):
            if pause.probe is page:
                del self._by_proxy[proxy]
                deferrals.remove(self._name, pause)

    def _note_length(self) -> None:
        """The whole host's pause has begun or grown, which slows the host's pace."""
        now = self._services.deferrals.time.now()
        self._services.pacer.measure(self._name).note_pause(now, self.pause_left)

    def _share(self, pause: Pause) -> None:
        """Tell other spiders and workers, unless only our proxies may be refused."""
        if pause.was_asked_for and not self._by_proxy:
            seconds = min(pause.trouble.least_pause, LONGEST_RETRY_AFTER)
            self._services.shared.announce(self._name, seconds)

    def _report(self, pause: Pause) -> None:
        cause = pause.trouble.failure.cause
        seconds = round(pause.trouble.seconds_to_next_try, 1)
        way = "" if pause.stops_site else " by that proxy"
        message = "%s answered %s, so it gets no request%s for %g s"
        log = self._services.context.log
        log.of_site(INFO, "asked for a rest", message, self._name, cause, way, seconds)


def _is_tentative_and_old(pause: Pause) -> bool:
    """Whether the pause is tentative, and has had all the time that such a one gets."""
    longest = min(TENTATIVE_TIME, pause.trouble.patience)
    return pause.is_tentative and pause.trouble.age >= longest
