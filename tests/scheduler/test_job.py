"""What a stopped job keeps in JOBDIR, and resuming from it."""

import json
import resource
import shutil
import signal
from pathlib import Path

import pytest
import scrapy
from scrapy.core.scheduler import Scheduler
from scrapy.exceptions import IgnoreRequest

from ..support.crawling import (
    HOLDING,
    HOLDING_IN_PROCESS,
    NO_WAIT,
    Component,
    Crawl,
    crawls,
    logged,
    until,
)
from ..support.sites import PRIVATE, ROBOTS, delayed, hang, hang_up, once
from ..support.spider import Follower

JOB_V1 = Path(__file__).parents[1] / "fixtures" / "job-v1"


async def stopped_job(site, requests, jobdir, **settings):
    crawl = Crawl(requests, JOBDIR=str(jobdir), **settings)
    await until(lambda: site.fetches and crawl.held == len(requests))
    return await crawl.stop()


@crawls
async def test_a_resumed_request_has_its_callback_errback_meta_and_priority(
    serve, tmp_path
):
    site = serve(hang)
    details = {
        "callback": "parse_other",
        "cb_kwargs": {"word": "w"},
        "meta": {"ids": {1}},
        "priority": 7,
    }
    await stopped_job(
        site, [{"url": f"{site.url}/a", **details}, f"{site.url}/private"], tmp_path
    )
    site.routes[ROBOTS] = PRIVATE
    resumed = await Crawl(JOBDIR=str(tmp_path))
    (response,) = resumed.spider.responses
    request = response.request
    assert request.meta["word"] == "w"
    assert request.meta["ids"] == {1}
    assert request.priority == 7
    assert request.dont_filter is False
    assert not any("_robots_rfc" in key for key in request.meta)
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
async def test_a_request_that_cannot_be_saved_is_counted_and_costs_no_other(
    serve, tmp_path, caplog, order
):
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
async def test_what_a_callback_yields_during_the_stop_is_not_counted_as_ours(
    serve, tmp_path
):
    stuck = serve(hang)
    site = serve(404, {"/": once(lambda: crawl.stats["scheduler/enqueued"] == 3, "")})
    crawl = Crawl([stuck.url, f"{site.url}/"], YieldsLate, JOBDIR=str(tmp_path))
    await until(lambda: site.pages and stuck.log)
    stats = (await crawl.stop()).stats
    assert stats["scheduler/unserializable"] == 1
    assert stats.get("robots_rfc/unsaved") is None


DAMAGE = {
    "empty": lambda data: b"",
    "cut": lambda data: data[:-40],
    "changed": lambda data: data.replace(b'"requests": ["', b'"requests": ["AAAA'),
    "foreign": lambda data: b"[1]",
    "newer": lambda data: json.dumps({**json.loads(data), "version": 2}).encode(),
}


@pytest.mark.parametrize("damage", DAMAGE)
@crawls
async def test_a_damaged_job_file_stops_the_crawl_and_stays_as_it_is(
    serve, tmp_path, damage
):
    site = serve()
    path = tmp_path / "robots_rfc.json"
    damaged = DAMAGE[damage]((JOB_V1 / path.name).read_bytes())
    path.write_bytes(damaged)
    problem = "has format version 2" if damage == "newer" else "is damaged"
    with pytest.raises(ValueError, match=f"robots_rfc.json {problem}"):
        await Crawl([site.url], JOBDIR=str(tmp_path))
    assert path.read_bytes() == damaged
    assert site.log == []


@crawls
async def test_a_job_of_version_1_resumes(serve, tmp_path, monkeypatch):
    proxy = serve(PRIVATE)
    monkeypatch.setenv("http_proxy", proxy.url)
    shutil.copytree(JOB_V1, tmp_path / "job")
    crawl = await Crawl(
        JOBDIR=str(tmp_path / "job"), ROBOTS_RFC_REPORT=tmp_path / "report.html"
    )
    assert [path.rpartition("/")[2] for path in proxy.paths] == ["robots.txt", "a"]
    (response,) = crawl.spider.responses
    assert response.meta["word"] == "w"
    assert response.request.priority == 7
    assert response.request.dont_filter is False
    assert "Disallow: /private" in (tmp_path / "report.html").read_text()
    await Crawl(JOBDIR=str(tmp_path / "job"))
    assert len(proxy.paths) == 2


