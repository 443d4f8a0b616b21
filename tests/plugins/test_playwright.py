"""scrapy-playwright with a real Chromium.

The browser can resolve no name, and has its background traffic turned off.
"""

import json
import os
import shutil
import subprocess

import pytest
from scrapy.utils.defer import maybe_deferred_to_future
from twisted.internet.defer import ensureDeferred

from scrapy_robots_rfc import RobotsDenied

from ..support.crawling import Crawl, crawls, logged, until
from ..support.processes import block_until
from ..support.sites import (
    PRIVATE,
    ROBOTS,
    delayed,
    depending,
    hang,
    in_turn,
    once,
    redirect,
    reply,
    smallest_gap,
)
from ..support.spider import Follower

NEEDS = ["scrapy_playwright"]
HANDLER = "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.*",
]
# On a busy machine, a browser can take far longer than the usual limits allow.
SECONDS = 120
PATIENT = {"PLAYWRIGHT_DEFAULT_NAVIGATION_TIMEOUT": 2 * SECONDS * 1000}


@pytest.fixture(autouse=True)
def _the_browser_can_wait(monkeypatch):
    monkeypatch.setattr("scrapy_robots_rfc.browser.judge.PART_WAIT", SECONDS)
    monkeypatch.setattr("scrapy_robots_rfc.browser.judge.NAVIGATION_WAIT", SECONDS)


@pytest.fixture
def chromium():
    return shutil.which("chromium") or pytest.skip("needs chromium on the PATH")


@pytest.fixture
def browser(chromium):
    options = {"executable_path": chromium, "args": OFFLINE}
    return {
        "DOWNLOAD_HANDLERS": {"http": HANDLER, "https": HANDLER},
        "PLAYWRIGHT_LAUNCH_OPTIONS": options,
        **PATIENT,
    }


@pytest.fixture
def remote_browser(chromium, tmp_path):
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    options = [
        "--headless",
        "--remote-debugging-port=0",
        f"--user-data-dir={tmp_path}/profile",
        *as_root,
        *OFFLINE,
    ]
    process = subprocess.Popen([chromium, *options], stderr=subprocess.DEVNULL)
    port = tmp_path / "profile" / "DevToolsActivePort"
    block_until(lambda: port.exists() and port.read_text(), process)
    url = f"http://127.0.0.1:{port.read_text().split()[0]}"
    yield {"DOWNLOAD_HANDLERS": {"http": HANDLER}, "PLAYWRIGHT_CDP_URL": url, **PATIENT}
    process.terminate()
    process.wait()


def page(url, *steps, **meta):
    """Each step is the name of a page's method, with its arguments."""
    from scrapy_playwright.page import PageMethod

    methods = [PageMethod(*step) for step in steps]
    if methods:
        methods.insert(0, PageMethod("set_default_timeout", 2 * SECONDS * 1000))
    return {
        "url": url,
        "meta": {"playwright": True, "playwright_page_methods": methods, **meta},
    }


def until_it_leaves(path):
    return (
        "wait_for_function",
        f"location.pathname != '{path}' || location.protocol != 'http:'",
    )


def private(*sites):
    return [
        path for site in sites for path in site.paths if path.startswith("/private")
    ]


def pages(site):
    return sorted(path for path in site.pages if path != "/favicon.ico")


NAVIGATIONS = {
    "/redirect": lambda to: redirect(to),
    "/refresh": lambda to: f'<meta http-equiv="refresh" content="0; url={to}">',
    "/script": lambda to: f"<script>location = '{to}'</script>",
    "/form": lambda to: (
        f'<form method="post" action="{to}"></form>'
        "<script>document.forms[0].submit()</script>"
    ),
}


