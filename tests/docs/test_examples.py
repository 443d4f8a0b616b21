"""Every example in the README and the docs runs, and does what its page says."""

import ast
import csv
import doctest
import json
import re
import shlex
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from scrapy_robots_rfc.scheduler.progress import _WAITING
from scrapy_robots_rfc.throttle.phases import Phase

from ..support import processes
from ..support.crawling import QUIET, ROOT, scrapy, setting_options, write_project
from ..support.sites import ROBOTS, TDMREP, delayed, links, reserving
from .pages import PAGES, example, examples_in

RULES = "User-agent: *\nDisallow: /cart\n"
# Real pages have links that cannot be requested, or that lead elsewhere.
HOME = '<a name="top"></a>' + links(
    "mailto:shop@example.com",
    "tel:+1555",
    "javascript:void(0)",
    "http://[broken",
    "https://elsewhere.example/",
    "/cart",
    "/products/1#reviews",
)
SHOP_SPIDER = """
import scrapy
class Shop(scrapy.Spider):
    name = "shop"
    start_urls = ["https://example.com/cart", "https://example.com/products/1"]
    def parse(self, response):
        pass
"""
ADDON = example("README.md", "ADDONS")
WIRINGS = {
    "add-on": ADDON,
    "middleware": example("docs/moving.md", "RobotsTxtMiddleware"),
}


class Project:
    """A Scrapy project, in whose texts local sites stand for example.com and others."""

    def __init__(self, folder, shop):
        self.folder = folder
        self.sites = {"example.com": shop}
        self.write()

    def here(self, text):
        for name, site in self.sites.items():
            text = text.replace(f"https://{name}", site.url)
            text = re.sub(rf"(?<![/@]){name}", site.host, text)
        return text

    def write(self, settings=ADDON, spider=SHOP_SPIDER):
        write_project(self.folder, f"{self.here(settings)}SPIDER_MODULES = ['spiders']")
        self.save("spiders.py", spider)

    def save(self, name, text):
        (self.folder / name).write_text(self.here(text), "utf-8")

    def read(self, name):
        return (self.folder / name).read_text("utf-8")

    def run(self, command):
        """Run a command as a shell would, with any ">" in it."""
        command, _, output = self.here(command).partition(" > ")
        arguments = [*shlex.split(command)[1:], *setting_options(QUIET)]
        done = scrapy(*arguments, cwd=self.folder)
        assert done.returncode in (0, 1), done.stderr
        if output:
            self.save(output.strip(), done.stdout)
            done.stdout = ""
        return done

    def run_each(self, commands):
        return [self.run(command) for command in commands.splitlines()]

    def run_as_shown(self, session):
        command, shown = session.removeprefix("$ ").split("\n", 1)
        done = self.run(command)
        # A table's columns are as wide as the sites' names.
        assert (done.stdout + done.stderr).split() == self.here(shown).split()

    def crawl(self, name="shop"):
        """Return the items and the log."""
        done = self.run(f"scrapy crawl {name} -o -:jsonl")
        assert done.returncode == 0, done.stderr
        assert "ERROR" not in done.stderr, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()], done.stderr


@pytest.fixture
def shop(serve):
    site = serve(RULES, {"/": HOME, "/products/1": HOME})
    urls = "".join(f"<url><loc>{url}</loc></url>" for url in site.urls("/products/1"))
    site.routes["/sitemap.xml"] = f"<urlset>{urls}</urlset>"
    return site


@pytest.fixture
def project(tmp_path, shop):
    project = Project(tmp_path, shop)
    project.save("urls.txt", "https://example.com/products/1\nhttps://example.com/cart")
    return project


def test_no_example_lacks_a_test():
    tested = set()
    for node in ast.walk(ast.parse(Path(__file__).read_text("utf-8"))):
        match node:
            case ast.Call(
                ast.Name("example"), [ast.Constant(page), ast.Constant(words)]
            ):
                tested.add((page, example(page, words)))
    shown = {(page, each) for page in PAGES for each in examples_in(page)}
    assert shown - tested == set()


# The README, and moving from the built-in.


def test_ci_installs_as_the_readme_says():
    """The tests cannot reach a package index, so ``.ci/run`` runs these two lines."""
    script = (ROOT / ".ci/run").read_text("utf-8")
    for line in example("README.md", "pip install").splitlines():
        assert line.partition("#")[0].strip() in script


