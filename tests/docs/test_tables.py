"""The tables and links of the docs match the product."""

import re

import pytest
from scrapy.settings import Settings

from scrapy_robots_rfc import Reason
from scrapy_robots_rfc.protocol.access import STATUSES, Meaning
from scrapy_robots_rfc.protocol.lint import CODES
from scrapy_robots_rfc.settings import Config, read_config

from ..support.crawling import ROOT
from .pages import PAGES, text_of


def test_the_settings_page_has_every_setting_with_its_default():
    rows = dict(
        re.findall(
            r"^\| `(ROBOTS_RFC_\w+)` \| `?(.*?)`? ?\|",
            text_of("docs/settings.md"),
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
    text = text_of("docs/stats.md").partition("## Reasons")[2].partition("\n## ")[0]
    assert re.findall(r"^\| `(\w+)` \|", text, re.MULTILINE) == list(Reason)


def test_the_command_page_has_every_code_of_lint():
    text = text_of("docs/command.md").partition("## lint")[2]
    assert set(re.findall(r"^\| `([\w-]+)` \|", text, re.MULTILINE)) == set(CODES)


def test_the_fetching_page_has_every_status_with_its_meaning():
    rows = re.findall(
        r"^\| ([0-9, ]+) \| (\w+) \|",
        text_of("docs/dev/fetching.md"),
        re.MULTILINE,
    )
    assert {
        int(code): Meaning[word.upper()]
        for codes, word in rows
        for code in codes.split(",")
    } == STATUSES


def test_the_conformance_table_names_tests_that_exist():
    named = set(re.findall(r"`(test_\w+)`", text_of("docs/dev/conformance.md")))
    code = "".join(
        path.read_text("utf-8") for path in (ROOT / "tests").rglob("test_*.py")
    )
    assert len(named) > 25
    assert named <= set(re.findall(r"def (test_\w+)", code))


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        if anchor:
            headings = re.findall(
                r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE
            )
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).replace(" ", "-")
                for heading in headings
            ]


def test_the_code_names_only_pages_that_exist():
    code = "".join(
        path.read_text("utf-8") for path in ROOT.glob("scrapy_robots_rfc/**/*.py")
    )
    named = set(re.findall(r"docs/[\w/-]+\.md", code))
    assert named
    assert named <= set(PAGES)
