"""Adds up the blocks of a crawl by site and by line, for the HTML report.

Every table here has a limit, so that the memory is bounded in a crawl of any size.
"""

from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any

from ..protocol.agents import tokens_of
from .blocks import EARLIER_COPY, OUTAGE, READ, Block, SiteNote
from .secrets import masked
from .text import excerpt

# Sites in each table, causes for each site, URLs for each cause, and crawler names.
MAX_SITES = 10_000
MAX_CAUSES = 25
MAX_SAMPLES = 3
MAX_NAMES = 10

# Scrapy's reason for closing a crawl that has run to its end.
FINISHED = "finished"
# This is both a reason for a block and a kind of site.
UNREACHABLE = "unreachable"


@dataclass(slots=True)
class Cause:
    """Owns the count and the sample URLs of one line that blocks."""

    reason: str
    line_number: int
    line_text: str
    count: int = 0
    samples: list[str] = field(default_factory=list)

    def add_sample(self, url: str) -> None:
        if len(self.samples) < MAX_SAMPLES and url not in self.samples:
            self.samples.append(url)


@dataclass(slots=True)
class SiteSummary:
    """Owns one site's sums. ``fetch`` and ``delay`` are as in a SiteNote."""

    fetch: str = "was not read"
    delay: float | None = None
    count: int = 0
    causes: dict[str, Cause] = field(default_factory=dict)

    @property
    def was_read(self) -> bool:
        return self.fetch.startswith(READ) or self.fetch.endswith(EARLIER_COPY)

    def note_delay(self, seconds: float) -> None:
        """A file can ask each of our names for another delay. The longest is shown."""
        self.delay = max(self.delay or 0, seconds)

    def add(self, block: Block) -> None:
        self.count += 1
        cause = self._cause(block.reason, block.line_number, excerpt(block.line_text))
        if cause:
            cause.count += 1
            cause.add_sample(excerpt(block.url))

    def absorb(self, other: "SiteSummary") -> None:
        """Add what another spider has counted for the same site."""
        self.fetch = other.fetch
        if other.delay:
            self.note_delay(other.delay)
        self.count += other.count
        for theirs in other.causes.values():
            ours = self._cause(theirs.reason, theirs.line_number, theirs.line_text)
            if ours:
                ours.count += theirs.count
                for url in theirs.samples:
                    ours.add_sample(url)

    def _cause(self, reason: str, line_number: int, line_text: str) -> Cause | None:
        """Find or add a cause. Return None if there is no room for it."""
        key = _cause_key(reason, line_number, line_text)
        if key not in self.causes and len(self.causes) < MAX_CAUSES:
            self.causes[key] = Cause(reason, line_number, line_text)
        return self.causes.get(key)


def _cause_key(reason: str, line_number: int, line_text: str) -> str:
    """The key is a string because it is saved in JSON."""
    return f"{reason} {line_number} {line_text}"


class Summary:
    """Owns the sums for the HTML report, which a job keeps from run to run."""

    def __init__(self, spider: str, *, dry_run: bool) -> None:
        self.spider = spider
        self.dry_run = dry_run
        self.reasons: Counter[str] = Counter()
        # Sites by origin. A site is quiet until its first block, and then blocking.
        self.quiet: dict[str, SiteSummary] = {}
        self.blocking: dict[str, SiteSummary] = {}
        # The requests that an outage has cost count here, and in neither table above.
        self.unreachable: dict[str, SiteSummary] = {}
        # Whether a site has found its table full.
        self.overflowed = False
        # The names that the crawler went by.
        self.names: list[str] = []
        self._last_agent = ""
        # This is None while the spider runs.
        self.finish_reason: str | None = None

    # Counting.

    def note_agent(self, agent: str) -> None:
        if agent != self._last_agent:
            self._last_agent = agent
            self._add_names(tokens_of(agent).split(","))

    def note_site(self, origin: str, note: SiteNote, kind: str) -> None:
        if kind == UNREACHABLE:
            self._note_outage(origin, note.fetch, requests=0)
            return
        outage = self.unreachable.get(origin)
        if outage and not outage.count:
            # The outage is over, and has cost nothing.
            del self.unreachable[origin]
        site = self.blocking.get(origin) or self._entry(self.quiet, origin)
        if site:
            site.fetch = note.fetch
            site.delay = note.delay

    def note_delay(self, origin: str, seconds: float) -> None:
        site = self.blocking.get(origin) or self.quiet.get(origin)
        if site:
            site.note_delay(seconds)

    def add(self, block: Block, note: SiteNote | None) -> None:
        self.reasons[block.reason] += 1
        self._add_names([block.agent])
        fetch = note.fetch if note else ""
        if block.reason == UNREACHABLE:
            self._note_outage(block.origin, fetch, requests=1)
            return
        site = self._blocking_entry(block.origin)
        if not site:
            return
        if note and fetch:
            site.fetch = fetch
            if note.delay:
                site.note_delay(note.delay)
        site.add(block)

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
        dry_run = all(summary.dry_run for summary in summaries)
        whole = cls(", ".join(spiders), dry_run=dry_run)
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
        for origin, theirs in other.unreachable.items():
            self._note_outage(origin, theirs.fetch, theirs.count)
        for origin, theirs in (other.quiet | other.blocking).items():
            if theirs.count or origin in self.blocking:
                ours = self._blocking_entry(origin)
            else:
                ours = self._entry(self.quiet, origin)
            if ours:
                ours.absorb(theirs)

    # Saving in JOBDIR.

    def to_json(self) -> dict[str, Any]:
        sites = self.quiet | self.blocking
        return {
            "reasons": dict(self.reasons),
            "overflowed": self.overflowed,
            "names": self.names,
            "sites": {origin: asdict(site) for origin, site in sites.items()},
            "unreachable": {
                origin: (site.fetch, site.count)
                for origin, site in self.unreachable.items()
            },
        }

    def restore(self, saved: dict[str, Any]) -> None:
        """Read what ``to_json`` returned, in this release or an earlier one."""
        self.reasons.update(saved["reasons"])
        self.overflowed = saved["overflowed"]
        self._add_names(saved.get("names", []))
        for origin, (fetch, requests) in saved.get("unreachable", {}).items():
            self._note_outage(origin, fetch, requests)
        for origin, fields in saved["sites"].items():
            site = _site_from_json(fields)
            self._move_old_outage(origin, site)
            if site.count:
                self.blocking[origin] = site
            elif origin not in self.unreachable:
                self.quiet[origin] = site

    def _move_old_outage(self, origin: str, site: SiteSummary) -> None:
        """Release 0.1.0 kept an outage among the site's other causes."""
        lost = 0
        cause = site.causes.pop(_cause_key(UNREACHABLE, 0, ""), None)
        if cause:
            lost = cause.count
        site.count -= lost
        never_answered = site.fetch.startswith(OUTAGE) and not site.was_read
        if lost or never_answered:
            self._note_outage(origin, site.fetch, lost)


def _site_from_json(fields: dict[str, Any]) -> SiteSummary:
    causes = {}
    for key, saved in fields["causes"].items():
        cause = Cause(**saved)
        # Earlier releases saved the URLs with their secrets.
        cause.samples = [masked(url) for url in cause.samples]
        causes[key] = cause
    return SiteSummary(**{**fields, "causes": causes})
