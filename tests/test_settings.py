from pathlib import Path
from urllib.parse import urlsplit

import pytest
from scrapy import Request
from scrapy.settings import Settings

from scrapy_robots_rfc.settings import read_config


def config(**values):
    return read_config(
        Settings({f"ROBOTS_RFC_{name}": value for name, value in values.items()})
    )


BAD = {
    "DIALECT": ["bing", {"globs": True}, {"index_html": "no"}, "{", 3],
    "CACHE_TTL": [0, 86_401, "nan", True, None],
    "CACHE_SIZE": [0, 1.5, "many"],
    "MAX_BYTES": [511_999],
    "TIMEOUT": [0, "inf", [1]],
    "DENY_STATUSES": [[500], [429], "401,x", [401.5], {401: 1}],
    "HOLD_TIMEOUT": [-1],
    "UNREACHABLE": ["ignore", True],
    "MAX_HELD": [-1],
    "CRAWL_DELAY": [5, "maybe", None],
    "MAX_CRAWL_DELAY": ["-1"],
    "LONG_DELAY": ["wait"],
    "DRY_RUN": ["dry"],
    "EXEMPT_HOSTS": [
        ["https://example.com"],
        ["example.com:80"],
        ["*.example.com"],
        [""],
        [1],
    ],
    "PURPOSES": [["ai train"], [True]],
    "TRAINING_AGENTS": [["GPTBot CCBot"], [""], ["*"], [1]],
    "NOFOLLOW": [2],
    "REPORT": ["report.txt", ["a.csv", "b"], 7],
    "STATS_LIMIT": [-1],
    "FETCH_META": [[1], [""], {"a": 1}, True],
    "BROWSER": ["frames", True],
    "OWN_RULES": ["Disallow: /", ["Disallow: /"], True],
    "ARCHIVE": ["sqlite:///a.db", ":memory:", ["a.db"], True],
    "STORE": [
        "s.db",
        "sqlite://s.db",
        "sqlite:///",
        "redis://",
        "redis://h:port",
        "redis://h/x",
        "mysql://h",
        1,
    ],
}


@pytest.mark.parametrize(
    ("name", "value"),
    [(name, value) for name, values in BAD.items() for value in values],
)
def test_a_bad_value_is_reported_with_its_setting_and_what_is_accepted(name, value):
    with pytest.raises(
        ValueError, match=f"^ROBOTS_RFC_{name} is .*, but it accepts .+"
    ) as error:
        config(**{name: value})
    assert repr(value) in str(error.value)


def test_an_unknown_name_is_reported_with_the_nearest_one():
    with pytest.raises(
        ValueError,
        match=r"ROBOTS_RFC_DRYRUN is True.*Did you mean ROBOTS_RFC_DRY_RUN\?",
    ):
        config(DRYRUN=True)


@pytest.mark.parametrize("prefix", ["ROBOT_RFC_", "ROBOTS_RCF_", "ROBOTSTXT_RFC_"])
def test_a_misspelt_prefix_is_reported_with_the_right_name(prefix):
    with pytest.raises(ValueError, match=r"Did you mean ROBOTS_RFC_STORE\?$"):
        read_config(Settings({f"{prefix}STORE": "sqlite:///a.db"}))


@pytest.mark.parametrize(
    "name", ["ROBOTS_TIMEOUT", "ROBOTSTXT_TIMEOUT", "OLD_ROBOTS_RFC_TIMEOUT", "TIMEOUT"]
)
def test_a_projects_own_setting_is_not_taken_for_a_slip(name):
    assert read_config(Settings({name: 7})) == read_config(Settings())


def test_a_name_that_is_like_none_of_ours_is_answered_with_them_all():
    with pytest.raises(ValueError, match="comes one of: DIALECT, CACHE_TTL, "):
        config(ZZZZZZZZ=1)


def test_a_bad_obey_value_is_not_taken_for_false():
    with pytest.raises(ValueError, match="ROBOTSTXT_OBEY is 'yes please'"):
        read_config(Settings({"ROBOTSTXT_OBEY": "yes please"}))


@pytest.mark.parametrize(
    "url",
    [
        "redis://u:hunter2@h:port",
        "redis://:hun/ter2@h",
        "reddis://h?password=hunter2",
        "u:hunter2@h",
    ],
)
@pytest.mark.parametrize("name", ["STORE", "STOER"])
def test_no_error_shows_a_password(name, url):
    with pytest.raises(ValueError, match=name) as error:
        config(**{name: url})
    assert "ter2" not in str(error.value)


def test_values_from_the_command_line_are_read_from_text():
    read = config(
        HOLD_TIMEOUT="0",
        DRY_RUN="0",
        DENY_STATUSES="401, 403",
        PURPOSES='["Search"]',
        REPORT="a.csv,b.HTML",
    )
    assert (read.hold_timeout, read.dry_run, read.deny_statuses, read.purposes) == (
        0,
        False,
        {401, 403},
        {"search"},
    )
    assert read.report == (Path("a.csv"), Path("b.HTML"))
    assert config(REPORT="May, June.csv").report == (Path("May, June.csv"),)


def test_an_exempt_host_covers_its_subdomains_and_nothing_else():
    exempts = config(EXEMPT_HOSTS=["Example.com", "bücher.example", "[::1]"]).exempts
    assert all(
        map(exempts, ["example.com", "a.b.example.com", "xn--bcher-kva.example", "::1"])
    )
    assert not any(map(exempts, ["notexample.com", "example.com.evil.test", "com"]))


def test_an_exempt_host_is_the_one_that_scrapy_connects_to():
    exempts = config(EXEMPT_HOSTS=["straße.example"]).exempts
    # Which of the two spellings a request has depends on w3lib's version.
    host = urlsplit(Request("http://straße.example/").url).hostname
    assert [
        each for each in ("xn--strae-oqa.example", "strasse.example") if exempts(each)
    ] == [host]


@pytest.mark.parametrize("names", [["MyBot", ""], ["MyBot", "(none)"], '["MyBot"'])
def test_a_list_of_names_with_one_that_names_nothing_is_reported(names):
    with pytest.raises(
        ValueError, match=r"^ROBOTSTXT_USER_AGENT is .*, but it accepts a name"
    ):
        read_config(Settings({"ROBOTSTXT_USER_AGENT": names}))


@pytest.mark.parametrize(
    "uri",
    [
        "s3://key:hunter2@bucket/%(name)s.csv",
        "gs://bucket/r.html",
        Path("ftp://h/r.csv"),
    ],
)
def test_a_report_for_a_feed_storage_is_refused(uri):
    with pytest.raises(
        ValueError, match="reports are written only to local files"
    ) as error:
        config(REPORT=uri)
    assert "hunter2" not in str(error.value)


def test_a_report_may_be_in_the_home_folder_or_a_file_uri():
    assert config(REPORT="~/r/%(name)s.csv").report == (Path.home() / "r/%(name)s.csv",)
    assert config(REPORT="file:///tmp/a%20b/%(name)s.csv").report == (
        Path("/tmp/a b/%(name)s.csv"),
    )


def test_the_google_dialect_keeps_its_size_limit():
    assert (config(DIALECT="google").max_bytes, config().max_bytes) == (
        512_000,
        4_000_000,
    )
