"""The scheduler's queue, cut so that one site's requests can be passed over without being read.

Scrapy keeps a priority queue for each download slot. But a slot may serve many sites, and a site many slots, so we
keep one for each pair of a slot and an origin: a *lane*. On disk a lane is exactly what Scrapy keeps for a slot, and
nearly every slot has just one, under the slot's own name. So either queue resumes the other's job.
"""

import os
from collections import OrderedDict
from collections.abc import Callable, Iterable
from contextlib import suppress
from hashlib import sha256

from scrapy import Request
from scrapy.pqueues import ScrapyPriorityQueue
from scrapy.utils.httpobj import urlparse_cached

from .._scrapy.queues import folder_of, next_priority, open_parts
from ..protocol.origins import Origin

MAX_OPEN = 2000  # queues on disk, of which a lane has one for each priority

_NAME_LENGTH = 100  # a name becomes part of a file's

Place = tuple[
    str, Origin | None
]  # a download slot, and the origin whose robots.txt has a say


class SiteQueue:
    """What is known of one queue without opening it. ``SiteQueues`` writes to it, but for the last two fields."""

    __slots__ = (
        "benched",
        "name",
        "origin",
        "priority",
        "rules",
        "size",
        "slot",
        "sorted",
    )

    def __init__(self, name: str, place: Place) -> None:
        self.name = name
        self.slot, self.origin = place
        self.size = 0
        self.priority = 0  # of its first request
        self.sorted = True  # else Scrapy's queue may have put other origins' requests behind the first
        self.benched = False  # the rotation has sent it to the end of the line before
        self.rules: object = None  # kept alive while it takes turns

    def __len__(self) -> int:
        return self.size


class SiteQueues:
    """Owns the lanes that have requests, and their queues. On disk, only those used last are open."""

    def __init__(
        self,
        open_queue: Callable[[str, Iterable[int]], ScrapyPriorityQueue],
        place_of: Callable[[Request], Place],
        *,
        on_disk: bool,
    ) -> None:
        self._open_queue = open_queue
        self._place_of = place_of
        self._on_disk = on_disk
        self._by_place: dict[Place, SiteQueue] = {}
        self._open: OrderedDict[str, ScrapyPriorityQueue] = OrderedDict()
        self._closed: dict[str, list[int]] = {}  # with what it takes to open them again
        self._parts: dict[str, int] = {}  # of the open ones on disk
        self._all_parts = 0
        self.by_name: dict[str, SiteQueue] = {}
        self.size = 0

    def resume(self, name: str, priorities: Iterable[int]) -> SiteQueue:
        """A lane of an earlier run. One that Scrapy filled for a custom slot may have any site's requests."""
        self._closed[name] = list(priorities)
        lane, queue = SiteQueue(name, (name, None)), self._queue(name)
        self.by_name[name] = lane
        self._note_change(lane, queue, len(queue))
        with suppress(
            Exception
        ):  # not every queue class can peek, and a bad request is for ``pop`` to report
            if lane and (first := self.peek(lane)):
                place = self._place_of(first)
                if name.rstrip("+") == _long_name(place) or name == place[0] == _host(
                    first
                ):
                    self._by_place[place], (lane.slot, lane.origin) = lane, place
                    lane.sorted = name != place[0]
        return lane

    def distrust(self, lane: SiteQueue) -> None:
        """Its requests are to be looked at one by one."""
        self._by_place.pop((lane.slot, lane.origin), None)
        lane.origin = None

    def push(self, request: Request) -> SiteQueue:
        place = self._place_of(request)
        if (lane := self._by_place.get(place)) is None:
            name = (
                place[0]
                if place[0] == _host(request) and place[0] not in self.by_name
                else _long_name(place)
            )
            while (
                name in self.by_name
            ):  # a resumed lane that could not be told for what it is
                name += "+"
            lane = self._by_place[place] = self.by_name[name] = SiteQueue(name, place)
        queue, added = self._queue(lane.name), 0
        try:
            queue.push(request)  # a request that cannot be serialised raises
            added = 1
        finally:
            self._note_change(lane, queue, added)
        return lane

    def pop(self, lane: SiteQueue) -> Request | None:
        """None now and then: a push that failed leaves an empty priority in Scrapy's queue."""
        queue = self._queue(lane.name)
        try:
            return queue.pop()
        finally:
            self._note_change(lane, queue, len(queue) - lane.size)

    def peek(self, lane: SiteQueue) -> Request | None:
        try:
            return self._queue(lane.name).peek()
        finally:
            if self._on_disk:  # after a peek, queuelib would write the next request over the end of this one
                self._closed[lane.name] = self._close(lane.name)

    def close(self) -> dict[str, list[int]]:
        """What Scrapy's scheduler saves, and gives back on a resume."""
        while self._open:
            self._close_oldest()
        return self._closed

    def _queue(self, name: str) -> ScrapyPriorityQueue:
        if (queue := self._open.get(name)) is None:
            queue = self._open[name] = self._open_queue(
                name, self._closed.get(name, ())
            )
            self._closed.pop(name, None)
        self._open.move_to_end(name)
        return queue

    def _close_oldest(self) -> None:
        name = next(iter(self._open))
        self._closed[name] = self._close(name)

    def _close(self, name: str) -> list[int]:
        self._all_parts -= self._parts.pop(name, 0)
        return self._open.pop(name).close()

    def _note_change(
        self, lane: SiteQueue, queue: ScrapyPriorityQueue, step: int
    ) -> None:
        self.size += step
        lane.size += step
        lane.priority = next_priority(queue)
        if not lane.size:
            del self.by_name[lane.name]
            if self._by_place.get((lane.slot, lane.origin)) is lane:
                del self._by_place[lane.slot, lane.origin]
            self._close(lane.name)
            if self._on_disk:
                with suppress(OSError):
                    folder_of(queue).rmdir()
        elif self._on_disk and (
            more := open_parts(queue) - self._parts.get(lane.name, 0)
        ):
            self._parts[lane.name] = open_parts(queue)
            self._all_parts += more
            while self._all_parts > _most_open() and len(self._open) > 1:
                self._close_oldest()


def _most_open() -> int:
    """Each has a file or two, and half of what the process may open is for sockets and the rest."""
    return (
        min(os.sysconf("SC_OPEN_MAX") // 4, MAX_OPEN)
        if hasattr(os, "sysconf")
        else MAX_OPEN
    )


def _host(request: Request) -> str:
    return urlparse_cached(request).hostname or ""


def _long_name(place: Place) -> str:
    slot, origin = place
    digest = sha256(ascii((slot, origin and origin.name)).encode()).hexdigest()
    return f"{slot[:_NAME_LENGTH]}~{digest[:16]}"
