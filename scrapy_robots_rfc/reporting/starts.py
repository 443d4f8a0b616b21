"""Which sites have blocked all their start URLs."""

from collections.abc import Iterator
from dataclasses import dataclass

from scrapy import Request

from ..protocol.origins import origin_of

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

    def note_passed(self, request: Request) -> None:
        if name := self._site_of(request):
            self._sites[name] = None

    def note_blocked(self, request: Request, description: str) -> None:
        if (name := self._site_of(request)) and (blocked := self._sites.setdefault(name, _Blocked(description))):
            blocked.count += 1

    def all_blocked(self) -> Iterator[tuple[str, int, str]]:
        """Each such origin, how many it blocked, and the first."""
        return ((name, blocked.count, blocked.first) for name, blocked in self._sites.items() if blocked)

    def _site_of(self, request: Request) -> str | None:
        if not request.meta.get("is_start_request") or request.meta.get("depth"):  # a link may be given a page's meta
            return None
        try:
            origin = origin_of(request.url)
        except ValueError:
            return None
        return origin.name if origin and (origin.name in self._sites or len(self._sites) < self._limit) else None
