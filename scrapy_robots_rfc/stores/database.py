"""Opens an SQLite file of ours, which several processes may share.

A setting may name somebody else's file by mistake. Such a file is left untouched.
"""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple


class Format(NamedTuple):
    """One kind of file: the store's or the archive's."""

    name: str
    # These four bytes are the file's application_id, by which we know it for ours.
    mark: bytes
    version: int
    schema: tuple[str, ...]
    # Write-ahead logging is quicker, but the newest rows are then in a second file.
    wal: bool

    @property
    def application_id(self) -> int:
        return int.from_bytes(self.mark, "big")


def connect(path: Path, kind: Format, lock_wait: float) -> sqlite3.Connection:
    """Open the file, and create it if there is none.

    Raises ValueError if the file is not ours, or is of a newer version.
    """
    refuse_foreign_file(path, kind)
    connection = sqlite3.connect(path, timeout=lock_wait, isolation_level=None)
    try:
        if not _pragma(connection, "page_count"):
            _create_tables(connection, kind)
        require_ours(connection, kind)
        if kind.wal:
            _switch_to_wal(connection)
    except Exception:
        connection.close()
        raise
    return connection


def require_ours(connection: sqlite3.Connection, kind: Format) -> None:
    if _pragma(connection, "application_id") != kind.application_id:
        raise ValueError(
            f"the file is not a scrapy-robots-rfc {kind.name}, so it is left untouched"
        )
    if _pragma(connection, "user_version") > kind.version:
        raise ValueError(
            "the file is of a newer version than this release reads, "
            "so it is left untouched"
        )


def refuse_foreign_file(path: Path, kind: Format) -> None:
    """Like ``require_ours``, through a connection that cannot change the file.

    An ordinary connection could recover or checkpoint somebody else's database.
    """
    if not path.is_file() or not path.stat().st_size:
        return
    connection = sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)
    # A file that cannot be read in this way may be ours, and half created.
    with closing(connection), suppress(sqlite3.DatabaseError):
        require_ours(connection, kind)


def _create_tables(connection: sqlite3.Connection, kind: Format) -> None:
    connection.execute("BEGIN IMMEDIATE")
    # Another process may have created them while this one waited for the lock.
    (tables,) = connection.execute("SELECT count(*) FROM sqlite_master").fetchone()
    if not tables:
        for statement in kind.schema:
            connection.execute(statement)
        connection.execute(f"PRAGMA application_id = {kind.application_id}")
        connection.execute(f"PRAGMA user_version = {kind.version}")
    connection.execute("COMMIT")


def _switch_to_wal(connection: sqlite3.Connection) -> None:
    # When processes start together, the switch fails for all but one of them. The mode
    # belongs to the file, so that one process switches it for all.
    with suppress(sqlite3.OperationalError):
        connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = NORMAL")


def _pragma(connection: sqlite3.Connection, name: str) -> int:
    (value,) = connection.execute(f"PRAGMA {name}").fetchone()
    return int(value)
