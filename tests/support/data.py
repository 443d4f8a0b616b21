"""Outside test data, which is not part of the repository."""

import json
import os
import random
import re
import tarfile
from functools import cache
from pathlib import Path

import pytest
from w3lib.url import safe_url_string


def _path(name):
    folder = os.environ.get("ROBOTS_RFC_TEST_DATA")
    if not folder:
        pytest.skip(f"needs {name} in the folder named by ROBOTS_RFC_TEST_DATA")
    return Path(folder, name)


def cases(name):
    rows = [json.loads(line) for line in _path(name).read_text().splitlines()]
    return [{**row, "robots": row["robots"].encode("latin-1")} for row in rows]


@cache
def real_files():
    with tarfile.open(_path("real-robots.tar.xz")) as archive:
        return [
            archive.extractfile(member).read() for member in archive if member.isfile()
        ]


def probes(body, rng: random.Random):
    """Agents that a file names, and URLs on and near its rules."""
    text = body.decode("utf-8", "replace")
    agents = re.findall(r"(?im)^user-agent: *([A-Za-z_-]+)", text)
    values = re.findall(r"(?im)^ *(?:dis)?allow *: *([^\s#\0]+)", text)
    urls = ["http://example.com/", "http://example.com/robots.txt"]
    for value in rng.sample(values, min(len(values), 4)):
        path = value.replace("*", rng.choice(["", "x", "a/b"])).rstrip("$").lstrip("/")
        urls += [
            f"http://example.com/{path}",
            safe_url_string(f"http://example.com/{path[:-1]}"),
        ]
    return ["MyBot", *rng.sample(agents, min(len(agents), 1))], urls
