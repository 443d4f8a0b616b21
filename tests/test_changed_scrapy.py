"""Scrapy with one of the private parts that we use changed.

The changes are made to Scrapy's real source.
"""

import os
import re
from datetime import datetime, timezone

import pytest
import scrapy
from scrapy.core.downloader import Downloader
from scrapy.exceptions import IgnoreRequest
from scrapy.spiders import SitemapSpider
from scrapy.utils.defer import deferred_from_coro

from .support.crawling import (
    BASE,
    RUNTIMES,
    Crawl,
    crawls,
    logged,
    until,
    write_project,
)
from .support.crawling import scrapy as run_scrapy
from .support.sites import PRIVATE, ROBOTS, hang, links, once
from .test_middleware import LogsInEarly

# The words of the error, the module, and what is replaced in it. In the first change,
# the manager keeps a method of the old name.
RENAMED_METHOD = (
    "core.downloader.middleware",
    r"\Z",
    "\nM = DownloaderMiddlewareManager\nM.run = M.download_async",
)
BYPASS = [
    RENAMED_METHOD,
    ("core.downloader", r"middleware\.download_async", "middleware.run"),
]
CHANGES = {
    "does not download through": BYPASS,
    "raised TypeError": [
        ("core.downloader.middleware", r"(def download_async\(\s+self,)", r"\1 extra,"),
        ("core.downloader", r"download_async\(", "download_async(None, "),
    ],
    "no _slot.closing": [("core.engine", r"\bclosing\b", "ending")],
    "no _slot.nextcall.schedule": [("core.engine", r"\bnextcall\b", "next_call")],
    "no scheduler": [("core.engine", r"(slot\.|self\.|def )scheduler\b", r"\1queue")],
    "a second limit": [
        (
            "core.engine",
            r"or self\.downloader\.needs_backout\(\)",
            r"\g<0> or len(self.downloader.active) >= "
            "self.settings.getint('CONCURRENT_REQUESTS')",
        )
    ],
    "does not set engine.paused": [
        ("core.engine", r"self\.paused = True", "self.halted = True")
    ],
    "slot and priority": [("pqueues", "-request.priority", "request.priority")],
    "no downloader.total_concurrency": [
        ("core.downloader", "total_concurrency", "limit")
    ],
    "no downloader.middleware.download_async": [
        ("core.downloader.middleware", "download_async", "run"),
        ("core.downloader", "download_async", "run"),
    ],
    "HttpCacheMiddleware has no ignore_missing": [
        ("downloadermiddlewares.httpcache", r"\.ignore_missing", ".offline")
    ],
    "_auth_proxy": [
        ("downloadermiddlewares.httpproxy", "_auth_proxy", "_proxy_of_credentials")
    ],
}
SITECUSTOMIZE = """
import re, loopback_guard
from importlib.machinery import SourceFileLoader

def get_code(self, name, original=SourceFileLoader.get_code):
    changes = [change for module, *change in {changes!r} if name == "scrapy." + module]
    if not changes:
        return original(self, name)
    source = self.get_source(name)
    for pattern, replacement in changes:
        source, count = re.subn(pattern, replacement, source)
        assert count, pattern
    return compile(source, self.path, "exec")

SourceFileLoader.get_code = get_code
"""


@pytest.fixture
def change_scrapy(tmp_path, monkeypatch):
    """For the processes that are started from now on."""

    usual_path = os.environ["PYTHONPATH"]

    def change(changes):
        monkeypatch.setenv("PYTHONPATH", usual_path)
        if not changes:
            return
        monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
        (tmp_path / "sitecustomize.py").write_text(
            SITECUSTOMIZE.format(changes=changes)
        )

    return change


def assert_one_error(log, words):
    version = re.escape(scrapy.__version__)
    message = (
        rf"cannot obey robots\.txt on Scrapy {version}, so the crawl stops: .*{words}"
    )
    records = re.split(r"^\d{4}-\d\d-\d\d ", log, flags=re.MULTILINE)
    # Twisted prints a copy of the record of a failed start under this heading.
    records = [
        record for record in records if "Unhandled error in Deferred" not in record
    ]
    assert sum(bool(re.search(message, record)) for record in records) == 1, log
    assert sum("Traceback" in record for record in records) == 1, log
    assert "(finished)" not in log


@pytest.mark.parametrize("words", CHANGES)
def test_the_crawl_stops_before_any_request_with_one_error_that_names_the_version(
    serve, launch, change_scrapy, words
):
    site = serve(PRIVATE)
    change_scrapy(CHANGES[words])
    crawl = launch(site.urls("/private", "/a"), HTTPCACHE_ENABLED=True)
    assert crawl.process.wait(60) == 1
    assert_one_error(crawl.log, words)
    assert site.log == []


@pytest.mark.parametrize("reactor", RUNTIMES)
@pytest.mark.slow
def test_a_job_neither_loops_nor_loses_a_request(
    serve, launch, change_scrapy, tmp_path, reactor
):
    stuck, settings = serve(hang), {"JOBDIR": tmp_path / "job", **RUNTIMES[reactor]}
    waiting = [{"url": url, "dont_filter": True} for url in stuck.numbered(5)]
    launch(
        [*waiting, {"url": serve().url, "callback": "parse_and_close"}], **settings
    ).result()
    stuck.routes[ROBOTS] = ""
    change_scrapy(BYPASS)
    broken = launch([], **settings)
    assert broken.process.wait(60) == 1
    assert_one_error(broken.log, "does not download through")
    assert stuck.pages == []
    change_scrapy([])
    assert sorted(launch([], **settings).result()["responses"]) == stuck.numbered(5)


