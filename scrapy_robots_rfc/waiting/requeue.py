"""Hands waiting requests back to the scheduler, which saves them if the crawl is closing."""

from logging import WARNING
from weakref import WeakSet

from scrapy import Request, signals
from scrapy.exceptions import IgnoreRequest
from scrapy.utils.httpobj import urlparse_cached

from ..crawl.context import CrawlContext
from ..crawl.runtime import Stopping
from ..reporting.text import loggable
from .gate import Gate

# Requests carry these meta keys through the scheduler's queues, so they are part of what users store.
REFILTER = "_robots_rfc_refilter"
OWN_QUEUE = "_robots_rfc_queue"

SLOT = "download_slot"
SHARED_SLOT = "robots_rfc"
MAX_QUEUES = 24
LAST_PRIORITY = -1_000_000_000


def put_last(request: Request) -> None:
    """For its next stay in the scheduler. It has its own priority again when it comes back."""
    request.meta[OWN_QUEUE] = [request.priority, request.meta.get(SLOT)]
    request.priority = min(request.priority, 0) + LAST_PRIORITY


class Requeuer:
    """Owns the requests on their way from and to the scheduler, the marks that they carry, and the count of losses."""

    def __init__(self, context: CrawlContext, gate: Gate) -> None:
        self._context = context
        self._gate = gate
        self._dequeued: WeakSet[Request] = WeakSet()
        self._returned: WeakSet[Request] = WeakSet()
        self._sent_back: WeakSet[Request] = WeakSet()
        self._listening = False
        self._queues: set[tuple[str | None, int]] = set()

    def note_dequeued(self, request: Request) -> None:
        self._dequeued.add(request)

    def came_from_scheduler(self, request: Request) -> bool:
        """And not from ``engine.download``, which itself downloads whatever request a middleware returns."""
        came = request in self._dequeued
        self._dequeued.discard(request)
        return came

    def requeue(self, request: Request, *, from_scheduler: bool) -> Request:
        """Prepare a request to be returned from the downloader, or fail it if that would be of no use."""
        if not from_scheduler:
            self._lose(request, "it did not come from the scheduler")
            raise Stopping from None
        if not self._listening:
            self._listening = True
            self._context.crawler.signals.connect(
                self._enqueue, signals.request_scheduled
            )
        if not request.dont_filter:  # the duplicate filter has seen it
            request.meta[REFILTER] = request.dont_filter = True
        self._returned.add(request)
        self._sent_back.add(request)
        return request

    def has_sent_back(self, request: Request) -> bool:
        return request in self._sent_back

    def restore(self, request: Request) -> None:
        """Take off the marks of an earlier way through the downloader, in this run or another."""
        meta = request.meta
        if meta.pop(REFILTER, False):
            request.dont_filter = False
        if own := meta.pop(OWN_QUEUE, None):
            request.priority, meta[SLOT] = own
            if meta[SLOT] is None:
                del meta[SLOT]

    def _enqueue(self, request: Request) -> None:
        """We enqueue it ourselves, so that no filter on this signal drops it as a repeat, and to see a failure."""
        if request not in self._returned:
            return
        self._returned.discard(request)
        scrapy = self._context.scrapy
        to_jobdir = bool(
            scrapy.closing and self._context.jobdir and not scrapy.shares_queue
        )
        if (
            to_jobdir and not self._gate.in_effect
        ):  # our own queue closes the files that it does not need
            self._choose_queue(request)
        if failure := scrapy.enqueue(request, to_jobdir=to_jobdir):
            self._lose(request, failure)
        raise IgnoreRequest  # or the engine would enqueue it too

    def _choose_queue(self, request: Request) -> None:
        """In JOBDIR, Scrapy keeps files open for each pair of a download slot and a priority that has requests.

        Thousands of pairs at once would run the process out of files. So further requests share a slot, and if
        their priorities are too many as well, a priority.
        """
        slot, priority = request.meta.get(SLOT), request.priority
        own = (slot or urlparse_cached(request).hostname, priority)
        for most, queue in (
            (MAX_QUEUES, own),
            (2 * MAX_QUEUES, (SHARED_SLOT, priority)),
        ):
            if queue in self._queues or len(self._queues) < most:
                self._queues.add(queue)
                break
        else:
            queue = (SHARED_SLOT, 0)
        if queue is not own:
            request.meta.setdefault(OWN_QUEUE, [priority, slot])
            request.meta[SLOT], request.priority = queue

    def _lose(self, request: Request, why: str) -> None:
        self._context.crawler.stats.inc_value("robots_rfc/unsaved")
        url = loggable(self._context.recorder.added_parameters.hide(request.url))
        self._context.log.say(
            WARNING, "The waiting request for %s could not be saved: %s", url, why
        )
