"""Which site queue gives the next request.

As in Scrapy, the download slot with the fewest downloads goes first, and equals take
turns. The search ends at the first idle slot, so its cost depends on
CONCURRENT_REQUESTS and not on the number of hosts.

But taking turns is the worst case for the cache of rules. With one origin more than the
cache holds, each robots.txt would be evicted just before it is needed again. So only as
many queues take turns as the cache has room for, and the others stand *in line*. The
first in line joins:

- when another queue is drained, and so makes room;
- when its slot is idler than any that takes turns;
- or else after SWAP_AFTER requests, in exchange for a queue that goes to the end of the
  line. So none starves. A queue that has been swapped out before waits for RETURN_AFTER
  requests, since its return costs a second fetch of robots.txt.

A queue that is drained keeps its room for one more round, since its last page may well
link to another.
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

# A queue's negated priority, the order of its arrival, and the queue.
_Entry = tuple[int, int, SiteQueue]


class Rotation:
    """Owns the order of the site queues that are not known to wait."""

    def __init__(
        self,
        downloads: Callable[[str], int],
        room: Callable[[], float],
        has_rules: Callable[[Origin | None], bool],
    ) -> None:
        """``downloads`` counts those of a slot. SiteFilter explains the other two."""
        self._downloads = downloads
        self._room = room
        self._has_rules = has_rules
        # The queues that take turns, each with its current entry.
        self._entries: dict[SiteQueue, _Entry] = {}
        # For each slot, a heap of entries. A queue that becomes more urgent gets a new
        # entry, and its old one stays in the heap. The first entry is never an old one.
        self._slots: OrderedDict[str, list[_Entry]] = OrderedDict()
        self._line: OrderedDict[SiteQueue, None] = OrderedDict()
        # For each origin that was drained lately, the turn of that, and its rules.
        self._drained: OrderedDict[Origin | None, tuple[int, object]] = OrderedDict()
        self._arrivals = count()
        # How many turns there have been, and at which one a queue last left the line.
        self._turns = 0
        self._last_joining = 0

    def __len__(self) -> int:
        return len(self._entries) + len(self._line)

    def __contains__(self, queue: SiteQueue) -> bool:
        """Whether the queue takes turns."""
        return queue in self._entries

    def add(self, queue: SiteQueue) -> None:
        """Take in a queue, or note that a known one may have become more urgent."""
        entry = self._entries.get(queue)
        if entry:
            if -queue.priority < entry[0]:
                self._enter(queue)
            return
        if queue in self._line:
            return
        drained = self._drained.pop(queue.origin, None)
        if drained:
            queue.rules = queue.rules or drained[1]
        if drained or self._needs_no_fetch(queue) or self._has_room_for_newcomer():
            self._enter(queue)
        else:
            self._line[queue] = None

    def first(self) -> SiteQueue | None:
        """Return the queue whose turn it is."""
        if len(self._entries) == 1 and not self._line:
            return next(iter(self._entries))
        room = self._room()
        queue, downloads = self._idlest()
        # The room shrinks when the files turn out to be large.
        while queue is not None and len(self._entries) > room + 1:
            if self._needs_no_fetch(queue):
                break
            self._send_to_line(queue)
            queue, downloads = self._idlest()
        if not self._line:
            return queue

        waiting = next(iter(self._line))
        is_full = self._room_in_use >= room
        if queue is not None and is_full and self._downloads(waiting.slot) >= downloads:
            if not self._has_waited_enough(waiting):
                return queue
            queue.was_swapped_out = True
            self._send_to_line(queue)
        del self._line[waiting]
        self._enter(waiting)
        self._last_joining = self._turns
        return waiting

    def remove(self, queue: SiteQueue) -> None:
        """Take out the queue that ``first`` gave. Its slot goes behind the others."""
        del self._entries[queue]
        heap = self._slots.pop(queue.slot)
        # Drop the queue's own entry, and any old entries that follow it.
        while heap and self._entries.get(heap[0][-1]) is not heap[0]:
            heappop(heap)
        if heap:
            self._slots[queue.slot] = heap

    def note_turn(self, queue: SiteQueue) -> None:
        """The queue from ``first`` has given a request, and goes behind the others."""
        self._turns += 1
        heap = self._slots[queue.slot]
        has_same_place = len(heap) == 1 and heap[0][0] == -queue.priority
        if queue.size and queue.rules and has_same_place:
            self._slots.move_to_end(queue.slot)
        else:
            self._enter_anew(queue)
        # The origins that were drained more than a round ago give up their room.
        drained = self._drained
        while drained:
            drained_at, _ = next(iter(drained.values()))
            if drained_at >= self._turns - self._room():
                break
            drained.popitem(last=False)

    @property
    def _room_in_use(self) -> int:
        return len(self._entries) + len(self._drained)

    def _has_room_for_newcomer(self) -> bool:
        return not self._line and self._room_in_use < self._room()

    def _needs_no_fetch(self, queue: SiteQueue) -> bool:
        return bool(queue.rules) or self._has_rules(queue.origin)

    def _has_waited_enough(self, queue: SiteQueue) -> bool:
        turns = self._turns - self._last_joining
        if queue.was_swapped_out:
            return turns >= RETURN_AFTER
        return turns >= SWAP_AFTER

    def _enter(self, queue: SiteQueue) -> None:
        entry = (-queue.priority, next(self._arrivals), queue)
        self._entries[queue] = entry
        heappush(self._slots.setdefault(queue.slot, []), entry)

    def _enter_anew(self, queue: SiteQueue) -> None:
        self.remove(queue)
        if queue.size:
            self.add(queue)
        elif queue.origin:
            self._drained.pop(queue.origin, None)
            self._drained[queue.origin] = (self._turns, queue.rules)

    def _send_to_line(self, queue: SiteQueue) -> None:
        self.remove(queue)
        queue.rules = None
        self._line[queue] = None

    def _idlest(self) -> tuple[SiteQueue | None, float]:
        """Return the most urgent queue of the idlest slot, and the slot's downloads."""
        idlest = None
        fewest = math.inf
        for slot, heap in self._slots.items():
            downloads = self._downloads(slot)
            if downloads < fewest:
                idlest = heap[0][-1]
                fewest = downloads
                if not downloads:
                    break
        return idlest, fewest
