"""scrapy-zyte-api, against a mock of the API on loopback."""

import json
from base64 import b64encode
from http.client import HTTPConnection
from urllib.parse import urljoin, urlsplit

import pytest

from ..support.crawling import Crawl, crawls, logged
from ..support.sites import (
    PRIVATE,
    ROBOTS,
    delayed,
    depending,
    hang_up,
    redirect,
    reply,
    smallest_gap,
)

NEEDS = ["scrapy_zyte_api"]
ZYTE_KEYS = ("zyte_api", "zyte_api_automap")
KEY = "0123456789abcdef0123456789abcdef"


def get(url, follow):
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc)
    connection.request(
        "GET", parts._replace(scheme="", netloc="").geturl(), headers={"Via": "api"}
    )
    with connection.getresponse() as answer:
        result = url, answer.status, answer.getheaders(), answer.read()
    connection.close()
    location = answer.getheader("Location")
    return get(urljoin(url, location), follow) if location and follow else result


@pytest.fixture
def api(serve):
    def extract(handler):
        site.queries.append(query := json.loads(handler.body))
        if site.forbids:
            problem = {
                "type": "/download/domain-forbidden",
                "title": "Domain Forbidden",
                "status": 451,
            }
            reply(json.dumps(problem), 451, Content_Type="application/problem+json")(
                handler
            )
            return
        url, status, headers, body = get(
            query["url"], query.get("followRedirect", True)
        )
        result = {
            "url": url,
            "statusCode": status,
            **({"session": query["session"]} if "session" in query else {}),
        }
        if query.get("browserHtml"):
            result["browserHtml"] = (
                f"<html><body><pre>{body.decode()}</pre></body></html>"
            )
        else:
            result["httpResponseBody"] = b64encode(body).decode()
            result["httpResponseHeaders"] = [
                {"name": name, "value": value} for name, value in headers
            ]
        reply(json.dumps(result), Content_Type="application/json")(handler)

    site = serve(routes={"/extract": extract}, host="127.0.0.99")
    site.queries = []
    site.forbids = False
    site.settings = {
        "ADDONS": {"scrapy_zyte_api.Addon": 500},
        "ZYTE_API_KEY": KEY,
        "ZYTE_API_URL": f"{site.url}/",
    }
    return site


@pytest.mark.parametrize("plain_clients_get", [403, 503, hang_up])
@pytest.mark.parametrize(
    "meta",
    [
        {"zyte_api_automap": True},
        {"zyte_api_automap": {"browserHtml": True, "geolocation": "IE"}},
        {"zyte_api": {"browserHtml": True, "geolocation": "IE"}},
    ],
    ids=str,
)
@crawls
async def test_the_fetch_goes_through_the_api_as_the_page_does_but_is_not_rendered(
    serve, api, meta, plain_clients_get
):
    site = serve(
        depending(lambda headers: "Via" in headers, PRIVATE, plain_clients_get)
    )
    requests = [{"url": url, "meta": meta} for url in site.urls("/private", "/a")]
    crawl = await Crawl(
        requests,
        ZYTE_API_TRANSPARENT_MODE=False,
        ROBOTS_RFC_HOLD_TIMEOUT=0,
        **api.settings,
    )
    assert (site.paths, crawl.reasons) == ([ROBOTS, "/a"], ["rule"])
    file, page = api.queries
    assert file.get("geolocation") == page.get("geolocation")
    assert "browserHtml" not in file


@crawls
async def test_the_delay_holds_in_transparent_mode_and_the_key_is_in_no_record(
    serve, api, caplog, tmp_path
):
    site = serve(delayed(0.2))
    crawl = await Crawl(
        [*site.numbered(3), f"{site.url}/private"],
        ROBOTS_RFC_REPORT=tmp_path / "r.html",
        **api.settings,
    )
    assert len(api.queries) == 4
    assert len(site.pages) == 3
    assert smallest_gap(site) >= 0.2
    assert KEY not in str(
        [crawl.stats, logged(caplog, "DEBUG"), (tmp_path / "r.html").read_text()]
    )


@pytest.mark.parametrize(
    "meta", [{}, {"zyte_api_automap": True}], ids=["transparent", "by meta"]
)
@crawls
async def test_the_projects_default_extraction_and_actions_are_not_asked_of_robots_txt(
    serve, api, meta
):
    site = serve(PRIVATE)
    defaults = {
        "product": True,
        "actions": [{"action": "scrollBottom"}],
        "geolocation": "IE",
    }
    settings = {
        "ZYTE_API_AUTOMAP_PARAMS": defaults,
        "ZYTE_API_TRANSPARENT_MODE": not meta,
    }
    await Crawl(
        [{"url": url, "meta": meta} for url in site.urls("/private", "/a")],
        **settings,
        **api.settings,
    )
    assert [defaults.keys() & query.keys() for query in api.queries] == [
        {"geolocation"},
        defaults.keys(),
    ]
    assert site.pages == ["/a"]


