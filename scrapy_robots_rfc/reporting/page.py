"""The HTML report: one self-contained page, for a reader who does not program.

Each section is a generator of lines. Whatever comes from a site or a spider goes
through ``_text``, which escapes it.
"""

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
from .text import counted, duration, plural, printable

# How many sites each section shows.
CHART_SITES = 15
DETAILED_SITES = 100
QUIET_SITES = 50
# So many of the detailed sites are unfolded when the page is opened.
OPEN_SITES = 5
# So many unreachable sites are named for each cause.
UNREACHABLE_SITES = 3

_REASONS = {
    "rule": "A rule in the site's robots.txt forbids the page",
    "own_rule": "One of the crawl's own rules forbids the page",
    "status": "The site refused access to its robots.txt",
    "crawl_delay": (
        "The site asks for a longer pause between pages than the crawl accepts"
    ),
    "usage": "The site does not permit what this crawl is for",
    "nofollow": "The page that holds the link asks crawlers not to follow it",
}
_ENDINGS = {
    None: "one of its spiders was still running",
    "shutdown": "it was stopped",
    "robots_deferred": "it gave up waiting for sites that could not be reached",
}
# The page can run no script and load nothing, even if some text escaped ``_text``.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
# In percent of the chart's width. The remainder is for the number beside the bar.
_LONGEST_BAR = 85
_YEAR = 365 * 86_400

# An origin with its sums.
_Site = tuple[str, SiteSummary]


def render(summary: Summary) -> str:
    blocking = sorted(summary.blocking.items(), key=_most_blocks_first)
    quiet = {
        origin: site
        for origin, site in summary.quiet.items()
        if origin not in summary.unreachable
    }
    lines = [
        *_head(summary),
        *_introduction(summary),
        *_banners(summary),
        *_totals(summary, quiet),
        *_chart(blocking),
        *_unreachable(summary),
        *_details(blocking),
        *_quiet(quiet),
        "</body></html>\n",
    ]
    return "\n".join(lines)


def _most_blocks_first(entry: _Site) -> tuple[int, str]:
    origin, site = entry
    return -site.count, origin


# The top of the page.


def _head(summary: Summary) -> Iterator[str]:
    style = files(__package__).joinpath("page.css").read_text("utf-8")
    yield '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">'
    yield '<meta name="viewport" content="width=device-width, initial-scale=1">'
    yield f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
    yield f"<title>robots.txt report: {_text(summary.spider)}</title>"
    yield f"<style>{style}</style></head><body>"


def _introduction(summary: Summary) -> Iterator[str]:
    verb = "would block" if summary.dry_run else "blocked"
    yield f"<h1>What robots.txt {verb}</h1>"
    now = datetime.now(timezone.utc)
    yield f'<p class="note">Crawl “{_text(summary.spider)}”, {now:%Y-%m-%d %H:%M} UTC. '
    yield "The crawl finished. " if summary.finish_reason == FINISHED else ""
    yield (
        "A site's robots.txt file tells crawlers which pages to leave alone, "
        "and can tell each by its name. "
    )
    if summary.names:
        names = ", ".join(f"“{_text(name)}”" for name in summary.names[:MAX_NAMES])
        if len(summary.names) > MAX_NAMES:
            names += " and more"
        yield f"This one went by {names}."
    yield "</p>"


def _banners(summary: Summary) -> Iterator[str]:
    if summary.finish_reason != FINISHED:
        ending = _ending(summary.finish_reason)
        yield f'<p class="banner">The crawl did not finish: {ending}. '
        yield "This report covers only what it had done by then.</p>"
    if summary.dry_run:
        yield (
            '<p class="banner">This was a dry run: these pages were still fetched.</p>'
        )


def _ending(reason: str | None) -> str:
    if reason in _ENDINGS:
        return _ENDINGS[reason]
    shown = _text(str(reason))
    if shown.startswith(("closespider_", "memusage_")):
        return f"it reached a limit that was set for it ({shown})"
    return f"it closed with the reason “{shown}”"


# The totals and the chart.


