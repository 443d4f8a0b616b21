"""How much memory a parsed file takes. It grows as it is used, and a hostile one to many times its size."""

from gc import get_referents
from sys import getsizeof

from .robots import RobotsTxt, rule_sets

_VERDICT = 250  # bytes, without its line
_OFFSET = 4  # bytes for each line, from the first verdict on
_FEW_VERDICTS = 8
_SMALL = 2000  # octets. Most files are, and walking one takes longer than parsing it
_WILDCARDS = (
    "*",
    "$",
    "index.htm",
)  # in some dialects, the last makes a second rule that ends in "$"

Growth = tuple[int, int, int, bool]


def growth_of(robots: RobotsTxt) -> Growth:
    """Quick. While it stays the same, so does the result of ``footprint``."""
    sets = verdicts = statements = 0
    for rules in rule_sets(robots):
        sets += 1
        verdicts += len(rules._verdicts)
        statements += rules._statements is not None
    return (
        sets,
        1 << (verdicts | _FEW_VERDICTS).bit_length(),
        statements,
        robots._sitemaps is not None,
    )


def footprint(robots: RobotsTxt) -> int:
    """At least the bytes that it refers to, and room for the verdicts that it may make before ``growth_of`` changes."""
    text, (sets, verdicts, statements, sitemaps) = (
        robots._source.text,
        growth_of(robots),
    )
    simple = (
        len(text) <= _SMALL
        and sets <= 1
        and not (statements or sitemaps)
        and text.isascii()
    )
    offsets = 0 if simple or robots._source._lengths else _OFFSET * text.count("\n")
    return (
        len(text)
        + _VERDICT * verdicts
        + offsets
        + (_estimated(text) if simple else _measured(robots))
    )


def _estimated(text: str) -> int:
    """An upper bound. Its figures are fitted to ``_measured``, and a test holds them to it."""
    wildcards = sum(map(text.count, _WILDCARDS)) - text.count(
        "*\n"
    )  # a final star leaves a plain prefix
    return 2500 + 4 * len(text) + 100 * text.count("\n") + 500 * wildcards


def _measured(robots: RobotsTxt) -> int:
    size = 0
    seen = {id(robots._source.profile)}
    level: list[object] = [robots]
    while level:
        new = dict(zip(map(id, level), level, strict=True))
        for known in seen.intersection(new):
            del new[known]
        seen.update(
            new, map(id, set(map(type, level)))
        )  # an object refers to its class, and that to everything
        size += sum(map(getsizeof, new.values()))
        level = get_referents(*new.values())
    return size
