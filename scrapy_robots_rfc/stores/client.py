"""Uses a store from the reactor: on a thread, with a deadline, and doing without it while it is down.

Callbacks can keep the reactor busy for seconds, and calls then queue up for the thread. Neither is the store's fault.
So the deadline runs only for the call that the thread is making, and is counted in ticks of the reactor. And it is the
thread that renews leases, between calls.
"""

import secrets
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from logging import INFO, WARNING
from queue import Empty, SimpleQueue
from threading import Thread
from time import monotonic
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from scrapy.utils.asyncio import CallLaterResult, call_later

from ..crawl.tasks import when_done
from ..crawl.waiters import Waiter
from ..protocol.access import Answer
from ..reporting.text import loggable
from ..settings import Location
from ..stores.records import TIMEOUT, Key, SharedStore, Stored, UnusableRecord
from .location import store_at

if TYPE_CHECKING:
    from ..crawl.context import CrawlContext

T = TypeVar("T")

RETRY_AFTER = 2.0
LEASE = 3.0  # a dead worker holds the others up for this long; a live one renews

_RENEWAL = LEASE / 4
_TICKS = 8  # in TIMEOUT


class _Call(NamedTuple):
    future: Future[Any]
    waiter: Waiter[Any]
    fallback: object
    stat: str


class StoreThread:
    """Owns the thread, and the leases that it renews."""

    def __init__(self, shared: SharedStore | None) -> None:
        self._shared = shared
        self._jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = (
            SimpleQueue()
        )
        self.leases: set[Lease] = set()  # only the thread touches it
        self.steps = 0  # calls that have ended
        # A daemon, so that a store that hangs cannot keep the process alive.
        Thread(target=self._work, name="robots-rfc-store", daemon=True).start()

    def submit(self, function: Callable[[], Any], future: Future[Any]) -> None:
        self._jobs.put((function, future))

    def stop(self) -> None:
        self._jobs.put(None)

    def _work(self) -> None:
        renewed = monotonic()
        while True:
            with suppress(Empty):
                if not (
                    job := self._jobs.get(timeout=_RENEWAL if self.leases else None)
                ):
                    return
                self._run(*job)
            if monotonic() >= renewed + _RENEWAL:
                self._renew()
                renewed = monotonic()

    def _run(self, function: Callable[[], Any], future: Future[Any]) -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function())
            except Exception as error:
                future.set_exception(error)
            self.steps += 1

    def _renew(self) -> None:
        self.leases = {lease for lease in self.leases if not lease.released}
        if self._shared and self.leases:
            with suppress(
                Exception
            ):  # the next call meets the same trouble, and reports it
                self._shared.renew(
                    (lease.name, lease.owner, lease.seconds) for lease in self.leases
                )


