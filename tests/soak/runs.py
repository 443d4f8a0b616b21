"""The runs of the job. Each is a process with its own reactor, settings and way of stopping."""

import re
import time
from itertools import product
from pathlib import Path
from typing import NamedTuple

from ..support import processes
from ..support.crawling import QUIET, RUNTIMES, setting_options

SPIDER = Path(__file__).with_name("spider.py")
STOPS = (
    "SIGINT",
    "SIGTERM",
    "CloseSpider",
    "stop_async",
    "CLOSESPIDER_PAGECOUNT",
    "CLOSESPIDER_ITEMCOUNT",
    "CLOSESPIDER_TIMEOUT",
)
LAST_RUNS = 3  # at most
SETTINGS = {
    **QUIET,
    "ADDONS": {"scrapy_robots_rfc.Addon": 100},
    "USER_AGENT": "SoakBot/1.0",
    "JOBDIR": "job",
    "ITEM_PIPELINES": {"scrapy.pipelines.files.FilesPipeline": 1},
    "FILES_STORE": "files",
    "LOG_LEVEL": "INFO",
}


class Run(NamedTuple):
    reactor: str
    stop: str  # empty for the last ones, which finish the job
    after: int
    settings: dict


class Outcome(NamedTuple):
    hung: bool
    errors: int
    reason: str


def plan(rng, size, origins, stops, *, vary):
    """Goes through every pair of a reactor and a way to stop before it repeats one. Then come runs with no stop."""
    pairs = rng.sample(list(product(RUNTIMES, STOPS)), len(RUNTIMES) * len(STOPS))
    for number in range(stops + LAST_RUNS):
        reactor, stop = pairs[number % len(pairs)]
        stop, after = (
            stop if number < stops else "",
            rng.randint(1, max(size // (stops + 1), 1)),
        )
        settings = {"CONCURRENT_REQUESTS": rng.choice([8, 16, 64]), **RUNTIMES[reactor]}
        if vary:
            settings |= _options(rng, origins, is_last=not stop)
        if stop.startswith("CLOSESPIDER"):
            settings[stop] = (
                round(rng.uniform(0.05, 1.5), 2) if stop.endswith("TIMEOUT") else after
            )
        yield Run(reactor, stop, after, SETTINGS | settings)


def _options(rng, origins, *, is_last):
    options = {
        "ROBOTS_RFC_MAX_HELD": rng.choice([50, 10_000, 10_000]),
        "ROBOTS_RFC_CACHE_TTL": rng.choice([5, 86_400, 86_400]),
        "ROBOTS_RFC_STORE": rng.choice(["", "sqlite:///robots.db"]),
    }
    if not is_last:
        # An origin that is dropped from the cache while it is dead would be waited for again and again.
        options["ROBOTS_RFC_CACHE_SIZE"] = rng.choice([origins // 2, 10_000, 10_000])
        options["ROBOTS_RFC_UNREACHABLE"] = rng.choice(["wait", "wait", "defer"])
        options |= rng.choice(
            [{}, {}, {}, {"SCHEDULER_PRIORITY_QUEUE": "spider.OtherQueue"}]
        )
    return options


def execute(run, folder, log, server, patience):
    """A run hangs if it neither ends nor is served a page for ``patience`` seconds."""
    server.begin_run()
    arguments = [f"-astop={run.stop}", f"-aafter={run.after}"]
    arguments += setting_options(run.settings)
    with log.open("w") as file:
        process = processes.start(
            "scrapy", "runspider", SPIDER, *arguments, cwd=folder, stderr=file
        )
    try:
        hits, deadline = (
            server.pages_asked,
            time.monotonic() + 60 + patience,
        )  # a start can be slow
        while process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.05)
            if hits != server.pages_asked:
                hits, deadline = server.pages_asked, time.monotonic() + patience
        hung = process.poll() is None
    finally:
        process.kill()
    failed = process.wait() != 0 and not hung
    text = log.read_text()
    errors = (
        sum(
            _is_error(record)
            for record in re.split(r"^(?=\d{4}-\d\d-\d\d )", text, flags=re.M)
        )
        + failed
    )
    reason = re.search(r"Spider closed \((.*)\)", text)
    return Outcome(hung, errors, reason[1] if reason else "")


# A site that has not answered yet fails its files with the network's own error, which our enforcer then raises.
_FAILED_WITH_SITE = r'RobotsUnreachable|[Rr]efused|enforcer\.py", line \d+, in refuse\n.*\n\S*DownloadFailedError'


def _is_error(record):
    """A site that is given up gets an error, and Scrapy logs each of its files. The audit judges those."""
    if "ERROR: Gave up on " in record:
        return False
    if "[scrapy.pipelines." in record and re.search(_FAILED_WITH_SITE, record):
        return False
    return any(sign in record for sign in ("] ERROR: ", "] CRITICAL: ", "Traceback ("))
