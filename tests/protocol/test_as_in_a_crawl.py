"""``RobotsTxt`` gives the verdict that a crawl gives for the same body and URL."""

import gzip
import random

import pytest
from scrapy import Request

from scrapy_robots_rfc import RobotsTxt
from scrapy_robots_rfc.protocol.robots import text_as_read

from ..support.crawling import Crawl, crawls
from ..support.sites import ROBOTS

RULES = "User-agent: *\nDisallow: /private\nDisallow: /end$\nDisallow: /*?a&b"
WRAPPED = f"<html><body><pre>{RULES.replace('&', '&amp;')}</pre></body></html>".encode()


@pytest.mark.parametrize(
    "body", [WRAPPED, gzip.compress(WRAPPED, mtime=0)], ids=["plain", "gzip"]
)
@crawls
async def test_rules_inside_html_are_read(serve, body):
    site = serve(body)
    urls = site.urls("/private", "/open?a&b", "/open")
    await Crawl(urls)
    rules = RobotsTxt.parse(body).for_agent("MyBot")
    assert [rules.check(url).line_number for url in urls] == [2, 4, 0]
    assert site.paths == [ROBOTS, "/open"]


def test_a_line_inside_html_that_the_limit_cuts_is_dropped():
    limit = WRAPPED.index(b"/end$") + 1
    robots = RobotsTxt.parse(WRAPPED, max_bytes=limit)
    assert text_as_read(robots) == "User-agent: *\nDisallow: /private\n"


def test_the_google_dialect_stays_with_googles_parser():
    assert RobotsTxt.parse(WRAPPED, "google").for_agent("MyBot").check("/private")
    assert RobotsTxt.parse(RULES, "google").for_agent("MyBot").check("/end?")


@crawls
async def test_a_url_is_judged_as_the_crawl_sends_it(serve):
    site = serve(RULES)
    urls = [
        f" {site.url}/private",
        f"\t{site.url}/end\r\n",
        f"{site.url}/pri\nvate",
        f"{site.url}/end?",
        f" {site.url}/open ",
    ]
    await Crawl(urls)
    rules = RobotsTxt.parse(RULES).for_agent("MyBot")
    assert [rules.check(url).line_number for url in urls] == [2, 3, 2, 3, 0]
    assert site.paths == [ROBOTS, "/open"]


@pytest.mark.parametrize(
    "url",
    [
        " /private",
        "\0//example.com/private",
        "https://example.com\\private",
        "https:\\\\example.com\\private",
        "HTTPS:/example.com/private",
        "https:///example.com/private",
        "https://example.com/end?#top",
    ],
)
def test_a_url_that_a_browser_would_mend_is_blocked_too(url):
    assert not RobotsTxt.parse(RULES).for_agent("MyBot").check(url)


def test_a_url_must_be_allowed_as_it_is_written_too():
    rules = RobotsTxt.parse("User-agent: *\nDisallow: /a\\b").for_agent("MyBot")
    assert not rules.check("https://example.com/a\\b")
    assert rules.check("https://example.com/a/b")


def test_usage_is_that_of_the_url_without_its_white_space():
    robots = RobotsTxt.parse("User-agent: *\nContent-Signal: /a ai-train=no")
    assert robots.for_agent("MyBot").usage(" https://h/a\n") == {"ai-train": False}


def test_no_url_is_allowed_whose_request_is_blocked():
    rng = random.Random(24)
    pieces = [*"ab/ \t\n\\?#;é", "%20", "\0"]
    blocked = 0
    for _ in range(5000):
        before = rng.choice(["", " ", "\n", "\x1f "])
        url = f"{before}https://example.com/" + "".join(rng.choices(pieces, k=4))
        sent = Request(url).url
        target = sent.removeprefix("https://example.com").partition("#")[0]
        rules = RobotsTxt.parse(f"User-agent: *\nDisallow: {target}$").for_agent("Bot")
        blocked += not rules.check(sent)
        assert not rules.check(url), url
    assert blocked == 5000
