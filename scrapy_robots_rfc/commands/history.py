"""What the archive says of a site, to our crawler."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from typing import NamedTuple

from scrapy.settings import SETTINGS_PRIORITIES, Settings

from ..crawl.identity import default_header
from ..protocol.access import MAX_LIFETIME
from ..protocol.copies import stamp
from ..protocol.origins import origin_of
from ..reporting.text import duration
from ..robotstxt.site import Site, answered
from ..settings import Config
from ..stores.archive import ArchiveReader, Sighting
from .dates import Period
from .inputs import BadInput


class Archived(NamedTuple):
    """The copy that ``--at`` judges by, and what a reader should know of it."""

    sighting: Sighting
    stale: bool
    note: str


class SiteHistory(NamedTuple):
    """All that the archive has of one origin, as one of our names sees it."""

    agent: str
    sightings: list[Sighting]  # under any name, the oldest first

    def at(self, moment: str) -> Sighting | None:
        """The last that had been fetched by then."""
        return next(reversed(self._ours(self._until(moment))), None)

    def after(self, moment: str) -> list[Sighting]:
        return [
            sighting
            for sighting in self._ours(self.sightings)
            if sighting.moment > moment
        ]

    def copy_for(self, when: Period) -> Archived | None:
        first, last = stamp(when.first), stamp(when.last)
        if not (sighting := self.at(last)):
            return None
        notes = [
            f"{'copy fetched' if sighting.copy.fetched_at else 'undated copy, seen'} {sighting.moment}"
        ]
        if not sighting.is_for(self.agent):
            notes.append(f"seen as {sighting.agent}")
        age = (when.last - datetime.fromisoformat(sighting.moment)).total_seconds()
        if stale := age > MAX_LIFETIME:
            notes.append(f"over a day old by then, at {duration(age)}")
        if not (newest := self._until(last)[-1]).has_same_answer(sighting):
            notes.append(f"{newest.agent} had been shown another since")
        that_day = [
            self.at(first),
            *(later for later in self.after(first) if later.moment <= last),
        ]
        if any(other and not other.has_same_answer(sighting) for other in that_day):
            notes.append(
                "the file changed on that day, so give a time for an earlier copy"
            )
        return Archived(sighting, stale, "; ".join(notes))

    def _until(self, moment: str) -> list[Sighting]:
        return [sighting for sighting in self.sightings if sighting.moment <= moment]

    def _ours(self, sightings: list[Sighting]) -> list[Sighting]:
        """A site may show each crawler another file, so others' copies count only if we have none."""
        return [
            sighting for sighting in sightings if sighting.is_for(self.agent)
        ] or sightings


class History:
    """Owns the open archive, and knows which names to read it by."""

    def __init__(
        self,
        reader: ArchiveReader,
        settings: Settings,
        config: Config,
        agents: list[str],
    ) -> None:
        self._reader, self._config = reader, config
        priorities = (
            settings.getpriority(name)
            for name in ("ROBOTSTXT_USER_AGENT", "USER_AGENT")
        )
        was_given = SETTINGS_PRIORITIES["cmdline"] in priorities
        self._agents = agents or (
            [config.user_agent or default_header(settings)] if was_given else []
        )
        self.origins = reader.origins

    def of(self, origin: str, until: Period | None = None) -> list[SiteHistory]:
        """For each name that had seen the site, since the project's settings do not show a spider's own."""
        sightings = self._reader.history(origin)
        if self._agents:
            return [SiteHistory(agent, sightings) for agent in self._agents]
        last = stamp(until.last) if until else None
        names = {
            each.agent.lower(): each.agent
            for each in sightings
            if not last or each.moment <= last
        }
        return [SiteHistory(name, sightings) for name in names.values()]

    def first_moment(self, origin: str) -> str | None:
        return next(
            (sighting.moment for sighting in self._reader.history(origin)), None
        )

    def site(self, sighting: Sighting) -> Site:
        if not (origin := origin_of(sighting.origin)):
            raise ValueError(f"it has a damaged entry for {sighting.origin}")
        return answered(origin, self._reader.answer(sighting), 0, self._config)


@contextmanager
def open_history(
    settings: Settings, config: Config, agents: list[str]
) -> Iterator[History]:
    if not config.archive:
        raise BadInput(
            "there is no archive to ask: set ROBOTS_RFC_ARCHIVE, in the project or with -s"
        )
    try:
        with closing(ArchiveReader(config.archive)) as reader:
            yield History(reader, settings, config, agents)
    except (sqlite3.Error, OSError, ValueError) as error:
        raise BadInput(
            f"cannot read the archive {config.archive}: {getattr(error, 'strerror', '') or error}"
        ) from None
