"""The matcher against a naive one, on seeded random files."""

import random
import re
import string

import pytest

from scrapy_robots_rfc import Dialect, RobotsTxt
from scrapy_robots_rfc.protocol.lint import lint

ATOMS = [
    "a",
    "a",
    "b",
    "ab",
    "/",
    "/",
    "?",
    "=",
    "%2F",
    "%2f",
    "%61",
    "%2A",
    "%24",
    "$",
    "%",
    "é",
    "%C3%A9",
    "%20",
    "|",
]
DECODED = string.ascii_letters + string.digits + "-._~:@!'(),[]*$"


def normalise(text):
    raw, out, at = text.encode(), "", 0
    while at < len(raw):
        if re.fullmatch(rb"%[0-9a-fA-F]{2}", raw[at : at + 3]):
            byte = int(raw[at + 1 : at + 3], 16)
            out += chr(byte) if chr(byte) in DECODED else f"%{byte:02X}"
            at += 3
        else:
            byte = raw[at]
            out += (
                f"%{byte:02X}"
                if byte <= 32 or byte >= 127 or chr(byte) in '"<>\\^`{|}'
                else chr(byte)
            )
            at += 1
    return out


def fold(text):
    return re.sub(r"\?.*", lambda query: query[0].replace("%2F", "/"), text)


def naive(rules, path):
    """Try every rule, by the set of places that it can have reached."""
    best, plain = (-1, True, 0), normalise(path)
    for number, (allow, value) in enumerate(rules, 2):
        anchored = value.endswith("$")
        pattern, target = (
            "\t".join(map(normalise, value.removesuffix("$").split("*"))),
            plain,
        )
        if "?" in pattern:
            pattern, target = fold(pattern), fold(target)
        places = {0}
        for char in pattern:
            if char == "\t":
                places = set(
                    range(min(places, default=len(target) + 1), len(target) + 1)
                )
            else:
                places = {
                    place + 1 for place in places if target[place : place + 1] == char
                }
        if value and (len(target) in places if anchored else places):
            best = max(best, (len(pattern) + anchored, allow, -number))
    return best[1], -best[2]


def text(rng, atoms, most):
    return "".join(rng.choices(atoms, k=rng.randint(0, most)))


def compare(rules, paths):
    body = "User-agent: *\n" + "".join(
        f"{'Allow' if allow else 'Disallow'}: {value}\n" for allow, value in rules
    )
    ours = RobotsTxt.parse(body).for_agent("MyBot")
    verdicts = [ours.check(f"http://example.com{path}") for path in paths]
    for path, verdict in zip(paths, verdicts, strict=True):
        expected = naive(rules, path)
        # A Request drops a "?" that nothing follows.
        before_query, _, query = path.partition("?")
        if not query and not naive(rules, before_query)[0]:
            expected = naive(rules, before_query)
        assert (verdict.allowed, verdict.line_number) == expected, (body, path)
    return sum(bool(verdict.line_number) for verdict in verdicts)


@pytest.mark.parametrize(("files", "size"), [(1500, 6), (8, 400)])
def test_the_matcher_agrees_with_a_naive_one(files, size):
    rng, decided = random.Random(9309), 0
    for _ in range(files):
        atoms = rng.sample(ATOMS, rng.randint(3, 8))
        starts = ["/", "/", "/*", "*", ""]
        rules = [
            (rng.random() < 0.4, rng.choice(starts) + text(rng, [*atoms, "*", "*"], 6))
            for _ in range(size)
        ]
        decided += compare(
            rules, ["/" + text(rng, atoms, 9) for _ in range(size // 10 + 8)]
        )
    assert decided > files


def test_the_index_for_long_urls_agrees_with_a_naive_matcher():
    rng = random.Random(2)
    values = [
        "/*" + "*".join(text(rng, "abcd?", 3) for _ in range(3)) + rng.choice(["", "$"])
        for _ in range(400)
    ]
    paths = [
        "/" + text(rng, "ab", 9) + "e" * 1500 + text(rng, ["a", "c", "?", "%2F"], 9)
        for _ in range(3)
    ]
    assert compare([(rng.random() < 0.5, value) for value in values], paths) == 3


def test_patterns_that_would_backtrack_for_years_are_answered():
    stars = "*a" * 25 + "*b"
    body = (
        f"User-agent: {stars}\nUser-agent: *\nDisallow: /{stars}\n"
        f"Disallow: /{'*' * 500}b$\n"
    )
    rules = RobotsTxt.parse(body, Dialect(agent_globs=True)).for_agent("a" * 60)
    assert rules.check("/b" + "a" * 8000)
    assert not rules.check("/" + "a" * 8000 + "b")


@pytest.mark.parametrize(
    "dialect", ["rfc9309", "google", Dialect(agent_globs=True, max_line_bytes=20)]
)
def test_no_content_makes_parsing_raise(dialect):
    rng = random.Random(3)
    parts = [
        b"\nUser-agent:",
        b"\nDisallow:",
        b"\nContent-Usage:",
        b"\nContent-Signal:",
        b"\nRequest-rate:",
        b"\xff\xfe",
    ]
    parts += [
        b"\nSitemap:",
        b" *",
        b"a=",
        b"@9",
        b"%",
        b"[",
        b"]",
        b"!",
        b"/",
        b"$",
        b":",
        b"\r",
        b"(",
        b'"',
        b"\xa0",
    ]
    for _ in range(2000):
        body = b"".join(
            rng.choice(parts) if rng.random() < 0.85 else rng.randbytes(1)
            for _ in range(40)
        )
        limit = rng.choice([7, 60, 512_000])
        robots = RobotsTxt.parse(
            rng.choice([body, body.decode("utf-8", "surrogateescape")]), dialect, limit
        )
        rules = robots.for_agent("a")
        verdict = rules.check("/\ud800%")
        assert verdict.allowed or verdict.line_text
        assert set(rules.usage("/").values()) <= {True, False}
        assert all(sitemap.url for sitemap in robots.sitemaps)
        assert all(finding.line_number for finding in lint(body, limit))
