"""Pages that ask us to slow down."""

import time
from email.utils import formatdate
from itertools import cycle, pairwise

import pytest
from scrapy import Request, signals
from scrapy.exceptions import IgnoreRequest

from ..scheduler.test_outages import Lends
from ..scheduler.test_stopping import with_files
from ..support.crawling import (
    HOLDING,
    NO_WAIT,
    RUNTIMES,
    Component,
    Crawl,
    crawls,
    logged,
    until,
)
from ..support.middlewares import beside
from ..support.sites import (
    ROBOTS,
    delayed,
    for_a_while,
    hang_up,
    in_turn,
    links,
    once,
    redirect,
    reply,
    slowly,
    smallest_gap,
)
from .test_holding import chain_site
from .test_pacing import Collector

# Without a delay, or with one shorter than a turn of the reactor, Scrapy lets several
# requests out at once.
ONE_BY_ONE = {
    "CONCURRENT_REQUESTS_PER_DOMAIN": 1,
    "DOWNLOAD_DELAY": 0.25,
    "RANDOMIZE_DOWNLOAD_DELAY": False,
}


def gaps(site):
    return [later.time - earlier.time for earlier, later in pairwise(site.log[1:])]


def everywhere(route, count):
    return {f"/page/{n}": route for n in range(count)}


@pytest.mark.parametrize("reactor", RUNTIMES)
@pytest.mark.parametrize("status", [429, 503])
def test_the_whole_host_pauses_even_what_waits_in_its_download_slot(
    serve, launch, status, reactor
):
    first = slowly(0.3, reply(status=status, Retry_After=1))
    site = serve(404, everywhere(in_turn(first, "page"), 12))
    crawl = launch(site.numbered(12), **ONE_BY_ONE, **RUNTIMES[reactor])
    result = crawl.result()
    assert len(site.pages) == 13
    assert len(result["responses"]) == 12
    assert result["stats"]["robots_rfc/rests"] == 1
    assert gaps(site)[0] >= 1.3
    assert result["stats"]["retry/count"] == 1


@crawls
async def test_other_sites_go_on_during_a_pause(serve):
    site = serve(404, everywhere(reply(status=429, Retry_After=250), 50))
    healthy = chain_site(serve)
    healthy.routes["/0"] = once(
        lambda: crawl.stats.get("robots_rfc/rests"), healthy.routes["/0"]
    )
    settings = {"CONCURRENT_REQUESTS": 4, **ONE_BY_ONE}
    crawl = Crawl([*site.numbered(50), f"{healthy.url}/0"], **settings)
    await until(lambda: len(healthy.pages) == 20)
    await crawl.stop()
    assert len(site.pages) == 1
    assert crawl.errors == []


@crawls
async def test_after_the_probe_those_that_waited_go_together(serve):
    site = serve(404, {"/": in_turn(reply(status=429, Retry_After=1), "")})
    site.routes |= everywhere(in_turn("", once(lambda: len(site.pages) >= 7, "")), 6)
    crawl = Crawl(site.urls("/"), **HOLDING)
    await until(lambda: crawl.stats.get("robots_rfc/rests"))
    for url in site.numbered(6):
        crawl.crawler.engine.crawl(Request(url))
    await until(lambda: len(site.pages) == 8)
    await crawl
    assert gaps(site)[0] >= 1


@crawls
async def test_a_date_is_read_by_the_sites_own_clock(serve):
    def behind_by_an_hour(handler):
        handler.date_time_string = lambda: formatdate(int(now) - 3600, usegmt=True)
        reply(status=503, Retry_After=formatdate(int(now) - 3599, usegmt=True))(handler)

    now = time.time()
    site = serve(404, {"/": in_turn(behind_by_an_hour, "")})
    await Crawl(site.urls("/"))
    assert gaps(site)[0] >= 1


