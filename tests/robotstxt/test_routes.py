"""The fetch of robots.txt travels as the pages do."""

import inspect
from types import SimpleNamespace

import pytest
from scrapy import Field, Item
from scrapy.downloadermiddlewares.httpauth import HttpAuthMiddleware
from scrapy.exceptions import IgnoreRequest
from scrapy.http import HtmlResponse
from w3lib.http import basic_auth_header

from scrapy_robots_rfc.robotstxt.offers import RouteOffers
from scrapy_robots_rfc.robotstxt.routes import Stage

from ..support.crawling import (
    AT_ONCE,
    OURS,
    USER_AGENT_MIDDLEWARE,
    Component,
    Crawl,
    crawls,
)
from ..support.ftp import FtpSite
from ..support.middlewares import (
    Gateway,
    GatewayInPlace,
    ProxyByHost,
    SetsUserAgent,
    beside,
    gateway_route,
)
from ..support.redis_server import free_port
from ..support.sites import (
    PRIVATE,
    ROBOTS,
    depending,
    hang,
    in_turn,
    links,
    redirect,
    reply,
)

LOGIN = basic_auth_header("me", "pw").decode()


def with_password(proxy, password="pw"):
    return proxy.url.replace("//", f"//me:{password}@")


def logins(site, header="Authorization"):
    return {hit.headers.get(header) for hit in site.log}


@pytest.mark.parametrize("redirected", ["/away", ROBOTS])
@pytest.mark.parametrize("second_password", [None, "other"])
@crawls
async def test_one_proxys_password_never_goes_to_another(
    serve, redirected, second_password
):
    site, other, second = serve(), serve(), serve()
    first = serve(404, {redirected: redirect(f"{other.url}/a")})
    proxies = {site.host: with_password(first), other.host: second.url}
    if second_password:
        proxies[other.host] = with_password(second, second_password)
    await Crawl(site.urls("/away"), PROXIES=proxies, **beside(ProxyByHost))
    assert f"{other.url}/a" in second.paths
    assert logins(first, "Proxy-Authorization") == {LOGIN}
    assert logins(second, "Proxy-Authorization") == {
        second_password and basic_auth_header("me", "other").decode()
    }
    assert site.log == other.log == []


@pytest.mark.parametrize("fault", ["dead", 400, 403, 407, 503, "<html>Are you human?"])
@crawls
async def test_one_bad_proxy_costs_only_its_own_request(serve, fault):
    site, good = serve(), serve(PRIVATE)
    bad = (
        f"http://127.0.0.1:{free_port()}"
        if fault == "dead"
        else serve(fault, {"/first": 500}).url
    )
    first = {"url": f"{site.url}/first", "meta": {"proxy": bad}, "priority": 1}
    others = [
        {"url": url, "meta": {"proxy": good.url}}
        for url in [*site.numbered(9), f"{site.url}/private"]
    ]
    crawl = await Crawl([first, *others], RETRY_ENABLED=False)
    assert crawl.fetched == site.numbered(9)
    assert sorted(good.paths) == [*site.numbered(9), site.url + ROBOTS]
    assert site.log == []


@crawls
async def test_a_site_that_is_down_for_all_is_not_asked_through_every_proxy(serve):
    site, proxy = serve(), serve(503)
    requests = [
        {"url": f"{site.url}/{n}", "meta": {"proxy": with_password(proxy, n)}}
        for n in range(60)
    ]
    crawl = await Crawl(requests, **AT_ONCE)
    assert crawl.reasons == ["unreachable"] * 60
    assert set(proxy.paths) == {site.url + ROBOTS}
    assert 16 <= len(proxy.log) < 32


WITH_LOGIN = {
    "header": lambda url: {"url": url, "headers": {"Authorization": LOGIN}},
}
if 'meta.get("http_user"' in inspect.getsource(
    HttpAuthMiddleware
):  # older Scrapy has no such meta key
    WITH_LOGIN["meta"] = lambda url: {
        "url": url,
        "meta": {"http_user": "me", "http_pass": "pw"},
    }


def members_only(route=PRIVATE):
    return depending(lambda headers: headers.get("Authorization") == LOGIN, route, 401)


