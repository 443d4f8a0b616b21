"""What each result of fetching robots.txt leads to."""

import base64
import gzip
import zlib
from functools import cache

import brotli
import pytest

from scrapy_robots_rfc.crawl.timing import TICK
from scrapy_robots_rfc.protocol.compression import zstd

from ..support.crawling import AT_ONCE, Crawl, crawls, logged, until
from ..support.redis_server import free_port
from ..support.sites import (
    PRIVATE,
    ROBOTS,
    hang,
    hang_up,
    in_turn,
    links,
    redirect,
    reply,
    slowly,
)


def chain(serve, hops):
    routes = {
        f"/hop/{n}": redirect(f"/hop/{n + 1}", (301, 302, 303, 307, 308)[n % 5])
        for n in range(1, hops)
    }
    return serve(redirect("/hop/1"), {**routes, f"/hop/{hops}": PRIVATE})


@pytest.mark.parametrize("status", [200, 203])
@crawls
async def test_the_rules_of_a_successful_answer_are_followed(serve, status):
    site = serve(reply(PRIVATE, status))
    await Crawl(site.urls("/private", "/a"))
    assert site.paths == [ROBOTS, "/a"]


@crawls
async def test_spellings_of_an_origin_share_one_fetch(serve, names):
    site = serve(PRIVATE)
    hosts = [
        "bücher.example",
        "BÜCHER.example",
        "xn--bcher-kva.example",
        "user:pw@XN--BCHER-KVA.EXAMPLE",
    ]
    crawl = await Crawl(
        [f"http://{host}:{site.port}/private/{n}" for n, host in enumerate(hosts)]
    )
    assert site.paths == [ROBOTS]
    assert crawl.stats["robots_rfc/blocked_origins"] == {
        f"http://xn--bcher-kva.example:{site.port}": 4
    }


@crawls
async def test_each_scheme_and_port_has_its_own_rules(serve):
    closed = serve(PRIVATE)
    other_port = serve(host="127.0.0.1")
    secure = serve(host="127.0.0.1", tls=True)
    await Crawl([f"{site.url}/private" for site in (closed, other_port, secure)])
    assert closed.paths == [ROBOTS]
    assert other_port.paths == [ROBOTS, "/private"]
    assert secure.paths == [ROBOTS, "/private"]


@crawls
async def test_five_redirects_are_followed_even_with_redirects_off(serve):
    site = chain(serve, 5)
    crawl = await Crawl(site.urls("/private"), REDIRECT_ENABLED=False)
    assert site.paths[-1] == "/hop/5"
    assert crawl.reasons == ["rule"]


@crawls
async def test_rules_from_another_host_bind_only_the_first_origin(serve):
    other = serve(404, {"/r%C3%A8gles": PRIVATE})
    site = serve(redirect(f"{other.url}/règles".encode().decode("latin-1")))
    requests = [
        f"{site.url}/private",
        {"url": f"{other.url}/private", "dont_filter": True},
    ]
    await Crawl(requests, allowed_domains=[site.host])
    assert site.paths == [ROBOTS]
    assert sorted(other.paths) == ["/private", "/r%C3%A8gles", ROBOTS]


@pytest.mark.parametrize(
    "location", ["six hops", ROBOTS, "file", "ftp://127.0.0.1/r", "http://[bad/", None]
)
@crawls
async def test_redirects_that_lead_to_no_file_allow_with_a_warning(
    serve, caplog, tmp_path, location
):
    (tmp_path / "rules").write_text(PRIVATE)
    location = (tmp_path / "rules").as_uri() if location == "file" else location
    site = chain(serve, 6) if location == "six hops" else serve(redirect(location))
    await Crawl(site.urls("/private"))
    assert site.paths[-1] == "/private"
    assert "/hop/6" not in site.paths
    (warning,) = logged(caplog, "WARNING")
    assert f"{site.url}/robots.txt redirects" in warning