@crawls
async def test_a_job_of_version_1_keeps_its_pauses_and_knows_who_has_answered(
    serve, tmp_path, monkeypatch
):
    proxy = serve(hang_up)
    monkeypatch.setenv("http_proxy", proxy.url)
    shutil.copytree(JOB_V1.with_name("job-v1-with-pauses"), tmp_path / "job")
    urls = [f"http://{name}.test/" for name in ("busy", "down", "known", "unknown")]
    crawl = Crawl(urls, JOBDIR=str(tmp_path / "job"), **NO_WAIT)
    await until(
        lambda: (
            crawl.spider
            and crawl.errors
            and len({hit.headers["Host"] for hit in proxy.log}) > 1
        )
    )
    await crawl.stop()
    assert {hit.headers["Host"] for hit in proxy.log} == {"known.test", "unknown.test"}
    failed = [failure.request.url for failure in crawl.spider.failures]
    assert failed == ["http://unknown.test/"]


@crawls
async def test_a_crawl_that_does_not_back_off_keeps_no_pause_of_its_job(
    serve, tmp_path, monkeypatch
):
    proxy = serve()
    monkeypatch.setenv("http_proxy", proxy.url)
    shutil.copytree(JOB_V1.with_name("job-v1-with-pauses"), tmp_path / "job")
    await Crawl(
        ["http://busy.test/"],
        JOBDIR=str(tmp_path / "job"),
        ROBOTS_RFC_RETRY_AFTER=False,
    )
    assert proxy.paths == ["http://busy.test/robots.txt", "http://busy.test/"]


@crawls
async def test_the_marks_of_a_queued_request_of_version_1_are_taken_off(serve):
    sample = json.loads((JOB_V1.parent / "queued-request-v1.json").read_text())
    (response,) = (await Crawl([{"url": serve().url, **sample}])).spider.responses
    request = response.request
    assert request.dont_filter is False
    assert request.priority == 7
    assert request.meta["download_slot"] == "mine"


class WithoutCallbacks(scrapy.Spider):
    name = "follower"


class FailsToOpen:
    def open_spider(self):
        raise ValueError("no database")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"spider": WithoutCallbacks}, "does not fit this spider"),
        ({"ITEM_PIPELINES": {FailsToOpen: 1}}, "no database"),
    ],
)
@crawls
async def test_a_run_that_cannot_start_leaves_the_requests_in_the_job_file(
    tmp_path, options, words
):
    shutil.copytree(JOB_V1, tmp_path / "job")
    with pytest.raises(ValueError, match=words):
        await Crawl(JOBDIR=str(tmp_path / "job"), **options)
    original = (JOB_V1 / "robots_rfc.json").read_bytes()
    assert (tmp_path / "job" / "robots_rfc.json").read_bytes() == original


@crawls
async def test_a_job_file_that_cannot_be_read_stops_the_crawl(tmp_path):
    (tmp_path / "robots_rfc.json").mkdir()
    with pytest.raises(ValueError, match=r"robots_rfc\.json cannot be read"):
        await Crawl(JOBDIR=str(tmp_path))


@crawls
async def test_a_job_file_that_cannot_be_written_is_an_error_and_loses_no_request(
    serve, tmp_path, caplog
):
    site = serve(hang)
    (tmp_path / "robots_rfc.json.tmp").mkdir()
    await stopped_job(site, site.urls("/a"), tmp_path)
    (error,) = logged(caplog, "ERROR")
    assert "robots_rfc.json" in error
    site.routes[ROBOTS] = ""
    await Crawl(JOBDIR=str(tmp_path))
    assert site.pages == ["/a"]


