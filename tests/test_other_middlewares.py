"""Other components treat our request as a page, and pages in their own way."""

import json
from pathlib import Path
from urllib.parse import quote

import pytest
import scrapy
from scrapy import signals
from scrapy.exceptions import IgnoreRequest, StopDownload
from scrapy.http import HtmlResponse
from scrapy.utils.defer import maybe_deferred_to_future
from scrapy.utils.request import request_from_dict
from twisted.internet.defer import Deferred

from .support import middlewares as theirs
from .support.crawling import (
    AT_ONCE,
    CLIENTS,
    HOLDING,
    OURS,
    Component,
    Crawl,
    crawls,
    logged,
    sleep,
    until,
)
from .support.middlewares import KEY, beside
from .support.sites import (
    PRIVATE,
    ROBOTS,
    delayed,
    hang,
    hang_up,
    in_turn,
    links,
    once,
    redirect,
    reply,
    smallest_gap,
)
from .support.spider import Follower

GATEWAYS = [theirs.Gateway, theirs.GatewayInPlace, theirs.LikeSplash]
RFC2616 = {"HTTPCACHE_POLICY": "scrapy.extensions.httpcache.RFC2616Policy"}


@pytest.fixture
def cache(tmp_path):
    return {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(tmp_path / "cache")}


@pytest.fixture
def gateway(serve):
    return serve(404, {"/fetch": theirs.gateway_route}, host="127.0.0.99")


@pytest.mark.parametrize(
    "middleware",
    [
        theirs.OnlyHtml,
        theirs.No404,
        theirs.NoTextFiles,
        theirs.Copies,
        theirs.Serialises,
    ],
)
@pytest.mark.parametrize("priority", [50, 543, 950])
@crawls
async def test_the_sites_answer_counts_whatever_a_middleware_does_to_our_request(
    serve, caplog, middleware, priority
):
    site, missing = (
        serve(reply(PRIVATE, Content_Type="text/plain")),
        serve(reply("", 404, Content_Type="text/plain")),
    )
    requests = [url for each in (site, missing) for url in each.urls("/private", "/a")]
    crawl = await Crawl(requests, **beside(middleware, priority), **AT_ONCE)
    assert (site.paths, sorted(missing.paths)) == (
        [ROBOTS, "/a"],
        ["/a", "/private", ROBOTS],
    )
    assert (crawl.reasons, logged(caplog, "WARNING")) == (["rule"], [])


class NeverThisHost(Component):
    def process_request(self, request):
        if request.url.startswith(self.crawler.settings["BANNED"]):
            raise IgnoreRequest("banned")


@crawls
async def test_a_host_that_a_middleware_bans_is_not_asked_for_robots_txt_either(serve):
    banned = serve(PRIVATE)
    site = serve(redirect(banned.url + ROBOTS))
    crawl = await Crawl(
        [banned.url, site.url], BANNED=banned.url, **beside(NeverThisHost), **AT_ONCE
    )
    assert (banned.log, site.pages) == ([], [])
    assert sorted(type(error).__name__ for error in crawl.errors) == [
        "IgnoreRequest",
        "RobotsUnreachable",
    ]


@crawls
async def test_the_fetch_never_goes_past_a_gateway_to_get_past_a_filter(
    serve, gateway, caplog
):
    site, middlewares = serve(), {**OURS, theirs.NoTextFiles: 543, theirs.Gateway: 544}
    crawl = await Crawl(
        [site.url], GATEWAY=gateway.url, DOWNLOADER_MIDDLEWARES=middlewares
    )
    assert (site.log, crawl.reasons) == ([], ["unreachable"])
    assert "let requests for robots.txt pass" in logged(caplog, "WARNING")[0]


class FiltersAndAnswers(theirs.NoTextFiles):
    def process_request(self, request):
        return super().process_request(request) or HtmlResponse(request.url)


