"""Takes each refusal to the stats, the log and the report files."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime, timezone
from logging import DEBUG, ERROR, INFO, WARNING
from pathlib import Path

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from ..protocol.origins import Origin, is_robots_url
from ..protocol.verdict import Reason, Verdict
from .blocks import Block, SiteNote, explain
from .closing import ClosingLine
from .files import HtmlReport, Report, open_reports
from .gateways import AddedParameters
from .log import Log, debug_is_shown
from .runs import NOT_SAVED
from .starts import Starts
from .stats import BlockStats
from .summary import FINISHED, UNREACHABLE, Summary
from .text import printable

# A refusal for one of these reasons has a warning of its own, which names the site.
_WARNED_OF_ALREADY = (Reason.unreachable, Reason.crawl_delay)

_VERBS = {
    Reason.nofollow: "Not following link",
    Reason.unreachable: "Given up with its site",
}
_STARTS_BLOCKED = "%s blocked all its start URLs that were tried (%d). The first was %s"
_EMPTY = "This crawl is empty because all its start URLs were blocked. The first was %s"


class Recorder:
    """Owns the counts of refusals, the open reports and their summary.

    ``sites`` is the number of sites whose start URLs are kept track of.
    """

    def __init__(
        self,
        crawler: Crawler,
        log: Log,
        *,
        stats_limit: int,
        sites: int,
        dry_run: bool,
        purposes: Iterable[str],
    ) -> None:
        self._stats = crawler.stats
        self._spider = crawler.spider
        self._log = log
        self._dry_run = dry_run
        self._block_stats = BlockStats(crawler.stats, stats_limit)
        self._closing_line = ClosingLine(dry_run=dry_run)
        self.added_parameters = AddedParameters()

        self._reports: list[Report] = []
        name = getattr(crawler.spider, "name", "")
        self.summary = Summary(name, dry_run=dry_run, purposes=purposes)

        # These are for the warnings about start URLs that were all blocked.
        self._starts = Starts(sites)
        self._first_block = ""
        self._anything_passed = False

    def open(self, paths: Sequence[Path], *, resumed: bool) -> None:
        self._reports = open_reports(paths, self._spider, self.summary, resumed=resumed)
        self.summary.is_filled = any(
            isinstance(report, HtmlReport) for report in self._reports
        )
        if resumed:
            # This holds unless the summary is then restored from JOBDIR.
            self.summary.runs.gaps.add(NOT_SAVED)

    # News of sites.

    def site(
        self, origin: str, agent: str, note: SiteNote, kind: str, before: str | None
    ) -> None:
        """A lookup of robots.txt has ended.

        ``kind`` is what it found. ``before`` is what the site's previous lookup found,
        if there was one. A site counts only under its latest kind.
        """
        if kind != before:
            self._count_site(kind, 1)
            if before:
                self._count_site(before, -1)
        if self.summary.is_filled:
            self.summary.note_agent(agent)
            self.summary.note_site(origin, note, kind)

    def _count_site(self, kind: str, step: int) -> None:
        self._closing_line.sites_by_kind[kind] += step
        self._stats.inc_value(f"robots_rfc/sites/{kind}", step)

    def rules(self, origin: str, agent: str, delay: float | None) -> None:
        """A request is judged by the rules for ``agent``, which ask for ``delay``."""
        if self.summary.is_filled:
            self.summary.note_agent(agent)
            if delay:
                self.summary.note_delay(origin, delay)

    # News of requests.

    def note_passed(
        self, request: Request, origin: Origin | None, *, ended: bool
    ) -> None:
        """A request was not refused. It has ``ended`` unless it led to another one."""
        if ended:
            self._anything_passed = True
            if self.summary.is_filled and origin:
                self.note_allowed(request.url, origin)
        if origin and self._starts.follows(request, origin.name):
            self._starts.note_passed(origin.name)

    def note_allowed(self, url: str, origin: Origin) -> None:
        """The site is not closed, unless the URL is the one that no site can forbid."""
        if self.summary.is_filled and not is_robots_url(url):
            self.summary.note_allowed(origin.name)

    def note_refused(
        self, request: Request, origin: Origin | None, reason: Reason, why: str
    ) -> None:
        """A request has ended in a refusal, of itself or of a URL that it led to."""
        if not origin or not self._starts.follows(request, origin.name):
            return
        if reason in _WARNED_OF_ALREADY:
            return
        blocked = self._starts.note_blocked(origin.name)
        if blocked.count == 1:
            url = self.added_parameters.hide(request.url)
            blocked.first = f"{printable(url)} ({why})"

    def note_left(self, *, kept: int, unsent: int) -> None:
        """The crawl closes with requests in the scheduler.

        ``kept`` of them stay there for a site in trouble, and ``unsent`` are lost.
        """
        if kept:
            self._stats.set_value("robots_rfc/kept", kept)
            self._closing_line.note_kept(kept)
        if unsent:
            self._stats.set_value("robots_rfc/unsent", unsent)
            self._closing_line.note_unsent(unsent)

    # Refusals.

    def block(
        self,
        request: Request,
        verdict: Verdict,
        origin: str,
        agent: str,
        source: SiteNote | Response,
    ) -> None:
        """Record a refusal, or in a dry run what would be one.

        ``source`` is what refused: a site's robots.txt, or the page with the link.
        """
        reason = verdict.reason.value
        self._closing_line.requests_by_reason[reason] += 1
        if self._dry_run:
            self._stats.inc_value(f"robots_rfc/dry_run/{reason}")
        else:
            self._block_stats.count(origin, verdict.reason)

        # Making a URL safe to show takes time, and most refusals are only counted.
        is_first = not self._first_block
        is_listed = not self._dry_run and self._block_stats.has_room_for_urls
        is_logged = debug_is_shown()
        if not (is_first or is_listed or is_logged or self._reports):
            return

        url = self.added_parameters.hide(request.url)
        if is_first:
            self._first_block = f"{printable(url)} ({_why(verdict, source)})"
        if is_listed:
            self._block_stats.list_url(url)
        if is_logged:
            self._log_block(request.method, url, verdict, source)
        if self._reports:
            block = Block(
                time=datetime.now(timezone.utc).isoformat(timespec="milliseconds"),
                url=url,
                origin=origin,
                reason=reason,
                line_number=verdict.line_number,
                line_text=verdict.line_text,
                agent=agent,
                referer=self.added_parameters.hide(_referer(request, source)),
                enforced=not self._dry_run,
            )
            self._report(block, source)

    def _log_block(
        self, method: str, url: str, verdict: Verdict, source: SiteNote | Response
    ) -> None:
        if self._dry_run:
            verb = "Dry run, would block"
        else:
            verb = _VERBS.get(verdict.reason, "Forbidden by robots.txt")
        why = _why(verdict, source)
        self._log.say(DEBUG, "%s: <%s %s> (%s)", verb, method, printable(url), why)

    def _report(self, block: Block, source: SiteNote | Response) -> None:
        if self.summary.is_filled:
            note = source if isinstance(source, SiteNote) else None
            self.summary.add(block, note)
        for report in self._reports.copy():
            try:
                report.add(block)
            except OSError as error:
                self._abandon(report, error)

    def _abandon(self, report: Report, error: OSError) -> None:
        """A full disk costs the report, and not the crawl."""
        self._reports.remove(report)
        message = "The report %s is incomplete: %s"
        self._log.say(ERROR, message, report.path, error.strerror)
        with suppress(OSError):
            report.file.close()

    # Closing.

    def close(self, reason: str) -> None:
        self.summary.end(reason)
        self._end_reports()
        is_empty = reason == FINISHED and self._everything_was_refused()
        if not self._dry_run:
            self._warn_of_blocked_starts(is_empty)
        self._log.say(INFO, "%s", self._closing_line.text(self._log.sums()))
        if is_empty:
            self._log.say(WARNING, _EMPTY, self._first_block)

    def _end_reports(self) -> None:
        for report in self._reports.copy():
            try:
                report.end()
            except OSError as error:
                self._abandon(report, error)
        self._reports = []

    def _everything_was_refused(self) -> bool:
        if self._anything_passed or self._dry_run:
            return False
        reasons = self._closing_line.requests_by_reason
        return bool(reasons) and UNREACHABLE not in reasons

    def _warn_of_blocked_starts(self, crawl_is_empty: bool) -> None:
        sites = self._starts.blocked
        if crawl_is_empty and len(sites) == 1:
            # The warning that the crawl is empty says the same.
            return
        topic = "blocked all their start URLs"
        for origin, blocked in sites.items():
            self._log.of_site(
                WARNING, topic, _STARTS_BLOCKED, origin, blocked.count, blocked.first
            )


def _why(verdict: Verdict, source: SiteNote | Response) -> str:
    if isinstance(source, SiteNote):
        return explain(verdict, source.fetch)
    return explain(verdict, "")


def _referer(request: Request, source: SiteNote | Response) -> str:
    if isinstance(source, Response):
        return source.url
    header = request.headers.get(b"Referer") or b""
    return header.decode(errors="replace")
