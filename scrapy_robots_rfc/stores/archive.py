"""The archive: an SQLite file of every robots.txt that crawls have relied on.

Rows are only ever added. Each distinct body is kept once, and a *sighting* records each
time that a crawl took one up. Crawls write the file, and the commands read it.
"""

import os
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ..protocol.access import Answer
from ..protocol.agents import tokens_of
from ..protocol.copies import Copy, copy_of
from ..protocol.encoding import charset_of
from ..protocol.tdmrep import TDMREP_PATH
from . import database

# The seconds to wait for another process's lock.
LOCK_WAIT = 3.0
# The check at start-up runs on the reactor, so it hardly waits at all.
_LOCK_WAIT_AT_START = 0.05

# This is ``Sighting.moment`` in SQL.
_MOMENT = "coalesce(fetched_at, seen_at)"
_BODIES = "CREATE TABLE bodies (sha256 TEXT PRIMARY KEY, body BLOB NOT NULL)"
_SIGHTINGS = """CREATE TABLE sightings (
    id INTEGER PRIMARY KEY,
    origin TEXT NOT NULL,
    agent TEXT NOT NULL,
    spider TEXT NOT NULL,
    source TEXT NOT NULL,
    seen_at TEXT NOT NULL,
    truncated INTEGER NOT NULL,
    charset TEXT,
    robots_url TEXT NOT NULL,
    status INTEGER NOT NULL,
    sha256 TEXT REFERENCES bodies,
    fetched_at TEXT
)"""
_INDEX = f"CREATE INDEX sightings_by_origin ON sightings (origin, {_MOMENT})"
_FORMAT = database.Format(
    name="archive",
    mark=b"930A",
    version=1,
    schema=(_BODIES, _SIGHTINGS, _INDEX),
    # People copy and rename an archive, even while a crawl runs, so it is one file.
    wal=False,
)


class Sighting(NamedTuple):
    """The record that a crawl took up one answer, as in docs/dev/formats.md."""

    origin: str
    agent: str
    spider: str
    source: str
    seen_at: str
    truncated: bool
    charset: str | None
    copy: Copy

    @property
    def moment(self) -> str:
        """When the site gave this answer, as far as that is known."""
        return self.copy.fetched_at or self.seen_at

    def is_for(self, agent: str) -> bool:
        return self.agent.lower() == tokens_of(agent).lower()

    def has_same_answer(self, other: "Sighting") -> bool:
        return (
            self.copy.status == other.copy.status
            and self.copy.sha256 == other.copy.sha256
            and self.charset == other.charset
        )


class Entry(NamedTuple):
    """What a crawl adds to the archive for one answer."""

    sighting: Sighting
    body: bytes


# A row has the fields of a Sighting, with those of its Copy in place of ``copy``.
_OWN_COLUMNS = Sighting._fields[:-1]
_COLUMNS = (*_OWN_COLUMNS, *Copy._fields)
_NAMES = ", ".join(_COLUMNS)
_PLACEHOLDERS = ", ".join("?" for _ in _COLUMNS)

_ADD_BODY = "INSERT OR IGNORE INTO bodies VALUES (?, ?)"
_ADD_SIGHTING = f"INSERT INTO sightings ({_NAMES}) VALUES ({_PLACEHOLDERS})"
# A sighting of a tdmrep.json has that file's URL in place of the origin.
_ORIGINS = "SELECT DISTINCT origin FROM sightings WHERE origin NOT LIKE ? ORDER BY 1"
_HISTORY = f"SELECT {_NAMES} FROM sightings WHERE origin = ? ORDER BY {_MOMENT}, id"
_BODY = "SELECT body FROM bodies WHERE sha256 = ?"


def _to_row(sighting: Sighting) -> tuple[object, ...]:
    return (*sighting[:-1], *sighting.copy)


def _from_row(row: Sequence[Any]) -> Sighting:
    own_values = row[: len(_OWN_COLUMNS)]
    copy = Copy._make(row[len(_OWN_COLUMNS) :])
    return Sighting._make([*own_values, copy])


