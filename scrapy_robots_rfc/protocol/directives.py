"""The directives in robots meta tags and X-Robots-Tag headers."""

import re
from collections.abc import Collection, Iterator

from .agents import product_token

_WORD = re.compile(r"[^\s;]+")
_NAME = re.compile(r"[\w./ -]+")
_REST_OF_DATE = re.compile(r"\s*[0-9]{1,4}(?:[ -]|\Z)")
_DATED = ("unavailable_after", "unavailable-after")
# Only so that one of these is not taken for the start of a crawler's name. Unknown directives are read too.
_WITHOUT_VALUE = frozenset(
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
    }
    | {"none", "noodp", "nosnippet", "notranslate"}
)


def is_addressed(name: str, tokens: Collection[str]) -> bool:
    """Whether a meta tag's name or a header's prefix means us. A name is read as in a User-agent line."""
    name = name.strip().lower()
    return name in ("robots", "*") or bool(
        _NAME.fullmatch(name) and product_token(name) in tokens
    )


def read_directives(text: str, tokens: Collection[str]) -> Iterator[str]:
    """The directives of one tag or header that bind one of the lower-case ``tokens``, in lower case.

    A prefix such as ``otherbot:`` holds until the next prefix. ``none`` gives noindex and nofollow.
    """
    for_us = True
    for part in _parts(text.lower()):
        for prefix, directive in _prefixes_and_directives(part):
            if prefix:
                for_us = is_addressed(prefix, tokens)
            elif for_us:
                yield from (
                    ("noindex", "nofollow") if directive == "none" else (directive,)
                )


def _parts(text: str) -> Iterator[str]:
    """Split at commas, except within a date: "unavailable_after: Friday, 25 Dec 2026"."""
    part: list[str] = []
    dated = False
    for piece in text.split(","):
        if not (dated and _REST_OF_DATE.match(piece)):
            yield ",".join(part)
            part, dated = [], any(name in piece for name in _DATED)
        part.append(piece)
    yield ",".join(part)


def _prefixes_and_directives(part: str) -> Iterator[tuple[str, str]]:
    """Each pair has one or the other. A crawler's name may have spaces, dots, digits and a version."""
    pieces = part.split(":")
    for index, piece in enumerate(pieces[:-1]):
        words = _WORD.findall(piece)
        if words and (words[-1].startswith("max-") or words[-1] in _DATED):
            yield from (("", word) for word in words[:-1])
            yield "", f"{words[-1]}:{':'.join(pieces[index + 1 :]).strip()}"
            return
        start = next(
            (n for n, word in enumerate(words) if word not in _WITHOUT_VALUE),
            max(len(words) - 1, 0),
        )
        yield from (("", word) for word in words[:start])
        if words:
            yield " ".join(words[start:]), ""
    yield from (("", word) for word in _WORD.findall(pieces[-1]))
