"""The fuzzer's targets, each of which takes any bytes.

A target may refuse them as its parser's callers expect, and must raise nothing else.
"""

import gzip
import zlib
from contextlib import suppress

from scrapy_robots_rfc import Dialect, RobotsTxt
from scrapy_robots_rfc.commands.dates import read_date
from scrapy_robots_rfc.commands.errors import BadInput
from scrapy_robots_rfc.commands.lists import listed
from scrapy_robots_rfc.commands.tables import in_column
from scrapy_robots_rfc.commands.urls import as_sent
from scrapy_robots_rfc.protocol import access
from scrapy_robots_rfc.protocol.agents import tokens_of
from scrapy_robots_rfc.protocol.changes import change_between, terms_of
from scrapy_robots_rfc.protocol.compression import (
    UndecodableBody,
    codings_of,
    decompress,
)
from scrapy_robots_rfc.protocol.dialect import profile_of
from scrapy_robots_rfc.protocol.directives import read_directives
from scrapy_robots_rfc.protocol.encoding import charset_of, with_lf
from scrapy_robots_rfc.protocol.lines import read_source
from scrapy_robots_rfc.protocol.lint import lint
from scrapy_robots_rfc.protocol.lint.losses import first_loss
from scrapy_robots_rfc.protocol.lint.own import first_problem
from scrapy_robots_rfc.protocol.markup import unwrapped
from scrapy_robots_rfc.protocol.origins import web_url
from scrapy_robots_rfc.protocol.own_rules import Entry, OwnRules, own_source
from scrapy_robots_rfc.protocol.robots import training_refusal
from scrapy_robots_rfc.protocol.sitemaps import Unreadable, location, read_sitemap
from scrapy_robots_rfc.protocol.tdmrep import Malformed, read_tdmrep
from scrapy_robots_rfc.protocol.usage import refused_in_header
from scrapy_robots_rfc.reporting.text import loggable

# Work that grows with the square of the length shows only in an input of many bytes.
LONG = 50_000

DIALECTS = [
    "rfc9309",
    "google",
    Dialect(agent_globs=True, index_html=True, max_line_bytes=40, match_query=False),
]
FILE = (
    b"User-agent: Bot\nUser-agent: *\nDisallow: /a*b$ # c\nAllow: /%7e\xc3\xa9?x\n"
    b"Crawl-delay: 1.5\n"
    b"Request-rate: 1/2m\nContent-Signal: /a search=yes\n"
    b"Content-Usage: train-ai=n\nSitemap: /s\n"
    b"\xe2\x80\x8bDisallow: /\xea\xe0"
)


