"""What crawls write to ROBOTS_RFC_ARCHIVE.

``tests/commands/test_history.py`` reads it back.
"""

import os
import shutil
import sqlite3
from contextlib import closing
from hashlib import sha256

import pytest

from scrapy_robots_rfc.stores import archive_client as client

from ..support.crawling import (
    AT_ONCE,
    ROOT,
    RUNTIMES,
    Crawl,
    crawls,
    logged,
    until,
)
from ..support.middlewares import KEY
from ..support.sites import PRIVATE, ROBOTS, hang, in_turn, links, once, redirect
from .conftest import Sqlite
from .test_sqlite import FOREIGN

SAMPLE = ROOT / "tests/fixtures/archive-v1.sqlite"
OTHER = f"{PRIVATE}Disallow: /other\n"


@pytest.fixture
def archive(sqlite):
    sqlite.on = {"ROBOTS_RFC_ARCHIVE": sqlite.path}
    sqlite.seen = lambda columns: sqlite.sql(
        f"SELECT {columns} FROM sightings ORDER BY id"
    )
    return sqlite


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("scrapy_robots_rfc.stores.archive.LOCK_WAIT", 0.05)
    monkeypatch.setattr(client, "RETRY_AFTER", 0.05)


def locked(path):
    lock = sqlite3.connect(path, isolation_level=None)
    lock.execute("BEGIN IMMEDIATE")
    return closing(lock)


@crawls
async def test_each_body_is_kept_once_with_every_time_that_it_was_seen(serve, archive):
    one = serve(PRIVATE)
    moved = serve(redirect(f"/real.txt?key={KEY}"), {"/real.txt": PRIVATE})
    absent = serve(404)
    down = serve(503)
    await Crawl(
        [url for site in (one, moved, absent, down) for url in site.numbered(3)],
        **archive.on,
        **AT_ONCE,
    )
    earlier = archive.seen("*")
    digest = sha256(PRIVATE.encode()).hexdigest()
    assert sorted(
        archive.seen("origin, agent, spider, source, robots_url, status, sha256")
    ) == [
        (one.url, "TestBot", "follower", "network", one.url + ROBOTS, 200, digest),
        (
            moved.url,
            "TestBot",
            "follower",
            "network",
            f"{moved.url}/real.txt",
            200,
            digest,
        ),
        (absent.url, "TestBot", "follower", "network", absent.url + ROBOTS, 404, None),
    ]
    one.routes[ROBOTS] = OTHER
    again = await Crawl([one.url, moved.url], USER_AGENT="Second/1", **archive.on)
    assert archive.seen("*")[:3] == earlier
    assert archive.seen("agent")[3:] == [("Second",)] * 2
    assert sorted(archive.sql("SELECT body FROM bodies")) == [
        (PRIVATE.encode(),),
        (OTHER.encode(),),
    ]
    assert again.stats["robots_rfc/archive/saved"] == 2
    assert [
        KEY.encode() in path.read_bytes() for path in archive.path.parent.iterdir()
    ] == [False]


@pytest.mark.parametrize("source", ["store", "http_cache"])
@crawls
async def test_a_copy_that_was_fetched_earlier_is_kept_as_the_proof_names_it(
    serve, archive, tmp_path, source
):
    site = serve(PRIVATE)
    cache = {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(tmp_path)}
    keeper = (
        {"ROBOTS_RFC_STORE": f"sqlite:///{tmp_path}/store.db"}
        if source == "store"
        else cache
    )
    await Crawl([site.url], **keeper)
    proof = (
        (await Crawl([site.url], **keeper, **archive.on))
        .spider.responses[0]
        .meta["robots_rfc"]
    )
    kept = archive.seen("source, sha256, fetched_at, fetched_at <= seen_at")
    assert site.fetches == 1
    assert kept == [(source, proof["sha256"], proof["fetched_at"], True)]


