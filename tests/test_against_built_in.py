"""Runs a table of set-ups under Scrapy's own middleware and under ours.

docs/dev/built-in.md lists each difference.
"""

import gzip
import re
from typing import NamedTuple

import pytest
from scrapy.exceptions import IgnoreRequest

from .support import middlewares as theirs
from .support.crawling import BUILT_IN, OURS, ROOT, USER_AGENT_MIDDLEWARE, Crawl, crawls
from .support.ftp import FtpSite
from .support.sites import (
    PRIVATE,
    ROBOTS,
    delayed,
    depending,
    hang_up,
    redirect,
    reply,
    slowly,
)

FETCHED, BLOCKED = "fetched", "blocked"
MINE = "User-agent: MyBot\nDisallow: /private"
LOGIN = {"Authorization": "Bearer token"}


class SetUp(NamedTuple):
    """A site and a project. What is compared is whether the spider gets ``path``."""

    file: object = PRIVATE
    path: str = "/private"
    settings: dict = {}
    middlewares: dict = {}
    request: dict = {}
    routes: dict = {}
    ftp: bool = False


class Renames:
    def process_request(self, request):
        request.headers["User-Agent"] = "MyBot"


class SetsCookie:
    def process_request(self, request):
        request.cookies = {"session": "1"}


class MovesToPrivate:
    def process_request(self, request):
        request._set_url(request.url.replace("/a", "/private"))


class NeverTheOtherHost:
    def process_request(self, request):
        if request.url.endswith("/rules"):
            raise IgnoreRequest


def to_other(path):
    return lambda handler: redirect(handler.server.other.url + path)(handler)


def after_cookie(route):
    return depending(
        lambda headers: "Cookie" in headers,
        route,
        reply(status=302, Location=ROBOTS, Set_Cookie="a=1"),
    )


def with_login(route):
    return depending(lambda headers: "Authorization" in headers, route, 401)


# Each set-up is tried for a forbidden path and an allowed one, and must come out the
# same under both middlewares.
ALIKE = {
    "plain": SetUp(),
    "slow file": SetUp(slowly(0.2, PRIVATE)),
    "delayed site": SetUp(delayed(0.05)),
    **{
        f"HTTP {status}": SetUp(status)
        for status in (204, 400, 401, 403, 404, 405, 410, 451)
    },
    "an HTML page": SetUp("<html><title>Shop</title>"),
    "a redirect": SetUp(redirect("/rules"), routes={"/rules": PRIVATE}),
    "a redirect to another host": SetUp(to_other("/rules")),
    "a meta refresh": SetUp(
        '<html><meta http-equiv="refresh" content="0;url=/rules">',
        routes={"/rules": PRIVATE},
    ),
    "a session cookie": SetUp(
        depending(lambda headers: "Cookie" in headers, PRIVATE, 403),
        middlewares={SetsCookie: 543},
    ),
    "a rule past 500 KiB": SetUp(
        f"User-agent: *\n{'#' * 2_700_000}\nDisallow: /private"
    ),
    "a name after a browser's": SetUp(
        MINE,
        settings={
            "USER_AGENT": "Mozilla/5.0 (X11) HeadlessChrome/130 Safari/537.36 MyBot/1.0"
        },
    ),
    "a loop": SetUp(redirect(ROBOTS)),
    "a cookie": SetUp(after_cookie(PRIVATE)),
    "an unknown coding": SetUp(reply(PRIVATE, Content_Encoding="aws-chunked")),
    "a rendered file": SetUp(f"<html><body><pre>\n{PRIVATE}</pre></body></html>"),
    "a login in the settings": SetUp(
        with_login(PRIVATE), settings={"DEFAULT_REQUEST_HEADERS": LOGIN}
    ),
    "the HTTP cache": SetUp(settings={"HTTPCACHE_ENABLED": True}),
    "RFC2616Policy": SetUp(
        settings={
            "HTTPCACHE_ENABLED": True,
            "HTTPCACHE_POLICY": "scrapy.extensions.httpcache.RFC2616Policy",
        }
    ),
    "an exempt request": SetUp(request={"meta": {"dont_obey_robotstxt": True}}),
    "two names": SetUp(MINE, settings={"ROBOTSTXT_USER_AGENT": "Other,MyBot"}),
    "the project's own User-Agent middleware": SetUp(
        f"User-agent: *\nDisallow: /\n{MINE}",
        settings={"USER_AGENT": "MyBot/1.0"},
        middlewares={USER_AGENT_MIDDLEWARE: None, theirs.SetsUserAgent: 400},
    ),
    "a filter of 404s": SetUp(404, middlewares={theirs.No404: 543}),
    "FTP": SetUp(ftp=True),
    **{
        middleware.__name__: SetUp(middlewares={middleware: 543})
        for middleware in (
            theirs.Copies,
            theirs.Serialises,
            theirs.Gateway,
            theirs.GatewayInPlace,
            theirs.LikeSplash,
            theirs.LikeSelenium,
        )
    },
}

