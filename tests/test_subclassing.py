"""Projects that build on the middleware, or change parts of Scrapy around it."""

import asyncio
from contextlib import suppress
from urllib.parse import urlsplit

import pytest
import scrapy
from scrapy.core.downloader import Downloader
from scrapy.core.downloader.handlers.http11 import HTTP11DownloadHandler
from scrapy.downloadermiddlewares.httpcache import HttpCacheMiddleware
from scrapy.downloadermiddlewares.robotstxt import RobotsTxtMiddleware
from scrapy.exceptions import IgnoreRequest
from scrapy.settings import Settings
from scrapy.utils.defer import deferred_from_coro, maybe_deferred_to_future
from scrapy.utils.test import get_crawler

from scrapy_robots_rfc import RobotsDenied, RobotsMiddleware
from scrapy_robots_rfc._scrapy.handlers import client_of

from .support.crawling import (
    BUILT_IN,
    HOLDING,
    OURS,
    Crawl,
    crawls,
    logged,
    sleep,
    until,
)
from .support.sites import PRIVATE, ROBOTS, delayed, hang, links, once, smallest_gap
from .test_middleware import LogsInEarly

HTTP_CACHE = "scrapy.downloadermiddlewares.httpcache.HttpCacheMiddleware"

pytestmark = pytest.mark.filterwarnings("ignore:.*requires a spider argument")


class ReturnsNothing(RobotsMiddleware):
    async def process_request(self, request):
        await super().process_request(request)


class PassesTheSpider(RobotsMiddleware):
    async def process_request(self, request, spider):
        assert spider is self.crawler.spider
        return await super().process_request(request, spider)


class SwallowsErrors(RobotsMiddleware):
    async def process_request(self, request):
        with suppress(Exception):
            await super().process_request(request)


class SwallowsEverything(RobotsMiddleware):
    async def process_request(self, request):
        with suppress(BaseException):
            await super().process_request(request)


class SkipsTheCheck(RobotsMiddleware):
    def process_request(self, request):
        pass


class UsesATask(RobotsMiddleware):
    async def process_request(self, request):
        await asyncio.ensure_future(super().process_request(request))


class UsesADeferred(RobotsMiddleware):
    async def process_request(self, request):
        await maybe_deferred_to_future(
            deferred_from_coro(super().process_request(request))
        )


class ExemptsNothing(RobotsMiddleware):
    async def process_request(self, request):
        request.meta["dont_obey_robotstxt"] = False
        await super().process_request(request)


SUBCLASSES = [
    ReturnsNothing,
    PassesTheSpider,
    SwallowsErrors,
    SwallowsEverything,
    SkipsTheCheck,
]
SUBCLASSES += [UsesATask, UsesADeferred, ExemptsNothing]


@pytest.mark.parametrize("subclass", SUBCLASSES)
@crawls
async def test_no_subclass_lets_a_request_out_without_an_allowing_verdict_or_loses_one(
    serve, tmp_path, subclass
):
    site = serve(hang)
    settings = {"DOWNLOADER_MIDDLEWARES": {subclass: 100}, "JOBDIR": str(tmp_path)}
    stopped = Crawl(site.urls("/private", "/a", "/b"), **settings)
    await until(lambda: site.log and stopped.held == 3)
    await stopped.stop()
    assert (site.paths, stopped.errors) == ([ROBOTS], [])
    # Beside the fetch that was called off, later middlewares hear only of the requests
    # that they have had.
    postponed = sum(
        count for key, count in stopped.stats.items() if key.endswith(".Postponed")
    )
    assert postponed == (3 if subclass in (SwallowsEverything, SkipsTheCheck) else 0)
    assert stopped.stats.get("downloader/exception_count", 0) - postponed <= 1
    site.routes[ROBOTS] = delayed(0.05)
    site.log.clear()
    resumed = await Crawl(**settings)
    assert (
        sorted(site.pages),
        resumed.reasons,
        resumed.stats["robotstxt/forbidden"],
    ) == (["/a", "/b"], ["rule"], 1)
    assert smallest_gap(site) >= 0.05


class FetchesByItself:
    def process_request(self, request):
        return (
            None if request.url.endswith(ROBOTS) else scrapy.http.Response(request.url)
        )


