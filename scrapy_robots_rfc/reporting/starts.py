"""Finds the sites that have blocked all their start URLs, for a warning at the end."""

from dataclasses import dataclass

from scrapy import Request

_MIN_SITES = 1000


@dataclass(slots=True)
class BlockedStarts:
    """How many start URLs a site has blocked, and a description of the first."""

    count: int = 0
    first: str = ""


class Starts:
    """Owns how start requests have fared, for a limited number of sites."""

    def __init__(self, sites: int) -> None:
        self._limit = max(sites, _MIN_SITES)
        # The origins that have let a start request pass.
        self._passed: set[str] = set()
        # The origins that have blocked every start request so far.
        self.blocked: dict[str, BlockedStarts] = {}

    def follows(self, request: Request, origin: str) -> bool:
        """Whether this is a start request whose outcome still matters."""
        if origin in self._passed:
            return False
        meta = request.meta
        # A link may have inherited the mark from its page's meta, but it has a depth.
        if not meta.get("is_start_request") or meta.get("depth"):
            return False
        if origin in self.blocked:
            return True
        return len(self._passed) + len(self.blocked) < self._limit

    def note_passed(self, origin: str) -> None:
        self._passed.add(origin)
        self.blocked.pop(origin, None)

    def note_blocked(self, origin: str) -> BlockedStarts:
        if origin not in self.blocked:
            self.blocked[origin] = BlockedStarts()
        blocked = self.blocked[origin]
        blocked.count += 1
        return blocked