class _OpenFile(NamedTuple):
    connection: sqlite3.Connection
    # This tells whether the path still leads to the file that was opened.
    stat: os.stat_result


class ArchiveWriter:
    """Owns one connection that adds to the file."""

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self._open: _OpenFile | None = None

    def check(self) -> None:
        """Create the file if need be. Raises ValueError if it cannot be written to."""
        try:
            self._check_path()
            self._try_a_write()
        except (sqlite3.Error, OSError) as error:
            # A lock means that another process is writing, so writing is possible.
            if "locked" not in str(error):
                raise ValueError(str(error)) from None

    def _check_path(self) -> None:
        if not self._path.parent.is_dir():
            raise ValueError("its folder does not exist")
        if self._path.is_dir():
            raise ValueError("it is a folder")
        if self._path.exists() and not self._path.is_file():
            raise ValueError("it is not an ordinary file")

    def _try_a_write(self) -> None:
        connection = database.connect(self._path, _FORMAT, _LOCK_WAIT_AT_START)
        # Closing without a COMMIT takes the row back.
        with closing(connection):
            connection.execute("BEGIN IMMEDIATE")
            connection.execute(_ADD_BODY, ("", ""))

    def add(self, entries: Sequence[Entry]) -> None:
        """Add all of the entries, or none."""
        bodies = {}
        rows = []
        for sighting, body in entries:
            rows.append(_to_row(sighting))
            if sighting.copy.sha256:
                bodies[sighting.copy.sha256] = body
        try:
            connection = self._connection()
            connection.execute("BEGIN IMMEDIATE")
            connection.executemany(_ADD_BODY, bodies.items())
            connection.executemany(_ADD_SIGHTING, rows)
            connection.execute("COMMIT")
        except Exception:
            # The file may have been mended or replaced by the time of the next call.
            self.close()
            raise

    def close(self) -> None:
        if self._open:
            self._open.connection.close()
            self._open = None

    def _connection(self) -> sqlite3.Connection:
        if self._open is None:
            connection = database.connect(self._path, _FORMAT, LOCK_WAIT)
            self._open = _OpenFile(connection, self._path.stat())
        elif not self._path_leads_to(self._open):
            # SQLite notices this too, but calls it a read-only database.
            raise OSError("the file has been moved, deleted or replaced")
        return self._open.connection

    def _path_leads_to(self, file: _OpenFile) -> bool:
        return self._path.exists() and os.path.samestat(file.stat, self._path.stat())


class ArchiveReader:
    """Owns one connection that reads the file.

    Its methods raise sqlite3.Error, OSError or ValueError. They return whole lists and
    not iterators, because no crawl can write to the file while a query is open.
    """

    def __init__(self, path: Path) -> None:
        path = path.resolve(strict=True)
        database.refuse_foreign_file(path, _FORMAT)
        # The connection is not read-only, because SQLite may have to undo the half-done
        # write of a crawl that was killed.
        uri = f"{path.as_uri()}?mode=rw"
        self._connection = sqlite3.connect(uri, timeout=LOCK_WAIT, uri=True)
        try:
            database.require_ours(self._connection, _FORMAT)
        except Exception:
            self.close()
            raise

    def origins(self) -> list[str]:
        rows = self._connection.execute(_ORIGINS, (f"%{TDMREP_PATH}",))
        return [origin for (origin,) in rows]

    def history(self, origin: str) -> list[Sighting]:
        """Return an origin's sightings, in the order in which they were fetched."""
        rows = self._connection.execute(_HISTORY, (origin,))
        return [_from_row(row) for row in rows]

    def answer(self, sighting: Sighting) -> Answer:
        url, status, digest, _ = sighting.copy
        row = self._connection.execute(_BODY, (digest,)).fetchone()
        body = row[0] if row else b""
        answer = Answer(url or "", status or 0, body, bool(sighting.truncated))
        # A damaged body would read as a file without rules.
        if not isinstance(body, bytes) or copy_of(answer, None).sha256 != digest:
            raise ValueError(f"its copy of {url} from {sighting.moment} is damaged")
        return replace(answer, charset=charset_of(body, sighting.charset))

    def close(self) -> None:
        self._connection.close()
