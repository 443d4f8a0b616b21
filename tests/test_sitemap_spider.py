"""RobotsSitemapSpider on the sitemaps that sites really serve."""

import gzip
import json
import re

import pytest
from scrapy import Request
from scrapy.http import XmlResponse
from scrapy.utils.request import request_from_dict
from scrapy.utils.test import get_crawler

from scrapy_robots_rfc import RobotsSitemapSpider

from .support.crawling import AT_ONCE, NO_WAIT, ROOT, Crawl, crawls, logged, until
from .support.sites import PRIVATE, ROBOTS, hang_up, once, redirect, reply

USUAL = ["/sitemap.xml", "/sitemap_index.xml"]


class Maps(RobotsSitemapSpider):
    name = "maps"

    def parse(self, response):
        pass


def crawl(*sites, spider=Maps, **options):
    start_urls = [f"{site.url}/" for site in sites]
    return Crawl(spider=spider, start_urls=start_urls, **options)


def urlset(*locs):
    return f"<urlset>{''.join(f'<url><loc>{x}</loc></url>' for x in locs)}</urlset>"


def index(*locs):
    entries = "".join(f"<sitemap><loc>{loc}</loc></sitemap>" for loc in locs)
    return f"<sitemapindex>{entries}</sitemapindex>"


def naming(*sitemaps):
    return PRIVATE + "".join(f"Sitemap: {url}\n" for url in sitemaps)


def with_sitemaps(serve, routes):
    return serve(naming(*routes), routes)


def listed(site):
    """The pages that the site was asked for. Their paths all start with /p."""
    return sorted(path for path in site.pages if path.startswith("/p"))


def warnings(caplog):
    assert not [record for record in caplog.records if record.exc_info]
    return [line for line in logged(caplog, "WARNING") if "sitemap" in line]


def counts(done):
    prefix = "robots_rfc/sitemaps/"
    return {
        key.removeprefix(prefix): count
        for key, count in done.stats.items()
        if key.startswith(prefix)
    }


@crawls
async def test_text_and_feeds_give_their_pages_whatever_their_type(serve, caplog):
    site = serve(naming("/text", "/rss.png", "/atom.txt"))
    text = "\n".join(site.urls("/p1", "/private"))
    rss = f"<rss><channel><item><link>{site.url}/p2</link></item></channel></rss>"
    atom = gzip.compress(b'<feed><entry><link href="/p3"/></entry></feed>')
    site.routes |= {
        "/text": reply(text, Content_Type="text/xml"),
        "/rss.png": reply(rss, Content_Type="image/png"),
        "/atom.txt": reply(gzip.compress(atom), Content_Encoding="gzip"),
    }
    done = await crawl(site)
    assert (listed(site), warnings(caplog)) == (["/p1", "/p2", "/p3"], [])
    assert counts(done) == {"read": 3, "urls": 4}
    assert len(site.pages) == 6


@crawls
async def test_blemishes_cost_no_page(serve, caplog):
    bad = ["mailto:shop", "http://[bad", ""] * 20
    routes = {
        "/1": urlset("/p?x=1&y=2&copy=1", *bad, "p2"),
        "/2": f"<br />\n<b>Notice</b>: x<br />\n<?xml version='1.0'?>{urlset('/p3')}",
        "/3": reply(urlset("/pé").encode("latin-1")),
        "/4": urlset("/p4", "/p-cut")[:-23],
        "/blank": " \n",
        "/index": "<sitemapindex><sitemap>/5</sitemap></sitemapindex>",
    }
    site = with_sitemaps(serve, routes)
    site.routes["/5"] = urlset("/p5")
    done = await crawl(site)
    assert listed(site) == ["/p%C3%A9", "/p2", "/p3", "/p4", "/p5", "/p?x=1&y=2&copy=1"]
    assert sorted(line.replace(site.url, "") for line in warnings(caplog)) == [
        'The sitemap /1 has 60 entries without a valid URL, such as "mailto:shop".',
        "The sitemap /4 has 1 entry without a valid URL.",
        "The sitemap /4 is cut short, and was read up to there.",
        "The sitemap /blank is empty.",
    ]
    assert counts(done) == {"read": 6, "failed": 1, "urls": 6, "bad_entries": 61}


