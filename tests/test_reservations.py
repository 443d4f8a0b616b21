"""Pages that withhold themselves from a purpose in ROBOTS_RFC_PURPOSES."""

import gzip
import json
from pathlib import Path

import pytest

from scrapy_robots_rfc.robotstxt import images

from .support.crawling import Crawl, crawls, logged, scrapy, until
from .support.middlewares import KEY, Gateway, beside, gateway_route
from .support.sites import ROBOTS, TDMREP, links, redirect, reply
from .support.spider import Follower

TRAINING = {"ROBOTS_RFC_PURPOSES": ["ai-train"]}
NOAI = '<meta name="robots" content="noai">'
IMAGE = reply(b"\x89PNG", Content_Type="image/png")
RESERVED = {
    "Content-Usage: train-ai=n": reply("page", Content_Usage="train-ai=n"),
    "Content-Usage: search=y, ai-train=n": reply(
        "page", Content_Usage="search=y, ai-train=n"
    ),
    "Content-Usage: search=y; Train-AI=N,": reply(
        "page", Content_Usage="search=y; Train-AI=N,"
    ),
    "Content-Usage: train-ai=n,train-ai=y": reply(
        "page", Content_Usage="train-ai=n", content_usage="train-ai=y"
    ),
    "Content-Signal: ai-train=no": reply("page", Content_Signal="ai-train=no"),
    "Content-Signal: search=yes AI-Train = No": reply(
        "page", Content_Signal="search=yes AI-Train = No"
    ),
    "X-Robots-Tag: noimageai": reply(
        b"\x89PNG", X_Robots_Tag="noimageai", Content_Type="image/png"
    ),
    "X-Robots-Tag: testbot: noimageai": reply(
        b"\0\1", X_Robots_Tag="testbot: noimageai", Content_Type=None
    ),
    "tdm-reservation: 1": reply(
        b"%PDF", TDM_Reservation=1, Content_Type="application/pdf"
    ),
    "X-Robots-Tag: noindex, NoAI": reply("page", X_Robots_Tag="noindex, NoAI"),
    "X-Robots-Tag: testbot: noai": reply("page", X_Robots_Tag="testbot: noai"),
    NOAI: reply(gzip.compress(f"<html>{NOAI}".encode()), Content_Encoding="gzip"),
    '<meta name="TestBot" content="noai, noimageai">': (
        "<META NAME=TestBot CONTENT='noai, noimageai'>"
    ),
    '<meta name="TDM-Reservation" content=" 1">': (
        '<meta content=" 1" name="TDM-Reservation">'
    ),
    '<meta name="Robots" content="noai">': reply(
        '<meta name="Robots" content="noai">'.encode("utf-16"),
        Content_Usage="train-ai=y",
    ),
}
FREE = [
    reply("page", Content_Usage="train-ai=y, search=n"),
    reply("page", Content_Usage="not a dictionary \xe9"),
    reply("page", Content_Signal="ai-train=yes"),
    reply("<html>page", X_Robots_Tag="noimageai"),
    reply(b"%PDF\0", X_Robots_Tag="noimageai", Content_Type="application/pdf"),
    reply(b"\x89PNG", X_Robots_Tag="otherbot: noimageai", Content_Type="image/png"),
    reply("page", TDM_Reservation=0),
    reply("page", TDM_Reservation=10),
    reply("page", X_Robots_Tag="otherbot: noai"),
    reply(NOAI, Content_Type="text/plain"),
    reply('{"a": 1}'),
    reply(""),
    '<meta name="tdm-reservation" content="0">',
    '<meta name="otherbot" content="noai"><meta name="robots" content="noimageai">',
    f"<!-- {NOAI} --><script>'{NOAI}'</script><p>noai",
]


def pages(serve, routes):
    site = serve(404, {f"/page/{n}": route for n, route in enumerate(routes)})
    return site.numbered(len(routes))


@crawls
async def test_a_reserved_page_fails_with_its_header_or_tag_and_the_others_arrive(
    serve, tmp_path
):
    reserved, free = pages(serve, RESERVED.values()), pages(serve, FREE)
    crawl = await Crawl(
        reserved + free, ROBOTS_RFC_REPORT=tmp_path / "r.jsonl", **TRAINING
    )
    assert (crawl.fetched, crawl.reasons) == (sorted(free), ["usage"] * len(reserved))
    rows = map(json.loads, (tmp_path / "r.jsonl").read_text().splitlines())
    assert {row["url"]: row["line_text"] for row in rows} == dict(
        zip(reserved, RESERVED, strict=True)
    )
    assert (
        crawl.stats["robots_rfc/blocked/usage"]
        == crawl.stats["robotstxt/forbidden"]
        == len(reserved)
    )


