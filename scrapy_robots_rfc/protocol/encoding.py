"""From the bytes of a file to *octets*: a str with one character per byte and only LF for line ends.

RFC 9309 compares octets. Holding them in a str makes Python's fastest string methods apply.
"""

import codecs
import io
import re

from w3lib.encoding import resolve_encoding

from .dialect import Profile

LOOKAHEAD = 4  # bytes past the limit that show whether it cut a line, in any encoding
# What a person cannot see at the edge of a word: every kind of space, the soft hyphen, the characters without width,
# the marks of writing direction, fillers, the emoji selectors, and the byte order mark.
BLANK = (
    " \t\v\f\x85\xa0\xad\u034f\u061c\u1680\u180e\u205f\u2800\u3000\u3164\ufe0e\ufe0f\ufeff"
    + "".join(
        map(
            chr,
            [
                *range(0x2000, 0x2010),
                *range(0x2028, 0x2030),
                *range(0x2060, 0x2065),
                *range(0x2066, 0x206A),
            ],
        )
    )
)

_FALLBACK = "cp1252"
_ASCII = bytes(range(128))
# Python's codecs for character sets. It has others, such as "punycode" and "zlib", which a site must not pick.
_CHARSET = re.compile(
    r"cp\d+|iso8859-\d+|koi8-\w|mac-\w+|euc_\w+|gb\w+|big5\w*|tis-620"
)
# A short word in one of these is often valid UTF-8 too. Real UTF-8 of their scripts has three bytes a character.
_TWO_BYTES = frozenset({"gbk", "gb18030", "big5hkscs", "cp932", "cp949", "euc_jp"})
# Those in which ASCII bytes are not always ASCII, so that a file is transcoded whole.
_WHOLE = {
    "utf-16": "utf-16-le",
    **{name: name for name in ("utf-16-le", "utf-16-be", "iso2022_jp")},
}
_SIGNS_OF_THOSE = (b"\0\n", b"\n\0", b"\x1b$")
_WIDE_ENCODINGS = {
    "utf-32": re.compile(rb"\xff\xfe\0\0|\0\0\xfe\xff"),
    "utf-16": re.compile(rb"\xff\xfe|\xfe\xff"),
    "utf-16-le": re.compile(rb"(?:[\t-~]\0){8}"),
    "utf-16-be": re.compile(rb"(?:\0[\t-~]){8}"),
}
_DECLARATION = re.compile(r"""charset ?= ?["']?([\w.:-]+)""", re.IGNORECASE | re.ASCII)
_UTF8_MARK = re.compile(rb"(?:\xef(?:\xbb\xbf?)?)?")


def wide_encoding(body: bytes) -> str | None:
    """The codec of a file that was saved as UTF-16 or UTF-32."""
    if len(body) > 1 and (body[0] in b"\xff\xfe\0" or not body[1]):
        return next(
            (name for name, start in _WIDE_ENCODINGS.items() if start.match(body)), None
        )
    return None


def declared_charset(content_type: str) -> str | None:
    return found[1] if (found := _DECLARATION.search(content_type)) else None


def web_codec(name: str) -> str | None:
    """The codec for an encoding of the web. Before w3lib 2.6, ``resolve_encoding`` gives any that Python has."""
    codec = resolve_encoding(name) or ""
    if codec in _WHOLE or codec == "utf-8":
        return codec
    return (
        codec
        if _CHARSET.fullmatch(codec)
        and _ASCII.decode(codec, "replace") == _ASCII.decode()
        else None
    )


def charset_of(body: bytes, declared: str | None) -> str | None:
    """The codec that ``declared`` names, if the file needs it.

    Servers declare their default for any file, so one that is plainly UTF-8 or UTF-16 is taken at its own word.
    """
    if not declared or wide_encoding(body):
        return None
    codec = web_codec(declared)
    if codec in _WHOLE:
        return _WHOLE[codec] if any(sign in body for sign in _SIGNS_OF_THOSE) else None
    if (
        codec == "utf-8"
        or body.isascii()
        or (is_utf8(body) and codec not in _TWO_BYTES)
    ):
        return None
    return codec


def is_utf8(raw: bytes) -> bool:
    try:
        raw.decode()
    except UnicodeDecodeError:
        return False
    return True


def to_octets(body: bytes, max_bytes: int, profile: Profile) -> str:
    encoding = (
        (wide_encoding(body) or _WHOLE.get(profile.charset or ""))
        if profile.repair_encoding
        else None
    )
    text = _transcode(body[:max_bytes], encoding)
    if len(body) > max_bytes:
        following = _transcode(body[: max_bytes + LOOKAHEAD], encoding)[len(text) :]
        if not following.startswith(("\r", "\n")):
            text = text[: max(text.rfind("\n"), text.rfind("\r")) + 1]
    elif profile.repair_encoding:
        text = text.removesuffix("\x1a")  # the end-of-file mark of DOS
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


def text_of(octets: str, charset: str | None = None) -> str:
    """What a person would read: UTF-8, or else the file's charset, or else Windows-1252."""
    if octets.isascii():
        return octets
    raw = octets.encode("latin-1")
    text = raw.decode(_codec(raw, charset), "replace")
    return (
        raw.decode(charset, "replace")
        if charset in _TWO_BYTES and "\xff" < max(text) < "\u0800"
        else text
    )


def readings(octets: str, charset: str | None) -> set[str]:
    """Each text that the octets may stand for."""
    texts = {text_of(octets, charset)}
    return (
        texts | {octets.encode("latin-1").decode(charset, "replace")}
        if charset and charset not in _WHOLE
        else texts
    )


def trimmed(octets: str, charset: str | None) -> str:
    """Without ``BLANK`` at its ends. It is read as text for that, since the byte of a no-break space also ends "à"."""
    raw = octets.encode("latin-1")
    codec = _codec(raw, charset)
    text = raw.decode(codec, "surrogateescape")
    core = text.strip(BLANK)
    return (
        octets
        if core == text
        else core.encode(codec, "surrogateescape").decode("latin-1")
    )


def _codec(raw: bytes, charset: str | None) -> str:
    return (
        "utf-8"
        if is_utf8(raw)
        else charset
        if charset and charset not in _WHOLE
        else _FALLBACK
    )
