"""One path pattern: reading it, and matching it without backtracking (RFC 9309 2.2.3)."""

from bisect import bisect_left
from collections.abc import Callable

from .dialect import Profile
from .encoding import octets_of, readings
from .targets import escape, fold_query_slashes, is_normal, normalise

# The literal pieces around the stars, whether a "$" ends it, and whether it meets a folded query.
Pattern = tuple[tuple[str, ...], bool, bool]
Find = Callable[[str, int], int]

EVERY_PATH = ((("/",), False, False), (("",), False, False))  # "/" and "*"

_SCAN_BUDGET = 400_000  # characters that one check may scan before an index of the target is cheaper
_INDEX_BYTES = 8_000_000
_SEPARATOR = "\n"  # normalising leaves none


def spellings(value: str, profile: Profile) -> set[str]:
    """RFC 9309 2.2.2: a rule that is not UTF-8 may be bridged. It keeps its raw meaning too.

    Browsers and Scrapy send a link's path in UTF-8 but its query in the page's encoding, so that mixture counts too.
    """
    if value.isascii() or not profile.repair_encoding:
        return {value}
    path, mark, query = value.partition("?")
    mixed = {octets_of(text) + mark + query for text in readings(path, profile.charset)}
    return {value, *map(octets_of, readings(value, profile.charset)), *mixed}


def read_pattern(
    value: str, profile: Profile, known_normal: bool = False
) -> tuple[int, Pattern]:
    """A pattern's length, which is how specific it is, and the pattern."""
    length = len(value)
    folds = "?" in value and profile.normalize_percent
    if (
        known_normal
        and profile.count_wildcards
        and "$" not in value
        and "**" not in value
    ):  # the usual case, in short
        return length, (tuple(value.removesuffix("*").split("*")), False, folds)
    anchored = value[-1:] == "$"
    pieces = (value[:-1] if anchored else value).split("*")
    wildcards = len(pieces) - 1 + anchored
    if not (known_normal or is_normal(value)):
        pieces = list(map(normalise if profile.normalize_percent else escape, pieces))
        if folds:
            pieces = fold_query_slashes(_SEPARATOR.join(pieces)).split(_SEPARATOR)
        length = sum(map(len, pieces)) + wildcards
    if len(pieces) > 1 and not pieces[-1]:
        anchored = False
        pieces.pop()
    if "**" in value:
        pieces = [pieces[0], *filter(None, pieces[1:])]
    return length if profile.count_wildcards else length - wildcards, (
        tuple(pieces),
        anchored,
        folds,
    )


def plainest(pattern: Pattern) -> Pattern:
    return EVERY_PATH[0] if pattern in EVERY_PATH else pattern


def fits(pieces: tuple[str, ...], anchored: bool, target: str, find: Find) -> bool:
    """Each piece takes its earliest place, which leaves the most room for the rest."""
    if not target.startswith(pieces[0]):
        return False
    position = len(pieces[0])
    if anchored and len(pieces) == 1:
        return position == len(target)
    if len(pieces) > 3 and find(pieces[-1], len(pieces) - 2) < 0:
        return False  # one search spares a long walk to a last piece that is not there
    for piece in pieces[1 : -1 if anchored else None]:
        position = find(piece, position)
        if position < 0:
            return False
        position += len(piece)
    return not anchored or target.endswith(pieces[-1], position)


def tester(target: str, pattern_count: int) -> Callable[[Pattern], bool]:
    """A test of patterns against ``target`` whose total cost does not grow with count times length."""
    crowded = pattern_count * len(target) > _SCAN_BUDGET
    folded = fold_query_slashes(target)
    find = _SuffixIndex(target).find if crowded else target.find
    find_folded = (
        find
        if folded == target
        else _SuffixIndex(folded).find
        if crowded
        else folded.find
    )

    def test(pattern: Pattern) -> bool:
        pieces, anchored, folds = pattern
        return (
            fits(pieces, anchored, folded, find_folded)
            if folds
            else fits(pieces, anchored, target, find)
        )

    return test


class _SuffixIndex:
    """``str.find`` by bisection of the text's sorted suffixes."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._width = max(_INDEX_BYTES // len(text), 16)
        suffixes = [text[start : start + self._width] for start in range(len(text))]
        self._starts = sorted(range(len(text)), key=suffixes.__getitem__)
        self._suffixes = [suffixes[start] for start in self._starts]
        self._places: dict[str, list[int]] = {}

    def find(self, piece: str, start: int) -> int:
        places = self._places.get(piece)
        if places is None:
            if len(piece) > self._width:
                return self._text.find(piece, start)
            low = bisect_left(self._suffixes, piece)
            high = bisect_left(self._suffixes, piece + "\U0010ffff", low)
            places = self._places[piece] = sorted(self._starts[low:high])
        index = bisect_left(places, start)
        return places[index] if index < len(places) else -1
