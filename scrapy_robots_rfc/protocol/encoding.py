"""Turns the bytes of a file into *octets*, and octets into text for people.

RFC 9309 compares bytes, which it calls octets. In this package, "octets" is a str with
one character for each byte, as Latin-1 decodes them, and with only LF for line ends.
The UTF-8 for "é" is thus the two characters "Ã©". No byte is lost in that form, and
Python's fastest string methods apply to it.

A robots.txt should be UTF-8, but real ones come in three kinds of encoding:

- In UTF-8 and most legacy charsets, such as Windows-1251, ASCII is itself. Keys and
  line ends can be found without decoding, so the file is left as it is. Only a value
  that is not ASCII is decoded, when it is needed, by ``text_of`` or ``readings``.
- The same holds for the East Asian charsets that have two bytes to a character. But a
  short word in one of those is often valid UTF-8 too, so validity proves less.
- In UTF-16, UTF-32 and ISO-2022-JP, an ASCII byte is not always an ASCII character.
  Such a file is transcoded to UTF-8 as a whole, before anything else reads it.
"""

import codecs
import io
import re

from w3lib.encoding import resolve_encoding

from .dialect import Profile

# This many bytes past a size limit show whether the limit cut a line, in any encoding.
LOOKAHEAD = 4


def _characters(first: int, last: int) -> str:
    return "".join(map(chr, range(first, last + 1)))


# What a person cannot see at the edge of a word: every kind of space, the soft hyphen,
# the characters without width, the marks of writing direction, fillers, the emoji
# selectors, and the byte order mark.
BLANK = (
    " \t\v\f\x85\xa0\xad\u034f\u061c\u1680\u180e\u205f\u2800\u3000\u3164"
    + "\ufe0e\ufe0f\ufeff"
    + _characters(0x2000, 0x200F)
    + _characters(0x2028, 0x202F)
    + _characters(0x2060, 0x2064)
    + _characters(0x2066, 0x2069)
)

_FALLBACK_CODEC = "cp1252"
_ALL_OF_ASCII = bytes(range(128))
_DOS_END_OF_FILE = "\x1a"

# The names of Python's codecs for character sets. Python has other codecs, such as
# "punycode" and "zlib", which a site must not be able to pick.
_CHARSET_CODEC = re.compile(
    r"cp\d+|iso8859-\d+|koi8-\w|mac-\w+|euc_\w+|gb\w+|big5\w*|tis-620"
)
_TWO_BYTE_CODECS = frozenset(
    {"gbk", "gb18030", "big5hkscs", "cp932", "cp949", "euc_jp"}
)
# The charsets whose files are transcoded as a whole, each with the codec for that.
_WHOLE_FILE_CODECS = {
    "utf-16": "utf-16-le",
    "utf-16-le": "utf-16-le",
    "utf-16-be": "utf-16-be",
    "iso2022_jp": "iso2022_jp",
}
# A file that really is in one of those has a line end of UTF-16, or an escape sequence.
_WHOLE_FILE_SIGNS = (b"\0\n", b"\n\0", b"\x1b$")
# How a file in a wide encoding starts: with a byte order mark, or with ASCII in which
# every other byte is zero.
_WIDE_STARTS = {
    "utf-32": re.compile(rb"\xff\xfe\0\0|\0\0\xfe\xff"),
    "utf-16": re.compile(rb"\xff\xfe|\xfe\xff"),
    "utf-16-le": re.compile(rb"(?:[\t-~]\0){8}"),
    "utf-16-be": re.compile(rb"(?:\0[\t-~]){8}"),
}
_DECLARATION = re.compile(r"""charset ?= ?["']?([\w.:-]+)""", re.IGNORECASE | re.ASCII)
# The byte order mark of UTF-8, or its first one or two bytes.
_UTF8_MARK = re.compile(rb"(?:\xef(?:\xbb\xbf?)?)?")


def wide_encoding(body: bytes) -> str | None:
    """Return the codec of a file that was saved as UTF-16 or UTF-32."""
    if len(body) < 2:
        return None
    # The first two bytes rule out nearly every file.
    if body[0] not in b"\xff\xfe\0" and body[1] != 0:
        return None
    for codec, start in _WIDE_STARTS.items():
        if start.match(body):
            return codec
    return None


def declared_charset(content_type: str) -> str | None:
    found = _DECLARATION.search(content_type)
    return found[1] if found else None


def web_codec(name: str) -> str | None:
    """Return the codec for an encoding of the web, or None for any other name."""
    codec = resolve_encoding(name) or ""
    if codec in _WHOLE_FILE_CODECS or codec == "utf-8":
        return codec
    # Before w3lib 2.6, ``resolve_encoding`` gives any codec that Python has.
    if not _CHARSET_CODEC.fullmatch(codec):
        return None
    if _ALL_OF_ASCII.decode(codec, "replace") != _ALL_OF_ASCII.decode():
        return None
    return codec


