"""What the HTML report opens with: pages, time, purposes and the sites that failed."""

import json
import shutil
from pathlib import Path

import pytest
from parsel import Selector
from scrapy import signals

from scrapy_robots_rfc.reporting.blocks import Block, SiteNote
from scrapy_robots_rfc.reporting.page import render
from scrapy_robots_rfc.reporting.summary import Summary
from scrapy_robots_rfc.reporting.traffic import Sums, site_name

from ..support.crawling import AT_ONCE, NO_WAIT, Crawl, crawls, until
from ..support.sites import (
    PRIVATE,
    ROBOTS,
    TDMREP,
    delayed,
    hang_up,
    in_turn,
    links,
    redirect,
    reply,
    reserving,
)
from .reading import listed, part, rows, visible

FIXTURES = Path(__file__).parents[1] / "fixtures"
NOTHING = "User-agent: *\nDisallow: /\n"
NO_TRAINING = "User-agent: *\nContent-Signal: ai-train=no\n"
TRAINING = {"ROBOTS_RFC_PURPOSES": ["ai-train"]}


@pytest.fixture
def report(tmp_path):
    return tmp_path / "report.html"


@pytest.fixture
def page_of(report):
    async def crawl(requests=(), **settings):
        await Crawl(requests, **{"ROBOTS_RFC_REPORT": report} | settings)
        return report.read_text("utf-8")

    return crawl


@pytest.fixture
def job(tmp_path):
    return {"JOBDIR": str(tmp_path / "job")}


def saved_summary(job):
    document = json.loads(Path(job["JOBDIR"], "robots_rfc.json").read_text())
    return document["state"]["summary"]


# Pages.


@crawls
async def test_a_page_counts_once_and_robots_txt_not_at_all(serve, page_of):
    routes = {
        "/retried": in_turn(500, "page"),
        "/moved": redirect("/here"),
        "/missing": 404,
        "/withheld": reply(X_Robots_Tag="noai"),
        "/rules": PRIVATE,
    }
    site = serve(redirect("/rules"), routes)
    exempt = serve()
    urls = site.urls("/retried", "/moved", "/missing", "/withheld", "/private")
    urls += [*exempt.urls("/a", ROBOTS), "data:,text"]
    html = await page_of(urls, ROBOTS_RFC_EXEMPT_HOSTS=[exempt.host], **TRAINING)
    totals = "3 pages fetched 1 more answered with an error 2 requests blocked"
    assert totals in part(html, ".totals")
    assert "2 sites none closed, skipped or down" in part(html, ".totals")
    assert "2 blocked, 2 fetched" in visible(html)
    assert "only once that page is downloaded" in visible(html)


@crawls
async def test_a_crawl_without_an_html_report_counts_nothing(serve, tmp_path):
    site = serve()
    receivers = []

    def listen(crawler):
        def count():
            sent = crawler.signals.send_catch_log(signals.request_left_downloader)
            receivers.extend(sent)

        crawler.kept = count
        crawler.signals.connect(count, signals.spider_opened)

    crawl = await Crawl([site.url], before=listen, ROBOTS_RFC_REPORT=tmp_path / "r.csv")
    assert (len(crawl.fetched), receivers) == (1, [])


# Closed, skipped and down.


@pytest.mark.parametrize("dry_run", [False, True])
@crawls
async def test_a_site_that_allows_nothing_comes_first(serve, page_of, dry_run):
    busy = serve(PRIVATE, {"/": links("/private/1", "/private/2", "/private/3")})
    partly = serve(PRIVATE)
    closed = serve(NOTHING)
    urls = [busy.url, *partly.numbered(2, "/private"), *closed.urls("/", ROBOTS)]
    html = await page_of(urls, ROBOTS_RFC_DRY_RUN=dry_run)
    assert list(listed(html, "closed")) == [closed.url, partly.url]
    assert part(html, "h2").startswith("2 sites closed")
    order = Selector(html).css("summary b::text").getall()
    assert order == [closed.url, partly.url, busy.url]
    totals = "1 page fetched 6 requests blocked"
    if dry_run:
        totals = "7 pages fetched 6 requests would be blocked"
    assert totals in part(html, ".totals")
    assert ("every request would be refused" in html) == dry_run


