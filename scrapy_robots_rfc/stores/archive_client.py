"""Lets code on the reactor add to the archive.

Entries are written on a thread, in batches. Those that cannot be written are kept for
another try.

A site's requests wait until its robots.txt is in the file, so that a crawl which is
killed has fetched no page whose proof is missing. They wait only briefly, and not at
all while the archive is in trouble.
"""

from concurrent.futures import Future
from datetime import datetime, timezone
from functools import partial
from logging import ERROR, INFO
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from scrapy.utils.asyncio import call_later

from ..crawl.context import CrawlContext
from ..crawl.tasks import when_done
from ..crawl.timing import Timer
from ..crawl.waiters import Waiter, after
from ..protocol.access import Answer
from ..protocol.agents import tokens_of
from ..protocol.copies import Copy, stamp
from ..reporting.errors import SetupError
from ..reporting.text import counted, loggable
from .archive import LOCK_WAIT, ArchiveWriter, Entry, Sighting
from .thread import BackgroundThread

# A site's requests wait at most so many seconds for a write.
PATIENCE = 1.0
# A write that has failed is tried again after so many seconds.
RETRY_AFTER = 2.0
# So many bytes may wait to be written. Further entries are lost.
MAX_BACKLOG = 64_000_000

# An entry is taken to need so many bytes beside its body.
_ENTRY_OVERHEAD = 1000
_POLL_AT_CLOSE = 0.01

_CANNOT_WRITE = (
    "Cannot write to the archive %s: %s. The crawl goes on, and tries again."
)
_INCOMPLETE = "The archive %s lacks %s of robots.txt that this crawl relied on"


class _Pending(NamedTuple):
    """An entry that is not in the file yet, and what its site's requests wait on."""

    entry: Entry
    waiter: Waiter[None]


class ArchiveClient:
    """Owns the archive's thread, the unwritten entries, and whether writes fail."""

    def __init__(self, path: Path, context: CrawlContext) -> None:
        self._crawler = context.crawler
        self._stats = context.crawler.stats
        self._log = context.log
        self._where = loggable(str(path))
        self._writer = ArchiveWriter(path)
        try:
            self._writer.check()
        except ValueError as error:
            raise SetupError(
                f"ROBOTS_RFC_ARCHIVE is {str(path)!r}, which cannot be used: {error}."
            ) from None
        self._thread: BackgroundThread | None = None
        # The oldest entry is first.
        self._backlog: list[_Pending] = []
        self._backlog_bytes = 0
        # The thread is writing so many entries from the front of the backlog.
        self._writing = 0
        self._lost = 0
        self._retry: Timer | None = None
        self._in_trouble = False
        self._closed = False

    def add(
        self, subject: str, agent: str, source: str, copy: Copy, answer: Answer
    ) -> Waiter[None] | None:
        """Return what to wait for before relying on the answer, if anything.

        ``subject`` is the origin of a robots.txt, or the URL of a tdmrep.json.
        """
        if self._backlog_bytes > MAX_BACKLOG:
            self._lose(1)
            return None
        sighting = Sighting(
            origin=subject,
            agent=tokens_of(agent),
            spider=str(getattr(self._crawler.spider, "name", "")),
            source=source,
            seen_at=stamp(datetime.now(timezone.utc)),
            truncated=answer.truncated,
            charset=answer.charset,
            copy=copy,
        )
        entry = Entry(sighting, answer.body)
        if self._in_trouble:
            self._enqueue(entry, Waiter())
            return None
        waiter = after(PATIENCE)
        self._enqueue(entry, waiter)
        return waiter

    def _enqueue(self, entry: Entry, waiter: Waiter[None]) -> None:
        self._backlog.append(_Pending(entry, waiter))
        self._backlog_bytes += _size(entry)
        if not self._retry:
            self._write()

    async def close(self) -> None:
        await self._flush()
        self._closed = True
        self._cancel_retry()
        if self._backlog:
            self._lose(len(self._backlog))
        if self._lost:
            lost = counted(self._lost, "answer")
            self._log.say(ERROR, _INCOMPLETE, self._where, lost)
        if self._thread:
            self._thread.submit(self._writer.close, Future())
            self._thread.stop()

    async def _flush(self) -> None:
        """Wait for the backlog to be written. In trouble, make just one more try."""
        deadline = monotonic() + 3 * LOCK_WAIT
        has_tried = False
        while self._backlog and monotonic() < deadline:
            if not self._writing:
                if has_tried and self._in_trouble:
                    return
                has_tried = True
                self._write()
            await after(_POLL_AT_CLOSE)

    def _write(self) -> None:
        """Hand the whole backlog to the thread, unless that is still writing."""
        if self._writing or not self._backlog:
            return
        self._cancel_retry()
        entries = [pending.entry for pending in self._backlog]
        self._writing = len(entries)
        future: Future[None] = Future()
        when_done(future, partial(self._settle, future))
        if self._thread is None:
            self._thread = BackgroundThread()
        self._thread.submit(partial(self._writer.add, entries), future)

    def _write_again(self) -> None:
        self._retry = None
        self._write()

    def _cancel_retry(self) -> None:
        if self._retry:
            self._retry.cancel()
            self._retry = None

    def _settle(self, future: Future[None]) -> None:
        if self._closed:
            return
        count = self._writing
        self._writing = 0
        error = future.exception()
        if error is None:
            self._note_written(count)
        else:
            self._note_failure(error)

    def _note_written(self, count: int) -> None:
        for pending in self._backlog[:count]:
            self._backlog_bytes -= _size(pending.entry)
            pending.waiter.resolve(None)
        del self._backlog[:count]
        self._stats.inc_value("robots_rfc/archive/saved", count)
        if self._in_trouble:
            self._in_trouble = False
            self._log.say(INFO, "The archive %s is being written again", self._where)
        self._write()

    def _note_failure(self, error: BaseException) -> None:
        self._in_trouble = True
        self._stats.inc_value("robots_rfc/archive/errors")
        cause = loggable(str(error)).rstrip(".")
        self._log.once(ERROR, _CANNOT_WRITE, self._where, cause)
        self._retry = call_later(RETRY_AFTER, self._write_again)
        # The entries stay for the next try, but their sites' requests go ahead.
        for pending in self._backlog:
            pending.waiter.resolve(None)

    def _lose(self, count: int) -> None:
        self._lost += count
        self._stats.inc_value("robots_rfc/archive/lost", count)


def _size(entry: Entry) -> int:
    return _ENTRY_OVERHEAD + len(entry.body)
