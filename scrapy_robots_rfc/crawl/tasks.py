"""Work in the background, on any of Scrapy's reactors or on none."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar, cast

from scrapy.utils.asyncio import is_asyncio_available
from twisted.internet.defer import Deferred

from .waiters import Scope, Stopping, Waiter

T = TypeVar("T")
U = TypeVar("U")

# The event loop keeps only weak references to its tasks.
_tasks: set[asyncio.Task[None]] = set()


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
    """Do the work, and cancel it if the scope is called off first."""
    waiter: Waiter[T] = Waiter()

    async def run() -> None:
        try:
            waiter.resolve(await work())
        except Exception as error:
            waiter.fail(error)

    task = spawn(run())
    try:
        return await scope.wait(waiter)
    except Stopping:
        task.cancel()
        raise


def in_background(
    work: Awaitable[T], finished: Callable[[Waiter[T]], None] | None = None
) -> Waiter[T]:
    """Begin the work. It goes on to its end, even if nobody waits for it any more."""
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
        # The event loop may be gone by now.
        with suppress(RuntimeError):
            call_here(callback)

    future.add_done_callback(hand_over)


async def run_on(
    loop: asyncio.AbstractEventLoop, coroutine: Coroutine[Any, Any, T]
) -> T:
    """Run work that belongs to another event loop, as Playwright's does on Windows."""
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(coroutine, loop))