@crawls
async def test_a_429_that_names_no_time_gets_a_growing_pause(serve, monkeypatch):
    monkeypatch.setattr("scrapy_robots_rfc.throttle.refusing_host.FIRST_PAUSE", 0.5)
    site = serve(
        404, {"/": in_turn(429, reply(status=429, Retry_After="soon"), 429, "")}
    )
    crawl = await Crawl(site.urls("/"), RETRY_TIMES=1)
    for gap, least in zip(gaps(site), (0.5, 1, 2), strict=True):
        assert gap >= least
    assert crawl.fetched == site.urls("/")


@crawls
async def test_a_pause_keeps_within_the_longest_delay_and_crawl_delay_goes_on(serve):
    site = serve(
        delayed(0.05), everywhere(in_turn(reply(status=429, Retry_After=3600), ""), 4)
    )
    crawl = await Crawl(site.numbered(4), ROBOTS_RFC_MAX_CRAWL_DELAY=0.5)
    assert gaps(site)[0] >= 0.5
    assert smallest_gap(site) >= 0.05
    assert len(crawl.fetched) == 4


@pytest.mark.parametrize(
    ("status", "headers", "settings"),
    [
        (429, {"Retry_After": 3600}, {"ROBOTS_RFC_RETRY_AFTER": False}),
        (429, {"Retry_After": 3600}, {"ROBOTS_RFC_DRY_RUN": True}),
        (429, {"Retry_After": 3600}, {"ROBOTS_RFC_EXEMPT_HOSTS": ["127.0.0.1"]}),
        (429, {"Retry_After": 3600}, {"ROBOTS_RFC_MAX_CRAWL_DELAY": 0}),
        (500, {"Retry_After": 3600}, {}),
        (503, {}, {}),
    ],
)
@crawls
async def test_nothing_else_pauses_a_host(serve, status, headers, settings):
    site = serve(404, {"/": in_turn(reply(status=status, **headers), "")})
    crawl = await Crawl(site.urls("/"), **settings)
    assert site.pages == ["/", "/"]
    assert "robots_rfc/rests" not in crawl.stats


@crawls
async def test_a_pause_binds_the_other_workers(serve, launch, redis_server):
    site = serve(404, {"/busy": reply(status=429, Retry_After=4)})
    settings = {"ROBOTS_RFC_STORE": redis_server.url, "RETRY_ENABLED": False}
    worker = launch(site.urls("/busy"), **settings)
    await until(lambda: redis_server.client.exists(f"robots_rfc:rest:{site.host}"))
    await Crawl(site.urls("/a"), **settings)
    assert site.pages == ["/busy", "/a"]
    assert gaps(site)[0] >= 4
    assert worker.result()["reason"] == "finished"


def limited(answers, seconds, refusal):
    """A route that gives so many answers and then refuses for so long, in a loop."""
    state = {"left": answers, "until": 0}

    def route(handler):
        if not state["left"]:
            state.update(left=answers, until=time.monotonic() + seconds)
        refuses = time.monotonic() < state["until"]
        state["left"] -= not refuses
        (refusal if refuses else reply())(handler)

    return route


@pytest.mark.parametrize("queue", [{}, HOLDING])
@crawls
async def test_a_spell_of_429s_loses_no_page_and_none_is_asked_for_early(serve, queue):
    spell = for_a_while(2, reply(status=429, Retry_After=2), "")
    site = serve(404, everywhere(in_turn("", "", "", spell), 20))
    crawl = await Crawl(site.numbered(20), **ONE_BY_ONE, **queue)
    assert crawl.fetched == sorted(site.numbered(20))
    assert len(site.pages) == 21
    assert gaps(site)[3] >= 2