# By the first cell of their row on that page.
DIFFERENT = {
    "robots.txt answers 5xx or 429": [
        SetUp(status, "/a") for status in (500, 503, 429)
    ],
    "It cannot be reached, or its body breaks off": [SetUp(hang_up, "/a")],
    "The answer is not the site's word on its file, "
    "such as a 202 challenge or a proxy's 407": [
        SetUp(status, "/a") for status in (202, 407, 408)
    ],
    "It redirects to a URL that one of your middlewares drops": [
        SetUp(to_other("/rules"), "/a", middlewares={NeverTheOtherHost: 543})
    ],
    "One of your middlewares drops the request for it, "
    "and another sends pages through a gateway": [
        SetUp(path="/a", middlewares={theirs.NoTextFiles: 543, theirs.Gateway: 544})
    ],
    "One of your middlewares drops the request for it, or the response": [
        SetUp(middlewares={theirs.NoTextFiles: 543}),
        SetUp(
            reply(PRIVATE, Content_Type="text/plain"),
            middlewares={theirs.OnlyHtml: 543},
        ),
    ],
    "It is a gzip file, without a `Content-Encoding`": [
        SetUp(reply(gzip.compress(PRIVATE.encode())))
    ],
    "It is over `DOWNLOAD_MAXSIZE`": [
        SetUp(PRIVATE + "#" * 2000, settings={"DOWNLOAD_MAXSIZE": 1000})
    ],
    "It redirects, with `REDIRECT_ENABLED = False`": [
        SetUp(to_other("/rules"), settings={"REDIRECT_ENABLED": False})
    ],
    "It is shown only with the request's own login, proxy or client": [
        SetUp(with_login(PRIVATE), request={"headers": LOGIN})
    ],
    "Its rules are for a name that `DEFAULT_REQUEST_HEADERS` or a middleware sets": [
        SetUp(MINE, settings={"DEFAULT_REQUEST_HEADERS": {"User-Agent": "MyBot"}}),
        SetUp(MINE, middlewares={Renames: 543}),
    ],
    "A later middleware changes a request's URL to a forbidden one": [
        SetUp(path="/a", middlewares={MovesToPrivate: 543})
    ],
    "A download handler or a middleware follows a redirect to a forbidden URL": [
        SetUp(
            path="/a",
            routes={"/a": redirect("/private")},
            middlewares={theirs.LikeSelenium: 543},
        )
    ],
    "A `dont_obey_robotstxt` request redirects to a forbidden URL on another host": [
        SetUp(
            path="/a",
            routes={"/a": to_other("/private")},
            request={"meta": {"dont_obey_robotstxt": True}},
        )
    ],
    "Only a Crawl-delay separates `User-agent: *` from a group that forbids": [
        SetUp("User-agent: *\nCrawl-delay: 0\n\nUser-agent: Other\nDisallow: /")
    ],
    "`Allow: /d/index.html` is all that would allow `/d/`": [
        SetUp("User-agent: *\nDisallow: /\nAllow: /d/index.html", "/d/")
    ],
    "The rules are in the body of a 4xx answer": [SetUp(reply(PRIVATE, 404))],
    "The rules are more than five redirects away": [
        SetUp(
            redirect("/1"),
            routes={
                **{f"/{n}": redirect(f"/{n + 1}") for n in range(1, 6)},
                "/6": PRIVATE,
            },
        )
    ],
    "The rule is past the first 4 MB": [
        SetUp(f"User-agent: *\n{'#' * 4_000_000}\nDisallow: /private")
    ],
    "The group names only a part of your product token: `Test` for `TestBot`": [
        SetUp("User-agent: Test\nDisallow: /")
    ],
}


def listed():
    page = (ROOT / "docs/dev/built-in.md").read_text("utf-8")
    rows = re.findall(
        rf"^\| (.*?) \| ({FETCHED}|{BLOCKED}) \| ({FETCHED}|{BLOCKED}) \|",
        page,
        re.MULTILINE,
    )
    return {name: (built_in, ours) for name, built_in, ours in rows}


@pytest.fixture
def outcomes(serve, tmp_path_factory):
    async def outcome(set_up, wiring):
        folder = tmp_path_factory.mktemp("crawl")
        if set_up.ftp:
            site = FtpSite(
                folder / "ftp", {"robots.txt": set_up.file, "private": "x", "a": "x"}
            )
        else:
            site = serve(set_up.file, set_up.routes)
        site.other = serve(PRIVATE, {"/rules": PRIVATE})
        settings = {
            "DOWNLOADER_MIDDLEWARES": wiring | set_up.middlewares,
            "GATEWAY": serve(404, {"/fetch": theirs.gateway_route}).url,
            "HTTPCACHE_DIR": str(folder),
            "ROBOTSTXT_OBEY": True,
            "ROBOTS_RFC_HOLD_TIMEOUT": 0,
        }
        crawl = await Crawl(
            [{"url": site.url + set_up.path, **set_up.request}],
            **settings,
            **set_up.settings,
        )
        if set_up.ftp:
            await site.stop()
        was_given_up = crawl.stats.get("robots_rfc/blocked/unreachable")
        assert (
            crawl.fetched
            or was_given_up
            or "Forbidden by robots.txt" in str(crawl.errors)
        )
        return FETCHED if crawl.fetched else BLOCKED

    async def both(set_up):
        return await outcome(set_up, {}), await outcome(
            set_up, {BUILT_IN: None, **OURS}
        )

    return both


@pytest.mark.parametrize("name", ALIKE)
@crawls
async def test_a_set_up_that_the_docs_do_not_list_works_as_with_the_built_in(
    outcomes, name
):
    built_in, ours = await outcomes(ALIKE[name])
    assert ours == built_in
    assert await outcomes(ALIKE[name]._replace(path="/a")) == (FETCHED, FETCHED)


@pytest.mark.parametrize("name", DIFFERENT)
@crawls
async def test_each_difference_is_as_the_docs_say(outcomes, name):
    assert [await outcomes(set_up) for set_up in DIFFERENT[name]] == [
        listed().get(name)
    ] * len(DIFFERENT[name])


def test_the_docs_list_only_differences_that_are_tried():
    assert list(listed()) == list(DIFFERENT)
    assert all(built_in != ours for built_in, ours in listed().values())