@pytest.mark.parametrize("usual", USUAL)
@crawls
async def test_if_the_lines_give_nothing_the_usual_paths_are_tried(
    serve, caplog, usual
):
    other = serve(404, {"/gone.xml": 404, "/empty.xml": urlset()})
    other.routes["/index.xml"] = index("/index.xml", "/gone.xml", "/page.html")
    dead = serve(hang_up)
    lines = [
        [],
        ["{{ base }}/sitemap.xml"],
        other.urls("/gone.xml"),
        other.urls("/gone.xml", "/empty.xml", "/index.xml"),
        dead.urls("/sitemap.xml"),
        ["/private.xml"],
        [ROBOTS],
    ]
    sites = [serve(naming(*each), {usual: urlset("/p")}) for each in lines]
    await crawl(*sites, DEPTH_LIMIT=1, **AT_ONCE)
    for site in sites:
        assert site.pages[-2:] == [usual, "/p"]
        assert "/private.xml" not in site.pages
    assert sites[0].pages == [*USUAL[: USUAL.index(usual) + 1], "/p"]
    assert sorted(other.pages) == sorted(set(other.pages))
    assert not [line for line in warnings(caplog) if sites[0].url + "/" in line]
    assert "Found no URL" not in caplog.text


@crawls
async def test_a_site_without_urls_gets_one_warning_with_what_was_tried(serve, caplog):
    site = serve(naming("/a.xml?key=s3cret", "/b"), {"/a.xml": 404, USUAL[1]: 403})
    site.routes["/b"] = urlset("a:b")
    done = await crawl(site, site, HTTPERROR_ALLOWED_CODES=[403])
    (line,) = warnings(caplog)
    start, _, tried = line.replace(site.url + "/", "/").partition(": ")
    assert start == f"Found no URL in the sitemaps of {site.url}"
    assert sorted(tried.split("; ")) == sorted(
        [
            "/a.xml?key=*** answers HTTP 404",
            '/b lists no URLs, and has 1 entry without a valid URL, such as "a:b"',
            "/sitemap.xml is an HTML page",
            "/sitemap_index.xml answers HTTP 403",
            "/ leads to no other site.",
        ]
    )
    assert counts(done) == {"failed": 4, "bad_entries": 1, "sites_without_urls": 1}


@crawls
async def test_a_dead_site_gets_its_warning_and_no_more_tries(serve, caplog):
    site = serve(hang_up)
    done = await crawl(site, **AT_ONCE)
    (line,) = [line for line in warnings(caplog) if line.startswith("Found no URL")]
    assert "/sitemap.xml cannot be fetched" in line
    assert (site.pages, counts(done)["failed"]) == ([], 1)


@crawls
async def test_many_bad_sitemaps_get_few_lines(serve, caplog):
    gone = [f"/{number}.xml" for number in range(25)]
    barren = serve(naming("/index"), {"/index": index(*gone)})
    site = serve(naming("/index"), {"/index": index(*gone, "/good")})
    site.routes["/good"] = urlset("/p")
    await crawl(site, barren)
    (summary,) = [line for line in warnings(caplog) if barren.url in line]
    assert "; 18 more gave nothing; " in summary
    assert len(warnings(caplog)) == 11
    assert caplog.text.count("of this site are only counted") == 1