@pytest.mark.parametrize("refusal", [429, 503, reply(status=503, Retry_After=1)])
@pytest.mark.slow
@crawls
async def test_while_every_page_is_refused_one_probes_and_none_spends_its_retries(
    serve, refusal
):
    site = serve(404, everywhere(for_a_while(4, refusal, ""), 20))
    crawl = await Crawl(site.numbered(20), **ONE_BY_ONE)
    assert crawl.fetched == sorted(site.numbered(20))
    assert len(site.pages) <= 20 + 6 + 3
    retries = [each.meta.get("retry_times", 0) for each in crawl.spider.responses]
    assert max(retries) == (1 if refusal == 503 else 0)


@crawls
async def test_a_site_that_limits_its_rate_again_and_again_loses_no_page(
    serve, monkeypatch
):
    monkeypatch.setattr("scrapy_robots_rfc.throttle.refusing_host.FIRST_PAUSE", 0)
    site = serve(404, everywhere(limited(3, 0.3, reply(status=429)), 24))
    crawl = await Crawl(site.numbered(24), RETRY_TIMES=1)
    assert crawl.fetched == sorted(site.numbered(24))


@pytest.mark.parametrize("job", [False, True])
@crawls
async def test_a_host_that_refuses_every_page_for_ever_is_given_up_as_an_outage(
    serve, tmp_path, job, caplog
):
    site = serve(404, everywhere(429, 300))
    settings = {"JOBDIR": str(tmp_path) if job else None}
    crawl = await Crawl(site.numbered(300), ROBOTS_RFC_HOLD_TIMEOUT=2, **settings)
    assert len(site.pages) <= 8 + 4
    if job:
        assert crawl.errors == []
        assert crawl.stats["finish_reason"] == "robots_deferred"
        site.routes |= everywhere("", 300)
        assert (await Crawl(**settings)).fetched == sorted(site.numbered(300))
    else:
        assert crawl.reasons == ["unreachable"] * 300
        assert crawl.stats["finish_reason"] == "finished"
        (error,) = logged(caplog, "ERROR")
        assert site.host in error
        assert "HTTP 429" in error
        assert "HTTP 429" in str(crawl.errors[0])


@crawls
async def test_a_page_that_is_always_refused_costs_no_other(serve):
    site = serve(404, {"/never": 429})
    requests = [{"url": f"{site.url}/never", "priority": 1000}, *site.numbered(20)]
    crawl = await Crawl(requests, CONCURRENT_REQUESTS=1, ROBOTS_RFC_HOLD_TIMEOUT=2.5)
    assert crawl.fetched == sorted(site.numbered(20))
    assert crawl.reasons == ["unreachable"]


@pytest.mark.parametrize("queue", [{}, HOLDING])
@crawls
async def test_a_broken_part_of_a_site_that_answers_503_costs_no_other_page(
    serve, queue
):
    site = serve(404, everywhere(503, 12))
    requests = [{"url": url, "priority": 10} for url in site.numbered(12)]
    requests += site.numbered(10, "/well")
    crawl = await Crawl(
        requests, CONCURRENT_REQUESTS=1, ROBOTS_RFC_HOLD_TIMEOUT=0.3, **queue
    )
    assert crawl.fetched == sorted(site.numbered(10, "/well"))
    assert [error.response.status for error in crawl.errors] == [503] * 12


@crawls
async def test_a_probe_whose_connection_fails_spends_its_retries(serve, monkeypatch):
    monkeypatch.setattr("scrapy_robots_rfc.throttle.refusing_host.FIRST_PAUSE", 0)
    site = serve(404, {"/": in_turn(429, hang_up)})
    crawl = await Crawl(site.urls("/"))
    assert crawl.reasons == ["dead"]
    assert crawl.spider.failures[0].request.meta["retry_times"] == 2


@crawls
async def test_a_project_that_retries_nothing_gets_the_429_and_the_host_its_pause(
    serve,
):
    site = serve(404, everywhere(in_turn(429, ""), 3))
    crawl = await Crawl(site.numbered(3), RETRY_ENABLED=False, CONCURRENT_REQUESTS=1)
    assert [error.response.status for error in crawl.errors] == [429]
    assert len(site.pages) == 3
    assert gaps(site)[0] >= 1


