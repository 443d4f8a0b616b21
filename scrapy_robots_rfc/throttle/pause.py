"""One pause of a host's pages, and the choice of the request that probes when it is over."""

import math
import re
from functools import lru_cache
from heapq import nsmallest
from urllib.parse import parse_qsl, urlsplit

from ..crawl.marks import put_last
from ..crawl.trouble import Trouble
from .clocks import LAPSE
from .deferral import Deferral
from .deferrals import Deferrals
from .request_state import RequestState, Requeue

MAX_PASSED_OVER = 10_000  # requests that are sent to the end of the queue, in search of another part of the site


class Pause(Deferral):
    """A deferral that lets one request go when a try is due. It owns who that is."""

    for_rules = False

    def __init__(
        self, deferrals: Deferrals, trouble: Trouble, *, stops_site: bool
    ) -> None:
        super().__init__(deferrals, trouble)
        self.stops_site = stops_site
        self.was_asked_for = (
            False  # by a 429 or a Retry-After, and not only by plain 503s
        )
        self.has_short_row = False  # Only a few pages have answered those.
        self.probe: RequestState | None = None
        self._candidate: RequestState | None = (
            None  # It is on its way through the middlewares.
        )
        self._candidate_until = -math.inf
        self._refused_sections: set[str] = set()
        self._passed_over: set[str] = set()  # URLs

    @property
    def seconds_left(self) -> float:
        if self.probe:
            return math.inf
        return max(
            self.trouble.seconds_left,
            self._candidate_until - self._deferrals.time.now(),
        )

    @property
    def is_tentative(self) -> bool:
        return self.has_short_row and not self.was_asked_for

    @property
    def is_due(self) -> bool:
        return not self.probe and not self.trouble.seconds_left

    def note_refused(self, url: str) -> None:
        self._refused_sections.add(_section_of(url))

    def lets_pass(self, page: RequestState, delay: float) -> bool:
        """One request at a time passes the middlewares. They may await a download of their own, which passes too."""
        if not self.is_due:
            return False
        if not self.seconds_left and not self._better_probe_waits(page):
            self._look_for_other_section(page)
            self._candidate = page
            self._candidate_until = self._deferrals.time.now() + delay + LAPSE
        return self._candidate is page or page.turn.from_component

    def forget(self, page: RequestState) -> None:
        """The request is no longer on its way to the host."""
        if page is self._candidate or page is self.probe:
            self._candidate, self._candidate_until = None, -math.inf
            if page is self.probe:
                self.probe = None
            self.release()

    def _look_for_other_section(self, page: RequestState) -> None:
        """A site may refuse only one section, such as its search. Before it is given up, another gets a chance."""
        url, trouble = page.request.url, self.trouble
        if trouble.age < trouble.patience / 2 or not self._is_refused(page):
            return
        if (
            self._queues.would_keep(page)
            and url not in self._passed_over
            and len(self._passed_over) < MAX_PASSED_OVER
        ):
            self._passed_over.add(url)
            put_last(page.request)
            raise Requeue

    def _better_probe_waits(self, page: RequestState) -> bool:
        """A request that comes from the scheduler can be quicker than the held one that was released to probe."""
        return self._is_refused(page) and not all(map(self._is_refused, self.waiters))

    def _is_refused(self, page: RequestState) -> bool:
        return _section_of(page.request.url) in self._refused_sections

    def _those_to_release(self) -> list[RequestState]:
        """Under another queue thousands may wait, of which only one can pass."""
        if self.is_due and self.origins:
            return nsmallest(1, self.waiters, key=self._rank_as_probe)
        return super()._those_to_release()

    def _rank_as_probe(self, page: RequestState) -> tuple[bool, tuple[float, int]]:
        return self._is_refused(page), page.turn.rank


@lru_cache(maxsize=MAX_PASSED_OVER)
def _section_of(url: str) -> str:
    """The page's folder, or a script's path and the names of its parameters. Numbers make no difference."""
    parts = urlsplit(url)
    if parts.query:
        names = sorted({name for name, _ in parse_qsl(parts.query)})
        section = f"{parts.path}?{'&'.join(names)}"
    else:
        section = parts.path.rstrip("/").rpartition("/")[0]
    return re.sub(r"\d+", "", section)