@pytest.mark.parametrize("how", ["redirect", "refresh"])
@crawls
async def test_the_site_that_the_start_url_has_moved_to_is_searched(serve, caplog, how):
    new = serve(naming("/map"), {"/map": urlset("/p", "/")})
    old = serve(404, {"/": redirect("/en"), "/en": redirect(f"{new.url}/")})
    if how == "refresh":
        old.routes["/en"] = f'<meta http-equiv="refresh" content="0; url={new.url}/">'
    await crawl(old)
    assert old.pages == [*USUAL, "/", "/en"]
    assert (sorted(new.pages), warnings(caplog)) == (["/", "/map", "/p"], [])


@crawls
async def test_a_move_is_followed_only_where_it_may_be_and_not_for_ever(serve, caplog):
    outside = serve(404)
    leaving = serve(404, {"/": redirect(outside.url)})
    closed = serve("User-agent: *\nDisallow: /")
    one, two = serve(404), serve(404)
    one.routes["/"] = redirect(two.url)
    two.routes["/"] = redirect(one.url)
    domains = [site.host for site in (leaving, closed, one, two)]
    await crawl(leaving, closed, one, allowed_domains=domains)
    assert (outside.log, closed.pages) == ([], [])
    assert one.pages.count(USUAL[0]) == two.pages.count(USUAL[0]) == 1
    lines = [line for line in warnings(caplog) if line.startswith("Found no URL")]
    for site, end in [
        (leaving, "outside allowed_domains."),
        (closed, "Disallow: /."),
        (one, "redirects too often."),
    ]:
        (line,) = [line for line in lines if f"of {site.url}: " in line]
        assert line.endswith(end)


@crawls
async def test_a_sitemap_that_redirects_to_the_home_page_does_not_cost_that_page(serve):
    seen = []
    site = serve(naming("/old"), {"/old": redirect("/"), USUAL[0]: redirect("/")})
    site.routes[USUAL[1]] = urlset("/")
    await crawl(site, parse=lambda response: seen.append(response.url))
    assert seen == site.urls("/")


@crawls
async def test_a_sitemap_on_a_cdn_is_read_and_its_pages_are_filtered(serve, caplog):
    cdn = serve(PRIVATE)
    site = serve(naming(f"{cdn.url}/index"))
    staging = serve(404, {USUAL[0]: urlset(f"{cdn.url}/p")})
    cdn.routes["/index"] = index("/map", "/private.xml")
    cdn.routes["/map"] = urlset(f"{cdn.url}/p", f"{site.url}/p")
    await crawl(site, staging, allowed_domains=[site.host, staging.host])
    assert (cdn.paths, site.pages) == ([ROBOTS, "/index", "/map"], ["/p"])
    assert "lists only URLs outside allowed_domains" in caplog.text


@crawls
async def test_the_projects_logins_do_not_go_to_a_host_that_a_site_names(serve):
    cdn = serve(404, {"/map": urlset("/p")})
    other = serve(404, {"/map": urlset("/p")})
    site = serve(naming(f"{cdn.url}/map", "/moved"))
    site.routes["/moved"] = redirect(f"{other.url}/map")
    logins = {"Authorization": "Bearer a", "X-Api-Key": "b", "Cookie": "c=d"}

    class AsksTheCdn(Maps):
        def _parse_sitemap(self, response):
            yield from super()._parse_sitemap(response)
            yield Request(f"{cdn.url}/wanted", meta={"allow_offsite": True})

    await crawl(
        site,
        spider=AsksTheCdn,
        allowed_domains=[site.host],
        DEFAULT_REQUEST_HEADERS={**logins, "Accept-Language": "de"},
        COOKIES_ENABLED=False,
    )
    assert cdn.paths[0] == ROBOTS
    assert sorted(cdn.paths[1:]) == ["/map", "/wanted"]
    assert other.paths == [ROBOTS, "/map"]
    *for_sitemap, wanted = sorted(cdn.log, key=lambda hit: hit.path)
    for hit in [*for_sitemap, *other.log]:
        assert logins.keys().isdisjoint(hit.headers)
        assert hit.headers["Accept-Language"] == "de"
    for hit in [*site.log, wanted]:
        assert logins.items() <= hit.headers.items()


