"""Every way in which a reading of robots.txt may depart from the default, as data."""

from dataclasses import asdict, dataclass, fields, replace
from functools import lru_cache

# RFC 9309 2.5: a size limit must be at least 500 KiB. Many crawlers stop there.
LEAST_BYTES = 512_000


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """Options for reading a file as another crawler does.

    Each option departs from RFC 9309 when it is changed from its default.
    """

    # A User-agent value is a shell pattern, or any part of the crawler's name.
    agent_globs: bool = False
    # An Allow rule for a directory's index.html allows the directory's own URL too.
    index_html: bool = False
    # A longer line is cut at this length.
    max_line_bytes: int | None = None
    # URLs and rules are brought to one spelling of their escapes.
    normalize_percent: bool = True
    # "*" and "$" count towards the length of a rule.
    count_wildcards: bool = True
    # Rules are matched against the query as well as the path.
    match_query: bool = True

    def __post_init__(self) -> None:
        for field in fields(Dialect):
            name = field.name
            value = getattr(self, name)
            if name == "max_line_bytes":
                if value is not None and (type(value) is not int or value < 1):
                    raise ValueError(
                        f"{name} must be None or a whole number above 0, not {value!r}"
                    )
            elif not isinstance(value, bool):
                raise ValueError(f"{name} must be True or False, not {value!r}")


@dataclass(frozen=True, kw_only=True)
class Profile(Dialect):
    """All that decides how one file is read.

    To the public options it adds those that only a named dialect can set, and the
    file's charset.
    """

    # This much of a file is read, unless the user gives a limit.
    max_bytes: int = 4_000_000
    # "Disallowed:" is a Disallow line, and the first colon always ends the key.
    keys_by_prefix: bool = False
    # A name in the file has only letters, "_" and "-". The crawler's is taken as given.
    plain_tokens: bool = False
    # gzip, other encodings than UTF-8, and invisible characters are understood.
    repair_encoding: bool = True
    # ``index_html`` also takes "/index.htm" with anything after it.
    any_index_suffix: bool = False
    # ";" ends a host, and a URL without a leading slash starts with a host.
    loose_urls: bool = False
    # No rule can forbid /robots.txt itself.
    robots_txt_allowed: bool = True
    # The codec that ``encoding.charset_of`` gives for the file.
    charset: str | None = None


NAMED = {
    "rfc9309": Profile(),
    "google": Profile(
        index_html=True,
        max_bytes=LEAST_BYTES,
        # Google's parser has a buffer of 16,664 bytes, with one for the terminator.
        max_line_bytes=16_663,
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
    """Return the profile for a dialect or its name. Raises ValueError for others."""
    if charset:
        return _with_charset(profile_of(dialect), charset)
    if isinstance(dialect, str) and dialect in NAMED:
        return NAMED[dialect]
    if isinstance(dialect, Dialect):
        return _as_profile(dialect)
    names = ", ".join(map(repr, NAMED))
    raise ValueError(f"dialect must be {names} or a Dialect, not {dialect!r}")


@lru_cache(maxsize=64)
def _as_profile(dialect: Dialect) -> Profile:
    return Profile(**asdict(dialect))


@lru_cache(maxsize=64)
def _with_charset(profile: Profile, charset: str) -> Profile:
    return replace(profile, charset=charset)
