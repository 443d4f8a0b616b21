"""Workers in processes of their own, around a real redis-server."""

import os
import signal
import sys
import time

import pytest

from scrapy_robots_rfc.stores import client as store
from scrapy_robots_rfc.stores.lease import LEASE
from scrapy_robots_rfc.stores.redis import RedisStore

from ..support import processes
from ..support.crawling import ROOT, Crawl, crawls, logged, until
from ..support.middlewares import LikeSelenium, beside
from ..support.processes import block_until
from ..support.redis_server import PASSWORD, free_port
from ..support.sites import (
    PRIVATE,
    ROBOTS,
    delayed,
    hang,
    in_turn,
    links,
    once,
    slowly,
    smallest_gap,
    write_certificate,
)


def commands_served(server):
    return server.client.info("stats")["total_commands_processed"]


def test_three_workers_fetch_robots_txt_once_and_keep_one_delay(
    serve, launch, redis_server
):
    workers = []

    def all_started():
        return sum("Spider opened" in worker.log for worker in workers) == 3

    slow = serve(once(all_started, delayed(0.1)))
    quick = serve(once(all_started, PRIVATE))
    lists = [
        [*slow.numbered(5, f"/{n}"), f"{quick.url}/{n}", f"{quick.url}/private"]
        for n in range(3)
    ]
    workers += [launch(urls, ROBOTS_RFC_STORE=redis_server.url) for urls in lists]
    for worker in workers:
        assert len(worker.result()["responses"]) == 6
    assert slow.fetches == 1
    assert quick.fetches == 1
    assert len(slow.pages) == 15
    assert sorted(quick.pages) == ["/0", "/1", "/2"]
    assert smallest_gap(slow) >= 0.1


@crawls
async def test_a_fetch_that_outlasts_the_lease_is_still_made_once(serve, redis_server):
    site = serve(slowly(LEASE + 1, PRIVATE))
    for crawl in [
        Crawl(site.urls(f"/{n}"), ROBOTS_RFC_STORE=redis_server.url) for n in range(2)
    ]:
        await crawl
    assert (site.fetches, len(site.pages)) == (1, 2)


@pytest.mark.parametrize("during", [ROBOTS, "/first"])
@crawls
async def test_a_worker_that_dies_holds_the_others_up_only_until_its_lease_ends(
    serve, launch, redis_server, during
):
    site = serve(delayed(0.1))
    site.routes[during] = in_turn(hang, delayed(0.1))
    settings = {"ROBOTS_RFC_STORE": redis_server.url, "ROBOTS_RFC_TIMEOUT": 3600}
    doomed = launch(site.urls("/first"), **settings)
    await until(lambda: during in site.paths)
    doomed.process.kill()
    crawl = await Crawl(site.urls("/private", "/a"), **settings)
    assert (site.paths, crawl.reasons) == ([ROBOTS, during, "/a"], ["rule"])


def test_a_worker_whose_clock_is_wrong_still_shares_the_copy_and_the_delay(
    serve, launch, redis_server, monkeypatch, tmp_path
):
    site = serve(delayed(0.2))
    code = (
        "import loopback_guard, time\n"
        "now = time.time\n"
        "time.time = lambda: now() + 200_000\n"
    )
    (tmp_path / "sitecustomize.py").write_text(code)
    right = launch(site.numbered(10, "/right"), ROBOTS_RFC_STORE=redis_server.url)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    wrong = launch(site.numbered(10, "/wrong"), ROBOTS_RFC_STORE=redis_server.url)
    assert len(right.result()["responses"] + wrong.result()["responses"]) == 20
    assert (site.fetches, smallest_gap(site) >= 0.2) == (1, True)


