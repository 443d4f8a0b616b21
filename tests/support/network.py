"""Keeps this process, and every Python process that it starts, on loopback."""

import os
from pathlib import Path

from .loopback_only.loopback_guard import REFUSALS

GUARD = Path(__file__).with_name("loopback_only")


def confine():
    """Call this before Scrapy's cookie middleware is imported."""
    # That middleware makes tldextract download the public suffix list. With no URLs,
    # tldextract uses its own copy.
    os.environ["TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS"] = ""
    os.environ["PYTHONPATH"] = os.pathsep.join(
        filter(None, [str(GUARD), os.environ.get("PYTHONPATH")])
    )
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]


def note_refusals_in(path):
    path.write_text("")
    os.environ[REFUSALS] = str(path)
