"""The time left counts what will be sent. It is within a factor of two, or not given.

Most of these crawls have a long delay, and are stopped once they have given a figure.
"""

import asyncio
import math
import random
import time
from collections import deque
from statistics import median

import pytest
from scrapy import Request
from scrapy.exceptions import DontCloseSpider
from scrapy.signals import spider_idle
from scrapy.statscollectors import StatsCollector

from scrapy_robots_rfc.robotstxt.cpu_share import SMALL
from scrapy_robots_rfc.scheduler import samples
from scrapy_robots_rfc.throttle.pace import Bounds, Pace

from ..support.crawling import HOLDING, Component, Crawl, crawls, logged, sleep, until
from ..support.sites import PRIVATE, ROBOTS, delayed, hang, in_turn, reply, slowly
from ..support.spider import Follower
from .test_progress import OFTEN, stats_of, waiting
from .test_queue import queued_job
from .test_stopping import FOR_EVER

DELAY = 200
UNKNOWN = "The time left is not known"
FIFO = {"SCHEDULER_MEMORY_QUEUE": "scrapy.squeues.FifoMemoryQueue"}


class QueuesAtOnce(Follower):
    """All its requests are queued before the first one leaves."""

    async def start(self):
        for request in self.requests:
            arguments = request if isinstance(request, dict) else {"url": request}
            self.crawler.engine.crawl(self.request(**arguments))
        return
        yield


def started(requests, **settings):
    return Crawl(requests, QueuesAtOnce, **{**OFTEN, **FOR_EVER, **settings})


def backlog(site, allowed=20, forbidden=600):
    """An allowed URL leaves first, so that the forbidden ones wait behind it."""
    first, *others = site.numbered(allowed)
    others += site.numbered(forbidden, "/private")
    random.Random(0).shuffle(others)
    return [{"url": first, "priority": 9}, *others]


def seconds_left(crawl):
    return stats_of(crawl).get("slowest_seconds_left")


async def assert_figure(crawl, seconds):
    await until(lambda: seconds_left(crawl))
    figure = int(seconds_left(crawl))
    await crawl.stop()
    assert seconds / 2 <= figure <= seconds * 2


async def assert_no_figure(crawl, caplog, words):
    caplog.clear()
    await until(lambda: sum(words in line for line in waiting(caplog)) > 1)
    stats = stats_of(crawl)
    line = waiting(caplog)[-1]
    await crawl.stop()
    assert line.endswith(UNKNOWN)
    assert "slowest_seconds_left" not in stats


# What will be sent.


@pytest.mark.parametrize("queue", ["lifo", "fifo", "priorities", "starts", "jobdir"])
@crawls
async def test_forbidden_urls_do_not_count(serve, tmp_path, queue):
    site = serve(delayed(DELAY))
    first, *others = backlog(site)
    settings = {"fifo": FIFO, "jobdir": {"JOBDIR": tmp_path}}.get(queue, {})
    if queue == "priorities":
        others = [{"url": url, "priority": n % 5} for n, url in enumerate(others)]
    elif queue == "starts":
        meta = {"is_start_request": True}
        others = [{"url": url, "meta": meta} for url in sorted(others, reverse=True)]
    else:
        others.sort()
    crawl = started([first, *others], **settings)
    await assert_figure(crawl, 20 * DELAY)
    # Only the requests that have left the queue were judged for the record.
    assert crawl.stats.get("robotstxt/forbidden", 0) == len(crawl.errors) < 20
    assert site.paths == [ROBOTS]


@crawls
async def test_a_sample_stands_for_a_long_backlog(serve, monkeypatch):
    monkeypatch.setattr(samples, "MAX_SAMPLE", 400)
    crawl = started(backlog(serve(delayed(DELAY)), allowed=300, forbidden=900))
    await assert_figure(crawl, 300 * DELAY)


@crawls
async def test_a_sample_with_few_allowed_urls_gives_no_figure(
    serve, monkeypatch, caplog
):
    monkeypatch.setattr(samples, "MAX_SAMPLE", 20)
    crawl = started(backlog(serve(delayed(DELAY)), allowed=4))
    await assert_no_figure(crawl, caplog, "at a delay")


@crawls
async def test_the_longest_backlogs_keep_their_samples_among_many_sites(
    serve, monkeypatch
):
    monkeypatch.setattr(samples, "MAX_SAMPLED", 300)
    monkeypatch.setattr(samples, "MAX_KEPT", 3)
    site, proxy = serve(delayed(DELAY)), serve(hang)
    others = [
        {"url": f"http://site{n}.test/", "meta": {"proxy": proxy.url}, "priority": -1}
        for n in range(100)
    ]
    requests = backlog(site, allowed=150, forbidden=50) + others
    crawl = started(requests, ROBOTS_RFC_MAX_HELD=16)
    await until(lambda: seconds_left(crawl))
    kept = crawl.crawler.engine._slot.scheduler.mqs._samples._by_origin.values()
    assert sum(len(each.by_hash) for each in kept) < 200
    proxy.stopped.set()
    await assert_figure(crawl, 150 * DELAY)


