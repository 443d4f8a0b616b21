"""RobotsRedisQueue under scrapy-redis's scheduler, and workers that are busy."""

import json
import time
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import pytest
from scrapy import Request

from scrapy_robots_rfc.scheduler.redis_queue import BATCH
from scrapy_robots_rfc.scheduler.site_filter import FOR_RULES

from ..scheduler.test_progress import waiting
from ..scheduler.test_queue import WITHOUT_US, queued_job
from ..scheduler.test_stopping import FOR_EVER
from ..scheduler.test_time_left import (
    DELAY,
    assert_figure,
    assert_no_figure,
    backlog,
    seconds_left,
    started,
)
from ..support.crawling import NO_WAIT, Crawl, crawls, logged, sleep, until
from ..support.redis_server import PASSWORD, free_port
from ..support.sites import (
    PRIVATE,
    ROBOTS,
    delayed,
    hang,
    hang_up,
    once,
    reply,
    slowly,
    smallest_gap,
)
from ..throttle.test_holding import chain_site

KEY = "follower:requests"
FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def released(redis_server):
    return {
        "REDIS_URL": redis_server.url,
        "SCHEDULER": "scrapy_redis.scheduler.Scheduler",
        "DUPEFILTER_CLASS": "scrapy_redis.dupefilter.RFPDupeFilter",
        "SCHEDULER_PERSIST": True,
        "ROBOTS_RFC_STORE": redis_server.url,
    }


@pytest.fixture
def worker(released):
    return {**released, "SCHEDULER_QUEUE_CLASS": "scrapy_robots_rfc.RobotsRedisQueue"}


def urgent(urls):
    return [{"url": url, "priority": 1} for url in urls]


@pytest.mark.parametrize("robots", [delayed(3600), hang])
@crawls
async def test_a_backlog_in_an_existing_queue_holds_up_no_other_site_on_any_worker(
    serve, released, worker, robots
):
    slow = serve(robots)
    count = 2 * BATCH + 50
    await queued_job(urgent(slow.numbered(count)), **released)
    workers = []
    for healthy in (chain_site(serve), chain_site(serve)):
        workers.append(
            Crawl([f"{healthy.url}/0"], CONCURRENT_REQUESTS=2, **worker, **FOR_EVER)
        )
        await until(lambda site=healthy: len(site.pages) == 20)
        await workers[-1].stop()
        assert workers[-1].stats["scheduler/dequeued/redis"] <= 20 + FOR_RULES
    assert slow.pages == []
    await Crawl(**worker, **WITHOUT_US)
    fetched = [slow.url + path for path in slow.pages]
    assert sorted(fetched) == sorted(slow.numbered(count))


@pytest.mark.slow
def test_workers_share_a_delayed_sites_backlog_and_leave_nothing_behind(
    serve, launch, worker, redis_server
):
    slow = serve(delayed(0.1))
    healthy = chain_site(serve)
    workers = [
        launch([*urgent(slow.numbered(40)), f"{healthy.url}/0"], **worker)
        for _ in range(3)
    ]
    assert [each.result()["reason"] for each in workers] == ["finished"] * 3
    assert sorted(slow.url + path for path in slow.pages) == sorted(slow.numbered(40))
    assert len(healthy.pages) == 20
    assert smallest_gap(slow) >= 0.1
    assert redis_server.client.keys(f"{KEY}*") == []


@crawls
async def test_requests_that_are_set_aside_leave_in_priority_order(serve, worker):
    scheduled = []
    site = serve(delayed(0.05), {"/first": once(lambda: scheduled, "")})
    crawl = Crawl(site.urls("/first"), **worker)
    await until(lambda: site.pages)
    for priority in (2, -1, 3, 1, 9, 7, 8):
        crawl.crawler.engine.crawl(Request(f"{site.url}/{priority}", priority=priority))
        await sleep(0.02)
    scheduled.append(True)
    await crawl
    assert site.pages == ["/first", "/9", "/8", "/7", "/3", "/2", "/1", "/-1"]


