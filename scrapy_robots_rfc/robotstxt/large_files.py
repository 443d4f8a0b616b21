"""Does the work on a large robots.txt on a thread.

Parsing a hostile file takes seconds. On the reactor, that would stall every site.
"""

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

# The next file is parsed once the thread has had no work for this many seconds.
_QUIET = 0.05
# If the thread stays busy, the file is parsed after this many seconds all the same.
_LONGEST_WAIT = 10.0


class LargeFiles:
    """Owns the thread, and the queue of files that wait to be parsed."""

    def __init__(self) -> None:
        self._thread: BackgroundThread | None = None
        self._jobs = 0
        self._last_job_ended = 0.0
        self._to_parse: deque[object] = deque()

    async def parse(self, work: Callable[[], T], wait: Wait) -> T:
        """Parse a new file, once the requests for the last one have been judged.

        Until then those requests keep their file in memory, even if the cache has
        evicted it. Parsing more files first would let them all pile up.
        """
        place = object()
        self._to_parse.append(place)
        try:
            while self._to_parse[0] is not place:
                await wait(after(_QUIET))
            deadline = monotonic() + _LONGEST_WAIT
            while self._is_busy() and monotonic() < deadline:
                await wait(after(_QUIET))
            return await self.run(work, wait)
        finally:
            self._to_parse.remove(place)

    async def run(self, work: Callable[[], T], wait: Wait) -> T:
        if self._thread is None:
            self._thread = BackgroundThread()
        future: Future[T] = Future()
        finished: Waiter[None] = Waiter()
        when_done(future, lambda: finished.resolve(None))
        self._thread.submit(work, future)
        self._jobs += 1
        try:
            await wait(finished)
        finally:
            # If the wait was called off before the work began, the work is skipped.
            future.cancel()
            self._jobs -= 1
            self._last_job_ended = monotonic()
        return future.result()

    def close(self) -> None:
        if self._thread:
            self._thread.stop()
            self._thread = None

    def _is_busy(self) -> bool:
        return self._jobs > 0 or monotonic() < self._last_job_ended + _QUIET
