"""Finds the most specific of many rules that match a URL (RFC 9309 2.2.2).

The part of the URL that rules are compared with is called the *target*. Trying every
rule on every target would be slow for a large file, so the rules are indexed.

**Ranks.** Of the rules that match, the longest wins, then Allow over Disallow, then
the earlier line. One integer, the rank, holds all three, so the winner is the rule
with the highest rank. From its high bits to its low ones, a rank has the length, a bit
that is set for Allow, and the line number counted down from ``_LAST_LINE``. The rank 0
stands for no rule.

**Prefixes.** A rule's prefix is its text up to the first wildcard, and the rule can
match only a target that starts with that prefix. The prefixes are kept in a sorted
list, and a position in the list is called a *node*. A node's *parent* is the longest
other prefix that its own prefix starts with. Node 0, the empty prefix, is the root::

    node  prefix  parent
    0     ""
    1     "/a"    0
    2     "/a/b"  1
    3     "/c"    0

**A lookup.** Bisection finds the last prefix that does not sort after the target. For
"/a/x", that is "/a/b". The longest prefix that the target starts with is always that
node or one of its ancestors, here "/a". Each node has inherited the best rank and the
wildcard rules of its ancestors, so no other node needs a look.
"""

from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator

from .dialect import Profile
from .lines import ALLOW, Line, Source
from .patterns import fits, read_pattern, spellings
from .targets import ROBOTS_PATH, is_normal, match_plain_url, targets_of
from .verdict import NO_RULE, Reason, Verdict
from .wildcards import Wildcard, Wildcards, best_wildcard, nest

# The three parts of a rank.
_LAST_LINE = (1 << 31) - 1
_ALLOW_BIT = 1 << 31
_PER_OCTET = 1 << 32

# Looking up a member of an enum is slow before Python 3.12.
_BY_RULE = Reason.rule

# A file with more rules is nearly sure to have a line quoted in a verdict. Its lines
# are indexed at once, so that its first refusal is as quick as the others.
_MANY_RULES = 500


class Matcher:
    """Owns the index of one crawler's rules, and the verdicts made from them.

    ``_prefixes``, ``_parents``, ``_ranks`` and ``_wildcards`` have an item for each
    node. In the methods, ``text.removeprefix(prefix) == text`` means
    ``not text.startswith(prefix)``, at half the cost.
    """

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
        own_ranks, own_wildcards = _by_prefix(rules, source.profile)
        prefixes = sorted(own_ranks)
        parents = [0]
        ranks = [own_ranks[""]]
        # A prefix's parent is the node just before it, or an ancestor of that node.
        for parent, prefix in enumerate(prefixes[1:]):
            while parent and prefix.removeprefix(prefixes[parent]) == prefix:
                parent = parents[parent]
            parents.append(parent)
            rank = own_ranks[prefix]
            if rank < ranks[parent]:
                rank = ranks[parent]
            ranks.append(rank)

        self._source = source
        self._keeps_query = source.profile.match_query
        self._prefixes = prefixes
        self._parents = parents
        self._ranks = array("Q", ranks)
        self._wildcards = _inherit_wildcards(own_wildcards, prefixes, parents)
        self._verdicts: dict[int, Verdict] = {}  # by rank
        if len(rules) > _MANY_RULES:
            source.index_lines()

    def check(self, url: str) -> Verdict:
        """Judge an absolute URL, a protocol-relative one or a bare path."""
        # This runs for every request, so its steps are not methods of their own.
        plain = match_plain_url(url)
        if plain and self._keeps_query:
            target = folded = plain[1]
        else:
            target, folded, mended = targets_of(url, self._source.profile)
            # A Request sends the mended URL unless it is verbatim, so both must pass.
            if mended and not self.check(mended).allowed:
                return self.check(mended)

        # Find the longest prefix of the target. Folding changes only the query, which
        # a prefix without "?" does not reach, so the folded target suits every prefix.
        prefixes = self._prefixes
        node = bisect_right(prefixes, folded) - 1
        while node and folded.removeprefix(prefixes[node]) == folded:
            node = self._parents[node]
        best = self._ranks[node]

        # A wildcard rule under that prefix may rank higher.
        wildcards = self._wildcards[node]
        if wildcards:
            if type(wildcards) is tuple and folded == target:
                # The usual case is a few rules, sorted with the best first.
                for rank, longest_piece, pattern in wildcards:
                    if (
                        longest_piece in target
                        and rank > best
                        and fits(pattern[0], pattern[1], target, target.find)
                    ):
                        best = rank
                        break
            else:
                best = best_wildcard(wildcards, target, folded, best)

        exempt = target == ROBOTS_PATH and self._source.profile.robots_txt_allowed
        if not best or exempt:
            return NO_RULE
        verdict = self._verdicts.get(best)
        if verdict is None:
            allowed = (best & _ALLOW_BIT) != 0
            number = _LAST_LINE - (best & _LAST_LINE)
            verdict = Verdict(allowed, _BY_RULE, number, self._source.quote(number))
            self._verdicts[best] = verdict
            self._source.verdicts_made += 1
        return verdict


