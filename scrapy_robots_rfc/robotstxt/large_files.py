"""Work on a large robots.txt is done on a thread. Parsing a hostile one takes seconds, which would stall every site."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from time import monotonic
from typing import TypeVar

from ..crawl.tasks import when_done
from ..crawl.waiters import Wait, Waiter, after
from ..stores.thread import BackgroundThread

T = TypeVar("T")

LARGE = 200_000  # bytes

_QUIET = 0.05  # seconds without work, after which the next file is parsed
_LONGEST_COURTESY = 10.0  # seconds


class LargeFiles:
    """Owns the thread, and the line of files that wait to be parsed."""

    def __init__(self) -> None:
        self._thread: BackgroundThread | None = None
        self._jobs = 0
        self._last_job = 0.0
        self._to_parse: deque[object] = deque()

    async def parse(self, work: Callable[[], T], wait: Wait) -> T:
        """The requests for the last file are judged first. Until then they keep it in memory, cached or not."""
        self._to_parse.append(place := object())
        try:
            while self._to_parse[0] is not place:
                await wait(after(_QUIET))
            deadline = monotonic() + _LONGEST_COURTESY
            while (
                self._jobs or monotonic() < self._last_job + _QUIET
            ) and monotonic() < deadline:
                await wait(after(_QUIET))
            return await self.run(work, wait)
        finally:
            self._to_parse.remove(place)

    async def run(self, work: Callable[[], T], wait: Wait) -> T:
        self._thread = self._thread or BackgroundThread()
        future: Future[T] = Future()
        finished: Waiter[None] = Waiter()
        when_done(future, lambda: finished.resolve(None))
        self._thread.submit(work, future)
        self._jobs += 1
        try:
            await wait(finished)
        finally:
            future.cancel()  # If the wait was called off before the work began, it never does.
            self._jobs -= 1
            self._last_job = monotonic()
        return future.result()

    def close(self) -> None:
        if self._thread:
            self._thread.stop()
            self._thread = None
