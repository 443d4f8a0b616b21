"""ROBOTS_RFC_OWN_RULES in a crawl and in ``scrapy robots check``."""

import json

import pytest

from scrapy_robots_rfc import RobotsAwareSpider

from .support.crawling import (
    AT_ONCE,
    HOLDING,
    Crawl,
    crawls,
    logged,
    scrapy,
    setting_options,
    until,
)
from .support.middlewares import Gateway, beside, gateway_route
from .support.sites import PRIVATE, ROBOTS, delayed, in_turn, redirect, smallest_gap
from .support.spider import Follower

CLOSED = "User-agent: *\nDisallow: /\n"
FORUM = "Disallow: /forum  # their email of 3 May"
API = "Allow: /api/  # licence 12"


def own(*lines, host="*"):
    return {"ROBOTS_RFC_OWN_RULES": {host: "\n".join(lines)}}


@crawls
async def test_an_own_rule_decides_and_the_site_decides_the_rest(serve):
    licensed, polite = serve(CLOSED), serve(f"{PRIVATE}Allow: /forum/long/and/exact")
    urls = licensed.urls("/api/1", "/forum", "/a") + polite.urls(
        "/forum/long/and/exact", "/private", "/api/1", "/a"
    )
    crawl = await Crawl(
        urls, ROBOTS_RFC_OWN_RULES={licensed.host: API, polite.host: FORUM}
    )
    assert (licensed.pages, sorted(polite.pages)) == (["/api/1"], ["/a", "/api/1"])
    assert sorted(crawl.reasons) == ["own_rule", "rule", "rule", "rule"]


@crawls
async def test_an_entry_holds_for_subdomains_and_on_every_port(serve, names):
    one, two = serve(host="127.0.0.1"), serve(host="127.0.0.1")
    hosts = ["shop.example", "WWW.shop.example", "myshop.example"]
    await Crawl(
        [f"http://{host}:{site.port}/forum" for host in hosts for site in (one, two)],
        **own(FORUM, host=hosts[0]),
    )
    assert [hit.headers["Host"] for hit in one.log + two.log if hit.path != ROBOTS] == [
        f"myshop.example:{site.port}" for site in (one, two)
    ]


@crawls
async def test_the_line_is_quoted_with_its_comment_wherever_a_block_shows(
    serve, tmp_path, caplog
):
    site, reports = (
        serve(),
        [tmp_path / f"r.{kind}" for kind in ("jsonl", "csv", "html")],
    )
    crawl = await Crawl(
        site.urls("/forum", "/a"), ROBOTS_RFC_REPORT=reports, **own(API, FORUM)
    )
    assert str(crawl.errors[0]).endswith(f"own rule, line 2: {FORUM}")
    assert all(
        FORUM in text
        for text in (caplog.text, *(report.read_text("utf-8") for report in reports))
    )
    row = json.loads(reports[0].read_text())
    assert (row["reason"], row["line_number"]) == ("own_rule", 2)
    assert (
        crawl.stats["robots_rfc/blocked/own_rule"],
        crawl.stats["robotstxt/forbidden"],
    ) == (1, 1)


class Asker(RobotsAwareSpider, Follower):
    async def start(self):
        self.verdicts = [await self.robots.check(url) for url in self.requests]
        self.delay = await self.robots.crawl_delay(self.requests[0])
        return
        yield


@crawls
async def test_a_spider_that_asks_gets_the_same_verdicts(serve):
    site = serve(CLOSED)
    spider = (
        await Crawl(
            site.urls("/api/1", "/forum", "/a"),
            spider=Asker,
            **own(API, FORUM, "Crawl-delay: 9"),
        )
    ).spider
    assert [
        (verdict.allowed, verdict.reason, verdict.line_text)
        for verdict in spider.verdicts
    ] == [
        (True, "own_rule", API),
        (False, "own_rule", FORUM),
        (False, "rule", "Disallow: /"),
    ]
    assert (spider.delay, site.paths) == (None, [ROBOTS])


@pytest.mark.parametrize("offline", [[], ["--file", "robots.txt"]])
def test_the_command_gives_the_same_verdicts(serve, tmp_path, offline):
    site = serve(CLOSED)
    (tmp_path / "robots.txt").write_text(CLOSED)
    options = setting_options(own(API, FORUM, host=site.host))
    done = scrapy(
        "robots",
        "check",
        *site.urls("/api/1", "/forum", "/a"),
        *offline,
        *options,
        cwd=tmp_path,
    )
    assert done.stdout.splitlines() == [
        f"allowed  {site.url}/api/1  own rule, line 1: {API}",
        f"blocked  {site.url}/forum  own rule, line 2: {FORUM}",
        f"blocked  {site.url}/a  [User-agent: *] line 2: Disallow: /",
    ]
    assert done.returncode == 1


