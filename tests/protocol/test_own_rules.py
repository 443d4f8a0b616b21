"""What ROBOTS_RFC_OWN_RULES means, and which lines it refuses.

``tests/test_own_rules.py`` has the crawls.
"""

import json
import random

import pytest

from scrapy_robots_rfc import RobotsTxt

from ..test_settings import config

HOST = "www.example.com"


def own(entries):
    return config(OWN_RULES=entries).own_rules


def line_for(entries, path, host=HOST, agent="MyBot"):
    verdict = own(entries).check(host, f"https://{host}{path}", agent)
    return None if verdict is None else (verdict.allowed, verdict.line_text)


NESTED = {
    "*": "Disallow: /a/b/c\nDisallow: /tie",
    "example.com": "Allow: /a/b\nAllow: /tie\nAllow: /near",
    HOST: "Disallow: /a\nDisallow: /near",
}


@pytest.mark.parametrize(
    ("host", "path", "line"),
    [
        (HOST, "/a", (False, "Disallow: /a")),
        (HOST, "/a/b", (True, "Allow: /a/b")),
        (HOST, "/a/b/c", (False, "Disallow: /a/b/c")),
        (HOST, "/tie", (True, "Allow: /tie")),
        (HOST, "/near", (False, "Disallow: /near")),
        (HOST, "/other", None),
        ("example.com", "/a", None),
        ("notexample.com", "/tie", (False, "Disallow: /tie")),
        ("example.com.test", "/a/b", None),
    ],
)
def test_the_longest_match_of_all_entries_decides_and_then_the_nearest_entry(
    host, path, line
):
    assert line_for(NESTED, path, host) == line


def test_rules_that_are_dealt_out_to_entries_give_the_verdict_of_one_file():
    rng = random.Random(12)
    for _ in range(200):
        lengths = rng.sample(range(7), 5)  # no two alike, so that there is no tie
        rules = [
            f"{rng.choice(['Allow', 'Disallow'])}: /{''.join(rng.choices('ab', k=n))}"
            for n in lengths
        ]
        entries = {"*": [], "example.com": [], HOST: []}
        for rule in rules:
            entries[rng.choice(list(entries))].append(rule)
        path = "/" + "".join(rng.choices("ab", k=7))
        whole = (
            RobotsTxt.parse("\n".join(["User-agent: *", *rules]))
            .for_agent("MyBot")
            .check(path)
        )
        assert line_for(entries, path) == (
            (whole.allowed, whole.line_text) if whole.line_number else None
        )


@pytest.mark.parametrize(
    ("agent", "blocked", "delay"),
    [("MyBot/2", ["/all", "/mine"], 7), ("X", ["/all", "/rest"], 2)],
)
def test_lines_above_the_first_group_hold_beside_the_crawlers_group(
    agent, blocked, delay
):
    text = (
        "Disallow: /all\nCrawl-delay: 2\nUser-agent: mybot\nCrawl-delay: 7\n"
        "Disallow: /mine\n"
    )
    entries = {"*": f"{text}User-agent: *\nDisallow: /rest"}
    assert [
        path
        for path in ("/all", "/mine", "/rest")
        if line_for(entries, path, agent=agent)
    ] == blocked
    assert own(entries).delay(HOST, agent) == delay


def test_the_longest_delay_of_all_entries_holds():
    rules = own(
        {
            "*": "Crawl-delay: 2",
            "example.com": "Request-rate: 1/5s",
            HOST: "Crawl-delay: 1",
        }
    )
    assert (rules.delay(HOST, "MyBot"), rules.delay("example.org", "MyBot")) == (5, 2)


def test_a_dialect_is_for_sites_files_only():
    rules = config(
        OWN_RULES={"*": "Disallow: /*?sort="}, DIALECT={"match_query": False}
    ).own_rules
    assert rules.check(HOST, f"https://{HOST}/?sort=up", "MyBot").allowed is False


