"""From the URL in ROBOTS_RFC_STORE to a store."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from .records import Store
from .sqlite import SqliteStore

_SQLITE = "sqlite:///"


@dataclass(frozen=True)
class Location:
    url: str = field(repr=False)

    def __post_init__(self) -> None:
        if self.url.startswith(_SQLITE):
            if not re.fullmatch(
                r"[^?\0]*[^?\0/]", self.url[len(_SQLITE) :]
            ) or self.url.endswith(":memory:"):
                raise ValueError
            return
        try:
            parts = urlsplit(self.url)
            valid = (
                parts.scheme in ("redis", "rediss")
                and parts.hostname
                and parts.port != 0
            )
        except ValueError:
            raise ValueError from None  # its message could quote part of a password
        if not valid or parts.fragment or not re.fullmatch(r"/?[0-9]*", parts.path):
            raise ValueError

    def __str__(self) -> str:
        return self.url if self.url.startswith(_SQLITE) else redact(self.url)

    def store(self) -> Store:
        """This touches neither the disk nor the network."""
        if self.url.startswith(_SQLITE):
            return SqliteStore(Path(unquote(self.url[len(_SQLITE) :])).expanduser())
        try:
            from .redis import RedisStore
        except ImportError as error:
            raise ValueError(
                f"ROBOTS_RFC_STORE is {str(self)!r}, which needs the redis package. "
                "Install scrapy-robots-rfc with its extra: scrapy-robots-rfc[redis]."
            ) from error
        try:
            return RedisStore(self.url)
        except Exception:
            raise ValueError(
                f"ROBOTS_RFC_STORE is {str(self)!r} with options that are not valid. "
                "It accepts those of redis.Redis.from_url."
            ) from None


def redact(url: str) -> str:
    """Leave out all that could be a password, even in a malformed URL."""
    scheme, separator, rest = url.partition("://") if "://" in url else ("", "", url)
    if "@" in rest.partition("?")[2] and "password=" in rest:
        return f"{scheme}{separator}..."
    return scheme + separator + rest.rpartition("@")[2].partition("?")[0]
