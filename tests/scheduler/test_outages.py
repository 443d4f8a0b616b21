"""Dead sites and sites in an outage, on default settings but for shorter waits."""

import json
import pickle
from itertools import pairwise

import pytest
from scrapy import signals
from scrapy.exceptions import IgnoreRequest

from scrapy_robots_rfc import RobotsUnreachable

from ..support.crawling import (
    BUILT_IN,
    HOLDING,
    NO_WAIT,
    RUNTIMES,
    Component,
    Crawl,
    crawls,
    logged,
    sleep,
    until,
)
from ..support.middlewares import beside
from ..support.redis_server import free_port
from ..support.sites import (
    PRIVATE,
    ROBOTS,
    for_a_while,
    hang,
    hang_up,
    in_turn,
    links,
    once,
    redirect,
    reply,
    slowly,
)
from .test_queue import queued_job

BRIEFLY = {"ROBOTS_RFC_HOLD_TIMEOUT": 0.3}


@pytest.fixture
def dead_at_once(monkeypatch):
    """Only dead sites get less time, so a site that is taken for one loses pages."""
    monkeypatch.setattr("scrapy_robots_rfc.crawl.trouble.DEAD_TIME", 0.2)


@pytest.mark.parametrize("job", [False, True])
@pytest.mark.parametrize("outage", [503, 429, 500])
@crawls
async def test_an_outage_that_outlasts_the_time_of_a_dead_site_loses_no_page(
    serve, tmp_path, dead_at_once, outage, job
):
    site = serve(for_a_while(2, outage, PRIVATE))
    crawl = await Crawl(
        [*site.numbered(30), f"{site.url}/private"],
        JOBDIR=str(tmp_path) if job else None,
    )
    assert sorted(site.url + path for path in site.pages) == sorted(site.numbered(30))
    assert (crawl.reasons, crawl.stats["finish_reason"]) == (["rule"], "finished")
    gaps = [
        later.time - earlier.time
        for earlier, later in pairwise(site.log[: site.fetches])
    ]
    assert all(gap >= least for gap, least in zip(gaps, (0.5, 1, 2), strict=False))


@crawls
async def test_robots_txt_gets_as_long_as_a_page_does(serve, monkeypatch):
    monkeypatch.setattr("scrapy_robots_rfc.robotstxt.connections.SILENT_FETCH", 0.25)
    slow, too_slow = serve(slowly(1.5, PRIVATE)), serve(hang)
    timeouts = []

    def note(request):
        timeouts.append(request.meta["download_timeout"])

    watch = {
        "before": lambda crawler: crawler.signals.connect(
            note, signals.request_reached_downloader
        )
    }
    await Crawl(slow.urls("/a", "/private"), **watch, **NO_WAIT)
    assert (slow.paths, timeouts) == ([ROBOTS, "/a"], [180, 180])
    crawl = await Crawl([too_slow.url], DOWNLOAD_TIMEOUT=0.7, **NO_WAIT)
    assert (too_slow.pages, "0.7 seconds" in str(crawl.errors[0])) == ([], True)


@crawls
async def test_a_site_that_is_back_late_while_others_are_crawled_loses_no_page(
    serve,
):
    site = serve(for_a_while(2, 503, PRIVATE))
    other = serve(404, {"/": once(lambda: len(site.pages) == 30, "")})
    crawl = await Crawl([*site.numbered(30), f"{other.url}/"], **BRIEFLY)
    assert (len(set(site.pages)), crawl.errors) == (30, [])


@crawls
async def test_a_site_that_is_back_just_as_the_other_work_ends_gets_a_last_try(serve):
    def mend(handler):
        site.routes[ROBOTS] = ""
        reply()(handler)

    site = serve(503)
    other = serve(404, {"/": once(lambda: site.fetches == 4, slowly(0.5, mend))})
    crawl = await Crawl([*site.numbered(5), f"{other.url}/"], **NO_WAIT)
    assert (site.fetches, len(site.pages), crawl.errors) == (5, 5, [])