@crawls
async def test_a_page_that_a_filter_answers_itself_is_judged_before_the_spider_gets_it(
    serve,
):
    site = serve(PRIVATE)
    crawl = await Crawl(site.urls("/private", "/a"), **beside(FiltersAndAnswers))
    assert (site.paths, crawl.fetched, crawl.reasons) == (
        [ROBOTS],
        site.urls("/a"),
        ["rule"],
    )


class KeepsForLater(Component):
    """Gives the engine a copy of our request once that has ended."""

    kept = None

    def process_request(self, request):
        if request.url.endswith(ROBOTS):
            self.kept = request.copy()
        else:
            self.crawler.engine.crawl(self.kept)


@crawls
async def test_a_copy_of_our_request_that_comes_back_later_is_dropped(serve):
    site = serve()
    crawl = await Crawl(site.urls("/"), **beside(KeepsForLater))
    assert (site.paths, crawl.fetched, crawl.dequeued) == (
        [ROBOTS, "/"],
        site.urls("/"),
        2,
    )


class WaitsForItsOwnDownload(Component):
    """As a plugin does that opens a session for a site with the first request to it."""

    async def process_request(self, request):
        if "session" not in request.meta:
            url = self.crawler.settings["SESSION_URL"] or request.url
            await self.crawler.engine.download_async(
                scrapy.Request(url, meta={"session": True})
            )


@crawls
async def test_a_middleware_may_download_robots_txt_while_it_holds_our_request(serve):
    site = serve(delayed(0.1))
    crawl = await Crawl(
        site.urls("/private", "/a"), **beside(WaitsForItsOwnDownload), **AT_ONCE
    )
    assert (site.paths, crawl.reasons) == ([ROBOTS, ROBOTS, "/a", "/a"], ["rule"])


@crawls
async def test_no_lookup_outlasts_its_timeouts(serve):
    class NeverReturns:
        async def process_request(self, request):
            await maybe_deferred_to_future(released)

    site, released = serve(PRIVATE), Deferred()
    crawl = await Crawl(
        site.urls("/a"), ROBOTS_RFC_TIMEOUT=0.2, **beside(NeverReturns), **AT_ONCE
    )
    released.callback(None)
    await sleep(0.1)
    assert (site.log, crawl.reasons) == ([], ["dead"])
    assert "no answer in 0.2 seconds" in str(crawl.errors[0])


@crawls
async def test_a_page_that_robots_txt_redirects_to_reaches_the_spider_whole(
    serve, cache
):
    site = serve(redirect("/"), {"/": "x" * 900_000})
    crawl = await Crawl(site.urls("/"), **cache)
    assert [len(response.body) for response in crawl.spider.responses] == [900_000]


@pytest.mark.parametrize("outage", [503, 407, hang_up])
@crawls
async def test_the_http_caches_copy_serves_when_its_revalidation_fails(
    serve, cache, outage
):
    site = serve(
        in_turn(
            reply(PRIVATE, ETag='"1"', Cache_Control="max-age=0, must-revalidate"),
            outage,
        )
    )
    await Crawl(site.urls("/private"), **cache, **RFC2616)
    crawl = await Crawl(site.urls("/private", "/a"), **cache, **RFC2616, **AT_ONCE)
    assert (site.pages, crawl.reasons) == (["/a"], ["rule"])


@crawls
async def test_the_http_cache_may_revalidate_its_copy(serve, cache):
    site = serve(in_turn(reply(PRIVATE, ETag='"1"', Cache_Control="max-age=0"), 304))
    for _ in range(2):
        crawl = await Crawl(site.urls("/private"), **cache, **RFC2616, **AT_ONCE)
    assert ([hit.headers.get("If-None-Match") for hit in site.log], crawl.reasons) == (
        [None, '"1"'],
        ["rule"],
    )


@crawls
async def test_our_look_into_the_http_cache_does_not_make_a_page_stale(serve, cache):
    site = serve(
        delayed(0.05),
        {
            "/": in_turn(
                *(reply(text, Cache_Control="max-age=3600") for text in ("old", "new"))
            )
        },
    )
    await Crawl([site.url], **cache, **RFC2616)
    crawl = await Crawl(
        [site.url],
        DEFAULT_REQUEST_HEADERS={"Cache-Control": "no-cache"},
        **cache,
        **RFC2616,
    )
    assert [response.body for response in crawl.spider.responses] == [b"new"]


