"""Deciding: what reaches the server, and how the rest fails."""

import asyncio
import pickle

import pytest
import scrapy
from scrapy.exceptions import IgnoreRequest

from scrapy_robots_rfc import Dialect, Reason, RobotsDenied, Verdict, signals
from scrapy_robots_rfc.protocol.robots import RobotsTxt, Rules

from .support.crawling import OURS, Component, Crawl, crawls, logged
from .support.sites import (
    PRIVATE,
    ROBOTS,
    delayed,
    in_turn,
    redirect,
    reply,
    slowly,
    smallest_gap,
)

BY_NAME = "User-agent: Named\nDisallow: /\nUser-agent: *\nAllow: /\n"
DONT_OBEY = {"dont_obey_robotstxt": True}


@pytest.mark.parametrize("latency", [0, 0.3])
@crawls
async def test_none_of_twenty_disallowed_requests_on_a_cold_origin_reaches_the_server(
    serve, latency
):
    site = serve(slowly(latency, PRIVATE))
    crawl = await Crawl(site.numbered(20, "/private") + site.numbered(40))
    assert site.fetches == 1
    assert sorted(site.pages) == sorted(f"/page/{n}" for n in range(40))
    assert crawl.reasons == ["rule"] * 20


@crawls
async def test_a_refusal_names_its_line(serve):
    site, seen = serve(PRIVATE), []

    def blocked(request, verdict, spider):
        seen.append((request.url, verdict, spider.name))

    crawl = await Crawl(
        site.urls("/private"),
        before=lambda c: c.signals.connect(blocked, signals.request_blocked),
    )
    (error,) = crawl.errors
    assert isinstance(error, RobotsDenied)
    assert isinstance(error, IgnoreRequest)
    assert str(error) == "Forbidden by robots.txt: line 2: Disallow: /private"
    assert error.verdict == Verdict(False, Reason.rule, 2, "Disallow: /private")
    assert seen == [(f"{site.url}/private", error.verdict, "follower")]
    copy = pickle.loads(pickle.dumps(error))
    assert (str(copy), copy.verdict) == (str(error), error.verdict)


@crawls
async def test_redirect_targets_are_checked(serve):
    other = serve("User-agent: *\nDisallow: /")
    site = serve(
        PRIVATE, {"/here": redirect("/private"), "/there": redirect(f"{other.url}/a")}
    )
    crawl = await Crawl(site.urls("/here", "/there"))
    assert (sorted(site.pages), other.pages) == (["/here", "/there"], [])
    assert crawl.reasons == ["rule", "rule"]


@crawls
async def test_other_schemes_pass(tmp_path):
    (tmp_path / "page").write_text("text")
    crawl = await Crawl(["data:,text", (tmp_path / "page").as_uri()])
    assert len(crawl.fetched) == 2
    assert "robotstxt/request_count" not in crawl.stats


@crawls
async def test_dont_obey_is_honoured_but_does_not_follow_a_redirect_to_another_host(
    serve,
):
    other = serve(PRIVATE)
    site = serve(
        PRIVATE,
        {
            "/private/a": redirect("/private/b"),
            "/private/b": redirect(f"{other.url}/private/c"),
        },
    )
    crawl = await Crawl([{"url": f"{site.url}/private/a", "meta": DONT_OBEY}])
    assert (site.paths, other.paths) == (["/private/a", "/private/b"], [ROBOTS])
    assert crawl.reasons == ["rule"]


@crawls
async def test_a_redirect_within_a_host_keeps_a_false_dont_obey(serve):
    site = serve(PRIVATE, {"/a": redirect("/b")})
    crawl = await Crawl(
        [{"url": f"{site.url}/a", "meta": {"dont_obey_robotstxt": False}}]
    )
    assert crawl.spider.responses[0].meta["dont_obey_robotstxt"] is False


@pytest.mark.parametrize(
    ("options", "headers", "sent"),
    [
        ({"USER_AGENT": "Named/2"}, {}, "Named/2"),
        ({"DEFAULT_REQUEST_HEADERS": {"user-agent": "Named/3"}}, {}, "Named/3"),
        (
            {},
            {"User-Agent": "Mozilla/5.0 (compatible; Named/4)"},
            "Mozilla/5.0 (compatible; Named/4)",
        ),
        ({"ROBOTSTXT_USER_AGENT": "Named"}, {}, "TestBot/1.0"),
        (
            {"USER_AGENT": "Named/5 (+info)", "ROBOTS_RFC_DIALECT": "google"},
            {},
            "Named/5 (+info)",
        ),
    ],
)
@crawls
async def test_our_name_is_the_one_that_would_be_sent(serve, options, headers, sent):
    site = serve(BY_NAME)
    await Crawl([{"url": site.url, "headers": headers}], **options)
    assert [(hit.path, hit.headers["User-Agent"]) for hit in site.log] == [
        (ROBOTS, sent)
    ]


class Renames:
    def process_request(self, request):
        request.headers["User-Agent"] = "Named/1"


@crawls
async def test_a_user_agent_that_a_later_middleware_sets_is_judged_too(serve):
    site = serve(BY_NAME)
    crawl = await Crawl([site.url], DOWNLOADER_MIDDLEWARES={**OURS, Renames: 400})
    assert (site.pages, crawl.reasons) == ([], ["rule"])


@crawls
async def test_a_browsers_user_agent_gets_one_warning(serve, caplog):
    await Crawl(
        serve().numbered(3), USER_AGENT="Mozilla/5.0 (X11) Gecko/1 Firefox/130.0"
    )
    (warning,) = logged(caplog, "WARNING")
    assert "ROBOTSTXT_USER_AGENT" in warning