@pytest.mark.parametrize(
    "refusal",
    [reply(status=429, Retry_After=60), reply(status=429, Retry_After=1), 429],
)
@pytest.mark.parametrize("refused", [ROBOTS, "/a.pdf"])
@crawls
async def test_a_stop_does_not_sit_out_the_pause_of_a_cdn(
    serve, tmp_path, monkeypatch, refused, refusal
):
    monkeypatch.setattr("scrapy_robots_rfc.throttle.deferrals.STOP_GRACE", 1.5)
    cdn = serve(404, {refused: refusal})
    site = serve(404, {"/": links(f"{cdn.url}/a.pdf")})
    crawl = Crawl(
        site.urls("/"), Collector, ROBOTS_RFC_HOLD_TIMEOUT=3600, **with_files(tmp_path)
    )
    await until(lambda: refused in cdn.paths)
    await crawl.stop()
    assert crawl.stats["robots_rfc/blocked/unreachable"] == 1
    assert cdn.paths.count(refused) <= 3


@crawls
async def test_media_sit_out_a_pause_and_arrive(serve, tmp_path):
    cdn = serve(404, everywhere(for_a_while(1.5, 429, "file"), 20))
    site = serve(404, {"/": links(*cdn.numbered(20))})
    crawl = await Crawl(site.urls("/"), Collector, **ONE_BY_ONE, **with_files(tmp_path))
    assert crawl.stats["file_status_count/downloaded"] == 20
    assert len(cdn.pages) <= 20 + 2 + 1


class InTurn(Component):
    def process_request(self, request):
        request.meta["proxy"] = next(self.crawler.spider.pool)


class UnlessItHasOne(Component):
    def process_request(self, request):
        if "proxy" not in request.meta:
            request.meta["proxy"] = next(self.crawler.spider.pool)


@pytest.mark.parametrize("picks", [InTurn, UnlessItHasOne])
@pytest.mark.parametrize("concurrency", [1, 16])
@crawls
async def test_a_refusal_of_one_proxy_does_not_stop_the_others(
    serve, picks, concurrency
):
    site = serve()
    banned = serve(404, everywhere(reply(status=429, Retry_After=250), 100))
    proxies = [serve(), banned, serve(), serve(), serve()]
    settings = {
        "pool": cycle(proxy.url for proxy in proxies),
        "CONCURRENT_REQUESTS": concurrency,
        **beside(picks),
    }
    crawl = await Crawl(site.numbered(100), **settings)
    assert crawl.fetched == sorted(site.numbered(100))
    assert 1 <= len(banned.log) <= 8
    assert site.log == []


@pytest.mark.parametrize("job", [False, True])
@crawls
async def test_requests_that_name_a_refused_proxy_wait_for_it_alone(
    serve, tmp_path, job
):
    site = serve()
    good = serve()
    banned = serve(404, everywhere(reply(status=429, Retry_After=3600), 40))
    requests = [
        {"url": url, "meta": {"proxy": (good, banned)[n % 2].url}}
        for n, url in enumerate(site.numbered(40))
    ]
    crawl = await Crawl(
        requests, CONCURRENT_REQUESTS=1, JOBDIR=str(tmp_path) if job else None
    )
    assert len(crawl.fetched) == 20
    assert sum(not path.endswith(ROBOTS) for path in banned.paths) == 1
    assert len(crawl.errors) == (0 if job else 20)
    assert crawl.stats.get("robots_rfc/kept", 0) == (20 if job else 0)


