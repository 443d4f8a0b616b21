"""Ends indexes that would go on for ever, in depth or in breadth.

The protocol lets no index list another, but sites do. Each limit is for the indexes
below one root, so that an endless tree costs no sitemap outside it.
"""

from collections import Counter

from .trail import Trail

# A sitemap may be behind so many indexes.
MAX_DEPTH = 10
# The indexes that other indexes list may list so many sitemaps between them.
MAX_NESTED = 50_000
# In a tree that has proved too deep, only so many levels of indexes are still followed.
# Otherwise each of its branches would be followed down to MAX_DEPTH.
_DEPTH_IF_ENDLESS = 2


class Nesting:
    """Owns what is known of the tree below each root."""

    def __init__(self) -> None:
        self._too_deep: set[str] = set()
        self._nested: Counter[str] = Counter()

    def refusal(self, index: Trail, count: int) -> str:
        """Say why the ``count`` sitemaps of an index are not to be read, or give ""."""
        if index.depth >= MAX_DEPTH:
            self._too_deep.add(index.root)
            return f"lists sitemaps that are behind more than {MAX_DEPTH} indexes"
        if index.depth >= _DEPTH_IF_ENDLESS and index.root in self._too_deep:
            return f"is in a tree of indexes that is more than {MAX_DEPTH} deep"
        if index.depth > 0:
            if self._nested[index.root] + count > MAX_NESTED:
                return f"is in a tree of indexes with more than {MAX_NESTED:,} sitemaps"
            self._nested[index.root] += count
        return ""
