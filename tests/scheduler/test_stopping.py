"""Stopping with requests waiting."""

import asyncio
import re
import signal

import pytest
from scrapy import Request, signals
from scrapy.utils.defer import deferred_from_coro

from scrapy_robots_rfc import RobotsAwareSpider
from scrapy_robots_rfc.crawl.trouble import FIRST_PAUSE

from ..support.crawling import (
    HOLDING,
    OURS,
    RUNTIMES,
    Component,
    Crawl,
    crawls,
    logged,
    sleep,
    until,
)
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
)
from ..support.spider import Follower
from ..throttle.test_pacing import Collector, Meddler

IN_ORDER = {"SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.ScrapyPriorityQueue"}
FOR_EVER = {
    "ROBOTS_RFC_TIMEOUT": 3600,
    "ROBOTS_RFC_HOLD_TIMEOUT": 3600,
    "ROBOTS_RFC_MAX_CRAWL_DELAY": 3600,
}


@pytest.mark.parametrize("policy", ["deny", "allow"])
@crawls
async def test_close_spider_ends_every_wait_and_lets_nothing_out(serve, policy):
    stuck = [serve(hang), serve(503), serve(delayed(3600))]
    last = serve(
        404, {"/": once(lambda: all(site.log for site in stuck), slowly(0.3, ""))}
    )
    requests = [
        *(url for site in stuck for url in site.numbered(10)),
        {"url": last.url, "callback": "parse_and_close"},
    ]
    crawl = await Crawl(requests, ROBOTS_RFC_UNREACHABLE=policy, **FOR_EVER)
    assert [site.pages for site in stuck] == [[]] * 3
    assert (crawl.errors, crawl.stats["finish_reason"]) == ([], "cancelled")


def with_files(folder):
    return {
        "ITEM_PIPELINES": {"scrapy.pipelines.files.FilesPipeline": 1},
        "FILES_STORE": str(folder),
    }


@pytest.mark.parametrize("queue", [{}, HOLDING])
@pytest.mark.parametrize("stop", ["CLOSESPIDER_ITEMCOUNT", "Ctrl-C"])
@crawls
async def test_at_a_stop_every_item_gets_its_files_at_their_delay(
    serve, tmp_path, caplog, stop, queue
):
    def note(item):
        items.append(item)

    cdn, items, job = serve(delayed(0.1)), [], str(tmp_path / "job")
    site = serve(
        404, {f"/page/{n}": links(*cdn.numbered(3, f"/{n}")) for n in range(6)}
    )
    settings = {stop: 1} if stop.isupper() else {}
    watch = {
        "before": lambda crawler: crawler.signals.connect(note, signals.item_scraped)
    }
    crawl = Crawl(
        site.numbered(6),
        Collector,
        **with_files(tmp_path),
        **watch,
        **settings,
        **queue,
        JOBDIR=job,
    )
    await until(lambda: len(site.pages) == 6 and cdn.pages)
    await (crawl if settings else crawl.stop())
    assert ([len(item["files"]) for item in items], smallest_gap(cdn) >= 0.1) == (
        [3] * 6,
        True,
    )
    assert (
        crawl.stats["finish_reason"] != "finished",
        "robots_rfc/unsaved" in crawl.stats,
    ) == (True, False)
    (line,) = (line for line in logged(caplog, "INFO") if "second Ctrl-C" in line)
    # The figure includes the time of the downloads, which depends on the machine.
    figure = r"(about|at least) \d+ s"
    assert re.search(f": {figure}, because of the delay that {cdn.host} asks", line)