@pytest.mark.parametrize("pages", [2, 40])
@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.slow
@crawls
async def test_when_every_proxy_is_refused_all_pause_and_no_page_is_lost(
    serve, count, pages
):
    site = serve()
    spell = for_a_while(1.5, reply(status=429, Retry_After=1), "")
    proxies = [serve(404, everywhere(spell, pages)) for _ in range(count)]
    settings = {
        "pool": cycle(proxy.url for proxy in proxies),
        **ONE_BY_ONE,
        **beside(InTurn),
    }
    crawl = await Crawl(site.numbered(pages), **settings)
    assert crawl.fetched == sorted(site.numbered(pages))
    assert sum(len(proxy.log) for proxy in proxies) <= 1 + pages + 2 * count


@crawls
async def test_a_pool_of_ever_new_proxies_that_are_all_refused_is_given_up(serve):
    site = serve()
    gateway = serve(404, everywhere(429, 5))
    pool = (gateway.url.replace("//", f"//exit{n}:pw@") for n in range(10_000))
    crawl = await Crawl(site.numbered(5), pool=pool, **beside(InTurn), **NO_WAIT)
    assert crawl.reasons == ["unreachable"] * 5
    assert len(gateway.log) < 70


@pytest.mark.parametrize("ending", ["finished", "stopped"])
@crawls
async def test_a_middleware_hears_how_each_request_ended_that_was_in_the_download_slot(
    serve, ending
):
    refusal = reply(status=429, Retry_After=200 if ending == "stopped" else 1)
    site = serve(404, everywhere(in_turn(slowly(0.5, refusal), ""), 12))
    crawl = Crawl(site.numbered(12), **ONE_BY_ONE, **beside(Lends, 950))
    await until(lambda: crawl.stats.get("robots_rfc/rests"))
    await (crawl.stop() if ending == "stopped" else crawl)
    assert crawl.stats["lent"] == 0
    assert crawl.errors == []
    assert len(site.pages) == (1 if ending == "stopped" else 13)


@crawls
async def test_a_pause_holds_across_a_resume_and_for_the_hosts_other_robots_txt(
    serve, tmp_path
):
    site = serve(404, {"/": in_turn(reply(status=429, Retry_After=3), "")})
    sibling = serve(host=site.host)
    first = Crawl(site.urls("/"), JOBDIR=str(tmp_path))
    await until(lambda: first.stats.get("robots_rfc/rests"))
    await first.stop()
    await Crawl([sibling.url], JOBDIR=str(tmp_path))
    assert site.pages == ["/", "/"]
    assert sibling.pages == ["/"]
    assert min(site.log[2].time, sibling.log[0].time) - site.log[1].time >= 3


@crawls
async def test_a_pause_binds_the_other_spiders_of_the_process(serve):
    site = serve(404, {"/": in_turn(reply(status=429, Retry_After=2), "")})
    first = Crawl(site.urls("/"))
    await until(lambda: first.stats.get("robots_rfc/rests"))
    await Crawl(site.urls("/other"))
    await first
    refusal, *later = (hit.time for hit in site.log if hit.path != ROBOTS)
    assert len(later) == 2
    assert min(later) - refusal >= 2


@pytest.mark.parametrize("refusal", [429, 503, reply(status=429, Retry_After=1)])
@crawls
async def test_a_slow_refusal_counts_as_the_last_try(serve, refusal):
    sites = [serve(404, everywhere(slowly(0.4, refusal), 8)) for _ in range(3)]
    other = serve(404, {"/": slowly(3, "")})
    crawl = await Crawl(
        [*(url for site in sites for url in site.numbered(8)), f"{other.url}/"],
        **NO_WAIT,
    )
    assert len(crawl.errors) == 24
    assert crawl.stats["finish_reason"] == "finished"
    assert all(len(site.pages) <= (40 if refusal == 503 else 14) for site in sites)


@crawls
async def test_a_site_that_is_back_just_as_the_other_work_ends_gets_a_last_probe(serve):
    def mend(handler):
        site.routes |= everywhere("", 5)
        reply()(handler)

    site = serve(404, everywhere(429, 5))
    other = serve(404, {"/": once(lambda: len(site.pages) == 3, slowly(1, mend))})
    crawl = await Crawl([*site.numbered(5), f"{other.url}/"], **ONE_BY_ONE, **NO_WAIT)
    assert len(crawl.fetched) == 6
    assert len(site.pages) == 8


