"""The crawl says why it is slow."""

import re

from scrapy_robots_rfc.reporting.log import MAX_SITES

from ..support.crawling import AT_ONCE, HOLDING, Crawl, crawls, logged, sleep, until
from ..support.sites import PRIVATE, delayed, hang, links, once, redirect, reply
from ..throttle.test_pacing import Collector
from .test_stopping import FOR_EVER, with_files

OFTEN = {
    "LOGSTATS_INTERVAL": 0.05,
    "EXTENSIONS": {"scrapy.extensions.logstats.LogStats": None},
}


def waiting(caplog):
    return [line for line in logged(caplog, "INFO") if line.startswith("Waiting")]


def last_line_matches(caplog, pattern):
    """The stats are those of the last line, and any line may lack the time left."""
    return any(re.search(pattern, line) for line in waiting(caplog)[-1:])


def stats_of(crawl):
    return {
        key.rpartition("/")[2]: value
        for key, value in crawl.stats.items()
        if "/waiting/" in key
    }


@crawls
async def test_a_line_and_the_stats_name_the_backlog_and_the_slowest_host(
    serve, caplog
):
    slowest, longest, stuck = serve(delayed(3600)), serve(delayed(100)), serve(hang)
    for queue in ({}, HOLDING):
        caplog.clear()
        crawl = Crawl(
            slowest.numbered(100) + longest.numbered(1200) + stuck.numbered(20),
            **OFTEN,
            **FOR_EVER,
            **queue,
        )
        await until(lambda: last_line_matches(caplog, "1,320 .* about"))
        assert waiting(caplog)[-1] == (
            "Waiting: 1,320 requests on 3 hosts. "
            f"The slowest is {slowest.host}, with 100 waiting "
            "at a delay of 3600 s, about 4 days left"
        )
        stats = stats_of(crawl)
        await crawl.stop()
        assert 99 * 3600 < stats.pop("slowest_seconds_left") < 101 * 3600
        assert list(stats.values()) == [1320, 3, 100, 3600, slowest.host]


@crawls
async def test_the_line_says_that_a_host_refuses_its_pages(serve, caplog):
    site = serve(404, {"/": reply(status=429, Retry_After=200)})
    crawl = Crawl(site.urls("/"), **OFTEN)
    await until(
        lambda: any(
            line.endswith(
                "1 waiting until it stops refusing pages, about 3 minutes left"
            )
            for line in waiting(caplog)
        )
    )
    await crawl.stop()
    assert site.pages == ["/"]


@crawls
async def test_nothing_is_said_while_nothing_waits(serve, caplog):
    done = []
    site = serve(once(lambda: waiting(caplog), ""), {"/": once(lambda: done, "")})
    crawl = Crawl(site.urls("/"), **OFTEN)
    await until(lambda: site.pages and not stats_of(crawl)["requests"])
    lines = waiting(caplog)
    await sleep(0.2)
    done.append(True)
    await crawl
    assert (
        waiting(caplog),
        lines[0].endswith("1 waiting for its robots.txt. The time left is not known"),
    ) == (lines, True)
    assert not any(stats_of(crawl).values())


@crawls
async def test_the_time_left_counts_a_larger_download_delay(serve, caplog):
    crawl = Crawl(serve(delayed(30)).numbered(11), DOWNLOAD_DELAY=60, **OFTEN)
    pattern = "with 11 .* about 1[01] minutes left"
    await until(lambda: last_line_matches(caplog, pattern))
    assert 600 < stats_of(crawl)["slowest_seconds_left"] <= 660
    await crawl.stop()


@crawls
async def test_a_finished_crawl_has_nothing_waiting(serve, caplog):
    crawl = await Crawl(
        serve(once(lambda: waiting(caplog), "")).urls("/"),
        **{**OFTEN, "LOGSTATS_INTERVAL": 0.5},
    )
    assert (len(stats_of(crawl)), any(stats_of(crawl).values())) == (6, False)


