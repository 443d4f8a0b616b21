"""When an outage is given up, and what then becomes of its requests."""

import asyncio

import pytest
from scrapy import Request, signals
from scrapy.exceptions import DontCloseSpider
from scrapy.spiders import SitemapSpider
from scrapy.utils.defer import deferred_from_coro

from ..support.crawling import (
    HOLDING,
    NO_WAIT,
    QUIET,
    RUNTIMES,
    Component,
    Crawl,
    crawls,
    logged,
    scrapy,
    sleep,
    until,
    write_project,
)
from ..support.middlewares import beside
from ..support.sites import PRIVATE, ROBOTS, hang, hang_up, in_turn, links, once, reply
from ..support.spider import Follower
from ..throttle.test_pacing import Collector
from .test_queue import WITHOUT_US, Lazy, queued_job
from .test_stopping import with_files

either_policy = pytest.mark.parametrize(
    "policy", [{}, {"ROBOTS_RFC_UNREACHABLE": "defer"}], ids=["wait", "defer"]
)


@either_policy
@crawls
async def test_the_requests_of_an_unreachable_site_wait_in_the_job_for_the_next_run(
    serve, tmp_path, policy, caplog
):
    dead, healthy = serve(503), serve()
    settings = {**NO_WAIT, "JOBDIR": str(tmp_path), **policy}
    first = await Crawl(
        [*dead.numbered(300), f"{dead.url}/private", *healthy.numbered(20)], **settings
    )
    assert (first.stats["finish_reason"], first.stats["robots_rfc/deferred"]) == (
        "robots_deferred",
        1,
    )
    assert (first.errors, dead.pages, len(healthy.pages), logged(caplog, "ERROR")) == (
        [],
        [],
        20,
        [],
    )
    assert logged(caplog, "INFO")[-1].endswith(
        "Kept for the next run, since their sites are in trouble: 301 requests"
    )
    assert (await Crawl(**settings)).stats["finish_reason"] == "robots_deferred"
    dead.routes[ROBOTS] = PRIVATE
    last = await Crawl(**settings)
    assert sorted(dead.url + path for path in dead.pages) == sorted(dead.numbered(300))
    assert (last.stats["finish_reason"], last.reasons) == ("finished", ["rule"])


@pytest.mark.parametrize("reactor", RUNTIMES)
def test_the_crawl_closes_only_after_the_hold_timeout(serve, launch, tmp_path, reactor):
    dead = serve(503)
    settings = {
        **NO_WAIT,
        "ROBOTS_RFC_HOLD_TIMEOUT": 1,
        "JOBDIR": tmp_path / "job",
        **RUNTIMES[reactor],
    }
    result = launch(dead.numbered(30), **settings).result()
    assert (result["reason"], result["failures"]) == ("robots_deferred", [])
    assert dead.log[-1].time - dead.log[0].time >= 1


@either_policy
@crawls
async def test_without_a_job_they_fail_at_the_end(serve, policy, caplog):
    dead = serve(503)
    other = serve(
        404, {"/": once(lambda: crawl.stats.get("robots_rfc/deferred"), links("/last"))}
    )
    other.routes["/last"] = lambda handler: (
        early.extend(crawl.errors),
        other.routes["/"](handler),
    )
    early, crawl = [], Crawl([*dead.numbered(40), f"{other.url}/"], **NO_WAIT, **policy)
    await crawl
    assert (early, crawl.reasons, crawl.stats["finish_reason"]) == (
        [],
        ["unreachable"] * 40,
        "finished",
    )
    (error,) = logged(caplog, "ERROR")
    assert dead.url in error


@crawls
async def test_a_request_that_the_job_cannot_keep_fails_and_the_others_are_kept(
    serve, tmp_path
):
    dead = serve(503)
    odd = {"url": f"{dead.url}/odd", "meta": {"f": lambda: 1}}
    crawl = await Crawl([odd, *dead.numbered(20)], JOBDIR=str(tmp_path), **NO_WAIT)
    assert [failure.request.url for failure in crawl.spider.failures] == [odd["url"]]
    dead.routes[ROBOTS] = ""
    assert (await Crawl(JOBDIR=str(tmp_path))).fetched == sorted(dead.numbered(20))