@pytest.mark.parametrize(("hosts", "priorities"), [(150, 1), (2, 75)])
def test_requests_of_more_hosts_or_priorities_than_the_process_may_open_files_are_saved(
    serve, launch, tmp_path, hosts, priorities
):
    if not hasattr(resource, "prlimit"):
        pytest.skip("needs Linux, to limit the files of another process")
    proxy = serve(delayed(3600))
    urls = {
        f"http://host{host}.test/{n}": -n
        for host in range(hosts)
        for n in range(priorities)
    }
    requests = [
        {"url": url, "priority": priority, "meta": {"proxy": proxy.url}}
        for url, priority in urls.items()
    ]
    last = {"url": f"{serve().url}/last", "priority": -1000}
    settings = {"JOBDIR": tmp_path / "job", "ROBOTS_RFC_MAX_CRAWL_DELAY": 3600}
    first = launch([*requests, last], **settings, **HOLDING_IN_PROCESS)
    first.block_until(
        lambda: len(proxy.log) == hosts and f"(200) <GET {last['url']}>" in first.log
    )
    resource.prlimit(first.process.pid, resource.RLIMIT_NOFILE, (200, 200))
    first.process.send_signal(signal.SIGINT)
    assert "robots_rfc/unsaved" not in first.result()["stats"]
    launch([], ROBOTS_RFC_CRAWL_DELAY=False, **settings).result()
    pages = [path for path in proxy.paths if not path.endswith(ROBOTS)]
    assert sorted(pages) == sorted(urls)


@crawls
async def test_requests_that_shared_a_queue_get_their_own_slot_and_priority_back(
    serve, tmp_path, monkeypatch
):
    monkeypatch.setattr("scrapy_robots_rfc.scheduler.requeue.MAX_QUEUES", 1)
    site = serve(hang)
    priorities = [5, 5, 4, 4, 3, 2]
    slots = [None, None, None, "mine", "mine", None]
    requests = [
        {
            "url": url,
            "priority": priority,
            "meta": {"download_slot": slot} if slot else {},
        }
        for url, priority, slot in zip(site.numbered(6), priorities, slots, strict=True)
    ]
    await stopped_job(site, requests, tmp_path, **HOLDING)
    saved = json.loads((tmp_path / "requests.queue" / "active.json").read_text())
    assert sum(map(len, saved.values())) == 3
    site.routes[ROBOTS] = ""
    resumed = await Crawl(JOBDIR=str(tmp_path))
    responses = sorted(resumed.spider.responses, key=lambda response: response.url)
    assert [response.request.priority for response in responses] == priorities
    used_slots = [response.meta["download_slot"] for response in responses]
    assert used_slots == [slot or site.host for slot in slots]
    for response in responses:
        assert not any("_robots_rfc" in key for key in response.meta)


class DropsRepeats(Component):
    """A filter on the signal that takes no notice of ``dont_filter``."""

    @classmethod
    def from_crawler(cls, crawler):
        extension = super().from_crawler(crawler)
        extension.seen = set()
        crawler.signals.connect(extension.scheduled, scrapy.signals.request_scheduled)
        return extension

    def scheduled(self, request):
        if request.url in self.seen:
            raise IgnoreRequest
        self.seen.add(request.url)


@crawls
async def test_a_projects_filter_drops_none_that_go_back_at_a_stop_or_in_a_crowd(
    serve, tmp_path
):
    site = serve(hang)
    settings = {
        "JOBDIR": str(tmp_path),
        "EXTENSIONS": {DropsRepeats: 1},
        "CONCURRENT_REQUESTS": 2,
    }
    settings |= HOLDING
    stopped = Crawl(site.numbered(10), **settings)
    await until(lambda: stopped.held == 10)
    await stopped.stop()
    site.routes[ROBOTS] = once(lambda: resumed.held == 10, "")
    resumed = Crawl(**settings)
    assert (await resumed).dequeued > 10
    assert sorted(site.url + path for path in site.pages) == site.numbered(10)


class Refuses(Scheduler):
    def enqueue_request(self, request):
        if request.dont_filter and request.url.endswith("/full"):
            raise OSError("No space left on device")
        return not request.dont_filter and super().enqueue_request(request)


@crawls
async def test_a_request_that_the_scheduler_does_not_take_back_is_named_with_the_cause(
    serve, caplog
):
    crawl = Crawl(serve(hang).urls("/dropped", "/full"), SCHEDULER=Refuses)
    await until(lambda: crawl.held == 2)
    assert (await crawl.stop()).stats["robots_rfc/unsaved"] == 2
    assert sorted(line.rpartition("/")[2] for line in logged(caplog, "WARNING")) == [
        "dropped could not be saved: the scheduler dropped it",
        "full could not be saved: OSError: No space left on device",
    ]
