"""Backlogs, many hosts and a cache that is too small, each with its target."""

import shutil
from functools import partial
from tempfile import TemporaryDirectory
from time import process_time

from scrapy_robots_rfc import RobotsTxt
from scrapy_robots_rfc.robotstxt.memory import BYTES_PER_ORIGIN

from . import crawls
from .crawls import BUILT_IN, OURS, median_pair, serving
from .server import LARGE_RULES, delayed

SITES = "http://site{}.test"
MB = 1e6

crawl = partial(crawls.crawl, module="one_backlog")


def show(
    name: str, ours: float, built_in: float | None = None, target: float | None = None
) -> None:
    verdict = (
        ""
        if target is None
        else f"{target:8g}  {'met' if ours <= target else 'MISSED'}"
    )
    print(
        f"{name:72}{ours:9.2f}{'' if built_in is None else f'{built_in:.2f}':>10}{verdict}",
        flush=True,
    )


def beside_a_backlog(port: int) -> None:
    """The job is filled once, and each run resumes a copy. The built-in takes no notice of the delay."""
    healthy = {"queued": [(f"http://127.1.0.{{}}:{port}", 180, 5)], "enough": 900}
    backlog = (f"http://{delayed(250)}:{port}", 1, 200_000)
    with TemporaryDirectory() as folder:
        filling = crawl(
            OURS | {"JOBDIR": f"{folder}/full"},
            queued=[backlog, (f"http://127.1.0.200:{port}", 1, 1)],
            enough=1,
        )

        def run(side: dict, *, full: bool) -> dict[str, float]:
            with TemporaryDirectory() as jobdir:
                if full:
                    shutil.copytree(f"{folder}/full", jobdir, dirs_exist_ok=True)
                return crawl(side | {"JOBDIR": jobdir}, **healthy)

        rounds = [
            [
                run(side, full=full)
                for side in (OURS, BUILT_IN)
                for full in (False, True)
            ]
            for _ in range(5)
        ]
    alone, beside, theirs_alone, theirs_beside = (
        min(run["seconds"] for run in runs) for runs in zip(*rounds, strict=True)
    )
    show("180 healthy sites of 5 pages, seconds", alone, theirs_alone)
    show(
        "  beside 200,000 URLs of a delayed site, over that",
        beside / alone,
        theirs_beside / theirs_alone,
        1.2,
    )
    peak, theirs = (max(runs[n]["peak_mb"] for runs in rounds) for n in (1, 3))
    show(
        "  peak MB, filling the job included",
        max(peak, filling["peak_mb"]),
        theirs,
        130,
    )


def with_large_meta(port: int) -> None:
    with TemporaryDirectory() as jobdir:
        slow, healthy = (
            (f"http://{delayed(250)}:{port}", 1, 3000),
            (f"http://127.1.0.1:{port}", 1, 300),
        )
        result = crawl(
            OURS | {"JOBDIR": jobdir},
            queued=[slow, healthy],
            meta_bytes=50_000,
            enough=300,
        )
    show(
        "3,000 delayed requests of 50 KB in JOBDIR, and a stop: peak MB",
        result["peak_mb"],
        None,
        150,
    )


def many_hosts(proxy: str) -> None:
    def cpu(side: dict) -> float:
        return crawl(side, proxy, queued=[(SITES, 10_000, 3)], enough=1500)["cpu"] / 1.5

    ours, built_in, low, high = median_pair(cpu, 3)
    show("CPU for a page with 10,000 hosts queued, ms", ours, built_in)
    show(
        f"  over the built-in's ({low:.2f} to {high:.2f})", ours / built_in, None, 0.75
    )

    def pop(side: dict, hosts: int, pops: int, runs: int) -> float:
        return min(
            crawl(side, queued=[(SITES, hosts, 2)], pops=pops)["pop_us"]
            for _ in range(runs)
        )

    few, many = pop(OURS, 10_000, 4000, 3), pop(OURS, 100_000, 4000, 3)
    theirs_few, theirs_many = (
        pop(BUILT_IN, 10_000, 50, 1),
        pop(BUILT_IN, 100_000, 50, 1),
    )
    show("A pop with 10,000 hosts queued, microseconds", few, theirs_few)
    show("  with 100,000, over that", many / few, theirs_many / theirs_few, 1)


def a_small_cache(proxy: str) -> None:
    small = OURS | {"ROBOTS_RFC_CACHE_SIZE": 500}
    for origins, target in ((550, 1.5), (5000, 2)):
        result = crawl(small, proxy, queued=[(SITES, origins, 5)])
        if result["pages"] != 5 * origins:
            raise SystemExit(
                f"a crawl fetched {result['pages']} of its {5 * origins} pages"
            )
        show(
            f"Fetches of robots.txt an origin: {origins:,} of 5 pages, cache of 500",
            result["fetches"] / origins,
            None,
            target,
        )
    result = crawl(
        OURS | {"ROBOTS_RFC_CACHE_SIZE": 50},
        proxy,
        queued=[(SITES, 150, 500)],
        enough_sites=150,
    )
    show("Pages until each of 150 long sites has had one, cache of 50", result["pages"])


def large_files(proxy: str) -> None:
    result = crawl(OURS, proxy, queued=[("http://large{}.test", 300, 2)])
    show(
        "300 hosts with 500 KiB files: MB that we keep",
        result["kept_kb"] * 1024 / MB,
        None,
        10_000 * BYTES_PER_ORIGIN / MB,
    )

    def rotate(names: int) -> float:
        robots, began = RobotsTxt.parse(LARGE_RULES), process_time()
        for number in range(20_000):
            robots.for_agent(f"Bot{number % names}").check("/a")
        return process_time() - began

    few, more, many = (min(rotate(names) for _ in range(5)) for names in (30, 40, 1000))
    show("  CPU of 40 product tokens in rotation, over that of 30", more / few)
    show("  of 1,000", many / few)


def report() -> None:
    print(f"\n{'At scale':72}{'ours':>9}{'built-in':>10}{'target':>8}")
    with serving() as port:
        beside_a_backlog(port)
        with_large_meta(port)
        for part in (many_hosts, a_small_cache, large_files):
            part(f"http://127.0.0.1:{port}")