@pytest.mark.parametrize("where", ["browser", "remote_browser"])
@crawls
async def test_a_navigation_to_a_forbidden_url_fails_the_request_and_reaches_no_server(
    serve, request, where
):
    site = serve(PRIVATE)
    other = serve(PRIVATE)
    targets = {"here": "/private", "there": f"{other.url}/private", "allowed": "/a"}
    site.routes |= {
        f"{path}/{name}": route(f"{to}{path}")
        for path, route in NAVIGATIONS.items()
        for name, to in targets.items()
    }
    requests = [
        page(site.url + path, until_it_leaves(path))
        for path in site.routes
        if path != ROBOTS
    ]
    crawl = await Crawl(requests, **request.getfixturevalue(where))
    assert private(site, other) == []
    assert crawl.fetched == sorted(f"{site.url}/a{path}" for path in NAVIGATIONS)
    assert [str(error) for error in crawl.errors] == [
        "Forbidden by robots.txt: line 2: Disallow: /private"
    ] * 8
    assert crawl.stats["robotstxt/forbidden"] == 8
    assert site.fetches == 1
    assert other.fetches == 1


@pytest.mark.parametrize("where", ["browser", "remote_browser"])
@crawls
async def test_a_forbidden_frame_is_recorded_and_its_page_is_delivered(
    serve, request, tmp_path, where
):
    other = serve(PRIVATE, {"/outer": '<iframe src="/private/inner"></iframe>'})
    frames = [
        "/private/frame",
        "/away",
        "/a",
        f"{other.url}/private/frame",
        f"{other.url}/outer",
    ]
    body = (
        "".join(f'<iframe src="{url}"></iframe>' for url in frames)
        + '<object data="/private/object"></object>'
    )
    site = serve(PRIVATE, {"/": body, "/away": redirect("/private/moved")})
    crawl = await Crawl(
        [page(f"{site.url}/")],
        ROBOTS_RFC_REPORT=tmp_path / "r.jsonl",
        **request.getfixturevalue(where),
    )
    assert pages(site) == ["/", "/a", "/away"]
    assert pages(other) == ["/outer"]
    assert crawl.fetched == site.urls("/")
    blocks = [
        json.loads(line) for line in (tmp_path / "r.jsonl").read_text().splitlines()
    ]
    forbidden = site.urls("/private/frame", "/private/moved", "/private/object")
    assert sorted(block["url"] for block in blocks) == sorted(
        forbidden + other.urls("/private/frame", "/private/inner")
    )
    assert {(block["referer"], block["line_number"]) for block in blocks} == {
        (f"{site.url}/", 2)
    }


WORKER = reply(
    "oninstall = () => skipWaiting(); onactivate = e => e.waitUntil(clients.claim());"
    "onfetch = e => e.respondWith(fetch(e.request))",
    Content_Type="text/javascript",
)


@crawls
async def test_popups_and_service_workers_are_no_way_round(serve, browser):
    routes = {
        "/worker": "<script>navigator.serviceWorker.register('/w.js')</script>",
        "/w.js": WORKER,
    }
    site = serve(PRIVATE, routes)

    async def pop_up(tab):
        async with tab.expect_popup() as popup:
            await tab.evaluate("void open('/private/popup')")
        await (await popup.value).wait_for_load_state()

    through_worker = [
        ("wait_for_function", "navigator.serviceWorker.controller"),
        ("goto", f"{site.url}/private/sw"),
    ]
    requests = [
        page(site.url, (pop_up,)),
        page(f"{site.url}/worker", *through_worker, playwright_context="other"),
    ]
    crawl = await Crawl(requests, **browser)
    assert private(site) == []
    assert crawl.fetched == site.urls("/")
    assert crawl.reasons == ["rule"]
    assert sorted(crawl.stats["robots_rfc/blocked_urls"]) == site.urls(
        "/private/popup", "/private/sw"
    )


PARTS = (
    '<iframe src="/private/frame"></iframe><img src="/private/image">'
    '<script src="/a.js"></script>'
)


@pytest.mark.parametrize(
    ("settings", "fetched"),
    [
        ({}, []),
        ({"ROBOTS_RFC_BROWSER": "pages"}, ["/private/data", "/private/image"]),
        (
            {"ROBOTS_RFC_BROWSER": "off"},
            ["/private/data", "/private/frame", "/private/image"],
        ),
        (
            {"ROBOTS_RFC_DRY_RUN": True},
            ["/private/data", "/private/frame", "/private/image"],
        ),
    ],
    ids=str,
)
@crawls
async def test_the_setting_says_which_parts_of_a_page_are_judged(
    serve, browser, settings, fetched
):
    site = serve(PRIVATE, {"/": PARTS})
    crawl = await Crawl(
        [page(site.url, ("evaluate", "fetch('/private/data').catch(() => 0)"))],
        **browser,
        **settings,
    )
    assert sorted(private(site)) == fetched
    assert "/a.js" in site.paths
    assert crawl.fetched == site.urls("/")
    assert crawl.stats.get("robots_rfc/dry_run/rule", 0) == 3 * (
        "ROBOTS_RFC_DRY_RUN" in settings
    )


