"""The top of the page: the figures that its reader asks for first."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timezone

from ..runs import OLD_RELEASE
from ..site_summary import MAX_SITES
from ..summary import DEFERRED, FINISHED, UNREACHABLE, Summary
from ..text import counted, plural
from .markup import left_out, text
from .pace import pace
from .sites import Site, State
from .words import time_taken

_ENDINGS = {
    None: "one of its spiders was still running",
    "shutdown": "it was stopped",
    DEFERRED: "it gave up waiting for sites that could not be reached",
}


def opening(summary: Summary, sites: list[Site]) -> Iterator[str]:
    verb = "would block" if summary.dry_run else "blocked"
    yield f"<h1>What robots.txt {verb}</h1>"
    now = datetime.now(timezone.utc)
    yield f'<p class="note">Crawl “{text(summary.spider)}”, {now:%Y-%m-%d %H:%M} UTC.'
    if summary.finish_reason == FINISHED:
        yield "The crawl finished."
    yield "</p>"
    yield from _banners(summary)
    yield from _totals(summary, sites)
    yield f'<p id="time">{pace(summary, sites)}</p>'


def _banners(summary: Summary) -> Iterator[str]:
    if summary.finish_reason != FINISHED:
        ending = _ending(summary.finish_reason)
        yield f'<p class="banner">The crawl did not finish: {ending}.'
        yield "This report covers only what it had done by then.</p>"
    runs = summary.runs
    if summary.dry_run:
        yield (
            '<p class="banner">This was a dry run: nothing was blocked, and no delay '
            "was kept to. The pages fetched include those that would be blocked.</p>"
        )
    elif runs.dry_runs:
        yield (
            f'<p class="banner">The {len(runs.counted):,} runs include '
            f"{counted(runs.dry_runs, 'dry run')}. What a dry run would have blocked "
            "counts here as blocked, though it was fetched.</p>"
        )


def _ending(reason: str | None) -> str:
    if reason in _ENDINGS:
        return _ENDINGS[reason]
    shown = text(str(reason))
    if shown.startswith(("closespider_", "memusage_")):
        return f"it reached a limit that was set for it ({shown})"
    return f"it closed with the reason “{shown}”"


def _totals(summary: Summary, sites: list[Site]) -> Iterator[str]:
    # What earlier runs have not counted makes a figure a lower bound.
    more = "+" if summary.runs.gaps else ""
    traffic = summary.traffic
    yield '<div class="totals">'

    aside = ""
    if traffic.errors:
        aside = f"{traffic.errors:,} more answered with an error"
    what = f"{plural(traffic.pages, 'page')} fetched"
    yield _total(f"{traffic.pages:,}{more}", what, aside)

    # An outage is no refusal.
    lost = summary.reasons[UNREACHABLE]
    blocks = summary.reasons.total() - lost
    would_be = "would be " if summary.dry_run else ""
    aside = ""
    if lost:
        aside = f"{lost:,} more {would_be}lost to sites that were down"
    what = f"{plural(blocks, 'request')} {would_be}blocked"
    figure = f"{blocks:,}"
    # An earlier release has counted its blocks.
    if summary.runs.gaps - {OLD_RELEASE}:
        figure += "+"
    yield _total(figure, what, aside)

    aside = ""
    if more:
        aside = "and more in earlier runs"
    figure = time_taken(summary.runs.seconds).capitalize()
    yield _total(figure, "of crawling", aside)

    overflowed = summary.overflowed or traffic.overflowed
    more = "+" if overflowed else ""
    yield _total(f"{len(sites):,}{more}", plural(len(sites), "site"), _states(sites))
    yield "</div>"
    if overflowed:
        yield left_out(
            f"sites past the first {MAX_SITES:,} of each kind. "
            "The totals count their pages and requests"
        )


def _total(figure: str, what: str, aside: str) -> str:
    return f"<p><b>{figure}</b>{what}<small>{aside}</small></p>"


def _states(sites: list[Site]) -> str:
    counts = Counter(site.state for site in sites)
    links = [
        f'<a href="#{state.value}">{counts[state]:,} {state.value}</a>'
        for state in State
        if counts[state] and state is not State.OPEN
    ]
    return ", ".join(links) or "none closed, skipped or down"
