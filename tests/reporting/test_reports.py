import json
from datetime import datetime
from pathlib import Path

import pytest
from parsel import Selector

from scrapy_robots_rfc.reporting import summary
from scrapy_robots_rfc.reporting.blocks import Block, SiteNote
from scrapy_robots_rfc.reporting.page import render

from ..support.crawling import (
    AT_ONCE,
    BASE,
    Crawl,
    crawls,
    scrapy,
    until,
    write_project,
)
from ..support.sites import PRIVATE, delayed, hang, hang_up, in_turn, links
from .reading import listed, rows, visible


@pytest.fixture
def paths(tmp_path):
    return [tmp_path / f"report.{kind}" for kind in ("jsonl", "csv", "html")]


@pytest.mark.parametrize("dry_run", [False, True])
@crawls
async def test_every_block_is_in_every_report(serve, paths, dry_run):
    site = serve(delayed(0.01), {"/": links("/private/é")})
    quiet = serve(404)
    await Crawl(
        [f"{site.url}/", quiet.url], ROBOTS_RFC_REPORT=paths, ROBOTS_RFC_DRY_RUN=dry_run
    )
    (block,) = rows(paths[0])
    (row,) = rows(paths[1])
    assert row == {name: str(value) for name, value in block.items()} | {
        "enforced": json.dumps(not dry_run)
    }
    assert datetime.fromisoformat(block.pop("time")).tzinfo
    assert block == {
        "url": f"{site.url}/private/%C3%A9",
        "origin": site.url,
        "reason": "rule",
        "line_number": 2,
        "line_text": "Disallow: /private",
        "agent": "TestBot",
        "referer": f"{site.url}/",
        "enforced": not dry_run,
    }
    text = visible(paths[2].read_text("utf-8"))
    for fact in (
        "was read (HTTP 200)",
        "0.01 seconds",
        "Line 2: Disallow: /private",
        block["url"],
        "(HTTP 404)",
    ):
        assert fact in text
    assert ("dry run" in text) == dry_run


@crawls
async def test_rows_are_written_as_the_crawl_goes(serve, paths):
    crawl = Crawl(
        [f"{serve(PRIVATE).url}/private", serve(hang).url], ROBOTS_RFC_REPORT=paths
    )
    await until(lambda: "robotstxt/forbidden" in crawl.stats)
    assert [len(rows(path)) for path in paths[:2]] == [1, 1]
    await crawl.stop()


@crawls
async def test_a_resume_adds_to_the_reports_and_a_new_crawl_replaces_them(
    serve, paths, tmp_path
):
    site = serve(PRIVATE)
    counts = []
    for number, job in enumerate([None, "job", "job", None]):
        await Crawl(
            site.urls(f"/private/{number}"),
            ROBOTS_RFC_REPORT=paths,
            JOBDIR=job and str(tmp_path / job),
        )
        counts.append(
            [
                *(len(rows(path)) for path in paths[:2]),
                paths[2].read_text("utf-8").count("/private/"),
            ]
        )
    assert counts == [[1] * 3, [1] * 3, [2] * 3, [1] * 3]


@crawls
async def test_text_from_outside_stays_text(serve, paths):
    markup = "<script>alert(1)</script><img src=x>"
    site = serve(f"User-agent: *\nDisallow: /private #{markup}\0\x1b")
    referers = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1"]
    requests = [
        {"url": f"{site.url}/private/{n}?'&lt;", "headers": {"Referer": r}}
        for n, r in enumerate(referers)
    ]
    await Crawl(requests, ROBOTS_RFC_REPORT=paths)
    assert {row["referer"] for row in rows(paths[0])} == set(referers)
    assert {row["referer"][0] for row in rows(paths[1])} == {"'", "\\"}
    html = paths[2].read_text("utf-8")
    assert f"{markup}\\x00\\x1b" in visible(html)
    assert "&lt;" in visible(html)
    assert not Selector(html).css("script, img, link, [src], [href^=http]")


@pytest.mark.parametrize(
    "name", ["missing/r.csv", "missing/r.html", "folder.jsonl", "r.xlsx"]
)
@crawls
async def test_a_bad_path_fails_at_start_up_and_empties_no_other_report(
    serve, tmp_path, name
):
    site = serve()
    (tmp_path / "folder.jsonl").mkdir()
    (earlier := tmp_path / "earlier.csv").write_text("kept")
    with pytest.raises(ValueError, match=f"ROBOTS_RFC_REPORT.*{Path(name).name}"):
        await Crawl([site.url], ROBOTS_RFC_REPORT=[earlier, tmp_path / name])
    assert (site.log, earlier.read_text()) == ([], "kept")