def test_every_spelling_of_a_host_applies_and_so_does_a_key_that_json_repeats():
    entries = {
        "Bücher.example.": "Disallow: /a",
        "xn--bcher-kva.example": "Disallow: /b",
    }
    assert all(
        line_for(entries, path, "xn--bcher-kva.example") for path in ("/a", "/b")
    )
    assert all(
        line_for('{"*": "Disallow: /a", "*": ["Disallow: /b"]}', path)
        for path in ("/a", "/b")
    )


CLEAN = "# Ours\nAllow: /café/open  # licence 12\nDisallow: /café\n"
SAVED = {
    "plain": CLEAN.encode(),
    "with a BOM": CLEAN.encode("utf-8-sig"),
    "as UTF-16": CLEAN.encode("utf-16"),
    "as UTF-16, big-endian": f"\ufeff{CLEAN}".encode("utf-16-be"),
    "as UTF-32": CLEAN.encode("utf-32"),
    "with CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "with CR": CLEAN.replace("\n", "\r").encode(),
    "indented": CLEAN.replace("\n", " \t\n    ").encode(),
    "with no-break spaces": CLEAN.replace(": ", ":\xa0").encode(),
    "in capitals": CLEAN.replace("Disallow", "DISALLOW").encode(),
    "misspelt": CLEAN.replace("Disallow", "Dissallow").encode(),
}


@pytest.mark.parametrize("body", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_gives_the_verdicts_of_a_clean_one(tmp_path, body):
    (tmp_path / "own.txt").write_bytes(body)
    rules = own({"*": tmp_path / "own.txt"})
    verdicts = [
        rules.check(HOST, f"https://{HOST}/caf%C3%A9/{end}", "MyBot")
        for end in ("open", "shut")
    ]
    assert [(verdict.allowed, verdict.line_number) for verdict in verdicts] == [
        (True, 2),
        (False, 3),
    ]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("path", "encoding"),
    [("/каталог/", "cp1251"), ("/café", "cp1252"), ("/検索", "shift_jis")],
)
def test_a_file_that_is_not_unicode_is_refused(tmp_path, path, encoding, line_end):
    body = f"Disallow: /a{line_end}Disallow: {path}{line_end}"
    (tmp_path / "own.txt").write_bytes(body.encode(encoding))
    message = r"own\.txt, line 2, is not UTF-8\. Save the rules as UTF-8\."
    with pytest.raises(ValueError, match=message):
        own({"*": tmp_path / "own.txt"})


BAD_LINES = {
    "Disallow: forum": "/",
    "Disallow: https://example.com/forum": "path",
    "Disallow:": "empty rule",
    "Allow:": "empty rule",
    "Disalloww: /forum": "Did you mean Disallow?",
    "Deny: /forum": "Own rules take",
    "/forum": "Own rules take",
    "stay off the forum": "Own rules take",
    "Sitemap: https://example.com/map.xml": "Own rules take",
    "Content-Signal: ai-train=no": "Own rules take",
    "rules/example.txt": "pathlib.Path",
    "Disallow: /a Disallow: /b": "line",
    "Disallow: /a, /b": "Give each path a line",
    "Disallow: /a,/b": "Give each path a line",
    "Disallow: /forum (their email)": "start a comment with #",
    "Disallow: /a\\nDisallow: /b": "line",
    "Disallow: /app#/admin": "all of /app",
    "Disallow: /a  # their mailDisallow: /b": "run into the comment",
    "# their mail\\nDisallow: /b": "run into the comment",
    "Disallow: /forum/.*": "regular expression",
    "Disallow: /(forum|blog)": "regular expression",
    "Disallow: /page[0-9]": "regular expression",
    "Disallow: /forum,": "last character",
    "Disallow: /forum;": "last character",
    'Disallow: /forum"': "last character",
    "Disallow: //example.com/forum": "Write /forum",
    "Disallow: //example.com": "without the host",
    "Disallow: /robots.txt": "always allowed",
    "Disallow: /fine": "Line 1 allows the same path",
    "Disallow: /for\u200bum": "U+200B",
    "Disallow: /a\0b": "NUL",
    "Crawl-delay: ten seconds": "number of seconds",
    "Crawl-delay: -1": "number of seconds",
    "Request-rate: fast": "1/10s",
    "User-agent: A, B": "Only the first name",
    "User-agent: *bot*": "crawler",
}


