"""The backlog of a site that must wait stays in the scheduler.

All else is as under Scrapy's own queue.
"""

import json
import resource
import signal

import pytest
from scrapy import Request, signals
from scrapy.core.scheduler import Scheduler
from scrapy.pqueues import DownloaderAwarePriorityQueue, ScrapyPriorityQueue
from scrapy.squeues import LifoMemoryQueue, PickleLifoDiskQueue

from scrapy_robots_rfc import RobotsPriorityQueue
from scrapy_robots_rfc.scheduler.priority_queue import MAX_MOVES
from scrapy_robots_rfc.scheduler.site_filter import FOR_RULES, MAX_IN_LINE

from ..support.crawling import FEW_ITEMS, HOLDING, Crawl, crawls, logged, sleep, until
from ..support.sites import PRIVATE, ROBOTS, delayed, hang, links, once, smallest_gap
from ..support.spider import Follower, OtherQueue
from ..throttle.test_holding import chain_site
from .test_stopping import FOR_EVER

ADDON = {"DOWNLOADER_MIDDLEWARES": {}, "ADDONS": {"scrapy_robots_rfc.Addon": 100}}
WITHOUT_US = {"DOWNLOADER_MIDDLEWARES": {}}


class OtherScheduler(Scheduler):
    pass


class NotesItsQueue(Follower):
    def parse(self, response):
        self.queue = self.crawler.engine._slot.scheduler.mqs
        return super().parse(response)


class PausesAtOnce(Follower):
    """Fills the scheduler, and has nothing downloaded."""

    async def start(self):
        self.crawler.engine.pause()
        for request in self.requests:
            self.crawler.engine.crawl(self.request(**request))
        self.filled = True
        return
        yield


async def queued_job(requests, **settings):
    crawl = Crawl(
        [each if isinstance(each, dict) else {"url": each} for each in requests],
        PausesAtOnce,
        **settings,
    )
    await until(lambda: hasattr(crawl.spider, "filled"))
    await crawl.stop()


def in_slot(slot, urls, **options):
    return [{"url": url, "meta": {"download_slot": slot}, **options} for url in urls]


@pytest.mark.parametrize(
    ("settings", "queue"),
    [
        ({}, RobotsPriorityQueue),
        (ADDON, RobotsPriorityQueue),
        (
            {"SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.DownloaderAwarePriorityQueue"},
            RobotsPriorityQueue,
        ),
        (
            {
                "SCHEDULER_PRIORITY_QUEUE": "scrapy_robots_rfc.RobotsPriorityQueue",
                **WITHOUT_US,
            },
            RobotsPriorityQueue,
        ),
        (
            {
                "SCHEDULER_PRIORITY_QUEUE": RobotsPriorityQueue,
                "SCHEDULER": OtherScheduler,
            },
            RobotsPriorityQueue,
        ),
        (
            {"SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.ScrapyPriorityQueue"},
            ScrapyPriorityQueue,
        ),
        (HOLDING, OtherQueue),
        ({"SCHEDULER": OtherScheduler}, DownloaderAwarePriorityQueue),
        ({"ROBOTSTXT_OBEY": False, **ADDON}, DownloaderAwarePriorityQueue),
    ],
)
@crawls
async def test_only_scrapys_default_queue_is_replaced(serve, settings, queue):
    site = serve()
    crawl = await Crawl(site.numbered(3), NotesItsQueue, **settings)
    assert type(crawl.spider.queue) is queue
    assert len(site.pages) == 3
    assert crawl.crawler.settings.frozen is True


