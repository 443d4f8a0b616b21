"""The google dialect against Google's own parser."""

import random

import pytest

from scrapy_robots_rfc import RobotsTxt

from ..support import data

KEYS = [
    b"User-agent",
    b"useragent",
    b"user agent",
    b"User-agents",
    b"Allow",
    b"allowed",
    b"Sitemap",
    b"Crawl-delay",
]
KEYS += [
    b"Disallow",
    b"Disallow",
    b"DISALOW",
    b"Disallow x",
    b"\xc2\xa0Disallow",
    b"odd",
    b"",
    b"#",
]
GAPS = [
    b": ",
    b": ",
    b":",
    b" : ",
    b" ",
    b"\t",
    b"\x0b:\x0c",
    b" \x0b",
    b":\xc2\xa0",
    b"::",
    b"",
]
AGENTS = [
    b"*",
    b"*",
    b"* x",
    b"*x",
    b"*\x0b",
    b"MyBot",
    b"mybot/2",
    b"MyBot2",
    b"My",
    b"My Bot",
    b"",
    b"7",
]
ATOMS = [
    "/",
    "/",
    "a",
    "a",
    "b",
    "*",
    "*",
    "$",
    "?",
    ";",
    "%2f",
    "%2F",
    "%61",
    "%",
    "é",
    "%C3%A9",
    "#",
    " ",
    "\0",
]
ATOMS += ["/index.htm", "/index.html", ":", "\x1f", "robots.txt"]
STARTS = ["http://x.test/"] * 6 + [
    "http://x.test",
    "//x.test",
    "",
    "/",
    "x.test",
    "a://b://",
]


@pytest.fixture
def google():
    module = pytest.importorskip(
        "jwm.robotstxt.googlebot", reason="jwm-robotstxt has no wheel for this Python"
    )
    return lambda body, agent, url: module.RobotsMatcher().OneAgentAllowedByRobots(
        body, agent, url
    )


def compare(google, body, agents, urls):
    robots = RobotsTxt.parse(body, "google", max_bytes=len(body) + 1)
    verdicts = {
        (agent, url): robots.for_agent(agent).check(url).allowed
        for agent in agents
        for url in urls
    }
    assert verdicts == {question: google(body, *question) for question in verdicts}, (
        body
    )
    return list(verdicts.values()).count(False)


@pytest.mark.slow
def test_it_never_differs_on_real_files(google):
    rng = random.Random(5)
    assert (
        sum(
            compare(google, body, *data.probes(body, rng)) for body in data.real_files()
        )
        > 4231
    )


def test_it_never_differs_on_generated_files(google):
    rng, blocked = random.Random(6), 0
    for _ in range(6000):
        atoms = rng.sample(ATOMS, 5)
        body = (
            rng.choice([b"", b"", b"\xef\xbb\xbf", b"\xef\xbb", b"\xef", b"\xff\xfe"])
            + b"User-agent: *\n"
        )
        for key in rng.choices(KEYS, k=rng.randint(1, 8)):
            path = rng.choice(["/", "/", "*", ""]) + "".join(
                rng.choices(atoms, k=rng.randint(0, 3))
            )
            value = (
                rng.choice(AGENTS)
                if b"agent" in key
                else path.encode(rng.choice(["utf-8", "cp1252"]))
            )
            body += (
                key
                + rng.choice(GAPS)
                + value
                + rng.choice([b"\n", b"\n", b"\r", b"\r\n", b"\n\r", b" # c\n"])
            )
        urls = [
            rng.choice(STARTS) + "".join(rng.choices(atoms, k=rng.randint(0, 4)))
            for _ in range(6)
        ]
        blocked += compare(
            google, body, ["MyBot", rng.choice(["my", "My Bot", "", "MyBot2"])], urls
        )
    assert blocked > 3000


def test_it_cuts_long_lines_where_google_does(google):
    blocked = [
        compare(
            google,
            b"User-agent: *\nDisallow: /" + b"a" * size + b"b\n",
            ["MyBot"],
            [f"/{'a' * size}c"],
        )
        for size in range(16_650, 16_654)
    ]
    assert blocked == [0, 0, 1, 1]
