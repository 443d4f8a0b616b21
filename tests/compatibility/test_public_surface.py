"""What programs rely on. Add to these lists at a release, and never take away."""

import csv
import dataclasses
import inspect
import json
import pickle

import pytest
from scrapy.exceptions import IgnoreRequest
from scrapy.settings import Settings
from scrapy.spiders import SitemapSpider

import scrapy_robots_rfc as package
from scrapy_robots_rfc.settings import Config, read_config

from ..support.crawling import Crawl, crawls, scrapy, until
from ..support.sites import PRIVATE, hang, hang_up, in_turn, links, slowly

NAMES = """Addon Dialect Reason Record RobotsAwareSpider RobotsDenied
RobotsMetaMiddleware RobotsMiddleware RobotsPriorityQueue RobotsRedisQueue
RobotsSitemapSpider RobotsTxt Rules Sitemap SpiderRobots Verdict
page_directives signals"""
SIGNATURES = {
    "Addon.update_settings": "self, settings",
    "Dialect": "*, agent_globs=False, index_html=False, max_line_bytes=None, "
    "normalize_percent=True, count_wildcards=True, match_query=True",
    "RobotsDenied": "verdict, why=''",
    "RobotsMetaMiddleware": "crawler",
    "RobotsMetaMiddleware.from_crawler": "crawler",
    "RobotsMetaMiddleware.get_processed_request": "self, request, response",
    "RobotsMiddleware": "crawler",
    "RobotsMiddleware.from_crawler": "crawler",
    "RobotsMiddleware.process_request": "self, request",
    "RobotsTxt.for_agent": "self, agent",
    "RobotsTxt.parse": "body, dialect='rfc9309', max_bytes=None",
    "RobotsTxt.records": "self, key",
    "Rules.check": "self, url",
    "Rules.usage": "self, url",
    "Sitemap": "url, line_number",
    "Verdict": "allowed, reason, line_number=0, line_text=''",
    "page_directives": "response, agent",
}
REASONS = (
    "rule no_rule unavailable unreachable status exempt "
    "crawl_delay usage nofollow own_rule"
)
DEFAULTS = {
    "DIALECT": "rfc9309",
    "CACHE_TTL": 86_400,
    "CACHE_SIZE": 10_000,
    "MAX_BYTES": 4_000_000,
    "TIMEOUT": 180,
    "DENY_STATUSES": [],
    "HOLD_TIMEOUT": None,
    "UNREACHABLE": "wait",
    "MAX_HELD": 10_000,
    "CRAWL_DELAY": True,
    "MAX_CRAWL_DELAY": None,
    "LONG_DELAY": "clamp",
    "DRY_RUN": False,
    "EXEMPT_HOSTS": [],
    "PURPOSES": [],
    "NOFOLLOW": False,
    "REPORT": None,
    "STATS_LIMIT": 100,
    "STORE": None,
    "FETCH_META": [],
    "BROWSER": "all",
    "RETRY_AFTER": True,
    "OWN_RULES": {},
    "ARCHIVE": None,
}
COLUMNS = [
    "time",
    "url",
    "origin",
    "reason",
    "line_number",
    "line_text",
    "agent",
    "referer",
    "enforced",
]


def test_the_released_names_are_exported():
    assert set(NAMES.split()) <= set(package.__all__)
    assert all(hasattr(package, name) for name in package.__all__)
    assert {*REASONS.split()} <= {reason.value for reason in package.Reason}
    assert issubclass(package.RobotsDenied, IgnoreRequest)
    assert issubclass(package.RobotsSitemapSpider, SitemapSpider)
    assert dataclasses.is_dataclass(package.Verdict)


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_released_signature_gains_only_optional_parameters(name):
    owner, _, method = name.partition(".")
    target = (
        getattr(getattr(package, owner), method) if method else getattr(package, owner)
    )
    now = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(target).parameters.values()
    ]
    count = len(SIGNATURES[name].removeprefix("*, ").split(", "))
    assert str(inspect.Signature(now[:count])) == f"({SIGNATURES[name]})"
    assert all(each.default is not each.empty for each in now[count:])


@pytest.mark.parametrize("question", ["check", "sitemaps", "crawl_delay", "usage"])
def test_a_spider_can_ask_each_released_question(question):
    method = getattr(package.RobotsAwareSpider("any").robots, question)
    assert inspect.iscoroutinefunction(method)
    assert list(inspect.signature(method).parameters) == ["url"]


def test_each_released_setting_is_accepted_and_has_its_default():
    assert (
        read_config(
            Settings({f"ROBOTS_RFC_{name}": value for name, value in DEFAULTS.items()})
        )
        == Config()
    )


