"""Keeps copies of robots.txt in memory, within a number of origins and of bytes."""

from collections import OrderedDict
from collections.abc import Callable
from logging import ERROR
from typing import NamedTuple

from ..protocol.footprint import Growth, footprint, growth_of
from ..protocol.origins import Origin
from ..reporting.log import Log
from .site import CacheState, Kind, Site, is_past, too_large

# Real files keep to this on average.
BYTES_PER_ORIGIN = 20_000
MIN_BYTES = 64_000_000
# A waiting request, or the scheduler's queue, may keep a copy of up to this many bytes
# alive after the cache has evicted it. Such a copy is called light.
_LIGHT = 50_000

_DOES_NOT_FIT = (
    "%s %s, so the site's requests fail. "
    "A larger ROBOTS_RFC_CACHE_SIZE makes room for it."
)


class Weight(NamedTuple):
    """The bytes that a copy takes, and how far it had been parsed when measured."""

    growth: Growth
    size: int


class Trace(NamedTuple):
    """The fields of a Site by which it can be recognised later, without its file."""

    origin: Origin
    expires: float
    # This tells the copy from any other copy of the same origin.
    cache_state: CacheState


# What a request keeps of the copy that allowed it, while it waits for its turn. A light
# copy is kept itself, and then need not be fetched again if it is evicted meanwhile.
RulesReference = Site | Trace


class Memory:
    """Owns the copies and the count of their bytes.

    When there are too many of either, the copy that was used least recently is evicted.
    """

    def __init__(self, origins: int, log: Log, on_eviction: Callable[[], None]) -> None:
        self._max_origins = origins
        self._max_bytes = max(origins * BYTES_PER_ORIGIN, MIN_BYTES)
        self._log = log
        self._on_eviction = on_eviction
        self._sites: OrderedDict[Origin, Site] = OrderedDict()
        self._bytes = 0
        # How many origins fit, if their files are like those that are here now.
        self.capacity = origins

    def has(self, origin: Origin) -> bool:
        return origin in self._sites

    def get(self, origin: Origin) -> Site | None:
        """Return the origin's copy, fresh or not, and count that as a use."""
        site = self._sites.get(origin)
        if site:
            self._sites.move_to_end(origin)
        return site

    def add(self, site: Site, weight: Weight | None) -> Site:
        """Keep the result of a lookup, or a stand-in if it does not fit. Return that.

        ``weight`` is for a large file, which the caller has measured on a thread.
        """
        if weight and weight.size > self._max_bytes:
            site = self._stand_in_for(site)
            weight = None
        self._keep(site, weight)
        return site

    def hold_on(self, origin: Origin, earlier: Site | None) -> Site | None:
        """Return the origin's copy for the caller to keep alive, if the copy is light.

        If the origin has been evicted, ``earlier`` first takes its place again.
        """
        if earlier and origin not in self._sites:
            self._keep(earlier)
        site = self._sites.get(origin)
        if site and site.cache_state.size <= _LIGHT:
            return site
        return None

    # A file is parsed as it is used, so it may have grown after any use.

    def measure(self, site: Site) -> Weight | None:
        """Return None if the copy has not grown since it was last measured.

        This changes nothing, so any thread may call it.
        """
        growth = growth_of(site.robots)
        if growth == site.cache_state.growth:
            return None
        size = footprint(site.robots)
        if site.tdmrep:
            size += site.tdmrep.size
        return Weight(growth, size)

    def note_growth(self, site: Site, weight: Weight) -> None:
        """Make room for a copy that has grown, or replace it if it no longer fits."""
        if weight.size > self._max_bytes and self.get(site.origin) is site:
            self._keep(self._stand_in_for(site))
        self._count(site, weight)
        self._evict_excess()

    # A request that was allowed may wait for long before it is sent.

    def reference_to(self, site: Site) -> RulesReference | None:
        """Return None if there is no copy that could expire or change."""
        if site.kind is Kind.UNASKED:
            return None
        if site.cache_state.size <= _LIGHT:
            return site
        return Trace(site.origin, site.expires, site.cache_state)

    def still_good(
        self, rules: RulesReference, number: int | None, *, restore: bool = False
    ) -> bool:
        """Whether a request that has waited may go by the copy that ``rules`` names.

        It may unless the copy has been replaced or has expired. But the first request
        to go by a copy may do so even after it has expired. Otherwise a delay that is
        as long as a copy's life would let no request through.

        ``number`` identifies the request, which thereby becomes the first if there was
        none. Pass None only to ask. With ``restore``, an evicted copy is put back.
        """
        state = rules.cache_state
        newest = self._sites.get(rules.origin)
        if newest and newest.cache_state is not state:
            return False
        if restore and not self.get(rules.origin) and isinstance(rules, Site):
            self._keep(rules)
        if state.first_request is None:
            state.first_request = number
        return state.first_request == number or not is_past(rules.expires)

    def _keep(self, site: Site, weight: Weight | None = None) -> None:
        old = self._sites.pop(site.origin, None)
        if old:
            self._bytes -= old.cache_state.size
        self._sites[site.origin] = site
        self._bytes += site.cache_state.size
        weight = weight or self.measure(site)
        if weight:
            self._count(site, weight)
        self._evict_excess()

    def _count(self, site: Site, weight: Weight) -> None:
        state = site.cache_state
        # An evicted copy lives on while it is used, but no longer counts.
        if self._sites.get(site.origin) is site:
            self._bytes += weight.size - state.size
        state.growth = weight.growth
        state.size = weight.size

    def _evict_excess(self) -> None:
        sites = self._sites
        while len(sites) > self._max_origins or (
            self._bytes > self._max_bytes and len(sites) > 1
        ):
            _, evicted = sites.popitem(last=False)
            self._bytes -= evicted.cache_state.size
            self._on_eviction()

        room_for_one = max(self._bytes // len(sites), 1)
        if room_for_one > _LIGHT:
            # Nobody else keeps such copies alive, so they must stay here for a whole
            # round of the scheduler's queue.
            room_for_one *= 2
        self.capacity = min(self._max_origins, self._max_bytes // room_for_one)

    def _stand_in_for(self, site: Site) -> Site:
        stand_in = too_large(site)
        topic = "had rules that did not fit"
        url = site.origin.robots_url
        self._log.of_site(ERROR, topic, _DOES_NOT_FIT, url, stand_in.fetch)
        return stand_in
