"""Brings URLs and patterns to one spelling, so that they can be compared.

A URL's *target* is its path and query, which is what rules are matched against. The
same target can be written in many ways, such as "/~é", "/%7eé" and "/%7E%C3%A9". In its
*normal* form (RFC 9309 2.2.2), an escape that means the same as its character is
decoded, any other escape is in upper case, and what a URL cannot hold is escaped.

The functions at the end give the forms that a URL may take on its way to a server.
"""

import re
import string
from urllib.parse import quote, unquote_to_bytes, urlparse, urlsplit

from .dialect import Profile
from .encoding import octets_of

ROBOTS_PATH = "/robots.txt"

# These characters mean the same as their escapes, so the escapes are decoded.
_DECODED = string.ascii_letters + string.digits + "-._~" + ":@!'(),[]*$"
# These do not: "/a/b" and "/a%2Fb" are different paths. Each form is left as it is.
_DELIMITERS = "/?&=+;"
# The characters that need no escape, for use in a regular expression's brackets.
_KEPT = re.escape(_DECODED + _DELIMITERS)
_KEPT_IN_FILE_PATH = _DECODED + _DELIMITERS.replace("?", "")


def _normal_escapes() -> dict[str, str]:
    """Map each escape, in any letter case, to its normal form."""
    forms = {}
    for high in string.hexdigits:
        for low in string.hexdigits:
            written = f"%{high}{low}"
            char = chr(int(high + low, 16))
            forms[written] = char if char in _DECODED else written.upper()
    return forms


_OCTET_ESCAPES = {chr(byte): f"%{byte:02X}" for byte in range(256)}
_REPLACEMENTS = _normal_escapes() | _OCTET_ESCAPES
_TO_NORMALISE = re.compile(rf"%[0-9A-Fa-f]{{2}}|[^{_KEPT}%]")
_TO_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}|[\x80-\xff]")
# A table for ``str.translate``, with the normal form of each octet.
_NORMAL_OCTETS = [
    escaped if _TO_NORMALISE.match(char) else char
    for char, escaped in _OCTET_ESCAPES.items()
]

# In both of these, group 1 is what follows the authority, without the fragment.
_AFTER_AUTHORITY = re.compile(
    r"(?:"
    r"(?:[A-Za-z][A-Za-z0-9+.-]*:)?//[^/?#]*"  # "https://host" or "//host"
    r"|[^/?#.:]+[.:][^/?#]*(?=/)"  # "example.com" or "host:80", before a slash
    r")?"
    r"([^#]*)"
)
_AFTER_LOOSE_AUTHORITY = re.compile(r"(?://)?(?:[^/?;#]*://)?[^/?;#]*([^#\0]*)")

# Browsers and Scrapy strip these from both ends of a URL.
_CONTROLS_AND_SPACE = "".join(map(chr, range(0x21)))
# They also drop these, wherever they stand.
_TABS_AND_LINE_BREAKS = str.maketrans("", "", "\t\r\n")
_SCHEME_WITHOUT_TWO_SLASHES = re.compile(r"(https?):(?!//[^/])/*", re.IGNORECASE)

# Most URLs are already in their normal form. Group 1 is then the target, in any dialect
# that keeps the query.
match_plain_url = re.compile(rf"https?://[A-Za-z0-9.:-]+(/[{_KEPT}]*)(?<!\?)").fullmatch

# Nearly all others only need their escapes normalised. Group 1 is the target as given.
_match_clean_url = re.compile(
    r"(?:https?://[A-Za-z0-9.:-]+|(?!//))(/[^\0- #\\]*)(?<!\?)(?:#.*)?"
).fullmatch

# Matches text that no dialect changes. The only escapes in such text are those of
# spaces and of octets outside ASCII, in upper case.
is_normal = re.compile(f"[{_KEPT}]*(?:%(?:[89A-F][0-9A-F]|20)[{_KEPT}]*)*").fullmatch


def target_of(url: str, profile: Profile) -> str:
    """Return the part of a URL that rules are matched against."""
    if profile.loose_urls:
        found = _AFTER_LOOSE_AUTHORITY.match(url)
    else:
        found = _AFTER_AUTHORITY.match(_without_white_space(url))
    target = found[1] if found else ""
    if not target.startswith("/"):
        target = "/" + target
    return _in_dialect(target, profile)


