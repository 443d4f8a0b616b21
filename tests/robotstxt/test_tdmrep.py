"""How /.well-known/tdmrep.json is fetched, read and kept, for the purpose ai-train."""

import json

import pytest

from scrapy_robots_rfc.protocol.access import Answer
from scrapy_robots_rfc.protocol.tdmrep import MAX_BYTES, Malformed, read_tdmrep
from scrapy_robots_rfc.robotstxt import tdmrep_fetching

from ..support.crawling import Crawl, crawls, logged, until
from ..support.middlewares import Gateway, beside, gateway_route
from ..support.sites import (
    PRIVATE,
    ROBOTS,
    TDMREP,
    delayed,
    depending,
    hang,
    hang_up,
    in_turn,
    links,
    redirect,
    reply,
    reserving,
    smallest_gap,
)
from ..support.spider import Follower

TRAINING = {"ROBOTS_RFC_PURPOSES": ["ai-train"]}
NEWS = reserving("/news/")
LOGIN = {"Authorization": "Basic c2VjcmV0"}


@pytest.fixture(autouse=True)
def quick_retry(monkeypatch):
    monkeypatch.setattr(tdmrep_fetching, "RETRY_PAUSE", 0.05)


def entry(location, reservation):
    return {"location": location, "tdm-reservation": reservation}


def has_login(headers):
    return "Authorization" in headers


def reserves(body, path):
    return read_tdmrep(Answer(TDMREP, 200, body)).refusal(path) is not None


def counts(crawl):
    return {
        key.rpartition("/")[2]: value
        for key, value in crawl.stats.items()
        if key.startswith("robots_rfc/tdmrep/")
    }


@pytest.mark.parametrize(
    ("entries", "path", "expected"),
    [
        ([entry("/", 1), entry("/free", 0)], "/free", True),
        ([entry("/free", 0), entry("/", 1)], "/free/a", False),
        ([entry("/", 0), entry("/news", 1)], "/news", False),
        ([entry("/*.pdf$", 1)], "/a/b.pdf", True),
        ([entry("/*.pdf$", 1)], "/a.pdf?x", False),
        ([entry("/café", 1)], "/caf%c3%a9/menu", True),
        ([entry("/a", "1")], "/a", True),
        ([7, entry(None, 0), entry("", 0), entry("/", 2), entry("/a", 1)], "/a", True),
        ([entry("/\ud800", 1), entry("/a", [1])], "/a", False),
        ([], "/", False),
    ],
)
def test_the_first_entry_that_matches_decides(entries, path, expected):
    assert reserves(json.dumps(entries).encode(), path) is expected


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_with_a_byte_order_mark_is_read(encoding):
    assert reserves(NEWS.encode(encoding), "/news/a")


@pytest.mark.parametrize(
    "body",
    [b"", b"<html>", b"\xff", b"{}", b"[1]", b"[" * 100_000, b"[]" + b" " * MAX_BYTES],
    ids=range(7),
)
def test_anything_else_is_malformed(body):
    with pytest.raises(Malformed):
        reserves(body, "/")


@pytest.mark.parametrize("robots", [PRIVATE, 404, 403])
@crawls
async def test_a_reserved_page_is_not_fetched_and_the_file_only_once(serve, robots):
    site = serve(robots, {TDMREP: NEWS})
    crawl = await Crawl(site.numbered(20, "/news") + site.numbered(3), **TRAINING)
    assert sorted(site.paths) == [TDMREP, "/page/0", "/page/1", "/page/2", ROBOTS]
    assert crawl.reasons == ["usage"] * 20
    assert f'{TDMREP}: "location": "/news/"' in str(crawl.errors[0])
    assert counts(crawl) == {"read": 1}
    assert crawl.stats["robotstxt/request_count"] == 1
    assert crawl.stats["response_received_count"] == 4


@pytest.mark.parametrize(
    ("route", "tries", "expected", "warnings"),
    [
        (404, 1, {}, 0),
        (redirect("/"), 1, {}, 0),
        (redirect(TDMREP), 6, {}, 0),
        ("<html>Not found", 1, {"malformed": 1}, 0),
        (NEWS[:-1], 1, {"malformed": 1}, 1),
        (NEWS + " " * 2 * MAX_BYTES, 1, {"malformed": 1}, 1),
        (503, 2, {"unreachable": 1}, 1),
        (hang, 2, {"unreachable": 1}, 1),
        (reply(status=429, Retry_After=3600), 1, {"unreachable": 1}, 1),
    ],
    ids=range(9),
)
@crawls
async def test_a_file_that_cannot_be_had_reserves_nothing(
    serve, caplog, route, tries, expected, warnings
):
    site = serve(PRIVATE, {TDMREP: route})
    timeout = 1 if route is hang else 60
    crawl = await Crawl(site.urls("/news/a"), ROBOTS_RFC_TIMEOUT=timeout, **TRAINING)
    assert site.paths[-tries - 2 :] == [ROBOTS, *[TDMREP] * tries, "/news/a"]
    assert counts(crawl) == expected
    assert sum(TDMREP in line for line in logged(caplog, "WARNING")) == warnings