@crawls
async def test_blocked_scripts_and_data_get_one_warning_for_each_site(
    serve, browser, caplog
):
    pictures = serve(PRIVATE, {"/": '<img src="/private/image">'})
    data = serve(
        PRIVATE,
        {
            f"/page/{n}": '<script src="/private/a.js?token=t0p"></script>'
            for n in range(2)
        },
    )
    fetching = ("evaluate", "fetch('/private/data').catch(() => 0)")
    crawl = await Crawl(
        [page(pictures.url), *(page(url, fetching) for url in data.numbered(2))],
        **browser,
    )
    assert (private(pictures), private(data), len(crawl.fetched)) == ([], [], 3)
    (warning,) = logged(caplog, "WARNING")
    assert data.url in warning
    assert "ROBOTS_RFC_BROWSER" in warning
    assert "t0p" not in warning


@crawls
async def test_with_the_setting_off_a_page_that_ends_at_a_forbidden_url_is_withheld(
    serve, browser
):
    site = serve(PRIVATE, {"/": redirect("/private")})
    crawl = await Crawl([page(site.url)], ROBOTS_RFC_BROWSER="off", **browser)
    assert crawl.fetched == []
    assert crawl.reasons == ["rule"]
    assert crawl.stats["robots_rfc/withheld"] == 1


@crawls
async def test_a_url_that_a_script_only_shows_is_no_fetch(serve, browser):
    site = serve(
        PRIVATE, {"/": "<script>history.pushState(0, '', '/private')</script>"}
    )
    crawl = await Crawl([page(site.url)], **browser)
    assert (private(site), crawl.fetched) == ([], site.urls("/private"))


@crawls
async def test_an_exempt_page_is_exempt_on_its_own_host_and_lends_that_to_no_other_page(
    serve, browser
):
    other = serve(PRIVATE)
    frames = (
        '<iframe src="/private/own"></iframe>'
        f'<iframe src="{other.url}/private"></iframe>'
    )
    site = serve(
        PRIVATE,
        {"/private/page": frames, "/": '<iframe src="/private/other"></iframe>'},
    )
    crawl = await Crawl(
        [page(f"{site.url}/private/page", dont_obey_robotstxt=True), page(site.url)],
        **browser,
    )
    assert sorted(private(site, other)) == ["/private/own", "/private/page"]
    assert len(crawl.fetched) == 2


async def prepare(tab, request):
    await tab.add_init_script(
        "document.addEventListener('DOMContentLoaded', "
        "() => document.title = 'prepared')"
    )
    await tab.route("**", lambda route: route.continue_())


def no_images(asked):
    return asked.resource_type == "image"


@pytest.mark.parametrize("where", ["browser", "remote_browser"])
@crawls
async def test_the_users_own_callbacks_still_run_and_cannot_switch_ours_off(
    serve, request, where
):
    site = serve(PRIVATE, {"/": PARTS, "/plain": '<img src="/image">'})
    seen = []
    handlers = {"response": lambda response: seen.append(response.url)}
    callbacks = [prepare, f"{__name__}.prepare"]
    requests = [
        page(f"{site.url}/?{n}", playwright_page_init_callback=each)
        for n, each in enumerate(callbacks)
    ]
    requests.append(page(f"{site.url}/plain", playwright_page_event_handlers=handlers))
    crawl = await Crawl(
        requests, PLAYWRIGHT_ABORT_REQUEST=no_images, **request.getfixturevalue(where)
    )
    first, second, plain = sorted(
        crawl.spider.responses, key=lambda response: response.url
    )
    assert [response.css("title::text").get() for response in (first, second)] == [
        "prepared"
    ] * 2
    assert [
        response.meta["playwright_page_init_callback"] for response in (first, second)
    ] == callbacks
    assert "playwright_page_init_callback" not in plain.meta
    assert plain.url in seen
    assert not {"/private/frame", "/image"} & set(site.paths)


