"""The time and memory of parsing and checking, beside Protego and a native parser."""

import gc
import random
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import process_time
from typing import Any, NamedTuple

from protego import Protego

from scrapy_robots_rfc import RobotsTxt

from . import files

try:
    import fastrobots
except ImportError:
    fastrobots = None

AGENT = "BenchBot"
REPEATS = 5

# A function that checks one URL against a file which is already parsed.
Check = Callable[[str], Any]
# The bodies of some files, each with the paths to check against it.
Work = list[tuple[bytes, list[str]]]


class Parser(NamedTuple):
    name: str
    load: Callable[[bytes], Check]
    # This is put before each path. It is empty for a parser that takes only paths.
    base: str = "https://example.com"


def load_ours(body: bytes) -> Check:
    return RobotsTxt.parse(body).for_agent(AGENT).check


def load_protego(body: bytes) -> Check:
    parsed = Protego.parse(body.decode("utf-8-sig", "ignore"))
    return partial(parsed.can_fetch, user_agent=AGENT)


def load_fastrobots(body: bytes) -> Check:
    parsed = fastrobots.Robots.parse(body.decode("utf-8-sig", "ignore"))
    return parsed.agent(AGENT).allowed


PYTHON_PARSERS = [Parser("ours", load_ours), Parser("Protego", load_protego)]
ALL_PARSERS = PYTHON_PARSERS.copy()
if fastrobots:
    ALL_PARSERS.append(Parser("fastrobots", load_fastrobots, base=""))


def microseconds(parser: Parser, work: Work, *, with_parsing: bool) -> float:
    """The mean CPU time for one URL."""
    batches = []
    for _, paths in work:
        batches.append([parser.base + path for path in paths])
    began = process_time()
    checks = [parser.load(body) for body, _ in work]
    if not with_parsing:
        # A parser may put off some of its work until the first check.
        for check in checks:
            check(f"{parser.base}/warm-up")
        gc.collect()
        began = process_time()
    for check, urls in zip(checks, batches, strict=True):
        for url in urls:
            check(url)
    seconds = process_time() - began
    return seconds * 1e6 / sum(map(len, batches))


def kept_bytes(parser: Parser, work: Work) -> float:
    """The mean memory that a file takes, once it is parsed and has been used."""
    tracemalloc.start()
    checks = [parser.load(body) for body, _ in work]
    for check, (_, paths) in zip(checks, work, strict=True):
        for path in paths:
            check(parser.base + path)
    gc.collect()
    size, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return size / len(work)


def real_files(folder: Path) -> list[bytes]:
    paths = sorted(folder.rglob("*"))
    bodies = [path.read_bytes() for path in paths if path.is_file()]
    return [body for body in bodies if len(body) <= files.LIMIT]


def generated_files(rng: random.Random) -> list[bytes]:
    """Most of these files have a dozen rules or so, and a few have thousands."""
    bodies = []
    for _ in range(2000):
        rules = int(rng.lognormvariate(2.5, 1.4))
        bodies.append(files.ordinary_file(rng, min(rules, 5000)))
    return bodies


def work_on(bodies: list[bytes], urls: int, rng: random.Random) -> Work:
    return [(body, files.paths_for(body, rng, urls)) for body in bodies]


def count_rules(body: bytes) -> int:
    return len(files.rules_in(body))


def show(name: str, figures: list[float]) -> None:
    """Print a row. The figures are in the order of ALL_PARSERS."""
    ours, protego, *_ = figures
    cells = "".join(f"{figure:12.1f}" for figure in figures)
    width = 12 * len(ALL_PARSERS)
    print(f"{name:36}{cells:{width}}{protego / ours:14.1f}x", flush=True)


def compare(
    name: str,
    work: Work,
    parsers: list[Parser] = ALL_PARSERS,
    *,
    with_parsing: bool = False,
) -> None:
    """Time the parsers in turn, and print the best time of each."""
    times = {parser: [] for parser in parsers}
    for _ in range(REPEATS):
        for parser in parsers:
            times[parser].append(microseconds(parser, work, with_parsing=with_parsing))
    show(name, [min(times[parser]) for parser in parsers])


def compare_on_extreme_files(rng: random.Random) -> None:
    prefixes = files.filled(lambda _: f"Disallow: {files.prefix_rule(rng)}")
    compare("check, 500 KiB of prefix rules", work_on([prefixes], 300, rng))

    wildcards = files.filled(lambda _: f"Disallow: {files.wildcard_rule(rng)}")
    compare("check, 500 KiB of wildcard rules", work_on([wildcards], 30, rng))

    stars = files.filled(lambda n: f"Disallow: /{'*x' * (10 + n)}*y", size=1000)
    long_paths = [f"/y{'x' * 8000}{number}" for number in range(50)]
    # fastrobots would not finish this one.
    compare("check, many stars, 8 KB URLs", [(stars, long_paths)], PYTHON_PARSERS)


def report(real: Path | None) -> None:
    """``real`` is a folder of robots.txt files to use in place of generated ones."""
    rng = random.Random(1)
    if real:
        kind = "real"
        bodies = real_files(real)
    else:
        kind = "generated"
        bodies = generated_files(rng)
    with_rules = [body for body in bodies if count_rules(body)]
    if not with_rules:
        raise SystemExit(f"No file in {real} has a rule.")
    with_rules.sort(key=count_rules)

    print(f"\nMatching, {len(bodies):,} {kind} files: microseconds of CPU for one URL")
    if not fastrobots:
        print("The native peer, fastrobots, is not installed. It needs Python 3.12.")
    names = "".join(f"{parser.name:>12}" for parser in ALL_PARSERS)
    print(f"{'':36}{names}   Protego/ours")

    compare("parse and first check", work_on(bodies, 1, rng), with_parsing=True)
    compare("check, typical files", work_on(with_rules[::5], 100, rng))
    compare("check, the 25 largest files", work_on(with_rules[-25:], 100, rng))
    compare_on_extreme_files(rng)

    work = work_on(bodies, 5, rng)
    # tracemalloc cannot see the memory of a native parser.
    show("bytes kept per site", [kept_bytes(parser, work) for parser in PYTHON_PARSERS])
