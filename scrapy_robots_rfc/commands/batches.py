"""Reads a blocking iterator on a thread, so that a crawl never waits for stdin."""

from collections.abc import AsyncIterator, Callable, Iterator
from queue import Queue
from threading import Thread
from typing import TypeVar

from ..crawl.waiters import after

T = TypeVar("T")

MAX_BATCH = 50_000

_POLL_SECONDS = 0.05


async def in_batches(
    items: Iterator[T], is_called_off: Callable[[], bool]
) -> AsyncIterator[list[T]]:
    """Yield what has been read since the last batch, which may be nothing.

    An error of the iterator is raised after the items that came before it.
    """
    ready: Queue[T] = Queue(MAX_BATCH)
    errors: list[Exception] = []

    def read() -> None:
        try:
            for item in items:
                ready.put(item)
        except Exception as error:
            errors.append(error)

    # As a daemon, the thread lets the process exit while standard input is still open.
    reader = Thread(target=read, daemon=True)
    reader.start()
    while (reader.is_alive() or not ready.empty()) and not is_called_off():
        await after(_POLL_SECONDS)
        yield [ready.get() for _ in range(ready.qsize())]
    if errors:
        raise errors[0]
