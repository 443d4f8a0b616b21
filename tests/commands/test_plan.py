"""``scrapy robots plan``, and the option --spider."""

import gzip
import json
import signal
from pathlib import Path

import pytest

from ..support import processes
from ..support.crawling import OURS, Crawl, crawls
from ..support.sites import (
    PRIVATE,
    ROBOTS,
    TDMREP,
    delayed,
    depending,
    hang_up,
    redirect,
    reply,
    reserving,
    smallest_gap,
)

CLOSED = "User-agent: *\nDisallow: /\n"
BOMB = b" " * 100_000
FIELDS = ["origin", "robots", "allowed", "blocked", "delay", "seconds"]


def rows(done):
    records = [json.loads(line) for line in done.stdout.splitlines()]
    assert all(list(record) == FIELDS for record in records)
    return [tuple(record.values()) for record in records]


def sitemap(urls, root="urlset", tag="url"):
    entries = "".join(f"<{tag}><loc>{url}</loc></{tag}>" for url in urls)
    return f"<{root}>{entries}</{root}>"


def index(urls):
    return sitemap(urls, "sitemapindex", "sitemap")


@pytest.fixture
def mixed(serve, tmp_path):
    """Eight kinds of site, and a file with their URLs."""
    files = [404, delayed(2), delayed(100), CLOSED, delayed(900), 503, 403, "<html>"]
    sites = [serve(robots) for robots in files]
    urls = []
    for number, site in enumerate(sites):
        urls += site.numbered(100) + site.numbered(number, "/private")
    (tmp_path / "urls.txt").write_text("\n".join(urls))
    return sites


def test_json_has_a_row_for_each_site_and_no_page_is_fetched(project, mixed):
    absent, quick, slow, closed, skipped, down, refusing, html = mixed
    done = project()("plan", "--json", "urls.txt")
    assert rows(done) == [
        (down.url, "unreachable", 0, 105, None, 0),
        (skipped.url, "read", 0, 104, 900, 0),
        (closed.url, "read", 0, 103, None, 0),
        (slow.url, "read", 100, 2, 100, 10_000),
        (quick.url, "read", 100, 1, 2, 200),
        (absent.url, "absent", 100, 0, None, 0),
        (refusing.url, "refused", 106, 0, None, 0),
        (html.url, "html", 107, 0, None, 0),
    ]
    assert (done.returncode, [site.paths for site in mixed]) == (2, [[ROBOTS]] * 8)


def test_the_table_ends_with_the_time_and_the_lines_that_block_most(project, mixed):
    _, _, slow, closed, skipped, down, refusing, _ = mixed
    lines = project()("plan", "urls.txt").stdout.splitlines()
    table = {line.split()[0]: " ".join(line.split()[1:]) for line in lines[1:9]}
    assert list(table)[:4] == [down.url, skipped.url, closed.url, slow.url]
    assert table[skipped.url] == "read 0 104 900 s - skipped for its delay"
    assert table[slow.url] == "read 100 2 100 s 2 h 46 min"
    assert table[refusing.url].endswith("robots.txt was refused (HTTP 403)")
    assert lines[10:17] == [
        "Allowed for TestBot: 513 of 828 URLs on 8 sites.",
        "Sites that allow none of their URLs: 2.",
        "Sites that are unreachable: 1. "
        "A crawl waits for such a site, and may then take longer.",
        "",
        "The crawl takes at least 2 h 46 min, because of:",
        f"  {slow.host}: 100 URLs at a Crawl-delay of 100 s, 2 h 46 min",
        "",
    ]
    assert lines[18] == f"  103  {closed.url}  line 2: Disallow: /"


