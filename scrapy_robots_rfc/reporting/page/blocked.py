"""What was blocked: by reason, in a chart of sites, and line by line."""

from collections.abc import Iterator

from ...protocol.verdict import Reason
from ..site_summary import Cause, SiteSummary
from ..summary import UNREACHABLE, Summary
from ..text import counted
from .markup import left_out, number_cell, number_heading, text
from .quiet import outage_notes
from .sites import Site, State
from .words import REASONS, delay_asked, line, why

CHART_SITES = 15
# So many of the detailed sites are unfolded when the page is opened.
OPEN_SITES = 5
# In percent of the chart's width. The remainder is for the number beside the bar.
_LONGEST_BAR = 85


def blocked(summary: Summary, sites: list[Site]) -> Iterator[str]:
    with_blocks = [site for site in sites if site.blocks]
    yield from _reasons(summary)
    yield from _chart(with_blocks)
    yield from _details(summary, with_blocks)


def _reasons(summary: Summary) -> Iterator[str]:
    refusals = summary.reasons.copy()
    refusals.pop(UNREACHABLE, None)
    if not refusals:
        return
    yield "<h2>Blocks by reason</h2>"
    yield f"<table><tr><th>Why</th>{number_heading('Requests')}</tr>"
    for reason, count in refusals.most_common():
        yield f"<tr><td>{REASONS[reason]}</td>{number_cell(count)}</tr>"
    yield "</table>"


def _chart(sites: list[Site]) -> Iterator[str]:
    """A closed site has few blocks, as it shows no links. Its bar would mislead."""
    open_sites = [site for site in sites if site.state is State.OPEN]
    open_sites.sort(key=lambda site: -site.blocks)
    shown = open_sites[:CHART_SITES]
    counts = {site.blocks for site in shown}
    if len(counts) < 2:
        # Bars of equal length would show nothing.
        return
    yield "<h2>Sites with the most blocks"
    if len(open_sites) < len(sites):
        yield "<small>apart from those that are closed, skipped or down</small>"
    yield '</h2><div class="chart">'
    for site in shown:
        width = _LONGEST_BAR * site.blocks / max(counts)
        link = f' href="#{site.anchor}"' if site.anchor else ""
        yield f"<a{link}>{text(site.label)}</a>"
        yield f'<span><i style="width:{width:.1f}%"></i>{site.blocks:,}</span>'
    yield "</div>"
    yield from _further_sites(open_sites[CHART_SITES:], " of the chart")


def _details(summary: Summary, sites: list[Site]) -> Iterator[str]:
    if not sites:
        return
    yield "<h2>Blocks site by site</h2>"
    # The tables above have already given the reasons of the other sites.
    open_sites = [site for site in sites if site.state is State.OPEN]
    unfolded = {site.anchor for site in open_sites[:OPEN_SITES]}
    detailed = [site for site in sites if site.anchor]
    for site in detailed:
        attribute = " open" if site.anchor in unfolded else ""
        yield f"<details{attribute}>"
        yield _title(summary, site)
        # A browser unfolds the details when a link leads inside them.
        yield f'<div id="{site.anchor}">'
        yield from _site_details(site)
        yield "</div></details>"
    others = [site for site in sites if not site.anchor]
    yield from _further_sites(others, " of this list")


def _title(summary: Summary, site: Site) -> str:
    verb = "would be blocked" if summary.dry_run else "blocked"
    words = f"{site.blocks:,} {verb}"
    if site.is_counted:
        words += f", {site.sums.pages:,} fetched"
    elif site.sums.pages:
        words += f", {site.sums.pages:,}+ fetched"
    if site.state is not State.OPEN:
        words += f" <mark>{site.state.value}</mark>"
    return f"<summary><b>{text(site.label)}</b> <span>{words}</span></summary>"


def _site_details(site: Site) -> Iterator[str]:
    has_several = len(site.addresses) > 1
    for name, origin in sorted(site.origins.items()):
        about = f"Its robots.txt {text(origin.fetch)}."
        if origin.was_read:
            about += f" Delay asked for between pages: {delay_asked(origin)}."
        if has_several:
            about = f"<b>{text(name)}</b>: {about}"
        yield f"<p>{about}</p>"
        if origin.count:
            yield from _causes(origin)
    for note in outage_notes(site):
        yield f"<p>{note}</p>"


def _causes(origin: SiteSummary) -> Iterator[str]:
    yield f'<table class="list"><tr><th>Blocked by</th>{number_heading("Requests")}'
    yield "<th>For example</th></tr>"
    causes = sorted(origin.causes.values(), key=lambda cause: -cause.count)
    for cause in causes:
        yield _cause_row(cause)
    yield "</table>"
    others = origin.count - sum(cause.count for cause in causes)
    if others:
        yield left_out(f"{counted(others, 'request')} blocked by other lines")


def _cause_row(cause: Cause) -> str:
    # An ordinary rule speaks for itself.
    words = line(cause) if cause.reason == Reason.rule else why(cause)
    count = number_cell(cause.count, "Requests")
    samples = "<br>".join(map(text, cause.samples))
    return f"<tr><td>{words}</td>{count}<td>{samples}</td></tr>"


def _further_sites(sites: list[Site], where: str) -> Iterator[str]:
    if not sites:
        return
    more_sites = counted(len(sites), "more site")
    requests = counted(sum(site.blocks for site in sites), "request")
    what = f"{more_sites} with {requests}. A CSV report has a row for each block"
    yield left_out(what, where)