@crawls
async def test_requests_that_are_queued_for_other_reasons_do_not_count(serve, caplog):
    slow, busy = serve(delayed(60)), serve(404, {"/page/0": once(lambda: done, "")})
    done, crawl = (
        [],
        Crawl(slow.numbered(5) + busy.numbered(9), CONCURRENT_REQUESTS=1, **OFTEN),
    )
    await until(lambda: busy.pages and last_line_matches(caplog, "5 requests on 1 "))
    caplog.clear()
    await until(lambda: waiting(caplog))
    done.append(waiting(caplog)[0])
    await crawl.stop()
    assert "5 requests on 1 host." in done[0]


@crawls
async def test_an_interval_of_0_turns_it_off(serve, caplog):
    await Crawl(serve(delayed(0.1)).numbered(3), LOGSTATS_INTERVAL=0)
    assert waiting(caplog) == []


@crawls
async def test_media_that_fill_the_scrapers_slot_are_named_with_the_setting(
    serve, tmp_path, caplog
):
    cdn = serve(
        once(lambda: "SCRAPER_SLOT_MAX_ACTIVE_SIZE" in caplog.text, delayed(0.05))
    )
    site = serve(404, {f"/page/{n}": links(f"{cdn.url}/{n}.pdf") for n in range(5)})
    await Crawl(
        site.numbered(5),
        Collector,
        SCRAPER_SLOT_MAX_ACTIVE_SIZE=2000,
        **with_files(tmp_path),
        **OFTEN,
    )
    assert any(
        f"media from {cdn.host} fill the scraper's slot" in line
        for line in waiting(caplog)
    )


@crawls
async def test_lines_for_each_site_stop_after_the_first_and_the_closing_line_sums_them(
    serve, caplog
):
    slow, dead, closed = serve(delayed(0.01)), serve(503), serve(PRIVATE)
    kinds = {"slow": (slow, 25), "dead": (dead, 30), "closed": (closed, 21)}
    requests = [
        {
            "url": f"http://{kind}{n}.test/{'private' if kind == 'closed' else ''}",
            "meta": {"proxy": proxy.url},
        }
        for kind, (proxy, count) in kinds.items()
        for n in range(count)
    ]
    await Crawl(requests, **AT_ONCE)
    for level, words in (
        ("INFO", "slowly"),
        ("ERROR", "Gave up"),
        ("WARNING", "all its start URLs"),
    ):
        lines = [line for line in logged(caplog, level) if words in line]
        assert (len(lines), lines[-1].endswith("only counted.")) == (MAX_SITES, True)
    sums = set(re.findall(r"\d+ sites [^,]*", logged(caplog, "INFO")[-1]))
    assert sums == {
        "25 sites had a Crawl-delay",
        "30 sites were given up as unreachable",
        "21 sites blocked all their start URLs",
    }


@crawls
async def test_a_site_that_blocks_all_its_start_urls_is_named(serve, caplog):
    closed, moved, linked = serve(PRIVATE), serve(PRIVATE), serve(PRIVATE)
    mixed = serve(
        PRIVATE,
        {"/": links(f"{linked.url}/private"), "/old": redirect(f"{moved.url}/private")},
    )
    redirecting = serve(PRIVATE, {"/": redirect(f"{linked.url}/")})
    starts = (
        closed.numbered(2, "/private")
        + mixed.urls("/private", "/", "/old")
        + redirecting.urls("/private", "/")
    )
    await Crawl(starts)
    warnings = sorted(logged(caplog, "WARNING"))
    assert [line.partition(" ")[0] for line in warnings] == [closed.url, moved.url]
    assert ("(2)" in warnings[0], "line 2: Disallow: /private" in warnings[0]) == (
        True,
        True,
    )


@crawls
async def test_exempt_requests_wait_for_no_site_and_are_counted_at_a_stop(
    serve, caplog
):
    stopping = []
    site = serve(404, {"/page/0": once(lambda: stopping, "")})
    crawl = Crawl(
        site.numbered(5),
        ROBOTS_RFC_EXEMPT_HOSTS=[site.host],
        CONCURRENT_REQUESTS=1,
        **OFTEN,
    )
    await until(lambda: site.pages and crawl.stats["scheduler/enqueued"] == 5)
    await sleep(0.2)
    crawl.crawler.engine.pause()
    stopping.append(True)
    await crawl.stop()
    assert waiting(caplog) == []
    assert crawl.stats["robots_rfc/unsent"] == 4
