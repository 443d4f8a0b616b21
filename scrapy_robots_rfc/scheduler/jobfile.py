"""Reads and writes our file in JOBDIR, which has a version and a checksum."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from ..crawl.context import JOB_FILE
from ..reporting.errors import SetupError

FORMAT = "scrapy-robots-rfc job"
VERSION = 1


def read(jobdir: Path) -> dict[str, Any] | None:
    """Return the saved state, or None for a new job.

    Raise SetupError for a file that cannot be used.
    """
    try:
        document = json.loads((jobdir / JOB_FILE).read_bytes())
        version = document["version"] if document["format"] == FORMAT else None
        is_intact = version == VERSION and _has_right_checksum(document)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise unusable(jobdir, f"cannot be read ({error.strerror})") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise unusable(jobdir, "is damaged") from None
    if isinstance(version, int) and version > VERSION:
        problem = f"has format version {version}, which needs a newer scrapy-robots-rfc"
        raise unusable(jobdir, problem)
    if not is_intact:
        raise unusable(jobdir, "is damaged")
    return dict(document["state"])


def write(jobdir: Path, state: dict[str, Any]) -> None:
    """Replace the file in one step, so that a crash leaves the old one or the new."""
    document = {
        "format": FORMAT,
        "version": VERSION,
        "sha256": _checksum(state),
        "state": state,
    }
    draft = jobdir / f"{JOB_FILE}.tmp"
    jobdir.mkdir(parents=True, exist_ok=True)
    with draft.open("w", encoding="ascii") as file:
        json.dump(document, file)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(jobdir / JOB_FILE)


def unusable(jobdir: Path, problem: str) -> SetupError:
    """Return the error that stops a crawl whose file has this problem."""
    return SetupError(
        f"{jobdir / JOB_FILE} {problem}. It has been left as it is. It holds the "
        "hosts' clocks, the sums for the report and, if release 0.1.0 wrote it, the "
        "requests that were waiting. To resume without those, remove it."
    )


def _has_right_checksum(document: dict[str, Any]) -> bool:
    return bool(document["sha256"] == _checksum(document["state"]))


def _checksum(state: object) -> str:
    return hashlib.sha256(json.dumps(state, sort_keys=True).encode()).hexdigest()
