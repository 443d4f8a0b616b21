"""The scheduler's requests, kept so that a site's can be skipped without being read.

Scrapy keeps a priority queue for each download slot. But a slot may serve many sites,
and a site many slots. So we keep one for each *place*, which is a pair of a slot and an
origin, and call that a *site queue*.

On disk, a site queue is exactly what Scrapy keeps for a slot. Nearly every slot has
just one, which has the slot's own name. So Scrapy's queue and ours can each resume the
other's job.
"""

import os
from collections import OrderedDict
from collections.abc import Callable, Iterable
from contextlib import suppress
from hashlib import sha256

from scrapy import Request
from scrapy.pqueues import ScrapyPriorityQueue
from scrapy.utils.httpobj import urlparse_cached

from .._scrapy.queues import OpenQueue, folder_of, next_priority, open_parts
from ..protocol.origins import Origin

# So many parts of queues may be open on disk. A site queue has one for each priority.
MAX_OPEN = 2000

# A queue's name becomes a part of its folder's, and so must not be too long.
_NAME_LENGTH = 100

# A download slot, and the origin whose robots.txt has a say, if there is one.
Place = tuple[str, Origin | None]


class SiteQueue:
    """What is known of one site queue without opening it.

    Only ``SiteQueues`` writes to it, but for ``was_swapped_out`` and ``rules``.
    """

    __slots__ = (
        "is_sorted",
        "name",
        "origin",
        "priority",
        "rules",
        "size",
        "slot",
        "was_swapped_out",
    )

    def __init__(self, name: str, place: Place) -> None:
        self.name = name
        self.slot, self.origin = place
        self.size = 0
        # The priority of the request that would be given next.
        self.priority = 0
        # This is False if Scrapy's own queue may have filled it in an earlier run.
        # Requests for the host's other origins may then be behind the first.
        self.is_sorted = True
        # The rotation has once sent it to the end of the line, to let another in.
        self.was_swapped_out = False
        # The origin's robots.txt, which is kept alive here while the queue takes turns.
        self.rules: object = None

    def __len__(self) -> int:
        """This is for monitoring code, which takes us for one of Scrapy's queues."""
        return self.size


