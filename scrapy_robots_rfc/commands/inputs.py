"""Reads what the user gives the command, however it was saved."""

import sys
from pathlib import Path

from ..protocol.encoding import octets_of, text_of, wide_encoding, with_lf
from ..protocol.origins import Origin, origin_of


class BadInput(Exception):
    """Ends the command with this message and exit code 2."""


def read_file(name: str) -> bytes:
    try:
        return sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
    except OSError as error:
        raise BadInput(f"cannot read {name}: {error.strerror}") from None


def read_urls(arguments: list[str]) -> list[tuple[str, str]]:
    """Each URL, with where it came from."""
    urls = []
    for argument in arguments:
        if argument != "-":
            urls.append((text_of(octets_of(argument)).strip(), ""))  # an ASCII locale leaves its bytes undecoded
            continue
        text = with_lf(_decode(read_file("-")))
        for number, line in enumerate(text.split("\n"), 1):
            url = line.replace("\ufeff", "").strip().removesuffix("\x1a")  # a DOS end-of-file mark
            if len(url) > 1 and url[0] == url[-1] == '"':  # as a spreadsheet saves a column
                url = url[1:-1]
            if url and not url.startswith("#"):
                urls.append((url, f"line {number}: "))
    return urls


def web_origin(url: str) -> Origin:
    """Raises ValueError with the cause."""
    origin = origin_of(url)
    if origin is None:
        raise ValueError("it does not start with http://, https:// or ftp://")
    return origin


def _decode(data: bytes) -> str:
    encoding = wide_encoding(data)
    return data.decode(encoding, "replace") if encoding else text_of(data.decode("latin-1"))
