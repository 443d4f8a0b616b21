"""Picks the lines of a file that bind one crawler (RFC 9309 2.2.1)."""

from typing import NamedTuple

from .agents import is_star, name_test
from .lines import AGENT, ALLOW, CONTENT_SIGNAL, DISALLOW, SITEMAP, Line, Source

# How well a User-agent line fits the crawler. The best fit in the file takes all.
_OTHER, _STAR, _NAMED = range(3)


class Selection(NamedTuple):
    agent: str | None  # the first User-agent value that was chosen
    rules: list[Line]
    records: list[Line]


def select(source: Source, identity: str) -> Selection:
    """Merge all groups that name the crawler, or failing that all ``*`` groups.

    Only a rule ends a run of User-agent lines (2.2.4), but other records belong to just the lines directly
    above them. So ``group`` and ``section`` are tracked apart.
    """
    names_us = name_test(identity, source.profile)
    rules: tuple[list[Line], ...] = ([], [], [])
    records: tuple[list[Line], ...] = ([], [], [])
    for_everyone: list[Line] = []
    agents: dict[int, str] = {}
    group = section = _OTHER
    group_ended = section_ended = False
    for line in source.lines():
        _, kind, value = line
        if kind is DISALLOW or kind is ALLOW:
            rules[group].append(line)
            group_ended = section_ended = True
        elif kind is AGENT:
            fit = (
                _STAR
                if is_star(value, source.profile)
                else _NAMED
                if names_us(value)
                else _OTHER
            )
            agents.setdefault(fit, value)
            group = fit if group_ended or fit > group else group
            section = fit if section_ended or fit > section else section
            group_ended = section_ended = False
        elif kind is CONTENT_SIGNAL and not agents:
            for_everyone.append(line)
        elif kind is not SITEMAP:
            records[section].append(line)
            section_ended = True
    best = max(agents, default=_OTHER)
    if best == _OTHER:
        return Selection(None, [], for_everyone)
    return Selection(agents[best], rules[best], for_everyone + records[best])


class AgentRuns:
    """Owns a file's User-agent lines. Two crawlers that are named in the same runs of them get the same selection."""

    __slots__ = ("_profile", "_values")

    def __init__(self, source: Source) -> None:
        self._profile = source.profile
        self._values: list[tuple[str, int]] = []  # with the number of their run
        run = 0
        for _, kind, value in source.lines():
            if kind is not AGENT:
                run += 1
            elif not is_star(value, source.profile):
                self._values.append((value, run))

    def naming(self, identity: str) -> tuple[str | None, frozenset[int]]:
        """The first value that names the crawler, and all runs that do."""
        names_us = name_test(identity, self._profile)
        found = [(value, run) for value, run in self._values if names_us(value)]
        return found[0][0] if found else None, frozenset(run for _, run in found)