@pytest.mark.parametrize("concurrency", [4, 2000])
@pytest.mark.parametrize("robots", [delayed(60), hang, 503])
@crawls
async def test_a_backlog_stays_in_the_scheduler_and_holds_up_no_other_site(
    serve, robots, concurrency, caplog
):
    slow = serve(robots)
    healthy = chain_site(serve, 30)
    index = serve(404, {"/": links(*slow.numbered(1200), f"{healthy.url}/0")})
    crawl = Crawl(
        [index.url],
        ROBOTS_RFC_MAX_HELD=100,
        CONCURRENT_REQUESTS=concurrency,
        **FOR_EVER,
    )
    await until(lambda: len(healthy.pages) == 30)
    assert crawl.dequeued <= 1 + 30 + FOR_RULES
    await crawl.stop()
    assert slow.pages == []
    assert "MAX_HELD" not in caplog.text


@crawls
async def test_more_delayed_hosts_than_can_be_held_hold_up_no_other_site(serve):
    proxy = serve(delayed(3600))
    healthy = chain_site(serve)
    slow = [
        {"url": f"http://h{n % 30}.test/{n}", "meta": {"proxy": proxy.url}}
        for n in range(150)
    ]
    healthy.routes["/0"] = once(lambda: len(proxy.log) == 30, healthy.routes["/0"])
    crawl = Crawl(
        [*slow, f"{healthy.url}/0"],
        ROBOTS_RFC_MAX_HELD=5,
        CONCURRENT_REQUESTS=4,
        **FOR_EVER,
    )
    await until(lambda: len(healthy.pages) == 20)
    await crawl.stop()
    assert len(proxy.log) == 30


@crawls
async def test_a_burst_that_cannot_be_held_goes_back_and_keeps_a_new_hosts_delay(
    serve,
):
    site = serve(delayed(0.1))
    index = serve(404, {"/": links(*site.numbered(12))})
    crawl = await Crawl([index.url], ROBOTS_RFC_MAX_HELD=2)
    assert len(site.pages) == 12
    assert smallest_gap(site) >= 0.1
    assert crawl.dequeued > 13


@pytest.mark.parametrize("slots", [1, 5])
@crawls
async def test_a_hosts_requests_leave_in_priority_order_a_late_urgent_one_too(
    serve, slots
):
    def schedule(path, priority):
        meta = {"download_slot": f"slot{priority % slots}"} if slots > 1 else {}
        crawl.crawler.engine.crawl(
            Request(site.url + path, priority=priority, meta=meta)
        )

    scheduled = []
    site = serve(delayed(0.05), {"/first": once(lambda: scheduled, "")})
    crawl = Crawl(site.urls("/first"))
    await until(lambda: site.pages)
    for priority in (2, 0, 3, 1):
        schedule(f"/{priority}", priority)
    await until(lambda: crawl.dequeued > 1)
    for priority in (9, 7, 8):
        schedule(f"/{priority}", priority)
    await sleep(0.1)
    scheduled.append(True)
    await crawl
    assert site.pages == ["/first", "/9", "/8", "/7", "/3", "/2", "/1", "/0"]


@crawls
async def test_ever_more_urgent_requests_are_not_all_held(serve):
    go = []
    site = serve(delayed(0.01), {"/first": once(lambda: go, "")})
    crawl = Crawl(site.urls("/first"))
    await until(lambda: site.pages)
    for priority in range(40):
        crawl.crawler.engine.crawl(Request(f"{site.url}/{priority}", priority=priority))
        await until(lambda taken=priority + 2: crawl.dequeued == taken)
    await until(lambda: len(crawl.crawler.engine.downloader.active) == 1 + MAX_IN_LINE)
    go.append(True)
    await crawl
    assert site.pages[1:] == [f"/{priority}" for priority in reversed(range(40))]


