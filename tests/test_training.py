"""What a site withholds from the purpose ai-train before a page is fetched."""

import json
import pickle

import pytest

from scrapy_robots_rfc import RobotsAwareSpider, RobotsSitemapSpider

from .support.crawling import Crawl, crawls, logged
from .support.sites import ROBOTS, TDMREP, reply, reserving

TRAINING = {"ROBOTS_RFC_PURPOSES": ["ai-train"]}
GPTBOT = "User-agent: GPTBot\nDisallow: /news\n"
OPEN = "User-agent: *\nAllow: /\n"
US = "User-agent: TestBot\n"
NO_TRAINING = "User-agent: *\nContent-Signal: ai-train=no\nAllow: /\n"

# Each file, and the line that withholds /news/a from TestBot. 0 means that none does.
FILES = [
    (GPTBOT + OPEN, 2),
    (OPEN + "User-agent: ccbot/2.0\nUser-agent: Other\nDisallow: /*s/", 5),
    ("User-agent: Other\nCrawl-delay: 1\nUser-agent: Google-Extended\nDisallow: /n", 4),
    (GPTBOT + "Allow: /news/a", 2),
    (GPTBOT + "User-agent: ClaudeBot\nAllow: /", 2),
    (GPTBOT + US + "Disallow:", 2),
    (GPTBOT + US + "Allow: /other", 2),
    (GPTBOT + US + "Allow: /", 0),
    (US + GPTBOT + "Allow: /news/a", 0),
    ("User-agent: GPTBot\nDisallow:\nUser-agent: Other\nDisallow: /", 0),
    ("User-agent: Applebot\nUser-agent: Googlebot\nDisallow: /", 0),
    ("Disallow: /news\nUser-agent: GPTBot\nDisallow: /old", 0),
    (NO_TRAINING + US + "Disallow: /cart", 2),
    (NO_TRAINING + US + "Allow: /", 2),
    (NO_TRAINING + US + "Content-Signal: search=yes", 2),
    (NO_TRAINING + US + "Content-Signal: /blog ai-train=yes", 2),
    (NO_TRAINING + US + "Content-Usage: train-ai=y", 0),
    ("Content-Signal: ai-train=yes\n" + NO_TRAINING + US + "Disallow:", 3),
]


@crawls
async def test_what_is_withheld_is_not_fetched_and_names_its_line(serve):
    site = serve()
    # Each request has the same host, so the files are told apart by their ports.
    sites = [serve(robots, host=site.host) for robots, _ in FILES]
    crawl = await Crawl(
        [f"{site.url}/news/a" for site in sites],
        ROBOTS_RFC_CRAWL_DELAY=False,
        **TRAINING,
    )
    lines = {
        failure.request.url: failure.value.verdict.line_number
        for failure in crawl.spider.failures
    }
    assert [
        (lines.get(f"{site.url}/news/a", 0), "/news/a" in site.paths) for site in sites
    ] == [(line, not line) for _, line in FILES]
    assert set(crawl.reasons) == {"usage"}


@crawls
async def test_the_error_and_the_report_name_the_training_crawler(serve, tmp_path):
    site, report = serve(GPTBOT + OPEN), tmp_path / "r.jsonl"
    crawl = await Crawl(site.urls("/news"), ROBOTS_RFC_REPORT=report, **TRAINING)
    (error,) = crawl.errors
    row = json.loads(report.read_text())
    assert "GPTBot, line 2: Disallow: /news" in str(error)
    assert (row["agent"], row["line_text"]) == ("GPTBot", "Disallow: /news")
    assert pickle.loads(pickle.dumps(error)).verdict == error.verdict


@crawls
async def test_a_training_crawlers_allow_line_opens_nothing(serve):
    site = serve("User-agent: *\nDisallow: /a\nUser-agent: GPTBot\nAllow: /a")
    assert (await Crawl(site.urls("/a"), **TRAINING)).reasons == ["rule"]


@pytest.mark.parametrize(
    ("names", "fetched"),
    [([], ["/new", "/news"]), ("NewBot/1.0", ["/news"]), (["gptbot"], ["/new"])],
)
@crawls
async def test_the_names_can_be_changed(serve, names, fetched):
    site = serve(GPTBOT + "User-agent: NewBot\nDisallow: /new$", {TDMREP: 404})
    urls = site.urls("/new", "/news")
    crawl = await Crawl(urls, ROBOTS_RFC_TRAINING_AGENTS=names, **TRAINING)
    assert crawl.fetched == site.urls(*fetched)


@pytest.mark.parametrize("purposes", [[], ["search", "ai-input"]])
@crawls
async def test_for_any_other_crawl_none_of_it_counts_or_is_fetched(serve, purposes):
    site = serve(GPTBOT + NO_TRAINING, {TDMREP: reserving("/")})
    crawl = await Crawl(site.urls("/news"), ROBOTS_RFC_PURPOSES=purposes)
    proof = crawl.spider.responses[0].meta["robots_rfc"]
    assert site.paths == [ROBOTS, "/news"]
    assert proof.get("purposes") == (sorted(purposes) or None)


@crawls
async def test_the_proof_of_an_exempt_page_claims_no_check(serve):
    site = serve(GPTBOT)
    exempt = {"url": f"{site.url}/news", "meta": {"dont_obey_robotstxt": True}}
    crawl = await Crawl([exempt, f"{site.url}/a"], **TRAINING)
    assert {
        response.url: response.meta["robots_rfc"].get("purposes")
        for response in crawl.spider.responses
    } == {f"{site.url}/news": None, f"{site.url}/a": ["ai-train"]}


@crawls
async def test_a_spider_that_asks_is_told_what_the_crawl_would_do(serve):
    site = serve(GPTBOT, {TDMREP: reserving("/books/")})
    answers = []

    class Asking(RobotsAwareSpider):
        name = "asking"

        async def start(self):
            for url in site.urls("/news", "/books/1", "/a"):
                verdict = await self.robots.check(url)
                answers.append((verdict.allowed, await self.robots.usage(url)))
            return
            yield

    await Crawl(spider=Asking, **TRAINING)
    withheld = (False, {"ai-train": False})
    assert answers == [withheld, withheld, (True, {})]


@pytest.mark.parametrize(
    ("robots", "pages"),
    [
        (
            f"User-agent: GPTBot\nDisallow: /\n{US}Allow: /blog/",
            ["/sitemap.xml", "/blog/1"],
        ),
        ("User-agent: GPTBot\nDisallow: /", []),
        (NO_TRAINING, []),
    ],
)
@crawls
async def test_a_sitemap_is_withheld_only_with_the_whole_site(serve, robots, pages):
    site = serve(robots, {TDMREP: reserving("/*.xml")})
    entries = "".join(
        f"<url><loc>{url}</loc></url>" for url in site.urls("/blog/1", "/a")
    )
    site.routes["/sitemap.xml"] = reply(
        f"<urlset>{entries}</urlset>", X_Robots_Tag="noai"
    )

    class Blog(RobotsSitemapSpider):
        name = "blog"
        start_urls = [site.url]

        def parse(self, response):
            pass

    await Crawl(spider=Blog, **TRAINING)
    assert [path for path in site.pages if path != TDMREP] == pages


@crawls
async def test_a_purpose_that_no_site_uses_gets_a_warning_with_those_they_do(caplog):
    await Crawl(ROBOTS_RFC_PURPOSES=["rag"])
    (warning,) = logged(caplog, "WARNING")
    for name in ("rag", "ai-train", "ai-input", "search"):
        assert repr(name) in warning
