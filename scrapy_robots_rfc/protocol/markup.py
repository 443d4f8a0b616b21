"""Tells a robots.txt, even one that a browser has wrapped in HTML, from a file of another kind in its place."""

import re

_TAG = rb"[^<>]{0,500}>"
# What browsers, and the APIs that drive them, put before a text file. Without <pre>, it was labelled as HTML.
_WRAPPER = re.compile(
    rb"(?:<!doctype%(tag)b\s*)?<html%(tag)b\s*(?:<head>.{0,2000}?</head>\s*)?<body%(tag)b(?:\s*<pre%(tag)b)?"
    % {b"tag": _TAG},
    re.IGNORECASE | re.DOTALL,
)
_ENTITIES = {
    b"amp": b"&",
    b"lt": b"<",
    b"gt": b">",
    b"quot": b'"',
    b"#39": b"'",
    b"#x27": b"'",
    b"nbsp": b"\xc2\xa0",
}
_ENTITY = re.compile(b"&(%b);" % b"|".join(_ENTITIES))
_STARTS_WITH_TAG = re.compile(rb"(?:\xef\xbb\xbf)?\s*<[!?a-zA-Z]")
_FORMATS = {
    b"\x1f\x8b": "a gzip file",
    b"\x28\xb5\x2f\xfd": "a zstd file",
    b"\xfd7zXZ": "an xz file",
    b"BZh9": "a bzip2 file",
    b"PK\x03\x04": "a ZIP file, such as a Word or Excel document",
    b"\xd0\xcf\x11\xe0": "a Word or Excel document",
    b"{\\rtf": "a rich text (RTF) file",
    b"%PDF-": "a PDF file",
}


def foreign_format(body: bytes) -> str | None:
    """What a file is, if its first bytes show that it is not plain text."""
    return next(
        (name for start, name in _FORMATS.items() if body.startswith(start)), None
    )


def is_markup(body: bytes) -> bool:
    return _STARTS_WITH_TAG.match(body) is not None


def unwrapped(body: bytes) -> bytes:
    """Frees text that the markup only wraps. Its first and last lines would be lost among the tags."""
    wrapper = _WRAPPER.match(body)
    if not wrapper:
        return body
    text, tag, rest = body[wrapper.end() :].partition(b"<")
    if rest and not rest[:6].lower().startswith((b"/pre>", b"/body>")):
        return body
    return _ENTITY.sub(lambda entity: _ENTITIES[entity[1]], text) + (
        b"\n" + tag + rest if tag else b""
    )