def _totals(summary: Summary, quiet: dict[str, SiteSummary]) -> Iterator[str]:
    # An outage is no refusal, and has a section of its own.
    refusals = summary.reasons.copy()
    refusals.pop(UNREACHABLE, None)
    verb = "would be blocked" if summary.dry_run else "blocked"
    overflowed = summary.overflowed

    yield '<div class="totals">'
    yield _total(refusals.total(), "request", verb, or_more=False)
    yield _total(len(summary.blocking), "site", "with blocks", or_more=overflowed)
    yield _total(len(quiet), "site", "without", or_more=overflowed)
    if summary.unreachable:
        count = len(summary.unreachable)
        yield _total(count, "site", "could not be reached", or_more=overflowed)
    yield "</div>"

    if refusals:
        yield '<table><tr><th>Why</th><th class="number">Requests</th></tr>'
        for reason, count in refusals.most_common():
            yield f"<tr><td>{_REASONS[reason]}</td>{_number_cell(count)}</tr>"
        yield "</table>"
    if overflowed:
        yield _left_out(
            f"sites past the first {MAX_SITES:,} of each kind. "
            "The totals count their requests"
        )


def _total(count: int, noun: str, what: str, *, or_more: bool) -> str:
    number = f"{count:,}"
    if or_more and count:
        number += "+"
    return f"<p><b>{number}</b>{plural(count, noun)} {what}</p>"


def _chart(blocking: list[_Site]) -> Iterator[str]:
    shown = blocking[:CHART_SITES]
    counts = {site.count for _, site in shown}
    if len(counts) < 2:
        # Bars of equal length would show nothing.
        return
    yield '<h2>Blocks by site</h2><div class="chart">'
    for index, (origin, site) in enumerate(shown):
        width = _LONGEST_BAR * site.count / max(counts)
        yield f'<a href="#site-{index}">{_text(origin)}</a>'
        yield f'<span><i style="width:{width:.1f}%"></i>{site.count:,}</span>'
    yield "</div>"
    yield from _further_sites(blocking[CHART_SITES:], " of the chart")


# Sites that could not be reached.


def _unreachable(summary: Summary) -> Iterator[str]:
    if not summary.unreachable:
        return
    yield "<h2>Sites that could not be reached</h2>"
    yield (
        "<p>Their robots.txt could not be fetched, "
        "or they turned all pages away for a time."
    )
    lost = summary.reasons[UNREACHABLE]
    if lost:
        verb = "would have kept" if summary.dry_run else "kept"
        yield f"That {verb} {counted(lost, 'request')} from being sent."
    yield (
        '</p><table><tr><th>Why</th><th class="number">Sites</th>'
        '<th class="number">Requests</th>'
    )
    yield "<th>For example</th></tr>"

    by_cause: defaultdict[str, list[_Site]] = defaultdict(list)
    for origin, site in sorted(summary.unreachable.items(), key=_most_blocks_first):
        by_cause[in_plain_words(site.fetch)].append((origin, site))
    for cause in sorted(by_cause, key=lambda cause: -len(by_cause[cause])):
        yield from _outage_row(cause, by_cause[cause])
    yield "</table>"


def _outage_row(cause: str, sites: list[_Site]) -> Iterator[str]:
    requests = sum(site.count for _, site in sites)
    yield f"<tr><td>{cause}</td>{_number_cell(len(sites))}{_number_cell(requests)}"
    examples = [
        f'<span title="{_text(site.fetch)}">{_text(origin)}</span>'
        for origin, site in sites[:UNREACHABLE_SITES]
    ]
    yield f"<td>{'<br>'.join(examples)}</td></tr>"


# Sites with blocks.


def _details(blocking: list[_Site]) -> Iterator[str]:
    if not blocking:
        return
    yield "<h2>Site by site</h2>"
    for index, (origin, site) in enumerate(blocking[:DETAILED_SITES]):
        if index < OPEN_SITES:
            yield f'<details id="site-{index}" open>'
        else:
            yield f'<details id="site-{index}">'
        yield from _site_details(origin, site)
        yield "</details>"
    yield from _further_sites(blocking[DETAILED_SITES:], " of this list")


