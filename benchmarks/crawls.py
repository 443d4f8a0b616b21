"""What the middleware costs a crawl, beside Scrapy's built-in one. Each crawl has a process of its own."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from .server import HANG_SECONDS, HANGING, HEALTHY, delayed

OURS = {"ADDONS": {"scrapy_robots_rfc.Addon": 100}}
BUILT_IN = {"ROBOTSTXT_OBEY": True}
CPU_TARGET = 1.1


def crawl(
    settings: dict[str, Any],
    proxy: str = "",
    module: str = "one_crawl",
    code: Path | None = None,
    **arguments: Any,
) -> dict[str, float]:
    """``code`` is a folder with another version of the package."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.lower().endswith("_proxy")
    }
    environment["TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS"] = (
        ""  # else Scrapy's cookie middleware may download that list
    )
    environment["PYTHONPATH"] = str(Path(__file__).parents[1])
    output = subprocess.check_output(
        [sys.executable, "-m", f"benchmarks.{module}"],
        input=json.dumps([settings, arguments]).encode(),
        env=environment | ({"http_proxy": proxy} if proxy else {}),
        cwd=code,
    )
    return json.loads(output)


def whole_crawl(
    expected: int, settings: dict[str, Any], arguments: dict[str, Any]
) -> dict[str, float]:
    result = crawl(settings, **arguments)
    if result["pages"] < expected:
        raise SystemExit(f"a crawl fetched {result['pages']} of its {expected} pages")
    return result


def show(name: str, ours: float, built_in: float, remark: str = "") -> None:
    print(f"{name:62}{ours:8.2f}{built_in:10.2f}{ours / built_in:8.2f}x{remark}")


def median_pair(
    cpu: Callable[[dict[str, Any]], float], repeats: int
) -> tuple[float, float, float, float]:
    """Ours, the built-in's, and the range of the ratios.

    Both crawls take turns on one core, so that a change in the machine's speed hits them alike.
    """
    one_core = (
        0,
        {max(os.sched_getaffinity(0))},
    )  # set for the pool's threads, and inherited by their crawls
    with ThreadPoolExecutor(
        2, initializer=os.sched_setaffinity, initargs=one_core
    ) as pool:
        rounds = [list(pool.map(cpu, (OURS, BUILT_IN))) for _ in range(repeats)]
    ranked = sorted((ours / built_in, ours, built_in) for ours, built_in in rounds)
    return *ranked[repeats // 2][1:], ranked[0][0], ranked[-1][0]


def compare_cpu(name: str, expected: int, repeats: int, **arguments: Any) -> None:
    ours, built_in, low, high = median_pair(
        lambda side: whole_crawl(expected, side, arguments)["cpu"], repeats
    )
    verdict = "met" if ours / built_in <= CPU_TARGET else "MISSED"
    show(
        name,
        ours,
        built_in,
        f"  ({low:.2f} to {high:.2f}); target {CPU_TARGET}: {verdict}",
    )


def compare_time(
    name: str, expected: int, repeats: int, settings: dict[str, Any], **arguments: Any
) -> None:
    rounds = [
        [
            whole_crawl(expected, side | settings, arguments)["seconds"]
            for side in (OURS, BUILT_IN)
        ]
        for _ in range(repeats)
    ]
    ours, built_in = map(min, zip(*rounds, strict=True))
    show(name, ours, built_in)


def beside_the_built_in(port: int) -> None:
    healthy, hanging = (
        [f"http://{host}:{port}" for host in hosts] for hosts in (HEALTHY, HANGING)
    )
    print(
        f"\n{'Crawls: seconds; CPU of the median pair, else the best run':62}{'ours':>8}{'built-in':>10}{'ratio':>9}"
    )
    compare_cpu("CPU, 200 sites of 3 pages", 600, 11, sites=healthy, pages=3)
    compare_cpu("CPU, one site of 4,000 pages", 4000, 7, sites=healthy[:1], pages=4000)
    mixed = [
        site
        for n, stuck in enumerate(hanging)
        for site in (stuck, *healthy[9 * n : 9 * n + 9])
    ]
    # The default queue would take the sites in the order of their addresses, and so the hanging ones last.
    in_order = {"SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.ScrapyPriorityQueue"}
    for name, sites in (
        ("alone", healthy[:180]),
        (f"among 20 that hang for {HANG_SECONDS} s", mixed),
    ):
        compare_time(
            f"180 healthy sites finish, {name}", 540, 2, in_order, sites=sites, pages=3
        )
    for name, sites in (
        ("alone", []),
        ("beside 40 requests that wait on a hang", hanging[:1]),
    ):
        options = {"sites": sites, "pages": 40, "chain": (healthy[0], 20)}
        compare_time(
            f"a chain of 20 links, {name}",
            20,
            3,
            {"CONCURRENT_REQUESTS": 8, **in_order},
            **options,
        )


def ours_alone(port: int) -> None:
    paced = crawl(OURS, sites=[f"http://{delayed(1)}:{port}"], pages=50)
    print(
        f"\n50 pages at a Crawl-delay of 0.1 s take {paced['seconds'] / 5:.2f} times pages x delay"
    )
    for origins in (1000, 10_000):
        sites = [f"http://site{n}.test" for n in range(origins)]
        result = crawl(
            OURS | {"ROBOTS_RFC_CACHE_SIZE": 500},
            f"http://127.0.0.1:{port}",
            sites=sites,
            pages=1,
        )
        print(
            f"{result['pages']:,} origins with a cache of 500: we keep {result['kept_kb']:,.0f} KiB"
        )
    with TemporaryDirectory() as jobdir:
        result = crawl(
            OURS | {"JOBDIR": jobdir},
            sites=[f"http://{delayed(250)}:{port}"],
            pages=20_000,
            idle_seconds=5,
        )
    print(
        f"20,000 requests wait for a delayed site: {result['held']:,} held, {result['idle_cpu']:.2%} of a core"
    )


@contextmanager
def serving() -> Iterator[int]:
    with subprocess.Popen(
        [sys.executable, "-m", "benchmarks.server"], stdout=subprocess.PIPE
    ) as server:
        try:
            yield int(server.stdout.readline())
        finally:
            server.kill()


def report() -> None:
    with serving() as port:
        beside_the_built_in(port)
        ours_alone(port)