def charset_of(body: bytes, declared: str | None) -> str | None:
    """Return the codec that ``declared`` names, if the file needs it.

    Servers declare their default charset for any file. So the declaration is ignored
    for a file that is plainly UTF-8 or UTF-16.
    """
    if not declared or wide_encoding(body):
        return None
    codec = web_codec(declared)
    if codec in _WHOLE_FILE_CODECS:
        if any(sign in body for sign in _WHOLE_FILE_SIGNS):
            return _WHOLE_FILE_CODECS[codec]
        return None
    if codec == "utf-8" or body.isascii():
        return None
    if is_utf8(body) and codec not in _TWO_BYTE_CODECS:
        return None
    return codec


def is_utf8(raw: bytes) -> bool:
    try:
        raw.decode()
    except UnicodeDecodeError:
        return False
    return True


def to_octets(body: bytes, max_bytes: int, profile: Profile) -> str:
    """Return the whole lines among the first ``max_bytes`` of a file, as octets."""
    codec = None
    if profile.repair_encoding:
        codec = wide_encoding(body) or _WHOLE_FILE_CODECS.get(profile.charset or "")
    text = _transcode(body[:max_bytes], codec)

    if len(body) > max_bytes:
        # A rule that the limit has cut short would match too much, so it is dropped.
        longer = _transcode(body[: max_bytes + LOOKAHEAD], codec)
        if not longer.startswith(("\r", "\n"), len(text)):
            last_line_end = max(text.rfind("\n"), text.rfind("\r"))
            text = text[: last_line_end + 1]
    elif profile.repair_encoding:
        text = text.removesuffix(_DOS_END_OF_FILE)

    if "\r" in text:
        text = with_lf(text)
    line_limit = profile.max_line_bytes
    if line_limit:
        text = "\n".join([line[:line_limit] for line in text.split("\n")])
    return text


def with_lf(text: str) -> str:
    """Turn each CRLF, and each CR by itself, into LF."""
    decoder = io.IncrementalNewlineDecoder(None, translate=True)
    return decoder.decode(text, final=True)


def _transcode(body: bytes, codec: str | None) -> str:
    """Return octets without a byte order mark. With a codec, they are made UTF-8."""
    if codec:
        # An incremental decoder leaves out a last character that has been cut in two.
        decoder = codecs.getincrementaldecoder(codec)("replace")
        body = decoder.decode(body).encode()
    if body.startswith(b"\xef"):
        body = _UTF8_MARK.sub(b"", body, count=1)
    return body.decode("latin-1")


def utf8(text: str) -> bytes:
    """Encode any str, even one with lone surrogates."""
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return text.encode("utf-8", "surrogatepass")


def octets_of(text: str) -> str:
    """Return the UTF-8 of ``text`` as octets."""
    if text.isascii():
        return text
    return utf8(text).decode("latin-1")


def text_of(octets: str, charset: str | None = None) -> str:
    """Return what a person would read: UTF-8, or else ``charset``, or Windows-1252."""
    if octets.isascii():
        return octets
    raw = octets.encode("latin-1")
    text = raw.decode(_likeliest_codec(raw, charset), "replace")
    # East Asian scripts take three bytes a character in UTF-8. If the text has only
    # characters of two bytes, and not just those of Latin-1, it is UTF-8 by accident.
    if charset in _TWO_BYTE_CODECS and "\xff" < max(text) < "\u0800":
        return raw.decode(charset, "replace")
    return text


def readings(octets: str, charset: str | None) -> set[str]:
    """Return each text that the octets may stand for."""
    texts = {text_of(octets, charset)}
    if charset and charset not in _WHOLE_FILE_CODECS:
        texts.add(octets.encode("latin-1").decode(charset, "replace"))
    return texts


def trimmed(octets: str, charset: str | None) -> str:
    """Strip the characters of ``BLANK`` from both ends.

    The octets must be decoded for that. For example, the byte of a no-break space in
    Windows-1252 is also the last byte of "à" in UTF-8.
    """
    raw = octets.encode("latin-1")
    codec = _likeliest_codec(raw, charset)
    text = raw.decode(codec, "surrogateescape")
    stripped = text.strip(BLANK)
    if stripped == text:
        return octets
    return stripped.encode(codec, "surrogateescape").decode("latin-1")


def _likeliest_codec(raw: bytes, charset: str | None) -> str:
    if is_utf8(raw):
        return "utf-8"
    if charset and charset not in _WHOLE_FILE_CODECS:
        return charset
    return _FALLBACK_CODEC