@pytest.mark.parametrize("job", [False, True])
@crawls
async def test_a_pause_and_an_outage_of_robots_txt_on_one_host_end(
    serve, tmp_path, job
):
    busy = serve(404, everywhere(429, 5))
    down = serve(once(lambda: busy.pages, 503), host=busy.host)
    settings = {
        "JOBDIR": str(tmp_path) if job else None,
        "ROBOTS_RFC_HOLD_TIMEOUT": 1.5,
    }
    crawl = await Crawl(busy.numbered(5) + down.numbered(5), **settings)
    assert len(crawl.errors) == (0 if job else 10)
    assert crawl.stats.get("robots_rfc/kept", 0) == (10 if job else 0)


@crawls
async def test_a_job_ends_whose_pause_is_followed_by_an_outage_of_robots_txt(
    serve, tmp_path
):
    site = serve(in_turn(404, 503), everywhere(reply(status=429, Retry_After=2), 20))
    scheduled = set()

    def note(request):
        scheduled.add(request.url)

    def watch(crawler):
        crawler.signals.connect(note, signals.request_scheduled)

    first = Crawl(site.numbered(20), before=watch, JOBDIR=str(tmp_path))
    await until(lambda: first.stats.get("robots_rfc/rests") and len(scheduled) == 20)
    await first.stop()
    crawl = await Crawl(JOBDIR=str(tmp_path), ROBOTS_RFC_HOLD_TIMEOUT=1)
    assert crawl.stats["finish_reason"] == "robots_deferred"
    assert crawl.stats["robots_rfc/kept"] == 20


@pytest.mark.parametrize("queue", [{}, HOLDING])
@pytest.mark.slow
@crawls
async def test_a_section_that_is_always_refused_costs_no_other(serve, queue):
    site = serve(404, {"/search": 429})
    requests = [{"url": f"{site.url}/search?q={n}", "priority": 5} for n in range(60)]
    requests += site.numbered(40)
    crawl = await Crawl(requests, ROBOTS_RFC_HOLD_TIMEOUT=2, **queue)
    assert crawl.fetched == sorted(site.numbered(40))
    assert crawl.reasons == ["unreachable"] * 60
    # Under another queue, the urgent requests go first again whenever a pause ends.
    if not queue:
        assert len(site.pages) < 40 + 60


@crawls
async def test_the_http_cache_does_not_keep_a_refusal(serve, tmp_path):
    site = serve(
        404, everywhere(for_a_while(1, reply(status=429, Retry_After=1), ""), 20)
    )
    cache = {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(tmp_path)}
    crawl = await Crawl(site.numbered(20), **cache)
    assert crawl.fetched == sorted(site.numbered(20))
    site.log.clear()
    assert len((await Crawl(site.numbered(20), **cache)).fetched) == 20
    assert site.log == []


@crawls
async def test_a_page_in_the_http_cache_does_not_wait_for_a_pause(serve, tmp_path):
    site = serve(404, {"/busy": reply(status=429, Retry_After=200)})
    cache = {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(tmp_path)}
    await Crawl(site.urls("/a"), **cache)
    crawl = Crawl(site.urls("/busy"), **cache, **HOLDING)
    await until(lambda: crawl.stats.get("robots_rfc/rests"))
    crawl.crawler.engine.crawl(crawl.spider.request(f"{site.url}/a"))
    await until(lambda: crawl.fetched)
    await crawl.stop()
    assert crawl.fetched == site.urls("/a")
    assert site.pages == ["/a", "/busy"]


