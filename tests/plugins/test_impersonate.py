"""scrapy-impersonate, which sends pages with curl."""

import pytest

from ..support.crawling import Crawl, crawls
from ..support.sites import PRIVATE, ROBOTS, depending, hang_up, redirect

NEEDS = ["scrapy_impersonate"]
CURL = {
    "DOWNLOAD_HANDLERS": {"http": "scrapy_impersonate.ImpersonateDownloadHandler"},
    "ROBOTS_RFC_HOLD_TIMEOUT": 0,
}


def as_chrome(urls, **arguments):
    return [
        {"url": url, "meta": {"impersonate": "chrome", "impersonate_args": arguments}}
        for url in urls
    ]


@pytest.mark.parametrize("plain_clients_get", [403, 503, hang_up])
@crawls
async def test_the_fetch_impersonates_as_the_page_does(serve, plain_clients_get):
    site = serve(
        depending(lambda headers: "sec-ch-ua" in headers, PRIVATE, plain_clients_get)
    )
    crawl = await Crawl(
        as_chrome(site.urls("/private", "/a", "/d/../private/2")), **CURL
    )
    assert (site.paths, crawl.reasons) == ([ROBOTS, "/a"], ["rule"] * 2)


@crawls
async def test_a_redirect_is_stopped_unless_curl_follows_it_and_then_it_is_withheld(
    serve,
):
    site = serve(
        PRIVATE, {"/go": redirect("/private/1"), "/follow": redirect("/private/2")}
    )
    crawl = await Crawl(
        as_chrome(site.urls("/go"))
        + as_chrome(site.urls("/follow"), allow_redirects=True),
        **CURL,
    )
    assert (sorted(site.pages), crawl.fetched) == (["/follow", "/go", "/private/2"], [])
    assert (crawl.reasons, crawl.stats["robots_rfc/withheld"]) == (["rule"] * 2, 1)


@crawls
async def test_a_login_in_its_arguments_goes_to_its_own_origin_only(serve):
    other = serve(PRIVATE)
    site = serve(redirect(other.url + ROBOTS))
    await Crawl(
        as_chrome(
            site.urls("/private"),
            auth=("me", "pw"),
            allow_redirects=True,
            params={"page": 1},
        ),
        **CURL,
    )
    assert [
        (hit.path, "Authorization" in hit.headers) for hit in site.log + other.log
    ] == [
        (ROBOTS, True),
        (ROBOTS, False),
    ]
