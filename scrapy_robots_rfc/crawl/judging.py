"""Asks a site's rules, without letting a hostile file take over the reactor.

One check is bounded (docs/performance.md), but a site's requests can bring one after another. So each check
owes the reactor as much time as it took, and once a site owes more than a little, its next check waits.
"""

from collections.abc import Awaitable, Callable
from itertools import count
from time import monotonic
from typing import TypeVar

from ..protocol.targets import without_dot_segments
from ..protocol.verdict import Verdict
from .lanes import Lane
from .ledger import Ledger
from .runtime import Waiter
from .sites import Site, judge

T = TypeVar("T")
Wait = Callable[[Waiter[None]], Awaitable[None]]

MAX_DEBT = 0.005  # seconds

_arrivals = count()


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


def judge_as_sent(site: Site, url: str, agent: str, ledger: Ledger) -> Verdict:
    """Some download handlers resolve dot segments, and so ask the site for another path than the URL's."""
    verdict = judge(site, url, agent, ledger.config)
    if verdict.allowed and not ledger.engine.twisted_client and ("/." in url or "/%2" in url):
        return judge(site, without_dot_segments(url), agent, ledger.config)
    return verdict