@pytest.mark.parametrize(
    "death", ["refused", "no such name", "not TLS", "hangs up", "silent"]
)
@crawls
async def test_a_dead_sites_requests_fail_as_under_the_built_in(
    serve, names, tmp_path, death, caplog
):
    site = serve(route := hang if death == "silent" else hang_up, {"/a": route})
    url = {
        "refused": f"http://127.0.0.1:{free_port()}",
        "no such name": "http://nowhere.test",
        "not TLS": f"https://site.example:{site.port}",
    }.get(death, site.url)
    settings = {
        "DOWNLOAD_TIMEOUT": 0.5 if death == "silent" else 60,
        "RETRY_TIMES": 1,
    }
    ours = await Crawl([f"{url}/a"], JOBDIR=str(tmp_path), **BRIEFLY, **settings)
    assert (
        site.pages,
        ours.stats["finish_reason"],
        ours.stats["robots_rfc/blocked/unreachable"],
    ) == (
        [],
        "finished",
        1,
    )
    assert not {"robotstxt/forbidden", "retry/count"} & ours.stats.keys()
    assert (
        "Forbidden" in caplog.text,
        "dont_retry" in ours.spider.failures[0].request.meta,
    ) == (False, False)
    theirs = await Crawl(
        [f"{url}/a"],
        DOWNLOADER_MIDDLEWARES={BUILT_IN: 100},
        ROBOTSTXT_OBEY=True,
        **settings,
    )
    assert list(map(type, ours.errors)) == list(map(type, theirs.errors))


@crawls
async def test_a_dead_site_is_not_tried_in_the_background(serve):
    dead, done = serve(hang_up), []
    other = serve(404, {"/": once(lambda: done, "")})
    crawl = Crawl([*dead.numbered(20), f"{other.url}/"], **BRIEFLY)
    await until(lambda: len(crawl.errors) == 20)
    tries = dead.fetches
    await sleep(1.5)
    done.append(True)
    assert ((await crawl).reasons, dead.fetches) == (["dead"] * 20, tries)


@crawls
async def test_an_outage_is_no_refusal(serve, tmp_path, caplog):
    site, idle = serve(503), []

    def note_idle(spider):
        idle.append(len(spider.failures))

    watch = {
        "before": lambda crawler: crawler.signals.connect(
            note_idle, signals.spider_idle
        )
    }
    crawl = await Crawl(
        site.numbered(30), ROBOTS_RFC_REPORT=tmp_path / "r.jsonl", **watch, **BRIEFLY
    )
    assert (site.pages, idle, crawl.stats["finish_reason"]) == ([], [30], "finished")
    assert ({type(error) for error in crawl.errors}, crawl.reasons) == (
        {RobotsUnreachable},
        ["unreachable"] * 30,
    )
    assert not issubclass(RobotsUnreachable, IgnoreRequest)
    assert str(pickle.loads(pickle.dumps(crawl.errors[0]))) == str(crawl.errors[0])
    assert (
        crawl.stats["robots_rfc/blocked/unreachable"],
        "robotstxt/forbidden" in crawl.stats,
    ) == (30, False)
    assert ("forbidden" in caplog.text.lower(), len(logged(caplog, "ERROR"))) == (
        False,
        1,
    )
    assert [json.loads(row)["reason"] for row in (tmp_path / "r.jsonl").open()] == [
        "unreachable"
    ] * 30


@pytest.mark.parametrize(
    "evidence",
    ["an earlier run", "an exempt page", "a redirect of robots.txt", "a link"],
)
@crawls
async def test_a_site_that_has_answered_is_not_dead(serve, tmp_path, evidence):
    site, job = serve(hang_up, {"/": links("/a")}), {"JOBDIR": str(tmp_path), **NO_WAIT}
    requests = site.urls("/a")
    if evidence == "an earlier run":
        site.routes[ROBOTS] = 503
        await Crawl(requests, **job)
        site.routes[ROBOTS], requests = hang_up, []
    elif evidence == "an exempt page":
        requests = [{"url": f"{site.url}/", "meta": {"dont_obey_robotstxt": True}}]
    elif evidence == "a link":
        await queued_job(
            [
                {
                    "url": f"{site.url}/a",
                    "headers": {"Referer": site.url},
                    "meta": {"depth": 1},
                }
            ],
            **job,
        )
        requests = []
    else:
        site.routes[ROBOTS] = redirect(f"http://127.0.0.1:{free_port()}/")
    crawl = await Crawl(requests, **job)
    assert (crawl.errors, crawl.stats["finish_reason"], "/a" in site.pages) == (
        [],
        "robots_deferred",
        False,
    )
    site.routes[ROBOTS] = ""
    await Crawl(**job)
    assert site.pages[-1] == "/a"


