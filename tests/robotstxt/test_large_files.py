"""Files of megabytes are read whole, off the reactor, and within the cache's bytes."""

import gzip
import threading

import pytest

from benchmarks.files import filled
from scrapy_robots_rfc import RobotsAwareSpider, RobotsTxt
from scrapy_robots_rfc.protocol.lines import Source
from scrapy_robots_rfc.protocol.matcher import Matcher
from scrapy_robots_rfc.robotstxt import memory

from ..support.crawling import HOLDING, RUNTIMES, Crawl, crawls, logged, until
from ..support.sites import PRIVATE, ROBOTS, reply
from ..support.spider import Follower


def large(size, line="Disallow: /x/{:x}"):
    return filled(line.format, size=size) + b"Disallow: /private\nSitemap: /map.xml\n"


@pytest.mark.parametrize("reactor", RUNTIMES)
def test_the_last_rule_of_a_large_file_is_obeyed(serve, launch, reactor):
    sites = [serve(reply(large(size))) for size in (520_000, 2_700_000)]
    launch(
        [url for site in sites for url in site.urls("/private", "/a")],
        **RUNTIMES[reactor],
    ).result()
    assert [site.paths for site in sites] == [[ROBOTS, "/a"]] * 2


class Asks(RobotsAwareSpider, Follower):
    async def parse(self, response):
        self.answers = (
            await self.robots.sitemaps(response.url),
            await self.robots.usage(response.url),
        )


@pytest.mark.parametrize("queue", [{}, HOLDING])
@crawls
async def test_no_work_on_a_large_file_is_done_on_the_reactor(
    serve, monkeypatch, queue
):
    def spy_on(owner, name):
        def spy(*arguments, original=getattr(owner, name)):  # noqa: B008
            threads.add((name, threading.current_thread() is threading.main_thread()))
            return original(*arguments)

        monkeypatch.setattr(owner, name, spy)

    threads, site = set(), serve(reply(large(600_000)))
    for owner, name in ((Source, "lines"), (Matcher, "check"), (memory, "footprint")):
        spy_on(owner, name)
    other_name = {"url": f"{site.url}/private/2", "headers": {"User-Agent": "Other"}}
    crawl = await Crawl(
        [*site.numbered(40), f"{site.url}/private", other_name], Asks, **queue
    )
    assert len(site.pages) == 40
    assert crawl.reasons == ["rule"] * 2
    assert len(crawl.spider.answers[0]) == 1
    assert threads == {("lines", False), ("check", False), ("footprint", False)}


@pytest.mark.parametrize("line", ["Allow:*{:x}", "Content-Usage:/*{:x} a=n"])
@crawls
async def test_a_file_that_would_not_fit_in_the_cache_closes_its_site(
    serve, monkeypatch, caplog, line
):
    """The second kind grows only when a purpose is looked up."""
    monkeypatch.setattr(memory, "MIN_BYTES", 5_000_000)
    hostile, site = serve(reply(large(300_000, line))), serve(PRIVATE)
    settings = {
        "ROBOTS_RFC_CACHE_SIZE": 10,
        "ROBOTS_RFC_PURPOSES": ["search"],
        "CONCURRENT_REQUESTS": 1,
    }
    crawl = await Crawl([*hostile.numbered(20), site.url], **settings)
    assert len(hostile.pages) <= 8
    assert hostile.fetches == 1
    assert site.pages == ["/"]
    assert set(crawl.reasons) == {"unreachable"}
    (error,) = logged(caplog, "ERROR")
    assert (hostile.url in error, "ROBOTS_RFC_CACHE_SIZE" in error) == (True, True)


@crawls
async def test_requests_that_wait_for_a_large_file_are_kept_at_a_stop(serve, tmp_path):
    sites = [serve(reply(large(2_000_000, "Allow:*z{:x}"))) for _ in range(3)]
    crawl = Crawl([site.url for site in sites], JOBDIR=str(tmp_path))
    await until(lambda: crawl.stats.get("robotstxt/response_count") == 3)
    await crawl.stop()
    for site in sites:
        site.routes[ROBOTS] = ""
    await Crawl(JOBDIR=str(tmp_path))
    assert [site.pages for site in sites] == [["/"]] * 3


@pytest.mark.parametrize("coding", [None, "gzip"])
@crawls
async def test_a_file_that_is_gzip_is_unpacked(serve, coding):
    packed = gzip.compress(PRIVATE.encode())
    site = serve(
        reply(gzip.compress(packed) if coding else packed, Content_Encoding=coding)
    )
    await Crawl(site.urls("/private", "/a"))
    assert site.paths == [ROBOTS, "/a"]


def test_the_parser_unpacks_what_it_can_of_gzip():
    def allows(body, dialect="rfc9309"):
        return RobotsTxt.parse(body, dialect).for_agent("Bot").check("/private").allowed

    packed = gzip.compress(
        f"{PRIVATE}Allow: /private/and/more".encode(), compresslevel=0
    )
    assert [allows(packed), allows(packed[:-17]), allows(packed[:2] + b"junk" * 9)] == [
        False,
        False,
        True,
    ]
    assert allows(gzip.compress(PRIVATE.encode() * 9), "google")
