"""Finds out what an origin's robots.txt says: from the store, the HTTP cache or the site."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta, timezone
from functools import partial
from logging import ERROR, INFO, WARNING
from time import monotonic
from time import time as unix_time
from typing import NamedTuple
from weakref import WeakValueDictionary

from scrapy import Request

from ..crawl.context import CrawlContext
from ..crawl.trouble import LONGEST_RETRY_AFTER, RETRY_DEAD_AFTER, SHORTEST_TRY, Trouble
from ..crawl.waiters import Scope, after
from ..protocol.access import (
    MAX_REDIRECTS,
    Answer,
    Meaning,
    Outage,
    is_outage,
    lifetime,
    meaning_of,
)
from ..protocol.agents import product_token
from ..protocol.compression import is_gzip
from ..protocol.copies import NO_COPY, Copy, copy_of
from ..protocol.encoding import LOOKAHEAD
from ..protocol.markup import is_markup
from ..protocol.origins import Origin, origin_of
from ..settings import Config
from ..stores.archive_client import ArchiveClient
from ..stores.client import StoreClient
from ..stores.lease import LEASE, Lease
from ..stores.records import Key
from .connections import Connections
from .cpu_share import CpuShare
from .fetching import Fetched, Fetcher
from .large_files import LARGE, LargeFiles
from .routes import MAX_ROUTES, Route, Routes, proxy_of
from .site import Kind, Site, answered, filtered_out, in_trouble, not_in_replay, stale

_LEASE_POLL = 0.1
_DATABLE = 1e9  # seconds. A greater age comes from a Date header that is nonsense, or from none
_SMALL = 10_000  # bytes
_CUT = "%s is read only up to ROBOTS_RFC_MAX_BYTES (%s bytes), so any rules after that are not obeyed"
_NOT_SHOWN = (
    Kind.REFUSED,
    Kind.CLOSED,
    Kind.UNREACHABLE,
)  # another route may be shown the file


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
    is_first: bool  # The cache had nothing for the origin.
    trouble: Trouble | None = None  # set if earlier tries have failed
    first_fetch: Fetched | None = None
    scope: Scope = field(default_factory=Scope)
    found: dict[Copy, Found] = field(
        default_factory=dict
    )  # a Site keeps no body, and the archive needs it


class RulesLoader:
    """Turns a Lookup into a Site, and owns the table of the sites in trouble.

    The host's clock must hear of two things before the next fetch: ``on_rules`` gets each copy, with the name that
    it is read by, and ``on_contact`` gets the age of a fetch that another run or worker made.
    """

    def __init__(
        self,
        context: CrawlContext,
        store: StoreClient | None,
        archive: ArchiveClient | None,
        connections: Connections,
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
        self._connections = connections
        self._parsing = (
            CpuShare()
        )  # so that slow files of many sites are not parsed back to back
        self.large_files = LargeFiles()
        # An entry lasts for as long as the cache has the site, or requests wait for it.
        self._troubles: WeakValueDictionary[Origin, Trouble] = WeakValueDictionary()
        self._replay = self.fetcher.replay

    async def load(self, lookup: Lookup) -> Site:
        trouble = lookup.trouble = self._troubles.get(
            lookup.origin
        ) or self._trouble_of_earlier_run(lookup.origin)
        if (
            trouble and trouble.seconds_left and lookup.is_first
        ):  # Being evicted does not bring its next try forward.
            return in_trouble(lookup.origin, trouble, self._config)
        if trouble:
            trouble.begin_try()
        result = await self._round(lookup, self._config.timeout)
        site = (
            result if isinstance(result, Site) else self._after_failure(lookup, result)
        )
        if not site.trouble and lookup.origin in self._troubles:
            del self._troubles[lookup.origin]
            self._context.log.of_site(
                INFO, "came back", "%s has answered", lookup.origin.robots_url
            )
        await self._put_on_record(lookup, site.copy)
        told_to_wait = isinstance(result, Outage) and result.retry_after
        if site.filtered or (
            site.kind in _NOT_SHOWN and not (told_to_wait or self._replay)
        ):
            return replace(site, tried=frozenset(lookup.routes.tried))
        return site

    async def _put_on_record(self, lookup: Lookup, copy: Copy) -> None:
        """An earlier lookup's copy, which is used through an outage, is on record already."""
        if self._archive and (found := lookup.found.get(copy)):
            agent = self._context.identity.agent(lookup.request)
            if written := self._archive.add(
                lookup.origin, agent, found.source, copy, found.answer
            ):
                await lookup.scope.wait(written)

    def _trouble_of_earlier_run(self, origin: Origin) -> Trouble | None:
        seconds = self._context.answered.not_before.get(origin.name, 0) - unix_time()
        if seconds <= 0 or self._config.dry_run:
            return None
        trouble = self._troubles[origin] = Trouble(
            self._config, self._context.stopwatch
        )
        trouble.fail(
            Outage("it has asked us to wait", min(seconds, LONGEST_RETRY_AFTER)),
            answered=True,
            is_try=False,
        )
        return trouble

    def _after_failure(self, lookup: Lookup, outage: Outage) -> Site:
        origin, config = lookup.origin, self._config
        if lookup.last_good:
            if not outage.filtered:
                self._warn(origin.robots_url, outage, "Using the last good copy.")
            self._stats.inc_value("robots_rfc/cache/stale")
            seconds = max(min(RETRY_DEAD_AFTER, config.cache_ttl), outage.retry_after)
            return stale(lookup.last_good, outage, seconds)
        if outage.filtered:
            return filtered_out(origin, outage, RETRY_DEAD_AFTER, config)
        trouble = self._troubles.setdefault(
            origin, Trouble(config, self._context.stopwatch)
        )
        trouble.fail(
            outage, answered=self._context.answered.include(origin, lookup.request)
        )
        self._context.answered.note_retry_after(origin, outage.retry_after)
        if self._connections.crawl_is_busy:
            trouble.make_way()
        if self._context.scrapy.paused:
            trouble.hurry()  # Its requests go back to the scheduler, and are owed a try when they come again.
        site = in_trouble(origin, trouble, config)
        if trouble.time_is_up and not trouble.keeps_requests:
            report_given_up(self._context, origin.robots_url, site.fetch)
        else:
            self._warn(origin.robots_url, outage, _plan(trouble, config))
        return site

    async def _round(self, lookup: Lookup, timeout: float) -> Site | Outage:
        """One try and, if that fails or is refused, one by each route not yet tried. Those share a timeout."""
        result = await self._try(lookup, lookup.routes.next(), timeout)
        deadline = monotonic() + timeout
        for _ in range(MAX_ROUTES - 1):
            left = deadline - monotonic()
            if self._replay or not (
                left > 0
                and _may_depend_on_route(result)
                and (route := lookup.routes.untried())
            ):
                break
            other = await self._try(
                lookup, route, min(timeout, max(left / 2, SHORTEST_TRY))
            )
            if isinstance(result, Outage) or (
                isinstance(other, Site) and other.kind not in _NOT_SHOWN
            ):
                result = other
        if (
            isinstance(result, Site)
            and result.kind is Kind.REFUSED
            and (route := lookup.routes.without_login())
        ):
            other = await self._try(lookup, route, timeout)
            result = (
                other if isinstance(other, Site) and other.kind is Kind.READ else result
            )
        if (
            isinstance(result, Site)
            and result.kind in (Kind.REFUSED, Kind.HTML)
            and not self._replay
        ):
            return await self._try_without_data(lookup, result, timeout)
        return result

    async def _try_without_data(
        self, lookup: Lookup, site: Site, timeout: float
    ) -> Site | Outage:
        """Only where that cannot show the site an address which the first try kept from it."""
        if not lookup.first_fetch or lookup.first_fetch.cache_age is not None:
            return site
        sent = lookup.first_fetch.sent
        is_made_up = (
            sent is None and site.kind is Kind.HTML
        )  # as by a middleware that renders pages
        went_to_site = (
            sent
            and origin_of(sent.url) == lookup.origin
            and self._context.scrapy.client.is_scrapys
        )
        if not (is_made_up or went_to_site):
            return site
        if not (
            route := lookup.routes.without_data(
                proxy_of(sent or lookup.request, prepared=False)
            )
        ):
            return site
        other = await self._try(lookup, route, timeout)
        return (
            other
            if is_made_up or (isinstance(other, Site) and other.kind is Kind.READ)
            else site
        )

    async def _try(self, lookup: Lookup, route: Route, timeout: float) -> Site | Outage:
        if not self._store:
            return await self._from_site(lookup, route, timeout)
        key = self._key(lookup)
        lease = None
        try:
            site = await self._from_store(self._store, key, lookup, route)
            if not site and (
                lease := self._store.lease(f"fetch:{key.agent}:{key.origin}")
            ):
                await _wait_for_worker(lease, lookup.scope, timeout)
                site = await self._from_store(self._store, key, lookup, route)
            self._stats.inc_value(f"robots_rfc/store/{'hit' if site else 'miss'}")
            return site or await self._from_site(lookup, route, timeout)
        finally:
            if lease:
                lease.release()

    async def _from_store(
        self, store: StoreClient, key: Key, lookup: Lookup, route: Route
    ) -> Site | None:
        stored = await lookup.scope.wait(store.load(key))
        # Release 0.1.0 stored some answers that are not the site's, such as a proxy's 407.
        if not stored or is_outage(stored.answer.status):
            return None
        answer, age = stored
        self._on_contact(lookup.origin, age)
        long_enough = (
            not answer.truncated
            or len(answer.body) >= self._config.max_bytes + LOOKAHEAD
        )
        return await self._if_fresh(
            lookup, route, Found(answer, "store", age), trusted=long_enough and age > -1
        )

    async def _from_site(
        self, lookup: Lookup, route: Route, timeout: float
    ) -> Site | Outage:
        """The permit is kept until the file is parsed, so that large ones cannot pile up."""
        trouble = lookup.trouble
        permit = await self._connections.acquire(
            lookup.scope, is_retry=trouble is not None
        )

        def must_end(seconds: float, silence: float) -> bool:
            return self._connections.must_give_way(permit, silence) or bool(
                trouble and trouble.cuts_short(seconds)
            )

        try:
            fetch = partial(
                self.fetcher.fetch,
                lookup.origin,
                route,
                lookup.scope,
                timeout,
                must_end,
            )
            return await self._fetch_and_adopt(lookup, route, fetch)
        finally:
            self._connections.release(permit)

    async def _fetch_and_adopt(
        self, lookup: Lookup, route: Route, fetch: Callable[..., Awaitable[Fetched]]
    ) -> Site | Outage:
        result, age, _ = fetched = await fetch(cached=not lookup.last_good)
        lookup.first_fetch = lookup.first_fetch or fetched
        if self._replay:
            if isinstance(result, Outage):
                return self._not_in_replay(lookup)
            found = Found(result, "network" if age is None else "http_cache", age or 0)
            return await self._adopt(lookup, found, as_new=True)
        if age is not None:
            found_in_cache = (
                Found(result, "http_cache", age) if isinstance(result, Answer) else None
            )
            if found_in_cache and (
                site := await self._if_fresh(lookup, route, found_in_cache)
            ):
                return site
            result = (await fetch(cached=False)).result
        if isinstance(result, Outage):
            if result.filtered:
                lookup.routes.go_direct()
            return result
        if self._store:
            self._store.save(self._key(lookup), result)
        return await self._adopt(lookup, Found(result, "network"))

    async def _if_fresh(
        self, lookup: Lookup, route: Route, found: Found, *, trusted: bool = True
    ) -> Site | None:
        """A copy that is too old to use now is still good for an outage, and its delay paces the refresh."""
        answer, _, age = found
        if meaning_of(answer.status) is Meaning.REFUSED and not route.bare:
            return (
                None  # what was refused to another may be shown to this route or login
            )
        if (
            trusted and not route.bare and is_markup(answer.body)
        ):  # and it may have been another's captcha
            trusted = (
                await self._read(lookup, answer, age, NO_COPY)
            ).kind is not Kind.HTML
        if trusted and age < lifetime(answer, self._config.cache_ttl):
            return await self._adopt(lookup, found._replace(age=max(age, 0)))
        if not lookup.last_good or monotonic() - age > lookup.last_good.fetched:
            lookup.last_good = await self._adopt(lookup, found)
        return None

    async def _adopt(
        self, lookup: Lookup, found: Found, *, as_new: bool = False
    ) -> Site:
        """``as_new`` is for a replay, in which no copy expires."""
        answer, _, age = found
        copy = copy_of(
            answer,
            datetime.now(timezone.utc) - timedelta(seconds=age)
            if abs(age) < _DATABLE
            else None,
        )
        if self._archive:
            lookup.found[copy] = found
        site = await self._read(lookup, answer, 0 if as_new else age, copy)
        self._on_rules(site, self._context.identity.agent(lookup.request))
        if 300 <= answer.status < 400:
            message = "%s redirects more than %d times, in a loop or to no web address, so the site has no rules"
            topic = "redirected robots.txt to nowhere"
            self._context.log.of_site(
                WARNING, topic, message, lookup.origin.robots_url, MAX_REDIRECTS
            )
        if len(answer.body) > self._config.max_bytes and site.kind is Kind.READ:
            limit = f"{self._config.max_bytes:,}"
            self._context.log.of_site(
                WARNING,
                "had too large a robots.txt",
                _CUT,
                lookup.origin.robots_url,
                limit,
            )
        return site

    async def _read(
        self, lookup: Lookup, answer: Answer, age: float, copy: Copy
    ) -> Site:
        agent = self._context.identity.agent(lookup.request)

        def read_and_parse() -> Site:
            site = answered(lookup.origin, answer, age, self._config, copy)
            site.rules(agent)
            return site

        if len(answer.body) > LARGE or is_gzip(
            answer.body
        ):  # Only release 0.2.0 and older stored a file packed.
            return await self.large_files.parse(read_and_parse, lookup.scope.wait)
        if len(answer.body) > _SMALL:
            return await self._parsing.run(read_and_parse, lookup.scope.wait)
        return read_and_parse()

    def _not_in_replay(self, lookup: Lookup) -> Site:
        message = "The HTTP cache has no usable %s. Cached pages are replayed, and no others are fetched."
        self._context.log.of_site(
            INFO,
            "had no robots.txt in the HTTP cache",
            message,
            lookup.origin.robots_url,
        )
        return not_in_replay(lookup.origin, self._config)

    def _key(self, lookup: Lookup) -> Key:
        return Key(
            lookup.origin.name,
            product_token(self._context.identity.header(lookup.request)).lower(),
        )

    def _warn(self, url: str, outage: Outage, plan: str) -> None:
        self._context.log.of_site(
            WARNING,
            "had an outage",
            "%s is unreachable (%s). %s",
            url,
            outage.cause,
            plan,
        )


