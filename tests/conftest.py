import gc
import logging
import os
import threading
import time
import zlib
from itertools import count
from unittest.mock import patch

import pytest
from twisted.internet.address import IPv4Address

from scrapy_robots_rfc.throttle import clocks

from .support import isolation, network, processes
from .support.crawling import ROOT, CrawlProcess
from .support.redis_server import RedisServer
from .support.sites import ROBOTS, Site, as_route, write_certificate

network.confine()
# Child processes import this checkout, and may name components in ``tests``.
os.environ["PYTHONPATH"] += f"{os.pathsep}{ROOT}"


@pytest.fixture(scope="session", autouse=True)
def _forking(tmp_path_factory):
    network.note_refusals_in(tmp_path_factory.getbasetemp() / "refusals")
    with processes.forking():
        yield


@pytest.fixture(autouse=True)
def _leave_nothing_behind():
    # The crawls of a process share the hosts' clocks. Each test gets new ones, so that
    # a crawl that could not be stopped imposes its delays on no later test.
    new_clocks = patch.object(clocks, "_of_thread", threading.local())
    with new_clocks, isolation.stopping_crawls():
        yield


@pytest.fixture
def serve(tmp_path):
    """Starts sites. Each is a host of its own, unless it is given one."""
    sites = []

    def start(robots=404, routes=None, *, host=None, tls=False):
        certificate = write_certificate(tmp_path / "site.pem") if tls else None
        try:
            site = Site(
                host or f"127.0.0.{len(sites) + 1}",
                {ROBOTS: robots, **(routes or {})},
                certificate,
            )
        except OSError:
            pytest.skip("needs more loopback addresses than 127.0.0.1")
        sites.append(site)
        return site

    yield start
    for site in sites:
        site.stop()


@pytest.fixture
def names():
    """Only host names that end in .example resolve, to 127.0.0.1 and without DNS."""
    from twisted.internet import reactor

    class Resolver:
        def resolveHostName(self, receiver, name, portNumber=0, *args, **kwargs):
            receiver.resolutionBegan(self)
            if name.lower().endswith(".example"):
                receiver.addressResolved(IPv4Address("TCP", "127.0.0.1", portNumber))
            receiver.resolutionComplete()

    previous = reactor.installNameResolver(Resolver())
    yield
    reactor.installNameResolver(previous)


@pytest.fixture
def a_day_later(monkeypatch):
    """Wraps a route, so that a request for it ages every robots.txt by a day."""
    days = []
    monkeypatch.setattr(
        "scrapy_robots_rfc.robotstxt.site.monotonic",
        lambda: time.monotonic() + 86_400 * len(days),
    )

    def wrap(route):
        def answer(handler):
            days.append(1)
            as_route(route)(handler)

        return answer

    return wrap


@pytest.fixture(autouse=True)
def _time_to_judge(monkeypatch):
    """The time left is worked out from whole samples, however busy the machine is."""
    monkeypatch.setattr("scrapy_robots_rfc.scheduler.time_left.JUDGING_TIME", 60)


@pytest.fixture
def launch(tmp_path):
    """Starts crawls in processes of their own."""
    crawls, numbers = [], count()

    def start(requests, **settings):
        crawls.append(
            CrawlProcess(tmp_path / f"crawl-{next(numbers)}", requests, **settings)
        )
        return crawls[-1]

    yield start
    for crawl in crawls:
        processes.end(crawl.process)


@pytest.fixture
def redis_server(tmp_path):
    server = RedisServer(tmp_path)
    yield server
    server.stop()


@pytest.fixture(autouse=True)
def _log_everything(caplog):
    caplog.set_level(logging.DEBUG, "scrapy_robots_rfc")


@pytest.fixture(autouse=True)
def refusals(tmp_path_factory):
    """Fails a test that tried to reach beyond loopback, in any of its processes."""
    path = tmp_path_factory.getbasetemp() / "refusals"
    network.note_refusals_in(path)
    yield path
    assert path.read_text() == ""


def pytest_addoption(parser):
    parser.addoption(
        "--no-skips", action="store_true", help="count a skipped test as a failure"
    )


def pytest_collection_modifyitems(config, items):
    """Order the tests so that parallel workers keep the cores busy to the end.

    Slow tests go first. A fixed shuffle mixes the tests that compute with those that
    wait, which would otherwise come a file at a time.
    """

    def place(item):
        is_quick = item.get_closest_marker("slow") is None
        return is_quick, zlib.crc32(item.nodeid.encode())

    if hasattr(config, "workerinput"):
        items.sort(key=place)


def pytest_collection_finish():
    # What exists by now lives to the end, so the garbage collector need not visit it.
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", str(report.longrepr[-1])
    return report