@pytest.mark.parametrize("failure", [500, hang_up])
@crawls
async def test_one_failure_is_tried_again(serve, failure):
    site = serve(PRIVATE, {TDMREP: in_turn(failure, NEWS)})
    crawl = await Crawl(site.urls("/news/a"), **TRAINING)
    assert (crawl.reasons, counts(crawl)) == (["usage"], {"read": 1})


@crawls
async def test_neither_the_retry_nor_a_page_comes_before_retry_after(serve):
    site = serve(PRIVATE, {TDMREP: reply(status=429, Retry_After="0.4")})
    await Crawl(site.urls("/a"), **TRAINING)
    assert site.paths == [ROBOTS, TDMREP, TDMREP, "/a"]
    assert smallest_gap(site, skip=1) >= 0.4


@crawls
async def test_it_keeps_to_the_sites_delay(serve):
    site = serve(delayed(0.3), {TDMREP: redirect("/tdm.json"), "/tdm.json": NEWS})
    await Crawl(site.urls("/a", "/news/a"), **TRAINING)
    assert site.paths == [ROBOTS, TDMREP, "/tdm.json", "/a"]
    assert smallest_gap(site) >= 0.3


@crawls
async def test_it_is_not_fetched_where_it_is_forbidden_or_could_change_nothing(serve):
    files = [
        "User-agent: *\nDisallow: /.well-known/",
        "User-agent: *\nDisallow: /\nAllow: /a",
        "User-agent: *\nCrawl-delay: 400",
        "User-agent: *\nContent-Signal: ai-train=no",
        "User-agent: GPTBot\nDisallow: /",
    ]
    sites = [serve(robots) for robots in files]
    own, exempt = serve(PRIVATE), serve(PRIVATE)
    await Crawl(
        [f"{site.url}/a" for site in [*sites, own, exempt]],
        ROBOTS_RFC_OWN_RULES={own.host: "Disallow: /\nAllow: /a", "*": "Disallow: /x"},
        ROBOTS_RFC_EXEMPT_HOSTS=[exempt.host],
        **TRAINING,
    )
    assert [site.pages for site in sites] == [["/a"], ["/a"], [], [], []]
    assert own.pages == exempt.pages == ["/a"]


@pytest.mark.parametrize(
    "robots",
    [
        "User-agent: *\nContent-Signal: ai-train=no\nContent-Signal: /n ai-train=yes",
        "User-agent: GPTBot\nDisallow: /\nUser-agent: TestBot\nAllow: /news",
        "User-agent: GPTBot\nDisallow: /$\nDisallow: /.well-known",
    ],
)
@crawls
async def test_it_is_fetched_if_robots_txt_leaves_any_page_for_training(serve, robots):
    site = serve(robots, {TDMREP: NEWS})
    await Crawl(site.urls("/news/a"), **TRAINING)
    assert site.paths == [ROBOTS, TDMREP]


@crawls
async def test_a_redirect_is_judged_by_the_rules_of_the_site_it_leads_to(serve):
    cdn = serve(PRIVATE, {"/tdm.json": NEWS, "/private.json": NEWS})
    allowed = serve(404, {TDMREP: redirect(f"{cdn.url}/tdm.json")})
    forbidden = serve(404, {TDMREP: redirect(f"{cdn.url}/private.json")})
    at_home = serve(PRIVATE, {TDMREP: redirect("/private.json")})
    sites = (allowed, forbidden, at_home)
    requests = [{"url": f"{site.url}/news/a", "headers": LOGIN} for site in sites]
    await Crawl(requests, **TRAINING)
    assert [site.pages for site in sites] == [[TDMREP], *[[TDMREP, "/news/a"]] * 2]
    assert cdn.pages == ["/tdm.json"]
    assert not any("Authorization" in hit.headers for hit in cdn.log)


@crawls
async def test_a_site_that_has_moved_is_not_asked_for_robots_txt_twice(serve):
    new = serve(delayed(0.2), {TDMREP: NEWS})
    old = serve(redirect(new.url + ROBOTS), {TDMREP: redirect(new.url + TDMREP)})
    crawl = await Crawl(old.urls("/news/a"), **TRAINING)
    assert (crawl.reasons, new.paths) == (["usage"], [ROBOTS, TDMREP])


