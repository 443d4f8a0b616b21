"""The per-spider cache, and Scrapy's HTTP cache beneath it."""

import gzip
from itertools import pairwise

import pytest

from ..support.crawling import AT_ONCE, BUILT_IN, HOLDING, Crawl, crawls, logged
from ..support.sites import (
    PRIVATE,
    ROBOTS,
    delayed,
    in_turn,
    links,
    once,
    reply,
    slowly,
)

CLOSED = "User-agent: *\nDisallow: /\n"
WITHOUT_US = {"DOWNLOADER_MIDDLEWARES": {}}


@pytest.fixture
def cached(tmp_path):
    return {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(tmp_path / "cache")}


@crawls
async def test_an_expired_copy_is_refreshed_before_it_is_used(serve, a_day_later):
    site = serve(
        in_turn("", slowly(0.2, PRIVATE)),
        {"/": a_day_later(links("/private/1", "/private/2", "/a"))},
    )
    await Crawl([site.url])
    assert site.paths == [ROBOTS, "/", ROBOTS, "/a"]


@crawls
async def test_after_a_failed_refresh_the_last_good_rules_hold_until_the_next_one(
    serve, caplog, a_day_later
):
    routes = {
        "/": a_day_later(links("/private", "/a")),
        "/a": once(lambda: crawl.errors, a_day_later(links("/b"))),
    }
    site = serve(in_turn(PRIVATE, 503, CLOSED), routes)
    crawl = Crawl([site.url])
    await crawl
    assert site.paths == [ROBOTS, "/", ROBOTS, "/a", ROBOTS]
    assert crawl.reasons == ["rule", "rule"]
    assert crawl.stats["robots_rfc/cache/stale"] == 1
    assert "last good copy" in logged(caplog, "WARNING")[0]


@crawls
async def test_the_least_recently_used_origin_goes(serve):
    a, b, c = sites = [serve() for _ in range(3)]
    tour = [a, b, a, c, a, b]
    for step, (site, following) in enumerate(pairwise(tour)):
        site.routes[f"/{step}"] = links(f"{following.url}/{step + 1}")
    crawl = await Crawl(a.urls("/0"), ROBOTS_RFC_CACHE_SIZE=2)
    assert [site.fetches for site in sites] == [1, 2, 1]
    assert {
        key.split("/")[-1]: n for key, n in crawl.stats.items() if "rfc/cache" in key
    } == {
        "hit": 2,
        "miss": 4,
        "evicted": 2,
    }


@crawls
async def test_a_cache_of_one_loses_nothing(serve):
    sites = [serve(slowly(0.15, PRIVATE)) for _ in range(4)]
    crawl = await Crawl(
        [url for site in sites for url in site.numbered(25) + site.urls("/private")],
        ROBOTS_RFC_CACHE_SIZE=1,
    )
    assert [len(site.pages) for site in sites] == [25] * 4
    assert crawl.reasons == ["rule"] * 4


@crawls
async def test_each_spider_has_its_own_cache(serve):
    site = serve(in_turn(CLOSED, ""))
    for _ in range(2):
        await Crawl([site.url])
    assert site.paths == [ROBOTS, ROBOTS, "/"]


@pytest.mark.parametrize("ignore_missing", [True, False])
@crawls
async def test_an_offline_replay_obeys_the_cached_rules_and_asks_nothing(
    serve, cached, ignore_missing
):
    site = serve(reply(gzip.compress(PRIVATE.encode()), Content_Encoding="gzip"))
    await Crawl(site.urls("/a", "/private"), **cached)
    replay = await Crawl(
        site.urls("/a", "/private"), HTTPCACHE_IGNORE_MISSING=ignore_missing, **cached
    )
    assert site.paths == [ROBOTS, "/a"]
    assert (replay.fetched, replay.reasons) == (site.urls("/a"), ["rule"])


@crawls
async def test_an_old_copy_in_the_http_cache_is_refreshed_but_serves_in_an_outage(
    serve, cached
):
    site = serve(in_turn("", PRIVATE, 503))
    await Crawl(site.urls("/a"), **cached)
    for _ in range(2):
        crawl = await Crawl(
            site.urls("/a", "/private"), ROBOTS_RFC_CACHE_TTL=0.001, **cached
        )
        assert (crawl.fetched, crawl.reasons) == (site.urls("/a"), ["rule"])
    assert site.pages == ["/a"]