@pytest.mark.parametrize("middleware", GATEWAYS)
@crawls
async def test_a_gateways_key_is_in_none_of_our_records(
    serve, gateway, caplog, tmp_path, middleware
):
    site, down = serve(PRIVATE), serve(503)
    reports = [tmp_path / name for name in ("r.html", "r.csv", "r.jsonl")]
    settings = {
        "ROBOTS_RFC_REPORT": reports,
        "ROBOTS_RFC_STORE": f"sqlite:///{tmp_path}/robots.db",
        **AT_ONCE,
    }
    site.routes["/"] = f'<html><a href="{site.url}/private">'
    crawl = await Crawl(
        [site.url, down.url], GATEWAY=gateway.url, **beside(middleware), **settings
    )
    assert (site.paths, sorted(crawl.reasons)) == (
        [ROBOTS, "/"],
        ["rule", "unreachable"],
    )
    ours = [
        record.getMessage()
        for record in caplog.records
        if record.name == "scrapy_robots_rfc"
    ]
    files = [path.read_text("latin-1") for path in tmp_path.iterdir()]
    assert all(f"{site.url}/private" in path.read_text() for path in reports)
    assert KEY not in str([crawl.stats, crawl.errors, ours, files])


@crawls
async def test_a_gateway_that_forbids_itself_is_obeyed_and_its_key_is_hidden(
    serve, gateway
):
    site, gateway.routes[ROBOTS] = serve(), "User-agent: *\nDisallow: /"
    crawl = await Crawl([site.url], GATEWAY=gateway.url, **beside(theirs.Gateway))
    assert site.pages == []
    assert crawl.stats["robots_rfc/blocked_urls"][0].startswith(
        f"{gateway.url}/fetch?api_key=***&url=http"
    )


@pytest.mark.parametrize("middleware", [*GATEWAYS, theirs.LikeSelenium])
@crawls
async def test_crawl_delay_holds_at_the_site_whoever_fetches(
    serve, gateway, middleware, monkeypatch
):
    # On a busy machine, a middleware's own fetch could outlast the request's turn.
    monkeypatch.setattr("scrapy_robots_rfc.throttle.clocks.LAPSE", 60)
    site = serve(delayed(0.2))
    crawl = await Crawl(
        [*site.numbered(4), f"{site.url}/private"],
        GATEWAY=gateway.url,
        **beside(middleware),
    )
    assert (len(site.pages), site.fetches, crawl.reasons) == (4, 1, ["rule"])
    assert smallest_gap(site) >= 0.2


@crawls
async def test_the_delay_of_the_host_that_a_request_is_rewritten_to_holds_too(
    serve, gateway
):
    sites, gateway.routes[ROBOTS] = (
        [serve(delayed(0.1)), serve(host="127.0.0.100")],
        delayed(0.2),
    )
    await Crawl(
        [url for site in sites for url in site.numbered(2)],
        GATEWAY=gateway.url,
        **beside(theirs.Gateway),
    )
    assert [len(site.pages) for site in sites] == [2, 2]
    # The gateway's rules are read only when a page is to go there.
    assert smallest_gap(gateway, skip=2) >= 0.2


class FetchesAndFails(theirs.LikeSelenium):
    async def process_request(self, request):
        response = await super().process_request(request)
        if not request.url.endswith(ROBOTS):
            raise RuntimeError("the driver has crashed")
        return response


@crawls
async def test_a_middlewares_own_fetch_counts_for_the_delay_even_if_it_fails(serve):
    site = serve(delayed(0.2))
    await Crawl(site.numbered(3), **beside(FetchesAndFails))
    assert (len(site.pages), smallest_gap(site) >= 0.2) == (3, True)


