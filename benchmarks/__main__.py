"""The command line of the benchmarks."""

import argparse
import os
import platform
from importlib.metadata import version
from pathlib import Path

from . import crawls, lists, matching, scale, sitemaps, trouble, waiting, worst_cases

PARTS = (
    "crawls",
    "waiting",
    "trouble",
    "scale",
    "sitemaps",
    "lists",
    "matching",
    "worst-cases",
)


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument(
        "--only", choices=PARTS, action="append", help="run just this part"
    )
    parser.add_argument(
        "--pairs",
        type=int,
        default=crawls.PAIRS,
        help="how many pairs of crawls to run for each row of the part 'crawls'",
    )
    parser.add_argument(
        "--real",
        type=Path,
        metavar="FOLDER",
        help="match real robots.txt files, not generated ones",
    )
    options = parser.parse_args()
    if options.pairs < 1:
        parser.error("--pairs must be at least 1")
    if options.real and not options.real.is_dir():
        parser.error(f"{options.real} is not a folder")
    return options


def main() -> None:
    options = read_options()
    print(
        f"Python {platform.python_version()}, Scrapy {version('scrapy')}, "
        f"Protego {version('protego')}, {platform.system()} {platform.machine()}, "
        f"{os.cpu_count()} cores"
    )
    parts = options.only or PARTS
    if "crawls" in parts:
        crawls.report(options.pairs)
    if "waiting" in parts:
        waiting.report()
    if "trouble" in parts:
        trouble.report()
    if "scale" in parts:
        scale.report()
    if "sitemaps" in parts:
        sitemaps.report()
    if "lists" in parts:
        lists.report()
    if "matching" in parts:
        matching.report(options.real)
    if "worst-cases" in parts:
        worst_cases.report()


if __name__ == "__main__":
    main()
