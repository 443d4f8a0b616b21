"""One pause of a host's pages, and the choice of the request that probes after it.

A site may refuse only one *section*, such as its search. If every probe came from that
section, the whole site would be given up. So a request for a section that has not been
refused is preferred as the probe.
"""

import math
import re
from functools import lru_cache
from heapq import nsmallest
from urllib.parse import parse_qsl, urlsplit

from ..crawl.marks import put_last
from ..crawl.trouble import LONGEST_RETRY_AFTER, Trouble
from ..protocol.access import FailedFetch
from ..settings import Config
from .clocks import LAPSE
from .deferral import Deferral
from .deferrals import Deferrals
from .request_state import RequestState, Requeue

# So many requests may be sent to the end of the queue, in search of another section.
MAX_PASSED_OVER = 10_000


def within_limit(config: Config, seconds: float) -> float:
    """Cut a pause down to ROBOTS_RFC_MAX_CRAWL_DELAY."""
    if config.max_crawl_delay is None:
        return seconds
    return min(seconds, config.max_crawl_delay)


class Pause(Deferral):
    """A deferral that lets one request go when a try is due. It owns which one.

    That request is the *candidate* while it passes the middlewares, which may yet drop
    it or answer it. It becomes the probe when it reaches the download handler.
    """

    for_rules = False

    def __init__(
        self, deferrals: Deferrals, trouble: Trouble, *, stops_site: bool
    ) -> None:
        super().__init__(deferrals, trouble)
        self.stops_site = stops_site
        # There was a 429 or a Retry-After, and not only plain 503s.
        self.was_asked_for = False
        # Only a few pages have answered a plain 503.
        self.has_short_row = False
        # The host has gone on refusing after the time that it named at first.
        self.has_failed_probe = False
        self.probe: RequestState | None = None
        self._candidate: RequestState | None = None
        # A candidate that has not been sent by this time makes way for another.
        self._candidate_until = -math.inf
        self._refused_sections: set[str] = set()
        self._passed_over_urls: set[str] = set()

    @property
    def seconds_left(self) -> float:
        if self.probe:
            return math.inf
        for_candidate = self._candidate_until - self._deferrals.time.now()
        return max(self.trouble.seconds_to_next_try, for_candidate)

    @property
    def is_tentative(self) -> bool:
        """Whether the cause may be just a few broken pages."""
        return self.has_short_row and not self.was_asked_for

    @property
    def has_known_end(self) -> bool:
        """Whether the host has said when it will answer again, and is believed."""
        trouble = self.trouble
        if self.has_failed_probe or trouble.time_is_up:
            return False
        return trouble.failure.retry_after > 0

    @property
    def is_due(self) -> bool:
        """Whether a probe may be sent now."""
        return not self.probe and not self.trouble.seconds_to_next_try

    # The way of a probe.

    def lets_pass(self, page: RequestState, delay: float) -> bool:
        """Whether the request may go on to the middlewares. One at a time may.

        A middleware may await a download of its own for the candidate, so a component's
        request passes too. ``delay`` is the host's Crawl-delay.
        """
        if not self.is_due:
            return False
        if not self.seconds_left and not self._better_probe_waits(page):
            self._look_for_other_section(page)
            self._candidate = page
            self._candidate_until = self._deferrals.time.now() + delay + LAPSE
        return self._candidate is page or page.turn.from_component

    def begin_probe(self, page: RequestState) -> None:
        self.probe = page
        page.was_probe = True
        self.trouble.begin_try()

    def prolong(
        self, page: RequestState, failure: FailedFetch, *, asked_for: bool
    ) -> None:
        """The request has been refused, or its connection has failed."""
        if asked_for:
            self.was_asked_for = True
        is_probe = self.probe is page
        if is_probe:
            self.has_failed_probe = True
        is_first = self.trouble.failed_at == -math.inf
        if is_probe or is_first or failure.retry_after > LONGEST_RETRY_AFTER:
            self.trouble.fail(failure, answered=True, is_try=is_probe)
        else:
            # Requests that were on their way together count as one failure.
            self.trouble.postpone(failure.retry_after)
        self.forget(page)
        self.release()

    def note_refused(self, url: str) -> None:
        self._refused_sections.add(_section_of(url))

    def forget(self, page: RequestState) -> None:
        """The request is no longer on its way to the host."""
        if page is not self._candidate and page is not self.probe:
            return
        self._candidate = None
        self._candidate_until = -math.inf
        if page is self.probe:
            self.probe = None
        self.release()

    # The choice of a probe.

    def _look_for_other_section(self, page: RequestState) -> None:
        """Send a request for a refused section to the end of the scheduler's queue.

        This begins when half of the site's time is gone, so that another section gets a
        chance before the site is given up. Each URL is passed over only once.
        """
        if self.trouble.age < self.trouble.patience / 2 or not self._is_refused(page):
            return
        url = page.request.url
        passed_over = self._passed_over_urls
        if url in passed_over or len(passed_over) >= MAX_PASSED_OVER:
            return
        if self._queues.would_keep(page):
            passed_over.add(url)
            put_last(page.request)
            raise Requeue

    def _better_probe_waits(self, page: RequestState) -> bool:
        """Whether this request's section is refused, and a held request's is not.

        A request that comes from the scheduler can be quicker than the held request
        that was released to probe.
        """
        if not self._is_refused(page):
            return False
        return not all(self._is_refused(other) for other in self.waiters)

    def _is_refused(self, page: RequestState) -> bool:
        return _section_of(page.request.url) in self._refused_sections

    def _those_to_release(self) -> list[RequestState]:
        """Under a project's own queue thousands may wait, and only one can pass."""
        if self.is_due and self.origins:
            return nsmallest(1, self.waiters, key=self._rank_as_probe)
        return super()._those_to_release()

    def _rank_as_probe(self, page: RequestState) -> tuple[bool, tuple[float, int]]:
        return self._is_refused(page), page.turn.rank


@lru_cache(maxsize=MAX_PASSED_OVER)
def _section_of(url: str) -> str:
    """Return the page's folder, or a script's path and the names of its parameters.

    Numbers make no difference, so /2024/a and /2025/b are in the same section.
    """
    parts = urlsplit(url)
    if parts.query:
        names = sorted({name for name, _ in parse_qsl(parts.query)})
        section = f"{parts.path}?{'&'.join(names)}"
    else:
        section = parts.path.rstrip("/").rpartition("/")[0]
    return re.sub(r"\d+", "", section)
