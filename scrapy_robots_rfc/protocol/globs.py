"""User-agent values as shell patterns, after the 1996 Wget proposal.

They mean what they mean to fnmatch. That module compiles a regular expression for each pattern, which for
a file of nothing but patterns takes seconds.
"""

import re
from collections.abc import Callable
from functools import lru_cache

_WILDCARD = re.compile(r"[*?[]")
_ELEMENT = re.compile(r"\*+|\[(?:![^\]]|!\]|[^!])[^\]]*\]|.", re.DOTALL)
_RANGE = re.compile(r"(.)(?:-(.))?", re.DOTALL)


def glob_test(product: str) -> Callable[[str], bool]:
    """``product`` is ``name`` or ``name/version``, in lower case."""
    name = product.partition("/")[0]

    def names_us(value: str) -> bool:
        value = value.lower()
        if _WILDCARD.search(value):
            return matches(value, product if "/" in value else name)
        return bool(value) and value in product

    return names_us


def matches(pattern: str, text: str) -> bool:
    reached = 1  # bit n: the pattern so far can match the first n characters
    end = 1 << len(text)
    for found in _ELEMENT.finditer(pattern):
        every_later_place = 2 * end - (reached & -reached)
        reached = (
            every_later_place
            if found[0][0] == "*"
            else (reached & _places(found[0], text)) << 1
        )
        if not reached:
            return False
    return reached >= end


@lru_cache(maxsize=256)
def _places(element: str, text: str) -> int:
    """Bit n is set if the element accepts character n."""
    if element == "?":
        return (1 << len(text)) - 1
    negated = element.startswith("[!")
    members = element[1 + negated : -1] or element
    ranges = {(low, high or low) for low, high in _RANGE.findall(members)}
    accepted = {
        char for char in set(text) for low, high in ranges if low <= char <= high
    }
    return sum(
        1 << place for place, char in enumerate(text) if (char in accepted) != negated
    )
