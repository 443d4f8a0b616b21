"""Our choices where the RFC leaves room."""

import dataclasses
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from scrapy_robots_rfc import Reason, Record, RobotsTxt, Sitemap
from scrapy_robots_rfc.protocol.agents import product_token
from scrapy_robots_rfc.protocol.origins import origin_of
from scrapy_robots_rfc.protocol.targets import without_dot_segments

from ..support import data

CLEAN = "User-agent: *\nDisallow: /é\n"
OUR_VERDICTS = {
    "correctness/BOM-characters/4/0": False
}  # a mark in mid-file does not hide the rule after it


def rules_of(body, agent="MyBot", **options):
    return RobotsTxt.parse(body, **options).for_agent(agent)


@pytest.mark.parametrize(
    ("name", "count"), [("edge-cases.jsonl", 103), ("google-spec.jsonl", 400)]
)
def test_every_published_case_gets_its_verdict(name, count):
    cases = data.cases(name)
    assert len(cases) == count
    for case in cases:
        verdict = rules_of(case["robots"], case["agent"]).check(case["url"])
        assert verdict.allowed == OUR_VERDICTS.get(case["id"], case["rfc9309"]), case[
            "id"
        ]
        assert verdict.line_number == case.get("line_number", verdict.line_number), (
            case["id"]
        )


def test_every_real_file_parses_and_each_refusal_quotes_a_line():
    rng, refusals = random.Random(1), 0
    assert len(data.real_files()) == 4231
    for body in data.real_files():
        robots = RobotsTxt.parse(body)
        assert all(sitemap.url for sitemap in robots.sitemaps)
        agents, urls = data.probes(body, rng)
        for verdict in (
            robots.for_agent(agent).check(url) for agent in agents for url in urls
        ):
            refusals += not verdict
            assert verdict or verdict.line_text.lower().startswith("di")
    assert refusals > 4231


@pytest.mark.parametrize(
    "encoding",
    ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"],
)
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_file_means_the_same_however_it_was_saved(encoding, end):
    assert rules_of(CLEAN.replace("\n", end).encode(encoding)).check("/é") == rules_of(
        CLEAN
    ).check("/é")
    assert not rules_of(CLEAN).check("/é")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_no_break_spaces_are_stripped_and_a_final_a_grave_is_not(encoding):
    rules = rules_of(
        "\xa0User-agent\xa0:\xa0*\xa0\nDisallow:\xa0/a\xa0\nDisallow: /voilà".encode(
            encoding
        )
    )
    assert [rules.check(path).allowed for path in ("/a", "/voilà", "/voilé")] == [
        False,
        False,
        True,
    ]


@pytest.mark.parametrize(
    "blank",
    "\xad\u2002\u200b\u200c\u200d\u200e\u202f\u2060\u3000\ufe0f\ufeff",
    ids=ascii,
)
def test_invisible_characters_around_keys_and_values_do_not_count(blank):
    shape = (
        "User-agent: A\nDisallow: /a\n~User-agent~: ~B~\n~ Disallow~:~ /b ~\n"
        "Crawl-delay:~2~\nSitemap: ~/s~"
    )
    robots = RobotsTxt.parse(shape.replace("~", blank))
    a, b = robots.for_agent("A"), robots.for_agent("B")
    assert [a.check("/b").line_number, b.check("/b").line_number, b.crawl_delay] == [
        0,
        4,
        2,
    ]
    assert robots.sitemaps == (Sitemap("/s", 6),)
    assert rules_of(shape.replace("~", blank), "B", dialect="google").check("/b")


@pytest.mark.parametrize(
    ("written", "applies"),
    [
        ("Müllbot", False),
        ("M", False),
        ("MÜNZBOT/2", True),
        ("Mu\u0308nzbot", True),
    ],
)
@pytest.mark.parametrize("agent", ["Münzbot", "Mozilla/5.0 (compatible; Münzbot/1)"])
def test_a_name_is_compared_whole_in_any_script(agent, written, applies):
    assert (
        rules_of(f"User-agent: {written}\nDisallow: /", agent).check("/").allowed
        != applies
    )


def test_a_remark_in_chinese_needs_no_space_after_a_name():
    assert not rules_of(
        "User-agent: Baiduspider百度\nDisallow: /", "Baiduspider"
    ).check("/")


@pytest.mark.parametrize("separator", ["\x0b", "\x0c", "\x1c", "\x85", "\u2028"])
def test_only_cr_and_lf_end_a_line(separator):
    assert rules_of(f"User-agent: *\n# note{separator}Disallow: /a").check("/a")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_line_that_the_limit_cuts_is_dropped(encoding):
    whole = "User-agent: *\nDisallow: /\nAllow: /open"
    body, size = (
        (whole + "\nDisallow: /x").encode(encoding),
        len(whole.encode(encoding)),
    )
    assert rules_of(body, max_bytes=size).check("/open")
    assert not any(
        rules_of(body, max_bytes=size - cut).check("/open") for cut in (1, 2, 3, 4)
    )