@crawls
async def test_a_dry_run_records_a_rewritten_request_once(serve, gateway):
    site = serve(PRIVATE)
    crawl = await Crawl(
        site.urls("/private"),
        GATEWAY=gateway.url,
        ROBOTS_RFC_DRY_RUN=True,
        **beside(theirs.Gateway),
    )
    assert (site.pages, crawl.stats["robots_rfc/dry_run/rule"]) == (["/private"], 1)


@crawls
async def test_a_request_that_an_earlier_middleware_reroutes_is_judged_only_there(
    serve,
):
    first, second = serve("User-agent: *\nDisallow: /"), serve(PRIVATE)

    class Moves:
        def process_request(self, request):
            if request.url.startswith(first.url):
                return request.replace(url=request.url.replace(first.url, second.url))
            return None

    crawl = await Crawl(first.urls("/a", "/private"), **beside(Moves, 50))
    assert (first.paths, second.paths, crawl.reasons) == ([], [ROBOTS, "/a"], ["rule"])


class GatewayThatMarks(theirs.Gateway):
    def address(self, request):
        return None if request.meta.get("gateway_done") else super().address(request)


@pytest.mark.parametrize(
    ("sample", "middleware"),
    [
        ("rewritten-request-v1.json", theirs.Gateway),
        ("rewritten-request-v1-with-added-keys.json", GatewayThatMarks),
    ],
)
@crawls
async def test_a_stored_request_for_a_gateway_is_judged_as_the_one_that_it_stands_for(
    serve, gateway, sample, middleware
):
    site = serve(PRIVATE)
    text = (Path(__file__).parent / "fixtures" / sample).read_text()
    fields = json.loads(
        text.replace("http://gateway.example", gateway.url).replace(
            "http://shop.example", site.url
        )
    )

    class Resumes(Follower):
        async def start(self):
            yield request_from_dict(fields, spider=self)

    crawl = await Crawl(spider=Resumes, GATEWAY=gateway.url, **beside(middleware))
    assert any(quote(site.url + ROBOTS, safe="") in path for path in gateway.paths)
    assert (site.paths, crawl.stats["robots_rfc/blocked_urls"]) == (
        [ROBOTS],
        site.urls("/private"),
    )


@crawls
async def test_a_response_that_ended_at_a_forbidden_url_is_withheld_with_one_warning(
    serve, caplog
):
    other = serve(PRIVATE)
    targets = {
        "/1": "/private/1?key=k",
        "/2": f"{other.url}/private",
        "/3": "/a",
        "/4": f"{other.url}/a",
    }
    site = serve(PRIVATE, {path: redirect(target) for path, target in targets.items()})
    crawl = await Crawl(site.urls(*targets), **beside(theirs.LikeSelenium))
    assert crawl.fetched == sorted([f"{site.url}/a", f"{other.url}/a"])
    assert (crawl.reasons, crawl.stats["robots_rfc/withheld"]) == (["rule"] * 2, 2)
    assert set(crawl.stats["robots_rfc/blocked_urls"]) == {
        f"{site.url}/private/1?key=***",
        f"{other.url}/private",
    }
    (warning,) = logged(caplog, "WARNING")
    assert ("/private" in warning, "followRedirect" in warning, "key=" in warning) == (
        True,
        True,
        False,
    )


@crawls
async def test_an_exemption_covers_where_a_download_ends_only_on_its_own_host(serve):
    other = serve(PRIVATE)
    site = serve(
        PRIVATE,
        {"/here": redirect("/private"), "/there": redirect(f"{other.url}/private")},
    )
    requests = [
        {"url": url, "meta": {"dont_obey_robotstxt": True}}
        for url in site.urls("/here", "/there")
    ]
    crawl = await Crawl(requests, **beside(theirs.LikeSelenium))
    assert (crawl.fetched, crawl.reasons) == (site.urls("/private"), ["rule"])


class EndsNowhere:
    def process_response(self, request, response):
        return (
            response
            if request.url.endswith(ROBOTS)
            else response.replace(url=request.meta["end"])
        )