@pytest.mark.parametrize("how", WITH_LOGIN)
@crawls
async def test_the_fetch_has_the_requests_login(serve, how):
    site = serve(members_only())
    crawl = await Crawl([WITH_LOGIN[how](url) for url in site.urls("/private", "/a")])
    assert site.paths == [ROBOTS, "/a"]
    assert crawl.reasons == ["rule"]
    assert logins(site) == {LOGIN}


@pytest.mark.parametrize("how", WITH_LOGIN)
@pytest.mark.parametrize(
    "host", [None, "127.0.0.1"], ids=["another host", "another port"]
)
@crawls
async def test_a_login_does_not_follow_the_fetch_to_another_origin(serve, how, host):
    site = serve()
    other = serve(404, {"/rules": PRIVATE}, host=host)
    site.routes[ROBOTS] = redirect(f"{other.url}/rules")
    crawl = await Crawl([WITH_LOGIN[how](f"{site.url}/private")])
    assert (other.paths, logins(other), crawl.reasons) == (["/rules"], {None}, ["rule"])


@crawls
async def test_a_refusal_does_not_hold_for_a_later_request_that_has_a_login(serve):
    site = serve(members_only())
    await Crawl(
        [site.url, WITH_LOGIN["header"](f"{site.url}/private")],
        CONCURRENT_REQUESTS=1,
        ROBOTS_RFC_MAX_HELD=0,
    )
    assert (site.pages, site.fetches) == (["/"], 2)


@crawls
async def test_a_stored_refusal_does_not_hold_for_a_run_that_has_a_login(
    serve, tmp_path
):
    site, store = serve(members_only()), f"sqlite:///{tmp_path}/robots.db"
    await Crawl([site.url], ROBOTS_RFC_STORE=store)
    await Crawl([WITH_LOGIN["header"](f"{site.url}/private")], ROBOTS_RFC_STORE=store)
    assert site.paths == [ROBOTS, "/", ROBOTS]


class SignsWithTicket:
    def process_request(self, request):
        if "ticket" in request.meta:
            request.headers["X-Ticket"] = request.meta["ticket"]


@pytest.mark.parametrize("listed", [[], ["ticket"], "other, ticket"])
@crawls
async def test_a_meta_key_that_looks_like_a_login_leaves_the_origin_only_if_listed(
    serve, listed
):
    other = serve(PRIVATE)
    site = serve(
        depending(
            lambda headers: "X-Ticket" in headers, redirect(other.url + ROBOTS), 403
        )
    )
    requests = [{"url": f"{site.url}/private", "meta": {"ticket": "1"}}]
    await Crawl(requests, ROBOTS_RFC_FETCH_META=listed, **beside(SignsWithTicket))
    assert (site.pages, logins(other, "X-Ticket")) == ([], {"1" if listed else None})


class ProxyOnDemand(Component):
    def process_request(self, request):
        if request.meta.get(self.crawler.settings["KEY"]):
            request.meta["proxy"] = self.crawler.settings["PROXY"]


@pytest.mark.parametrize(
    "key",
    [
        "use_proxy",
        "_tor",
        "dont_go_direct",
        "download_via",
        "cookiejar",
        "session_id",
        "playwright_proxy",
    ],
)
@crawls
async def test_the_site_sees_only_the_proxy_that_a_middleware_picks_by_any_meta_key(
    serve, key
):
    site, elsewhere = serve(403), serve(403)
    proxy = serve(redirect(f"{elsewhere.url}/rules"), {"/rules": PRIVATE})
    requests = [
        {"url": url, "meta": {key: {"a": [1]}, 7: "no name"}}
        for url in site.urls("/private", "/a")
    ]
    crawl = await Crawl(
        requests,
        KEY=key,
        PROXY=proxy.url,
        COOKIES_ENABLED=False,
        **beside(ProxyOnDemand),
    )
    assert site.log == []
    assert elsewhere.log == []
    assert proxy.paths[-1] == f"{site.url}/a"
    assert crawl.reasons == ["rule"]


@crawls
async def test_the_spiders_data_in_meta_makes_no_new_routes(serve):
    site = serve(403)
    await Crawl(
        [
            {"url": url, "meta": {"approx_price": n, "sort_key": f"{n}", "n": n}}
            for n, url in enumerate(site.numbered(20))
        ]
    )
    assert (site.fetches, len(site.pages)) == (1, 20)


