"""The sites where nothing was blocked, and that are not closed or down either."""

from collections.abc import Iterator

from ..blocks import REFUSED, WRONG_FORMAT
from ..outages import in_plain_words
from ..summary import Summary
from ..text import counted
from .markup import left_out, number_heading, text
from .sites import Site, State
from .words import delay, delay_asked

QUIET_SITES = 50


def quiet(summary: Summary, sites: list[Site]) -> Iterator[str]:
    sites = [site for site in sites if site.state is State.OPEN and not site.blocks]
    if not sites:
        return
    verb = "would be" if summary.dry_run else "was"
    yield f"<h2>Sites where nothing {verb} blocked</h2>"
    unread = sum(map(_is_unread, sites))
    if unread:
        yield (
            f"<p>{counted(unread, 'site')} refused to show robots.txt, "
            "or sent another kind of file in its place. That allows everything, "
            "but such a site may have rules that this crawl was not shown.</p>"
        )

    yield '<table class="list"><tr><th class="site">Site</th><th>Its robots.txt</th>'
    yield f'{number_heading("Fetched")}<th class="delay">Delay asked for</th></tr>'
    sites.sort(key=_most_notable_first)
    for site in sites[:QUIET_SITES]:
        yield _row(site)
    yield "</table>"
    if len(sites) > QUIET_SITES:
        more_sites = counted(len(sites) - QUIET_SITES, "more site")
        yield left_out(f"{more_sites} where nothing {verb} blocked")


def outage_notes(site: Site) -> Iterator[str]:
    """Tell of each outage among the site's origins, and of what it has cost."""
    for name, outage in sorted((site.down | site.recovered).items()):
        who = text(name) if len(site.addresses) > 1 else "It"
        words = f"{who} was down"
        if name in site.recovered:
            words += " for a time"
        if outage.count:
            words += f", which cost {counted(outage.count, 'request')}"
        yield f"{words}. {in_plain_words(outage.fetch)}."


def _row(site: Site) -> str:
    pages = f"{site.sums.pages:,}"
    if not site.is_counted:
        pages += "+"
    notes = "".join(f"<small>{note}</small>" for note in _notes(site))
    return (
        f'<tr><td class="site">{text(site.label)}</td>'
        f'<td data-label="Its robots.txt">{_fetches(site)}{notes}</td>'
        f'<td class="number" data-label="Fetched">{pages}</td>'
        f'<td data-label="Delay asked for">{_delay(site)}</td></tr>'
    )


def _notes(site: Site) -> Iterator[str]:
    yield from outage_notes(site)
    if site.sums.errors:
        yield f"The site answered {counted(site.sums.errors, 'request')} with an error."


def _fetches(site: Site) -> str:
    if not site.origins:
        return "was not read"
    if len(site.addresses) == 1:
        (origin,) = site.origins.values()
        return text(origin.fetch)
    origins = sorted(site.origins.items())
    return "<br>".join(text(f"{origin.fetch} at {name}") for name, origin in origins)


def _delay(site: Site) -> str:
    longest = _longest_delay(site)
    if longest:
        return delay(longest)
    return max(map(delay_asked, site.origins.values()), default="")


def _longest_delay(site: Site) -> float:
    return max((origin.delay or 0 for origin in site.origins.values()), default=0)


def _is_unread(site: Site) -> bool:
    starts = (REFUSED, *WRONG_FORMAT)
    return any(origin.fetch.startswith(starts) for origin in site.origins.values())


def _most_notable_first(site: Site) -> tuple[bool, int, float, int, str]:
    """Sites whose rules we were not shown come first, and then outages and delays."""
    longest = _longest_delay(site)
    return not _is_unread(site), -site.lost, -longest, -site.sums.pages, site.name