@crawls
async def test_a_crawl_fetches_what_was_planned_and_takes_no_less(project, serve):
    first = serve(delayed(0.1) + "User-agent: CCBot\nDisallow: /a")
    first.routes[TDMREP] = reserving("/b")
    second = serve(404, {TDMREP: 404}, host=first.host)
    urls = first.urls("/a", "/b", "/private", "/c", "/c#top") + second.numbered(4)
    training = {"ROBOTS_RFC_PURPOSES": ["ai-train"]}
    done = project(**training)("plan", *urls)
    assert "5 of 8 URLs on 2 sites. Purposes checked: ai-train." in done.stdout
    assert "takes at least 0.5 s" in done.stdout
    assert (done.returncode, "1 repeated URL" in done.stderr) == (0, True)

    first.log.clear()
    second.log.clear()
    crawl = await Crawl(urls, **training)
    times = [hit.time for hit in first.log + second.log]
    assert (len(crawl.fetched), max(times) - min(times) >= 0.5) == (5, True)


@pytest.mark.parametrize(
    ("settings", "delay", "seconds"),
    [
        ({"DOWNLOAD_DELAY": 7}, 5, 21),
        ({"DOWNLOAD_DELAY": 1, "DOWNLOAD_SLOTS": {"127.0.0.1": {"delay": 8}}}, 5, 24),
        ({"ROBOTS_RFC_MAX_CRAWL_DELAY": 2}, 2, 6),
        ({"ROBOTS_RFC_CRAWL_DELAY": False}, None, 0),
        ({"ROBOTS_RFC_OWN_RULES": {"*": "Crawl-delay: 9"}}, 9, 27),
        ({"ROBOTS_RFC_EXEMPT_HOSTS": ["127.0.0.1"]}, None, 0),
    ],
)
def test_the_time_follows_the_projects_settings(
    project, serve, settings, delay, seconds
):
    site = serve(delayed(5))
    (row,) = rows(project(**settings)("plan", "--json", *site.numbered(3)))
    assert row[2:] == (3, 0, delay, seconds)


def test_it_reads_a_table_or_standard_input_and_names_a_bad_row(
    project, serve, tmp_path
):
    site, robots = serve(PRIVATE), project()
    table = f"title;link\nA;{site.url}/a\nB;nonsense\nC;{site.url}/private\n"
    (tmp_path / "t.csv").write_text(table, "utf-16")
    from_file = robots("plan", "--json", "--column", "link", "t.csv")
    piped = robots("plan", "--json", "--column", "2", "-", stdin=table.encode())
    assert rows(from_file) == rows(piped) == [(site.url, "read", 1, 1, None, 0)]
    assert from_file.returncode == 2
    assert "t.csv: line 3: cannot check nonsense" in from_file.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.txt"], "there is no such file"),
        (["-"], "there are no URLs"),
        (["."], ".: cannot read the file: Is a directory"),
        (["--spider", "shpo"], "there is no spider 'shpo', but there is: shop"),
        (["--spider", "shop"], "Does it need -a?"),
        (["--spider", "shop", "-a", "url"], "-a takes NAME=VALUE"),
        (["--spider", "shop", "-a", "url=x"], "the start of 'shop' failed: ValueError"),
        (["--spider", "shared"], "takes its start URLs out of Redis"),
        (["--spider", "shop", "-a", "url=me:secret@x"], "url: me:***@x"),
        (["-a", "x=1", "-"], "-a is for the arguments of a --spider"),
        (["--agent", "A", "--agent", "B", "-"], "plan takes one --agent"),
        (["--only", "allowed", "-"], "plan takes no --only"),
    ],
)
def test_bad_input_gets_a_message(project, arguments, message):
    spiders = """
from scrapy_redis.spiders import RedisSpider
class Shop(scrapy.Spider):
    name = "shop"
    def __init__(self, url):
        self.start_urls = [url]
class Shared(RedisSpider):
    name = "shared"
"""
    done = project(spiders, REDIS_URL="redis://127.0.0.1:1")("plan", *arguments)
    assert (done.returncode, done.stdout, message in done.stderr) == (2, "", True), (
        done.stderr
    )
    assert "Traceback" not in done.stderr


