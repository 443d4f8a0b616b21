"""``scrapy robots check``: the verdict for each URL."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from scrapy import Request, Spider
from scrapy.settings import Settings

from ..crawl.clients import Client, client_of
from ..crawl.identity import default_header
from ..crawl.runtime import as_completed
from ..protocol.agents import product_token
from ..protocol.origins import Origin
from ..protocol.own_rules import NO_OWN_RULES
from ..protocol.robots import group_of
from ..protocol.verdict import Reason
from ..reporting.text import without_credentials
from ..settings import Config
from ..sites.site import Site, from_file, judge, without_asking
from ..spiders import cache_of
from . import session, terminal
from .dates import Period
from .history import Archived, History
from .inputs import BadInput, read_file, read_urls, web_origin
from .results import ALLOWED, TROUBLE, Result, Results

_NO_ORIGIN = Origin("", "")  # of a bare path


class _Item(NamedTuple):
    position: int
    given: str
    url: str  # as a crawl would send it
    origin: Origin


class Check:
    """Owns the URLs of one run, and judges them by a file, by the archive or by their sites."""

    def __init__(self, arguments: list[str], config: Config, *, offline: bool, as_json: bool) -> None:
        self._config = config
        self._by_origin: defaultdict[Origin, list[_Item]] = defaultdict(list)
        count, code = 0, ALLOWED
        for given, where in read_urls(arguments):
            try:
                item = _Item(count, without_credentials(given), *_url_and_origin(given, offline=offline))
            except ValueError as error:
                terminal.complain(f"{where}cannot check {without_credentials(given)}: {error}")
                code = TROUBLE
            else:
                self._by_origin[item.origin].append(item)
                count += 1
        if not (count or code):
            raise BadInput("there are no URLs to check")
        self._results = Results(count, code, as_json=as_json)

    def against_file(self, name: str, settings: Settings) -> int:
        file = from_file(read_file(name), self._config)
        agent, client = self._config.user_agent or default_header(settings), client_of(settings)
        for origin, items in self._by_origin.items():
            self._judge(self._judge_without_asking(items, agent, client), replace(file, origin=origin), agent, client)
        return self._results.finish()

    def against_archive(self, history: History, when: Period, settings: Settings) -> int:
        client = client_of(settings)
        for origin, items in self._by_origin.items():
            copies = [(site.agent, copy) for site in history.of(origin.name, when) if (copy := site.copy_for(when))]
            sites = [(history.site(copy.sighting), agent, copy) for agent, copy in copies]
            if not sites:
                first = history.first_moment(origin.name)
                which = f" from that time; its first is from {first}" if first else ""
                self._results.note_trouble(f"the archive has no copy of {origin.robots_url}{which}")
            for item in items:
                self._results.add(item.position, [self._past_result(item, *each, client) for each in sites])
        return self._results.finish()

    def against_sites(self, settings: Settings) -> int:
        if self._by_origin:
            session.run(settings, self._ask_sites)
        return self._results.finish()

    async def _ask_sites(self, spider: Spider) -> None:
        cache = cache_of(spider)
        context = cache.context

        async def check(items: list[_Item]) -> None:
            request, client = Request(items[0].url), context.scrapy.client
            agent = context.identity.agent(request)
            if items := self._judge_without_asking(items, agent, client):
                self._judge(items, await cache.get(items[0].origin, request), agent, client)

        self._results.begin()
        async for _ in as_completed(self._by_origin.values(), check, context.scrapy.concurrency):
            pass

    def _judge_without_asking(self, items: list[_Item], agent: str, client: Client) -> list[_Item]:
        """Returns the others, in which the site's robots.txt has a say."""
        others = []
        for item in items:
            if site := without_asking(item.origin, item.url, agent, self._config, client):
                self._judge([item], site, agent, client)
            else:
                others.append(item)
        return others

    def _judge(self, items: list[_Item], site: Site, agent: str, client: Client) -> None:
        for item in items:
            self._results.add(item.position, [_result(item, site, agent, self._config, client)])

    def _past_result(self, item: _Item, site: Site, agent: str, copy: Archived, client: Client) -> Result:
        result = _result(item, site, agent, self._config, client)
        note = f"as {product_token(result.agent)}; {copy.note}"
        if result.verdict.reason is Reason.own_rule:
            alone = judge(site, item.url, agent, replace(self._config, own_rules=NO_OWN_RULES), client)
            note += f"; the own rule is today's, and the copy alone {'allows' if alone else 'blocks'} it"
        return result._replace(archived=copy._replace(note=note))


def _result(item: _Item, site: Site, agent: str, config: Config, client: Client) -> Result:
    verdict = judge(site, item.url, agent, config, client)
    group = None if verdict.reason is Reason.own_rule else group_of(site.rules(agent))
    return Result(item.given, verdict, site.name(agent), group, site.fetch)


def _url_and_origin(given: str, *, offline: bool) -> tuple[str, Origin]:
    """Raises ValueError with the cause."""
    if offline and given.startswith("/"):
        return given, _NO_ORIGIN
    web_origin(given)
    url = Request(given).url
    return url, web_origin(url)
