"""ROBOTS_RFC_UNREACHABLE = "defer"."""

import pytest
from scrapy import Request, signals
from scrapy.exceptions import DontCloseSpider
from scrapy.utils.defer import deferred_from_coro

from ..support.crawling import HOLDING, QUIET, RUNTIMES, Crawl, crawls, logged, scrapy, until, write_project
from ..support.sites import PRIVATE, ROBOTS, hang, in_turn, links, once
from ..support.spider import Follower
from .test_pacing import Collector
from .test_queue import WITHOUT_US, Lazy, queued_job
from .test_stopping import with_files

DEFER = {"ROBOTS_RFC_UNREACHABLE": "defer", "ROBOTS_RFC_HOLD_TIMEOUT": 0}

either_queue = pytest.mark.parametrize("queue", [{}, HOLDING], ids=["ours", "another"])


@pytest.fixture
def soon(monkeypatch):
    monkeypatch.setattr("scrapy_robots_rfc.sites.loader.RETRY_DEAD_AFTER", 0.2)


@either_queue
@crawls
async def test_the_requests_of_an_unreachable_site_wait_in_the_job_for_the_next_run(serve, tmp_path, queue, caplog):
    dead, healthy = serve(503), serve()
    settings = {**DEFER, "JOBDIR": str(tmp_path), **queue}
    first = await Crawl([*dead.numbered(300), f"{dead.url}/private", *healthy.numbered(20)], **settings)
    assert (first.stats["finish_reason"], first.stats["robots_rfc/deferred"]) == ("robots_deferred", 1)
    assert (first.errors, dead.paths, len(healthy.pages), logged(caplog, "ERROR")) == ([], [ROBOTS], 20, [])
    assert (await Crawl(**settings)).stats["finish_reason"] == "robots_deferred"
    dead.routes[ROBOTS] = PRIVATE
    last = await Crawl(**settings)
    assert sorted(dead.url + path for path in dead.pages) == sorted(dead.numbered(300))
    assert (last.stats["finish_reason"], last.reasons) == ("finished", ["rule"])


@pytest.mark.parametrize("reactor", RUNTIMES)
def test_the_crawl_closes_only_after_the_hold_timeout(serve, launch, tmp_path, reactor):
    dead = serve(503)
    settings = {**DEFER, "ROBOTS_RFC_HOLD_TIMEOUT": 1, "JOBDIR": tmp_path / "job", **RUNTIMES[reactor]}
    result = launch(dead.numbered(30), **settings).result()
    assert (result["reason"], result["failures"]) == ("robots_deferred", [])
    assert dead.log[-1].time - dead.log[0].time >= 1


@either_queue
@crawls
async def test_without_a_job_they_fail_at_the_end(serve, queue, caplog):
    dead = serve(503)
    other = serve(404, {"/": once(lambda: crawl.stats.get("robots_rfc/deferred"), links("/last"))})
    other.routes["/last"] = lambda handler: (early.extend(crawl.errors), other.routes["/"](handler))
    early, crawl = [], Crawl([*dead.numbered(40), f"{other.url}/"], **DEFER, **queue)
    await crawl
    assert (early, crawl.reasons, crawl.stats["finish_reason"]) == ([], ["unreachable"] * 40, "robots_deferred")
    (error,) = logged(caplog, "ERROR")
    assert dead.url in error


@crawls
async def test_a_request_that_the_job_cannot_keep_fails_and_the_others_are_kept(serve, tmp_path):
    dead = serve(503)
    odd = {"url": f"{dead.url}/odd", "meta": {"f": lambda: 1}}
    crawl = await Crawl([odd, *dead.numbered(20)], JOBDIR=str(tmp_path), **DEFER)
    assert [failure.request.url for failure in crawl.spider.failures] == [odd["url"]]
    dead.routes[ROBOTS] = ""
    assert (await Crawl(JOBDIR=str(tmp_path))).fetched == sorted(dead.numbered(20))


@either_queue
@crawls
async def test_a_site_is_tried_again_while_there_is_other_work(serve, queue, soon):
    shaky = serve(in_turn(503, 503, 503, PRIVATE))
    other = serve(404, {"/": once(lambda: len(shaky.pages) == 30, "")})
    crawl = await Crawl([*shaky.numbered(30), f"{shaky.url}/private", f"{other.url}/"], **DEFER, **queue)
    assert (shaky.fetches, len(shaky.pages), crawl.reasons) == (4, 30, ["rule"])
    assert (crawl.stats["finish_reason"], crawl.stats["robots_rfc/deferred"]) == ("finished", 0)
    assert shaky.log[1].time - shaky.log[0].time >= 0.2


@either_queue
@crawls
async def test_a_new_try_keeps_no_crawl_open(serve, tmp_path, queue, soon):
    dead = serve(in_turn(503, hang))
    other = serve(404, {"/": once(lambda: dead.fetches == 2, "")})
    settings = {"JOBDIR": str(tmp_path), "ROBOTS_RFC_TIMEOUT": 3600, **DEFER, **queue}
    crawl = await Crawl([*dead.numbered(20), f"{other.url}/"], **settings)
    assert (crawl.stats["finish_reason"], crawl.errors) == ("robots_deferred", [])


