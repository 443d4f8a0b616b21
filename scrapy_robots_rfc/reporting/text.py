"""Makes text from a site or a user safe to show."""

import json
import re
from urllib.parse import unquote_plus

from .secrets import MASK, masked

_USERINFO = re.compile(r"(?<=://)[^/?#\s]*@")
_PAST_HOST = re.compile(r"(://[^/?#\s]*)[/?#]\S*|\?\S+")
_PATH_PREFIX = re.compile(r"[a-z]+://[^/?#]*/[^?#]*?/(?=https?(?::|%3[Aa]))")
# A spreadsheet may split a CSV file at semicolons, whatever its quotes say, so a cell can start after any of them.
_FORMULA_START = re.compile(r'(?:^|(?<=;))(?=[ "]*[=+\-@\uff1d\uff0b\uff0d\uff20])')
_EXCERPT = 300
_MAX_GATEWAYS = 1000


def printable(text: str) -> str:
    """Spell out control characters, so that text can neither forge a log line nor drive a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def excerpt(text: str) -> str:
    return printable(text if len(text) <= _EXCERPT else text[:_EXCERPT] + "...")


def cell(value: object) -> object:
    """For a CSV file. A spreadsheet takes no part of it for a formula."""
    if isinstance(value, bool):
        return json.dumps(value)
    return (
        _FORMULA_START.sub("'", printable(value)) if isinstance(value, str) else value
    )


def without_credentials(text: str) -> str:
    """Take the user name and password out of every URL in ``text``."""
    return _USERINFO.sub("", text) if "@" in text else text


def without_paths(text: str) -> str:
    """Cut every URL in an error's message to its host. It is the one that was sent, with whatever key that has."""
    return _PAST_HOST.sub(lambda found: found[1] or "", text)


def loggable(text: str) -> str:
    """A URL or an error's message, short, printable and without credentials or other secrets."""
    return excerpt(masked(without_credentials(text)))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} s"


class AddedParameters:
    """Owns what middlewares put into URLs: the names of query parameters, and paths. An API key is usually there."""

    def __init__(self) -> None:
        self._by_host: dict[str, set[str]] = {}
        self._paths: dict[
            str, str
        ] = {}  # by host: the start of a URL whose path goes on with the site's

    def note(self, original: str, rewritten: str) -> None:
        if (
            (prefix := _PATH_PREFIX.match(rewritten))
            and not _PATH_PREFIX.match(original)
            and len(self._paths) < _MAX_GATEWAYS
        ):
            self._paths[_host(rewritten)] = without_credentials(prefix[0])
        own = {name for name, _ in _parameters(original)}
        added = {
            name
            for name, value in _parameters(rewritten)
            if name not in own and unquote_plus(value) != original
        }
        if added and (
            _host(rewritten) in self._by_host or len(self._by_host) < _MAX_GATEWAYS
        ):
            self._by_host.setdefault(_host(rewritten), set()).update(added)

    def hide(self, url: str) -> str:
        """Without its user name and password, without what was put in, and without other secrets."""
        url = masked(without_credentials(url))
        if (prefix := self._paths and self._paths.get(_host(url))) and url.startswith(
            prefix
        ):
            url = f"{url.partition('://')[0]}://{_host(url)}/{MASK}/{url.removeprefix(prefix)}"
        names = self._by_host.get(_host(url)) if self._by_host and "?" in url else None
        if not names:
            return url
        query = "&".join(
            f"{name}={MASK if name in names else value}"
            for name, value in _parameters(url)
        )
        return f"{url.partition('?')[0]}?{query}"


def _host(url: str) -> str:
    return (
        without_credentials(url).partition("?")[0].partition("://")[2].partition("/")[0]
    )


def _parameters(url: str) -> list[tuple[str, str]]:
    return [
        part.partition("=")[::2] for part in url.partition("?")[2].split("&") if part
    ]
