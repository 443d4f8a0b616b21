"""Finds the lines of a file that mean something, and the key and value of each.

A line is ``key: value # comment``. Its *kind* is the constant below that its key stands
for, however the key is spelt. A parsed line always holds the constant itself, so kinds
can be compared with ``is``.

``split_line`` and ``kind_of`` define how a line is read. They forgive a misspelt key, a
missing colon and invisible characters, which makes them slow. So ``Source.lines``
reads a well-formed line by itself, with the same result, and calls them for the rest.
"""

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
RULE_KINDS = (ALLOW, DISALLOW)
DELAY_KINDS = (CRAWL_DELAY, REQUEST_RATE)
USAGE_KINDS = (CONTENT_SIGNAL, CONTENT_USAGE)

# RFC 9309 2.2.4 lets crawlers accept common misspellings.
_MISSPELT_KEYS = {
    "useragent": AGENT,
    "user agent": AGENT,
    "dissallow": DISALLOW,
    "dissalow": DISALLOW,
    "disalow": DISALLOW,
    "diasllow": DISALLOW,
    "disallaw": DISALLOW,
    "site-map": SITEMAP,
    "crawl delay": CRAWL_DELAY,
}
# The kind of each key, in lower case.
KEYS = {kind: kind for kind in KINDS} | _MISSPELT_KEYS

SPACE = " \t\v\f"

# A line's number, counted from 1, its kind, and its value as octets.
Line = tuple[int, str, str]

# The keys as nearly all files write them: "user-agent", "User-agent" or "User-Agent".
_USUAL_KEYS = (
    {kind: kind for kind in KINDS}
    | {kind.capitalize(): kind for kind in KINDS}
    | {kind.title(): kind for kind in KINDS}
)
# The quick reading is wrong for a file with one of these. NUL ends a line's content,
# and ``str.strip`` takes the others for spaces.
_ODD_CONTROLS = "\0\x1c\x1d\x1e\x1f"

_KEY_PREFIX = re.compile("|".join(KEYS))
_STARTS_WITH_KEY = re.compile(
    rf"[{SPACE}]*(?:{_KEY_PREFIX.pattern})", re.IGNORECASE | re.ASCII
)
# What a line with a key can start with. An octet outside ASCII may be the start of an
# invisible character before the key.
_INITIALS = frozenset(
    {key[0] for key in KEYS}
    | {key[0].upper() for key in KEYS}
    | {chr(octet) for octet in range(128, 256)}
)
_GAP = re.compile(r"[ \t]+")

# A line with a lower number is found without an index of all lines.
_NEAR_THE_TOP = 100


class Source:
    """A file's octets, and the dialect in which to read them.

    The parsed lines are not kept, since they take far more memory than the text.
    """

    __slots__ = ("_lengths", "parts_made", "profile", "text", "verdicts_made")

    def __init__(self, text: str, profile: Profile) -> None:
        self.text = text
        self.profile = profile
        # Item n is the total length of the first n lines, without their line ends.
        # The array is empty until ``index_lines`` fills it.
        self._lengths = array("I")
        # Whoever keeps something that is made from the file counts it here, for
        # ``footprint.py``. A part is an index, its usage statements, or the sitemaps.
        self.parts_made = 0
        self.verdicts_made = 0

    def lines(self) -> list[Line]:
        """Try every line, and return those that parse (RFC 9309 2.3.1.5)."""
        text = self.text
        usual_keys = _USUAL_KEYS
        for control in _ODD_CONTROLS:
            if control in text:
                usual_keys = {}
        all_ascii = text.isascii()

        lines = []
        for number, line in enumerate(text.split("\n"), 1):
            if not line:
                continue
            key, colon, value = line.partition(":")
            if key in usual_keys and colon and (all_ascii or value.isascii()):
                if "#" in value:
                    value = value.partition("#")[0]
                lines.append((number, usual_keys[key], value.strip()))
                continue

            # Two cheap tests spare comments and markup the slow reading.
            if key.lstrip()[:1] not in _INITIALS:
                continue
            if line.isascii() and not _STARTS_WITH_KEY.match(line):
                continue
            key, value = split_line(line, self.profile)
            kind = kind_of(key, self.profile)
            if kind:
                lines.append((number, kind, value))
        return lines

    def values_of(self, key: str) -> Iterator[tuple[int, str]]:
        """Yield the number and the value of each line that has ``key``.

        ``key`` is in lower case. It need not be one that means something to a crawler.
        """
        wanted = KEYS.get(key, key)
        keys = {*KEYS, key}
        for number, line in enumerate(self.text.split("\n"), 1):
            written, value = split_line(line, self.profile, keys)
            if written and wanted in (written.lower(), kind_of(written, self.profile)):
                yield number, value

    def index_lines(self) -> None:
        """Note where each line is, so that ``written`` need not search the text."""
        if not self._lengths:
            lengths = map(len, self.text.split("\n"))
            self._lengths = array("I", list(accumulate(lengths, initial=0)))

    def written(self, number: int) -> str:
        """Return a line as its author wrote it."""
        lines_above = number - 1
        if number < _NEAR_THE_TOP and not self._lengths:
            line = self.text.split("\n", number)[lines_above]
        else:
            self.index_lines()
            # Each line above also has one character for its line end.
            start = self._lengths[lines_above] + lines_above
            end = self._lengths[number] + lines_above
            line = self.text[start:end]
        return text_of(line.strip(SPACE), self.profile.charset)

    def quote(self, number: int) -> str:
        """Return a line as ``written`` does, less what is ignored at its ends."""
        ignored = BLANK if self.profile.repair_encoding else SPACE
        return self.written(number).strip(ignored)

    def text_of(self, octets: str) -> str:
        """Return a part of this file as a person would read it."""
        return text_of(octets, self.profile.charset)


def read_source(body: bytes, profile: Profile, max_bytes: int | None = None) -> Source:
    """Read the first ``max_bytes`` of a file, or else as many as the dialect does."""
    max_bytes = max_bytes or profile.max_bytes
    if is_gzip(body) and profile.repair_encoding:
        body = salvaged(body, max_bytes + LOOKAHEAD)
    return Source(to_octets(body, max_bytes, profile), profile)


def content_of(line: str) -> str:
    """Return a line without its comment, and without what follows a NUL."""
    return line.partition("#")[0].partition("\0")[0].strip(SPACE)


def split_line(
    line: str, profile: Profile, keys: Container[str] = KEYS
) -> tuple[str, str]:
    """Return a line's key and value. Both are empty if the line has no such shape."""
    content = content_of(line)
    key, colon, value = content.partition(":")
    key = _strip(key, profile)
    if colon and (profile.keys_by_prefix or key.lower() in keys):
        return key, _strip(value, profile)

    # Two words are a key and a value whose colon was forgotten. The value may have a
    # colon of its own, as in "Sitemap https://example.com/map.xml".
    words = _GAP.split(_strip(content, profile), 2)
    if len(words) == 2 and (not colon or words[0].lower() in keys):
        return _strip(words[0], profile), _strip(words[1], profile)

    if colon:
        return key, _strip(value, profile)
    return "", ""


def kind_of(key: str, profile: Profile) -> str | None:
    """Return the kind of line that a key stands for, or None for an unknown key."""
    key = key.lower()
    if profile.keys_by_prefix:
        prefix = _KEY_PREFIX.match(key)
        if prefix:
            key = prefix[0]
    return KEYS.get(key)


def _strip(octets: str, profile: Profile) -> str:
    if octets.isascii() or not profile.repair_encoding:
        return octets.strip(SPACE)
    return trimmed(octets, profile.charset)
