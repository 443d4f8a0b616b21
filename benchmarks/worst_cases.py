"""The slowest files that we know how to write within the size limit."""

import random
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from time import monotonic, process_time, sleep
from typing import NamedTuple

from scrapy_robots_rfc import Dialect, RobotsTxt, Rules

from .files import LIMIT, filled

URL_BYTES = (100, 2083, 8192)  # the second is Scrapy's URLLENGTH_LIMIT
LARGEST = 4_000_000  # bytes


class Case(NamedTuple):
    body: Callable[..., bytes]
    letters: str = "a"  # what its worst URL is made of
    dialect: Dialect = Dialect()


def binary(number: int, width: int = 14) -> str:
    return f"{number:0{width}b}".replace("0", "a").replace("1", "b")


def agents_over_rules(size: int) -> bytes:
    agents = filled(lambda n: "User-agent: BenchBot", size=size // 2)
    return agents + filled(lambda n: f"Disallow: /{n}", "", size // 2)


def nested_crowds(number: int) -> str:
    return f"Allow:/{'a' * (number // 70)}*{number:04}"


CASES = {
    "short prefix rules": Case(partial(filled, lambda n: f"Allow:/{n:x}")),
    "many groups": Case(partial(filled, lambda n: f"User-agent:*\nAllow:/{n:x}")),
    "many User-agent lines over many rules": Case(agents_over_rules),
    "lines that need repair": Case(partial(filled, lambda n: f"\xa0allow é{n:x}")),
    "empty lines": Case(partial(filled, lambda n: "\n" * 99)),
    "one rule of stars": Case(
        lambda size: b"User-agent: *\nAllow:/" + b"*a" * (size // 2 - 20)
    ),
    "many stars, failing late": Case(
        partial(filled, lambda n: f"Allow:/{'*a' * 200}*{n:x}z*a")
    ),
    "short pieces that no index can file": Case(
        partial(filled, lambda n: f"Allow:*{'*'.join(binary(n))}*z*a"), "ab"
    ),
    "pieces that nearly match everywhere": Case(
        partial(filled, lambda n: f"Allow:*{binary(n, 15)}*z*a"), "ab"
    ),
    "long pieces that nearly match": Case(
        partial(filled, lambda n: f"Allow:*{'a' * 600}{n}{'a' * 600}")
    ),
    "few, very long pieces": Case(
        partial(
            filled,
            lambda n: f"Allow:*{'a' * 999}{n % 60}{'a' * 9}" if n < 60 else "#" * 99,
        )
    ),
    "pieces of every length": Case(
        partial(filled, lambda n: f"Allow:*{'a' * (n + 1)}*z*a")
    ),
    "nested prefixes with wildcards": Case(partial(filled, nested_crowds)),
    "distinct short wildcard rules": Case(partial(filled, lambda n: f"Allow:*{n:x}")),
    "Content-Usage lines": Case(
        partial(filled, lambda n: f"Content-Usage:/*{n:x} a=n")
    ),
    "one Content-Usage list": Case(
        lambda size: (
            b"User-agent: *\nContent-Usage: a=(%b)" % (b"n " * (size // 2 - 20))
        )
    ),
    "User-agent globs": Case(
        partial(filled, lambda n: f"User-agent:*[!{n:x}]*?*?*?*z"),
        dialect=Dialect(agent_globs=True),
    ),
}


def milliseconds(action: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = process_time()
        action()
        times.append(process_time() - start)
    return min(times) * 1000


def load(body: bytes, dialect: Dialect) -> Rules:
    rules = RobotsTxt.parse(body, dialect).for_agent("BenchBot/1.0")
    rules.usage("/")
    return rules


def check(rules: Rules, url: str) -> None:
    rules.check(url)
    rules.usage(url)


def beside_a_thread(work: Callable[[], object]) -> tuple[float, float]:
    """The milliseconds that the work takes on a thread, and the longest for which it keeps this thread from running."""
    began = awake = monotonic()
    longest = 0.0
    with ThreadPoolExecutor(1) as thread:
        future = thread.submit(work)
        while not future.done():
            sleep(0.001)
            longest = max(longest, monotonic() - awake)
            awake = monotonic()
        future.result()
    return 1000 * (awake - began), 1000 * longest


def report_largest() -> None:
    print("\nThe same at 4 MB, on a thread as in a crawl: milliseconds")
    print(f"{'':40}{'parse':>15}{'longest stall':>15}")
    for name, case in CASES.items():
        whole, stall = beside_a_thread(
            partial(load, case.body(size=LARGEST), case.dialect)
        )
        print(f"{name:40}{whole:15.0f}{stall:15.0f}")


def report() -> None:
    print(
        "\nWorst cases: milliseconds of CPU. Parsing and checking both include usage lines."
    )
    print(
        f"{'':40}{'parse 125 KiB':>15}{'500 KiB':>10}"
        + "".join(f"{f'check {size} B':>15}" for size in URL_BYTES)
    )
    rng = random.Random(1)
    for name, case in CASES.items():
        bodies = [case.body(size=size) for size in (LIMIT // 4, LIMIT)]
        quarter, whole = (
            milliseconds(partial(load, body, case.dialect)) for body in bodies
        )
        rules = load(bodies[1], case.dialect)
        urls = [
            "/" + "".join(rng.choices(case.letters, k=size - 1)) for size in URL_BYTES
        ]
        checks = "".join(
            f"{milliseconds(partial(check, rules, url)):15.1f}" for url in urls
        )
        print(f"{name:40}{quarter:15.0f}{whole:10.0f}{checks}")
    report_largest()