class KeepsThePage(Follower):
    async def parse(self, response):
        self.responses.append(response)
        tab = response.meta["playwright_page"]
        if response.url.endswith("/first"):
            yield self.request(
                response.urljoin("/second"),
                meta={**response.meta, "dont_obey_robotstxt": False},
            )
        else:
            with pytest.raises(Exception, match="ERR_BLOCKED_BY_CLIENT"):
                await tab.goto(response.urljoin("/private/later"))
            await tab.close()


@crawls
async def test_a_page_that_the_spider_keeps_stays_guarded_for_its_latest_request(
    serve, browser
):
    site = serve(PRIVATE)
    first = page(
        f"{site.url}/first", playwright_include_page=True, dont_obey_robotstxt=True
    )
    crawl = await Crawl([first], spider=KeepsThePage, **browser)
    assert pages(site) == ["/first", "/second"]
    assert crawl.stats["robots_rfc/blocked_urls"] == site.urls("/private/later")


@crawls
async def test_a_page_that_no_callback_gets_is_closed(serve, browser):
    site = serve(PRIVATE, {"/": redirect("/private")})
    requests = [
        page(f"{site.url}/?{n}", playwright_include_page=True) for n in range(3)
    ]
    crawl = await Crawl(requests, PLAYWRIGHT_MAX_PAGES_PER_CONTEXT=1, **browser)
    assert [type(error) for error in crawl.errors] == [RobotsDenied] * 3


@crawls
async def test_a_page_that_a_script_reserves_is_withheld_and_closed(serve, browser):
    script = "<script>document.write('<meta name=robots content=no' + 'ai>')</script>"
    site = serve(404, {"/": script})
    requests = [
        page(f"{site.url}/?{n}", playwright_include_page=True) for n in range(3)
    ]
    crawl = await Crawl(
        requests,
        PLAYWRIGHT_MAX_PAGES_PER_CONTEXT=1,
        ROBOTS_RFC_PURPOSES=["ai-train"],
        **browser,
    )
    assert crawl.reasons == ["usage"] * 3


@pytest.mark.parametrize("mode", ["pages", "off"])
@crawls
async def test_the_headers_of_the_page_that_a_script_leads_to_can_reserve_it(
    serve, browser, mode
):
    headers = [
        {"Content_Usage": "train-ai=n"},
        {"TDM_Reservation": 1},
        {"X_Robots_Tag": "noai"},
        {},
    ]
    site = serve(
        404,
        {
            f"/to/{n}": reply('<iframe src="/frame"></iframe>', **each)
            for n, each in enumerate(headers)
        },
    )
    site.routes |= {f"/{n}": NAVIGATIONS["/script"](f"/to/{n}") for n in range(4)}
    site.routes["/frame"] = reply(TDM_Reservation=1)
    requests = [page(f"{site.url}/{n}", ("wait_for_url", "**/to/*")) for n in range(4)]
    crawl = await Crawl(
        requests, ROBOTS_RFC_PURPOSES=["ai-train"], ROBOTS_RFC_BROWSER=mode, **browser
    )
    assert (crawl.fetched, crawl.reasons) == (site.urls("/to/3"), ["usage"] * 3)


@crawls
async def test_own_rules_hold_for_frames_and_navigations(serve, browser):
    routes = {
        "/api/": '<iframe src="/api/secret"></iframe><iframe src="/api/1"></iframe>',
        "/api/out": redirect("/a"),
    }
    site = serve("User-agent: *\nDisallow: /", routes)
    own = {site.host: "Allow: /api/\nDisallow: /api/secret"}
    crawl = await Crawl(
        [page(url) for url in site.urls(*routes)], ROBOTS_RFC_OWN_RULES=own, **browser
    )
    assert (pages(site), crawl.reasons) == (["/api/", "/api/1", "/api/out"], ["rule"])
    assert crawl.stats["robots_rfc/blocked/own_rule"] == 1