@crawls
async def test_a_site_is_tried_again_while_there_is_other_work(serve):
    shaky = serve(in_turn(503, 503, 503, PRIVATE))
    other = serve(404, {"/": once(lambda: len(shaky.pages) == 30, "")})
    crawl = await Crawl(
        [*shaky.numbered(30), f"{shaky.url}/private", f"{other.url}/"], **NO_WAIT
    )
    assert (shaky.fetches, len(shaky.pages), crawl.reasons) == (4, 30, ["rule"])
    assert (crawl.stats["finish_reason"], crawl.stats["robots_rfc/deferred"]) == (
        "finished",
        0,
    )
    assert shaky.log[1].time - shaky.log[0].time >= 0.5


@crawls
async def test_a_try_that_hangs_keeps_no_crawl_open(serve, tmp_path):
    dead = serve(in_turn(503, hang))
    other = serve(404, {"/": once(lambda: dead.fetches == 2, "")})
    settings = {"JOBDIR": str(tmp_path), "ROBOTS_RFC_TIMEOUT": 3600, **NO_WAIT}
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
            self.crawler.engine.crawl(self.request(self.batches.pop(0)))
            if self.responses:
                raise DontCloseSpider


@pytest.mark.parametrize("job", [False, True])
@crawls
async def test_a_spider_that_finds_its_work_when_idle_goes_on(serve, tmp_path, job):
    dead, site = serve(503), serve()
    jobdir = {"JOBDIR": str(tmp_path)} if job else {}
    crawl = await Crawl(
        (), FeedsWhenIdle, batches=[dead.url, *site.numbered(3)], **NO_WAIT, **jobdir
    )
    assert (len(site.pages), crawl.reasons) == (3, [] if job else ["unreachable"])


@crawls
async def test_deferred_start_requests_do_not_keep_a_lazy_start_waiting(serve):
    dead, site = serve(503), serve()
    crawl = await Crawl(
        [*dead.numbered(40), site.url], Lazy, ROBOTS_RFC_MAX_HELD=20, **NO_WAIT
    )
    assert (site.pages, crawl.reasons) == (["/"], ["unreachable"] * 40)


@crawls
async def test_in_a_job_of_scrapys_queue_a_hosts_other_origin_is_not_deferred_with_it(
    serve, tmp_path
):
    dead = serve(503)
    healthy = serve(host=dead.host)
    await queued_job(
        healthy.numbered(5) + dead.numbered(30), JOBDIR=str(tmp_path), **WITHOUT_US
    )
    crawl = await Crawl(JOBDIR=str(tmp_path), **NO_WAIT)
    assert (len(healthy.pages), crawl.stats["finish_reason"]) == (5, "robots_deferred")
    dead.routes[ROBOTS] = ""
    assert (await Crawl(JOBDIR=str(tmp_path))).fetched == sorted(dead.numbered(30))


@crawls
async def test_a_site_that_answers_by_another_route_is_deferred_no_longer(serve):
    dead, proxy = serve(503), serve()
    other = serve(404, {"/": once(lambda: len(dead.pages) == 20, "")})
    crawl = Crawl([*dead.numbered(20), f"{other.url}/"], **NO_WAIT)
    await until(lambda: crawl.stats.get("robots_rfc/deferred"))
    await deferred_from_coro(
        crawl.crawler.engine.download_async(
            Request(dead.url, meta={"proxy": proxy.url})
        )
    )
    assert ((await crawl).stats["finish_reason"], len(proxy.log), len(dead.pages)) == (
        "finished",
        2,
        20,
    )


@crawls
async def test_a_download_of_media_counts_as_other_work(serve, tmp_path):
    shaky = serve(once(lambda: "/a.pdf" in site.paths, in_turn(503, 503, 503, PRIVATE)))
    routes = {"/": links("/a.pdf"), "/a.pdf": once(lambda: shaky.pages, "")}
    site = serve(404, routes)
    await Crawl([site.url, shaky.url], Collector, **with_files(tmp_path), **NO_WAIT)
    assert (shaky.fetches, shaky.pages) == (4, ["/"])


@crawls
async def test_media_cannot_be_deferred_and_fail(serve, tmp_path, caplog):
    dead = serve(503)
    site = serve(404, {"/": links(f"{dead.url}/a.pdf")})
    crawl = await Crawl([site.url], Collector, **with_files(tmp_path), **NO_WAIT)
    assert (
        crawl.stats["finish_reason"],
        crawl.stats["robots_rfc/blocked/unreachable"],
    ) == ("finished", 1)
    assert len(logged(caplog, "ERROR")) == 1