class GatewayOnDemand(Gateway):
    def process_request(self, request):
        if (
            request.meta.get("wants_gateway")
            and not request.meta.get("done")
            and (url := self.address(request))
        ):
            return request.replace(url=url, meta={**request.meta, "done": True})
        return None


@crawls
async def test_the_mark_that_a_gateways_middleware_leaves_on_a_page_is_not_borrowed(
    serve, a_day_later
):
    site = serve(depending(lambda headers: "Accept-Language" in headers, 403, PRIVATE))
    gateway = serve(a_day_later(404), {"/fetch": gateway_route})
    requests = [{"url": f"{site.url}/a", "meta": {"wants_gateway": True}}]
    await Crawl(requests, GATEWAY=gateway.url, **beside(GatewayOnDemand))
    assert site.paths == [ROBOTS, ROBOTS, "/a"]
    assert logins(site, "Accept-Language") == {None}


@pytest.mark.parametrize("challenge", [ROBOTS, "/challenge"])
@pytest.mark.parametrize(
    "options", [{}, {"COOKIES_ENABLED": False}, {"HTTPCACHE_ENABLED": True}], ids=str
)
@crawls
async def test_the_fetch_keeps_cookies_across_its_redirects_and_to_itself(
    serve, tmp_path, challenge, options
):
    sets_cookie = reply(status=302, Location=ROBOTS, Set_Cookie="seen=1")
    without = sets_cookie if challenge == ROBOTS else redirect(challenge)
    site = serve(
        depending(lambda headers: headers.get("Cookie") == "seen=1", PRIVATE, without),
        {"/challenge": sets_cookie},
    )
    crawl = await Crawl(
        site.urls("/private", "/a"), HTTPCACHE_DIR=str(tmp_path), **options
    )
    assert crawl.reasons == ["rule"]
    assert site.paths[-1] == "/a"
    assert ("/private" in site.paths) is False
    assert "Cookie" not in site.log[-1].headers


@crawls
async def test_a_cookie_does_not_follow_the_fetch_to_another_host(serve):
    other = serve(PRIVATE)
    site = serve(reply(status=302, Location=other.url + ROBOTS, Set_Cookie="seen=1"))
    await Crawl(site.urls("/private"))
    assert (logins(other, "Cookie"), site.pages) == ({None}, [])


@crawls
async def test_the_name_is_the_settings_where_another_middleware_sends_it(serve):
    site = serve("User-agent: *\nDisallow: /\nUser-agent: MyBot\nDisallow: /private")
    middlewares = {**OURS, USER_AGENT_MIDDLEWARE: None, SetsUserAgent: 400}
    await Crawl(
        site.urls("/a", "/private"),
        USER_AGENT="MyBot/1.0",
        DOWNLOADER_MIDDLEWARES=middlewares,
    )
    assert site.pages == ["/a"]


@pytest.mark.parametrize(
    "names",
    ["MyBot,Family", "MyBot/1.0, Family", ["MyBot", "Family"], '["MyBot", "Family"]'],
)
@crawls
async def test_of_several_names_the_first_that_has_a_group_counts(
    serve, tmp_path, names
):
    family = "User-agent: Family\nDisallow: /\nUser-agent: *\nAllow: /\n"
    closed, own = serve(family), serve(f"{family}User-agent: MyBot\nAllow: /")
    await Crawl(
        [closed.url, own.url],
        ROBOTSTXT_USER_AGENT=names,
        ROBOTS_RFC_REPORT=tmp_path / "r.csv",
    )
    assert (closed.pages, own.pages) == ([], ["/"])
    assert ",Family," in (tmp_path / "r.csv").read_text()


@pytest.mark.parametrize("login", [None, ("me", "pw")])
@crawls
async def test_ftp_is_obeyed(tmp_path, login):
    site = FtpSite(
        tmp_path / "ftp",
        {"robots.txt": PRIVATE, "private.txt": "x", "a.txt": "x"},
        login,
    )
    meta = {"ftp_user": "me", "ftp_password": "pw"} if login else {}
    paths = [
        "/private.txt",
        "//private.txt",
        "/d/../private.txt",
        "/%2Fprivate.txt",
        "/a.txt",
    ]
    crawl = await Crawl(
        [{"url": site.url + path, "meta": meta, "dont_filter": True} for path in paths]
    )
    await site.stop()
    assert (site.paths, crawl.reasons) == ([ROBOTS, "/a.txt"], ["rule"] * 4)


