"""Lets code on the reactor use a store, and do without it while it is down.

Every call to the store runs on one thread, in order. A call that fails, or gets no
answer in time, gives its caller a fallback value. The store then counts as down, and
further calls get their fallback at once, except for one now and then that tries again.

Callbacks can keep the reactor busy for seconds, and calls then queue up for the thread.
Neither is the store's fault. So the time limit applies only to the call that the thread
is making, and it goes by the crawl's stopwatch, which leaves out stalls.
"""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from logging import INFO, WARNING
from time import monotonic
from typing import Any, NamedTuple, TypeVar

from ..crawl.context import CrawlContext
from ..crawl.tasks import when_done
from ..crawl.timing import Stopwatch
from ..crawl.waiters import Waiter
from ..protocol.access import Answer
from ..reporting.errors import SetupError
from ..reporting.text import loggable
from ..settings import Location
from .lease import LEASE, RENEW_EVERY, HeldLeases, Lease
from .location import store_at
from .records import TIMEOUT, Key, SharedStore, Stored, UnusableRecord
from .thread import BackgroundThread, Periodic

T = TypeVar("T")

# A store that is down is left alone for so many seconds.
RETRY_AFTER = 2.0

_TROUBLE = (
    "Trouble with the store %s: %s. "
    "Going on from memory and the network while it lasts."
)


class _Call(NamedTuple):
    future: Future[Any]
    waiter: Waiter[Any]
    fallback: object
    # The stat under robots_rfc/store/ that counts a success, if there is one.
    stat: str


