"""The copies of robots.txt that are in memory, within a number of origins and a number of bytes."""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakKeyDictionary

from ..protocol.footprint import Growth, footprint, growth_of
from ..protocol.origins import Origin
from .cpu_share import CpuShare
from .site import Kind, Site, is_past

BYTES_PER_ORIGIN = 20_000  # an average that real files keep to
MIN_BYTES = 64_000_000
_LIGHT = 50_000  # bytes of a copy that a waiting request, or the scheduler's queue, may keep alive


@dataclass(slots=True)
class _Use:
    """What changes about one frozen copy as requests use it."""

    throttle: CpuShare = field(default_factory=CpuShare)
    served: int | None = None  # the number of the first request that went by it
    growth: Growth | None = None
    size: int = 0

    @property
    def is_light(self) -> bool:
        return self.size <= _LIGHT


class Weight(NamedTuple):
    """The bytes that a copy takes, and how far it had been parsed when they were counted."""

    growth: Growth
    size: int


class RulesReference(NamedTuple):
    """What a request keeps of the copy that allowed it while it waits for its turn, which can be long."""

    origin: Origin
    expires: float
    use: _Use
    site: (
        Site | None
    )  # so that a copy which is evicted meanwhile need not be fetched again; None if it is large


class Memory:
    """Owns the copies, what changes about them, and the count of their bytes. The least recently used goes first."""

    def __init__(self, origins: int, on_eviction: Callable[[], None]) -> None:
        self._max_origins = origins
        self._max_bytes = max(origins * BYTES_PER_ORIGIN, MIN_BYTES)
        self._on_eviction = on_eviction
        self._sites: OrderedDict[Origin, Site] = OrderedDict()
        self._uses: WeakKeyDictionary[Site, _Use] = (
            WeakKeyDictionary()
        )  # an evicted copy lives on while it is used
        self._bytes = 0
        self.capacity = (
            origins  # how many fit, if their files are like those that it has
        )

    def has(self, origin: Origin) -> bool:
        return origin in self._sites

    def get(self, origin: Origin) -> Site | None:
        if site := self._sites.get(origin):
            self._sites.move_to_end(origin)
        return site

    def hold_on(self, origin: Origin, earlier: Site | None) -> Site | None:
        """The origin's copy, unless it is large. If that has been evicted, ``earlier`` takes its place again."""
        if earlier and origin not in self._sites:
            self.keep(earlier)
        site = self._sites.get(origin)
        return site if site and self._uses[site].is_light else None

    def keep(self, site: Site, weight: Weight | None = None) -> None:
        if old := self._sites.pop(site.origin, None):
            self._bytes -= self._uses[old].size
        self._sites[site.origin] = site
        self._bytes += self._uses.setdefault(site, _Use()).size
        self._count(site, weight or self.measure(site))
        self._trim()

    def measure(self, site: Site) -> Weight | None:
        """None if the copy has not grown since it was last counted. It changes nothing, so any thread may call it."""
        use, growth = self._uses.get(site), growth_of(site.robots)
        return (
            None
            if use and growth == use.growth
            else Weight(growth, footprint(site.robots))
        )

    def has_room_for(self, weight: Weight) -> bool:
        return weight.size <= self._max_bytes

    def note_weight(self, site: Site, weight: Weight | None) -> None:
        """A file is parsed as it is used, so this follows each use."""
        if weight:
            self._count(site, weight)
            self._trim()

    def throttle(self, site: Site) -> CpuShare:
        return self._uses[site].throttle

    def may_serve(self, site: Site) -> bool:
        # Each copy serves at least one request. Else a delay as long as a copy's life would let none through.
        return site.fresh or self._uses[site].served is None

    def reference_to(self, site: Site) -> RulesReference | None:
        """None if there is no copy that could expire or change."""
        if site.kind is Kind.UNASKED:
            return None
        use = self._uses[site]
        return RulesReference(
            site.origin, site.expires, use, site if use.is_light else None
        )

    def still_good(
        self, reference: RulesReference, number: int, *, restore: bool = False
    ) -> bool:
        """Whether the request of that number may go by its copy after a wait. If so, the copy has served.

        With ``restore``, a copy that has been evicted meanwhile comes back into the cache.
        """
        newest = self._sites.get(reference.origin)
        if newest and self._uses[newest] is not reference.use:
            return False
        if restore and not self.get(reference.origin) and reference.site:
            self.keep(reference.site)
        if reference.use.served is None:
            reference.use.served = number
        return reference.use.served == number or not is_past(reference.expires)

    def _count(self, site: Site, weight: Weight | None) -> None:
        if weight:
            use = self._uses[site]
            if self._sites.get(site.origin) is site:
                self._bytes += weight.size - use.size
            use.growth, use.size = weight

    def _trim(self) -> None:
        while len(self._sites) > self._max_origins or (
            self._bytes > self._max_bytes and len(self._sites) > 1
        ):
            self._bytes -= self._uses[self._sites.popitem(last=False)[1]].size
            self._on_eviction()
        average = self._bytes // len(self._sites) or 1
        # Nobody can hold on to large copies, so those must outlast a round of the queue in the cache itself.
        self.capacity = min(
            self._max_origins,
            self._max_bytes // (average if average <= _LIGHT else 2 * average),
        )
