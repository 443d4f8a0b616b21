"""Slips in wiring and settings: each stops the crawl, and says what to write."""

import sys

import pytest
import scrapy
from scrapy.crawler import AsyncCrawlerRunner, CrawlerRunner
from scrapy.settings import Settings
from scrapy.utils.defer import deferred_from_coro
from scrapy.utils.misc import build_from_crawler
from scrapy.utils.test import get_crawler

import scrapy_robots_rfc
from scrapy_robots_rfc import (
    Addon,
    RobotsAwareSpider,
    RobotsMiddleware,
    RobotsRedisQueue,
    RobotsSitemapSpider,
)
from scrapy_robots_rfc._scrapy.changes import describe_change
from scrapy_robots_rfc.crawl.wiring import check_wiring

from .support.crawling import (
    BASE,
    OURS,
    QUIET,
    RUNTIMES,
    crawls,
    setting_options,
    write_project,
)
from .support.crawling import scrapy as run_scrapy
from .support.sites import PRIVATE, ROBOTS

ADDON = "scrapy_robots_rfc.Addon"
MIDDLEWARE = "scrapy_robots_rfc.RobotsMiddleware"
WITH_ADDON = {"ADDONS": {ADDON: 100}}
LINES = {
    "Addon": 'ADDONS = {"scrapy_robots_rfc.Addon": 100}',
    "RobotsMiddleware": (
        'DOWNLOADER_MIDDLEWARES = {"scrapy_robots_rfc.RobotsMiddleware": 100}'
    ),
    "RobotsMetaMiddleware": (
        'SPIDER_MIDDLEWARES = {"scrapy_robots_rfc.RobotsMetaMiddleware": 650}'
    ),
    "RobotsPriorityQueue": (
        'SCHEDULER_PRIORITY_QUEUE = "scrapy_robots_rfc.RobotsPriorityQueue"'
    ),
    "RobotsRedisQueue": 'SCHEDULER_QUEUE_CLASS = "scrapy_robots_rfc.RobotsRedisQueue"',
}
SETTINGS = (
    "ADDONS",
    "DOWNLOADER_MIDDLEWARES",
    "SPIDER_MIDDLEWARES",
    "EXTENSIONS",
    "ITEM_PIPELINES",
)
MISPLACED = [
    (component, setting)
    for component, line in LINES.items()
    for setting in SETTINGS
    if not line.startswith(setting)
]


class Mine(RobotsMiddleware):
    pass


def spider_for(site, base=scrapy.Spider, **custom_settings):
    attributes = {
        "name": "shop",
        "start_urls": site.urls("/private", "/a"),
        "custom_settings": custom_settings,
        "parse": lambda self, response: None,
    }
    return type("Shop", (base,), attributes)


def crawl(spider, **settings):
    """Crawl as a program does. Scrapy's helper for tests skips steps of the start."""
    return CrawlerRunner(QUIET | settings).crawl(spider)


async def refusal(site, base=scrapy.Spider, custom_settings=(), **settings):
    spider = spider_for(site, base, **dict(custom_settings))
    with pytest.raises(ValueError, match=r"\A.+\Z") as error:
        await crawl(spider, **settings)
    assert site.log == []
    return error.value


@crawls
async def test_each_component_in_each_wrong_setting_is_told_its_own(serve):
    site = serve(PRIVATE)
    for component, setting in MISPLACED:
        path = f"scrapy_robots_rfc.{component}"
        error = await refusal(site, **{setting: {path: 100}})
        assert str(error) == (
            f"{path} does not belong in {setting}. "
            f"Remove it there, and write {LINES[component]}"
        )


@pytest.mark.parametrize(("component", "setting"), MISPLACED)
def test_a_class_is_refused_as_its_path_is(component, setting):
    settings = Settings({setting: {getattr(scrapy_robots_rfc, component): 100}})
    with pytest.raises(ValueError, match=f"does not belong in {setting}") as error:
        check_wiring(settings)
    assert str(error.value).endswith(LINES[component])


@pytest.mark.parametrize(
    ("settings", "ending"),
    [
        (
            {"ADDONS": {f"{__name__}.Mine": 1}},
            f'DOWNLOADER_MIDDLEWARES = {{"{__name__}.Mine": 100}}',
        ),
        ({"EXTENSIONS": {"scrapy_robots_rfc.addon.Addon": 1}}, 'addon.Addon": 100}'),
        (
            {**WITH_ADDON, "SCHEDULER": "scrapy_robots_rfc.RobotsPriorityQueue"},
            LINES["RobotsPriorityQueue"],
        ),
        (
            {**WITH_ADDON, "SCHEDULER_PRIORITY_QUEUE": RobotsRedisQueue},
            LINES["RobotsRedisQueue"],
        ),
        ({"ADDONS": {"scrapy_robots_rfc.AddOn": 1}}, LINES["Addon"]),
        ({"ADDONS": {"scrapy_robots_rfc.RobotsAddon": 1}}, LINES["Addon"]),
        (
            {"DOWNLOADER_MIDDLEWARES": {"scrapy_robots_rfc.RobotsTxtMiddleware": 1}},
            LINES["RobotsMiddleware"],
        ),
        (
            {**WITH_ADDON, "EXTENSIONS": {"scrapy_robots_rfc.x.RobotsMiddleware": 1}},
            LINES["RobotsMiddleware"],
        ),
        ({**WITH_ADDON, "EXTENSIONS": {"scrapy_robots_rfc.Zzz": 1}}, LINES["Addon"]),
    ],
)
@crawls
async def test_subclasses_queues_and_misspelt_paths_get_their_line(
    serve, settings, ending
):
    assert str(await refusal(serve(PRIVATE), **settings)).endswith(ending)


