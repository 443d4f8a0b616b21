"""The scheduler's priority queue, which leaves the backlog of a site that must wait where it is."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.pqueues import DownloaderAwarePriorityQueue

from .._scrapy.queues import DownloadSlots, queue_opener, show_lengths
from ..protocol.origins import Origin
from .rotation import Rotation
from .site_filter import SiteFilter
from .site_queues import Place, SiteQueue, SiteQueues

MAX_MOVES = 200  # requests sorted into their lanes in one turn of the reactor


class RobotsPriorityQueue(DownloaderAwarePriorityQueue):
    """For ``SCHEDULER_PRIORITY_QUEUE``: Scrapy's default queue, but it skips the sites that must wait.

    It owns the list of the lanes that it skips. Without the middleware, there are none.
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
        # Scrapy would open every slot's files at once. It is shown only a state that it is to refuse.
        foreign = None if isinstance(slot_startprios, dict) else slot_startprios
        super().__init__(
            crawler, downstream_queue_cls, key, foreign, start_queue_cls=start_queue_cls
        )
        self._durable = bool(key)
        self._gate = gate = SiteFilter.of(crawler)
        self._slots = DownloadSlots(crawler)
        self._lanes = SiteQueues(
            queue_opener(self), self._place_of, on_disk=self._durable
        )
        room, has_rules = (
            (gate.room, gate.has_rules)
            if gate
            else (lambda: math.inf, lambda origin: True)
        )
        self._rotation = Rotation(self._slots.downloads, room, has_rules)
        self._wake = gate.wake if gate else lambda: None
        self._skipped: dict[str, dict[SiteQueue, None]] = {}  # by host
        show_lengths(self, self._lanes.by_name)
        for name, priorities in (slot_startprios or {}).items():
            if lane := self._lanes.resume(name, priorities):
                self._rotation.add(lane)
        if gate:
            gate.queues.attach(self)
            gate.backpressure.ready.append(self._rotation)

    def push(self, request: Request) -> None:
        lane = self._lanes.push(request)
        if self._gate:
            self._gate.backpressure.count(request, lane.origin, +1)
        if lane.origin and lane in (skipped := self._skipped.get(lane.origin.host, {})):
            if not self._admits(lane.origin, lane.priority):
                return
            del skipped[lane]
        self._rotation.add(lane)

    def pop(self) -> Request | None:
        gate = self._gate
        for _ in range(MAX_MOVES):
            if not (lane := self._first()):
                return None
            self._rotation.remove(lane)
            try:
                request = self._lanes.pop(lane)
                if request and (not gate or self._may_give(gate, lane, request)):
                    return request
            finally:
                self._rotation.note_turn(lane)
            if request:
                self.push(
                    request
                )  # Scrapy's own queue had it among other sites' requests
        self._wake()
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
        assert self._gate
        if (
            usual := self._lanes.by_name.get(host)
        ) and usual in self._rotation:  # its rules may just have come
            usual.rules = self._gate.hold_on(usual.origin, usual.rules)
        lanes = self._skipped.pop(host, {})
        for lane in lanes:
            lane.rules = self._gate.hold_on(lane.origin, lane.rules)
            self._rotation.add(lane)
        return bool(lanes)

    def _backlogs(self) -> Iterator[tuple[Origin | None, int]]:
        return ((lane.origin, lane.size) for lane in self._lanes.by_name.values())

    def _take_all(self, origin: Origin) -> list[Request]:
        requests = []
        for lane in [
            lane for lane in self._lanes.by_name.values() if lane.origin == origin
        ]:
            while lane:
                requests.append(self._lanes.pop(lane))
        return list(filter(None, requests))

    def _first(self) -> SiteQueue | None:
        while (
            (lane := self._rotation.first())
            and lane.origin
            and not self._admits(lane.origin, lane.priority)
        ):
            if not lane.sorted and self._gate and self._gate.is_deferred(lane.origin):
                self._lanes.distrust(
                    lane
                )  # or the host's other origins would be deferred with it, run after run
            else:
                self._rotation.remove(lane)
                self._skipped.setdefault(lane.origin.host, {})[lane] = None
        return lane

    def _may_give(self, gate: SiteFilter, lane: SiteQueue, request: Request) -> bool:
        origin = gate.queues.origin_of(request)
        gate.backpressure.count(request, origin, -1)
        if origin != lane.origin and not self._admits(origin, request.priority):
            return False
        lane.rules = gate.hold_on(lane.origin, lane.rules)
        gate.note_taken(request, origin, durable=self._durable)
        return True

    def _admits(self, origin: Origin | None, priority: int) -> bool:
        return not self._gate or self._gate.may_dequeue(
            origin, priority, durable=self._durable
        )

    def _place_of(self, request: Request) -> Place:
        return self._slots.key(request), self._gate.queues.origin_of(
            request
        ) if self._gate else None
