"""Tests that go wrong on purpose, each followed by one that must pass all the same.

Only ``test_harness.py`` runs them.
"""

import asyncio
import time

import pytest
from twisted.internet.defer import Deferred

from . import isolation
from .crawling import HOLDING, Crawl, crawls, until
from .sites import PRIVATE, ROBOTS, delayed

stoppable_crawls = []


@pytest.fixture(autouse=True, scope="module")
def _hurry():
    isolation.STUCK_AFTER = 1


async def waits_for_ever(serve):
    await Deferred()


async def blocks(serve):
    time.sleep(1000)


async def has_a_stuck_callback(serve):
    asyncio.get_running_loop().call_soon(time.sleep, 1000)
    await Deferred()


async def start_slow_crawl(serve):
    """While this crawl runs, its host may be asked only once in an hour."""
    site = serve(delayed(3600))
    urls = site.urls("/private", "/a")
    crawl = Crawl(urls, ROBOTS_RFC_MAX_CRAWL_DELAY=3600, **HOLDING)
    await until(lambda: crawl.stats.get("robotstxt/forbidden"))
    return crawl


async def leaves_a_crawl(serve):
    stoppable_crawls.append(await start_slow_crawl(serve))
    pytest.fail("on purpose")


async def leaves_a_crawl_that_cannot_stop(serve):
    isolation.STOP_TIMEOUT = 0.5
    crawl = await start_slow_crawl(serve)
    crawl.crawler.stop_async = asyncio.Event().wait
    pytest.fail("on purpose")


async def crawls_well(serve):
    site = serve(PRIVATE)
    await Crawl(site.urls("/private", "/a"))
    assert site.paths == [ROBOTS, "/a"]
    assert not any(crawl.crawler.crawling for crawl in stoppable_crawls)


SOON = pytest.mark.timeout(0.5, func_only=True)
STEPS = [
    pytest.param(waits_for_ever, marks=SOON),
    crawls_well,
    pytest.param(blocks, marks=SOON),
    crawls_well,
    pytest.param(has_a_stuck_callback, marks=SOON),
    crawls_well,
    leaves_a_crawl,
    crawls_well,
    leaves_a_crawl_that_cannot_stop,
    crawls_well,
]


@pytest.mark.parametrize("step", STEPS)
@crawls
async def test_step(step, serve):
    await step(serve)