class FeedsWhenIdle(Follower):
    """As RedisSpider does."""

    batches = ()

    async def start(self):
        self.crawler.signals.connect(self.feed, signals.spider_idle)
        self.feed()
        return
        yield

    def feed(self):
        if self.batches:
            assert not self.failures
            self.crawler.engine.crawl(self.request(self.batches.pop(0)))
            if self.responses:
                raise DontCloseSpider


@either_queue
@crawls
async def test_a_spider_that_finds_its_work_when_idle_goes_on(serve, queue):
    dead, site = serve(503), serve()
    crawl = await Crawl((), FeedsWhenIdle, batches=[dead.url, *site.numbered(3)], **DEFER, **queue)
    assert (len(site.pages), crawl.reasons) == (3, ["unreachable"])


@crawls
async def test_deferred_start_requests_do_not_keep_a_lazy_start_waiting(serve):
    dead, site = serve(503), serve()
    crawl = await Crawl([*dead.numbered(40), site.url], Lazy, ROBOTS_RFC_MAX_HELD=20, **DEFER)
    assert (site.pages, crawl.reasons) == (["/"], ["unreachable"] * 40)


@crawls
async def test_in_a_job_of_scrapys_queue_a_hosts_other_origin_is_not_deferred_with_it(serve, tmp_path):
    dead = serve(503)
    healthy = serve(host=dead.host)
    await queued_job(healthy.numbered(5) + dead.numbered(30), JOBDIR=str(tmp_path), **WITHOUT_US)
    crawl = await Crawl(JOBDIR=str(tmp_path), **DEFER)
    assert (len(healthy.pages), crawl.stats["finish_reason"]) == (5, "robots_deferred")
    dead.routes[ROBOTS] = ""
    assert (await Crawl(JOBDIR=str(tmp_path))).fetched == sorted(dead.numbered(30))


@crawls
async def test_a_site_that_answers_by_another_route_is_deferred_no_longer(serve):
    dead, proxy = serve(503), serve()
    other = serve(404, {"/": once(lambda: len(dead.pages) == 20, "")})
    crawl = Crawl([*dead.numbered(20), f"{other.url}/"], **DEFER)
    await until(lambda: crawl.stats.get("robots_rfc/deferred"))
    await deferred_from_coro(crawl.crawler.engine.download_async(Request(dead.url, meta={"proxy": proxy.url})))
    assert ((await crawl).stats["finish_reason"], dead.fetches, len(dead.pages)) == ("finished", 1, 20)


@crawls
async def test_media_cannot_be_deferred_and_fail(serve, tmp_path, caplog):
    dead = serve(503)
    site = serve(404, {"/": links(f"{dead.url}/a.pdf")})
    crawl = await Crawl([site.url], Collector, **with_files(tmp_path), **DEFER)
    assert (crawl.stats["finish_reason"], crawl.stats["robots_rfc/blocked/unreachable"]) == ("finished", 1)
    assert len(logged(caplog, "ERROR")) == 1


@crawls
async def test_under_another_queue_a_full_hold_ends_the_run_and_loses_nothing(serve, tmp_path, caplog):
    dead = serve(503)
    settings = {"JOBDIR": str(tmp_path), "ROBOTS_RFC_MAX_HELD": 5, "CONCURRENT_REQUESTS": 2, **DEFER, **HOLDING}
    assert (await Crawl(dead.numbered(30), **settings)).stats["finish_reason"] == "robots_deferred"
    assert "RobotsPriorityQueue" in caplog.text
    dead.routes[ROBOTS] = ""
    assert (await Crawl(**settings)).fetched == sorted(dead.numbered(30))


@crawls
async def test_a_stop_keeps_its_own_reason(serve, tmp_path):
    dead = serve(503)
    other = serve(404, {"/": once(lambda: crawl.crawler.engine._slot.closing, "")})
    crawl = Crawl([dead.url, f"{other.url}/"], JOBDIR=str(tmp_path), **DEFER)
    await until(lambda: other.pages and crawl.stats.get("robots_rfc/deferred"))
    crawl.crawler.engine.crawl(Request(f"{dead.url}/late"))
    assert (await crawl.stop()).stats["finish_reason"] == "shutdown"


@pytest.mark.parametrize("command", [("shell", "-c", "1"), ("fetch",), ("robots", "check")])
def test_trying_a_url_defers_nothing(serve, tmp_path, command):
    dead = serve(503)
    write_project(tmp_path, {"ADDONS": {"scrapy_robots_rfc.Addon": 100}, **QUIET, **DEFER})
    done = scrapy(*command, dead.url, cwd=tmp_path)
    assert ("unreachable" in done.stdout + done.stderr, "are deferred" in done.stderr, dead.pages) == (True, False, [])
