"""How fast a slow host's pages have gone, and so how long more of them will take.

Nothing here makes a request wait. ``scheduler/time_left.py`` is the only reader.
"""

import math
from typing import NamedTuple

# A mean follows about this many of the latest values.
_WINDOW = 16
# Until a page has been downloaded, one is taken to need at most this many seconds.
_UNMEASURED = 5.0
# A host's only pause is taken not to recur once it has served twice as many pages as
# before it, and this many more.
_PAGES_TO_RECOVER = 5


class Bounds(NamedTuple):
    """A number that is known only to lie between these two."""

    least: float
    most: float

    def plus(self, other: "Bounds") -> "Bounds":
        return Bounds(self.least + other.least, self.most + other.most)


class _Mean:
    """A mean in which old values fade."""

    __slots__ = ("count", "value")

    def __init__(self) -> None:
        self.count = 0
        self.value = 0.0

    def add(self, value: float) -> None:
        self.count += 1
        self.value += (value - self.value) / min(self.count, _WINDOW)


class Pace:
    """Owns what one crawl has measured of one host's downloads and pauses."""

    __slots__ = (
        "_downloads",
        "_lags",
        "_last_end",
        "_pause",
        "_pauses",
        "_redirects",
        "_run",
        "_runs",
    )

    def __init__(self) -> None:
        self._downloads = _Mean()
        # The seconds that a page has waited for its turn beyond the delay, as it does
        # when other spiders or workers get turns too.
        self._lags = _Mean()
        self._redirects = _Mean()
        self._last_end = -math.inf
        # The beginning and the planned end of the present pause.
        self._pause: tuple[float, float] | None = None
        # The lengths of the pauses that have ended.
        self._pauses = _Mean()
        # A run is the pages between two pauses. The present one is not in the mean.
        self._run = 0
        self._runs = _Mean()

    # What happens.

    def note_download(
        self, asked: float, began: float, ended: float, delay: float, redirects: int
    ) -> None:
        """A page has had its turn, for which it asked at the time ``asked``."""
        self._downloads.add(ended - began)
        waited = began - max(asked, self._last_end)
        self._lags.add(max(waited - delay, 0))
        self._redirects.add(redirects)
        self._last_end = ended
        if self._pause is None:
            self._run += 1

    def note_pause(self, now: float, seconds: float) -> None:
        """The host begins a pause, or prolongs it, for ``seconds`` from now."""
        if self._pause:
            self._pause = (self._pause[0], now + seconds)
            return
        self._pause = (now, now + seconds)
        if self._pauses.count == 1:
            # A rate limiter may allow a burst at first, which says little of the rest.
            self._runs = _Mean()
        self._runs.add(self._run)
        self._run = 0

    def end_pause(self) -> None:
        began, ended = self._pause or (0, 0)
        self._pauses.add(ended - began)
        self._pause = None

    # What to expect.

    @property
    def lag(self) -> float:
        return self._lags.value

    @property
    def download(self) -> Bounds:
        """The seconds from a page's turn to the end of its download."""
        if not self._downloads.count:
            return Bounds(0, _UNMEASURED)
        return Bounds(self._downloads.value, self._downloads.value)

    def turns_for(self, requests: Bounds) -> Bounds:
        """Each redirect may need a turn of its own."""
        # The pages of a chain of n redirects have had n / 2 of them on average.
        turns_each = 1 + 2 * self._redirects.value
        return Bounds(requests.least, requests.most * turns_each)

    def further_pauses(self, pages: Bounds, step: float) -> Bounds:
        """Return the seconds that pauses which have not begun yet will add.

        Each also wastes the turn of the page that is refused, which takes ``step``.
        """
        if not self._pauses.count:
            return Bounds(0, 0)
        usual_run = self._runs.value
        if self._pauses.count == 1 and self._run > 2 * usual_run + _PAGES_TO_RECOVER:
            return Bounds(0, 0)
        run = max(usual_run, self._run, 1)
        seconds = self._pauses.value + step
        most = (pages.most + self._run) // run * seconds
        is_regular = self._runs.count > 1 and self._run <= 2 * usual_run
        if not is_regular:
            return Bounds(0, most)
        return Bounds(max(pages.least - 1, 0) // run * seconds, most)
