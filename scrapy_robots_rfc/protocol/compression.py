"""Undoes Content-Encoding, and stops at a given size however far the body would expand."""

import re
import sys
import zlib
from collections.abc import Callable
from typing import Protocol

import brotli

from .encoding import wide_encoding

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# Not compression. Servers do put a charset in this header.
_PLAIN = frozenset({"", "identity", "none", "utf-8", "utf8"})
_GZIP_MAGIC = b"\x1f\x8b"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_MAX_CODINGS = 4
_MAX_MEMBERS = 1000
_CONTROL = re.compile(
    rb"[\0-\x08\x0e-\x19\x1b-\x1f]"
)  # without white space and the DOS end-of-file mark


class UndecodableBody(ValueError):
    pass


class _Stream(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


def codings_of(content_encoding: str) -> list[str]:
    return [
        coding
        for part in content_encoding.lower().split(",")
        if (coding := part.strip()) not in _PLAIN
    ]


def bytes_needed(limit: int, codings: list[str]) -> int:
    """How much of a body is enough to yield ``limit`` bytes. Zstandard yields nothing from part of a block."""
    return limit + len(codings) * (limit // 8 + 256 * 1024)


def decompress(body: bytes, codings: list[str], limit: int) -> bytes:
    """The first ``limit`` bytes. A stream that breaks off before that is an error, not a short file.

    A body that is plainly text is taken as it is, whatever its label says.
    """
    known = [coding for coding in codings if coding in _DECODERS] if body else []
    if len(known) > _MAX_CODINGS:
        raise UndecodableBody(f"it is compressed {len(known)} times")
    for depth in reversed(range(len(known))):
        try:
            body = _undo(known[depth], body, bytes_needed(limit, known[:depth]))
        except UndecodableBody:
            if not _is_text(body):
                raise
    unknown = [coding for coding in codings if coding not in _DECODERS]
    if unknown and not _is_text(body):
        raise UndecodableBody(f"its Content-Encoding, {unknown[0]}, is unknown")
    return body[:limit]


def is_gzip(body: bytes) -> bool:
    return body.startswith(_GZIP_MAGIC)


def unpacked(body: bytes, codings: list[str], limit: int) -> bytes:
    """As ``decompress``, but also for a file that is itself gzip, which no header need say."""
    body = decompress(body, codings, limit)
    return decompress(body, ["gzip"] if is_gzip(body) else [], limit)


def salvaged(body: bytes, limit: int) -> bytes:
    """The whole lines that can be had from a gzip file, however damaged it is."""
    try:
        text, complete = _gzip(body, limit)
    except zlib.error:
        return b""
    return text if complete or len(text) >= limit else text[: text.rfind(b"\n") + 1]


def _undo(coding: str, data: bytes, limit: int) -> bytes:
    try:
        output, complete = _DECODERS[coding](data, limit)
    except (zlib.error, brotli.error, zstd.ZstdError) as error:
        raise UndecodableBody(f"it is not valid {coding}") from error
    if not complete and len(output) < limit:
        raise UndecodableBody(f"its {coding} stream is cut short")
    return output


def _is_text(body: bytes) -> bool:
    """A few compressed bytes can lack control characters by chance, but will not also be ASCII or name an agent."""
    if wide_encoding(body):
        return True
    return not _CONTROL.search(body) and (
        body.isascii() or b"user-agent" in body.lower()
    )


def _members(
    new_stream: Callable[[], _Stream], magic: bytes | None, data: bytes, limit: int
) -> tuple[bytes, bool]:
    output = bytearray()
    for _ in range(_MAX_MEMBERS):
        stream = new_stream()
        output += stream.decompress(data, limit - len(output))
        data = stream.unused_data
        if len(output) >= limit or not (
            stream.eof and magic and data.startswith(magic)
        ):
            return bytes(output), stream.eof
    return bytes(output), False


def _gzip(data: bytes, limit: int) -> tuple[bytes, bool]:
    return _members(
        lambda: zlib.decompressobj(16 + zlib.MAX_WBITS), _GZIP_MAGIC, data, limit
    )


def _deflate(data: bytes, limit: int) -> tuple[bytes, bool]:
    try:
        return _members(zlib.decompressobj, None, data, limit)
    except zlib.error:  # some servers leave out the zlib wrapper
        return _members(lambda: zlib.decompressobj(-zlib.MAX_WBITS), None, data, limit)


def _zstd(data: bytes, limit: int) -> tuple[bytes, bool]:
    return _members(zstd.ZstdDecompressor, _ZSTD_MAGIC, data, limit)


def _brotli(data: bytes, limit: int) -> tuple[bytes, bool]:
    stream = brotli.Decompressor()
    output = chunk = stream.process(data, output_buffer_limit=limit)
    while chunk and len(output) < limit and not stream.is_finished():
        chunk = stream.process(b"", output_buffer_limit=limit)
        output += chunk
    return output, stream.is_finished()


_DECODERS = {
    "gzip": _gzip,
    "x-gzip": _gzip,
    "deflate": _deflate,
    "br": _brotli,
    "zstd": _zstd,
}