@pytest.mark.parametrize("status", [400, 401, 403, 404, 410])
@crawls
async def test_a_4xx_allows_and_its_body_is_ignored(serve, status):
    site = serve(
        reply(PRIVATE, status, Content_Encoding="gzip" if status == 400 else None)
    )
    await Crawl(site.urls("/private"))
    assert site.paths == [ROBOTS, "/private"]


@crawls
async def test_a_listed_status_closes_the_site(serve):
    closed, missing = serve(403), serve(404)
    crawl = await Crawl([closed.url, missing.url], ROBOTS_RFC_DENY_STATUSES=[401, 403])
    assert (closed.pages, missing.pages, crawl.reasons) == ([], ["/"], ["status"])
    assert "HTTP 403" in str(crawl.errors[0])


def cut_short(handler):
    reply("User-agent: *\n", Content_Length=500)(handler)
    hang_up(handler)


OUTAGES = {
    "HTTP 500": 500,
    "HTTP 503": reply("User-agent: *\nAllow: /", 503),
    "HTTP 429": 429,
    "Timeout": hang,
    "Connection": hang_up,
    "Loss": cut_short,
    "not valid gzip": reply(b"\x1f\x8b\0\1" * 9, Content_Encoding="gzip"),
    "cut short": reply(gzip.compress(PRIVATE.encode())[:-12], Content_Encoding="gzip"),
    "is unknown": reply(b"\x1f\x9d\x90\1", Content_Encoding="compress"),
}


@pytest.mark.parametrize("cause", OUTAGES)
@crawls
async def test_an_outage_is_complete_disallow_with_one_error_that_gives_the_cause(
    serve, caplog, cause
):
    site = serve(OUTAGES[cause])
    timeout = 0.3 if cause == "Timeout" else 30
    requests = [*site.numbered(5), "data:,not-an-empty-crawl"]
    crawl = await Crawl(
        requests, ROBOTS_RFC_TIMEOUT=timeout, DOWNLOAD_FAIL_ON_DATALOSS=False, **AT_ONCE
    )
    assert (site.pages, crawl.stats["robotstxt/request_count"]) == ([], 1)
    # On a busy machine, the timeout can pass before the server has read the request.
    assert site.paths == [ROBOTS] or (cause == "Timeout" and not site.log)
    assert (
        crawl.reasons
        == ["dead" if cause in ("Timeout", "Connection") else "unreachable"] * 5
    )
    (error,) = logged(caplog, "ERROR")
    assert (site.url in error, cause in error) == (True, True)
    # An answer, whatever its status, is no error of the network.
    assert {
        error.__cause__ is None for error in crawl.errors if hasattr(error, "verdict")
    } <= {cause.startswith("HTTP")}


@crawls
async def test_dns_tls_and_connection_errors_close_the_site(serve, names):
    site = serve()
    urls = [
        "http://nowhere.test/",
        f"https://site.example:{site.port}/",
        f"http://closed.example:{free_port()}/",
    ]
    crawl = await Crawl(urls, ROBOTS_RFC_TIMEOUT=1, **AT_ONCE)
    assert crawl.reasons == ["dead"] * 3
    assert (
        sum(
            count
            for key, count in crawl.stats.items()
            if key.startswith("robotstxt/exception_count/")
        )
        == 3
    )


@crawls
async def test_the_fetch_takes_the_requests_proxy_and_nothing_else(serve):
    site, proxy = serve(), serve(PRIVATE)
    meta = {"proxy": proxy.url.replace("//", "//user:pw@")}
    await Crawl(
        [
            {
                "url": f"{site.url}/private",
                "meta": meta,
                "headers": {"X-Key": "1"},
                "cookies": {"a": "b"},
            }
        ]
    )
    ((_, path, headers),) = proxy.log
    assert (path, site.log) == (f"{site.url}/robots.txt", [])
    assert (
        headers["Proxy-Authorization"]
        == f"Basic {base64.b64encode(b'user:pw').decode()}"
    )
    assert not {"X-Key", "Cookie"} & set(headers)


