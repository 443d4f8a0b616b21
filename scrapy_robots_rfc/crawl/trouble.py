"""The timing of a site in trouble: when it may be tried again, and when its time is up.

One rule covers a robots.txt that cannot be read and pages that ask us to slow down. A site that has never answered in
this job is *dead*, and gets a short time. One that has answered is in an *outage*, and gets a longer one. Either is
tried at growing intervals, and never sooner than Retry-After says. Its time is up when a try fails after that long.
"""

import math
from time import monotonic

from ..protocol.access import Outage
from ..settings import Config
from .runtime import Stopwatch

DEAD_TIME = 30.0  # seconds, as are the others
OUTAGE_TIME = 120.0
LONGEST_RETRY_AFTER = 300.0  # A site that asks for more is not waited for.

FIRST_PAUSE = 0.5
EARLY_PAUSE = (
    8.0  # Pauses double up to this, and grow further only with the age of the trouble.
)
LONGEST_PAUSE = 300.0
RETRY_DEAD_AFTER = 60.0
SHORTEST_TRY = 2.0


class Trouble:
    """Owns the history of one site's failed tries, from the first until the site answers."""

    def __init__(
        self, config: Config, stopwatch: Stopwatch, first_pause: float = 0
    ) -> None:
        self._config = config
        self._stopwatch = stopwatch
        self._first_pause = max(first_pause, FIRST_PAUSE)
        self._due = -math.inf
        self.failure = Outage("")  # the latest
        self.failed_at = -math.inf
        self.not_before = -math.inf  # what Retry-After says
        self.is_outage = False
        self._start_anew()

    @property
    def patience(self) -> float:
        """For how long the site's requests wait at least."""
        if self._config.dry_run:
            return 0
        if self._config.hold_timeout is not None:
            return self._config.hold_timeout
        return OUTAGE_TIME if self.is_outage else DEAD_TIME

    @property
    def keeps_requests(self) -> bool:
        """Whether the requests in our queues stay there after the time is up, while there is other work."""
        return self.is_outage and self._config.keeps_requests

    @property
    def age(self) -> float:
        return self._stopwatch.seconds - self._began

    @property
    def seconds_left(self) -> float:
        """Until the next try."""
        return max(self._due - monotonic(), 0)

    @property
    def asks_to_wait(self) -> bool:
        """Whether a Retry-After is still running."""
        return monotonic() < self.not_before

    @property
    def asks_too_much(self) -> bool:
        return self.failure.retry_after > LONGEST_RETRY_AFTER and self.asks_to_wait

    @property
    def least_pause(self) -> float:
        """The seconds for which even a last try would have to wait."""
        earliest = max(
            min(self._due, self.failed_at + self._first_pause), self.not_before
        )
        return max(earliest - monotonic(), 0)

    def begin_try(self) -> None:
        """If nobody has needed the site for a long while, nothing says that this is still the same outage."""
        if self.is_outage and monotonic() - self._due > max(self.patience, OUTAGE_TIME):
            self._start_anew()

    def fail(self, failure: Outage, *, answered: bool, is_try: bool = True) -> None:
        """Note a failure. One that is no try of ours, such as a page's first 429, does not use up the time."""
        self.failure = failure
        self.failed_at = monotonic()
        self.is_outage = (
            answered or self._config.unreachable == "defer"
        ) and not failure.final
        out_of_time = is_try and self.age >= self.patience
        self.time_is_up = (
            out_of_time or failure.final or failure.retry_after > LONGEST_RETRY_AFTER
        )
        self._due = self.failed_at + self._next_pause()
        self.postpone(failure.retry_after)

    def postpone(self, seconds: float) -> None:
        self.not_before = max(self.not_before, monotonic() + seconds)
        self._due = max(self._due, self.not_before)

    def make_way(self) -> None:
        """Skip the short early pauses. In a busy crawl, those tries would take their time from the healthy sites."""
        self._due = max(
            self._due, self.failed_at + min(EARLY_PAUSE, self.patience - self.age)
        )

    def hurry(self) -> None:
        """Have the next try as soon as the site permits."""
        self._due = monotonic() + self.least_pause

    def cuts_short(self, seconds: float) -> bool:
        """Whether a try that has taken this long is to end, since the site's requests wait only for its result."""
        shortest = (
            max(SHORTEST_TRY, self.patience / 2) if self.is_outage else SHORTEST_TRY
        )
        is_decisive = self.is_last_try or not self.time_is_up
        return is_decisive and seconds >= shortest and self.age >= self.patience

    def _start_anew(self) -> None:
        self._began = self._stopwatch.seconds
        self._pause = self._first_pause / 2
        self.time_is_up = False
        self.is_last_try = False  # The crawl has nothing else to do.

    def _next_pause(self) -> float:
        longest = min(max(EARLY_PAUSE, self.age / 4), LONGEST_PAUSE)
        self._pause = min(2 * self._pause, longest)
        if self.time_is_up:
            return self._pause if self.keeps_requests else RETRY_DEAD_AFTER
        time_left = self.patience - self.age
        return min(self._pause, time_left) if time_left > 0 else self._pause
