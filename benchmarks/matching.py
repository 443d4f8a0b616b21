"""Parsing and checking, beside Protego and a native parser."""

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

AGENT = "BenchBot"
REPEATS = 5

Work = list[tuple[bytes, list[str]]]


class Parser(NamedTuple):
    name: str
    load: Callable[
        [bytes], Callable[[str], Any]
    ]  # gives a function that checks one URL
    base: str = "https://example.com"


def parsers() -> list[Parser]:
    found = [
        Parser("ours", lambda body: RobotsTxt.parse(body).for_agent(AGENT).check),
        Parser(
            "Protego",
            lambda body: partial(
                Protego.parse(_text(body)).can_fetch, user_agent=AGENT
            ),
        ),
    ]
    try:
        import fastrobots
    except ImportError:
        print(
            "fastrobots is not installed (it has a wheel for Python 3.12), so there is no native peer."
        )
        return found
    return [
        *found,
        Parser(
            "fastrobots",
            lambda body: fastrobots.Robots.parse(_text(body)).agent(AGENT).allowed,
            "",
        ),
    ]


def _text(body: bytes) -> str:
    return body.decode("utf-8-sig", "ignore")


def microseconds(parser: Parser, work: Work, *, with_parsing: bool) -> float:
    urls = [[parser.base + path for path in paths] for _, paths in work]
    start = process_time()
    checks = [parser.load(body) for body, _ in work]
    if not with_parsing:
        for check in checks:
            check(f"{parser.base}/warm-up")
        gc.collect()
        start = process_time()
    for check, batch in zip(checks, urls, strict=True):
        for url in batch:
            check(url)
    return (process_time() - start) * 1e6 / sum(map(len, urls))


def kept_bytes(parser: Parser, work: Work) -> float:
    tracemalloc.start()
    checks = [parser.load(body) for body, _ in work]
    for check, (_, paths) in zip(checks, work, strict=True):
        for path in paths:
            check(parser.base + path)
    gc.collect()
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return size / len(work)


def report(real: Path | None) -> None:
    rng = random.Random(1)
    if real:
        bodies = [
            path.read_bytes() for path in sorted(real.rglob("*")) if path.is_file()
        ]
        bodies = [body for body in bodies if len(body) <= files.LIMIT]
    else:
        bodies = [
            files.ordinary_file(rng, min(int(rng.lognormvariate(2.5, 1.4)), 5000))
            for _ in range(2000)
        ]
    with_rules = sorted(
        (body for body in bodies if files.rules_in(body)),
        key=lambda body: len(files.rules_in(body)),
    )
    if not with_rules:
        raise SystemExit(f"No file in {real} has a rule.")

    def work(chosen: list[bytes], urls: int) -> Work:
        return [(body, files.paths_for(body, rng, urls)) for body in chosen]

    stars = files.filled(lambda n: f"Disallow: /{'*x' * (10 + n)}*y", size=1000)
    rows = {
        "parse and first check": work(bodies, 1),
        "check, typical files": work(with_rules[::5], 100),
        "check, the 25 largest files": work(with_rules[-25:], 100),
        "check, 500 KiB of prefix rules": work(
            [files.filled(lambda _: f"Disallow: {files.prefix_rule(rng)}")], 300
        ),
        "check, 500 KiB of wildcard rules": work(
            [files.filled(lambda _: f"Disallow: {files.wildcard_rule(rng)}")], 30
        ),
        "check, many stars, 8 KB URLs": [
            (stars, [f"/y{'x' * 8000}{n}" for n in range(50)])
        ],
    }
    print(
        f"\nMatching, {len(bodies):,} {'real' if real else 'generated'} files: microseconds of CPU for one URL"
    )
    peers = parsers()
    print(
        f"{'':36}"
        + "".join(f"{parser.name:>12}" for parser in peers)
        + "   Protego/ours"
    )
    for name, load in rows.items():
        cold = name.startswith("parse")
        able = (
            peers[:2] if "stars" in name else peers
        )  # fastrobots would not finish that one
        rounds = [
            [microseconds(parser, load, with_parsing=cold) for parser in able]
            for _ in range(REPEATS)
        ]
        print_row(
            name, [min(column) for column in zip(*rounds, strict=True)], len(peers)
        )
    kept = work(bodies, 5)
    # tracemalloc cannot see native memory.
    print_row(
        "bytes kept per site",
        [kept_bytes(parser, kept) for parser in peers[:2]],
        len(peers),
    )


def print_row(name: str, figures: list[float], columns: int) -> None:
    cells = "".join(f"{figure:12.1f}" for figure in figures)
    print(f"{name:36}{cells:{12 * columns}}{figures[1] / figures[0]:14.1f}x")
