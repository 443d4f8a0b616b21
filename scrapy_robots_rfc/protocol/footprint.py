"""How much memory a parsed file takes.

A ``RobotsTxt`` grows as it is used, since it keeps the indexes and verdicts that it has
made. A hostile file can grow to many times its size. Measuring is slow, so a caller
asks ``growth_of`` often, and ``footprint`` only when that answer has changed.
"""

from gc import get_referents
from sys import getsizeof

from .robots import RobotsTxt, rule_sets

# A verdict takes this much, apart from the text of its line.
_BYTES_PER_VERDICT = 250
# The index of a file's lines takes this much. It may be built for any verdict.
_BYTES_PER_LINE = 4
_FEW_VERDICTS = 8
# A file of up to this many octets gets an estimate. Most files are that small, and
# measuring one takes longer than parsing it.
_SMALL = 2000
# In some dialects, "index.htm" makes a second rule that ends in "$".
_WILDCARDS = ("*", "$", "index.htm")

# The number of indexes, the number of verdicts to allow room for, the number of indexes
# whose usage statements have been read, and whether the sitemaps have been read.
Growth = tuple[int, int, int, bool]


def growth_of(robots: RobotsTxt) -> Growth:
    """Return, quickly, a value that changes whenever ``footprint`` would."""
    indexes = verdicts = with_statements = 0
    for rules in rule_sets(robots):
        indexes += 1
        verdicts += len(rules._verdicts)
        if rules._statements is not None:
            with_statements += 1
    # The room is the next power of two, so it changes only when the verdicts double.
    verdict_room = 1 << (verdicts | _FEW_VERDICTS).bit_length()
    return indexes, verdict_room, with_statements, robots._sitemaps is not None


def footprint(robots: RobotsTxt) -> int:
    """Return an upper bound on the bytes that ``robots`` refers to.

    The bound has room for the verdicts that may be made before ``growth_of`` changes.
    """
    source = robots._source
    text = source.text
    indexes, verdict_room, with_statements, has_sitemaps = growth_of(robots)
    # Between them, the verdicts may quote all of the text.
    room = len(text) + _BYTES_PER_VERDICT * verdict_room

    is_barely_used = indexes <= 1 and not with_statements and not has_sitemaps
    if is_barely_used and len(text) <= _SMALL and text.isascii():
        return room + _estimated(text)
    if not source._lengths:
        room += _BYTES_PER_LINE * text.count("\n")
    return room + _measured(robots)


def _estimated(text: str) -> int:
    """Return an upper bound on ``_measured``. A test holds the figures to that."""
    wildcards = sum(map(text.count, _WILDCARDS))
    # A rule whose star is at its end is kept as a plain prefix.
    wildcards -= text.count("*\n")
    return 2500 + 4 * len(text) + 100 * text.count("\n") + 500 * wildcards


def _measured(robots: RobotsTxt) -> int:
    """Add up the sizes of all that ``robots`` refers to, one level at a time."""
    size = 0
    # Many files share one profile.
    seen = {id(robots._source.profile)}
    level: list[object] = [robots]
    while level:
        unseen = dict(zip(map(id, level), level, strict=True))
        for known in seen.intersection(unseen):
            del unseen[known]
        seen.update(unseen)
        # An object refers to its class, and a class to nearly everything.
        classes = set(map(type, level))
        seen.update(map(id, classes))
        size += sum(map(getsizeof, unseen.values()))
        level = get_referents(*unseen.values())
    return size