@crawls
async def test_so_is_one_that_another_worker_left_in_redis(
    serve, archive, redis_server
):
    site = serve(PRIVATE)
    store = {"ROBOTS_RFC_STORE": redis_server.url}
    await Crawl([site.url], **store)
    proof = (
        (await Crawl([site.url], **store, **archive.on))
        .spider.responses[0]
        .meta["robots_rfc"]
    )
    assert (site.fetches, proof["sha256"]) == (1, sha256(PRIVATE.encode()).hexdigest())
    assert archive.seen("source, sha256, fetched_at") == [
        ("store", proof["sha256"], proof["fetched_at"])
    ]


@pytest.mark.parametrize(("robots", "source"), [(503, "store"), (OTHER, "network")])
@crawls
async def test_an_expired_copy_is_kept_only_if_the_crawl_relies_on_it(
    serve, archive, tmp_path, robots, source
):
    site = serve(in_turn(PRIVATE, robots))
    store = {"ROBOTS_RFC_STORE": f"sqlite:///{tmp_path}/store.db"}
    await Crawl([site.url], **store)
    await Crawl([site.url], ROBOTS_RFC_CACHE_TTL=0.001, **store, **archive.on)
    assert (site.pages, set(archive.seen("source"))) == (["/", "/"], {(source,)})


@crawls
async def test_a_refresh_is_kept_too(serve, archive, a_day_later):
    site = serve(in_turn(PRIVATE, OTHER), {"/": a_day_later(links("/a"))})
    crawl = await Crawl(site.urls("/"), **archive.on)
    assert archive.seen("sha256") == [
        (each.meta["robots_rfc"]["sha256"],) for each in crawl.spider.responses
    ]
    assert len(set(archive.seen("sha256"))) == 2


@pytest.mark.parametrize("reactor", RUNTIMES)
def test_after_kill_9_it_has_the_copy_for_each_page_that_was_asked_for(
    serve, launch, archive, reactor
):
    sites = [serve(f"{PRIVATE}# {n}\n", {"/": hang}) for n in range(12)]
    crawl = launch([site.url for site in sites], **archive.on, **RUNTIMES[reactor])
    crawl.block_until(lambda: any(site.pages for site in sites))
    crawl.process.kill()
    crawl.process.wait()
    assert {(site.url,) for site in sites if site.pages} <= set(archive.seen("origin"))
    assert archive.sql("PRAGMA integrity_check") == [("ok",)]
    assert (
        launch([serve().url], **archive.on).result()["stats"][
            "robots_rfc/archive/saved"
        ]
        == 1
    )


def test_processes_that_start_together_share_the_file(serve, launch, archive):
    urls = [serve(f"{PRIVATE}# {n}\n").url for n in range(8)]
    processes = [launch(urls, **archive.on) for _ in range(3)]
    assert [
        process.result()["stats"]["robots_rfc/archive/saved"] for process in processes
    ] == [8] * 3
    assert sorted(url for (url,) in archive.seen("origin")) == sorted(urls * 3)
    assert len(archive.sql("SELECT * FROM bodies")) == 8


def newer(sqlite):
    shutil.copy(SAMPLE, sqlite.path)
    sqlite.sql("PRAGMA user_version = 2")


NOT_OURS = {
    **FOREIGN,
    "newer": newer,
    "a store": lambda sqlite: shutil.copy(
        SAMPLE.with_name("store-v1.sqlite"), sqlite.path
    ),
}


@pytest.mark.parametrize("kind", NOT_OURS)
@crawls
async def test_a_file_that_is_not_ours_stops_the_crawl_and_is_left_untouched(
    serve, archive, kind
):
    NOT_OURS[kind](archive)
    before = archive.path.read_bytes()
    site = serve()
    with pytest.raises(
        ValueError,
        match=r"ROBOTS_RFC_ARCHIVE is .*robots\.db', which cannot be used: .*file",
    ):
        await Crawl([site.url], **archive.on)
    assert site.log == []
    assert [path.read_bytes() for path in archive.path.parent.iterdir()] == [before]


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        (".", "it is a folder"),
        ("no/a.db", "its folder does not exist"),
        ("a" * 300, "."),
    ],
)
@crawls
async def test_an_unusable_path_stops_the_crawl(serve, tmp_path, path, cause):
    site = serve()
    with pytest.raises(ValueError, match=f"cannot be used: {cause}"):
        await Crawl([site.url], ROBOTS_RFC_ARCHIVE=tmp_path / path)
    assert (site.log, list(tmp_path.iterdir())) == ([], [])


