"""What SQLite and Redis have in common."""

import json
import shutil
from pathlib import Path

import pytest

from scrapy_robots_rfc.protocol.access import Answer
from scrapy_robots_rfc.settings import Location
from scrapy_robots_rfc.stores import records
from scrapy_robots_rfc.stores.location import store_at

from ..support.crawling import Crawl, crawls, logged
from ..support.sites import (
    CYRILLIC,
    PRIVATE,
    ROBOTS,
    delayed,
    in_turn,
    links,
    smallest_gap,
)

FIXTURES = Path(__file__).parents[1] / "fixtures"


@crawls
async def test_a_second_run_fetches_no_robots_txt(serve, store):
    site = serve(PRIVATE)
    missing = serve(404)
    for _ in range(2):
        crawl = await Crawl(
            [*site.urls("/private", "/a"), missing.url], ROBOTS_RFC_STORE=store.url
        )
    assert (site.paths, missing.paths) == ([ROBOTS, "/a", "/a"], [ROBOTS, "/", "/"])
    assert crawl.stats["robots_rfc/store/hit"] == 2
    assert sorted(store.values("body")) == [b"", PRIVATE.encode()]


@crawls
async def test_an_expired_record_is_refreshed_and_is_the_last_good_rules_in_an_outage(
    serve, store
):
    site = serve(in_turn("", PRIVATE, 503))
    for _ in range(3):
        await Crawl(
            site.urls("/private"),
            ROBOTS_RFC_STORE=store.url,
            ROBOTS_RFC_CACHE_TTL=0.001,
        )
    crawl = await Crawl(
        site.urls("/a"), ROBOTS_RFC_STORE=store.url, ROBOTS_RFC_CACHE_TTL=0.001
    )
    assert site.paths == [ROBOTS, "/private", ROBOTS, ROBOTS, ROBOTS, "/a"]
    assert crawl.stats["robots_rfc/cache/stale"] == 1


@crawls
async def test_an_evicted_origin_comes_back_from_the_store(serve, store):
    site = serve(PRIVATE)
    other = serve()
    site.routes["/"] = links(other.url)
    other.routes["/"] = links(*site.urls("/private", "/a"))
    await Crawl([site.url], ROBOTS_RFC_STORE=store.url, ROBOTS_RFC_CACHE_SIZE=1)
    assert site.paths == [ROBOTS, "/", "/a"]


@crawls
async def test_the_delay_counts_from_another_runs_fetch(serve, store):
    site = serve(delayed(1))
    await Crawl(site.urls("/private"), ROBOTS_RFC_STORE=store.url)
    await Crawl(site.urls("/a"), ROBOTS_RFC_STORE=store.url)
    assert site.paths == [ROBOTS, "/a"]
    assert smallest_gap(site) >= 1


@crawls
async def test_a_record_is_shared_across_names_and_dialects_but_not_product_tokens(
    serve, store
):
    site = serve("User-agent: Named\nDisallow: /\nAllow: /d/index.html")
    for settings in (
        {},
        {"USER_AGENT": "testbot/2", "ROBOTSTXT_USER_AGENT": "Named", "name": "another"},
        {"ROBOTSTXT_USER_AGENT": "Named", "ROBOTS_RFC_DIALECT": "google"},
        {"USER_AGENT": "OtherBot"},
    ):
        await Crawl(site.urls("/d/"), ROBOTS_RFC_STORE=store.url, **settings)
    assert site.paths == [ROBOTS, "/d/", "/d/", ROBOTS, "/d/"]


@crawls
async def test_a_record_cut_at_a_smaller_size_limit_is_fetched_again(serve, store):
    site = serve("User-agent: *\n" + "#" * 520_000 + "\nDisallow: /late")
    for limit in (512_000, 512_000, 600_000, 512_000):
        await Crawl(
            site.urls("/late"), ROBOTS_RFC_STORE=store.url, ROBOTS_RFC_MAX_BYTES=limit
        )
    assert site.paths == [ROBOTS, "/late", "/late", ROBOTS, "/late"]


