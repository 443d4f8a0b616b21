"""User-agent values as shell patterns, after the 1996 Wget proposal.

A pattern means what it means to ``fnmatch``. That module compiles a regular expression
for each pattern, which takes seconds for a file of nothing but patterns.

Here a pattern is read one *element* at a time: a run of stars, a ``[set]``, a ``?`` or
a plain character. After each element, the matcher knows every position in the text that
the pattern can have reached so far. The positions are the bits of one integer, so a few
operations on that integer move all of them forward, and nothing backtracks.
"""

import re
from collections.abc import Callable
from functools import lru_cache

_WILDCARD = re.compile(r"[*?[]")
_ELEMENT = re.compile(
    r"\*+"
    # The first member of a set may be "]", also after the "!" that negates the set.
    r"|\[(?:![^\]]|!\]|[^!])[^\]]*\]"
    r"|.",
    re.DOTALL,
)
_CHARACTER_OR_RANGE = re.compile(r"(.)(?:-(.))?", re.DOTALL)


def glob_test(product: str) -> Callable[[str], bool]:
    """Return a function that says whether a User-agent value names ``product``.

    ``product`` is ``name`` or ``name/version``, in lower case. A value without
    wildcards names it if it is any part of it.
    """
    name = product.partition("/")[0]

    def names_us(value: str) -> bool:
        value = value.lower()
        if not _WILDCARD.search(value):
            return bool(value) and value in product
        if "/" in value:
            return matches(value, product)
        return matches(value, name)

    return names_us


def matches(pattern: str, text: str) -> bool:
    """Return whether ``pattern`` matches the whole of ``text``."""
    # Bit n is set if the elements so far can match the first n characters.
    reached = 1
    end = 1 << len(text)
    for found in _ELEMENT.finditer(pattern):
        element = found[0]
        if element[0] == "*":
            # A star reaches every position from the lowest one so far to the end.
            lowest = reached & -reached
            reached = 2 * end - lowest
        else:
            # Any other element takes one character, where it accepts that character.
            reached = (reached & _accepted_positions(element, text)) << 1
        if not reached:
            return False
    return reached >= end


@lru_cache(maxsize=256)
def _accepted_positions(element: str, text: str) -> int:
    """Return an integer whose bit n is set if ``element`` accepts ``text[n]``."""
    if element == "?":
        return (1 << len(text)) - 1
    negated = element.startswith("[!")
    if negated:
        members = element[2:-1]
    elif len(element) > 1:
        members = element[1:-1]
    else:
        members = element

    characters = set(text)
    listed: set[str] = set()
    for low, high in set(_CHARACTER_OR_RANGE.findall(members)):
        high = high or low
        for char in characters:
            if low <= char <= high:
                listed.add(char)

    accepted = characters - listed if negated else listed
    return sum(1 << place for place, char in enumerate(text) if char in accepted)