@pytest.mark.parametrize(
    ("mode", "lines"), [("pages", ["/", "/there", ""]), ("off", ["/", "/", "/"])]
)
@crawls
async def test_the_proof_is_for_the_last_url_that_was_judged(
    serve, browser, mode, lines
):
    other = serve("User-agent: *\nAllow: /there")
    exempt = serve()
    routes = {
        "/1": "<script>history.replaceState(0, '', '/private')</script>",
        "/2": redirect(f"{other.url}/there"),
    }
    site = serve(f"{PRIVATE}Allow: /", {**routes, "/3": redirect(exempt.url)})
    requests = [page(f"{site.url}/{n}") for n in "123"]
    crawl = await Crawl(
        requests,
        ROBOTS_RFC_BROWSER=mode,
        ROBOTS_RFC_EXEMPT_HOSTS=[exempt.host],
        **browser,
    )
    responses = sorted(
        crawl.spider.responses, key=lambda response: response.request.url
    )
    assert [
        response.meta["robots_rfc"]["line_text"].removeprefix("Allow: ")
        for response in responses
    ] == lines


@pytest.mark.parametrize(("policy", "framed"), [("deny", []), ("allow", ["/frame"])])
@crawls
async def test_a_frame_from_a_site_that_is_down_does_not_cost_its_page(
    serve, browser, monkeypatch, policy, framed
):
    monkeypatch.setattr("scrapy_robots_rfc.browser.judge.PART_WAIT", 0.3)
    down = serve(hang)
    site = serve(404, {"/": f'<iframe src="{down.url}/frame"></iframe>'})
    crawl = await Crawl(
        [page(site.url)], ROBOTS_RFC_UNREACHABLE=policy, ROBOTS_RFC_TIMEOUT=3, **browser
    )
    assert (crawl.fetched, down.pages) == (site.urls("/"), framed)
    assert crawl.stats.get("robots_rfc/blocked/unreachable", 0) == (not framed)


@crawls
async def test_a_page_waits_for_a_frames_large_file_and_briefly_for_an_outage(
    serve, browser, monkeypatch
):
    monkeypatch.setattr("scrapy_robots_rfc.browser.judge.PART_WAIT", 3)
    large = serve(PRIVATE + "# padding\n" * 30_000)
    down = serve(503)
    urls = [*large.urls("/frame", "/private"), f"{down.url}/frame"]
    site = serve(404, {"/": "".join(f'<iframe src="{url}"></iframe>' for url in urls)})
    # Its rules are read beforehand, so that only the verdicts have to be waited for.
    site.routes[ROBOTS] = once(lambda: large.pages, 404)
    crawl = await Crawl([large.url, page(site.url)], **browser)
    assert f"{site.url}/" in crawl.fetched
    assert large.pages == ["/", "/frame"]
    assert down.pages == []
    assert crawl.stats["robots_rfc/blocked/unreachable"] == 1


@crawls
async def test_a_page_with_the_only_slot_and_the_turn_may_lead_to_its_hosts_other_port(
    serve, browser
):
    other = serve(PRIVATE, host="127.0.0.1")
    site = serve(delayed(0.2), {"/": redirect(f"{other.url}/a")}, host="127.0.0.1")
    crawl = await Crawl(
        [page(site.url)],
        CONCURRENT_REQUESTS=1,
        CONCURRENT_REQUESTS_PER_DOMAIN=1,
        **browser,
    )
    assert crawl.fetched == other.urls("/a")


class BrowserForAll:
    def process_request(self, request):
        request.meta.setdefault("playwright", True)


def is_browser(headers):
    return "Upgrade-Insecure-Requests" in headers or "Sec-Fetch-Mode" in headers


@crawls
async def test_robots_txt_is_fetched_without_the_browser_if_possible_and_delay_holds(
    serve, browser
):
    site = serve(delayed(0.3), {"/favicon.ico": 404})
    middlewares = {"scrapy_robots_rfc.RobotsMiddleware": 100, BrowserForAll: 543}
    await Crawl(site.numbered(3), DOWNLOADER_MIDDLEWARES=middlewares, **browser)
    site.log[:] = [hit for hit in site.log if hit.path != "/favicon.ico"]
    assert [is_browser(hit.headers) for hit in site.log] == [False, True, True, True]
    assert smallest_gap(site) >= 0.3