@crawls
async def test_at_a_stop_no_later_middleware_gets_a_request_that_was_not_judged(serve):
    site = serve(hang)
    crawl = Crawl(
        site.urls("/private"),
        DOWNLOADER_MIDDLEWARES={ReturnsNothing: 100, FetchesByItself: 500},
    )
    await until(lambda: site.log)
    assert (await crawl.stop()).fetched == []


@pytest.mark.parametrize("subclass", SUBCLASSES)
@crawls
async def test_any_subclass_judges_and_paces_downloads_from_before_the_spider_opened(
    serve, subclass
):
    site = serve(delayed(0.05))
    settings = {
        "DOWNLOADER_MIDDLEWARES": {subclass: 100},
        "ITEM_PIPELINES": {LogsInEarly: 1},
    }
    await Crawl(early=site.urls("/private", "/a", "/b"), **settings)
    assert (sorted(site.pages), smallest_gap(site) >= 0.05) == (["/a", "/b"], True)


class AsksDirectly(scrapy.Spider):
    name = "direct"

    async def start(self):
        middleware = self.crawler.get_downloader_middleware(RobotsMiddleware)
        for url in self.requests:
            try:
                self.answers.append(
                    await middleware.process_request(scrapy.Request(url), self)
                )
            except IgnoreRequest as error:
                self.answers.append(type(error))
        return
        yield


@crawls
async def test_process_request_can_be_called_for_a_verdict_as_the_built_ins_can(serve):
    site = serve(PRIVATE)
    crawl = await Crawl(
        [*site.urls("/private", "/a"), "data:,"], AsksDirectly, answers=[]
    )
    assert (crawl.spider.answers, site.paths) == ([RobotsDenied, None, None], [ROBOTS])


def test_process_request_outside_a_crawl_says_what_it_needs():
    middleware = RobotsMiddleware.from_crawler(get_crawler())
    with pytest.raises(RuntimeError, match="needs a running crawl"):
        middleware.process_request(scrapy.Request("http://127.0.0.1/"))


class OfTheBuiltIn(RobotsTxtMiddleware):
    pass


class KeepsAnOldHook(RobotsMiddleware):
    def process_request_2(self, rp, request):
        pass


ADDON = {"ADDONS": {"scrapy_robots_rfc.Addon": 100}}
MISTAKES = {
    "OfTheBuiltIn is turned off": ({OfTheBuiltIn: 100}, ADDON),
    f"{__name__}.OfTheBuiltIn is turned off": (
        {f"{__name__}.OfTheBuiltIn": 100},
        ADDON,
    ),
    f'"{__name__}.OfTheBuiltIn": None': (
        {**OURS, OfTheBuiltIn: 110, BUILT_IN: None},
        {},
    ),
    "KeepsAnOldHook.process_request_2 is never called": ({KeepsAnOldHook: 100}, ADDON),
    "ReturnsNothing is on beside its base class": (
        {**OURS, ReturnsNothing: 110, BUILT_IN: None},
        {},
    ),
}


@pytest.mark.parametrize("words", MISTAKES)
@crawls
async def test_a_subclass_that_would_surprise_its_author_is_named_in_a_warning(
    serve, caplog, words
):
    site, (middlewares, settings) = serve(PRIVATE), MISTAKES[words]
    await Crawl(
        site.urls("/private", "/a"),
        DOWNLOADER_MIDDLEWARES=middlewares,
        ROBOTSTXT_OBEY=True,
        **settings,
    )
    (warning,) = logged(caplog, "WARNING")
    assert words in warning
    assert site.pages == ["/a"]


@crawls
async def test_a_limit_that_an_extension_sets_while_requests_are_held_stays_in_force(
    serve,
):
    changed, finish = [], []
    routes = {f"/page/{n}": once(lambda: finish, "") for n in range(30)}
    site = serve(once(lambda: changed, ""), routes)
    crawl = Crawl(
        site.numbered(30),
        CONCURRENT_REQUESTS=16,
        CONCURRENT_REQUESTS_PER_DOMAIN=30,
        **HOLDING,
    )
    await until(lambda: crawl.held == 30)
    downloader = crawl.crawler.engine.downloader
    changed.append(downloader.total_concurrency)
    downloader.total_concurrency = 4
    await until(lambda: len(site.pages) >= 4)
    await sleep(0.3)
    finish.append(len(site.pages))
    await crawl
    assert (changed, finish, downloader.total_concurrency, len(crawl.fetched)) == (
        [16],
        [4],
        4,
        30,
    )


