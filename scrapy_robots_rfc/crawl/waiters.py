"""What a coroutine of ours awaits.

Scrapy runs on the asyncio reactor, on Twisted's other reactors, or on none. A Waiter is
a future that behaves alike on all of them.
"""

import asyncio
from collections.abc import Awaitable, Generator
from typing import Any, Generic, Protocol, TypeVar, cast

from scrapy.exceptions import IgnoreRequest
from scrapy.utils.asyncio import call_later, is_asyncio_available
from twisted.internet.defer import Deferred

T = TypeVar("T")


class Stopping(IgnoreRequest):
    """A wait was cut short, usually because the crawl is closing."""

    def __init__(
        self,
        message: str = "The crawl closed while this request waited for its site",
    ) -> None:
        super().__init__(message)


class Waiter(Generic[T]):
    """One result, for one coroutine.

    Only the first outcome counts. The coroutine goes on in a later turn of the reactor,
    so whoever gives the outcome is never interrupted by it.
    """

    __slots__ = ("_error", "_signal", "_value", "done")

    def __init__(self) -> None:
        self.done = False
        self._value: T | None = None
        self._error: Exception | None = None
        self._signal: asyncio.Future[None] | Deferred[None] | None = None

    def resolve(self, value: T) -> None:
        if not self.done:
            self._value = value
            self._finish()

    def fail(self, error: Exception) -> None:
        if not self.done:
            self._error = error
            self._finish()

    def _finish(self) -> None:
        self.done = True
        if self._signal is None:
            return
        if isinstance(self._signal, Deferred):
            call_later(0, self._signal.callback, None)
        elif not self._signal.done():
            self._signal.set_result(None)

    def __await__(self) -> Generator[Any, None, T]:
        if not self.done:
            if is_asyncio_available():
                self._signal = asyncio.get_event_loop().create_future()
            else:
                self._signal = Deferred()
            try:
                yield from self._signal.__await__()
            finally:
                # If the coroutine was cancelled, nobody needs an outcome any more.
                self.done = True
        if self._error:
            raise self._error
        return cast("T", self._value)


class Wait(Protocol):
    """A caller's own way to await a Waiter.

    Code that may have to wait takes such a function from its caller. A page request
    passes ``RequestState.wait``, which holds the request meanwhile. A lookup of
    robots.txt passes ``Scope.wait``, so that it can be called off.
    """

    def __call__(self, waiter: Waiter[T], /) -> Awaitable[T]: ...


def just_wait(waiter: Waiter[T]) -> Awaitable[T]:
    """The Wait of a caller that needs nothing special."""
    return waiter


def after(seconds: float) -> Waiter[None]:
    waiter: Waiter[None] = Waiter()
    call_later(seconds, waiter.resolve, None)
    return waiter


class Scope:
    """Owns the waits of one piece of work, so that it can be called off from outside.

    Calling off a parent also ends the waits of its children.
    """

    __slots__ = ("_parent", "_waiters", "aborted")

    def __init__(self, parent: "Scope | None" = None) -> None:
        self.aborted = False
        self._parent = parent
        self._waiters: set[Waiter[Any]] = set()

    async def wait(self, waiter: Waiter[T]) -> T:
        """Raises Stopping if the work is called off, or has been already."""
        self._waiters.add(waiter)
        if self.aborted:
            waiter.fail(Stopping())
        try:
            if self._parent:
                return await self._parent.wait(waiter)
            return await waiter
        finally:
            self._waiters.discard(waiter)

    def abort(self) -> None:
        self.aborted = True
        for waiter in self._waiters:
            waiter.fail(Stopping())