@crawls
async def test_a_retry_after_extends_the_time_once(serve):
    back, never = (
        serve(in_turn(reply(status=503, Retry_After=2), "")),
        serve(reply(status=503, Retry_After=1)),
    )
    await Crawl([back.url], **BRIEFLY)
    crawl = await Crawl([never.url], **BRIEFLY)
    assert (back.pages, back.log[1].time - back.log[0].time >= 2) == (["/"], True)
    assert (never.paths, crawl.reasons) == ([ROBOTS] * 2, ["unreachable"])


@crawls
async def test_a_retry_after_of_over_five_minutes_ends_the_time_at_once(serve):
    site = serve(reply(status=503, Retry_After=301))
    assert ((await Crawl(site.numbered(20))).reasons, site.paths) == (
        ["unreachable"] * 20,
        [ROBOTS],
    )


@crawls
async def test_neither_an_eviction_nor_a_resume_brings_a_try_forward(serve, tmp_path):
    site, others = (
        serve(in_turn(reply(status=503, Retry_After=3), "")),
        [serve(), serve()],
    )
    others[0].routes["/"] = once(lambda: logged_outage(), links(others[1].url))
    others[1].routes["/"] = links(f"{site.url}/late")

    def logged_outage():
        return first.stats.get("robots_rfc/deferred")

    first = Crawl(
        [site.url, f"{others[0].url}/"], JOBDIR=str(tmp_path), ROBOTS_RFC_CACHE_SIZE=1
    )
    await until(lambda: first.dequeued >= 4)
    await sleep(0.2)
    await first.stop()
    await Crawl(JOBDIR=str(tmp_path))
    assert (sorted(site.pages), site.log[1].time - site.log[0].time >= 3) == (
        ["/", "/late"],
        True,
    )


@pytest.mark.slow
@crawls
async def test_an_outage_that_nobody_has_waited_for_in_a_long_while_begins_anew(
    serve, monkeypatch
):
    monkeypatch.setattr("scrapy_robots_rfc.crawl.trouble.OUTAGE_TIME", 3)
    monkeypatch.setattr("scrapy_robots_rfc.crawl.trouble.RETRY_DEAD_AFTER", 0.1)

    def link_to_site(handler):
        site.routes[ROBOTS] = in_turn(503, "")
        reply(links(f"{site.url}/later"))(handler)

    site = serve(503)
    other = serve(404, {"/": once(lambda: crawl.errors, slowly(4, link_to_site))})
    crawl = Crawl([site.url, f"{other.url}/"], ROBOTS_RFC_UNREACHABLE="deny")
    await crawl
    assert site.pages == ["/later"]


@crawls
async def test_our_tries_count_as_at_most_one_page(serve):
    site = serve(in_turn(503, 503, redirect("/rules")), {"/rules": PRIVATE})
    crawl = await Crawl(site.numbered(2), CLOSESPIDER_PAGECOUNT=3)
    assert (
        len(crawl.fetched),
        site.fetches,
        crawl.stats["response_received_count"] <= 3,
    ) == (2, 3, True)
    plain = await Crawl([serve(PRIVATE).url])
    assert plain.stats["response_received_count"] == 2


@pytest.mark.parametrize("policy", ["wait", "defer"])
@pytest.mark.parametrize("reactor", RUNTIMES)
@pytest.mark.slow
def test_hosts_that_never_answer_make_way_for_healthy_ones(
    serve, launch, policy, reactor
):
    """They are more than the fetches that may be under way, and never time out."""
    silent, healthy = serve(hang), serve()
    count = 40 if reactor == "NoneType" else 150
    requests = [
        {"url": f"http://silent{n}.test/", "meta": {"proxy": silent.url}}
        for n in range(count)
    ]
    requests += [
        {"url": f"http://well{n}.test/", "meta": {"proxy": healthy.url}}
        for n in range(30)
    ]
    settings = {
        "ADDONS": {"tests.support.hurry.Addon": 1},
        "ROBOTS_RFC_UNREACHABLE": policy,
        **RUNTIMES[reactor],
    }
    crawl = launch(
        requests, ROBOTS_RFC_HOLD_TIMEOUT=3600, DOWNLOAD_TIMEOUT=3600, **settings
    )
    crawl.block_until(
        lambda: sum(not path.endswith(ROBOTS) for path in healthy.paths) >= 30
    )
    assert all(path.endswith(ROBOTS) for path in silent.paths)


