"""Only the site's own answer counts."""

import html
import logging

import pytest

from ..support.crawling import AT_ONCE, Crawl, crawls, logged
from ..support.middlewares import EmptyPageOnError, beside
from ..support.sites import (
    PRIVATE,
    ROBOTS,
    depending,
    hang_up,
    in_turn,
    redirect,
    reply,
)

LONG_HOST = "".join(map(chr, range(0x4E00, 0x4E00 + 5000)))


@pytest.mark.parametrize("status", [202, 206, 304, 305, 407, 408, 412, 416, 421, 425])
@crawls
async def test_a_status_that_is_not_the_sites_word_on_its_file_is_an_outage(
    serve, caplog, status
):
    site = serve(
        in_turn(reply("" if status == 304 else "<html>One moment", status), PRIVATE)
    )
    crawl = await Crawl(site.urls("/private", "/a"))
    assert (site.paths, crawl.reasons) == ([ROBOTS, ROBOTS, "/a"], ["rule"])
    (warning,) = logged(caplog, "WARNING")
    assert f"HTTP {status}" in warning


@pytest.mark.parametrize(
    "header", ["X_Squid_Error", "X_Crawlera_Error", "Zyte_Error_Type"]
)
@crawls
async def test_an_error_that_a_proxy_marks_as_its_own_is_an_outage(serve, header):
    site = serve(reply(status=403, **{header: "denied"}))
    assert (await Crawl([site.url], **AT_ONCE)).reasons == ["unreachable"]


@pytest.mark.parametrize(
    ("header", "value", "status"),
    [
        ("Range", "bytes=0-9", 206),
        ("If-None-Match", '"1"', 304),
        ("Accept", "application/json", 406),
    ],
)
@crawls
async def test_a_projects_default_headers_invite_no_other_answer(
    serve, header, value, status
):
    site = serve(
        depending(lambda headers: headers.get(header) == value, status, PRIVATE)
    )
    crawl = await Crawl(
        site.urls("/private", "/a"), DEFAULT_REQUEST_HEADERS={header: value}, **AT_ONCE
    )
    assert site.paths == [ROBOTS, "/a"]
    assert crawl.reasons == ["rule"]
    assert site.log[1].headers[header] == value


@crawls
async def test_an_empty_page_that_a_middleware_makes_of_an_error_is_no_empty_file(
    serve,
):
    site = serve(hang_up)
    crawl = await Crawl([site.url], **beside(EmptyPageOnError), **AT_ONCE)
    assert (site.pages, crawl.stats["robots_rfc/blocked/unreachable"]) == ([], 1)


@pytest.mark.parametrize(
    "coding", ["aws-chunked", "gzip", "br", "deflate", "zstd", "compress", "none"]
)
@crawls
async def test_a_body_that_is_plainly_text_is_read_whatever_its_label_says(
    serve, coding
):
    site = serve(reply(PRIVATE, Content_Encoding=coding))
    crawl = await Crawl(site.urls("/private", "/a"), **AT_ONCE)
    assert (site.pages, crawl.reasons) == (["/a"], ["rule"])


@pytest.mark.parametrize("hangs_up", [True, False])
@crawls
async def test_the_body_of_a_404_does_not_matter(serve, hangs_up):
    def too_short(handler):
        reply("gone", 404, Content_Length=500)(handler)
        handler.close_connection = hangs_up

    site = serve(too_short)
    await Crawl([site.url], ROBOTS_RFC_TIMEOUT=5, **AT_ONCE)
    assert site.pages == ["/"]


@pytest.mark.parametrize(
    "page",
    [
        "<html><body><pre>{}</pre></body></html>",
        '<html><head><meta name="color-scheme" content="light dark"></head>'
        '<body><pre style="x">{}</pre></body></html>',
        "<html><head></head><body>{}</body></html>",
    ],
)
@crawls
async def test_a_file_that_a_browser_has_rendered_is_obeyed(serve, page):
    site = serve(
        page.format(html.escape("User-agent: *\nDisallow: /*?a&b\nDisallow: /private"))
    )
    crawl = await Crawl(site.urls("/private", "/x?a&b", "/a"))
    assert site.pages == ["/a"]
    assert sorted(error.verdict.line_number for error in crawl.errors) == [2, 3]


