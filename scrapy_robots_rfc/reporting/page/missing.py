"""The sites that are closed, skipped or down, each with its reason."""

from collections import Counter
from collections.abc import Iterator

from ...protocol.verdict import Reason
from ..blocks import PAGES_REFUSED
from ..outages import in_plain_words
from ..site_summary import Cause
from ..summary import Summary
from ..text import counted
from ..traffic import NO_ANSWER
from .markup import left_out, number_cell, number_heading, text
from .sites import SITES_WORD, Site, State, covers_all
from .words import line, why

# So many sites of each state are in view, and so many more are folded away.
SHOWN_SITES = 10
FOLDED_SITES = 40

_MEANINGS = {
    State.CLOSED: "every request was refused",
    State.SKIPPED: "left out by the crawl's own limits or rules",
    State.DOWN: "could not be reached, or kept turning pages away",
}
_IN_A_DRY_RUN = _MEANINGS | {
    State.CLOSED: "every request would be refused",
    State.SKIPPED: "would be left out by the crawl's own limits or rules",
}


def missing(summary: Summary, sites: list[Site]) -> Iterator[str]:
    for state in _MEANINGS:
        in_state = [site for site in sites if site.state is state]
        if in_state:
            yield from _heading(summary, state, len(in_state))
            yield from _tables(in_state)


def _heading(summary: Summary, state: State, count: int) -> Iterator[str]:
    meaning = _MEANINGS[state]
    if summary.dry_run:
        meaning = _IN_A_DRY_RUN[state]
    if summary.runs.gaps and state is State.CLOSED:
        meaning += ", as far as was counted"
    yield f'<h2 id="{state.value}">{counted(count, "site")} {state.value}'
    yield f"<small>{meaning}</small></h2>"


def _tables(sites: list[Site]) -> Iterator[str]:
    yield from _table(sites[:SHOWN_SITES])
    more = sites[SHOWN_SITES:]
    if not more:
        return
    yield f'<details class="more"><summary>{counted(len(more), "more site")}</summary>'
    yield from _table(more[:FOLDED_SITES])
    rest = more[FOLDED_SITES:]
    if rest:
        requests = counted(sum(map(_requests, rest)), "request")
        yield left_out(f"{counted(len(rest), 'more site')} with {requests}")
    if rest and rest[0].state is State.DOWN:
        causes = Counter(map(_outage, rest))
        for cause, count in causes.most_common():
            yield f'<p class="note">{cause}: {count:,} of those.</p>'
    yield "</details>"


def _table(sites: list[Site]) -> Iterator[str]:
    yield '<table class="list"><tr><th class="site">Site</th><th>Why</th>'
    yield f"{number_heading('Requests')}</tr>"
    for site in sites:
        name = text(site.label)
        if site.anchor:
            name = f'<a href="#{site.anchor}">{name}</a>'
        requests = number_cell(_requests(site), "Requests")
        yield f'<tr><td class="site">{name}</td><td>{_why(site)}</td>{requests}</tr>'
    yield "</table>"


def _requests(site: Site) -> int:
    """Return the number of requests that the site's state has cost."""
    sums = site.sums
    if site.state is State.DOWN:
        if site.down or sums.pages:
            return site.lost
        return max(sums.errors, sums.allowed)
    if _was_turned_away(site):
        return site.blocks + sums.errors
    return site.blocks


def _deciding_causes(site: Site) -> list[Cause]:
    """Return the causes that have made the site closed or skipped."""
    if site.state is State.CLOSED:
        return [cause for cause in site.causes if cause.reason in SITES_WORD]
    delays = [cause for cause in site.causes if cause.reason == Reason.crawl_delay]
    own = [cause for cause in site.causes if cause.reason == Reason.own_rule]
    return delays or own


def _was_turned_away(site: Site) -> bool:
    """Whether the server has refused what robots.txt allowed."""
    return site.sums.allowed > 0 or not _deciding_causes(site)


def _why(site: Site) -> str:
    if site.state is State.DOWN:
        return _why_down(site)
    if _was_turned_away(site):
        return f"The site's server turned the crawl away (HTTP {site.sums.status})."
    causes = _deciding_causes(site)
    cause = causes[0]
    if cause.reason == Reason.rule:
        words = f"Forbidden by its robots.txt. {line(cause)}"
    else:
        words = why(cause)
    if len({each.line_text for each in causes}) > 1 and not covers_all(cause):
        words += " and others"
    return words


def _why_down(site: Site) -> str:
    words = f"{_outage(site)}."
    if site.down:
        words = f'<span title="{text(_worst_outage(site))}">{words}</span>'
    if not site.sums.pages:
        return words
    if site.down and not _worst_outage(site).startswith(PAGES_REFUSED):
        words = f"Its robots.txt could not be fetched. {words}"
    return f"{words} The crawl still got {counted(site.sums.pages, 'page')} from it."


def _outage(site: Site) -> str:
    if site.down:
        return in_plain_words(_worst_outage(site))
    if site.sums.status == NO_ANSWER:
        return "The site answered no request for a page"
    return f"The site answered requests for pages with HTTP {site.sums.status}"


def _worst_outage(site: Site) -> str:
    return max(site.down.values(), key=lambda outage: outage.count).fetch
