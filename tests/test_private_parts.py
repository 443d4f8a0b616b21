"""Scrapy's private parts are used in one folder only, and the docs list each use."""

import ast
import re

import pytest

from .support.crawling import ROOT

PACKAGE = ROOT / "scrapy_robots_rfc"
MODULES = sorted(PACKAGE.rglob("*.py"))
PRIVATE_ATTRIBUTES = {
    "_slot",
    "_start_queues",
    "curprio",
    "downloader",
    "get_slot_key",
    "jars",
    "needs_backout",
    "nextcall",
    "pqfactory",
    "pqueues",
    "scraper",
    "spider_is_idle",
    "total_concurrency",
}
PRIVATE_META_KEYS = {"_auth_proxy", "_dont_cache", "_scheme_proxy", "cached_response"}


def names_in(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Attribute):
            yield node.attr
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value


@pytest.mark.parametrize("name", sorted(PRIVATE_ATTRIBUTES | PRIVATE_META_KEYS))
def test_a_private_name_is_used_only_in_its_folder(name, names_by_module):
    users = [path for path, names in names_by_module.items() if name in names]
    assert {path.parent.name for path in users} == {"_scrapy"}, users


@pytest.fixture(scope="module")
def names_by_module():
    return {path: set(names_in(path)) for path in MODULES}


def test_nothing_reads_a_traceback_or_walks_the_stack():
    words = r"__traceback__|_getframe|currentframe|f_locals|tb_frame|walk_(stack|tb)"
    assert [path for path in MODULES if re.search(words, path.read_text("utf-8"))] == []


def test_the_docs_list_at_most_24_uses():
    page = (ROOT / "docs/dev/architecture.md").read_text("utf-8")
    section = page.partition("## Beyond Scrapy's documented API")[2]
    rows = re.findall(r"^\| (?!Use \|)", section, re.MULTILINE)
    assert 0 < len(rows) <= 24
