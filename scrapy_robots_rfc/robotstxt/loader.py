"""Does one lookup: tries the routes to an origin's robots.txt until one shows it."""

from collections.abc import Callable
from dataclasses import replace
from time import monotonic

from ..crawl.context import CrawlContext
from ..crawl.trouble import SHORTEST_TRY
from ..protocol.access import FailedFetch
from ..protocol.copies import Copy
from ..protocol.origins import Origin, origin_of
from ..protocol.tdmrep import tdmrep_url
from ..stores.archive_client import ArchiveClient
from ..stores.client import StoreClient
from .connections import Connections
from .fetching import Fetcher
from .large_files import LargeFiles
from .lookup import Found, Lookup
from .offers import MAX_ROUTES
from .reading import Reader
from .routes import proxy_of
from .site import Kind, Site, in_trouble
from .sources import Sources
from .tdmrep_fetching import TdmRepFetcher
from .tdmrep_loader import TdmRepLoader
from .troubles import Troubles

# After one of these, another route may yet be shown the file.
_NOT_SHOWN = (Kind.REFUSED, Kind.CLOSED, Kind.UNREACHABLE)


class RulesLoader:
    """Turns a Lookup into a Site.

    The host's clock must hear of two things before the next fetch. ``on_rules`` gets
    each copy, with the crawler's name. ``on_contact`` gets the age of a fetch that
    another run or worker made. In return, ``seconds_left`` says how long it is until a
    host's next turn.
    """

    def __init__(
        self,
        context: CrawlContext,
        store: StoreClient | None,
        archive: ArchiveClient | None,
        connections: Connections,
        on_rules: Callable[[Site, str], None],
        on_contact: Callable[[Origin, float], None],
        seconds_left: Callable[[str], float],
    ) -> None:
        self._context = context
        self._config = context.config
        self._archive = archive
        self.fetcher = Fetcher(context)
        self.large_files = LargeFiles()
        self._is_replay = self.fetcher.is_replay
        self._troubles = Troubles(context, connections)
        reader = Reader(context, self.large_files, on_rules, archives=bool(archive))
        self._reader = reader
        self._sources = Sources(
            context, store, self.fetcher, connections, reader, on_contact
        )
        tdmrep_fetcher = TdmRepFetcher(
            context,
            self.fetcher,
            self._sources,
            connections,
            self.large_files,
            seconds_left,
            on_rules,
        )
        self._tdmrep = TdmRepLoader(
            context, store, tdmrep_fetcher, self.large_files, on_contact
        )

    async def load(self, lookup: Lookup) -> Site:
        trouble = self._troubles.of(lookup.origin)
        lookup.trouble = trouble
        if trouble:
            if trouble.seconds_to_next_try and not lookup.replaces:
                # That the site has been evicted does not bring its next try forward.
                return in_trouble(lookup.origin, trouble, self._config)
            trouble.begin_try()

        result = await self._try_routes(lookup)
        result = await self._try_without_login(lookup, result)
        result = await self._try_without_data(lookup, result)

        if isinstance(result, Site):
            site = result
        else:
            site = self._troubles.after_failure(lookup, result)
        if not site.trouble:
            self._troubles.end(lookup.origin)
        self._reader.warn_of_loss(site)
        # If the site's copy is not among those found, an earlier lookup archived it.
        found = lookup.found.get(site.copy)
        if found:
            await self._add_to_archive(lookup, lookup.origin.name, site.copy, found)

        if self._holds_only_for_tried_routes(site, result):
            site = replace(site, tried=frozenset(lookup.routes.tried))
        if self._config.trains:
            site = await self._with_tdmrep(lookup, site)
        return site

    async def _with_tdmrep(self, lookup: Lookup, site: Site) -> Site:
        site, found = await self._tdmrep.add_to(site, lookup)
        if found:
            url = tdmrep_url(lookup.origin)
            await self._add_to_archive(lookup, url, found.identify(), found)
        return site

    async def _try_routes(self, lookup: Lookup) -> Site | FailedFetch:
        """Try one route and, while the file is not shown, each untried one.

        The first try has a timeout to itself, and the others share a second timeout.
        """
        timeout = self._config.timeout
        result = await self._sources.read(lookup, lookup.routes.next(), timeout)
        if self._is_replay:
            return result

        deadline = monotonic() + timeout
        for _ in range(MAX_ROUTES - 1):
            time_left = deadline - monotonic()
            if time_left <= 0 or not _may_depend_on_route(result):
                break
            route = lookup.routes.untried()
            if route is None:
                break
            seconds = min(timeout, max(time_left / 2, SHORTEST_TRY))
            other = await self._sources.read(lookup, route, seconds)
            is_shown = isinstance(other, Site) and other.kind not in _NOT_SHOWN
            if is_shown or isinstance(result, FailedFetch):
                result = other
        return result

    async def _try_without_login(
        self, lookup: Lookup, result: Site | FailedFetch
    ) -> Site | FailedFetch:
        """A login can be wrong for robots.txt, as one is that signs the page's URL."""
        if not _is_of_kind(result, Kind.REFUSED):
            return result
        route = lookup.routes.without_login()
        if route is None:
            return result
        other = await self._sources.read(lookup, route, self._config.timeout)
        if _is_of_kind(other, Kind.READ):
            return other
        return result

    async def _try_without_data(
        self, lookup: Lookup, result: Site | FailedFetch
    ) -> Site | FailedFetch:
        """The spider's data in meta can make a middleware treat robots.txt as the page.

        But the data may also be what picks a proxy or a gateway. So it is left out only
        where that cannot show the site an address which the first try kept from it.
        """
        if self._is_replay or not _is_of_kind(result, Kind.REFUSED, Kind.HTML):
            return result
        first = lookup.first_fetch
        if first is None or first.cache_age is not None:
            return result

        # A middleware that renders pages answers by itself, and sends nothing.
        is_made_up = first.sent is None and _is_of_kind(result, Kind.HTML)
        went_to_site = (
            first.sent is not None
            and origin_of(first.sent.url) == lookup.origin
            and self._context.scrapy.client.is_scrapys
        )
        if not (is_made_up or went_to_site):
            return result

        proxy = proxy_of(first.sent or lookup.request, prepared=False)
        route = lookup.routes.without_data(proxy)
        if route is None:
            return result
        other = await self._sources.read(lookup, route, self._config.timeout)
        if is_made_up or _is_of_kind(other, Kind.READ):
            return other
        return result

    async def _add_to_archive(
        self, lookup: Lookup, subject: str, copy: Copy, found: Found
    ) -> None:
        if not self._archive:
            return
        agent = self._context.identity.agent(lookup.request)
        written = self._archive.add(subject, agent, found.source, copy, found.answer)
        if written:
            await lookup.scope.wait(written)

    def _holds_only_for_tried_routes(
        self, site: Site, result: Site | FailedFetch
    ) -> bool:
        """Whether a later request that brings a new route is to have it tried."""
        if site.filtered:
            return True
        if site.kind not in _NOT_SHOWN or self._is_replay:
            return False
        # A Retry-After holds for every route.
        return not (isinstance(result, FailedFetch) and result.retry_after)


def _is_of_kind(result: Site | FailedFetch, *kinds: Kind) -> bool:
    return isinstance(result, Site) and result.kind in kinds


def _may_depend_on_route(result: Site | FailedFetch) -> bool:
    if isinstance(result, FailedFetch):
        return not result.retry_after
    # An HTML page may be a captcha, or a proxy's own page.
    return result.kind in _NOT_SHOWN or result.kind is Kind.HTML
