"""``scrapy robots changes --fetch``: asks the archive's sites again.

A site may show each crawler another file. So there is a crawl for each name in the
archive, which asks the sites that this name has seen. The middleware archives the
answers, as it does in any crawl.
"""

from functools import partial
from typing import Any

from scrapy import Request, Spider
from scrapy.crawler import Crawler

from ..crawl.tasks import as_completed
from ..protocol.agents import main_token, tokens_of
from ..protocol.origins import Origin
from ..protocol.tdmrep import tdmrep_url
from ..reporting.text import counted
from ..robotstxt.site import Kind
from ..spiders import cache_of
from . import session, terminal
from .errors import BadInput
from .project import Project


def fetch_again(origins_by_agent: dict[str, list[Origin]], project: Project) -> bool:
    """Return False if any site was unreachable."""
    total = sum(map(len, origins_by_agent.values()))
    fetches = _Fetches(total)
    sessions = []
    for agent, origins in origins_by_agent.items():
        work = partial(fetches.ask_sites, origins)
        sessions.append(session.Session(work, settings=_settings_for(agent, project)))
    if sessions:
        session.run(project.settings, *sessions)
    return fetches.finish()


def _settings_for(agent: str, project: Project) -> dict[str, Any]:
    settings: dict[str, Any] = {
        "ROBOTS_RFC_ARCHIVE": project.config.archive,
        # A copy from the store would not be today's.
        "ROBOTS_RFC_STORE": None,
        "ROBOTSTXT_USER_AGENT": agent,
    }
    if tokens_of(project.own_agent).lower() != agent.lower():
        # The archive does not have the header that this name went with.
        settings["USER_AGENT"] = main_token(agent)
    return settings


class _Fetches:
    """Owns the count of the sites that have been asked, in all the crawls."""

    def __init__(self, total: int) -> None:
        self._total = total
        self._done = 0
        self._has_outage = False
        self._crawlers: list[Crawler] = []
        self._progress = terminal.Progress(total, "sites")

    async def ask_sites(self, origins: list[Origin], spider: Spider) -> None:
        self._crawlers.append(spider.crawler)
        context = cache_of(spider).context
        at_once = context.sites_at_once
        async for _ in as_completed(origins, partial(self._ask, spider), at_once):
            self._done += 1
            self._progress.draw(self._done)
            if context.scrapy.closing:
                return

    async def _ask(self, spider: Spider, origin: Origin) -> None:
        cache = cache_of(spider)
        request = Request(origin.name)
        config = cache.context.config
        agent = cache.context.identity.agent(request)
        # A crawl would not ask these sites either.
        host = origin.host
        if config.exempts(host) or config.own_rules.forbid_all(host, agent):
            return
        site = await cache.get_patiently(origin, request)
        if site.kind is Kind.UNREACHABLE:
            self._has_outage = True
            terminal.complain(f"{origin.robots_url} {site.fetch}")
        elif site.tdmrep and site.tdmrep.problem:
            terminal.complain(f"{tdmrep_url(origin)} {site.tdmrep.problem}")

    def finish(self) -> bool:
        self._progress.clear()
        if self._done < self._total:
            raise BadInput(f"stopped after {counted(self._done, 'site')}")
        for crawler in self._crawlers:
            if crawler.stats.get_value("robots_rfc/archive/lost"):
                raise BadInput(
                    "the archive could not take all the answers. For the cause, "
                    "give -L ERROR"
                )
        return not self._has_outage