@crawls
async def test_an_ftp_site_without_the_file_has_no_rules(tmp_path):
    site = FtpSite(tmp_path / "ftp", {"private.txt": links()})
    await Crawl([f"{site.url}/private.txt"])
    await site.stop()
    assert site.paths == [ROBOTS, "/private.txt"]


class OptOut(Component):
    """Sends all but the requests with a key of its own by way of a third party."""

    def process_request(self, request):
        third = self.crawler.settings["THIRD"]
        if self.crawler.settings.get(
            "KEY", "direct"
        ) in request.meta or request.url.startswith(third):
            return None
        if self.crawler.settings["AS"] == "gateway":
            return request.replace(url=third + ROBOTS)
        request.meta["proxy"] = third
        return None


@pytest.mark.parametrize("kind", ["proxy", "gateway"])
@pytest.mark.parametrize("how", WITH_LOGIN)
@pytest.mark.parametrize("key", ["direct", "zyte_api_direct"])
@crawls
async def test_a_login_is_not_shown_to_a_third_party_that_its_page_may_avoid(
    serve, how, kind, key
):
    """The second key is taken for a plugin's, and is not borrowed."""
    site, third = serve(), serve(PRIVATE)
    request = WITH_LOGIN[how](site.url)
    request |= {"meta": {key: True, **request.get("meta", {})}}
    await Crawl([request], THIRD=third.url, AS=kind, KEY=key, **beside(OptOut))
    assert logins(site) == {LOGIN}
    assert logins(third) == (set() if key == "direct" else {None})


@crawls
async def test_a_login_goes_through_the_proxy_that_a_middleware_picks_for_all(serve):
    site, proxy = serve(), serve(members_only())
    crawl = await Crawl(
        [WITH_LOGIN["header"](f"{site.url}/private")],
        THIRD=proxy.url,
        AS="proxy",
        **beside(OptOut),
    )
    assert (proxy.paths, crawl.reasons) == (site.urls(ROBOTS), ["rule"])


@pytest.mark.parametrize("status", [400, 401, 403])
@crawls
async def test_a_login_that_is_wrong_for_robots_txt_is_left_out_the_second_time(
    serve, status
):
    site = serve(depending(lambda headers: "Authorization" in headers, status, PRIVATE))
    await Crawl([WITH_LOGIN["header"](url) for url in site.urls("/private", "/a")])
    assert site.paths == [ROBOTS, ROBOTS, "/a"]


@crawls
async def test_a_refusal_without_the_login_does_not_end_an_outage_with_it(serve):
    site = serve(members_only(503))
    crawl = await Crawl([WITH_LOGIN["header"](site.url)], **AT_ONCE)
    assert (site.paths, crawl.reasons) == ([ROBOTS], ["unreachable"])


def with_cookie(route, otherwise):
    return depending(
        lambda headers: "ok=1" in headers.get("Cookie", ""), route, otherwise
    )


@pytest.mark.parametrize("without", [403, 503, redirect("/signin")])
@pytest.mark.parametrize("source", ["jar", "request"])
@crawls
async def test_the_pages_cookies_are_tried_when_the_file_is_not_shown_without_them(
    serve, source, without
):
    site = serve(
        with_cookie(PRIVATE, without),
        {"/login": reply(links("/private"), Set_Cookie="ok=1")},
    )
    by_jar = {"url": f"{site.url}/login", "meta": {"dont_obey_robotstxt": True}}
    by_request = {"url": f"{site.url}/private", "cookies": {"ok": "1"}}
    crawl = await Crawl([by_jar if source == "jar" else by_request], **AT_ONCE)
    assert (crawl.reasons, site.fetches) == (["rule"], 2)


class SolvesChallenges:
    def process_response(self, request, response):
        cookies = [
            {"name": "ok", "value": "1"},
            {"name": "elsewhere", "value": "1", "domain": "other.example"},
        ]
        return (
            request.replace(cookies=cookies, dont_filter=True)
            if response.status == 503
            else response
        )