@pytest.mark.parametrize("refusal", [403, 503])
@pytest.mark.parametrize(
    "file", [reply(PRIVATE, Content_Type="text/plain"), PRIVATE, redirect("/rules")]
)
@crawls
async def test_a_file_that_only_browsers_are_shown_is_fetched_with_the_browser(
    serve, browser, refusal, file
):
    site = serve(
        depending(is_browser, file, refusal),
        {"/rules": reply(PRIVATE, Content_Type="text/plain")},
    )
    crawl = await Crawl(
        [page(url) for url in site.urls("/private", "/a")],
        ROBOTS_RFC_HOLD_TIMEOUT=0,
        **browser,
    )
    assert private(site) == []
    assert crawl.fetched == site.urls("/a")
    assert crawl.reasons == ["rule"]


@crawls
async def test_a_browser_with_a_proxy_of_its_own_fetches_the_file_and_nothing_more(
    serve, browser, caplog
):
    site = serve()
    missing = serve()
    home = serve()
    answers = {site.host: redirect(f"{home.url}/home"), missing.host: 404}
    proxy = serve(
        lambda handler: depending(
            bool, answers[handler.headers["Host"].split(":")[0]], 500
        )(handler)
    )
    proxy.routes["/home"] = PARTS
    browser["PLAYWRIGHT_LAUNCH_OPTIONS"]["proxy"] = {"server": proxy.url}
    requests = [
        {**page(f"{each.url}/a"), "headers": {"Authorization": "Bearer t"}}
        for each in (site, missing)
    ]
    crawl = await Crawl(requests, ROBOTS_RFC_HOLD_TIMEOUT=0, **browser)
    ours = [
        hit
        for hit in proxy.log
        if hit.path.startswith("http://127.") and "favicon" not in hit.path
    ]
    assert {hit.path: "Authorization" in hit.headers for hit in ours} == {
        **dict.fromkeys([*site.urls(ROBOTS, "/a"), *missing.urls(ROBOTS, "/a")], True),
        f"{home.url}/home": False,
    }
    assert site.log == []
    assert missing.log == []
    assert home.log == []
    assert len(crawl.fetched) == 2
    assert logged(caplog, "WARNING") == []


LAST_WORDS = """
<script>
navigator.serviceWorker.register("/private/worker.js");
onpagehide = () => navigator.sendBeacon("/private/beacon");
</script>
<iframe srcdoc="<script>onpagehide = () => navigator.sendBeacon('/private/')</script>">
</iframe>
"""


@crawls
async def test_a_page_that_comes_instead_of_the_file_sends_nothing_by_its_scripts(
    serve, browser
):
    home = serve(PRIVATE, {"/home": LAST_WORDS})
    site = serve(depending(is_browser, redirect(f"{home.url}/home"), 403))
    crawl = await Crawl([page(f"{site.url}/a")], ROBOTS_RFC_HOLD_TIMEOUT=0, **browser)
    assert private(home) == []
    assert "/home" in home.paths
    assert crawl.fetched == site.urls("/a")


@crawls
async def test_what_a_page_sends_as_it_closes_is_not_put_down_to_another_page(
    serve, browser
):
    beacon = "<script>onpagehide = () => navigator.sendBeacon('/beacon')</script>"
    home = serve(404, {"/home": beacon})
    first = serve()
    moved = once(lambda: "/a" in first.paths, redirect(f"{home.url}/home"))
    second = serve(depending(is_browser, moved, 403))
    requests = [page(f"{site.url}/a") for site in (first, second)]
    crawl = await Crawl(requests, ROBOTS_RFC_HOLD_TIMEOUT=0, **browser)
    assert home.paths == ["/home"]
    assert len(crawl.fetched) == 2


@crawls
async def test_with_the_guard_off_a_browser_that_fetched_the_file_still_loads_pages(
    serve, browser
):
    site = serve(depending(is_browser, PRIVATE, 403), {"/a": PARTS})
    crawl = await Crawl(
        [page(url) for url in site.urls("/private", "/a")],
        ROBOTS_RFC_BROWSER="off",
        ROBOTS_RFC_HOLD_TIMEOUT=0,
        **browser,
    )
    assert sorted(private(site)) == ["/private/frame", "/private/image"]
    assert crawl.fetched == site.urls("/a")