@crawls
async def test_a_redirect_is_judged_like_any_request(serve):
    other = serve(CLOSED)
    routes = {
        "/api/out": redirect("/a"),
        "/api/on": redirect("/api/2"),
        "/api/away": redirect(f"{other.url}/api/1"),
    }
    site = serve(CLOSED, {**routes, "/api/in": redirect("/api/secret")})
    crawl = await Crawl(
        site.urls(*routes, "/api/in"),
        **own(API, "Disallow: /api/secret", host=site.host),
    )
    assert (sorted(site.pages), other.pages) == (
        sorted([*routes, "/api/in", "/api/2"]),
        [],
    )
    assert sorted(crawl.reasons) == ["own_rule", "rule", "rule"]


@crawls
async def test_dot_segments_neither_leave_a_licensed_path_nor_enter_a_forbidden_one(
    serve,
):
    licensed, polite = serve(CLOSED), serve()
    urls = licensed.urls("/api/../a", "/api/%2e%2E/b") + polite.urls("/a/../forum")
    crawl = await Crawl(
        [{"url": url, "meta": {"verbatim_url": True}} for url in urls],
        **own(API, FORUM),
    )
    assert (licensed.pages, polite.pages, sorted(crawl.reasons)) == (
        [],
        [],
        ["own_rule", "rule", "rule"],
    )


@crawls
async def test_own_rules_that_are_turned_off_get_a_warning(caplog):
    await Crawl(ROBOTSTXT_OBEY=False, **own(FORUM))
    assert logged(caplog, "WARNING") == [
        "ROBOTS_RFC_OWN_RULES is not obeyed, since ROBOTSTXT_OBEY is False"
    ]


@crawls
async def test_a_site_that_is_off_limits_is_asked_for_nothing(serve):
    site = serve(503)
    crawl = await Crawl(site.urls("/", "/a"), **own("Disallow: /"))
    assert (site.log, crawl.reasons) == ([], ["own_rule"] * 2)


@pytest.mark.parametrize(
    ("robots", "settings", "reason"),
    [
        (503, AT_ONCE, "unreachable"),
        (503, {**AT_ONCE, "ROBOTS_RFC_UNREACHABLE": "defer"}, "unreachable"),
        (403, {"ROBOTS_RFC_DENY_STATUSES": [403]}, "status"),
        (
            "User-agent: *\nContent-Signal: ai-train=no",
            {"ROBOTS_RFC_PURPOSES": ["ai-train"]},
            "usage",
        ),
        (
            delayed(999),
            {"ROBOTS_RFC_LONG_DELAY": "skip", "ROBOTS_RFC_MAX_CRAWL_DELAY": 0.1},
            "crawl_delay",
        ),
    ],
)
@crawls
async def test_what_an_own_rule_allows_is_fetched_whatever_closes_the_site(
    serve, robots, settings, reason
):
    site = serve(robots)
    crawl = await Crawl(site.urls("/api/1", "/a", "/api/2"), **own(API), **settings)
    assert (sorted(site.pages), crawl.reasons) == (["/api/1", "/api/2"], [reason])


@pytest.mark.parametrize("queue", [{}, HOLDING], ids=["ours", "another"])
@pytest.mark.parametrize("job", [True, False])
@crawls
async def test_what_an_own_rule_allows_is_not_lost_behind_a_deferred_backlog(
    serve, tmp_path, queue, job
):
    site = serve(503)
    requests = [*site.numbered(100), {"url": f"{site.url}/api/1", "priority": -1}]
    settings = {
        **AT_ONCE,
        "ROBOTS_RFC_UNREACHABLE": "defer",
        "JOBDIR": str(tmp_path) * job,
        **own(API),
        **queue,
    }
    await Crawl(requests, **settings)
    site.routes[ROBOTS] = CLOSED
    await Crawl(**settings)
    assert site.pages == ["/api/1"]


