"""Crawl-delay: which delay each host gets, and keeping to it alone or with other workers."""

import math
import random
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import count
from logging import INFO, WARNING
from time import time as unix_time
from typing import Any, TypeVar

from scrapy import Request
from scrapy.http import Response

from ..crawl.outcomes import reached_site
from ..crawl.runtime import TimeSource, Wait, after
from ..crawl.store import Lease, StoreClient
from ..protocol.origins import Origin
from ..protocol.robots import Rules, delay_refusal
from ..reporting.log import Log
from ..settings import Config
from .clocks import Clocks, HostClock, Turn, TurnedBack

T = TypeVar("T")

_MIN_POLL = 0.02
_COURTESY = 0.01  # the worker that has just had a turn lets the others ask first

_crawls = count(1)


class Pacer:
    """Keeps one crawl to the hosts' clocks. It owns that crawl's delays on them."""

    def __init__(
        self,
        config: Config,
        log: Log,
        store: StoreClient | None,
        time: TimeSource,
        clocks: Clocks,
    ) -> None:
        self._config = config
        self._log = log
        self._store = store
        self._shared = bool(store and store.shared)
        self._time = time
        self._clocks = clocks
        self._crawl = next(_crawls)
        self.clock = clocks.of

    def is_paced(self, host: str) -> bool:
        return (clock := self._clocks.by_host.get(host)) is not None and clock.paced

    def delay(self, host: str) -> float:
        return clock.delay if (clock := self._clocks.by_host.get(host)) else 0

    def seconds_left(self, host: str) -> float:
        return clock.seconds_left if (clock := self._clocks.by_host.get(host)) else 0

    def learn(
        self, origin: Origin, rules: Rules, fetched: float, own_delay: float = 0
    ) -> None:
        """Apply the delay that ``rules`` ask for, within the settings, or else the longer one of the own rules."""
        delay = (
            self._delay_to_obey(origin, rules.crawl_delay) if rules.crawl_delay else 0
        )
        if delay > own_delay:
            message = "Crawling %s slowly, one request every %g s, because of line %d of its robots.txt"
            self._log.of_site(
                INFO,
                "had a Crawl-delay",
                message,
                origin.name,
                delay,
                delay_refusal(rules).line_number,
            )
        elif own_delay and self._config.paces:
            message, delay = (
                "Crawling %s slowly, at most one request every %g s, because of an own rule",
                own_delay,
            )
            self._log.of_site(
                INFO,
                "had a Crawl-delay among the own rules",
                message,
                origin.name,
                delay,
            )
        self.clock(origin.host).set_delay(origin.name, delay, fetched, self._crawl)

    def _delay_to_obey(self, origin: Origin, asked: float) -> float:
        config = self._config
        if not config.crawl_delay or config.exempts(origin.host):
            return 0
        covered = config.own_rules.cover(origin.host)
        if asked > config.longest_delay:
            self._warn_of_long_delay(origin, asked, covered=covered)
        if not config.paces or (config.skips(asked) and not covered):
            return 0
        return (
            asked
            if config.max_crawl_delay is None
            else min(asked, config.max_crawl_delay)
        )

    def _warn_of_long_delay(
        self, origin: Origin, asked: float, *, covered: bool
    ) -> None:
        config = self._config
        outcome = (
            "it is skipped" if config.skips(asked) else "the limit is used instead"
        )
        if config.skips(asked) and covered:
            outcome += ", but for what own rules allow"
        message = "%s asks for %g s between requests, more than ROBOTS_RFC_MAX_CRAWL_DELAY (%g s), so %s"
        topic = "asked for too long a delay"
        self._log.of_site(
            WARNING, topic, message, origin.name, asked, config.longest_delay, outcome
        )

    def contacted(self, origin: Origin, age: float) -> None:
        """Another run or worker fetched the origin's robots.txt ``age`` seconds ago."""
        self.clock(origin.host).contacted(self._time.now() - max(age, 0))

    async def reserve(
        self, turn: Turn, origin: Origin, wait: Wait, *, unless: Callable[[], bool]
    ) -> bool:
        """Wait for the host's turn, ahead of the other middlewares. False if the request needs none."""
        turn.join(clock := self.clock(origin.host))
        if not clock.paced or unless():
            return False
        if self._shared and clock.delay:
            await self._take(turn, origin, clock, wait)
        await wait(clock.ask(turn, firm=False))
        return True

    async def send(
        self,
        turn: Turn,
        origin: Origin | None,
        wait: Wait,
        download: Callable[[], Awaitable[T]],
    ) -> T:
        """Make sure of the turn, and restart the host's clock when the download ends."""
        if origin is None:
            return await download()
        turn.join(clock := self.clock(origin.host))
        try:
            if clock.paced:
                await self._take(turn, origin, clock, wait)
            clock.begin_download()
            sent = True
            try:
                return await download()
            except TurnedBack:
                sent = False
                raise
            finally:
                clock.end_download()
                if sent:
                    self._restart(turn, clock)
        finally:
            turn.release()

    async def send_via(
        self,
        via: Origin | None,
        turn: Turn,
        origin: Origin | None,
        wait: Wait,
        download: Callable[[], Awaitable[T]],
    ) -> T:
        """For a request that is meant for ``origin`` and sent to ``via``. It keeps to the delays of both."""
        if not (via and origin) or via.host == origin.host:
            return await self.send(turn, origin, wait, download)
        # In one order for all, so that no two requests each have the turn that the other waits for.
        first, second = sorted(
            [(turn, origin), (Turn(-turn.rank[0]), via)],
            key=lambda claim: claim[1].host,
        )
        return await self.send(
            *first, wait, partial(self.send, *second, wait, download)
        )

    async def watch(
        self, turn: Turn, request: Request, work: Awaitable[Response | Request]
    ) -> Response | Request:
        """Restart the host's clock if a middleware, as part of ``work``, fetches the request and ``send`` does not."""
        try:
            result = await work
        except Exception as error:
            self._note_outcome(turn, request, error)
            raise
        self._note_outcome(turn, request, result)
        return result

    def _note_outcome(
        self, turn: Turn, request: Request, outcome: Response | Request | Exception
    ) -> None:
        if turn.clock and reached_site(request, outcome):
            self._restart(turn, turn.clock)
        turn.release()

    async def _take(
        self, turn: Turn, origin: Origin, clock: HostClock, wait: Wait
    ) -> None:
        """Get a firm turn, with other workers too."""
        await wait(clock.ask(turn, firm=True))
        while (
            clock.paced and not turn.granted
        ):  # all were let go, and a new delay has come since
            await wait(clock.ask(turn, firm=True))
        needs_lease = clock.delay and not turn.lease
        if needs_lease and (
            lease := self._store
            and self._store.lease(f"turn:{origin.host}", clock.delay)
        ):
            turn.lease = lease
            await _wait_for_workers(lease, clock, wait)

    def _restart(self, turn: Turn, clock: HostClock) -> None:
        clock.contacted(self._time.now() + (_COURTESY if self._shared else 0))
        turn.end_lease(clock.delay)

    def to_json(self) -> list[dict[str, Any]]:
        """The clocks whose delay is still running."""
        now = self._time.now()
        return [
            {"host": host, "delays": delays, "last": unix_time() - (now - clock.last)}
            for host, clock in self._clocks.by_host.items()
            if clock.last + clock.delay > now
            and (delays := clock.delays_of(self._crawl))
        ]

    def restore(self, saved: list[dict[str, Any]]) -> None:
        limit = max(self._config.longest_delay, self._config.own_rules.longest_delay)
        for fields in saved if self._config.paces else ():
            clock = self.clock(fields["host"])
            clock.contacted(self._time.now() - max(unix_time() - fields["last"], 0))
            for origin, delay in fields["delays"].items():
                clock.set_delay(origin, min(delay, limit), -math.inf, self._crawl)

    def start(self) -> None:
        self._clocks.join(self._crawl, self._config.cache_size)

    def close(self) -> None:
        self._clocks.leave(self._crawl)


async def _wait_for_workers(lease: Lease, clock: HostClock, wait: Wait) -> None:
    while (rest := await wait(lease.claim())) != 0:
        # While another worker is sending, the next turn is at least a whole delay away.
        pause = max(clock.delay, _MIN_POLL) if rest is None else rest
        await wait(after(pause + random.uniform(0, _COURTESY / 2)))