@crawls
async def test_each_way_to_give_nothing_has_its_list_and_its_reason(serve, page_of):
    sites = {
        "status": serve(401),
        "signal": serve(NO_TRAINING),
        "header": serve("", {"/": reply(X_Robots_Tag="noai")}),
        "firewall": serve(403, {"/": 403}),
        "lines": serve(f"{PRIVATE}Disallow: /$\n"),
        "slow": serve(delayed(301)),
        "own": serve(),
        "broken": serve("", {"/": 500}),
        "silent": serve("", {"/": hang_up}),
        "home only": serve(f"{NOTHING}Allow: /$\n", {"/": links("/a")}),
        "linked": serve(),
    }
    linking = serve("", {"/": f'<html><a rel=nofollow href="{sites["linked"].url}">'})
    urls = [f"{site.url}/" for name, site in sites.items() if name != "linked"]
    urls += [linking.url, f"{sites['lines'].url}/private"]
    html = await page_of(
        urls,
        ROBOTS_RFC_DENY_STATUSES=[401],
        ROBOTS_RFC_OWN_RULES={sites["own"].host: "Disallow: /"},
        ROBOTS_RFC_NOFOLLOW=True,
        SPIDER_MIDDLEWARES={"scrapy_robots_rfc.RobotsMetaMiddleware": 100},
        **TRAINING,
    )
    expected = {
        "closed": {
            "status": "refused access to its robots.txt",
            "signal": "Line 2: Content-Signal: ai-train=no",
            "header": "noai",
            "firewall": "turned the crawl away (HTTP 403). 1",
            "lines": "and others 2",
        },
        "skipped": {"slow": "Crawl-delay: 301", "own": "own rules"},
        "down": {"broken": "HTTP 500. 1", "silent": "answered no request"},
    }
    for state, reasons in expected.items():
        found = listed(html, state)
        assert set(found) == {sites[name].url for name in reasons}
        for name, reason in reasons.items():
            assert reason in found[sites[name].url]
    assert "12 sites 5 closed , 2 skipped , 2 down" in part(html, ".totals")


@crawls
async def test_a_site_whose_requests_still_wait_at_a_stop_is_not_closed(serve, report):
    waiting = serve(delayed(200))
    closed = serve(NO_TRAINING.replace("ai-train", "search"))
    crawl = Crawl(
        [*waiting.urls("/private", "/a"), closed.url],
        ROBOTS_RFC_REPORT=report,
        ROBOTS_RFC_PURPOSES=["search"],
    )
    await until(lambda: crawl.stats.get("robotstxt/forbidden") == 2)
    await crawl.stop()
    assert list(listed(report.read_text("utf-8"), "closed")) == [closed.url]


@crawls
async def test_a_site_whose_pages_are_kept_for_later_is_down(serve, page_of, job):
    site = serve("", {"/": links("/a"), "/a": reply(status=429, Retry_After=3600)})
    html = await page_of([site.url], **job, **NO_WAIT)
    assert "HTTP 429. The crawl still got 1 page" in listed(html, "down")[site.url]


# One site, once.


@pytest.mark.parametrize("path", [ROBOTS, "/a"])
@crawls
async def test_a_site_that_was_down_and_is_read_after_a_resume_is_listed_once(
    serve, page_of, job, path
):
    site = serve("", {path: 429})
    html = await page_of(site.urls("/a"), **job, **AT_ONCE)
    assert list(listed(html, "down")) == [site.url]
    site.routes[path] = ""
    for requests in site.urls("/b"), []:
        html = await page_of(requests, **job, **AT_ONCE)
        assert "1 site none closed, skipped or down" in part(html, ".totals")
        assert Selector(html).css("td.site::text").getall() == [site.url]
    if path == ROBOTS:
        assert "It was down for a time, which cost 1 request" in html


@crawls
async def test_a_site_that_was_read_and_is_down_after_a_resume_is_listed_once(
    serve, page_of, job
):
    site = serve(in_turn("", 503))
    await page_of(site.urls("/a"), **job)
    html = await page_of(site.urls("/b"), **job, **AT_ONCE)
    assert list(listed(html, "down")) == [site.url]
    assert Selector(html).css("td.site::text").getall() == [site.url]


@pytest.mark.parametrize("robots", [PRIVATE, NOTHING, ""])
@crawls
async def test_http_https_and_www_are_one_site(serve, page_of, names, robots):
    secure = serve(robots, tls=True)
    www = f"https://www.shop.example:{secure.port}"
    plain = serve("", {"/": redirect(f"{www}/")}, host=secure.host)
    origins = [f"http://shop.example:{plain.port}", www.replace("www.", ""), www]
    origins.append("http://www.shop.example:1")
    urls = [f"{origins[0]}/", *(f"{origin}/private" for origin in origins[1:])]
    html = await page_of(urls, **AT_ONCE)
    assert "1 site " in part(html, ".totals")
    assert all(origin in html for origin in origins)
    assert listed(html, "down") == {}
    assert list(listed(html, "closed")) == ["shop.example"] * (robots == NOTHING)


