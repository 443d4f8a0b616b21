"""The wildcard rules under one literal prefix, arranged so that few need trying."""

from collections.abc import Iterator

from .patterns import Pattern, tester

Wildcard = tuple[int, str, Pattern]  # rank, longest piece after the prefix, pattern

_Window = tuple[str, str, str, str]

_FEW = 64  # rules that are quicker to try than to look up


class Crowd:
    """Many rules. Each is filed under a little-used window of its text, which a target must contain."""

    __slots__ = ("by_window", "outer", "unfiled")

    def __init__(self, rules: list[Wildcard], outer: "Wildcards") -> None:
        self.outer = outer
        self.by_window: dict[_Window, list[Wildcard]] = {}
        self.unfiled: list[Wildcard] = []
        for rule in rules:
            window = self._rare_window(rule[1]) if len(rules) > _FEW else None
            (self.by_window.setdefault(window, []) if window else self.unfiled).append(
                rule
            )

    def _rare_window(self, piece: str) -> _Window | None:
        rarest, fewest = None, 0
        for window in _windows(piece):
            if window not in self.by_window:
                return window
            if not rarest or len(self.by_window[window]) < fewest:
                rarest, fewest = window, len(self.by_window[window])
        return rarest


Wildcards = tuple[Wildcard, ...] | Crowd  # a tuple has its best rank first


def nest(rules: list[Wildcard], outer: Wildcards) -> Wildcards:
    """A prefix's own rules together with those of the prefixes that it starts with."""
    if isinstance(outer, tuple) and len(rules) + len(outer) <= _FEW:
        return tuple(sorted([*rules, *outer], reverse=True))
    return Crowd(rules, outer)


def best_wildcard(wildcards: Wildcards, target: str, folded: str, best: int) -> int:
    """The best rank among the rules that match, if it beats ``best``."""
    text = target if folded == target else target + folded
    candidates = _candidates(wildcards, text)
    if len(candidates) <= _FEW:
        candidates = [rule for rule in candidates if rule[1] in text]
    if candidates:
        test = tester(target, len(candidates))
        for rank, _, pattern in candidates:
            if rank > best and test(pattern):
                best = rank
    return best


def _candidates(wildcards: Wildcards, text: str) -> list[Wildcard]:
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
