"""``scrapy robots check --at`` and ``scrapy robots changes``."""

import json
import os
import shutil
import sqlite3
import time
from contextlib import closing
from datetime import datetime, timezone

import pytest

from scrapy_robots_rfc.commands.dates import read_date
from scrapy_robots_rfc.commands.errors import BadInput

from ..stores.test_archive import SAMPLE
from ..support.crawling import Crawl, crawls, scrapy, write_project
from ..support.sites import PRIVATE, ROBOTS, TDMREP, reserving

FORUM = "https://example.com/forum"


@pytest.fixture
def robots(tmp_path):
    """Runs the command in a project whose archive is the sample."""
    shutil.copy(SAMPLE, tmp_path / "archive.db")
    write_project(
        tmp_path, {"ROBOTS_RFC_ARCHIVE": "archive.db", "USER_AGENT": "MyBot/1.0"}
    )
    return lambda *arguments, **options: scrapy(
        "robots", *arguments, cwd=tmp_path, **options
    )


def rows(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def now():
    time.sleep(0.002)  # the archive counts in milliseconds
    return datetime.now(timezone.utc).isoformat()


@pytest.mark.parametrize(
    ("date", "code", "note"),
    [
        (
            "2026-05-01T08:00:00Z",
            0,
            "(as MyBot; copy fetched 2026-05-01T08:00:00.000+00:00)",
        ),
        ("2026-05-01", 0, "(as MyBot; copy fetched 2026-05-01T08:00:00.000+00:00)"),
        (
            "2026-05-10T09:59:59+02:00",
            0,
            "(as MyBot; copy fetched 2026-05-01T08:00:00.000+00:00; "
            "over a day old by then",
        ),
        (
            "2026-05-10T10:00:00+02:00",
            1,
            "line 3: Disallow: /forum "
            "(as MyBot; copy fetched 2026-05-10T08:00:00.000+00:00)",
        ),
        ("2026-05-10", 1, "the file changed on that day"),
    ],
)
def test_at_judges_by_the_copy_of_that_moment(robots, date, code, note):
    done = robots("check", "--at", date, FORUM)
    assert (done.returncode, done.stderr, note in done.stdout) == (code, "", True), (
        done.stdout
    )


def test_at_exits_with_2_where_there_is_no_copy_and_checks_the_rest(robots, serve):
    site = serve()
    urls = [site.url, "https://example.org/a", FORUM, "http://example.com/"]
    done = robots("check", "--json", "--at", "2026-05-01T08:00:01Z", *urls)
    assert (done.returncode, [row["url"] for row in rows(done)], site.log) == (
        2,
        [FORUM],
        [],
    )
    assert done.stderr.count("the archive has no copy of") == 3
    assert "its first is from 2026-05-01T08:00:02" in done.stderr


def test_at_reads_every_kind_of_entry_in_the_sample(robots):
    urls = ["https://example.net/cart", "https://example.org/a"]
    found = [
        row
        for day in ("02", "10")
        for row in rows(robots("check", "--json", "--at", f"2026-05-{day}", *urls))
    ]
    assert [
        (
            row["reason"],
            row["line_number"],
            row["status"],
            row["fetched_at"],
            row["stale"],
        )
        for row in found
    ] == [
        ("rule", 2, 200, "2026-05-01T08:00:01.000+00:00", True),
        ("unavailable", 0, 404, "2026-05-01T08:00:02.000+00:00", True),
        ("rule", 3, 200, None, False),
        ("rule", 2, 200, "2026-05-10T08:00:02.000+00:00", False),
    ]
    assert found[3]["robots_url"] == "https://www.example.org/robots.txt"


@crawls
async def test_at_the_time_in_a_pages_proof_it_gives_that_proof(
    robots, serve, tmp_path
):
    site = serve(f"{PRIVATE}\nUser-agent: TestBot\nDisallow: /\nAllow: /a")
    crawl = await Crawl(site.urls("/a"), ROBOTS_RFC_ARCHIVE=tmp_path / "archive.db")
    proof = crawl.spider.responses[0].meta["robots_rfc"]
    site.routes[ROBOTS] = "User-agent: *\nDisallow: /"
    await Crawl(site.urls("/a"), ROBOTS_RFC_ARCHIVE=tmp_path / "archive.db")
    (row,) = rows(
        robots("check", "--json", "--at", proof["fetched_at"], f"{site.url}/a")
    )
    assert ({key: row[key] for key in proof}, site.fetches) == (proof, 2)
    done = robots(
        "check", "--at", proof["fetched_at"], "--agent", "Other", f"{site.url}/b"
    )
    assert (done.returncode, "seen as TestBot" in done.stdout) == (0, True)


@crawls
async def test_a_file_that_was_shown_to_another_name_is_not_taken_for_ours(
    robots, serve, tmp_path
):
    site, start = serve(), now()
    for agent, body in (("MyBot", PRIVATE), ("Other", "User-agent: *\nDisallow: /")):
        site.routes[ROBOTS] = body
        await Crawl(
            [site.url], USER_AGENT=agent, ROBOTS_RFC_ARCHIVE=tmp_path / "archive.db"
        )
    done = robots("check", "--at", now(), "--agent", "MyBot", site.url)
    assert (done.returncode, "Other had been shown another since" in done.stdout) == (
        0,
        True,
    )
    assert robots("changes", "--since", start).stdout.startswith("0 of 0 sites changed")


@crawls
async def test_each_name_that_crawls_have_used_gets_its_verdict_and_its_changes(
    robots, serve, tmp_path
):
    site, archive = serve(PRIVATE), {"ROBOTS_RFC_ARCHIVE": tmp_path / "archive.db"}
    for agent in ("MyBot", "News"):
        await Crawl([site.url], USER_AGENT=agent, **archive)
    between, site.routes[ROBOTS] = now(), f"{PRIVATE}User-agent: News\nDisallow: /"
    for agent in ("News", "Shop"):
        await Crawl([site.url], USER_AGENT=agent, **archive)
    verdicts = [
        rows(robots("check", "--json", "--at", moment, site.url))
        for moment in (between, now())
    ]
    assert [{row["agent"]: row["allowed"] for row in found} for found in verdicts] == [
        {"MyBot": True, "News": True},
        {"MyBot": True, "News": False, "Shop": True},
    ]
    (change,) = rows(robots("changes", "--since", between, "--json"))
    assert (change["agent"], change["closed"]) == ("News", True)


@pytest.mark.parametrize(
    "setting", ['OWN_RULES={"*": "Disallow: /forum"}', "EXEMPT_HOSTS=example.com"]
)
def test_todays_settings_do_not_stand_in_for_a_copy(robots, setting):
    before, then = (
        robots("check", "--at", day, FORUM, "-s", f"ROBOTS_RFC_{setting}")
        for day in ("20010101", "20260501")
    )
    assert (
        before.returncode,
        before.stdout,
        "copy fetched 2026-05-01" in then.stdout,
    ) == (2, "", True)
    assert (
        "the own rule is today's, and the copy alone allows it" in then.stdout
    ) == setting.startswith("OWN")


def test_changes_says_what_came_and_went_and_what_that_means(robots):
    done = robots("changes", "--since", "2026-05-03")
    assert done.stdout.splitlines() == [
        "https://example.com  [MyBot]  "
        "between 2026-05-01T08:00:00.000+00:00 and 2026-05-10T08:00:00.000+00:00",
        "  delay: 5 s, was 1 s",
        "  withheld: ai-train",
        "  - line 3: Crawl-delay: 1",
        "  + line 3: Disallow: /forum",
        "  + line 4: Crawl-delay: 5",
        "  + line 5: Content-Signal: ai-train=no",
        "https://example.org  [MyBot]  "
        "between 2026-05-01T08:00:02.000+00:00 and 2026-05-10T08:00:02.000+00:00",
        "  closed: it now allows nothing",
        "  + line 2: Disallow: /",
        "2 of 3 sites changed since 2026-05-03T00:00:00.000+00:00",
    ]
    assert done.returncode == 1


def test_changes_as_json_has_the_two_copies(robots):
    done = robots("changes", "--since", "2020-01-01", "--json")
    _, row = rows(done)
    assert (
        done.returncode,
        row.pop("before")["status"],
        row.pop("after")["status"],
    ) == (1, 404, 200)
    assert row == {
        "origin": "https://example.org",
        "agent": "MyBot",
        "closed": True,
        "opened": False,
        "delay_before": None,
        "delay_after": None,
        "withheld": [],
        "added": [{"line_number": 2, "line_text": "Disallow: /"}],
        "removed": [],
    }


def test_with_no_changes_it_exits_with_0_and_says_what_it_cannot_know(robots):
    done = robots("changes", "--since", "2026-05-11")
    assert (done.returncode, "3 more sites not fetched again since" in done.stdout) == (
        0,
        True,
    )
    assert robots("changes", "--since", "2026-05-11", "--json").stdout == ""


@crawls
async def test_changes_compares_what_crawls_saw_before_the_date_with_the_last(
    robots, serve, tmp_path
):
    histories = {
        "back as it was": [PRIVATE, "User-agent: *\nDisallow: /", PRIVATE],
        "down": [PRIVATE, PRIVATE, 503],
        "opened": ["User-agent: *\nDisallow: /", 404, 404],
        "closed": [404, 404, 403],
        "odd": [PRIVATE, PRIVATE, f"{PRIVATE}Disallow: /\x1b[2J"],
    }
    sites, moments = {name: serve() for name in histories}, []
    for visit in range(3):
        for name, site in sites.items():
            site.routes[ROBOTS] = histories[name][visit]
        settings = {
            "ROBOTS_RFC_ARCHIVE": tmp_path / "archive.db",
            "ROBOTS_RFC_HOLD_TIMEOUT": 0,
        }
        await Crawl([site.url for site in sites.values()], **settings)
        moments.append(now())
    text = robots(
        "changes", "--since", moments[0], "-s", "ROBOTS_RFC_DENY_STATUSES=403"
    ).stdout
    assert [name for name, site in sites.items() if site.url in text] == [
        "opened",
        "closed",
        "odd",
    ]
    assert all(
        words in text
        for words in ("opened: ", "closed: ", "HTTP 404", "HTTP 403", r"/\x1b[2J")
    )
    later = rows(robots("changes", "--since", moments[1], "--json"))
    assert [row["origin"] for row in later] == [
        sites["back as it was"].url,
        sites["odd"].url,
    ]


def test_no_command_writes_to_the_archive(robots, serve, tmp_path):
    codes = [
        robots(*arguments).returncode
        for arguments in (["check", serve().url], ["changes", "--since=20260501"])
    ]
    assert (codes, (tmp_path / "archive.db").read_bytes()) == (
        [0, 1],
        SAMPLE.read_bytes(),
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["changes"], "changes takes --since DATE"),
        (["changes", "--since", "2026-05-01", FORUM], "no URLs"),
        (["changes", "--since", "01/05/2026"], "ambiguous"),
        (
            ["changes", "--since", "2026-05-01", "-s", "ROBOTS_RFC_ARCHIVE="],
            "set ROBOTS_RFC_ARCHIVE",
        ),
        (
            ["changes", "--since", "2026-05-01", "-s", "ROBOTS_RFC_ARCHIVE=missing.db"],
            "No such file",
        ),
        (
            [
                "check",
                FORUM,
                "--at",
                "2026-05-01",
                "-s",
                "ROBOTS_RFC_ARCHIVE=project.py",
            ],
            "not a database",
        ),
        (["check", FORUM, "--at", "2026-05-01", "--file", "project.py"], "not both"),
        (["check", FORUM, "--at", ""], "not a whole date"),
        (["lint", FORUM, "--at", "2026-05-01"], "lint takes no --at"),
    ],
)
def test_bad_usage_exits_with_2_and_names_the_cause(robots, tmp_path, arguments, cause):
    done = robots(*arguments)
    assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (
        2,
        True,
        False,
    ), done.stderr
    assert not (tmp_path / "missing.db").exists()


