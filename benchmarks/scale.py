"""Backlogs, many hosts, large files and a cache that is too small."""

import os
import shutil
from collections import defaultdict
from statistics import median
from tempfile import TemporaryDirectory
from time import process_time

from scrapy_robots_rfc import RobotsTxt
from scrapy_robots_rfc.robotstxt.memory import BYTES_PER_ORIGIN

from .processes import (
    BUILT_IN,
    OURS,
    Result,
    Settings,
    check_pages,
    crawl,
    result_of,
    serving,
    start_crawl,
)
from .server import HEALTHY, LARGE_RULES, LONG_DELAY
from .table import MB, show, show_heading

# The server plays all these sites as a proxy.
SITES = "http://site{}.test"
LARGE_SITES = "http://large{}.test"


def fill_job(jobdir: str, port: int) -> Result:
    """Leave 200,000 URLs of a delayed site in a job. One healthy page ends the run."""
    delayed = (f"http://{LONG_DELAY}:{port}", 1, 200_000)
    healthy = (f"http://{HEALTHY[-1]}:{port}", 1, 1)
    settings = OURS | {"JOBDIR": jobdir}
    return crawl("backlog", settings, queued=[delayed, healthy], enough_pages=1)


def crawl_healthy_sites(middleware: Settings, port: int, job: str = "") -> Result:
    """Crawl 180 sites of 5 pages, in a copy of ``job`` if one is given."""
    healthy = ("http://127.1.0.{}:" + str(port), 180, 5)
    with TemporaryDirectory() as jobdir:
        if job:
            shutil.copytree(job, jobdir, dirs_exist_ok=True)
        settings = middleware | {"JOBDIR": jobdir}
        return crawl("backlog", settings, queued=[healthy], enough_pages=900)


def beside_a_backlog(port: int) -> None:
    """How much a delayed site's backlog slows others. The built-in ignores delays."""
    alone = defaultdict(list)
    beside = defaultdict(list)
    with TemporaryDirectory() as job:
        filling = fill_job(job, port)
        for _ in range(5):
            for name, middleware in (("ours", OURS), ("built-in", BUILT_IN)):
                alone[name].append(crawl_healthy_sites(middleware, port))
                beside[name].append(crawl_healthy_sites(middleware, port, job))
    ours_alone = best_time(alone["ours"])
    built_in_alone = best_time(alone["built-in"])
    show("180 healthy sites of 5 pages, seconds", ours_alone, built_in_alone)
    show(
        "  beside 200,000 URLs of a delayed site, over that",
        best_time(beside["ours"]) / ours_alone,
        best_time(beside["built-in"]) / built_in_alone,
        target=1.2,
    )
    show(
        "  peak MB, filling the job included",
        highest_peak([filling, *beside["ours"]]),
        highest_peak(beside["built-in"]),
        target=130,
    )


def best_time(results: list[Result]) -> float:
    return min(result["seconds"] for result in results)


def highest_peak(results: list[Result]) -> float:
    return max(result["peak_mb"] for result in results)


def with_large_meta(port: int) -> None:
    delayed = (f"http://{LONG_DELAY}:{port}", 1, 3000)
    healthy = (f"http://{HEALTHY[0]}:{port}", 1, 300)
    with TemporaryDirectory() as jobdir:
        result = crawl(
            "backlog",
            OURS | {"JOBDIR": jobdir},
            queued=[delayed, healthy],
            meta_bytes=50_000,
            enough_pages=300,
        )
    name = "3,000 delayed requests of 50 KB in JOBDIR, and a stop: peak MB"
    show(name, result["peak_mb"], target=150)


def milliseconds_per_page(proxy: str) -> list[float]:
    """Our CPU for a page with many hosts queued, and the built-in's.

    The two crawls share one core, so a change in the machine's speed hits them alike.
    """
    core = max(os.sched_getaffinity(0))
    processes = []
    for middleware in (OURS, BUILT_IN):
        process = start_crawl(
            "backlog",
            middleware,
            proxy=proxy,
            queued=[(SITES, 10_000, 3)],
            enough_pages=1500,
        )
        os.sched_setaffinity(process.pid, {core})
        processes.append(process)
    results = [result_of(process) for process in processes]
    return [1000 * result["cpu"] / result["pages"] for result in results]