@pytest.mark.slow
def test_workers_on_one_queue_share_it_and_one_that_stops_hands_its_requests_back(
    serve, redis_server, tmp_path
):
    pages = [f"/page/{n}" for n in range(70)]
    site = serve(delayed(0.1), {"/": links(*pages, "/private/1", "/private/2")})
    environment = {
        **os.environ,
        "SCRAPY_PROJECT": "workers",
        "REDIS_URL": redis_server.url,
    }

    def start(number):
        options = [
            "-a",
            f"site={site.url}",
            "-a",
            "linger=3",
            "-s",
            "CONCURRENT_REQUESTS=4",
        ]
        options += [
            "-s",
            f"USER_AGENT=ExampleBot/{number}",
            "-s",
            f"LOG_FILE={tmp_path}/{number}.log",
        ]
        project = ROOT / "example_project"
        return processes.start(
            "scrapy", "crawl", "worker", *options, cwd=project, env=environment
        )

    def served():
        return {hit.headers["User-Agent"] for hit in site.log if hit.path in pages}

    def queued():
        return sum(
            map(
                redis_server.client.zcard,
                ["worker:requests", f"worker:requests:robots_rfc:1:{site.url}"],
            )
        )

    def all_started():
        return (
            sum("Spider opened" in log.read_text() for log in tmp_path.glob("*.log"))
            == 3
        )

    site.routes |= dict.fromkeys(
        pages, once(lambda: len(site.pages) < 4 or all_started(), "page")
    )
    workers = [start(0)]
    try:
        block_until(lambda: len(site.pages) > 2, *workers)
        # The fourth page is not answered yet, so the other requests stay in the queue,
        # except for the few that a worker takes.
        block_until(lambda: 72 - queued() - len(site.pages) <= 4 + 2, *workers)
        workers += [start(1), start(2)]
        block_until(lambda: len(served()) == 3, *workers)
        workers[0].send_signal(signal.SIGINT)
        assert [worker.wait(60) for worker in workers] == [0, 0, 0]
    finally:
        for worker in workers:
            worker.kill()
    assert "Spider closed (shutdown)" in (tmp_path / "0.log").read_text()
    assert sorted(site.paths) == sorted([ROBOTS, "/", *pages])
    assert smallest_gap(site) >= 0.1


@crawls
async def test_a_memory_hit_on_an_undelayed_site_makes_no_store_call_but_for_pauses(
    serve, redis_server
):
    go = []
    site = serve(PRIVATE, {"/": once(lambda: go, links(*(f"/{n}" for n in range(50))))})
    crawl = Crawl(
        [site.url], ROBOTS_RFC_STORE=redis_server.url, ROBOTS_RFC_RETRY_AFTER=False
    )
    await until(
        lambda: site.pages and not redis_server.client.keys("robots_rfc:fetch:*")
    )
    go.append(commands_served(redis_server))
    await crawl
    assert len(site.pages) == 51
    # The one further command is this test's own INFO.
    assert commands_served(redis_server) == go[0] + 1
    assert (
        29 * 86_400
        < redis_server.client.ttl(f"robots_rfc:record:testbot:{site.url}")
        <= 30 * 86_400
    )


@pytest.mark.parametrize("trouble", ["down", "frozen"])
@crawls
async def test_without_the_store_the_crawl_goes_on_and_uses_it_again_later(
    serve, redis_server, caplog, monkeypatch, trouble
):
    monkeypatch.setattr(store, "RETRY_AFTER", 0.5)
    back = []
    later = serve(slowly(0.5, PRIVATE))
    ticks = 0
    site = serve(
        delayed(0.1), {"/last": once(lambda: back, slowly(3, links(later.url)))}
    )
    if trouble == "down":
        redis_server.stop()
    else:
        redis_server.process.send_signal(signal.SIGSTOP)
    requests = [
        *site.urls("/private", "/a", "/b"),
        {"url": f"{site.url}/last", "priority": -1},
    ]
    crawl = Crawl(requests, ROBOTS_RFC_STORE=redis_server.url)

    def reached_the_end():
        nonlocal ticks
        # The reactor must keep running while the first call to the store hangs.
        if not site.log:
            ticks += 1
        return "/last" in site.paths

    await until(reached_the_end)
    if trouble == "down":
        redis_server.start()
    else:
        redis_server.process.send_signal(signal.SIGCONT)
    back.append(True)
    await crawl
    assert site.paths == [ROBOTS, "/a", "/b", "/last"]
    assert smallest_gap(site) >= 0.1
    # However slow the machine is, the time limit takes four ticks of the stopwatch.
    assert trouble == "down" or ticks >= 4
    assert crawl.stats["robots_rfc/store/errors"] >= 1
    assert redis_server.client.exists(f"robots_rfc:record:testbot:{later.url}")
    (warning,) = logged(caplog, "WARNING")
    assert f"redis://127.0.0.1:{redis_server.port}/0" in warning
    assert PASSWORD not in caplog.text + str(crawl.stats)


