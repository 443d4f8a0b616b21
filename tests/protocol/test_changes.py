"""What counts as a change between two copies of a robots.txt."""

import json

import pytest

from scrapy_robots_rfc import RobotsTxt
from scrapy_robots_rfc.protocol.access import Answer
from scrapy_robots_rfc.protocol.changes import change_between, terms_of
from scrapy_robots_rfc.protocol.tdmrep import read_tdmrep

US = "User-agent: *\n"
BEFORE = (
    f"{US}Disallow: /a\nAllow: /a/b\nCrawl-delay: 2\n"
    "Content-Signal: search=yes, ai-input=no\n"
)


def change(before, after):
    return change_between(
        *(
            terms_of(RobotsTxt.parse(text), "MyBot", closed_by_status=False)
            for text in (before, after)
        )
    )


@pytest.mark.parametrize(
    "after",
    [
        f"# New\n\n{BEFORE}".replace("/a/b", "/a/b  # why"),
        (
            f"{BEFORE}User-agent: Other\nDisallow: /\nCrawl-delay: 9\n"
            "Content-Signal: ai-train=no"
        ),
        f"{BEFORE}Sitemap: /map.xml\nHost: example.com",
        f"{BEFORE}Disallow: /a\nDisallow:\nDisallow: nothing\nCrawl-delay: 1",
        BEFORE.replace("Disallow: /a\nAllow: /a/b", "allow:/a/%62\r\nDISALLOW : /a"),
        BEFORE.replace("*", "mybot") + f"{US}Disallow: /",
        BEFORE.replace("Crawl-delay: 2", "Request-rate: 1/2s"),
        BEFORE.replace(
            "search=yes, ai-input=no", "ai-input=no\nContent-Usage: search=y"
        ),
        BEFORE.encode("utf-16"),
    ],
)
def test_what_does_not_bind_us_otherwise_is_no_change(after):
    assert change(BEFORE, after) is None


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Disallow:", "Allow: /"),
        ("Disallow: /", "Disallow: *"),
        ("Disallow: /a", "Disallow: /a*"),
    ],
)
def test_another_way_to_say_the_same_is_no_change(before, after):
    assert change(US + before, US + after) is None


def test_a_star_that_turns_a_tie_is_a_change():
    assert change(
        f"{US}Allow: /a\nDisallow: /a", f"{US}Allow: /a\nDisallow: /a*"
    ).added == [(3, "Disallow: /a*")]


def test_the_lines_that_came_and_went_are_numbered_as_in_their_own_files():
    found = change(
        BEFORE, "# New\n" + BEFORE.replace("Allow: /a/b", "Disallow: /c  # why")
    )
    assert (found.removed, found.added) == (
        [(3, "Allow: /a/b")],
        [(4, "Disallow: /c  # why")],
    )
    assert (found.closed, found.opened, found.withheld) == (False, False, [])


@pytest.mark.parametrize(
    ("closed", "expected"),
    [
        (f"{US}Disallow: /", True),
        (f"{US}Disallow: *", True),
        (f"{US}Disallow: /*", True),
        (f"{BEFORE}User-agent: MyBot\nDisallow: /", True),
        (f"{US}Disallow: /\nAllow: /robots.txt", True),
        (f"{US}Disallow: /*\nAllow: /", True),
        (f"{US}Disallow: /\nAllow: /a", False),
        (f"{US}Disallow: /$", False),
    ],
)
def test_a_site_is_closed_when_it_allows_nothing(closed, expected):
    assert (change(BEFORE, closed).closed, change(closed, "").opened) == (
        expected,
        expected,
    )


@pytest.mark.parametrize(
    ("line", "delay"), [("Crawl-delay: 10", 10), ("Crawl-delay: 0", None), ("", None)]
)
def test_a_new_delay_is_a_change(line, delay):
    found = change(BEFORE, BEFORE.replace("Crawl-delay: 2", line))
    assert (found.delay_before, found.delay_after) == (2, delay)


@pytest.mark.parametrize(
    ("after", "withheld"),
    [
        (BEFORE.replace("yes", "no"), ["search"]),
        (f"{BEFORE}Content-Usage: /blog train-ai=n", ["ai-train"]),
        (f"Content-Signal: ai-train=no\n{BEFORE}", ["ai-train"]),
        (BEFORE.replace("=no", "=yes"), []),
        (BEFORE.replace("Signal:", "Signal: /b"), []),
        (f"{BEFORE}Content-Signal: /*.pdf$ ai-input=no, search=no", ["search"]),
        (
            BEFORE
            + "".join(f"Content-Signal: /{n} ai-input=no\n" for n in range(150))
            + "Content-Signal: x=no",
            ["ai-input", "x"],
        ),
    ],
)
def test_a_purpose_that_is_newly_withheld_is_named(after, withheld):
    assert change(BEFORE, after).withheld == withheld


def test_an_exception_that_is_taken_away_withholds_a_purpose():
    assert change(f"{BEFORE}Content-Signal: /blog ai-input=yes", BEFORE).withheld == [
        "ai-input"
    ]


def test_what_the_group_for_all_says_of_purposes_binds_a_named_crawler():
    named = "User-agent: MyBot\nDisallow: /a\n"
    found = change(named, f"{named}{US}Content-Signal: ai-train=no")
    assert found.withheld == ["ai-train"]


def test_the_order_of_tdmrep_json_matters_only_between_yes_and_no():
    def terms(*entries):
        items = [{"location": path, "tdm-reservation": n} for path, n in entries]
        tdmrep = read_tdmrep(Answer("", 200, json.dumps(items).encode()))
        return terms_of(RobotsTxt.parse(""), "A", closed_by_status=False, tdmrep=tdmrep)

    free, news, books = ("/news/free", 0), ("/news", 1), ("/books", 1)
    assert change_between(terms(), terms(free)) is None
    assert change_between(terms(news, books), terms(books, news)) is None
    assert change_between(terms(free, news), terms(news, free))