@pytest.mark.parametrize(
    "damage", ["UPDATE bodies SET body = x'00'", "DELETE FROM bodies"]
)
def test_a_damaged_copy_is_not_taken_for_permission(robots, tmp_path, damage):
    with closing(
        sqlite3.connect(tmp_path / "archive.db", isolation_level=None)
    ) as connection:
        connection.execute(damage)
    done = robots("check", "--at", "2026-05-10", FORUM)
    assert (done.returncode, done.stdout, "is damaged" in done.stderr) == (2, "", True)


@pytest.mark.parametrize(("zone", "code"), [("UTC0", 0), ("CET-1", 2)])
def test_a_time_without_a_zone_is_refused_where_that_is_ambiguous(robots, zone, code):
    done = robots(
        "check", "--at", "2026-05-01T12:00", FORUM, env={**os.environ, "TZ": zone}
    )
    assert (done.returncode, "local time or UTC?" in done.stderr) == (code, bool(code))


@pytest.mark.parametrize(
    "text",
    [
        "2026-05-03T14:30Z",
        " 2026-05-03 14:30:00 UTC",
        "20260503t143000z",
        "2026-05-03 16:30:00 +0200",
        "2026-05-03T16:30:00.000+02:00",
        "2026-05-03T09:00:00,0000001-0530",
        "2026-05-04T00:30+10",
    ],
)
def test_the_forms_of_iso_8601_are_one_moment(text):
    assert (
        read_date("--at", text)
        == (datetime(2026, 5, 3, 14, 30, tzinfo=timezone.utc),) * 2
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *((text, "ambiguous") for text in ("01/02/2026", "1.2.2026", "01-02-26")),
        *(
            (text, "not a whole date")
            for text in ("2026", "2026-05", "last week", "1777818600", "2026-W18")
        ),
        ("2026-05-03+02:00", "not a whole date"),
        *(
            (text, "no date")
            for text in (
                "2026-0503",
                "2026-02-30",
                "2026-13-01",
                "2026-05-03T25:00Z",
                "0001-01-01T00:00+01",
            )
        ),
    ],
)
def test_any_other_date_is_refused(text, cause):
    with pytest.raises(BadInput, match=cause):
        read_date("--at", text)