@crawls
async def test_cookies_that_a_middleware_gives_our_request_are_sent(serve):
    site = serve(with_cookie(PRIVATE, 503))
    crawl = await Crawl(
        site.urls("/private"), **beside(SolvesChallenges, 560), **AT_ONCE
    )
    assert [hit.headers.get("Cookie") for hit in site.log] == [None, "ok=1"]
    assert crawl.reasons == ["rule"]


class Pool(Component):
    def process_request(self, request):
        request.meta["proxy"] = self.crawler.spider.pool.pop(0)


@pytest.mark.slow
@crawls
async def test_a_hanging_proxy_of_a_pool_is_given_up_as_soon_as_for_a_page(serve):
    pool = [serve(hang).url, serve(hang).url, serve(PRIVATE).url]
    settings = {"DOWNLOAD_TIMEOUT": 4, "ROBOTS_RFC_TIMEOUT": 3600, **AT_ONCE}
    assert (
        await Crawl(serve().urls("/private"), pool=pool, **beside(Pool), **settings)
    ).reasons == ["rule"]


@pytest.mark.parametrize("first_answer", [403, "<html>Are you human?"])
@pytest.mark.parametrize("kept_in", ["store", "HTTP cache"])
@crawls
async def test_what_one_proxy_was_shown_in_place_of_the_file_is_not_replayed_to_another(
    serve, tmp_path, kept_in, first_answer
):
    site, bad, good = serve(), serve(first_answer), serve(PRIVATE)
    first = {"url": f"{site.url}/first", "meta": {"proxy": bad.url}, "priority": 1}
    store = {"ROBOTS_RFC_STORE": f"sqlite:///{tmp_path}/robots.db"}
    settings = (
        store
        if kept_in == "store"
        else {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(tmp_path)}
    )
    await Crawl(
        [first, {"url": f"{site.url}/private", "meta": {"proxy": good.url}}], **settings
    )
    assert good.paths == site.urls(ROBOTS)


def test_a_lookup_whose_only_new_route_has_gone_takes_one_that_was_tried():
    route = SimpleNamespace(key=1)
    routes = RouteOffers(
        lambda request, stage, direct: iter([route]), tried=[route.key], direct=False
    )
    routes.offer(None, Stage.NEW)
    assert routes.next() is route


class ByMode(Component):
    def process_request(self, request):
        if request.meta.get(self.crawler.settings["KEY"]) in ("tor", 1):
            request.meta["proxy"] = self.crawler.settings["PROXY"]


@pytest.mark.parametrize("modes", [("direct", "tor"), (0, 1)], ids=str)
@crawls
async def test_a_refusal_does_not_hold_for_a_request_in_another_mode(serve, modes):
    site, proxy = serve(403), serve(PRIVATE)
    requests = [
        {"url": url, "meta": {"via": mode}}
        for url, mode in zip(site.urls("/a", "/private"), modes, strict=True)
    ]
    crawl = await Crawl(requests, KEY="via", PROXY=proxy.url, **beside(ByMode))
    assert (proxy.paths, crawl.reasons) == (site.urls(ROBOTS), ["rule"])


@crawls
async def test_a_middleware_may_route_by_the_download_slot(serve):
    site, proxy = serve(403), serve(PRIVATE)
    requests = [{"url": f"{site.url}/private", "meta": {"download_slot": "tor"}}]
    crawl = await Crawl(
        requests, KEY="download_slot", PROXY=proxy.url, **beside(ByMode)
    )
    assert (site.log, crawl.reasons) == ([], ["rule"])


class LogsInByAccount:
    def process_request(self, request):
        if account := request.meta.get("account"):
            request.headers.update({"Authorization": account, "X-Api-Key": account})


@crawls
async def test_a_login_that_a_middleware_makes_of_a_borrowed_key_stays_on_its_origin(
    serve,
):
    other = serve(PRIVATE)
    site = serve(redirect(other.url + ROBOTS))
    await Crawl(
        [{"url": f"{site.url}/private", "meta": {"account": "me"}}],
        **beside(LogsInByAccount),
    )
    assert logins(site) == {"me"}
    assert logins(other) | logins(other, "X-Api-Key") == {None}
    assert site.pages == []


