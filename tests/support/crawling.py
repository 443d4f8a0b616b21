"""Runs real crawls, in this process and in others."""

import json
import time
from pathlib import Path

from scrapy import version_info
from scrapy.utils.defer import deferred_from_coro
from scrapy.utils.test import get_crawler
from twisted.internet.task import deferLater

from . import isolation, processes, spider
from .spider import Follower

ROOT = Path(__file__).parents[2]
BUILT_IN = "scrapy.downloadermiddlewares.robotstxt.RobotsTxtMiddleware"
OURS = {"scrapy_robots_rfc.RobotsMiddleware": 100}
# Under a queue other than ours, every request that must wait is held.
HOLDING = {"SCHEDULER_PRIORITY_QUEUE": spider.OtherQueue}
# A crawl in a process of its own knows the spider's module by its bare name.
HOLDING_IN_PROCESS = {"SCHEDULER_PRIORITY_QUEUE": "spider.OtherQueue"}
# Scrapy starts CONCURRENT_ITEMS tasks for each response, a quarter of a crawl's CPU.
FEW_ITEMS = {"CONCURRENT_ITEMS": 4}
NO_WAIT = {"ROBOTS_RFC_HOLD_TIMEOUT": 0}
AT_ONCE = {**NO_WAIT, "ROBOTS_RFC_UNREACHABLE": "deny"}
USER_AGENT_MIDDLEWARE = "scrapy.downloadermiddlewares.useragent.UserAgentMiddleware"
QUIET = {"TELNETCONSOLE_ENABLED": False, "REMOTE_CONTROL_ENABLED": False}
BASE = {
    "DOWNLOADER_MIDDLEWARES": OURS,
    "USER_AGENT": "TestBot/1.0",
    # Scrapy starts this many tasks for each response. Its default of 100 would take
    # about half of a test crawl's CPU.
    "CONCURRENT_ITEMS": 10,
    **QUIET,
}
RUNTIMES = {
    "AsyncioSelectorReactor": {},
    "PollReactor": {"TWISTED_REACTOR": "twisted.internet.pollreactor.PollReactor"},
}
# Settings, and whether their HTTP client resolves dot segments before it sends.
CLIENTS = {
    "twisted": ({}, False),
    "twisted-without-https": ({"DOWNLOAD_HANDLERS": {"https": None}}, False),
}
# Earlier versions of Scrapy have no download handler that works without a reactor.
if version_info >= (2, 19):
    RUNTIMES["NoneType"] = {"TWISTED_REACTOR_ENABLED": False}
    AIOHTTP = "scrapy.core.downloader.handlers._aiohttp.AiohttpDownloadHandler"
    CLIENTS["reactorless"] = (RUNTIMES["NoneType"], True)
    CLIENTS["aiohttp-for-http-alone"] = ({"DOWNLOAD_HANDLERS": {"http": AIOHTTP}}, True)

crawls = isolation.crawls


class Component:
    """A middleware or a pipeline that has its crawler."""

    @classmethod
    def from_crawler(cls, crawler):
        component = cls()
        component.crawler = crawler
        return component


class Crawl:
    """A crawl in the test's process. It starts at once; await it for its end.

    Upper-case arguments are settings, and the others go to the spider.
    """

    def __init__(self, requests=(), spider=Follower, before=None, **options):
        settings = {name: value for name, value in options.items() if name.isupper()}
        arguments = {
            name: value for name, value in options.items() if not name.isupper()
        }
        self.crawler = get_crawler(spider, BASE | settings)
        if before:
            before(self.crawler)
        self._finished = self.crawler.crawl(requests=requests, **arguments)
        isolation.started_crawls.append((self.crawler, self._finished))

    def __await__(self):
        yield from self._finished.__await__()
        return self

    async def stop(self):
        await deferred_from_coro(self.crawler.stop_async())
        return await self

    @property
    def spider(self):
        return self.crawler.spider

    @property
    def stats(self):
        return self.crawler.stats.get_stats()

    @property
    def dequeued(self):
        return self.stats.get("scheduler/dequeued", 0)

    @property
    def held(self):
        """How many requests were held. On a busy machine any request may be.

        So wait for an exact count only where every request must be held.
        """
        return self.stats.get("robots_rfc/held", 0)

    @property
    def fetched(self):
        return sorted(response.url for response in self.spider.responses)

    @property
    def errors(self):
        return [failure.value for failure in self.spider.failures]

    @property
    def reasons(self):
        """A dead site's requests fail with a network error, which has no verdict."""
        return [
            error.verdict.reason if hasattr(error, "verdict") else "dead"
            for error in self.errors
        ]


def sleep(seconds):
    from twisted.internet import reactor

    return deferLater(reactor, seconds)


async def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        await sleep(0.01)


def logged(caplog, level):
    return [
        r.getMessage()
        for r in caplog.records
        if r.name == "scrapy_robots_rfc" and r.levelname == level
    ]


def setting_options(settings):
    texts = {
        name: value if isinstance(value, str | Path) else json.dumps(value)
        for name, value in settings.items()
    }
    return [f"--set={name}={text}" for name, text in texts.items()]


def write_project(folder, settings):
    (folder / "scrapy.cfg").write_text("[settings]\ndefault = project\n")
    source = (
        settings
        if isinstance(settings, str)
        else "".join(f"{key} = {value!r}\n" for key, value in settings.items())
    )
    (folder / "project.py").write_text(source)


def scrapy(*arguments, **options):
    """Run a ``scrapy`` command to its end. ``processes.run`` takes the options."""
    return processes.run("scrapy", *arguments, **options)


class CrawlProcess:
    """A crawl under ``scrapy runspider``. Upper-case arguments are settings."""

    def __init__(self, folder, requests, *, new_process=False, **settings):
        self.folder = folder
        folder.mkdir()
        (folder / "requests.json").write_text(json.dumps(requests))
        with (folder / "log").open("w") as log:
            self.process = processes.start(
                "scrapy",
                "runspider",
                spider.__file__,
                f"-afolder={folder}",
                *setting_options(BASE | settings),
                cwd=folder,
                stderr=log,
                new_process=new_process,
            )

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def block_until(self, condition):
        """Wait for something that this crawl does. Fail at once if the crawl ends."""
        try:
            processes.block_until(condition, self.process)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.log}") from None

    def result(self):
        assert self.process.wait(processes.PATIENCE) == 0, self.log
        return json.loads((self.folder / "result.json").read_text())
