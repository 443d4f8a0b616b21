import gzip

import pytest
import scrapy
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule

from scrapy_robots_rfc import (
    Reason,
    RobotsAwareSpider,
    RobotsSitemapSpider,
    Sitemap,
    SpiderRobots,
    Verdict,
)

from .support.crawling import Crawl, crawls, until
from .support.sites import (
    PRIVATE,
    ROBOTS,
    hang,
    in_turn,
    links,
    once,
    redirect,
    reply,
    slowly,
)
from .support.spider import Follower


class Asker(RobotsAwareSpider):
    """Runs ``ask`` in start()."""

    name = "asker"
    answer = None

    async def start(self):
        try:
            self.answer = await self.ask(self.robots)
        except Exception as error:
            self.answer = error
        return
        yield


class Careful(RobotsAwareSpider, Follower):
    async def parse(self, response):
        for request in super().parse(response):
            verdict = await self.robots.check(request.url)
            self.verdicts.append(verdict)
            if verdict:
                yield request


async def answer_to(ask, **options):
    return (await Crawl(spider=Asker, ask=ask, **options)).spider.answer


@crawls
async def test_all_four_questions_share_one_fetch_and_count_no_block(serve):
    site = serve(
        f"{PRIVATE}Crawl-delay: 90\nContent-Signal: ai-train=no\nSitemap: /s.xml"
    )

    async def ask(robots):
        url = f"{site.url}/private"
        return [
            await question(url)
            for question in (
                robots.check,
                robots.sitemaps,
                robots.crawl_delay,
                robots.usage,
            )
        ]

    crawl = await Crawl(spider=Asker, ask=ask)
    verdict = Verdict(False, Reason.rule, 2, "Disallow: /private")
    assert crawl.spider.answer == [
        verdict,
        (Sitemap(f"{site.url}/s.xml", 5),),
        90,
        {"ai-train": False},
    ]
    assert site.paths == [ROBOTS]
    assert not [key for key in crawl.stats if "block" in key or "forbidden" in key]


@crawls
async def test_records_come_from_any_site_that_has_a_file(serve):
    sites = [
        serve(robots)
        for robots in (f"{PRIVATE}License: /a.xml", "license: /b.xml", 404, 503)
    ]

    async def ask(robots):
        return [await robots.records(site.url, "License") for site in sites]

    answer = await answer_to(
        ask, ROBOTS_RFC_EXEMPT_HOSTS=[sites[1].host], ROBOTS_RFC_HOLD_TIMEOUT=0
    )
    assert answer == [(("/a.xml", 3),), (("/b.xml", 1),), (), ()]


@crawls
async def test_many_callbacks_ask_at_once_and_share_the_middlewares_fetch(serve):
    other = serve(slowly(0.3, PRIVATE))
    site = serve(
        404,
        {
            f"/page/{n}": links(f"{other.url}/{n}", f"{other.url}/private")
            for n in range(10)
        },
    )
    crawl = await Crawl(site.numbered(10), Careful, verdicts=[])
    assert (other.fetches, sorted(other.pages)) == (1, [f"/{n}" for n in range(10)])
    assert (
        sum(map(bool, crawl.spider.verdicts)),
        len(crawl.spider.verdicts),
        crawl.errors,
    ) == (10, 20, [])


@crawls
async def test_check_says_what_the_middleware_would_decide(serve):
    sites = [
        serve(route)
        for route in (
            404,
            403,
            503,
            in_turn(503, ""),
            "User-agent: *\nCrawl-delay: 999",
            PRIVATE,
        )
    ]

    async def ask(robots):
        urls = [*(f"{site.url}/private" for site in sites), "mailto:a@example.com"]
        return [
            (verdict.allowed, verdict.reason)
            for verdict in [await robots.check(url) for url in urls]
        ]

    settings = {
        "DENY_STATUSES": [403],
        "HOLD_TIMEOUT": 0.2,
        "EXEMPT_HOSTS": [sites[-1].host],
    }
    assert await answer_to(
        ask, **{f"ROBOTS_RFC_{name}": value for name, value in settings.items()}
    ) == [
        (True, "unavailable"),
        (False, "status"),
        (False, "unreachable"),
        (True, "no_rule"),
        (False, "crawl_delay"),
        (True, "exempt"),
        (True, "exempt"),
    ]


