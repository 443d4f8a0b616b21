"""The archive: an SQLite file of every robots.txt that crawls have relied on. Nothing in it is ever changed."""

import os
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..protocol.access import Answer
from ..protocol.agents import tokens_of
from ..protocol.copies import Copy, copy_of
from ..protocol.encoding import charset_of
from . import database

LOCK_WAIT = 3.0  # seconds

_GLANCE = 0.05  # seconds to wait for a lock at start-up, which is on the reactor
_MOMENT = "coalesce(fetched_at, seen_at)"
_FORMAT = database.Format(
    "archive",
    b"930A",
    1,
    (
        "CREATE TABLE bodies (sha256 TEXT PRIMARY KEY, body BLOB NOT NULL)",
        """CREATE TABLE sightings (
            id INTEGER PRIMARY KEY, origin TEXT NOT NULL, agent TEXT NOT NULL, spider TEXT NOT NULL,
            source TEXT NOT NULL, seen_at TEXT NOT NULL, truncated INTEGER NOT NULL, charset TEXT,
            robots_url TEXT NOT NULL, status INTEGER NOT NULL, sha256 TEXT REFERENCES bodies, fetched_at TEXT)""",
        f"CREATE INDEX sightings_by_origin ON sightings (origin, {_MOMENT})",
    ),
    wal=False,  # people copy and rename an archive, also while a crawl runs
)


class Sighting(NamedTuple):
    """That a crawl took up one answer. docs/formats.md has the fields."""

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
        return self.copy.fetched_at or self.seen_at

    def is_for(self, agent: str) -> bool:
        return self.agent.lower() == tokens_of(agent).lower()

    def has_same_answer(self, other: "Sighting") -> bool:
        same_body = (self.copy.status, self.copy.sha256) == (
            other.copy.status,
            other.copy.sha256,
        )
        return same_body and self.charset == other.charset


Entry = tuple[Sighting, bytes]

_COLUMNS = (*Sighting._fields[:-1], *Copy._fields)
_ADD = f"INSERT INTO sightings ({', '.join(_COLUMNS)}) VALUES ({', '.join('?' * len(_COLUMNS))})"
_HISTORY = f"SELECT {', '.join(_COLUMNS)} FROM sightings WHERE origin = ? ORDER BY {_MOMENT}, id"


class ArchiveWriter:
    """Owns one connection that adds to the file."""

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self._open: tuple[sqlite3.Connection, os.stat_result] | None = None

    def check(self) -> None:
        """Make the file if there is none. Raises ValueError if it cannot be written to."""
        try:
            if not self._path.parent.is_dir():
                raise ValueError("its folder does not exist")
            if self._path.exists() and not self._path.is_file():
                raise ValueError(
                    "it is a folder"
                    if self._path.is_dir()
                    else "it is not an ordinary file"
                )
            with closing(database.connect(self._path, _FORMAT, _GLANCE)) as connection:
                connection.execute("BEGIN IMMEDIATE")
                connection.execute(
                    "INSERT OR IGNORE INTO bodies VALUES ('', '')"
                )  # closing takes it back
        except (sqlite3.Error, OSError) as error:
            if "locked" not in str(
                error
            ):  # another process is writing, so it can be done
                raise ValueError(str(error)) from None

    def add(self, entries: Sequence[Entry]) -> None:
        """All of them or none."""
        try:
            connection = self._connection()
            connection.execute("BEGIN IMMEDIATE")
            bodies = {
                sighting.copy.sha256: body
                for sighting, body in entries
                if sighting.copy.sha256
            }
            connection.executemany(
                "INSERT OR IGNORE INTO bodies VALUES (?, ?)", bodies.items()
            )
            connection.executemany(
                _ADD, [(*sighting[:-1], *sighting.copy) for sighting, _ in entries]
            )
            connection.execute("COMMIT")
        except Exception:
            self.close()  # the file may be mended or replaced by the next call
            raise

    def close(self) -> None:
        if self._open:
            self._open[0].close()
            self._open = None

    def _connection(self) -> sqlite3.Connection:
        # SQLite notices this too, but calls it a read-only database.
        if self._open and not (
            self._path.exists() and os.path.samestat(self._open[1], self._path.stat())
        ):
            raise OSError("the file has been moved, deleted or replaced")
        self._open = self._open or (
            database.connect(self._path, _FORMAT, LOCK_WAIT),
            self._path.stat(),
        )
        return self._open[0]


class ArchiveReader:
    """Owns one connection that reads the file. Its methods raise sqlite3.Error, OSError or ValueError."""

    def __init__(self, path: Path) -> None:
        path = path.resolve(strict=True)
        database.refuse_foreign_file(path, _FORMAT)
        # Not read-only, since it may have to undo the half-done write of a crawl that was killed.
        self._connection = sqlite3.connect(
            f"{path.as_uri()}?mode=rw", timeout=LOCK_WAIT, uri=True
        )
        try:
            database.require_ours(self._connection, _FORMAT)
        except Exception:
            self.close()
            raise

    def origins(self) -> list[str]:
        """All at once, since no crawl can write while a query is open."""
        return [
            origin
            for (origin,) in self._connection.execute(
                "SELECT DISTINCT origin FROM sightings ORDER BY 1"
            )
        ]

    def history(self, origin: str) -> list[Sighting]:
        """In the order in which they were fetched."""
        rows = self._connection.execute(_HISTORY, (origin,))
        return [
            Sighting._make(
                (*row[: -len(Copy._fields)], Copy._make(row[-len(Copy._fields) :]))
            )
            for row in rows
        ]

    def answer(self, sighting: Sighting) -> Answer:
        url, status, digest, _ = sighting.copy
        row = self._connection.execute(
            "SELECT body FROM bodies WHERE sha256 = ?", (digest,)
        ).fetchone()
        body = row[0] if row else b""
        answer = Answer(url or "", status or 0, body, bool(sighting.truncated))
        # A damaged body would read as a file without rules.
        if not isinstance(body, bytes) or copy_of(answer, None).sha256 != digest:
            raise ValueError(f"its copy of {url} from {sighting.moment} is damaged")
        return replace(answer, charset=charset_of(body, sighting.charset))

    def close(self) -> None:
        self._connection.close()
