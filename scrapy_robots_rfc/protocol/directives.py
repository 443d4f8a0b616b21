"""The directives in robots meta tags and X-Robots-Tag headers."""

import re
from collections.abc import Iterator

_PREFIXED = re.compile(r"([a-z_][a-z0-9_-]*)\s*:(.*)", re.DOTALL)
_WORD = re.compile(r"[^\s;]+")


def read_directives(text: str, token: str) -> Iterator[str]:
    """The directives of one tag or header that bind ``token``, in lower case.

    A prefix such as ``otherbot:`` holds until the next prefix. ``none`` gives noindex and nofollow.
    """
    for_us = True
    for part in _parts(text.lower()):
        prefixed = _PREFIXED.match(part)
        if prefixed and not _takes_value(prefixed[1]):
            for_us = prefixed[1] in ("robots", token.lower())
            part = prefixed[2].strip()
            prefixed = _PREFIXED.match(part)
        if for_us and prefixed:
            yield f"{prefixed[1]}:{prefixed[2].strip()}"
        elif for_us:
            for word in _WORD.findall(part):
                yield from ("noindex", "nofollow") if word == "none" else (word,)


def _takes_value(name: str) -> bool:
    return name.startswith("max-") or name in ("unavailable_after", "unavailable-after")


def _parts(text: str) -> list[str]:
    # A comma before a digit is inside a date: "unavailable_after: Friday, 25 Dec 2026".
    return [part.strip() for part in re.split(r",(?!\s*[0-9])", text)]