@crawls
async def test_the_slot_with_the_fewest_downloads_goes_first(serve):
    busy = serve(
        404, {f"/page/{n}": once(lambda: len(quick.pages) == 21, "") for n in range(20)}
    )
    quick = serve()
    # Both sites' rules are known first, so that neither is skipped for lack of them.
    page = links(*busy.numbered(20), *quick.numbered(20))
    index = serve(404, {"/": once(lambda: len(crawl.fetched) == 2, page)})
    # With room for all 40 links at once, the queue has both sites' when it chooses.
    crawl = Crawl(
        [busy.url, quick.url, index.url], CONCURRENT_REQUESTS=4, CONCURRENT_ITEMS=100
    )
    await crawl
    # Taking the sites in turn would have filled the downloader with the busy site's
    # requests, for the 30 s that they wait.
    assert sum(hit.time < quick.log[-1].time for hit in busy.log[2:]) < 4
    assert len(busy.pages) == 1 + 20


@crawls
async def test_start_requests_keep_their_order_and_come_after_others_of_their_priority(
    serve, tmp_path
):
    site = serve()
    starts = [
        {"url": url, "meta": {"is_start_request": True}} for url in site.numbered(3)
    ]
    await queued_job([*starts, *site.urls("/a", "/b")], JOBDIR=str(tmp_path))
    await Crawl(JOBDIR=str(tmp_path), CONCURRENT_REQUESTS=1)
    assert site.pages == ["/b", "/a", "/page/0", "/page/1", "/page/2"]


@crawls
async def test_sites_in_one_slot_keep_its_priorities_and_do_not_wait_for_each_other(
    serve,
):
    slow = serve(delayed(3600))
    proxy = serve()
    meta = {"proxy": proxy.url, "download_slot": "one"}
    known = [{"url": f"http://h{n}.test/", "meta": meta} for n in range(3)]
    crawl = Crawl(
        [*in_slot("one", slow.numbered(50), priority=5), *known],
        CONCURRENT_REQUESTS=1,
        **FOR_EVER,
    )
    await until(lambda: len(crawl.fetched) == 3)
    for n in (4, 0, 8, 1, 2, 7, 3, 6, 5):
        crawl.crawler.engine.crawl(
            Request(f"http://h{n % 3}.test/{n}", priority=-n, meta=meta)
        )
    await until(lambda: len(crawl.fetched) == 12)
    await crawl.stop()
    assert [path[-1] for path in proxy.paths[6:]] == list("012345678")
    assert {response.meta["download_slot"] for response in crawl.spider.responses} == {
        "one"
    }
    assert slow.pages == []


@crawls
async def test_neither_a_hosts_other_origin_nor_an_exempt_request_waits_for_rules(
    serve,
):
    stuck = serve(hang)
    healthy = serve(host=stuck.host)
    exempt = {"url": f"{stuck.url}/exempt", "meta": {"dont_obey_robotstxt": True}}
    crawl = Crawl([*stuck.numbered(50), *healthy.numbered(20), exempt], **FOR_EVER)
    await until(lambda: len(crawl.fetched) == 21)
    await crawl.stop()
    assert stuck.pages == ["/exempt"]


@pytest.mark.parametrize("slot", [None, "mine"])
@pytest.mark.parametrize(
    ("first", "second"), [({}, WITHOUT_US), (WITHOUT_US, {}), ({}, {})]
)
@crawls
async def test_a_job_of_either_queue_resumes_on_the_other(
    serve, tmp_path, first, second, slot
):
    sites = [serve(delayed(0.01)), serve(), serve(host="127.0.0.1")]
    requests = []
    for site in sites:
        for n in range(3):
            requests += in_slot(slot, site.numbered(2, f"/{n}"), priority=n)
    await queued_job(requests, JOBDIR=str(tmp_path), **first)
    crawl = await Crawl(JOBDIR=str(tmp_path), **second)
    assert crawl.fetched == sorted(each["url"] for each in requests)
    assert sum(len(site.pages) for site in sites) == 18
    assert json.loads((tmp_path / "requests.queue" / "active.json").read_text()) == {}


