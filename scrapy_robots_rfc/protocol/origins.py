"""Which robots.txt governs a URL (RFC 9309 2.3)."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from ipaddress import IPv6Address
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit

from w3lib.url import safe_url_string

from .targets import ROBOTS_PATH

# Putting a name into ASCII takes time in the square of its length, so what DNS cannot hold is refused first.
_MAX_HOST = 255
_MAX_LABEL = 63
_MAX_AUTHORITY = 1000  # with a user name and a password that are not ASCII

_DEFAULT_PORTS = {"http": 80, "https": 443, "ftp": 21}
_SCHEME_AND_AUTHORITY = re.compile(r"(?:https?|ftp)://[^/?#]*", re.IGNORECASE)
_PLAIN_ORIGIN = re.compile(rf"https?://([a-z0-9.-]{{1,{_MAX_HOST}}})")
_AUTHORITY = re.compile(r"[^/?#]*/[\t\r\n]*/([^/?#]*)")
_DOTS = re.compile("[.\u3002\uff0e\uff61]")
_ROBOTS_URL = re.compile(rf"(?:[^/]*//[^/?#]*)?{re.escape(ROBOTS_PATH)}(?:#|\Z)")


class Origin(NamedTuple):
    name: str  # "https://example.com:8443": lower case, ASCII, no credentials and no default port
    host: str

    @property
    def robots_url(self) -> str:
        return self.name + ROBOTS_PATH


def origin_of(url: str) -> Origin | None:
    """None for schemes other than http, https and ftp. Raises ValueError for a bad host or port."""
    start = _SCHEME_AND_AUTHORITY.match(url)
    return _origin(start[0]) if start else None


def is_robots_url(url: str) -> bool:
    return _ROBOTS_URL.match(url) is not None


def web_url(base: str, reference: str) -> str | None:
    """Resolve a URL that a site gave us. None unless it is a well-formed http or https one."""
    with suppress(ValueError):
        refuse_long_host(reference)
        url = urljoin(base, reference)
        if (origin := origin_of(url)) and origin.name.startswith("http"):
            return url
    return None


def canonical_host(host: str) -> str:
    """The name that Scrapy connects to. Python's own idna codec would turn "ß" into "ss", which is another domain."""
    if ":" in host:
        return IPv6Address(host.strip("[]")).compressed
    if len(host) > _MAX_HOST:
        raise ValueError("the host name is too long")
    if host.isascii():
        return host.lower()
    if max(map(len, _DOTS.split(host))) <= _MAX_LABEL:
        encoded = (
            safe_url_string(f"http://{host}/").removeprefix("http://").removesuffix("/")
        )
        if encoded.isascii() and "%" not in encoded:
            return encoded.lower()
    raise ValueError("the host name is not valid")


def with_parents(host: str) -> Iterator[str]:
    """The host, and then each domain that it is a subdomain of."""
    while host:
        yield host
        host = host.partition(".")[2]


def refuse_long_host(url: str) -> None:
    """For a URL that is about to be parsed, which is slow too for a long run of accents."""
    if (
        not url.isascii()
        and (authority := _AUTHORITY.match(url))
        and len(authority[1]) > _MAX_AUTHORITY
    ):
        raise ValueError("the host name is too long")


@lru_cache(maxsize=256)
def _origin(start: str) -> Origin:
    if plain := _PLAIN_ORIGIN.fullmatch(start):
        return Origin(start, plain[1].rstrip("."))
    refuse_long_host(start)
    parts = urlsplit(start)
    if not parts.hostname:
        raise ValueError("the URL has no host")
    # As written, since lower case would turn a final sigma into the one that names another domain.
    written = (
        parts.hostname
        if parts.hostname.isascii()
        else parts.netloc.rpartition("@")[2].partition(":")[0]
    )
    host = canonical_host(written)
    authority = f"[{host}]" if ":" in host else host
    if parts.port not in (None, _DEFAULT_PORTS[parts.scheme]):
        authority += f":{parts.port}"
    return Origin(f"{parts.scheme}://{authority}", host.rstrip("."))