def test_the_defaults_of_earlier_releases_are_still_accepted():
    old = {
        "MAX_BYTES": 512_000,
        "TIMEOUT": 30,
        "HOLD_TIMEOUT": 30,
        "UNREACHABLE": "deny",
        "MAX_CRAWL_DELAY": 60,
    }
    old |= {"BROWSER": "pages", "RETRY_AFTER": False}
    config = read_config(
        Settings({f"ROBOTS_RFC_{name}": value for name, value in old.items()})
    )
    assert {name: getattr(config, name.lower()) for name in old} == old


def test_a_refusal_keeps_the_path_that_pickles_name():
    assert b"scrapy_robots_rfc.crawl.errors\nRobotsDenied" in pickle.dumps(
        package.RobotsDenied, 0
    )


@crawls
async def test_the_released_stats_keys_and_report_columns_are_written(serve, tmp_path):
    stuck, broken = serve(hang), serve(hang_up)
    site = serve(in_turn(PRIVATE, 503), {"/": slowly(0.2, links("/private"))})
    reports = [tmp_path / "report.csv", tmp_path / "report.jsonl"]
    store = {
        "ROBOTS_RFC_STORE": f"sqlite:///{tmp_path}/robots.db",
        "ROBOTS_RFC_HOLD_TIMEOUT": 0,
    }
    unpicklable = {"url": stuck.url, "meta": {"f": lambda: 1}}
    stopped = Crawl(
        [unpicklable],
        JOBDIR=str(tmp_path / "job"),
        ROBOTS_RFC_STORE=f"sqlite:///{tmp_path}/none/s.db",
    )
    await until(lambda: stuck.log and "robots_rfc/held" in stopped.stats)
    runs = [
        await stopped.stop(),
        await Crawl(
            [site.url], ROBOTS_RFC_CACHE_TTL=0.1, ROBOTS_RFC_REPORT=reports, **store
        ),
        await Crawl([site.url], ROBOTS_RFC_DRY_RUN=True, **store),
        await Crawl([site.url, broken.url], ROBOTS_RFC_CACHE_SIZE=1, **store),
    ]
    keys = {key.partition("<")[0] for crawl in runs for key in crawl.stats}
    expected = {
        "robotstxt": (
            "forbidden request_count response_count "
            "response_status_count/200 exception_count/"
        ),
        "robots_rfc": (
            "blocked/rule blocked_urls blocked_origins dry_run/rule held unsaved"
        ),
        "robots_rfc/cache": "hit miss expired stale evicted",
        "robots_rfc/store": "hit miss saved errors",
        "downloader/exception_type_count": (
            "scrapy_robots_rfc.crawl.errors.RobotsDenied"
        ),
    }
    assert {
        f"{prefix}/{name}"
        for prefix, names in expected.items()
        for name in names.split()
    } - keys == set()
    assert (
        next(csv.reader(reports[0].read_text().splitlines()))[: len(COLUMNS)] == COLUMNS
    )
    assert set(COLUMNS) <= set(json.loads(reports[1].read_text()))


def test_the_released_commands_keep_their_options_fields_and_exit_codes(tmp_path):
    (tmp_path / "robots.txt").write_text(f"{PRIVATE}Disallow: b")
    options = [
        "--json",
        "--file",
        "robots.txt",
        "--agent",
        "Bot",
        "--dialect",
        "google",
    ]
    allowed, blocked, bad = (
        scrapy("robots", "check", *options, url, cwd=tmp_path)
        for url in ("/", "/private", "x")
    )
    lint = scrapy("robots", "lint", "--json", "robots.txt", cwd=tmp_path)
    assert [done.returncode for done in (allowed, blocked, bad, lint)] == [0, 1, 2, 1]
    fields = {
        "url",
        "allowed",
        "reason",
        "line_number",
        "line_text",
        "agent",
        "group",
        "explanation",
    }
    assert fields <= set(json.loads(blocked.stdout))
    options = [
        "--file",
        "robots.txt",
        "--column",
        "1",
        "--encoding",
        "utf-8",
        "--only",
        "blocked",
        "--csv",
        "-",
    ]
    table = scrapy("robots", "check", *options, cwd=tmp_path, stdin=b"/,x\n/private,y")
    assert [
        set(row) >= fields for row in csv.DictReader(table.stdout.splitlines())
    ] == [True]
    assert {"line_number", "code", "message", "line_text"} <= set(
        json.loads(lint.stdout)
    )
