"""Hands waiting requests back to the scheduler, which saves them if the crawl is closing."""

from logging import WARNING
from weakref import WeakSet

from scrapy import Request, signals
from scrapy.utils.httpobj import urlparse_cached

from ..crawl.context import CrawlContext
from ..crawl.runtime import Stopping
from ..reporting.text import loggable

# Requests carry these meta keys through the scheduler's queues, so they are part of what users store.
REFILTER = "_robots_rfc_refilter"
OWN_SLOT = "_robots_rfc_slot"

# In JOBDIR, Scrapy keeps files open for each download slot that has requests. Handing back those of thousands of
# hosts at once would run the process out of files, and lose the whole queue. So further hosts share one slot.
MAX_SLOTS = 32
SHARED_SLOT = "robots_rfc"


class Requeuer:
    """Owns the marks that a request carries back through the scheduler, and the count of those that it cannot save."""

    def __init__(self, context: CrawlContext) -> None:
        self._context = context
        self._left_at_close: WeakSet[Request] = WeakSet()
        self._slots: set[str | None] = set()
        self._being_saved: tuple[Request, int] | None = None  # and Scrapy's count of failures before it

    def requeue(self, request: Request) -> Request:
        """Prepare a request to be returned from the downloader. Raises Stopping if that has been tried."""
        if request in self._left_at_close:
            self._lose(request, "it did not come from the scheduler")
            raise Stopping from None
        if not request.dont_filter:  # the duplicate filter has seen it
            request.meta[REFILTER] = request.dont_filter = True
        if self._context.scrapy.closing:
            self._left_at_close.add(request)
            if self._context.jobdir and not self._context.scrapy.shares_queue:
                self._prepare_for_jobdir(request)
        return request

    def restore(self, request: Request) -> bool:
        """Undo ``requeue``. True if the request came straight back from it while the crawl closes.

        The engine takes nothing from the scheduler by then. So it is from ``engine.download``, which downloads
        whatever request a middleware returns.
        """
        meta = request.meta
        if meta.pop(REFILTER, False):
            request.dont_filter = False
        if OWN_SLOT in meta:
            del meta["download_slot"]
            meta.update(meta.pop(OWN_SLOT))
        return request in self._left_at_close

    def _prepare_for_jobdir(self, request: Request) -> None:
        if not self._slots:
            self._context.crawler.signals.connect(self._watch, signals.request_scheduled)
            self._context.crawler.signals.connect(self._check_saved, signals.spider_closed)
        meta = request.meta
        slot = meta.get("download_slot", urlparse_cached(request).hostname)
        if len(self._slots) < MAX_SLOTS:
            self._slots.add(slot)
        elif slot not in self._slots:
            meta[OWN_SLOT] = {"download_slot": slot} if "download_slot" in meta else {}
            meta["download_slot"] = SHARED_SLOT

    def _watch(self, request: Request) -> None:
        """The scheduler keeps what it cannot serialise in memory, and says so only in a count."""
        self._check_saved()
        if request in self._left_at_close:
            self._being_saved = (request, self._context.scrapy.unserializable)

    def _check_saved(self) -> None:
        if self._being_saved:
            (request, failures), self._being_saved = self._being_saved, None
            if self._context.scrapy.unserializable > failures:
                self._lose(request, "the scheduler cannot serialise it")

    def _lose(self, request: Request, why: str) -> None:
        self._context.crawler.stats.inc_value("robots_rfc/unsaved")
        self._context.log.say(WARNING, "The waiting request for %s could not be saved: %s", loggable(request.url), why)
