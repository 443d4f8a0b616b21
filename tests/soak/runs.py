"""The runs of the job. Each is a process with its own reactor, settings and stop."""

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
# After the runs that are stopped, at most so many are left to finish the job.
LAST_RUNS = 3
SETTINGS = {
    **QUIET,
    "ADDONS": {"scrapy_robots_rfc.Addon": 100},
    "USER_AGENT": "SoakBot/1.0",
    "JOBDIR": "job",
    "ITEM_PIPELINES": {"scrapy.pipelines.files.FilesPipeline": 1},
    "FILES_STORE": "files",
    "LOG_LEVEL": "INFO",
}
# A run gets so many more seconds for its first page, since a start can be slow.
START_SECONDS = 60

# Each record of Scrapy's log begins with a date, and may have several lines.
_RECORD_START = re.compile(r"^(?=\d{4}-\d\d-\d\d )", re.MULTILINE)
# The errors of a file whose site is in trouble. If the site has never answered, the
# error is the network's own, which our enforcer raises again.
_FAILED_WITH_SITE = re.compile(
    r"RobotsUnreachable"
    r"|[Rr]efused"
    r'|enforcer\.py", line \d+, in enforce\n.*\n\S*DownloadFailedError'
)


class Run(NamedTuple):
    reactor: str
    # This is one of STOPS, or empty for a run that is to finish the job.
    stop: str
    # The stop comes after so many pages.
    after: int
    settings: dict


class Outcome(NamedTuple):
    hung: bool
    errors: int
    # The reason for which the spider closed, if it did.
    reason: str


def plan(rng, size, origins, stops, *, vary):
    """Yield ``stops`` runs that are stopped, and then some that are not.

    Every pair of a reactor and a way to stop is used before any pair is repeated.
    """
    pairs = list(product(RUNTIMES, STOPS))
    pairs = rng.sample(pairs, len(pairs))
    most_pages = max(size // (stops + 1), 1)
    for number in range(stops + LAST_RUNS):
        reactor, stop = pairs[number % len(pairs)]
        if number >= stops:
            stop = ""
        after = rng.randint(1, most_pages)
        settings = {"CONCURRENT_REQUESTS": rng.choice([8, 16, 64]), **RUNTIMES[reactor]}
        if vary:
            settings |= _varied_settings(rng, origins, is_last=not stop)
        if stop == "CLOSESPIDER_TIMEOUT":
            settings[stop] = round(rng.uniform(0.05, 1.5), 2)
        elif stop.startswith("CLOSESPIDER"):
            settings[stop] = after
        yield Run(reactor, stop, after, SETTINGS | settings)


def _varied_settings(rng, origins, *, is_last):
    settings = {
        "ROBOTS_RFC_MAX_HELD": rng.choice([50, 10_000, 10_000]),
        "ROBOTS_RFC_CACHE_TTL": rng.choice([5, 86_400, 86_400]),
        "ROBOTS_RFC_STORE": rng.choice(["", "sqlite:///robots.db"]),
    }
    if is_last:
        # The choices below could keep a run from finishing the job. For example, a
        # dead origin that is dropped from the cache is waited for again and again.
        return settings
    settings["ROBOTS_RFC_CACHE_SIZE"] = rng.choice([origins // 2, 10_000, 10_000])
    settings["ROBOTS_RFC_UNREACHABLE"] = rng.choice(["wait", "wait", "defer"])
    if rng.choice([False, False, False, True]):
        settings["SCHEDULER_PRIORITY_QUEUE"] = "spider.OtherQueue"
    return settings


def execute(run, folder, log, server, patience):
    """Run the spider in ``folder``, with its log in the file ``log``."""
    server.begin_run()
    arguments = [f"-astop={run.stop}", f"-aafter={run.after}"]
    arguments += setting_options(run.settings)
    with log.open("w") as file:
        process = processes.start(
            "scrapy", "runspider", SPIDER, *arguments, cwd=folder, stderr=file
        )
    try:
        hung = _hangs(process, server, patience)
    finally:
        process.kill()
    exit_code = process.wait()

    text = log.read_text()
    errors = len([record for record in _RECORD_START.split(text) if _is_error(record)])
    if exit_code != 0 and not hung:
        errors += 1
    return Outcome(hung, errors, _close_reason(text))


def _hangs(process, server, patience):
    """Wait for a run to end. It hangs if it gets no page for ``patience`` seconds."""
    pages = server.pages_asked
    deadline = time.monotonic() + START_SECONDS + patience
    while process.poll() is None and time.monotonic() < deadline:
        time.sleep(0.05)
        if server.pages_asked != pages:
            pages = server.pages_asked
            deadline = time.monotonic() + patience
    return process.poll() is None


def _close_reason(log_text):
    match = re.search(r"Spider closed \((.*)\)", log_text)
    if match is None:
        return ""
    return match[1]


def _is_error(record):
    """Whether a record of the log is an error that a soak should not have.

    A site that is given up gets an error, and Scrapy logs another for each of its
    files. The audit judges those.
    """
    if "ERROR: Gave up on " in record:
        return False
    if "[scrapy.pipelines." in record and _FAILED_WITH_SITE.search(record):
        return False
    return any(sign in record for sign in ("] ERROR: ", "] CRITICAL: ", "Traceback ("))