def test_two_words_need_no_colon_even_if_the_second_has_one():
    robots = RobotsTxt.parse(
        "User-agent *\nDisallow /a:b\nSitemap https://example.com/s.xml"
    )
    assert not robots.for_agent("MyBot").check("/a:b")
    assert robots.sitemaps == (Sitemap("https://example.com/s.xml", 3),)


def test_sitemaps_come_in_file_order_without_empty_ones_and_repeats():
    robots = RobotsTxt.parse(
        "\ufeffSitemap: /b # two\nUser-agent: X\nSitemap:\nsite-map : /é\nSitemap: /b"
    )
    assert robots.sitemaps == (Sitemap("/b", 1), Sitemap("/é", 4))


@pytest.mark.parametrize(
    ("lines", "seconds"),
    [
        ("Crawl-delay: 1.5", 1.5),
        ("crawl delay: 1,5", 1.5),
        ("Crawl-delay: 0", 0),
        ("Crawl-delay: 2\nCrawl-delay: 7\nCrawl-delay: 3", 7),
        *[
            (f"Crawl-delay: {bad}", None)
            for bad in (
                "-1",
                "nan",
                "inf",
                "1e999",
                "soon",
                "",
                "1_0",
                "5 pages",
                "5 months",
            )
        ],
        *[
            (f"Crawl-delay: {ten}", 10)
            for ten in ("10s", "10 S", "10 seconds", "10 sec.", "10000ms")
        ],
        ("Crawl-delay: 2 minutes", 120),
        ("Crawl-delay: 0,5h", 1800),
        ("Request-rate: 2/1 minute", 30),
        ("Request-rate: 2/10", 5),
        ("Request-rate: 30/1M", 2),
        ("Request-rate: 1/1h", 3600),
        ("Request-rate: 864/1d", 100),
        ("Request-rate: 1/10s 0100-0800", None),
        ("Request-rate: 0/10", None),
        (f"Request-rate: 1/{'9' * 5000}", None),
        ("Request-rate: 1/4\nCrawl-delay: 3", 4),
    ],
    ids=lambda value: str(value)[:40],
)
def test_the_delay_is_the_longest_valid_one(lines, seconds):
    assert rules_of(f"User-agent: *\n{lines}").crawl_delay == seconds


def test_a_delay_belongs_to_the_agents_directly_above_it():
    body = (
        "Crawl-delay: 9\nUser-agent: A\nCrawl-delay: 30\nUser-agent: *\n"
        "Disallow: /x\nCrawl-delay: 2\nUser-agent: B"
    )
    assert [rules_of(body, agent).crawl_delay for agent in ("A", "Other", "B")] == [
        30,
        2,
        None,
    ]
    assert not rules_of(body, "A").check("/x")


@pytest.mark.parametrize(
    ("lines", "usage"),
    [
        (
            "Content-Signal: Search = YES,ai-train=no , odd=yes, x=maybe",
            {"search": True, "ai-train": False, "odd": True},
        ),
        (
            "Content-Usage: train-ai=n, search=y;p=1",
            {"ai-train": False, "search": True},
        ),
        ("Content-Usage: train-ai=n, train-ai=y", {"ai-train": True}),
        ('Content-Usage: train-ai="n", search=N, bots', {}),
        ("Content-Usage: Train-AI=n, search=y", {}),
        ("Content-Usage: search=y, é", {}),
        (
            "Content-Usage: train-ai=n\nContent-Usage: /b*g/ train-ai=y",
            {"ai-train": True},
        ),
        ("Content-Usage: /other train-ai=n", {}),
        (
            "Content-Signal: /blog search=yes\nContent-Usage: /blog search=n",
            {"search": False},
        ),
        (
            "Content-Signal: ai-train=no\nContent-Signal: /blog search=yes",
            {"ai-train": False, "search": True},
        ),
    ],
)
def test_usage_is_read_from_both_drafts(lines, usage):
    assert (
        rules_of(f"User-agent: *\n{lines}").usage("https://example.com/blog/1") == usage
    )


RECORDS = """License: https://example.com/a.xml  # ours
User-agent: Other
Clean-param: ref&sid  /Some/%7epath
Dissallow: /é
 LICENSE :	https://example.com/a.xml
# Host: not.example.com
Host example.com:8080
Visit-time: 0600-0845
Noindex:
"""


