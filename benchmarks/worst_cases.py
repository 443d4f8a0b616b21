"""The slowest files that we know how to write within the size limit."""

import random
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from time import monotonic, process_time, sleep
from typing import NamedTuple

from scrapy_robots_rfc import Dialect, RobotsTxt, Rules

from .files import LIMIT, filled

# The second length is Scrapy's URLLENGTH_LIMIT.
URL_BYTES = (100, 2083, 8192)
# By default, so many bytes of a file are read.
LARGEST = 4_000_000


class Case(NamedTuple):
    """A hostile file."""

    # This function makes the file, given the keyword argument ``size`` in bytes.
    body: Callable[..., bytes]
    # The URL that is slowest to check is made of these letters.
    letters: str = "a"
    dialect: Dialect = Dialect()


def lines(line: Callable[[int], str]) -> Callable[..., bytes]:
    """The ``body`` of a case whose lines are each made from their number."""
    return partial(filled, line)


def binary(number: int, width: int = 14) -> str:
    """The number in binary, with the letters a and b as digits."""
    return f"{number:0{width}b}".replace("0", "a").replace("1", "b")


def agents_over_rules(size: int) -> bytes:
    agents = filled(lambda n: "User-agent: BenchBot", size=size // 2)
    rules = filled(lambda n: f"Disallow: /{n}", head="", size=size // 2)
    return agents + rules


def one_rule_of_stars(size: int) -> bytes:
    return b"User-agent: *\nAllow:/" + b"*a" * (size // 2 - 20)


def one_usage_list(size: int) -> bytes:
    items = b"n " * (size // 2 - 20)
    return b"User-agent: *\nContent-Usage: a=(%b)" % items


def very_long_piece(number: int) -> str:
    """The first 60 lines are rules, and comments fill the file after them."""
    if number < 60:
        return f"Allow:*{'a' * 999}{number}{'a' * 9}"
    return "#" * 99


def nested_prefix(number: int) -> str:
    """Each prefix has 70 wildcard rules, and is the start of all later prefixes."""
    return f"Allow:/{'a' * (number // 70)}*{number:04}"


# A piece is the text between two stars of a rule.
CASES = {
    "short prefix rules": Case(lines(lambda n: f"Allow:/{n:x}")),
    "many groups": Case(lines(lambda n: f"User-agent:*\nAllow:/{n:x}")),
    "many User-agent lines over many rules": Case(agents_over_rules),
    "lines that need repair": Case(lines(lambda n: f"\xa0allow é{n:x}")),
    "empty lines": Case(lines(lambda n: "\n" * 99)),
    "one rule of stars": Case(one_rule_of_stars),
    "many stars, failing late": Case(lines(lambda n: f"Allow:/{'*a' * 200}*{n:x}z*a")),
    "short pieces that no index can file": Case(
        lines(lambda n: f"Allow:*{'*'.join(binary(n))}*z*a"), letters="ab"
    ),
    "pieces that nearly match everywhere": Case(
        lines(lambda n: f"Allow:*{binary(n, 15)}*z*a"), letters="ab"
    ),
    "long pieces that nearly match": Case(
        lines(lambda n: f"Allow:*{'a' * 600}{n}{'a' * 600}")
    ),
    "few, very long pieces": Case(lines(very_long_piece)),
    "pieces of every length": Case(lines(lambda n: f"Allow:*{'a' * (n + 1)}*z*a")),
    "nested prefixes with wildcards": Case(lines(nested_prefix)),
    "distinct short wildcard rules": Case(lines(lambda n: f"Allow:*{n:x}")),
    "Content-Usage lines": Case(lines(lambda n: f"Content-Usage:/*{n:x} a=n")),
    "one Content-Usage list": Case(one_usage_list),
    "User-agent globs": Case(
        lines(lambda n: f"User-agent:*[!{n:x}]*?*?*?*z"),
        dialect=Dialect(agent_globs=True),
    ),
}


def milliseconds(action: Callable[..., object], *arguments: object) -> float:
    """The best CPU time of three calls."""
    times = []
    for _ in range(3):
        began = process_time()
        action(*arguments)
        times.append(process_time() - began)
    return min(times) * 1000


def load(body: bytes, dialect: Dialect) -> Rules:
    rules = RobotsTxt.parse(body, dialect).for_agent("BenchBot/1.0")
    # Usage lines are parsed only when they are first needed.
    rules.usage("/")
    return rules


def check(rules: Rules, url: str) -> None:
    rules.check(url)
    rules.usage(url)


def load_on_a_thread(body: bytes, dialect: Dialect) -> tuple[float, float]:
    """The milliseconds that loading takes, and the longest stall of this thread."""
    began = monotonic()
    last_awake = began
    longest_stall = 0.0
    with ThreadPoolExecutor(1) as thread:
        future = thread.submit(load, body, dialect)
        while not future.done():
            sleep(0.001)
            now = monotonic()
            longest_stall = max(longest_stall, now - last_awake)
            last_awake = now
        future.result()
    return 1000 * (last_awake - began), 1000 * longest_stall


def report_at_500_kib() -> None:
    print("\nWorst cases: milliseconds of CPU, usage lines included")
    check_headings = "".join(f"check {size} B".rjust(15) for size in URL_BYTES)
    print(f"{'':40}{'parse 125 KiB':>15}{'500 KiB':>10}{check_headings}")
    rng = random.Random(1)
    for name, case in CASES.items():
        body = case.body(size=LIMIT)
        quarter = milliseconds(load, case.body(size=LIMIT // 4), case.dialect)
        whole = milliseconds(load, body, case.dialect)
        row = f"{name:40}{quarter:15.0f}{whole:10.0f}"
        rules = load(body, case.dialect)
        for size in URL_BYTES:
            url = "/" + "".join(rng.choices(case.letters, k=size - 1))
            row += f"{milliseconds(check, rules, url):15.1f}"
        print(row, flush=True)


def report_at_4_mb() -> None:
    print("\nThe same at 4 MB, on a thread as in a crawl: milliseconds")
    print(f"{'':40}{'parse':>15}{'longest stall':>15}")
    for name, case in CASES.items():
        whole, stall = load_on_a_thread(case.body(size=LARGEST), case.dialect)
        print(f"{name:40}{whole:15.0f}{stall:15.0f}", flush=True)


def report() -> None:
    report_at_500_kib()
    report_at_4_mb()