def report_given_up(context: CrawlContext, robots_url: str, fetch: str) -> None:
    fate = (
        "are allowed"
        if context.config.unreachable == "allow" or context.config.dry_run
        else "fail"
    )
    fate += " unless an own rule decides" if context.config.own_rules else ""
    message = (
        "Gave up on %s, which %s. The site's requests %s, until a later try succeeds."
    )
    context.log.of_site(
        ERROR, "were given up as unreachable", message, robots_url, fetch, fate
    )


def _plan(trouble: Trouble, config: Config) -> str:
    if trouble.keeps_requests:
        return f"The site's requests wait for it: for {trouble.patience:g} s, and then while there is other work."
    fate = "are allowed" if config.unreachable == "allow" else "fail"
    return f"Holding the site's requests for up to {trouble.patience:g} s; after that they {fate}."


def _may_depend_on_route(result: Site | Outage) -> bool:
    """An HTML page may be a captcha, or a proxy's own."""
    if isinstance(result, Outage):
        return not result.retry_after
    return result.kind in (*_NOT_SHOWN, Kind.HTML)


async def _wait_for_worker(lease: Lease, scope: Scope, timeout: float) -> None:
    """Until no other worker is fetching the file. The store then has its copy, or the fetch falls to us."""
    deadline = monotonic() + timeout + LEASE
    while await scope.wait(lease.claim()) != 0 and monotonic() < deadline:
        await scope.wait(after(_LEASE_POLL))