def test_only_a_name_that_is_like_a_components_has_a_stand_in():
    for name in ("RobotsTXT", "RobotsSitemapSpidr", "Zzz", "addons", "__wrapped__"):
        assert not hasattr(scrapy_robots_rfc, name)
    with pytest.raises(ValueError, match="There is no component"):
        scrapy_robots_rfc.RobotsTxtMiddleware(None)


def test_checking_imports_none_of_a_projects_modules(tmp_path, monkeypatch):
    (tmp_path / "needs_the_reactor.py").write_text("class Pipeline: pass")
    monkeypatch.syspath_prepend(tmp_path)
    check_wiring(Settings({"ITEM_PIPELINES": {"needs_the_reactor.Pipeline": 1}}))
    assert "needs_the_reactor" not in sys.modules


def test_a_subclass_of_the_redis_queue_can_be_built_from_a_crawler():
    class Queue(RobotsRedisQueue):
        def __init__(self, key):
            self.key = key

    assert build_from_crawler(Queue, get_crawler(), key="a").key == "a"


@crawls
async def test_a_slip_in_a_spiders_settings_is_found_too(serve):
    error = await refusal(
        serve(PRIVATE), custom_settings={"DOWNLOADER_MIDDLEWARES": {Addon: 100}}
    )
    assert str(error).endswith(LINES["Addon"])


@crawls
async def test_a_spiders_own_addons_do_not_drop_ours_in_silence(serve):
    own = {"ADDONS": {}, "EXTENSIONS": {}}
    error = await refusal(serve(PRIVATE), custom_settings=own, **WITH_ADDON)
    assert f'ADDONS of Shop replace the project\'s. Add "{ADDON}": 100' in str(error)


@pytest.mark.parametrize(
    ("project", "own"),
    [
        ({}, WITH_ADDON),
        (WITH_ADDON, {"ADDONS": {}, "DOWNLOADER_MIDDLEWARES": OURS}),
        (WITH_ADDON, {"EXTENSIONS": {ADDON: None, "scrapy_robots_rfc.AddOn": None}}),
    ],
)
@crawls
async def test_these_settings_of_a_spider_are_no_slip(serve, project, own):
    site = serve(PRIVATE)
    await crawl(spider_for(site, RobotsAwareSpider, **own), **project)
    assert site.paths == [ROBOTS, "/a"]


TURNED_OFF = [
    ({"ROBOTSTXT_OBEY": False}, "Write ROBOTSTXT_OBEY = True"),
    ({"ADDONS": {ADDON: None}}, "Give the add-on 100 in place of None"),
    ({"DOWNLOADER_MIDDLEWARES": {MIDDLEWARE: None}}, "Give it 100 in place of None"),
]


@pytest.mark.parametrize(("off", "remedy"), TURNED_OFF)
@crawls
async def test_all_but_the_sitemap_spider_may_turn_the_middleware_off(
    serve, off, remedy
):
    site = serve(PRIVATE)
    error = await refusal(site, RobotsSitemapSpider, off, **WITH_ADDON)
    assert str(error).endswith(f"needs RobotsMiddleware. {remedy}")
    await crawl(spider_for(site, RobotsAwareSpider, **off), **WITH_ADDON)
    assert sorted(site.paths) == ["/a", "/private"]


@pytest.mark.parametrize("base", [RobotsAwareSpider, RobotsSitemapSpider])
@crawls
async def test_our_spiders_do_not_start_without_the_middleware(serve, base):
    error = await refusal(serve(PRIVATE), base)
    assert isinstance(error, RuntimeError)
    assert str(error) == (
        f"Shop is a {base.__name__}, which needs RobotsMiddleware. "
        f"Write {LINES['Addon']}"
    )


