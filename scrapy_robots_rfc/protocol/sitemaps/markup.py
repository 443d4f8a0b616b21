"""Hands the entries of an XML file to lxml, so that a broken one costs no other.

Given a whole file, lxml loses all that follows some slips, such as one end tag too
many, and drops a part of each URL that has a bare "&". So the file is cut where its
entries start, and lxml parses a batch of them at a time. That also bounds the memory.

lxml never sees what precedes the first entry. Thus it knows of no DTD and no entity
that it could expand or fetch.
"""

import re
from collections.abc import Iterator
from html import unescape
from typing import Any, NamedTuple

from lxml import etree  # type: ignore[import-untyped,unused-ignore]

from ..encoding import is_utf8, text_of

# lxml has no type annotations.
Element = Any

_BATCH_BYTES = 64 * 1024
# What an entry has beyond this is not read. It has room for the 1,000 images of a page.
_MAX_ENTRY_BYTES = 1024 * 1024

# A CDATA section that was left open ends with its element.
_CDATA = rb"!\[CDATA\[.*?(?:\]\]>|</loc>|\Z)"
_COMMENT = rb"!--.*?(?:-->|\Z)"
_PREFIX = rb"(?:[\w.-]{1,40}:)?"
_AROUND_CDATA = re.compile(b"(<%s)" % _CDATA, re.DOTALL)
_BARE_AMPERSAND = re.compile(
    rb"&(?!(?:amp|lt|gt|quot|apos|#\d{1,9}|#x[\da-fA-F]{1,9});)"
)
_NUMBERS = {
    re.compile(b"&amp;"): b"&#38;",
    re.compile(b"&apos;"): b"&#39;",
    re.compile(b"&quot;"): b"&#34;",
    re.compile(b"&lt;"): b"&#60;",
    re.compile(b"&gt;"): b"&#62;",
}
# Sites write an emoji as two surrogates. lxml takes them, but fails to give the text.
_SURROGATE = re.compile(rb"&#(?:0{0,9}5[5-7]\d{3}|x0{0,9}[dD][\da-fA-F]{3});")
# This matches where a start tag is followed by its attributes or by another tag.
_HAS_CHILD = re.compile(rb"(?<!>)|\s*<(?!!\[)")
_NOT_ASCII = re.compile(rb"[\x80-\xff]+")
# XML allows none of these.
_CONTROLS = bytes(set(range(32)) - set(b"\t\n\r"))


class Tag(NamedTuple):
    """A start tag. ``name`` is in lower case, and lacks the prefix."""

    name: bytes
    prefix: bytes
    start: int


def first_tag(body: bytes, names: bytes, start: int = 0) -> Tag | None:
    """Find a tag with any prefix. ``names`` is a pattern."""
    found = next(_start_tags(body, _PREFIX, names, start), None)
    if found is None:
        return None
    prefix, colon, name = found[1].rpartition(b":")
    return Tag(name.lower(), prefix + colon, found.start())


def is_closed(body: bytes, root: Tag) -> bool:
    end_tag = b"</" + root.prefix.lower() + root.name
    return end_tag in body[-_BATCH_BYTES:].lower() or end_tag in body


def base_of(body: bytes, root: Tag) -> str:
    """Return the root's xml:base, or "" if it has none."""
    tag = body[root.start : root.start + _BATCH_BYTES].partition(b">")[0]
    parsed, _ = _parse(tag + b"/>")
    return next((element.base or "" for element in parsed), "")


def elements(body: bytes, names: bytes, root: Tag) -> Iterator[Element]:
    """Yield an element for each entry. That of an unreadable entry is empty."""
    batch: list[bytes] = []
    size = 0
    for piece in _pieces(body, names, root.start):
        batch.append(piece)
        size += len(piece)
        if size >= _BATCH_BYTES:
            yield from _parse_batch(batch)
            batch = []
            size = 0
    yield from _parse_batch(batch)


def as_utf8(raw: bytes) -> bytes:
    """Read bytes that are not UTF-8 as in robots.txt, and leave their neighbours be."""
    if is_utf8(raw):
        return raw
    return _NOT_ASCII.sub(lambda run: text_of(run[0].decode("latin-1")).encode(), raw)


