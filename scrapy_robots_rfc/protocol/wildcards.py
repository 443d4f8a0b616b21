"""The wildcard rules under one prefix, arranged so that few of them need trying.

A rule can match only a target that contains each of the rule's literal pieces. So a
search for its longest piece rules out most rules before they are tried in full.

With thousands of rules, even one search for each is too slow. They are then kept in a
``Crowd``, which files each rule under one *window*: four characters in a row from its
longest piece. ``/*sessionid=`` may be filed under "sess". A lookup slides a window
along the target, and tries only the rules that are filed under the windows it sees.
"""

from collections.abc import Iterator

from .patterns import Pattern, tester

# A rule's rank (see ``matcher``), its longest piece after the prefix, and its pattern.
Wildcard = tuple[int, str, Pattern]

_Window = tuple[str, str, str, str]

# Up to this many rules are quicker to try than to look up.
_FEW_RULES = 64


class Crowd:
    """An index of a prefix's wildcard rules, for when there are many.

    ``outer`` has the rules that the prefix inherits. ``unfiled`` has those that are
    always tried, because they are too short for a window or too few to be worth filing.
    """

    __slots__ = ("by_window", "outer", "unfiled")

    def __init__(self, rules: list[Wildcard], outer: "Wildcards") -> None:
        self.outer = outer
        self.by_window: dict[_Window, list[Wildcard]] = {}
        self.unfiled: list[Wildcard] = []
        worth_filing = len(rules) > _FEW_RULES
        for rule in rules:
            window = self._rarest_window(rule[1]) if worth_filing else None
            if window:
                self.by_window.setdefault(window, []).append(rule)
            else:
                self.unfiled.append(rule)

    def _rarest_window(self, piece: str) -> _Window | None:
        """Return the window of ``piece`` that has the fewest rules so far."""
        rarest = None
        fewest = 0
        for window in _windows(piece):
            if window not in self.by_window:
                return window
            count = len(self.by_window[window])
            if rarest is None or count < fewest:
                rarest = window
                fewest = count
        return rarest


# A few rules are kept in a tuple, with the best rank first.
Wildcards = tuple[Wildcard, ...] | Crowd


def nest(rules: list[Wildcard], outer: Wildcards) -> Wildcards:
    """Combine a prefix's own rules with those that it inherits."""
    if isinstance(outer, tuple) and len(rules) + len(outer) <= _FEW_RULES:
        return tuple(sorted([*rules, *outer], reverse=True))
    return Crowd(rules, outer)


def best_wildcard(wildcards: Wildcards, target: str, folded: str, best: int) -> int:
    """Return the highest rank of a rule that matches, or ``best`` if that is higher."""
    # Some rules are compared with the target and some with its folded form, so a piece
    # in either of the two makes a rule a candidate.
    text = target
    if folded != target:
        text += folded
    candidates = _candidates(wildcards, text)
    if len(candidates) <= _FEW_RULES:
        candidates = [rule for rule in candidates if rule[1] in text]
    if not candidates:
        return best

    matches = tester(target, len(candidates))
    for rank, _, pattern in candidates:
        if rank > best and matches(pattern):
            best = rank
    return best


def _candidates(wildcards: Wildcards, text: str) -> list[Wildcard]:
    """Return the rules, apart from those filed under a window that ``text`` lacks."""
    found: list[Wildcard] = []
    while isinstance(wildcards, Crowd):
        found += wildcards.unfiled
        if wildcards.by_window:
            for window in wildcards.by_window.keys() & _windows(text):
                found += wildcards.by_window[window]
        wildcards = wildcards.outer
    found += wildcards
    return found


def _windows(text: str) -> Iterator[_Window]:
    return zip(text, text[1:], text[2:], text[3:], strict=False)
