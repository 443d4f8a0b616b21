"""The time limit of one download of robots.txt.

Neither middlewares nor all download handlers keep to ``download_timeout``, so we count
the time ourselves.
"""

from collections.abc import Callable

from .._scrapy.internals import DownloadTimeout
from ..crawl.timing import TICK, Stopwatch
from ..crawl.waiters import Scope

# This says whether a download must end before its timeout. It gets the seconds that the
# download has taken, and for how many of them the site has been silent.
MustEnd = Callable[[float, float], bool]

# A handler's own timeout says more than ours, so ours comes this many seconds later.
_GRACE = 0.5
# An answer that comes with fewer bytes a second than this counts as silence.
_TRICKLE = 1000


class TimeLimit:
    """Owns the time that a download has taken. It calls off ``scope`` at the limit."""

    def __init__(
        self, timeout: float, must_end: MustEnd, stopwatch: Stopwatch, scope: Scope
    ) -> None:
        self.timeout = timeout
        self._must_end = must_end
        self._stopwatch = stopwatch
        self._scope = scope
        self._last_reading = 0.0
        self._seconds = 0.0
        self._silence = 0.0
        self.is_over = False
        # The Download sets these two, and no time is counted while either is set. It is
        # then waiting for its host's turn, or standing in Scrapy's download slot.
        self.waits = 0
        self.is_in_slot = False

    def start(self) -> None:
        self._last_reading = self._stopwatch.seconds
        self._stopwatch.add_listener(self._tick)

    def stop(self) -> None:
        self._stopwatch.remove_listener(self._tick)

    def renew(self) -> None:
        """Give the download its whole timeout once more."""
        self._seconds = 0

    def note_bytes(self, count: int) -> None:
        self._silence = max(self._silence - count / _TRICKLE, 0)

    def error(self) -> Exception:
        # The time is looked at once in a tick, so a finer figure would mean nothing.
        seconds = min(self._seconds // TICK * TICK, self.timeout)
        return DownloadTimeout(f"no answer in {seconds:.3g} seconds")

    def _tick(self) -> None:
        reading = self._stopwatch.seconds
        elapsed = reading - self._last_reading
        self._last_reading = reading
        if not (self.waits or self.is_in_slot):
            self._seconds += elapsed
            self._silence += elapsed

        has_timed_out = self._seconds > self.timeout + _GRACE
        if has_timed_out or self._must_end(self._seconds, self._silence):
            self.is_over = True
            self._scope.abort()
