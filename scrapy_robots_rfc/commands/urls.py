"""A URL that the user gave, as a crawl would ask for it."""

import re

from scrapy import Request

from ..protocol.encoding import octets_of
from ..protocol.origins import Origin, origin_of

# Of most URLs, a Request only escapes what is not ASCII. Making one takes longer than all else that is done for a URL.
_is_plain = re.compile(
    r"https?://[a-z0-9.-]+(?::[1-9][0-9]*)?"
    r"(?=/)(?!.*(?:/\.|%2[Ee]|%(?![0-9A-Fa-f]{2})))/[\w/=&?%+,;:@~.-]*(?<!\?)"
).fullmatch
_ESCAPES = [chr(byte) if byte < 128 else f"%{byte:02X}" for byte in range(256)]


def web_origin(url: str) -> Origin:
    """Raises ValueError with the cause."""
    origin = origin_of(url)
    if origin is None:
        raise ValueError("it does not start with http://, https:// or ftp://")
    return origin


def as_sent(given: str) -> tuple[str, Origin]:
    """Raises ValueError with the cause."""
    origin = web_origin(given)
    if _is_plain(given):
        return given if given.isascii() else octets_of(given).translate(
            _ESCAPES
        ), origin
    url = Request(given).url
    return url, web_origin(url)
