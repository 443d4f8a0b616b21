import sqlite3
import subprocess
import sys
import time

import pytest

from scrapy_robots_rfc.protocol.access import Answer
from scrapy_robots_rfc.stores import client as store
from scrapy_robots_rfc.stores.records import Key
from scrapy_robots_rfc.stores.sqlite import SqliteStore

from ..support.crawling import Crawl, crawls, logged, until
from ..support.sites import PRIVATE, ROBOTS, links, once, slowly

WRITER = """
import sys
from pathlib import Path
from scrapy_robots_rfc.protocol.access import Answer
from scrapy_robots_rfc.stores.records import Key
from scrapy_robots_rfc.stores.sqlite import SqliteStore
store = SqliteStore(Path(sys.argv[1]))
for n in range(20_000):
    answer = Answer("", 200, bytes([n % 50]) * 100_000)
    store.save(Key(f"http://{n % 50}.test", "bot"), answer)
    if n == 60:
        print("busy", flush=True)
"""


def test_kill_9_during_writes_leaves_it_usable(sqlite):
    for _ in range(3):
        with subprocess.Popen(
            [sys.executable, "-c", WRITER, sqlite.path], stdout=subprocess.PIPE
        ) as writer:
            assert writer.stdout.readline() == b"busy\n"
            writer.kill()
    store = SqliteStore(sqlite.path)
    for n in range(50):
        assert (
            store.load(Key(f"http://{n}.test", "bot")).answer.body
            == bytes([n]) * 100_000
        )
    store.close()
    assert sqlite.sql("PRAGMA integrity_check") == [("ok",)]


def test_processes_that_start_together_share_the_file(serve, launch, sqlite):
    sites = [serve(PRIVATE) for _ in range(9)]
    processes = [
        launch([site.url for site in sites[n::3]], ROBOTS_RFC_STORE=sqlite.url)
        for n in range(3)
    ]
    assert [
        process.result()["stats"].get("robots_rfc/store/errors")
        for process in processes
    ] == [None] * 3
    launch(
        [f"{site.url}/private" for site in sites], ROBOTS_RFC_STORE=sqlite.url
    ).result()
    assert [site.paths for site in sites] == [[ROBOTS, "/"]] * 9


def test_records_go_after_30_days(sqlite, monkeypatch):
    now = time.time()
    store = SqliteStore(sqlite.path)
    for days in (31, 29, 0):
        monkeypatch.setattr(time, "time", lambda days=days: now - days * 86_400)
        store.save(Key(f"http://{days}.test", "bot"), Answer("", 404))
    store.close()
    assert sorted(sqlite.values("origin")) == [b"http://0.test", b"http://29.test"]


def newer_file(sqlite):
    store = SqliteStore(sqlite.path)
    store.load(Key("", ""))
    store.close()
    sqlite.sql("PRAGMA user_version = 2")


FOREIGN = {
    "text": lambda sqlite: sqlite.path.write_text("notes\n" * 500),
    "one byte": lambda sqlite: sqlite.path.write_text("x"),
    "database": lambda sqlite: sqlite.sql("CREATE TABLE robots (name)"),
    "database in WAL mode": lambda sqlite: sqlite.sql("PRAGMA journal_mode = WAL"),
    "newer": newer_file,
}


@pytest.mark.parametrize("kind", FOREIGN)
@crawls
async def test_a_file_that_is_not_ours_is_left_untouched(serve, sqlite, caplog, kind):
    FOREIGN[kind](sqlite)
    before = sqlite.path.read_bytes()
    site = serve(PRIVATE)
    await Crawl(site.urls("/private", "/a"), ROBOTS_RFC_STORE=sqlite.url)
    assert site.paths == [ROBOTS, "/a"]
    assert [path.read_bytes() for path in sqlite.path.parent.iterdir()] == [before]
    (warning,) = logged(caplog, "WARNING")
    assert str(sqlite.path) in warning


@crawls
async def test_a_locked_file_stops_nothing_and_is_used_again_when_it_is_free(
    serve, sqlite, caplog, monkeypatch
):
    monkeypatch.setattr(store, "RETRY_AFTER", 0.1)
    await Crawl([serve().url], ROBOTS_RFC_STORE=sqlite.url)
    lock = sqlite3.connect(sqlite.path, isolation_level=None)
    freed = []
    lock.execute("BEGIN EXCLUSIVE")
    later = serve(PRIVATE)
    site = serve(PRIVATE, {"/a": once(lambda: freed, slowly(0.2, links(later.url)))})
    crawl = Crawl(site.urls("/private", "/a"), ROBOTS_RFC_STORE=sqlite.url)
    await until(lambda: "robots_rfc/store/errors" in crawl.stats and site.pages)
    assert site.paths == [ROBOTS, "/a"]
    freed.append(lock.close())
    await crawl
    assert later.url.encode() in sqlite.values("origin")
    (warning,) = logged(caplog, "WARNING")
    assert "locked" in warning