@pytest.mark.parametrize("priority", [2**63 - 1, 1_798_279_003_123_457, -(2**63)])
@crawls
async def test_a_priority_that_redis_or_lua_would_round_works(serve, worker, priority):
    site = serve(delayed(0.01))
    crawl = await Crawl(
        [{"url": url, "priority": priority} for url in site.numbered(20)], **worker
    )
    assert len(crawl.fetched) == 20
    assert crawl.stats["scheduler/dequeued/redis"] == 20


@crawls
async def test_under_scrapy_rediss_own_queue_a_backlog_gets_a_warning(
    serve, released, caplog
):
    slow = serve(delayed(3600))
    crawl = Crawl(slow.numbered(20), CONCURRENT_REQUESTS=4, **released, **FOR_EVER)
    await until(lambda: logged(caplog, "WARNING"))
    await crawl.stop()
    (warning,) = logged(caplog, "WARNING")
    assert slow.host in warning
    assert "RobotsRedisQueue" in warning


@crawls
async def test_deferred_requests_wait_in_a_persistent_queue(serve, worker):
    dead = serve(503)
    healthy = serve()
    settings = worker | NO_WAIT
    crawl = await Crawl(urgent(dead.numbered(60)) + healthy.numbered(5), **settings)
    assert crawl.stats["finish_reason"] == "robots_deferred"
    assert crawl.errors == []
    assert len(healthy.pages) == 5
    # The site has answered in this job, so it does not count as dead even now.
    dead.routes[ROBOTS] = hang_up
    assert (await Crawl(**settings)).stats["robots_rfc/kept"] == 60
    dead.routes[ROBOTS] = PRIVATE
    assert (await Crawl(**settings)).fetched == sorted(dead.numbered(60))


@crawls
async def test_a_last_try_is_not_taken_for_other_work_however_many_requests_it_stirs_up(
    serve, worker
):
    site = serve(slowly(0.3, 503))
    crawl = await Crawl(
        site.numbered(600), **worker, **NO_WAIT, CONCURRENT_REQUESTS=100
    )
    assert crawl.stats["finish_reason"] == "robots_deferred"
    assert crawl.stats["robots_rfc/kept"] == 600
    assert site.pages == []


@crawls
async def test_a_queue_that_does_not_persist_fails_its_deferred_requests_and_is_cleared(
    serve, worker, redis_server
):
    settings = {
        **worker,
        "SCHEDULER_PERSIST": False,
        **NO_WAIT,
        **FOR_EVER,
        "ROBOTS_RFC_HOLD_TIMEOUT": 0,
    }
    crawl = await Crawl(serve(503).numbered(30), **settings)
    assert crawl.reasons == ["unreachable"] * 30
    crawl = Crawl(serve(delayed(3600)).numbered(30), **settings)
    await until(lambda: redis_server.client.keys(f"{KEY}:*"))
    await crawl.stop()
    assert redis_server.client.keys(f"{KEY}*") == []


@crawls
async def test_the_list_of_a_fifo_queue_is_refused_and_left_as_it_is(
    serve, released, worker, redis_server
):
    await queued_job(
        [serve().url], **released, SCHEDULER_QUEUE_CLASS="scrapy_redis.queue.FifoQueue"
    )
    with pytest.raises(ValueError, match="is a list"):
        await Crawl(**worker)
    assert redis_server.client.llen(KEY) == 1


@crawls
async def test_a_queue_of_version_1_is_read(serve, worker, redis_server, monkeypatch):
    proxy = serve()
    monkeypatch.setenv("http_proxy", proxy.url)
    sample = json.loads((FIXTURES / "queue-v1.redis.json").read_text())
    for key, members in sample.items():
        redis_server.client.zadd(
            key, {member.encode("latin-1"): score for member, score in members}
        )
    await Crawl(**worker, CONCURRENT_REQUESTS=1, ROBOTS_RFC_EXEMPT_HOSTS=["test"])
    assert proxy.paths == [
        "http://slow.test/urgent",
        "http://other.test/",
        "http://slow.test/later",
    ]


@crawls
async def test_the_answered_sites_of_a_queue_of_version_1_are_read(
    serve, worker, redis_server, monkeypatch
):
    proxy = serve(hang_up)
    monkeypatch.setenv("http_proxy", proxy.url)
    sample = json.loads((FIXTURES / "queue-v1-answered.redis.json").read_text())
    for key, members in sample.items():
        redis_server.client.sadd(key, *members)
    crawl = await Crawl(
        ["http://known.test/", "http://unknown.test/"], **worker, **NO_WAIT
    )
    assert crawl.reasons == ["dead"]
    assert crawl.stats["robots_rfc/kept"] == 1
    assert set(proxy.paths) == {
        "http://known.test/robots.txt",
        "http://unknown.test/robots.txt",
    }


