"""Finds out what an origin's robots.txt says: from the store, the HTTP cache or the site, with retries."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta, timezone
from logging import ERROR, INFO, WARNING
from time import monotonic
from typing import NamedTuple

from scrapy import Request
from scrapy.utils.defer import maybe_deferred_to_future
from twisted.internet.defer import DeferredSemaphore

from ..crawl.archive import ArchiveClient
from ..crawl.context import MAX_SLOW_FETCHES, CrawlContext
from ..crawl.runtime import Scope, Stopping, Stopwatch, after
from ..crawl.store import LEASE, Lease, StoreClient
from ..protocol.access import MAX_REDIRECTS, Answer, Meaning, Outage, is_outage, lifetime, meaning_of
from ..protocol.agents import product_token
from ..protocol.copies import Copy, copy_of
from ..protocol.encoding import LOOKAHEAD
from ..protocol.markup import is_markup
from ..protocol.origins import Origin
from ..settings import Config
from ..stores.records import Key
from .fetching import Fetched, Fetcher
from .routes import MAX_ROUTES, Route, Routes
from .site import Kind, Site, answered, describe_outage, not_in_replay, stale, unreachable

RETRY_DEAD_AFTER = 60.0
FIRST_PAUSE = 0.5
LONGEST_PAUSE = 8.0
LAST_TRY_TIMEOUT = 2.0
_LEASE_POLL = 0.1
_DATABLE = 1e9  # seconds. A greater age comes from a Date header that is nonsense, or from none
_NOT_SHOWN = (Kind.REFUSED, Kind.CLOSED, Kind.UNREACHABLE)  # another route may be shown the file


class Found(NamedTuple):
    """An answer, and how it came to us."""

    answer: Answer
    source: str  # "network", "http_cache" or "store"
    age: float = 0  # infinite if the HTTP cache cannot say


@dataclass(slots=True, eq=False)
class Lookup:
    """One search for an origin's rules. Once it has begun, only the loader writes to it."""

    origin: Origin
    request: Request  # the first that needed it
    routes: Routes
    last_good: Site | None
    given_up: bool  # the origin's requests have been held in vain before
    scope: Scope = field(default_factory=Scope)
    found: dict[Copy, Found] = field(default_factory=dict)  # a Site keeps no body, and the archive needs it


