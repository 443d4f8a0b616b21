"""Which robots.txt governs a URL (RFC 9309 2.3)."""

import re
from contextlib import suppress
from functools import lru_cache
from ipaddress import IPv6Address
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit

from .targets import ROBOTS_PATH

_DEFAULT_PORTS = {"http": 80, "https": 443}
_SCHEME_AND_AUTHORITY = re.compile(r"https?://[^/?#]*", re.IGNORECASE)
_ROBOTS_URL = re.compile(rf"(?:[^/]*//[^/?#]*)?{re.escape(ROBOTS_PATH)}(?:#|\Z)")


class Origin(NamedTuple):
    name: str  # "https://example.com:8443": lower case, ASCII, no credentials and no default port
    host: str

    @property
    def robots_url(self) -> str:
        return self.name + ROBOTS_PATH


def origin_of(url: str) -> Origin | None:
    """None for schemes other than http and https. Raises ValueError for a bad host or port."""
    start = _SCHEME_AND_AUTHORITY.match(url)
    return _origin(start[0]) if start else None


def is_robots_url(url: str) -> bool:
    return _ROBOTS_URL.match(url) is not None


def web_url(base: str, reference: str) -> str | None:
    """Resolve a URL that a site gave us. None unless it is a well-formed http or https one."""
    with suppress(ValueError):
        url = urljoin(base, reference)
        if origin_of(url):
            return url
    return None


def canonical_host(host: str) -> str:
    if ":" in host:
        return IPv6Address(host.strip("[]")).compressed
    return (host if host.isascii() else host.encode("idna").decode()).lower()


@lru_cache(maxsize=256)
def _origin(start: str) -> Origin:
    parts = urlsplit(start)
    if not parts.hostname:
        raise ValueError("the URL has no host")
    host = canonical_host(parts.hostname)
    authority = f"[{host}]" if ":" in host else host
    if parts.port not in (None, _DEFAULT_PORTS[parts.scheme]):
        authority += f":{parts.port}"
    return Origin(f"{parts.scheme}://{authority}", host.rstrip("."))
