"""Uses a store from the reactor: on a thread, with a deadline, and doing without it while it is down."""

import secrets
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from logging import INFO, WARNING
from queue import SimpleQueue
from threading import Thread
from time import monotonic
from typing import Any, TypeVar

from scrapy.utils.asyncio import CallLaterResult, call_later

from ..protocol.access import Answer
from ..reporting.text import loggable
from ..stores.location import Location
from ..stores.records import TIMEOUT, Key, SharedStore, Stored, UnusableRecord
from .context import CrawlContext
from .runtime import Waiter, from_any_thread

T = TypeVar("T")

RETRY_AFTER = 2.0
LEASE = 3.0  # a dead worker holds the others up for this long; a live one renews


class StoreClient:
    """Owns the store, its thread, and whether it counts as down."""

    def __init__(self, location: Location, context: CrawlContext) -> None:
        self._store = location.store()
        self._where = str(location)
        self._stats = context.crawler.stats
        self._log = context.log
        self._jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self._thread: Thread | None = None
        self._retry_at: float | None = None  # set while the store is down
        self._closed = False
        self.shared = self._store if isinstance(self._store, SharedStore) else None

    def load(self, key: Key) -> Waiter[Stored | None]:
        return self.call(lambda: self._store.load(key), None)

    def save(self, key: Key, answer: Answer) -> None:
        self.call(lambda: self._store.save(key, answer), None, stat="saved")

    def lease(self, name: str, seconds: float = 0) -> "Lease | None":
        """None for a store that workers do not coordinate through."""
        return Lease(self, self.shared, name, seconds + LEASE) if self.shared else None

    async def close(self) -> None:
        """Wait for the calls under way, but no longer than for any call."""
        if self._thread:
            finished = self.call(self._store.close, None)
            self._closed = True
            self._jobs.put(None)
            await finished

    def call(self, function: Callable[[], T], fallback: T, stat: str = "") -> Waiter[T]:
        """Calls run in order. The result is ``fallback`` if the store is down or fails."""
        waiter: Waiter[T] = Waiter()
        if self._closed or (self._retry_at and monotonic() < self._retry_at):
            waiter.resolve(fallback)
            return waiter
        if self._retry_at:
            self._retry_at = monotonic() + TIMEOUT + RETRY_AFTER  # this call alone tries it
        future: Future[T] = Future()
        settled = False  # by the result or by the deadline, whichever comes first

        def settle() -> None:
            nonlocal settled
            if not settled:
                settled = True
                timer.cancel()
                waiter.resolve(self._outcome(future, fallback, stat))

        def hand_over(_: object) -> None:
            with suppress(RuntimeError):  # the event loop is gone
                on_reactor(settle)

        timer, on_reactor = call_later(TIMEOUT, settle), from_any_thread()
        future.add_done_callback(hand_over)
        self._submit(function, future)
        return waiter

    def _submit(self, function: Callable[[], Any], future: Future[Any]) -> None:
        if not self._thread:
            # A daemon, so that a store that hangs cannot keep the process alive.
            self._thread = Thread(target=self._work, name="robots-rfc-store", daemon=True)
            self._thread.start()
        self._jobs.put((function, future))

    def _work(self) -> None:
        for function, future in iter(self._jobs.get, None):
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(function())
                except Exception as error:
                    future.set_exception(error)

    def _outcome(self, future: Future[T], fallback: T, stat: str) -> T:
        error = future.exception() if future.done() else TimeoutError(f"no answer in {TIMEOUT:g} seconds")
        future.cancel()
        if error and not isinstance(error, UnusableRecord):
            self._retry_at = monotonic() + RETRY_AFTER
        elif self._retry_at and not self._closed:
            self._retry_at = None
            self._log.say(INFO, "The store %s is in use again", self._where)
        if error:
            self._stats.inc_value("robots_rfc/store/errors")
            message = "Trouble with the store %s: %s. Going on from memory and the network while it lasts."
            self._log.once(WARNING, message, self._where, loggable(str(error)).rstrip("."))
            return fallback
        if stat:
            self._stats.inc_value(f"robots_rfc/store/{stat}")
        return future.result()


class Lease:
    """Owns the right to do one thing while no other worker does. Without the store, every claim succeeds."""

    def __init__(self, client: StoreClient, store: SharedStore, name: str, seconds: float) -> None:
        self._client = client
        self._store = store
        self._name = name
        self._seconds = seconds
        self._owner = secrets.token_hex(8)
        self._renewal: CallLaterResult | None = None

    def claim(self) -> Waiter[float | None]:
        """0: it is ours. Above 0: the seconds until it is free. None: another worker holds it."""
        return self._client.call(lambda: self._store.claim(self._name, self._owner, self._seconds), 0)

    def keep(self) -> None:
        self._renewal = call_later(LEASE / 3, self._renew)

    def release(self, rest: float = 0) -> None:
        """Let go, if it is ours. No one can claim it for ``rest`` seconds."""
        if self._renewal:
            self._renewal.cancel()
        self._client.call(lambda: self._store.release(self._name, self._owner, rest), None)

    def _renew(self) -> None:
        self.claim()
        self.keep()