@pytest.mark.parametrize("wiring", WIRINGS)
def test_the_log_says_what_was_blocked(project, shop, wiring):
    project.write(WIRINGS[wiring])
    _, log = project.crawl()
    assert shop.pages == ["/products/1"]
    for line in example("README.md", "Forbidden by").splitlines():
        assert project.here(line) in log


@pytest.mark.parametrize("wiring", WIRINGS)
def test_a_spider_with_middlewares_of_its_own_still_obeys_robots_txt(
    project, shop, wiring
):
    spider = SHOP_SPIDER + '    custom_settings = {"DOWNLOADER_MIDDLEWARES": {}}'
    project.write(WIRINGS[wiring], spider)
    project.run("scrapy crawl shop -s CONCURRENT_REQUESTS=1")
    assert shop.pages == ["/products/1"]


def test_check_names_the_line(project):
    project.run_as_shown(example("README.md", "robots check"))
    project.run_as_shown(example("docs/troubleshooting.md", "robots check"))


def test_the_plans_count_what_is_allowed_and_fetch_no_page(project, shop):
    of_list, of_sitemaps = project.run_each(example("README.md", "robots plan"))
    assert "1 of 2 URLs" in of_list.stdout
    assert "1 of 1 URL" in of_sitemaps.stdout
    project.write(settings="")
    assert "1 of 2 URLs" in project.run(example("docs/moving.md", "plan")).stdout
    assert shop.pages == ["/sitemap.xml"]


def test_the_subclass_passes_its_test(project):
    entry = 'DOWNLOADER_MIDDLEWARES = {"mine.Robots": 100}\n'
    quiet = "".join(f"{name} = {value}\n" for name, value in QUIET.items())
    project.write(ADDON + entry + quiet)
    project.save("mine.py", example("docs/moving.md", "class Robots("))
    project.save("test_mine.py", example("docs/moving.md", "def test_"))
    done = processes.run("pytest", "test_mine.py", cwd=project.folder, new_process=True)
    assert "1 passed" in done.stdout, done.stdout


def test_the_settings_for_tests_skip_the_waits(project, shop):
    project.write(ADDON + example("docs/moving.md", "HOLD_TIMEOUT"))
    shop.routes[ROBOTS] = f"{RULES}Crawl-delay: 1000"
    project.crawl()
    assert shop.pages == ["/products/1"]
    shop.routes[ROBOTS] = 503
    log = project.run("scrapy crawl shop -s JOBDIR=job").stderr
    assert "'robots_rfc/blocked/unreachable': 2" in log


# Delays, reports, settings and stats.


def test_a_job_keeps_the_requests_of_a_site_that_is_down(project, shop):
    command = example("docs/delays.md", "JOBDIR").strip()
    shop.routes[ROBOTS] = 503
    log = project.run(f"{command} -s ROBOTS_RFC_HOLD_TIMEOUT=0").stderr
    assert "robots_deferred" in log
    shop.routes[ROBOTS] = RULES
    # Scrapy would request the start URLs again, beside the saved requests.
    project.write(spider=f"{SHOP_SPIDER}    start_urls = []")
    project.run(command)
    assert shop.pages == ["/products/1"]


def test_the_line_about_waiting_has_the_form_of_the_real_one():
    form = re.escape(_WAITING).replace("%s", ".+")
    assert re.fullmatch(form, example("docs/delays.md", "Waiting:").strip())


def test_the_reports_are_written(project):
    project.write(ADDON + example("docs/reports.md", "blocked.html"))
    project.crawl()
    assert "Disallow: /cart" in project.read("blocked.html")
    assert "Disallow: /cart" in project.read("blocked.csv")


def test_a_dry_run_fetches_what_it_reports(project, shop):
    project.run(example("docs/reports.md", "DRY_RUN"))
    (row,) = csv.DictReader(project.read("blocked.csv").splitlines())
    assert (row["url"], row["enforced"]) == (f"{shop.url}/cart", "false")
    assert "/cart" in shop.pages


def test_the_settings_for_production_keep_records(project, shop):
    project.write(example("docs/settings.md", "ADDONS"))
    project.crawl()
    reports = (project.folder / "reports/shop").iterdir()
    assert sorted(path.suffix for path in reports) == [".csv", ".html"]
    archived = project.run(
        "scrapy robots check --at 2999-01-01 https://example.com/cart"
    )
    assert "Disallow: /cart" in archived.stdout
    assert shop.paths == [ROBOTS, "/products/1"]


