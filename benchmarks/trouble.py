"""A broad crawl in which a fifth of the hosts are dead, hang or answer 503. How soon are the healthy ones done?

Run as a module, this is the crawl itself, which stops as soon as they are.
"""

import json
import os
import subprocess
import time
from collections.abc import AsyncIterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from scrapy import Request, Spider
from scrapy.http import Response
from scrapy.utils.asyncio import call_later

from .crawls import BUILT_IN, OURS, crawl, serving
from .one_crawl import main
from .server import BROAD, trouble_of

PAGES = 5  # of each host
GIVE_UP = 300  # seconds
LAST_RELEASE = "041152e"
ROOT = Path(__file__).parents[1]


class Broad(Spider):
    name = "broad"
    port: int

    async def start(self) -> AsyncIterator[Request]:
        self.began, self.pages = time.monotonic(), 0
        self.expected = PAGES * sum(not trouble_of(host) for host in BROAD)
        call_later(GIVE_UP, self.end)
        for host in BROAD:
            for number in range(PAGES):
                yield Request(f"http://{host}:{self.port}/p/{number}")

    def parse(self, response: Response) -> None:
        self.pages += 1
        if self.pages == self.expected:
            self.end()

    def end(self) -> None:
        """A graceful stop would wait for the hosts that hang."""
        seconds = time.monotonic() - self.began
        print(
            json.dumps(
                {"pages": self.pages, "expected": self.expected, "seconds": seconds}
            ),
            flush=True,
        )
        os._exit(0)


def run(settings: dict[str, Any], port: int, code: Path = ROOT) -> dict[str, float]:
    return crawl(
        settings | {"LOG_ENABLED": False}, module="trouble", code=code, port=port
    )


def report(repeats: int = 5) -> None:
    with serving() as port, TemporaryDirectory() as release:
        archive = subprocess.check_output(
            ["git", "archive", LAST_RELEASE, "scrapy_robots_rfc"], cwd=ROOT
        )
        subprocess.run(["tar", "-x"], cwd=release, input=archive, check=True)
        pairs = [
            (run(OURS, port), run(OURS, port, Path(release))) for _ in range(repeats)
        ]
        results = dict(
            zip(("ours", "the last release"), zip(*pairs, strict=True), strict=True)
        )
        results["the built-in"] = (run(BUILT_IN, port),)
    print(
        f"\n{len(BROAD):,} hosts of {PAGES} pages, a fifth in trouble: seconds until the healthy ones are done"
    )
    for name, runs in results.items():
        times, pages = (
            [each["seconds"] for each in runs],
            min(each["pages"] for each in runs),
        )
        spread = f"({min(times):.1f} to {max(times):.1f})"
        print(
            f"{name:20}{median(times):7.1f} {spread}, {pages:,} of {runs[0]['expected']:,} pages"
        )


if __name__ == "__main__":
    main(Broad)