@pytest.mark.slow
def test_busy_workers_take_no_healthy_redis_for_dead_and_keep_every_delay(
    serve, launch, redis_server, monkeypatch
):
    proxy = serve(delayed(0.3))
    monkeypatch.setenv("http_proxy", proxy.url)
    lists = [
        [
            {"url": f"http://h{host}.test/{n}", "callback": "parse_busily"}
            for host in range(150)
        ]
        for n in range(3)
    ]
    workers = [
        launch(requests, CONCURRENT_REQUESTS=100, ROBOTS_RFC_STORE=redis_server.url)
        for requests in lists
    ]
    for result in (worker.result() for worker in workers):
        assert len(result["responses"]) == 150
        assert result["stats"].get("robots_rfc/store/errors") is None
    times = defaultdict(list)
    for hit in proxy.log:
        times[hit.headers["Host"]].append(hit.time)
    gaps = []
    for each in times.values():
        gaps += [later - earlier for earlier, later in pairwise(sorted(each))]
    assert min(gaps) >= 0.3


@crawls
async def test_a_worker_keeps_its_turn_while_a_callback_blocks_its_reactor(
    serve, redis_server
):
    done = []
    site = serve(delayed(0.1), {"/": once(lambda: done, "")})
    crawl = Crawl(site.urls("/"), ROBOTS_RFC_STORE=redis_server.url)
    await until(lambda: site.pages)
    time.sleep(4)
    done.append(redis_server.client.exists(f"robots_rfc:turn:{site.host}"))
    assert done == [1]
    assert (await crawl).stats.get("robots_rfc/store/errors") is None


def test_a_worker_that_is_killed_loses_about_one_request_for_each_host(
    serve, launch, worker, redis_server
):
    proxy = serve(slowly(0.5, delayed(200)))
    requests = [
        {"url": f"http://h{host}.test/{n}", "meta": {"proxy": proxy.url}}
        for host in range(20)
        for n in range(8)
    ]
    crawl = launch(requests, **worker)
    crawl.block_until(lambda: crawl.log.count("slowly") == 20)
    time.sleep(1)
    crawl.process.kill()
    sets = redis_server.client.keys(f"{KEY}:*://*")
    assert sum(map(redis_server.client.zcard, sets)) == 20 * 7


@crawls
async def test_under_scrapy_rediss_own_queue_a_delayed_sites_backlog_stays_in_redis(
    serve, released, redis_server
):
    crawl = Crawl(serve(delayed(200)).numbered(300), **released)
    await until(lambda: crawl.stats.get("scheduler/enqueued/redis") == 300)
    await sleep(0.5)
    assert redis_server.client.zcard(KEY) >= 300 - 2 - 16
    await crawl.stop()


@crawls
async def test_a_stop_fails_the_overdue_requests_of_a_queue_that_does_not_persist(
    serve, worker, redis_server
):
    down = serve(reply(status=503, Retry_After=200))
    slow = serve(delayed(200))
    settings = {**worker, "SCHEDULER_PERSIST": False, **NO_WAIT}
    crawl = Crawl([*down.numbered(30), slow.url], **settings)
    set_aside = f"{KEY}:robots_rfc:1:{down.url}"
    await until(lambda: redis_server.client.zcard(set_aside) == 30)
    await crawl.stop()
    assert crawl.reasons == ["unreachable"] * 30


@pytest.mark.parametrize("when", ["during the crawl", "between two runs"])
@crawls
async def test_requests_are_found_when_the_index_has_been_evicted(
    serve, worker, redis_server, when
):
    site = serve(delayed(0.5))
    index = f"{KEY}:robots_rfc:1"
    crawl = Crawl(site.numbered(6), **worker)
    await until(lambda: site.pages and redis_server.client.exists(index))
    if when == "between two runs":
        await crawl.stop()
        redis_server.client.delete(index)
        crawl = Crawl(**worker)
    for _ in range(150 if when == "during the crawl" else 0):
        redis_server.client.delete(index)
        await sleep(0.01)
    await crawl
    assert sorted(site.url + path for path in site.pages) == site.numbered(6)


