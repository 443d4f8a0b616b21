"""The HTML report: one self-contained page, for a reader who does not program."""

from collections.abc import Iterator
from datetime import datetime, timezone
from html import escape
from importlib.resources import files

from .blocks import REFUSED, WRONG_FORMAT
from .summary import MAX_SITES, Cause, SiteSummary, Summary
from .text import counted, printable

CHART_SITES = 15
DETAILED_SITES = 100
QUIET_SITES = 50
OPEN_SITES = 5

_REASONS = {
    "rule": "A rule in the site's robots.txt forbids the page",
    "own_rule": "One of the crawl's own rules forbids the page",
    "unreachable": "The site's robots.txt could not be reached, so nothing was known to be allowed",
    "status": "The site refused access to its robots.txt",
    "crawl_delay": "The site asks for a longer pause between pages than the crawl accepts",
    "usage": "The site does not permit what this crawl is for",
    "nofollow": "The page that holds the link asks crawlers not to follow it",
}

_Sites = list[tuple[str, SiteSummary]]


def render(summary: Summary) -> str:
    ranked = sorted(summary.blocking.items(), key=lambda item: (-item[1].count, item[0]))
    parts = [
        '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">""",
        f"<title>robots.txt report: {_text(summary.spider)}</title>",
        f"<style>{files(__package__).joinpath('page.css').read_text('utf-8')}</style></head><body>",
        *_totals(summary),
        *_chart(ranked),
        *_details(ranked),
        *_quiet(summary.quiet),
        "</body></html>\n",
    ]
    return "\n".join(parts)


def _totals(summary: Summary) -> Iterator[str]:
    blocked = "would be blocked" if summary.dry_run else "blocked"
    more = "+" if summary.overflowed else ""
    yield f"<h1>What robots.txt {'would block' if summary.dry_run else 'blocked'}</h1>"
    yield f'<p class="note">Crawl “{_text(summary.spider)}”, {datetime.now(timezone.utc):%Y-%m-%d %H:%M} UTC. '
    yield "A site's robots.txt file tells crawlers which pages to leave alone.</p>"
    if summary.dry_run:
        yield '<p class="banner">This was a dry run: these pages were still fetched.</p>'
    yield f'<div class="totals"><p><b>{sum(summary.reasons.values()):,}</b>requests {blocked}</p>'
    yield f"<p><b>{len(summary.blocking):,}{more}</b>sites with blocks</p>"
    yield f"<p><b>{len(summary.quiet):,}{more}</b>sites without</p></div>"
    if summary.reasons:
        yield '<table><tr><th>Why</th><th class="number">Requests</th></tr>'
        for reason, count in summary.reasons.most_common():
            yield f'<tr><td>{_REASONS[reason]}</td><td class="number">{count:,}</td></tr>'
        yield "</table>"
    if summary.overflowed:
        yield _left_out(f"sites past the first {MAX_SITES:,} of each kind. The totals above count their requests")


def _chart(ranked: _Sites) -> Iterator[str]:
    if not ranked:
        return
    yield '<h2>Blocks by site</h2><div class="chart">'
    for index, (origin, site) in enumerate(ranked[:CHART_SITES]):
        yield f'<a href="#site-{index}">{_text(origin)}</a>'
        yield f'<span><i style="width:{85 * site.count / ranked[0][1].count:.1f}%"></i>{site.count:,}</span>'
    yield "</div>"
    yield from _rest(ranked[CHART_SITES:], "of the chart")


def _details(ranked: _Sites) -> Iterator[str]:
    if ranked:
        yield "<h2>Site by site</h2>"
    for index, (origin, site) in enumerate(ranked[:DETAILED_SITES]):
        yield f'<details id="site-{index}"{" open" if index < OPEN_SITES else ""}>'
        yield f"<summary><b>{_text(origin)}</b> {counted(site.count, 'request')}</summary>"
        yield f"<p>Its robots.txt {_text(site.fetch)}. Delay asked for between pages: {_delay(site)}.</p>"
        yield '<table><tr><th>Blocked by</th><th class="number">Requests</th><th>For example</th></tr>'
        yield from map(_cause, sorted(site.causes.values(), key=lambda cause: -cause.count))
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
        yield f"<p>{counted(unread, 'site')} refused to show robots.txt, or sent an HTML page in its place. "
        yield "That allows everything, but such a site may have rules that this crawl was not shown.</p>"
    yield "<table><tr><th>Site</th><th>Its robots.txt</th><th>Delay asked for</th></tr>"
    ranked = sorted(quiet.items(), key=lambda item: (not _is_unread(item[1]), -(item[1].delay or 0), item[0]))
    for origin, site in ranked[:QUIET_SITES]:
        yield f"<tr><td>{_text(origin)}</td><td>{_text(site.fetch)}</td><td>{_delay(site)}</td></tr>"
    yield "</table>"
    if len(quiet) > QUIET_SITES:
        yield _left_out(f"{counted(len(quiet) - QUIET_SITES, 'more site')} where nothing was blocked")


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
    return f"{site.delay:g} second{'' if site.delay == 1 else 's'}" if site.delay else "none"


def _text(text: str) -> str:
    return escape(printable(text))
