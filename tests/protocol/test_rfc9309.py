"""What RFC 9309 asks of a parser and matcher, as docs/dev/conformance.md lists it."""

import pytest

from scrapy_robots_rfc import Reason, RobotsTxt, Verdict


def check(body, path, agent="ExampleBot"):
    return RobotsTxt.parse(body).for_agent(agent).check(f"https://example.com{path}")


def rules(*lines):
    return "\n".join(["User-agent: *", *lines])


@pytest.mark.parametrize(
    "agent",
    ["Example_Bot-x", "Example_Bot-x/2.0", "Mozilla/5.0 (compatible; Example_Bot-x/1)"],
)
def test_the_product_token_is_the_name_within_the_header(agent):
    assert not check("User-agent: Example_Bot-x\nDisallow: /", "/a", agent)
    assert check("User-agent: Example\nDisallow: /", "/a", agent)


def test_groups_are_matched_in_any_letter_case():
    assert not check("User-agent: eXAMPLEbOT\nDisallow: /", "/a")


def test_groups_that_name_the_crawler_are_merged():
    body = (
        "User-agent: ExampleBot\nDisallow: /a\nUser-agent: Other\nDisallow: /b\n"
        "User-agent: examplebot\nDisallow: /c"
    )
    assert [check(body, path).line_number for path in ("/a", "/b", "/c")] == [2, 0, 6]


def test_the_star_group_applies_only_when_no_group_names_the_crawler():
    body = "User-agent: *\nDisallow: /\nUser-agent: Named\n"
    assert not check(body, "/a")
    assert check(body, "/a", "Named")


@pytest.mark.parametrize(
    "body",
    ["", "User-agent: Other\nDisallow: /", rules(), rules("Disallow:", "Disallow: /b")],
)
def test_without_a_matching_rule_everything_is_allowed(body):
    assert check(body, "/a") == Verdict(True, Reason.no_rule, 0, "")


def test_allow_and_disallow_rules_are_matched_against_path_and_query():
    body = rules("Disallow: /a", "Allow: /a?open")
    assert check(body, "/a/b") == Verdict(False, Reason.rule, 2, "Disallow: /a")
    assert check(body, "/a?open=1") == Verdict(True, Reason.rule, 3, "Allow: /a?open")


def test_matching_is_case_sensitive():
    assert check(rules("Disallow: /Admin"), "/admin")
    assert not check(rules("Disallow: /Admin"), "/Admin")


def test_matching_starts_at_the_first_octet():
    assert check(rules("Disallow: /b", "Disallow: a"), "/a/b")


@pytest.mark.parametrize("step", [1, -1])
def test_the_longest_match_wins_in_any_order(step):
    body = rules(*["Allow: /page/", "Disallow: /page/secret", "Disallow: /"][::step])
    assert [
        check(body, path).allowed for path in ("/page/a", "/page/secret.gif", "/x")
    ] == [True, False, False]


@pytest.mark.parametrize("step", [1, -1])
def test_allow_wins_over_an_equivalent_disallow(step):
    assert check(rules(*["Allow: /a", "Disallow: /a"][::step]), "/a")


def test_robots_txt_itself_is_allowed():
    assert check(rules("Disallow: /"), "/robots.txt")


@pytest.mark.parametrize(
    ("rule", "path"),
    [
        ("/ツ", "/%E3%83%84"),
        ("/%e3%83%84", "/ツ"),
        ("/a?u=https://b.c", "/a?u=https%3A%2F%2Fb.c"),
        ("/a?u=https%3A%2F%2Fb.c", "/a?u=https://b.c"),
    ],
)
def test_non_ascii_and_reserved_octets_are_compared_in_one_encoding(rule, path):
    assert not check(rules(f"Disallow: {rule}"), path)


def test_escapes_of_unreserved_characters_are_decoded_and_delimiters_are_not():
    assert not check(rules("Disallow: /baz"), "/%62%61%7A")
    assert not check(rules("Disallow: /%62%61%7A"), "/baz")
    assert check(rules("Disallow: /a/b"), "/a%2Fb")


def test_rules_before_any_group_are_ignored():
    assert check("Disallow: /a\nUser-agent: *\nDisallow: /b", "/a")


def test_comments_end_anchors_and_wildcards_are_supported():
    body = rules("# Disallow: /c", "Disallow: /a$ # exactly", "Disallow: /b/*/z")
    verdicts = [
        check(body, path).allowed for path in ("/c", "/a", "/ab", "/b/x/y/z", "/b/z")
    ]
    assert verdicts == [True, False, True, False, True]


def test_escaped_special_characters_match_verbatim():
    body = rules("Disallow: /a-%2A.html", "Disallow: /b-%24")
    assert [
        check(body, path).allowed for path in ("/a-*.html", "/a-x.html", "/b-$", "/b-")
    ] == [False, True] * 2


@pytest.mark.parametrize(
    "record",
    ["Sitemap: /s.xml", "Crawl-delay: 5", "Content-Signal: search=no", "Odd: 1", ""],
)
def test_other_records_do_not_end_a_group(record):
    assert not check(rules(record, "User-agent: Other", "Disallow: /a"), "/a")
    assert not check(rules("Disallow: /b", record, "Disallow: /a"), "/a")


def test_the_file_is_read_as_utf8():
    assert (
        check(rules("Disallow: /café").encode(), "/caf%C3%A9").line_text
        == "Disallow: /café"
    )


def test_lines_that_do_not_parse_cost_no_other_line():
    assert (
        check(
            b"\x00\x01\xff<p>\nUser-agent: *\n:::\n\xc3\x28\nDisallow: /a", "/a"
        ).line_number
        == 5
    )


@pytest.mark.parametrize(
    ("dialect", "limit"), [("rfc9309", 4_000_000), ("google", 512_000)]
)
def test_at_least_500_kib_are_parsed(dialect, limit):
    start, last = b"User-agent: *\n#", b"\nDisallow: /last"
    body = start + b"x" * (limit - len(start) - len(last)) + last + b"\nDisallow: /past"
    rules = RobotsTxt.parse(body, dialect).for_agent("Bot")
    assert (rules.check("/last").allowed, rules.check("/past").allowed) == (False, True)
