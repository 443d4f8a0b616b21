"""The timing of a site in trouble: when it is tried again, and when its time is up.

One rule covers a robots.txt that cannot be read, and pages that ask us to slow down.
A site that has never answered in this job is *dead*, and gets a short time. A site that
has answered is in an *outage*, and gets a longer one. Either is tried at growing
intervals, and never sooner than Retry-After says, unless the user's own
ROBOTS_RFC_MAX_CRAWL_DELAY cuts a page's short. Its time is up when a try fails after
that long. ``scheduler/outages.py`` says when an outage is then given up.
"""

import math
from time import monotonic

from ..protocol.access import FailedFetch
from ..settings import Config
from .timing import Stopwatch

# All of these are seconds.
DEAD_TIME = 30.0
OUTAGE_TIME = 120.0
# A site that asks for a longer wait is not waited for.
LONGEST_RETRY_AFTER = 300.0
# The pauses between tries double from the first of these to the second. They grow
# toward the third only as the trouble gets older.
FIRST_PAUSE = 0.5
EARLY_PAUSE = 8.0
LONGEST_PAUSE = 300.0
RETRY_DEAD_AFTER = 60.0
SHORTEST_TRY = 2.0


class Trouble:
    """Owns the history of one site's failed tries, until the site answers."""

    def __init__(
        self, config: Config, stopwatch: Stopwatch, first_pause: float = 0
    ) -> None:
        self._config = config
        self._stopwatch = stopwatch
        self._first_pause = max(first_pause, FIRST_PAUSE)
        self._next_try_at = -math.inf
        # The latest failure, and its time.
        self.failure = FailedFetch("")
        self.failed_at = -math.inf
        # The time before which Retry-After forbids a try.
        self.not_before = -math.inf
        self.is_outage = False
        self._start_anew()

    @property
    def patience(self) -> float:
        """The seconds for which the site's requests wait at least."""
        if self._config.dry_run:
            return 0
        if self._config.hold_timeout is not None:
            return self._config.hold_timeout
        if self.is_outage:
            return OUTAGE_TIME
        return DEAD_TIME

    @property
    def keeps_requests(self) -> bool:
        """Whether its requests stay in our queues even after the time is up."""
        return self.is_outage and self._config.keeps_requests

    @property
    def age(self) -> float:
        return self._stopwatch.seconds - self._began

    @property
    def seconds_to_next_try(self) -> float:
        return max(self._next_try_at - monotonic(), 0)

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
        earliest = min(self._next_try_at, self.failed_at + self._first_pause)
        earliest = max(earliest, self.not_before)
        return max(earliest - monotonic(), 0)

    def begin_try(self) -> None:
        """If nobody has needed the site for long, this may well be a new outage."""
        unneeded_for = monotonic() - self._next_try_at
        if self.is_outage and unneeded_for > max(self.patience, OUTAGE_TIME):
            self._start_anew()

    def fail(
        self, failure: FailedFetch, *, answered: bool, is_try: bool = True
    ) -> None:
        """Note a failure, and plan the next try.

        ``answered`` says whether the site has answered in this job. A failure that was
        no try of ours, such as a page's first 429, never makes the time be up.
        """
        self.failure = failure
        self.failed_at = monotonic()
        may_come_back = answered or self._config.unreachable == "defer"
        self.is_outage = may_come_back and not failure.final
        is_too_late = is_try and self.age >= self.patience
        is_hopeless = failure.final or failure.retry_after > LONGEST_RETRY_AFTER
        self.time_is_up = is_too_late or is_hopeless
        self._next_try_at = self.failed_at + self._next_pause()
        self.postpone(failure.retry_after)

    def postpone(self, seconds: float) -> None:
        """Obey a Retry-After."""
        self.not_before = max(self.not_before, monotonic() + seconds)
        self._next_try_at = max(self._next_try_at, self.not_before)

    def make_way(self) -> None:
        """Skip the short early pauses, whose tries would slow down a busy crawl."""
        pause = min(EARLY_PAUSE, self.patience - self.age)
        self._next_try_at = max(self._next_try_at, self.failed_at + pause)

    def hurry(self) -> None:
        """Have the next try as soon as the site permits."""
        self._next_try_at = monotonic() + self.least_pause

    def cuts_short(self, seconds: float) -> bool:
        """Whether a try that has been under way for ``seconds`` is to be ended.

        That is so when the site's requests have waited long enough, and only the
        result of this try keeps them waiting.
        """
        shortest = SHORTEST_TRY
        if self.is_outage:
            shortest = max(shortest, self.patience / 2)
        is_decisive = self.is_last_try or not self.time_is_up
        return is_decisive and seconds >= shortest and self.age >= self.patience

    def _start_anew(self) -> None:
        self._began = self._stopwatch.seconds
        self._pause = self._first_pause / 2
        self.time_is_up = False
        # This is set when the crawl has nothing else to do.
        self.is_last_try = False

    def _next_pause(self) -> float:
        longest = min(max(EARLY_PAUSE, self.age / 4), LONGEST_PAUSE)
        self._pause = min(2 * self._pause, longest)
        if self.time_is_up and not self.keeps_requests:
            return RETRY_DEAD_AFTER
        time_left = self.patience - self.age
        if not self.time_is_up and time_left > 0:
            # One try falls on the very moment at which the time runs out.
            return min(self._pause, time_left)
        return self._pause
