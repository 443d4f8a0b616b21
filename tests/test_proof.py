"""``response.meta["robots_rfc"]``."""

import json
from datetime import datetime, timezone
from hashlib import sha256

import pytest
from scrapy import Request
from scrapy.http import HtmlResponse

from .support.crawling import AT_ONCE, Crawl, crawls
from .support.middlewares import (
    KEY,
    Gateway,
    GatewayInPlace,
    LikeSelenium,
    LikeSplash,
    beside,
    gateway_route,
)
from .support.sites import PRIVATE, ROBOTS, in_turn, links, redirect
from .support.spider import Follower

OPEN = f"{PRIVATE}Allow: /private/open\n"
NO_COPY = dict.fromkeys(["robots_url", "status", "sha256", "fetched_at"])


def digest(text):
    return sha256(text.encode()).hexdigest()


def proofs(crawl):
    return {
        response.url: response.meta.get("robots_rfc")
        for response in crawl.spider.responses
    }


def only_proof(crawl):
    (proof,) = proofs(crawl).values()
    return proof


@crawls
async def test_it_is_plain_json_that_names_the_line_and_the_copy(serve):
    site = serve(redirect(f"/real.txt?key={KEY}"), {"/real.txt": OPEN})
    before = datetime.now(timezone.utc).replace(microsecond=0)
    proof = only_proof(await Crawl(site.urls("/private/open")))
    assert {type(value) for value in proof.values()} == {str, int}
    assert json.loads(json.dumps(proof)) == proof
    assert (
        before
        <= datetime.fromisoformat(proof.pop("fetched_at"))
        <= datetime.now(timezone.utc)
    )
    line = {
        "reason": "rule",
        "line_number": 3,
        "line_text": "Allow: /private/open",
        "agent": "TestBot",
    }
    assert proof == {
        **line,
        "robots_url": f"{site.url}/real.txt",
        "status": 200,
        "sha256": digest(OPEN),
    }


@pytest.mark.parametrize(
    ("robots", "settings", "expected"),
    [
        (
            PRIVATE,
            {},
            {"reason": "no_rule", "line_number": 0, "sha256": digest(PRIVATE)},
        ),
        ("", {}, {"reason": "no_rule", "sha256": digest("")}),
        (404, {}, {"reason": "unavailable", "status": 404, "sha256": None}),
        (
            503,
            {**AT_ONCE, "ROBOTS_RFC_UNREACHABLE": "allow"},
            {"reason": "unreachable", **NO_COPY},
        ),
        (
            PRIVATE,
            {"ROBOTS_RFC_EXEMPT_HOSTS": ["127.0.0.1"]},
            {"reason": "exempt", **NO_COPY},
        ),
        (
            OPEN,
            {"ROBOTS_RFC_OWN_RULES": {"*": "Allow: /a # 12"}},
            {"line_text": "Allow: /a # 12", "sha256": digest(OPEN)},
        ),
        (
            "User-agent: *\nDisallow: /",
            {"ROBOTS_RFC_DRY_RUN": True},
            {"reason": "rule", "line_text": "Disallow: /"},
        ),
        (
            "User-agent: Kin\nAllow: /",
            {"ROBOTSTXT_USER_AGENT": "MyBot,Kin"},
            {"agent": "Kin"},
        ),
    ],
)
@crawls
async def test_it_says_why_the_page_was_fetched(serve, robots, settings, expected):
    proof = only_proof(await Crawl(serve(robots).urls("/a"), **settings))
    assert {key: proof[key] for key in expected} == expected


@pytest.mark.parametrize(
    "follower", [{}, beside(LikeSelenium)], ids=["Scrapy", "a middleware"]
)
@crawls
async def test_after_a_redirect_it_is_the_last_hops(serve, follower):
    other, exempt = serve(OPEN), serve()
    site = serve(
        PRIVATE,
        {
            "/1": redirect(f"{other.url}/private/open"),
            "/2": redirect(f"{exempt.url}/a"),
        },
    )
    found = proofs(
        await Crawl(
            site.urls("/1", "/2"), ROBOTS_RFC_EXEMPT_HOSTS=[exempt.host], **follower
        )
    )
    assert {
        url: (proof["reason"], proof["sha256"]) for url, proof in found.items()
    } == {
        f"{other.url}/private/open": ("rule", digest(OPEN)),
        f"{exempt.url}/a": ("exempt", None),
    }


class PassesMetaOn(Follower):
    def parse(self, response):
        self.responses.append(response)
        for href in response.xpath("//a/@href").getall():
            meta = {**response.meta, "dont_obey_robotstxt": href == "/free"}
            yield Request(response.urljoin(href), meta=meta, errback=self.failed)


class AnswersFirst:
    def process_request(self, request):
        return HtmlResponse(request.url) if request.url.endswith("/canned") else None


@crawls
async def test_a_child_never_has_its_parents(serve):
    site = serve(OPEN, {"/private/open": links("/a", "/free", "/canned", "/private")})
    crawl = await Crawl(
        site.urls("/private/open"), spider=PassesMetaOn, **beside(AnswersFirst, 50)
    )
    reasons = {
        url.removeprefix(site.url): proof and proof["reason"]
        for url, proof in proofs(crawl).items()
    }
    assert reasons == {
        "/private/open": "rule",
        "/a": "no_rule",
        "/free": "exempt",
        "/canned": None,
    }
    assert [
        "robots_rfc" in failure.request.meta for failure in crawl.spider.failures
    ] == [False]


@crawls
async def test_each_response_has_a_dict_of_its_own(serve):
    first, second = proofs(await Crawl(serve(PRIVATE).urls("/a", "/b"))).values()
    assert first == second
    assert first is not second


@pytest.mark.parametrize("middleware", [Gateway, GatewayInPlace, LikeSplash])
@crawls
async def test_through_a_gateway_it_is_the_sites_and_has_no_key(serve, middleware):
    site, gateway = serve(OPEN), serve(404, {"/fetch": gateway_route})
    proof = only_proof(
        await Crawl(
            site.urls("/private/open"), GATEWAY=gateway.url, **beside(middleware)
        )
    )
    assert (proof["line_number"], proof["sha256"], proof["robots_url"]) == (
        3,
        digest(OPEN),
        site.url + ROBOTS,
    )


@pytest.mark.parametrize(("refresh", "body"), [(OPEN, OPEN), (503, PRIVATE)])
@crawls
async def test_after_a_refresh_it_names_the_copy_in_use(
    serve, a_day_later, refresh, body
):
    site = serve(in_turn(PRIVATE, refresh), {"/": a_day_later(links("/a"))})
    first, second = proofs(await Crawl(site.urls("/"))).values()
    assert (site.fetches > 1, first["sha256"], second["sha256"]) == (
        True,
        digest(PRIVATE),
        digest(body),
    )
    assert (second["fetched_at"] > first["fetched_at"]) == (body == OPEN)


@pytest.mark.parametrize("keeper", ["store", "HTTP cache"])
@crawls
async def test_a_kept_copy_has_the_time_of_its_fetch(serve, tmp_path, keeper):
    site = serve(PRIVATE)
    cache = {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(tmp_path)}
    settings = (
        {"ROBOTS_RFC_STORE": f"sqlite:///{tmp_path}/s.db"}
        if keeper == "store"
        else cache
    )
    await Crawl(site.urls("/a"), **settings)
    between = datetime.now(timezone.utc)
    proof = only_proof(await Crawl(site.urls("/a"), **settings))
    assert (site.fetches, proof["sha256"]) == (1, digest(PRIVATE))
    assert datetime.fromisoformat(proof["fetched_at"]) <= between
