"""Several spiders in one process."""

import csv
import json
import re

import pytest

from .reporting.reading import part
from .scheduler.test_stopping import FOR_EVER
from .support.crawling import Crawl, crawls, until
from .support.sites import PRIVATE, ROBOTS, delayed, smallest_gap
from .support.spider import Follower


def named(name):
    return type(name, (Follower,), {"name": name})


@crawls
async def test_they_share_each_hosts_clock_and_not_the_cache(serve):
    site = serve(delayed(0.1))
    for crawl in [Crawl(site.numbered(4, f"/{n}")) for n in range(3)]:
        await crawl
    # Their first fetches of robots.txt may come before any of them knows the delay.
    assert (site.fetches, len(site.pages), smallest_gap(site, skip=2) >= 0.1) == (
        3,
        12,
        True,
    )


@crawls
async def test_one_that_starts_later_keeps_the_delay_with_its_fetch_of_robots_txt_too(
    serve,
):
    site = serve(delayed(0.2))
    first = Crawl(site.numbered(6))
    await until(lambda: site.pages)
    await Crawl(site.urls("/late"))
    await first
    assert (site.fetches, smallest_gap(site) >= 0.2) == (2, True)


@crawls
async def test_a_delay_binds_neither_a_spider_that_obeys_none_nor_a_later_one(
    serve,
):
    site = serve(delayed(3600))
    slow = Crawl(site.numbered(2), **FOR_EVER)
    await until(lambda: slow.stats.get("robots_rfc/sites/read"))
    await Crawl(site.urls("/a"), ROBOTS_RFC_CRAWL_DELAY=False)
    await slow.stop()
    site.routes[ROBOTS] = ""
    await Crawl(site.urls("/b"))
    assert site.pages == ["/a", "/b"]


@crawls
async def test_a_delay_outlasts_its_spider_for_those_that_have_yet_to_read_it(serve):
    site = serve(delayed(0.5))
    first = Crawl(site.numbered(9))
    await until(lambda: site.pages)
    others = [Crawl(site.urls(f"/{n}")) for n in range(2)]
    await until(
        lambda: all(crawl.stats.get("robotstxt/request_count") for crawl in others)
    )
    await first.stop()
    for crawl in others:
        await crawl
    assert (site.fetches, smallest_gap(site) >= 0.5) == (3, True)


@pytest.mark.parametrize("together", [True, False])
@crawls
async def test_spiders_that_share_a_report_path_lose_no_block(
    serve, tmp_path, together
):
    site, paths = (
        serve(PRIVATE),
        [tmp_path / f"blocked.{kind}" for kind in ("jsonl", "csv", "html")],
    )
    for path in paths:
        path.write_text("of an earlier crawl\n")
    crawls = []
    for name in ("one", "two", "one"):
        crawls.append(
            Crawl(
                site.numbered(2, f"/private/{len(crawls)}"),
                named(name),
                ROBOTS_RFC_REPORT=paths,
            )
        )
        if not together:
            await crawls[-1]
    for crawl in crawls if together else ():
        await crawl
    urls = sorted(url for n in range(3) for url in site.numbered(2, f"/private/{n}"))
    assert (
        sorted(json.loads(line)["url"] for line in paths[0].read_text().splitlines())
        == urls
    )
    assert (
        sorted(row["url"] for row in csv.DictReader(paths[1].read_text().splitlines()))
        == urls
    )
    page = paths[2].read_text()
    assert ("6 requests blocked" in part(page, ".totals"), "one, two" in page) == (
        True,
        True,
    )


@crawls
async def test_a_report_path_takes_the_placeholders_of_a_feed(serve, tmp_path):
    path = f"{tmp_path}/%(name)s/100%-%(shop)s-%(time)s.jsonl"
    await Crawl(
        serve(PRIVATE).urls("/private"), named("one"), shop="a", ROBOTS_RFC_REPORT=path
    )
    (report,) = (tmp_path / "one").iterdir()
    assert re.fullmatch(
        r"100%-a-\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d\+00-00\.jsonl", report.name
    )
    assert json.loads(report.read_text())["reason"] == "rule"


@crawls
async def test_an_unknown_placeholder_stops_the_crawl_and_is_named(tmp_path):
    with pytest.raises(ValueError, match="the spider has no attribute 'nmae'"):
        await Crawl(ROBOTS_RFC_REPORT=f"{tmp_path}/%(nmae)s.csv")
