import json
import subprocess
import sys
from urllib.parse import urldefrag

import pytest
from scrapy.http import HtmlResponse

from example_project.local_sites import PRODUCTS, page, serving
from example_project.shop.links import LINKS

from .support.crawling import ROOT, scrapy

PROJECT = ROOT / "example_project"


def test_the_demo_shows_what_was_blocked_and_writes_the_report(tmp_path):
    output = subprocess.check_output(
        [sys.executable, PROJECT / "demo.py", tmp_path],
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert "ERROR" not in output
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


def test_the_pages_have_links_that_cannot_be_requested_and_none_is_followed():
    home = HtmlResponse("http://127.0.0.1/", body=page("/next").encode())
    with pytest.raises(ValueError, match="mailto:"):
        list(home.follow_all(css="a"))
    links = {urldefrag(link.url).url for link in LINKS.extract_links(home)}
    assert links == {home.url, "http://127.0.0.1/next"}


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