@pytest.mark.parametrize("queue", [{}, HOLDING])
@crawls
async def test_silent_hosts_make_way_only_once_they_keep_another_site_in_the_scheduler(
    serve, monkeypatch, queue
):
    monkeypatch.setattr("scrapy_robots_rfc.crawl.context.MAX_SLOW_FETCHES", 1)
    monkeypatch.setattr("scrapy_robots_rfc.robotstxt.connections.SILENT_FETCH", 0.25)
    silent, healthy = [serve(hang) for _ in range(4)], serve()
    crawl = Crawl([site.url for site in silent[:2]], CONCURRENT_REQUESTS=3, **queue)
    await until(lambda: all(site.fetches for site in silent[:2]))
    await sleep(1.5)
    assert [site.fetches for site in silent] == [1, 1, 0, 0]
    for site in (*silent[2:], healthy):
        crawl.crawler.engine.crawl(crawl.spider.request(site.url))
        await until(lambda site=site: site.fetches)
    await until(lambda: healthy.pages)
    await crawl.stop()
    assert [site.pages for site in silent] == [[]] * 4


@pytest.mark.parametrize("queue", [{}, HOLDING])
@crawls
async def test_a_busy_crawl_skips_the_early_tries(serve, monkeypatch, queue):
    monkeypatch.setattr("scrapy_robots_rfc.robotstxt.connections.BUSY", 20)
    monkeypatch.setattr("scrapy_robots_rfc.crawl.trouble.EARLY_PAUSE", 2)
    healthy = serve(
        404, {f"/page/{n}": once(lambda: down.fetches > 1, "") for n in range(60)}
    )
    down = serve(
        in_turn(
            once(lambda: healthy.pages and crawl.stats["scheduler/enqueued"] > 60, 503),
            PRIVATE,
        )
    )
    crawl = Crawl(
        [{"url": down.url, "priority": 1}, *healthy.numbered(60)],
        CONCURRENT_REQUESTS=4,
        **queue,
    )
    await crawl
    assert (down.paths, len(healthy.pages)) == ([ROBOTS, ROBOTS, "/"], 60)
    assert down.log[1].time - down.log[0].time >= 2


@crawls
async def test_a_first_fetch_goes_before_the_retries_of_silent_hosts(
    serve, monkeypatch
):
    monkeypatch.setattr("scrapy_robots_rfc.crawl.context.MAX_SLOW_FETCHES", 1)
    monkeypatch.setattr("scrapy_robots_rfc.robotstxt.connections.SILENT_RETRY", 0.25)
    silent, healthy = [serve(in_turn(503, hang)) for _ in range(3)], serve()
    crawl = Crawl([site.url for site in silent], CONCURRENT_REQUESTS=1)
    await until(lambda: any(site.fetches == 2 for site in silent))
    crawl.crawler.engine.crawl(crawl.spider.request(healthy.url))
    await until(lambda: healthy.pages)
    await crawl.stop()
    assert [site.pages for site in silent] == [[]] * 3


@crawls
async def test_under_another_queue_a_backlog_past_the_limit_keeps_no_healthy_site_back(
    serve, tmp_path
):
    down, healthy = serve(503), serve()
    requests = [
        {"url": url, "priority": 1} for url in down.numbered(130)
    ] + healthy.numbered(20)
    settings = {
        "SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.ScrapyPriorityQueue",
        "JOBDIR": str(tmp_path),
    }
    crawl = await Crawl(
        requests, ROBOTS_RFC_MAX_HELD=100, ROBOTS_RFC_HOLD_TIMEOUT=1, **settings
    )
    assert (len(healthy.pages), crawl.reasons, crawl.stats["finish_reason"]) == (
        20,
        ["unreachable"] * 130,
        "finished",
    )


class Lends(Component):
    """Lends each request a session, and takes it back however the request ends."""

    def process_request(self, request):
        self.crawler.stats.inc_value("lent")
        request.meta["_lent"] = True

    def process_response(self, request, response):
        self.process_exception(request, None)
        return response

    def process_exception(self, request, exception):
        if request.meta.pop("_lent", False):
            self.crawler.stats.inc_value("lent", -1)


@crawls
async def test_a_middleware_ahead_of_ours_hears_of_each_request_that_goes_back(serve):
    site = serve(in_turn(503, 503, ""))
    other = serve(404, {"/": once(lambda: len(site.pages) == 20, "")})
    crawl = await Crawl(
        [*site.numbered(20), f"{other.url}/"], **beside(Lends, 90), **NO_WAIT
    )
    assert (len(crawl.fetched), crawl.dequeued > 21, crawl.stats["lent"]) == (
        21,
        True,
        0,
    )