def _start_tags(
    body: bytes, prefix: bytes, names: bytes, start: int
) -> Iterator[re.Match[bytes]]:
    pattern = rb"<(?:(%s(?:%s))[\s/>]|%s|%s)" % (prefix, names, _CDATA, _COMMENT)
    matches = re.compile(pattern, re.DOTALL | re.IGNORECASE).finditer(body, start)
    return (found for found in matches if found[1])


def _pieces(body: bytes, names: bytes, start: int) -> Iterator[bytes]:
    # Few files give these tags a prefix, and the search is quicker without one.
    if re.search(rb":(?i:%s)[\s/>]" % names, body):
        tags = _without_extensions(body, _start_tags(body, _PREFIX, names, start))
    else:
        tags = _start_tags(body, b"", names, start)
    entries = _without_fields(body, tags)
    tag = next(entries, None)
    if tag is None:
        return
    for following in entries:
        yield _piece(body, tag, following.start())
        tag = following
    yield _piece(body, tag, len(body))


def _without_extensions(
    body: bytes, tags: Iterator[re.Match[bytes]]
) -> Iterator[re.Match[bytes]]:
    """Leave out the tags of extensions, such as <video:url>.

    Such a tag is inside an entry, and has a prefix that no entry has had so far.
    """
    entry_names = set()
    open_name = None
    searched_to = 0
    for tag in tags:
        if open_name and body.find(b"</%s>" % open_name, searched_to, tag.start()) >= 0:
            open_name = None
        searched_to = tag.end()
        name = tag[1]
        if open_name and b":" in name and name not in entry_names:
            continue
        entry_names.add(name)
        # A tag such as <url/> has ended already.
        open_name = None if tag[0].endswith(b"/") else name
        yield tag


def _without_fields(
    body: bytes, tags: Iterator[re.Match[bytes]]
) -> Iterator[re.Match[bytes]]:
    """Leave out each tag that holds text inside an entry, as <image><url> does."""
    unclosed = 0
    counted_to = 0
    for tag in tags:
        if _HAS_CHILD.match(body, tag.end()):
            unclosed = 1
            yield tag
        else:
            unclosed -= body.count(b"</%s>" % tag[1], counted_to, tag.start())
            if unclosed > 0:
                unclosed += 1
            else:
                yield tag
        counted_to = tag.end()


def _piece(body: bytes, tag: re.Match[bytes], limit: int) -> bytes:
    start = tag.start()
    limit = min(limit, start + _MAX_ENTRY_BYTES)
    end_tag = b"</%s>" % tag[1]
    end = body.rfind(end_tag, start, limit)
    if end >= 0:
        return body[start : end + len(end_tag)]
    # Text that no tag follows may have been cut short, and half a URL is a wrong one.
    return body[start : body.rfind(b">", start, limit) + 1]


def _parse_batch(pieces: list[bytes]) -> Iterator[Element]:
    parsed, is_sound = _parse(b"".join(pieces))
    if is_sound and len(parsed) == len(pieces):
        yield from parsed
        return
    for piece in pieces:
        parsed, _ = _parse(_without_names(piece))
        yield next(iter(parsed), parsed)


def _parse(markup: bytes) -> tuple[Element, bool]:
    """Return an element that holds the markup, and whether that was well-formed."""
    parser = etree.XMLParser(
        recover=True,
        resolve_entities=False,
        remove_comments=True,
        remove_pis=True,
        collect_ids=False,
    )
    parsed = etree.fromstring(b"<entries>%s</entries>" % _mended(markup), parser)
    # A prefix without a namespace is an error too, but no fatal one.
    return parsed, not parser.error_log.filter_from_fatals()


def _mended(markup: bytes) -> bytes:
    markup = as_utf8(markup).translate(None, _CONTROLS)
    markup = _SURROGATE.sub(lambda found: unescape(found[0].decode()).encode(), markup)
    return _outside_cdata(_BARE_AMPERSAND, b"&amp;", markup)


def _without_names(markup: bytes) -> bytes:
    """After an error lxml drops "&amp;" and its like, but it still reads "&#38;"."""
    markup = _mended(markup)
    for name, number in _NUMBERS.items():
        markup = _outside_cdata(name, number, markup)
    return markup


def _outside_cdata(pattern: re.Pattern[bytes], new: bytes, markup: bytes) -> bytes:
    if not pattern.search(markup):
        return markup
    # Every other part is a CDATA section, in which "&" is itself.
    parts = _AROUND_CDATA.split(markup)
    parts[::2] = [pattern.sub(new, part) for part in parts[::2]]
    return b"".join(parts)