@pytest.mark.parametrize("has_crawler", [False, True])
def test_a_projects_test_can_hand_the_spider_a_response(has_crawler):
    spider = Maps.from_crawler(get_crawler(Maps)) if has_crawler else Maps()
    body = urlset("/p", "mailto:a").encode()
    requests = spider._parse_sitemap(XmlResponse("http://h/map.xml", body=body))
    assert [request.url for request in requests] == ["http://h/p"]


@crawls
async def test_what_scrapys_spider_can_be_told_to_read_is_read(serve):
    site = serve(404, {"/shop/robots.txt": naming("/map")})
    site.routes["/map"] = reply(urlset("/p"), status=404)
    await crawl(
        sitemap_urls=site.urls("/shop/robots.txt"), handle_httpstatus_list=[404]
    )
    assert listed(site) == ["/p"]


@crawls
async def test_sites_that_share_a_sitemap_share_its_download(serve, caplog):
    cdn = serve(404, {"/index": index("/map?a&b", "/map?b&a", "/index")})
    cdn.routes["/map"] = urlset("/p")
    early, also_early = (serve(naming(f"{cdn.url}/index")) for _ in range(2))
    late = serve(once(lambda: "/p" in cdn.pages, naming(f"{cdn.url}/index")))
    moved = serve(naming("/old"))
    moved.routes["/old"] = once(lambda: "/p" in cdn.pages, redirect(f"{cdn.url}/index"))
    done = await crawl(early, also_early, late, moved)
    assert cdn.pages == ["/index", "/map?a&b", "/p", "/index"]
    assert early.pages + also_early.pages + late.pages + moved.pages == ["/old"]
    assert (warnings(caplog), counts(done)) == ([], {"read": 2, "urls": 1})


@crawls
async def test_a_sitemap_past_50_mb_is_refused_however_it_is_packed(serve, caplog):
    bomb = gzip.compress(b" " * 2**20) * 1024
    routes = {
        "/file.gz": reply(bomb),
        "/encoded": reply(bomb, Content_Encoding="gzip"),
        "/plain": reply("", Content_Length=2**30),
        "/good": urlset("/p"),
    }
    site = with_sitemaps(serve, routes)
    await crawl(site)
    assert sorted(site.pages) == sorted([*routes, "/p"])
    assert sorted(warnings(caplog)) == [
        f"The sitemap {site.url}{path} is larger than 52,428,800 bytes."
        for path in ("/encoded", "/file.gz", "/plain")
    ]


def endless(width):
    def route(handler):
        reply(index(*(f"{handler.path}{n}" for n in range(width))))(handler)

    return route


@crawls
async def test_ten_indexes_may_lead_to_a_sitemap_and_no_more(serve, caplog):
    site = serve(naming("/0", "/endless?x"), {"/endless": endless(1)})
    site.routes |= {f"/{n}": index(f"/{n + 1}") for n in range(10)}
    site.routes["/10"] = urlset("/p")
    await crawl(site)
    assert (listed(site), len(site.pages)) == (["/p"], 11 + 11 + 1)
    (line,) = warnings(caplog)
    assert line.endswith("lists sitemaps that are behind more than 10 indexes.")


@crawls
async def test_a_tree_that_is_too_deep_is_not_followed_down_each_branch(serve):
    site = with_sitemaps(serve, {"/endless?x": endless(3), "/good": urlset("/p")})
    site.routes["/endless"] = endless(3)
    await crawl(site, CONCURRENT_REQUESTS=1)
    assert (listed(site), len(site.pages) < 1000) == (["/p"], True)


@crawls
async def test_a_tree_that_is_too_wide_ends(serve, caplog, monkeypatch):
    monkeypatch.setattr("scrapy_robots_rfc.spiders.nesting.MAX_NESTED", 10)
    site = serve(naming("/endless?x", "/good"), {"/endless": endless(5)})
    site.routes["/good"] = urlset("/p")
    await crawl(site)
    assert (listed(site), len(site.pages)) == (["/p"], 1 + 5 + 10 + 2)
    assert "is in a tree of indexes with more than 10 sitemaps" in caplog.text