@crawls
async def test_a_pipe_or_a_device_is_refused_before_it_is_opened(archive):
    os.mkfifo(archive.path)
    with pytest.raises(ValueError, match="not an ordinary file"):
        await Crawl(**archive.on)


@crawls
async def test_a_write_that_hangs_holds_up_neither_the_reactor_nor_the_site(
    serve, archive, monkeypatch
):
    monkeypatch.setattr("scrapy_robots_rfc.stores.archive.LOCK_WAIT", 3600)
    await Crawl(**archive.on)
    site = serve(PRIVATE)
    with locked(archive.path):
        crawl = Crawl(site.urls("/private", "/a"), **archive.on)
        await until(lambda: site.pages)
    await crawl
    assert (site.pages, archive.seen("origin")) == (["/a"], [(site.url,)])


@crawls
async def test_trouble_is_one_error_and_a_count_and_what_waited_is_written_after_it(
    serve, archive, impatient, caplog
):
    await Crawl(**archive.on)
    later = serve(
        OTHER, {"/": once(lambda: "robots_rfc/archive/saved" in crawl.stats, "page")}
    )
    site = serve(PRIVATE, {"/": links(later.url)})
    with locked(archive.path):
        crawl = Crawl([site.url], **archive.on)
        await until(
            lambda: later.pages and crawl.stats.get("robots_rfc/archive/errors", 0) > 1
        )
    await crawl
    assert archive.seen("origin") == [(site.url,), (later.url,)]
    assert "robots_rfc/archive/lost" not in crawl.stats
    (error,) = logged(caplog, "ERROR")
    assert f"{archive.path}: database is locked" in error


@pytest.mark.parametrize("backlog", [client.MAX_BACKLOG, 1])
@crawls
async def test_what_could_not_be_written_is_counted(
    serve, archive, impatient, caplog, monkeypatch, backlog
):
    monkeypatch.setattr(client, "MAX_BACKLOG", backlog)
    await Crawl(**archive.on)
    with locked(archive.path):
        crawl = await Crawl([serve(PRIVATE).url for _ in range(3)], **archive.on)
    assert len(crawl.fetched) == 3
    assert crawl.stats["robots_rfc/archive/lost"] == 3
    assert archive.seen("*") == []
    assert "lacks 3 answers" in logged(caplog, "ERROR")[-1]


@crawls
async def test_a_file_that_is_renamed_under_a_crawl_is_whole_and_a_new_one_is_begun(
    serve, archive, impatient, caplog
):
    later = serve(OTHER)
    site = serve(
        PRIVATE, {"/": once(lambda: not archive.path.exists(), links(later.url))}
    )
    crawl = Crawl([site.url], **archive.on)
    await until(lambda: "robots_rfc/archive/saved" in crawl.stats)
    old = Sqlite(archive.path.rename(archive.path.with_name("old.db")))
    await crawl
    assert old.sql("SELECT origin FROM sightings") == [(site.url,)]
    assert archive.seen("origin") == [(later.url,)]
    assert [
        "moved, deleted or replaced" in error for error in logged(caplog, "ERROR")
    ] == [True]


@crawls
async def test_a_crawl_adds_to_the_sample_of_version_1(serve, archive):
    shutil.copy(SAMPLE, archive.path)
    before = archive.seen("*")
    site = serve(PRIVATE)
    await Crawl([site.url], **archive.on)
    assert (archive.seen("*")[:-1], archive.seen("origin")[-1]) == (before, (site.url,))
