"""Parsed files and rules must mean the same in another process, or from a cache."""

import copy
import pickle

import pytest

from scrapy_robots_rfc import Dialect, RobotsTxt

BODY = """Content-Signal: search=yes
User-agent: *
Crawl-delay: 1
Request-rate: 1/3s
Content-Signal: ai-train=no
Content-Usage: /open train-ai=y
Disallow: /private
Allow: /private/index.html
Sitemap: /map.xml
""" + "".join(f"Disallow: /*.type{n}$\n" for n in range(100))
URLS = ["/a", "/open", "/private/a", "/private/", "/private/index.html", "/a.type77"]
COPIES = {
    "pickle": lambda value: pickle.loads(pickle.dumps(value)),
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
}


def meaning(rules):
    return rules.crawl_delay, [(rules.check(url), rules.usage(url)) for url in URLS]


@pytest.mark.parametrize("used", [False, True])
@pytest.mark.parametrize("dialect", ["rfc9309", "google", Dialect(index_html=True)])
@pytest.mark.parametrize("way", COPIES)
def test_a_copy_means_what_the_original_does(way, dialect, used):
    robots, copied = RobotsTxt.parse(BODY, dialect), COPIES[way]
    if used:
        meaning(robots.for_agent("Bot"))
    copies = [
        copied(robots).for_agent("Bot"),
        copied(robots.for_agent("Bot")),
        copied(robots).for_agent("Bot"),
    ]
    expected = meaning(RobotsTxt.parse(BODY, dialect).for_agent("Bot"))
    assert expected[1][0][1] == {"search": True, "ai-train": False}
    assert [meaning(rules) for rules in copies] == [expected] * 3
    assert copied(robots).sitemaps == (("/map.xml", 9),)
    assert copied(expected) == expected
