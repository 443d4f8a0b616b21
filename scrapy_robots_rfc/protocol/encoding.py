"""From the bytes of a file to *octets*: a str with one character per byte and only LF for line ends.

RFC 9309 compares octets. Holding them in a str makes Python's fastest string methods apply.
"""

import codecs
import io
import re

from .dialect import Profile

MAX_BYTES = 512_000  # RFC 9309 2.5: the limit must be at least 500 KiB
LOOKAHEAD = 4  # bytes past the limit that show whether it cut a line, in any encoding

_WIDE_ENCODINGS = {
    "utf-32": re.compile(rb"\xff\xfe\0\0|\0\0\xfe\xff"),
    "utf-16": re.compile(rb"\xff\xfe|\xfe\xff"),
    "utf-16-le": re.compile(rb"(?:[\t-~]\0){8}"),
    "utf-16-be": re.compile(rb"(?:\0[\t-~]){8}"),
}
_UTF8_MARK = re.compile(rb"(?:\xef(?:\xbb\xbf?)?)?")


def wide_encoding(body: bytes) -> str | None:
    """The codec of a file that was saved as UTF-16 or UTF-32."""
    if len(body) > 1 and (body[0] in b"\xff\xfe\0" or not body[1]):
        return next((name for name, start in _WIDE_ENCODINGS.items() if start.match(body)), None)
    return None


def to_octets(body: bytes, max_bytes: int, profile: Profile) -> str:
    encoding = wide_encoding(body) if profile.repair_encoding else None
    text = _transcode(body[:max_bytes], encoding)
    if len(body) > max_bytes:
        following = _transcode(body[: max_bytes + LOOKAHEAD], encoding)[len(text) :]
        if not following.startswith(("\r", "\n")):
            text = text[: max(text.rfind("\n"), text.rfind("\r")) + 1]
    if "\r" in text:
        text = with_lf(text)
    if limit := profile.max_line_bytes:
        text = "\n".join([line[:limit] for line in text.split("\n")])
    return text


def with_lf(text: str) -> str:
    return io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True)


def _transcode(body: bytes, encoding: str | None) -> str:
    if encoding:
        body = codecs.getincrementaldecoder(encoding)("replace").decode(body).encode()
    if body.startswith(b"\xef"):
        body = _UTF8_MARK.sub(b"", body, count=1)
    return body.decode("latin-1")


def utf8(text: str) -> bytes:
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return text.encode("utf-8", "surrogatepass")


def octets_of(text: str) -> str:
    return text if text.isascii() else utf8(text).decode("latin-1")


def text_of(octets: str) -> str:
    """What a person would read: UTF-8, or else Windows-1252."""
    if octets.isascii():
        return octets
    raw = octets.encode("latin-1")
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("cp1252", "replace")