class StoreClient:
    """Owns the store, the calls under way, and whether the store counts as down."""

    def __init__(self, location: Location, context: CrawlContext) -> None:
        self._store = store_at(location)
        self._where = str(location)
        self._stats = context.crawler.stats
        self._log = context.log
        self._thread: BackgroundThread | None = None
        self._calls: deque[_Call] = deque()
        self._watchdog = _Watchdog(context.stopwatch, on_timeout=self._time_out)
        # While the store is down, this is the time of the next try.
        self._retry_at: float | None = None
        self._closed = False

        # These two are None unless workers can take turns through the store.
        self.shared: SharedStore | None = None
        self._leases: HeldLeases | None = None
        if isinstance(self._store, SharedStore):
            self._refuse_cluster(self._store)
            self.shared = self._store
            self._leases = HeldLeases(self._store)

    def _refuse_cluster(self, store: SharedStore) -> None:
        if store.is_cluster():
            raise SetupError(
                f"ROBOTS_RFC_STORE is {self._where!r}, which is a Redis in cluster "
                "mode. Workers could not take turns through it. It accepts a single "
                "Redis server."
            )

    def load(self, key: Key) -> Waiter[Stored | None]:
        return self.call(partial(self._store.load, key), fallback=None)

    def save(self, key: Key, answer: Answer) -> None:
        self.call(partial(self._store.save, key, answer), fallback=None, stat="saved")

    def pause(self, host: str, seconds: float) -> None:
        """Tell the other workers to leave the host alone. The store must be shared."""
        assert self.shared
        self.call(partial(self.shared.pause, host, seconds), fallback=None)

    def pause_left(self, host: str) -> Waiter[float]:
        """The seconds that remain of any worker's pause. The store must be shared."""
        assert self.shared
        return self.call(partial(self.shared.pause_left, host), fallback=0)

    def lease(self, name: str, seconds: float = 0) -> Lease | None:
        """Return a lease that is yet to be claimed, or None if the store is not shared.

        If this worker dies, the lease lasts ``seconds`` longer than the usual time.
        """
        if self._leases is None:
            return None
        return Lease(self, self._leases, name, seconds + LEASE)

    async def close(self) -> None:
        """Wait for the calls under way, for as long as the store answers them."""
        if self._thread is None:
            return
        finished = self.call(self._store.close, fallback=None)
        self._closed = True
        self._thread.stop()
        await finished

    def call(self, function: Callable[[], T], fallback: T, stat: str = "") -> Waiter[T]:
        """Run ``function`` on the thread. In any trouble the result is ``fallback``."""
        waiter: Waiter[T] = Waiter()
        if self._closed or self._is_left_alone():
            waiter.resolve(fallback)
            return waiter
        if self._retry_at:
            # Only this call tries the store. Others keep away until it has an outcome.
            self._retry_at = monotonic() + TIMEOUT + RETRY_AFTER

        future: Future[T] = Future()
        self._calls.append(_Call(future, waiter, fallback, stat))
        when_done(future, self._settle_finished)
        if self._thread is None:
            self._thread = self._start_thread()
        self._thread.submit(function, future)
        self._watchdog.start(self._thread)
        return waiter

    def _is_left_alone(self) -> bool:
        return self._retry_at is not None and monotonic() < self._retry_at

    def _start_thread(self) -> BackgroundThread:
        if self._leases is None:
            return BackgroundThread()
        return BackgroundThread(Periodic(self._leases.renew, RENEW_EVERY))

    def _settle_finished(self) -> None:
        while self._calls and self._calls[0].future.done():
            call = self._calls.popleft()
            error = call.future.exception()
            self._settle(call, error)
            if error and _means_down(error):
                # Each of the queued calls could take just as long to fail.
                self._fail_all(error)
        if not self._calls:
            self._watchdog.stop()

    def _time_out(self) -> None:
        self._fail_all(TimeoutError(f"no answer in {TIMEOUT:g} seconds"))

    def _fail_all(self, error: BaseException) -> None:
        """End every call under way. One that has just finished keeps its outcome."""
        calls = self._calls
        self._calls = deque()
        for call in calls:
            if call.future.done():
                self._settle(call, call.future.exception())
            else:
                self._settle(call, error)
                call.future.cancel()

    def _settle(self, call: _Call, error: BaseException | None) -> None:
        if error and _means_down(error):
            self._retry_at = monotonic() + RETRY_AFTER
        elif self._retry_at and not self._closed:
            self._retry_at = None
            self._log.say(INFO, "The store %s is in use again", self._where)

        if error:
            self._stats.inc_value("robots_rfc/store/errors")
            cause = loggable(str(error)).rstrip(".")
            self._log.once(WARNING, _TROUBLE, self._where, cause)
            call.waiter.resolve(call.fallback)
            return
        if call.stat:
            self._stats.inc_value(f"robots_rfc/store/{call.stat}")
        call.waiter.resolve(call.future.result())


def _means_down(error: BaseException) -> bool:
    """A store that hands over an unusable record has still answered."""
    return not isinstance(error, UnusableRecord)


class _Watchdog:
    """Calls ``on_timeout`` when the thread has finished no job for TIMEOUT seconds."""

    def __init__(self, stopwatch: Stopwatch, on_timeout: Callable[[], None]) -> None:
        self._stopwatch = stopwatch
        self._on_timeout = on_timeout
        # This is None while no call is under way.
        self._thread: BackgroundThread | None = None
        self._jobs_done = 0
        self._progress_at = 0.0

    def start(self, thread: BackgroundThread) -> None:
        """A watchdog that is running already keeps the time that it has counted."""
        if self._thread is None:
            self._thread = thread
            self._note_progress(thread)
            self._stopwatch.add_listener(self._check)

    def stop(self) -> None:
        self._thread = None
        self._stopwatch.remove_listener(self._check)

    def _note_progress(self, thread: BackgroundThread) -> None:
        self._jobs_done = thread.jobs_done
        self._progress_at = self._stopwatch.seconds

    def _check(self) -> None:
        assert self._thread
        if self._thread.jobs_done != self._jobs_done:
            self._note_progress(self._thread)
        elif self._stopwatch.seconds - self._progress_at >= TIMEOUT:
            self.stop()
            self._on_timeout()
