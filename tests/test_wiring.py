"""Taking the built-in middleware's place."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import scrapy
from packaging.version import Version
from scrapy.downloadermiddlewares.robotstxt import RobotsTxtMiddleware

import scrapy_robots_rfc
from scrapy_robots_rfc import RobotsMiddleware

from .support.crawling import BUILT_IN, CLIENTS, OURS, RUNTIMES, Crawl, crawls, logged
from .support.sites import PRIVATE, ROBOTS, delayed, in_turn, slowly, smallest_gap

ADDON = {"scrapy_robots_rfc.Addon": 100}


def test_the_public_names_are_these_and_no_others():
    names = (
        "Addon Dialect Reason Record RobotsAwareSpider RobotsDenied "
        "RobotsMetaMiddleware RobotsMiddleware"
    )
    names += (
        " RobotsPriorityQueue RobotsRedisQueue RobotsSitemapSpider "
        "RobotsTxt RobotsUnreachable"
    )
    names += " Rules Sitemap SpiderRobots Verdict page_directives signals"
    assert scrapy_robots_rfc.__all__ == names.split()
    assert all(hasattr(scrapy_robots_rfc, name) for name in scrapy_robots_rfc.__all__)


def test_the_version_is_one_that_the_build_can_read():
    source = Path(scrapy_robots_rfc.__file__).read_text("utf-8")
    (version,) = re.findall(r'^__version__ = "(.+)"$', source, re.MULTILINE)
    assert scrapy_robots_rfc.__version__ == str(Version(version))


def test_importing_installs_no_reactor():
    code = (
        "import sys, scrapy_robots_rfc.commands.robots; "
        "print('twisted.internet.reactor' in sys.modules)"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True).strip()
        == "False"
    )


@pytest.mark.parametrize("value", [False, "0", "False"])
@crawls
async def test_only_an_explicit_false_turns_it_off(serve, caplog, value):
    site = serve(PRIVATE)
    await Crawl(site.urls("/private"), ROBOTSTXT_OBEY=value)
    assert site.paths == ["/private"]
    assert any("ROBOTSTXT_OBEY is False" in line for line in logged(caplog, "INFO"))


@crawls
async def test_the_built_in_being_on_too_gets_a_warning_with_the_line_to_add(
    serve, caplog
):
    site = serve(PRIVATE)
    await Crawl(site.numbered(20, "/private") + site.urls("/a"), ROBOTSTXT_OBEY=True)
    assert site.pages == ["/a"]
    (warning,) = logged(caplog, "WARNING")
    assert f'"{BUILT_IN}": None' in warning


@crawls
async def test_a_customised_parser_gets_a_warning(serve, caplog):
    await Crawl([serve().url], ROBOTSTXT_PARSER="scrapy.robotstxt.PythonRobotParser")
    (warning,) = logged(caplog, "WARNING")
    assert "ROBOTSTXT_PARSER" in warning


@pytest.mark.parametrize(
    "own",
    [{}, OURS, {RobotsMiddleware: 200}, {BUILT_IN: 100}, {RobotsTxtMiddleware: 100}],
)
@crawls
async def test_the_addon_does_the_wiring(serve, caplog, own):
    site = serve(PRIVATE)
    crawl = await Crawl(
        site.urls("/private", "/a"),
        ADDONS=ADDON,
        DOWNLOADER_MIDDLEWARES=own,
        ROBOTSTXT_OBEY=True,
    )
    assert site.paths == [ROBOTS, "/a"]
    assert crawl.reasons == ["rule"]
    assert logged(caplog, "WARNING") == []


# Before Scrapy 2.18 there is no such signal, and nothing to test.
if scrapy.version_info >= (2, 18):

    @crawls
    async def test_robots_parsed_is_sent_with_a_parser_of_scrapys_shape(serve):
        site, seen = serve(delayed(0.01)), []

        def parsed(robotparser, request):
            another = type(robotparser).from_crawler(
                crawl.crawler, b"User-agent: *\nDisallow: /a"
            )
            verdicts = [
                each.allowed(url, b"Bot/1")
                for each in (robotparser, another)
                for url in urls
            ]
            seen.append((request.url, verdicts, robotparser.crawl_delay("Bot")))

        urls = site.urls("/private", "/a")
        crawl = Crawl(
            urls[1:],
            before=lambda crawler: crawler.signals.connect(
                parsed, scrapy.signals.robots_parsed
            ),
        )
        await crawl
        assert (site.pages, seen) == (
            ["/a"],
            [(urls[1], [False, True, True, False], 0.01)],
        )


@pytest.mark.parametrize("reactor", RUNTIMES)
def test_it_works_on_every_reactor_and_on_none(serve, launch, reactor, tmp_path):
    slow, shaky = serve(slowly(0.3, delayed(0.1))), serve(in_turn(503, PRIVATE))
    urls = (
        slow.numbered(4)
        + slow.numbered(20, "/private")
        + shaky.numbered(40)
        + shaky.urls("/private")
    )
    crawl = launch(
        urls, ROBOTS_RFC_STORE=f"sqlite:///{tmp_path}/s.db", **RUNTIMES[reactor]
    )
    result = crawl.result()
    assert result["reactor"] == reactor
    assert not any(path.startswith("/private") for path in slow.paths + shaky.paths)
    assert {*slow.numbered(4), *shaky.numbered(40)} <= set(result["responses"])
    assert len(result["responses"]) + len(result["failures"]) == len(urls)
    assert smallest_gap(slow) >= 0.1
    assert result["stats"]["robots_rfc/store/saved"] == 2
    assert "ERROR" not in crawl.log


@pytest.mark.parametrize(("settings", "resolves"), CLIENTS.values(), ids=CLIENTS)
def test_dot_segments_are_judged_as_the_site_would_receive_them(
    serve, launch, settings, resolves
):
    site = serve(PRIVATE)
    # Without this meta key, which older Scrapy ignores, newer w3lib resolves the dot
    # segments as the request is made.
    requests = [
        {"url": url, "meta": {"verbatim_url": True}}
        for url in site.urls("/a/../private", "/a/../open")
    ]
    launch(requests, **settings).result()
    if resolves or ".." not in scrapy.Request(**requests[0]).url:
        assert [path.removeprefix("/a/..") for path in site.paths] == [ROBOTS, "/open"]
    else:
        assert sorted(site.paths) == ["/a/../open", "/a/../private", ROBOTS]
