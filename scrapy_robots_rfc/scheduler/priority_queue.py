"""The scheduler's priority queue, which skips the sites that must wait.

It is made of three parts. ``site_queues.py`` keeps the requests, in one queue for each
site. ``rotation.py`` says which of those queues is next. ``site_filter.py`` says
whether that queue's site must wait. If so, the queue leaves the rotation, unread, until
the filter has us reconsider its host.
"""

import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.pqueues import DownloaderAwarePriorityQueue
from scrapy.squeues import FifoMemoryQueue, LifoMemoryQueue

from .._scrapy.failed_start import starting
from .._scrapy.queues import DownloadSlots, queue_opener, show_lengths
from ..crawl.wiring import check_wiring
from ..protocol.origins import Origin
from .rotation import Rotation
from .samples import NO_SAMPLE, Sample
from .site_filter import SiteFilter
from .site_queues import Place, SiteQueue, SiteQueues

if TYPE_CHECKING:
    from typing_extensions import Self

# One ``pop`` moves at most so many requests to their own site's queue. The next turn of
# the reactor goes on with that.
MAX_MOVES = 200

# These classes ignore the key that they are given, so an empty priority queue of theirs
# can serve any slot. None stands for a scheduler without a class for start requests.
_PLAIN_CLASSES = {FifoMemoryQueue, LifoMemoryQueue, None}