@pytest.mark.parametrize(
    "first",
    [AT_ONCE, {"DOWNLOADER_MIDDLEWARES": {BUILT_IN: 100}, "ROBOTSTXT_OBEY": True}],
)
@crawls
async def test_an_outage_in_the_http_cache_is_never_replayed(serve, cached, first):
    site = serve(503)
    await Crawl(site.urls("/first"), **first, **cached)
    site.routes[ROBOTS] = PRIVATE
    site.log.clear()
    for _ in range(2):
        crawl = await Crawl(site.urls("/a", "/private"), **AT_ONCE, **cached)
        assert (crawl.fetched, crawl.reasons) == (site.urls("/a"), ["rule"])
    assert site.paths == [ROBOTS, "/a"]


@crawls
async def test_a_replay_without_robots_txt_works_and_is_no_permission_to_fetch(
    serve, cached
):
    site = serve(PRIVATE)
    await Crawl(site.urls("/a"), **WITHOUT_US, **cached)
    uncached = {"url": f"{site.url}/private", "meta": {"dont_cache": True}}
    replay = await Crawl(
        [f"{site.url}/a", uncached], HTTPCACHE_IGNORE_MISSING=True, **cached
    )
    assert site.paths == ["/a"]
    assert (replay.fetched, replay.reasons) == (site.urls("/a"), ["unreachable"])


@crawls
async def test_cache_hits_and_blocked_urls_cost_no_delay(serve, cached):
    site = serve(delayed(3600))
    await Crawl(site.numbered(5), **WITHOUT_US, **cached)
    crawl = await Crawl(
        site.numbered(5) + site.numbered(5, "/private"),
        ROBOTS_RFC_MAX_CRAWL_DELAY=3600,
        **cached,
    )
    assert (len(site.pages), site.fetches) == (5, 1)
    assert (len(crawl.fetched), len(crawl.errors)) == (5, 5)


def large(number):
    return (
        "User-agent: *\n"
        + "".join(f"Disallow: /{number}/*x{n}\n" for n in range(2000))
        + "Crawl-delay: 0.05\n"
    )


@crawls
async def test_large_files_are_evicted_by_their_bytes_and_nothing_is_lost(
    serve, monkeypatch
):
    monkeypatch.setattr("scrapy_robots_rfc.robotstxt.memory.MIN_BYTES", 3_000_000)
    sites = [serve(large(n)) for n in range(8)]
    urls = [
        url for n, site in enumerate(sites) for url in site.urls("/a", "/b", f"/{n}/x1")
    ]
    crawl = await Crawl(urls, ROBOTS_RFC_CACHE_SIZE=100)
    assert [sorted(site.pages) for site in sites] == [["/a", "/b"]] * 8
    assert crawl.reasons == ["rule"] * 8
    assert crawl.stats["robots_rfc/cache/evicted"] >= 4


@crawls
async def test_a_small_copy_evicted_while_its_request_waits_is_not_fetched_again(
    serve,
):
    sites = [serve(delayed(0.2)) for _ in range(3)]
    await Crawl([site.url for site in sites], ROBOTS_RFC_CACHE_SIZE=1)
    assert [site.paths for site in sites] == [[ROBOTS, "/"]] * 3


@crawls
async def test_a_request_that_has_waited_goes_by_a_copy_that_came_meanwhile(
    serve, a_day_later
):
    site = serve(in_turn(delayed(0.2), delayed(0.2).replace("/private", "/last")))
    site.routes["/first"] = once(
        lambda: crawl.held >= 3, a_day_later(links("/last/new"))
    )
    crawl = Crawl(
        [
            {"url": url, "priority": -n}
            for n, url in enumerate(site.urls("/first", "/a", "/last"))
        ],
        **HOLDING,
    )
    assert (await crawl).reasons == ["rule"] * 2
    assert site.paths == [ROBOTS, "/first", ROBOTS, "/a"]
