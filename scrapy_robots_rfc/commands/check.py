"""``scrapy robots check``: the verdict for each URL."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from scrapy import Spider

from .._scrapy.handlers import client_of
from ..protocol.agents import product_token
from ..protocol.compression import is_gzip
from ..protocol.copies import stamp
from ..protocol.markup import foreign_format
from ..protocol.origins import Origin
from ..protocol.own_rules import NO_OWN_RULES
from ..protocol.robots import has_records, text_as_read
from ..protocol.verdict import Reason
from ..robotstxt.site import Kind, Site, from_file
from . import session, terminal
from .dates import Period
from .errors import BadInput
from .history import Archived, History
from .judging import GivenUrl, Judge, Result, SiteAsker
from .project import Project
from .results import Results, Row
from .sources import Source

# With --at, the copies of this many sites are kept parsed.
_ARCHIVED_SITES = 1000


class _PastSite(NamedTuple):
    """A site as the archive says that one agent saw it."""

    site: Site
    agent: str
    copy: Archived
    text: str | None


class Check:
    """Judges the URLs of one run as they come.

    Each ``against_`` method takes the rules from another source, and returns the exit
    code.
    """

    def __init__(self, source: Source, project: Project, results: Results) -> None:
        self._source = source
        self._project = project
        self._config = project.config
        self._results = results

    def against_file(self, name: str, body: bytes, charset: str | None) -> int:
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

        agents = self._project.agents or [self._project.own_agent]
        items = self._offline_items()
        judge = self._offline_judge()
        for item in items:
            site = file
            # Own rules are looked up by the site's host, which a file does not have.
            if self._config.own_rules:
                site = replace(file, origin=item.origin)
            rows = [Row(judge.result(item, site, agent)) for agent in agents]
            self._results.add(item.position, rows)
        return self._results.finish()

    def against_archive(self, history: History, when: Period, *, show: bool) -> int:
        """Judge each URL by the copy that the archive has of its site at that time."""

        @lru_cache(_ARCHIVED_SITES)
        def past_sites(origin: Origin) -> list[_PastSite]:
            return self._read_archive(history, origin, when, show)

        items = self._offline_items()
        judge = self._offline_judge()
        for item in items:
            rows = [_past_row(judge, item, past) for past in past_sites(item.origin)]
            self._results.add(item.position, rows)
        return self._results.finish()

    def against_sites(self) -> int:
        """Judge each URL by the robots.txt that its site serves now."""
        if self._source.open():
            self._results.begin()
            session.run(
                self._project.settings, self._source.in_session(self._ask_sites)
            )
        return self._results.finish()

    async def _ask_sites(self, spider: Spider) -> None:
        asker = SiteAsker(spider, self._project.agents)
        async for items in self._source.batches(spider, asker.is_stopping):
            await asker.judge(items, self._add, after_site=terminal.flush)
        if not asker.is_stopping():
            self._results.end()

    def _add(self, item: GivenUrl, results: list[Result], site: Site) -> None:
        self._results.add(item.position, [Row(result) for result in results])

    def _offline_judge(self) -> Judge:
        return Judge(self._config, client_of(self._project.settings))

    def _offline_items(self) -> Iterator[GivenUrl]:
        source = self._source
        if not source.spider:
            # The results so far are printed before each wait for more input.
            return source.items(source.entries(before_waiting=terminal.flush))

        # A spider gives its start URLs only inside a crawl.
        items: list[GivenUrl] = []

        async def collect(spider: Spider) -> None:
            asker = SiteAsker(spider, [])
            # The spider may have changed the settings as it was built.
            self._config = asker.context.config
            async for batch in source.batches(spider, asker.is_stopping):
                items.extend(batch)
            if not asker.is_stopping():
                self._results.end()

        self._results.begin()
        session.run(self._project.settings, source.in_session(collect))
        return iter(items)

    def _read_archive(
        self, history: History, origin: Origin, when: Period, show: bool
    ) -> list[_PastSite]:
        """Return the site as each agent saw it. If none had seen it, report that."""
        sites = []
        for seen in history.of(origin.name, when):
            copy = seen.copy_for(when)
            if not copy:
                continue
            tdmrep = seen.tdmrep_at(stamp(when.last))
            site = history.site(copy.sighting, tdmrep)
            if self._config.trains and not tdmrep:
                copy = copy._replace(note=f"{copy.note}; no tdmrep.json was looked at")
            text = text_as_read(site.robots) if show else None
            sites.append(_PastSite(site, seen.agent, copy, text))
        if not sites:
            message = f"the archive has no copy of {origin.robots_url}"
            first = history.first_moment(origin.name)
            if first:
                message += f" from that time; its first is from {first}"
            self._results.note_trouble(message)
        return sites


def _past_row(judge: Judge, item: GivenUrl, past: _PastSite) -> Row:
    result = judge.result_by(item, past.site, past.agent)
    note = f"as {product_token(result.agent)}; {past.copy.note}"
    if result.verdict.reason is Reason.own_rule:
        # The archive does not say which own rules the project had at that time.
        without = judge._replace(config=replace(judge.config, own_rules=NO_OWN_RULES))
        alone = without.result_by(item, past.site, past.agent).verdict
        verb = "allows" if alone.allowed else "blocks"
        note += f"; the own rule is today's, and the copy alone {verb} it"
    return Row(result, past.copy._replace(note=note), past.text)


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
