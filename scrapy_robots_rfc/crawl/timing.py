"""Time and timers."""

from collections.abc import Callable
from time import monotonic
from typing import Protocol

from scrapy.utils.asyncio import call_later

TICK = 0.25  # seconds


class Timer(Protocol):
    """A call that is due later."""

    def cancel(self) -> None: ...


class TimeSource:
    """The time and the timers by which requests wait. A test can bring its own."""

    now: Callable[[], float] = staticmethod(monotonic)

    def call_later(self, seconds: float, function: Callable[[], None]) -> Timer:
        return call_later(seconds, function)


class Stopwatch:
    """Counts the time of a crawl, leaving out long stalls of the reactor.

    A slow callback, or a large batch of start requests, can stall the reactor for many
    seconds. No site and no store can be heard from meanwhile, and that is not their
    fault. So three limits go by this stopwatch: that of a download of robots.txt, that
    of a call to the store, and a site's time in trouble. It ticks four times a second,
    and counts at most two ticks' worth of the time between two of them.
    """

    def __init__(self) -> None:
        self._counted = 0.0
        # The stopwatch starts when it is first needed, and this is None until then.
        self._ticked_at: float | None = None
        self._timer: Timer | None = None
        self._listeners: dict[Callable[[], None], None] = {}

    @property
    def seconds(self) -> float:
        """Only the difference between two readings has a meaning."""
        if self._ticked_at is None:
            self._ticked_at = self._start_tick()
        return self._counted + min(monotonic() - self._ticked_at, 2 * TICK)

    def add_listener(self, listener: Callable[[], None]) -> None:
        """Have ``listener`` called at each tick, so that it can check a time limit."""
        self._listeners[listener] = None
        if self._ticked_at is None:
            self._ticked_at = self._start_tick()

    def remove_listener(self, listener: Callable[[], None]) -> None:
        self._listeners.pop(listener, None)

    def stop(self) -> None:
        self._ticked_at = monotonic()
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _start_tick(self) -> float:
        self._timer = call_later(TICK, self._tick)
        return monotonic()

    def _tick(self) -> None:
        self._counted = self.seconds
        self._ticked_at = self._start_tick()
        for listener in list(self._listeners):
            # An earlier listener may have removed this one.
            if listener in self._listeners:
                listener()
