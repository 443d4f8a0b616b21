"""What the result of fetching robots.txt means, and for how long (RFC 9309 2.3.1 and 2.4)."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import timezone
from email.utils import parsedate_to_datetime
from enum import Enum, auto

from .verdict import Reason, Verdict

MAX_REDIRECTS = 5  # 2.3.1.2
MAX_LIFETIME = 86_400  # 2.4: a copy should not be used for more than 24 hours
MIN_MAX_AGE = 60

UNAVAILABLE = Verdict(True, Reason.unavailable)
CLOSED = Verdict(False, Reason.status)
UNREACHABLE = Verdict(False, Reason.unreachable)  # 2.3.1.4: assume complete disallow

_MAX_AGE = re.compile(r'(?:^|[, ])max-age *= *"?([0-9]+)', re.IGNORECASE)


class Meaning(Enum):
    """What a status says of the file."""

    FILE = auto()  # 2.3.1.1: the body is the file
    REDIRECT = auto()  # 2.3.1.2
    ABSENT = auto()  # 2.3.1.3: unavailable, so all is allowed
    REFUSED = (
        auto()
    )  # unavailable too, but there may be a file that another client is shown
    OUTAGE = auto()  # 2.3.1.4, and whatever else is not the site's word on its file


# Every status of RFC 9110, and a few later ones. Any other counts as the first of its class (RFC 9110 15).
STATUSES = {
    status: meaning
    for meaning, statuses in (
        (Meaning.OUTAGE, (100, 101)),
        (Meaning.FILE, (200, 201, 203, 204, 205)),  # the last two are an empty one
        (
            Meaning.OUTAGE,
            (202,),
        ),  # "later", which is how some firewalls send a challenge
        (
            Meaning.OUTAGE,
            (206, 304, 412, 416),
        ),  # answers to a range or a condition, and we send neither
        (Meaning.REDIRECT, (300, 301, 302, 303, 307, 308)),
        (Meaning.OUTAGE, (305, 306, 407, 421)),  # the request has not reached the site
        (Meaning.OUTAGE, (408, 425, 429)),  # "ask again"
        (Meaning.REFUSED, (400, 401, 402, 403, 405, 406, 451)),
        (Meaning.ABSENT, (404, 409, 410, 411, 413, 414, 415, 417, 418, 422, 426)),
        (Meaning.OUTAGE, (500, 501, 502, 503, 504, 505)),
    )
    for status in statuses
}


@dataclass(frozen=True, slots=True)
class Answer:
    """A site's last word. The status is 3xx when its redirects led nowhere."""

    url: str  # after redirects
    status: int
    body: bytes = b""
    truncated: bool = False
    max_age: float | None = None
    charset: str | None = None  # the one that the server declared, if the body needs it


@dataclass(frozen=True, slots=True)
class Outage:
    """Not "no" but "not now"."""

    cause: str
    retry_after: float = 0
    filtered: bool = False  # another component dropped the request unsent
    error: Exception | None = None  # unless the site answered
    final: bool = (
        False  # An API has refused the request itself, so another try is of no use.
    )


def meaning_of(status: int) -> Meaning:
    return STATUSES.get(status) or STATUSES.get(status // 100 * 100, Meaning.OUTAGE)


def is_success(status: int) -> bool:
    return meaning_of(status) is Meaning.FILE


def is_outage(status: int) -> bool:
    return meaning_of(status) is Meaning.OUTAGE


def blanket_verdict(status: int, deny_statuses: Collection[int]) -> Verdict | None:
    """The verdict that an answer gives to every URL, or None if its body decides."""
    if is_success(status):
        return None
    return (
        CLOSED if status in deny_statuses else UNAVAILABLE
    )  # 2.3.1.3: may access any resource


def lifetime(answer: Answer, ttl: float) -> float:
    return ttl if answer.max_age is None else min(ttl, max(answer.max_age, MIN_MAX_AGE))


def max_age_of(cache_control: str) -> float | None:
    found = _MAX_AGE.search(cache_control)
    return min(float(found[1]), MAX_LIFETIME) if found else None


def retry_after_of(header: str, now: float) -> float:
    """Seconds to wait, from a Retry-After header of either form."""
    header = header.strip()
    seconds = (
        float(header)
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", header)
        else (timestamp_of(header) or 0) - now
    )
    return min(max(seconds, 0), MAX_LIFETIME)


def timestamp_of(http_date: str) -> float | None:
    try:
        moment = parsedate_to_datetime(http_date)
        return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()
    except (ValueError, OverflowError):
        return None