@pytest.mark.parametrize(("line", "hint"), BAD_LINES.items())
def test_a_line_that_would_not_do_what_it_says_is_quoted(line, hint):
    with pytest.raises(
        ValueError, match=r"^ROBOTS_RFC_OWN_RULES\['example.com'\], line 2, would not"
    ) as error:
        own({"example.com": ["Allow: /fine*", line]})
    quoted, _, advice = str(error.value).partition('". ')
    assert hint in advice
    assert quoted.endswith(line) or not line.isprintable()
    assert str(error.value).isprintable()


@pytest.mark.parametrize(
    "lines",
    [
        "# Disallow: /old\nAllow: /a  # in spite of their Disallow: /",
        (
            "Disallow: /*;\nDisallow: /*.pdf$\nDisallow: /.git\n"
            "Disallow: /index%2E*\nDisallow: /*?a[]=\nDisallow: //"
        ),
        "Allow: /a\nDisallow: /a*",
        "Disallow: /a\nUser-agent: MyBot\nCrawl-delay: 5",
        "User-agent: *\nDisallow: /\nUser-agent: MyBot\nAllow: /",
    ],
)
def test_lines_that_only_look_like_slips_are_accepted(lines):
    assert own({"*": lines})


@pytest.mark.parametrize(
    "lines",
    [
        "User-agent: A\nCrawl-delay: 5\nUser-agent: B\nDisallow: /",
        "User-agent: *\nDisallow: /\nUser-agent: B\nCrawl-delay: 5",
    ],
)
def test_a_group_that_would_gain_or_lose_rules_by_accident_is_refused(lines):
    with pytest.raises(ValueError, match=r'line 3, .*"User-agent: B"'):
        own({"*": lines})


def test_bad_json_is_named_as_such():
    with pytest.raises(ValueError, match=r"OWN_RULES is not valid JSON: .* column"):
        own('{"*": "Disallow: /",}')


@pytest.mark.parametrize(
    "key",
    [
        "https://example.com",
        "example.com/api",
        "example.com:8080",
        "*.example.com",
        "",
        1,
    ],
)
def test_a_key_that_is_no_host_is_refused(key):
    with pytest.raises(
        ValueError, match=r"has the key .*, but it accepts '\*' and host names"
    ):
        own({key: "Disallow: /"})


@pytest.mark.parametrize("lines", [None, True, {"Disallow": "/"}, [1], b"Disallow: /"])
def test_an_entry_of_another_type_is_refused(lines):
    with pytest.raises(
        ValueError, match=r"\['\*'\] is .*, but it accepts lines of robots.txt"
    ):
        own({"*": lines})


def test_a_file_that_cannot_be_had_whole_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"own\.txt, cannot be read: No such file"):
        own({"*": tmp_path / "own.txt"})
    (tmp_path / "own.txt").touch()
    with pytest.raises(ValueError, match=r"own\.txt, is empty"):
        own({"*": tmp_path / "own.txt"})
    (tmp_path / "own.txt").write_text("Disallow: /a\n" * 40_000)
    with pytest.raises(ValueError, match="longer than the limit of 512,000 bytes"):
        own({"*": tmp_path / "own.txt"})


def test_an_error_shows_no_password():
    for entries in (
        {"https://me:hunter2@example.com": ""},
        json.dumps({"*": "Allow: https://me:hunter2@a.test/"}),
    ):
        with pytest.raises(ValueError, match="OWN_RULES") as error:
            own(entries)
        assert "hunter2" not in str(error.value)
