"""Gets the verdicts of ``check``, ``plan`` and ``filter``.

The sites come from the middleware's cache, and the verdicts from its ``judge``. So a
command gives the verdict that a crawl with the same settings gives for that URL.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from scrapy import Request, Spider
from scrapy.signals import request_reached_downloader

from .._scrapy.handlers import Client
from ..crawl.marks import DONT_OBEY, is_robots_fetch, original_url
from ..crawl.tasks import as_completed
from ..protocol.origins import Origin, origin_of
from ..protocol.robots import group_of
from ..protocol.tdmrep import tdmrep_url
from ..protocol.training import TrainingOptOut
from ..protocol.verdict import EXEMPT, Reason, Verdict
from ..reporting.blocks import WRONG_FORMAT, explain
from ..robotstxt.site import Kind, Site, unasked
from ..robotstxt.verdicts import judge, without_asking
from ..settings import Config
from ..spiders import cache_of
from . import terminal


class GivenUrl(NamedTuple):
    """One valid URL of the input."""

    position: int
    given: str
    # This is the URL as a crawl would send it.
    url: str
    origin: Origin
    # A spider's request has its own User-Agent, route and exemption.
    request: Request | None = None

    @property
    def is_exempt(self) -> bool:
        return self.request is not None and bool(self.request.meta.get(DONT_OBEY))


class Result(NamedTuple):
    """The verdict on one URL for one agent."""

    url: str
    origin: Origin
    verdict: Verdict
    agent: str
    # This is the name in the User-agent line of the group that applies.
    group: str | None
    # These say how the fetch of robots.txt went, in a word and in a phrase.
    kind: Kind
    fetch: str

    @property
    def explanation(self) -> str:
        verdict = self.verdict
        if verdict.reason is Reason.exempt:
            return self.fetch or "the host is in ROBOTS_RFC_EXEMPT_HOSTS"

        if verdict.reason is not Reason.no_rule:
            why = explain(verdict, self.fetch)
        elif self.fetch.startswith(WRONG_FORMAT):
            return explain(verdict, self.fetch)
        elif self.group is None:
            return "[no group applies] no rule forbids it"
        else:
            why = "no rule forbids it"

        # What withholds a URL from a purpose need not be in the crawler's group.
        if self.group is None or verdict.reason is Reason.usage:
            return why
        return f"[User-agent: {self.group}] {why}"


# This gets a URL, its result for each agent, and the site that it was judged by.
OnResults = Callable[[GivenUrl, list[Result], Site], None]


class Judge(NamedTuple):
    """Judges URLs by a site that the caller has at hand."""

    config: Config
    client: Client

    def result(self, item: GivenUrl, site: Site, agent: str) -> Result:
        """The settings or the request itself may take the say from ``site``."""
        if item.is_exempt:
            why = f"the request has {DONT_OBEY}"
            return Result(
                item.given, item.origin, EXEMPT, agent, None, Kind.UNASKED, why
            )
        return self.result_by(item, self._without_asking(item, agent) or site, agent)

    def result_by(self, item: GivenUrl, site: Site, agent: str) -> Result:
        verdict = judge(site, item.url, agent, self.config, self.client)
        name, rules, _ = site.group(agent)
        group = group_of(rules)
        if isinstance(verdict, TrainingOptOut):
            group = verdict.agent
        elif verdict.reason is Reason.own_rule:
            group = None
        return Result(
            item.given, item.origin, verdict, name, group, site.kind, site.fetch
        )

    def needs_robots_txt(self, item: GivenUrl, agent: str) -> bool:
        return not (item.is_exempt or self._without_asking(item, agent))

    def _without_asking(self, item: GivenUrl, agent: str) -> Site | None:
        """Return a site to judge by, if the settings alone decide on this URL."""
        return without_asking(item.origin, item.url, agent, self.config, self.client)


class SiteAsker:
    """Judges URLs by what their sites say now, inside the command's crawl.

    If ``agents`` is empty, the crawl's own name is used.
    """

    def __init__(self, spider: Spider, agents: list[str]) -> None:
        self._cache = cache_of(spider)
        self.context = self._cache.context
        self._judge = Judge(self.context.config, self.context.scrapy.client)
        self._agents = agents
        # An unreachable site is tried only once, however long the list is.
        self._unreachable: dict[Origin, Site] = {}
        self._with_bad_tdmrep: set[Origin] = set()
        # A middleware may give an origin's requests another name than we ask with.
        self._names_asked_with: set[str] = set()
        self._names_as_sent: dict[Origin | None, str] = {}
        spider.crawler.signals.connect(self._note_name, request_reached_downloader)

    def _note_name(self, request: Request) -> None:
        """The project's middlewares have treated a robots.txt as they would a page."""
        if not is_robots_fetch(request) or self._agents:
            return
        name = self.context.identity.agent(request)
        if name not in self._names_asked_with:
            origin = origin_of(original_url(request) or request.url)
            self._names_as_sent[origin] = name
            if self.context.config.store:
                # A site whose copy is in the store is not asked, so this stands in.
                self._names_as_sent[None] = name

    def is_stopping(self) -> bool:
        return self.context.scrapy.closing

    async def judge(
        self,
        items: Iterable[GivenUrl],
        on_results: OnResults,
        after_site: Callable[[], None] | None = None,
    ) -> None:
        """Ask many sites at a time. The results come in no particular order."""
        by_origin: defaultdict[Origin, list[GivenUrl]] = defaultdict(list)
        for item in items:
            by_origin[item.origin].append(item)
        ask = partial(self._ask_site, on_results)
        at_once = self.context.sites_at_once
        async for _ in as_completed(by_origin.values(), ask, at_once):
            if after_site:
                after_site()

    async def _ask_site(self, on_results: OnResults, items: list[GivenUrl]) -> None:
        """Judge some URLs of one origin. Its robots.txt is fetched only if needed."""
        origin = items[0].origin
        plain = Request(items[0].url)
        site = self._unreachable.get(origin)
        if not site:
            site = await self._site_for(origin, self._requests_in_need(items, plain))
        for item in items:
            agents = self._agents_of(item.request or plain)
            results = [self._result(item, site, agent) for agent in agents]
            on_results(item, results, site)

    def _result(self, item: GivenUrl, site: Site, agent: str) -> Result:
        """A crawl judges a request again if a later middleware changes its name."""
        result = self._judge.result(item, site, agent)
        names = self._names_as_sent
        name = names.get(item.origin) or names.get(None)
        if name and result.verdict.allowed:
            return self._judge.result(item, site, name)
        return result

    async def _site_for(self, origin: Origin, requests: Iterator[Request]) -> Site:
        request = next(requests, None)
        if request is None:
            return unasked(origin)
        self._names_asked_with.add(self.context.identity.agent(request))
        site = await self._cache.get_patiently(origin, request)
        self._report_bad_tdmrep(site)
        has_room = len(self._unreachable) < self.context.config.cache_size
        if site.kind is Kind.UNREACHABLE and has_room:
            self._unreachable[origin] = replace(site, error=None)
        return site

    def _report_bad_tdmrep(self, site: Site) -> None:
        reported = self._with_bad_tdmrep
        if not (site.tdmrep and site.tdmrep.problem) or site.origin in reported:
            return
        reported.add(site.origin)
        url = tdmrep_url(site.origin)
        terminal.complain(f"{url} {site.tdmrep.problem}, so it reserves nothing")

    def _requests_in_need(
        self, items: list[GivenUrl], plain: Request
    ) -> Iterator[Request]:
        """Yield a request for each item on which the site's robots.txt has a say."""
        for item in items:
            request = item.request or plain
            agents = self._agents_of(request)
            if any(self._judge.needs_robots_txt(item, agent) for agent in agents):
                yield request

    def _agents_of(self, request: Request) -> list[str]:
        return self._agents or [self.context.identity.agent(request)]