@crawls
async def test_rediss_works(serve, redis_server, tmp_path):
    site = serve(PRIVATE)
    pem = str(write_certificate(tmp_path / "redis.pem"))
    port = free_port()
    redis_server.stop()
    redis_server.start(
        "--tls-port",
        str(port),
        "--tls-cert-file",
        pem,
        "--tls-key-file",
        pem,
        "--tls-auth-clients",
        "no",
    )
    url = f"rediss://:{PASSWORD}@127.0.0.1:{port}/0?ssl_cert_reqs=none"
    for _ in range(2):
        await Crawl(site.urls("/private", "/a"), ROBOTS_RFC_STORE=url)
    assert site.paths == [ROBOTS, "/a", "/a"]


@crawls
async def test_a_missing_extra_or_a_bad_option_is_a_clear_error(monkeypatch):
    with pytest.raises(
        ValueError, match=r"ROBOTS_RFC_STORE.*options that are not valid"
    ):
        await Crawl(ROBOTS_RFC_STORE="redis://127.0.0.1:1?colour=red")
    monkeypatch.setitem(sys.modules, "redis", None)
    monkeypatch.delitem(sys.modules, "scrapy_robots_rfc.stores.redis")
    with pytest.raises(ValueError, match=r"scrapy-robots-rfc\[redis\]"):
        await Crawl(ROBOTS_RFC_STORE="redis://127.0.0.1:1")


@crawls
async def test_a_url_that_asks_for_decoded_responses_works(serve, redis_server):
    site = serve(f"{PRIVATE}# caf\xe9".encode("latin-1"))
    for _ in range(2):
        crawl = await Crawl(
            site.urls("/private"),
            ROBOTS_RFC_STORE=f"{redis_server.url}?decode_responses=True",
        )
    assert site.paths == [ROBOTS]
    assert crawl.reasons == ["rule"]
    assert "robots_rfc/store/errors" not in crawl.stats


@crawls
async def test_workers_keep_one_delay_when_a_middleware_fetches_for_them(
    serve, redis_server
):
    site = serve(delayed(0.2))
    settings = {"ROBOTS_RFC_STORE": redis_server.url, **beside(LikeSelenium)}
    for crawl in [Crawl(site.numbered(3, f"/{n}"), **settings) for n in range(2)]:
        await crawl
    assert (len(site.pages), site.fetches, smallest_gap(site) >= 0.2) == (6, 1, True)


@crawls
async def test_the_time_that_a_call_is_queued_does_not_count_against_the_store(
    serve, redis_server, monkeypatch
):
    def load_slowly(self, key, load=RedisStore.load):
        time.sleep(0.05)  # as when callbacks keep the thread from the interpreter
        return load(self, key)

    monkeypatch.setattr(RedisStore, "load", load_slowly)
    monkeypatch.setenv("http_proxy", serve(PRIVATE).url)
    urls = [f"http://h{n}.test/" for n in range(60)]
    crawl = await Crawl(
        urls, CONCURRENT_REQUESTS=100, ROBOTS_RFC_STORE=redis_server.url
    )
    assert crawl.stats.get("robots_rfc/store/errors") is None
    assert crawl.stats["robots_rfc/store/saved"] == 60
