"""How much memory a parsed file takes. It grows as it is used, and a hostile one to many times its size."""

from gc import get_referents
from sys import getsizeof

from .robots import RobotsTxt, rule_sets

_VERDICT = 250  # bytes, without its line
_FEW_VERDICTS = 8

Growth = tuple[int, int, int, bool]


def growth_of(robots: RobotsTxt) -> Growth:
    """Quick. While it stays the same, so does the result of ``footprint``."""
    sets = rule_sets(robots)
    verdicts = max(sum(len(rules._verdicts) for rules in sets), _FEW_VERDICTS)
    statements = sum(rules._statements is not None for rules in sets)
    return len(sets), 1 << verdicts.bit_length(), statements, robots._sitemaps is not None


def footprint(robots: RobotsTxt) -> int:
    """The bytes of all that it refers to, and room for the verdicts that it may make before ``growth_of`` changes."""
    size = len(robots._source.text) + _VERDICT * growth_of(robots)[1]
    seen = {id(robots._source.profile)}
    level: list[object] = [robots]
    while level:
        new = {id(item): item for item in level if id(item) not in seen and not isinstance(item, type)}
        seen.update(new)
        size += sum(map(getsizeof, new.values()))
        level = get_referents(*new.values())
    return size