@crawls
async def test_two_sites_that_redirect_to_each_other_and_one_that_is_down(serve):
    one, two, down = serve(404), serve(404), serve(503)
    one.routes[TDMREP] = redirect(two.url + TDMREP)
    two.routes[TDMREP] = redirect(one.url + TDMREP)
    three = serve(404, {TDMREP: redirect(down.url + TDMREP)})
    urls = [f"{site.url}/a" for site in (one, two, three)]
    crawl = await Crawl(urls, **TRAINING)
    assert (crawl.fetched, down.pages) == (sorted(urls), [])
    assert counts(crawl) == {"unreachable": 1}


@crawls
async def test_it_goes_with_the_pages_login(serve):
    site = serve(PRIVATE, {TDMREP: depending(has_login, NEWS, 401)})
    await Crawl([{"url": f"{site.url}/news/a", "headers": LOGIN}], **TRAINING)
    assert site.pages == [TDMREP]


@crawls
async def test_a_new_route_to_robots_txt_does_not_fetch_it_again(serve):
    site = serve(depending(has_login, PRIVATE, 401), {TDMREP: NEWS})

    class LoggingIn(Follower):
        def parse(self, response):
            yield self.request(f"{site.url}/news/a", headers=LOGIN)

    crawl = await Crawl(site.urls("/"), spider=LoggingIn, **TRAINING)
    assert (crawl.reasons, site.paths) == (["usage"], [ROBOTS, TDMREP, "/", ROBOTS])


@pytest.mark.parametrize(("later", "reasons"), [(404, []), (503, ["usage"])])
@crawls
async def test_it_is_refreshed_with_robots_txt_and_outlasts_an_outage(
    serve, a_day_later, later, reasons
):
    routes = {TDMREP: in_turn(NEWS, later), "/": a_day_later(links("/news/a"))}
    site = serve(PRIVATE, routes)
    crawl = await Crawl(site.urls("/"), **TRAINING)
    assert crawl.reasons == reasons
    assert site.paths[:5] == [ROBOTS, TDMREP, "/", ROBOTS, TDMREP]


@crawls
async def test_it_goes_through_a_gateway(serve):
    site, gateway = serve(404, {TDMREP: NEWS}), serve(404, {"/fetch": gateway_route})
    urls = site.urls("/news/a", "/a")
    crawl = await Crawl(urls, GATEWAY=gateway.url, **beside(Gateway), **TRAINING)
    assert (crawl.reasons, site.pages) == (["usage"], [TDMREP, "/a"])


@pytest.mark.parametrize("place", ["store", "http_cache", "replay"])
@crawls
async def test_the_next_crawl_has_it_from_where_robots_txt_is_kept(
    serve, tmp_path, place
):
    site = serve(PRIVATE, {TDMREP: NEWS})
    settings = {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(tmp_path)}
    if place == "store":
        settings = {"ROBOTS_RFC_STORE": f"sqlite:///{tmp_path}/store.db"}
    await Crawl(site.urls("/news/a"), **settings, **TRAINING)
    settings["HTTPCACHE_IGNORE_MISSING"] = place == "replay"
    crawl = await Crawl(site.urls("/news/a"), **settings, **TRAINING)
    assert (crawl.reasons, site.paths) == (["usage"], [ROBOTS, TDMREP])


@pytest.mark.parametrize(
    ("later", "reasons"), [(404, []), (503, ["usage"])], ids=["gone", "down"]
)
@pytest.mark.parametrize("place", ["store", "http_cache"])
@crawls
async def test_a_kept_copy_expires_but_the_stores_outlasts_an_outage(
    serve, tmp_path, place, later, reasons
):
    site = serve(PRIVATE, {TDMREP: in_turn(NEWS, later)})
    settings = {"ROBOTS_RFC_STORE": f"sqlite:///{tmp_path}/store.db"}
    if place == "http_cache":
        settings = {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(tmp_path)}
        reasons = []
    await Crawl(site.urls("/news/a"), **settings, **TRAINING)
    settings["ROBOTS_RFC_CACHE_TTL"] = 0.001
    crawl = await Crawl(site.urls("/news/a"), **settings, **TRAINING)
    assert (crawl.reasons, site.paths.count(TDMREP) > 1) == (reasons, True)


@crawls
async def test_a_stop_does_not_wait_for_it(serve):
    site = serve(delayed(200))
    crawl = Crawl(site.urls("/a"), **TRAINING)
    await until(lambda: crawl.stats.get("robotstxt/response_count"))
    await crawl.stop()
    assert site.paths == [ROBOTS]