@pytest.mark.parametrize(
    ("origin", "name"),
    [
        ("https://www.example.com.:8443", "example.com"),
        ("https://shop.example.com", "shop.example.com"),
        ("https://www.com", "www.com"),
        ("http://[::1]:8000", "[::1]"),
    ],
)
def test_the_name_of_a_site(origin, name):
    assert site_name(origin) == name


# Time.


@pytest.mark.parametrize("is_own_delay", [False, True])
@crawls
async def test_the_time_between_a_sites_pages_counts_for_its_delay(
    serve, page_of, job, is_own_delay
):
    """Which site has the largest share depends on the machine, so sums are tested."""
    slow = serve("" if is_own_delay else delayed(0.1))
    quick = serve()
    own_rules = {slow.host: "Crawl-delay: 0.1"} if is_own_delay else {}
    await page_of([*slow.numbered(4), quick.url], ROBOTS_RFC_OWN_RULES=own_rules, **job)
    sums = saved_summary(job)["traffic"]["sites"]
    assert sums[slow.host]["delay"] == 0.1
    assert 0.25 < sums[slow.host]["delayed"] < 0.41
    assert (sums[quick.host]["delayed"], sums[quick.host]["down"]) == (0, 0)
    assert sums[quick.host]["downloading"] > 0
    assert saved_summary(job)["runs"]["counted"][0]["seconds"] > 0.3


@crawls
async def test_a_wait_for_a_site_to_come_back_counts_for_that_site(serve, page_of, job):
    later = reply(status=429, Retry_After=1)
    sites = [serve(in_turn(later, "")), serve("", {"/": in_turn(later, "page")})]
    await page_of([site.url for site in sites], **job)
    sums = saved_summary(job)["traffic"]["sites"]
    assert all(sums[site.host]["down"] > 0.1 for site in sites)


@pytest.mark.parametrize(
    ("sites", "sentence"),
    [
        (
            [{"delayed": 560, "downloading": 30, "delay": 10}, {"downloading": 90}],
            "site0.test set how long the crawl took: with a delay of 10 seconds "
            "between requests, its 57 pages took 10 minutes.",
        ),
        ([{"downloading": 480}], "fetching its 57 pages took 8 minutes."),
        ([{"downloading": 400, "pages": 0, "errors": 1}], "and brought no page."),
        ([{"downloading": 9}, {"down": 590}], "site1.test set how long the crawl took"),
        ([{"down": 600}, {"delayed": 580}], "site1.test and 1 other site set"),
        (
            [{"downloading": 200}, {"downloading": 250}],
            "No one site set how long the crawl took. The slowest was site1.test",
        ),
    ],
)
def test_a_site_is_named_for_the_time_only_if_it_took_most_of_it(sites, sentence):
    summary = Summary("any", dry_run=False)
    summary.end("finished")
    summary.runs.current.seconds = 600
    for number, sums in enumerate(sites):
        site = summary.traffic.of(f"http://site{number}.test")
        site.sums = Sums(**{"pages": 57} | sums)
    html = render(summary)
    assert "10 minutes of crawling" in part(html, ".totals")
    assert sentence in part(html, "#time")


# Purposes and runs.


@crawls
async def test_the_page_says_which_purposes_each_run_checked(serve, page_of, job):
    site = serve()
    html = await page_of(site.urls("/0"))
    assert "No purposes were checked ." in part(html, "#checks")
    assert not Selector(html).css("#runs")
    html = await page_of(site.urls("/1"), **job, **TRAINING)
    assert "Purposes checked: “ai-train” ." in part(html, "#checks")
    more = {"ROBOTS_RFC_PURPOSES": ["search", "ai-train"], "ROBOTS_RFC_DRY_RUN": True}
    html = await page_of(site.urls("/2"), **job, **more)
    checked = "“ai-train” (in each of 2 runs), “search” (in only 1 of 2 runs)."
    assert checked in part(html, "#checks")
    assert "The 2 runs include 1 dry run" in html
    assert "2 pages fetched" in part(html, ".totals")


@pytest.mark.parametrize(
    ("earlier", "words"),
    [
        ("old release", "An older version"),
        ("no report", "without an HTML report"),
        ("killed", "saved no figures"),
    ],
)
@crawls
async def test_the_page_claims_nothing_of_runs_that_were_not_counted(
    serve, page_of, job, earlier, words
):
    site = serve(PRIVATE)
    closed = serve(NOTHING)
    if earlier == "old release":
        shutil.copytree(FIXTURES / "job-v1-with-pauses", job["JOBDIR"])
    else:
        await Crawl(site.urls("/a"), **job)
    if earlier == "killed":
        Path(job["JOBDIR"], "robots_rfc.json").unlink()
    await page_of([f"{site.url}/private", closed.url], **job, **TRAINING)
    html = await page_of(**job, **TRAINING)
    assert words in part(html, "#runs")
    assert "0+ pages fetched" in part(html, ".totals")
    assert "Purposes checked in the 2 runs counted here" in part(html, "#checks")
    assert list(listed(html, "closed")) == [closed.url]