def _site_details(origin: str, site: SiteSummary) -> Iterator[str]:
    yield f"<summary><b>{_text(origin)}</b> {counted(site.count, 'request')}</summary>"
    about = f"Its robots.txt {_text(site.fetch)}."
    if site.was_read:
        about += f" Delay asked for between pages: {_delay(site)}."
    yield f"<p>{about}</p>"

    yield (
        '<table><tr><th>Blocked by</th><th class="number">Requests</th>'
        "<th>For example</th></tr>"
    )
    causes = sorted(site.causes.values(), key=lambda cause: -cause.count)
    for cause in causes:
        yield _cause_row(cause)
    yield "</table>"
    others = site.count - sum(cause.count for cause in causes)
    if others:
        yield _left_out(f"{counted(others, 'request')} blocked by other lines")


def _cause_row(cause: Cause) -> str:
    why = ""
    # An ordinary rule speaks for itself.
    if cause.reason != "rule":
        why += f"{_REASONS[cause.reason]}. "
    if cause.line_number:
        why += f"Line {cause.line_number}: "
    if cause.line_text:
        why += f"<code>{_text(cause.line_text)}</code>"
    samples = "<br>".join(map(_text, cause.samples))
    return f"<tr><td>{why}</td>{_number_cell(cause.count)}<td>{samples}</td></tr>"


# Sites without blocks.


def _quiet(quiet: dict[str, SiteSummary]) -> Iterator[str]:
    if not quiet:
        return
    yield "<h2>Sites where nothing was blocked</h2>"
    unread = [site for site in quiet.values() if _is_unread(site)]
    if unread:
        yield (
            f"<p>{counted(len(unread), 'site')} refused to show robots.txt, "
            "or sent another kind of file in its place. "
        )
        yield (
            "That allows everything, but such a site may have rules "
            "that this crawl was not shown.</p>"
        )

    yield "<table><tr><th>Site</th><th>Its robots.txt</th><th>Delay asked for</th></tr>"
    ranked = sorted(quiet.items(), key=_most_notable_first)
    for origin, site in ranked[:QUIET_SITES]:
        yield (
            f"<tr><td>{_text(origin)}</td><td>{_text(site.fetch)}</td>"
            f"<td>{_delay(site)}</td></tr>"
        )
    yield "</table>"
    if len(quiet) > QUIET_SITES:
        sites = counted(len(quiet) - QUIET_SITES, "more site")
        yield _left_out(f"{sites} where nothing was blocked")


def _is_unread(site: SiteSummary) -> bool:
    return site.fetch.startswith((REFUSED, *WRONG_FORMAT))


def _most_notable_first(entry: _Site) -> tuple[bool, float, str]:
    """Sites whose rules we were not shown come first, and then the longest delays."""
    origin, site = entry
    delay = site.delay or 0
    return not _is_unread(site), -delay, origin


# Pieces that several sections use.


def _further_sites(sites: list[_Site], where: str) -> Iterator[str]:
    if not sites:
        return
    more_sites = counted(len(sites), "more site")
    requests = counted(sum(site.count for _, site in sites), "request")
    what = f"{more_sites} with {requests}. A CSV report lists every block"
    yield _left_out(what, where)


def _left_out(what: str, where: str = "") -> str:
    return f'<p class="note">Left out{where}: {what}.</p>'


def _number_cell(number: int) -> str:
    return f'<td class="number">{number:,}</td>'


def _delay(site: SiteSummary) -> str:
    if not site.was_read:
        return ""
    if not site.delay:
        return "none"
    if site.delay >= _YEAR:
        return "a year or more"
    if site.delay >= 120:
        return duration(site.delay)
    if site.delay >= 10:
        return f"{site.delay:.0f} seconds"
    # The lower bound keeps a tiny delay from being shown with an exponent.
    seconds = f"{max(site.delay, 0.001):.2g}"
    if seconds == "1":
        return "1 second"
    return f"{seconds} seconds"


def _text(text: str) -> str:
    return escape(printable(text))