@crawls
async def test_a_redirect_to_a_host_that_no_name_server_could_hold_leads_nowhere(
    serve, caplog, monkeypatch
):
    monkeypatch.setattr("encodings.punycode.punycode_encode", lambda text: 1 / 0)
    site = serve(redirect(f"http://{LONG_HOST}/".encode().decode("latin-1")))
    await Crawl([site.url])
    assert site.pages == ["/"]
    assert "to no web address" in logged(caplog, "WARNING")[0]


@crawls
async def test_a_refusal_and_an_html_page_allow_all_but_are_told_from_an_absent_file(
    serve, caplog, tmp_path
):
    sites = [
        serve(route)
        for route in (401, 403, "<!doctype html><title>Shop</title>", 404, PRIVATE)
    ]
    caplog.set_level(logging.INFO, "scrapy_robots_rfc")
    crawl = await Crawl(
        [site.url for site in sites], ROBOTS_RFC_REPORT=tmp_path / "r.html"
    )
    assert all(site.pages == ["/"] for site in sites)
    kinds = {
        key.rpartition("/")[2]: count
        for key, count in crawl.stats.items()
        if key.startswith("robots_rfc/sites/")
    }
    assert kinds == {"refused": 2, "html": 1, "absent": 1, "read": 1}
    assert logged(caplog, "INFO") == [
        "The crawler reads robots.txt as TestBot",
        "robots.txt blocked 0 requests. 2 sites refused to show robots.txt "
        "and 1 site sent an HTML page for "
        "robots.txt, which allows everything",
    ]
    report = (tmp_path / "r.html").read_text()
    for text in (
        "was refused (HTTP 401)",
        "was refused (HTTP 403)",
        "is an HTML page",
        "is not available (HTTP 404)",
    ):
        assert text in report


@pytest.mark.parametrize("status", [403, 404])
@crawls
async def test_an_answer_that_the_project_takes_for_a_ban_is_retried(serve, status):
    site = serve(in_turn(status, PRIVATE))
    await Crawl(site.urls("/private", "/a"), RETRY_HTTP_CODES=[status])
    assert site.paths == [ROBOTS, ROBOTS, "/a"]


class GetsPastChallenges:
    def process_response(self, request, response):
        return response.replace(**self.answer) if response.status == 503 else response


@pytest.mark.parametrize(
    ("answer", "pages"),
    [
        ({"status": 404}, ["/"]),
        ({"status": 200, "body": "Sitemap: /s"}, ["/"]),
        ({"status": 200}, []),
    ],
    ids=str,
)
@crawls
async def test_an_answer_that_a_middleware_fetched_again_counts_unlike_one_relabelled(
    serve, answer, pages
):
    site = serve(reply("<html>One moment", 503))
    await Crawl(
        [site.url],
        **beside(type("Solver", (GetsPastChallenges,), {"answer": answer})),
        **AT_ONCE,
    )
    assert site.pages == pages


@pytest.mark.parametrize(
    ("tag", "paths"),
    [
        ("<META HTTP-EQUIV=Refresh content=\"0; URL='/rules'\">", ["/rules"]),
        (
            '<noscript><meta http-equiv="refresh" content="0;url=/rules"></noscript>',
            ["/private"],
        ),
        ('<meta http-equiv="refresh" content="5;url=/robots.txt">', ["/private"]),
    ],
)
@crawls
async def test_a_meta_refresh_in_place_of_the_file_is_a_redirect(serve, tag, paths):
    site = serve(f"<html><body>{tag}", {"/rules": PRIVATE})
    await Crawl(site.urls("/private"))
    assert site.paths == [ROBOTS, *paths]
