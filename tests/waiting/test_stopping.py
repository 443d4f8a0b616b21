"""Stopping with requests waiting, and resuming from JOBDIR."""

import json
import shutil
import signal
from pathlib import Path

import pytest

from ..support.crawling import OURS, RUNTIMES, Crawl, block_until, crawls, logged, until
from ..support.sites import PRIVATE, ROBOTS, delayed, hang, links, once, slowly, smallest_gap
from .test_pacing import Collector, Meddler

FOR_EVER = {"ROBOTS_RFC_TIMEOUT": 3600, "ROBOTS_RFC_HOLD_TIMEOUT": 3600, "ROBOTS_RFC_MAX_CRAWL_DELAY": 3600}
JOB_V1 = Path(__file__).parents[1] / "fixtures" / "job-v1"


async def stopped_job(site, requests, jobdir):
    crawl = Crawl(requests, JOBDIR=str(jobdir))
    await until(lambda: site.fetches and crawl.stats.get("robots_rfc/held") == len(requests))
    return await crawl.stop()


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
    await until(lambda: crawl.stats.get("robots_rfc/held") == 2)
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
async def test_a_resumed_request_has_its_callback_errback_meta_and_priority(serve, tmp_path):
    site = serve(hang)
    details = {"callback": "parse_other", "cb_kwargs": {"word": "w"}, "meta": {"ids": {1}}, "priority": 7}
    await stopped_job(site, [{"url": f"{site.url}/a", **details}, f"{site.url}/private"], tmp_path)
    site.routes[ROBOTS] = PRIVATE
    resumed = await Crawl(JOBDIR=str(tmp_path))
    (response,) = resumed.spider.responses
    request = response.request
    assert (request.meta["word"], request.meta["ids"], request.priority, request.dont_filter) == ("w", {1}, 7, False)
    assert not any("robots_rfc" in key for key in request.meta)
    assert resumed.reasons == ["rule"]
    await Crawl(JOBDIR=str(tmp_path))
    assert site.pages == ["/a"]


@crawls
async def test_the_delay_holds_across_a_resume(serve, tmp_path):
    site = serve(delayed(1.5))
    await stopped_job(site, [site.url], tmp_path)
    site.routes[ROBOTS] = ""
    await Crawl(JOBDIR=str(tmp_path))
    assert site.paths == [ROBOTS, ROBOTS, "/"]
    assert site.log[1].time - site.log[0].time >= 1.5


@crawls
async def test_a_request_that_cannot_be_saved_is_counted_and_costs_no_other(serve, tmp_path, caplog):
    site = serve(hang)
    crawl = await stopped_job(site, [{"url": f"{site.url}/odd", "meta": {"f": lambda: 1}}, f"{site.url}/a"], tmp_path)
    assert crawl.stats["robots_rfc/unsaved"] == 1
    assert f"{site.url}/odd" in logged(caplog, "WARNING")[0]
    site.routes[ROBOTS] = ""
    await Crawl(JOBDIR=str(tmp_path))
    assert site.pages == ["/a"]


DAMAGE = {
    "empty": lambda data: b"",
    "cut": lambda data: data[:-40],
    "changed": lambda data: data.replace(b'"requests": ["', b'"requests": ["AAAA'),
    "foreign": lambda data: b"[1]",
    "newer": lambda data: json.dumps({**json.loads(data), "version": 2}).encode(),
}


@pytest.mark.parametrize("damage", DAMAGE)
@crawls
async def test_a_damaged_job_file_stops_the_crawl_and_stays_as_it_is(serve, tmp_path, damage):
    site, path = serve(), tmp_path / "robots_rfc.json"
    path.write_bytes(damaged := DAMAGE[damage]((JOB_V1 / path.name).read_bytes()))
    with pytest.raises(
        ValueError, match=f"robots_rfc.json {'has format version 2' if damage == 'newer' else 'is dam'}"
    ):
        await Crawl([site.url], JOBDIR=str(tmp_path))
    assert (path.read_bytes(), site.log) == (damaged, [])


@crawls
async def test_a_job_of_version_1_resumes(serve, tmp_path, monkeypatch):
    proxy = serve(PRIVATE)
    monkeypatch.setenv("http_proxy", proxy.url)
    shutil.copytree(JOB_V1, tmp_path / "job")
    crawl = await Crawl(JOBDIR=str(tmp_path / "job"), ROBOTS_RFC_REPORT=tmp_path / "report.html")
    assert [path.rpartition("/")[2] for path in proxy.paths] == ["robots.txt", "a"]
    (response,) = crawl.spider.responses
    assert (response.meta["word"], response.request.priority, response.request.dont_filter) == ("w", 7, False)
    assert "Disallow: /private" in (tmp_path / "report.html").read_text()