@crawls
async def test_copies_count_and_exempt_requests_do_not(serve):
    site = serve(delayed(DELAY), {"/free": hang})
    copies = [{"url": site.url, "dont_filter": True}] * 30
    meta = {"dont_obey_robotstxt": True}
    exempt = [{"url": f"{site.url}/free?{n}", "meta": meta} for n in range(100)]
    crawl = started(copies + exempt, CONCURRENT_REQUESTS=2, DOWNLOAD_TIMEOUT=60)
    await until(lambda: seconds_left(crawl))
    site.stopped.set()
    await assert_figure(crawl, 30 * DELAY)


@crawls
async def test_each_origin_of_a_host_is_judged_by_its_own_rules(serve):
    site = serve(delayed(0.01))
    other = serve(f"User-agent: *\nCrawl-delay: {DELAY}", host=site.host)
    # The first origin's file is read before the host has its long delay.
    crawl = started(site.urls("/"))
    crawl.crawler.signals.connect(stay_open, spider_idle)
    await until(lambda: site.pages)
    for url in other.numbered(10, "/private"):
        crawl.crawler.engine.crawl(Request(url, priority=1))
    await until(lambda: seconds_left(crawl) and seconds_left(crawl) > DELAY)
    for url in site.numbered(100, "/private") + site.numbered(20):
        crawl.crawler.engine.crawl(Request(url))
    await until(lambda: stats_of(crawl)["slowest_backlog"] > 100)
    await assert_figure(crawl, 30 * DELAY)


def stay_open():
    raise DontCloseSpider


@pytest.mark.parametrize("is_exempt", [False, True])
@crawls
async def test_own_rules_count(serve, is_exempt):
    site = serve("")
    crawl = started(
        backlog(site, forbidden=100),
        ROBOTS_RFC_OWN_RULES={site.host: delayed(DELAY)},
        ROBOTS_RFC_EXEMPT_HOSTS=[site.host] * is_exempt,
    )
    await assert_figure(crawl, 20 * DELAY)


