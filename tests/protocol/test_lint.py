import pytest

from scrapy_robots_rfc.protocol.lint import lint

from ..support import data


def found(text):
    return [(finding.line_number, finding.code) for finding in lint(text.encode(), 512_000)]


@pytest.mark.parametrize(
    ("text", "line", "code"),
    [
        ("Disallow: /a\nUser-agent: *\nDisallow: /b", 1, "before-group"),
        ("Crawl-delay: 5\nUser-agent: *\nDisallow: /b", 1, "before-group"),
        ("User-agent: *\nDisallow: admin", 2, "no-leading-slash"),
        ("User-agent: *\nAllow: https://example.com/a", 2, "full-url"),
        ("User-agent: *\nDisalow: /a", 2, "misspelt-key"),
        ("User-agent: *\nDesallow: /a", 2, "misspelt-key"),
        ("User-agent: *\nAlow: /a", 2, "misspelt-key"),
        ("User-agent: *\nDisallow /a", 2, "missing-colon"),
        ("User-agent: *\nCrawl-delay: 5\n\nUser-agent: Other\nDisallow: /", 4, "joined-groups"),
        ("User-agent: *\nSitemap: /s.xml\nUser-agent: Other\nDisallow: /", 3, "joined-groups"),
        ("User-agent: *\n\ufeffDisallow: /a", 2, "stray-bom"),
        ("\n<!DOCTYPE html>\n<p>allow: me", 2, "html-page"),
        ("User-agent: * Disallow: /a", 1, "run-on-line"),
        ("User-agent: *\nCrawl-delay: 10 seconds", 2, "bad-delay"),
        ("User-agent: *bot\nDisallow: /", 1, "no-agent"),
        ("User-agent: *\n#" + "x" * 511_980 + "\nDisallow: /cut\nDisallow: /b", 3, "past-limit"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_is_found_on_its_line(text, line, code):
    assert found(text) == [(line, code)]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "\ufeff# <html> in a comment\r\nSitemap: https://example.com/s.xml\r\nUser-agent: *\r\nDisallow:\r\n",
        "User-agent: A\nUser-agent: B\nCrawl-delay: 1\nDisallow: *.gif$\nHost: example.com\nClean-param: a /b",
        "User-agent: A\nCrawl-delay: 1\n\nUser-agent: B\nCrawl-delay: 2",
        "Content-Signal: search=yes\nUser-agent: *\nDisallow : /a",
    ],
)
def test_a_sound_file_is_clean(text):
    assert found(text) == []


def test_most_real_files_are_clean():
    results = [lint(body, 512_000) for body in data.real_files()]
    assert 0 < sum(map(bool, results)) < len(results) / 4
