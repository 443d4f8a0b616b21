"""Which sites have blocked all their start URLs."""

from collections.abc import Iterator
from dataclasses import dataclass

from scrapy import Request

from ..protocol.origins import Origin

_MIN_SITES = 1000


@dataclass(slots=True)
class _Blocked:
    first: str
    count: int = 0


class Starts:
    """Owns how the start requests of the first sites have fared."""

    def __init__(self, sites: int) -> None:
        self._limit = max(sites, _MIN_SITES)
        self._sites: dict[str, _Blocked | None] = {}  # None once one has passed

    def follows(self, request: Request, origin: Origin) -> bool:
        is_start = request.meta.get("is_start_request") and not request.meta.get(
            "depth"
        )  # a link may inherit meta
        return bool(is_start) and (
            origin.name in self._sites or len(self._sites) < self._limit
        )

    def note_passed(self, origin: Origin) -> None:
        self._sites[origin.name] = None

    def note_blocked(self, origin: Origin, description: str) -> None:
        if blocked := self._sites.setdefault(origin.name, _Blocked(description)):
            blocked.count += 1

    def all_blocked(self) -> Iterator[tuple[str, int, str]]:
        """Each such origin, how many it blocked, and the first."""
        return (
            (name, blocked.count, blocked.first)
            for name, blocked in self._sites.items()
            if blocked
        )
