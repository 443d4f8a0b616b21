"""A URL that the user gave, as a crawl would ask for it."""

import re

from scrapy import Request

from ..protocol.encoding import octets_of
from ..protocol.origins import Origin, origin_of

# Making a Request takes longer than all else that is done for a URL. In a URL that
# matches this pattern, as most do, a Request would only escape what is not ASCII.
_is_plain = re.compile(
    # The host is in lower case, and a path follows.
    r"https?://[a-z0-9.-]+(?::[1-9][0-9]*)?(?=/)"
    # There is no dot segment, no escaped dot and no broken escape.
    r"(?!.*(?:/\.|%2[Ee]|%(?![0-9A-Fa-f]{2})))"
    # There is no unusual punctuation, and no "?" at the end.
    r"/[\w/=&?%+,;:@~.-]*(?<!\?)"
).fullmatch

# This table for str.translate keeps ASCII, and escapes every other byte.
_ESCAPES = [chr(byte) for byte in range(128)]
_ESCAPES += [f"%{byte:02X}" for byte in range(128, 256)]


def web_origin(url: str) -> Origin:
    """Return the URL's origin, or raise ValueError with the cause."""
    origin = origin_of(url)
    if origin is None:
        raise ValueError("it does not start with http://, https:// or ftp://")
    return origin


def as_sent(given: str) -> tuple[str, Origin]:
    """Return the URL that a Request would have, and its origin, or raise ValueError."""
    origin = web_origin(given)
    if not _is_plain(given):
        url = Request(given).url
        return url, web_origin(url)
    if given.isascii():
        return given, origin
    return octets_of(given).translate(_ESCAPES), origin