def lengthened(data):
    """What stands between two tildes is repeated."""
    parts = data.split(b"~")
    return (
        parts[0] + parts[1] * (LONG // len(parts[1])) + parts[2]
        if len(parts) == 3 and parts[1]
        else data
    )


def text_of(data):
    return data.decode(errors="replace")


def first_line_and_rest(data):
    first, _, rest = data.partition(b"\n")
    return text_of(first), rest


def robots_txt(data):
    """The first line has a charset, a crawler's name and a URL."""
    first, body = first_line_and_rest(data)
    charset, agent, url = [*first.split("|", 2), "", ""][:3]
    for dialect in DIALECTS:
        robots = RobotsTxt(
            read_source(unwrapped(body), profile_of(dialect, charset_of(body, charset)))
        )
        rules = robots.for_agent(agent)
        verdict = rules.check(url)
        assert verdict.allowed or (verdict.line_number and verdict.line_text)
        rules.usage(url)
        training_refusal(robots, url, ("Bot", "GPTBot"))
        assert all(sitemap.url for sitemap in robots.sitemaps)
    robots.records(agent)
    terms = terms_of(robots, agent, closed_by_status=False)
    assert not change_between(terms, terms)
    change_between(
        terms_of(RobotsTxt.parse(FILE), agent, closed_by_status=False), terms
    )


def tdmrep(data):
    url, body = first_line_and_rest(data)
    with suppress(Malformed):
        read_tdmrep(access.Answer("", 200, body)).refusal(url)


def lint_findings(data):
    charset, body = first_line_and_rest(data)
    for limit in (512_000, 60):
        assert all(
            finding.line_number > 0
            for finding in lint(body, limit, charset_of(body, charset))
        )
    robots = RobotsTxt.parse(body)
    loss = first_loss(robots, "a", "a", delays=True, purposes={"ai-train"})
    assert loss is None or loss.line_number > 0


def own_rules(data):
    source = own_source(data)
    if not first_problem(source):
        OwnRules.of([("*", Entry(source))]).check("host", "http://host/a", "Bot")


def compression(data):
    codings, body = first_line_and_rest(data)
    with suppress(UndecodableBody):
        assert len(decompress(body, codings_of(codings), 1000)) <= 1000


def headers(data):
    text = text_of(data)
    list(read_directives(text, tokens_of(text).split(",")[:3]))
    refused_in_header(text)
    access.max_age_of(text)
    assert access.retry_after_of(text, 0) >= 0


def urls(data):
    web_url("http://host/a", text_of(data))
    assert loggable(text_of(data)).isprintable()
    with suppress(ValueError):
        as_sent(text_of(data))


def sitemaps(data):
    with suppress(Unreadable):
        for entry in read_sitemap(data, 1_000_000).entries:
            location("http://host/map.xml", entry.get("loc", ""))


def url_lists(data):
    """The first line names the column."""
    column, table = first_line_and_rest(data)
    lines = iter([f"{line}\n" for line in with_lf(text_of(table)).split("\n")])
    with suppress(BadInput):
        list(in_column(lines, column) if column else listed(lines))


def dates(data):
    with suppress(BadInput):
        period = read_date("--at", text_of(data))
        assert period.first <= period.last


SEEDS = {
    robots_txt: [
        b"cp1251|Mozilla/5.0 (compatible; Bot/1)|http://h/ab\n" + FILE,
        b"gbk|Bot|/~a~\n<html><body><pre>User-agent: b?t\nDisallow: /*a&amp;</pre>",
        b"|Bot|/\nUser-agent: *\nDisallow: /~*a~\n",
        b"utf-16|Bot|/a\n" + "User-agent: *\r\nDisallow: /".encode("utf-16-le"),
    ],
    lint_findings: [
        b"cp1251\n" + FILE,
        (
            "\nUser-agent: A, B\n- Disallow\uff1a/a\nAllow: /a, /b#c\nNoindex: /\n"
            "Disallow: /~a ~"
        ).encode(),
        b"\nUser-agent: ~a-~\nAllow: /\nDisallow: /\n\nContent-Signal: ai-train=false",
        b"\n~1.~Disallow=/",
    ],
    tdmrep: [b'/a/b\n[{"location": "/~*a~$", "tdm-reservation": 1}, {"location": 2}]'],
    own_rules: [
        b"Disallow: /a\nCrawl-delay: 2\nUser-agent: Bot\nAllow: /a/b",
        b"Allow: /~a~ # b",
    ],
    compression: [
        b"gzip\n" + gzip.compress(FILE, mtime=0),
        b"deflate\n" + zlib.compress(FILE),
        b"br, zstd\n~a~",
    ],
    headers: [
        b"bot: noindex, unavailable_after: Fri, 25 Dec 2026",
        b"max-age=~1~",
        b"Fri, 25 Dec 2026 10:00:00 GMT",
    ],
    urls: [
        "https://u:p@Bücher.example:8080/a/../é?x#y".encode(),
        b"http://[::1]/",
        b"http://~a.~/%2e",
        b"http://~a~@h",
        b"~'a:~/@",
    ],
    sitemaps: [
        b"<?xml version='1.0' encoding='cp1251'?><urlset><!-- a -->~<url><loc>/a?b&c"
        b"<![CDATA[\xe9]]></loc><x:link href='/b'/></url>~</urlset>",
        b"<s:sitemapindex><s:sitemap>http://h/~a&~</s:sitemap>",
        b"<rss><item><guid>http://h/</guid><pubDate>25 Dec 2026 10:00 +0100</pubDate>",
        b"<feed xml:base='/a/'><entry xml:base='b'><link href='~../~'/></entry></feed>",
        gzip.compress("http://h/a\r\n# b".encode("utf-16"), mtime=0),
    ],
    url_lists: [
        b'url\nTitle\n\nNo;URL\n1;"http://h/a"\n',
        b"2\n1,http://h/a,x\n2,/b,y",
        b"\nhttp://h/a # b\nhttp://h/~a,~",
    ],
    dates: [b"2026-05-03", b"2026-05-03T16:30:00.5+02:00"],
}