@pytest.mark.parametrize(
    "command",
    [["shell", "-c", "1"], ["fetch"], ["parse", "--spider", "any"]],
    ids=" ".join,
)
def test_trying_a_url_obeys_the_rules_and_leaves_the_projects_reports_alone(
    serve, paths, tmp_path, command
):
    site = serve(PRIVATE)
    settings = {
        **BASE,
        "ROBOTS_RFC_REPORT": [path.name for path in paths],
        "SPIDER_MODULES": ["spiders"],
    }
    write_project(tmp_path, settings)
    (tmp_path / "spiders.py").write_text(
        "import scrapy\nclass Any(scrapy.Spider):\n    name = 'any'\n"
    )
    for path in paths:
        path.write_text("earlier")
    scrapy(*command, f"{site.url}/private", cwd=tmp_path)
    assert [path.read_text() for path in paths] == ["earlier"] * 3
    scrapy(
        *command,
        f"{site.url}/private",
        "-s",
        "ROBOTS_RFC_REPORT=asked.csv",
        cwd=tmp_path,
    )
    assert (len(rows(tmp_path / "asked.csv")), site.fetches, site.pages) == (1, 2, [])


@crawls
async def test_a_cell_that_a_semicolon_would_start_stays_text(serve, paths):
    await Crawl(serve(PRIVATE).urls("/private;=1+1;a"), ROBOTS_RFC_REPORT=paths)
    assert rows(paths[1])[0]["url"].endswith("/private;'=1+1;a")


@pytest.mark.slow
@crawls
async def test_unreachable_sites_have_a_section_of_their_own_with_the_cause(
    serve, paths
):
    site = serve(PRIVATE)
    secure = serve().url.replace("http:", "https:")
    dead = [
        serve(503).url,
        serve(500).url,
        serve(429).url,
        serve(hang).url,
        serve(hang_up).url,
        "http://127.0.0.99:1",
    ]
    await Crawl(
        [*site.urls("/private"), *dead, secure],
        ROBOTS_RFC_REPORT=paths,
        ROBOTS_RFC_TIMEOUT=5,
        **AT_ONCE,
    )
    html = paths[2].read_text("utf-8")
    text = visible(html)
    assert "1 request blocked 7 more lost to sites that were down" in text
    assert listed(html, "down") == {
        dead[0]: "The site's server reported an error. 1",
        dead[1]: "The site's server reported an error. 1",
        dead[2]: "The site said that it gets too many requests. 1",
        dead[3]: "The site did not answer in time. 1",
        dead[4]: "The connection failed or broke off. 1",
        dead[5]: "The site accepts no connections. 1",
        secure: "A secure connection could not be made. 1",
    }
    assert Selector(html).css("summary b::text").getall() == [site.url]
    assert text.count("Delay") == 1


@crawls
async def test_outages_are_kept_over_a_resume_and_one_that_cost_nothing_is_forgotten(
    serve, paths, tmp_path
):
    down = serve(503)
    back = serve(in_turn(503, ""))
    settings = {"ROBOTS_RFC_REPORT": paths, "JOBDIR": str(tmp_path / "job"), **AT_ONCE}
    await Crawl(down.numbered(2), **settings)
    await Crawl(back.urls("/a"), **settings | {"ROBOTS_RFC_UNREACHABLE": "allow"})
    assert listed(paths[2].read_text("utf-8"), "down") == {
        down.url: "The site's server reported an error. 2",
        back.url: "Its robots.txt could not be fetched. "
        "The site's server reported an error. The crawl still got 1 page from it. 0",
    }
    await Crawl(back.urls("/b"), **settings)
    html = paths[2].read_text("utf-8")
    assert list(listed(html, "down")) == [down.url]
    assert "for a time" not in html