class OldDownloader(Downloader):
    def fetch(self, request, spider):
        return super().fetch(request)

    def needs_backout(self):
        return super().needs_backout() or len(self.active) >= 5


@crawls
async def test_a_downloader_of_the_projects_own_keeps_its_say(serve):
    site = serve(delayed(60))
    crawl = Crawl(site.numbered(20), DOWNLOADER=OldDownloader)
    await until(lambda: crawl.dequeued >= 5)
    await sleep(0.3)
    assert (await crawl.stop()).dequeued == 5


class CopiesRequests(Downloader):
    def fetch(self, request):
        return super().fetch(request.replace(flags=["seen"]))


class NeedsAHost(Downloader):
    def fetch(self, request):
        request.meta["download_slot"] = urlsplit(request.url).hostname.removeprefix(
            "www."
        )
        return super().fetch(request)


class OwnCache(HttpCacheMiddleware):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        del self.policy

    def process_request(self, request):
        pass

    def process_response(self, request, response):
        return response


@pytest.mark.parametrize(
    "settings",
    [
        {"DOWNLOADER": CopiesRequests},
        {"DOWNLOADER": NeedsAHost},
        {
            "HTTPCACHE_ENABLED": True,
            "DOWNLOADER_MIDDLEWARES": {**OURS, HTTP_CACHE: None, OwnCache: 900},
        },
    ],
)
@crawls
async def test_the_checks_at_start_up_do_not_stop_a_project_with_parts_of_its_own(
    serve, tmp_path, settings
):
    site = serve(delayed(0.05))
    crawl = await Crawl(
        site.urls("/private", "/a", "/b"), HTTPCACHE_DIR=str(tmp_path), **settings
    )
    assert (sorted(site.pages), crawl.reasons, smallest_gap(site) >= 0.05) == (
        ["/a", "/b"],
        ["rule"],
        True,
    )


class SameHandler(HTTP11DownloadHandler):
    pass


class BrowserHandler(HTTP11DownloadHandler):
    async def download_request(self, request):
        return await super().download_request(request)


@pytest.mark.parametrize("handler", [SameHandler, f"{__name__}.BrowserHandler"])
@crawls
async def test_hanging_robots_txt_files_hold_up_no_site_under_a_subclassed_handler(
    serve, handler
):
    healthy = serve(404, {"/": links("/a")})
    stuck = [{"url": serve(hang).url, "priority": 1} for _ in range(10)]
    settings = {
        "SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.ScrapyPriorityQueue",
        "ROBOTS_RFC_TIMEOUT": 3600,
    }
    crawl = Crawl(
        [*stuck, healthy.url],
        DOWNLOAD_HANDLERS={"http": handler},
        CONCURRENT_REQUESTS=4,
        **settings,
    )
    await until(lambda: len(healthy.pages) == 2)
    assert (await crawl.stop()).errors == []


@pytest.mark.parametrize(
    ("handler", "as_is"),
    [
        (HTTP11DownloadHandler, True),
        (SameHandler, True),
        (BrowserHandler, False),
        ("no.Such", False),
    ],
)
def test_only_scrapys_own_download_method_is_trusted_to_send_dot_segments_as_they_are(
    handler, as_is
):
    client = client_of(Settings({"DOWNLOAD_HANDLERS": {"http": handler}}))
    assert client.other_spellings("http://a.test/b/../c") == (
        [] if as_is else ["http://a.test/c"]
    )


class HearsOfErrors(RobotsMiddleware):
    def process_exception(self, request, exception):
        self.crawler.stats.inc_value("heard")


@crawls
async def test_a_subclass_keeps_its_own_process_exception(serve):
    site = serve(PRIVATE)
    crawl = await Crawl(
        site.urls("/private", "/a"), DOWNLOADER_MIDDLEWARES={HearsOfErrors: 100}
    )
    assert site.pages == ["/a"]
    assert crawl.stats["heard"] == 1
