"""``scrapy robots check``: the verdict for each URL."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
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

_NO_ORIGIN = Origin("", "")  # of a bare path
_LISTS = (".txt", ".csv", ".tsv")
_ARCHIVED_SITES = 1000  # that are kept parsed


class _Item(NamedTuple):
    position: int
    given: str
    url: str  # as a crawl would send it
    origin: Origin


class Check:
    """Judges the URLs of one run, as they come, by a file, by the archive or by their sites."""

    def __init__(
        self,
        entries: Iterator[Entry],
        config: Config,
        agents: list[str],
        results: Results,
    ) -> None:
        self._entries = entries
        self._config = config
        self._agents = agents  # if empty, the project's
        self._results = results
        self._positions = count()
        self._unreachable: dict[
            Origin, Site
        ] = {}  # so that each is tried once, however long the list

    def against_file(
        self, name: str, body: bytes, charset: str | None, settings: Settings
    ) -> int:
        file = from_file(body, self._config, charset)
        is_foreign = not (is_gzip(body) and has_records(file.robots))
        if what := (is_foreign and foreign_format(body)) or (
            "an HTML page" if file.kind is Kind.HTML else None
        ):
            raise BadInput(
                f"{name} is {what}, not a robots.txt. A crawler that is served it takes all to be allowed"
            )
        if not has_records(file.robots):
            terminal.complain(
                f"{name} has no line that a crawler reads, so it allows everything"
            )
        if len(body) > self._config.max_bytes:
            terminal.complain(
                f"{name} is read only up to ROBOTS_RFC_MAX_BYTES, {self._config.max_bytes:,} bytes"
            )
        agents, client = (
            self._agents or [self._config.user_agent or default_header(settings)],
            client_of(settings),
        )
        for item in self._items(self._entries, bare_paths=True):
            site = replace(file, origin=item.origin) if self._config.own_rules else file
            self._judge(item, site, agents, client)
        return self._results.finish()

    def against_archive(
        self, history: History, when: Period, settings: Settings
    ) -> int:
        @lru_cache(_ARCHIVED_SITES)
        def copies_of(origin: Origin) -> list[tuple[Site, str, Archived]]:
            copies = [
                (site.agent, copy)
                for site in history.of(origin.name, when)
                if (copy := site.copy_for(when))
            ]
            if not copies:
                first = history.first_moment(origin.name)
                which = f" from that time; its first is from {first}" if first else ""
                self._results.note_trouble(
                    f"the archive has no copy of {origin.robots_url}{which}"
                )
            return [
                (history.site(copy.sighting), agent, copy) for agent, copy in copies
            ]

        client = client_of(settings)
        for item in self._items(self._entries):
            results = [
                self._past_result(item, *each, client)
                for each in copies_of(item.origin)
            ]
            self._results.add(item.position, results)
        return self._results.finish()

    def against_sites(self, settings: Settings) -> int:
        if first := next(
            self._entries, None
        ):  # what is wrong with the input shows before a crawl is started
            self._entries = chain([first], self._entries)
            self._results.begin()
            session.run(settings, self._ask_sites)
        return self._results.finish()

    async def _ask_sites(self, spider: Spider) -> None:
        cache = cache_of(spider)
        scrapy = cache.context.scrapy
        async for entries in in_batches(self._entries, lambda: scrapy.closing):
            by_origin: defaultdict[Origin, list[_Item]] = defaultdict(list)
            for item in self._items(entries):
                by_origin[item.origin].append(item)
            async for _ in as_completed(
                by_origin.values(),
                lambda items: self._ask(cache, items),
                scrapy.concurrency,
            ):
                pass
        if not scrapy.closing:
            self._results.end()

    async def _ask(self, cache: "SiteCache", items: list[_Item]) -> None:
        origin, request, client = (
            items[0].origin,
            Request(items[0].url),
            cache.context.scrapy.client,
        )
        agents = self._agents or [cache.context.identity.agent(request)]
        site = self._unreachable.get(origin)
        if not site and not all(
            self._without_asking(item, agent, client)
            for item in items
            for agent in agents
        ):
            site = await cache.get_patiently(origin, request)
            if (
                site.kind is Kind.UNREACHABLE
                and len(self._unreachable) < self._config.cache_size
            ):
                self._unreachable[origin] = replace(site, error=None)
        for item in items:
            self._judge(item, site or unasked(origin), agents, client)
        terminal.flush()

    def _items(
        self, entries: Iterable[Entry], *, bare_paths: bool = False
    ) -> Iterator[_Item]:
        for text, number, problem in entries:
            try:
                if problem:
                    raise ValueError(problem)
                url, origin = (
                    (text, _NO_ORIGIN)
                    if bare_paths and text.startswith("/")
                    else as_sent(text)
                )
            except ValueError as error:
                where = f"line {number}: " if number else ""
                hint = (
                    ". To read a list, write: check - < FILE"
                    if not number and text.endswith(_LISTS)
                    else ""
                )
                self._results.note_trouble(
                    f"{where}cannot check {loggable(text)}: {error}{hint}"
                )
            else:
                yield _Item(
                    next(self._positions), without_credentials(text), url, origin
                )

    def _without_asking(self, item: _Item, agent: str, client: Client) -> Site | None:
        return without_asking(item.origin, item.url, agent, self._config, client)

    def _judge(
        self, item: _Item, site: Site, agents: list[str], client: Client
    ) -> None:
        results = [
            _result(
                item,
                self._without_asking(item, agent, client) or site,
                agent,
                self._config,
                client,
            )
            for agent in agents
        ]
        self._results.add(item.position, results)

    def _past_result(
        self, item: _Item, site: Site, agent: str, copy: Archived, client: Client
    ) -> Result:
        result = _result(item, site, agent, self._config, client)
        note = f"as {product_token(result.agent)}; {copy.note}"
        if result.verdict.reason is Reason.own_rule:
            alone = judge(
                site,
                item.url,
                agent,
                replace(self._config, own_rules=NO_OWN_RULES),
                client,
            )
            note += f"; the own rule is today's, and the copy alone {'allows' if alone else 'blocks'} it"
        return result._replace(archived=copy._replace(note=note))


def _result(
    item: _Item, site: Site, agent: str, config: Config, client: Client
) -> Result:
    verdict = judge(site, item.url, agent, config, client)
    group = None if verdict.reason is Reason.own_rule else group_of(site.rules(agent))
    return Result(item.given, item.origin, verdict, site.name(agent), group, site.fetch)
