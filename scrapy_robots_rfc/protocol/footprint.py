"""How much memory a parsed file takes.

A ``RobotsTxt`` grows as it is used, since it keeps the indexes and verdicts that it has
made. A hostile file can grow to many times its size. Measuring is slow, so a caller
asks ``growth_of`` often, and ``footprint`` only when that answer has changed.
"""

from gc import get_referents
from sys import getsizeof

from .robots import RobotsTxt
from .wildcards import Wildcard

# A verdict takes this much, apart from the text of its line.
_BYTES_PER_VERDICT = 250
# The index of a file's lines takes this much. It may be built for any verdict.
_BYTES_PER_LINE = 4
_FEW_VERDICTS = 8

# Upper bounds on the bytes of an object, apart from the characters of its strings.
_STRING = 50
_FILE = 1500
_NUMBER = 32
_WILDCARD_RULE = 210
_WILDCARD_PIECE = 8 + _STRING

# The number of parts that have been made, and the number of verdicts to allow room for.
Growth = tuple[int, int]


def growth_of(robots: RobotsTxt) -> Growth:
    """Return, quickly, a value that changes whenever ``footprint`` would."""
    source = robots._source
    # The room is the next power of two, so it changes only when the verdicts double.
    verdict_room = 1 << (source.verdicts_made | _FEW_VERDICTS).bit_length()
    return source.parts_made, verdict_room


def footprint(robots: RobotsTxt) -> int:
    """Return an upper bound on the bytes that ``robots`` refers to.

    The bound has room for the verdicts that may be made before ``growth_of`` changes.
    """
    source = robots._source
    text = source.text
    parts, verdict_room = growth_of(robots)
    # Between them, the verdicts may quote all of the text.
    room = len(text) + _BYTES_PER_VERDICT * verdict_room

    if not source._lengths:
        room += _BYTES_PER_LINE * text.count("\n")

    # Nearly every file is ASCII, and is only ever read by one name for its rules.
    has_only_rules = parts == len(robots._rules) and not hasattr(robots, "_shared")
    if has_only_rules and text.isascii():
        return room + _estimated(robots)
    return room + _measured(robots)


def _estimated(robots: RobotsTxt) -> int:
    """Return an upper bound on ``_measured``, leaving out the verdicts.

    Measuring a file takes longer than parsing it, so this counts its rules instead.
    A test holds the figures to what is measured.
    """
    source = robots._source
    size = _FILE + len(source.text) + getsizeof(source._lengths)
    for identity, rules in list(robots._rules.items()):
        # Nodes share the wildcard rules that they inherit.
        nodes = rules._wildcards
        groups = dict(zip(map(id, nodes), nodes, strict=True))
        wildcards: set[Wildcard] = set()
        for group in groups.values():
            if not isinstance(group, tuple):
                return _measured(robots)
            size += getsizeof(group)
            wildcards.update(group)
        for _, _, (pieces, _, _) in wildcards:
            size += _WILDCARD_RULE + _WILDCARD_PIECE * len(pieces)
            size += sum(map(len, pieces))

        prefixes = rules._prefixes
        size += sum(map(getsizeof, (prefixes, nodes, rules._parents, rules._ranks)))
        size += (_STRING + _NUMBER) * len(prefixes) + sum(map(len, prefixes))
        size += len(identity) + len(rules._agent or "")
    return size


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
