"""Reads the directives in robots meta tags and X-Robots-Tag headers.

Commas or spaces separate directives. A colon follows either a directive that takes a
value, or a *prefix*: the name of the crawler that the next directives are for. All of
these occur in ``noarchive, otherbot: noindex nofollow, max-snippet: 20``.
"""

import re
from collections.abc import Collection, Iterator

from .agents import product_token

_WORD = re.compile(r"[^\s;]+")
_NAME = re.compile(r"[\w./ -]+")
_REST_OF_DATE = re.compile(r"\s*[0-9]{1,4}(?:[ -]|\Z)")
_TAKE_A_DATE = ("unavailable_after", "unavailable-after")
# Unknown directives are read too. These are listed only so that one of them is not
# taken for the first word of a crawler's name, as in "noindex otherbot: nofollow".
_TAKE_NO_VALUE = frozenset(
    {
        "all",
        "follow",
        "index",
        "noai",
        "noarchive",
        "nocache",
        "nofollow",
        "noimageai",
        "noimageindex",
        "noindex",
        "none",
        "noodp",
        "nosnippet",
        "notranslate",
    }
)


def is_addressed(name: str, tokens: Collection[str]) -> bool:
    """Return whether a meta tag's name or a prefix means one of the ``tokens``.

    The name is read as the value of a User-agent line is.
    """
    name = name.strip().lower()
    if name in ("robots", "*"):
        return True
    return _NAME.fullmatch(name) is not None and product_token(name) in tokens


def read_directives(text: str, tokens: Collection[str]) -> Iterator[str]:
    """Yield the directives of one tag or header that bind one of the ``tokens``.

    The tokens and the directives are in lower case. A prefix holds until the next
    prefix. ``none`` gives noindex and nofollow.
    """
    for_us = True
    for part in _split_at_commas(text.lower()):
        for prefix, directive in _prefixes_and_directives(part):
            if prefix:
                for_us = is_addressed(prefix, tokens)
            elif for_us and directive == "none":
                yield "noindex"
                yield "nofollow"
            elif for_us:
                yield directive


def _split_at_commas(text: str) -> Iterator[str]:
    """Split, but not within a date, as in "unavailable_after: Friday, 25 Dec 2026"."""
    pieces: list[str] = []
    has_date = False
    for piece in text.split(","):
        continues_date = has_date and _REST_OF_DATE.match(piece)
        if not continues_date:
            yield ",".join(pieces)
            pieces = []
            has_date = any(name in piece for name in _TAKE_A_DATE)
        pieces.append(piece)
    yield ",".join(pieces)


def _prefixes_and_directives(part: str) -> Iterator[tuple[str, str]]:
    """Yield ``(prefix, "")`` for each prefix and ``("", directive)`` for the rest."""
    pieces = part.split(":")
    for index, before_colon in enumerate(pieces[:-1]):
        words = _WORD.findall(before_colon)
        if not words:
            continue
        last = words[-1]
        if last.startswith("max-") or last in _TAKE_A_DATE:
            # All the rest is this directive's value, with any further colons.
            value = ":".join(pieces[index + 1 :]).strip()
            for word in words[:-1]:
                yield "", word
            yield "", f"{last}:{value}"
            return
        start = _start_of_name(words)
        for word in words[:start]:
            yield "", word
        yield " ".join(words[start:]), ""
    for word in _WORD.findall(pieces[-1]):
        yield "", word


def _start_of_name(words: list[str]) -> int:
    """Return where a crawler's name, which may have spaces, starts among the words."""
    for index, word in enumerate(words):
        if word not in _TAKE_NO_VALUE:
            return index
    return len(words) - 1