@pytest.mark.parametrize(
    ("key", "records"),
    [
        (
            "license",
            [("https://example.com/a.xml", 1), ("https://example.com/a.xml", 5)],
        ),
        ("Clean-Param:", [("ref&sid  /Some/%7epath", 3)]),
        ("Disallow", [("/é", 4)]),
        ("Host", [("example.com:8080", 7)]),
        ("Visit-time", [("0600-0845", 8)]),
        ("Noindex", [("", 9)]),
        ("Visit", []),
        ("", []),
    ],
)
@pytest.mark.parametrize(
    "body",
    [RECORDS, RECORDS.replace("\n", "\r\n").encode("utf-16")],
    ids=["clean", "Windows"],
)
def test_records_gives_every_line_with_a_key_as_written(body, key, records):
    assert RobotsTxt.parse(body).records(key) == tuple(
        Record(*record) for record in records
    )


def test_a_key_that_is_no_text_is_refused():
    with pytest.raises(TypeError, match="key must be str, not bytes"):
        RobotsTxt.parse(RECORDS).records(b"Host")


def test_a_content_signal_before_any_group_holds_for_everyone():
    body = (
        "Content-Signal: ai-train=no\nUser-agent: *\nContent-Signal: search=yes\n"
        "Allow: /\nUser-agent: Named"
    )
    assert rules_of(body, "Named").usage("/") == {"ai-train": False, "search": True}
    assert rules_of(body).usage("/") == {"ai-train": False, "search": True}


@pytest.mark.parametrize(
    ("agent", "token"),
    [
        ("MJ12bot/v1.4", "MJ12bot"),
        (
            "Mozilla/5.0 AppleWebKit/537.36 "
            "(KHTML, like Gecko; compatible; GPTBot/1.0)",
            "GPTBot",
        ),
        (
            "Mozilla/5.0 (X11 (nested) Linux) Gecko/20100101 Firefox/130.0 MyBot/2",
            "MyBot",
        ),
        ("Mozilla/5.0 (X11; Linux) Gecko/20100101 Firefox/130.0", "Mozilla"),
        ("*", ""),
    ],
)
def test_a_header_is_reduced_to_its_product_token(agent, token):
    assert product_token(agent) == token


@pytest.mark.parametrize(
    "url", ["HTTP://u:p@x.test:1/a#b", "//x.test/a", "x.test/a", "/a", "a"]
)
def test_urls_of_any_form_have_the_same_target(url):
    assert not rules_of("User-agent: *\nDisallow: /a$").check(url)


@pytest.mark.parametrize(
    ("url", "origin"),
    [
        ("HTTP://User:pw@EXAMPLE.com:80/a", "http://example.com"),
        ("https://example.com:443?x", "https://example.com"),
        ("https://example.com:80/", "https://example.com:80"),
        ("http://Bücher.example/", "http://xn--bcher-kva.example"),
        ("http://[0:0::1]:8080/", "http://[::1]:8080"),
    ],
)
def test_spellings_of_an_origin_are_one_origin(url, origin):
    assert origin_of(url).name == origin


@pytest.mark.parametrize(
    ("path", "plain"),
    [("/a/../b?x/../y", "/b?x/../y"), ("/a/%2e/b/..", "/a/"), ("/../.a", "/.a")],
)
def test_dot_segments_resolve_as_in_rfc_3986(path, plain):
    assert without_dot_segments(f"http://x.test{path}") == f"http://x.test{plain}"


def test_parsed_objects_are_immutable():
    robots = RobotsTxt.parse(CLEAN)
    rules = robots.for_agent("MyBot")
    for target, name in (
        (robots, "sitemaps"),
        (rules, "crawl_delay"),
        (rules, "extra"),
    ):
        with pytest.raises(AttributeError):
            setattr(target, name, 1)
    with pytest.raises(dataclasses.FrozenInstanceError):
        rules.check("/é").allowed = True


def test_threads_can_share_a_parsed_file():
    robots = RobotsTxt.parse(
        "".join(f"User-agent: bot{n}\nDisallow: /{n}$\n" for n in range(100))
    )
    with ThreadPoolExecutor(8) as pool:
        lines = pool.map(
            lambda n: (
                robots.for_agent(f"bot{n % 100}").check(f"/{n % 100}").line_number
            ),
            range(1000),
        )
    assert list(lines) == [n % 100 * 2 + 2 for n in range(1000)]


def test_a_reason_is_its_own_name_as_text():
    assert Reason.rule == str(Reason.rule) == f"{Reason.rule}" == "rule"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"body": None}, "bytes or str"),
        ({"dialect": "bing"}, "'google'"),
        ({"max_bytes": 0}, "above 0"),
    ],
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        RobotsTxt.parse(**{"body": b"", **arguments})