@pytest.mark.parametrize(
    ("purposes", "withheld"), [([], 0), (["ai-input"], 0), (["search"], 1)]
)
@crawls
async def test_only_a_declared_purpose_counts(serve, purposes, withheld):
    urls = pages(serve, [*RESERVED.values(), FREE[0]])
    assert (await Crawl(urls, ROBOTS_RFC_PURPOSES=purposes)).fetched == sorted(
        urls[: len(urls) - withheld]
    )


@crawls
async def test_without_purposes_no_page_is_parsed(serve):
    crawl = await Crawl(
        [{"url": pages(serve, [NOAI])[0], "callback": "parse_and_close"}]
    )
    assert crawl.spider.responses[0]._cached_selector is None


@crawls
async def test_the_page_at_the_end_of_a_redirect_decides_and_its_links_are_not_followed(
    serve,
):
    routes = {
        "/1": redirect("/reserved"),
        "/2": reply(status=302, Location="/a", TDM_Reservation=1),
    }
    site = serve(404, {**routes, "/reserved": links("/child") + NOAI})
    crawl = await Crawl(site.urls(*routes), **TRAINING)
    assert (crawl.fetched, crawl.stats["robots_rfc/blocked_urls"]) == (
        site.urls("/a"),
        site.urls("/reserved"),
    )
    assert "/child" not in site.paths


@crawls
async def test_a_page_with_noimageai_is_delivered_and_its_images_are_not(serve):
    shown = ["/1", "/2", "/3", "/w_3,h_2/4", "/5", "/caf%C3%A9"]
    linked = ["/full", "/moved"]
    page = (
        '<html><meta name="robots" content="noimageai"><img src=1 data-src=/2>'
        '<source srcset="/3,  /w_3,h_2/4 2x,/5 3x" src=/video><img src=http://[>'
        '<meta property="og:image" content="café"><img src="">'
        + links(*shown, *linked, "/File:Cat.jpg", "/video", "/?again")
    )
    routes = dict.fromkeys([*shown, "/full", "/6", "/other"], IMAGE)
    routes["/"] = reply(page, Content_Type="text/html; charset=utf-8")
    routes["/?again"] = links("/other")
    site = serve(404, {**routes, "/moved": redirect("/6")})
    crawl = await Crawl(site.urls("/"), **TRAINING)
    assert crawl.fetched == site.urls(
        "/", "/?again", "/File:Cat.jpg", "/other", "/video"
    )
    assert set(shown).isdisjoint(site.paths)
    assert [error.verdict.line_text for error in crawl.errors] == [
        f'<meta name="robots" content="noimageai"> on {site.url}/'
    ] * len(shown + linked)


@crawls
async def test_a_queued_image_stays_withheld_after_a_resume(serve, tmp_path):
    page = '<html><meta name="robots" content="noimageai"><img src=/1>' + links(
        "/1", "/2"
    )
    site = serve(404, {"/": page, "/1": IMAGE, "/2": IMAGE})

    class Stops(Follower):
        def parse(self, response):
            self.crawler.engine.pause()
            yield from super().parse(response)

    job = {"JOBDIR": tmp_path, **TRAINING}
    first = Crawl(site.urls("/"), Stops, **job)
    await until(lambda: first.stats.get("scheduler/enqueued") == 3)
    await first.stop()
    second = await Crawl(**job)
    assert (second.reasons, "/1" in site.paths) == (["usage"] * 2, False)


@crawls
async def test_a_stored_request_for_an_image_keeps_its_reservation(serve):
    site = serve(404, {"/cat.png": IMAGE, "/other.png": IMAGE})
    text = (Path(__file__).parent / "fixtures/image-request-v1.json").read_text()
    stored = json.loads(text.replace("http://shop.example", site.url))
    heir = {**stored, "url": f"{site.url}/other.png"}
    crawl = await Crawl([stored, heir], **TRAINING)
    assert (crawl.reasons, site.pages) == (["usage"], [TDMREP, "/other.png"])