def test_a_spider_gives_its_requests_and_settings_and_leaves_no_trace(
    project, serve, tmp_path
):
    site = serve(delayed(1) + "User-agent: Shop\nDisallow: /cart\nCrawl-delay: 3")
    offsite = serve()
    spiders = f"""
class Shop(scrapy.Spider):
    name = "shop"
    allowed_domains = ["{site.host}"]
    custom_settings = {{"USER_AGENT": "Shop/1", "FEEDS": {{"items.jsonl": {{}}}}}}
    custom_settings["FEED_URI"] = "old.jsonl"

    @classmethod
    def from_crawler(cls, crawler, **arguments):
        spider = super().from_crawler(crawler, **arguments)
        crawler.settings["FEEDS"]["more.jsonl"] = {{"format": "jsonl"}}
        crawler.settings.set("ROBOTS_RFC_OWN_RULES", {{"*": "Disallow: /x"}}, "spider")
        return spider

    async def start(self):
        print("starting")
        yield {{"an": "item"}}
        yield scrapy.Request("data:,")
        yield scrapy.Request("{offsite.url}")
        self.crawler.engine.crawl(scrapy.Request("{site.url}/by-itself"))
        for path in ("/private", "/cart", "/x", "/private"):
            yield scrapy.Request(self.base + path)
        for body in "12":
            yield scrapy.Request(self.base + "/api", method="POST", body=body)
        yield scrapy.Request(self.base + "/cart?1", headers={{"User-Agent": "Other"}})
        yield scrapy.Request(self.base + "/cart?2", meta={{"dont_obey_robotstxt": 1}})

    def closed(self, reason):
        open("results.csv", "w").close()
"""
    robots, options = project(spiders), ["--spider", "shop", "-a", f"base={site.url}"]
    done = robots("plan", "--json", *options)
    assert rows(done) == [(site.url, "read", 5, 2, 3, 12)]
    assert "1 URL outside the spider's allowed_domains" in done.stderr
    assert "RobotsMiddleware" not in done.stderr
    assert (site.paths, offsite.log) == ([ROBOTS], [])
    assert site.log[0].headers["User-Agent"] == "Shop/1"
    assert not [*tmp_path.glob("*.jsonl"), *tmp_path.glob("*.csv")]

    checked = robots("check", "--only", "blocked", *options)
    assert checked.stdout.splitlines() == site.urls("/cart", "/x")
    (tmp_path / "robots.txt").write_text("User-agent: Shop\nDisallow: /private")
    offline = robots("check", "--only", "blocked", "--file", "robots.txt", *options)
    assert set(offline.stdout.splitlines()) == set(site.urls("/private", "/x"))
    assert robots("check", *options, f"{site.url}/cart").returncode == 1


def test_a_start_that_downloads_a_page_is_refused_but_may_ask_robots_txt(
    project, serve
):
    site = serve(PRIVATE)
    spiders = f"""
from scrapy_robots_rfc import RobotsAwareSpider
class Shop(RobotsAwareSpider):
    name = "shop"
    async def start(self):
        assert await self.robots.check("{site.url}/")
        await self.crawler.engine.download_async(scrapy.Request("{site.url}/"))
        yield
"""
    done = project(spiders)("plan", "--spider", "shop")
    assert (done.returncode, site.paths) == (2, [ROBOTS])
    assert "this command fetches no page" in done.stderr