@pytest.mark.parametrize("reactor", RUNTIMES)
def test_a_second_ctrl_c_ends_the_wait_for_media_and_the_job_keeps_its_queue(
    serve, launch, tmp_path, reactor
):
    cdn = serve(delayed(3600))
    site = serve(404, {"/": links(*cdn.numbered(3))})
    # The page comes last, so that start() has given every request before the stop.
    requests = [
        *cdn.numbered(30, "/queued"),
        {"url": f"{site.url}/", "callback": "parse_files"},
    ]
    site.routes["/"] = once(
        lambda: crawl.log.count("slowly"), slowly(0.5, site.routes["/"])
    )
    crawl = launch(
        requests,
        JOBDIR=tmp_path / "job",
        **with_files(tmp_path),
        **FOR_EVER,
        **RUNTIMES[reactor],
    )
    crawl.block_until(lambda: f"(200) <GET {site.url}/>" in crawl.log)
    crawl.process.send_signal(signal.SIGINT)
    crawl.block_until(
        lambda: re.search("Finishing 3 downloads .*: about 3 hours", crawl.log)
    )
    crawl.process.send_signal(signal.SIGINT)
    crawl.process.wait(60)
    assert cdn.pages == []
    resumed = launch([], JOBDIR=tmp_path / "job", ROBOTS_RFC_CRAWL_DELAY=False).result()
    assert sorted(resumed["responses"]) == sorted(cdn.numbered(30, "/queued"))


@crawls
async def test_a_request_whose_middleware_waits_for_a_download_of_its_own_is_kept(
    serve, tmp_path
):
    site = serve(hang)
    settings = {
        "DOWNLOADER_MIDDLEWARES": {**OURS, Meddler: 90},
        "JOBDIR": str(tmp_path),
    }
    crawl = Crawl(site.urls("/nested"), **settings)
    await until(lambda: site.log)
    await crawl.stop()
    site.routes[ROBOTS] = ""
    await Crawl(**settings)
    assert (site.pages, crawl.errors) == (["/token", "/nested"], [])


@pytest.mark.parametrize("reactor", RUNTIMES)
def test_ctrl_c_and_resume_fetch_every_allowed_page_once(
    serve, launch, tmp_path, reactor
):
    slow, stuck = serve(delayed(0.15)), serve(hang)
    urls = (
        slow.numbered(20)
        + slow.urls("/private")
        + stuck.numbered(20)
        + stuck.urls("/private")
    )
    settings = {
        "JOBDIR": tmp_path / "job",
        "ROBOTS_RFC_MAX_HELD": 25,
        **FOR_EVER,
        **RUNTIMES[reactor],
    }
    first = launch(urls, **settings)
    first.block_until(lambda: len(slow.pages) >= 2 and stuck.log)
    first.process.send_signal(signal.SIGINT)
    before = first.result()
    assert stuck.pages == []
    assert "ERROR" not in first.log
    assert "Traceback" not in first.log
    stuck.routes[ROBOTS] = PRIVATE
    after = launch(urls, **settings).result()
    assert sorted(before["responses"] + after["responses"]) == sorted(
        slow.numbered(20) + stuck.numbered(20)
    )
    assert (
        len(slow.pages),
        len(stuck.pages),
        len(before["failures"] + after["failures"]),
    ) == (20, 20, 2)
    assert smallest_gap(slow) >= 0.15


@crawls
async def test_a_media_download_sees_an_outage_out_while_the_crawl_closes(
    serve, tmp_path, caplog
):
    media = serve(
        in_turn(503, once(lambda: "up to 60 minutes" in caplog.text, PRIVATE))
    )
    site = serve(404, {"/": links(*media.urls("/a.pdf", "/private.pdf"))})
    crawl = Crawl([site.url], Collector, **with_files(tmp_path), **FOR_EVER)
    await until(lambda: media.log)
    await crawl.stop()
    assert (media.pages, crawl.stats.get("robots_rfc/unsaved")) == (["/a.pdf"], None)
    assert f"up to 60 minutes, because of {media.host}'s robots.txt" in caplog.text


@crawls
async def test_a_page_that_arrives_during_the_stop_gets_its_files_from_a_new_site(
    serve, tmp_path
):
    media = serve(PRIVATE)
    site = serve(
        404,
        {
            "/": once(
                lambda: crawl.crawler.engine._slot.closing,
                links(*media.urls("/a", "/private")),
            )
        },
    )
    crawl = Crawl(site.urls("/"), Collector, **with_files(tmp_path))
    await until(lambda: site.pages)
    await crawl.stop()
    assert media.paths == [ROBOTS, "/a"]


