"""Every setting, read and checked in one place.

A bad one raises ValueError. NotConfigured would let the crawl run with no robots.txt check at all.
"""

import json
import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from pathlib import Path, PurePath
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings, default_settings
from w3lib.url import file_uri_to_path

from .protocol.access import MAX_LIFETIME
from .protocol.agents import join_names
from .protocol.dialect import LEAST_BYTES, NAMED, Dialect, profile_of
from .protocol.encoding import text_of, utf8
from .protocol.lint.own import first_problem
from .protocol.origins import canonical_host, with_parents
from .protocol.own_rules import EVERY_HOST, NO_OWN_RULES, Entry, OwnRules, own_source
from .protocol.usage import PURPOSE, purpose_name
from .reporting.files import FORMATS
from .reporting.secrets import masked
from .reporting.text import loggable, without_credentials

PREFIX = "ROBOTS_RFC_"
MAX_OWN_BYTES = LEAST_BYTES  # of one host's own rules
LONGEST_DELAY = 300.0  # seconds, unless ROBOTS_RFC_MAX_CRAWL_DELAY is set
NEAR_MISS = (
    "ROBOTS_RFC_PURPOSES has %r, which sites are not known to use, so it may block "
    "nothing. Did you mean %r?"
)
SQLITE_URL = "sqlite:///"