@crawls
async def test_a_redirected_request_still_lends_its_proxys_credentials(serve):
    site, other = serve(), serve()
    proxy = serve(404, {"/away": redirect(f"{other.url}/a")})
    await Crawl(
        [
            {
                "url": f"{site.url}/away",
                "meta": {"proxy": proxy.url.replace("//", "//user:pw@")},
            }
        ]
    )
    assert proxy.paths[2:] == other.urls(ROBOTS, "/a")
    assert all("Proxy-Authorization" in hit.headers for hit in proxy.log)


HEAD = (
    b"User-agent: *\n"
    + b"#" * 3_999_000
    + b"\nDisallow: /private\n"
    + b"#" * 2000
    + b"\nDisallow: /late\n"
)
FILLER = b"#" * 999_999 + b"\n"


def endless(handler):
    reply(HEAD, Content_Length=None, Connection="close")(handler)
    for _ in range(1000):
        handler.wfile.write(FILLER)


@cache
def bomb(coding, labelled=True):
    if coding == "br":
        stream = brotli.Compressor(quality=1)
        add, end = stream.process, stream.finish
    else:
        stream = (
            zlib.compressobj(1, wbits=31) if coding == "gzip" else zstd.ZstdCompressor()
        )
        add, end = stream.compress, stream.flush
    return reply(
        b"".join([add(HEAD), *(add(FILLER) for _ in range(300)), end()]),
        Content_Encoding=coding if labelled else None,
    )


@pytest.mark.parametrize("maxsize", [1000, 0])
def test_of_a_huge_file_the_first_4_mb_are_obeyed_in_little_memory(
    serve, launch, monkeypatch, maxsize
):
    # Otherwise glibc keeps freed buffers, and the peak varies by 20 MB with the timing.
    monkeypatch.setenv("MALLOC_MMAP_THRESHOLD_", "131072")
    sites = [
        serve(route)
        for route in (
            reply(HEAD + FILLER * 5),
            endless,
            *map(bomb, ["gzip", "br", "zstd"]),
        )
    ]
    sites.append(serve(bomb("gzip", labelled=False)))
    crawl = launch(
        [url for site in sites for url in site.urls("/private", "/late")],
        DOWNLOAD_MAXSIZE=maxsize,
        # The peak memory of a fork leaves out the libraries that it has not used.
        new_process=True,
    )
    result = crawl.result()
    assert [site.paths for site in sites] == [[ROBOTS, "/late"]] * 6
    assert (
        crawl.log.count("is read only up to ROBOTS_RFC_MAX_BYTES (4,000,000 bytes)")
        == 6
    )
    if result["peak_kb"] is None:
        pytest.skip("needs /proc to read the peak memory")
    assert result["peak_kb"] < 200_000


@crawls
async def test_the_size_limit_can_be_raised(serve):
    site = serve(HEAD)
    await Crawl(site.urls("/late"), ROBOTS_RFC_MAX_BYTES=4_100_000)
    assert site.pages == []


@crawls
async def test_a_retry_after_behind_a_redirect_binds_the_next_run(serve, tmp_path):
    other = serve(in_turn(reply(status=503, Retry_After=3), 404))
    site = serve(redirect(other.url + ROBOTS))
    first = Crawl(site.urls("/a"), JOBDIR=str(tmp_path))
    await until(lambda: first.stats.get("robotstxt/response_count"))
    await first.stop()
    await Crawl(JOBDIR=str(tmp_path))
    assert site.paths == [ROBOTS, ROBOTS, "/a"]
    assert site.log[1].time - other.log[0].time >= 3


@crawls
async def test_the_size_limit_holds_again_after_a_time_without_fetches(serve):
    """In that time, nothing listens to the signals by which a download is stopped."""
    second = serve(endless)
    first = serve(
        404, {"/": slowly(4 * TICK, links(*second.urls("/private", "/late")))}
    )
    crawl = await Crawl([first.url])
    assert second.paths == [ROBOTS, "/late"]
    assert crawl.reasons == ["rule"]
    assert crawl.stats["downloader/response_bytes"] < 10_000_000
