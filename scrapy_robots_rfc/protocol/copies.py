"""What tells one copy of a robots.txt from another, in meta and in the archive."""

from datetime import datetime, timezone
from hashlib import sha256
from typing import NamedTuple

from .access import Answer, is_success


class Copy(NamedTuple):
    """Identifies the answer that a site gave for its robots.txt at one time."""

    # The URL after any redirects.
    robots_url: str | None = None
    status: int | None = None
    # This is None if the answer is no file.
    sha256: str | None = None
    # This is None if Scrapy's HTTP cache had the answer, and cannot say since when.
    fetched_at: str | None = None


NO_COPY = Copy()


def copy_of(answer: Answer, fetched_at: datetime | None) -> Copy:
    # A URL that release 0.1.0 stored may have a query, and the query an API key.
    url = answer.url.partition("?")[0]
    digest = None
    if is_success(answer.status):
        digest = sha256(answer.body).hexdigest()
    when = stamp(fetched_at) if fetched_at else None
    return Copy(url, answer.status, digest, when)


def stamp(moment: datetime) -> str:
    """Return ISO 8601 in UTC and of one length, so that stamps sort by their time."""
    return moment.astimezone(timezone.utc).isoformat(timespec="milliseconds")
