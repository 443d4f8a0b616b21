"""Tells a robots.txt, even one wrapped in HTML, from a file of another kind."""

import re

_REST_OF_TAG = rb"[^<>]{0,500}>"
# What browsers, and the APIs that drive them, put before a text file. There is no <pre>
# if the server labelled the file as HTML.
_WRAPPER = re.compile(
    rb"(?:<!doctype%(rest)b\s*)?"
    rb"<html%(rest)b\s*"
    rb"(?:<head>.{0,2000}?</head>\s*)?"
    rb"<body%(rest)b"
    rb"(?:\s*<pre%(rest)b)?" % {b"rest": _REST_OF_TAG},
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
    """Say what a file is, if its first bytes show that it is not plain text."""
    for start, name in _FORMATS.items():
        if body.startswith(start):
            return name
    return None


def is_markup(body: bytes) -> bool:
    return _STARTS_WITH_TAG.match(body) is not None


def unwrapped(body: bytes) -> bytes:
    """Take a text file out of the HTML that a browser has put around it.

    The file's first and last lines would otherwise be lost among the tags. Any other
    body is returned as it is.
    """
    wrapper = _WRAPPER.match(body)
    if not wrapper:
        return body
    text, bracket, rest = body[wrapper.end() :].partition(b"<")
    # Any other tag than the end of the wrapper shows that this is a real page.
    if rest and not rest[:6].lower().startswith((b"/pre>", b"/body>")):
        return body
    text = _ENTITY.sub(_character_of, text)
    if bracket:
        return text + b"\n" + bracket + rest
    return text


def _character_of(entity: re.Match[bytes]) -> bytes:
    return _ENTITIES[entity[1]]
