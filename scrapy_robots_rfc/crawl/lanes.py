"""One host's clock, and the queue of requests for it.

While a host has a delay:
- At most one request has the *turn*, and only that one is sent.
- A turn is given only when nothing is on its way to the host and the delay has passed since the last
  download *ended*. Whatever Scrapy does in between can then only widen the gap at the server.
- A turn is first given before the other downloader middlewares run, so that they add cookies and the like
  at the last moment. That turn lapses if it is not taken up, since a middleware may itself be waiting for
  a download from this host. It becomes *firm* just before sending, and a firm turn does not lapse.
"""

import math
from collections.abc import Hashable
from heapq import heappop, heappush
from time import monotonic

from scrapy.utils.asyncio import CallLaterResult, call_later

from .runtime import Waiter

LAPSE = 1.0


class Lane:
    __slots__ = ("_due", "_lapses", "_queue", "_sending", "_timer", "delay", "delays", "last", "turn")

    def __init__(self) -> None:
        self.delays: dict[str, float] = {}  # by origin
        self.delay = 0.0
        self.last = -math.inf
        self.turn: Hashable | None = None
        self._lapses = math.inf
        self._sending = 0
        self._queue: list[tuple[bool, tuple[float, int], int, Hashable, Waiter[None]]] = []
        self._timer: CallLaterResult | None = None
        self._due = math.inf

    @property
    def forgettable(self) -> bool:
        """A host without a delay is kept for a moment too: its robots.txt may be about to give it one."""
        busy = self._sending or self._queue or self.turn
        return not busy and monotonic() > self.last + max(self.delay, LAPSE)

    def set_delay(self, origin: str, delay: float) -> None:
        if delay != self.delays.get(origin, 0):
            self.delays[origin] = delay
            self.delay = max(self.delays.values())
            self._advance()

    def ask(self, holder: Hashable, rank: tuple[float, int], *, firm: bool) -> Waiter[None]:
        """The waiter is already done if the turn is to be had at once."""
        waiter: Waiter[None] = Waiter()
        if self.turn is holder:
            self._give(holder, waiter, firm=firm)
        else:
            heappush(self._queue, (not firm, rank, id(waiter), holder, waiter))
        self._advance()
        return waiter

    def give_up(self, holder: Hashable) -> None:
        if self.turn is holder:
            self.turn = None
            self._advance()

    def begin(self) -> None:
        self._sending += 1

    def end(self, holder: Hashable, margin: float = 0) -> None:
        self._sending -= 1
        self.last = monotonic() + margin
        if self.turn is holder:
            self.turn = None
        if self._queue:
            self._advance()

    def _give(self, holder: Hashable, waiter: Waiter[None], *, firm: bool) -> None:
        self.turn = holder
        self._lapses = math.inf if firm else monotonic() + LAPSE
        waiter.resolve(None)

    def _advance(self) -> None:
        while self._queue and self._queue[0][-1].done:
            heappop(self._queue)
        if self._queue and self._next_turn() <= monotonic():
            soft, _, _, holder, waiter = heappop(self._queue)
            self._give(holder, waiter, firm=not soft)
        due = self._next_turn() if self._queue else math.inf
        if due != self._due:
            self._due = due
            if self._timer:
                self._timer.cancel()
            self._timer = call_later(max(due - monotonic(), 0), self._ring) if due < math.inf else None

    def _next_turn(self) -> float:
        if self._sending and self.delay:
            return math.inf
        return max(self.last + self.delay, self._lapses if self.turn else -math.inf)

    def _ring(self) -> None:
        self._due, self._timer = math.inf, None
        self._advance()
