import sqlite3
from contextlib import closing

import pytest


class Sqlite:
    def __init__(self, path):
        self.path = path
        self.url = f"sqlite:///{path}"

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self.path, isolation_level=None)) as connection:
            return connection.execute(statement, values).fetchall()

    def set(self, field, value):
        self.sql(f"UPDATE robots SET {field} = ?", value)

    def values(self, field):
        return [
            value for (value,) in self.sql(f"SELECT CAST({field} AS BLOB) FROM robots")
        ]


class Redis:
    def __init__(self, server):
        self.url = server.url
        self.client = server.client

    def set(self, field, value):
        for key in self.client.scan_iter("robots_rfc:record:*"):
            self.client.hset(key, field, value)

    def values(self, field):
        return [
            self.client.hget(key, field)
            for key in self.client.scan_iter("robots_rfc:record:*")
        ]


@pytest.fixture
def sqlite(tmp_path):
    return Sqlite(tmp_path / "robots.db")


@pytest.fixture(params=["sqlite", "redis"])
def store(request, sqlite):
    return (
        sqlite
        if request.param == "sqlite"
        else Redis(request.getfixturevalue("redis_server"))
    )
