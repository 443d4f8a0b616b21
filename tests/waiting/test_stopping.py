"""Stopping with requests waiting."""

import asyncio
import signal

import pytest
from scrapy.utils.defer import deferred_from_coro

from ..support.crawling import OURS, RUNTIMES, Component, Crawl, block_until, crawls, logged, until
from ..support.sites import PRIVATE, ROBOTS, delayed, hang, in_turn, links, once, slowly, smallest_gap
from .test_pacing import Collector, Meddler

IN_ORDER = {"SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.ScrapyPriorityQueue"}
FOR_EVER = {"ROBOTS_RFC_TIMEOUT": 3600, "ROBOTS_RFC_HOLD_TIMEOUT": 3600, "ROBOTS_RFC_MAX_CRAWL_DELAY": 3600}


@pytest.mark.parametrize("policy", ["deny", "allow"])
@crawls
async def test_close_spider_ends_every_wait_and_lets_nothing_out(serve, policy):
    stuck = [serve(hang), serve(503), serve(delayed(3600))]
    last = serve(404, {"/": once(lambda: all(site.log for site in stuck), slowly(0.3, ""))})
    requests = [*(url for site in stuck for url in site.numbered(10)), {"url": last.url, "callback": "parse_and_close"}]
    crawl = await Crawl(requests, ROBOTS_RFC_UNREACHABLE=policy, **FOR_EVER)
    assert [site.pages for site in stuck] == [[]] * 3
    assert (crawl.errors, crawl.stats["finish_reason"]) == ([], "cancelled")


@crawls
async def test_a_waiting_media_download_does_not_hold_up_the_stop_and_is_counted(serve, tmp_path, caplog):
    media = [serve(hang), serve(delayed(3600))]
    site = serve(404, {"/": links(*(f"{other.url}/a.pdf" for other in media))})
    pipelines = {"scrapy.pipelines.files.FilesPipeline": 1}
    crawl = Crawl([site.url], Collector, ITEM_PIPELINES=pipelines, FILES_STORE=str(tmp_path), **FOR_EVER)
    await until(lambda: all(other.log for other in media))
    await crawl.stop()
    assert [other.pages for other in media] == [[], []]
    assert crawl.stats["robots_rfc/unsaved"] == len(logged(caplog, "WARNING")) == 2


@crawls
async def test_a_request_whose_middleware_waits_for_a_download_of_its_own_is_kept(serve, tmp_path):
    site = serve(hang)
    settings = {"DOWNLOADER_MIDDLEWARES": {**OURS, Meddler: 90}, "JOBDIR": str(tmp_path)}
    crawl = Crawl(site.urls("/nested"), **settings)
    await until(lambda: site.log)
    await crawl.stop()
    site.routes[ROBOTS] = ""
    await Crawl(**settings)
    assert (site.pages, crawl.errors) == (["/token", "/nested"], [])


@pytest.mark.parametrize("reactor", RUNTIMES)
def test_ctrl_c_and_resume_fetch_every_allowed_page_once(serve, launch, tmp_path, reactor):
    slow, stuck = serve(delayed(0.15)), serve(hang)
    urls = slow.numbered(20) + slow.urls("/private") + stuck.numbered(20) + stuck.urls("/private")
    settings = {"JOBDIR": tmp_path / "job", "ROBOTS_RFC_MAX_HELD": 25, **FOR_EVER, **RUNTIMES[reactor]}
    first = launch(urls, **settings)
    block_until(lambda: len(slow.pages) >= 2 and stuck.log)
    first.process.send_signal(signal.SIGINT)
    before = first.result()
    assert stuck.pages == []
    assert "ERROR" not in first.log
    assert "Traceback" not in first.log
    stuck.routes[ROBOTS] = PRIVATE
    after = launch(urls, **settings).result()
    assert sorted(before["responses"] + after["responses"]) == sorted(slow.numbered(20) + stuck.numbered(20))
    assert (len(slow.pages), len(stuck.pages), len(before["failures"] + after["failures"])) == (20, 20, 2)
    assert smallest_gap(slow) >= 0.15


@crawls
async def test_a_media_download_gets_its_robots_txt_while_the_crawl_closes(serve, tmp_path, monkeypatch):
    monkeypatch.setattr("scrapy_robots_rfc.sites.cache.CLOSING_WAIT", 60)
    media = serve(in_turn(hang, PRIVATE))
    site = serve(404, {"/": links(*media.urls("/a.pdf", "/private.pdf"))})
    pipelines = {"scrapy.pipelines.files.FilesPipeline": 1}
    crawl = Crawl([site.url], Collector, ITEM_PIPELINES=pipelines, FILES_STORE=str(tmp_path), **FOR_EVER)
    await until(lambda: media.log)
    await crawl.stop()
    assert (media.pages, crawl.stats.get("robots_rfc/unsaved")) == (["/a.pdf"], None)


class StopsFirst(Component):
    """A middleware ahead of ours, in whose hands a request is when the crawl begins to close."""

    async def process_request(self, request):
        deferred_from_coro(self.crawler.stop_async())
        await asyncio.sleep(0.01)


@crawls
async def test_a_request_that_arrives_while_the_crawl_closes_is_kept_and_its_site_is_not_asked(serve, tmp_path):
    site = serve()
    await Crawl([site.url], DOWNLOADER_MIDDLEWARES={**OURS, StopsFirst: 90}, JOBDIR=str(tmp_path))
    assert site.log == []
    await Crawl(JOBDIR=str(tmp_path))
    assert site.paths == [ROBOTS, "/"]


@crawls
async def test_requests_that_wait_for_a_download_to_end_are_kept(serve, tmp_path):
    def downloader_is_full():
        return len(busy.pages) == 2

    stopping = []
    busy = serve(404, {f"/page/{n}": once(lambda: stopping, "") for n in range(2)})
    site = serve(once(downloader_is_full, ""))
    urls = [{"url": url, "priority": 1} for url in site.numbered(6)] + busy.numbered(2)
    crawl = Crawl(urls, CONCURRENT_REQUESTS=2, JOBDIR=str(tmp_path), **IN_ORDER)
    await until(lambda: crawl.stats.get("scheduler/enqueued", 0) > len(urls))  # those beyond two go back at once
    deferred_from_coro(crawl.crawler.stop_async())
    await until(lambda: crawl.stats["scheduler/enqueued"] >= len(urls) + 6)
    stopping.append(True)
    await crawl
    assert (site.pages, crawl.errors) == ([], [])
    await Crawl(JOBDIR=str(tmp_path), **IN_ORDER)
    assert sorted(site.url + path for path in site.pages) == site.numbered(6)
