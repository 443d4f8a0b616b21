import math

import pytest
from scrapy.utils.defer import deferred_from_coro

from scrapy_robots_rfc.crawl.waiters import Stopping, just_wait
from scrapy_robots_rfc.robotstxt.cpu_share import MAX_DEBT, SMALL, CpuShare

from ..support.crawling import Crawl, crawls, sleep
from ..support.sites import PRIVATE, links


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


@pytest.mark.parametrize("is_small", [True, False])
@crawls
async def test_a_debt_holds_no_request_if_the_file_is_small(
    serve, monkeypatch, is_small
):
    """A garbage collection during a check looks like the file's own cost."""
    monkeypatch.setattr("scrapy_robots_rfc.robotstxt.cpu_share.MAX_DEBT", -math.inf)
    site = serve(PRIVATE if is_small else PRIVATE + "Disallow: /a\n" * SMALL)
    site.routes["/"] = links(*site.numbered(5), "/private")
    crawl = await Crawl([site.url])
    assert sorted(site.pages) == ["/", *(f"/page/{n}" for n in range(5))]
    # The first request is held in any case, while robots.txt is fetched.
    assert (crawl.stats["robots_rfc/held"] == 1) is is_small
