"""Crawl-delay, judged by the times in the server's log."""

import time

import pytest
import scrapy
from scrapy.exceptions import IgnoreRequest

from scrapy_robots_rfc.throttle.clocks import Clocks

from ..support.crawling import OURS, Component, Crawl, crawls, logged, until
from ..support.sites import (
    ROBOTS,
    delayed,
    in_turn,
    links,
    once,
    redirect,
    reply,
    slowly,
    smallest_gap,
)
from ..support.spider import Follower

DELAY = 0.1


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {
            "AUTOTHROTTLE_ENABLED": True,
            "AUTOTHROTTLE_START_DELAY": 0.01,
            "AUTOTHROTTLE_TARGET_CONCURRENCY": 8,
        },
        {"DOWNLOAD_DELAY": DELAY},  # with Scrapy's default jitter
        {"CONCURRENT_REQUESTS": 1},
        {"ROBOTS_RFC_MAX_HELD": 0},
        {"ROBOTS_RFC_CACHE_TTL": DELAY / 2},
    ],
    ids=str,
)
@crawls
async def test_no_two_requests_are_closer_than_the_delay(serve, caplog, settings):
    site = serve(
        delayed(DELAY), {"/retry": in_turn(500, "fine"), "/moved": redirect("/new")}
    )
    slotted = [{"url": url, "meta": {"download_slot": url}} for url in site.numbered(3)]
    crawl = await Crawl(
        [*site.urls("/retry", "/moved", "/private"), *slotted], **settings
    )
    assert sorted(site.pages) == [
        "/moved",
        "/new",
        "/page/0",
        "/page/1",
        "/page/2",
        "/retry",
        "/retry",
    ]
    assert smallest_gap(site) >= DELAY
    assert crawl.reasons == ["rule"]
    assert [line for line in logged(caplog, "INFO") if site.url in line] == [
        f"Crawling {site.url} slowly, one request every 0.1 s, "
        "because of line 3 of its robots.txt"
    ]


@crawls
async def test_request_rate_is_a_delay(serve):
    site = serve("User-agent: *\nRequest-rate: 10/1s")
    await Crawl(site.numbered(3))
    assert smallest_gap(site) >= DELAY


class Collector(Follower):
    parse = Follower.parse_files


@crawls
async def test_media_downloads_keep_the_delay_and_the_rules(serve, tmp_path):
    site = serve(
        delayed(DELAY), {"/": links("/1.pdf", "/2.pdf", "/3.pdf", "/private.pdf")}
    )
    pipelines = {"scrapy.pipelines.files.FilesPipeline": 1}
    await Crawl(
        site.urls("/", "/a"),
        Collector,
        ITEM_PIPELINES=pipelines,
        FILES_STORE=str(tmp_path),
    )
    assert sorted(site.pages) == ["/", "/1.pdf", "/2.pdf", "/3.pdf", "/a"]
    assert smallest_gap(site) >= DELAY


@crawls
async def test_a_larger_download_delay_still_holds(serve):
    site = serve(delayed(0.01))
    steady = (
        {"DOWNLOAD_DELAY_JITTER": 0}
        if scrapy.version_info >= (2, 19)
        else {"RANDOMIZE_DOWNLOAD_DELAY": False}
    )
    began = time.monotonic()
    await Crawl(site.numbered(4), DOWNLOAD_DELAY=0.3, **steady)
    assert site.log[-1].time - began >= 4 * 0.3


@crawls
async def test_http_and_https_of_one_host_share_the_clock(serve, monkeypatch):
    monkeypatch.setattr("scrapy_robots_rfc.robotstxt.pending.SIBLING_WAIT", 60)
    plain, secure = (
        serve(delayed(DELAY)),
        serve(delayed(DELAY), host="127.0.0.1", tls=True),
    )
    await Crawl(plain.numbered(3) + secure.numbered(3))
    assert (len(plain.pages), len(secure.pages)) == (3, 3)
    assert smallest_gap(plain, secure) >= DELAY


@crawls
async def test_held_requests_leave_in_priority_order(serve):
    site = serve(
        once(lambda: crawl.held == 4, delayed(DELAY)),
        {"/9": once(lambda: crawl.held == 5, "")},
    )
    crawl = Crawl([{"url": f"{site.url}/{n}", "priority": n} for n in (3, -1, 9, 5)])
    await until(lambda: site.pages)
    crawl.crawler.engine.crawl(scrapy.Request(f"{site.url}/urgent", priority=7))
    await crawl
    assert site.pages == ["/9", "/urgent", "/5", "/3", "/-1"]


@crawls
async def test_a_held_request_gets_the_cookies_of_the_moment_it_leaves(serve):
    site = serve(delayed(DELAY), {"/login": reply("", Set_Cookie="session=new")})
    await Crawl([{"url": f"{site.url}/login", "priority": 1}, f"{site.url}/a"])
    assert site.log[-1].headers["Cookie"] == "session=new"


@crawls
async def test_a_held_request_is_judged_by_the_rules_of_the_moment_it_leaves(
    serve, a_day_later
):
    robots = in_turn(
        once(lambda: crawl.held == 4, delayed(DELAY)), "User-agent: *\nDisallow: /"
    )
    site = serve(robots, {"/page/0": a_day_later("")})
    crawl = Crawl(site.numbered(4))
    await crawl
    assert site.paths == [ROBOTS, "/page/0", ROBOTS]
    assert crawl.reasons == ["rule"] * 3