@crawls
async def test_a_site_that_is_still_waited_for_at_a_stop_is_in_that_section(
    serve, paths
):
    down = serve(503)
    back = serve(in_turn(503, ""))
    crawl = Crawl(
        [down.url, back.url], ROBOTS_RFC_REPORT=paths, ROBOTS_RFC_HOLD_TIMEOUT=3600
    )
    await until(lambda: down.fetches > 1 and back.pages)
    await crawl.stop()
    assert list(listed(paths[2].read_text("utf-8"), "down")) == [down.url]


def test_the_outages_in_a_job_of_the_first_release_move_to_that_section():
    cause = {
        "reason": "unreachable",
        "line_number": 0,
        "line_text": "",
        "count": 3,
        "samples": [],
    }
    site = {
        "fetch": "was unreachable (HTTP 503)",
        "delay": None,
        "count": 3,
        "causes": {"unreachable 0 ": cause},
    }
    total = summary.Summary("old", dry_run=False)
    total.restore(
        {
            "reasons": {"unreachable": 3},
            "overflowed": False,
            "sites": {"http://down.test": site},
        }
    )
    text = visible(render(total))
    assert "0 requests blocked 3 more lost" in text
    assert "http://down.test The site's server reported an error. 3" in text


@crawls
async def test_the_page_says_what_the_crawler_was_called_and_whether_it_finished(
    serve, paths
):
    site = serve(PRIVATE)
    await Crawl(
        [site.url, {"url": f"{site.url}/a", "headers": {"User-Agent": "Other/1"}}],
        ROBOTS_RFC_REPORT=paths,
    )
    text = visible(paths[2].read_text("utf-8"))
    assert all(fact in text for fact in ("The crawl finished.", "“TestBot”", "“Other”"))
    crawl = Crawl([f"{site.url}/private", serve(hang).url], ROBOTS_RFC_REPORT=paths)
    await until(lambda: "robotstxt/forbidden" in crawl.stats)
    await crawl.stop()
    assert "The crawl did not finish: it was stopped" in visible(
        paths[2].read_text("utf-8")
    )


@pytest.mark.parametrize(
    ("fetch", "delay", "shown"),
    [
        ("was read", 1 / 3, "0.33 seconds"),
        ("was read", 86.4, "86 seconds"),
        ("was read", 3600, "60 minutes"),
        ("was read", 1e30, "a year or more"),
        ("was read", None, "none"),
        ("was refused", None, None),
    ],
)
def test_a_delay_is_rounded_and_stated_only_for_a_file_that_was_read(
    fetch, delay, shown
):
    total = summary.Summary("any", dry_run=False)
    total.note_site("http://site.test", SiteNote(fetch, delay), "read")
    assert Selector(render(total)).css("td:last-child::text").get() == shown


def crowded_summary(sites):
    total = summary.Summary("big", dry_run=False)
    total.end("finished")
    for number in range(sites):
        origin = f"https://site{number}.example"
        if number % 2:
            total.note_allowed(origin)
        for line in range(30 if number == 7 else 1):
            block = Block(
                "",
                f"{origin}/{line}",
                origin,
                "rule",
                line + 1,
                f"Disallow: /{line}",
                "Bot",
                "",
                True,
            )
            total.add(block, SiteNote("was read (HTTP 200)"))
    return total


def test_a_page_of_5000_sites_stays_small_and_says_what_it_left_out():
    html = render(crowded_summary(5000))
    text = visible(html)
    assert len(html) < 100_000
    assert Selector(html).css(".chart a::text").get() == "https://site7.example"
    assert len(Selector(html).css("summary mark")) == 30
    for fact in (
        "5,029 requests",
        "5,000 sites",
        "2,500 sites closed",
        "2,450 more sites",
        "2,485 more sites",
        "4,900 more sites",
        "5 requests blocked by other",
    ):
        assert fact in text


def test_sites_past_the_limit_are_counted_but_not_kept():
    total = crowded_summary(summary.MAX_SITES + 5)
    assert len(total.blocking) == summary.MAX_SITES
    assert len(total.traffic.sites) == summary.MAX_SITES
    text = visible(render(total))
    assert "10,034 requests blocked" in text
    assert "10,000+ sites" in text


def test_the_sites_that_are_down_and_left_out_are_summed_up_by_cause():
    total = summary.Summary("big", dry_run=False)
    note = SiteNote("was unreachable (HTTP 503)")
    for number in range(53):
        total.note_site(f"https://site{number}.example", note, "unreachable")
    assert "server reported an error: 3 of those" in visible(render(total))
