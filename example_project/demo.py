"""Crawls the local sites, and shows what was blocked and by which line."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from local_sites import serving
from scrapy import signals
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.http import Response
from scrapy.utils.project import get_project_settings

STATS_TO_SHOW = (
    "robotstxt/forbidden",
    "robots_rfc/blocked/",
    "robots_rfc/blocked_origins",
)


def main() -> None:
    # The reports go to the folder that is given as an argument, or else to this one.
    folder = Path(__file__).parent
    if len(sys.argv) > 1:
        folder = Path(sys.argv[1])
    json_report = folder.resolve() / "robots-report.jsonl"
    html_report = folder.resolve() / "robots-report.html"

    stats = crawl([json_report, html_report])

    print("\nBlocked:")
    for line in json_report.read_text().splitlines():
        show_blocked(json.loads(line))
    print("\nStats:")
    for key, value in sorted(stats.items()):
        if key.startswith(STATS_TO_SHOW):
            print(f"  {key}: {value}")
    print(f"\nThe report is in {html_report}")


def crawl(reports: list[Path]) -> dict[str, Any]:
    """Run the plain spider on the local sites, and return the crawl's stats."""
    os.environ.update(SCRAPY_SETTINGS_MODULE="shop.settings", no_proxy="*")
    settings = get_project_settings()
    settings.set("ROBOTS_RFC_REPORT", reports, "cmdline")
    settings.set("LOG_LEVEL", "WARNING", "cmdline")
    process = AsyncCrawlerProcess(settings)
    crawler = process.create_crawler("plain")
    crawler.signals.connect(show_fetched, signals.response_received)
    with serving() as site:
        print("Fetched (the blog on localhost asks for half a second between pages):")
        process.crawl(crawler, site=site)
        process.start()
    return crawler.stats.get_stats()


def show_fetched(response: Response) -> None:
    # This meta key says what allowed a page. The response of robots.txt has none.
    proof = response.meta.get("robots_rfc")
    if proof and proof["reason"] == "own_rule":
        print(f"  {response.url:45} own rule: {proof['line_text']}", flush=True)
    else:
        print(f"  {response.url}", flush=True)


def show_blocked(record: dict[str, Any]) -> None:
    why = record["line_text"]
    if record["line_number"]:
        why = f"line {record['line_number']}: {why}"
    if record["reason"] == "own_rule":
        why = f"own rule, {why}"
    print(f"  {record['url']:45} {why}")


if __name__ == "__main__":
    main()
