"""``scrapy robots lint`` as a site's owner runs it in CI."""

import json

import pytest

from ..support.sites import PRIVATE, ROBOTS, reply

FAULTY = f"{PRIVATE}Noindex: /a\nDisallow: b\nSitemap: /sitemap.xml\n"


@pytest.fixture
def lint(project, tmp_path):
    (tmp_path / "clean.txt").write_text(PRIVATE)
    (tmp_path / "faulty.txt").write_text(FAULTY)
    robots = project()
    return lambda *arguments, **options: robots("lint", *arguments, **options)


def findings(done):
    rows = map(json.loads, done.stdout.splitlines())
    return [(row["file"], row["code"]) for row in rows]


def test_a_file_that_cannot_be_had_costs_no_other(lint, serve):
    down, site, absent = serve(503), serve(f"{ROBOTS}\n{PRIVATE}"), serve(404)
    done = lint(
        *("missing.txt", down.url, "http://:bad", site.url, absent.url),
        *("clean.txt", f"{site.url}/page", "faulty.txt", "clean.txt"),
    )
    places = [
        line.split(": ")[0] for line in done.stdout.splitlines() if line[0] != " "
    ]
    assert places == [
        *(f"{site.url}{ROBOTS}:1", f"{site.url}{ROBOTS}"),
        *(f"{absent.url}{ROBOTS}:0", f"{absent.url}{ROBOTS}"),
        *("clean.txt", "faulty.txt:3", "faulty.txt:4", "faulty.txt:5", "faulty.txt"),
    ]
    assert "cannot read missing.txt" in done.stderr
    assert f"{down.url}{ROBOTS} is unreachable" in done.stderr
    assert "cannot fetch http://:bad" in done.stderr
    assert (done.returncode, site.paths) == (2, [ROBOTS])


def test_a_crawl_that_cannot_start_costs_no_file_on_disk(lint, serve):
    broken = 'DOWNLOADER_MIDDLEWARES={"missing.Middleware": 1}'
    done = lint("-s", broken, serve().url, "clean.txt")
    assert (done.returncode, done.stdout) == (2, "clean.txt: clean\n")
    assert "missing" in done.stderr


def test_json_names_the_file_if_there_are_several(lint):
    done = lint("--json", "-", "clean.txt", stdin=b"Sitemap: {{ base }}/sitemap.xml")
    assert (done.returncode, findings(done)) == (1, [("-", "unfilled-template")])
    first, *_ = lint("--json", "faulty.txt").stdout.splitlines()
    assert list(json.loads(first)) == ["line_number", "code", "message", "line_text"]


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_no_password_or_key_of_a_url_is_quoted(lint, options):
    lines = [
        "User-agent: *",
        "Disallow: https://me:hunter2@example.com/a?token=hunter2",
        "Disallow: cart?session=*",
        "Sitemap: http://me:hunter2@localhost/sitemap.xml",
        "Site-map: /sitemap.xml?api_key=hunter2",
        "Sitemap: me:hunter2@example.com/sitemap.xml",
    ]
    done = lint(*options, "-", stdin="\n".join(lines).encode())
    assert "hunter2" not in done.stdout
    assert "Disallow: https://example.com/a?token=***" in done.stdout
    assert "Sitemap: http://localhost/sitemap.xml" in done.stdout
    assert "/sitemap.xml?api_key=***" in done.stdout
    assert "Sitemap: me:***@example.com/sitemap.xml" in done.stdout
    # A rule's pattern is no secret, and its author needs to see it as it is.
    assert "cart?session=*" in done.stdout
    assert "session=***" not in done.stdout


def test_ignored_findings_are_neither_shown_nor_counted(lint):
    some = ["--ignore", "unsupported-key, No-Leading-Slash"]
    done = lint(*some, "faulty.txt")
    assert done.stdout.startswith("faulty.txt:5: relative-sitemap: ")
    assert (done.returncode, done.stdout.splitlines()[2:]) == (
        1,
        ["faulty.txt: 1 finding"],
    )
    done = lint(*some, "faulty.txt", "--ignore=relative-sitemap", "clean.txt")
    assert (done.returncode, done.stdout) == (
        0,
        "faulty.txt: clean\nclean.txt: clean\n",
    )


@pytest.mark.parametrize(
    ("code", "advice"),
    [("no-files", "Did you mean no-file?"), ("clean.txt", "The codes are: bad-delay")],
)
def test_an_unknown_code_is_refused_before_any_fetch(lint, serve, code, advice):
    site = serve()
    done = lint("--ignore", code, site.url)
    assert (done.returncode, done.stdout, site.paths) == (2, "", [])
    assert f"there is no code {code!r}. {advice}" in done.stderr


def test_a_file_below_the_root_is_a_finding(lint, serve):
    site = serve(PRIVATE, {"/docs/robots.txt": PRIVATE})
    url = f"{site.url}/docs/robots.txt"
    done = lint(url.replace("://", "://user:secret@") + "?key=secret")
    assert done.stdout.startswith(f"{url}:0: not-at-root: ")
    assert "clean" not in done.stdout
    assert "secret" not in done.stdout
    assert (done.returncode, site.paths) == (1, [ROBOTS])


def test_a_development_server_may_name_itself_but_its_file_may_not(
    lint, serve, tmp_path
):
    site = serve()
    text = f"{PRIVATE}Sitemap: http://localhost:{site.port}/sitemap.xml\n"
    site.routes[ROBOTS] = reply(text)
    (tmp_path / "robots.txt").write_text(text)
    done = lint("--json", site.url, "robots.txt")
    assert findings(done) == [("robots.txt", "local-sitemap")]
    assert site.paths == [ROBOTS]
