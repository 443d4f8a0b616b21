"""Finds where an answer to a request for robots.txt sends us next."""

import re
from urllib.parse import urlsplit

from scrapy import Selector
from scrapy.http import Response

from ..protocol.access import Meaning, meaning_of
from ..protocol.markup import is_markup
from ..protocol.origins import web_url
from ..protocol.targets import escape

# Scrapy too looks for a meta refresh only in so many bytes at the start of a page.
_HEAD = 4096
_REFRESH = (
    "//meta[translate(@http-equiv, 'REFSH', 'refsh') = 'refresh']"
    "[not(ancestor::noscript)]/@content"
)
_REFRESH_URL = re.compile(r"""\A[ 0-9.]*[;,] *url *= *['"]?([^'"]+)""", re.IGNORECASE)


def redirect_target(asked: str, sent: str, response: Response) -> str | None:
    """``asked`` is our URL, and ``sent`` is what the middlewares made of it."""
    meaning = meaning_of(response.status)
    if meaning is Meaning.FILE:
        return _refresh_target(asked, response.body)
    if meaning is not Meaning.REDIRECT:
        return None
    header = response.headers.get(b"Location")
    if not header:
        return None
    try:
        location = header.decode()
    except UnicodeDecodeError:
        location = escape(header.decode("latin-1"))

    # A gateway passes on the site's redirects, which are relative to the site's URL.
    # But a redirect that repeats the gateway's query is the gateway's own.
    query = urlsplit(sent).query
    if query and query in location:
        return web_url(sent, location)
    return web_url(asked, location)


def _refresh_target(asked: str, body: bytes) -> str | None:
    """Return the target of an HTML page's meta refresh, unless the page has rules."""
    if not is_markup(body) or b"disallow" in body.lower():
        return None
    head = Selector(text=body[:_HEAD].decode(errors="replace"))
    location = head.xpath(_REFRESH).re_first(_REFRESH_URL)
    if not location:
        return None
    url = web_url(asked, location.strip())
    if url == asked:
        return None
    return url