def test_the_shell_and_our_command_say_so_too(serve, change_scrapy, tmp_path):
    site = serve(PRIVATE)
    write_project(tmp_path, BASE)
    change_scrapy(BYPASS)
    for command in (["shell", "-c", "1"], ["robots", "check"]):
        done = run_scrapy(*command, f"{site.url}/private", cwd=tmp_path)
        assert f"on Scrapy {scrapy.__version__}" in done.stderr
    assert (done.returncode, site.log) == (2, [])


@crawls
async def test_scrapys_sitemap_spider_is_known_by_its_callback(serve, monkeypatch):
    monkeypatch.delattr(SitemapSpider, "_parse_sitemap")
    site = serve()
    with pytest.raises(IgnoreRequest, match="SitemapSpider has no _parse_sitemap"):
        await Crawl(spider=SitemapSpider, name="maps", sitemap_urls=[site.url])
    assert site.log == []


class PastTheWrapper(Downloader):
    def fetch(self, request):
        self.active.add(request)
        manager = self.middleware
        done = deferred_from_coro(
            type(manager).download_async(manager, self._enqueue_request, request)
        )
        return done.addBoth(lambda result: self.active.remove(request) or result)


@crawls
async def test_a_download_from_before_the_spider_opened_does_not_loop_either(serve):
    site = serve(PRIVATE)
    with pytest.raises(IgnoreRequest, match=f"on Scrapy {scrapy.__version__}"):
        await Crawl(
            early=site.urls("/private", "/a"),
            ITEM_PIPELINES={LogsInEarly: 1},
            DOWNLOADER=PastTheWrapper,
        )
    assert site.pages == []


@crawls
async def test_a_wrapper_that_is_removed_in_mid_crawl_stops_it_with_one_error(
    serve, caplog
):
    removed = []
    site = serve(PRIVATE, {"/": once(lambda: removed, links("/private", "/a", "/b"))})
    crawl = Crawl([site.url])
    await until(lambda: site.pages)
    removed.append(
        vars(crawl.crawler.engine.downloader.middleware).pop("download_async")
    )
    await crawl
    (error,) = logged(caplog, "ERROR")
    assert f"on Scrapy {scrapy.__version__}" in error
    assert (site.pages, crawl.stats["finish_reason"]) == (["/"], "shutdown")


def test_a_crawl_needs_no_downloader_interface(serve, launch, change_scrapy):
    site = serve(PRIVATE)
    change_scrapy([("pqueues", "DownloaderInterface", "Slots")])
    launch(site.urls("/private", "/a")).result()
    assert site.paths == [ROBOTS, "/a"]


LOST_NAME = [
    (
        "downloadermiddlewares.httpcache",
        r"\Z",
        "\nCache = HttpCacheMiddleware\ndel HttpCacheMiddleware",
    )
]


@pytest.mark.slow
def test_a_name_that_cannot_be_imported_concerns_only_a_crawl_that_uses_us(
    serve, launch, change_scrapy, tmp_path
):
    site = serve(PRIVATE)
    change_scrapy(LOST_NAME)
    write_project(
        tmp_path,
        {"ADDONS": {"scrapy_robots_rfc.Addon": 100}, "SPIDER_MODULES": ["mine"]},
    )
    (tmp_path / "mine.py").write_text(
        "from scrapy_robots_rfc import Addon, RobotsDenied, RobotsSitemapSpider\n"
        "from scrapy_robots_rfc import RobotsTxt, RobotsUnreachable\n"
        "robots = RobotsTxt.parse('User-agent: *\\nDisallow: /')\n"
        "assert not robots.for_agent('Bot').check('/')\n"
        "class Mine(RobotsSitemapSpider): name = 'mine'\n"
    )
    assert run_scrapy("list", cwd=tmp_path).stdout == "mine\n"
    assert [
        run_scrapy(*command, cwd=tmp_path).returncode
        for command in (["version"], ["robots", "-h"])
    ] == [0, 0]
    check, crawl = (
        run_scrapy("robots", "check", site.url, cwd=tmp_path),
        launch([site.url]),
    )
    status = (
        1 if scrapy.version_info >= (2, 15) else 0
    )  # Scrapy 2.14 exits with 0 if a middleware cannot be imported.
    assert (check.returncode, crawl.process.wait(60), site.log) == (2, status, [])
    assert all(
        f"on Scrapy {scrapy.__version__}" in log for log in (check.stderr, crawl.log)
    )


@pytest.mark.slow
def test_the_commands_that_fetch_nothing_work_without_that_name(
    serve, launch, change_scrapy, tmp_path
):
    site, archive = serve(PRIVATE), tmp_path / "archive.sqlite"
    launch([site.url], ROBOTS_RFC_ARCHIVE=archive).result()
    write_project(
        tmp_path, {"ROBOTS_RFC_ARCHIVE": str(archive), "USER_AGENT": BASE["USER_AGENT"]}
    )
    (tmp_path / "robots.txt").write_text(PRIVATE)
    change_scrapy(LOST_NAME)
    now = datetime.now(timezone.utc).isoformat()
    for arguments, status, words in [
        (["lint", "robots.txt"], 0, "robots.txt: clean"),
        (["check", "--file", "robots.txt", "/private"], 1, "Disallow: /private"),
        (["check", "--at", now, f"{site.url}/private"], 1, "Disallow: /private"),
        (["changes", "--since", now], 0, "changed"),
        (["lint", site.url], 2, f"on Scrapy {scrapy.__version__}"),
    ]:
        done = run_scrapy("robots", *arguments, cwd=tmp_path)
        assert (done.returncode, words in done.stdout + done.stderr) == (
            status,
            True,
        ), done
    assert site.paths == [ROBOTS, "/"]
