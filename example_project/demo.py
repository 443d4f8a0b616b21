"""Crawls the local sites with this project, and shows what was blocked and by which line."""

import json
import os
import sys
from pathlib import Path

from local_sites import serving
from scrapy import signals
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.http import Response
from scrapy.utils.project import get_project_settings


def main() -> None:
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parent).resolve()
    lines, page = folder / "robots-report.jsonl", folder / "robots-report.html"
    os.environ.update(SCRAPY_SETTINGS_MODULE="shop.settings", no_proxy="*")
    settings = get_project_settings()
    settings.setdict(
        {"ROBOTS_RFC_REPORT": [lines, page], "LOG_LEVEL": "WARNING"}, "cmdline"
    )
    process = AsyncCrawlerProcess(settings)
    crawler = process.create_crawler("plain")
    crawler.signals.connect(show, signals.response_received)
    with serving() as site:
        print("Fetched (the blog on localhost asks for half a second between pages):")
        process.crawl(crawler, site=site)
        process.start()

    print("\nBlocked:")
    for block in map(json.loads, lines.read_text().splitlines()):
        line = f"line {block['line_number']}: " if block["line_number"] else ""
        own = "own rule, " if block["reason"] == "own_rule" else ""
        print(f"  {block['url']:45} {own}{line}{block['line_text']}")
    print("\nStats:")
    for key, value in sorted(crawler.stats.get_stats().items()):
        if key.startswith(
            ("robotstxt/forbidden", "robots_rfc/blocked/", "robots_rfc/blocked_origins")
        ):
            print(f"  {key}: {value}")
    print(f"\nThe report is in {page}")


def show(response: Response) -> None:
    proof = response.meta.get("robots_rfc")  # robots.txt itself has none
    own = (
        f"own rule: {proof['line_text']}"
        if proof and proof["reason"] == "own_rule"
        else ""
    )
    print(f"  {response.url:45} {own}".rstrip(), flush=True)


if __name__ == "__main__":
    main()
