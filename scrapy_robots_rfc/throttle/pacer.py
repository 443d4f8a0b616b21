"""Keeps one crawl's requests to their hosts' clocks, alone or with other workers."""

import math
import random
from collections import OrderedDict
from itertools import count
from time import time as unix_time
from typing import TYPE_CHECKING, Any

from ..crawl.timing import TimeSource
from ..crawl.waiters import Wait, after
from ..protocol.origins import Origin
from ..protocol.robots import Rules
from ..reporting.log import Log
from ..settings import Config
from .clocks import Clocks, HostClock, Turn
from .delay_policy import DelayPolicy
from .pace import Pace

if TYPE_CHECKING:
    from ..stores.client import StoreClient
    from ..stores.lease import Lease

# The least seconds between two questions to the store about one turn.
_MIN_POLL = 0.02
# A worker that has just had a turn waits this much longer, so that others get the next.
_COURTESY = 0.01

_crawl_numbers = count(1)
# Nothing is ever noted in this.
_UNMEASURED = Pace()


class Pacer:
    """Owns the delays that one crawl has set on the clocks, and its hosts' paces."""

    def __init__(
        self,
        config: Config,
        log: Log,
        store: "StoreClient | None",
        time: TimeSource,
        clocks: Clocks,
    ) -> None:
        self._config = config
        self._policy = DelayPolicy(config, log)
        self._time = time
        self._clocks = clocks
        self._crawl = next(_crawl_numbers)
        self.clock = clocks.of
        # Only hosts with a delay or a pause are here, the one measured last at the end.
        self._paces: OrderedDict[str, Pace] = OrderedDict()
        # Workers can take turns only through a store that they share.
        self._shared_store: StoreClient | None = None
        self._courtesy = 0.0
        if store and store.shared:
            self._shared_store = store
            self._courtesy = _COURTESY

    def start(self) -> None:
        self._clocks.join(self._crawl, self._config.cache_size)

    def close(self) -> None:
        self._clocks.leave(self._crawl)

    # What is known of a host.

    def delay(self, host: str) -> float:
        clock = self._clocks.by_host.get(host)
        if clock is None:
            return 0
        return clock.delay

    def seconds_left(self, host: str) -> float:
        """Return the least number of seconds until the host's next turn."""
        clock = self._clocks.by_host.get(host)
        if clock is None:
            return 0
        return clock.seconds_left

    def download_age(self, host: str) -> float:
        """Return for how long the request that has the host's turn has been sent."""
        clock = self._clocks.by_host.get(host)
        if not (clock and clock.downloads and clock.holder):
            return 0
        return max(self._time.now() - clock.holder.began_at, 0)

    def pace(self, host: str) -> Pace:
        """Return the host's pace, only to be read."""
        return self._paces.get(host, _UNMEASURED)

    def measure(self, host: str) -> Pace:
        """Return the host's pace, to note something in. Its downloads count too."""
        pace = self._paces.pop(host, None) or Pace()
        self._paces[host] = pace
        if len(self._paces) > self._config.cache_size:
            self._paces.popitem(last=False)
        return pace

    @property
    def is_shared(self) -> bool:
        """Whether other workers keep to the same turns."""
        return self._shared_store is not None

    def learn(
        self, origin: Origin, rules: Rules, fetched: float, own_delay: float = 0
    ) -> None:
        """Put the delay of these rules, or of the user's own, on the host's clock."""
        delay = self._policy.delay_for(origin, rules, own_delay)
        self.clock(origin.host).set_delay(origin.name, delay, fetched, self._crawl)

    def contacted(self, origin: Origin, age: float) -> None:
        """Another run or worker fetched the origin's robots.txt ``age`` seconds ago."""
        self.clock(origin.host).contacted(self._time.now() - max(age, 0))

    # The steps of a request, in their order.

    def join(self, turn: Turn, origin: Origin) -> bool:
        """Put the request on its host's clock. Return whether the host has a delay."""
        clock = self.clock(origin.host)
        turn.join(clock)
        return clock.delay > 0

    async def wait_for_turn(self, turn: Turn, origin: Origin, wait: Wait) -> None:
        """Get the turn before the other middlewares run. This grant can lapse."""
        clock = self.clock(origin.host)
        turn.asked_at = self._time.now()
        if self._shared_store:
            # The turn must not lapse while the request waits for the other workers.
            # Asking again afterwards makes it one that can.
            await self._wait_for_firm_turn(turn, origin, clock, wait)
        await wait(clock.ask(turn, firm=False))
        turn.began_at = self._time.now()

    async def begin_download(
        self, turn: Turn, origin: Origin | None, gateway: Origin | None, wait: Wait
    ) -> None:
        """Make sure of the turn. Call ``end_download`` afterwards, even if this raises.

        A request that reaches ``origin`` through a gateway keeps to both hosts' delays.
        """
        if origin is None:
            return
        if gateway is None or gateway.host == origin.host:
            await self._begin_at(origin, turn, wait)
            return
        turn.at_gateway = Turn(turn.priority)
        # All requests take the two turns in the order of the hosts' names. Otherwise
        # two requests could each have the turn that the other waits for.
        if origin.host < gateway.host:
            await self._begin_at(origin, turn, wait)
            await self._begin_at(gateway, turn.at_gateway, wait)
        else:
            await self._begin_at(gateway, turn.at_gateway, wait)
            await self._begin_at(origin, turn, wait)

    async def _begin_at(self, origin: Origin, turn: Turn, wait: Wait) -> None:
        clock = self.clock(origin.host)
        turn.join(clock)
        if clock.delay:
            await self._wait_for_firm_turn(turn, origin, clock, wait)
        clock.downloads += 1
        turn.downloads_from = clock
        turn.began_at = self._time.now()

    def end_download(self, turn: Turn, *, was_sent: bool) -> None:
        """Give up the turn. If the request was sent, the host's delay begins now."""
        if turn.at_gateway:
            self.end_download(turn.at_gateway, was_sent=was_sent)
            turn.at_gateway = None
        clock = turn.downloads_from
        if clock:
            turn.downloads_from = None
            clock.downloads -= 1
            if was_sent:
                self.begin_delay(turn, clock)
        turn.release()

    def begin_delay(self, turn: Turn, clock: HostClock) -> None:
        """A download from the clock's host has just ended."""
        now = self._time.now()
        clock.contacted(now + self._courtesy)
        if turn.lease:
            turn.end_lease(clock.delay)
        is_slow = clock.delay or clock.host in self._paces
        # A middleware may have answered a request that never had a turn.
        if is_slow and turn.url and turn.began_at <= now:
            self.measure(clock.host).note_download(
                turn.asked_at, turn.began_at, now, clock.delay, turn.redirects
            )

    async def _wait_for_firm_turn(
        self, turn: Turn, origin: Origin, clock: HostClock, wait: Wait
    ) -> None:
        await wait(clock.ask(turn, firm=True))
        # When a delay goes, all are let go without a turn. A new one may have come.
        while clock.delay and not turn.granted:
            await wait(clock.ask(turn, firm=True))
        if self._shared_store and clock.delay and not turn.lease:
            lease = self._shared_store.lease(f"turn:{origin.host}", clock.delay)
            assert lease
            turn.lease = lease
            await _wait_for_other_workers(lease, clock, wait)

    # What JOBDIR keeps.

    def to_json(self) -> list[dict[str, Any]]:
        """Return the clocks whose delay is still running."""
        now = self._time.now()
        saved = []
        for host, clock in self._clocks.by_host.items():
            delays = clock.delays_of(self._crawl)
            if delays and clock.last_contact + clock.delay > now:
                last = unix_time() - (now - clock.last_contact)
                saved.append({"host": host, "delays": delays, "last": last})
        return saved

    def restore(self, saved: list[dict[str, Any]]) -> None:
        config = self._config
        if not config.paces:
            return
        # The settings may have changed since the last run.
        limit = max(config.longest_delay, config.own_rules.longest_delay)
        for fields in saved:
            clock = self.clock(fields["host"])
            age = max(unix_time() - fields["last"], 0)
            clock.contacted(self._time.now() - age)
            for origin, delay in fields["delays"].items():
                clock.set_delay(origin, min(delay, limit), -math.inf, self._crawl)


async def _wait_for_other_workers(lease: "Lease", clock: HostClock, wait: Wait) -> None:
    while True:
        seconds = await wait(lease.claim())
        if seconds == 0:
            return
        if seconds is None:
            # Another worker is sending, so the next turn is a whole delay away.
            seconds = max(clock.delay, _MIN_POLL)
        await wait(after(seconds + random.uniform(0, _COURTESY / 2)))
