"""The store in an SQLite file, which several processes may share."""

import sqlite3
import time
from pathlib import Path

from ..protocol.access import Answer
from . import database
from .records import RETENTION, TIMEOUT, VERSION, Key, Stored, decode, encode

# In seconds.
_PRUNE_EVERY = 3600
# SQLite gives up on a lock before the client gives up on the call, so that the warning
# can say what the trouble is.
_LOCK_WAIT = TIMEOUT * 0.75

_TABLE = """CREATE TABLE robots (
    origin TEXT NOT NULL,
    agent TEXT NOT NULL,
    version INTEGER NOT NULL,
    fetched_at INTEGER NOT NULL,
    url TEXT,
    status INTEGER,
    truncated INTEGER,
    max_age INTEGER,
    sha256 TEXT,
    body BLOB,
    charset TEXT,
    PRIMARY KEY (origin, agent)
)"""
_INDEX = "CREATE INDEX robots_fetched_at ON robots (fetched_at)"
_FORMAT = database.Format(
    name="store", mark=b"9309", version=1, schema=(_TABLE, _INDEX), wal=True
)

_LOAD = "SELECT * FROM robots WHERE origin = ? AND agent = ?"
# Replaces a record, unless that is of a newer version.
_SAVE = f"""
    INSERT OR REPLACE INTO robots (
        origin, agent, version, fetched_at, url, status,
        truncated, max_age, sha256, body, charset
    )
    SELECT
        :origin, :agent, :version, :fetched_at, :url, :status,
        :truncated, :max_age, :sha256, :body, :charset
    WHERE NOT EXISTS (
        SELECT 1 FROM robots
        WHERE origin = :origin AND agent = :agent
            AND typeof(version) = 'integer' AND version > {VERSION}
    )
"""
_PRUNE = "DELETE FROM robots WHERE fetched_at < ?"
_HAS_CHARSET = "SELECT 1 FROM pragma_table_info('robots') WHERE name = 'charset'"
_ADD_CHARSET = "ALTER TABLE robots ADD COLUMN charset TEXT"


class SqliteStore:
    """Owns the connection to the file, and the time of its last pruning."""

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self._connection: sqlite3.Connection | None = None
        self._has_charset_column = False
        self._pruned_at = 0.0

    def load(self, key: Key) -> Stored | None:
        rows = self._execute(_LOAD, key)
        if not rows:
            return None
        return decode(dict(rows[0]), time.time())

    def save(self, key: Key, answer: Answer) -> None:
        if not self._has_charset_column:
            self._add_charset_column()
        now = time.time()
        self._execute(_SAVE, {**key._asdict(), **encode(answer, now)})
        if now - self._pruned_at > _PRUNE_EVERY:
            oldest_milliseconds = (now - RETENTION) * 1000
            self._execute(_PRUNE, (oldest_milliseconds,))
            self._pruned_at = now

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None
        # The next connection may find another file at the path.
        self._has_charset_column = False

    def _add_charset_column(self) -> None:
        """A file that release 0.1.0 created lacks the column."""
        if self._execute(_HAS_CHARSET):
            self._has_charset_column = True
            return
        try:
            self._execute(_ADD_CHARSET)
        except sqlite3.OperationalError:
            # Another process may have added the column in the meantime.
            if not self._execute(_HAS_CHARSET):
                raise

    def _execute(
        self, statement: str, values: tuple[object, ...] | dict[str, object] = ()
    ) -> list[sqlite3.Row]:
        if self._connection is None:
            self._connection = self._open()
        try:
            return self._connection.execute(statement, values).fetchall()
        except sqlite3.Error:
            # The file may have been mended or replaced by the time of the next call.
            self.close()
            raise

    def _open(self) -> sqlite3.Connection:
        connection = database.connect(self._path, _FORMAT, _LOCK_WAIT)
        connection.row_factory = sqlite3.Row
        # Damaged text must reach the checksum, and not fail in decoding.
        connection.text_factory = bytes
        return connection
