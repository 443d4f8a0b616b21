"""``scrapy robots``, run as a user runs it."""

import json
import os
import pty
import re
import subprocess
import sys

import pytest
from scrapy import Request

from scrapy_robots_rfc.commands.options import ACTIONS

from ..support.crawling import CLIENTS, scrapy, write_project
from ..support.sites import PRIVATE, ROBOTS

BY_NAME = f"{PRIVATE}\nUser-agent: Named\nDisallow: /\nAllow: /d/index.html\n"


@pytest.fixture
def robots(tmp_path):
    (tmp_path / "robots.txt").write_text(BY_NAME)
    return lambda *arguments, **options: scrapy(
        "robots", *arguments, cwd=tmp_path, **options
    )


def test_check_prints_each_verdict_in_order_and_fetches_only_robots_txt(robots, serve):
    site, missing = serve(BY_NAME), serve(404)
    done = robots("check", f"{site.url}/private/é", missing.url, f"{site.url}/a")
    assert done.stdout.splitlines() == [
        f"blocked  {site.url}/private/é  [User-agent: *] line 2: Disallow: /private",
        f"allowed  {missing.url}  robots.txt is not available (HTTP 404)",
        f"allowed  {site.url}/a  [User-agent: *] no rule forbids it",
    ]
    assert (done.returncode, done.stderr, site.paths, missing.paths) == (
        1,
        "",
        [ROBOTS],
        [ROBOTS],
    )


@pytest.mark.parametrize(
    "options",
    [[], ["-s", "TWISTED_REACTOR=twisted.internet.selectreactor.SelectReactor"]],
)
def test_an_unreachable_file_exits_with_2_and_the_rest_is_still_checked(
    robots, serve, options
):
    down, site = serve(503), serve(PRIVATE)
    done = robots("check", "--json", down.url, f"{site.url}/private", *options)
    assert [json.loads(line)["reason"] for line in done.stdout.splitlines()] == [
        "unreachable",
        "rule",
    ]
    assert (done.returncode, down.paths) == (2, [ROBOTS])


@pytest.mark.parametrize(
    ("options", "code", "group", "line"),
    [
        ([], 0, "*", 0),
        (["--agent", "Mozilla/5.0 (compatible; named/1)"], 1, "Named", 5),
        (["-s", "USER_AGENT=Named/1"], 1, "Named", 5),
        (["--agent", "Named", "--dialect", "google"], 0, "Named", 6),
    ],
)
def test_a_file_is_checked_offline_under_the_given_name_and_dialect(
    robots, serve, options, code, group, line
):
    site = serve()
    done = robots("check", "--file", "robots.txt", "--json", f"{site.url}/d/", *options)
    result = json.loads(done.stdout)
    assert (
        done.returncode,
        result["allowed"],
        result["group"],
        result["line_number"],
    ) == (code, not code, group, line)
    assert site.log == []


def test_inside_a_project_its_settings_apply_and_its_outputs_are_left_alone(
    serve, tmp_path
):
    site = serve(BY_NAME)
    settings = {
        "USER_AGENT": "Named/1",
        "ROBOTSTXT_OBEY": False,
        "JOBDIR": "job",
        "LOG_FILE": "log",
    }
    settings |= {
        "FEEDS": {"items.json": {"format": "json"}},
        "ROBOTS_RFC_REPORT": "r.csv",
        "HTTPCACHE_ENABLED": True,
    }
    settings |= {"ITEM_PIPELINES": {"missing.Pipeline": 1}, "ROBOTS_RFC_DRY_RUN": True}
    write_project(tmp_path, settings)
    done = scrapy("robots", "check", site.url, cwd=tmp_path)
    assert (done.returncode, site.log[0].headers["User-Agent"]) == (1, "Named/1"), (
        done.stderr
    )
    assert {path.name for path in tmp_path.iterdir()} - {"__pycache__"} == {
        "scrapy.cfg",
        "project.py",
    }


@pytest.mark.parametrize(("settings", "resolves"), CLIENTS.values(), ids=CLIENTS)
def test_dot_segments_get_the_verdict_of_the_projects_crawl(
    robots, serve, tmp_path, settings, resolves
):
    write_project(tmp_path, settings)
    assert (
        robots("check", "--file", "robots.txt", "/a/../private").returncode == resolves
    )
    url = f"{serve(PRIVATE).url}/a/../private"
    result = json.loads(robots("check", "--json", url).stdout)
    assert result["line_number"] == (2 if resolves or Request(url).url != url else 0)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_files_saved_by_windows_give_the_same_result(robots, tmp_path, encoding):
    (tmp_path / "windows.txt").write_bytes(
        "User-agent: *\r\n\r\nDisallow: /é\r\n".encode(encoding)
    )
    urls = "http://example.com/é \r\n\r\n/open\r\n\r\n".encode(encoding)
    done = robots("check", "--file", "windows.txt", "-", stdin=urls)
    assert done.stdout.splitlines() == [
        "blocked  http://example.com/é  [User-agent: *] line 3: Disallow: /é",
        "allowed  /open  [User-agent: *] no rule forbids it",
    ]