@crawls
async def test_a_brief_pause_of_another_worker_is_sat_out_on_the_spot(
    serve, redis_server
):
    site = serve(404)
    redis_server.client.set(f"robots_rfc:rest:{site.host}", "rest", ex=100)
    crawl = await Crawl(
        [site.url], ROBOTS_RFC_STORE=redis_server.url, ROBOTS_RFC_MAX_CRAWL_DELAY=0.2
    )
    assert site.paths == [ROBOTS, "/"]
    assert crawl.dequeued == 1
    assert site.log[1].time - site.log[0].time >= 0.2


@pytest.mark.parametrize(("dont_filter", "times"), [(False, 1), (True, 2)])
@crawls
async def test_a_refusal_does_not_take_a_redirect_past_the_duplicate_filter(
    serve, dont_filter, times
):
    site = serve(404, {"/old": in_turn(429, redirect("/a"))})
    await Crawl(
        [
            {"url": f"{site.url}/a"},
            {"url": f"{site.url}/old", "dont_filter": dont_filter},
        ]
    )
    assert site.pages.count("/old") == 2
    assert site.pages.count("/a") == times


@crawls
async def test_a_fetch_of_robots_txt_that_is_under_way_keeps_to_a_pause(serve):
    refusal = once(lambda: other.fetches, reply(status=429, Retry_After=2))
    busy = serve(404, {"/busy": in_turn(refusal, "")})
    moved = once(lambda: crawl.stats.get("robots_rfc/rests"), redirect("/rules"))
    other = serve(moved, {"/rules": ""}, host=busy.host)
    crawl = Crawl([*busy.urls("/busy"), *other.urls("/a")])
    await crawl
    assert busy.pages == ["/busy"] * 2
    assert other.paths == [ROBOTS, "/rules", "/a"]
    assert other.log[1].time - busy.log[1].time >= 2


@crawls
async def test_a_stop_does_not_sit_out_a_pause_for_such_a_fetch(
    serve, tmp_path, monkeypatch
):
    monkeypatch.setattr("scrapy_robots_rfc.throttle.deferrals.STOP_GRACE", 1.5)
    refusal = once(lambda: cdn.fetches, reply(status=429, Retry_After=60))
    busy = serve(404, {"/busy": refusal})
    moved = once(lambda: crawl.stats.get("robots_rfc/rests"), redirect("/rules"))
    cdn = serve(moved, {"/rules": ""}, host=busy.host)
    site = serve(404, {"/": links(f"{cdn.url}/file")})
    crawl = Crawl(
        [*busy.urls("/busy"), {"url": site.url, "callback": "parse_files"}],
        **with_files(tmp_path),
    )
    await until(lambda: crawl.stats.get("downloader/response_status_count/302"))
    await crawl.stop()
    assert busy.pages == ["/busy"]
    assert cdn.paths == [ROBOTS]
    assert crawl.stats["item_scraped_count"] == 1
    assert crawl.stats["robots_rfc/blocked/unreachable"] == 1


@crawls
async def test_a_host_that_drops_connections_after_a_429_loses_no_page(serve):
    site = serve(404, everywhere(in_turn(429, for_a_while(1.5, hang_up, "")), 20))
    crawl = await Crawl(site.numbered(20), CONCURRENT_REQUESTS=1)
    assert crawl.fetched == sorted(site.numbered(20))
    assert len(site.pages) <= 20 + 4


@crawls
async def test_a_probe_that_is_too_large_shows_that_the_host_is_back(serve):
    site = serve(404, everywhere(in_turn(429, "x" * 1000), 10))
    crawl = await Crawl(
        site.numbered(10), CONCURRENT_REQUESTS=1, DOWNLOAD_MAXSIZE=100, **NO_WAIT
    )
    assert len(site.pages) == 11
    assert len(crawl.errors) == 10
    assert "unreachable" not in crawl.reasons


class DropsTheFirstProbe(Component):
    has_dropped = False

    def process_request(self, request):
        if self.crawler.stats.get_value("robots_rfc/rests") and not self.has_dropped:
            self.has_dropped = True
            raise IgnoreRequest


