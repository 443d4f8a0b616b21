"""Finds the most specific of many rules (RFC 9309 2.2.2).

One integer ranks a rule: by length, then Allow over Disallow, then the earlier line. 0 is "no rule".
The literal prefixes of all rules are sorted, so bisection finds the longest that a target has. Each prefix
carries the best rank among its own prefixes, and the wildcard rules that start with any of them.
"""

from array import array
from bisect import bisect_right
from collections.abc import Iterator

from .dialect import Profile
from .lines import ALLOW, Line, Source
from .patterns import fits, read_pattern, spellings
from .targets import (
    ROBOTS_PATH,
    fold_query_slashes,
    is_normal,
    match_plain_url,
    target_of,
)
from .verdict import NO_RULE, Reason, Verdict
from .wildcards import Wildcard, Wildcards, best_wildcard, nest

_LAST_LINE = (1 << 31) - 1
_ALLOWS = 1 << 31
_PER_OCTET = 1 << 32
_RULE = Reason.rule
_MANY_RULES = 500  # such a file is nearly sure to be quoted, and its first refusal should be as quick as the others


class Matcher:
    """Owns the index of one crawler's rules, and the verdicts that it has made from them."""

    # "text.removeprefix(prefix) == text" below is "not text.startswith(prefix)" at half the cost.

    __slots__ = (
        "_keeps_query",
        "_parents",
        "_prefixes",
        "_ranks",
        "_source",
        "_verdicts",
        "_wildcards",
    )

    def __init__(self, source: Source, rules: list[Line]) -> None:
        own_ranks, own_wildcards = _compile(rules, source.profile)
        prefixes = sorted(own_ranks)
        parents, ranks = [0], [own_ranks[""]]
        for node, prefix in enumerate(prefixes[1:]):
            while node and prefix.removeprefix(prefixes[node]) == prefix:
                node = parents[node]
            parents.append(node)
            rank = own_ranks[prefix]
            ranks.append(rank if rank > ranks[node] else ranks[node])
        self._source = source
        self._keeps_query = source.profile.match_query
        self._prefixes = prefixes
        self._parents = parents
        self._ranks = array("Q", ranks)
        self._wildcards = _inherited(own_wildcards, prefixes, parents)
        self._verdicts: dict[int, Verdict] = {}
        if len(rules) > _MANY_RULES:
            source.index_lines()

    def check(self, url: str) -> Verdict:
        """Judge an absolute URL, a protocol-relative one or a bare path."""
        if self._keeps_query and (plain := match_plain_url(url)):
            target = folded = plain[1]
        else:
            target = target_of(url, self._source.profile)
            folded = (
                fold_query_slashes(target)
                if self._source.profile.normalize_percent
                else target
            )

        # A prefix without "?" ends before the query, so every prefix can meet the folded target.
        prefixes = self._prefixes
        node = bisect_right(prefixes, folded) - 1
        while node and folded.removeprefix(prefixes[node]) == folded:
            node = self._parents[node]
        best = self._ranks[node]

        if wildcards := self._wildcards[node]:
            if type(wildcards) is tuple and folded == target:
                for rank, longest, pattern in wildcards:
                    if (
                        longest in target
                        and rank > best
                        and fits(pattern[0], pattern[1], target, target.find)
                    ):
                        best = rank
                        break
            else:
                best = best_wildcard(wildcards, target, folded, best)

        if not best or (
            target == ROBOTS_PATH and self._source.profile.robots_txt_allowed
        ):
            return NO_RULE
        verdict = self._verdicts.get(best)
        if verdict is None:
            number = ~best & _LAST_LINE
            verdict = self._verdicts[best] = Verdict(
                best & _ALLOWS > 0, _RULE, number, self._source.quote(number)
            )
        return verdict


def _compile(
    rules: list[Line], profile: Profile
) -> tuple[dict[str, int], dict[str, list[Wildcard]]]:
    """For each literal prefix: the best rule that is just that prefix, and the wildcard rules under it."""
    ranks = {"": 0}
    wildcards: dict[str, list[Wildcard]] = {}
    all_normal = is_normal("/".join([rule[2] for rule in rules])) is not None
    for number, kind, value in (
        _with_directories(rules, profile) if profile.index_html else rules
    ):
        tie = (_LAST_LINE + _ALLOWS if kind is ALLOW else _LAST_LINE) - number
        normal = all_normal or is_normal(value) is not None
        if normal and "*" not in value and "$" not in value:
            rank = len(value) * _PER_OCTET + tie
            if value and (value not in ranks or rank > ranks[value]):
                ranks[value] = rank
            continue
        for spelling in (value,) if normal else spellings(value, profile):
            length, pattern = read_pattern(spelling, profile, normal)
            rank = length * _PER_OCTET + tie
            pieces, anchored, _ = pattern
            prefix_rank = ranks.setdefault(pieces[0], 0)
            if anchored or len(pieces) > 1:
                longest = pieces[-1] if len(pieces) < 3 else max(pieces[1:], key=len)
                wildcards.setdefault(pieces[0], []).append((rank, longest, pattern))
            elif rank > prefix_rank:
                ranks[pieces[0]] = rank
    return ranks, wildcards


def _inherited(
    own: dict[str, list[Wildcard]], prefixes: list[str], parents: list[int]
) -> list[Wildcards]:
    """For each prefix, its own wildcard rules and those of its parents."""
    wildcards: list[Wildcards] = [()] * len(prefixes)
    for node, prefix in enumerate(prefixes) if own else ():
        outer = wildcards[parents[node]]
        wildcards[node] = nest(own[prefix], outer) if prefix in own else outer
    return wildcards


def _with_directories(rules: list[Line], profile: Profile) -> Iterator[Line]:
    for number, kind, value in rules:
        yield number, kind, value
        directory, slash, page = value.rpartition("/")
        is_index = (
            page.startswith("index.htm")
            if profile.any_index_suffix
            else page in ("index.html", "index.htm")
        )
        if kind is ALLOW and slash and is_index:
            yield number, kind, f"{directory}/$"
