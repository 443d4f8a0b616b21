"""Outages, and other sites going on while one makes its requests wait."""

import threading
import time
from itertools import pairwise

import pytest
from scrapy import signals

from scrapy_robots_rfc.robotstxt.pending import WAKE_AT_ONCE

from ..support.crawling import AT_ONCE, HOLDING, Crawl, crawls, logged, sleep, until
from ..support.sites import (
    PRIVATE,
    ROBOTS,
    delayed,
    hang,
    in_turn,
    links,
    once,
    redirect,
    reply,
    slowly,
)


def costly_to_check(rules):
    lines = "".join(f"Allow:/{'*a' * 200}*z*{n:x}*a\n" for n in range(rules))
    return f"User-agent: *\nDisallow: /\n{lines}"


def chain_site(serve, length=20):
    return serve(404, {f"/{n}": links(f"/{n + 1}") for n in range(length - 1)})


@crawls
async def test_requests_are_held_through_an_outage_and_each_is_judged_once(
    serve, caplog
):
    site = serve(in_turn(503, 500, PRIVATE))
    crawl = await Crawl(site.numbered(60) + site.numbered(5, "/private"))
    assert site.paths[:3] == [ROBOTS] * 3
    assert (
        sorted(site.url + path for path in site.pages)
        == sorted(site.numbered(60))
        == crawl.fetched
    )
    assert crawl.reasons == ["rule"] * 5
    first, second = (
        later.time - earlier.time for earlier, later in pairwise(site.log[:3])
    )
    assert (first >= 0.5, second >= 1) == (True, True)
    assert len(logged(caplog, "WARNING")) == 1


@crawls
async def test_a_held_request_keeps_its_filters(serve):
    other = serve()
    routes = {
        f"/page/{n}": redirect("/same" if n % 2 else other.url) for n in range(60)
    }
    site = serve(in_turn(503, ""), routes)
    await Crawl(site.numbered(60), allowed_domains=[site.host], CONCURRENT_REQUESTS=2)
    assert (len(site.pages), site.pages.count("/same"), other.log) == (61, 1, [])


@crawls
async def test_retry_after_is_honoured(serve):
    site = serve(in_turn(reply(status=429, Retry_After=2), ""))
    await Crawl([site.url])
    assert site.paths == [ROBOTS, ROBOTS, "/"]
    assert site.log[1].time - site.log[0].time >= 2


@crawls
async def test_a_retry_after_past_the_hold_time_keeps_no_crawl_open(serve):
    site = serve(reply(status=503, Retry_After=3600))
    crawl = await Crawl([site.url], ROBOTS_RFC_HOLD_TIMEOUT=0.3)
    assert (site.paths, crawl.reasons) == ([ROBOTS], ["unreachable"])


@crawls
async def test_a_site_that_is_back_by_the_end_of_the_hold_loses_nothing(serve):
    site = serve(in_turn(503, ""))
    await Crawl([site.url], ROBOTS_RFC_HOLD_TIMEOUT=0.2)
    assert site.pages == ["/"]


@crawls
async def test_a_stall_of_the_reactor_does_not_use_up_the_hold(serve, caplog):
    site = serve(in_turn(503, 503, ""))
    crawl = Crawl([site.url], ROBOTS_RFC_HOLD_TIMEOUT=3)
    await until(lambda: logged(caplog, "WARNING"))
    time.sleep(3.5)  # as when Scrapy queues a hundred thousand start requests
    assert ((await crawl).errors, site.pages) == ([], ["/"])


@pytest.mark.parametrize("policy", ["deny", "allow"])
@crawls
async def test_after_the_hold_requests_are_decided_and_later_ones_at_once(
    serve, policy
):
    dead = serve(503)
    other = serve(
        404, {"/": once(lambda: dead.pages or crawl.errors, links(f"{dead.url}/later"))}
    )
    crawl = Crawl(
        [*dead.numbered(3), other.url],
        ROBOTS_RFC_HOLD_TIMEOUT=0.3,
        ROBOTS_RFC_UNREACHABLE=policy,
    )
    await crawl
    assert dead.fetches == 2
    assert (len(dead.pages), crawl.reasons) == (
        (0, ["unreachable"] * 4) if policy == "deny" else (4, [])
    )


@crawls
async def test_a_dead_site_is_tried_again_later(serve, a_day_later):
    dead = serve(in_turn(503, ""))
    other = serve(
        404, {"/": once(lambda: crawl.errors, a_day_later(links(f"{dead.url}/later")))}
    )
    crawl = Crawl([f"{dead.url}/early", other.url], **AT_ONCE)
    await crawl
    assert dead.paths == [ROBOTS, ROBOTS, "/later"]