@crawls
async def test_a_request_is_judged_under_its_own_name(serve):
    site = serve("User-agent: Other\nDisallow: /")
    assert not await answer_to(
        lambda robots: robots.check(
            scrapy.Request(site.url, headers={"User-Agent": "Other"})
        )
    )


@pytest.mark.parametrize(
    "off", [{"DOWNLOADER_MIDDLEWARES": {}}, {"ROBOTSTXT_OBEY": False}]
)
@crawls
async def test_without_the_middleware_asking_says_how_to_enable_it(serve, off):
    site = serve()
    error = await answer_to(lambda robots: robots.check(site.url), **off)
    assert isinstance(error, RuntimeError)
    assert '"scrapy_robots_rfc.RobotsMiddleware": 100 to DOWNLOADER_MIDDLEWARES' in str(
        error
    )


@crawls
async def test_a_question_does_not_hold_up_a_stop_and_gets_no_permission(serve):
    stuck = serve(hang)
    crawl = Crawl(
        [serve(404, {"/": links(stuck.url)}).url],
        Careful,
        verdicts=[],
        ROBOTS_RFC_TIMEOUT=3600,
    )
    await until(lambda: stuck.log)
    await crawl.stop()
    assert crawl.spider.verdicts == [Verdict(False, Reason.unreachable)]


@crawls
async def test_after_the_crawl_a_question_asks_no_site(serve):
    site = serve()
    robots = (await Crawl(spider=Careful)).spider.robots
    assert isinstance(robots, SpiderRobots)
    assert (
        (await robots.check(site.url)).reason,
        await robots.crawl_delay(site.url),
    ) == ("unreachable", None)
    assert site.log == []


@crawls
async def test_it_mixes_in_beside_crawl_spider_and_with_jobdir(serve, tmp_path):
    site = serve(PRIVATE, {"/": links("/a")})

    class Mixed(RobotsAwareSpider, CrawlSpider):
        name = "mixed"
        rules = [Rule(LinkExtractor(), "found")]

        async def found(self, response):
            self.verdict = await self.robots.check(response.urljoin("/private"))

    crawl = await Crawl(spider=Mixed, start_urls=[site.url], JOBDIR=str(tmp_path))
    assert (
        crawl.spider.verdict.line_number,
        crawl.stats["scheduler/enqueued/disk"],
    ) == (2, 2)


class Maps(RobotsSitemapSpider):
    name = "maps"
    sitemap_follow = ["wanted"]
    sitemap_rules = [("/product", "parse"), ("/private", "parse")]

    def parse(self, response):
        pass


def sitemap(*urls, kind="urlset"):
    tag = "url" if kind == "urlset" else "sitemap"
    return (
        f"<{kind}>"
        + "".join(f"<{tag}><loc>{url}</loc></{tag}>" for url in urls)
        + f"</{kind}>"
    )


@crawls
async def test_sitemaps_are_found_however_their_lines_are_written(serve, tmp_path):
    site = serve(redirect("/moved/rules"))
    local = tmp_path / "local.xml"
    lines = (
        f"\ufeffSitemap: {site.url}/1.xml\n"
        "Sitemap : 2.xml # relative\n"
        "Sitemap: /index.xml\n"
        f"Sitemap: {local.as_uri()}\n"
        "Sitemap: http://[bad\n"
    )
    local.write_text(sitemap(f"{site.url}/product/local"))
    site.routes |= {
        "/moved/rules": lines + PRIVATE,
        "/1.xml": sitemap(*site.urls("/product/1", "/about", "/private")),
        "/moved/2.xml": sitemap(f"{site.url}/product/2"),
        "/index.xml": sitemap(
            *site.urls("/wanted.xml.gz", "/other.xml"), kind="sitemapindex"
        ),
        "/wanted.xml.gz": reply(
            gzip.compress(sitemap(f"{site.url}/product/3").encode())
        ),
    }
    await Crawl(
        spider=Maps, start_urls=site.urls("/", "/shop"), sitemap_urls=site.urls(ROBOTS)
    )
    maps = ["/moved/rules", "/1.xml", "/moved/2.xml", "/index.xml", "/wanted.xml.gz"]
    assert sorted(site.paths) == sorted(
        [ROBOTS, *maps, "/product/1", "/product/2", "/product/3"]
    )


