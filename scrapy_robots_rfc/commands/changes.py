"""``scrapy robots changes``: the sites whose rules for us are no longer what they were."""

from collections.abc import Iterator
from typing import NamedTuple

from ..protocol.agents import product_token
from ..protocol.changes import Change, Terms, change_between, terms_of
from ..protocol.copies import stamp
from ..reporting.text import counted, excerpt
from ..robotstxt.site import Kind, Site
from ..stores.archive import Sighting
from . import terminal
from .dates import Period
from .history import History, SiteHistory


class _Changed(NamedTuple):
    agent: str
    before: Sighting
    after: Sighting
    site: Site  # as ``after`` has it
    change: Change


def run_changes(history: History, since: Period, *, as_json: bool) -> int:
    moment = stamp(since.first)
    changed = known = unknown = 0
    for origin in history.origins():
        pairs = [
            (site.agent, *pair)
            for site in history.of(origin)
            if (pair := _then_and_now(site, moment))
        ]
        changes = [found for pair in pairs if (found := _compare(history, *pair))]
        changed, known, unknown = (
            changed + bool(changes),
            known + bool(pairs),
            unknown + (not pairs),
        )
        for found in changes:
            _show(found, as_json=as_json)
    if not as_json:
        others = (
            f"; {counted(unknown, 'more site')} not fetched again since, so not known"
            if unknown
            else ""
        )
        terminal.show(
            f"{changed:,} of {counted(known, 'site')} changed since {moment}{others}"
        )
    return 1 if changed else 0


def _then_and_now(site: SiteHistory, moment: str) -> tuple[Sighting, Sighting] | None:
    copies = [*filter(None, [site.at(moment)]), *site.after(moment)]
    return (copies[0], copies[-1]) if len(copies) > 1 else None


def _compare(
    history: History, agent: str, before: Sighting, after: Sighting
) -> _Changed | None:
    if before.has_same_answer(after):
        return None
    old, new = history.site(before), history.site(after)
    change = change_between(_terms(old, agent), _terms(new, agent))
    return (
        _Changed(product_token(new.name(agent)), before, after, new, change)
        if change
        else None
    )


def _terms(site: Site, agent: str) -> Terms:
    return terms_of(site.robots, agent, closed_by_status=site.kind is Kind.CLOSED)


def _show(found: _Changed, *, as_json: bool) -> None:
    if as_json:
        terminal.show_json(_as_json(found))
    else:
        for line in _as_text(found):
            terminal.show(line)


def _as_json(found: _Changed) -> dict[str, object]:
    change = found.change
    copies = {
        "before": found.before.copy._asdict(),
        "after": found.after.copy._asdict(),
    }
    lines = {
        "added": [line._asdict() for line in change.added],
        "removed": [line._asdict() for line in change.removed],
    }
    return {
        "origin": found.after.origin,
        "agent": found.agent,
        **change._asdict(),
        **lines,
        **copies,
    }


def _as_text(found: _Changed) -> Iterator[str]:
    change = found.change
    yield f"{found.after.origin}  [{found.agent}]  between {found.before.moment} and {found.after.moment}"
    if found.site.kind is not Kind.READ:
        yield f"  robots.txt {found.site.fetch}"
    if change.closed or change.opened:
        yield (
            "  closed: it now allows nothing"
            if change.closed
            else "  opened: it allowed nothing before"
        )
    if change.delay_before != change.delay_after:
        yield f"  delay: {_seconds(change.delay_after)}, was {_seconds(change.delay_before)}"
    if change.withheld:
        yield f"  withheld: {excerpt(', '.join(change.withheld))}"
    for sign, lines in (("-", change.removed), ("+", change.added)):
        yield from (
            f"  {sign} line {number}: {excerpt(text)}" for number, text in lines
        )


def _seconds(delay: float | None) -> str:
    return f"{delay:g} s" if delay else "none"