@pytest.mark.parametrize("origins", [1, 10])
@crawls
async def test_a_healthy_site_finishes_while_robots_txt_hangs_elsewhere(serve, origins):
    healthy = chain_site(serve)
    stuck = [serve(once(lambda: len(healthy.pages) == 20, "")) for _ in range(origins)]
    waiting = [
        {"url": url, "priority": 1}
        for site in stuck
        for url in site.numbered(40 // origins)
    ]
    crawl = await Crawl(
        [*waiting, f"{healthy.url}/0"], CONCURRENT_REQUESTS=8, ROBOTS_RFC_HOLD_TIMEOUT=0
    )
    assert len(crawl.fetched) == 60
    assert healthy.log[-1].time < min(site.log[1].time for site in stuck)


@pytest.mark.parametrize("queue", [{}, HOLDING])
@crawls
async def test_a_healthy_site_finishes_while_a_delayed_one_waits(serve, queue):
    healthy, slow, idle = chain_site(serve), serve(delayed(60)), []

    def note_idle():
        idle.append(True)

    requests = [
        *({"url": url, "priority": 1} for url in slow.numbered(40)),
        f"{healthy.url}/0",
    ]
    crawl = Crawl(
        requests,
        before=lambda c: c.signals.connect(note_idle, signals.spider_idle),
        CONCURRENT_REQUESTS=8,
        **queue,
    )
    await until(lambda: len(healthy.pages) == 20 and slow.log)
    await sleep(0.2)
    assert (slow.paths, idle) == ([ROBOTS], [])
    await crawl.stop()


@pytest.mark.parametrize("robots", [delayed(60), hang])
@crawls
async def test_past_the_cap_requests_stay_in_the_scheduler_and_a_warning_has_a_remedy(
    serve, robots, caplog
):
    site = serve(robots)
    crawl = Crawl(
        site.numbered(200), ROBOTS_RFC_MAX_HELD=10, CONCURRENT_REQUESTS=4, **HOLDING
    )
    await until(lambda: crawl.dequeued >= 10 + 4)
    await sleep(0.5)
    assert (crawl.held, crawl.dequeued) == (10, 10 + 4)
    await crawl.stop()
    (warning,) = logged(caplog, "WARNING")
    assert all(
        words in warning
        for words in (site.host, "ROBOTS_RFC_MAX_HELD", "RobotsPriorityQueue")
    )


@pytest.mark.parametrize("cap", [0, 3])
@pytest.mark.parametrize("queue", [{}, HOLDING])
@crawls
async def test_past_the_cap_nothing_is_lost(serve, queue, cap):
    site = serve(in_turn(503, delayed(0.01)))
    crawl = await Crawl(
        site.numbered(40), ROBOTS_RFC_MAX_HELD=cap, CONCURRENT_REQUESTS=2, **queue
    )
    assert len(site.pages) == len(set(crawl.fetched)) == 40


@crawls
async def test_a_crowd_that_is_released_at_once_does_not_keep_a_small_site_waiting(
    serve,
):
    def all_are_held():
        return crawl.held >= 200

    def big_site_is_under_way():
        return big.pages

    pages = {f"/page/{n}": slowly(0.1, "") for n in range(200)}
    big = serve(once(all_are_held, ""), pages)
    small = serve(404, {f"/{n}": links(f"/{n + 1}") for n in range(1, 3)})
    small.routes["/0"] = once(big_site_is_under_way, links("/1"))
    crawl = Crawl(
        [*big.numbered(200), f"{small.url}/0"], CONCURRENT_REQUESTS=4, **HOLDING
    )
    await crawl
    small_site_ended = small.log[-1].time
    ahead = [entry for entry in big.log if entry.time < small_site_ended]
    assert (small.pages, len(set(big.pages))) == (["/0", "/1", "/2", "/3"], 200)
    # If the crowd stayed in the downloader, nearly all 200 would come first.
    assert len(ahead) < 150


@crawls
async def test_released_requests_keep_to_concurrent_requests(serve):
    lock, active, peaks = threading.Lock(), [0], []

    def page(handler):
        with lock:
            active[0] += 1
            peaks.append(active[0])
        time.sleep(0.05)
        with lock:
            active[0] -= 1
        reply()(handler)

    routes = {f"/page/{n}": page for n in range(4)}
    sites = [
        serve(in_turn(503, delayed(0.01) if n % 2 else ""), routes) for n in range(8)
    ]
    await Crawl(
        [url for site in sites for url in site.numbered(4)], CONCURRENT_REQUESTS=3
    )
    assert len(peaks) == 32
    assert max(peaks) <= 3


@pytest.mark.parametrize(
    ("rules", "most"), [(0, 2 * WAKE_AT_ONCE), (400, 2)]
)  # checks of no time, and of tens of ms
@crawls
async def test_few_of_many_waiting_requests_are_judged_in_one_turn_of_the_reactor(
    serve, rules, most
):
    hostile = serve(once(lambda: crawl.held == 24, costly_to_check(rules)))
    crawl, blocked = (
        Crawl(hostile.numbered(24, "/" + "a" * 500), CONCURRENT_REQUESTS=24, **HOLDING),
        [0],
    )
    while blocked[-1] < 24:
        await sleep(0)
        blocked.append(crawl.stats.get("robotstxt/forbidden", 0))
    assert max(later - earlier for earlier, later in pairwise(blocked)) <= most
    assert ((await crawl).reasons, hostile.pages) == (["rule"] * 24, [])


@crawls
async def test_requests_that_wait_for_slow_checks_are_kept_at_a_stop(serve, tmp_path):
    hostile = serve(once(lambda: stopped.held == 40, costly_to_check(400)))
    stopped = Crawl(
        hostile.numbered(40, "/" + "a" * 500), JOBDIR=str(tmp_path), **HOLDING
    )
    await until(lambda: stopped.stats.get("robotstxt/forbidden", 0) >= 2)
    await stopped.stop()
    hostile.routes[ROBOTS] = ""
    resumed = await Crawl(JOBDIR=str(tmp_path))
    assert 0 < len(resumed.fetched) == len(hostile.pages) == 40 - len(stopped.errors)
