"""The scheduler's priority queue, which leaves the backlog of a site that must wait where it is."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.pqueues import DownloaderAwarePriorityQueue

from ..crawl.internals import DownloadSlots
from ..protocol.origins import Origin
from .gate import Gate
from .lanes import Lane, Lanes, Place
from .rotation import Rotation

MAX_MOVES = 200  # requests sorted into their lanes in one turn of the reactor


class RobotsPriorityQueue(DownloaderAwarePriorityQueue):
    """For ``SCHEDULER_PRIORITY_QUEUE``: Scrapy's default queue, but it skips the sites that must wait.

    It owns the list of the lanes that it skips. Without the middleware, there are none.
    """

    def __init__(
        self,
        crawler: Crawler,
        downstream_queue_cls: Any,
        key: str,
        slot_startprios: dict[str, Iterable[int]] | None = None,
        *,
        start_queue_cls: Any = None,
    ) -> None:
        # Scrapy would open every slot's files at once. It is shown only a state that it is to refuse.
        foreign = None if isinstance(slot_startprios, dict) else slot_startprios
        super().__init__(crawler, downstream_queue_cls, key, foreign, start_queue_cls=start_queue_cls)
        self._durable = bool(key)
        self._gate = gate = Gate.of(crawler)
        self._slots = DownloadSlots(crawler)
        self._lanes = Lanes(self.pqfactory, self._place_of, on_disk=self._durable)
        self._rotation = Rotation(self._slots.downloads, gate.room if gate else lambda: math.inf)
        self._skipped: dict[str, dict[Lane, None]] = {}  # by host
        self.pqueues = self._lanes.by_name  # type: ignore[assignment]  # monitoring code reads the lengths
        for name, priorities in (slot_startprios or {}).items():
            if lane := self._lanes.resume(name, priorities):
                self._offer(lane)
        if gate:
            gate.attach(self)

    def push(self, request: Request) -> None:
        lane = self._lanes.push(request)
        if lane.origin and lane in (skipped := self._skipped.get(lane.origin.host, {})):
            if not self._admits(lane.origin, lane.priority):
                return
            del skipped[lane]
        self._offer(lane)

    def pop(self) -> Request | None:
        moves = 0
        while moves < MAX_MOVES and (lane := self._first()):
            self._rotation.remove(lane)
            try:
                request = self._lanes.pop(lane)
            finally:
                if lane:
                    self._rotation.add(lane, cached=True)
            if request is None:
                continue
            if not self._gate:
                return request
            origin = self._gate.origin_of(request)
            if origin == lane.origin or self._admits(origin, request.priority):
                self._gate.note_taken(origin)
                return request
            self.push(request)  # Scrapy's own queue had it among other sites' requests
            moves += 1
        if self._gate and moves == MAX_MOVES:
            self._gate.wake()
        return None

    def peek(self) -> Request | None:
        lane = self._first()
        return self._lanes.peek(lane) if lane else None

    def close(self) -> dict[str, list[int]]:
        return self._lanes.close()

    def __len__(self) -> int:
        return self._lanes.size

    # For the gate.

    def _reconsider(self, host: str) -> bool:
        lanes = self._skipped.pop(host, {})
        for lane in lanes:
            self._rotation.add(lane, cached=True)
        return bool(lanes)

    def _backlogs(self) -> Iterator[tuple[Origin | None, int]]:
        return ((lane.origin, lane.size) for lane in self._lanes.by_name.values())

    def _first(self) -> Lane | None:
        while (lane := self._rotation.first()) and lane.origin and not self._admits(lane.origin, lane.priority):
            self._rotation.remove(lane)
            self._skipped.setdefault(lane.origin.host, {})[lane] = None
        return lane

    def _admits(self, origin: Origin | None, priority: int) -> bool:
        return not self._gate or self._gate.admits(origin, priority, durable=self._durable)

    def _offer(self, lane: Lane) -> None:
        self._rotation.add(lane, cached=not (self._gate and lane.origin) or self._gate.has_rules(lane.origin))

    def _place_of(self, request: Request) -> Place:
        return self._slots.key(request), self._gate.origin_of(request) if self._gate else None