class SiteQueues:
    """Owns the site queues that have requests.

    The requests of each are in one of Scrapy's priority queues, called its *storage*
    here. On disk, only the storages that were used last are open.
    """

    def __init__(
        self,
        open_storage: OpenQueue,
        place_of: Callable[[Request], Place],
        *,
        on_disk: bool,
        reuses_storage: bool,
    ) -> None:
        self._open_storage = open_storage
        self._place_of = place_of
        self._on_disk = on_disk
        # In many crawls a queue is emptied and filled again for each request. So the
        # storage that was emptied last is kept for the next new queue, if it can be.
        self._reuses_storage = reuses_storage
        self._spare: ScrapyPriorityQueue | None = None
        self.size = 0
        self.by_name: dict[str, SiteQueue] = {}
        # The queues that take new requests. A resumed one of unknown place takes none.
        self._by_place: dict[Place, SiteQueue] = {}
        # The storages by name. The one that was used last is at the end.
        self._open: OrderedDict[str, ScrapyPriorityQueue] = OrderedDict()
        # For each closed storage, the priorities that it takes to open it again.
        self._closed: dict[str, list[int]] = {}
        # How many parts each storage on disk has open, and the sum of those.
        self._parts: dict[str, int] = {}
        self._all_parts = 0

    def push(self, request: Request) -> SiteQueue:
        """Return the queue that the request has joined."""
        place = self._place_of(request)
        queue = self._by_place.get(place)
        if queue is None:
            queue = SiteQueue(self._new_name(place, request), place)
            self._by_place[place] = queue
            self.by_name[queue.name] = queue
        storage = self._storage(queue.name)
        added = 0
        try:
            # This raises for a request that cannot be serialised.
            storage.push(request)
            added = 1
        finally:
            self._note_change(queue, storage, added)
        return queue

    def pop(self, queue: SiteQueue) -> Request | None:
        """Return the queue's next request, or now and then None.

        A push that has failed leaves an empty priority in the storage, for which Scrapy
        gives None once.
        """
        storage = self._storage(queue.name)
        request = None
        try:
            request = storage.pop()
        finally:
            # Counting is slow. But a pop that raises may or may not have taken one.
            step = -1 if request else len(storage) - queue.size
            self._note_change(queue, storage, step)
        return request

    def peek(self, queue: SiteQueue) -> Request | None:
        try:
            return self._storage(queue.name).peek()
        finally:
            # After a peek, queuelib would write the next request over the end of the
            # one that was read. Opening the files anew prevents that.
            if self._on_disk:
                self._closed[queue.name] = self._close(queue.name)

    def has_slot(self, slot: str) -> bool:
        if slot in self.by_name:
            return True
        return any(queue.slot == slot for queue in self.by_name.values())

    def close(self) -> dict[str, list[int]]:
        """Return what Scrapy's scheduler saves, and gives back on a resume."""
        while self._open:
            self._close_oldest()
        return self._closed

    # The queues of an earlier run.

    def resume(self, name: str, priorities: Iterable[int]) -> SiteQueue:
        """Take over a queue that an earlier run has left. It may be empty."""
        self._closed[name] = list(priorities)
        queue = SiteQueue(name, (name, None))
        queue.is_sorted = False
        storage = self._storage(name)
        self.by_name[name] = queue
        self._note_change(queue, storage, len(storage))
        # Not every queue class can peek, and a bad request is for ``pop`` to report.
        with suppress(Exception):
            first = self.peek(queue) if queue.size else None
            if first:
                self._find_place(queue, first)
        return queue

    def forget_origin(self, queue: SiteQueue) -> None:
        """Have the queue's requests looked at one by one, and add no more to it."""
        self._by_place.pop((queue.slot, queue.origin), None)
        queue.origin = None

    def _find_place(self, queue: SiteQueue, first: Request) -> None:
        """Give a resumed queue the place of its first request, if its name fits that.

        A queue that Scrapy has filled for a custom slot may have any site's requests,
        and so gets no origin.
        """
        place = self._place_of(first)
        slot, origin = place
        is_ours = queue.name.rstrip("+") == _long_name(place)
        if is_ours or queue.name == slot == _host(first):
            self._by_place[place] = queue
            queue.slot = slot
            queue.origin = origin
            queue.is_sorted = queue.name != slot

    def _new_name(self, place: Place, request: Request) -> str:
        """A host's first queue in its usual slot is named as Scrapy would name it."""
        slot = place[0]
        if slot == _host(request) and slot not in self.by_name:
            return slot
        name = _long_name(place)
        # A resumed queue whose place could not be found may have this name.
        while name in self.by_name:
            name += "+"
        return name

    # The storages.

    def _storage(self, name: str) -> ScrapyPriorityQueue:
        storage = self._open.get(name)
        if storage is not None:
            self._open.move_to_end(name)
            return storage
        if self._spare is None:
            storage = self._open_storage(name, self._closed.get(name, ()))
        else:
            storage = self._spare
            self._spare = None
        self._open[name] = storage
        self._closed.pop(name, None)
        return storage

    def _note_change(
        self, queue: SiteQueue, storage: ScrapyPriorityQueue, step: int
    ) -> None:
        """The storage has ``step`` more requests than before."""
        self.size += step
        queue.size += step
        queue.priority = next_priority(storage)
        if not queue.size:
            self._drop(queue, storage)
        elif self._on_disk:
            self._limit_open_files(queue.name, storage)

    def _drop(self, queue: SiteQueue, storage: ScrapyPriorityQueue) -> None:
        del self.by_name[queue.name]
        place = (queue.slot, queue.origin)
        if self._by_place.get(place) is queue:
            del self._by_place[place]
        if self._reuses_storage:
            self._spare = self._open.pop(queue.name)
            return
        self._close(queue.name)
        if self._on_disk:
            with suppress(OSError):
                folder_of(storage).rmdir()

    def _limit_open_files(self, name: str, storage: ScrapyPriorityQueue) -> None:
        parts = open_parts(storage)
        more = parts - self._parts.get(name, 0)
        if not more:
            return
        self._parts[name] = parts
        self._all_parts += more
        while self._all_parts > _most_open() and len(self._open) > 1:
            self._close_oldest()

    def _close_oldest(self) -> None:
        name = next(iter(self._open))
        self._closed[name] = self._close(name)

    def _close(self, name: str) -> list[int]:
        self._all_parts -= self._parts.pop(name, 0)
        return self._open.pop(name).close()


def _most_open() -> int:
    """Return how many parts may be open.

    Each has a file or two, and half of the files that the process may open are left for
    sockets and everything else.
    """
    # Windows has no sysconf.
    most_files = os.sysconf("SC_OPEN_MAX") if hasattr(os, "sysconf") else 4 * MAX_OPEN
    return min(most_files // 4, MAX_OPEN)


def _host(request: Request) -> str:
    return urlparse_cached(request).hostname or ""


def _long_name(place: Place) -> str:
    slot, origin = place
    origin_name = origin.name if origin else None
    digest = sha256(ascii((slot, origin_name)).encode()).hexdigest()
    return f"{slot[:_NAME_LENGTH]}~{digest[:16]}"