@dataclass(frozen=True)
class Location:
    url: str = field(repr=False)

    def __post_init__(self) -> None:
        if self.url.startswith(SQLITE_URL):
            if not re.fullmatch(
                r"[^?\0]*[^?\0/]", self.url[len(SQLITE_URL) :]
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
        return self.url if self.url.startswith(SQLITE_URL) else redact(self.url)


def redact(url: str) -> str:
    """Leave out all that could be a password, even in a malformed URL."""
    scheme, separator, rest = url.partition("://") if "://" in url else ("", "", url)
    if "@" in rest.partition("?")[2] and "password=" in rest:
        return f"{scheme}{separator}..."
    return scheme + separator + rest.rpartition("@")[2].partition("?")[0]


@dataclass(frozen=True)
class Config:
    """The settings of one crawl, checked and frozen."""

    obey: bool = True
    user_agent: str | None = None
    dialect: Dialect = NAMED["rfc9309"]
    cache_ttl: float = MAX_LIFETIME
    cache_size: int = 10_000
    max_bytes: int = NAMED["rfc9309"].max_bytes
    timeout: float = default_settings.DOWNLOAD_TIMEOUT
    deny_statuses: frozenset[int] = frozenset()
    hold_timeout: float | None = None
    unreachable: str = "wait"
    retry_after: bool = True
    max_held: int = 10_000
    crawl_delay: bool = True
    max_crawl_delay: float | None = None
    long_delay: str = "clamp"
    dry_run: bool = False
    exempt_hosts: frozenset[str] = frozenset()
    purposes: frozenset[str] = frozenset()
    nofollow: bool = False
    report: tuple[Path, ...] = ()
    stats_limit: int = 100
    store: Location | None = None
    fetch_meta: frozenset[str] = frozenset()
    browser: str = "all"
    own_rules: OwnRules = NO_OWN_RULES
    archive: Path | None = None

    @property
    def paces(self) -> bool:
        return (
            self.crawl_delay or self.own_rules.longest_delay > 0
        ) and not self.dry_run

    @property
    def keeps_requests(self) -> bool:
        """Whether a site in an outage keeps its requests for as long as the crawl has other work."""
        return self.unreachable in ("wait", "defer") and not self.dry_run

    @property
    def backs_off(self) -> bool:
        return self.retry_after and self.max_crawl_delay != 0 and not self.dry_run

    @property
    def longest_delay(self) -> float:
        return LONGEST_DELAY if self.max_crawl_delay is None else self.max_crawl_delay

    def skips(self, delay: float) -> bool:
        """Whether a site that asks for this delay is left out. Only a limit of the user's own cuts a delay short."""
        clamps = self.max_crawl_delay is not None and self.long_delay == "clamp"
        return self.crawl_delay and delay > self.longest_delay and not clamps

    def exempts(self, host: str) -> bool:
        """Whether the host's robots.txt and its pages have no say. Own rules still have."""
        return bool(self.exempt_hosts) and not self.exempt_hosts.isdisjoint(
            with_parents(host)
        )


class _BadPart(ValueError):
    """Says what is wrong with one part of a value that may be too long to show."""


class _Reader(NamedTuple):
    accepts: str
    read: Callable[[Any], Any]  # raises ValueError or TypeError


def read_config(settings: BaseSettings) -> Config:
    names = [
        name
        for name in settings
        if isinstance(name, str) and name.upper().startswith(PREFIX)
    ]
    values = {
        name.removeprefix(PREFIX).lower(): _read(name, settings[name]) for name in names
    }
    # Scrapy's own default is False, but listing the middleware is the wish to have it.
    if (settings.getpriority("ROBOTSTXT_OBEY") or 0) > SETTINGS_PRIORITIES["default"]:
        values["obey"] = _read("ROBOTSTXT_OBEY", settings["ROBOTSTXT_OBEY"])
    values.setdefault(
        "max_bytes", profile_of(values.get("dialect", Config.dialect)).max_bytes
    )
    if page_timeout := settings.getfloat("DOWNLOAD_TIMEOUT"):
        values.setdefault("timeout", page_timeout)
    return Config(
        user_agent=_read("ROBOTSTXT_USER_AGENT", settings["ROBOTSTXT_USER_AGENT"]),
        **values,
    )


def _read(name: str, value: object) -> Any:
    if name not in _READERS:
        ours = [known for known in _READERS if known.startswith(PREFIX)]
        hint = "".join(
            f" Did you mean {close}?"
            for close in get_close_matches(name.upper(), ours, 1, 0.85)
        )
        raise ValueError(
            f"{name} is {_shown(value)}, but there is no such setting.{hint} Accepted names: {', '.join(ours)}."
        )
    try:
        return _READERS[name].read(value)
    except _BadPart as error:
        raise ValueError(f"{name}{error}") from None
    except (ValueError, TypeError, OverflowError, RuntimeError):
        raise ValueError(
            f"{name} is {_shown(value)}, but it accepts {_READERS[name].accepts}."
        ) from None


def _shown(value: object) -> str:
    if isinstance(value, str) and ("@" in value or "password" in value):
        return repr(redact(value))
    return masked(
        without_credentials(repr(dict(value) if isinstance(value, Mapping) else value))
    )


def _require(condition: object) -> None:
    if not condition:
        raise ValueError


def _flag(value: object) -> bool:
    text = str(value).lower()
    _require(text in ("true", "1", "false", "0"))
    return text in ("true", "1")


def _number(value: Any) -> float:
    _require(not isinstance(value, bool) and math.isfinite(float(value)))
    return float(value)


def _seconds(accepts: str, fits: Callable[[float], bool]) -> _Reader:
    def read(value: object) -> float:
        _require(fits(_number(value)))
        return _number(value)

    return _Reader(f"a number of seconds {accepts}", read)


def _optional(reader: _Reader) -> _Reader:
    return _Reader(
        reader.accepts,
        lambda value: None if value in (None, "") else reader.read(value),
    )


def _whole(least: int) -> _Reader:
    def read(value: object) -> int:
        _require(_number(value).is_integer() and _number(value) >= least)
        return int(_number(value))

    return _Reader(f"a whole number of at least {least}", read)


def _one_of(*choices: str) -> _Reader:
    return _Reader(
        " or ".join(map(repr, choices)), lambda value: choices[choices.index(value)]
    )


def _items(value: object) -> list[Any]:
    """A list, which on the command line is written with commas or as JSON."""
    if isinstance(value, str):
        if value.lstrip().startswith('["') or re.fullmatch(r"\[[0-9, ]*\]", value):
            return list(json.loads(value))
        return [part.strip() for part in value.split(",") if part.strip()]
    _require(not isinstance(value, Mapping | bytes))
    return (
        [] if value is None else list(value) if isinstance(value, Iterable) else [value]
    )


def _set_of(accepts: str, read_item: Callable[[Any], object]) -> _Reader:
    return _Reader(
        f"a list of {accepts}", lambda value: frozenset(map(read_item, _items(value)))
    )


def _status(value: object) -> int:
    _require(_number(value) in range(400, 500) and _number(value) != 429)
    return int(_number(value))


def _host(value: object) -> str:
    _require(isinstance(value, str))
    host = canonical_host(str(value).strip().strip("."))
    _require(re.fullmatch(r"[a-z0-9_:.-]+", host))
    return host


def _purpose(value: object) -> str:
    _require(isinstance(value, str) and PURPOSE.fullmatch(value.lower()))
    return purpose_name(str(value).lower())


def _dialect(value: Any) -> Dialect:
    if isinstance(value, str) and value.lstrip().startswith("{"):
        value = json.loads(value)
    return profile_of(Dialect(**value) if isinstance(value, Mapping) else value)


def _reports(value: object) -> tuple[Path, ...]:
    if isinstance(value, str) and not re.search(r"\.\w+\s*,|^\[|^$", value):
        value = [value]  # a comma that follows no extension is part of the path
    paths = [_report_path(item) for item in _items(value)]
    _require(all(path.suffix.lower() in FORMATS for path in paths))
    return tuple({path.resolve(): path for path in paths}.values())


def _report_path(item: Any) -> Path:
    if isinstance(item, str) and item.startswith("file://"):
        return Path(file_uri_to_path(item.replace("%(", "%25(")))
    if re.match(r"[A-Za-z][A-Za-z0-9+.-]+:[/\\]|stdout:", str(item)):
        raise _BadPart(
            f" names {_shown(str(item))}, but reports are written only to local files. "
            "Give a path, and upload the file when the crawl has closed."
        )
    return Path(item).expanduser()


def _text(value: object) -> str | None:
    _require(value is None or isinstance(value, str | bytes))
    return value.decode() if isinstance(value, bytes) else str(value or "") or None


def _agent(value: object) -> str | None:
    if isinstance(value, list | tuple) or (
        isinstance(value, str) and value.lstrip().startswith('["')
    ):
        return join_names(_text(name) or "" for name in _items(value)) or None
    return _text(value)


def _meta_key(value: object) -> str:
    _require(isinstance(value, str) and value)
    return str(value)


def _own_rules(value: Any) -> OwnRules:
    if isinstance(value, str) and value.lstrip().startswith("{"):
        try:
            value = json.loads(
                value, object_pairs_hook=tuple
            )  # a dict would drop all but one of a host's entries
        except ValueError as error:
            raise _BadPart(f" is not valid JSON: {error}.") from None
    else:
        _require(not value or isinstance(value, Mapping))
        value = value.items() if value else ()
    return OwnRules.of(
        (_own_host(host), _own_entry(f"[{_shown(host)}]", lines))
        for host, lines in value
    )


def _own_host(host: object) -> str:
    try:
        return EVERY_HOST if host == EVERY_HOST else _host(host)
    except ValueError:
        raise _BadPart(
            f" has the key {_shown(host)}, but it accepts {EVERY_HOST!r} and {_HOSTS}."
        ) from None


def _own_entry(where: str, lines: object) -> Entry:
    if isinstance(lines, PurePath):
        where += f", the file {loggable(str(lines))}"
        try:
            with Path(lines).expanduser().open("rb") as file:
                body = file.read(MAX_OWN_BYTES + 1)
        except OSError as error:
            raise _BadPart(f"{where}, cannot be read: {error.strerror}.") from None
        if not body:
            raise _BadPart(
                f"{where}, is empty. If it is meant to be, put a comment in it."
            )
    elif isinstance(lines, str) or (
        isinstance(lines, list | tuple) and all(isinstance(line, str) for line in lines)
    ):
        body = utf8(lines if isinstance(lines, str) else "\n".join(lines))
    else:
        raise _BadPart(
            f"{where} is {_shown(lines)}, but it accepts lines of robots.txt, or a pathlib.Path to them."
        )
    if len(body) > MAX_OWN_BYTES:
        raise _BadPart(f"{where} is longer than the limit of {MAX_OWN_BYTES:,} bytes.")
    if problem := first_problem(source := own_source(body)):
        number, message = problem
        line = loggable(text_of(source.text.split("\n")[number - 1]).strip())
        raise _BadPart(
            f'{where}, line {number}, would not do what it says: "{line}". {loggable(message)}'
        )
    return Entry(source)


def _archive(value: object) -> Path | None:
    _require(value is None or isinstance(value, str | PurePath))
    _require(not re.search(r"://|^:memory:$|\0", str(value)))
    return Path(str(value)).expanduser() if value else None


_HOSTS = "host names, without scheme, port, path or wildcard"
_FLAG = _Reader("True or False", _flag)
_DIALECTS = f"{', '.join(map(repr, NAMED))}, a Dialect, or a dict of its options"
_READERS = {
    "ROBOTSTXT_OBEY": _FLAG,
    "ROBOTSTXT_USER_AGENT": _Reader(
        "a name, a User-Agent header, or a list of them", _agent
    ),
    "ROBOTS_RFC_DIALECT": _Reader(
        f"{_DIALECTS} ({', '.join(field.name for field in fields(Dialect))})", _dialect
    ),
    "ROBOTS_RFC_CACHE_TTL": _seconds(
        f"above 0 and at most {MAX_LIFETIME}", lambda ttl: 0 < ttl <= MAX_LIFETIME
    ),
    "ROBOTS_RFC_CACHE_SIZE": _whole(1),
    "ROBOTS_RFC_MAX_BYTES": _whole(LEAST_BYTES),
    "ROBOTS_RFC_TIMEOUT": _seconds("above 0", lambda seconds: seconds > 0),
    "ROBOTS_RFC_DENY_STATUSES": _set_of(
        "status codes from 400 to 499, other than 429", _status
    ),
    "ROBOTS_RFC_HOLD_TIMEOUT": _optional(
        _seconds("of at least 0", lambda seconds: seconds >= 0)
    ),
    "ROBOTS_RFC_UNREACHABLE": _one_of("wait", "defer", "deny", "allow"),
    "ROBOTS_RFC_RETRY_AFTER": _FLAG,
    "ROBOTS_RFC_MAX_HELD": _whole(0),
    "ROBOTS_RFC_CRAWL_DELAY": _FLAG,
    "ROBOTS_RFC_MAX_CRAWL_DELAY": _optional(
        _seconds("of at least 0", lambda seconds: seconds >= 0)
    ),
    "ROBOTS_RFC_LONG_DELAY": _one_of("clamp", "skip"),
    "ROBOTS_RFC_DRY_RUN": _FLAG,
    "ROBOTS_RFC_EXEMPT_HOSTS": _set_of(_HOSTS, _host),
    "ROBOTS_RFC_PURPOSES": _set_of(
        "purposes, such as 'ai-train', 'ai-input' or 'search'", _purpose
    ),
    "ROBOTS_RFC_NOFOLLOW": _FLAG,
    "ROBOTS_RFC_REPORT": _Reader(
        f"a path or a list of paths that end in {', '.join(FORMATS)}", _reports
    ),
    "ROBOTS_RFC_STATS_LIMIT": _whole(0),
    "ROBOTS_RFC_STORE": _Reader(
        "sqlite:///relative/path, sqlite:////absolute/path, redis://host:port/db or rediss://host:port/db",
        lambda value: Location(url) if (url := _text(value)) else None,
    ),
    "ROBOTS_RFC_FETCH_META": _set_of("meta keys", _meta_key),
    "ROBOTS_RFC_BROWSER": _one_of("pages", "all", "off"),
    "ROBOTS_RFC_OWN_RULES": _Reader(
        "a dict from host names or '*' to lines of robots.txt, or a Path", _own_rules
    ),
    "ROBOTS_RFC_ARCHIVE": _Reader("the path of an SQLite file, not a URL", _archive),
}