def cpu_with_many_hosts(proxy: str) -> None:
    pairs = [milliseconds_per_page(proxy) for _ in range(3)]
    our_times, built_in_times = zip(*pairs, strict=True)
    name = "CPU for a page with 10,000 hosts queued, ms"
    show(name, median(our_times), median(built_in_times))
    ratios = [ours / built_in for ours, built_in in pairs]
    name = f"  over the built-in's ({min(ratios):.2f} to {max(ratios):.2f})"
    show(name, median(ratios), target=0.75)


def microseconds_per_pop(middleware: Settings, hosts: int, pops: int) -> float:
    result = crawl("backlog", middleware, queued=[(SITES, hosts, 2)], pops=pops)
    return result["pop_us"]


def pops_with_many_hosts() -> None:
    ours = {}
    built_in = {}
    for hosts in (10_000, 100_000):
        ours[hosts] = min(microseconds_per_pop(OURS, hosts, 4000) for _ in range(3))
        # Scrapy's queue looks at every host for each pop, so a few pops are enough.
        built_in[hosts] = microseconds_per_pop(BUILT_IN, hosts, 50)
    show("A pop with 10,000 hosts queued, microseconds", ours[10_000], built_in[10_000])
    show(
        "  with 100,000, over that",
        ours[100_000] / ours[10_000],
        built_in[100_000] / built_in[10_000],
        target=1,
    )


def with_a_small_cache(proxy: str) -> None:
    settings = OURS | {"ROBOTS_RFC_CACHE_SIZE": 500}
    for origins, target in ((550, 1.5), (5000, 2)):
        result = crawl("backlog", settings, proxy=proxy, queued=[(SITES, origins, 5)])
        check_pages(result, 5 * origins)
        name = f"Fetches of robots.txt an origin: {origins:,} of 5 pages, cache of 500"
        show(name, result["fetches"] / origins, target=target)

    settings = OURS | {"ROBOTS_RFC_CACHE_SIZE": 50}
    result = crawl(
        "backlog", settings, proxy=proxy, queued=[(SITES, 150, 500)], enough_sites=150
    )
    show("Pages until each of 150 long sites has had one, cache of 50", result["pages"])


def with_large_files(proxy: str) -> None:
    result = crawl("backlog", OURS, proxy=proxy, queued=[(LARGE_SITES, 300, 2)])
    kept = result["kept_kb"] * 1024 / MB
    # This is the memory that a cache of the default size may take.
    budget = 10_000 * BYTES_PER_ORIGIN / MB
    show("300 hosts with 500 KiB files: MB that we keep", kept, target=budget)


def seconds_of_rotation(tokens: int) -> float:
    """The best CPU time of checks on a large file, by ``tokens`` crawlers in turn."""
    times = []
    for _ in range(5):
        robots = RobotsTxt.parse(LARGE_RULES)
        began = process_time()
        for number in range(20_000):
            robots.for_agent(f"Bot{number % tokens}").check("/a")
        times.append(process_time() - began)
    return min(times)


def with_many_product_tokens() -> None:
    few = seconds_of_rotation(30)
    name = "  CPU of 40 product tokens in rotation, over that of 30"
    show(name, seconds_of_rotation(40) / few)
    show("  of 1,000", seconds_of_rotation(1000) / few)


def report() -> None:
    show_heading("At scale")
    with serving() as port:
        proxy = f"http://127.0.0.1:{port}"
        beside_a_backlog(port)
        with_large_meta(port)
        cpu_with_many_hosts(proxy)
        pops_with_many_hosts()
        with_a_small_cache(proxy)
        with_large_files(proxy)
    with_many_product_tokens()
