"""Asks a site's rules, without letting a hostile file take over the reactor.

One check is bounded (docs/performance.md), but a site's requests can bring one after another. So each check
owes the reactor as much time as it took, and once a site owes more than a little, its next check waits.
"""

from collections.abc import Awaitable, Callable
from functools import partial
from itertools import count
from time import monotonic
from typing import TypeVar

from ..protocol.verdict import Verdict
from .lanes import Lane
from .ledger import Ledger
from .runtime import Waiter
from .sites import Site, judge

T = TypeVar("T")
Wait = Callable[[Waiter[None]], Awaitable[None]]

MAX_DEBT = 0.005  # seconds

_arrivals = count()


async def verdict_for(site: Site, url: str, agent: str, ledger: Ledger, wait: Wait | None = None) -> Verdict:
    check = partial(judge, site, url, agent, ledger.config, sent_as_is=ledger.engine.twisted_client)
    return await in_moderation(site, check, wait)


async def in_moderation(site: Site, check: Callable[[], T], wait: Wait | None = None) -> T:
    lane, arrival = site.slow_checks, (0, next(_arrivals))
    try:
        if lane and not (turn := lane.ask(arrival, arrival, firm=True)).done:
            await (wait(turn) if wait else turn)
        started = monotonic()
        result = check()
        ended = monotonic()
        site.in_debt_until = max(site.in_debt_until, started) + 2 * (ended - started)
        if site.in_debt_until - ended > MAX_DEBT:
            site.slow_checks = lane or Lane()
            site.slow_checks.last = site.in_debt_until
        return result
    finally:
        if lane:
            lane.give_up(arrival)