@pytest.mark.parametrize(
    ("robots", "ours", "settings"),
    [
        (delayed(0.05), 0.3, {}),
        (delayed(0.3), 0.05, {}),
        (f"{CLOSED}Crawl-delay: 0.3", 0, {}),
        (404, 0.3, {"ROBOTS_RFC_MAX_CRAWL_DELAY": 0}),
        (404, 0.3, {"ROBOTS_RFC_CRAWL_DELAY": False}),
        (404, 0.3, {"ROBOTS_RFC_EXEMPT_HOSTS": ["127.0.0.1"]}),
        (redirect("/moved.txt"), 0.3, HOLDING),
    ],
)
@crawls
async def test_the_larger_of_our_delay_and_the_sites_holds(
    serve, robots, ours, settings
):
    site = serve(robots)
    crawl = await Crawl(
        site.numbered(3, "/api"), **own(API, f"Crawl-delay: {ours}"), **settings
    )
    assert len(crawl.fetched) == 3
    assert smallest_gap(site) >= 0.3


@crawls
async def test_our_delay_holds_between_tries_at_robots_txt(serve):
    site = serve(in_turn(503, 404))
    await Crawl([site.url], **own("Crawl-delay: 1"))
    assert (site.paths, smallest_gap(site) >= 1) == ([ROBOTS, ROBOTS, "/"], True)


@crawls
async def test_our_delay_slows_no_other_host(serve):
    # On the usual host, the delay would count from another test's last request.
    slow, other = serve(host="127.0.36.1"), serve()
    crawl = Crawl(
        [*slow.numbered(30), *other.numbered(30)],
        **own("Crawl-delay: 3600", host=slow.host),
    )
    await until(lambda: len(other.pages) == 30 and slow.log)
    await crawl.stop()
    assert slow.paths == [ROBOTS]


@crawls
async def test_our_delay_holds_across_a_resume(serve, tmp_path):
    site = serve()
    settings = {
        "JOBDIR": str(tmp_path),
        "ROBOTS_RFC_MAX_CRAWL_DELAY": 0,
        **own("Crawl-delay: 1"),
    }
    for path in ("/a", "/b"):
        await Crawl(site.urls(path), **settings)
    assert site.pages == ["/a", "/b"]
    assert smallest_gap(site) >= 1


@crawls
async def test_own_rules_hold_on_an_exempt_host_but_not_for_an_exempt_request(serve):
    site = serve(CLOSED)
    requests = [
        *site.urls("/forum/1", "/a"),
        {"url": f"{site.url}/forum/2", "meta": {"dont_obey_robotstxt": True}},
    ]
    crawl = await Crawl(requests, ROBOTS_RFC_EXEMPT_HOSTS=[site.host], **own(FORUM))
    assert (sorted(site.paths), crawl.reasons) == (["/a", "/forum/2"], ["own_rule"])


@crawls
async def test_own_rules_hold_through_a_gateway(serve):
    site, gateway = serve(CLOSED), serve(404, {"/fetch": gateway_route})
    urls = site.urls("/api/1", "/api/secret", "/a")
    await Crawl(
        urls,
        GATEWAY=gateway.url,
        **own(API, "Disallow: /api/secret", host=site.host),
        **beside(Gateway),
    )
    assert site.pages == ["/api/1"]


@crawls
async def test_a_dry_run_only_counts(serve):
    site = serve()
    crawl = await Crawl(
        site.urls("/forum", "/a"),
        ROBOTS_RFC_DRY_RUN=True,
        **own(FORUM, "Crawl-delay: 3600"),
    )
    assert (sorted(site.pages), crawl.stats["robots_rfc/dry_run/own_rule"]) == (
        ["/a", "/forum"],
        1,
    )


def test_a_bad_line_stops_the_crawl_before_any_request(serve, launch):
    site = serve()
    crawl = launch([site.url], **own(API, "Disallow: forum"))
    assert (crawl.process.wait(60), site.log) == (1, [])
    assert 'line 2, would not do what it says: "Disallow: forum"' in crawl.log


@crawls
async def test_what_an_own_rule_allows_waits_through_a_short_outage_to_learn_the_delay(
    serve,
):
    site = serve(in_turn(503, "User-agent: *\nDisallow: /\nCrawl-delay: 0.2"))
    await Crawl(site.numbered(3), ROBOTS_RFC_OWN_RULES={site.host: "Allow: /page"})
    assert (site.paths[:2], len(site.pages), smallest_gap(site) >= 0.2) == (
        [ROBOTS] * 2,
        3,
        True,
    )
