import logging
from copy import copy

import pytest
from scrapy.statscollectors import MemoryStatsCollector

from scrapy_robots_rfc.reporting.log import debug_is_shown, logger

from ..support.crawling import AT_ONCE, Crawl, crawls, logged
from ..support.sites import PRIVATE, redirect


@crawls
async def test_the_stats_keep_the_built_ins_keys_and_add_ours(serve):
    site = serve(PRIVATE)
    moved = serve(redirect("/gone"), {"/gone": 404})
    down = serve(503)
    crawl = await Crawl(
        [*site.urls("/private", "/a"), moved.url, f"{down.url}/"], **AT_ONCE
    )
    assert {
        key: value for key, value in crawl.stats.items() if key.startswith("robotstxt/")
    } == {
        "robotstxt/forbidden": 1,
        "robotstxt/request_count": 3,
        "robotstxt/response_count": 3,
        **{
            f"robotstxt/response_status_count/{status}": 1 for status in (200, 404, 503)
        },
    }
    assert crawl.stats["robots_rfc/blocked/rule"] == 1
    assert crawl.stats["robots_rfc/blocked/unreachable"] == 1
    assert sorted(crawl.stats["robots_rfc/blocked_urls"]) == [
        f"{site.url}/private",
        f"{down.url}/",
    ]
    assert crawl.stats["robots_rfc/blocked_origins"] == {site.url: 1, down.url: 1}


@crawls
async def test_lists_in_the_stats_are_bounded_and_counts_are_not(serve):
    urls = [url for _ in range(3) for url in serve(PRIVATE).numbered(4, "/private")]
    stats = (await Crawl(urls, ROBOTS_RFC_STATS_LIMIT=2)).stats
    assert len(stats["robots_rfc/blocked_urls"]) == 2
    assert list(stats["robots_rfc/blocked_origins"].values()) == [4, 4]
    assert stats["robots_rfc/blocked/rule"] == 12


class CopyingCollector(MemoryStatsCollector):
    """Keeps copies, as a collector that sends its values elsewhere does."""

    def set_value(self, key, value):
        super().set_value(key, copy(value))


@crawls
async def test_a_collector_that_keeps_copies_is_told_of_each_change(serve):
    site = serve(PRIVATE)
    urls = site.numbered(3, "/private")
    crawl = await Crawl(urls, STATS_CLASS=CopyingCollector)
    assert sorted(crawl.stats["robots_rfc/blocked_urls"]) == urls
    assert crawl.stats["robots_rfc/blocked_origins"] == {site.url: 3}


@crawls
async def test_refusals_that_are_neither_listed_nor_logged_are_counted(serve, caplog):
    caplog.set_level(logging.INFO, logger.name)
    site = serve(PRIVATE)
    crawl = await Crawl(site.numbered(3, "/private"), ROBOTS_RFC_STATS_LIMIT=0)
    assert crawl.stats["robotstxt/forbidden"] == 3
    assert crawl.stats["robots_rfc/blocked_urls"] == []
    assert "robots.txt blocked 3 requests (rule: 3)" in logged(caplog, "INFO")
    (warning,) = logged(caplog, "WARNING")
    assert f"The first was {site.url}/private" in warning


@pytest.mark.parametrize(
    ("level", "propagate", "filters", "shown"),
    [
        (logging.DEBUG, True, [], True),
        (logging.INFO, True, [], False),
        (logging.DEBUG, False, [], False),
        (logging.INFO, True, [logging.Filter()], True),
    ],
)
def test_a_debug_line_is_wanted_only_if_a_handler_could_get_it(
    monkeypatch, caplog, level, propagate, filters, shown
):
    caplog.set_level(logging.DEBUG, logger.name)
    parent = logging.Logger("parent")
    parent.addHandler(logging.NullHandler(level))
    with monkeypatch.context() as patch:
        patch.setattr(logger, "parent", parent)
        patch.setattr(logger, "handlers", [])
        patch.setattr(logger, "propagate", propagate)
        patch.setattr(logger, "filters", filters)
        assert debug_is_shown() is shown


@crawls
async def test_each_drop_is_logged_with_its_line_and_the_close_sums_up(serve, caplog):
    site = serve("User-agent: *\nDisallow: /private # %s \u2028\x1b[2J")
    await Crawl(site.urls("/private", "/a"))
    line = "line 2: Disallow: /private # %s \\u2028\\x1b[2J"
    assert logged(caplog, "DEBUG") == [
        f"Forbidden by robots.txt: <GET {site.url}/private> ({line})"
    ]
    assert logged(caplog, "INFO") == [
        "The crawler reads robots.txt as TestBot",
        "robots.txt blocked 1 request (rule: 1)",
    ]
    assert logged(caplog, "WARNING") == []


@crawls
async def test_a_crawl_whose_start_urls_were_all_blocked_says_why_it_is_empty(
    serve, caplog
):
    site = serve(PRIVATE, {"/": redirect("/private")})
    await Crawl(site.urls("/", "/private/2"))
    (warning,) = logged(caplog, "WARNING")
    assert "all its start URLs were blocked" in warning
    assert "line 2: Disallow: /private" in warning


@crawls
async def test_no_password_is_in_a_stat_log_line_error_or_report(
    serve, caplog, tmp_path
):
    site = serve(PRIVATE)
    down = serve(503)
    urls = [
        url.replace("//", "//me:hun@ter2@") for url in (f"{site.url}/private", down.url)
    ]
    reports = [tmp_path / f"r.{kind}" for kind in ("jsonl", "csv", "html")]
    requests = [{"url": url, "headers": {"Referer": url}} for url in urls]
    crawl = await Crawl(requests, ROBOTS_RFC_HOLD_TIMEOUT=0, ROBOTS_RFC_REPORT=reports)
    lines = [
        line for level in ("DEBUG", "INFO", "WARNING") for line in logged(caplog, level)
    ]
    for text in (str(crawl.stats), str(lines), *(path.read_text() for path in reports)):
        assert f"{site.url}/private" in text
        assert "ter2" not in text + str(crawl.errors)


@crawls
async def test_a_dry_run_says_at_start_up_that_it_obeys_nothing(caplog):
    await Crawl(ROBOTS_RFC_DRY_RUN=True)
    (warning,) = logged(caplog, "WARNING")
    assert ("ROBOTS_RFC_DRY_RUN" in warning, "obeys nothing" in warning) == (True, True)