@pytest.mark.parametrize("variant", ["persistent context", "thread"])
def test_it_holds_in_a_persistent_context_and_with_playwright_on_a_thread(
    serve, launch, browser, tmp_path, variant
):
    site = serve(
        PRIVATE,
        {
            "/": redirect("/private"),
            "/framed": '<iframe src="/private/frame"></iframe>',
        },
    )
    context = {
        "user_data_dir": str(tmp_path / "profile"),
        **browser["PLAYWRIGHT_LAUNCH_OPTIONS"],
    }
    more = (
        {"_PLAYWRIGHT_THREADED_LOOP": True}
        if variant == "thread"
        else {"PLAYWRIGHT_CONTEXTS": {"default": context}}
    )
    result = launch(
        [page(url) for url in site.urls("/", "/framed")], **browser, **more
    ).result()
    assert (private(site), result["responses"]) == ([], site.urls("/framed"))
    assert result["failures"] == [
        [f"{site.url}/", "Forbidden by robots.txt: line 2: Disallow: /private"]
    ]


class ClosesItsContext(Follower):
    async def parse(self, response):
        self.responses.append(response)
        await response.meta["playwright_page"].close()
        await response.meta["playwright_page"].context.close()


@crawls
async def test_the_fetch_leaves_no_context_open_where_each_request_has_its_own(
    serve, browser
):
    proxy = serve(PRIVATE)
    own = {
        "playwright_context_kwargs": {"proxy": {"server": proxy.url}},
        "playwright_include_page": True,
    }
    sites = [serve(), serve(), serve()]
    urls = [url for site in sites for url in site.urls("/private", "/a")]
    requests = [page(url, playwright_context=url, **own) for url in urls]
    crawl = await Crawl(
        requests, spider=ClosesItsContext, PLAYWRIGHT_MAX_CONTEXTS=2, **browser
    )
    assert (crawl.fetched, crawl.reasons) == (urls[1::2], ["rule"] * 3)
    assert [site.log for site in sites] == [[]] * 3


@crawls
async def test_the_fetch_does_not_wait_for_a_page_that_waits_for_it(
    serve, remote_browser
):
    other = serve(PRIVATE)
    site = serve(404, {"/": redirect(f"{other.url}/a")})
    crawl = await Crawl(
        [page(site.url)], PLAYWRIGHT_MAX_PAGES_PER_CONTEXT=1, **remote_browser
    )
    assert crawl.fetched == other.urls("/a")


@crawls
async def test_a_file_without_a_charset_is_read_as_utf8_in_the_browser_too(
    serve, remote_browser
):
    site = serve(
        reply("User-agent: *\nDisallow: /à\nDisallow: /東あ", Content_Type="text/plain")
    )
    crawl = await Crawl(
        [page(url) for url in site.urls("/à", "/東あ")], **remote_browser
    )
    assert (pages(site), crawl.reasons) == ([], ["rule"] * 2)


SPECULATION = json.dumps({"prefetch": [{"urls": ["/private"]}]})
LINK = '<a href="/private">link</a>'


@pytest.mark.parametrize("given_in", ["script", "header"])
@crawls
async def test_speculation_rules_bring_no_forbidden_page_to_the_spider(
    serve, browser, given_in
):
    site = serve(
        PRIVATE,
        {
            "/rules": reply(
                SPECULATION, Content_Type="application/speculationrules+json"
            )
        },
    )
    in_script = f'<script type="speculationrules">{SPECULATION}</script>{LINK}'
    site.routes["/"] = (
        in_script if given_in == "script" else reply(LINK, Speculation_Rules='"/rules"')
    )
    crawl = await Crawl(
        [
            page(
                site.url,
                ("wait_for_timeout", 1000),
                ("click", "a"),
                until_it_leaves("/"),
            )
        ],
        **browser,
    )
    assert (crawl.fetched, crawl.reasons) == ([], ["rule"])
    assert (
        len(private(site))
        == crawl.stats.get("robots_rfc/withheld", 0)
        <= (given_in == "header")
    )