@pytest.mark.parametrize("part", ["SCHEDULER_QUEUE_CLASS", "ROBOTS_RFC_STORE"])
@crawls
async def test_a_redis_in_cluster_mode_is_refused_at_start_up(
    serve, worker, redis_server, part
):
    redis_server.stop()
    redis_server.start("--cluster-enabled", "yes", "--cluster-port", str(free_port()))
    redis_server.client.execute_command("CLUSTER ADDSLOTSRANGE", 0, 16383)
    site = serve()
    settings = {part: redis_server.url}
    if "QUEUE" in part:
        settings = {**worker, "ROBOTS_RFC_STORE": None}
    with pytest.raises(ValueError, match="cluster mode") as error:
        await Crawl([site.url], **settings)
    assert site.log == []
    assert PASSWORD not in str(error.value)


@crawls
async def test_scrapy_rediss_stats_collector_works_as_any_other(
    serve, released, redis_server, tmp_path, caplog
):
    page = (
        '<html><a href="/ad" rel="nofollow"></a><a href="/private"></a>'
        '<a href="/a"></a>'
    )
    site = serve(PRIVATE, {"/": page})
    settings = {
        "STATS_CLASS": "scrapy_redis.stats.RedisStatsCollector",
        "ADDONS": {"scrapy_robots_rfc.Addon": 100},
    }
    settings |= {"ROBOTS_RFC_NOFOLLOW": True, "ROBOTS_RFC_REPORT": tmp_path / "r.jsonl"}
    crawl = await Crawl(site.urls("/"), **released, **settings)
    assert site.pages == ["/", "/a"]
    assert crawl.reasons == ["rule"]
    assert "DataError" not in caplog.text
    blocked = json.loads(crawl.stats["robots_rfc/blocked_urls"])
    assert blocked == site.urls("/ad", "/private")
    assert len((tmp_path / "r.jsonl").read_text().splitlines()) == 2


@crawls
async def test_the_time_left_counts_what_is_allowed_of_another_workers_backlog(
    serve, worker
):
    site = serve(delayed(DELAY))
    await queued_job(backlog(site, forbidden=250), **worker)
    await assert_figure(started([], **worker), 20 * DELAY)


@crawls
async def test_the_time_left_counts_only_the_hosts_part_of_the_plain_queue(
    serve, worker, caplog
):
    site, busy = serve(delayed(DELAY)), serve(404, {"/": hang})
    requests = [*urgent(site.numbered(5)), f"{busy.url}/"]
    crawl = started(requests, CONCURRENT_REQUESTS=1, **worker)
    await until(lambda: busy.pages)
    # The downloader is full, so these stay in the plain queue.
    for url in busy.numbered(100):
        crawl.crawler.engine.crawl(Request(url))
    caplog.clear()
    await until(lambda: waiting(caplog) and seconds_left(crawl))
    figure = seconds_left(crawl)
    busy.stopped.set()
    await crawl.stop()
    assert 2.5 * DELAY <= figure <= 10 * DELAY


@crawls
async def test_workers_without_a_store_give_no_time_left(serve, worker, caplog):
    del worker["ROBOTS_RFC_STORE"]
    crawl = started(serve(delayed(DELAY)).numbered(5), **worker)
    await assert_no_figure(crawl, caplog, "at a delay")


@crawls
async def test_the_time_left_is_withdrawn_from_scrapy_rediss_stats(
    serve, worker, caplog
):
    worker["STATS_CLASS"] = "scrapy_redis.stats.RedisStatsCollector"
    crawl = started(serve(delayed(DELAY)).numbered(5), **worker)
    await until(lambda: seconds_left(crawl))
    crawl.crawler.engine.pause()
    await assert_no_figure(crawl, caplog, "at a delay")


@crawls
async def test_without_the_middleware_the_queue_takes_new_requests(serve, worker):
    site = serve(delayed(60))
    await Crawl(site.urls("/a", "/b"), **worker, **WITHOUT_US)
    assert sorted(site.paths) == ["/a", "/b"]