@either_policy
@crawls
async def test_under_another_queue_they_fail_when_the_time_is_up(
    serve, tmp_path, policy
):
    down = serve(503)
    other = serve(404, {"/": once(lambda: len(crawl.errors) == 30, "")})
    crawl = Crawl(
        [*down.numbered(30), f"{other.url}/"],
        JOBDIR=str(tmp_path),
        **NO_WAIT,
        **HOLDING,
        **policy,
    )
    await crawl
    assert (down.pages, crawl.reasons, crawl.stats["finish_reason"]) == (
        [],
        ["unreachable"] * 30,
        "finished",
    )


@crawls
async def test_a_stop_keeps_its_own_reason(serve, tmp_path):
    dead = serve(503)
    other = serve(404, {"/": once(lambda: crawl.crawler.engine._slot.closing, "")})
    crawl = Crawl([dead.url, f"{other.url}/"], JOBDIR=str(tmp_path), **NO_WAIT)
    await until(lambda: other.pages and crawl.stats.get("robots_rfc/deferred"))
    crawl.crawler.engine.crawl(Request(f"{dead.url}/late"))
    assert (await crawl.stop()).stats["finish_reason"] == "shutdown"


@pytest.mark.parametrize(
    "command", [("shell", "-c", "1"), ("fetch",), ("robots", "check")]
)
def test_trying_a_url_defers_nothing(serve, tmp_path, command):
    dead = serve(503)
    write_project(
        tmp_path, {"ADDONS": {"scrapy_robots_rfc.Addon": 100}, **QUIET, **NO_WAIT}
    )
    done = scrapy(*command, dead.url, cwd=tmp_path)
    assert (
        "unreachable" in done.stdout + done.stderr,
        "wait for it" in done.stderr,
        dead.pages,
    ) == (True, False, [])


@crawls
async def test_defer_keeps_the_requests_of_a_dead_site_too(serve, tmp_path):
    dead, settings = (
        serve(hang_up),
        {"JOBDIR": str(tmp_path), "ROBOTS_RFC_UNREACHABLE": "defer", **NO_WAIT},
    )
    assert (await Crawl(dead.numbered(20), **settings)).stats[
        "finish_reason"
    ] == "robots_deferred"
    dead.routes[ROBOTS] = ""
    assert (await Crawl(**settings)).fetched == sorted(dead.numbered(20))


class InBatches(Follower):
    """It gives the next batch only when each request of the last has ended."""

    async def start(self):
        given = 0
        for batch in self.requests:
            for url in batch:
                given += 1
                yield self.request(url)
            while len(self.responses) + len(self.failures) < given:
                await asyncio.sleep(0.01)


@either_policy
@pytest.mark.parametrize("job", [False, True])
@crawls
async def test_a_start_that_waits_for_each_batch_ends(serve, tmp_path, job, policy):
    down, site = serve(503), serve()
    batches = [[*down.numbered(12, f"/{n}"), f"{site.url}/{n}"] for n in range(3)]
    crawl = await Crawl(
        batches, InBatches, JOBDIR=str(tmp_path) if job else None, **NO_WAIT, **policy
    )
    assert (len(site.pages), crawl.reasons, crawl.stats["finish_reason"]) == (
        3,
        ["unreachable"] * 36,
        "finished",
    )


class Trickles(Follower):
    async def start(self):
        for url in self.requests:
            yield self.request(url)
            await asyncio.sleep(0.1)


@crawls
async def test_a_start_that_is_still_giving_requests_takes_none_out_of_the_job(
    serve, tmp_path
):
    crawl = await Crawl(
        serve(503).numbered(25), Trickles, JOBDIR=str(tmp_path), **NO_WAIT
    )
    assert (crawl.errors, crawl.stats["robots_rfc/kept"]) == ([], 25)


class AwaitsAnother(Follower):
    async def parse(self, response):
        self.crawler.engine.crawl(self.request(self.other))
        while not self.failures:
            await asyncio.sleep(0.01)


@crawls
async def test_a_callback_that_waits_for_a_request_of_the_site_ends(serve, monkeypatch):
    monkeypatch.setattr("scrapy_robots_rfc.scheduler.outages.DEAD_TIME", 1)
    crawl = await Crawl([serve().url], AwaitsAnother, other=serve(503).url, **NO_WAIT)
    assert crawl.reasons == ["unreachable"]


