"""Picks the lines of a file that bind one crawler (RFC 9309 2.2.1).

A *group* is one or more User-agent lines and the rules below them. A *rule* is an Allow
or a Disallow line, and a *record* here is any other line, such as Crawl-delay.

Only a rule ends a group's User-agent lines (2.2.4). A record, however, belongs to just
the User-agent lines directly above it, which are its *section*. Below, the rule binds
both A and B, and the delay binds only A::

    User-agent: A
    Crawl-delay: 5
    User-agent: B
    Disallow: /
"""

from typing import NamedTuple

from .agents import is_star, name_test
from .lines import AGENT, ALLOW, CONTENT_SIGNAL, DISALLOW, SITEMAP, Line, Source

# How well a User-agent line fits the crawler, from worst to best.
_OTHER = 0
_STAR = 1
_NAMED = 2


class Selection(NamedTuple):
    """The lines that bind one crawler, and the first User-agent value that fits it."""

    agent: str | None
    rules: list[Line]
    records: list[Line]
    # These Content-Signal lines stand above every group.
    for_everyone: list[Line]
    # If the crawler has a group of its own, these are the records for ``*``.
    for_others: list[Line]


def select(source: Source, identity: str) -> Selection:
    """Merge all groups that name the crawler or, if there are none, all for ``*``."""
    profile = source.profile
    names_us = name_test(identity, profile)
    # The best fit in the file is known only at its end, so lines are kept for each fit.
    rules: tuple[list[Line], ...] = ([], [], [])
    records: tuple[list[Line], ...] = ([], [], [])
    first_agents: dict[int, str] = {}
    for_everyone: list[Line] = []
    group_fit = section_fit = _OTHER
    group_ended = section_ended = False

    for line in source.lines():
        _, kind, value = line
        if kind is DISALLOW or kind is ALLOW:
            rules[group_fit].append(line)
            group_ended = section_ended = True
        elif kind is AGENT:
            fit = _OTHER
            if is_star(value, profile):
                fit = _STAR
            elif names_us(value):
                fit = _NAMED
            first_agents.setdefault(fit, value)
            # A group or a section fits as well as the best of its User-agent lines.
            if group_ended or fit > group_fit:
                group_fit = fit
            if section_ended or fit > section_fit:
                section_fit = fit
            group_ended = section_ended = False
        elif kind is CONTENT_SIGNAL and not first_agents:
            for_everyone.append(line)
        elif kind is not SITEMAP:
            records[section_fit].append(line)
            section_ended = True

    best = _NAMED if _NAMED in first_agents else _STAR
    for_others = records[_STAR] if best == _NAMED else []
    agent = first_agents.get(best)
    return Selection(agent, rules[best], records[best], for_everyone, for_others)


class AgentRuns:
    """Owns a file's User-agent lines, to tell which crawlers can share their rules.

    A *run* is User-agent lines with no other line between them. Two crawlers that are
    named in the same runs get the same rules and records from ``select``.
    """

    __slots__ = ("_profile", "_values")

    def __init__(self, source: Source) -> None:
        self._profile = source.profile
        # Each value but "*", with a number that identifies its run.
        self._values: list[tuple[str, int]] = []
        run = 0
        for _, kind, value in source.lines():
            if kind is not AGENT:
                run += 1
            elif not is_star(value, source.profile):
                self._values.append((value, run))

    def naming(self, identity: str) -> tuple[str | None, frozenset[int]]:
        """Return the first value that names the crawler, and all runs that name it."""
        names_us = name_test(identity, self._profile)
        first = None
        runs = set()
        for value, run in self._values:
            if names_us(value):
                runs.add(run)
                if first is None:
                    first = value
        return first, frozenset(runs)