@crawls
async def test_only_the_latest_urls_are_remembered(serve, monkeypatch):
    monkeypatch.setattr(images, "MAX_URLS", 1)
    page = '<html><meta name="robots" content="noimageai"><img src=/2>' + links(
        "/1", "/2"
    )
    site = serve(404, {"/": page, "/1": IMAGE, "/2": IMAGE})
    assert (await Crawl(site.urls("/"), **TRAINING)).fetched == site.urls("/", "/1")


@crawls
async def test_a_cached_page_is_withheld_too(serve, tmp_path):
    site, cache = (
        serve(404, {"/": NOAI}),
        {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(tmp_path)},
    )
    await Crawl(site.urls("/"), **cache)
    assert ((await Crawl(site.urls("/"), **cache, **TRAINING)).reasons, site.pages) == (
        ["usage"],
        ["/", TDMREP],
    )


@crawls
async def test_a_header_on_every_response_does_not_keep_robots_txt_from_us(serve):
    site = serve(reply("User-agent: *\nDisallow: /private", TDM_Reservation=1))
    crawl = await Crawl(site.urls(ROBOTS, "/private", "/a"), **TRAINING)
    assert (crawl.fetched, crawl.reasons) == (site.urls("/a", ROBOTS), ["rule"])


@crawls
async def test_an_exemption_lifts_it_and_an_own_rule_does_not(serve):
    exempt, site = serve(404, {"/": NOAI}), serve(404, {"/": NOAI, "/free": NOAI})
    requests = [
        f"{exempt.url}/",
        f"{site.url}/",
        {"url": f"{site.url}/free", "meta": {"dont_obey_robotstxt": True}},
    ]
    own = {
        "ROBOTS_RFC_OWN_RULES": {"*": "Allow: /"},
        "ROBOTS_RFC_EXEMPT_HOSTS": [exempt.host],
    }
    assert (await Crawl(requests, **own, **TRAINING)).fetched == [
        f"{exempt.url}/",
        f"{site.url}/free",
    ]


@crawls
async def test_through_a_gateway_the_sites_url_is_reported(serve, caplog):
    site, gateway = serve(404, {"/": NOAI}), serve(404, {"/fetch": gateway_route})
    crawl = await Crawl(
        site.urls("/"), GATEWAY=gateway.url, **beside(Gateway), **TRAINING
    )
    assert (crawl.reasons, crawl.stats["robots_rfc/blocked_urls"]) == (
        ["usage"],
        site.urls("/"),
    )
    assert not any(KEY in line for line in logged(caplog, "DEBUG"))


@crawls
async def test_a_dry_run_delivers_it_and_counts(serve):
    urls = pages(serve, [NOAI])
    crawl = await Crawl(urls, ROBOTS_RFC_DRY_RUN=True, **TRAINING)
    assert (crawl.fetched, crawl.stats["robots_rfc/dry_run/usage"]) == (urls, 1)


@crawls
async def test_a_tag_stays_text_in_the_log_and_the_report(serve, tmp_path, caplog):
    urls = pages(serve, ['<meta name="robots" content="noai,\n&lt;script&gt;">'])
    await Crawl(urls, ROBOTS_RFC_REPORT=tmp_path / "r.html", **TRAINING)
    (line,) = [line for line in logged(caplog, "DEBUG") if "noai" in line]
    page = (tmp_path / "r.html").read_text("utf-8")
    assert (line.isprintable(), "<script" in page, "&lt;script&gt;" in page) == (
        True,
        False,
        True,
    )


@pytest.mark.parametrize(
    ("purpose", "meant"),
    [
        *(
            (slip, "ai-train")
            for slip in ("ai_train", "aitrain", "ai-training", "train_ai")
        ),
        ("ai_input", "ai-input"),
        ("serach", "search"),
        *((fine, None) for fine in ("AI-Train", "train-ai", "ai-input", "search")),
    ],
)
@crawls
async def test_a_near_miss_of_a_known_purpose_gets_a_warning(caplog, purpose, meant):
    await Crawl(ROBOTS_RFC_PURPOSES=[purpose])
    assert [
        line.rpartition("Did you mean ")[2] for line in logged(caplog, "WARNING")
    ] == [f"'{meant}'?"] * bool(meant)


def test_the_command_warns_of_a_near_miss_too(tmp_path):
    done = scrapy(
        "robots",
        "check",
        "--file",
        "-",
        "/a",
        "-s",
        "ROBOTS_RFC_PURPOSES=ai_train",
        cwd=tmp_path,
    )
    assert (done.returncode, "Did you mean 'ai-train'?" in done.stderr) == (0, True)