@pytest.mark.parametrize(
    ("field", "value"),
    [("body", "junk"), ("status", 404), ("version", "x"), ("version", 3)],
)
@crawls
async def test_a_damaged_or_newer_record_opens_no_site(
    serve, store, caplog, field, value
):
    sites = [serve(PRIVATE), serve(PRIVATE)]
    urls = [url for site in sites for url in site.urls("/private", "/a")]
    await Crawl(urls, ROBOTS_RFC_STORE=store.url)
    store.set(field, value)
    crawl = await Crawl(urls, ROBOTS_RFC_STORE=store.url)
    assert [site.paths for site in sites] == [[ROBOTS, "/a"] * 2] * 2
    assert crawl.stats["robots_rfc/store/errors"] >= 2
    (warning,) = logged(caplog, "WARNING")
    assert ("newer version" if value == 3 else "damaged") in warning
    assert store.values("version") == [b"3" if value == 3 else b"2"] * 2


@crawls
async def test_a_record_keeps_the_charset_until_the_file_needs_none(serve, store):
    site = serve(in_turn(CYRILLIC, PRIVATE))
    for _ in range(2):
        await Crawl(site.urls("/каталог/1", "/a"), ROBOTS_RFC_STORE=store.url)
    assert (site.paths, store.values("version")) == ([ROBOTS, "/a", "/a"], [b"2"])
    assert store.values("charset") == [b"cp1251"]
    await Crawl(
        site.urls("/private"), ROBOTS_RFC_STORE=store.url, ROBOTS_RFC_CACHE_TTL=0.001
    )
    assert (site.paths[3:], store.values("version")) == ([ROBOTS], [b"2"])
    assert store.values("charset") == [b""]


@pytest.mark.parametrize(
    ("version", "path", "charset"),
    [(1, b"/caf\xe9", None), (2, "/каталог".encode("cp1251"), "cp1251")],
)
def test_a_record_of_each_version_is_read_whole(
    store, monkeypatch, version, path, charset
):
    # This imports the store's module now. Imported under the patch below, the module
    # would keep that value for every later test.
    store_at(Location(store.url))
    monkeypatch.setattr(records, "RETENTION", float("inf"))
    if store.url.startswith("sqlite"):
        shutil.copy(FIXTURES / f"store-v{version}.sqlite", store.path)
    else:
        sample = json.loads((FIXTURES / f"store-v{version}.redis.json").read_text())
        store.client.hset(
            sample["key"],
            mapping={
                name: text.encode("latin-1") for name, text in sample["hash"].items()
            },
        )
    opened = store_at(Location(store.url))
    answer, _ = opened.load(records.Key("https://example.com", "examplebot"))
    opened.close()
    body = b"User-agent: *\r\nDisallow: %b\n" % path
    assert answer == Answer(
        "https://www.example.com/robots.txt", 200, body, False, 600, charset
    )


@pytest.mark.parametrize("status", [202, 407])
@crawls
async def test_a_stored_answer_that_was_not_the_sites_own_is_not_trusted(
    serve, store, status
):
    site = serve(PRIVATE)
    opened = store_at(Location(store.url))
    opened.save(records.Key(site.url, "testbot"), Answer(site.url + ROBOTS, status))
    opened.close()
    await Crawl(site.urls("/private"), ROBOTS_RFC_STORE=store.url)
    assert (site.paths, store.values("status")) == ([ROBOTS], [b"200"])


@crawls
async def test_a_proxys_407_is_not_stored(serve, store):
    site = serve()
    proxy = serve(in_turn(407, PRIVATE))
    for _ in range(2):
        requests = [{"url": f"{site.url}/private", "meta": {"proxy": proxy.url}}]
        await Crawl(requests, ROBOTS_RFC_STORE=store.url, ROBOTS_RFC_HOLD_TIMEOUT=0)
    assert proxy.paths == site.urls(ROBOTS, ROBOTS)
