"""The URL in ROBOTS_RFC_STORE. It may hold a password, so it is never shown whole."""

import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

SQLITE_URL = "sqlite:///"


@dataclass(frozen=True)
class Location:
    """The URL of an SQLite file or a Redis database. Any other raises ValueError."""

    url: str = field(repr=False)

    def __post_init__(self) -> None:
        if self.url.startswith(SQLITE_URL):
            is_valid = _names_a_file(self.url.removeprefix(SQLITE_URL))
        else:
            is_valid = _is_redis_url(self.url)
        if not is_valid:
            raise ValueError

    def __str__(self) -> str:
        if self.url.startswith(SQLITE_URL):
            return self.url
        return redact(self.url)


def redact(url: str) -> str:
    """Leave out all that could be a password, even in a malformed URL."""
    prefix = ""
    if "://" in url:
        scheme, _, url = url.partition("://")
        prefix = f"{scheme}://"

    # An "@" after the "?" may end a password, or be part of one in the query.
    query = url.partition("?")[2]
    if "@" in query and "password=" in url:
        return f"{prefix}..."

    after_credentials = url.rpartition("@")[2]
    return prefix + after_credentials.partition("?")[0]


def _names_a_file(path: str) -> bool:
    """Whether the path has no query, and is neither a folder nor SQLite's memory."""
    if path.endswith(":memory:"):
        return False
    return bool(re.fullmatch(r"[^?\0]*[^?\0/]", path))


def _is_redis_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        # The error is not passed on, since its message could quote part of a password.
        return False
    if parts.scheme not in ("redis", "rediss"):
        return False
    if not parts.hostname or port == 0 or parts.fragment:
        return False
    # The path is the number of a database.
    return bool(re.fullmatch(r"/?[0-9]*", parts.path))
