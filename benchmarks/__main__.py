import argparse
import os
import platform
from importlib.metadata import version
from pathlib import Path

from . import crawls, lists, matching, scale, trouble, worst_cases

PARTS = ("matching", "worst-cases", "crawls", "trouble", "scale", "lists")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument(
        "--only", choices=PARTS, action="append", help="run just this part"
    )
    parser.add_argument(
        "--real",
        type=Path,
        metavar="FOLDER",
        help="match real robots.txt files, not generated ones",
    )
    options = parser.parse_args()
    if options.real and not options.real.is_dir():
        parser.error(f"{options.real} is not a folder")
    print(
        f"Python {platform.python_version()}, Scrapy {version('scrapy')}, Protego {version('protego')}, ",
        end="",
    )
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores")
    parts = options.only or PARTS
    if "matching" in parts:
        matching.report(options.real)
    if "worst-cases" in parts:
        worst_cases.report()
    if "crawls" in parts:
        crawls.report()
    if "trouble" in parts:
        trouble.report()
    if "scale" in parts:
        scale.report()
    if "lists" in parts:
        lists.report()


main()