@pytest.mark.parametrize(
    ("action", "custom", "message"),
    [
        ("plan", {"DOWNLOADER_MIDDLEWARES": {}}, "leave RobotsMiddleware out"),
        ("check", {"DOWNLOADER_MIDDLEWARES": {}}, "leave RobotsMiddleware out"),
        ("plan", {"DOWNLOADER_MIDDLEWARES": dict.fromkeys(OURS)}, "in place of None"),
        ("plan", {"DOWNLOADER_MIDDLEWARES": {"spiders.Own": 1}}, "Own is not asked"),
        ("plan", {"SPIDER_MIDDLEWARES": {"spiders.Start": 1}}, "Start is not run"),
        ("plan", {"ROBOTSTXT_OBEY": False}, "turn RobotsMiddleware off"),
        ("plan", {"ROBOTS_RFC_DRY_RUN": True}, "make a dry run"),
    ],
)
def test_it_says_if_the_spider_would_not_obey(project, serve, action, custom, message):
    site = serve(CLOSED)
    spiders = f"""
class Shop(scrapy.Spider):
    name = "shop"
    start_urls = ["{site.url}/"]

    @classmethod
    def from_crawler(cls, crawler):
        crawler.settings.setdict({custom}, "spider")
        return super().from_crawler(crawler)

from scrapy_robots_rfc import RobotsMiddleware
class Own(RobotsMiddleware):
    async def process_request(self, request):
        await super().process_request(request)
class Start:
    process_start = None
"""
    robots = project(spiders, ADDONS={}, DOWNLOADER_MIDDLEWARES=OURS)
    done = robots(action, "--spider", "shop")
    assert (message in done.stderr, "Disallow: /" in done.stdout) == (True, True)


@pytest.mark.parametrize("action", ["plan", "check"])
def test_it_says_if_the_project_would_not_obey(project, serve, action):
    url = serve().url
    assert "settings of" not in project()(action, url).stderr
    done = project(ADDONS={})(action, url)
    assert "this project leave RobotsMiddleware out" in done.stderr


def test_a_plan_of_sitemaps_alone_mentions_the_option(project, serve):
    site, robots = serve(), project()
    assert "add --sitemaps" in robots("plan", f"{site.url}/sitemap.xml").stderr
    assert robots("plan", *site.urls("/sitemap.xml", "/a")).stderr == ""


def test_sitemaps_are_fetched_politely_and_their_pages_only_counted(project, serve):
    site, fallback, without = serve(), serve(404), serve(404, {"/sitemap.xml": 404})
    maps = site.urls("/a.xml", "/b.xml.gz", "/private.xml", "/index.xml", "/blank.xml")
    pages = site.numbered(5) + site.numbered(2, "/private")
    site.routes |= {
        ROBOTS: f"{delayed(0.1)}Sitemap: {site.url}/moved.xml",
        "/moved.xml": redirect("/index.xml"),
        "/index.xml": index(maps),
        "/a.xml": sitemap(pages[:4]),
        "/b.xml.gz": reply(
            gzip.compress(sitemap(pages[3:]).encode()), Content_Type="application/gzip"
        ),
        "/blank.xml": "<urlset/>",
    }
    fallback.routes["/sitemap.xml"] = sitemap(fallback.numbered(3))
    done = project()(
        "plan", "--json", "--sitemaps", site.url, fallback.url, without.url
    )
    assert rows(done) == [
        (site.url, "read", 5, 2, 0.1, 0.5),
        (fallback.url, "absent", 3, 0, None, 0),
        (without.url, "absent", 0, 0, None, 0),
    ]
    assert all(path.endswith((".xml", ".gz")) for path in site.pages + fallback.pages)
    assert ("/private.xml" in site.paths, smallest_gap(site) >= 0.1) == (False, True)
    for cause in ("line 2: Disallow: /private", "HTTP 404", "lists no URLs"):
        assert cause in done.stderr
    assert done.returncode == 0


def test_a_sitemap_that_fails_or_never_ends_costs_no_other(project, serve):
    site, down = serve(), serve(503)

    def endless(handler):
        reply(index([f"{site.url}{handler.path}x"]), Content_Type="text/xml")(handler)

    maps = site.urls("/broken.xml", "/cut.xml", "/endless?x", "/good.xml")
    site.routes |= {
        ROBOTS: "".join(f"Sitemap: {url}\n" for url in maps),
        "/broken.xml": 500,
        "/cut.xml": hang_up,
        "/endless": endless,
        "/good.xml": sitemap(site.numbered(2)),
    }
    done = project(RETRY_ENABLED=False)(
        "plan", "--json", "--sitemaps", site.url, down.url
    )
    assert rows(done) == [
        (down.url, "unreachable", 0, 0, None, 0),
        (site.url, "read", 2, 0, None, 0),
    ]
    assert (done.returncode, down.pages) == (2, [])
    for cause in (
        "HTTP 500",
        "/cut.xml cannot be fetched",
        "behind more than 10 indexes",
    ):
        assert cause in done.stderr