def test_a_non_ascii_url_is_understood_in_an_ascii_locale(robots):
    locale = {
        **os.environ,
        "LC_ALL": "C",
        "PYTHONUTF8": "0",
        "PYTHONCOERCECLOCALE": "0",
    }
    done = robots(
        "check",
        "--file",
        "-",
        "http://example.com/é",
        stdin=b"User-agent: *\nDisallow: /%C3%A9",
        env=locale,
    )
    assert (done.returncode, done.stderr) == (1, "")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "give an action"),
        (["check", "--agnet", "x"], "unknown option '--agnet'"),
        (["check", "example.com/a"], "does not start with http"),
        (["check", "-"], "no URLs"),
        (["check", "--file", "missing.txt", "/a"], "cannot read missing.txt"),
        (["check", "--file", "robots.txt", "--dialect", "bing", "/a"], "'google'"),
        (
            [
                "check",
                "-s",
                'DOWNLOADER_MIDDLEWARES={"missing.Middleware": 1}',
                "http://127.0.0.1:1",
            ],
            "missing",
        ),
        (["lint"], "at least one file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_usage_exits_with_2_and_names_the_cause(robots, arguments, cause):
    done = robots(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    "arguments",
    [["check"], ["check", "--json"], ["lint"], ["lint", "--json"]],
    ids=" ".join,
)
def test_control_characters_from_a_site_never_reach_the_terminal(
    robots, serve, arguments
):
    controls = "\x1b[2J\x07\x7f\x9b\u202e"
    done = robots(
        *arguments, serve(f"User-agent: * {controls}\nDisalow: / #{controls}").url
    )
    assert "[2J" in done.stdout
    assert done.stdout.replace("\n", "").isprintable()


def test_a_long_list_shows_progress_on_a_terminal_only(robots, serve, tmp_path):
    urls = serve().numbered(30)
    assert robots("check", *urls).stderr == ""
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "scrapy", "robots", "check", *urls]
    done = subprocess.run(
        command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=terminal, check=True
    )
    assert b"0/30" in os.read(screen, 1000)
    assert len(done.stdout.splitlines()) == 30
    os.close(screen)
    os.close(terminal)


def test_lint_exits_with_0_if_clean_1_if_not_and_2_if_unreachable(robots, serve):
    assert (
        robots("lint", "robots.txt").returncode,
        robots("lint", serve(503).url).returncode,
    ) == (0, 2)
    site = serve("Disallow: /a\nUser-agent: *\nDisallow: b\n#" + "x" * 600_000)
    done = robots("lint", "--json", f"{site.url}/any/page")
    findings = [
        (finding["line_number"], finding["code"])
        for finding in map(json.loads, done.stdout.splitlines())
    ]
    assert findings == [(1, "before-group"), (3, "no-leading-slash"), (4, "past-limit")]
    assert (done.returncode, site.paths) == (1, [ROBOTS])


@pytest.mark.parametrize("options", [[], ["--only", "allowed"]])
def test_a_refused_file_does_not_pass_for_a_missing_one(robots, serve, options):
    site = serve(403)
    done = robots("check", "--agent", "Googlebot", *site.urls("/a", "/b"), *options)
    assert (done.returncode, done.stderr.count("was refused (HTTP 403)")) == (0, 1)


@pytest.mark.parametrize("action", ACTIONS)
def test_each_action_has_a_help_of_its_own(robots, action):
    done = robots(action, "--help")
    assert done.stdout.startswith(f"usage: scrapy robots {action} ")
    listed = re.findall(r"^  (-[\w-]+)", done.stdout, re.MULTILINE)
    assert (done.returncode, listed) == (0, list(ACTIONS[action].options))


@pytest.mark.parametrize(("arguments", "code"), [(["-h"], 0), ([], 2), (["plann"], 2)])
def test_without_an_action_they_are_listed(robots, arguments, code):
    done = robots(*arguments)
    listed = re.findall(r"^  (\w+) ", done.stdout + done.stderr, re.MULTILINE)
    assert (done.returncode, listed) == (code, list(ACTIONS))