@crawls
async def test_pages_in_the_http_cache_do_not_count(serve, tmp_path):
    site = serve(delayed(DELAY))
    cache = {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": tmp_path}
    cached = site.numbered(30, "/old")
    await Crawl(cached, DOWNLOADER_MIDDLEWARES={}, **cache)
    crawl = started(cached + backlog(site, allowed=5, forbidden=0), **cache)
    await assert_figure(crawl, 5 * DELAY)


@crawls
async def test_the_slowest_host_is_the_one_with_most_to_send(serve, caplog):
    """One host has a longer backlog than the slowest, and one a shorter."""
    closed, slowest, other = (serve(delayed(DELAY)) for _ in range(3))
    requests = backlog(closed, 2, 100) + backlog(slowest, 20, 60)
    crawl = started(requests + backlog(other, 2, 40))
    # The line that counts is written when all three delays are known.
    await until(lambda: crawl.stats.get("robots_rfc/sites/read") == 3)
    caplog.clear()
    await until(lambda: len(waiting(caplog)) > 1)
    assert stats_of(crawl)["slowest_host"] == slowest.host
    await assert_figure(crawl, 20 * DELAY)


@crawls
async def test_a_file_whose_checks_owe_time_keeps_its_figure(
    serve, monkeypatch, caplog
):
    """One garbage collection during a check is enough for such a debt."""
    site = serve(delayed(DELAY) + "Disallow: /a\n" * SMALL)
    crawl = started(backlog(site, forbidden=100))
    await until(lambda: seconds_left(crawl))
    monkeypatch.setattr("scrapy_robots_rfc.robotstxt.cpu_share.MAX_DEBT", -math.inf)
    caplog.clear()
    await until(lambda: waiting(caplog))
    line = waiting(caplog)[-1]
    await crawl.stop()
    assert line.endswith("minutes left")


# Requests that cannot be seen or judged.


@crawls
async def test_a_resumed_job_has_a_figure_once_most_requests_are_new(
    serve, tmp_path, caplog
):
    site = serve(delayed(DELAY))
    await queued_job(backlog(site, 5, 20), JOBDIR=tmp_path)
    crawl = started([], JOBDIR=tmp_path)
    await until(lambda: any("at a delay" in line for line in waiting(caplog)))
    assert all(line.endswith(UNKNOWN) for line in waiting(caplog))
    for url in site.numbered(60, "/new"):
        crawl.crawler.engine.crawl(Request(url))
    await assert_figure(crawl, 65 * DELAY)


@crawls
async def test_another_queue_has_a_figure_only_while_all_is_held(serve, caplog):
    requests = backlog(serve(delayed(DELAY)), forbidden=100)
    crawl = started(requests, **HOLDING)
    await until(lambda: crawl.dequeued == 120)
    await sleep(0.1)
    await assert_figure(crawl, 20 * DELAY)
    crawl = started(requests, ROBOTS_RFC_MAX_HELD=2, CONCURRENT_REQUESTS=2, **HOLDING)
    await assert_no_figure(crawl, caplog, "at a delay")


class SchedulerWithoutLength(Component):
    def __init__(self):
        self.requests = deque()

    def has_pending_requests(self):
        return bool(self.requests)

    def enqueue_request(self, request):
        self.requests.append(request)
        return True

    def next_request(self):
        return self.requests.popleft() if self.requests else None


@crawls
async def test_a_scheduler_that_does_not_tell_its_length_gives_no_figure(serve, caplog):
    crawl = started(
        serve(delayed(DELAY)).numbered(50),
        SCHEDULER=SchedulerWithoutLength,
        ROBOTS_RFC_MAX_HELD=2,
        CONCURRENT_REQUESTS=2,
    )
    await assert_no_figure(crawl, caplog, "at a delay")


@crawls
async def test_a_file_that_is_too_large_to_ask_at_once_gives_no_figure(serve, caplog):
    site = serve(delayed(DELAY) + "Disallow: /a/long/way/down\n" * 10_000)
    await assert_no_figure(started(backlog(site, 20, 0)), caplog, "at a delay")


@crawls
async def test_a_site_in_an_outage_has_no_figure(serve, caplog):
    crawl = started(serve(503).numbered(20))
    await until(lambda: crawl.stats.get("robots_rfc/deferred"))
    await assert_no_figure(crawl, caplog, "for its robots.txt")


@crawls
async def test_a_dry_run_has_no_figure(serve, caplog):
    site = serve(slowly(0.3, delayed(DELAY)))
    await started(backlog(site, 5, 5), ROBOTS_RFC_DRY_RUN=True)
    assert len(site.pages) == 10
    assert all(line.endswith(UNKNOWN) for line in waiting(caplog))


class CopyingCollector(StatsCollector):
    def get_stats(self):
        return dict(self._stats)


@pytest.mark.parametrize("collector", [StatsCollector, CopyingCollector])
@crawls
async def test_a_figure_is_withdrawn_while_the_engine_is_paused(serve, collector):
    crawl = started(serve(delayed(DELAY)).numbered(5), STATS_CLASS=collector)
    await until(lambda: seconds_left(crawl))
    crawl.crawler.engine.pause()
    await until(lambda: seconds_left(crawl) is None)
    crawl.crawler.engine.unpause()
    await assert_figure(crawl, 5 * DELAY)


@crawls
async def test_there_is_no_figure_until_start_has_ended(serve, caplog):
    site = serve(delayed(DELAY))

    class Slow(Follower):
        async def start(self):
            yield self.request(site.url)
            while not any("at a delay" in line for line in waiting(caplog)):
                await asyncio.sleep(0.01)
            for url in site.numbered(9):
                self.crawler.engine.crawl(self.request(url))

    crawl = Crawl(spider=Slow, **{**OFTEN, **FOR_EVER})
    await assert_figure(crawl, 10 * DELAY)


@crawls
async def test_autothrottles_first_delay_is_not_taken_to_last(serve, caplog):
    site = serve(delayed(0.1))
    throttled = {"AUTOTHROTTLE_ENABLED": True, "AUTOTHROTTLE_START_DELAY": 2}
    crawl = started(
        [{"url": site.url, "priority": 1}, *site.numbered(50, "/a")], **throttled
    )
    await until(lambda: len(site.pages) > 1)
    await assert_no_figure(crawl, caplog, "at a delay")


@crawls
async def test_a_report_that_runs_out_of_time_gives_no_wrong_figure(
    serve, monkeypatch, caplog
):
    monkeypatch.setattr("scrapy_robots_rfc.scheduler.time_left.JUDGING_TIME", 0)
    sites = [serve(delayed(DELAY)) for _ in range(2)]
    crawl = started([each for site in sites for each in backlog(site, 2, 100)])
    await assert_no_figure(crawl, caplog, "at a delay")


# How long each request takes.


def too_many(seconds):
    return reply(status=429, Retry_After=seconds)


def all_pages(site, route):
    site.routes.update({f"/page/{n}": route for n in range(100)})
    return site


@pytest.mark.parametrize("robots", [delayed(0.1), PRIVATE])
@crawls
async def test_a_pause_counts(serve, robots):
    site = all_pages(serve(robots), too_many(100))
    crawl = started(backlog(site, forbidden=50))
    await until(lambda: crawl.stats.get("robots_rfc/rests"))
    await sleep(0.1)
    await assert_figure(crawl, 102)


@pytest.mark.parametrize(
    "answers", [[429], [too_many(1), too_many(100)], [too_many(1000)]]
)
@crawls
async def test_a_pause_whose_end_nobody_knows_has_no_figure(serve, caplog, answers):
    site = all_pages(serve(delayed(0.01)), in_turn(*answers))
    # The other site keeps the crawl open, and is too quick to be the slowest.
    busy = serve(404, {"/": hang})
    crawl = started([*site.numbered(20), busy.url])
    await until(lambda: crawl.stats.get("robots_rfc/rests", 0) >= len(answers))
    caplog.clear()
    await until(lambda: any("refusing" in line for line in waiting(caplog)))
    line = waiting(caplog)[-1]
    busy.stopped.set()
    await crawl.stop()
    assert line.endswith(UNKNOWN)


@pytest.mark.slow
@crawls
async def test_the_figure_agrees_with_the_servers_log(serve, caplog):
    plain = serve(delayed(0.25))
    slow = all_pages(serve(delayed(0.05)), slowly(0.3, ""))
    answers = ["", "", too_many(1)] * 5
    limited = all_pages(serve(delayed(0.05)), in_turn(*answers, ""))
    sites = {plain: 20, slow: 15, limited: 11}
    running = {site: started(backlog(site, n, 100)) for site, n in sites.items()}
    figures = {site: [] for site in sites}

    def note_figures():
        for site, crawl in running.items():
            if seconds_left(crawl):
                figures[site].append((time.monotonic(), seconds_left(crawl)))
        return all("finish_reason" in crawl.stats for crawl in running.values())

    await until(note_figures)
    for site, crawl in running.items():
        await crawl
        end = site.log[-1].time
        # One pause is taken for a single one, and a figure is in whole seconds.
        begin = site.log[7].time if site is limited else 0
        given = [(at, left) for at, left in figures[site] if begin < at < end - 1]
        ratios = [left / (end - at) for at, left in given]
        assert 0.5 <= median(ratios) <= 2
    assert logged(caplog, "ERROR") == []


@crawls
async def test_a_download_that_hangs_withdraws_the_figure(serve, caplog):
    site = serve(delayed(0.01), {"/page/1": hang})
    first = [{"url": f"{site.url}/page/{n}", "priority": 9 - n} for n in range(2)]
    crawl = started(first + site.numbered(200, "/more"))
    await until(lambda: len(site.pages) == 2)
    await sleep(0.1)
    await until(lambda: waiting(caplog)[-1].endswith(UNKNOWN))
    site.stopped.set()
    await crawl.stop()


@crawls
async def test_the_pause_of_one_proxy_has_no_figure(serve, caplog):
    refused = serve(delayed(0.01), {"/": too_many(100)})
    other = serve(delayed(0.01))
    requests = [
        {"url": "http://site.test/a", "meta": {"proxy": other.url}, "priority": 1},
        {"url": "http://site.test/", "meta": {"proxy": refused.url}},
    ]
    await assert_no_figure(started(requests), caplog, "refusing")


@crawls
async def test_more_delayed_hosts_than_the_cache_holds_are_crawled(serve):
    sites = [serve(delayed(0.01)) for _ in range(2)]
    crawl = await started([site.url for site in sites], ROBOTS_RFC_CACHE_SIZE=1)
    assert [site.pages for site in sites] == [["/"], ["/"]]
    assert seconds_left(crawl) in (None, 0)


def paced(*runs):
    """Return the pace of a host that served these runs of pages, with 10 s between."""
    pace = Pace()
    for number, run in enumerate(runs):
        if number:
            pace.note_pause(0, 10)
            pace.end_pause()
        for _ in range(run):
            pace.note_download(0, 0, 0, 0, 0)
    return pace


@pytest.mark.parametrize(
    ("runs", "seconds"),
    [
        ([50], (0, 0)),
        ([10, 1], (0, 100)),
        ([10, 30], (0, 0)),
        ([50, 10, 10, 1], (90, 100)),
        ([50, 10, 10, 50], (0, 30)),
    ],
)
def test_pauses_are_expected_to_recur_only_while_they_have(runs, seconds):
    assert paced(*runs).further_pauses(Bounds(100, 100), step=0) == seconds
