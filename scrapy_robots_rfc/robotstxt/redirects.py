"""Where an answer to robots.txt sends us next."""

import re
from urllib.parse import urlsplit

from scrapy import Selector
from scrapy.http import Response

from ..protocol.access import Meaning, meaning_of
from ..protocol.markup import is_markup
from ..protocol.origins import web_url
from ..protocol.targets import escape

_HEAD = 4096  # bytes in which Scrapy too looks for a meta refresh
_REFRESH = "//meta[translate(@http-equiv, 'REFSH', 'refsh') = 'refresh'][not(ancestor::noscript)]/@content"
_REFRESH_URL = re.compile(r"""\A[ 0-9.]*[;,] *url *= *['"]?([^'"]+)""", re.IGNORECASE)


def redirect_target(asked: str, sent: str, response: Response) -> str | None:
    """``asked`` is our URL, and ``sent`` what the middlewares made of it."""
    meaning = meaning_of(response.status)
    if meaning is Meaning.FILE:
        return _refresh_target(asked, response.body)
    if meaning is not Meaning.REDIRECT or not (
        raw := response.headers.get(b"Location")
    ):
        return None
    try:
        location = raw.decode()
    except UnicodeDecodeError:
        location = escape(raw.decode("latin-1"))
    # A gateway passes on the site's redirects. One that repeats the gateway's query is its own.
    query = urlsplit(sent).query
    return web_url(sent if query and query in location else asked, location)


def _refresh_target(asked: str, body: bytes) -> str | None:
    if not is_markup(body) or b"disallow" in body.lower():
        return None
    location = (
        Selector(text=body[:_HEAD].decode(errors="replace"))
        .xpath(_REFRESH)
        .re_first(_REFRESH_URL)
    )
    url = web_url(asked, location.strip()) if location else None
    return None if url == asked else url
