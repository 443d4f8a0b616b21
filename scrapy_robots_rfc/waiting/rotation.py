"""Which lane gives the next request.

As in Scrapy, the download slot with the fewest downloads goes first, and equals take turns. The search ends at the
first idle slot, so its cost depends on CONCURRENT_REQUESTS and not on the number of hosts.

But taking turns is the worst case for the cache: with one origin more than it holds, each robots.txt would be evicted
just before it is needed again. So only as many lanes take turns as the cache has room for, and the others stand in
line. One joins when another is drained, when its slot is idler than any in the rotation, or else after SWAP_AFTER
requests, in exchange for one that goes to the end of the line. So none starves.
"""

import math
from collections import OrderedDict
from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count

from .lanes import Lane

SWAP_AFTER = 32

_Entry = tuple[int, int, Lane]  # the negated priority, and the order of arrival


class Rotation:
    """Owns the order of the lanes that are not known to wait."""

    def __init__(self, downloads: Callable[[str], int], room: Callable[[], float]) -> None:
        self._downloads = downloads
        self._room = room
        self._slots: OrderedDict[str, list[_Entry]] = OrderedDict()  # heaps, whose first entry is never outdated
        self._entries: dict[Lane, _Entry] = {}
        self._line: OrderedDict[Lane, None] = OrderedDict()
        self._arrivals = count()
        self._since_joining = 0

    def add(self, lane: Lane, *, cached: bool) -> None:
        """Also for one that is here, and may have a more urgent request now."""
        if entry := self._entries.get(lane):
            if -lane.priority < entry[0]:
                self._enter(lane)
        elif lane not in self._line:
            if cached or not (self._line or self._is_full()):
                self._enter(lane)
            else:
                self._line[lane] = None

    def first(self) -> Lane | None:
        slot, fewest = self._idlest()
        if self._line:
            waiting = next(iter(self._line))
            needed = not self._is_full() or self._downloads(waiting.slot) < fewest
            if needed or self._since_joining >= SWAP_AFTER:
                if not needed:
                    self.remove(leaving := self._slots[slot][0][-1])
                    self._line[leaving] = None
                del self._line[waiting]
                self._enter(waiting)
                self._since_joining = 0
                slot, _ = self._idlest()
        return self._slots[slot][0][-1] if self._slots else None

    def remove(self, lane: Lane) -> None:
        """For the lane that ``first`` gave. Its slot has had its turn."""
        del self._entries[lane]
        self._since_joining += 1
        heap = self._slots.pop(lane.slot)
        while heap and self._entries.get(heap[0][-1]) is not heap[0]:
            heappop(heap)
        if heap:
            self._slots[lane.slot] = heap

    def _enter(self, lane: Lane) -> None:
        entry = self._entries[lane] = (-lane.priority, next(self._arrivals), lane)
        heappush(self._slots.setdefault(lane.slot, []), entry)

    def _is_full(self) -> bool:
        return len(self._entries) >= self._room()

    def _idlest(self) -> tuple[str, float]:
        idlest, fewest = "", math.inf
        for slot in self._slots:
            if (downloads := self._downloads(slot)) < fewest:
                idlest, fewest = slot, downloads
                if not downloads:
                    break
        return idlest, fewest
