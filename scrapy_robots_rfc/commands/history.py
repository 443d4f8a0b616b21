"""Reads the archive for ``check --at`` and ``changes``.

The archive has a sighting for each copy of robots.txt that a crawl got, with the name
of the crawler that got it. A moment is a timestamp in UTC, and sorts as text.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from scrapy.settings import SETTINGS_PRIORITIES, Settings

from ..protocol.access import MAX_LIFETIME
from ..protocol.copies import stamp
from ..protocol.origins import Origin, origin_of
from ..protocol.tdmrep import TDMREP_PATH, Malformed, read_tdmrep
from ..reporting.text import duration
from ..robotstxt.site import Site, answered
from ..stores.archive import ArchiveReader, Sighting
from .dates import Period
from .errors import BadInput
from .project import Project


class Archived(NamedTuple):
    """The copy that ``--at`` judges by, and what a reader should know of it."""

    sighting: Sighting
    # A stale copy was older, at the time in question, than a crawler may use one.
    stale: bool
    note: str


class SiteHistory(NamedTuple):
    """All that the archive has of one origin, as one agent sees it."""

    agent: str
    # These are the sightings of every agent, the oldest first.
    sightings: list[Sighting]
    # These are the sightings of the site's tdmrep.json, if that has a say.
    of_tdmrep: list[Sighting]

    def tdmrep_at(self, moment: str) -> Sighting | None:
        return self._tdmrep_history().at(moment)

    def tdmrep_after(self, moment: str) -> list[Sighting]:
        return self._tdmrep_history().after(moment)

    def _tdmrep_history(self) -> "SiteHistory":
        return SiteHistory(self.agent, self.of_tdmrep, [])

    def at(self, moment: str) -> Sighting | None:
        """Return the last copy that had been fetched by then."""
        earlier = self._prefer_own(self._until(moment))
        if not earlier:
            return None
        return earlier[-1]

    def after(self, moment: str) -> list[Sighting]:
        sightings = self._prefer_own(self.sightings)
        return [sighting for sighting in sightings if sighting.moment > moment]

    def copy_for(self, when: Period) -> Archived | None:
        """Return the copy in use at the end of the period, with any cause for doubt."""
        last = stamp(when.last)
        sighting = self.at(last)
        if not sighting:
            return None

        if sighting.copy.fetched_at:
            notes = [f"copy fetched {sighting.moment}"]
        else:
            notes = [f"undated copy, seen {sighting.moment}"]
        if not sighting.is_for(self.agent):
            notes.append(f"seen as {sighting.agent}")

        age = (when.last - datetime.fromisoformat(sighting.moment)).total_seconds()
        stale = age > MAX_LIFETIME
        if stale:
            notes.append(f"over a day old by then, at {duration(age)}")

        newest = self._until(last)[-1]
        if not newest.has_same_answer(sighting):
            notes.append(f"{newest.agent} had been shown another since")
        if any(not other.has_same_answer(sighting) for other in self._during(when)):
            notes.append(
                "the file changed on that day, so give a time for an earlier copy"
            )
        return Archived(sighting, stale, "; ".join(notes))

    def _during(self, when: Period) -> list[Sighting]:
        """Return each copy that was in use at some time in the period."""
        first = stamp(when.first)
        last = stamp(when.last)
        copies = [later for later in self.after(first) if later.moment <= last]
        at_start = self.at(first)
        if at_start:
            return [at_start, *copies]
        return copies

    def _until(self, moment: str) -> list[Sighting]:
        return [sighting for sighting in self.sightings if sighting.moment <= moment]

    def _prefer_own(self, sightings: list[Sighting]) -> list[Sighting]:
        """Return the agent's own sightings, or all if it has none.

        A site may show each crawler another file.
        """
        own = [sighting for sighting in sightings if sighting.is_for(self.agent)]
        return own or sightings


class History:
    """The open archive, and the agents to read it for."""

    def __init__(self, reader: ArchiveReader, project: Project) -> None:
        self._reader = reader
        self.config = project.config
        self._agents = project.agents
        is_named = project.spider or _is_agent_on_command_line(project.settings)
        if is_named and not project.agents:
            self._agents = [project.own_agent]
        self.origins = reader.origins

    def origins_by_agent(self) -> dict[str, list[Origin]]:
        """Return each name in the archive, with the origins that it has seen."""
        origins: dict[str, list[Origin]] = {}
        spellings: dict[str, str] = {}
        for name in self.origins():
            for agent in _agents_in(self._reader.history(name), None):
                spelling = spellings.setdefault(agent.lower(), agent)
                origins.setdefault(spelling, []).append(_origin_named(name))
        return origins

    def of(self, origin: str, until: Period | None = None) -> list[SiteHistory]:
        """Return the origin's history for each agent that the user has named.

        If the user has named none, each agent that had seen the site is taken. The
        project's settings would not do, since a spider may have a name of its own.
        """
        sightings = self._reader.history(origin)
        agents = self._agents or _agents_in(sightings, until)
        of_tdmrep = []
        if self.config.trains:
            of_tdmrep = self._reader.history(origin + TDMREP_PATH)
        return [SiteHistory(agent, sightings, of_tdmrep) for agent in agents]

    def first_moment(self, origin: str) -> str | None:
        sightings = self._reader.history(origin)
        if not sightings:
            return None
        return sightings[0].moment

    def site(self, sighting: Sighting, tdmrep: Sighting | None) -> Site:
        """Parse a site's archived files, as a crawl with today's settings would."""
        origin = _origin_named(sighting.origin)
        site = answered(origin, self._reader.answer(sighting), 0, self.config)
        if tdmrep:
            with suppress(Malformed):
                return replace(site, tdmrep=read_tdmrep(self._reader.answer(tdmrep)))
        return site


def _origin_named(name: str) -> Origin:
    origin = origin_of(name)
    if not origin:
        raise ValueError(f"it has a damaged entry for {name}")
    return origin


def _is_agent_on_command_line(settings: Settings) -> bool:
    names = ("ROBOTSTXT_USER_AGENT", "USER_AGENT")
    priorities = [settings.getpriority(name) for name in names]
    return SETTINGS_PRIORITIES["cmdline"] in priorities


def _agents_in(sightings: list[Sighting], until: Period | None) -> list[str]:
    """Return each agent once, in its latest spelling."""
    if until:
        last = stamp(until.last)
        sightings = [sighting for sighting in sightings if sighting.moment <= last]
    spellings = {sighting.agent.lower(): sighting.agent for sighting in sightings}
    return list(spellings.values())


@contextmanager
def open_history(project: Project) -> Iterator[History]:
    """Open the archive. A failure to read it, now or in the block, raises BadInput."""
    config = project.config
    if not config.archive:
        raise BadInput(
            "there is no archive to ask: "
            "set ROBOTS_RFC_ARCHIVE, in the project or with -s"
        )
    try:
        with closing(ArchiveReader(config.archive)) as reader:
            yield History(reader, project)
    except (sqlite3.Error, OSError, ValueError) as error:
        cause = getattr(error, "strerror", "") or error
        raise BadInput(f"cannot read the archive {config.archive}: {cause}") from None