@crawls
async def test_without_sitemap_lines_it_tries_sitemap_xml_and_no_site_waits_for_another(
    serve, caplog
):
    site = serve(404)
    site.routes |= {
        "/sitemap.xml": sitemap(f"{site.url}/product/1"),
        "/own.xml": sitemap(f"{site.url}/product/2"),
    }
    late = serve(once(lambda: len(site.pages) == 4, 404))
    await Crawl(
        spider=Maps,
        start_urls=[late.url, "example.com", site.url],
        sitemap_urls=site.urls("/own.xml"),
    )
    assert sorted(site.pages) == [
        "/own.xml",
        "/product/1",
        "/product/2",
        "/sitemap.xml",
    ]
    assert site.log[-1].time < late.log[-1].time
    assert "Skipping the site example.com" in caplog.text


@crawls
async def test_a_sitemap_on_a_host_that_no_name_server_could_hold_is_left_out(
    serve, monkeypatch
):
    monkeypatch.setattr("encodings.punycode.punycode_encode", lambda text: 1 / 0)
    host = "".join(map(chr, range(0x4E00, 0x4E00 + 5000)))
    site = serve(f"Sitemap: http://{host}/s.xml\nSitemap: //{host}\nSitemap: /s.xml")
    assert await answer_to(lambda robots: robots.sitemaps(site.url)) == (
        Sitemap(f"{site.url}/s.xml", 3),
    )


@crawls
async def test_the_sitemap_spider_asks_the_host_that_scrapy_would_connect_to(
    serve, names
):
    site = serve(404, {"/sitemap.xml": sitemap()})
    url = f"http://straße.example:{site.port}"
    await Crawl(spider=Maps, start_urls=[url])
    assert {hit.headers["Host"] for hit in site.log} == {
        scrapy.Request(url).url.split("/")[2]
    }
    assert site.paths[:2] == [ROBOTS, "/sitemap.xml"]


@pytest.mark.parametrize("usual", [404, "/other", "/named"])
@crawls
async def test_a_sitemap_spider_reads_the_sitemap_lines_of_a_site_that_is_back_late(
    serve, usual
):
    def urlset(path):
        return f"<urlset><url><loc>{site.url}{path}</loc></url></urlset>"

    named = "/sitemap.xml" if usual == "/named" else "/named.xml"
    site = serve(in_turn(503, 503, f"Sitemap: {named}"))
    site.routes |= {
        "/sitemap.xml": usual if usual == 404 else urlset(usual),
        named: urlset("/named"),
    }
    other = serve(404, {"/sitemap.xml": once(lambda: "/named" in site.pages, 404)})
    options = {
        "name": "maps",
        "start_urls": [site.url, other.url],
        "parse": lambda response: None,
    }
    await Crawl(spider=RobotsSitemapSpider, ROBOTS_RFC_HOLD_TIMEOUT=0, **options)
    assert [path for path in site.pages if not path.endswith(".xml")] == ["/named"]


@crawls
async def test_a_question_waits_for_as_long_as_retry_after_says(serve):
    site = serve(in_turn(reply(status=503, Retry_After=2), PRIVATE))
    crawl = await Crawl(spider=Asker, ask=lambda robots: robots.check(f"{site.url}/a"))
    assert (crawl.spider.answer.allowed, site.paths) == (True, [ROBOTS] * 2)
    assert site.log[1].time - site.log[0].time >= 2