@pytest.mark.parametrize("by_spider", [False, True])
def test_sitemaps_are_found_and_limited_as_in_a_crawl(project, serve, by_spider):
    shared, new, barren = serve(404), serve(404), serve(404)
    lines = f"Sitemap: {shared.url}/gone.xml\nSitemap: /bomb"
    old = serve(lines, {"/": redirect(new.url), "/bomb": reply(gzip.compress(BOMB))})
    guessed = serve(f"Sitemap: {shared.url}/gone.xml")
    shared.routes["/gone.xml"] = 404
    new.routes["/sitemap.xml"] = "\n".join(new.numbered(3))
    guessed.routes["/sitemap_index.xml"] = index(["/feed"])
    guessed.routes["/feed"] = "<rss><item><link>/a?b&c</link></item></rss>"
    urls = [old.url, guessed.url, barren.url]
    spiders = f"""
from scrapy_robots_rfc import RobotsSitemapSpider
class Shop(RobotsSitemapSpider):
    name = "shop"
    start_urls = {urls}
"""
    arguments = ["--spider", "shop"] if by_spider else urls
    robots = project(spiders, DOWNLOAD_MAXSIZE=len(BOMB) - 1)
    done = robots("plan", "--json", "--sitemaps", *arguments)
    allowed = {row[0]: row[2] for row in rows(done) if row[2]}
    assert (done.returncode, allowed) == (0, {new.url: 3, guessed.url: 1})
    assert (shared.pages, new.pages) == (["/gone.xml"], ["/sitemap.xml"])
    assert "/bomb is larger than 99,999 bytes" in done.stderr
    assert done.stderr.count("found no URL in the sitemaps of") == 1
    assert f"found no URL in the sitemaps of {barren.url}: " in done.stderr


def test_a_filter_that_fails_on_one_sitemap_costs_no_other(project, serve):
    site = serve("Sitemap: /a.xml\nSitemap: /b.xml")
    site.routes["/a.xml"] = sitemap(["/a"])
    site.routes["/b.xml"] = "<urlset><url><loc>/b</loc><lastmod/></url></urlset>"
    spiders = f"""
class Shop(scrapy.spiders.SitemapSpider):
    name = "shop"
    sitemap_urls = ["{site.url}/robots.txt"]
    def sitemap_filter(self, entries):
        return (entry for entry in entries if entry["lastmod"] < "2")
"""
    done = project(spiders)("plan", "--json", "--spider", "shop", "--sitemaps")
    assert (done.returncode, rows(done)) == (2, [(site.url, "read", 1, 0, None, 0)])
    assert "/a.xml cannot be read to its end: KeyError('lastmod')" in done.stderr


def test_a_sitemap_spiders_own_rules_choose_the_pages(project, serve):
    site = serve(PRIVATE)
    pages = site.numbered(2) + site.numbered(3, "/blog") + site.urls("/private/page")
    as_shop = lambda headers: headers["User-Agent"] == "Shop"  # noqa: E731
    site.routes["/map.xml"] = depending(as_shop, sitemap(pages), 403)
    spiders = f"""
class Shop(scrapy.spiders.SitemapSpider):
    name = "shop"
    sitemap_urls = ["{site.url}/map.xml"]
    sitemap_rules = [("/page", "parse")]
    custom_settings = {{"USER_AGENT": "Shop"}}
"""
    robots = project(spiders)
    done = robots("plan", "--json", "--spider", "shop", "--sitemaps")
    assert (rows(done), site.pages) == (
        [(site.url, "read", 2, 1, None, 0)],
        ["/map.xml"],
    )
    assert "add --sitemaps" in robots("plan", "--spider", "shop").stderr


