import json
import subprocess
import sys

import pytest

from example_project.local_sites import PRODUCTS, serving

from .support.crawling import ROOT, scrapy

PROJECT = ROOT / "example_project"


def test_the_demo_shows_what_was_blocked_and_writes_the_report(tmp_path):
    output = subprocess.check_output(
        [sys.executable, PROJECT / "demo.py", tmp_path], text=True
    )
    fetched, _, blocked = output.partition("Blocked:")
    assert "/posts/3" in fetched
    assert not any(
        word in fetched
        for word in ("cart", "sort", "orders", "drafts", "advert", "forum")
    )
    assert "own rule: Allow: /api/  # the blog's licence" in fetched
    assert "line 3: Disallow: /cart" in blocked
    assert "own rule, line 1: Disallow: /forum  # the shop's email of 3 May" in blocked
    assert "0.5 seconds" in (tmp_path / "robots-report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("spider", "argument", "items"),
    [("aware", "site", 9), ("sitemap", "start_urls", 3)],
)
def test_each_spider_crawls_the_local_sites(spider, argument, items):
    with serving() as site:
        done = scrapy(
            "crawl", spider, "-a", f"{argument}={site}", "-o", "-:jsonl", cwd=PROJECT
        )
    urls = [json.loads(line)["url"] for line in done.stdout.splitlines()]
    assert {site + path for path in PRODUCTS} <= set(urls)
    assert (
        len(urls),
        "robotstxt/forbidden" in done.stderr,
        "ERROR" in done.stderr,
    ) == (items, False, False)
