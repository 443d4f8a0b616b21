"""The table of settings: what each accepts, and the function that reads it."""

from collections.abc import Callable
from dataclasses import fields
from difflib import get_close_matches
from functools import partial
from typing import Any, NamedTuple

from scrapy.settings import BaseSettings

from ..protocol.access import MAX_LIFETIME
from ..protocol.dialect import LEAST_BYTES, NAMED, Dialect
from ..reporting.errors import SetupError
from ..reporting.files import FORMATS
from . import values
from .own_rules import read_own_rules

PREFIX = "ROBOTS_RFC_"


class _Reader(NamedTuple):
    # This text completes the message "NAME is VALUE, but it accepts ...".
    accepts: str
    # This function returns the value for Config, or raises if the value is bad.
    read: Callable[[Any], Any]


def read_setting(settings: BaseSettings, name: str) -> Any:
    """Return the checked value, or raise SetupError with a message for the user."""
    value = settings[name]
    reader = _READERS.get(name)
    if reader is None:
        raise SetupError(_no_such_setting(name, value))
    try:
        return reader.read(value)
    except values.BadPart as error:
        raise SetupError(f"{name}{error}") from None
    except (ValueError, TypeError, OverflowError, RuntimeError):
        message = f"{name} is {values.shown(value)}, but it accepts {reader.accepts}."
        raise SetupError(message) from None


def is_meant_for_us(name: str) -> bool:
    """Whether the name has our prefix, or is one of ours with the prefix misspelt."""
    name = name.upper()
    if PREFIX in name:
        # A name such as OLD_ROBOTS_RFC_STORE is the project's own.
        return name.startswith(PREFIX)
    if not name.endswith(_ENDINGS):
        return False
    prefixes = [name.removesuffix(end) for end in _ENDINGS if name.endswith(end)]
    return bool(get_close_matches(PREFIX, prefixes, cutoff=0.85))


def _no_such_setting(name: str, value: object) -> str:
    message = f"{name} is {values.shown(value)}, but there is no such setting."
    similar = get_close_matches(name.upper(), _OURS, n=1, cutoff=0.85)
    if similar:
        return f"{message} Did you mean {similar[0]}?"
    return f"{message} After {PREFIX} comes one of: {', '.join(_ENDINGS)}."


def _whole_number(least: int) -> _Reader:
    read = partial(values.whole_number, least=least)
    return _Reader(f"a whole number of at least {least}", read)


def _one_of(*choices: str) -> _Reader:
    read = partial(values.choice, choices=choices)
    return _Reader(" or ".join(map(repr, choices)), read)


def _set_of(accepts: str, read_item: Callable[[Any], object]) -> _Reader:
    read = partial(values.set_of, read_item=read_item)
    return _Reader(f"a list of {accepts}", read)


_FLAG = _Reader("True or False", values.flag)
_OPTIONAL_SECONDS = _Reader(
    "a number of seconds of at least 0", values.optional_seconds
)
_DIALECT_NAMES = ", ".join(map(repr, NAMED))
_DIALECT_OPTIONS = ", ".join(field.name for field in fields(Dialect))

_READERS = {
    "ROBOTSTXT_OBEY": _FLAG,
    "ROBOTSTXT_USER_AGENT": _Reader(
        "a name, a User-Agent header, or a list of them", values.agent
    ),
    "ROBOTS_RFC_DIALECT": _Reader(
        f"{_DIALECT_NAMES}, a Dialect, or a dict of its options ({_DIALECT_OPTIONS})",
        values.dialect,
    ),
    "ROBOTS_RFC_CACHE_TTL": _Reader(
        f"a number of seconds above 0 and at most {MAX_LIFETIME}", values.lifetime
    ),
    "ROBOTS_RFC_CACHE_SIZE": _whole_number(1),
    "ROBOTS_RFC_MAX_BYTES": _whole_number(LEAST_BYTES),
    "ROBOTS_RFC_TIMEOUT": _Reader("a number of seconds above 0", values.timeout),
    "ROBOTS_RFC_DENY_STATUSES": _set_of(
        "status codes from 400 to 499, other than 429", values.status
    ),
    "ROBOTS_RFC_HOLD_TIMEOUT": _OPTIONAL_SECONDS,
    "ROBOTS_RFC_UNREACHABLE": _one_of("wait", "defer", "deny", "allow"),
    "ROBOTS_RFC_RETRY_AFTER": _FLAG,
    "ROBOTS_RFC_MAX_HELD": _whole_number(0),
    "ROBOTS_RFC_CRAWL_DELAY": _FLAG,
    "ROBOTS_RFC_MAX_CRAWL_DELAY": _OPTIONAL_SECONDS,
    "ROBOTS_RFC_LONG_DELAY": _one_of("clamp", "skip"),
    "ROBOTS_RFC_DRY_RUN": _FLAG,
    "ROBOTS_RFC_EXEMPT_HOSTS": _set_of(values.HOST_NAMES, values.host),
    "ROBOTS_RFC_PURPOSES": _set_of(
        "purposes, such as 'ai-train', 'ai-input' or 'search'", values.purpose
    ),
    "ROBOTS_RFC_TRAINING_AGENTS": _Reader(
        "a list of crawlers' names, such as 'GPTBot'", values.crawler_names
    ),
    "ROBOTS_RFC_NOFOLLOW": _FLAG,
    "ROBOTS_RFC_REPORT": _Reader(
        f"a path or a list of paths that end in {', '.join(FORMATS)}", values.reports
    ),
    "ROBOTS_RFC_STATS_LIMIT": _whole_number(0),
    "ROBOTS_RFC_STORE": _Reader(
        "sqlite:///relative/path, sqlite:////absolute/path, "
        "redis://host:port/db or rediss://host:port/db",
        values.store,
    ),
    "ROBOTS_RFC_FETCH_META": _set_of("meta keys", values.meta_key),
    "ROBOTS_RFC_BROWSER": _one_of("pages", "all", "off"),
    "ROBOTS_RFC_OWN_RULES": _Reader(
        "a dict from host names or '*' to lines of robots.txt, or a Path",
        read_own_rules,
    ),
    "ROBOTS_RFC_ARCHIVE": _Reader(
        "the path of an SQLite file, not a URL", values.archive
    ),
}
_OURS = [name for name in _READERS if name.startswith(PREFIX)]
_ENDINGS = tuple(name.removeprefix(PREFIX) for name in _OURS)
