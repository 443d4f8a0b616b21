"""Tells a robots.txt that a browser has wrapped in HTML from a web page that stands in its place."""

import re

_TAG = rb"[^<>]{0,500}>"
# What browsers, and the APIs that drive them, put before a text file. Without <pre>, it was labelled as HTML.
_WRAPPER = re.compile(
    rb"(?:<!doctype%(tag)b\s*)?<html%(tag)b\s*(?:<head>.{0,2000}?</head>\s*)?<body%(tag)b(?:\s*<pre%(tag)b)?"
    % {b"tag": _TAG},
    re.IGNORECASE | re.DOTALL,
)
_ENTITIES = {b"amp": b"&", b"lt": b"<", b"gt": b">", b"quot": b'"', b"#39": b"'", b"#x27": b"'", b"nbsp": b"\xc2\xa0"}
_ENTITY = re.compile(b"&(%b);" % b"|".join(_ENTITIES))
_STARTS_WITH_TAG = re.compile(rb"(?:\xef\xbb\xbf)?\s*<[!?a-zA-Z]")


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
    return _ENTITY.sub(lambda entity: _ENTITIES[entity[1]], text) + (b"\n" + tag + rest if tag else b"")
