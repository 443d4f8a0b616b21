"""Our file in JOBDIR: versioned, checksummed, and replaced in one step."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from ..crawl.context import JOB_FILE

FORMAT = "scrapy-robots-rfc job"
VERSION = 1


def read(jobdir: Path) -> dict[str, Any] | None:
    try:
        document = json.loads((jobdir / JOB_FILE).read_bytes())
        version = document["version"] if document["format"] == FORMAT else None
        intact = version == VERSION and document["sha256"] == _checksum(
            document["state"]
        )
    except FileNotFoundError:
        return None
    except OSError as error:
        raise unusable(jobdir, f"cannot be read ({error.strerror})") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise unusable(jobdir, "is damaged") from None
    if isinstance(version, int) and version > VERSION:
        raise unusable(
            jobdir,
            f"has format version {version}, which needs a newer scrapy-robots-rfc",
        )
    if not intact:
        raise unusable(jobdir, "is damaged")
    return dict(document["state"])


def write(jobdir: Path, state: dict[str, Any]) -> None:
    draft = jobdir / f"{JOB_FILE}.tmp"
    jobdir.mkdir(parents=True, exist_ok=True)
    with draft.open("w", encoding="ascii") as file:
        json.dump(
            {
                "format": FORMAT,
                "version": VERSION,
                "sha256": _checksum(state),
                "state": state,
            },
            file,
        )
        file.flush()
        os.fsync(file.fileno())
    draft.replace(jobdir / JOB_FILE)


def unusable(jobdir: Path, problem: str) -> ValueError:
    return ValueError(
        f"{jobdir / JOB_FILE} {problem}. It has been left as it is. It holds the hosts' clocks, the sums for the "
        "report and, if release 0.1.0 wrote it, the requests that were waiting. To resume without those, remove it."
    )


def _checksum(state: object) -> str:
    return hashlib.sha256(json.dumps(state, sort_keys=True).encode()).hexdigest()