class RulesLoader:
    """Turns a Lookup into a Site, and owns the limit on fetches under way.

    The host's clock must hear of two things before the next fetch: ``on_rules`` gets each copy, with the name that
    it is read by, and ``on_contact`` gets the age of a fetch that another run or worker made.
    """

    def __init__(
        self,
        context: CrawlContext,
        store: StoreClient | None,
        archive: ArchiveClient | None,
        on_rules: Callable[[Site, str], None],
        on_contact: Callable[[Origin, float], None],
    ) -> None:
        self._context = context
        self._config = context.config
        self._stats = context.crawler.stats
        self._store = store
        self._archive = archive
        self._on_rules = on_rules
        self._on_contact = on_contact
        self.fetcher = Fetcher(context)
        settings = context.crawler.settings
        # Retries and spiders' questions do not come through the engine, so it cannot limit them.
        self._connections = DeferredSemaphore(MAX_SLOW_FETCHES + (settings.getint("CONCURRENT_REQUESTS") or 1000))
        self._replay = self.fetcher.replay

    async def load(self, lookup: Lookup) -> Site:
        result = await self._round(lookup, self._config.timeout)
        may_hold = not (lookup.last_good or lookup.given_up or self._config.dry_run)
        if isinstance(result, Outage) and may_hold and not result.filtered:
            with Stopwatch() as held:
                result = await self._retry(lookup, result, held)
        site = result if isinstance(result, Site) else self._give_up(lookup, result)
        await self._put_on_record(lookup, site.copy)
        told_to_wait = isinstance(result, Outage) and result.retry_after
        if site.filtered or (site.kind in _NOT_SHOWN and not (told_to_wait or self._replay)):
            return replace(site, tried=frozenset(lookup.routes.tried))
        return site

    async def _put_on_record(self, lookup: Lookup, copy: Copy) -> None:
        """An earlier lookup's copy, which is used through an outage, is on record already."""
        if self._archive and (found := lookup.found.get(copy)):
            agent = self._context.identity.agent(lookup.request)
            if written := self._archive.add(lookup.origin, agent, found.source, copy, found.answer):
                await lookup.scope.wait(written)

    def _give_up(self, lookup: Lookup, outage: Outage) -> Site:
        url, config = lookup.origin.robots_url, self._config
        if not outage.filtered:
            if lookup.last_good:
                self._warn(url, outage, "Using the last good copy.")
            elif config.defers:
                message = "%s is unreachable (%s). The site's requests are deferred, and it is tried once a minute."
                self._context.log.of_site(WARNING, "were deferred", message, url, outage.cause)
            else:
                report_given_up(self._context, url, describe_outage(outage))
        if lookup.last_good:
            self._stats.inc_value("robots_rfc/cache/stale")
            seconds = max(min(RETRY_DEAD_AFTER, self._config.cache_ttl), outage.retry_after)
            return stale(lookup.last_good, outage, seconds)
        # The requests of a paused engine go back to the scheduler, and are owed a try when they come again.
        seconds = max(0 if self._context.scrapy.paused else RETRY_DEAD_AFTER, outage.retry_after)
        return unreachable(lookup.origin, outage, seconds, config)

    async def _retry(self, lookup: Lookup, outage: Outage, held: Stopwatch) -> Site | Outage:
        if hold := self._config.hold_timeout:
            plan = f"Holding the site's requests for up to {hold:g} s; after that they are {_fate(self._config)}."
            self._warn(lookup.origin.robots_url, outage, plan)
        if not (lookup.last_good or outage.filtered):
            agent = self._context.identity.agent(lookup.request)
            self._context.recorder.outage(lookup.origin.name, agent, describe_outage(outage))
        pause = FIRST_PAUSE
        while (left := hold - held.seconds) > 0 and not (lookup.last_good or outage.filtered):
            await lookup.scope.wait(after(min(max(pause, outage.retry_after), left)))
            if outage.retry_after > left:
                return replace(outage, retry_after=outage.retry_after - left)
            timeout = min(self._config.timeout, max(hold - held.seconds, LAST_TRY_TIMEOUT))
            result = await self._round(lookup, timeout)
            if isinstance(result, Site):
                self._context.log.of_site(INFO, "came back", "%s has answered", lookup.origin.robots_url)
                return result
            outage, pause = result, min(2 * pause, LONGEST_PAUSE)
        return outage

    async def _round(self, lookup: Lookup, timeout: float) -> Site | Outage:
        """One try and, if that fails or is refused, one by each route not yet tried. Those share a timeout."""
        result = await self._try(lookup, lookup.routes.next(), timeout)
        deadline = monotonic() + timeout
        for _ in range(MAX_ROUTES - 1):
            left = deadline - monotonic()
            if self._replay or not (left > 0 and _may_depend_on_route(result) and (route := lookup.routes.untried())):
                break
            other = await self._try(lookup, route, min(timeout, max(left / 2, LAST_TRY_TIMEOUT)))
            if isinstance(result, Outage) or (isinstance(other, Site) and other.kind not in _NOT_SHOWN):
                result = other
        if isinstance(result, Site) and result.kind is Kind.REFUSED and (route := lookup.routes.without_login()):
            other = await self._try(lookup, route, timeout)
            return other if isinstance(other, Site) and other.kind is Kind.READ else result
        return result

    async def _try(self, lookup: Lookup, route: Route, timeout: float) -> Site | Outage:
        if not self._store:
            return await self._from_site(lookup, route, timeout)
        key = self._key(lookup)
        lease = None
        try:
            site = await self._from_store(self._store, key, lookup, route)
            if not site and (lease := self._store.lease(f"fetch:{key.agent}:{key.origin}")):
                await _wait_for_worker(lease, lookup.scope, timeout)
                site = await self._from_store(self._store, key, lookup, route)
            self._stats.inc_value(f"robots_rfc/store/{'hit' if site else 'miss'}")
            return site or await self._from_site(lookup, route, timeout)
        finally:
            if lease:
                lease.release()

    async def _from_store(self, store: StoreClient, key: Key, lookup: Lookup, route: Route) -> Site | None:
        stored = await lookup.scope.wait(store.load(key))
        # Release 0.1.0 stored some answers that are not the site's, such as a proxy's 407.
        if not stored or is_outage(stored.answer.status):
            return None
        answer, age = stored
        self._on_contact(lookup.origin, age)
        long_enough = not answer.truncated or len(answer.body) >= self._config.max_bytes + LOOKAHEAD
        return self._if_fresh(lookup, route, Found(answer, "store", age), trusted=long_enough and age > -1)

    async def _from_site(self, lookup: Lookup, route: Route, timeout: float) -> Site | Outage:
        result, age = await self._fetch(lookup, route, timeout, cached=not lookup.last_good)
        if self._replay:
            if isinstance(result, Outage):
                return self._not_in_replay(lookup)
            return self._adopt(lookup, Found(result, "network" if age is None else "http_cache", age or 0), as_new=True)
        if age is not None:
            if isinstance(result, Answer) and (site := self._if_fresh(lookup, route, Found(result, "http_cache", age))):
                return site
            result, _ = await self._fetch(lookup, route, timeout, cached=False)
        if isinstance(result, Outage):
            if result.filtered:
                lookup.routes.go_direct()
            return result
        if self._store:
            self._store.save(self._key(lookup), result)
        return self._adopt(lookup, Found(result, "network"))

    async def _fetch(self, lookup: Lookup, route: Route, timeout: float, *, cached: bool) -> Fetched:
        if not (permit := self._connections.acquire()).called:
            await maybe_deferred_to_future(permit)
        try:
            if lookup.scope.aborted:
                raise Stopping
            return await self.fetcher.fetch(lookup.origin, route, lookup.scope, timeout, cached=cached)
        finally:
            self._connections.release()

    def _if_fresh(self, lookup: Lookup, route: Route, found: Found, *, trusted: bool = True) -> Site | None:
        """A copy that is too old to use now is still good for an outage, and its delay paces the refresh."""
        answer, _, age = found
        if meaning_of(answer.status) is Meaning.REFUSED and not route.bare:
            return None  # what was refused to another may be shown to this route or login
        if trusted and not route.bare and is_markup(answer.body):  # and it may have been another's captcha
            trusted = answered(lookup.origin, answer, age, self._config).kind is not Kind.HTML
        if trusted and age < lifetime(answer, self._config.cache_ttl):
            return self._adopt(lookup, found._replace(age=max(age, 0)))
        if not lookup.last_good or monotonic() - age > lookup.last_good.fetched:
            lookup.last_good = self._adopt(lookup, found)
        return None

    def _adopt(self, lookup: Lookup, found: Found, *, as_new: bool = False) -> Site:
        """``as_new`` is for a replay, in which no copy expires."""
        answer, _, age = found
        copy = copy_of(answer, datetime.now(timezone.utc) - timedelta(seconds=age) if abs(age) < _DATABLE else None)
        if self._archive:
            lookup.found[copy] = found
        site = answered(lookup.origin, answer, 0 if as_new else age, self._config, copy)
        self._on_rules(site, self._context.identity.agent(lookup.request))
        if 300 <= answer.status < 400:
            message = "%s redirects more than %d times, in a loop or to no web address, so the site has no rules"
            topic = "redirected robots.txt to nowhere"
            self._context.log.of_site(WARNING, topic, message, lookup.origin.robots_url, MAX_REDIRECTS)
        return site

    def _not_in_replay(self, lookup: Lookup) -> Site:
        message = "The HTTP cache has no usable %s. Cached pages are replayed, and no others are fetched."
        self._context.log.of_site(INFO, "had no robots.txt in the HTTP cache", message, lookup.origin.robots_url)
        return not_in_replay(lookup.origin, self._config)

    def _key(self, lookup: Lookup) -> Key:
        return Key(lookup.origin.name, product_token(self._context.identity.header(lookup.request)).lower())

    def _warn(self, url: str, outage: Outage, plan: str) -> None:
        self._context.log.of_site(WARNING, "had an outage", "%s is unreachable (%s). %s", url, outage.cause, plan)


def report_given_up(context: CrawlContext, robots_url: str, fetch: str) -> None:
    fate = "are allowed" if _fate(context.config) == "allowed" else "fail"
    fate += " unless an own rule decides" if context.config.own_rules else ""
    message = "Gave up on %s, which %s. The site's requests %s, until a later try succeeds."
    context.log.of_site(ERROR, "were given up as unreachable", message, robots_url, fetch, fate)


def _fate(config: Config) -> str:
    return "deferred" if config.defers else "allowed" if config.unreachable == "allow" or config.dry_run else "blocked"


def _may_depend_on_route(result: Site | Outage) -> bool:
    """An HTML page may be a captcha, or a proxy's own."""
    return not result.retry_after if isinstance(result, Outage) else result.kind in (*_NOT_SHOWN, Kind.HTML)


async def _wait_for_worker(lease: Lease, scope: Scope, timeout: float) -> None:
    """Until no other worker is fetching the file. The store then has its copy, or the fetch falls to us."""
    deadline = monotonic() + timeout + LEASE
    while await scope.wait(lease.claim()) != 0 and monotonic() < deadline:
        await scope.wait(after(_LEASE_POLL))