def test_show_prints_the_copy_once_with_its_line_numbers(robots):
    urls = [FORUM, "https://example.com/a", "https://example.org/"]
    lines = robots("check", "--at", "2026-05-01", "--show", *urls).stdout.splitlines()
    assert lines[1].startswith(
        "  https://example.com/robots.txt, with the SHA-256 422d"
    )
    assert lines[2:5] == [
        "     1  User-agent: *",
        "     2  Disallow: /cart",
        "     3  Crawl-delay: 1",
    ]
    assert [line.split()[0] for line in lines[5:7]] == ["allowed", "allowed"]
    assert lines[7:] == ["  https://example.org/robots.txt answered HTTP 404, no file"]
    (row,) = rows(robots("check", "--at", "2026-05-01", "--show", "--json", FORUM))
    assert row["robots_txt"] == "User-agent: *\nDisallow: /cart\nCrawl-delay: 1\n"


@crawls
async def test_fetch_asks_each_site_under_the_name_that_saw_it_and_records_it(
    project, serve, tmp_path
):
    changed, same, down, asked_us_off = (serve(PRIVATE) for _ in range(4))
    settings = {
        "ROBOTS_RFC_ARCHIVE": str(tmp_path / "archive.db"),
        "ROBOTS_RFC_STORE": f"sqlite:///{tmp_path}/store.db",
    }
    await Crawl([changed.url, down.url, asked_us_off.url], **settings)
    await Crawl([same.url], USER_AGENT="Other/2.0", **settings)
    since = now()
    changed.routes[ROBOTS] = "User-agent: *\nDisallow: /"
    down.routes[ROBOTS] = 503
    for site in (changed, same, down, asked_us_off):
        site.log.clear()

    own_rules = {asked_us_off.host: "Disallow: /", same.host: "Allow: /a\nDisallow: /"}
    robots = project(ROBOTS_RFC_OWN_RULES=own_rules, **settings)
    done = robots("changes", "--fetch", "--since", since)
    assert (done.returncode, "closed: it now allows nothing" in done.stdout) == (
        2,
        True,
    )
    assert "1 of 2 sites changed" in done.stdout
    assert f"{down.url}/robots.txt was unreachable (HTTP 503)" in done.stderr
    assert [
        [(hit.path, hit.headers["User-Agent"]) for hit in site.log]
        for site in (changed, same, asked_us_off)
    ] == [[(ROBOTS, "TestBot/1.0")], [(ROBOTS, "Other")], []]
    assert robots("changes", "--since", since).stdout == done.stdout