@pytest.mark.parametrize(
    "end", ["about:blank", "chrome-error://chromewebdata/", "http://host:port/"]
)
@crawls
async def test_a_response_whose_url_names_no_site_is_delivered(serve, end):
    crawl = await Crawl(
        [{"url": serve(PRIVATE).url, "meta": {"end": end}}], **beside(EndsNowhere)
    )
    assert crawl.fetched == [end]


@crawls
async def test_a_stop_while_the_end_of_a_download_is_judged_delivers_nothing(serve):
    other = serve(hang)
    site = serve(404, {"/": redirect(f"{other.url}/a")})
    crawl = Crawl([site.url], **beside(theirs.LikeSelenium), ROBOTS_RFC_TIMEOUT=3600)
    await until(lambda: other.fetches)
    assert (await crawl.stop()).fetched == []


class ReplacesForEver:
    def process_request(self, request):
        return request.copy()


@crawls
async def test_a_middleware_that_always_replaces_our_request_is_an_outage_and_no_hang(
    serve,
):
    crawl = await Crawl([serve().url], **beside(ReplacesForEver), **AT_ONCE)
    assert "the middlewares keep replacing the request" in str(crawl.errors[0])


class SecondGateway(theirs.Gateway):
    def address(self, request):
        first = self.crawler.settings["GATEWAY"]
        return (
            request.url.replace(first, self.crawler.settings["MIRROR"])
            if request.url.startswith(first)
            else None
        )


class FirstGateway(theirs.Gateway):
    def address(self, request):
        return (
            None
            if request.url.startswith(self.crawler.settings["MIRROR"])
            else super().address(request)
        )


@crawls
async def test_a_request_that_is_rewritten_twice_keeps_to_its_sites_delay(
    serve, gateway
):
    site, middlewares = (
        serve(delayed(0.2)),
        {**OURS, FirstGateway: 543, SecondGateway: 544},
    )
    await Crawl(
        site.numbered(3),
        GATEWAY=serve().url,
        MIRROR=gateway.url,
        DOWNLOADER_MIDDLEWARES=middlewares,
    )
    assert (len(site.pages), smallest_gap(site) >= 0.2) == (3, True)


class NeedsAnAccount:
    def process_request(self, request):
        request.headers["X-Account"] = request.meta["account"]


@crawls
async def test_a_middleware_that_fails_on_our_request_closes_no_site(serve):
    site = serve(PRIVATE)
    requests = [
        {"url": url, "meta": {"account": "1"}} for url in site.urls("/private", "/a")
    ]
    await Crawl(requests, **beside(NeedsAnAccount), **AT_ONCE)
    assert site.paths == [ROBOTS, "/a"]


class Replays:
    def process_request(self, request):
        if request.url.endswith(ROBOTS):
            raise IgnoreRequest("not in the archive")
        return HtmlResponse(request.url, flags=["cached"])


@crawls
async def test_a_projects_own_replay_reaches_no_site_and_loses_no_page(serve):
    site = serve(PRIVATE)
    crawl = await Crawl(site.urls("/a"), **beside(Replays))
    assert (site.log, crawl.fetched) == ([], site.urls("/a"))


class LogsInElsewhere(Component):
    def process_response(self, request, response):
        if "back" in request.meta:
            return request.meta["back"].replace(
                headers={"Authorization": "token"}, dont_filter=True
            )
        meta = {"back": request, "dont_obey_robotstxt": True}
        return (
            scrapy.Request(self.crawler.settings["SSO"], meta=meta)
            if response.status == 401
            else response
        )


@crawls
async def test_a_page_that_comes_back_from_a_detour_does_not_stand_for_the_detour(
    serve,
):
    sso, site = (
        serve("User-agent: *\nDisallow: /"),
        serve(404, {"/a": in_turn(401, "page")}),
    )
    crawl = await Crawl(
        site.urls("/a"), SSO=f"{sso.url}/token", **beside(LogsInElsewhere)
    )
    assert (sso.paths, crawl.fetched) == (["/token"], site.urls("/a"))


