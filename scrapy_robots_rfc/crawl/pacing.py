"""Crawl-delay: which delay each host gets, and keeping to it alone or with other workers."""

import random
import time
from collections import OrderedDict
from logging import INFO, WARNING
from time import monotonic
from typing import Any

from scrapy import Request
from scrapy.http import Response

from ..protocol.origins import Origin
from ..protocol.robots import Rules, delay_refusal
from .engine import Send
from .holding import Holding
from .lanes import Lane
from .ledger import Ledger
from .passage import Passage
from .runtime import after
from .sharing import Lease, StoreClient
from .sites import Site

_MIN_POLL = 0.02
_COURTESY = 0.01  # the worker that has just had a turn lets the others ask first


class Pacer:
    def __init__(self, ledger: Ledger, holding: Holding, store: StoreClient | None) -> None:
        self._ledger = ledger
        self._config = ledger.config
        self._holding = holding
        self._store = store
        self._lanes: OrderedDict[str, Lane] = OrderedDict()
        self.enabled = self._config.crawl_delay and not self._config.dry_run

    def lane(self, host: str) -> Lane:
        """The clocks are kept apart from the cache, and none is dropped while it matters."""
        lane = self._lanes.get(host)
        if lane is None:
            self._forget_some()
            lane = self._lanes[host] = Lane()
        self._lanes.move_to_end(host)
        return lane

    def learn(self, site: Site, agent: str) -> Lane:
        """Apply the delay that ``site`` asks of ``agent`` to its host."""
        rules = site.rules(agent)
        if rules.crawl_delay and not self._config.exempts(site.origin.host):
            self._take_delay(site, rules, rules.crawl_delay)
        lane = self.lane(site.origin.host)
        lane.set_delay(site.origin.name, site.delay)
        return lane

    def contacted(self, origin: Origin, age: float) -> None:
        """Another run or worker fetched the origin's robots.txt ``age`` seconds ago."""
        lane = self.lane(origin.host)
        lane.last = max(lane.last, monotonic() - max(age, 0))

    async def wait_for_turn(self, passage: Passage, lane: Lane, *, firm: bool) -> None:
        passage.lane = lane
        turn = lane.ask(passage, passage.rank, firm=firm)
        if not turn.done:
            await self._holding.wait(passage, turn)

    async def wait_for_workers(self, passage: Passage, host: str, lane: Lane) -> Lease | None:
        lease = self._store.lease(f"turn:{host}", lane.delay) if self._store else None
        if lease:
            try:
                while (rest := await self._holding.wait(passage, lease.claim())) != 0:
                    # While another worker is sending, the next turn is at least a whole delay away.
                    pause = max(lane.delay, _MIN_POLL) if rest is None else rest
                    await self._holding.wait(passage, after(pause + random.uniform(0, _COURTESY / 2)))
            except BaseException:
                lease.release(lane.delay)
                raise
            lease.keep()
        return lease

    async def send(self, passage: Passage, lane: Lane, send: Send) -> Response | Request:
        lane.begin()
        try:
            return await send(passage.request)
        finally:
            lane.end(passage, _COURTESY if self._store and self._store.shared else 0)

    def clocks(self) -> list[dict[str, Any]]:
        offset = time.time() - monotonic()
        return [
            {"host": host, "delays": lane.delays, "last": lane.last + offset}
            for host, lane in self._lanes.items()
            if lane.delay and lane.last + lane.delay > monotonic()
        ]

    def restore(self, clocks: list[dict[str, Any]]) -> None:
        for clock in clocks if self.enabled else ():
            lane = self.lane(clock["host"])
            lane.last = monotonic() - max(time.time() - clock["last"], 0)
            for origin, delay in clock["delays"].items():
                lane.set_delay(origin, min(delay, self._config.max_crawl_delay))

    def _take_delay(self, site: Site, rules: Rules, asked: float) -> None:
        config, log, name = self._config, self._ledger.log, site.origin.name
        if asked > (site.asked_delay or 0):
            site.asked_delay = asked
            self._ledger.recorder.site(name, site.note)
            if config.crawl_delay and asked > config.max_crawl_delay:
                outcome = "it is skipped" if config.skips(asked) else "the limit is used instead"
                message = "%s asks for %g s between requests, more than ROBOTS_RFC_MAX_CRAWL_DELAY (%g s), so %s"
                log.once(WARNING, message, name, asked, config.max_crawl_delay, outcome)
        delay = min(asked, config.max_crawl_delay)
        if self.enabled and not config.skips(asked) and delay > site.delay:
            site.delay = delay
            message = "Crawling %s slowly, one request every %g s, because of line %d of its robots.txt"
            log.once(INFO, message, name, delay, delay_refusal(rules).line_number)

    def _forget_some(self) -> None:
        for _ in range(2):
            if len(self._lanes) >= self._config.cache_size:
                host, lane = self._lanes.popitem(last=False)
                if not lane.forgettable:
                    self._lanes[host] = lane
