"""The HTML report: one self-contained page, for a reader who does not program."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timezone
from html import escape
from importlib.resources import files

from .blocks import REFUSED, WRONG_FORMAT
from .outages import in_plain_words
from .summary import (
    FINISHED,
    MAX_NAMES,
    MAX_SITES,
    UNREACHABLE,
    Cause,
    SiteSummary,
    Summary,
)
from .text import counted, duration, printable

CHART_SITES = 15
DETAILED_SITES = 100
QUIET_SITES = 50
OPEN_SITES = 5
UNREACHABLE_SITES = 3  # for each cause

_REASONS = {
    "rule": "A rule in the site's robots.txt forbids the page",
    "own_rule": "One of the crawl's own rules forbids the page",
    "status": "The site refused access to its robots.txt",
    "crawl_delay": "The site asks for a longer pause between pages than the crawl accepts",
    "usage": "The site does not permit what this crawl is for",
    "nofollow": "The page that holds the link asks crawlers not to follow it",
}
_ENDINGS = {
    None: "one of its spiders was still running",
    "shutdown": "it was stopped",
    "robots_deferred": "it gave up waiting for sites that could not be reached",
}
_YEAR = 365 * 86_400

_Sites = list[tuple[str, SiteSummary]]


def render(summary: Summary) -> str:
    ranked = _ranked(summary.blocking)
    quiet = {
        origin: site
        for origin, site in summary.quiet.items()
        if origin not in summary.unreachable
    }
    parts = [
        '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">""",
        f"<title>robots.txt report: {_text(summary.spider)}</title>",
        f"<style>{files(__package__).joinpath('page.css').read_text('utf-8')}</style></head><body>",
        *_heading(summary),
        *_totals(summary, quiet),
        *_chart(ranked),
        *_unreachable(summary),
        *_details(ranked),
        *_quiet(quiet),
        "</body></html>\n",
    ]
    return "\n".join(parts)


def _ranked(sites: dict[str, SiteSummary]) -> _Sites:
    return sorted(sites.items(), key=lambda item: (-item[1].count, item[0]))


def _heading(summary: Summary) -> Iterator[str]:
    yield f"<h1>What robots.txt {'would block' if summary.dry_run else 'blocked'}</h1>"
    yield f'<p class="note">Crawl “{_text(summary.spider)}”, {datetime.now(timezone.utc):%Y-%m-%d %H:%M} UTC. '
    yield "The crawl finished. " if summary.finish_reason == FINISHED else ""
    yield "A site's robots.txt file tells crawlers which pages to leave alone, and can tell each by its name. "
    if names := ", ".join(f"“{_text(name)}”" for name in summary.names[:MAX_NAMES]):
        yield f"This one went by {names}{' and more' if len(summary.names) > MAX_NAMES else ''}."
    yield "</p>"
    if summary.finish_reason != FINISHED:
        yield f'<p class="banner">The crawl did not finish: {_ending(summary.finish_reason)}. '
        yield "This report covers only what it had done by then.</p>"
    if summary.dry_run:
        yield '<p class="banner">This was a dry run: these pages were still fetched.</p>'


def _ending(reason: str | None) -> str:
    if reason and reason.startswith(("closespider_", "memusage_")):
        return f"it reached a limit that was set for it ({_text(reason)})"
    return _ENDINGS.get(reason) or f"it closed with the reason “{_text(str(reason))}”"


def _totals(summary: Summary, quiet: dict[str, SiteSummary]) -> Iterator[str]:
    reasons = [
        (reason, count)
        for reason, count in summary.reasons.most_common()
        if reason != UNREACHABLE
    ]
    blocked = "would be blocked" if summary.dry_run else "blocked"
    yield '<div class="totals">'
    yield _total(sum(count for _, count in reasons), "request", blocked)
    tables = {
        "with blocks": summary.blocking,
        "without": quiet,
        "could not be reached": summary.unreachable,
    }
    for what, sites in tables.items():
        if sites or sites is not summary.unreachable:
            yield _total(
                len(sites),
                "site",
                what,
                "+" if summary.overflowed and len(sites) else "",
            )
    yield "</div>"
    if reasons:
        yield '<table><tr><th>Why</th><th class="number">Requests</th></tr>'
        for reason, count in reasons:
            yield f'<tr><td>{_REASONS[reason]}</td><td class="number">{count:,}</td></tr>'
        yield "</table>"
    if summary.overflowed:
        yield _left_out(
            f"sites past the first {MAX_SITES:,} of each kind. The totals count their requests"
        )


def _total(count: int, noun: str, what: str, more: str = "") -> str:
    return f"<p><b>{count:,}{more}</b>{noun}{'' if count == 1 else 's'} {what}</p>"


def _chart(ranked: _Sites) -> Iterator[str]:
    if (
        len({site.count for _, site in ranked[:CHART_SITES]}) < 2
    ):  # equal bars would show nothing
        return
    yield '<h2>Blocks by site</h2><div class="chart">'
    for index, (origin, site) in enumerate(ranked[:CHART_SITES]):
        yield f'<a href="#site-{index}">{_text(origin)}</a>'
        yield f'<span><i style="width:{85 * site.count / ranked[0][1].count:.1f}%"></i>{site.count:,}</span>'
    yield "</div>"
    yield from _rest(ranked[CHART_SITES:], "of the chart")