class DownloadsFromGateway(theirs.Gateway):
    async def process_request(self, request):
        if url := self.address(request):
            return await self.crawler.engine.download_async(
                scrapy.Request(url, meta={"dont_obey_robotstxt": True})
            )
        return None


@crawls
async def test_a_middleware_may_answer_with_an_exempt_download_of_its_own(
    serve, gateway
):
    site, gateway.routes[ROBOTS] = serve(PRIVATE), "User-agent: *\nDisallow: /"
    crawl = await Crawl(
        site.urls("/private", "/a"), GATEWAY=gateway.url, **beside(DownloadsFromGateway)
    )
    assert (site.pages, len(crawl.fetched), crawl.reasons) == (["/a"], 1, ["rule"])


@crawls
async def test_a_gateways_own_redirect_is_followed_there_and_its_key_is_not_stored(
    serve, gateway, tmp_path
):
    site = serve(PRIVATE)
    gateway.routes["/moved"] = gateway.routes["/fetch"]
    gateway.routes["/fetch"] = lambda handler: redirect(
        handler.path.replace("/fetch", "/moved")
    )(handler)
    store = tmp_path / "robots.db"
    await Crawl(
        site.urls("/private"),
        GATEWAY=gateway.url,
        ROBOTS_RFC_STORE=f"sqlite:///{store}",
        **beside(theirs.Gateway),
    )
    assert site.paths == [ROBOTS]
    assert (
        PRIVATE.encode() in store.read_bytes(),
        KEY.encode() in store.read_bytes(),
    ) == (True, False)


class KeyInPath(theirs.Gateway):
    def address(self, request):
        return (
            super().address(request)
            and f"{self.crawler.settings['GATEWAY']}/{KEY}/{request.url}"
        )


@crawls
async def test_a_key_in_a_gateways_path_is_hidden_too(serve, tmp_path):
    site = serve()
    gateway = serve(
        404,
        {
            f"/{KEY}/{site.url}{ROBOTS}": PRIVATE,
            f"/{KEY}/{site.url}/a": links(f"{site.url}/private"),
        },
    )
    await Crawl(
        site.urls("/a"),
        GATEWAY=gateway.url,
        ROBOTS_RFC_REPORT=tmp_path / "r.jsonl",
        **beside(KeyInPath),
    )
    assert (
        json.loads((tmp_path / "r.jsonl").read_text())["referer"]
        == f"{gateway.url}/***/{site.url}/a"
    )


class RenamesAndFetches(theirs.LikeSelenium):
    async def process_request(self, request):
        request.headers["User-Agent"] = "MyBot"
        return await super().process_request(request)


@crawls
async def test_the_rules_for_a_fetching_middlewares_name_hold_from_its_first_page_on(
    serve,
):
    site = serve(
        "User-agent: MyBot\nCrawl-delay: 0.2\nDisallow: /private",
        {"/": links("/a", "/private")},
    )
    crawl = await Crawl(site.urls("/"), **beside(RenamesAndFetches))
    assert (crawl.fetched, crawl.reasons, smallest_gap(site, skip=1) >= 0.2) == (
        site.urls("/", "/a"),
        ["rule"],
        True,
    )


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("trouble", ["a gateway hangs", "a proxy refuses the tunnel"])
def test_the_error_of_a_dead_site_has_no_key_or_password(
    serve, launch, trouble, client
):
    gateway, settings = (
        serve(404, {"/fetch": hang}),
        {"ROBOTS_RFC_TIMEOUT": 1, **AT_ONCE, **CLIENTS[client][0]},
    )
    if "gateway" in trouble:
        request = {"url": serve().url}
        settings |= {
            "GATEWAY": gateway.url,
            **beside("tests.support.middlewares.Gateway"),
        }
    else:
        request = {
            "url": "https://a.test/",
            "meta": {"proxy": f"http://user:{KEY}@127.0.0.1:{gateway.port}"},
        }
    (chain,) = launch([request], **settings).result()["tracebacks"]
    assert ("Traceback" in chain, KEY in chain) == (True, False)