@either_policy
@crawls
async def test_a_stop_without_a_job_fails_what_is_past_its_time_and_counts_the_rest(
    serve, caplog, policy
):
    down = serve(503)
    slow = serve("User-agent: *\nCrawl-delay: 200")
    scheduled = set()

    def note(request):
        scheduled.add(request.url)

    crawl = Crawl(
        down.numbered(250) + slow.numbered(7),
        before=lambda crawler: crawler.signals.connect(note, signals.request_scheduled),
        **NO_WAIT,
        **policy,
    )
    await until(lambda: len(scheduled) == 257 and "robots_rfc/deferred" in crawl.stats)
    await crawl.stop()
    assert sorted(failure.request.url for failure in crawl.spider.failures) == sorted(
        down.numbered(250)
    )
    assert (crawl.reasons, len(logged(caplog, "ERROR")), down.pages) == (
        ["unreachable"] * 250,
        1,
        [],
    )
    assert logged(caplog, "INFO")[-1] == (
        "robots.txt blocked 0 requests. "
        "Failed, since their sites were unreachable: 250 requests. "
        "Still queued at the stop, and not kept: 7 requests"
    )


@pytest.mark.parametrize("queue", [{}, HOLDING])
@crawls
async def test_a_stop_before_the_time_is_up_counts_the_requests(serve, queue):
    crawl = Crawl(serve(503).numbered(30), **queue)
    await until(
        lambda: (
            crawl.stats.get("robots_rfc/deferred")
            and crawl.stats["scheduler/enqueued"] >= 30
        )
    )
    await crawl.stop()
    assert (crawl.errors, crawl.stats["robots_rfc/unsent"]) == ([], 30)


@crawls
async def test_nothing_is_given_up_while_the_engine_is_paused(serve):
    site = serve(503)
    other = serve(404, {"/": once(lambda: crawl.crawler.engine.paused, "")})
    crawl = Crawl([*site.numbered(5), f"{other.url}/"], **NO_WAIT)
    await until(lambda: other.pages and crawl.stats.get("robots_rfc/deferred"))
    crawl.crawler.engine.pause()
    await sleep(1)
    site.routes[ROBOTS] = ""
    crawl.crawler.engine.unpause()
    assert ((await crawl).errors, len(site.pages)) == ([], 5)


class FromRobotsTxt(SitemapSpider):
    name = "from-robots-txt"

    def parse(self, response):
        pass


@crawls
async def test_a_spiders_own_request_for_robots_txt_is_kept_like_any_other(
    serve, tmp_path
):
    site = serve(503)
    site.routes["/map.xml"] = reply(
        f"<urlset><url><loc>{site.url}/a</loc></url></urlset>", Content_Type="text/xml"
    )
    settings = {"spider": FromRobotsTxt, "JOBDIR": str(tmp_path), **NO_WAIT}
    for urls in (site.urls(ROBOTS), [], [], []):
        crawl = await Crawl(sitemap_urls=urls, **settings)
        assert (crawl.stats["finish_reason"], crawl.stats["robots_rfc/kept"]) == (
            "robots_deferred",
            1,
        )
    site.routes[ROBOTS] = f"Sitemap: {site.url}/map.xml"
    await Crawl(sitemap_urls=[], **settings)
    assert site.pages == ["/map.xml", "/a"]


@crawls
async def test_such_a_request_keeps_to_retry_after(serve):
    site = serve(reply(status=503, Retry_After=3600))
    crawl = await Crawl(site.urls(ROBOTS))
    assert (site.paths, crawl.reasons) == ([ROBOTS], ["unreachable"])


class Dawdles(Component):
    async def process_response(self, request, response):
        self.crawler.stats.inc_value("dawdled")
        await asyncio.sleep(1.5)
        return response


@crawls
async def test_a_retry_after_that_arrives_just_before_a_stop_binds_the_next_run(
    serve, tmp_path
):
    site = serve(in_turn(reply(status=503, Retry_After=3), 404))
    first = Crawl(site.urls("/a"), JOBDIR=str(tmp_path), **beside(Dawdles))
    await until(lambda: first.stats.get("dawdled"))
    await first.stop()
    await Crawl(JOBDIR=str(tmp_path))
    assert (site.paths, site.log[1].time - site.log[0].time >= 3) == (
        [ROBOTS, ROBOTS, "/a"],
        True,
    )
