"""Hands a waiting request back to the scheduler.

The request is returned from the downloader, as a redirect would be. The engine then
schedules it, and if the crawl is closing, JOBDIR saves it with the others.
"""

from logging import WARNING
from weakref import WeakSet

from scrapy import Request, signals
from scrapy.exceptions import IgnoreRequest
from scrapy.utils.httpobj import urlparse_cached

from ..crawl.context import CrawlContext
from ..crawl.marks import OWN_QUEUE, REFILTER, SLOT
from ..crawl.waiters import Stopping
from ..reporting.text import loggable
from ..throttle.request_state import RequestState, Requeue, StartOver
from .queues import SchedulerQueues

# ``_choose_queue`` explains these two.
SHARED_SLOT = "robots_rfc"
MAX_QUEUES = 24

_UNSAVED = "The waiting request for %s could not be saved: %s"


class Requeuer:
    """Owns the requests on their way from and to the scheduler, and their marks."""

    def __init__(self, context: CrawlContext, queues: SchedulerQueues) -> None:
        self._context = context
        self._queues = queues
        # These have left the scheduler, and have not reached the downloader yet.
        self._dequeued: WeakSet[Request] = WeakSet()
        # These have left the downloader, and have not reached the scheduler yet.
        self._returning: WeakSet[Request] = WeakSet()
        self._ever_returned: WeakSet[Request] = WeakSet()
        self._is_listening = False
        # The pairs of a download slot and a priority that we have used in JOBDIR.
        self._disk_queues: set[tuple[str | None, int]] = set()

    def note_dequeued(self, request: Request) -> None:
        self._dequeued.add(request)

    def came_from_scheduler(self, request: Request) -> bool:
        """False for a request from ``engine.download``. Ask once for each download."""
        try:
            self._dequeued.remove(request)
        except KeyError:
            return False
        return True

    def requeue(self, page: RequestState, reason: Requeue | Stopping) -> Request:
        """Return the request for the downloader to return, or raise if it is lost."""
        request = page.request
        if page.from_scheduler:
            self._prepare(request)
            return request
        # ``engine.download`` begins anew with a request that is returned to it. That is
        # of no use if the crawl is closing.
        if isinstance(reason, StartOver):
            return request
        self._report_loss(request, "it did not come from the scheduler")
        raise Stopping from None

    def has_sent_back(self, request: Request) -> bool:
        return request in self._ever_returned

    def restore(self, request: Request) -> None:
        """Take off the marks of an earlier way back, in this run or another."""
        meta = request.meta
        if meta.pop(REFILTER, False):
            request.dont_filter = False
        own_queue = meta.pop(OWN_QUEUE, None)
        if own_queue:
            priority, slot = own_queue
            request.priority = priority
            if slot is None:
                meta.pop(SLOT, None)
            else:
                meta[SLOT] = slot

    def _prepare(self, request: Request) -> None:
        if not self._is_listening:
            self._is_listening = True
            crawler = self._context.crawler
            crawler.signals.connect(self._on_scheduled, signals.request_scheduled)
        # The duplicate filter has seen the request, and would drop it.
        if not request.dont_filter:
            request.dont_filter = True
            request.meta[REFILTER] = True
        self._returning.add(request)
        self._ever_returned.add(request)

    def _on_scheduled(self, request: Request) -> None:
        """Enqueue a returning request in the engine's place.

        That way no other handler of this signal drops it as a repeat, and we see if the
        scheduler fails to take it.
        """
        if request not in self._returning:
            return
        self._returning.discard(request)
        failure = self._enqueue(request)
        if failure:
            self._report_loss(request, failure)
        # This keeps the engine from enqueuing the request too.
        raise IgnoreRequest

    def _enqueue(self, request: Request) -> str:
        """Return what went wrong, or "" if nothing did."""
        context = self._context
        uses_jobdir = context.jobdir is not None and not context.queue_is_shared
        must_reach_disk = uses_jobdir and context.scrapy.closing
        # Our own queue needs no such care, since it closes the files it does not need.
        if must_reach_disk and not self._queues.are_ours:
            self._choose_queue(request)
        # The scheduler keeps in memory what it cannot serialise, and only counts that.
        stats = context.crawler.stats
        in_memory = stats.get_value("scheduler/unserializable")
        try:
            if not context.scrapy.scheduler.enqueue_request(request):
                return "the scheduler dropped it"
        except Exception as error:
            # The disk may be full, or the connection to Redis lost.
            return loggable(f"{type(error).__name__}: {error}")
        if must_reach_disk and stats.get_value("scheduler/unserializable") != in_memory:
            return "the scheduler cannot serialise it"
        return ""

    def _choose_queue(self, request: Request) -> None:
        """Keep a stop from running the process out of files.

        In JOBDIR, Scrapy keeps files open for each pair of a download slot and a
        priority that has requests, and thousands of held requests can go back at once.
        So after MAX_QUEUES pairs, requests share one slot. After as many again, they
        share a priority too. ``restore`` undoes that in the next run.
        """
        slot = request.meta.get(SLOT)
        priority = request.priority
        own_queue = (slot or urlparse_cached(request).hostname, priority)
        if self._may_use(own_queue, MAX_QUEUES):
            return
        request.meta.setdefault(OWN_QUEUE, [priority, slot])
        request.meta[SLOT] = SHARED_SLOT
        if not self._may_use((SHARED_SLOT, priority), 2 * MAX_QUEUES):
            request.priority = 0

    def _may_use(self, queue: tuple[str | None, int], most: int) -> bool:
        if len(self._disk_queues) < most:
            self._disk_queues.add(queue)
        return queue in self._disk_queues

    def _report_loss(self, request: Request, why: str) -> None:
        self._context.crawler.stats.inc_value("robots_rfc/unsaved")
        url = self._context.recorder.added_parameters.hide(request.url)
        self._context.log.say(WARNING, _UNSAVED, loggable(url), why)
