"""Turns an element into an entry, which is a dict as ``sitemap_filter`` takes it."""

import re
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import lru_cache
from typing import Any
from urllib.parse import urljoin

from ..origins import refuse_long_host
from .markup import Element

Entry = dict[str, Any]

# The dates of Atom 1.0, Atom 0.3 and RSS 1.0 are written as a sitemap's are.
_W3C_DATES = ("updated", "modified", "date")
# The <loc> of an image or a video is no page. Its prefix may lack a namespace.
_EXTENSION = re.compile(r"sitemap-(?:image|video)|^(?:image|video):")


def sitemap_entry(element: Element) -> Entry:
    """Read a <url> or a <sitemap>."""
    entry: Entry = {}
    for child in element:
        key = _key_of(child.tag)
        if key == "link":
            href = child.get("href")
            if href:
                entry.setdefault("alternate", []).append(href.strip())
        elif key == "loc":
            entry[key] = entry.get(key) or _text_of(child)
        elif key:
            entry[key] = _text_of(child)
    if "loc" not in entry:
        text = _text_of(element)
        if "/" in text or "." in text:
            entry["loc"] = text
    return entry


def feed_entry(base: str, element: Element) -> Entry:
    """Read an <item> of RSS or an <entry> of Atom. ``base`` is the feed's xml:base."""
    entry = {_key_of(child.tag): _text_of(child) for child in element}
    entry.pop("", None)
    entry.pop("loc", None)
    # A link or a date that cannot be read is left out.
    with suppress(ValueError):
        link = _link_of(element, base)
        if link:
            entry["loc"] = link
    with suppress(ValueError, OverflowError):
        entry["lastmod"] = _date_of(entry)
    return entry


def _link_of(element: Element, base: str) -> str:
    permalink = ""
    for child in element:
        key = _key_of(child.tag)
        text = _text_of(child)
        if key == "link" and child.get("rel", "alternate") == "alternate":
            link = child.get("href", text).strip()
            if link:
                return _joined(_joined(base, child.base or ""), link)
        elif key == "guid" and child.get("isPermaLink") != "false" and "://" in text:
            permalink = text
    return permalink


def _joined(base: str, reference: str) -> str:
    refuse_long_host(reference)
    return urljoin(base, reference)


def _date_of(entry: Entry) -> str:
    for key in _W3C_DATES:
        if entry.get(key):
            return str(entry[key])
    return parsedate_to_datetime(entry.get("pubDate", "")).isoformat()


def _text_of(element: Element) -> str:
    return (element.text or "").strip()


@lru_cache(maxsize=128)
def _key_of(tag: object) -> str:
    """Return a tag's name without its namespace or prefix, or "" to pass it over."""
    if not isinstance(tag, str):
        return ""
    name = tag.rpartition("}")[2].rpartition(":")[2]
    if name.lower() != "loc":
        return name
    if _EXTENSION.search(tag):
        return ""
    return "loc"