def test_a_spider_reads_the_stats(project):
    project.write(spider=example("docs/stats.md", "class Counting"))
    assert "Requests blocked: 1" in project.crawl("counting")[1]


# Spiders.


def test_the_sitemap_spider_finds_the_products(project, shop):
    project.write(spider=example("docs/spiders.md", "class Products"))
    assert project.crawl("products")[0] == [{"url": f"{shop.url}/products/1"}]


def test_the_spider_that_asks_skips_what_is_forbidden(project, shop):
    project.write(spider=example("docs/spiders.md", "class Shop"))
    items, _ = project.crawl()
    skipped = {(item["skipped"], item["because"]) for item in items}
    assert skipped == {(f"{shop.url}/cart", "Disallow: /cart")}
    assert shop.pages == ["/", "/products/1"]


def test_the_signal_names_the_line(project):
    project.write(spider=example("docs/spiders.md", "class Watcher"))
    assert "Blocked by line 2" in project.crawl("watcher")[1]


def test_robots_txt_goes_through_the_pages_proxy(project, shop):
    spider = example("docs/plugins.md", "class Proxied")
    project.write(spider=spider.replace("http://proxy.example:8080", shop.url))
    project.crawl("proxied")
    assert shop.paths == [
        f"http://example.com{path}" for path in (ROBOTS, "/products/1")
    ]


# Own rules, AI opt-outs and the archive.


def test_own_rules_come_before_the_sites(project, shop, serve):
    forum = project.sites["example.org"] = serve()
    shop.routes[ROBOTS] = "User-agent: *\nDisallow: /"
    rules = example("docs/own-rules.md", "OWN_RULES").replace("delay: 10", "delay: 0.1")
    urls = shop.urls("/api/1", "/cart") + forum.urls("/forum", "/a")
    project.write(ADDON + rules, f"{SHOP_SPIDER}    start_urls = {urls}")
    project.crawl()
    assert (shop.pages, forum.pages) == (["/api/1"], ["/a"])
    project.run_as_shown(example("docs/own-rules.md", "robots check"))


@pytest.mark.slow
def test_a_plan_leads_to_a_filtered_data_set(project, shop, serve):
    shop.routes[ROBOTS] = (
        "User-agent: *\nCrawl-delay: 1\nAllow: /\nUser-agent: GPTBot\nDisallow: /news"
    )
    org = project.sites["example.org"] = serve(404, {"/c": HOME})
    net = project.sites["example.net"] = serve(
        "User-agent: *\nContent-Signal: ai-train=no"
    )
    urls = [*shop.urls("/a", "/b", "/news"), *org.urls("/essays/1", "/c"), net.url]
    project.save("urls.txt", "\n".join(urls))
    settings = ADDON + example("docs/own-rules.md", "ROBOTS_RFC_PURPOSES =")
    project.write(settings, example("docs/own-rules.md", "class Texts"))

    project.run_as_shown(example("docs/own-rules.md", "robots plan"))
    assert (shop.pages, org.pages, net.pages) == ([TDMREP], [TDMREP], [])

    project.run_as_shown(example("docs/own-rules.md", "scrapy crawl"))
    rows = project.read("texts.jsonl").splitlines()
    assert [json.loads(row)["robots"]["purposes"] for row in rows] == [["ai-train"]] * 4
    assert "/news" not in shop.pages
    assert net.pages == []

    org.routes[TDMREP] = reserving("/essays/")
    project.run_as_shown(example("docs/own-rules.md", "robots filter"))
    kept = project.read("kept.jsonl").splitlines()
    assert kept == [row for row in rows if "/essays/" not in row]
    dropped = json.loads(project.read("dropped.jsonl"))
    assert (dropped["url"], dropped["reason"]) == (f"{org.url}/essays/1", "usage")


def test_a_pages_proof_leads_to_its_copy_in_the_archive(project, shop):
    shop.routes[ROBOTS] = f"{RULES}Crawl-delay: 1\n"
    settings = ADDON + example("docs/archive.md", "ROBOTS_RFC_ARCHIVE")
    project.write(settings, example("docs/archive.md", "class Pages"))
    (item,), _ = project.crawl("pages")
    shown = json.loads(project.here(example("docs/archive.md", '"robots_url"')))
    shown["robots"]["fetched_at"] = item["robots"]["fetched_at"]
    assert item == shown
    with closing(sqlite3.connect(project.folder / "robots-archive.db")) as connection:
        rows = connection.execute(example("docs/archive.md", "SELECT")).fetchall()
    assert rows == [(shop.routes[ROBOTS],)]


