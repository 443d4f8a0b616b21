"""Which lane gives the next request.

As in Scrapy, the download slot with the fewest downloads goes first, and equals take turns. The search ends at the
first idle slot, so its cost depends on CONCURRENT_REQUESTS and not on the number of hosts.

But taking turns is the worst case for the cache: with one origin more than it holds, each robots.txt would be evicted
just before it is needed again. So only as many lanes take turns as the cache has room for, and the others stand in
line. One joins when another is drained, when its slot is idler than any in the rotation, or else after SWAP_AFTER
requests, in exchange for one that goes to the end of the line. So none starves. One that has been exchanged before
waits longer, since its return costs a second fetch.

A lane that is drained keeps its place for one more round, since its last page may well link to another.
"""

import math
from collections import OrderedDict
from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count

from ..protocol.origins import Origin
from .site_queues import SiteQueue

SWAP_AFTER = 32
RETURN_AFTER = 512

_Entry = tuple[int, int, SiteQueue]  # the negated priority, and the order of arrival


class Rotation:
    """Owns the order of the lanes that are not known to wait."""

    def __init__(
        self,
        downloads: Callable[[str], int],
        room: Callable[[], float],
        has_rules: Callable[[Origin | None], bool],
    ) -> None:
        self._downloads, self._room, self._has_rules = downloads, room, has_rules
        self._slots: OrderedDict[str, list[_Entry]] = (
            OrderedDict()
        )  # heaps, whose first entry is never outdated
        self._entries: dict[SiteQueue, _Entry] = {}
        self._line: OrderedDict[SiteQueue, None] = OrderedDict()
        self._drained: OrderedDict[Origin | None, tuple[int, object]] = (
            OrderedDict()
        )  # at which turn, and its rules
        self._arrivals = count()
        self._turns = self._last_joining = 0

    def __len__(self) -> int:
        return len(self._entries) + len(self._line)

    def __contains__(self, lane: SiteQueue) -> bool:
        """Whether it takes turns."""
        return lane in self._entries

    def add(self, lane: SiteQueue) -> None:
        """Also for one that is here, and may have a more urgent request now."""
        if entry := self._entries.get(lane):
            if -lane.priority < entry[0]:
                self._enter(lane)
        elif lane not in self._line:
            if drained := self._drained.pop(lane.origin, None):
                lane.rules = lane.rules or drained[1]
            if (
                drained
                or self._is_warm(lane)
                or not (self._line or self._places >= self._room())
            ):
                self._enter(lane)
            else:
                self._line[lane] = None

    def first(self) -> SiteQueue | None:
        room = self._room()
        lane, downloads = self._idlest()
        while (
            lane is not None
            and len(self._entries) > room + 1
            and not self._is_warm(lane)
        ):  # the room has shrunk
            self._bench(lane)
            lane, downloads = self._idlest()
        if not self._line:
            return lane
        waiting = next(iter(self._line))
        if (
            lane is not None
            and self._places >= room
            and self._downloads(waiting.slot) >= downloads
        ):
            if self._turns - self._last_joining < (
                RETURN_AFTER if waiting.benched else SWAP_AFTER
            ):
                return lane
            lane.benched = True
            self._bench(lane)
        del self._line[waiting]
        self._enter(waiting)
        self._last_joining = self._turns
        return waiting

    def remove(self, lane: SiteQueue) -> None:
        """For the lane that ``first`` gave. Its slot has had its turn."""
        del self._entries[lane]
        heap = self._slots.pop(lane.slot)
        while heap and self._entries.get(heap[0][-1]) is not heap[0]:
            heappop(heap)
        if heap:
            self._slots[lane.slot] = heap

    def note_turn(self, lane: SiteQueue) -> None:
        """It has given a request, since ``remove``."""
        self._turns += 1
        if lane:
            self.add(lane)
        elif lane.origin:
            self._drained.pop(lane.origin, None)
            self._drained[lane.origin] = self._turns, lane.rules
        while (
            self._drained
            and next(iter(self._drained.values()))[0] < self._turns - self._room()
        ):
            self._drained.popitem(last=False)

    @property
    def _places(self) -> int:
        return len(self._entries) + len(self._drained)

    def _enter(self, lane: SiteQueue) -> None:
        entry = self._entries[lane] = (-lane.priority, next(self._arrivals), lane)
        heappush(self._slots.setdefault(lane.slot, []), entry)

    def _bench(self, lane: SiteQueue) -> None:
        self.remove(lane)
        lane.rules, self._line[lane] = None, None

    def _is_warm(self, lane: SiteQueue) -> bool:
        return bool(lane.rules) or self._has_rules(lane.origin)

    def _idlest(self) -> tuple[SiteQueue | None, float]:
        idlest, fewest = None, math.inf
        for slot, heap in self._slots.items():
            if (downloads := self._downloads(slot)) < fewest:
                idlest, fewest = heap[0][-1], downloads
                if not downloads:
                    break
        return idlest, fewest
