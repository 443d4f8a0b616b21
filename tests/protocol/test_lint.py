import gzip

import pytest

from scrapy_robots_rfc.protocol.lint import findings, lint, misplaced_file
from scrapy_robots_rfc.protocol.origins import origin_of

from ..support import data

CLOSED_LAST = "User-agent: *\nDisallow: /a\nUser-agent: Bad\nDisallow: /\n"
SLIPS = {
    "invisible-character": [
        "Disallow: /a\u200b",
        "\u200dDisallow: /a",
        "Dis\xadallow: /a",
        "Disallow:\xa0/a",
        "Disallow: /a\0b",
        "Disallow: /a\ufe0f",
        "# note\u2028Disallow: /a",
    ],
    "lookalike-character": [
        "Disallow\uff1a/a",
        "Disallow\uff1a /a",
        "User\u2011agent: A",
        "Dis\u0430llow: /a",
        "User-agent: Googlebot\u2011Image",
        "User-agent: G\u043eoglebot",
        "Disallow: /\uff0a.pdf",
        "Disallow: /\u0430dmin",
        "\u2022 Disallow: /a",
    ],
    "unread-line": [
        "Disallow=/a",
        "Disallow /a /b",
        "Disallow/a",
        "CCBot",
        "/admin",
        "- Disallow: /a",
        '"Disallow: /a"',
    ],
    "unsupported-key": ["Noindex: /a", "Deny: /a", "Delay: 5", "ai-train: no"],
    "several-paths": [
        "Disallow: /a, /b",
        "Disallow: /a,/b",
        "Disallow: /a /b",
        "Disallow: /a|/b",
        "Disallow: /*.pdf,*.doc",
        "Sitemap: http://h/a http://h/b",
        "Sitemap: https://example.com/a;https://example.com/b",
        "Sitemap: https://example.com/a.xmlhttps://example.com/b.xml",
        "Sitemap: https://example.com/a.xml, /b.xml",
        "Sitemap: a.xml b.xml",
    ],
    "relative-sitemap": [
        "Sitemap: /sitemap.xml",
        "Sitemap: sitemap.xml",
        "Sitemap: //example.com/sitemap.xml",
        "Sitemap: www.example.com/sitemap.xml",
        "Sitemap: localhost:3000/sitemap.xml",
        "Sitemap: /map?from=https://example.com",
    ],
    "bad-sitemap": [
        "Sitemap:",
        "Sitemap: # to do",
        "Sitemap: http:///sitemap.xml",
        "Sitemap: http://sitemap.xml",
        "Sitemap: https//example.com/sitemap.xml",
        "Sitemap: https:/example.com/sitemap.xml",
        "Sitemap: https://https://example.com/sitemap.xml",
        "Sitemap: https://example.com:port/sitemap.xml",
        "Sitemap: https://example,com/sitemap.xml",
        "Sitemap: file:///var/www/sitemap.xml",
        'Sitemap: "https://example.com/sitemap.xml"',
        "Sitemap: <https://example.com/sitemap.xml>",
        "Sitemap: https://example.com/sitemap.xml (news)",
        "Sitemap: https://example.com/sitemap.xml<br>",
    ],
    "local-sitemap": [
        f"Sitemap: http://{host}/sitemap.xml"
        for host in (
            "localhost",
            "LOCALHOST:3000",
            "shop.localhost",
            "127.0.0.1:8000",
            "0.0.0.0",
            "[::1]",
            "10.1.2.3",
            "172.16.0.1",
            "192.168.1.5:8080",
            "[fd00::1]",
            "web:8000",
            "shop.local",
            "shop.internal",
        )
    ],
    "unfilled-template": [
        "Sitemap: {{ base }}/sitemap.xml",
        "Sitemap: {% url 'sitemap' %}",
        "Sitemap: ${X}/sitemap.xml",
        "Sitemap: https://$HOST/sitemap.xml",
        "Sitemap: https://example.com/{lang}/sitemap.xml",
        "Sitemap: <%= base %>/sitemap.xml",
        "Sitemap: <?php echo $base ?>/sitemap.xml",
        "Sitemap: https://<host>/sitemap.xml",
        "Sitemap: %s/sitemap.xml",
        "Sitemap: https://example.com/%(name)s.xml",
        "Sitemap: %BASE_URL%/sitemap.xml",
        "Sitemap: __HOST__/sitemap.xml",
    ],
    "space-in-path": [
        "Disallow: / *b",
        "Disallow: /*.pdf $",
        "Disallow: /a // old",
        "Disallow: /a (old)",
        "Disallow: /a - keep out",
    ],
    "several-agents": [
        "User-agent: A, B",
        "User-agent: A and B",
        "User-agent: Googlebot Bingbot",
        "User-agent: GPTBot & CCBot",
        "User-agent: * GPTBot",
    ],
    "no-agent": ["User-agent: all", "User-agent: *, A", "User-agent: Google*"],
    "stray-text": [
        "Disallow: /a,",
        "Disallow: /a<br>",
        "Disallow: /./a",
        "Disallow: /a?b&amp;c",
        'Disallow: /a"',
    ],
    "not-a-pattern": [
        "Disallow: /a/.*",
        "Disallow: /a\\.php",
        "Disallow: /[0-9]",
        "Disallow: /*.{pdf,doc}",
        "Disallow: /*.(gif|png)",
    ],
    "fragment": ["Disallow: /#/account", "Disallow: /#"],
    "garbled-text": [
        "Disallow: /caf\ufffd",
        "Disallow: /caf\xc3\xa9",
        "Disallow: /??????/",
    ],
    "full-url": ["Disallow: //example.com/a"],
    "run-on-line": [
        "Disallow: /a/Disallow:/b",
        "Disallow: /a\\nDisallow: /b",
        "# the cartDisallow: /cart",
    ],
    "bad-signal": [
        "Content-Signal: ai-train=false",
        "Content-Signal: search=yes ai-train=0",
        "Content-Signal: ai_train=no",
        "Content-Signal: ai-train",
        "Content-Usage: train-ai=no",
    ],
    "bad-delay": ["Request-rate: 10"],
}
MISTAKES = [
    ("Disallow: /a\nUser-agent: *\nDisallow: /b", 1, "before-group"),
    ("Crawl-delay: 5\nUser-agent: *\nDisallow: /b", 1, "before-group"),
    ("User-agent: *\nDisallow: admin", 2, "no-leading-slash"),
    ("User-agent: *\nAllow: https://example.com/a", 2, "full-url"),
    ("User-agent: *\nDisalow: /a", 2, "misspelt-key"),
    ("User-agent: *\nDesallow: /a", 2, "misspelt-key"),
    ("User-agent: *\nAlow: /a", 2, "misspelt-key"),
    ("User-agent: *\nDisallow /a", 2, "missing-colon"),
    (
        "User-agent: *\nCrawl-delay: 5\n\nUser-agent: Other\nDisallow: /",
        4,
        "joined-groups",
    ),
    (
        "User-agent: *\nSitemap: https://example.com/s\nUser-agent: Other\nDisallow: /",
        3,
        "joined-groups",
    ),
    ("User-agent: *\n\ufeffDisallow: /a", 2, "stray-bom"),
    ("\n<!DOCTYPE html>\n<p>allow: me", 2, "html-page"),
    ("User-agent: * Disallow: /a", 1, "run-on-line"),
    ("User-agent: *\nCrawl-delay: ten seconds", 2, "bad-delay"),
    ("User-agent: *bot\nDisallow: /", 1, "no-agent"),
    *[
        (f"User-agent: *\n{line}", 2, code)
        for code, lines in SLIPS.items()
        for line in lines
    ],
    (
        (
            "User-agent: *\nAllow: /\n\nUser-agent: A\nDisallow: /a\n\n"
            "User-agent: *\nDisallow: /"
        ),
        8,
        "overruled",
    ),
    (
        "User-agent: A\nUser-agent: B\nDisallow: /\nUser-agent: b/1\nAllow: /*",
        3,
        "overruled",
    ),
    ("User-agent: *\nAllow: /a\nDisallow: /a*", 2, "overruled"),
    (f"{CLOSED_LAST}Content-Signal: ai-train=no", 5, "last-group-only"),
    (f"{CLOSED_LAST}\nCrawl-delay: 5", 6, "last-group-only"),
    (
        f"{CLOSED_LAST}Allow: /a\n# For all\nContent-Usage: train-ai=n",
        7,
        "last-group-only",
    ),
    ("User-agent: *\n\nUser-agent: Bad\nDisallow: /", 3, "joined-groups"),
    ("User-agent: *\nDisallow: /a\n\n#User-agent: B\nDisallow: /", 5, "joined-groups"),
    ("User-agent: *\nDisallow: /a\nDisallow: /\nUser-agent: B", 4, "empty-group"),
    ("\nNot found", 2, "no-records"),
    ("{\\rtf1\nUser-agent: *\\\nDisallow: /a}", 1, "wrong-format"),
    (
        "User-agent: *\n#" + "x" * 511_980 + "\nDisallow: /cut\nDisallow: /b",
        3,
        "past-limit",
    ),
]
CODES = {code for *_, code in MISTAKES} | {"not-at-root"}