@pytest.mark.parametrize("slot", [None, "mine"])
@crawls
async def test_a_backlog_that_scrapys_queue_has_left_holds_up_no_other_site(
    serve, tmp_path, slot
):
    slow = serve(delayed(3600))
    healthy = serve()
    requests = in_slot(slot, healthy.numbered(5) + slow.numbered(2 * MAX_MOVES + 50))
    await queued_job(requests, JOBDIR=str(tmp_path), **WITHOUT_US)
    crawl = Crawl(JOBDIR=str(tmp_path), **FOR_EVER)
    await until(lambda: len(healthy.pages) == 5)
    await crawl.stop()
    assert crawl.dequeued <= 5 + FOR_RULES
    await Crawl(JOBDIR=str(tmp_path), ROBOTS_RFC_CRAWL_DELAY=False)
    assert len(slow.pages) == len(set(slow.pages)) == 2 * MAX_MOVES + 50


@crawls
async def test_a_job_of_another_kind_of_queue_is_refused_as_scrapy_refuses_it(
    serve, tmp_path
):
    await queued_job(
        [serve().url],
        JOBDIR=str(tmp_path),
        SCHEDULER_PRIORITY_QUEUE=ScrapyPriorityQueue,
    )
    with pytest.raises(ValueError, match="incompatible priority queue"):
        await Crawl(JOBDIR=str(tmp_path))


@crawls
async def test_requests_that_cannot_be_serialised_strand_no_other(serve, tmp_path):
    site = serve(delayed(0.01))
    odd = [{"url": url, "meta": {"f": lambda: 1}} for url in site.numbered(3, "/odd")]
    await Crawl([*odd[:1], *site.numbered(20), *odd[1:]], JOBDIR=str(tmp_path))
    assert len(site.pages) == 23
    assert smallest_gap(site) >= 0.01


@crawls
async def test_one_that_cannot_be_serialised_strands_no_start_request_of_its_priority(
    serve, tmp_path
):
    site = serve()
    start = {"meta": {"is_start_request": True}}
    odd = {"meta": {"f": lambda: 1}}
    crawl = Crawl(
        [{"url": f"{site.url}/start", **start}, {"url": f"{site.url}/odd", **odd}],
        PausesAtOnce,
        JOBDIR=str(tmp_path),
    )
    await until(lambda: hasattr(crawl.spider, "filled"))
    crawl.crawler.engine.unpause()
    crawl.crawler.engine.crawl(Request(serve().url))
    await crawl
    assert sorted(site.pages) == ["/odd", "/start"]


class NotesItsKey(LifoMemoryQueue):
    @classmethod
    def from_crawler(cls, crawler, key):
        crawler.stats.inc_value(f"queue{key.partition('-')[0]}")
        return cls()


@crawls
async def test_a_projects_own_memory_queue_gets_the_key_of_its_slot(serve):
    second = serve()
    first = serve(404, {"/": links(second.url)})
    crawl = await Crawl(
        [first.url],
        SCHEDULER_MEMORY_QUEUE=NotesItsKey,
        SCHEDULER_START_MEMORY_QUEUE=None,
    )
    keys = {name for name in crawl.stats if name.startswith("queue/")}
    assert keys == {f"queue/{first.host}", f"queue/{second.host}"}


class CannotPeek(PickleLifoDiskQueue):
    def peek(self):
        raise NotImplementedError


@crawls
async def test_a_job_resumes_with_a_queue_class_that_cannot_peek_and_an_empty_slot(
    serve, tmp_path
):
    site = serve(delayed(0.01))
    settings = {"JOBDIR": str(tmp_path), "SCHEDULER_DISK_QUEUE": CannotPeek}
    for prefix in ("/a", "/b", "/c"):
        await queued_job(in_slot("mine", site.numbered(3, prefix)), **settings)
    active = tmp_path / "requests.queue" / "active.json"
    active.write_text(json.dumps({**json.loads(active.read_text()), "empty": [0]}))
    await Crawl(**settings)
    assert len(site.pages) == len(set(site.pages)) == 9


