"""What tells one copy of a robots.txt from another, in a response's meta and in the archive."""

from datetime import datetime, timezone
from hashlib import sha256
from typing import NamedTuple

from .access import Answer, is_success


class Copy(NamedTuple):
    robots_url: str | None = None  # after redirects
    status: int | None = None
    sha256: str | None = None  # None if the answer is no file
    fetched_at: str | None = (
        None  # None too if Scrapy's HTTP cache has it, and cannot say since when
    )


NO_COPY = Copy()


def copy_of(answer: Answer, fetched_at: datetime | None) -> Copy:
    digest = sha256(answer.body).hexdigest() if is_success(answer.status) else None
    # A URL that release 0.1.0 stored may have a query, and that a key.
    return Copy(
        answer.url.partition("?")[0],
        answer.status,
        digest,
        stamp(fetched_at) if fetched_at else None,
    )


def stamp(moment: datetime) -> str:
    """ISO 8601 in UTC and of one length, so that such texts sort as their moments do."""
    return moment.astimezone(timezone.utc).isoformat(timespec="milliseconds")