def _unreachable(summary: Summary) -> Iterator[str]:
    if not summary.unreachable:
        return
    by_cause: defaultdict[str, _Sites] = defaultdict(list)
    for origin, site in _ranked(summary.unreachable):
        by_cause[in_plain_words(site.fetch)].append((origin, site))
    yield "<h2>Sites that could not be reached</h2>"
    yield "<p>Their robots.txt could not be fetched, or they turned all pages away for a time."
    if lost := summary.reasons[UNREACHABLE]:
        yield f"That {'would have kept' if summary.dry_run else 'kept'} {counted(lost, 'request')} from being sent."
    yield '</p><table><tr><th>Why</th><th class="number">Sites</th><th class="number">Requests</th>'
    yield "<th>For example</th></tr>"
    for cause, sites in sorted(by_cause.items(), key=lambda item: -len(item[1])):
        numbers = (len(sites), sum(site.count for _, site in sites))
        yield f"<tr><td>{cause}</td>" + "".join(
            f'<td class="number">{number:,}</td>' for number in numbers
        )
        named = (
            f'<span title="{_text(site.fetch)}">{_text(name)}</span>'
            for name, site in sites[:UNREACHABLE_SITES]
        )
        yield f"<td>{'<br>'.join(named)}</td></tr>"
    yield "</table>"


def _details(ranked: _Sites) -> Iterator[str]:
    if ranked:
        yield "<h2>Site by site</h2>"
    for index, (origin, site) in enumerate(ranked[:DETAILED_SITES]):
        yield f'<details id="site-{index}"{" open" if index < OPEN_SITES else ""}>'
        yield f"<summary><b>{_text(origin)}</b> {counted(site.count, 'request')}</summary>"
        delay = (
            f" Delay asked for between pages: {_delay(site)}." if site.was_read else ""
        )
        yield f"<p>Its robots.txt {_text(site.fetch)}.{delay}</p>"
        yield '<table><tr><th>Blocked by</th><th class="number">Requests</th><th>For example</th></tr>'
        yield from map(
            _cause, sorted(site.causes.values(), key=lambda cause: -cause.count)
        )
        yield "</table>"
        if others := site.count - sum(cause.count for cause in site.causes.values()):
            yield _left_out(f"{counted(others, 'request')} blocked by other lines")
        yield "</details>"
    yield from _rest(ranked[DETAILED_SITES:], "of this list")


def _cause(cause: Cause) -> str:
    why = "" if cause.reason == "rule" else f"{_REASONS[cause.reason]}. "
    line = f"Line {cause.line_number}: " if cause.line_number else ""
    quote = f"<code>{_text(cause.line_text)}</code>" if cause.line_text else ""
    samples = "<br>".join(map(_text, cause.samples))
    return f'<tr><td>{why}{line}{quote}</td><td class="number">{cause.count:,}</td><td>{samples}</td></tr>'


def _quiet(quiet: dict[str, SiteSummary]) -> Iterator[str]:
    if not quiet:
        return
    yield "<h2>Sites where nothing was blocked</h2>"
    if unread := sum(map(_is_unread, quiet.values())):
        yield f"<p>{counted(unread, 'site')} refused to show robots.txt, or sent another kind of file in its place. "
        yield "That allows everything, but such a site may have rules that this crawl was not shown.</p>"
    yield "<table><tr><th>Site</th><th>Its robots.txt</th><th>Delay asked for</th></tr>"
    ranked = sorted(
        quiet.items(),
        key=lambda item: (not _is_unread(item[1]), -(item[1].delay or 0), item[0]),
    )
    for origin, site in ranked[:QUIET_SITES]:
        yield f"<tr><td>{_text(origin)}</td><td>{_text(site.fetch)}</td><td>{_delay(site)}</td></tr>"
    yield "</table>"
    if len(quiet) > QUIET_SITES:
        yield _left_out(
            f"{counted(len(quiet) - QUIET_SITES, 'more site')} where nothing was blocked"
        )


def _is_unread(site: SiteSummary) -> bool:
    return site.fetch.startswith((REFUSED, *WRONG_FORMAT))


def _rest(sites: _Sites, where: str) -> Iterator[str]:
    if sites:
        requests = counted(sum(site.count for _, site in sites), "request")
        what = f"{counted(len(sites), 'more site')} with {requests}. A CSV report lists every block"
        yield _left_out(what, f" {where}")


def _left_out(what: str, where: str = "") -> str:
    return f'<p class="note">Left out{where}: {what}.</p>'


def _delay(site: SiteSummary) -> str:
    if not (site.was_read and site.delay):
        return "none" if site.was_read else ""
    if site.delay >= 120:
        return duration(site.delay) if site.delay < _YEAR else "a year or more"
    seconds = (
        f"{max(site.delay, 0.001):.2g}" if site.delay < 10 else f"{site.delay:.0f}"
    )
    return f"{seconds} second{'' if seconds == '1' else 's'}"


def _text(text: str) -> str:
    return escape(printable(text))
