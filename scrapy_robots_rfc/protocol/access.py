"""What the result of fetching robots.txt means, and for how long (RFC 9309 2.3.1 and 2.4)."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import timezone
from email.utils import parsedate_to_datetime

from .verdict import Reason, Verdict

MAX_REDIRECTS = 5  # 2.3.1.2
REDIRECT_STATUSES = frozenset({301, 302, 303, 307, 308})
MAX_LIFETIME = 86_400  # 2.4: a copy should not be used for more than 24 hours
MIN_MAX_AGE = 60

UNAVAILABLE = Verdict(True, Reason.unavailable)
CLOSED = Verdict(False, Reason.status)
UNREACHABLE = Verdict(False, Reason.unreachable)  # 2.3.1.4: assume complete disallow

_MAX_AGE = re.compile(r'(?:^|[, ])max-age *= *"?([0-9]+)', re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Answer:
    """A site's last word. The status is 3xx when its redirects led nowhere."""

    url: str  # after redirects
    status: int
    body: bytes = b""
    truncated: bool = False
    max_age: float | None = None


@dataclass(frozen=True, slots=True)
class Outage:
    """Not "no" but "not now"."""

    cause: str
    retry_after: float = 0


def is_success(status: int) -> bool:
    return 200 <= status < 300


def is_outage(status: int) -> bool:
    return status == 429 or not 200 <= status < 500


def blanket_verdict(status: int, deny_statuses: Collection[int]) -> Verdict | None:
    """The verdict that an answer gives to every URL, or None if its body decides."""
    if is_success(status):
        return None
    return CLOSED if status in deny_statuses else UNAVAILABLE  # 2.3.1.3: may access any resource


def lifetime(answer: Answer, ttl: float) -> float:
    return ttl if answer.max_age is None else min(ttl, max(answer.max_age, MIN_MAX_AGE))


def max_age_of(cache_control: str) -> float | None:
    found = _MAX_AGE.search(cache_control)
    return min(float(found[1]), MAX_LIFETIME) if found else None


def retry_after_of(header: str, now: float) -> float:
    """Seconds to wait, from a Retry-After header of either form."""
    header = header.strip()
    seconds = float(header) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", header) else (timestamp_of(header) or 0) - now
    return min(max(seconds, 0), MAX_LIFETIME)


def timestamp_of(http_date: str) -> float | None:
    try:
        moment = parsedate_to_datetime(http_date)
        return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()
    except (ValueError, OverflowError):
        return None