async def modify_responses(tab, request):
    async def handle(route):
        await route.fulfill(response=await route.fetch())

    await tab.route("**", handle)


@crawls
async def test_a_route_that_fetches_by_itself_gets_no_forbidden_frame(serve, browser):
    site = serve(PRIVATE, {"/": '<iframe src="/private"></iframe>'})
    crawl = await Crawl(
        [page(site.url, playwright_page_init_callback=modify_responses)], **browser
    )
    assert private(site) == []
    assert crawl.fetched == site.urls("/")
    assert crawl.stats["robotstxt/forbidden"] == 1


class GoesOnInTheSamePage(Follower):
    def parse(self, response):
        tab = {"playwright_page": response.meta["playwright_page"]}
        yield self.request(
            **page(f"{response.url}#two", ("click", "a"), until_it_leaves("/"), **tab),
            dont_filter=True,
        )


@crawls
async def test_a_change_of_only_the_fragment_does_not_exempt_the_next_navigation(
    serve, browser
):
    site = serve(PRIVATE, {"/": LINK})
    crawl = await Crawl(
        [page(site.url, playwright_include_page=True)],
        spider=GoesOnInTheSamePage,
        **browser,
    )
    assert (private(site), crawl.reasons) == ([], ["rule"])


@crawls
async def test_pages_that_ask_for_one_url_at_once_each_get_their_own_verdict(
    serve, browser
):
    site = serve(PRIVATE, {"/go": redirect("/private")})
    exempt = {
        **page(f"{site.url}/private", dont_obey_robotstxt=True),
        "dont_filter": True,
    }
    crawl = await Crawl(
        [each for n in range(4) for each in (exempt, page(f"{site.url}/go?{n}"))],
        **browser,
    )
    assert len(private(site)) == 4
    assert crawl.fetched == site.urls("/private") * 4
    assert crawl.reasons == ["rule"] * 4


@crawls
async def test_a_popup_belongs_to_the_page_that_opened_it(serve, browser):
    site = serve(PRIVATE, {"/slow": once(lambda: private(site), "page")})

    async def pop_up(tab):
        await maybe_deferred_to_future(
            ensureDeferred(until(lambda: "/slow" in site.paths))
        )
        async with tab.expect_popup():
            await tab.evaluate("void open('/private/popup')")

    await Crawl(
        [page(site.url, (pop_up,), dont_obey_robotstxt=True), page(f"{site.url}/slow")],
        **browser,
    )
    assert private(site) == ["/private/popup"]


@crawls
async def test_the_page_of_a_retry_is_closed_too(serve, browser):
    site = serve(PRIVATE, {"/": in_turn(reply("busy", 503), redirect("/private"))})
    first = {**page(site.url, playwright_include_page=True), "priority": 9}
    crawl = await Crawl(
        [first, page(f"{site.url}/a")],
        CONCURRENT_REQUESTS=1,
        ROBOTS_RFC_MAX_HELD=0,
        **browser,
    )
    assert (crawl.fetched, crawl.reasons) == (site.urls("/a"), ["rule"])


@crawls
async def test_the_http_cache_gives_the_page_that_the_browser_gave(
    serve, browser, tmp_path
):
    site = serve(
        PRIVATE, {"/": "<script>history.replaceState(0, '', '/private')</script>"}
    )
    for _ in range(2):
        crawl = await Crawl(
            [page(site.url)],
            HTTPCACHE_ENABLED=True,
            HTTPCACHE_DIR=str(tmp_path),
            **browser,
        )
    assert (pages(site), crawl.fetched) == (["/"], site.urls("/private"))


@crawls
async def test_a_site_that_allows_some_parts_of_a_page_is_not_reported_as_closed(
    serve, browser, tmp_path
):
    images = serve(PRIVATE)
    tags = "".join(f'<img src="{url}">' for url in images.urls("/a", "/private"))
    site = serve("", {"/": tags})
    report = tmp_path / "report.html"
    await Crawl([page(f"{site.url}/")], ROBOTS_RFC_REPORT=report, **browser)
    html = report.read_text("utf-8")
    assert f"{images.url}/private" in html
    assert "none closed" in html
