"""Adds to the archive from the reactor: on a thread, and keeping what cannot be written for another try.

A site's requests wait until its robots.txt is in the file, so that a crawl which is killed has fetched no page whose
proof is missing. They wait only briefly, and not at all while the archive is in trouble.
"""

from concurrent.futures import Future
from datetime import datetime, timezone
from functools import partial
from logging import ERROR, INFO
from pathlib import Path
from time import monotonic

from scrapy.utils.asyncio import CallLaterResult, call_later

from ..crawl.context import CrawlContext
from ..crawl.tasks import when_done
from ..crawl.waiters import Waiter, after
from ..protocol.access import Answer
from ..protocol.agents import tokens_of
from ..protocol.copies import Copy, stamp
from ..protocol.origins import Origin
from ..reporting.text import counted, loggable
from ..stores.archive import LOCK_WAIT, ArchiveWriter, Entry, Sighting
from .thread import BackgroundThread

PATIENCE = 1.0  # seconds that a site's requests wait for a write
RETRY_AFTER = 2.0
MAX_BACKLOG = 64_000_000  # bytes that may wait to be written

_PER_ENTRY = 1000  # bytes beside the body


class ArchiveClient:
    """Owns the archive's thread, the entries that are not yet in the file, and whether it is in trouble."""

    def __init__(self, path: Path, context: CrawlContext) -> None:
        self._context, self._stats = context, context.crawler.stats
        self._where = loggable(str(path))
        self._writer = ArchiveWriter(path)
        try:
            self._writer.check()
        except ValueError as error:
            raise ValueError(
                f"ROBOTS_RFC_ARCHIVE is {str(path)!r}, which cannot be used: {error}."
            ) from None
        self._thread: BackgroundThread | None = None
        self._backlog: list[tuple[Entry, Waiter[None]]] = []  # the oldest first
        self._bytes = self._lost = 0
        self._writing = 0  # how many of them the thread has
        self._retry: CallLaterResult | None = None
        self._in_trouble = self._closed = False

    def add(
        self, origin: Origin, agent: str, source: str, copy: Copy, answer: Answer
    ) -> Waiter[None] | None:
        """What to wait for before relying on the answer, if anything."""
        spider, now = (
            getattr(self._context.crawler.spider, "name", ""),
            stamp(datetime.now(timezone.utc)),
        )
        seen = Sighting(
            origin.name,
            tokens_of(agent),
            str(spider),
            source,
            now,
            answer.truncated,
            answer.charset,
            copy,
        )
        entry = seen, answer.body
        if self._bytes > MAX_BACKLOG:
            self._lose(1)
            return None
        self._bytes += _size(entry)
        self._backlog.append(
            (entry, written := Waiter[None]() if self._in_trouble else after(PATIENCE))
        )
        if not self._retry:
            self._write()
        return None if self._in_trouble else written

    async def close(self) -> None:
        """Wait for the write under way, and for one more."""
        deadline, tries = monotonic() + 3 * LOCK_WAIT, 0
        while (
            self._backlog
            and monotonic() < deadline
            and (self._writing or not (tries and self._in_trouble))
        ):
            tries += not self._writing
            self._write()
            await after(0.01)
        self._closed = True
        if self._retry:
            self._retry.cancel()
        self._lose(len(self._backlog))
        if self._lost:
            message = "The archive %s lacks %s of robots.txt that this crawl relied on"
            self._context.log.say(
                ERROR, message, self._where, counted(self._lost, "answer")
            )
        if self._thread:
            self._thread.submit(self._writer.close, Future[None]())
            self._thread.stop()

    def _write(self) -> None:
        if self._writing or not self._backlog:
            return
        if self._retry:
            self._retry.cancel()
            self._retry = None
        self._writing, future = len(self._backlog), Future[None]()
        when_done(future, lambda: self._settle(future.exception()))
        self._thread = self._thread or BackgroundThread()
        self._thread.submit(
            partial(self._writer.add, [entry for entry, _ in self._backlog]), future
        )

    def _write_again(self) -> None:
        self._retry = None
        self._write()

    def _settle(self, error: BaseException | None) -> None:
        if self._closed:
            return
        count, self._writing = self._writing, 0
        was_in_trouble, self._in_trouble = self._in_trouble, error is not None
        if error:
            self._stats.inc_value("robots_rfc/archive/errors")
            message = "Cannot write to the archive %s: %s. The crawl goes on, and tries again."
            self._context.log.once(
                ERROR, message, self._where, loggable(str(error)).rstrip(".")
            )
            self._retry = call_later(RETRY_AFTER, self._write_again)
            settled = self._backlog.copy()
        else:
            settled, self._backlog = self._backlog[:count], self._backlog[count:]
            self._bytes -= sum(_size(entry) for entry, _ in settled)
            self._stats.inc_value("robots_rfc/archive/saved", count)
            if was_in_trouble:
                self._context.log.say(
                    INFO, "The archive %s is being written again", self._where
                )
            self._write()
        for _, written in settled:
            written.resolve(None)

    def _lose(self, count: int) -> None:
        if count:
            self._lost += count
            self._stats.inc_value("robots_rfc/archive/lost", count)


def _size(entry: Entry) -> int:
    return _PER_ENTRY + len(entry[1])