@pytest.mark.parametrize("queue", [{}, HOLDING])
@crawls
async def test_pausing_the_engine_pauses_held_requests(serve, queue):
    paused = []
    site = serve(once(lambda: paused, delayed(0.01)))
    crawl = Crawl(site.numbered(30), CONCURRENT_REQUESTS=2, **queue)
    await until(lambda: site.log and crawl.held >= (30 if queue else 2))
    paused.append(crawl.crawler.engine.pause())
    await until(lambda: not crawl.crawler.engine.downloader.active)
    await sleep(0.3)
    assert site.pages == []
    crawl.crawler.engine.unpause()
    await crawl
    assert sorted(site.url + path for path in site.pages) == sorted(site.numbered(30))


@crawls
async def test_a_site_that_is_given_up_during_a_pause_gets_another_try_after_it(
    serve, caplog
):
    site = serve(once(lambda: crawl.crawler.engine.paused, 503))
    crawl = Crawl(
        site.numbered(20), ROBOTS_RFC_HOLD_TIMEOUT=0, ROBOTS_RFC_UNREACHABLE="deny"
    )
    await until(lambda: site.log and crawl.stats["scheduler/enqueued"] == 20)
    crawl.crawler.engine.pause()
    await until(
        lambda: logged(caplog, "ERROR") and not crawl.crawler.engine.downloader.active
    )
    # No site is tried again sooner than this, and the engine may go on at once.
    await sleep(FIRST_PAUSE)
    site.routes[ROBOTS] = ""
    crawl.crawler.engine.unpause()
    assert len((await crawl).fetched) == 20


class LogsInWhilePaused(Follower):
    async def parse(self, response):
        self.crawler.engine.pause()
        await self.crawler.engine.download_async(Request(response.urljoin("/login")))
        self.crawler.engine.unpause()


@crawls
async def test_a_download_of_the_spiders_own_gets_its_turn_while_the_engine_is_paused(
    serve,
):
    site = serve(delayed(0.1))
    await Crawl(site.urls("/"), LogsInWhilePaused)
    assert (site.pages, smallest_gap(site) >= 0.1) == (["/", "/login"], True)


class StopsFirst(Component):
    """A middleware before ours, which has a request when the crawl begins to close."""

    async def process_request(self, request):
        deferred_from_coro(self.crawler.stop_async())
        await asyncio.sleep(0.01)


@crawls
async def test_a_request_that_arrives_during_a_stop_is_kept_and_its_site_not_asked(
    serve, tmp_path
):
    site = serve()
    await Crawl(
        [site.url],
        DOWNLOADER_MIDDLEWARES={**OURS, StopsFirst: 90},
        JOBDIR=str(tmp_path),
    )
    assert site.log == []
    await Crawl(JOBDIR=str(tmp_path))
    assert site.paths == [ROBOTS, "/"]


@crawls
async def test_a_question_that_is_open_at_the_close_gets_its_answer(serve, monkeypatch):
    monkeypatch.setattr("scrapy_robots_rfc.robotstxt.pending.CLOSING_WAIT", 600)
    site, questions = serve(hang), []

    class AsksLast(Component):
        async def close_spider(self):
            questions.append(
                deferred_from_coro(self.crawler.spider.robots.check(site.url))
            )
            await until(lambda: site.log)

    class Aware(RobotsAwareSpider):
        name = "aware"

    await Crawl(spider=Aware, ITEM_PIPELINES={AsksLast: 1})
    assert (await questions[0]).reason == "unreachable"


@crawls
async def test_requests_that_wait_for_a_download_to_end_are_kept(serve, tmp_path):
    def downloader_is_full():
        return len(busy.pages) == 2

    stopping = []
    busy = serve(404, {f"/page/{n}": once(lambda: stopping, "") for n in range(2)})
    site = serve(once(downloader_is_full, ""))
    urls = [{"url": url, "priority": 1} for url in site.numbered(6)] + busy.numbered(2)
    crawl = Crawl(urls, CONCURRENT_REQUESTS=2, JOBDIR=str(tmp_path), **IN_ORDER)
    await until(
        lambda: crawl.stats.get("scheduler/enqueued", 0) > len(urls)
    )  # those beyond two go back at once
    deferred_from_coro(crawl.crawler.stop_async())
    await until(lambda: crawl.stats["scheduler/enqueued"] >= len(urls) + 6)
    stopping.append(True)
    await crawl
    assert (site.pages, crawl.errors) == ([], [])
    await Crawl(JOBDIR=str(tmp_path), **IN_ORDER)
    assert sorted(site.url + path for path in site.pages) == site.numbered(6)