class StoreClient:
    """Owns the store, the calls under way, and whether it counts as down."""

    def __init__(self, location: Location, context: "CrawlContext") -> None:
        self._store = store_at(location)
        self._where = str(location)
        self._stats = context.crawler.stats
        self._log = context.log
        self._thread: StoreThread | None = None
        self._calls: deque[_Call] = deque()
        self._watchdog: CallLaterResult | None = None
        self._retry_at: float | None = None  # set while the store is down
        self._closed = False
        self.shared = self._store if isinstance(self._store, SharedStore) else None
        if self.shared and self.shared.is_cluster():
            raise ValueError(
                f"ROBOTS_RFC_STORE is {self._where!r}, which is a Redis in cluster mode. Workers could not take turns "
                "through it. It accepts a single Redis server."
            )

    def load(self, key: Key) -> Waiter[Stored | None]:
        return self.call(lambda: self._store.load(key), None)

    def save(self, key: Key, answer: Answer) -> None:
        self.call(lambda: self._store.save(key, answer), None, stat="saved")

    def rest(self, host: str, seconds: float) -> None:
        self.call(
            lambda: self.shared.rest(host, seconds) if self.shared else None, None
        )

    def rest_left(self, host: str) -> Waiter[float]:
        return self.call(lambda: self.shared.rest_left(host) if self.shared else 0, 0)

    def lease(self, name: str, seconds: float = 0) -> "Lease | None":
        """None for a store that workers do not coordinate through."""
        return Lease(self, self.shared, name, seconds + LEASE) if self.shared else None

    def keep(self, lease: "Lease") -> None:
        """To be called on the thread."""
        assert self._thread
        self._thread.leases.add(lease)

    async def close(self) -> None:
        """Wait for the calls under way, for as long as the store answers them."""
        if self._thread:
            finished = self.call(self._store.close, None)
            self._closed = True
            self._thread.stop()
            await finished

    def call(self, function: Callable[[], T], fallback: T, stat: str = "") -> Waiter[T]:
        """Calls run in order. The result is ``fallback`` if the store is down or fails."""
        waiter: Waiter[T] = Waiter()
        if self._closed or (self._retry_at and monotonic() < self._retry_at):
            waiter.resolve(fallback)
            return waiter
        if self._retry_at:
            self._retry_at = (
                monotonic() + TIMEOUT + RETRY_AFTER
            )  # this call alone tries it
        self._calls.append(call := _Call(Future(), waiter, fallback, stat))
        when_done(call.future, self._settle_finished)
        self._thread = thread = self._thread or StoreThread(self.shared)
        thread.submit(function, call.future)
        if not self._watchdog:
            self._watch(thread, thread.steps, 0)
        return waiter

    def _watch(self, thread: StoreThread, steps: int, ticks: int) -> None:
        """``ticks`` have passed since the thread was seen at ``steps``."""
        if thread.steps != steps:
            steps, ticks = thread.steps, 0
        if ticks < _TICKS:
            self._watchdog = call_later(
                TIMEOUT / _TICKS, self._watch, thread, steps, ticks + 1
            )
        else:
            self._watchdog = None
            self._fail_all(TimeoutError(f"no answer in {TIMEOUT:g} seconds"))

    def _settle_finished(self) -> None:
        while self._calls and self._calls[0].future.done():
            call = self._calls.popleft()
            error = call.future.exception()
            self._settle(call, error)
            if error and not isinstance(
                error, UnusableRecord
            ):  # each of the others could take as long to fail
                self._fail_all(error)
        if self._watchdog and not self._calls:
            self._watchdog.cancel()
            self._watchdog = None

    def _fail_all(self, error: BaseException) -> None:
        calls, self._calls = self._calls, deque()
        for call in calls:
            self._settle(call, call.future.exception() if call.future.done() else error)
            call.future.cancel()

    def _settle(self, call: _Call, error: BaseException | None) -> None:
        if error and not isinstance(error, UnusableRecord):
            self._retry_at = monotonic() + RETRY_AFTER
        elif self._retry_at and not self._closed:
            self._retry_at = None
            self._log.say(INFO, "The store %s is in use again", self._where)
        if error:
            self._stats.inc_value("robots_rfc/store/errors")
            message = "Trouble with the store %s: %s. Going on from memory and the network while it lasts."
            self._log.once(
                WARNING, message, self._where, loggable(str(error)).rstrip(".")
            )
        elif call.stat:
            self._stats.inc_value(f"robots_rfc/store/{call.stat}")
        call.waiter.resolve(call.fallback if error else call.future.result())


class Lease:
    """Owns the right to do one thing while no other worker does. Without the store, every claim succeeds."""

    def __init__(
        self, client: StoreClient, store: SharedStore, name: str, seconds: float
    ) -> None:
        self._client = client
        self._store = store
        self.name = name
        self.seconds = seconds
        self.owner = secrets.token_hex(8)
        self.released = False

    def claim(self) -> Waiter[float | None]:
        """0: it is ours until ``release``. Above 0: the seconds until it is free. None: another worker holds it."""
        return self._client.call(self._claim, 0)

    def release(self, rest: float = 0) -> None:
        """Let go, if it is ours. No one can claim it for ``rest`` seconds."""
        self.released = True
        self._client.call(
            lambda: self._store.release(self.name, self.owner, rest), None
        )

    def _claim(self) -> float | None:
        if (result := self._store.claim(self.name, self.owner, self.seconds)) == 0:
            self._client.keep(self)
        return result
