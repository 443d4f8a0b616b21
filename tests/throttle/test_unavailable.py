"""A 503 without Retry-After: a host that is down, or just some broken pages."""

import pytest

from scrapy_robots_rfc.throttle.unavailable import UnavailablePages

from ..support.crawling import Crawl, crawls, until
from ..support.sites import for_a_while, in_turn, links, once, reply
from .test_backoff import ONE_BY_ONE, everywhere


@crawls
async def test_a_job_that_is_resumed_while_the_host_is_still_down_keeps_its_requests(
    serve, tmp_path
):
    site, settings = (
        serve(404, everywhere(503, 6)),
        {"JOBDIR": str(tmp_path), "ROBOTS_RFC_HOLD_TIMEOUT": 0.5},
    )
    for requests in (site.numbered(6), [], []):
        crawl = await Crawl(requests, **settings)
        assert (crawl.stats["finish_reason"], crawl.errors) == ("robots_deferred", [])
    site.routes |= everywhere("", 6)
    assert (await Crawl(**settings)).fetched == site.numbered(6)


@crawls
async def test_a_chain_of_pages_outlasts_a_short_spell(serve):
    site = serve(404, {"/": links("/2"), "/2": for_a_while(2, 503, links("/3"))})
    crawl = await Crawl(site.urls("/"))
    assert (crawl.fetched, site.pages.count("/2") <= 3 + 2) == (
        site.urls("/", "/2", "/3"),
        True,
    )


@pytest.mark.parametrize("retries", [{}, {"max_retry_times": 2}])
@crawls
async def test_a_broken_last_page_soon_gets_its_own_answer_and_keeps_no_job_open(
    serve, tmp_path, monkeypatch, retries
):
    monkeypatch.setattr("scrapy_robots_rfc.throttle.refusing_host.TENTATIVE_TIME", 0.5)
    site = serve(404, {"/": 503})
    crawl = await Crawl(
        [{"url": f"{site.url}/", "meta": retries}], JOBDIR=str(tmp_path)
    )
    assert (
        [error.response.status for error in crawl.errors],
        crawl.stats["finish_reason"],
    ) == ([503], "finished")
    assert site.pages == ["/"] * 4


@crawls
async def test_retries_of_broken_pages_get_no_pause_if_others_were_served_in_between(
    serve,
):
    site = serve(404, {f"/page/{n}": 503 for n in range(0, 16, 2)})
    crawl = await Crawl(site.numbered(16), CONCURRENT_REQUESTS=1)
    assert (len(crawl.errors), len(site.pages), "robots_rfc/rests" in crawl.stats) == (
        8,
        8 + 8 * 3,
        False,
    )


@crawls
async def test_a_slow_good_answer_ends_the_wait_for_a_broken_page(serve):
    site = serve(
        404,
        {
            "/broken": 503,
            "/slow": once(lambda: crawl.stats.get("robots_rfc/rests"), ""),
        },
    )
    crawl = Crawl(site.urls("/slow", "/broken"))
    await crawl
    assert (
        crawl.fetched,
        site.pages.count("/broken"),
        crawl.stats["robots_rfc/rests"],
    ) == (site.urls("/slow"), 4, 1)


@crawls
async def test_a_short_row_that_grows_is_an_outage(serve, tmp_path, monkeypatch):
    monkeypatch.setattr("scrapy_robots_rfc.throttle.refusing_host.ROW_OF_503S", 2)
    monkeypatch.setattr("scrapy_robots_rfc.throttle.refusing_host.FIRST_PAUSE", 0)
    queued = []
    site = serve(404, everywhere(once(lambda: queued, 503), 3))
    first, *others = site.numbered(3)
    crawl = Crawl(
        [{"url": first, "priority": 10}],
        CONCURRENT_REQUESTS=1,
        JOBDIR=str(tmp_path),
        ROBOTS_RFC_HOLD_TIMEOUT=3,
    )
    await until(lambda: site.pages)
    for url in others:
        crawl.crawler.engine.crawl(crawl.spider.request(url))
    queued.extend(others)
    await crawl
    assert (site.pages[:3], crawl.errors, crawl.stats["robots_rfc/kept"]) == (
        ["/page/0"] * 3,
        [],
        3,
    )


@crawls
async def test_the_http_cache_does_not_give_the_first_503s_to_their_retries(
    serve, tmp_path
):
    site = serve(404, everywhere(for_a_while(2, 503, ""), 8))
    cache = {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(tmp_path)}
    assert (
        await Crawl(site.numbered(8), **cache, **ONE_BY_ONE)
    ).fetched == site.numbered(8)
    site.log.clear()
    assert ((await Crawl(site.numbered(8), **cache)).fetched, site.log) == (
        site.numbered(8),
        [],
    )


@crawls
async def test_the_http_cache_may_answer_a_503_with_its_stale_copy(serve, tmp_path):
    site = serve(404, {"/": in_turn(reply("old", Cache_Control="max-age=0"), 503)})
    cache = {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(tmp_path)}
    cache["HTTPCACHE_POLICY"] = "scrapy.extensions.httpcache.RFC2616Policy"
    await Crawl(site.urls("/"), **cache)
    crawl = await Crawl(site.urls("/"), **cache)
    assert ([response.text for response in crawl.spider.responses], site.pages) == (
        ["old"],
        ["/", "/"],
    )


def test_only_the_latest_broken_pages_are_remembered():
    pages = UnavailablePages()
    for n in range(10_001):
        pages.add("host", f"/{n}")
        pages.end_row("host")
    assert (pages.add("host", "/0"), pages.add("host", "/1")) == (1, 0)
