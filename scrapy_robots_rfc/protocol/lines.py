"""From octets to the lines that mean something."""

import re
from array import array
from collections.abc import Container, Iterator
from itertools import accumulate

from .compression import is_gzip, salvaged
from .dialect import Profile
from .encoding import BLANK, LOOKAHEAD, text_of, to_octets, trimmed

AGENT = "user-agent"
ALLOW = "allow"
DISALLOW = "disallow"
SITEMAP = "sitemap"
CRAWL_DELAY = "crawl-delay"
REQUEST_RATE = "request-rate"
CONTENT_SIGNAL = "content-signal"
CONTENT_USAGE = "content-usage"

KINDS = (
    AGENT,
    ALLOW,
    DISALLOW,
    SITEMAP,
    CRAWL_DELAY,
    REQUEST_RATE,
    CONTENT_SIGNAL,
    CONTENT_USAGE,
)
# RFC 9309 2.2.4: crawlers may accept common misspellings.
KEYS = {
    **{kind: kind for kind in KINDS},
    **dict.fromkeys(["useragent", "user agent"], AGENT),
    **dict.fromkeys(
        ["dissallow", "dissalow", "disalow", "diasllow", "disallaw"], DISALLOW
    ),
    "site-map": SITEMAP,
    "crawl delay": CRAWL_DELAY,
}
SPACE = " \t\v\f"

Line = tuple[int, str, str]  # number, kind, value

_USUAL_KEYS = {
    key: kind for kind in KINDS for key in (kind, kind.capitalize(), kind.title())
}
_KEY_PREFIX = re.compile("|".join(KEYS))
_ODD_CONTROLS = "\0\x1c\x1d\x1e\x1f"  # NUL ends a line's content, and str.strip takes the others for spaces
_INITIALS = frozenset(
    [
        *(key[0] for key in KEYS),
        *(key[0].upper() for key in KEYS),
        *map(chr, range(128, 256)),
    ]
)
_starts_with_key = re.compile(
    rf"[{SPACE}]*(?:{_KEY_PREFIX.pattern})", re.IGNORECASE | re.ASCII
).match
_NEAR_THE_TOP = 100  # lines that are found without a table of all
_GAP = re.compile(r"[ \t]+")


class Source:
    """A file's octets, and the dialect in which to read them."""

    __slots__ = ("_lengths", "profile", "text")

    def __init__(self, text: str, profile: Profile) -> None:
        self.text = text
        self.profile = profile
        self._lengths = array(
            "I"
        )  # running total of the lines, without their ends; made when it is first needed

    def lines(self) -> list[Line]:
        """RFC 9309 2.3.1.5: try every line, and use those that parse."""
        usual = {} if any(map(self.text.__contains__, _ODD_CONTROLS)) else _USUAL_KEYS
        lines, all_ascii = [], self.text.isascii()
        for number, line in enumerate(self.text.split("\n"), 1):
            if not line:
                continue
            key, colon, value = line.partition(":")
            if key in usual and colon and (all_ascii or value.isascii()):
                lines.append(
                    (
                        number,
                        usual[key],
                        (value.partition("#")[0] if "#" in value else value).strip(),
                    )
                )
            elif key.lstrip()[:1] in _INITIALS and (
                not line.isascii() or _starts_with_key(line)
            ):
                key, value = split_line(line, self.profile)
                if kind := kind_of(key, self.profile):
                    lines.append((number, kind, value))
        return lines

    def values_of(self, key: str) -> Iterator[tuple[int, str]]:
        """The numbers and values of the lines with any ``key``, in lower case, whether it means something or not."""
        wanted, keys = KEYS.get(key, key), {*KEYS, key}
        for number, line in enumerate(self.text.split("\n"), 1):
            written, value = split_line(line, self.profile, keys)
            if written and wanted in (written.lower(), kind_of(written, self.profile)):
                yield number, value

    def index_lines(self) -> None:
        if not self._lengths:
            self._lengths = array(
                "I", list(accumulate(map(len, self.text.split("\n")), initial=0))
            )

    def written(self, number: int) -> str:
        """A line as its author wrote it."""
        ends = number - 1
        if number < _NEAR_THE_TOP and not self._lengths:
            line = self.text.split("\n", number)[ends]
        else:
            self.index_lines()
            line = self.text[self._lengths[ends] + ends : self._lengths[number] + ends]
        return self.text_of(line.strip(SPACE))

    def quote(self, number: int) -> str:
        """As ``written``, without what does not count at its ends."""
        return self.written(number).strip(
            BLANK if self.profile.repair_encoding else SPACE
        )

    def text_of(self, octets: str) -> str:
        return text_of(octets, self.profile.charset)


def read_source(body: bytes, profile: Profile, max_bytes: int | None = None) -> Source:
    max_bytes = max_bytes or profile.max_bytes
    if is_gzip(body) and profile.repair_encoding:
        body = salvaged(body, max_bytes + LOOKAHEAD)
    return Source(to_octets(body, max_bytes, profile), profile)


def content_of(line: str) -> str:
    return line.partition("#")[0].partition("\0")[0].strip(SPACE)


def split_line(
    line: str, profile: Profile, keys: Container[str] = KEYS
) -> tuple[str, str]:
    """A line's key and value; both empty if it has no such shape."""
    content = content_of(line)
    key, colon, value = content.partition(":")
    key = _strip(key, profile)
    if not colon or not (profile.keys_by_prefix or key.lower() in keys):
        words = _GAP.split(_strip(content, profile), 2)
        if len(words) == 2 and (not colon or words[0].lower() in keys):
            return _strip(words[0], profile), _strip(words[1], profile)
    return (key, _strip(value, profile)) if colon else ("", "")


def kind_of(key: str, profile: Profile) -> str | None:
    key = key.lower()
    if profile.keys_by_prefix and (prefix := _KEY_PREFIX.match(key)):
        key = prefix[0]
    return KEYS.get(key)


def _strip(octets: str, profile: Profile) -> str:
    return (
        octets.strip(SPACE)
        if octets.isascii() or not profile.repair_encoding
        else trimmed(octets, profile.charset)
    )
