"""What an ordinary crawl costs with our middleware, over its cost with Scrapy's own.

The sites take a while to answer, as real ones do. With a server that answers at once,
a crawl never waits, and its wall time is only a second measure of its CPU.

The speed of a shared machine drifts by more than the two middlewares differ. So the
two crawls of a pair run at the same moment, and only they are compared with each other.
Each has a core to itself, so that neither lengthens the wall time of the other.
"""

import os
import random
from statistics import median
from typing import NamedTuple

from .processes import (
    BUILT_IN,
    OURS,
    Result,
    check_pages,
    result_of,
    serving,
    start_crawl,
)
from .server import DISTANT, FORBIDDEN_FOLDER, LATENCY

PAIRS = 5
# The built-in can let requests through unchecked while it is fetching robots.txt. So
# that both crawls fetch the same pages, a site's first URLs are all allowed.
LEADING_ALLOWED = 50


class Workload(NamedTuple):
    """A crawl of ``sites`` sites, each with so many allowed and forbidden URLs."""

    name: str
    sites: int
    allowed: int
    forbidden: int = 0


class Pair(NamedTuple):
    ours: Result
    built_in: Result


WORKLOADS = (
    Workload("One site of 2,000 pages", sites=1, allowed=2000),
    Workload("200 sites of 10 pages", sites=200, allowed=10),
    Workload("1,000 sites of one page", sites=1000, allowed=1),
    Workload("One site of 2,000 URLs, half forbidden", 1, allowed=1000, forbidden=1000),
)


def urls_of(workload: Workload, port: int) -> list[str]:
    allowed = [f"/p/{number}" for number in range(workload.allowed)]
    forbidden = [f"{FORBIDDEN_FOLDER}{number}" for number in range(workload.forbidden)]
    mixed = allowed[LEADING_ALLOWED:] + forbidden
    random.Random(1).shuffle(mixed)
    paths = allowed[:LEADING_ALLOWED] + mixed
    urls = []
    for host in DISTANT[: workload.sites]:
        urls += [f"http://{host}:{port}{path}" for path in paths]
    return urls


def run_pair(urls: list[str], *, swapped: bool) -> Pair:
    """Run both crawls at once. ``swapped`` exchanges their cores and their order."""
    ours = start_crawl("timed", OURS, urls=urls)
    built_in = start_crawl("timed", BUILT_IN, urls=urls)
    processes = [ours, built_in]
    if swapped:
        processes.reverse()
    available = os.sched_getaffinity(0)
    cores = (min(available), max(available))
    for process, core in zip(processes, cores, strict=True):
        os.sched_setaffinity(process.pid, {core})
    # Each spider says when it is ready, and then waits to be told to begin.
    for process in processes:
        if not process.stdout.readline():
            raise SystemExit("A crawl failed to start.")
    for process in processes:
        print("begin", file=process.stdin, flush=True)
    return Pair(result_of(ours), result_of(built_in))


def measure(workload: Workload, port: int, repeats: int) -> list[Pair]:
    urls = urls_of(workload, port)
    pairs = []
    for number in range(repeats):
        pair = run_pair(urls, swapped=number % 2 == 1)
        for result in pair:
            check_pages(result, workload.sites * workload.allowed)
        pairs.append(pair)
    return pairs


def ratio_cell(pairs: list[Pair], figure: str) -> str:
    """The median and the range of the pairs' ratios."""
    ratios = [pair.ours[figure] / pair.built_in[figure] for pair in pairs]
    return f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def built_in_cell(pairs: list[Pair]) -> str:
    """The built-in's median times, which give the ratios a scale."""
    cpu = median(pair.built_in["cpu"] for pair in pairs)
    wall = median(pair.built_in["seconds"] for pair in pairs)
    return f"{cpu:.1f} s, {wall:.1f} s"


def report(repeats: int = PAIRS) -> None:
    """Print the table as Markdown, in the form that docs/performance.md has."""
    print(
        f"\nCrawls with answers after about {LATENCY * 1000:.0f} ms: ours over the "
        f"built-in's, as the median and the range of {repeats} pairs\n"
    )
    print("| Crawl | CPU | Wall time | The built-in's CPU and wall time |")
    print("|---|--:|--:|--:|")
    with serving() as port:
        for workload in WORKLOADS:
            pairs = measure(workload, port, repeats)
            cpu = ratio_cell(pairs, "cpu")
            wall = ratio_cell(pairs, "seconds")
            built_in = built_in_cell(pairs)
            print(f"| {workload.name} | {cpu} | {wall} | {built_in} |", flush=True)