class RobotsPriorityQueue(DownloaderAwarePriorityQueue):
    """For ``SCHEDULER_PRIORITY_QUEUE``: Scrapy's default, but it skips waiting sites.

    It owns the list of the site queues that it skips. Without our middleware there is
    no site filter, and nothing is skipped.
    """

    _shared = False

    def __init__(
        self,
        crawler: Crawler,
        downstream_queue_cls: Any,
        key: str,
        slot_startprios: dict[str, Iterable[int]] | None = None,
        *,
        start_queue_cls: Any = None,
    ) -> None:
        # Given a job's state, Scrapy would open every slot's files at once. So it is
        # shown only the state of another kind of queue, which it refuses.
        foreign_state = None
        if not isinstance(slot_startprios, dict):
            foreign_state = slot_startprios
        super().__init__(
            crawler,
            downstream_queue_cls,
            key,
            foreign_state,
            start_queue_cls=start_queue_cls,
        )
        self._durable = bool(key)
        self._filter = SiteFilter.of(crawler)
        self._wake = self._filter.wake if self._filter else lambda: None
        self._samples = self._filter.new_samples() if self._filter else None
        self._slots = DownloadSlots(crawler)
        is_plain = {downstream_queue_cls, start_queue_cls} <= _PLAIN_CLASSES
        self._site_queues = SiteQueues(
            queue_opener(self),
            self._place_of,
            on_disk=self._durable,
            reuses_storage=is_plain and not self._durable,
        )
        self._rotation = _new_rotation(self._slots, self._filter)
        # For each host, its skipped queues. The inner dict is an ordered set.
        self._skipped: dict[str, dict[SiteQueue, None]] = {}
        show_lengths(self, self._site_queues.by_name)

        for name, priorities in (slot_startprios or {}).items():
            queue = self._site_queues.resume(name, priorities)
            if queue.size:
                self._rotation.add(queue)
        if self._filter:
            self._filter.queues.attach(self)
            self._filter.backpressure.ready.append(self._rotation)

    # What Scrapy calls.

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> "Self":
        with starting(crawler):
            check_wiring(crawler.settings)
        return super().from_crawler(crawler, *args, **kwargs)

    def push(self, request: Request) -> None:
        queue = self._site_queues.push(request)
        origin = queue.origin
        if self._filter:
            self._filter.backpressure.count(request, origin, +1)
        if self._samples and origin:
            self._samples.add(request, origin)
        if self._skipped and origin and queue in self._skipped.get(origin.host, ()):
            # The new request may be urgent enough to overtake those that wait.
            if not self._may_dequeue(origin, queue.priority):
                return
            del self._skipped[origin.host][queue]
        self._rotation.add(queue)

    def pop(self) -> Request | None:
        if not self._site_queues.size:
            return None
        for _ in range(MAX_MOVES):
            queue = self._next_queue()
            if queue is None:
                return None
            try:
                request = self._site_queues.pop(queue)
                if request and self._try_to_give(queue, request):
                    return request
            finally:
                self._rotation.note_turn(queue)
            if request:
                # The request was among another site's, and its own site must wait.
                self.push(request)
        # The engine takes None for an empty scheduler, and would not ask again soon.
        self._wake()
        return None

    def peek(self) -> Request | None:
        queue = self._next_queue()
        if queue is None:
            return None
        return self._site_queues.peek(queue)

    def close(self) -> dict[str, list[int]]:
        return self._site_queues.close()

    def __len__(self) -> int:
        return self._site_queues.size

    def __contains__(self, slot: str) -> bool:
        """Whether there are requests for this download slot."""
        return self._site_queues.has_slot(slot)

    # What ``queues.py`` calls, and explains.

    def _reconsider(self, host: str) -> bool:
        assert self._filter
        # The host's rules may just have come, and a queue that takes turns keeps them.
        usual = self._site_queues.by_name.get(host)
        if usual is not None and usual in self._rotation:
            usual.rules = self._filter.hold_on(usual.origin, usual.rules)
        skipped = self._skipped.pop(host, ())
        for queue in skipped:
            queue.rules = self._filter.hold_on(queue.origin, queue.rules)
            self._rotation.add(queue)
        return bool(skipped)

    def _backlogs(self) -> Iterator[tuple[Origin | None, int]]:
        for queue in self._site_queues.by_name.values():
            yield queue.origin, queue.size

    def _unsorted(self) -> int:
        queues = self._site_queues.by_name.values()
        return sum(each.size for each in queues if not (each.origin or each.is_sorted))

    def _sample(self, origin: Origin | None) -> Sample:
        if self._samples and origin:
            return self._samples.of(origin)
        return NO_SAMPLE

    def _take_all(self, origin: Origin) -> list[Request]:
        taken = []
        for queue in list(self._site_queues.by_name.values()):
            while queue.origin == origin and queue.size:
                taken.append(self._site_queues.pop(queue))
        return [request for request in taken if request]

    # The steps of ``pop``.

    def _next_queue(self) -> SiteQueue | None:
        """Return the first queue of the rotation whose site need not wait."""
        while True:
            queue = self._rotation.first()
            # Only ``_take_all`` leaves an empty queue there, as the crawl closes.
            if queue is None or not queue.size:
                return None
            origin = queue.origin
            if origin is None or self._may_dequeue(origin, queue.priority):
                return queue
            self._skip(queue, origin)

    def _skip(self, queue: SiteQueue, origin: Origin) -> None:
        assert self._filter
        if not queue.is_sorted and self._filter.is_deferred(origin):
            # Requests for the host's other origins may be in this queue. They would be
            # deferred along with this origin, run after run.
            self._site_queues.forget_origin(queue)
        else:
            self._rotation.remove(queue)
            self._skipped.setdefault(origin.host, {})[queue] = None

    def _try_to_give(self, queue: SiteQueue, request: Request) -> bool:
        """Tell the filter that the request leaves, or return False if it may not."""
        site_filter = self._filter
        if site_filter is None:
            return True
        origin = queue.origin
        # Only a queue on disk can have been filled by an earlier run, and so have
        # requests for other origins than its own.
        if self._durable:
            origin = site_filter.queues.origin_of(request)
        site_filter.backpressure.count(request, origin, -1)
        if self._samples and origin:
            self._samples.remove(request, origin)
        if origin != queue.origin and not self._may_dequeue(origin, request.priority):
            return False
        queue.rules = site_filter.hold_on(queue.origin, queue.rules)
        site_filter.note_taken(request, origin, durable=self._durable)
        return True

    def _may_dequeue(self, origin: Origin | None, priority: int) -> bool:
        # Without a filter, no request is given an origin, and nobody asks this.
        assert self._filter
        return self._filter.may_dequeue(origin, priority, durable=self._durable)

    def _place_of(self, request: Request) -> Place:
        slot = self._slots.key(request)
        if self._filter is None:
            return slot, None
        return slot, self._filter.queues.origin_of(request)


def _new_rotation(slots: DownloadSlots, site_filter: SiteFilter | None) -> Rotation:
    if site_filter:
        return Rotation(slots.downloads, site_filter.room, site_filter.has_rules)
    # There is no cache of rules to suit, so all queues take turns.
    return Rotation(slots.downloads, lambda: math.inf, lambda origin: True)