def found(text):
    return [
        (finding.line_number, finding.code) for finding in lint(text.encode(), 512_000)
    ]


@pytest.mark.parametrize(
    ("text", "line", "code"), MISTAKES, ids=lambda value: str(value)[:30]
)
def test_a_mistake_is_found_on_its_line(text, line, code):
    assert found(text) == [(line, code)]


@pytest.mark.parametrize(
    "text",
    [
        "",
        (
            "\ufeff# <html> in a comment\r\nSitemap: https://example.com/s.xml\r\n"
            "User-agent: *\r\nDisallow:\r\n"
        ),
        (
            "User-agent: A\nUser-agent: B\nCrawl-delay: 1\nDisallow: *.gif$\n"
            "Host: example.com\nClean-param: a /b"
        ),
        "User-agent: A\nCrawl-delay: 1\n\nUser-agent: B\nCrawl-delay: 2",
        (
            "User-agent: *\nDisallow: /my files/\nDisallow: /products;\n"
            "Disallow: /*,*\nDisallow: /.*\nAllow: /?$top="
        ),
        (
            "User-agent: *\nDisallow: /каталог/ # Disallow: /old\n#Disallow: /b\n"
            "\xa0\nRequest-rate: 1/5s 0100-0800"
        ),
        (
            "User-agent: *\nDisallow: /\u06cc\u200c\u062e\nDisallow: /*&amp;\n"
            "Content-Signal: search=yes,use=reference"
        ),
        (
            "User-agent: Sogou web spider\n"
            "User-agent: Mozilla/5.0 (compatible; A, B)\nUser-agent: Яндекс\n"
            "Disallow: /"
        ),
        (
            "User-agent: *\nContent-Signal: search=yes,ai-train=no\n"
            "Content-Usage: /a train-ai=n\nAllow: /"
        ),
        (
            "User-agent: *\nAllow: /\nDisallow: /a\nAllow: /a$\nUser-agent: A\n"
            "Disallow: /\nCrawl-delay: 5"
        ),
        "Content-Signal: search=yes\nUser-agent: *\nDisallow : /a",
    ],
)
def test_a_sound_file_is_clean(text):
    assert found(text) == []


