"""Which robots.txt governs a URL (RFC 9309 2.3).

Each *origin*, which is a scheme, a host and a port, has a file of its own.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from ipaddress import IPv6Address
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit

from w3lib.url import safe_url_string

from .targets import ROBOTS_PATH

# Putting a name into ASCII takes time in the square of its length, so a name that DNS
# cannot hold is refused first.
_MAX_HOST = 255
_MAX_LABEL = 63
# This leaves room for a user name and a password that are not ASCII.
_MAX_AUTHORITY = 1000

_MAX_PORT = 65_535
_DEFAULT_PORTS = {"http": 80, "https": 443, "ftp": 21}

_SCHEME_AND_AUTHORITY = re.compile(r"(?:https?|ftp)://[^/?#]*", re.IGNORECASE)
# A scheme, a host and perhaps a port, each in its canonical spelling.
_PLAIN_ORIGIN = re.compile(
    rf"(https?)://([a-z0-9.-]{{1,{_MAX_HOST}}})(?::([1-9][0-9]{{0,4}}))?"
)
# urllib drops tabs and line breaks from a URL, even between the two slashes.
_AUTHORITY = re.compile(r"[^/?#]*/[\t\r\n]*/([^/?#]*)")
# IDNA takes each of these dots for the end of a label.
_DOTS = re.compile("[.\u3002\uff0e\uff61]")
_ROBOTS_URL = re.compile(rf"(?:[^/]*//[^/?#]*)?{re.escape(ROBOTS_PATH)}(?:#|\Z)")


class Origin(NamedTuple):
    """A site that has one robots.txt.

    ``name`` is like "https://example.com:8443". It is ASCII in lower case, and has no
    credentials and no default port. ``host`` has no final dot.
    """

    name: str
    host: str

    @property
    def robots_url(self) -> str:
        return self.name + ROBOTS_PATH


def origin_of(url: str) -> Origin | None:
    """Return the URL's origin, or None if its scheme is not http, https or ftp.

    Raises ValueError for a bad host or port.
    """
    start = _SCHEME_AND_AUTHORITY.match(url)
    if start is None:
        return None
    return _read_origin(start[0])


@lru_cache(maxsize=256)
def _read_origin(start: str) -> Origin:
    """Nearly every URL starts with its origin's name, and then needs no parsing."""
    plain = _PLAIN_ORIGIN.fullmatch(start)
    if plain:
        scheme, host, port = plain.groups()
        if port is None or _belongs_in_name(int(port), scheme):
            return Origin(start, host.rstrip("."))
    return _parse_origin(start)


def _belongs_in_name(port: int, scheme: str) -> bool:
    return port <= _MAX_PORT and port != _DEFAULT_PORTS[scheme]


def _parse_origin(start: str) -> Origin:
    refuse_long_host(start)
    parts = urlsplit(start)
    written = parts.hostname
    if not written:
        raise ValueError("the URL has no host")
    if not written.isascii():
        # ``hostname`` is in lower case, which turns a capital sigma at the end of a
        # word into the final sigma. That would name another domain.
        host_and_port = parts.netloc.rpartition("@")[2]
        written = host_and_port.partition(":")[0]

    host = canonical_host(written)
    authority = f"[{host}]" if ":" in host else host
    if parts.port not in (None, _DEFAULT_PORTS[parts.scheme]):
        authority += f":{parts.port}"
    return Origin(f"{parts.scheme}://{authority}", host.rstrip("."))


def is_robots_url(url: str) -> bool:
    return ROBOTS_PATH in url and _ROBOTS_URL.match(url) is not None


def web_url(base: str, reference: str) -> str | None:
    """Resolve a URL that a site gave, if it is a well-formed http or https one."""
    try:
        refuse_long_host(reference)
        url = urljoin(base, reference)
        origin = origin_of(url)
    except ValueError:
        return None
    if origin and origin.name.startswith("http"):
        return url
    return None


def canonical_host(host: str) -> str:
    """Return the name that Scrapy connects to. Raises ValueError if there is none."""
    if ":" in host:
        return IPv6Address(host.strip("[]")).compressed
    if len(host) > _MAX_HOST:
        raise ValueError("the host name is too long")
    if host.isascii():
        return host.lower()
    longest_label = max(map(len, _DOTS.split(host)))
    if longest_label <= _MAX_LABEL:
        # Python's own idna codec would turn "ß" into "ss", which is another domain.
        url = safe_url_string(f"http://{host}/")
        encoded = url.removeprefix("http://").removesuffix("/")
        if encoded.isascii() and "%" not in encoded:
            return encoded.lower()
    raise ValueError("the host name is not valid")


def with_parents(host: str) -> Iterator[str]:
    """Yield the host, and then each domain that it is a subdomain of."""
    while host:
        yield host
        host = host.partition(".")[2]


def refuse_long_host(url: str) -> None:
    """Raise ValueError for a URL whose authority would be slow to parse.

    urllib normalises an authority that is not ASCII, which takes long for a long run of
    accents. So call this before parsing a URL that a site gave.
    """
    if url.isascii():
        return
    authority = _AUTHORITY.match(url)
    if authority and len(authority[1]) > _MAX_AUTHORITY:
        raise ValueError("the host name is too long")