@crawls
async def test_a_file_of_junk_is_given_up(serve, caplog, monkeypatch):
    monkeypatch.setattr("scrapy_robots_rfc.spiders.listing.MAX_BAD_ENTRIES", 3)
    site = with_sitemaps(serve, {"/map": urlset("/p1", *["a:b"] * 4, "/p2")})
    await crawl(site)
    assert listed(site) == ["/p1"]
    assert "was given up after 3 entries without a valid URL" in caplog.text


@crawls
async def test_rules_follow_filter_and_alternates_work_as_in_scrapy(serve, caplog):
    seen = []

    class Picky(Maps):
        sitemap_follow = [re.compile("wanted")]
        sitemap_alternate_links = True
        sitemap_rules = [
            ("/p/de", "german"),
            (re.compile("/p/"), lambda response: seen.append(response.url)),
        ]

        def sitemap_filter(self, entries):
            for entry in entries:
                if entry.get("lastmod", "2026") >= "2026":
                    yield entry | {"loc": entry["loc"].replace("@", "/p/")}

        def german(self, response):
            seen.append("german")

    site = serve(naming("/index"), {"/index": index("/wanted", "/other")})
    site.routes["/wanted"] = (
        '<urlset><url><loc>@en</loc><xhtml:link href="/p/de"/></url>'
        "<url><loc>/p/old</loc><lastmod>2020</lastmod></url>"
        "<url><loc>/about</loc></url></urlset>"
    )
    unfollowed = with_sitemaps(serve, {"/index": index("/other")})
    unmatched = with_sitemaps(serve, {"/map": urlset("/about")})
    await crawl(site, unfollowed, unmatched, spider=Picky)
    assert sorted(site.pages) == ["/index", "/p/de", "/p/en", "/wanted"]
    assert sorted(seen) == ["german", f"{site.url}/p/en"]
    assert (unfollowed.pages, unmatched.pages) == (["/index"], ["/map"])
    assert "Found no URL" not in caplog.text


@crawls
async def test_sitemap_urls_are_read_without_a_search(serve, caplog, tmp_path):
    site, other = serve(404, {"/own": urlset("/p1")}), serve(404, {"/gone": 404})
    (tmp_path / "map").write_text(f"{site.url}/p2")
    (tmp_path / "index").write_text(index((tmp_path / "map").as_uri()))
    named = [f"{site.url}/own", f"{other.url}/gone", (tmp_path / "index").as_uri(), "x"]
    await crawl(site, sitemap_urls=named)
    assert (listed(site), other.pages) == (["/p1", "/p2"], ["/gone"])
    assert warnings(caplog) == [
        "The sitemap x is not a valid URL.",
        f"The sitemap {other.url}/gone answers HTTP 404.",
    ]


@crawls
async def test_urls_that_only_scrapy_refuses_cost_no_other(serve, caplog):
    refused = "http://a]b@shop.example/"
    site = serve(naming("/index"), {"/index": index(refused, "/map")})
    site.routes["/map"] = urlset(refused, "/p")
    await Crawl(spider=Maps, start_urls=["http://[bad", site.url])
    assert listed(site) == ["/p"]
    assert len(warnings(caplog)) == 2


@crawls
async def test_after_an_outage_the_usual_path_is_still_a_fallback(serve):
    site = serve(503, {USUAL[0]: urlset("/p")})
    other = serve(404, {USUAL[0]: once(lambda: listed(site), urlset("/p"))})
    running = crawl(site, other, **NO_WAIT)
    await until(lambda: running.stats.get("scheduler/enqueued", 0) >= 2)
    site.routes[ROBOTS] = naming("/gone")
    await running
    assert site.pages == [USUAL[0], "/gone", USUAL[0], "/p"]


