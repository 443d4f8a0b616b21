"""Reads the README and the docs."""

import re

from ..support.crawling import ROOT

PAGES = [
    str(path.relative_to(ROOT))
    for path in [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
]


def text_of(page):
    return (ROOT / page).read_text("utf-8")


def examples_in(page):
    return re.findall(r"^```\w*\n(.*?)^```", text_of(page), re.MULTILINE | re.DOTALL)


def example(page, words):
    """Return the one block of code on the page that has these words."""
    (found,) = (each for each in examples_in(page) if words in each)
    return found