@pytest.mark.parametrize(
    "dialect",
    ["google", Dialect(index_html=True), {"index_html": True}, '{"index_html": true}'],
)
@crawls
async def test_the_dialect_setting_applies_and_robots_txt_always_passes(serve, dialect):
    site = serve("User-agent: *\nDisallow: /\nAllow: /d/index.html")
    crawl = await Crawl(site.urls("/d/", "/e/", ROBOTS), ROBOTS_RFC_DIALECT=dialect)
    assert crawl.fetched == site.urls("/d/", ROBOTS)


@pytest.mark.parametrize(
    ("owner", "method"), [(RobotsTxt, "__init__"), (Rules, "check")]
)
@crawls
async def test_a_fault_of_ours_is_never_permission(serve, monkeypatch, owner, method):
    monkeypatch.setattr(owner, method, lambda *args: 1 / 0)
    site = serve(PRIVATE)
    crawl = await Crawl(site.numbered(5), ROBOTS_RFC_UNREACHABLE="allow")
    assert site.pages == []
    assert [type(error) for error in crawl.errors] == [ZeroDivisionError] * 5


@crawls
async def test_exempt_hosts_are_not_asked(serve):
    exempt, other = serve(PRIVATE), serve(PRIVATE)
    await Crawl(
        exempt.urls("/private") + other.urls("/private"),
        ROBOTS_RFC_EXEMPT_HOSTS=[exempt.host],
    )
    assert (exempt.paths, other.paths) == (["/private"], [ROBOTS])


@crawls
async def test_a_dry_run_blocks_and_delays_nothing(serve, caplog):
    site, down = serve(delayed(3600)), serve(503)
    crawl = await Crawl(
        site.urls("/private", "/a", "/b") + down.urls("/c"),
        ROBOTS_RFC_DRY_RUN=True,
        ROBOTS_RFC_MAX_CRAWL_DELAY=3600,
        ROBOTS_RFC_HOLD_TIMEOUT=3600,
    )
    assert (sorted(site.pages), down.pages) == (["/a", "/b", "/private"], ["/c"])
    counts = {
        key: value
        for key, value in crawl.stats.items()
        if "dry_run" in key or "block" in key or "forbid" in key
    }
    assert counts == {"robots_rfc/dry_run/rule": 1, "robots_rfc/dry_run/unreachable": 1}
    assert logged(caplog, "INFO")[-1] == (
        "robots.txt dry run would have blocked 1 request (rule: 1). "
        "Would have failed, since their sites were unreachable: 1 request"
    )


@pytest.mark.parametrize(
    ("purposes", "pages"), [([], 2), (["search"], 2), (["search", "train-ai"], 1)]
)
@crawls
async def test_what_a_site_withholds_from_our_purpose_is_blocked(
    serve, purposes, pages
):
    site = serve(
        "User-agent: *\nContent-Signal: search=yes, ai-train=no\n"
        "Content-Usage: /open train-ai=y\nAllow: /"
    )
    crawl = await Crawl(site.urls("/a", "/open"), ROBOTS_RFC_PURPOSES=purposes)
    assert len({"/a", "/open"}.intersection(site.pages)) == pages
    assert "/open" in site.pages
    assert [
        (error.verdict.reason, error.verdict.line_number) for error in crawl.errors
    ] == [("usage", 2)] * (2 - pages)


class LogsInEarly(Component):
    async def open_spider(self):
        # Scrapy 2.14's offsite filter is not ready this early.
        requests = [
            scrapy.Request(url, dont_filter=True) for url in self.crawler.spider.early
        ]
        downloads = map(self.crawler.engine.download_async, requests)
        for result in await asyncio.gather(*downloads, return_exceptions=True):
            self.crawler.stats.inc_value(f"early/{type(result).__name__}")


@crawls
async def test_downloads_before_the_spider_opens_are_checked_and_paced(serve):
    site = serve(delayed(0.1))
    crawl = await Crawl(
        site.urls("/a"),
        early=site.urls("/private", "/login"),
        ITEM_PIPELINES={LogsInEarly: 1},
    )
    assert site.paths == [ROBOTS, "/login", "/a"]
    assert crawl.stats["early/RobotsDenied"] == crawl.stats["early/HtmlResponse"] == 1
    assert smallest_gap(site) >= 0.1


@pytest.mark.parametrize("on_disk", [False, True])
@pytest.mark.parametrize("at_once", [1, 16])
@crawls
async def test_a_dry_run_counts_a_request_once_however_often_it_is_retried(
    serve, tmp_path, on_disk, at_once
):
    """With one request at a time, two retries of one URL wait in the queue together."""
    routes = {
        "/private/failing": 500,
        "/private/moved": in_turn(500, redirect("/private/new")),
        "/reserved": in_turn(500, reply(X_Robots_Tag="noai")),
    }
    site = serve(PRIVATE, routes)
    twice = [{"url": f"{site.url}/private/failing", "dont_filter": True}] * 2
    crawl = await Crawl(
        twice + site.urls("/private/moved", "/reserved"),
        ROBOTS_RFC_DRY_RUN=True,
        ROBOTS_RFC_PURPOSES=["ai-train"],
        JOBDIR=tmp_path if on_disk else None,
        CONCURRENT_REQUESTS=at_once,
    )
    assert site.pages.count("/private/failing") == 6
    assert site.pages.count("/private/new") == 1
    assert crawl.stats["robots_rfc/dry_run/rule"] == 4
    assert crawl.stats["robots_rfc/dry_run/usage"] == 1
