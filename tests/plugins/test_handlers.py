"""Scrapy's own download handlers, each of which sends a URL in its own way."""

import gzip
from importlib.util import find_spec

import pytest
from twisted.internet import ssl
from twisted.web import resource, server

from scrapy_robots_rfc import RobotsTxt

from ..support.crawling import Crawl, crawls
from ..support.sites import (
    PRIVATE,
    ROBOTS,
    delayed,
    redirect,
    reply,
    smallest_gap,
    write_certificate,
)

NEEDS = ["h2", "httpx2", "aiohttp"]
HANDLERS = {
    "http11": "http11.HTTP11DownloadHandler",
    "http2": "http2.H2DownloadHandler",
    "httpx": "_httpx.HttpxDownloadHandler",
    "aiohttp": "_aiohttp.AiohttpDownloadHandler",
}
RULES = """User-agent: *
Disallow: /*/admin/
Disallow: /private
Disallow: /end$
Disallow: /*:x
Disallow: /*?a=@"""
SPELLINGS = [
    "/go?to=%2Fadmin%2F",
    "/d/../private",
    "/d/%2e%2E/private",
    "/./private",
    "/%70rivate",
    "/end?",
    "/end;",
    "/end;x",
    "/end#x",
    "/a%3Ax",
    "/a?b=%3Ax",
    "/a?a=%40",
    "/d%2Fadmin%2F",
]


def handler(name):
    module, _, _ = (
        path := f"scrapy.core.downloader.handlers.{HANDLERS[name]}"
    ).rpartition(".")
    if not find_spec(module):
        pytest.skip(f"needs a Scrapy that has {module}")
    return {"DOWNLOAD_HANDLERS": {"http": path, "https": path}}


@pytest.fixture
def secure_site(tmp_path):
    """It speaks HTTP/2 and HTTP/1.1."""
    from twisted.internet import reactor

    class Pages(resource.Resource):
        isLeaf = True
        log = []

        def render_GET(self, request):
            self.log.append((request.clientproto, request.uri.decode()))
            return RULES.encode() if request.path == ROBOTS.encode() else b"page"

    certificate = ssl.PrivateCertificate.loadPEM(
        write_certificate(tmp_path / "site.pem").read_bytes()
    )
    options = ssl.CertificateOptions(
        certificate.privateKey.original,
        certificate.original,
        acceptableProtocols=[b"h2", b"http/1.1"],
    )
    port = reactor.listenSSL(
        0, server.Site(site := Pages(), timeout=None), options, interface="127.0.0.1"
    )
    site.url = f"https://127.0.0.1:{port.getHost().port}"
    yield site
    port.stopListening()


@pytest.mark.parametrize("name", HANDLERS)
@crawls
async def test_a_url_is_fetched_exactly_if_what_the_handler_sends_is_allowed(
    secure_site, name
):
    rules = RobotsTxt.parse(RULES).for_agent("TestBot")
    sent = {}
    for path in SPELLINGS:
        await Crawl([secure_site.url + path], ROBOTSTXT_OBEY=False, **handler(name))
        sent[path] = secure_site.log.pop()[1]
    await Crawl(
        [{"url": secure_site.url + path, "dont_filter": True} for path in SPELLINGS],
        **handler(name),
    )
    allowed = [
        sent[path]
        for path in SPELLINGS
        if rules.check(path) and rules.check(sent[path])
    ]
    assert sorted(path for _, path in secure_site.log) == sorted([ROBOTS, *allowed])
    assert 0 < len(allowed) < len(SPELLINGS)
    assert (secure_site.log[0][0] == b"HTTP/2") == (name == "http2")


@pytest.mark.parametrize("name", ["httpx", "aiohttp"])
@crawls
async def test_redirects_compression_and_the_delay_work_under_each_client(serve, name):
    file = reply(gzip.compress(delayed(0.1).encode()), Content_Encoding="gzip")
    site = serve(
        redirect("/rules"), {"/rules": file, "/go": redirect("/private/2")}, tls=True
    )
    crawl = await Crawl(site.urls("/private", "/go", "/a"), **handler(name))
    assert sorted(site.pages) == ["/a", "/go", "/rules"]
    assert crawl.reasons == ["rule"] * 2
    assert smallest_gap(site, skip=1) >= 0.1


@pytest.mark.parametrize("name", ["httpx", "aiohttp"])
@crawls
async def test_a_login_in_the_url_goes_with_the_fetch_as_it_does_with_the_page(
    serve, name
):
    site = serve(PRIVATE, tls=True)
    await Crawl([site.url.replace("//", "//me:pw@")], **handler(name))
    file, page = site.log
    assert file.headers["Authorization"] == page.headers["Authorization"]


def test_without_a_reactor_what_aiohttp_sends_must_be_allowed_too(serve, launch):
    site = serve(RULES)
    launch(
        site.urls("/go?to=%2Fadmin%2F", "/go?to=%2Fshop%2F"),
        TWISTED_REACTOR_ENABLED=False,
    ).result()
    assert site.pages == ["/go?to=/shop/"]