@crawls
async def test_a_resumed_jobs_page_says_what_a_csv_of_its_last_run_has(
    serve, job, tmp_path
):
    site = serve(PRIVATE)
    down = serve(503)
    names = ["%(run)s/%(time)s.html", "%(run)s/%(time)s.csv", "all.jsonl"]
    settings = {"ROBOTS_RFC_REPORT": [tmp_path / name for name in names], **job}
    await Crawl(site.numbered(3, "/private/a"), run="first", **settings)
    urls = [*site.numbered(2, "/private/b"), down.url]
    await Crawl(urls, run="second", **settings, **AT_ONCE)
    (page,) = tmp_path.glob("second/*.html")
    html = page.read_text("utf-8")
    assert "5 requests blocked 1 more lost" in part(html, ".totals")
    assert "add up 2 of its runs" in part(html, "#runs")
    assert part(html, "#runs").endswith(
        "The last run accounts for 2 of the blocked requests and 1 of the lost ones. "
        "It began a new CSV report, which has only that share."
    )
    assert len(rows(page.with_suffix(".csv"))) == 3
    assert len(rows(tmp_path / "all.jsonl")) == 6


@crawls
async def test_spiders_that_share_a_page_add_up(serve, page_of):
    site = serve(in_turn(503, PRIVATE))
    await page_of(site.urls("/a"), name="one", **AT_ONCE, **TRAINING)
    html = await page_of(site.urls("/b", "/private"), name="two")
    assert "1 page fetched 1 request blocked 1 more lost" in part(html, ".totals")
    assert "1 site none closed" in part(html, ".totals")
    assert "(in only 1 of 2 runs)" in part(html, "#checks")
    assert "2 runs of spiders that share this report" in part(html, "#runs")


@crawls
async def test_a_crawl_for_training_shows_whose_rule_or_which_file_closed_a_site(
    serve, page_of
):
    by_rule = serve("User-agent: CCBot\nDisallow: /")
    by_file = serve(404, {TDMREP: reserving("/")})
    html = await page_of([by_rule.url, by_file.url], **TRAINING)
    closed = listed(html, "closed")
    assert "Line 2, for the crawler “CCBot”: Disallow: /" in closed[by_rule.url]
    assert f'is for. {TDMREP}: "location": "/"' in closed[by_file.url]
    assert "0 pages fetched" in part(html, ".totals")


def test_a_line_for_a_training_crawler_is_shown_with_its_name_after_a_resume():
    first = Summary("any", dry_run=False)
    first.note_agent("TestBot/1.0")
    tdmrep = '/.well-known/tdmrep.json: "location": "/", "tdm-reservation": 1'
    for origin, number, line, agent in [
        ("http://a.test", 2, "Disallow: /", "GPTBot"),
        ("http://b.test", 3, "Content-Signal: ai-train=no", "TestBot"),
        ("http://c.test", 0, tdmrep, "TestBot"),
    ]:
        block = Block("", origin, origin, "usage", number, line, agent, "", True)
        first.add(block, SiteNote("was read"))
    second = Summary("any", dry_run=False)
    second.restore(json.loads(json.dumps(first.to_json())))
    html = render(second)
    reason = "The site does not permit what this crawl is for."
    assert listed(html, "closed") == {
        "http://a.test": f"{reason} Line 2, for the crawler “GPTBot”: Disallow: / 1",
        "http://b.test": f"{reason} Line 3: Content-Signal: ai-train=no 1",
        "http://c.test": f"{reason} {tdmrep} 1",
    }
    assert "went by “TestBot”." in part(html, "#checks")


@crawls
async def test_a_job_of_version_1_keeps_its_pages_its_time_and_its_runs(page_of, job):
    shutil.copytree(FIXTURES / "job-v1-with-runs", job["JOBDIR"])
    html = await page_of(**job)
    assert "57 pages fetched" in part(html, ".totals")
    assert "http://slow.test set how long" in part(html, "#time")
    assert "“ai-train” (in only 1 of 2 runs)" in part(html, "#checks")
    assert "“GPTBot”" in listed(html, "closed")["http://closed.test"]
    assert "It was down for a time" in html
