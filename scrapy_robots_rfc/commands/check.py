"""``scrapy robots check``: the verdict for each URL."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from itertools import chain, count
from typing import TYPE_CHECKING, NamedTuple

from scrapy import Request, Spider
from scrapy.settings import Settings

from .._scrapy.handlers import Client, client_of
from ..crawl.identity import default_header
from ..crawl.tasks import as_completed
from ..protocol.agents import product_token
from ..protocol.compression import is_gzip
from ..protocol.markup import foreign_format
from ..protocol.origins import Origin
from ..protocol.own_rules import NO_OWN_RULES
from ..protocol.robots import group_of, has_records
from ..protocol.verdict import Reason
from ..reporting.text import loggable, without_credentials
from ..robotstxt.site import Kind, Site, from_file, unasked
from ..robotstxt.verdicts import judge, without_asking
from ..settings import Config
from ..spiders import cache_of
from . import session, terminal
from .batches import in_batches
from .dates import Period
from .history import Archived, History
from .inputs import BadInput
from .lists import Entry
from .results import Result, Results
from .urls import as_sent

if TYPE_CHECKING:
    from ..robotstxt.cache import SiteCache

# With --file, a bare path can be checked. It has this origin.
_NO_ORIGIN = Origin("", "")
# An argument with one of these endings is probably a file of URLs, given by mistake.
_LIST_SUFFIXES = (".txt", ".csv", ".tsv")
# With --at, the copies of this many sites are kept parsed.
_ARCHIVED_SITES = 1000


class _Item(NamedTuple):
    """One valid URL of the input."""

    position: int
    given: str
    # This is the URL as a crawl would send it.
    url: str
    origin: Origin


class _PastSite(NamedTuple):
    """A site as the archive says that one agent saw it."""

    site: Site
    agent: str
    copy: Archived


class Check:
    """Judges the URLs of one run as they come.

    Each ``against_`` method takes the rules from another source, and returns the exit
    code. If ``agents`` is empty, the project's own name is used.
    """

    def __init__(
        self,
        entries: Iterator[Entry],
        config: Config,
        agents: list[str],
        results: Results,
    ) -> None:
        self._entries = entries
        self._config = config
        self._agents = agents
        self._results = results
        self._positions = count()
        # An unreachable site is tried only once, however long the list is.
        self._unreachable: dict[Origin, Site] = {}

    def against_file(
        self, name: str, body: bytes, charset: str | None, settings: Settings
    ) -> int:
        """Judge every URL by one robots.txt, whatever its site."""
        file = from_file(body, self._config, charset)
        _refuse_other_format(name, body, file)
        if not has_records(file.robots):
            terminal.complain(
                f"{name} has no line that a crawler reads, so it allows everything"
            )
        limit = self._config.max_bytes
        if len(body) > limit:
            terminal.complain(
                f"{name} is read only up to ROBOTS_RFC_MAX_BYTES, {limit:,} bytes"
            )

        agents = self._agents
        if not agents:
            agents = [self._config.user_agent or default_header(settings)]
        client = client_of(settings)
        for item in self._items(self._entries, bare_paths=True):
            site = file
            # Own rules are looked up by the site's host, which a file does not have.
            if self._config.own_rules:
                site = replace(file, origin=item.origin)
            self._judge(item, site, agents, client)
        return self._results.finish()

    def against_archive(
        self, history: History, when: Period, settings: Settings
    ) -> int:
        """Judge each URL by the copy that the archive has of its site at that time."""

        @lru_cache(_ARCHIVED_SITES)
        def past_sites(origin: Origin) -> list[_PastSite]:
            return self._read_archive(history, origin, when)

        client = client_of(settings)
        for item in self._items(self._entries):
            sites = past_sites(item.origin)
            results = [self._past_result(item, past, client) for past in sites]
            self._results.add(item.position, results)
        return self._results.finish()

    def against_sites(self, settings: Settings) -> int:
        """Judge each URL by the robots.txt that its site serves now."""
        # The first entry is read here, so that bad input shows before a crawl starts.
        first = next(self._entries, None)
        if first is not None:
            self._entries = chain([first], self._entries)
            self._results.begin()
            session.run(settings, self._ask_sites)
        return self._results.finish()

    async def _ask_sites(self, spider: Spider) -> None:
        cache = cache_of(spider)
        scrapy = cache.context.scrapy
        ask = partial(self._ask_site, cache)
        async for entries in in_batches(self._entries, lambda: scrapy.closing):
            by_origin: defaultdict[Origin, list[_Item]] = defaultdict(list)
            for item in self._items(entries):
                by_origin[item.origin].append(item)
            async for _ in as_completed(by_origin.values(), ask, scrapy.concurrency):
                pass
        if not scrapy.closing:
            self._results.end()

    async def _ask_site(self, cache: "SiteCache", items: list[_Item]) -> None:
        """Judge some URLs of one origin. Its robots.txt is fetched only if needed."""
        origin = items[0].origin
        request = Request(items[0].url)
        client = cache.context.scrapy.client
        agents = self._agents or [cache.context.identity.agent(request)]

        site = self._unreachable.get(origin)
        if not site and self._needs_robots_txt(items, agents, client):
            site = await cache.get_patiently(origin, request)
            has_room = len(self._unreachable) < self._config.cache_size
            if site.kind is Kind.UNREACHABLE and has_room:
                self._unreachable[origin] = replace(site, error=None)

        for item in items:
            self._judge(item, site or unasked(origin), agents, client)
        terminal.flush()

    def _needs_robots_txt(
        self, items: list[_Item], agents: list[str], client: Client
    ) -> bool:
        for item in items:
            for agent in agents:
                if not self._without_asking(item, agent, client):
                    return True
        return False

    def _without_asking(self, item: _Item, agent: str, client: Client) -> Site | None:
        """Return a site to judge by, if the settings alone decide on this URL."""
        return without_asking(item.origin, item.url, agent, self._config, client)

    def _items(
        self, entries: Iterable[Entry], *, bare_paths: bool = False
    ) -> Iterator[_Item]:
        """Yield the entries that are valid URLs, and report the others."""
        for entry in entries:
            if entry.problem:
                self._report_bad_entry(entry, entry.problem)
                continue
            if bare_paths and entry.text.startswith("/"):
                url = entry.text
                origin = _NO_ORIGIN
            else:
                try:
                    url, origin = as_sent(entry.text)
                except ValueError as error:
                    self._report_bad_entry(entry, str(error))
                    continue
            given = without_credentials(entry.text)
            yield _Item(next(self._positions), given, url, origin)

    def _report_bad_entry(self, entry: Entry, problem: str) -> None:
        message = f"cannot check {loggable(entry.text)}: {problem}"
        if entry.line_number:
            message = f"line {entry.line_number}: {message}"
        elif entry.text.endswith(_LIST_SUFFIXES):
            message += ". To read a list, write: check - < FILE"
        self._results.note_trouble(message)

    def _judge(
        self, item: _Item, site: Site, agents: list[str], client: Client
    ) -> None:
        results = []
        for agent in agents:
            deciding = self._without_asking(item, agent, client) or site
            results.append(self._result(item, deciding, agent, client))
        self._results.add(item.position, results)

    def _result(self, item: _Item, site: Site, agent: str, client: Client) -> Result:
        verdict = judge(site, item.url, agent, self._config, client)
        group = None
        if verdict.reason is not Reason.own_rule:
            group = group_of(site.group(agent).rules)
        name = site.group(agent).name
        return Result(item.given, item.origin, verdict, name, group, site.fetch)

    def _read_archive(
        self, history: History, origin: Origin, when: Period
    ) -> list[_PastSite]:
        """Return the site as each agent saw it. If none had seen it, report that."""
        sites = []
        for seen in history.of(origin.name, when):
            copy = seen.copy_for(when)
            if copy:
                sites.append(_PastSite(history.site(copy.sighting), seen.agent, copy))
        if not sites:
            message = f"the archive has no copy of {origin.robots_url}"
            first = history.first_moment(origin.name)
            if first:
                message += f" from that time; its first is from {first}"
            self._results.note_trouble(message)
        return sites

    def _past_result(self, item: _Item, past: _PastSite, client: Client) -> Result:
        result = self._result(item, past.site, past.agent, client)
        note = f"as {product_token(result.agent)}; {past.copy.note}"
        if result.verdict.reason is Reason.own_rule:
            # The archive does not say which own rules the project had at that time.
            config = replace(self._config, own_rules=NO_OWN_RULES)
            alone = judge(past.site, item.url, past.agent, config, client)
            verb = "allows" if alone.allowed else "blocks"
            note += f"; the own rule is today's, and the copy alone {verb} it"
        return result._replace(archived=past.copy._replace(note=note))


def _refuse_other_format(name: str, body: bytes, site: Site) -> None:
    """Raise BadInput if the user has given some other kind of file."""
    what = None
    is_compressed_robots_txt = is_gzip(body) and has_records(site.robots)
    if not is_compressed_robots_txt:
        what = foreign_format(body)
    if not what and site.kind is Kind.HTML:
        what = "an HTML page"
    if what:
        raise BadInput(
            f"{name} is {what}, not a robots.txt. "
            "A crawler that is served it takes all to be allowed"
        )
