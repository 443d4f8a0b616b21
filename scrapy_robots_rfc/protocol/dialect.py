"""Every way in which a reading of robots.txt may depart from the default, as data."""

from dataclasses import asdict, dataclass, fields, replace
from functools import lru_cache

LEAST_BYTES = 512_000  # RFC 9309 2.5: the size limit must be at least 500 KiB. Many crawlers stop there.


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """Options for matching another crawler. Each one, changed from its default, departs from RFC 9309."""

    agent_globs: bool = False
    index_html: bool = False
    max_line_bytes: int | None = None
    normalize_percent: bool = True
    count_wildcards: bool = True
    match_query: bool = True

    def __post_init__(self) -> None:
        for name, value in (
            (field.name, getattr(self, field.name)) for field in fields(Dialect)
        ):
            if name != "max_line_bytes":
                if not isinstance(value, bool):
                    raise ValueError(f"{name} must be True or False, not {value!r}")
            elif value is not None and (type(value) is not int or value < 1):
                raise ValueError(
                    f"{name} must be None or a whole number above 0, not {value!r}"
                )


@dataclass(frozen=True, kw_only=True)
class Profile(Dialect):
    """All that decides how one file is read: a dialect, the habits that only a named one can have, and its charset."""

    max_bytes: int = 4_000_000  # unless the user gives a limit
    keys_by_prefix: bool = False  # "Disallowed:" is a Disallow line, and the first colon always ends the key
    plain_tokens: bool = (
        False  # a token is letters, "_" and "-", and our own name is taken as given
    )
    repair_encoding: bool = (
        True  # gzip, other encodings than UTF-8, and invisible characters
    )
    any_index_suffix: bool = (
        False  # index_html also takes "/index.htm" with anything after it
    )
    loose_urls: bool = (
        False  # ";" ends a host, and whatever has no leading slash starts with a host
    )
    robots_txt_allowed: bool = True
    charset: str | None = None  # as ``encoding.charset_of`` gives it


NAMED = {
    "rfc9309": Profile(),
    "google": Profile(
        index_html=True,
        max_bytes=LEAST_BYTES,
        max_line_bytes=16_663,  # a buffer of 16,664 bytes, less its terminator
        normalize_percent=False,
        keys_by_prefix=True,
        plain_tokens=True,
        repair_encoding=False,
        any_index_suffix=True,
        loose_urls=True,
        robots_txt_allowed=False,
    ),
}


def profile_of(dialect: str | Dialect, charset: str | None = None) -> Profile:
    if charset:
        return _with_charset(profile_of(dialect), charset)
    if isinstance(dialect, str) and dialect in NAMED:
        return NAMED[dialect]
    if isinstance(dialect, Dialect):
        return _widen(dialect)
    raise ValueError(
        f"dialect must be {', '.join(map(repr, NAMED))} or a Dialect, not {dialect!r}"
    )


@lru_cache(maxsize=64)
def _widen(dialect: Dialect) -> Profile:
    return Profile(**asdict(dialect))


@lru_cache(maxsize=64)
def _with_charset(profile: Profile, charset: str) -> Profile:
    return replace(profile, charset=charset)
