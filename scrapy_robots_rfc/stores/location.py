"""Builds the store that the URL in ROBOTS_RFC_STORE names."""

from pathlib import Path
from urllib.parse import unquote

from ..reporting.errors import SetupError
from ..settings import SQLITE_URL, Location
from .records import Store
from .sqlite import SqliteStore


def store_at(location: Location) -> Store:
    """This touches neither the disk nor the network."""
    if location.url.startswith(SQLITE_URL):
        path = unquote(location.url.removeprefix(SQLITE_URL))
        return SqliteStore(Path(path).expanduser())
    try:
        from .redis import RedisStore
    except ImportError as error:
        raise SetupError(
            f"ROBOTS_RFC_STORE is {str(location)!r}, which needs the redis package. "
            "Run: pip install redis, or install scrapy-robots-rfc[redis]."
        ) from error
    try:
        return RedisStore(location.url)
    except Exception:
        # The error from redis is left out, because it could quote the password.
        raise SetupError(
            f"ROBOTS_RFC_STORE is {str(location)!r} with options that are not valid. "
            "It accepts those of redis.Redis.from_url."
        ) from None
