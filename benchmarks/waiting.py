"""What waiting for one site costs: in the time of other sites, in CPU and in memory."""

from tempfile import TemporaryDirectory
from typing import Any

from .processes import BUILT_IN, OURS, Settings, check_pages, crawl, serving
from .server import HANG_SECONDS, HANGING, HEALTHY, LONG_DELAY, SHORT_DELAY

# The default queue would take the sites in the order of their addresses, and so the
# hanging ones last.
IN_ORDER = {"SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.ScrapyPriorityQueue"}


def compare(
    name: str, settings: Settings, *, expected: int, repeats: int, **arguments: Any
) -> None:
    """Run the two middlewares in turn, and print the best time of each."""

    def seconds(middleware: Settings) -> float:
        result = crawl("plain", middleware | settings, **arguments)
        check_pages(result, expected)
        return result["seconds"]

    our_times = []
    built_in_times = []
    for _ in range(repeats):
        our_times.append(seconds(OURS))
        built_in_times.append(seconds(BUILT_IN))
    ours = min(our_times)
    built_in = min(built_in_times)
    print(f"{name:62}{ours:8.2f}{built_in:10.2f}{ours / built_in:8.2f}x", flush=True)


def among_hanging_sites(port: int) -> None:
    healthy = [f"http://{host}:{port}" for host in HEALTHY[:180]]
    # Every tenth site hangs.
    mixed = healthy.copy()
    for number, host in enumerate(HANGING):
        mixed.insert(10 * number, f"http://{host}:{port}")
    cases = {"alone": healthy, f"among 20 that hang for {HANG_SECONDS} s": mixed}
    for case, sites in cases.items():
        name = f"180 healthy sites finish, {case}"
        compare(name, IN_ORDER, expected=540, repeats=2, sites=sites, pages=3)


def chain_beside_a_hang(port: int) -> None:
    cases = {
        "alone": [],
        "beside 40 requests that wait on a hang": [f"http://{HANGING[0]}:{port}"],
    }
    for case, sites in cases.items():
        compare(
            f"A chain of 20 links, {case}",
            IN_ORDER | {"CONCURRENT_REQUESTS": 8},
            expected=20,
            repeats=3,
            sites=sites,
            pages=40,
            chain_site=f"http://{HEALTHY[0]}:{port}",
            chain_length=20,
        )


def pace_of_a_delay(port: int) -> None:
    result = crawl("plain", OURS, sites=[f"http://{SHORT_DELAY}:{port}"], pages=50)
    ratio = result["seconds"] / (50 * 0.1)
    print(f"50 pages at a Crawl-delay of 0.1 s take {ratio:.2f} times pages x delay")


def memory_after_many_origins(port: int) -> None:
    settings = OURS | {"ROBOTS_RFC_CACHE_SIZE": 500}
    proxy = f"http://127.0.0.1:{port}"
    for origins in (1000, 10_000):
        sites = [f"http://site{number}.test" for number in range(origins)]
        result = crawl("plain", settings, proxy=proxy, sites=sites, pages=1)
        print(
            f"{result['pages']:,} origins with a cache of 500: "
            f"we keep {result['kept_kb']:,.0f} KiB"
        )


def cpu_while_idle(port: int) -> None:
    with TemporaryDirectory() as jobdir:
        result = crawl(
            "plain",
            OURS | {"JOBDIR": jobdir},
            sites=[f"http://{LONG_DELAY}:{port}"],
            pages=20_000,
            idle_seconds=5,
        )
    print(
        "20,000 requests wait for a delayed site: "
        f"{result['held']:,} held, {result['idle_cpu']:.2%} of a core"
    )


def report() -> None:
    title = "Waiting: seconds of the best run"
    print(f"\n{title:62}{'ours':>8}{'built-in':>10}{'ratio':>9}")
    with serving() as port:
        among_hanging_sites(port)
        chain_beside_a_hang(port)
        print()
        pace_of_a_delay(port)
        memory_after_many_origins(port)
        cpu_while_idle(port)
