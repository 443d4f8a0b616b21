"""Reads a sitemap in any of the forms at sitemaps.org, as sites really serve them.

The form is told by the content alone, since names and Content-Types mislead.
"""

import codecs
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from w3lib.encoding import html_body_declared_encoding

from ..compression import gunzipped, is_gzip
from ..encoding import charset_of, wide_encoding
from ..origins import origin_of, web_url
from .entries import Entry, feed_entry, sitemap_entry
from .markup import Element, Tag, as_utf8, base_of, elements, first_tag, is_closed

__all__ = [
    "HTML_PAGE",
    "MAX_BYTES",
    "Document",
    "Entry",
    "Unreadable",
    "location",
    "read_sitemap",
    "too_large",
]

# This is the protocol's "50MB", for the file when it is unpacked.
MAX_BYTES = 52_428_800
HTML_PAGE = "is an HTML page"

# Some servers compress a .gz file once more, and do not say so.
_MAX_PACKINGS = 3
_ROOTS = rb"urlset|sitemapindex|rss|feed|rdf"
_HTML = rb"html|head|body|!doctype\s+html"
# A notice of PHP starts with <br>, and may be followed by a list of URLs.
_MARKUP = re.compile(rb"\s*<(?!br\b)")
_LINE = re.compile(rb"\S[^\r\n]*")
_URL_LINE = re.compile(rb"(?:\A|[\r\n])[ \t]*https?://", re.IGNORECASE)
_ABSOLUTE = re.compile(r"https?://", re.IGNORECASE)
# Nearly any text is a relative URL. This leaves out words, templates and entities.
_RELATIVE = re.compile(r"/|[\w.%~?-][^\s<>{}]*\Z")


class Unreadable(ValueError):
    """A body gives no entries. The message ends a sentence about the sitemap."""


class Document(NamedTuple):
    """``entries`` reads the file as it goes. One that is broken has no "loc"."""

    entries: Iterator[Entry]
    is_index: bool = False
    is_cut: bool = False


def read_sitemap(body: bytes, max_bytes: int = MAX_BYTES) -> Document:
    """Return the sitemap in ``body``, or raise ``Unreadable``."""
    body, is_whole = _unpacked(body, max_bytes)
    body = _transcoded(body)
    if not body or body.isspace():
        raise Unreadable("is empty")
    root = None
    if not _URL_LINE.match(body):
        root = _root_of(body)
    if root is None:
        if _MARKUP.match(body) or not _URL_LINE.search(body):
            raise Unreadable("is not a sitemap")
        return Document(_lines(body, is_whole), is_cut=not is_whole)
    read: Callable[[Element], Entry]
    if root.name in (b"urlset", b"sitemapindex"):
        read = sitemap_entry
        found = elements(body, rb"url|sitemap", root)
    elif root.name in (b"rss", b"feed", b"rdf"):
        read = partial(feed_entry, base_of(body, root))
        found = elements(body, rb"item|entry", root)
    else:
        raise Unreadable(HTML_PAGE)
    is_index = root.name == b"sitemapindex"
    return Document(map(read, found), is_index, is_cut=not is_closed(body, root))


def too_large(max_bytes: int) -> str:
    return f"is larger than {max_bytes:,} bytes"


def location(sitemap_url: str, written: str) -> str | None:
    """Return the URL that an entry stands for, or None if it is none to request."""
    if _ABSOLUTE.match(written):
        try:
            origin_of(written)
        except ValueError:
            return None
        return written
    scheme, _, rest = sitemap_url.partition("://")
    if not _ABSOLUTE.match(sitemap_url) and written.startswith(f"{scheme}://"):
        # Only the user can name a sitemap on a disk, and it may list others there.
        return written
    if not _RELATIVE.match(written):
        return None
    host = rest.partition("/")[0].removeprefix("www.")
    if written.removeprefix("www.").partition("/")[0] == host:
        return web_url(sitemap_url, f"//{written}")
    return web_url(sitemap_url, written)


def _root_of(body: bytes) -> Tag | None:
    root = first_tag(body, _ROOTS + b"|" + _HTML)
    if root is None or re.fullmatch(_ROOTS, root.name):
        return root
    # A site's template or error page may have put HTML before the sitemap.
    return first_tag(body, rb"urlset|sitemapindex", root.start) or root


def _unpacked(body: bytes, max_bytes: int) -> tuple[bytes, bool]:
    is_whole = True
    for _ in range(_MAX_PACKINGS):
        if is_gzip(body) and len(body) <= max_bytes:
            body, is_layer_whole = gunzipped(body, max_bytes)
            is_whole = is_whole and is_layer_whole
    if len(body) > max_bytes:
        raise Unreadable(too_large(max_bytes))
    if not (body or is_whole):
        raise Unreadable("is not valid gzip")
    return body, is_whole


def _transcoded(body: bytes) -> bytes:
    """A declared encoding counts as it does for robots.txt: if the bytes need it."""
    codec = wide_encoding(body) or charset_of(body, html_body_declared_encoding(body))
    if codec:
        body = body.decode(codec, "replace").encode()
    return body.removeprefix(codecs.BOM_UTF8)


def _lines(body: bytes, is_whole: bool) -> Iterator[Entry]:
    for line in _LINE.finditer(body):
        # No URL has a tab, so what follows one is another column.
        text = as_utf8(line[0]).decode().partition("\t")[0].strip()
        is_cut = not is_whole and line.end() == len(body)
        if _ABSOLUTE.match(text) and not is_cut:
            yield {"loc": text}
        elif not text.startswith("#"):
            yield {}
