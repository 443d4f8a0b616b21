"""The examples in the README and the docs run, and their tables match the product."""

import doctest
import json
import re
import shlex
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from scrapy.settings import Settings

from scrapy_robots_rfc import Reason
from scrapy_robots_rfc.protocol.access import STATUSES, Meaning
from scrapy_robots_rfc.settings import Config, read_config
from scrapy_robots_rfc.throttle.phases import Phase

from .protocol.test_lint import CODES
from .support.crawling import QUIET, ROOT, scrapy, setting_options, write_project
from .support.sites import ROBOTS, TDMREP, links, reserving

PAGES = [
    ROOT / "README.md",
    ROOT / "CONTRIBUTING.md",
    *sorted((ROOT / "docs").glob("*.md")),
]
PLAIN_SPIDER = """
import scrapy
class Plain(scrapy.Spider):
    name = "plain"
    start_urls = ["https://example.com/cart"]
"""


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```",
        (ROOT / page).read_text("utf-8"),
        re.MULTILINE | re.DOTALL,
    )


@pytest.fixture
def shop(serve):
    site = serve(
        "User-agent: *\nDisallow: /cart\n", {"/": links("/cart", "/products/1")}
    )
    site.routes["/sitemap.xml"] = (
        f"<urlset><url><loc>{site.url}/products/1</loc></url></urlset>"
    )
    site.here = lambda text: text.replace("https://example.com", site.url)
    return site


@pytest.fixture
def run(shop, tmp_path):
    def run_spider(settings, spider):
        write_project(tmp_path, settings)
        (tmp_path / "spider.py").write_text(shop.here(spider))
        done = scrapy(
            "runspider",
            "spider.py",
            "-o",
            "-:jsonl",
            *setting_options(QUIET),
            cwd=tmp_path,
        )
        assert (done.returncode, "ERROR" in done.stderr, "/cart" in shop.paths) == (
            0,
            False,
            False,
        ), done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()], done.stderr

    return run_spider


@pytest.mark.parametrize("wiring", [0, 1], ids=["add-on", "middleware"])
def test_the_readmes_settings_give_the_output_that_it_shows(shop, run, wiring):
    _, log = run(blocks("README.md", "python")[wiring], PLAIN_SPIDER)
    for line in blocks("README.md", "text")[0].splitlines():
        assert shop.here(line) in log


@pytest.mark.parametrize("wiring", [0, 1], ids=["add-on", "middleware"])
def test_a_spider_with_middlewares_of_its_own_still_obeys_robots_txt(run, wiring):
    spider = PLAIN_SPIDER + '    custom_settings = {"DOWNLOADER_MIDDLEWARES": {}}'
    _, log = run(blocks("README.md", "python")[wiring], spider)
    assert "'robotstxt/forbidden': 1" in log


@pytest.mark.parametrize("wiring", [0, 1], ids=["add-on", "middleware"])
def test_the_readmes_reports_are_written(run, tmp_path, wiring):
    run(
        blocks("README.md", "python")[wiring] + blocks("README.md", "python")[2],
        PLAIN_SPIDER,
    )
    assert all(
        "Disallow: /cart" in (tmp_path / name).read_text("utf-8")
        for name in ("blocked.html", "blocked.csv")
    )


def test_the_readmes_spider_skips_what_is_forbidden(shop, run):
    settings, _, _, spider = blocks("README.md", "python")
    assert run(settings, spider)[0] == [
        {"skipped": f"{shop.url}/cart", "because": "Disallow: /cart"}
    ]
    assert shop.pages == ["/", "/products/1"]


def test_the_readmes_command_prints_what_it_shows(shop, tmp_path):
    command, output = shop.here(blocks("README.md", "console")[0]).split("\n", 1)
    assert scrapy(*shlex.split(command)[2:], cwd=tmp_path).stdout == output


def test_the_spiders_in_the_docs_run(shop, run):
    settings, (sitemap, watcher) = (
        blocks("README.md", "python")[0],
        blocks("docs/spiders.md", "python"),
    )
    assert run(settings, sitemap)[0] == [{"url": f"{shop.url}/products/1"}]
    assert "Blocked by line 2" in run(settings, watcher)[1]


def test_the_proof_pages_own_rules_do_what_it_says(serve, run, shop, tmp_path):
    licensed, asked = shop, serve()
    licensed.routes["/robots.txt"] = "User-agent: *\nDisallow: /"

    def here(text):
        text = (
            licensed.here(text)
            .replace("https://example.org", asked.url)
            .replace("delay: 10", "delay: 0.1")
        )
        return text.replace('"example.com"', f'"{licensed.host}"').replace(
            '"example.org"', f'"{asked.host}"'
        )

    settings = blocks("README.md", "python")[0] + here(
        blocks("docs/proof.md", "python")[0]
    )
    urls = licensed.urls("/api/1", "/cart") + asked.urls("/forum", "/a")
    run(
        settings,
        f"{PLAIN_SPIDER}    start_urls = {urls}\n    def parse(self, response): pass",
    )
    assert (licensed.pages, asked.pages) == (["/api/1"], ["/a"])
    command, output = here(blocks("docs/proof.md", "console")[0]).split("\n", 1)
    assert scrapy(*shlex.split(command)[2:], cwd=tmp_path).stdout == output


def test_the_proof_pages_spider_keeps_proof(shop, run, tmp_path):
    _, spider, archive = blocks("docs/proof.md", "python")
    shop.routes[ROBOTS] = "User-agent: *\nDisallow: /cart\nCrawl-delay: 1\n"
    shop.routes["/"] = links("/cart")
    (item,), _ = run(
        f"{blocks('README.md', 'python')[0]}{archive}USER_AGENT = 'MyBot'", spider
    )
    shown = json.loads(shop.here(blocks("docs/proof.md", "json")[0]))
    shown["robots"]["fetched_at"] = item["robots"]["fetched_at"]
    assert item == shown
    with closing(sqlite3.connect(tmp_path / "robots-archive.db")) as connection:
        assert connection.execute(blocks("docs/proof.md", "sql")[0]).fetchall() == [
            (shop.routes[ROBOTS],)
        ]


@pytest.mark.parametrize("example", [1, 2])
def test_the_proof_pages_commands_print_what_it_shows(tmp_path, example):
    write_project(tmp_path, blocks("docs/proof.md", "python")[2])
    shutil.copy(
        ROOT / "tests/fixtures/archive-v1.sqlite", tmp_path / "robots-archive.db"
    )
    command, output = blocks("docs/proof.md", "console")[example].split("\n", 1)
    assert scrapy(*shlex.split(command)[2:], cwd=tmp_path).stdout == output


@pytest.mark.slow
def test_the_training_page_goes_from_a_plan_to_a_filtered_data_set(serve, tmp_path):
    com = serve(
        "User-agent: *\nCrawl-delay: 1\nAllow: /\nUser-agent: GPTBot\nDisallow: /news"
    )
    org = serve(404)
    net = serve("User-agent: *\nContent-Signal: ai-train=no")
    urls = [*com.urls("/a", "/b", "/news"), *org.urls("/essays/1", "/c"), net.url]
    (tmp_path / "urls.txt").write_text("\n".join(urls))
    settings, spider = blocks("docs/training.md", "python")
    write_project(tmp_path, f"{settings}SPIDER_MODULES = ['texts']")
    (tmp_path / "texts.py").write_text(spider)

    def here(text):
        for name, site in {"com": com, "org": org, "net": net}.items():
            text = text.replace(f"https://example.{name}", site.url)
            text = text.replace(f"example.{name}", site.host)
        return text

    def run_as_shown(example):
        """Return what the command writes to the file after ">", if there is one."""
        command, shown = here(example).split("\n", 1)
        command, is_redirected, _ = command.partition(" > ")
        arguments = [*shlex.split(command)[2:], *setting_options(QUIET)]
        done = scrapy(*arguments, cwd=tmp_path)
        screen = done.stderr if is_redirected else done.stdout + done.stderr
        # The table's columns are as wide as the sites' names.
        assert (done.returncode, screen.split()) == (0, shown.split())
        return done.stdout

    plan, crawl, filter_again = blocks("docs/training.md", "console")
    run_as_shown(plan)
    assert (com.pages, org.pages, net.pages) == ([TDMREP], [TDMREP], [])

    run_as_shown(crawl)
    rows = (tmp_path / "texts.jsonl").read_text().splitlines()
    assert [json.loads(row)["robots"]["purposes"] for row in rows] == [["ai-train"]] * 4
    assert ("/news" in com.paths, net.pages) == (False, [])

    org.routes[TDMREP] = reserving("/essays/")
    kept = run_as_shown(filter_again)
    assert kept.splitlines() == [row for row in rows if "/essays/" not in row]
    dropped = json.loads((tmp_path / "dropped.jsonl").read_text())
    assert (dropped["url"], dropped["reason"]) == (f"{org.url}/essays/1", "usage")

    del org.routes[TDMREP]
    org.routes["/essays/1"] = '<meta name="robots" content="noai">'
    (tmp_path / "urls.txt").write_text(f"{org.url}/essays/1")
    log = scrapy("crawl", "texts", *setting_options(QUIET), cwd=tmp_path).stderr
    assert here(blocks("docs/training.md", "text")[0]).strip() in log


def test_the_moving_pages_subclass_and_test_work_together(tmp_path):
    subclass, test = blocks("docs/moving.md", "python")
    write_project(
        tmp_path,
        {
            **QUIET,
            "ADDONS": {"scrapy_robots_rfc.Addon": 100},
            "DOWNLOADER_MIDDLEWARES": {"mine.Robots": 100},
        },
    )
    (tmp_path / "mine.py").write_text(subclass)
    (tmp_path / "test_mine.py").write_text(test)
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "test_mine.py"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert "1 passed" in done.stdout, done.stdout


def test_the_state_diagram_has_every_state():
    (diagram,) = blocks("docs/architecture.md", "mermaid")
    assert set(re.findall(r"\b[A-Z]{4,}\b", diagram)) == {state.name for state in Phase}


@pytest.mark.parametrize("page", ["README.md", "docs/matching.md"])
def test_the_interactive_examples_give_their_results(page):
    (session,) = blocks(page, "pycon")
    failed, attempted = doctest.DocTestRunner().run(
        doctest.DocTestParser().get_doctest(session, {}, page, page, 0)
    )
    assert (failed, attempted > 0) == (0, True)


def test_the_settings_page_has_every_setting_with_its_default():
    rows = dict(
        re.findall(
            r"^\| `(ROBOTS_RFC_\w+)` \| `?(.*?)`? ?\|",
            (ROOT / "docs/settings.md").read_text(),
            re.M,
        )
    )
    assert {name.removeprefix("ROBOTS_RFC_").lower() for name in rows} == set(
        vars(Config())
    ) - {"obey", "user_agent"}
    rows["ROBOTS_RFC_TIMEOUT"] = str(Settings()[rows["ROBOTS_RFC_TIMEOUT"]])
    assert (
        read_config(Settings({name: text.strip('"') for name, text in rows.items()}))
        == Config()
    )


def test_the_stats_page_has_every_reason():
    text = (
        (ROOT / "docs/stats.md")
        .read_text("utf-8")
        .partition("## Reasons")[2]
        .partition("\n## ")[0]
    )
    assert re.findall(r"^\| `(\w+)` \|", text, re.MULTILINE) == list(Reason)


def test_the_command_page_has_every_code_that_lint_is_tested_for():
    text = (ROOT / "docs/command.md").read_text("utf-8").partition("## lint")[2]
    assert set(re.findall(r"^\| `([\w-]+)` \|", text, re.MULTILINE)) == {
        *CODES,
        "not-utf-8",
        "no-file",
    }


def test_the_fetching_page_has_every_status_with_its_meaning():
    rows = re.findall(
        r"^\| ([0-9, ]+) \| (\w+) \|",
        (ROOT / "docs/fetching.md").read_text("utf-8"),
        re.MULTILINE,
    )
    assert {
        int(code): Meaning[word.upper()]
        for codes, word in rows
        for code in codes.split(",")
    } == STATUSES


def test_the_conformance_table_names_tests_that_exist():
    named = set(
        re.findall(r"`(test_\w+)`", (ROOT / "docs/matching.md").read_text("utf-8"))
    )
    code = "".join(
        path.read_text("utf-8") for path in (ROOT / "tests").rglob("test_*.py")
    )
    assert len(named) > 25
    assert named <= set(re.findall(r"def (test_\w+)", code))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(
        r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
    ):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(
                r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE
            )
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).replace(" ", "-")
                for heading in headings
            ]