@crawls
async def test_the_archive_has_what_a_crawl_for_training_went_by(
    project, serve, tmp_path
):
    by_file = serve(PRIVATE, {TDMREP: 404})
    by_rule = serve(PRIVATE, {TDMREP: "<html>"})
    archive = {"ROBOTS_RFC_ARCHIVE": str(tmp_path / "archive.db")}
    await Crawl([by_file.url, by_rule.url], ROBOTS_RFC_PURPOSES="ai-train", **archive)
    since = now()
    by_file.routes[TDMREP] = reserving("/news")
    by_rule.routes[ROBOTS] += "User-agent: CCBot\nDisallow: /news"

    robots, training = project(**archive), "-sROBOTS_RFC_PURPOSES=ai-train"
    done = robots("changes", "--fetch", "--since", since, training)
    assert (done.returncode, done.stdout.count("withheld: ai-train")) == (1, 2)
    assert f'  + {TDMREP}: "location": "/news"' in done.stdout
    assert "  + line 4: Disallow: /news" in done.stdout
    assert "0 of 2 sites changed" in robots("changes", "--since", since).stdout

    urls = [f"{site.url}/news" for site in (by_file, by_rule)]
    for moment, reason in ((since, "no_rule"), (now(), "usage")):
        found = rows(robots("check", "--json", "--at", moment, training, *urls))
        assert [row["reason"] for row in found] == [reason] * 2
