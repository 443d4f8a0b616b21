"""The one record of the sites in trouble that requests wait for."""

from collections.abc import Callable, Iterator
from typing import Protocol

from scrapy import Request

from ..crawl.context import CrawlContext
from ..crawl.timing import TimeSource
from ..crawl.trouble import Trouble
from ..protocol.origins import Origin
from .active import ActiveRequests
from .deferral import Deferral, Skipping
from .request_state import RequestState

# A stop waits for this many seconds for the tries that its media downloads need.
STOP_GRACE = 5.0


class Queues(Protocol):
    """What is needed here of the scheduler. ``scheduler/queues.py`` explains each."""

    is_shared: bool

    def would_keep(self, page: RequestState) -> bool: ...
    def is_lasting(self, request: Request) -> bool: ...
    def reconsider(self, host: str) -> None: ...


class Deferrals:
    """Owns the deferrals for a robots.txt, and the pauses that the back-off adds."""

    def __init__(
        self,
        context: CrawlContext,
        queues: Queues,
        active: ActiveRequests,
        time: TimeSource,
    ) -> None:
        self.queues = queues
        self.active = active
        self.time = time
        # This is called whenever a site's time is found to be up.
        self.on_time_up: Callable[[], None] = lambda: None
        self._stats = context.crawler.stats
        self._for_robots_txt: dict[Origin, Deferral] = {}
        # A host has one pause for all its pages, or one for each proxy, or both.
        self._pauses: dict[str, list[Deferral]] = {}
        self._closing_since: float | None = None

    def __iter__(self) -> Iterator[Deferral]:
        yield from self._for_robots_txt.values()
        for pauses in self._pauses.values():
            yield from pauses

    # Who waits for what.

    def of(self, origin: Origin | None) -> Deferral | None:
        """Return the deferral that keeps all of the origin's requests waiting."""
        if origin is None:
            return None
        pauses = self._pauses_of(origin)
        pause = next((each for each in pauses if each.stops_site or each.fate), None)
        if pause and pause.trouble.seconds_to_next_try:
            return pause
        # A pause that is over gets no probe for as long as robots.txt cannot be read.
        return self._for_robots_txt.get(origin) or pause

    def concerning(self, origin: Origin | None) -> Deferral | None:
        """As ``of``, or else a pause that only some of the requests have waited for."""
        if origin is None:
            return None
        return self.of(origin) or next(iter(self._pauses_of(origin)), None)

    def holding(self, page: RequestState) -> Deferral | None:
        """Return the deferral that the request waits for, or is making a try for."""
        for pause in self._pauses.get(page.host, ()):
            if page in pause.waiters:
                return pause
        return self.of(page.origin)

    def awaits_rules(self, origin: Origin) -> bool:
        """Whether requests wait for the origin's robots.txt to come back."""
        return origin in self._for_robots_txt

    def is_pausing(self, host: str) -> bool:
        return any(pause.origins for pause in self._pauses.get(host, ()))

    def skipping(self, origin: Origin | None) -> Skipping:
        """Say which of the scheduler's queues are to keep the origin's requests."""
        if not (self._for_robots_txt or self._pauses):
            return Skipping.NONE
        deferral = self.concerning(origin)
        if deferral is None:
            return Skipping.NONE
        return deferral.skipping

    def is_lingering(self, origin: Origin) -> bool:
        """Whether the origin has been in trouble for a long time."""
        deferral = self.concerning(origin)
        return deferral is not None and deferral.is_lingering

    def lingering_origins(self) -> set[Origin]:
        origins: set[Origin] = set()
        for deferral in self:
            if deferral.is_lingering:
                origins |= deferral.origins
        return origins

    def _pauses_of(self, origin: Origin) -> list[Deferral]:
        pauses = self._pauses.get(origin.host, ())
        return [pause for pause in pauses if origin in pause.origins]

    # A robots.txt that cannot be read.

    async def wait_for_next_try(
        self, page: RequestState, origin: Origin, trouble: Trouble
    ) -> bool:
        """Wait for the site's next try. Return False if the request is to fail."""
        if trouble.time_is_up and not trouble.keeps_requests:
            self.end(origin)
            return False
        deferral = self._for_robots_txt.get(origin)
        if deferral is None or deferral.trouble is not trouble:
            self.end(origin)
            deferral = Deferral(self, trouble)
            self._for_robots_txt[origin] = deferral
            self._count()
        return await deferral.wait(page, origin)

    def end(self, origin: Origin) -> None:
        """Nothing needs to wait for the origin's robots.txt any more."""
        if origin in self._for_robots_txt:
            deferral = self._for_robots_txt.pop(origin)
            self._count()
            deferral.end()

    def _count(self) -> None:
        self._stats.set_value("robots_rfc/deferred", len(self._for_robots_txt))

    # Pages that are refused.

    def add(self, host: str, pause: Deferral) -> None:
        self._pauses.setdefault(host, []).append(pause)

    def remove(self, host: str, pause: Deferral) -> None:
        self._pauses[host].remove(pause)
        if not self._pauses[host]:
            del self._pauses[host]
        pause.end()

    def pauses(self) -> Iterator[tuple[str, float]]:
        """Give each host whose pages have asked us to stay away, and until when."""
        for host, pauses in self._pauses.items():
            for pause in pauses:
                if pause.stops_site and not pause.trouble.asks_too_much:
                    yield host, pause.trouble.not_before

    # A stop does not sit out a pause.

    def is_too_long_for_stop(self, seconds: float, *, waited: float = 0) -> bool:
        """Whether the crawl is closing, and will not wait for ``seconds`` more.

        Of the seconds already ``waited``, those since the stop began count too.
        """
        if self._closing_since is None:
            return False
        closing_for = self.time.now() - self._closing_since
        return min(waited, closing_for) + seconds > STOP_GRACE

    def note_closing(self) -> None:
        if self._closing_since is None:
            self._closing_since = self.time.now()
        for deferral in self:
            if any(deferral.delays_stop(page) for page in deferral.waiters):
                deferral.release()

    def close(self) -> None:
        for deferral in self:
            deferral.end()
