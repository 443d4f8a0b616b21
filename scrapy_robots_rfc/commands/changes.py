"""``scrapy robots changes``: the sites whose rules for us have changed."""

from collections.abc import Iterator
from typing import NamedTuple

from ..protocol.agents import product_token
from ..protocol.changes import Change, Quote, Terms, change_between, terms_of
from ..protocol.copies import stamp
from ..reporting.text import counted, excerpt
from ..robotstxt.site import Kind, Site
from ..settings import Config
from ..stores.archive import Sighting
from . import terminal
from .dates import Period
from .history import History


class _Files(NamedTuple):
    """A site's files at one time."""

    robots: Sighting
    tdmrep: Sighting | None


class _Changed(NamedTuple):
    """How one site's rules for one agent differ between two copies of robots.txt."""

    agent: str
    before: Sighting
    after: Sighting
    site_now: Site
    change: Change


def run_changes(history: History, since: Period, *, as_json: bool) -> int:
    """Print the changes, and return the exit code."""
    moment = stamp(since.first)
    changed = 0
    known = 0
    unknown = 0
    for origin in history.origins():
        changes = _changes_of(history, origin, moment)
        if changes is None:
            unknown += 1
            continue
        known += 1
        if changes:
            changed += 1
        for found in changes:
            _show(found, as_json=as_json)

    if not as_json:
        summary = f"{changed:,} of {counted(known, 'site')} changed since {moment}"
        if unknown:
            others = counted(unknown, "more site")
            summary += f"; {others} not fetched again since, so not known"
        terminal.show(summary)
    return 1 if changed else 0


def _changes_of(history: History, origin: str, moment: str) -> list[_Changed] | None:
    """Return a change for each agent that has one.

    The result is None if no agent has two copies to compare.
    """
    is_known = False
    changes = []
    for site in history.of(origin):
        copies = _since(site.at(moment), site.after(moment))
        if len(copies) < 2:
            continue
        is_known = True
        before = _Files(copies[0], None)
        after = _Files(copies[-1], None)
        tdmrep_then = site.tdmrep_at(moment)
        tdmreps = _since(tdmrep_then, site.tdmrep_after(moment))
        if tdmreps:
            after = after._replace(tdmrep=tdmreps[-1])
        # A file that has been seen only once may be new, so its entries are shown.
        if len(tdmreps) > 1 or tdmrep_then:
            before = before._replace(tdmrep=tdmreps[0])
        found = _compare(history, site.agent, before, after)
        if found:
            changes.append(found)
    if not is_known:
        return None
    return changes


def _since(then: Sighting | None, later: list[Sighting]) -> list[Sighting]:
    """Return the copy that was in use at a moment, if any, and all later ones."""
    if then:
        return [then, *later]
    return later


def _compare(
    history: History, agent: str, before: _Files, after: _Files
) -> _Changed | None:
    if before.robots.has_same_answer(after.robots) and before.tdmrep == after.tdmrep:
        return None
    old = history.site(*before)
    new = history.site(*after)
    config = history.config
    change = change_between(_terms(old, agent, config), _terms(new, agent, config))
    if not change:
        return None
    name = product_token(new.group(agent).name)
    return _Changed(name, before.robots, after.robots, new, change)


def _terms(site: Site, agent: str, config: Config) -> Terms:
    return terms_of(
        site.robots,
        agent,
        closed_by_status=site.kind is Kind.CLOSED,
        training_agents=config.training_agents if config.trains else (),
        tdmrep=site.tdmrep,
    )


def _show(found: _Changed, *, as_json: bool) -> None:
    if as_json:
        terminal.show_json(_as_json(found))
    else:
        for line in _as_text(found):
            terminal.show(line)


def _as_json(found: _Changed) -> dict[str, object]:
    change = found.change
    record: dict[str, object] = {"origin": found.after.origin, "agent": found.agent}
    record.update(change._asdict())
    record["added"] = [line._asdict() for line in change.added]
    record["removed"] = [line._asdict() for line in change.removed]
    record["before"] = found.before.copy._asdict()
    record["after"] = found.after.copy._asdict()
    return record


def _as_text(found: _Changed) -> Iterator[str]:
    change = found.change
    period = f"between {found.before.moment} and {found.after.moment}"
    yield f"{found.after.origin}  [{found.agent}]  {period}"
    if found.site_now.kind is not Kind.READ:
        yield f"  robots.txt {found.site_now.fetch}"
    if change.closed:
        yield "  closed: it now allows nothing"
    elif change.opened:
        yield "  opened: it allowed nothing before"
    if change.delay_before != change.delay_after:
        old_delay = _seconds(change.delay_before)
        new_delay = _seconds(change.delay_after)
        yield f"  delay: {new_delay}, was {old_delay}"
    if change.withheld:
        yield f"  withheld: {excerpt(', '.join(change.withheld))}"
    for quote in change.removed:
        yield f"  - {_quoted(quote)}"
    for quote in change.added:
        yield f"  + {_quoted(quote)}"


def _quoted(quote: Quote) -> str:
    """An entry of tdmrep.json has no line number, and names its file."""
    if not quote.line_number:
        return excerpt(quote.line_text)
    return f"line {quote.line_number}: {excerpt(quote.line_text)}"


def _seconds(delay: float | None) -> str:
    if not delay:
        return "none"
    return f"{delay:g} s"