@crawls
async def test_a_request_with_a_bad_host_fails_by_itself(serve):
    crawl = await Crawl([f"http://{'a.' * 200}test/", serve().url])
    assert [type(error) for error in crawl.errors] == [ValueError]
    assert len(crawl.fetched) == 1


@crawls
async def test_requests_can_be_added_to_a_resumed_job_before_any_is_taken(
    serve, tmp_path
):
    site = serve()
    for prefix in ("/a", "/b", "/c"):
        await queued_job(site.numbered(3, prefix), JOBDIR=str(tmp_path))
    await Crawl(JOBDIR=str(tmp_path))
    assert len(set(site.pages)) == 9


class Lazy(Follower):
    """Scrapy's recipe."""

    async def start(self):
        for request in self.requests:
            if self.crawler.engine.needs_backout():
                await self.crawler.signals.wait_for(signals.scheduler_empty)
            yield self.request(request)


@crawls
async def test_a_lazy_start_is_told_to_wait_and_later_to_go_on(serve):
    site = serve(once(lambda: go, delayed(0.01)))
    go = []
    crawl = Crawl(site.numbered(80), Lazy, ROBOTS_RFC_MAX_HELD=20)
    await until(lambda: crawl.stats.get("scheduler/enqueued", 0) >= 20)
    await sleep(0.3)
    go.append(crawl.stats["scheduler/enqueued"])
    assert go[0] <= 20 + FOR_RULES + 1
    assert len((await crawl).fetched) == 80


@crawls
async def test_peeking_shows_the_next_request_that_need_not_wait(serve):
    slow = serve(delayed(3600))
    other = serve()
    crawl = Crawl(slow.numbered(20), **FOR_EVER)
    await until(
        lambda: (
            crawl.stats.get("robots_rfc/sites/read")
            and crawl.stats["scheduler/enqueued"] == 20
        )
    )
    await sleep(0.1)
    queue = crawl.crawler.engine._slot.scheduler.mqs
    assert queue.peek() is None
    assert len(queue) == 20 - crawl.dequeued
    assert len(queue.pqueues[slow.host]) == 20 - crawl.dequeued
    request = Request(other.url)
    queue.push(request)
    assert queue.peek() is request is queue.pop()
    await crawl.stop()


@pytest.mark.slow
@crawls
async def test_a_download_slot_is_in_the_queue_while_it_has_requests(serve):
    site = serve()
    crawl = Crawl([{"url": site.url}], PausesAtOnce)
    await until(lambda: hasattr(crawl.spider, "filled"))
    queue = crawl.crawler.engine._slot.scheduler.mqs
    assert site.host in queue
    assert "mine" not in queue
    queue.push(Request(site.url, meta={"download_slot": "mine"}))
    assert "mine" in queue
    assert "other" not in queue
    for _ in range(2):
        assert queue.pop()
    assert "mine" not in queue
    assert site.host not in queue
    await crawl.stop()


def test_a_job_may_have_more_hosts_than_the_process_may_open_files(
    serve, launch, tmp_path
):
    if not hasattr(resource, "prlimit"):
        pytest.skip("needs Linux, to limit the files of another process")

    def start(requests, **more):
        crawl = launch(
            requests,
            JOBDIR=tmp_path / "job",
            CONCURRENT_REQUESTS=4,
            **FEW_ITEMS,
            **FOR_EVER,
            **more,
        )
        resource.prlimit(crawl.process.pid, resource.RLIMIT_NOFILE, (150, 150))
        return crawl

    proxy = serve(delayed(3600))
    urls = [f"http://host{host}.test/{n}" for n in range(3) for host in range(200)]
    first = start(
        [
            {"url": url, "priority": -int(url[-1]), "meta": {"proxy": proxy.url}}
            for url in urls
        ]
    )
    first.block_until(lambda: len(proxy.log) == 200)
    first.process.send_signal(signal.SIGINT)
    assert "robots_rfc/unsaved" not in first.result()["stats"]
    start([], ROBOTS_RFC_CRAWL_DELAY=False).result()
    pages = [path for path in proxy.paths if not path.endswith(ROBOTS)]
    assert sorted(pages) == sorted(urls)


