"""``scrapy robots plan``: what a crawl of some URLs would be allowed, and its time.

``tally.py`` adds the verdicts up, and ``plan_output.py`` prints the result.
"""

import argparse

from scrapy import Request, Spider
from scrapy.spiders import SitemapSpider

from ..protocol.origins import Origin
from ..reporting.text import counted
from ..robotstxt.site import Kind, Site
from . import plan_output, session, terminal
from .inputs import BadInput
from .judging import Item, Result, SiteAsker
from .project import Project
from .results import TROUBLE
from .sitemaps import SitemapWalk, reader_of_sites
from .sources import Source
from .start_urls import Offsite, entries_of
from .tally import Repeats, Tally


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
        job = session.Job(self._work, self._project.spider)
        session.run(self._project.settings, job)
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
                terminal.complain(
                    "to count the pages in these sitemaps, add --sitemaps"
                )
            async for items in self._source.batches(spider, self._asker.is_stopping):
                await self._count(items)
        self._is_complete = not self._asker.is_stopping()

    async def _count(self, items: list[Item]) -> None:
        await self._asker.judge(self._repeats.without(items), self._add)

    def _add(self, item: Item, results: list[Result], site: Site) -> None:
        self._tally.add(results[0], site)
        self._judged += 1
        self._progress.draw(self._judged)

    async def _count_sitemaps(self, spider: Spider) -> None:
        is_stopping = self._asker.is_stopping
        # A sitemap spider's start requests are for its sitemaps. Any other URL only
        # stands for its site.
        is_own_reader = self._source.spider and isinstance(spider, SitemapSpider)
        requests: list[Request] = []
        first_items: dict[Origin, Item] = {}
        async for items in self._source.batches(spider, is_stopping):
            for item in items:
                first_items.setdefault(item.origin, item)
                if is_own_reader and item.request:
                    requests.append(item.request)

        if is_own_reader and isinstance(spider, SitemapSpider):
            reader = spider
        else:
            # A site gets its row even if its sitemaps give nothing.
            await self._asker.judge(first_items.values(), self._add_site)
            reader = reader_of_sites(spider, [origin.name for origin in first_items])
            requests = [request async for request in reader.start()]

        offsite = Offsite(spider)

        async def count_pages(pages: list[Request]) -> None:
            entries = entries_of(offsite.without(pages))
            await self._count(list(self._source.items(entries)))

        walk = SitemapWalk(reader, count_pages, self._note_problem, is_stopping)
        await walk.run(requests)
        self._progress.clear()
        offsite.report()

    def _add_site(self, item: Item, results: list[Result], site: Site) -> None:
        self._tally.add_site(results[0], site)

    def _note_problem(self, message: str, is_trouble: bool = True) -> None:
        self._progress.clear()
        terminal.complain(message)
        if is_trouble:
            self.has_trouble = True
