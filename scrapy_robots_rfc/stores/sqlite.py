"""Records in a SQLite file that several processes may share."""

import sqlite3
import time
from contextlib import suppress
from pathlib import Path

from ..protocol.access import Answer
from . import database
from .records import RETENTION, TIMEOUT, VERSION, Key, Stored, decode, encode

_PRUNE_EVERY = 3600
_LOCK_WAIT = TIMEOUT * 0.75
_SCHEMA = (
    """CREATE TABLE robots (
        origin TEXT NOT NULL, agent TEXT NOT NULL, version INTEGER NOT NULL, fetched_at INTEGER NOT NULL,
        url TEXT, status INTEGER, truncated INTEGER, max_age INTEGER, sha256 TEXT, body BLOB, charset TEXT,
        PRIMARY KEY (origin, agent))""",
    "CREATE INDEX robots_fetched_at ON robots (fetched_at)",
)
_FORMAT = database.Format("store", b"9309", 1, _SCHEMA, wal=True)
_LOAD = "SELECT * FROM robots WHERE origin = ? AND agent = ?"
_HAS_CHARSET = "SELECT 1 FROM pragma_table_info('robots') WHERE name = 'charset'"
_SAVE = f"""
    INSERT OR REPLACE INTO robots ({{columns}}) SELECT {{values}}
    WHERE NOT EXISTS (
        SELECT 1 FROM robots
        WHERE origin = :origin AND agent = :agent AND typeof(version) = 'integer' AND version > {VERSION})
"""


class SqliteStore:
    """Owns the connection to the file, and the time of its last pruning."""

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self._connection: sqlite3.Connection | None = None
        self._pruned_at = 0.0

    def load(self, key: Key) -> Stored | None:
        row = self._execute(_LOAD, key)
        return decode(dict(row), time.time()) if row else None

    def save(self, key: Key, answer: Answer) -> None:
        now = time.time()
        row: dict[str, object] = {**key._asdict(), **encode(answer, now)}
        if "charset" in row and not self._execute(
            _HAS_CHARSET, ()
        ):  # a file that 0.1.0 has made, and can go on using
            with suppress(
                sqlite3.OperationalError
            ):  # another process may be first. Other trouble shows below
                self._execute("ALTER TABLE robots ADD COLUMN charset TEXT", ())
        self._execute(
            _SAVE.format(
                columns=", ".join(row), values=", ".join(f":{name}" for name in row)
            ),
            row,
        )
        if now - self._pruned_at > _PRUNE_EVERY:
            self._execute(
                "DELETE FROM robots WHERE fetched_at < ?", ((now - RETENTION) * 1000,)
            )
            self._pruned_at = now

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _execute(
        self, statement: str, values: tuple[object, ...] | dict[str, object]
    ) -> sqlite3.Row | None:
        self._connection = self._connection or self._open()
        try:
            rows: list[sqlite3.Row] = self._connection.execute(
                statement, values
            ).fetchall()
        except sqlite3.Error:
            self.close()  # the file may be mended or replaced by the next call
            raise
        return rows[0] if rows else None

    def _open(self) -> sqlite3.Connection:
        connection = database.connect(self._path, _FORMAT, _LOCK_WAIT)
        connection.row_factory = sqlite3.Row
        connection.text_factory = bytes
        return connection