def test_every_code_can_be_ignored():
    assert set(findings.CODES) == {*CODES, "not-utf-8", "no-file"}


@pytest.mark.parametrize(
    "url",
    [
        "HTTPS://Example.com:8443/sitemap.xml.gz",
        "https://local.example.com/~a/@b/$File/__c__/sitemap.xml",
        "https://example.com/%D0%BAA%20B%C3%A9/%ABC%20.xml",
        "https://example.com/map?ids[]=1,2&from=https://example.org/a.xml",
        "https://\u043f\u0440\u0438\u043c\u0435\u0440.\u0440\u0444/\u043a.xml",
        "http://93.184.216.34/sitemap.xml",
    ],
)
def test_an_unusual_sitemap_that_can_be_fetched_is_clean(url):
    assert found(f"Sitemap: {url}") == []


@pytest.mark.parametrize(
    ("site", "sitemap", "codes"),
    [
        ("localhost:8000", "localhost:8000", []),
        ("localhost:8000", "localhost:3000", []),
        ("127.0.0.1:8000", "localhost:8000", []),
        ("wiki.internal", "10.0.0.7", []),
        ("127.0.0.1:8000", "localhost:3000", ["local-sitemap"]),
        ("localhost:8000", "10.0.0.7:8000", ["local-sitemap"]),
        ("wiki.internal", "localhost", ["local-sitemap"]),
        ("example.com", "localhost", ["local-sitemap"]),
    ],
)
def test_a_local_server_may_name_a_sitemap_within_its_reach(site, sitemap, codes):
    body = f"Sitemap: http://{sitemap}/sitemap.xml".encode()
    results = lint(body, 512_000, None, origin_of(f"http://{site}"))
    assert [finding.code for finding in results] == codes


@pytest.mark.parametrize(
    ("path", "is_misplaced"),
    [
        ("/docs/robots.txt", True),
        ("/Robots.txt", True),
        ("/robots.txt", False),
        ("/docs/", False),
        ("/about-robots.txt", False),
    ],
)
def test_only_the_file_at_the_root_counts(path, is_misplaced):
    url = f"https://example.com{path}?file=/a/robots.txt"
    assert bool(misplaced_file(url, origin_of(url))) == is_misplaced


def test_a_character_that_cannot_be_told_by_eye_is_named():
    hidden, colon = lint(
        "User-agent: *\nDisallow: /a\u200b\nDisallow\uff1a/b".encode(), 512_000
    )
    assert "U+200B ZERO WIDTH SPACE" in hidden.message
    assert "U+FF1A FULLWIDTH COLON" in colon.message


def test_a_file_that_is_not_utf_8_text_is_not_clean():
    text = "User-agent: *\nDisallow: /каталог"
    assert "a gzip file" in lint(gzip.compress(text.encode()), 512_000)[0].message
    (finding,) = lint(text.encode("cp1251"), 512_000, "cp1251")
    assert (finding.code, finding.line_text) == ("not-utf-8", "Disallow: /каталог")


@pytest.mark.slow
def test_most_real_files_are_clean():
    results = [lint(body, 512_000) for body in data.real_files()]
    assert 0 < sum(map(bool, results)) < len(results) / 4
