"""One try by one route: from the store, from Scrapy's HTTP cache, or from the site."""

from collections.abc import Awaitable, Callable
from functools import partial
from logging import INFO
from time import monotonic

from ..crawl.context import CrawlContext
from ..crawl.waiters import Scope, after
from ..protocol.access import (
    Answer,
    FailedFetch,
    Meaning,
    is_outage,
    lifetime,
    meaning_of,
)
from ..protocol.agents import product_token
from ..protocol.copies import NO_COPY
from ..protocol.encoding import LOOKAHEAD
from ..protocol.markup import is_markup
from ..protocol.origins import Origin
from ..stores.client import StoreClient
from ..stores.lease import LEASE, Lease
from ..stores.records import Key
from .connections import Connections
from .fetching import Fetched, Fetcher
from .lookup import Found, Lookup
from .reading import Reader
from .routes import Route
from .site import Kind, Site, not_in_replay

# So many seconds pass between two looks at another worker's lease.
_LEASE_POLL = 0.1
# A stored copy may come from this many seconds in the future, since clocks differ.
CLOCK_SKEW = 1

_NOT_IN_REPLAY = (
    "The HTTP cache has no usable %s. "
    "Cached pages are replayed, and no others are fetched."
)


class Sources:
    """Takes the first answer that is fresh, and saves a new one in the store."""

    def __init__(
        self,
        context: CrawlContext,
        store: StoreClient | None,
        fetcher: Fetcher,
        connections: Connections,
        reader: Reader,
        on_contact: Callable[[Origin, float], None],
    ) -> None:
        self._context = context
        self._config = context.config
        self._stats = context.crawler.stats
        self._store = store
        self._fetcher = fetcher
        self._connections = connections
        self._reader = reader
        self._on_contact = on_contact

    async def read(
        self, lookup: Lookup, route: Route, timeout: float
    ) -> Site | FailedFetch:
        lookup.last_route = route
        store = self._store
        if not store:
            return await self._from_site(lookup, route, timeout)

        key = self._key(lookup)
        lease = None
        try:
            site = await self._from_store(store, key, lookup, route)
            if not site:
                # Of the workers that share a store, only one is to fetch the file.
                lease = store.lease(f"fetch:{key.agent}:{key.origin}")
            if lease:
                await _wait_for_other_worker(lease, lookup.scope, timeout)
                site = await self._from_store(store, key, lookup, route)
            if site:
                self._stats.inc_value("robots_rfc/store/hit")
                return site
            self._stats.inc_value("robots_rfc/store/miss")
            return await self._from_site(lookup, route, timeout)
        finally:
            if lease:
                lease.release()

    async def _from_store(
        self, store: StoreClient, key: Key, lookup: Lookup, route: Route
    ) -> Site | None:
        stored = await lookup.scope.wait(store.load(key))
        # Release 0.1.0 stored some answers that are not the site's, like a proxy's 407.
        if not stored or is_outage(stored.answer.status):
            return None
        answer, age = stored
        self._on_contact(lookup.origin, age)

        # Whoever stored the file may have had a lower size limit than ours.
        bytes_wanted = self._config.max_bytes + LOOKAHEAD
        is_too_short = answer.truncated and len(answer.body) < bytes_wanted
        trusted = not is_too_short and age > -CLOCK_SKEW
        found = Found(answer, "store", age)
        return await self._if_fresh(lookup, route, found, trusted=trusted)

    async def _from_site(
        self, lookup: Lookup, route: Route, timeout: float
    ) -> Site | FailedFetch:
        """The connection counts as taken until the file is parsed.

        Otherwise large files could pile up in memory while they wait to be parsed.
        """
        origin = lookup.origin
        trouble = lookup.trouble
        connections = self._connections
        claim = await connections.acquire(lookup.scope, is_retry=trouble is not None)

        def must_end(seconds: float, silence: float) -> bool:
            if connections.must_give_way(claim, silence):
                return True
            return trouble is not None and trouble.cuts_short(seconds)

        try:
            fetch = partial(
                self._fetcher.fetch, origin, route, lookup.scope, timeout, must_end
            )
            return await self._fetch_and_read(lookup, route, fetch)
        finally:
            connections.release(claim)

    async def _fetch_and_read(
        self, lookup: Lookup, route: Route, fetch: Callable[..., Awaitable[Fetched]]
    ) -> Site | FailedFetch:
        # A refresh must reach the site. The HTTP cache would only repeat the old copy.
        fetched = await fetch(cached=not lookup.last_good)
        if lookup.first_fetch is None:
            lookup.first_fetch = fetched
        if self._fetcher.is_replay:
            return await self._from_replay(lookup, fetched)

        if fetched.cache_age is not None:
            if isinstance(fetched.result, Answer):
                found = Found(fetched.result, "http_cache", fetched.cache_age)
                site = await self._if_fresh(lookup, route, found)
                if site:
                    return site
            fetched = await fetch(cached=False)

        result = fetched.result
        if isinstance(result, FailedFetch):
            if result.filtered:
                lookup.routes.go_direct()
            return result
        if self._store:
            self._store.save(self._key(lookup), result)
        return await self._reader.adopt(lookup, Found(result, "network"))

    async def _from_replay(self, lookup: Lookup, fetched: Fetched) -> Site:
        """In a replay of the HTTP cache, a copy is used however old it is."""
        if isinstance(fetched.result, FailedFetch):
            topic = "had no robots.txt in the HTTP cache"
            url = lookup.origin.robots_url
            self._context.log.of_site(INFO, topic, _NOT_IN_REPLAY, url)
            return not_in_replay(lookup.origin, self._config)
        if fetched.cache_age is None:
            found = Found(fetched.result, "network")
        else:
            found = Found(fetched.result, "http_cache", fetched.cache_age)
        return await self._reader.adopt(lookup, found, as_new=True)

    async def _if_fresh(
        self, lookup: Lookup, route: Route, found: Found, *, trusted: bool = True
    ) -> Site | None:
        """Return the Site of an earlier answer, unless the site must be asked again.

        An answer that is too old, or not ``trusted``, may become ``lookup.last_good``.
        It is still good for an outage, and the new fetch keeps to its delay.
        """
        answer, _, age = found
        if not route.bare:
            # What was refused to another client may be shown to this route or login.
            if meaning_of(answer.status) is Meaning.REFUSED:
                return None
            # Likewise, an HTML page may have been a captcha for another client.
            if trusted and is_markup(answer.body):
                site = await self._reader.parse(lookup, answer, age, NO_COPY)
                trusted = site.kind is not Kind.HTML

        if trusted and age < lifetime(answer, self._config.cache_ttl):
            return await self._reader.adopt(lookup, found._replace(age=max(age, 0)))
        if not lookup.last_good or monotonic() - age > lookup.last_good.fetched:
            lookup.last_good = await self._reader.adopt(lookup, found)
        return None

    def _key(self, lookup: Lookup) -> Key:
        return Key(lookup.origin.name, agent_in_store(self._context, lookup))


def agent_in_store(context: CrawlContext, lookup: Lookup) -> str:
    """A site may show each crawler another file, so a key has the User-Agent."""
    user_agent = context.identity.header(lookup.request)
    return product_token(user_agent).lower()


async def _wait_for_other_worker(lease: Lease, scope: Scope, timeout: float) -> None:
    """Return when no other worker is fetching the file.

    The store then has that worker's copy, or else the fetch falls to us.
    """
    deadline = monotonic() + timeout + LEASE
    while await scope.wait(lease.claim()) != 0 and monotonic() < deadline:
        await scope.wait(after(_LEASE_POLL))
