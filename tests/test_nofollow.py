import json

import pytest
from scrapy.http import HtmlResponse, Response

from scrapy_robots_rfc import page_directives

from .support.crawling import Crawl, crawls
from .support.sites import links, reply

ON = {"ROBOTS_RFC_NOFOLLOW": True, "ADDONS": {"scrapy_robots_rfc.Addon": 100}}
PAGE = links("/a")


@pytest.mark.parametrize(
    ("tag", "header", "followed"),
    [
        ('<META NAME="Robots" CONTENT="NoIndex,NOFOLLOW">', None, False),
        ('<meta name="testbot" content="none">', None, False),
        (
            '<meta name="otherbot" content="nofollow">'
            '<meta name="robots" content="noindex">',
            None,
            True,
        ),
        ('<!-- <meta name="robots" content="nofollow"> -->', None, True),
        ("", "NoFollow", False),
        ("", "otherbot: noindex, TestBot: none", False),
        ("", "otherbot: noindex, nofollow", True),
        ("", "max-image-preview: none", True),
    ],
)
@crawls
async def test_links_under_a_nofollow_that_speaks_to_us_are_dropped(
    serve, tag, header, followed
):
    site = serve(404, {"/": reply(PAGE + tag, X_Robots_Tag=header)})
    crawl = await Crawl([site.url], **ON)
    assert site.pages == (["/", "/a"] if followed else ["/"])
    assert crawl.stats.get("robots_rfc/blocked/nofollow", 0) == (not followed)
    assert "robotstxt/forbidden" not in crawl.stats


@crawls
async def test_a_rel_nofollow_link_is_dropped_unless_the_page_also_offers_it_plainly(
    serve, tmp_path
):
    marked = "".join(
        f'<a rel="ugc NoFollow" href="{href}">'
        for href in ("ad?b=1&amp;a=é", "both#top")
    )
    site = serve(
        404,
        {
            "/": links("/plain", "/x/both")
            + f'<base href="/x/">{marked}<a rel="nofollowing" href="/odd">'
        },
    )
    await Crawl(site.urls("/"), ROBOTS_RFC_REPORT=tmp_path / "r.jsonl", **ON)
    assert sorted(site.pages) == ["/", "/odd", "/plain", "/x/both"]
    block = json.loads((tmp_path / "r.jsonl").read_text())
    assert (block["reason"], block["line_text"], block["referer"]) == (
        "nofollow",
        'rel="nofollow"',
        f"{site.url}/",
    )


@pytest.mark.parametrize(
    "settings",
    [
        {"ROBOTS_RFC_NOFOLLOW": False},
        {"ROBOTS_RFC_DRY_RUN": True},
        {"ROBOTS_RFC_EXEMPT_HOSTS": ["127.0.0.1"]},
        {"ROBOTSTXT_OBEY": False},
    ],
    ids=str,
)
@crawls
async def test_links_are_followed_when_nofollow_is_not_enforced(serve, settings):
    site = serve(404, {"/": reply(PAGE, X_Robots_Tag="none")})
    crawl = await Crawl([site.url], **ON | settings)
    assert site.pages == ["/", "/a"]
    assert ("robots_rfc/dry_run/nofollow" in crawl.stats) == (
        "ROBOTS_RFC_DRY_RUN" in settings
    )


@crawls
async def test_the_setting_without_its_middleware_is_an_error(serve):
    with pytest.raises(ValueError, match=r"RobotsMetaMiddleware.*SPIDER_MIDDLEWARES"):
        await Crawl([serve().url], ROBOTS_RFC_NOFOLLOW=True)


def test_page_directives_gathers_tags_and_headers():
    headers = {
        "X-Robots-Tag": [
            "MyBot: unavailable_after: Friday, 25 Dec 2026 10:00 GMT, noarchive",
            "x: nosnippet",
        ]
    }
    body = (
        b'<meta name="robots" content="none max-snippet">'
        b'<meta name=mybot content="Max-Snippet: 20">'
    )
    response = HtmlResponse("http://example.com", headers=headers, body=body)
    assert page_directives(response, "Mozilla/5.0 (compatible; MyBot/1)") == {
        "unavailable_after:friday, 25 dec 2026 10:00 gmt",
        *("noarchive", "noindex", "nofollow", "max-snippet", "max-snippet:20"),
    }
    assert page_directives(
        Response("http://example.com/a.pdf", headers=headers, body=body), "X"
    ) == {"nosnippet"}


@pytest.mark.parametrize(
    "name",
    [
        "MJ12bot",
        "360Spider",
        "archive.org_bot",
        "Sogou web spider",
        "Googlebot-News",
        "YandexBot/3.0",
        "Mail.RU_Bot",
    ],
)
@pytest.mark.parametrize(
    "before", ["", "noarchive, ", "unavailable_after: 25 Dec 2026 10:00:00 GMT, "]
)
def test_a_prefix_with_a_real_crawlers_name_binds_that_crawler_and_no_other(
    name, before
):
    response = Response(
        "http://example.com",
        headers={"X-Robots-Tag": f"{before}{name}: noindex, nofollow"},
    )
    others = page_directives(response, "Googlebot")
    assert page_directives(response, name) - others == {"noindex", "nofollow"}
    assert page_directives(response, f"MyBot,{name.split()[0]}") - others == {
        "noindex",
        "nofollow",
    }
    assert len(others) == bool(before)