def _by_prefix(
    rules: list[Line], profile: Profile
) -> tuple[dict[str, int], dict[str, list[Wildcard]]]:
    """Sort the rules by their prefix into two mappings.

    The first has every prefix, with the rank of the best rule that is just that prefix.
    The second has the wildcard rules that start with a prefix.
    """
    ranks = {"": 0}
    wildcards: dict[str, list[Wildcard]] = {}
    # Most files have no rule that needs normalising, which one search can show.
    all_normal = is_normal("/".join([rule[2] for rule in rules])) is not None
    lines: Iterable[Line] = rules
    if profile.index_html:
        lines = _with_directories(rules, profile)

    for number, kind, value in lines:
        tiebreak = _LAST_LINE - number
        if kind is ALLOW:
            tiebreak += _ALLOW_BIT

        normal = all_normal or is_normal(value) is not None
        if normal and "*" not in value and "$" not in value:
            # The usual rule is its own prefix, exactly as it is written. An empty
            # rule matches nothing.
            rank = len(value) * _PER_OCTET + tiebreak
            if value and (value not in ranks or rank > ranks[value]):
                ranks[value] = rank
            continue

        for spelling in (value,) if normal else spellings(value, profile):
            length, pattern = read_pattern(spelling, profile, normal)
            rank = length * _PER_OCTET + tiebreak
            pieces, anchored, _ = pattern
            prefix = pieces[0]
            prefix_rank = ranks.setdefault(prefix, 0)
            if anchored or len(pieces) > 1:
                longest_piece = pieces[-1]
                if len(pieces) > 2:
                    longest_piece = max(pieces[1:], key=len)
                wildcards.setdefault(prefix, []).append((rank, longest_piece, pattern))
            elif rank > prefix_rank:
                ranks[prefix] = rank
    return ranks, wildcards


def _inherit_wildcards(
    own: dict[str, list[Wildcard]], prefixes: list[str], parents: list[int]
) -> list[Wildcards]:
    """Give each node its own wildcard rules and those of its ancestors."""
    wildcards: list[Wildcards] = [()] * len(prefixes)
    if not own:
        return wildcards
    for node, prefix in enumerate(prefixes):
        inherited = wildcards[parents[node]]
        if prefix in own:
            wildcards[node] = nest(own[prefix], inherited)
        else:
            wildcards[node] = inherited
    return wildcards


def _with_directories(rules: list[Line], profile: Profile) -> Iterator[Line]:
    """Yield the rules, and ``Allow: /a/$`` too for each ``Allow: /a/index.html``."""
    for number, kind, value in rules:
        yield number, kind, value
        directory, slash, page = value.rpartition("/")
        if profile.any_index_suffix:
            is_index = page.startswith("index.htm")
        else:
            is_index = page in ("index.html", "index.htm")
        if kind is ALLOW and slash and is_index:
            yield number, kind, f"{directory}/$"
