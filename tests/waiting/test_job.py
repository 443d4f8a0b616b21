"""What a stopped job keeps in JOBDIR, and resuming from it."""

import json
import resource
import shutil
import signal
from pathlib import Path

import pytest
import scrapy

from ..support.crawling import Crawl, block_until, crawls, logged, until
from ..support.sites import PRIVATE, ROBOTS, delayed, hang, once
from ..support.spider import Follower

JOB_V1 = Path(__file__).parents[1] / "fixtures" / "job-v1"


async def stopped_job(site, requests, jobdir):
    crawl = Crawl(requests, JOBDIR=str(jobdir))
    await until(lambda: site.fetches and crawl.held == len(requests))
    return await crawl.stop()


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
async def test_the_delay_holds_across_a_resume(serve, tmp_path, caplog):
    site = serve(delayed(3600))
    crawl = Crawl([site.url], JOBDIR=str(tmp_path), ROBOTS_RFC_MAX_CRAWL_DELAY=3600)
    await until(lambda: "slowly" in caplog.text)
    await crawl.stop()
    site.routes[ROBOTS] = ""
    await Crawl(JOBDIR=str(tmp_path), ROBOTS_RFC_MAX_CRAWL_DELAY=1.5)
    assert site.paths == [ROBOTS, ROBOTS, "/"]
    assert site.log[1].time - site.log[0].time >= 1.5


@pytest.mark.parametrize("order", [1, -1])
@crawls
async def test_a_request_that_cannot_be_saved_is_counted_and_costs_no_other(serve, tmp_path, caplog, order):
    site = serve(hang)
    requests = [{"url": f"{site.url}/odd", "meta": {"f": lambda: 1}}, f"{site.url}/a"]
    crawl = await stopped_job(site, requests[::order], tmp_path)
    assert crawl.stats["robots_rfc/unsaved"] == 1
    (warning,) = logged(caplog, "WARNING")
    assert f"{site.url}/odd" in warning
    site.routes[ROBOTS] = ""
    await Crawl(JOBDIR=str(tmp_path))
    assert site.pages == ["/a"]


class YieldsLate(Follower):
    def parse(self, response):
        yield self.request(f"{response.url}late", meta={"f": lambda: 1})


@crawls
async def test_what_a_callback_yields_during_the_stop_is_not_counted_as_ours(serve, tmp_path):
    stuck, site = serve(hang), serve(404, {"/": once(lambda: crawl.stats["scheduler/enqueued"] == 3, "")})
    crawl = Crawl([stuck.url, f"{site.url}/"], YieldsLate, JOBDIR=str(tmp_path))
    await until(lambda: site.pages and stuck.log)
    stats = (await crawl.stop()).stats
    assert (stats["scheduler/unserializable"], stats.get("robots_rfc/unsaved")) == (1, None)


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
    await Crawl(JOBDIR=str(tmp_path / "job"))
    assert len(proxy.paths) == 2


class WithoutCallbacks(scrapy.Spider):
    name = "follower"


class FailsToOpen:
    def open_spider(self):
        raise ValueError("no database")


@pytest.mark.parametrize(
    ("options", "words"),
    [({"spider": WithoutCallbacks}, "does not fit this spider"), ({"ITEM_PIPELINES": {FailsToOpen: 1}}, "no database")],
)
@crawls
async def test_a_run_that_cannot_start_leaves_the_requests_in_the_job_file(tmp_path, options, words):
    shutil.copytree(JOB_V1, tmp_path / "job")
    with pytest.raises(ValueError, match=words):
        await Crawl(JOBDIR=str(tmp_path / "job"), **options)
    assert (tmp_path / "job" / "robots_rfc.json").read_bytes() == (JOB_V1 / "robots_rfc.json").read_bytes()


@crawls
async def test_a_job_file_that_cannot_be_read_stops_the_crawl(tmp_path):
    (tmp_path / "robots_rfc.json").mkdir()
    with pytest.raises(ValueError, match=r"robots_rfc\.json cannot be read"):
        await Crawl(JOBDIR=str(tmp_path))


@crawls
async def test_a_job_file_that_cannot_be_written_is_an_error_and_loses_no_request(serve, tmp_path, caplog):
    site = serve(hang)
    (tmp_path / "robots_rfc.json.tmp").mkdir()
    await stopped_job(site, site.urls("/a"), tmp_path)
    (error,) = logged(caplog, "ERROR")
    assert "robots_rfc.json" in error
    site.routes[ROBOTS] = ""
    await Crawl(JOBDIR=str(tmp_path))
    assert site.pages == ["/a"]


def test_the_requests_of_more_hosts_than_the_process_may_open_files_are_all_saved(serve, launch, tmp_path):
    proxy, hosts = serve(delayed(3600)), [f"http://host{n}.test" for n in range(300)]
    requests = [{"url": f"{host}/a", "meta": {"proxy": proxy.url}} for host in hosts]
    first = launch(requests, JOBDIR=tmp_path / "job", ROBOTS_RFC_MAX_CRAWL_DELAY=3600)
    block_until(lambda: first.log.count("slowly") == len(hosts))
    if not hasattr(resource, "prlimit"):
        pytest.skip("needs Linux, to limit the files of another process")
    resource.prlimit(first.process.pid, resource.RLIMIT_NOFILE, (200, 200))
    first.process.send_signal(signal.SIGINT)
    first.result()
    proxy.routes[ROBOTS] = ""
    launch([], JOBDIR=tmp_path / "job", ROBOTS_RFC_CRAWL_DELAY=False).result()
    assert sorted(path for path in proxy.paths if path.endswith("/a")) == sorted(f"{host}/a" for host in hosts)


@crawls
async def test_requests_that_shared_a_slot_in_the_queue_get_their_own_back(serve, tmp_path, monkeypatch):
    monkeypatch.setattr("scrapy_robots_rfc.waiting.requeue.MAX_SLOTS", 1)
    first, site = serve(hang), serve(hang)
    requests = [*first.urls("/1", "/2"), f"{site.url}/3", {"url": f"{site.url}/4", "meta": {"download_slot": "mine"}}]
    await stopped_job(site, requests, tmp_path)
    assert len(json.loads((tmp_path / "requests.queue" / "active.json").read_text())) == 2
    first.routes[ROBOTS] = site.routes[ROBOTS] = ""
    resumed = await Crawl(JOBDIR=str(tmp_path))
    slots = {response.url[-1]: response.meta["download_slot"] for response in resumed.spider.responses}
    assert slots == {"1": first.host, "2": first.host, "3": site.host, "4": "mine"}
    assert not any("robots_rfc" in key for response in resumed.spider.responses for key in response.meta)
