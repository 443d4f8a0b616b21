"""Opens an SQLite file of ours, which several processes may share. Any other file is left untouched."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple


class Format(NamedTuple):
    name: str
    mark: bytes  # four, which are the file's application_id
    version: int
    schema: tuple[str, ...]
    wal: bool  # quicker, but the newest rows are then in a second file

    @property
    def application_id(self) -> int:
        return int.from_bytes(self.mark, "big")


def connect(path: Path, of: Format, lock_wait: float) -> sqlite3.Connection:
    """Makes the file if there is none. Raises ValueError if it is another's, or of a newer version."""
    refuse_foreign_file(path, of)
    connection = sqlite3.connect(path, timeout=lock_wait, isolation_level=None)
    try:
        _prepare(connection, of)
    except Exception:
        connection.close()
        raise
    return connection


def require_ours(connection: sqlite3.Connection, of: Format) -> None:
    if _pragma(connection, "application_id") != of.application_id:
        raise ValueError(
            f"the file is not a scrapy-robots-rfc {of.name}, so it is left untouched"
        )
    if _pragma(connection, "user_version") > of.version:
        raise ValueError(
            "the file is of a newer version than this release reads, so it is left untouched"
        )


def refuse_foreign_file(path: Path, of: Format) -> None:
    """An ordinary connection could recover or checkpoint someone else's database. This one cannot."""
    if path.is_file() and path.stat().st_size:
        peek = sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)
        # A file that cannot be read so may be ours, half-way through its creation.
        with closing(peek), suppress(sqlite3.DatabaseError):
            require_ours(peek, of)


def _prepare(connection: sqlite3.Connection, of: Format) -> None:
    if not _pragma(connection, "page_count"):
        connection.execute("BEGIN IMMEDIATE")
        if not connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            for statement in of.schema:
                connection.execute(statement)
            connection.execute(f"PRAGMA application_id = {of.application_id}")
            connection.execute(f"PRAGMA user_version = {of.version}")
        connection.execute("COMMIT")
    require_ours(connection, of)
    if of.wal:
        # When processes start together, the switch fails for all but one, and that one makes it for all.
        with suppress(sqlite3.OperationalError):
            connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = NORMAL")


def _pragma(connection: sqlite3.Connection, name: str) -> int:
    return int(connection.execute(f"PRAGMA {name}").fetchone()[0])