@pytest.mark.parametrize(
    "wiring", [WITH_ADDON, {"DOWNLOADER_MIDDLEWARES": OURS}], ids=["addon", "ours"]
)
@crawls
async def test_a_scrapy_that_is_too_old_is_told_to_go_up(serve, monkeypatch, wiring):
    monkeypatch.setattr(scrapy, "version_info", (2, 13, 3))
    monkeypatch.setattr(scrapy, "__version__", "2.13.3")
    message = str(await refusal(serve(PRIVATE), **wiring))
    assert message.endswith('this is 2.13.3. Run: pip install "scrapy>=2.14"')
    assert describe_change("a name is missing") == message


@pytest.mark.parametrize("runner_class", [CrawlerRunner, AsyncCrawlerRunner])
@crawls
async def test_a_program_catches_the_error_and_its_other_crawl_goes_on(
    serve, runner_class
):
    good, bad = serve(PRIVATE), serve(PRIVATE)
    runner = runner_class(QUIET | WITH_ADDON)
    other = runner.crawl(spider_for(good))
    failing = runner.crawl(spider_for(bad, ROBOTS_RFC_TIMEOUT="soon"))
    with pytest.raises(ValueError, match="ROBOTS_RFC_TIMEOUT is 'soon'"):
        await deferred_from_coro(failing)
    await deferred_from_coro(other)
    assert (good.paths, bad.log) == ([ROBOTS, "/a"], [])


# The commands.

SPIDER = """
import scrapy_robots_rfc

class Shop(scrapy_robots_rfc.RobotsAwareSpider):
    name = "shop"
    start_urls = [{url!r}]
"""
BAD_VALUE = "ROBOTS_RFC_TIMEOUT is 'soon', but it accepts a number of seconds above 0."


@pytest.fixture
def command(serve, tmp_path):
    """Run a command that must fail, and return what it has written to stderr."""
    site = serve(PRIVATE)
    (tmp_path / "shop.py").write_text(SPIDER.format(url=site.url))
    write_project(tmp_path, {**QUIET, "SPIDER_MODULES": ["shop"]})

    def run(line, settings, status=1):
        arguments = line.format(url=site.url).split()
        done = run_scrapy(*arguments, *setting_options(settings), cwd=tmp_path)
        assert (done.returncode, done.stdout, site.log) == (status, "", []), done
        return done.stderr

    return run


def assert_one_line(output, words):
    assert (output.count(words), "Traceback" in output) == (1, False), output
    assert words in output.splitlines()[-1]


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("crawl shop", 1),
        ("runspider shop.py", 1),
        ("fetch --nolog {url}", 1),
        ("shell -c 1 {url}", 2),
        ("robots check {url}", 2),
    ],
)
def test_each_command_ends_with_one_line_for_a_bad_setting(command, line, status):
    output = command(line, {**WITH_ADDON, "ROBOTS_RFC_TIMEOUT": "soon"}, status)
    assert_one_line(output, BAD_VALUE)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"DOWNLOADER_MIDDLEWARES": {ADDON: 100}}, LINES["Addon"]),
        ({"ADDONS": {MIDDLEWARE: 100}}, LINES["RobotsMiddleware"]),
        ({"ADDONS": {"scrapy_robots_rfc.AddOn": 100}}, LINES["Addon"]),
        ({}, "Shop is a RobotsAwareSpider, which needs RobotsMiddleware"),
        ({**BASE, "ROBOTS_RFC_REPORT": "no/folder.csv"}, "cannot be written"),
    ],
)
def test_the_line_is_in_the_log_file_and_on_the_screen(
    command, tmp_path, settings, words
):
    log, items = tmp_path / "log", tmp_path / "items.jsonl"
    items.write_text("{}\n")
    output = command(f"crawl shop -O {items}", {**settings, "LOG_FILE": log})
    assert_one_line(output, words)
    assert_one_line(log.read_text(), words)
    assert items.read_text() == "{}\n"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"ITEM_PIPELINES": {ADDON: 100}}, LINES["Addon"]),
        ({**BASE, "ROBOTS_RFC_STORE": "redis://127.0.0.1/0?db=x"}, "not valid"),
    ],
)
def test_our_command_says_it_once(command, settings, words):
    assert_one_line(command("robots check {url}", settings, 2), words)


@pytest.mark.parametrize("reactor", list(RUNTIMES)[1:])
def test_the_message_is_shown_on_other_reactors_too(command, reactor):
    settings = {**WITH_ADDON, "ROBOTS_RFC_TIMEOUT": "soon", **RUNTIMES[reactor]}
    output = command("crawl shop", settings)
    assert BAD_VALUE in output
    # Twisted prints a traceback for a crawl that is no asyncio Task.
    assert "Traceback" not in output or reactor == "PollReactor"


def test_a_fault_in_a_projects_subclass_keeps_its_traceback(command, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import scrapy_robots_rfc\n"
        "class Mine(scrapy_robots_rfc.RobotsMiddleware):\n"
        "    def __init__(self, crawler): int('x')\n"
    )
    output = command("crawl shop", {"DOWNLOADER_MIDDLEWARES": {"mine.Mine": 100}})
    assert 'mine.py", line 3' in output
