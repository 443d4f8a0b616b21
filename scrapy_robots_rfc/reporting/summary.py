"""The blocks of a crawl, added up by site and line in bounded memory."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any

from ..protocol.agents import tokens_of
from .blocks import EARLIER_COPY, OUTAGE, READ, Block, SiteNote
from .secrets import masked
from .text import excerpt

MAX_SITES = 10_000
MAX_CAUSES = 25
MAX_SAMPLES = 3
MAX_NAMES = 10
FINISHED = "finished"
UNREACHABLE = "unreachable"


@dataclass(slots=True)
class Cause:
    """Owns the count and the sample URLs of one line that blocks."""

    reason: str
    line_number: int
    line_text: str
    count: int = 0
    samples: list[str] = field(default_factory=list)


@dataclass(slots=True)
class SiteSummary:
    """Owns one site's sums, by cause."""

    fetch: str = "was not read"
    delay: float | None = None
    count: int = 0
    causes: dict[str, Cause] = field(default_factory=dict)

    @property
    def was_read(self) -> bool:
        return self.fetch.startswith(READ) or self.fetch.endswith(EARLIER_COPY)

    def absorb(self, other: "SiteSummary") -> None:
        self.fetch, self.delay = (
            other.fetch,
            max(self.delay or 0, other.delay or 0) or None,
        )
        self.count += other.count
        for key, theirs in other.causes.items():
            if key in self.causes or len(self.causes) < MAX_CAUSES:
                cause = self.causes.setdefault(
                    key, Cause(theirs.reason, theirs.line_number, theirs.line_text)
                )
                cause.count += theirs.count
                cause.samples = list(dict.fromkeys(cause.samples + theirs.samples))[
                    :MAX_SAMPLES
                ]


class Summary:
    """Owns the sums for the HTML report, which a job keeps from run to run."""

    def __init__(self, spider: str, *, dry_run: bool) -> None:
        self.spider = spider
        self.dry_run = dry_run
        self.reasons: Counter[str] = Counter()
        self.blocking: dict[str, SiteSummary] = {}
        self.quiet: dict[str, SiteSummary] = {}
        self.unreachable: dict[
            str, SiteSummary
        ] = {}  # with the requests that this cost, which are in no other table
        self.names: list[str] = []  # of the crawler
        self._last_agent = ""
        self.finish_reason: str | None = None  # None while it runs
        self.overflowed = False  # some sites were not kept

    @classmethod
    def merged(cls, summaries: list["Summary"]) -> "Summary":
        """For spiders that share a report. It is a dry run's only if all were."""
        if len(summaries) == 1:
            return summaries[0]
        names = ", ".join(dict.fromkeys(summary.spider for summary in summaries))
        whole = cls(names, dry_run=all(summary.dry_run for summary in summaries))
        whole.finish_reason = next(
            (
                each.finish_reason
                for each in summaries
                if each.finish_reason != FINISHED
            ),
            FINISHED,
        )
        for summary in summaries:
            whole.reasons += summary.reasons
            whole._add_names(summary.names)
            for origin, site in summary.unreachable.items():
                whole._note_outage(origin, site.fetch, site.count)
            whole.overflowed |= summary.overflowed
            for origin, site in (summary.quiet | summary.blocking).items():
                table = (
                    whole.blocking
                    if site.count or origin in whole.blocking
                    else whole.quiet
                )
                if entry := whole._entry(table, origin):
                    entry.absorb(site)
        return whole

    def note_agent(self, agent: str) -> None:
        if agent != self._last_agent:
            self._last_agent = agent
            self._add_names(tokens_of(agent).split(","))

    def note_site(self, origin: str, note: SiteNote, kind: str) -> None:
        if kind == UNREACHABLE:
            self._note_outage(origin, note.fetch, 0)
            return
        if origin in self.unreachable and not self.unreachable[origin].count:
            del self.unreachable[origin]
        if site := self.blocking.get(origin) or self._entry(self.quiet, origin):
            site.fetch, site.delay = note

    def note_delay(self, origin: str, seconds: float) -> None:
        """A file can ask for another delay of each of our names. The report gives the longest."""
        if site := self.blocking.get(origin) or self.quiet.get(origin):
            site.delay = max(site.delay or 0, seconds)

    def add(self, block: Block, note: SiteNote | None) -> None:
        self.reasons[block.reason] += 1
        self._add_names([block.agent])
        if block.reason == UNREACHABLE:
            self._note_outage(block.origin, note.fetch if note else "", 1)
            return
        site = self._entry(self.blocking, block.origin)
        if not site:
            return
        if note and note.fetch:
            site.fetch = note.fetch
            if note.delay:
                self.note_delay(block.origin, note.delay)
        site.count += 1
        text = excerpt(block.line_text)
        key = f"{block.reason} {block.line_number} {text}"
        if key in site.causes or len(site.causes) < MAX_CAUSES:
            cause = site.causes.setdefault(
                key, Cause(block.reason, block.line_number, text)
            )
            cause.count += 1
            if (
                len(cause.samples) < MAX_SAMPLES
                and (url := excerpt(block.url)) not in cause.samples
            ):
                cause.samples.append(url)

    def _add_names(self, names: list[str]) -> None:
        for name in map(excerpt, names):
            if name and name not in self.names and len(self.names) <= MAX_NAMES:
                self.names.append(name)

    def _note_outage(self, origin: str, fetch: str, requests: int) -> None:
        if site := self._entry(self.unreachable, origin):
            site.fetch = fetch
            site.count += requests

    def _entry(self, table: dict[str, SiteSummary], origin: str) -> SiteSummary | None:
        if origin not in table:
            if len(table) >= MAX_SITES:
                self.overflowed = True
                return None
            table[origin] = (
                self.quiet.pop(origin, SiteSummary())
                if table is self.blocking
                else SiteSummary()
            )
        return table[origin]

    def to_json(self) -> dict[str, Any]:
        sites = {
            origin: asdict(site)
            for origin, site in (self.quiet | self.blocking).items()
        }
        outages = {
            origin: (site.fetch, site.count)
            for origin, site in self.unreachable.items()
        }
        sums = {
            "reasons": dict(self.reasons),
            "overflowed": self.overflowed,
            "names": self.names,
        }
        return {**sums, "sites": sites, "unreachable": outages}

    def restore(self, saved: dict[str, Any]) -> None:
        self.reasons.update(saved["reasons"])
        self.overflowed = saved["overflowed"]
        self._add_names(saved.get("names", []))
        for origin, (fetch, requests) in saved.get("unreachable", {}).items():
            self._note_outage(origin, fetch, requests)
        for origin, fields in saved["sites"].items():
            causes = {key: Cause(**cause) for key, cause in fields["causes"].items()}
            for cause in causes.values():
                cause.samples = list(
                    map(masked, cause.samples)
                )  # Earlier releases kept them whole.
            site = SiteSummary(**{**fields, "causes": causes})
            # Release 0.1.0 kept outages among the other causes.
            lost = site.causes.pop(f"{UNREACHABLE} 0 ", Cause(UNREACHABLE, 0, "")).count
            site.count -= lost
            if lost or (site.fetch.startswith(OUTAGE) and not site.was_read):
                self._note_outage(origin, site.fetch, lost)
            if site.count or origin not in self.unreachable:
                (self.blocking if site.count else self.quiet)[origin] = site
