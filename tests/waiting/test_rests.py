"""ROBOTS_RFC_RETRY_AFTER."""

import time
from email.utils import formatdate
from itertools import pairwise

import pytest
from scrapy import Request

from ..support.crawling import HOLDING, RUNTIMES, Crawl, crawls, until
from ..support.sites import delayed, in_turn, once, reply, slowly, smallest_gap
from .test_holding import chain_site

ON = {"ROBOTS_RFC_RETRY_AFTER": True}
ONE_BY_ONE = {"CONCURRENT_REQUESTS_PER_DOMAIN": 1, "DOWNLOAD_DELAY": 0.01}


def gaps(site):
    return [later.time - earlier.time for earlier, later in pairwise(site.log[1:])]


def everywhere(route, count):
    return {f"/page/{n}": route for n in range(count)}


@pytest.mark.parametrize("reactor", RUNTIMES)
@pytest.mark.parametrize("status", [429, 503])
def test_the_whole_host_rests_even_what_waits_in_its_download_slot(serve, launch, status, reactor):
    first = slowly(0.3, reply(status=status, Retry_After=1))
    site = serve(404, everywhere(in_turn(first, "page"), 12))
    crawl = launch(site.numbered(12), **ONE_BY_ONE, **ON, **RUNTIMES[reactor])
    result = crawl.result()
    assert (len(site.pages), len(result["responses"]), result["stats"]["robots_rfc/rests"]) == (13, 12, 1)
    assert (gaps(site)[0] >= 1.3, result["stats"]["retry/count"]) == (True, 1)


@crawls
async def test_other_sites_go_on_during_a_rest(serve):
    site = serve(404, everywhere(reply(status=429, Retry_After=3600), 50))
    healthy = chain_site(serve)
    healthy.routes["/0"] = once(lambda: crawl.stats.get("robots_rfc/rests"), healthy.routes["/0"])
    settings = {"CONCURRENT_REQUESTS": 4, "ROBOTS_RFC_MAX_CRAWL_DELAY": 3600, **ONE_BY_ONE}
    crawl = Crawl([*site.numbered(50), f"{healthy.url}/0"], **ON, **settings)
    await until(lambda: len(healthy.pages) == 20)
    await crawl.stop()
    assert (len(site.pages), crawl.errors) == (1, [])


@crawls
async def test_after_a_rest_those_that_waited_go_together(serve):
    site = serve(404, {"/": in_turn(reply(status=429, Retry_After=1), "")})
    site.routes |= everywhere(once(lambda: len(site.pages) >= 7, ""), 6)
    crawl = Crawl(site.urls("/"), **ON, **HOLDING)
    await until(lambda: crawl.stats.get("robots_rfc/rests"))
    for url in site.numbered(6):
        crawl.crawler.engine.crawl(Request(url))
    await until(lambda: len(site.pages) == 8)
    await crawl
    assert gaps(site)[0] >= 1


@crawls
async def test_a_date_is_read_by_the_sites_own_clock(serve):
    def behind_by_an_hour(handler):
        handler.date_time_string = lambda: formatdate(int(now) - 3600, usegmt=True)
        reply(status=503, Retry_After=formatdate(int(now) - 3599, usegmt=True))(handler)

    now, site = time.time(), serve(404, {"/": in_turn(behind_by_an_hour, "")})
    await Crawl(site.urls("/"), **ON)
    assert gaps(site)[0] >= 1


@crawls
async def test_a_429_that_names_no_time_gets_a_growing_pause(serve, monkeypatch):
    monkeypatch.setattr("scrapy_robots_rfc.waiting.clocks.FIRST_PAUSE", 0.1)
    site = serve(404, {"/": in_turn(429, reply(status=429, Retry_After="soon"), 429, "")})
    crawl = await Crawl(site.urls("/"), RETRY_TIMES=3, **ON)
    assert [gap >= least for gap, least in zip(gaps(site), (0.1, 0.2, 0.4), strict=True)] == [True] * 3
    assert crawl.fetched == site.urls("/")


@crawls
async def test_a_rest_keeps_within_the_longest_delay_and_the_crawl_delay_goes_on(serve):
    site = serve(delayed(0.05), everywhere(in_turn(reply(status=429, Retry_After=3600), ""), 4))
    crawl = await Crawl(site.numbered(4), ROBOTS_RFC_MAX_CRAWL_DELAY=0.5, **ON)
    assert (gaps(site)[0] >= 0.5, smallest_gap(site) >= 0.05, len(crawl.fetched)) == (True, True, 4)


@pytest.mark.parametrize(
    ("status", "headers", "settings"),
    [
        (429, {"Retry_After": 3600}, {}),
        (429, {"Retry_After": 3600}, {**ON, "ROBOTS_RFC_DRY_RUN": True}),
        (429, {"Retry_After": 3600}, {**ON, "ROBOTS_RFC_EXEMPT_HOSTS": ["127.0.0.1"]}),
        (429, {"Retry_After": 3600}, {**ON, "ROBOTS_RFC_MAX_CRAWL_DELAY": 0}),
        (500, {"Retry_After": 3600}, ON),
        (503, {}, ON),
    ],
)
@crawls
async def test_nothing_else_rests_a_host(serve, status, headers, settings):
    site = serve(404, {"/": in_turn(reply(status=status, **headers), "")})
    crawl = await Crawl(site.urls("/"), **{"ROBOTS_RFC_MAX_CRAWL_DELAY": 3600, **settings})
    assert (site.pages, "robots_rfc/rests" in crawl.stats) == (["/", "/"], False)


@crawls
async def test_a_rest_binds_the_other_workers(serve, launch, redis_server):
    site = serve(404, {"/busy": reply(status=429, Retry_After=4)})
    settings = {"ROBOTS_RFC_STORE": redis_server.url, "RETRY_ENABLED": False, **ON}
    worker = launch(site.urls("/busy"), **settings)
    await until(lambda: redis_server.client.exists(f"robots_rfc:rest:{site.host}"))
    await Crawl(site.urls("/a"), **settings)
    assert (site.pages, gaps(site)[0] >= 4, worker.result()["reason"]) == (["/busy", "/a"], True, "finished")