async def stopped_at(path, site, **options):
    """Stop a job while it downloads ``path``, so that what follows stays queued."""
    running = crawl(site, **options)
    route = site.routes[path]
    site.routes[path] = once(lambda: running.crawler.engine._slot.closing, route)
    await until(lambda: path in site.pages)
    await running.stop()


@crawls
async def test_a_resumed_job_asks_for_nothing_twice_and_does_not_warn(
    serve, caplog, tmp_path
):
    site = serve(naming("/index"), {"/index": index("/map"), "/map": urlset("/p")})
    await stopped_at("/index", site, JOBDIR=str(tmp_path))
    assert site.pages == ["/index"]
    for _ in range(2):
        await crawl(site, JOBDIR=str(tmp_path))
    assert (site.pages, warnings(caplog)) == (["/index", "/map", "/p"], [])


@pytest.mark.parametrize("stop", ["/index", "/gone", *USUAL])
@crawls
async def test_a_search_goes_on_wherever_its_job_was_stopped(
    serve, caplog, tmp_path, stop
):
    new = serve(404, {USUAL[0]: urlset("/p")})
    site = serve(naming("/index"), {"/index": index("/gone"), "/": redirect(new.url)})
    site.routes |= dict.fromkeys(["/gone", *USUAL], 404)
    await stopped_at(stop, site, JOBDIR=str(tmp_path))
    assert site.pages[-1] == stop
    await crawl(site, JOBDIR=str(tmp_path))
    assert (new.pages, "Found no URL" in caplog.text) == ([USUAL[0], "/p"], False)


class Resumed(Maps):
    """Makes its ``stored`` requests as the queues on disk and in Redis do."""

    async def start(self):
        for fields in self.stored:
            yield request_from_dict(fields, spider=self)
        async for request in super().start():
            yield request


def stored_in_outage(site):
    callbacks = {"callback": "_after_outage", "errback": "_after_outage"}
    return {"url": site.url + USUAL[0], "cb_kwargs": {"site": site.url}, **callbacks}


@pytest.mark.parametrize("has_start_urls", [False, True])
@crawls
async def test_requests_that_were_stored_without_a_mark_still_work(
    serve, caplog, has_start_urls
):
    site = serve(naming("/index"), {"/index": index("/map"), "/map": urlset("/p")})
    back = serve(naming("/map", USUAL[0]), {"/map": urlset("/p1")})
    back.routes[USUAL[0]] = urlset("/p2")
    without = serve(naming("/map"), {"/map": urlset("/p"), USUAL[0]: 404})
    stored = [{"url": f"{site.url}/index", "callback": "_parse_sitemap"}]
    stored += [stored_in_outage(back), stored_in_outage(without)]
    sites = [site, back, without] * has_start_urls
    await crawl(*sites, spider=Resumed, stored=stored)
    assert [listed(site), listed(back), listed(without)] == [
        ["/p"],
        ["/p1", "/p2"],
        ["/p"],
    ]
    assert warnings(caplog) == []


@crawls
async def test_a_site_that_is_back_without_sitemap_xml_is_searched_further(serve):
    site = serve(404, {USUAL[0]: 404, USUAL[1]: urlset("/p")})
    await crawl(spider=Resumed, stored=[stored_in_outage(site)])
    assert site.pages == [*USUAL, "/p"]


@crawls
async def test_the_stored_sample_of_the_mark_is_read(serve):
    new = serve(404, {USUAL[0]: urlset("/p")})
    site = serve(404, {"/products.xml": urlset("/p"), "/moved": redirect(new.url)})
    sample = (ROOT / "tests/fixtures/sitemap-requests-v1.json").read_text()
    stored = json.loads(sample.replace("http://shop.example", site.url))
    await crawl(spider=Resumed, stored=stored)
    assert listed(site) == ["/p", "/products.xml"]
    assert listed(new) == ["/p"]