@pytest.mark.parametrize(
    ("robots", "row"),
    [
        ("User-agent: Other\nDisallow: /page/0", "read 1 1 - -"),
        (403, "refused 2 0 - - robots.txt was refused (HTTP 403)"),
    ],
)
def test_sitemaps_and_their_pages_go_by_the_start_requests_name_and_proxy(
    project, serve, robots, row
):
    site, closed = serve(), serve(CLOSED)
    proxy = serve(robots)
    proxy.routes["/sitemap.xml"] = sitemap(site.numbered(2))
    spiders = f"""
class Shop(scrapy.Spider):
    name = "shop"
    async def start(self):
        meta, headers = {{"proxy": "{proxy.url}"}}, {{"User-Agent": "Other"}}
        yield scrapy.Request("{site.url}", meta=meta, headers=headers)
        yield scrapy.Request("{closed.url}")
"""
    lines = project(spiders)(
        "plan", "--sitemaps", "--spider", "shop"
    ).stdout.splitlines()
    assert [" ".join(line.split()) for line in lines[1:3]] == [
        f"{closed.url} read 0 0 - - none allowed",
        f"{site.url} {row}",
    ]
    assert (site.log, {hit.headers["User-Agent"] for hit in proxy.log}) == (
        [],
        {"Other"},
    )


def test_a_sitemap_can_be_given_by_its_url(project, serve):
    site = serve(404)
    site.routes["/news.xml"] = sitemap(site.urls("/a", "/b"))
    site.routes["/sitemap.txt"] = f"{site.url}/c"
    urls = site.urls("/news.xml", "/sitemap.txt")
    done = project()("plan", "--json", "--sitemaps", *urls)
    assert (rows(done), site.pages) == (
        [(site.url, "absent", 3, 0, None, 0)],
        ["/news.xml", "/sitemap.txt"],
    )


def test_a_query_in_another_order_is_a_repeat(project, serve):
    site = serve(404)
    done = project()("plan", "--json", *site.urls("/?a=1&b=2", "/?b=2&a=1", "/?a=1"))
    assert rows(done) == [(site.url, "absent", 2, 0, None, 0)]


def test_a_stop_ends_the_wait_for_a_sitemap(project, serve, tmp_path):
    project()
    site, log = serve(delayed(200)), tmp_path / "log"
    with log.open("w") as file:
        arguments = ["robots", "plan", "--sitemaps", "-L", "INFO", site.url]
        process = processes.start("scrapy", *arguments, cwd=tmp_path, stderr=file)
    processes.block_until(lambda: "slowly" in log.read_text(), process)
    process.send_signal(signal.SIGINT)
    assert (process.wait(processes.PATIENCE), site.pages) == (2, [])
    assert "scrapy robots: stopped after 0 URLs" in log.read_text()


def test_a_name_that_a_later_middleware_sets_counts_as_in_a_crawl(project, serve):
    site = serve(PRIVATE + "User-agent: Other\nDisallow: /x", {TDMREP: "[{"})
    middleware = """
class Renames:
    def process_request(self, request):
        request.headers["User-Agent"] = "Other/1"
"""
    robots = project(
        middleware,
        DOWNLOADER_MIDDLEWARES={"spiders.Renames": 400},
        ROBOTS_RFC_PURPOSES=["ai-train"],
    )
    done = robots("check", "--only", "allowed", *site.urls("/private", "/x", "/a"))
    assert done.stdout.splitlines() == site.urls("/a")
    assert f"{TDMREP} is not JSON, so it reserves nothing" in done.stderr


def test_a_full_disk_gets_a_message(project, serve, tmp_path):
    project()
    with Path("/dev/full").open("w") as full, (tmp_path / "log").open("w") as log:
        arguments = ["robots", "plan", serve().url]
        process = processes.start(
            "scrapy", *arguments, cwd=tmp_path, stdout=full, stderr=log
        )
    assert process.wait(processes.PATIENCE) == 2
    assert (tmp_path / "log").read_text().startswith("scrapy robots: cannot write")
