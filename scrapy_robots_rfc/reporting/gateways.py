"""Hides what middlewares have put into URLs, since that usually includes an API key.

A middleware may send a request through a gateway, by rewriting its URL to one of these:

    https://gateway.example/?k=SECRET&url=https%3A%2F%2Fsite.example%2Fpage
    https://gateway.example/SECRET/https://site.example/page

``secrets.py`` goes by names, and would see no secret in either. So this module compares
each rewritten URL with the original, and remembers what was added.
"""

import re
from urllib.parse import unquote_plus

from .secrets import MASK, masked
from .text import without_credentials

# Matches the start of a URL whose path goes on with another URL.
_PATH_PREFIX = re.compile(r"[a-z]+://[^/?#]*/[^?#]*?/(?=https?(?::|%3[Aa]))")
_MAX_GATEWAYS = 1000


class AddedParameters:
    """Owns the query parameters and paths that middlewares add, by gateway host."""

    def __init__(self) -> None:
        self._names: dict[str, set[str]] = {}
        self._prefixes: dict[str, str] = {}

    def note(self, original: str, rewritten: str) -> None:
        self._note_prefix(original, rewritten)
        self._note_names(original, rewritten)

    def _note_prefix(self, original: str, rewritten: str) -> None:
        prefix = _PATH_PREFIX.match(rewritten)
        if not prefix or _PATH_PREFIX.match(original):
            return
        if len(self._prefixes) < _MAX_GATEWAYS:
            self._prefixes[_host(rewritten)] = without_credentials(prefix[0])

    def _note_names(self, original: str, rewritten: str) -> None:
        original_names = {name for name, _ in _parameters(original)}
        added = set()
        for name, value in _parameters(rewritten):
            # The parameter that carries the original URL stays readable.
            if name not in original_names and unquote_plus(value) != original:
                added.add(name)
        if not added:
            return
        host = _host(rewritten)
        if host in self._names:
            self._names[host] |= added
        elif len(self._names) < _MAX_GATEWAYS:
            self._names[host] = added

    def hide(self, url: str) -> str:
        """Return the URL without its login, what was added, and any other secret."""
        url = masked(without_credentials(url))
        if self._prefixes:
            url = self._hide_prefix(url)
        if self._names and "?" in url:
            url = self._hide_values(url)
        return url

    def _hide_prefix(self, url: str) -> str:
        host = _host(url)
        prefix = self._prefixes.get(host)
        if not prefix or not url.startswith(prefix):
            return url
        scheme, _, _ = url.partition("://")
        return f"{scheme}://{host}/{MASK}/{url.removeprefix(prefix)}"

    def _hide_values(self, url: str) -> str:
        added = self._names.get(_host(url))
        if not added:
            return url
        pairs = []
        for name, value in _parameters(url):
            if name in added:
                pairs.append(f"{name}={MASK}")
            else:
                pairs.append(f"{name}={value}")
        before_query, _, _ = url.partition("?")
        return before_query + "?" + "&".join(pairs)


# URLs are split by hand here, because ``urlsplit`` raises an error for some bad ones.


def _host(url: str) -> str:
    before_query, _, _ = without_credentials(url).partition("?")
    _, _, after_scheme = before_query.partition("://")
    host, _, _ = after_scheme.partition("/")
    return host


def _parameters(url: str) -> list[tuple[str, str]]:
    _, _, query = url.partition("?")
    parameters = []
    for part in query.split("&"):
        if part:
            name, _, value = part.partition("=")
            parameters.append((name, value))
    return parameters
