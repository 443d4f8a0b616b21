"""Waiting and background work that behave alike on the asyncio reactor, on other reactors and on none."""

import asyncio
from collections import deque
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Coroutine,
    Generator,
    Iterable,
)
from concurrent.futures import Future
from contextlib import suppress
from time import monotonic
from typing import Any, Generic, Protocol, TypeVar, cast

from scrapy.exceptions import IgnoreRequest
from scrapy.utils.asyncio import call_later, is_asyncio_available
from twisted.internet.defer import Deferred

T = TypeVar("T")
U = TypeVar("U")

_tasks: set[asyncio.Task[None]] = set()  # the event loop keeps only weak references


class Stopping(IgnoreRequest):
    """The crawl is closing, so a wait was cut short."""

    def __init__(
        self, message: str = "The crawl closed while this request waited for robots.txt"
    ) -> None:
        super().__init__(message)


class Timer(Protocol):
    """A call that is due later."""

    def cancel(self) -> None: ...


class TimeSource:
    """The time and the timers of ``waiting``. It owns nothing, and is there so that a test can bring its own."""

    def now(self) -> float:
        return monotonic()

    def call_later(self, seconds: float, function: Callable[[], None]) -> Timer:
        return call_later(seconds, function)


class Stopwatch:
    """Owns the time since it was first read, but for long stalls of the reactor, which are no site's fault.

    Scrapy stalls it for as long as it takes to queue a large batch of start requests, for one.
    """

    _TICK = 0.25  # seconds

    def __init__(self) -> None:
        self._counted = 0.0
        self._ticked: float | None = None
        self._timer: Timer | None = None

    @property
    def seconds(self) -> float:
        if self._ticked is None:
            self._ticked = monotonic()
            self._timer = call_later(self._TICK, self._tick)
        return self._counted + min(monotonic() - self._ticked, 2 * self._TICK)

    def stop(self) -> None:
        self._ticked = monotonic()
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _tick(self) -> None:
        self._counted, self._ticked = self.seconds, monotonic()
        self._timer = call_later(self._TICK, self._tick)


class Waiter(Generic[T]):
    """Owns one result for one coroutine. The first outcome counts, and never resumes the coroutine at once."""

    __slots__ = ("_error", "_signal", "_value", "done")

    def __init__(self) -> None:
        self.done = False
        self._value: T | None = None
        self._error: Exception | None = None
        self._signal: asyncio.Future[None] | Deferred[None] | None = None

    def resolve(self, value: T) -> None:
        self._finish(value, None)

    def fail(self, error: Exception) -> None:
        self._finish(None, error)

    def _finish(self, value: T | None, error: Exception | None) -> None:
        if self.done:
            return
        self.done, self._value, self._error = True, value, error
        if isinstance(self._signal, Deferred):
            call_later(0, self._signal.callback, None)
        elif self._signal and not self._signal.done():
            self._signal.set_result(None)

    def __await__(self) -> Generator[Any, None, T]:
        if not self.done:
            self._signal = (
                asyncio.get_event_loop().create_future()
                if is_asyncio_available()
                else Deferred()
            )
            try:
                yield from self._signal.__await__()
            finally:
                self.done = True
        if self._error:
            raise self._error
        return cast("T", self._value)


class Wait(Protocol):
    """A caller's own way to wait. A page request is held meanwhile, and a lookup can be called off."""

    def __call__(self, waiter: Waiter[T], /) -> Awaitable[T]: ...


class PatientWait(Protocol):
    """A Wait that can be told for how many more seconds the wait may still turn out to be a short one."""

    def __call__(self, waiter: Waiter[T], patience: float = 0, /) -> Awaitable[T]: ...


def just_wait(waiter: Waiter[T], patience: float = 0) -> Awaitable[T]:
    return waiter


class Scope:
    """Owns the waits of one piece of work, so that it can be called off from outside, alone or with its parent."""

    __slots__ = ("_parent", "_waiters", "aborted")

    def __init__(self, parent: "Scope | None" = None) -> None:
        self.aborted = False
        self._parent = parent
        self._waiters: set[Waiter[Any]] = set()

    async def wait(self, waiter: Waiter[T]) -> T:
        self._waiters.add(waiter)
        if self.aborted:
            waiter.fail(Stopping())
        try:
            return await (self._parent.wait(waiter) if self._parent else waiter)
        finally:
            self._waiters.discard(waiter)

    def abort(self) -> None:
        self.aborted = True
        for waiter in self._waiters:
            waiter.fail(Stopping())


def after(seconds: float) -> Waiter[None]:
    waiter: Waiter[None] = Waiter()
    call_later(seconds, waiter.resolve, None)
    return waiter


def spawn(
    coroutine: Coroutine[Any, Any, None],
) -> "asyncio.Task[None] | Deferred[None]":
    if not is_asyncio_available():
        return Deferred.fromCoroutine(coroutine)
    task = asyncio.get_event_loop().create_task(coroutine)
    _tasks.add(task)
    task.add_done_callback(_tasks.discard)
    return task


async def cancelling(scope: Scope, work: Callable[[], Awaitable[T]]) -> T:
    """Do the work, and cancel it if the scope is aborted first."""
    waiter: Waiter[T] = Waiter()

    async def run() -> None:
        try:
            waiter.resolve(await work())
        except Exception as error:
            waiter.fail(error)

    job = spawn(run())
    try:
        return await scope.wait(waiter)
    except Stopping:
        job.cancel()
        raise


def in_background(
    work: Awaitable[T], finished: Callable[[Waiter[T]], None] | None = None
) -> Waiter[T]:
    waiter: Waiter[T] = Waiter()

    async def run() -> None:
        try:
            waiter.resolve(await work)
        except Exception as error:
            waiter.fail(error)
        if finished:
            finished(waiter)

    spawn(run())
    return waiter


async def as_completed(
    items: Iterable[T], work: Callable[[T], Awaitable[U]], limit: int
) -> AsyncIterator[U]:
    """Work on up to ``limit`` items at a time, so that a slow one holds up no other."""
    results: deque[Waiter[U]] = deque()
    news: Waiter[None] = Waiter()

    def finished(result: Waiter[U]) -> None:
        results.append(result)
        news.resolve(None)

    async def next_result() -> U:
        nonlocal news
        if not results:
            news = Waiter()
            await news
        return await results.popleft()

    running = 0
    for item in items:
        in_background(work(item), finished)
        running += 1
        if running == limit:
            running -= 1
            yield await next_result()
    for _ in range(running):
        yield await next_result()


def when_done(future: Future[Any], callback: Callable[[], object]) -> None:
    """Have ``callback`` called on this thread, once another has finished ``future``."""
    if is_asyncio_available():
        call_here = asyncio.get_event_loop().call_soon_threadsafe
    else:
        from twisted.internet import reactor

        call_here = cast("Any", reactor).callFromThread

    def hand_over(_: object) -> None:
        with suppress(RuntimeError):  # the event loop is gone
            call_here(callback)

    future.add_done_callback(hand_over)


async def run_on(
    loop: asyncio.AbstractEventLoop, coroutine: Coroutine[Any, Any, T]
) -> T:
    """For work that belongs to another event loop. On Windows, Playwright has its own, on a thread."""
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(coroutine, loop))
