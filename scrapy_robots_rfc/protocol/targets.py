"""Brings URLs and patterns to one spelling, so that they can be compared (RFC 9309 2.2.2)."""

import re
import string
from urllib.parse import quote, unquote_to_bytes, urlparse, urlsplit

from .dialect import Profile
from .encoding import octets_of

ROBOTS_PATH = "/robots.txt"

_DECODED = (
    string.ascii_letters + string.digits + "-._~" + ":@!'(),[]*$"
)  # the same as their escapes
_DELIMITERS = "/?&=+;"  # distinct from their escapes
_KEPT = re.escape(_DECODED + _DELIMITERS)
_ESCAPES = {
    f"%{high}{low}": char
    if (char := chr(int(high + low, 16))) in _DECODED
    else f"%{high}{low}".upper()
    for high in string.hexdigits
    for low in string.hexdigits
} | {chr(byte): f"%{byte:02X}" for byte in range(256)}
_TO_NORMALISE = re.compile(rf"%[0-9A-Fa-f]{{2}}|[^{_KEPT}%]")
_ENCODED = [
    _ESCAPES[char] if _TO_NORMALISE.match(char) else char
    for char in map(chr, range(256))
]
_TO_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}|[\x80-\xff]")

_AFTER_AUTHORITY = re.compile(
    r"(?:(?:[A-Za-z][A-Za-z0-9+.-]*:)?//[^/?#]*|[^/?#.:]+[.:][^/?#]*(?=/))?([^#]*)"
)
_AFTER_LOOSE_AUTHORITY = re.compile(r"(?://)?(?:[^/?;#]*://)?[^/?;#]*([^#\0]*)")

# Most URLs are already in their normal form. Group 1 is then the target, in any dialect that keeps the query.
match_plain_url = re.compile(rf"https?://[A-Za-z0-9.:-]*(/[{_KEPT}]*)").fullmatch
# Text that no dialect changes: only escapes of spaces and of non-ASCII bytes, in upper case.
is_normal = re.compile(f"[{_KEPT}]*(?:%(?:[89A-F][0-9A-F]|20)[{_KEPT}]*)*").fullmatch


def target_of(url: str, profile: Profile) -> str:
    """The part of a URL that rules are matched against."""
    found = (_AFTER_LOOSE_AUTHORITY if profile.loose_urls else _AFTER_AUTHORITY).match(
        url
    )
    target = found[1] if found else ""
    if not target.startswith("/"):
        target = "/" + target
    if not profile.match_query:
        target = target.partition("?")[0]
    return normalise(octets_of(target)) if profile.normalize_percent else target


def normalise(octets: str) -> str:
    """In one pass, so that nothing is decoded twice."""
    if "%" not in octets:
        return octets.translate(_ENCODED)
    return (
        octets
        if is_normal(octets)
        else _TO_NORMALISE.sub(lambda found: _ESCAPES[found[0]], octets)
    )


def escape(octets: str) -> str:
    """The lesser treatment that patterns get when URLs are compared as given."""
    return _TO_ESCAPE.sub(
        lambda found: found[0].upper() if len(found[0]) == 3 else _ESCAPES[found[0]],
        octets,
    )


def fold_query_slashes(text: str) -> str:
    """RFC 9309 Figure 4: in a query, ``%2F`` and ``/`` are the same."""
    path, mark, query = text.partition("?")
    return path + mark + query.replace("%2F", "/")


def without_dot_segments(url: str) -> str:
    """RFC 3986 5.2.4."""
    if "/." not in url and "/%2" not in url:
        return url
    parts = urlsplit(url)
    kept: list[str] = []
    dots = ""
    for segment in parts.path.split("/")[1:]:
        dots = segment.lower().replace("%2e", ".")
        if dots == "..":
            del kept[-1:]
        elif dots != ".":
            kept.append(segment)
    path = "/".join(["", *kept, ""] if dots in (".", "..") else ["", *kept])
    return url if path == parts.path else parts._replace(path=path).geturl()


def without_empty_parts(url: str) -> str:
    """Without a ";" or a "?" that nothing follows."""
    return (
        urlparse(url).geturl()
        if ";" in url or "?#" in url or url.endswith("?")
        else url
    )


def without_parameters(url: str) -> str:
    """Without what follows a ";" in the last segment of its path."""
    return urlparse(url)._replace(params="").geturl() if ";" in url else url


def as_file_path(url: str) -> str:
    """As an FTP server reads it: a path alone, in which "%2F" is a slash, and two slashes are one."""
    parts = urlparse(url)
    path = re.sub(
        "//+",
        "/",
        quote(
            unquote_to_bytes(parts.path), safe=_DECODED + _DELIMITERS.replace("?", "")
        ),
    )
    return without_dot_segments(f"{parts.scheme}://{parts.netloc}{path}")