def test_the_archive_answers_for_the_past(project):
    project.sites.clear()
    project.write(example("docs/archive.md", "ROBOTS_RFC_ARCHIVE"))
    archive = project.folder / "robots-archive.db"
    shutil.copy(ROOT / "tests/fixtures/archive-v1.sqlite", archive)
    project.run_as_shown(example("docs/archive.md", "--at"))
    project.run_as_shown(example("docs/archive.md", "--since"))


# Workers.


def test_a_second_run_takes_robots_txt_from_the_store(project, shop):
    project.write(ADDON + example("docs/workers.md", "sqlite"))
    project.crawl()
    project.crawl()
    assert shop.paths == [ROBOTS, "/products/1", "/products/1"]


def test_a_worker_keeps_its_queue_and_its_copies_in_redis(project, shop, redis_server):
    store = example("docs/workers.md", "redis://")
    store = store.replace("redis://127.0.0.1:6379/0", redis_server.url)
    project.write(ADDON + store + example("docs/workers.md", "SCHEDULER"))
    _, log = project.crawl()
    assert "'scheduler/dequeued/redis'" in log
    assert redis_server.client.keys("robots_rfc:record:*")
    assert shop.paths == [ROBOTS, "/products/1"]


# The command.


def verdicts_in(done):
    return [line.split()[0] for line in done.stdout.splitlines()]


def test_the_examples_of_check(project, shop):
    done = project.run(example("docs/command.md", "/products/1"))
    assert (done.returncode, verdicts_in(done)) == (1, ["allowed", "blocked"])

    project.save("robots.txt", RULES)
    project.save("export.csv", "Title;Address\nCart;https://example.com/cart\n")
    *_, by_agent = project.run_each(example("docs/command.md", "--only"))
    assert project.read("allowed.txt").split() == shop.urls("/products/1")
    (row,) = csv.DictReader(project.read("verdicts.csv").splitlines())
    assert row["line_text"] == "Disallow: /cart"
    assert verdicts_in(by_agent) == ["allowed", "allowed", "blocked", "blocked"]


def test_the_examples_of_plan(project):
    plans = project.run_each(example("docs/command.md", "robots plan"))
    of_list, of_spider, of_sitemaps = plans
    assert "1 of 2 URLs" in of_list.stdout
    assert "1 of 2 URLs" in of_spider.stdout
    assert json.loads(of_sitemaps.stdout)["allowed"] == 1


def test_the_example_of_filter(project, shop):
    cart, product = (json.dumps({"url": url}) for url in shop.urls("/cart", "/a"))
    project.save("items.jsonl", f"{cart}\n{product}\n")
    project.run(example("docs/command.md", "robots filter"))
    assert project.read("kept.jsonl") == f"{product}\n"
    assert json.loads(project.read("dropped.jsonl"))["url"] == f"{shop.url}/cart"


def test_the_example_of_changes(project, shop):
    project.write(ADDON + example("docs/archive.md", "ROBOTS_RFC_ARCHIVE"))
    project.crawl()
    shop.routes[ROBOTS] = delayed(2)
    done = project.run(example("docs/command.md", "robots changes"))
    assert (done.returncode, json.loads(done.stdout)["delay_after"]) == (1, 2)


def test_the_examples_of_lint(project):
    project.save("robots.txt", f"{RULES}Noindex: /a\nSitemap: /map.xml\n")
    both, ignoring = project.run_each(example("docs/command.md", "robots lint"))
    assert "robots.txt: 2 findings" in both.stdout
    assert both.stdout.endswith("/robots.txt: clean\n")
    assert json.loads(ignoring.stdout)["code"] == "relative-sitemap"


# Matching, and the architecture.


def test_the_interactive_example_gives_its_results():
    session = example("docs/matching.md", ">>>")
    test = doctest.DocTestParser().get_doctest(session, {}, "matching", None, 0)
    failed, attempted = doctest.DocTestRunner().run(test)
    assert failed == 0
    assert attempted > 0


def test_the_state_diagram_has_every_state():
    diagram = example("docs/dev/architecture.md", "stateDiagram")
    assert set(re.findall(r"\b[A-Z]{4,}\b", diagram)) == {state.name for state in Phase}
