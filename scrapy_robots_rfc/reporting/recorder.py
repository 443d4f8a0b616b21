"""Takes each refusal to the stats, the log and the report files."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime, timezone
from logging import DEBUG, ERROR, INFO, WARNING
from pathlib import Path

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from ..protocol.origins import Origin
from ..protocol.verdict import Reason, Verdict
from .blocks import Block, SiteNote, explain
from .files import HtmlReport, Report, open_reports
from .log import Log
from .starts import Starts
from .summary import UNREACHABLE, Summary
from .text import AddedParameters, counted, printable

_UNREAD = {
    "refused": "refused to show robots.txt",
    "html": "sent an HTML page for robots.txt",
}

_VERBS = {
    Reason.nofollow: "Not following link",
    Reason.unreachable: "Given up with its site",
}


class Recorder:
    """Owns the counts of refusals, the open reports and their summary."""

    def __init__(
        self, crawler: Crawler, log: Log, *, stats_limit: int, sites: int, dry_run: bool
    ) -> None:
        self._stats, self._spider = crawler.stats, crawler.spider
        self._log = log
        self._limit = stats_limit
        self._dry_run = dry_run
        self._reports: list[Report] = []
        self._reasons: Counter[str] = Counter()
        self._urls: list[str] = []
        self._listed: set[str] = set()
        self._origins: dict[str, int] = {}
        self._first_block = ""
        self._summing = False
        self._left: list[
            str
        ] = []  # sentences on the requests that are still queued at the close
        self._as_text = False  # The stats collector takes no lists or dicts.
        self.summary = Summary(getattr(crawler.spider, "name", ""), dry_run=dry_run)
        self._anything_passed = False
        self._sites: Counter[str] = Counter()
        self._starts = Starts(sites)
        self.added_parameters = AddedParameters()

    def open(self, paths: Sequence[Path], *, resumed: bool) -> None:
        self._reports = open_reports(paths, self._spider, self.summary, resumed=resumed)
        self._summing = any(isinstance(report, HtmlReport) for report in self._reports)

    def site(
        self, origin: str, agent: str, note: SiteNote, kind: str, before: str | None
    ) -> None:
        """``kind`` is what a lookup has found, and ``before`` what the one that it replaces had."""
        for name, step in ((kind, 1), (before, -1)):
            if name:
                self._sites[name] += step
                self._stats.inc_value(f"robots_rfc/sites/{name}", step)
        if self._summing:
            self.summary.note_agent(agent)
            self.summary.note_site(origin, note, kind)

    def rules(self, origin: str, agent: str, delay: float | None) -> None:
        """A request is judged by the rules for ``agent``."""
        if self._summing:
            self.summary.note_agent(agent)
            if delay:
                self.summary.note_delay(origin, delay)

    def note_passed(
        self, request: Request, origin: Origin | None, *, ended: bool
    ) -> None:
        """A request was not refused. If it has ``ended``, rather than led to another, the crawl is not empty."""
        self._anything_passed |= ended
        if origin and self._starts.follows(request, origin):
            self._starts.note_passed(origin)

    def note_refused(
        self, request: Request, origin: Origin | None, reason: Reason, why: str
    ) -> None:
        """A request has ended in a refusal, of itself or of a URL that it led to."""
        # Those two reasons name their site anyway.
        if (
            reason not in (Reason.unreachable, Reason.crawl_delay)
            and origin
            and self._starts.follows(request, origin)
        ):
            self._starts.note_blocked(
                origin, f"{printable(self.added_parameters.hide(request.url))} ({why})"
            )

    def note_left(self, *, kept: int, unsent: int) -> None:
        """Of the requests in the scheduler at the close: those kept for a site in trouble, and those that are lost."""
        if kept:
            self._stats.set_value("robots_rfc/kept", kept)
            self._left.append(
                f"Kept for the next run, since their sites are in trouble: {counted(kept, 'request')}"
            )
        if unsent:
            self._stats.set_value("robots_rfc/unsent", unsent)
            self._left.append(
                f"Still queued at the stop, and not kept: {counted(unsent, 'request')}"
            )

    def block(
        self,
        request: Request,
        verdict: Verdict,
        origin: str,
        agent: str,
        source: SiteNote | Response,
    ) -> None:
        url, reason = self.added_parameters.hide(request.url), verdict.reason.value
        note = source if isinstance(source, SiteNote) else None
        why = explain(verdict, note.fetch if note else "")
        self._reasons[reason] += 1
        self._first_block = self._first_block or f"{printable(url)} ({why})"
        if self._dry_run:
            self._stats.inc_value(f"robots_rfc/dry_run/{reason}")
            verb = "Dry run, would block"
        else:
            self._count(url, origin, verdict.reason)
            verb = _VERBS.get(verdict.reason, "Forbidden by robots.txt")
        self._log.say(
            DEBUG, "%s: <%s %s> (%s)", verb, request.method, printable(url), why
        )
        if self._reports:
            time = datetime.now(timezone.utc).isoformat(timespec="milliseconds")
            header = (request.headers.get(b"Referer") or b"").decode(errors="replace")
            referer = self.added_parameters.hide(
                source.url if isinstance(source, Response) else header
            )
            line = (verdict.line_number, verdict.line_text)
            self._report(
                Block(
                    time, url, origin, reason, *line, agent, referer, not self._dry_run
                ),
                note,
            )

    def close(self, reason: str) -> None:
        self.summary.finish_reason = reason
        self._write(lambda report: report.end())
        self._reports = []
        all_blocked = bool(self._reasons) and UNREACHABLE not in self._reasons
        empty = (
            all_blocked
            and not (self._anything_passed or self._dry_run)
            and reason == "finished"
        )
        closed = [] if self._dry_run else list(self._starts.all_blocked())
        for origin, count, first in closed if len(closed) > 1 or not empty else ():
            message = (
                "%s blocked all its start URLs that were tried (%d). The first was %s"
            )
            self._log.of_site(
                WARNING, "blocked all their start URLs", message, origin, count, first
            )
        self._sum_up()
        if empty:
            message = "This crawl is empty because all its start URLs were blocked. The first was %s"
            self._log.say(WARNING, message, self._first_block)

    def _sum_up(self) -> None:
        """The closing line. An outage is no refusal, so the requests that it has cost are counted apart."""
        refusals = self._reasons.copy()
        given_up = refusals.pop(UNREACHABLE, 0)
        verb = "dry run would have blocked" if self._dry_run else "blocked"
        blocked = f"robots.txt {verb} {counted(refusals.total(), 'request')}"
        if refusals:
            detail = ", ".join(
                f"{name}: {count:,}" for name, count in refusals.most_common()
            )
            blocked += f" ({detail})"
        sentences = [blocked]
        if given_up:
            verb = "Would have failed" if self._dry_run else "Failed"
            sentences.append(
                f"{verb}, since their sites were unreachable: {counted(given_up, 'request')}"
            )
        unread = [
            f"{counted(self._sites[kind], 'site')} {what}"
            for kind, what in _UNREAD.items()
            if self._sites[kind]
        ]
        if unread:
            sentences.append(f"{' and '.join(unread)}, which allows everything")
        sums = self._log.sums()
        if sums:
            sentences.append(f"In all, {', '.join(sums)}")
        self._log.say(INFO, "%s", ". ".join([*sentences, *self._left]))

    def _count(self, url: str, origin: str, reason: Reason) -> None:
        if reason not in (Reason.nofollow, Reason.unreachable):
            self._stats.inc_value("robotstxt/forbidden")
        self._stats.inc_value(f"robots_rfc/blocked/{reason.value}")
        if len(self._urls) < self._limit and url not in self._listed:
            self._listed.add(url)
            self._urls.append(url)
        if origin in self._origins or len(self._origins) < self._limit:
            self._origins[origin] = self._origins.get(origin, 0) + 1
        self._set_collection("robots_rfc/blocked_urls", self._urls)
        self._set_collection("robots_rfc/blocked_origins", self._origins)

    def _set_collection(self, key: str, value: object) -> None:
        """A collector that writes to a database, as scrapy-redis's does, may take only numbers and text."""
        if not self._as_text:
            try:
                self._stats.set_value(key, value)
            except Exception:
                self._as_text = True
        if self._as_text:
            self._stats.set_value(key, json.dumps(value))

    def _report(self, block: Block, note: SiteNote | None) -> None:
        if self._summing:
            self.summary.add(block, note)
        self._write(lambda report: report.add(block))

    def _write(self, write: Callable[[Report], None]) -> None:
        for report in list(self._reports):
            try:
                write(report)
            except OSError as error:
                self._reports.remove(report)
                self._log.say(
                    ERROR,
                    "The report %s is incomplete: %s",
                    report.path,
                    error.strerror,
                )
                with suppress(OSError):
                    report.file.close()
