"""Reads the path pattern of one rule, and matches it (RFC 9309 2.2.3).

In a pattern, ``*`` stands for any text and a final ``$`` for the end of the target. A
pattern is kept as the literal *pieces* between its stars: ``/a*b*.pdf$`` has the pieces
"/a", "b" and ".pdf", and is *anchored* by its ``$``.

A target matches if it starts with the first piece and has the others in order. Taking
the earliest place for each piece leaves the most room for the rest, so no choice ever
has to be undone. A regular expression would backtrack, and a site could stall the crawl
with a rule of many stars.
"""

from bisect import bisect_left
from collections.abc import Callable

from .dialect import Profile
from .encoding import octets_of, readings
from .targets import escape, fold_query_slashes, is_normal, normalise

# The pieces, whether the pattern is anchored, and whether it is compared with the
# target's folded form (see ``fold_query_slashes``). A plain tuple is quickest to make.
Pattern = tuple[tuple[str, ...], bool, bool]

# A function that works as ``target.find(piece, start)`` does.
Find = Callable[[str, int], int]

# The patterns of "/" and "*".
EVERY_PATH = ((("/",), False, False), (("",), False, False))

# If one check may scan more characters than this, an index of the target is cheaper.
_SCAN_BUDGET = 400_000
# The memory that such an index may take for its suffixes.
_INDEX_BYTES = 8_000_000
# Normalising escapes this character, so no piece contains it.
_SEPARATOR = "\n"


def spellings(value: str, profile: Profile) -> set[str]:
    """Return each sequence of octets that the author of a rule may have meant.

    A rule that is not UTF-8 may be converted to it (RFC 9309 2.2.2), and keeps its raw
    meaning too. Browsers and Scrapy send a link's path in UTF-8 but its query in the
    page's encoding, so that mixture counts as well.
    """
    if value.isascii() or not profile.repair_encoding:
        return {value}
    found = {value}
    for text in readings(value, profile.charset):
        found.add(octets_of(text))
    path, mark, query = value.partition("?")
    for text in readings(path, profile.charset):
        found.add(octets_of(text) + mark + query)
    return found


def read_pattern(
    value: str, profile: Profile, known_normal: bool = False
) -> tuple[int, Pattern]:
    """Return a rule's length, which says how specific the rule is, and its pattern.

    ``known_normal`` says that the caller has already seen ``is_normal(value)`` hold.
    """
    length = len(value)
    folds = "?" in value and profile.normalize_percent
    if (
        known_normal
        and profile.count_wildcards
        and "$" not in value
        and "**" not in value
    ):
        # This is what the steps below come to for most rules.
        pieces = value.removesuffix("*").split("*")
        return length, (tuple(pieces), False, folds)

    anchored = value[-1:] == "$"
    pieces = value.removesuffix("$").split("*")
    wildcard_count = len(pieces) - 1
    if anchored:
        wildcard_count += 1

    if not (known_normal or is_normal(value)):
        respell = normalise if profile.normalize_percent else escape
        pieces = list(map(respell, pieces))
        if folds:
            # The query may start in any piece, so the pieces are folded as one text.
            pieces = fold_query_slashes(_SEPARATOR.join(pieces)).split(_SEPARATOR)
        length = sum(map(len, pieces)) + wildcard_count
    if not profile.count_wildcards:
        length -= wildcard_count

    # "/a*" and "/a*$" match what "/a" matches.
    if len(pieces) > 1 and not pieces[-1]:
        anchored = False
        pieces.pop()
    # Several stars in a row match what one star matches.
    if "**" in value:
        pieces = [pieces[0], *filter(None, pieces[1:])]
    return length, (tuple(pieces), anchored, folds)


def plainest(pattern: Pattern) -> Pattern:
    """Give "/" and "*" the same pattern, since they match the same paths."""
    if pattern in EVERY_PATH:
        return EVERY_PATH[0]
    return pattern


def fits(pieces: tuple[str, ...], anchored: bool, target: str, find: Find) -> bool:
    """Return whether a pattern matches ``target``, in which ``find`` searches."""
    if not target.startswith(pieces[0]):
        return False
    position = len(pieces[0])
    if anchored and len(pieces) == 1:
        return position == len(target)

    # One search spares a long walk to a last piece that is not there. Each piece
    # between the first and the last takes up at least one character before it.
    if len(pieces) > 3 and find(pieces[-1], len(pieces) - 2) < 0:
        return False

    # An anchored pattern's last piece belongs at the end, not at its earliest place.
    floating = pieces[1:-1] if anchored else pieces[1:]
    for piece in floating:
        position = find(piece, position)
        if position < 0:
            return False
        position += len(piece)
    return not anchored or target.endswith(pieces[-1], position)


def tester(target: str, pattern_count: int) -> Callable[[Pattern], bool]:
    """Return a function that says whether a pattern matches ``target``.

    If many patterns are to be tried on a long target, the target is indexed. The total
    cost then does not grow with their number times its length.
    """
    needs_index = pattern_count * len(target) > _SCAN_BUDGET
    find = find_folded = _finder(target, needs_index)
    folded = fold_query_slashes(target)
    if folded != target:
        find_folded = _finder(folded, needs_index)

    def matches(pattern: Pattern) -> bool:
        pieces, anchored, folds = pattern
        if folds:
            return fits(pieces, anchored, folded, find_folded)
        return fits(pieces, anchored, target, find)

    return matches


def _finder(text: str, needs_index: bool) -> Find:
    if needs_index:
        return _SuffixIndex(text).find
    return text.find


class _SuffixIndex:
    """Does what ``str.find`` does, without scanning the text for each search.

    A piece occurs wherever a suffix of the text starts with it. Once the suffixes are
    sorted, all that start with one piece are neighbours, and bisection finds them. To
    bound the memory, only the first ``_width`` characters of each suffix are kept.
    """

    def __init__(self, text: str) -> None:
        self._text = text
        self._width = max(_INDEX_BYTES // len(text), 16)
        suffixes = [text[start : start + self._width] for start in range(len(text))]
        self._starts = sorted(range(len(text)), key=suffixes.__getitem__)
        self._suffixes = [suffixes[start] for start in self._starts]
        # For each piece that has been searched for, all its places in ascending order.
        self._places: dict[str, list[int]] = {}

    def find(self, piece: str, start: int) -> int:
        places = self._places.get(piece)
        if places is None:
            if len(piece) > self._width:
                return self._text.find(piece, start)
            low = bisect_left(self._suffixes, piece)
            # The highest character sorts after whatever follows the piece in a suffix.
            high = bisect_left(self._suffixes, piece + "\U0010ffff", low)
            places = sorted(self._starts[low:high])
            self._places[piece] = places
        index = bisect_left(places, start)
        if index == len(places):
            return -1
        return places[index]
