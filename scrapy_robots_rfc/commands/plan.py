"""``scrapy robots plan``: what a crawl of some URLs would be allowed, and its time.

``tally.py`` adds the verdicts up, and ``plan_output.py`` prints the result.
"""

import argparse
from collections import defaultdict

from scrapy import Request, Spider
from scrapy.spiders import SitemapSpider

from ..crawl.tasks import as_completed
from ..protocol.origins import Origin
from ..reporting.text import counted
from ..robotstxt.site import Kind, Site
from . import plan_output, session, terminal
from .errors import BadInput
from .judging import GivenUrl, Result, SiteAsker
from .project import Project
from .results import TROUBLE
from .sitemaps import SitemapWalk, is_sitemap
from .sources import Source
from .start_urls import Offsite, entries_of
from .tally import Repeats, Tally

# The sitemaps of so many sites are read at a time, and those of one site in turn.
_SITES_AT_ONCE = 32
_ADD_SITEMAPS = "to count the pages in these sitemaps, add --sitemaps"


def run_plan(arguments: list[str], opts: argparse.Namespace, project: Project) -> int:
    """Print the plan, and return the exit code."""
    plan = _Plan(arguments, opts, project)
    tally = plan.make()
    if opts.json:
        plan_output.show_json(tally)
    else:
        plan_output.show_table(tally)
    has_outage = any(site.kind is Kind.UNREACHABLE for site in tally.sites())
    return TROUBLE if plan.has_trouble or has_outage else 0


class _Plan:
    """Owns the progress of one run."""

    # These exist once the crawl has begun.
    _asker: SiteAsker
    _repeats: Repeats
    _tally: Tally

    def __init__(
        self, arguments: list[str], opts: argparse.Namespace, project: Project
    ) -> None:
        self._project = project
        self._reads_sitemaps: bool = opts.sitemaps
        self._source = Source(arguments, opts, project.spider, self._note_problem)
        self._progress = terminal.Progress()
        self._judged = 0
        self._is_complete = False
        self.has_trouble = False

    def make(self) -> Tally:
        if not self._source.open():
            raise BadInput("there are no URLs to plan for")
        session.run(self._project.settings, self._source.in_session(self._work))
        self._progress.clear()
        if not self._is_complete:
            raise BadInput(f"stopped after {counted(self._judged, 'URL')}")
        if not self._tally.sites():
            raise BadInput("there are no URLs to plan for")
        if self._repeats.count:
            repeats = counted(self._repeats.count, "repeated URL")
            terminal.complain(f"left out {repeats}, as a crawl's duplicate filter does")
        return self._tally

    async def _work(self, spider: Spider) -> None:
        self._asker = SiteAsker(spider, self._project.agents)
        self._repeats = Repeats(spider.crawler)
        self._tally = Tally(self._asker.context, spider)
        if self._reads_sitemaps:
            await self._count_sitemaps(spider)
        else:
            if self._source.spider and isinstance(spider, SitemapSpider):
                terminal.complain(_ADD_SITEMAPS)
            await self._count_given(spider)
        self._is_complete = not self._asker.is_stopping()

    async def _count_given(self, spider: Spider) -> None:
        are_all_sitemaps = True
        async for items in self._source.batches(spider, self._asker.is_stopping):
            are_all_sitemaps = are_all_sitemaps and all(map(is_sitemap, items))
            await self._count(items)
        if are_all_sitemaps and self._judged:
            terminal.complain(_ADD_SITEMAPS)

    async def _count(self, items: list[GivenUrl]) -> None:
        await self._asker.judge(self._repeats.without(items), self._add)

    def _add(self, item: GivenUrl, results: list[Result], site: Site) -> None:
        self._tally.add(results[0], site)
        self._judged += 1
        self._progress.draw(self._judged)

    async def _count_sitemaps(self, spider: Spider) -> None:
        is_stopping = self._asker.is_stopping
        is_own = self._source.spider is not None and isinstance(spider, SitemapSpider)
        offsite = Offsite(spider)

        async def count_pages(pages: list[Request]) -> None:
            entries = entries_of(offsite.without(pages))
            await self._count(list(self._source.items(entries)))

        walk = SitemapWalk(spider, is_own, count_pages, self._note_problem, is_stopping)

        by_origin: defaultdict[Origin, list[GivenUrl]] = defaultdict(list)
        async for items in self._source.batches(spider, is_stopping):
            for item in items:
                # Of the URLs that only stand for their site, the first will do.
                if is_own or is_sitemap(item) or item.origin not in by_origin:
                    by_origin[item.origin].append(item)

        async def count_site(items: list[GivenUrl]) -> None:
            if is_own:
                requests = [item.request for item in items if item.request]
                await walk.from_requests(requests)
            elif not is_stopping():
                # A site gets its row even if its sitemaps give nothing.
                await self._asker.judge(items[:1], self._add_site)
                await walk.from_site(items)

        async for _ in as_completed(by_origin.values(), count_site, _SITES_AT_ONCE):
            pass
        walk.finish()
        offsite.report()

    def _add_site(self, item: GivenUrl, results: list[Result], site: Site) -> None:
        plan = self._tally.add_site(results[0], site)
        plan.refuses_start = not results[0].verdict.allowed

    def _note_problem(self, message: str, is_trouble: bool = True) -> None:
        terminal.complain(message)
        if is_trouble:
            self.has_trouble = True
