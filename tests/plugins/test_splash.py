"""scrapy-splash, against a mock of Splash on loopback."""

import json

import pytest
from w3lib.http import basic_auth_header
from w3lib.url import canonicalize_url

from ..support.crawling import BUILT_IN, OURS, Crawl, crawls
from ..support.middlewares import fetch_plainly
from ..support.sites import PRIVATE, ROBOTS, reply

NEEDS = ["scrapy_splash"]
MIDDLEWARES = {
    "scrapy_splash.SplashCookiesMiddleware": 723,
    "scrapy_splash.SplashMiddleware": 725,
}


@pytest.fixture
def splash(serve, monkeypatch):
    def render(handler):
        reply(fetch_plainly(json.loads(handler.body)["url"])[2])(handler)

    # The plugin imports this from where newer versions of Scrapy no longer have it.
    monkeypatch.setattr(
        "scrapy.utils.url.canonicalize_url", canonicalize_url, raising=False
    )
    site = serve(404, {"/render.html": render}, host="127.0.0.99")
    middlewares = {**OURS, BUILT_IN: None, **MIDDLEWARES}
    site.settings = {
        "SPLASH_URL": site.url,
        "DOWNLOADER_MIDDLEWARES": middlewares,
        "ROBOTSTXT_OBEY": True,
    }
    site.settings["SPLASH_SLOT_POLICY"] = (
        "scrapy_default"  # The others need a method that Scrapy has renamed.
    )
    return site


def rendered(urls, **args):
    return [
        {
            "url": url,
            "meta": {"splash": {"endpoint": "render.html", "args": dict(args)}},
        }
        for url in urls
    ]


@crawls
async def test_the_spiders_login_goes_only_to_splash(serve, splash, caplog):
    site = serve(PRIVATE)
    login = {"http_user": "me", "http_pass": "pw", "http_auth_domain": None}
    crawl = await Crawl(
        rendered(site.urls("/private", "/a")), **login, **splash.settings
    )
    assert site.paths == [ROBOTS, "/a"]
    assert crawl.reasons == ["rule"]
    assert "Error caught" not in caplog.text
    assert {hit.headers.get("Authorization") for hit in site.log} == {None}
    assert {hit.headers.get("Authorization") for hit in splash.log} == {
        basic_auth_header("me", "pw").decode()
    }


@crawls
async def test_robots_txt_takes_the_proxy_that_splash_is_told_to_use(serve, splash):
    site = serve(403)
    proxy = serve(PRIVATE)
    crawl = await Crawl(
        rendered(site.urls("/private"), proxy=proxy.url), **splash.settings
    )
    assert (site.log, proxy.paths, crawl.reasons) == ([], site.urls(ROBOTS), ["rule"])