class GatewayByKey(Gateway):
    def process_request(self, request):
        if request.meta.get("api_key") and (url := self.address(request)):
            return request.replace(url=url)
        return None


@crawls
async def test_a_gateway_that_a_key_picks_is_kept_through_a_redirect(serve):
    site, other = serve(), serve()
    gateway = serve(404, {"/fetch": in_turn(redirect(other.url + ROBOTS), PRIVATE)})
    requests = [{"url": f"{site.url}/private", "meta": {"api_key": "k"}}]
    crawl = await Crawl(requests, GATEWAY=gateway.url, **beside(GatewayByKey))
    assert (site.log, other.log, crawl.reasons) == ([], [], ["rule"])


@pytest.mark.parametrize("gateway_middleware", [Gateway, GatewayInPlace])
@crawls
async def test_a_gateways_middleware_may_come_before_ours(serve, gateway_middleware):
    site, gateway = serve(PRIVATE), serve(404, {"/fetch": gateway_route})
    crawl = await Crawl(
        site.urls("/private", "/a"),
        GATEWAY=gateway.url,
        **beside(gateway_middleware, 50),
    )
    assert (site.paths, crawl.reasons) == ([ROBOTS, "/a"], ["rule"])


class PreparesOnce:
    def process_request(self, request):
        if not request.meta.get("prepared"):
            request.meta["prepared"] = request.headers["X-Access"] = "yes"


class Posts:
    def process_request(self, request):
        if request.meta.get("payload") and request.method == "GET":
            return request.replace(
                method="POST", body=request.meta["payload"], dont_filter=True
            )
        return None


class AnswersFromMeta:
    def process_request(self, request):
        return (
            HtmlResponse(request.url, body=request.meta["html"])
            if "html" in request.meta
            else None
        )


@pytest.mark.parametrize(
    ("middleware", "meta"),
    [
        (PreparesOnce, {}),
        (Posts, {"payload": b"a"}),
        (AnswersFromMeta, {"html": b"<html>"}),
    ],
)
@crawls
async def test_when_borrowed_data_keeps_the_file_from_us_it_is_asked_for_without(
    serve, middleware, meta
):
    def robots_txt(handler):
        is_right = handler.command == "GET" and (
            middleware is not PreparesOnce or "X-Access" in handler.headers
        )
        (reply(PRIVATE) if is_right else reply(status=403))(handler)

    site, priority = serve(robots_txt), 50 if middleware is PreparesOnce else 543
    crawl = await Crawl(
        [{"url": f"{site.url}/private", "meta": meta}], **beside(middleware, priority)
    )
    assert (site.pages, crawl.reasons) == ([], ["rule"])


@crawls
async def test_the_try_without_the_data_keeps_the_proxy_that_the_data_picked(serve):
    site, proxy = serve(), serve(403)
    await Crawl(
        [{"url": f"{site.url}/a", "meta": {"tor": True}}],
        KEY="tor",
        PROXY=proxy.url,
        **beside(ProxyOnDemand),
    )
    assert (site.log, proxy.paths) == ([], site.urls(ROBOTS, ROBOTS, "/a"))


class KeepsBooks(Component):
    def process_request(self, request):
        seen = vars(self).setdefault("seen", set())
        if (number := request.meta.get("product_id")) in seen:
            raise IgnoreRequest
        seen.update([number] if number else [])
        if "thing" in request.meta:
            request.meta["thing"]["urls"].append(request.url)


class ByNumber:
    def fingerprint(self, request):
        return str(request.meta.get("number") or request.url).encode()[-20:]


@crawls
async def test_robots_txt_is_not_taken_for_the_page_that_lends_its_meta(
    serve, tmp_path
):
    class Thing(Item):
        urls = Field()

    site, meta = serve(PRIVATE), {"product_id": 7, "thing": Thing(urls=[]), "number": 1}
    cache = {
        "HTTPCACHE_ENABLED": True,
        "HTTPCACHE_DIR": str(tmp_path),
        "REQUEST_FINGERPRINTER_CLASS": ByNumber,
    }
    await Crawl([{"url": f"{site.url}/a", "meta": meta}], **cache, **beside(KeepsBooks))
    assert (site.paths, meta["thing"]["urls"]) == ([ROBOTS, "/a"], site.urls("/a"))
