"""The crawler's name within a browser's User-Agent header."""

import pytest
from scrapy.http import HtmlResponse

from scrapy_robots_rfc import RobotsTxt, page_directives
from scrapy_robots_rfc.protocol.agents import tokens_of

from .support.crawling import Crawl, crawls, logged

CHROME = "AppleWebKit/537.36 (KHTML, like Gecko) Chrome/130.0.0.0 Safari/537.36"
MINE = "User-agent: *\nAllow: /\n\nUser-agent: MyBot\nDisallow: /private"
HEADERS = {
    "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 "
    "HeadlessChrome/130 Safari/537.36 MyBot/1.0": "MyBot",
    "Mozilla/5.0 (compatible; MSIE 10.0; Windows NT 6.1) MyBot/1.0": "MyBot",
    "Mozilla/4.0 (compatible; MSIE 7.0; Windows NT 5.1; "
    "MyBot 1.0; .NET CLR 2.0)": "MyBot",
    f"Mozilla/5.0 (Windows NT 10.0; Win64; x64; MyBot/1.0; "
    f"+https://other.example/bot) {CHROME}": "MyBot",
    f"Mozilla/5.0 (Linux; Android 6.0.1; Nexus 5X Build/MMB29P) {CHROME} "
    "(compatible; MyBot/2; a@b.example)": "MyBot",
    f"Mozilla/5.0 (Macintosh; U; Intel Mac OS X 10_15; en-US) {CHROME} "
    "Unheard/3 MyBot other.example": "MyBot,Unheard",
    "Mozilla/5.0(compatible;MSIE;MyBot/1.0)": "MyBot",
    "mozilla/5.0 (compatible; Family/1.0, MyBot)": "Family,MyBot",
}


@pytest.mark.parametrize("header", HEADERS)
@crawls
async def test_the_name_is_found_and_logged_once(serve, caplog, header):
    site = serve(MINE)
    crawl = await Crawl(site.urls("/private", "/a", "/b"), USER_AGENT=header)
    assert (
        sorted(site.pages),
        crawl.spider.responses[0].meta["robots_rfc"]["agent"],
    ) == (["/a", "/b"], "MyBot")
    names = HEADERS[header].replace(",", ", or else as ")
    assert [line for line in logged(caplog, "INFO") if "MyBot" in line] == [
        f"The crawler reads robots.txt as {names}"
    ]
    assert (logged(caplog, "WARNING"), tokens_of(header)) == ([], HEADERS[header])


@pytest.mark.parametrize("header", HEADERS)
def test_the_matcher_and_a_pages_tags_find_it_too(header):
    assert not RobotsTxt.parse(MINE).for_agent(header).check("/private")
    page = HtmlResponse("http://h/", body=b'<meta name="mybot" content="nofollow">')
    assert page_directives(page, header) == {"nofollow"}


@pytest.mark.parametrize("header", HEADERS)
def test_a_group_may_give_the_crawlers_whole_header(header):
    assert (
        not RobotsTxt.parse(f"User-agent: {header}\nDisallow: /")
        .for_agent(header)
        .check("/")
    )


def test_a_group_for_a_browser_is_not_a_named_crawlers():
    robots = RobotsTxt.parse("User-agent: MSIE\nAllow: /\nUser-agent: *\nDisallow: /")
    assert not robots.for_agent(
        "Mozilla/5.0 (compatible; MSIE 10.0; Windows NT 6.1) MyBot/1.0"
    ).check("/")
    assert robots.for_agent(
        "Mozilla/5.0 (compatible; MSIE 10.0; Windows NT 6.1)"
    ).check("/")


@crawls
async def test_a_header_that_names_only_a_headless_browser_gets_a_warning(
    serve, caplog
):
    await Crawl(
        [serve().url],
        USER_AGENT="Mozilla/5.0 (X11; Linux x86_64) HeadlessChrome/130 Safari/537.36",
    )
    (warning,) = logged(caplog, "WARNING")
    assert ("HeadlessChrome" in warning, "ROBOTSTXT_USER_AGENT" in warning) == (
        True,
        True,
    )
