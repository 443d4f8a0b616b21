"""Hands a crawl what a blocking iterator has so far, so that the crawl never waits for standard input."""

from collections.abc import AsyncIterator, Callable, Iterator
from queue import Queue
from threading import Thread
from typing import TypeVar

from ..crawl.waiters import after

T = TypeVar("T")

MAX_BATCH = 50_000

_PAUSE = 0.05  # seconds


async def in_batches(
    items: Iterator[T], is_called_off: Callable[[], bool]
) -> AsyncIterator[list[T]]:
    ready: Queue[T] = Queue(MAX_BATCH)
    errors: list[Exception] = []

    def read() -> None:
        try:
            for item in items:
                ready.put(item)
        except Exception as error:
            errors.append(error)

    reader = Thread(target=read, daemon=True)
    reader.start()
    while (reader.is_alive() or not ready.empty()) and not is_called_off():
        await after(_PAUSE)
        yield [ready.get() for _ in range(ready.qsize())]
    if errors:
        raise errors[0]