class WantsAPage:
    def check(self, response, request):
        return b"page" in response.body


@pytest.mark.parametrize("enabled_by", ["setting", "meta"])
@crawls
async def test_a_crawl_with_sessions_runs(serve, api, enabled_by):
    site = serve(PRIVATE)
    meta = {"zyte_api_session_enabled": True} if enabled_by == "meta" else {}
    settings = {
        "ZYTE_API_SESSION_ENABLED": not meta,
        "ZYTE_API_SESSION_POOL_SIZE": 2,
        "ZYTE_API_SESSION_DELAY": 0,
    }
    settings["ZYTE_API_SESSION_CHECKER"] = WantsAPage
    crawl = await Crawl(
        [{"url": url, "meta": meta} for url in site.urls("/private", "/a")],
        **settings,
        **api.settings,
    )
    assert crawl.fetched == site.urls("/a")
    assert crawl.reasons == ["rule"]
    assert "/private" not in site.paths
    assert all(
        ("session" in query) != query["url"].endswith(ROBOTS) for query in api.queries
    )


@crawls
async def test_a_crawl_runs_whose_sessions_begin_at_another_page_of_the_site(
    serve, api
):
    site = serve(PRIVATE)
    settings = {
        "ZYTE_API_SESSION_ENABLED": True,
        "ZYTE_API_SESSION_POOL_SIZE": 1,
        "ZYTE_API_SESSION_DELAY": 0,
    }
    settings |= {
        "ZYTE_API_SESSION_PARAMS": {"url": f"{site.url}/welcome", "browserHtml": True}
    }
    crawl = await Crawl(
        site.urls("/private", "/a"),
        ROBOTS_RFC_TIMEOUT=30,
        ROBOTS_RFC_HOLD_TIMEOUT=0,
        **settings,
        **api.settings,
    )
    assert crawl.fetched == site.urls("/a")
    assert crawl.reasons == ["rule"]
    assert "/private" not in site.paths


@pytest.mark.parametrize(
    "meta",
    [
        {},
        {"zyte_api_automap": {"geolocation": "IE"}},
        {"zyte_api": {"httpResponseBody": True}},
    ],
    ids=str,
)
@crawls
async def test_redirects_are_left_to_scrapy(serve, api, meta):
    site = serve(PRIVATE, {"/go": redirect("/private"), "/old": redirect("/new")})
    crawl = await Crawl(
        [{"url": url, "meta": meta} for url in site.urls("/go", "/old")], **api.settings
    )
    assert sorted(site.pages) == ["/go", "/new", "/old"]
    assert crawl.fetched == site.urls("/new")
    assert crawl.reasons == ["rule"]
    assert {
        key: value
        for key, value in crawl.spider.responses[0].meta.items()
        if key in ZYTE_KEYS
    } == meta


@pytest.mark.parametrize(
    "params", [{"followRedirect": True}, {"browserHtml": True}], ids=str
)
@crawls
async def test_a_redirect_that_the_api_follows_all_the_same_is_withheld(
    serve, api, caplog, params
):
    site = serve(PRIVATE, {"/go": redirect("/private")})
    crawl = await Crawl(
        site.urls("/go", "/a"), ZYTE_API_AUTOMAP_PARAMS=params, **api.settings
    )
    assert crawl.fetched == site.urls("/a")
    assert crawl.reasons == ["rule"]
    assert crawl.stats["robots_rfc/withheld"] == 1
    (warning,) = logged(caplog, "WARNING")
    assert f"{site.url}/private" in warning
    assert "followRedirect" in warning
    assert not any(query.get("followRedirect") is False for query in api.queries)


@crawls
async def test_a_domain_that_the_api_forbids_ends_the_crawl_as_the_plugin_means_it_to(
    serve, api
):
    api.forbids = True
    site = serve()
    crawl = await Crawl(site.numbered(3), **api.settings)
    assert crawl.stats["finish_reason"] == "failed_forbidden_domain"
    assert len(api.queries) == 1
    assert site.log == []
    assert [error.status for error in crawl.errors] == [451] * 3


@crawls
async def test_a_request_that_opts_out_of_the_api_goes_direct_with_its_robots_txt(
    serve, api
):
    site = serve(PRIVATE, {"/go": redirect("/private")})
    request = {"url": f"{site.url}/go", "meta": {"zyte_api_automap": False}}
    crawl = await Crawl([request], **api.settings)
    assert site.paths == [ROBOTS, "/go"]
    assert crawl.reasons == ["rule"]
    assert api.queries == []