@crawls
async def test_eviction_does_not_reset_the_clock(serve):
    site, other = serve(delayed(0.4)), serve()
    site.routes["/a"], other.routes["/b"] = (
        links(f"{other.url}/b"),
        links(f"{site.url}/c"),
    )
    await Crawl(site.urls("/a"), ROBOTS_RFC_CACHE_SIZE=1)
    assert site.paths == [ROBOTS, "/a", ROBOTS, "/c"]
    assert smallest_gap(site) >= 0.4


@crawls
async def test_of_several_names_the_longest_delay_holds_and_is_reported(
    serve, tmp_path
):
    site = serve(
        f"User-agent: Slow\nCrawl-delay: {DELAY}\nAllow: /\nUser-agent: *\nAllow: /",
        {"/": links("/a", "/b")},
    )
    other = serve(404, {"/": once(lambda: crawl.fetched, redirect(f"{site.url}/"))})
    requests = [
        f"{site.url}/first",
        {"url": other.url, "headers": {"User-Agent": "Slow"}},
    ]
    crawl = Crawl(requests, ROBOTS_RFC_REPORT=tmp_path / "report.html")
    await crawl
    assert (len(site.pages), smallest_gap(site, skip=1) >= DELAY) == (4, True)
    assert f"{DELAY} seconds" in (tmp_path / "report.html").read_text()


@crawls
async def test_a_long_delay_is_clamped_with_one_warning(serve, caplog):
    site = serve(delayed(3600))
    await Crawl(site.numbered(3), ROBOTS_RFC_MAX_CRAWL_DELAY=DELAY)
    assert len(site.pages) == 3
    assert smallest_gap(site) >= DELAY
    (warning,) = logged(caplog, "WARNING")
    assert "3600 s" in warning


@crawls
async def test_a_site_with_a_long_delay_can_be_skipped(serve, caplog):
    site = serve(delayed(3600))
    crawl = await Crawl([*site.numbered(3), serve().url], ROBOTS_RFC_LONG_DELAY="skip")
    assert (site.pages, crawl.reasons) == ([], ["crawl_delay"] * 3)
    assert "line 3: Crawl-delay: 3600" in str(crawl.errors[0])
    (warning,) = logged(caplog, "WARNING")
    assert "skipped" in warning


@crawls
async def test_delays_can_be_turned_off(serve):
    site = serve(delayed(3600))
    await Crawl(
        site.numbered(3), ROBOTS_RFC_CRAWL_DELAY=False, ROBOTS_RFC_LONG_DELAY="skip"
    )
    assert len(site.pages) == 3


class Meddler(Component):
    """A later middleware that ends a request in each of the ways open to it."""

    async def process_request(self, request):
        base, _, action = request.url.rpartition("/")
        if action == "drop":
            raise IgnoreRequest
        if action == "nested":
            await self.crawler.engine.download_async(scrapy.Request(f"{base}/token"))
        answers = {
            "answer": scrapy.http.Response(request.url),
            "swap": request.replace(url=f"{base}/swapped"),
        }
        return answers.get(action)


@crawls
async def test_a_request_that_never_reaches_the_site_strands_no_other(serve):
    site = serve(slowly(0.2, delayed(DELAY)))
    urls = site.urls("/drop", "/answer", "/swap", "/nested", "/last")
    crawl = await Crawl(
        urls, DOWNLOADER_MIDDLEWARES={**OURS, Meddler: 400}, CONCURRENT_REQUESTS=1
    )
    assert sorted(site.pages) == ["/last", "/nested", "/swapped", "/token"]
    assert smallest_gap(site) >= DELAY
    assert (len(crawl.fetched), len(crawl.errors)) == (4, 1)


@crawls
async def test_a_delay_is_obeyed_up_to_five_minutes_and_a_longer_one_skips_the_site(
    serve,
):
    slow, longest, skipped = (
        serve(delayed(70)),
        serve(delayed("5 minutes")),
        serve(delayed(301)),
    )
    crawl = Crawl([slow.url, longest.url, skipped.url])
    await until(lambda: crawl.errors and crawl.held >= 2 and slow.log and longest.log)
    clocks = Clocks.shared().by_host
    await until(
        lambda: [clocks[site.host].delay for site in (slow, longest)] == [70, 300]
    )
    await crawl.stop()
    assert ([site.pages for site in (slow, longest, skipped)], crawl.reasons) == (
        [[]] * 3,
        ["crawl_delay"],
    )
    assert crawl.errors[0].verdict.line_text == "Crawl-delay: 301"


@pytest.mark.parametrize("written", ["0.3s", "0,3 seconds", "300 ms"])
@crawls
async def test_a_delay_may_have_a_unit(serve, written):
    site = serve(delayed(written))
    await Crawl(site.numbered(2))
    assert (len(site.pages), smallest_gap(site) >= 0.3) == (2, True)


@crawls
async def test_what_an_own_rule_allows_of_a_skipped_site_keeps_the_whole_delay(
    serve, monkeypatch
):
    monkeypatch.setattr("scrapy_robots_rfc.settings.LONGEST_DELAY", 0.1)
    site = serve(delayed(0.4))
    crawl = await Crawl(
        site.urls("/a/1", "/a/2", "/b"), ROBOTS_RFC_OWN_RULES={site.host: "Allow: /a/"}
    )
    assert (len(site.pages), smallest_gap(site) >= 0.4, crawl.reasons) == (
        2,
        True,
        ["crawl_delay"],
    )