@crawls
async def test_the_warning_for_a_request_that_cannot_be_saved_has_no_key(
    serve, tmp_path, caplog
):
    site, gateway = serve(delayed(0.5)), serve(404, {"/fetch": theirs.gateway_route})
    requests = [{"url": url, "meta": {"f": lambda: 1}} for url in site.numbered(8)]
    crawl = Crawl(
        requests,
        GATEWAY=gateway.url,
        JOBDIR=str(tmp_path),
        **beside(theirs.Gateway),
        **HOLDING,
    )
    await until(lambda: site.pages)
    await crawl.stop()
    warnings = "".join(logged(caplog, "WARNING"))
    assert ("api_key=***" in warnings, KEY in warnings) == (True, False)


@pytest.mark.parametrize("fail", [False, True])
@pytest.mark.parametrize("signal", ["headers_received", "bytes_received"])
@pytest.mark.parametrize("client", [name for name in CLIENTS if name != "reactorless"])
@crawls
async def test_a_projects_stop_download_does_not_cut_robots_txt(
    serve, tmp_path, signal, fail, client
):
    def only_html(request):
        seen.add(request.url)
        if not request.url.endswith("/a"):
            raise StopDownload(fail=fail)

    seen, site = (
        set(),
        serve(reply("#" * 300_000 + f"\n{PRIVATE}", Content_Type="text/plain")),
    )
    settings = {
        "ROBOTS_RFC_STORE": f"sqlite:///{tmp_path}/robots.db",
        **CLIENTS[client][0],
    }
    watch = {
        "before": lambda crawler: crawler.signals.connect(
            only_html, getattr(scrapy.signals, signal)
        )
    }
    crawl = await Crawl(site.urls("/private", "/a", "/b.zip"), **watch, **settings)
    assert (sorted(site.paths), site.url + ROBOTS in seen) == (
        ["/a", "/b.zip", ROBOTS],
        True,
    )
    assert (
        any("download_stopped" in response.flags for response in crawl.spider.responses)
        != fail
    )
    await Crawl(site.urls("/private"), **settings)
    assert len(site.log) == 3


@crawls
async def test_a_stub_that_a_handler_marks_as_stopped_is_no_file(serve, tmp_path):
    class Stops:
        lazy = False

        async def download_request(self, request):
            asked.append(request.url)
            return HtmlResponse(request.url, flags=["download_stopped"])

        async def close(self):
            pass

    asked, site = [], serve()
    crawl = await Crawl(
        site.urls("/private"), DOWNLOAD_HANDLERS={"http": Stops}, **AT_ONCE
    )
    assert (asked, crawl.reasons) == (site.urls(ROBOTS), ["unreachable"])


class Blanks(Component):
    def process_response(self, request, response):
        if not request.url.endswith(ROBOTS):
            return response
        response = response.replace(body=b"")
        if self.crawler.settings.getbool("DROPS"):
            raise IgnoreRequest
        return response


@pytest.mark.parametrize("drops", [True, False])
@crawls
async def test_what_a_middleware_makes_of_the_file_does_not_take_its_place(
    serve, drops
):
    site = serve(PRIVATE)
    await Crawl(site.urls("/private", "/a"), DROPS=drops, **beside(Blanks))
    assert site.paths == [ROBOTS, "/a"]


