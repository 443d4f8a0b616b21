"""Starts the server and the crawls, each in a process of its own."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]

Settings = dict[str, Any]
# The figures that a spider has measured, by name.
Result = dict[str, float]

OURS: Settings = {"ADDONS": {"scrapy_robots_rfc.Addon": 100}}
BUILT_IN: Settings = {"ROBOTSTXT_OBEY": True}


def environment(proxy: str = "") -> dict[str, str]:
    """Environment variables under which a crawl stays on loopback."""
    variables = {
        name: value
        for name, value in os.environ.items()
        if not name.lower().endswith("_proxy")
    }
    if proxy:
        variables["http_proxy"] = proxy
    # Otherwise Scrapy's cookie middleware may download the public suffix list.
    variables["TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS"] = ""
    folders = [str(ROOT)]
    if variables.get("PYTHONPATH"):
        folders.append(variables["PYTHONPATH"])
    variables["PYTHONPATH"] = os.pathsep.join(folders)
    return variables


def start_crawl(
    spider: str,
    settings: Settings,
    *,
    proxy: str = "",
    code: Path = ROOT,
    **arguments: Any,
) -> subprocess.Popen[str]:
    """Start the module of ``benchmarks.spiders`` that is named ``spider``.

    ``code`` is the folder from which the crawl imports scrapy_robots_rfc, and
    ``arguments`` become attributes of the spider.
    """
    process = subprocess.Popen(
        [sys.executable, "-m", f"benchmarks.spiders.{spider}"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=environment(proxy),
        cwd=code,
    )
    print(json.dumps([settings, arguments]), file=process.stdin, flush=True)
    return process


def result_of(process: subprocess.Popen[str]) -> Result:
    """Wait for a crawl to end, and return what it measured."""
    output, _ = process.communicate()
    if process.returncode or not output:
        raise SystemExit(f"{process.args[-1]} failed")
    return json.loads(output)


def crawl(spider: str, settings: Settings, **options: Any) -> Result:
    """Run a whole crawl. The options are those of ``start_crawl``."""
    return result_of(start_crawl(spider, settings, **options))


def check_pages(result: Result, expected: int) -> None:
    """Stop if a crawl did other work than planned, since its figures would mislead."""
    if result["pages"] != expected:
        raise SystemExit(f"A crawl fetched {result['pages']} pages, not {expected}.")


@contextmanager
def serving() -> Iterator[int]:
    """Run ``benchmarks.server``, and give the port of its sites."""
    command = [sys.executable, "-m", "benchmarks.server"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=ROOT) as server:
        try:
            yield int(server.stdout.readline())
        finally:
            server.kill()
