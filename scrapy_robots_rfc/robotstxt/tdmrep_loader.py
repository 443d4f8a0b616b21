"""Adds a site's tdmrep.json to its rules. This ends a lookup for the purpose ai-train.

The file is kept wherever robots.txt is: with the Site in memory, in the store, in
Scrapy's HTTP cache and in the archive. It is looked up again whenever robots.txt is.
``tdmrep_fetching.py`` asks the site for it.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from logging import WARNING
from time import monotonic

from ..crawl.context import CrawlContext
from ..protocol.access import FailedFetch, is_success, lifetime
from ..protocol.markup import is_markup
from ..protocol.origins import Origin
from ..protocol.tdmrep import (
    NOTHING_RESERVED,
    Malformed,
    TdmRep,
    read_tdmrep,
    tdmrep_url,
)
from ..stores.client import StoreClient
from ..stores.records import Key
from .large_files import LARGE, LargeFiles
from .lookup import Found, Lookup
from .site import Site
from .sources import CLOCK_SKEW, agent_in_store
from .tdmrep_fetching import TdmRepFetcher

_MALFORMED = "%s %s, so it reserves nothing"
_UNREACHABLE = "%s is unreachable (%s), so %s"


class TdmRepLoader:
    """Chooses among the copies of the file, and counts what it finds.

    ``on_contact`` gets the age of a fetch that another run or worker made.
    """

    def __init__(
        self,
        context: CrawlContext,
        store: StoreClient | None,
        fetcher: TdmRepFetcher,
        large_files: LargeFiles,
        on_contact: Callable[[Origin, float], None],
    ) -> None:
        self._context = context
        self._config = context.config
        self._store = store
        self._fetcher = fetcher
        self._large_files = large_files
        self._on_contact = on_contact

    async def add_to(self, site: Site, lookup: Lookup) -> tuple[Site, Found | None]:
        """Return the site with its reservations, and the answer if it is a new one."""
        if site.tdmrep or not await self._fetcher.is_wanted(site, lookup):
            return site, None
        earlier = lookup.replaces
        if earlier and earlier.tdmrep and earlier.fresh:
            # This lookup has only tried another route to robots.txt.
            return replace(site, tdmrep=earlier.tdmrep), None

        stored = await self._from_store(lookup)
        if stored and self._is_fresh(stored):
            return await self._adopt(site, stored, lookup), stored

        found = await self._fetcher.fetch(site, lookup)
        if isinstance(found, FailedFetch):
            return await self._despite_outage(site, found, stored, lookup)
        if self._store and found.source == "network":
            self._store.save(self._key(lookup), found.answer)
        return await self._adopt(site, found, lookup), found

    async def _from_store(self, lookup: Lookup) -> Found | None:
        if not self._store:
            return None
        stored = await lookup.scope.wait(self._store.load(self._key(lookup)))
        if not stored:
            return None
        self._on_contact(lookup.origin, stored.age)
        return Found(stored.answer, "store", stored.age)

    def _is_fresh(self, stored: Found) -> bool:
        seconds = lifetime(stored.answer, self._config.cache_ttl)
        return -CLOCK_SKEW < stored.age < seconds

    async def _adopt(self, site: Site, found: Found, lookup: Lookup) -> Site:
        """The Site expires no later than its copy of this file does."""
        expires = site.expires
        if not self._fetcher.is_replay:
            expires = min(expires, monotonic() + self._config.cache_ttl - found.age)
        return replace(site, tdmrep=await self._read(found, lookup), expires=expires)

    async def _despite_outage(
        self, site: Site, outage: FailedFetch, stored: Found | None, lookup: Lookup
    ) -> tuple[Site, Found | None]:
        """As with robots.txt, an earlier copy outlasts an outage."""
        earlier = lookup.replaces
        outcome = "an earlier copy is used"
        if earlier and earlier.tdmrep:
            tdmrep = earlier.tdmrep
            stored = None
        elif stored:
            tdmrep = await self._read(stored, lookup)
        else:
            tdmrep = TdmRep(problem=f"is unreachable ({outage.cause})")
            outcome = "it reserves nothing"

        self._count("unreachable")
        topic = "had an unreachable tdmrep.json"
        url = tdmrep_url(site.origin)
        log = self._context.log
        log.of_site(WARNING, topic, _UNREACHABLE, url, outage.cause, outcome)
        return replace(site, tdmrep=tdmrep), stored

    async def _read(self, found: Found, lookup: Lookup) -> TdmRep:
        answer = found.answer
        if not is_success(answer.status):
            return NOTHING_RESERVED
        work = partial(read_tdmrep, answer)
        try:
            if len(answer.body) > LARGE:
                tdmrep = await self._large_files.run(work, lookup.scope.wait)
            else:
                tdmrep = work()
        except Malformed as problem:
            self._count("malformed")
            # Many sites answer every unknown path with a page, and mean nothing by it.
            if is_markup(answer.body):
                return NOTHING_RESERVED
            topic = "had a malformed tdmrep.json"
            url = tdmrep_url(lookup.origin)
            self._context.log.of_site(WARNING, topic, _MALFORMED, url, str(problem))
            return TdmRep(problem=str(problem))
        self._count("read")
        return tdmrep

    def _count(self, outcome: str) -> None:
        self._context.crawler.stats.inc_value(f"robots_rfc/tdmrep/{outcome}")

    def _key(self, lookup: Lookup) -> Key:
        return Key(tdmrep_url(lookup.origin), agent_in_store(self._context, lookup))