@pytest.mark.parametrize("wait", ["Crawl-delay", "DOWNLOAD_DELAY"])
@crawls
async def test_a_request_is_judged_again_after_a_wait_behind_the_middlewares(
    serve, cache, a_day_later, wait
):
    stale = reply("page", ETag='"1"', Cache_Control="max-age=0")
    rules = reply(
        delayed(0.3) if wait == "Crawl-delay" else PRIVATE, Cache_Control="no-store"
    )
    site = serve(rules, {f"/page/{n}": stale for n in range(6)})
    await Crawl(site.numbered(6), ROBOTS_RFC_CRAWL_DELAY=False, **cache, **RFC2616)
    site.log.clear()
    site.routes[ROBOTS] = in_turn(rules, "User-agent: *\nDisallow: /")
    site.routes |= {
        f"/page/{n}": once(lambda: crawl.dequeued >= 2, a_day_later(stale))
        for n in range(6)
    }
    settings = (
        {"DOWNLOAD_DELAY": 0.3, "CONCURRENT_REQUESTS_PER_DOMAIN": 1}
        if wait == "DOWNLOAD_DELAY"
        else {}
    )
    crawl = Crawl(site.numbered(6), **cache, **RFC2616, **settings)
    await crawl
    assert (len(site.pages), crawl.reasons) == (1, ["rule"] * 5)


@crawls
async def test_a_request_whose_rules_expire_in_its_slot_goes_if_still_allowed(
    serve, a_day_later
):
    reached = []

    def note(request):
        reached.append(request.url)

    def watch(crawler):
        crawler.signals.connect(note, signals.request_reached_downloader)

    def both_are_in_the_slot():
        return set(site.numbered(2)) <= set(reached)

    first = once(both_are_in_the_slot, a_day_later(""))
    site = serve(PRIVATE, dict.fromkeys(["/page/0", "/page/1"], in_turn(first, "")))
    await Crawl(
        site.numbered(2),
        before=watch,
        CONCURRENT_REQUESTS_PER_DOMAIN=1,
        DOWNLOAD_DELAY=0.25,
    )
    assert [path == ROBOTS for path in site.paths] == [True, False, True, False]


class TriesAMirror(Component):
    def process_request(self, request):
        return self.moved(request) if self.crawler.settings.getbool("AT_ONCE") else None

    def process_response(self, request, response):
        return (self.moved(request) if response.status == 404 else None) or response

    def moved(self, request):
        site, mirror = self.crawler.settings["SITES"]
        return (
            request.replace(url=f"{mirror}/a") if request.url == f"{site}/a" else None
        )


@pytest.mark.parametrize("at_once", [False, True])
@crawls
async def test_the_proof_names_the_site_that_served_the_page(serve, at_once):
    site, mirror = serve(PRIVATE, {"/a": 404}), serve("User-agent: *\nAllow: /a")
    crawl = await Crawl(
        site.urls("/a"),
        SITES=[site.url, mirror.url],
        AT_ONCE=at_once,
        **beside(TriesAMirror),
    )
    proof = crawl.spider.responses[0].meta["robots_rfc"]
    assert (mirror.paths, proof["robots_url"], proof["line_text"]) == (
        [ROBOTS, "/a"],
        mirror.url + ROBOTS,
        "Allow: /a",
    )


class FallsBackOnTheGateway(theirs.Gateway):
    def process_request(self, request):
        return None

    def process_response(self, request, response):
        return (
            request.replace(url=self.address(request))
            if response.status == 403
            else response
        )


@crawls
async def test_a_second_try_through_a_gateway_still_counts_as_the_sites(serve, gateway):
    site = serve(delayed(0.3), {"/a": in_turn(403, "")})
    crawl = await Crawl(
        site.urls("/a"), GATEWAY=gateway.url, **beside(FallsBackOnTheGateway)
    )
    assert (site.pages, smallest_gap(site) >= 0.3) == (["/a", "/a"], True)
    assert (
        crawl.spider.responses[0].meta["robots_rfc"]["robots_url"] == site.url + ROBOTS
    )


@crawls
async def test_a_queued_gateway_request_for_a_host_now_exempt_is_the_gateways_alone(
    serve,
):
    site = serve("User-agent: *\nDisallow: /")
    gateway = serve(PRIVATE)
    requests = [
        {"url": url, "meta": {"_robots_rfc_rewritten": [url, f"{site.url}/a"]}}
        for url in gateway.urls("/fetch", "/private")
    ]
    await Crawl(requests, ROBOTS_RFC_EXEMPT_HOSTS=[site.host])
    assert gateway.paths == [ROBOTS, "/fetch"]
    assert site.log == []
