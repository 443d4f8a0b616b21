"""The encoding of a user's own file: a list, a table, a feed or own rules.

Such a file is in a Unicode encoding, or the user names its encoding. Nothing is
guessed, since the user can be asked. A site cannot, so ``encoding.py`` reads robots.txt
in another way.
"""

import json
import re

# This handler of errors keeps bad bytes, so that a message can name their line.
KEEP_BAD_BYTES = "surrogateescape"

_BAD_BYTE = re.compile("[\ud800-\udfff]")


def codec_of(start: bytes, named: str | None = None) -> str:
    """Return the codec for a file, given its first four bytes or more.

    A byte order mark counts for more than the encoding that the user has named. The
    codec leaves the mark out of the text.
    """
    # The json module tells UTF-8, UTF-16 and UTF-32 apart, in any kind of text.
    codec = json.detect_encoding(start)
    if named and codec == "utf-8":
        return named
    return codec


def has_bad_bytes(text: str) -> bool:
    """Whether ``KEEP_BAD_BYTES`` has kept any in the text."""
    return not text.isascii() and _BAD_BYTE.search(text) is not None
