"""The spiders of the benchmarks. ``processes`` runs each module as a program.

The program reads its settings and the spider's arguments from standard input, as one
line of JSON. It crawls, and prints what it has measured as a JSON object.
"""

import json
import sys

from scrapy import Spider
from scrapy.crawler import AsyncCrawlerProcess

from ..server import allow_many_sockets

QUIET = {
    "LOG_LEVEL": "ERROR",
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
}


def run(spider: type[Spider]) -> None:
    settings, arguments = json.loads(sys.stdin.readline())
    allow_many_sockets()
    process = AsyncCrawlerProcess(QUIET | settings)
    process.crawl(spider, **arguments)
    process.start()


def print_result(result: dict[str, float]) -> None:
    print(json.dumps(result), flush=True)