def targets_of(url: str, profile: Profile) -> tuple[str, str, str | None]:
    """Return the target, the same with its query's slashes folded, and a mended URL.

    The last is None unless a Request would mend the URL, and the dialect allows that.
    """
    mended = None
    clean = _match_clean_url(url)
    if clean:
        target = _in_dialect(clean[1], profile)
    else:
        target = target_of(url, profile)
        if not profile.loose_urls:
            mended = _mended(url)
    if "%2F" in target and profile.normalize_percent:
        return target, fold_query_slashes(target), mended
    return target, target, mended


def _in_dialect(target: str, profile: Profile) -> str:
    if not profile.match_query:
        target = target.partition("?")[0]
    if profile.normalize_percent:
        return normalise(octets_of(target))
    return target


def _without_white_space(url: str) -> str:
    """Drop the white space that is no part of a URL, as a Request does."""
    url = url.strip(_CONTROLS_AND_SPACE)
    if url.isprintable():
        return url
    return url.translate(_TABS_AND_LINE_BREAKS)


def _mended(url: str) -> str | None:
    """Return the URL as a Request mends it, or None if it needs no mending.

    A backslash before the query is a slash, two slashes follow the scheme, and a "?"
    that nothing follows is dropped.
    """
    given = _without_white_space(url).partition("#")[0]
    before_query, _, query = given.partition("?")
    url = before_query.replace("\\", "/")
    scheme = _SCHEME_WITHOUT_TWO_SLASHES.match(url)
    if scheme:
        url = f"{scheme[1]}://{url[scheme.end() :]}"
    if query:
        url = f"{url}?{query}"
    if url == given:
        return None
    # The "#" keeps white space at the end from being stripped.
    return url + "#"


def normalise(octets: str) -> str:
    """Return the normal form. It is made in one pass, so nothing is decoded twice."""
    if "%" not in octets:
        return octets.translate(_NORMAL_OCTETS)
    if is_normal(octets):
        return octets
    return _TO_NORMALISE.sub(_normal_form, octets)


def _normal_form(found: re.Match[str]) -> str:
    return _REPLACEMENTS[found[0]]


def escape(octets: str) -> str:
    """Escape octets outside ASCII and put escapes in upper case, but decode nothing.

    A dialect that compares URLs as they are given treats its patterns in this way.
    """
    return _TO_ESCAPE.sub(_escaped_form, octets)


def _escaped_form(found: re.Match[str]) -> str:
    written = found[0]
    if written[0] == "%":
        return written.upper()
    return _OCTET_ESCAPES[written]


def fold_query_slashes(text: str) -> str:
    """Decode ``%2F`` in the query, where it is the same as "/" (RFC 9309 Figure 4)."""
    path, mark, query = text.partition("?")
    return path + mark + query.replace("%2F", "/")


def without_dot_segments(url: str) -> str:
    """Resolve "." and ".." in the path (RFC 3986 5.2.4), even if they are escaped."""
    if "/." not in url and "/%2" not in url:
        return url
    parts = urlsplit(url)
    kept: list[str] = []
    decoded = ""
    for segment in parts.path.split("/")[1:]:
        decoded = segment.lower().replace("%2e", ".")
        if decoded == "..":
            del kept[-1:]
        elif decoded != ".":
            kept.append(segment)
    if decoded in (".", ".."):
        # A path that ends in a dot segment names a directory, and so ends in a slash.
        kept.append("")
    path = "/".join(["", *kept])
    if path == parts.path:
        return url
    return parts._replace(path=path).geturl()


def without_empty_parts(url: str) -> str:
    """Drop a ";" or a "?" that nothing follows."""
    if ";" in url or "?#" in url or url.endswith("?"):
        return urlparse(url).geturl()
    return url


def without_parameters(url: str) -> str:
    """Drop a ";" in the last segment of the path, and the rest of that segment."""
    if ";" in url:
        return urlparse(url)._replace(params="").geturl()
    return url


def as_file_path(url: str) -> str:
    """Return the URL as an FTP server reads it.

    Only the path counts. In the path, "%2F" is a slash, and two slashes are one.
    """
    parts = urlparse(url)
    path = quote(unquote_to_bytes(parts.path), safe=_KEPT_IN_FILE_PATH)
    path = re.sub("//+", "/", path)
    return without_dot_segments(f"{parts.scheme}://{parts.netloc}{path}")