@crawls
async def test_a_probe_that_a_middleware_drops_makes_way_for_the_next(serve):
    site = serve(404, everywhere(in_turn(429, ""), 3))
    crawl = await Crawl(
        site.numbered(3), CONCURRENT_REQUESTS=1, **beside(DropsTheFirstProbe)
    )
    assert len(site.pages) == 3
    assert len(crawl.fetched) == 2
    assert len(crawl.errors) == 1


@crawls
async def test_a_refusal_after_a_probes_redirect_doubles_the_pause(serve, monkeypatch):
    monkeypatch.setattr("scrapy_robots_rfc.throttle.refusing_host.FIRST_PAUSE", 0.2)
    site = serve(404, {"/a": in_turn(429, redirect("/b")), "/b": in_turn(429, "")})
    await Crawl(site.urls("/a"))
    assert site.pages == ["/a", "/a", "/b", "/b"]
    assert gaps(site)[-1] >= 0.4


@pytest.mark.parametrize("refusal", [429, 503])
@crawls
async def test_redirects_that_lead_only_to_refusals_do_not_start_the_outage_anew(
    serve, tmp_path, refusal
):
    routes = {f"/page/{n}": redirect(f"/page/{n}/", 301) for n in range(30)}
    site = serve(delayed(0.02), routes | {f"{path}/": refusal for path in routes})
    crawl = await Crawl(
        site.numbered(30), ROBOTS_RFC_HOLD_TIMEOUT=2, JOBDIR=str(tmp_path)
    )
    assert crawl.stats["finish_reason"] == "robots_deferred"
    assert crawl.stats["robots_rfc/kept"] == 30
    assert crawl.errors == []
    assert len(site.pages) < 30


@crawls
async def test_links_of_one_script_that_are_always_refused_cost_none_of_its_other_pages(
    serve,
):
    site = serve(404, {"/shop": 429} | {f"/shop?page={n}": "" for n in range(40)})
    # With so short a hold, a busy machine may have one probe to find the pages. So
    # there are more of them than CONCURRENT_REQUESTS.
    pages = sorted(f"{site.url}/shop?page={n}" for n in range(40))
    requests = [
        {"url": f"{site.url}/shop?add-to-cart={n}", "priority": 5} for n in range(60)
    ]
    requests += pages
    crawl = await Crawl(requests, ROBOTS_RFC_HOLD_TIMEOUT=2)
    assert crawl.fetched == pages
    assert crawl.reasons == ["unreachable"] * 60


@crawls
async def test_a_plain_503_prolongs_the_pause_of_its_proxy(serve):
    site = serve()
    proxy = serve(404, {"/a": in_turn(429, 503, "")})
    crawl = await Crawl(
        [{"url": f"{site.url}/a", "meta": {"proxy": proxy.url}}], RETRY_TIMES=1
    )
    assert crawl.fetched == site.urls("/a")
    assert site.log == []
    for gap, least in zip(gaps(proxy), (1, 2), strict=True):
        assert gap >= least


@crawls
async def test_a_fetch_of_robots_txt_in_the_download_slot_keeps_to_a_pause(serve):
    in_slot = []
    refusal = once(
        lambda: other.url + ROBOTS in in_slot, reply(status=429, Retry_After=2)
    )
    busy = serve(404, {"/busy": in_turn(refusal, "")})
    other = serve(host=busy.host)

    def note(request):
        in_slot.append(request.url)

    crawl = Crawl(busy.urls("/busy"), CONCURRENT_REQUESTS_PER_DOMAIN=1)
    crawl.crawler.signals.connect(note, signals.request_reached_downloader)
    await until(lambda: busy.pages)
    crawl.crawler.engine.crawl(crawl.spider.request(f"{other.url}/a"))
    await crawl
    assert other.paths == [ROBOTS, "/a"]
    assert other.log[0].time - busy.log[1].time >= 2
