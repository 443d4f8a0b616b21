import pytest
from scrapy.utils.defer import deferred_from_coro

from scrapy_robots_rfc.crawl.waiters import Stopping, just_wait
from scrapy_robots_rfc.robotstxt.cpu_share import MAX_DEBT, CpuShare

from ..support.crawling import crawls, sleep


def give_up(waiter):
    waiter.fail(Stopping())
    return waiter


@crawls
async def test_a_check_waits_as_long_as_the_last_took_even_if_one_before_gives_up(
    monkeypatch,
):
    share = CpuShare()
    cost = 10 * MAX_DEBT
    now = [0]
    monkeypatch.setattr(
        "scrapy_robots_rfc.robotstxt.cpu_share.monotonic", lambda: now[0]
    )

    def slow_check():
        now[0] += cost

    await share.run(slow_check, just_wait)
    assert share.run_if_free(lambda: "checked") is None
    with pytest.raises(Stopping):
        await share.run(slow_check, give_up)
    waiting = deferred_from_coro(share.run(lambda: now[0], just_wait))
    await sleep(3 * cost)
    assert not waiting.called
    now[0] += cost
    assert await waiting == 2 * cost
