"""Adds up what a crawl has met, site by site, for the HTML report.

Every table here has a limit, so that the memory is bounded in a crawl of any size.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from ..protocol.agents import tokens_of
from ..protocol.verdict import Reason
from .blocks import OUTAGE, PAGES_REFUSED, Block, SiteNote
from .runs import Runs
from .site_summary import MAX_SITES, SiteSummary, cause_key
from .text import excerpt
from .traffic import FIRST_ERROR_STATUS, Traffic

# So many of the crawler's names are shown.
MAX_NAMES = 10

# Scrapy's reason for closing a crawl that has run to its end.
FINISHED = "finished"
# Our reason for closing one whose only requests wait for sites in trouble.
DEFERRED = "robots_deferred"
# This is both a reason for a block and a kind of site.
UNREACHABLE = "unreachable"


class Summary:
    """Owns the sums for the HTML report, which a job keeps from run to run."""

    def __init__(
        self, spider: str, *, dry_run: bool, purposes: Iterable[str] = ()
    ) -> None:
        self.spider = spider
        # The summary is filled only for an HTML report.
        self.is_filled = False
        self.runs = Runs(dry_run=dry_run, purposes=purposes)
        self.traffic = Traffic()
        self.reasons: Counter[str] = Counter()
        # The part of that which this run has added.
        self.reasons_of_run: Counter[str] = Counter()
        # How many spiders the sums are of.
        self.spiders = 1
        # Sites by origin. A site is quiet until its first block, and then blocking.
        self.quiet: dict[str, SiteSummary] = {}
        self.blocking: dict[str, SiteSummary] = {}
        # The requests that an outage has cost count here, and in neither table above.
        self.unreachable: dict[str, SiteSummary] = {}
        # Those of them that have come back since.
        self.recovered: set[str] = set()
        # Whether a site has found its table full.
        self.overflowed = False
        # The names that the crawler went by.
        self.names: list[str] = []
        self._last_agent = ""
        # This is None while the spider runs.
        self.finish_reason: str | None = None

    @property
    def dry_run(self) -> bool:
        """Whether every run was a dry one."""
        return self.runs.dry_runs == len(self.runs.counted)

    def delay_of(self, origin: str) -> float:
        site = self.blocking.get(origin) or self.quiet.get(origin)
        if site is None:
            return 0
        return site.delay or 0

    # Counting.

    def note_agent(self, agent: str) -> None:
        if agent != self._last_agent:
            self._last_agent = agent
            self._add_names(tokens_of(agent).split(","))

    def note_site(self, origin: str, note: SiteNote, kind: str) -> None:
        traffic = self.traffic.of(origin)
        if kind == UNREACHABLE:
            traffic.note_outage()
            self._note_outage(origin, note.fetch, requests=0)
            return
        self._end_outage(origin, of_pages=False)
        site = self.blocking.get(origin) or self._entry(self.quiet, origin)
        if site:
            site.fetch = note.fetch
            site.delay = note.delay

    def note_delay(self, origin: str, seconds: float) -> None:
        site = self.blocking.get(origin) or self.quiet.get(origin)
        if site:
            site.note_delay(seconds)

    def note_allowed(self, origin: str) -> None:
        self.traffic.of(origin).sums.allowed += 1

    def note_response(self, origin: str, status: int) -> None:
        self.traffic.note_response(origin, status)
        if status < FIRST_ERROR_STATUS:
            self._end_outage(origin, of_pages=True)

    def add(self, block: Block, note: SiteNote | None) -> None:
        self.reasons[block.reason] += 1
        self.reasons_of_run[block.reason] += 1
        crawler = self._other_crawler(block)
        if not crawler:
            self._add_names([block.agent])
        traffic = self.traffic.of(block.origin)
        fetch = note.fetch if note else ""
        if block.reason == UNREACHABLE:
            traffic.stop_waiting()
            self._note_outage(block.origin, fetch, requests=1)
            return
        site = self._blocking_entry(block.origin)
        if not site:
            return
        if note and fetch:
            site.fetch = fetch
            if note.delay:
                site.note_delay(note.delay)
        site.add(block, crawler)

    def end(self, reason: str) -> None:
        self.finish_reason = reason
        self.runs.end()
        if reason == DEFERRED:
            for site in self.traffic.sites.values():
                site.stop_waiting()

    def _other_crawler(self, block: Block) -> str:
        """A line for another crawler, such as GPTBot, can withhold from a purpose.

        Our own name has been noted by then, when the request was judged.
        """
        if block.reason != Reason.usage or not block.line_number:
            return ""
        name = excerpt(block.agent)
        if name in self.names:
            return ""
        return name

    def _add_names(self, names: list[str]) -> None:
        for name in map(excerpt, names):
            # One name over the limit is kept, so that the report can say "and more".
            if name and name not in self.names and len(self.names) <= MAX_NAMES:
                self.names.append(name)

    def _note_outage(self, origin: str, fetch: str, requests: int) -> None:
        site = self._entry(self.unreachable, origin)
        if site:
            site.fetch = fetch
            site.count += requests
            self.recovered.discard(origin)

    def _end_outage(self, origin: str, *, of_pages: bool) -> None:
        """A page shows nothing about robots.txt, and robots.txt nothing about pages."""
        outage = self.unreachable.get(origin)
        if not outage or outage.fetch.startswith(PAGES_REFUSED) != of_pages:
            return
        if outage.count:
            self.recovered.add(origin)
        else:
            # The outage has cost nothing.
            del self.unreachable[origin]

    def _entry(self, table: dict[str, SiteSummary], origin: str) -> SiteSummary | None:
        """Find or add a site. Return None if there is no room for it."""
        if origin not in table:
            if len(table) >= MAX_SITES:
                self.overflowed = True
                return None
            table[origin] = SiteSummary()
        return table[origin]

    def _blocking_entry(self, origin: str) -> SiteSummary | None:
        """Like ``_entry``, but a site that has been quiet so far is moved over."""
        if origin in self.blocking:
            return self.blocking[origin]
        if self._entry(self.blocking, origin) and origin in self.quiet:
            self.blocking[origin] = self.quiet.pop(origin)
        return self.blocking.get(origin)

    # Several spiders that share a report.

    @classmethod
    def merged(cls, summaries: list["Summary"]) -> "Summary":
        """The result is a dry run's, or a finished crawl's, only if every part is."""
        if len(summaries) == 1:
            return summaries[0]
        spiders = dict.fromkeys(summary.spider for summary in summaries)
        whole = cls(", ".join(spiders), dry_run=False)
        whole.spiders = len(summaries)
        whole.runs.stand_for([summary.runs for summary in summaries])
        whole.finish_reason = FINISHED
        for summary in summaries:
            whole._absorb(summary)
        return whole

    def _absorb(self, other: "Summary") -> None:
        if self.finish_reason == FINISHED:
            self.finish_reason = other.finish_reason
        if other.overflowed:
            self.overflowed = True
        self.reasons += other.reasons
        self._add_names(other.names)
        self.traffic.absorb(other.traffic)
        for origin, theirs in other.unreachable.items():
            self._note_outage(origin, theirs.fetch, theirs.count)
        self.recovered |= other.recovered
        for origin, theirs in (other.quiet | other.blocking).items():
            if theirs.was_read and origin not in other.unreachable:
                # The spider that started later has the later news.
                self._end_outage(origin, of_pages=False)
            if theirs.count or origin in self.blocking:
                ours = self._blocking_entry(origin)
            else:
                ours = self._entry(self.quiet, origin)
            if ours:
                ours.absorb(theirs)

    # Saving in JOBDIR.

    def to_json(self) -> dict[str, Any]:
        sites = self.quiet | self.blocking
        crawlers = {origin: site.crawlers() for origin, site in self.blocking.items()}
        return {
            "reasons": dict(self.reasons),
            "overflowed": self.overflowed,
            "names": self.names,
            "sites": {origin: site.to_json() for origin, site in sites.items()},
            "unreachable": {
                origin: (site.fetch, site.count)
                for origin, site in self.unreachable.items()
            },
            "recovered": sorted(self.recovered),
            "crawlers": {origin: names for origin, names in crawlers.items() if names},
            "runs": self.runs.to_json(is_counted=self.is_filled),
            "traffic": self.traffic.to_json(),
        }

    def restore(self, saved: dict[str, Any]) -> None:
        """Read what ``to_json`` returned, in this release or an earlier one."""
        self.reasons.update(saved["reasons"])
        self.overflowed = saved["overflowed"]
        self._add_names(saved.get("names", []))
        for origin, (fetch, requests) in saved.get("unreachable", {}).items():
            self._note_outage(origin, fetch, requests)
        self.runs.restore(saved.get("runs"))
        if "traffic" in saved:
            self.traffic.restore(saved["traffic"])
        crawlers = saved.get("crawlers", {})
        for origin, fields in saved["sites"].items():
            site = SiteSummary.from_json(fields, crawlers.get(origin, {}))
            self._move_old_outage(origin, site)
            if site.count:
                self.blocking[origin] = site
            elif not _never_answered(site):
                self.quiet[origin] = site
        self.recovered.update(saved.get("recovered", ()))

    def _move_old_outage(self, origin: str, site: SiteSummary) -> None:
        """Release 0.1.0 kept an outage among the site's other causes."""
        lost = 0
        cause = site.causes.pop(cause_key(UNREACHABLE, 0, ""), None)
        if cause:
            lost = cause.count
        site.count -= lost
        if lost or _never_answered(site):
            self._note_outage(origin, site.fetch, lost)


def _never_answered(site: SiteSummary) -> bool:
    return site.fetch.startswith(OUTAGE) and not site.was_read