@pytest.mark.parametrize(
    ("slot", "robots"), [(None, PRIVATE), ("one", PRIVATE), (None, delayed(0.3))]
)
@pytest.mark.parametrize(("origins", "most"), [(44, 1.5), (200, 2)])
@pytest.mark.slow
@crawls
async def test_with_more_origins_than_the_cache_holds_few_files_are_fetched_twice(
    serve, origins, most, slot, robots
):
    proxy = serve(robots)
    meta = {"proxy": proxy.url, "download_slot": slot}
    requests = [
        {"url": f"http://h{host}.test/{n}", "meta": meta}
        for n in range(4)
        for host in range(origins)
    ]
    crawl = await Crawl(
        requests, ROBOTS_RFC_CACHE_SIZE=40, CONCURRENT_REQUESTS=8, **FEW_ITEMS
    )
    assert len(crawl.fetched) == 4 * origins
    assert sum(path.endswith(ROBOTS) for path in proxy.paths) <= most * origins


@pytest.mark.parametrize(("origins", "most"), [(44, 1.5), (200, 2)])
@pytest.mark.slow
@crawls
async def test_that_holds_for_sites_whose_pages_each_lead_to_the_next(
    serve, monkeypatch, origins, most
):
    proxy = serve(PRIVATE, {f"/{n}": links(f"/{n + 1}") for n in range(4)})
    monkeypatch.setenv("http_proxy", proxy.url)
    # Fewer pages are under way than the cache holds, as with a cache of the usual size.
    # Scrapy 2.14 would have 60 wait for callbacks.
    few = {"CONCURRENT_REQUESTS": 8, "SCRAPER_SLOT_MAX_ACTIVE_SIZE": 4096}
    crawl = await Crawl(
        [f"http://h{n}.test/0" for n in range(origins)],
        ROBOTS_RFC_CACHE_SIZE=40,
        **few,
        **FEW_ITEMS,
    )
    assert len(crawl.fetched) == 5 * origins
    assert sum(path.endswith(ROBOTS) for path in proxy.paths) <= most * origins


@crawls
async def test_sites_that_never_end_starve_no_other(serve, monkeypatch, caplog):
    proxy = serve(
        PRIVATE, {f"/{n}": links(f"/{2 * n}", f"/{2 * n + 1}") for n in range(1, 2000)}
    )
    monkeypatch.setenv("http_proxy", proxy.url)
    crawl = Crawl(
        [f"http://h{host}.test/1" for host in range(12)],
        ROBOTS_RFC_CACHE_SIZE=4,
        CONCURRENT_REQUESTS=1,
    )
    await until(lambda: len({url.split("/")[2] for url in crawl.fetched}) == 12)
    await crawl.stop()
    assert logged(caplog, "ERROR") == []


@pytest.mark.slow
def test_a_backlog_of_large_requests_stays_on_disk_and_none_is_lost_at_a_stop(
    serve, launch, tmp_path
):
    site = serve(delayed(3600))
    job = {"JOBDIR": tmp_path / "job", **FOR_EVER}
    last = serve()
    first = launch(
        [*({"url": url, "ballast": 150_000} for url in site.numbered(1000)), last.url],
        # The peak memory of a fork leaves out the libraries that it has not used.
        new_process=True,
        **job,
    )
    first.block_until(lambda: last.pages and site.log)
    first.process.send_signal(signal.SIGINT)
    assert (first.result()["peak_kb"] or 0) * 1024 < 150e6
    launch([], ROBOTS_RFC_CRAWL_DELAY=False, **FEW_ITEMS, **job).result()
    assert sorted(site.url + path for path in site.pages) == sorted(site.numbered(1000))
