import fnmatch
import random

import pytest

from scrapy_robots_rfc import Dialect, RobotsTxt
from scrapy_robots_rfc.protocol import globs

from ..support import data


def allowed(lines, url, dialect, agent="MyBot/1.4"):
    return RobotsTxt.parse(lines, dialect).for_agent(agent).check(url).allowed


@pytest.mark.parametrize(
    ("option", "lines", "url", "by_default"),
    [
        ({"index_html": True}, "Disallow: /\nAllow: /d/index.html", "/d/", False),
        ({"index_html": True}, "Disallow: /\nAllow: /d/index.htm", "/d/", False),
        ({"max_line_bytes": 13}, "Disallow: /abcdef", "/abx", True),
        ({"normalize_percent": False}, "Disallow: /~a", "/%7Ea", False),
        ({"normalize_percent": False}, "Disallow: /é", "/%c3%a9", False),
        ({"normalize_percent": False}, "Disallow: /?a/b", "/?a%2Fb", False),
        ({"count_wildcards": False}, "Allow: /abc\nDisallow: /*a*b*$", "/abc", False),
        ({"match_query": False}, "Disallow: /*?", "http://x.test/a?b", False),
        ({"match_query": False}, "Disallow: /a$", "http://x.test/a?b", True),
    ],
)
def test_each_option_changes_its_verdict(option, lines, url, by_default):
    body = f"User-agent: *\n{lines}"
    assert allowed(body, url, Dialect()) is allowed(body, url, "rfc9309") is by_default
    assert allowed(body, url, Dialect(**option)) is not by_default


def test_an_index_page_allows_only_its_own_directory():
    body = "User-agent: *\nDisallow: /\nAllow: /d/index.html\nAllow: /e/index.htmx"
    assert not any(
        allowed(body, url, Dialect(index_html=True)) for url in ("/d/x", "/e/", "/")
    )


@pytest.mark.parametrize(
    ("value", "applies"),
    [
        ("my*", True),
        ("*BOT", True),
        ("MyBot/1.[0-4]", True),
        ("M?Bot/2*", False),
        ("bot/1", True),
        ("*1.4", False),
    ],
)
def test_agent_globs_match_name_and_version(value, applies):
    body = f"User-agent: {value}\nDisallow: /\nUser-agent: *\nAllow: /"
    assert (
        allowed(
            body, "/a", Dialect(agent_globs=True), "Mozilla/5.0 (compatible; MyBot/1.4)"
        )
        is not applies
    )


def test_globs_mean_what_they_mean_to_fnmatch():
    rng = random.Random(4)
    atoms = [
        "a",
        "b",
        "c",
        "*",
        "*",
        "?",
        "[ab]",
        "[!a]",
        "[a-c]",
        "[]a]",
        "[!]]",
        "[a-]",
        "[",
        "]",
        "!",
    ]
    for _ in range(5000):
        pattern = "".join(rng.choices(atoms, k=rng.randint(0, 4)))
        text = "".join(rng.choices("aabbc-[", k=rng.randint(0, 4)))
        assert globs.matches(pattern, text) == fnmatch.fnmatchcase(text, pattern), (
            pattern,
            text,
        )


@pytest.mark.parametrize(
    "options", [{"index_html": "no"}, {"max_line_bytes": 0}, {"max_line_bytes": True}]
)
def test_a_bad_option_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Dialect(**options)


def test_google_gives_the_verdicts_of_googles_own_cases():
    for case in data.cases("google-spec.jsonl"):
        assert (
            allowed(case["robots"], case["url"], "google", case["agent"])
            == case["google"]
        ), case["id"]
