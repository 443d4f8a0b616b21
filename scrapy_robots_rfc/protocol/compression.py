"""Undoes Content-Encoding, and stops at a given size however far a body expands.

Each decoder takes the data and that size. It returns the output, and whether the
compressed stream was complete.
"""

import gzip
import io
import re
import sys
import zlib
from collections.abc import Callable
from functools import partial
from typing import Protocol

import brotli

from .encoding import wide_encoding

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# These name no compression. Servers do put a charset in this header.
_PLAIN_CODINGS = frozenset({"", "identity", "none", "utf-8", "utf8"})
_GZIP_MAGIC = b"\x1f\x8b"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_MAX_CODINGS = 4
_MAX_MEMBERS = 1000
_CHUNK = 64 * 1024
# The control characters, apart from white space and the end-of-file mark of DOS.
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x19\x1b-\x1f]")


class UndecodableBody(ValueError):
    """A body cannot be decompressed. The message is a clause that says why."""


class _Stream(Protocol):
    """What the decompressors of zlib and of Zstandard have in common."""

    @property
    def eof(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


def codings_of(content_encoding: str) -> list[str]:
    """Return the compressions that a header names, in the order they were applied."""
    names = [part.strip() for part in content_encoding.lower().split(",")]
    return [name for name in names if name not in _PLAIN_CODINGS]


def bytes_needed(limit: int, codings: list[str]) -> int:
    """Return how much of a compressed body is enough to yield ``limit`` bytes."""
    # Compression can make data a little longer, and Zstandard yields nothing from a
    # part of a block.
    margin = limit // 8 + 256 * 1024
    return limit + len(codings) * margin


def decompress(body: bytes, codings: list[str], limit: int) -> bytes:
    """Return the first ``limit`` bytes of the content, or raise ``UndecodableBody``.

    A stream that breaks off before the limit is an error, and not a short file. A body
    that is plainly text is taken as it is, whatever its header says.
    """
    if not body or not codings:
        return body[:limit]
    known = [coding for coding in codings if coding in _DECODERS]
    if len(known) > _MAX_CODINGS:
        raise UndecodableBody(f"it is compressed {len(known)} times")
    while known:
        # The last coding is undone first, and must yield enough for those that remain.
        coding = known.pop()
        try:
            body = _undo(coding, body, bytes_needed(limit, known))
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
    """As ``decompress``, but also unpack a gzip file, which no header need declare."""
    body = decompress(body, codings, limit)
    if is_gzip(body):
        return decompress(body, ["gzip"], limit)
    return body


def salvaged(body: bytes, limit: int) -> bytes:
    """Return the whole lines that can be had from a gzip file, even a damaged one."""
    try:
        text, complete = _gzip(body, limit)
    except zlib.error:
        return b""
    if complete or len(text) >= limit:
        return text
    return text[: text.rfind(b"\n") + 1]


def gunzipped(body: bytes, limit: int) -> tuple[bytes, bool]:
    """Return all that a gzip file yields before any damage, and whether it is whole.

    The output is held only once, and ends soon after ``limit`` bytes.
    """
    output = io.BytesIO()
    file = gzip.GzipFile(fileobj=io.BytesIO(body))
    try:
        while output.tell() <= limit:
            chunk = file.read1(_CHUNK)
            if not chunk:
                return output.getvalue(), True
            output.write(chunk)
    except gzip.BadGzipFile:
        # The stream has ended well, and only its checksum or what follows is wrong.
        return output.getvalue(), True
    except (EOFError, zlib.error):
        pass
    return output.getvalue(), False


def _undo(coding: str, data: bytes, limit: int) -> bytes:
    try:
        output, complete = _DECODERS[coding](data, limit)
    except (zlib.error, brotli.error, zstd.ZstdError) as error:
        raise UndecodableBody(f"it is not valid {coding}") from error
    if not complete and len(output) < limit:
        raise UndecodableBody(f"its {coding} stream is cut short")
    return output


def _is_text(body: bytes) -> bool:
    if wide_encoding(body):
        return True
    if _CONTROL.search(body):
        return False
    # A few compressed bytes can lack control characters by chance. But they will not
    # also be ASCII, or have a User-agent line.
    return body.isascii() or b"user-agent" in body.lower()


def _members(
    new_stream: Callable[[], _Stream], magic: bytes | None, data: bytes, limit: int
) -> tuple[bytes, bool]:
    """Decompress streams that follow one another, which gzip calls members.

    Each starts with ``magic``. That is None for a format that has only one stream.
    """
    output = bytearray()
    for _ in range(_MAX_MEMBERS):
        stream = new_stream()
        output += stream.decompress(data, limit - len(output))
        data = stream.unused_data
        another_follows = stream.eof and magic is not None and data.startswith(magic)
        if len(output) >= limit or not another_follows:
            return bytes(output), stream.eof
    return bytes(output), False


def _gzip(data: bytes, limit: int) -> tuple[bytes, bool]:
    # Adding 16 tells zlib to expect the header and the trailer of gzip.
    new_stream = partial(zlib.decompressobj, 16 + zlib.MAX_WBITS)
    return _members(new_stream, _GZIP_MAGIC, data, limit)


def _deflate(data: bytes, limit: int) -> tuple[bytes, bool]:
    try:
        return _members(zlib.decompressobj, None, data, limit)
    except zlib.error:
        # Some servers leave out the zlib wrapper. A negative size tells zlib so.
        new_stream = partial(zlib.decompressobj, -zlib.MAX_WBITS)
        return _members(new_stream, None, data, limit)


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
