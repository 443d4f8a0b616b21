"""The runs of the job. Each is a process with its own reactor, settings and way of stopping."""

import re
import subprocess
import sys
import time
from itertools import product
from pathlib import Path
from typing import NamedTuple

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
SETTINGS = {
    **QUIET,
    "ADDONS": {"scrapy_robots_rfc.Addon": 100},
    "USER_AGENT": "SoakBot/1.0",
    "JOBDIR": "job",
    "ITEM_PIPELINES": {"scrapy.pipelines.files.FilesPipeline": 1},
    "FILES_STORE": "files",
    "LOG_LEVEL": "INFO",
    "ROBOTS_RFC_HOLD_TIMEOUT": 6,  # every outage of a shaky origin is over well before that
}


class Run(NamedTuple):
    reactor: str
    stop: str  # empty for the last one, which finishes the job
    after: int
    settings: dict


class Outcome(NamedTuple):
    hung: bool
    errors: int
    reason: str


def plan(rng, size, origins, stops):
    """Goes through every pair of a reactor and a way to stop before it repeats one."""
    pairs = rng.sample(list(product(RUNTIMES, STOPS)), len(RUNTIMES) * len(STOPS))
    for number in range(stops + 1):
        reactor, stop = pairs[number % len(pairs)]
        stop, after = stop if number < stops else "", rng.randint(1, max(size // (stops + 1), 1))
        settings = {
            "CONCURRENT_REQUESTS": rng.choice([8, 16, 64]),
            "ROBOTS_RFC_MAX_HELD": rng.choice([50, 10_000, 10_000]),
            "ROBOTS_RFC_CACHE_TTL": rng.choice([5, 86_400, 86_400]),
            # An origin that is dropped from the cache while it is dead would be waited for again and again.
            "ROBOTS_RFC_CACHE_SIZE": rng.choice([origins // 2, 10_000, 10_000]) if stop else 10_000,
            "ROBOTS_RFC_STORE": rng.choice(["", "sqlite:///robots.db"]),
            "ROBOTS_RFC_RETRY_AFTER": rng.random() < 0.2,
            "ROBOTS_RFC_UNREACHABLE": rng.choice(["deny", "deny", "defer"]) if stop else "deny",
            **rng.choice([{}, {}, {}, {"SCHEDULER_PRIORITY_QUEUE": "spider.OtherQueue"}]),
            **RUNTIMES[reactor],
        }
        if stop.startswith("CLOSESPIDER"):
            settings[stop] = round(rng.uniform(0.05, 1.5), 2) if stop.endswith("TIMEOUT") else after
        yield Run(reactor, stop, after, SETTINGS | settings)


def execute(run, folder, log, server, patience, dead):
    """A run hangs if it neither ends nor asks the server for anything for ``patience`` seconds."""
    server.begin_run()
    command = [sys.executable, "-m", "scrapy", "runspider", SPIDER, f"-astop={run.stop}", f"-aafter={run.after}"]
    with log.open("w") as file:
        process = subprocess.Popen(command + setting_options(run.settings), cwd=folder, stderr=file)
    try:
        hits, deadline = len(server.log), time.monotonic() + 60 + patience  # a start can be slow
        while process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.05)
            if hits != len(server.log):
                hits, deadline = len(server.log), time.monotonic() + patience
        hung = process.poll() is None
    finally:
        process.kill()
    failed = process.wait() != 0 and not hung
    # A site that never answers is to get an error.
    text = re.sub(r"ERROR(?=: Gave up on (\S+)/robots.txt)", lambda m: "" if m[1] in dead else m[0], log.read_text())
    errors = sum(map(text.count, ("] ERROR: ", "] CRITICAL: ", "Traceback ("))) + failed
    reason = re.search(r"Spider closed \((.*)\)", text)
    return Outcome(hung, errors, reason[1] if reason else "")
