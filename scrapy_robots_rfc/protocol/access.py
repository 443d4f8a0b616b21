"""What the result of fetching robots.txt means, and for how long.

The numbers in comments are sections of RFC 9309.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import timezone
from email.utils import parsedate_to_datetime
from enum import Enum, auto

from .verdict import Reason, Verdict

# 2.3.1.2: a crawler should follow at least five redirects.
MAX_REDIRECTS = 5
# 2.4: a copy should not be used for more than 24 hours.
MAX_LIFETIME = 86_400
# A site's max-age cannot make a copy expire in fewer seconds than this.
MIN_MAX_AGE = 60

# 2.3.1.3: if there is no file, the crawler may access any resource.
UNAVAILABLE = Verdict(True, Reason.unavailable)
# The user's settings take the status to forbid the whole site.
CLOSED = Verdict(False, Reason.status)
# 2.3.1.4: if the file cannot be reached, the crawler must assume complete disallow.
UNREACHABLE = Verdict(False, Reason.unreachable)

_MAX_AGE = re.compile(r'(?:^|[, ])max-age *= *"?([0-9]+)', re.IGNORECASE)
_SECONDS = re.compile(r"[0-9]+(\.[0-9]+)?")


class Meaning(Enum):
    """What a status says about the file."""

    # 2.3.1.1: the body is the file.
    FILE = auto()
    # 2.3.1.2: the file is somewhere else.
    REDIRECT = auto()
    # 2.3.1.3: the file is unavailable, so everything is allowed.
    ABSENT = auto()
    # The file is unavailable too, but the site may show one to another client.
    REFUSED = auto()
    # 2.3.1.4: the site has failed, or the response does not say what its file is.
    OUTAGE = auto()


# Every status of RFC 9110, and a few later ones.
STATUSES = {
    **dict.fromkeys([100, 101], Meaning.OUTAGE),
    # 204 and 205 stand for an empty file.
    **dict.fromkeys([200, 201, 203, 204, 205], Meaning.FILE),
    # 202 means "later", which is how some firewalls send a challenge.
    202: Meaning.OUTAGE,
    # These answer a range or a condition, and the request has neither.
    **dict.fromkeys([206, 304, 412, 416], Meaning.OUTAGE),
    **dict.fromkeys([300, 301, 302, 303, 307, 308], Meaning.REDIRECT),
    # With these, the request has not reached the site.
    **dict.fromkeys([305, 306, 407, 421], Meaning.OUTAGE),
    # These tell the client to ask again.
    **dict.fromkeys([408, 425, 429], Meaning.OUTAGE),
    **dict.fromkeys([400, 401, 402, 403, 405, 406, 451], Meaning.REFUSED),
    **dict.fromkeys([404, 409, 410, 411, 413, 414, 415, 417, 418], Meaning.ABSENT),
    **dict.fromkeys([422, 426], Meaning.ABSENT),
    **dict.fromkeys([500, 501, 502, 503, 504, 505], Meaning.OUTAGE),
}


@dataclass(frozen=True, slots=True)
class Answer:
    """A site's final response to a request for its robots.txt."""

    # The URL after any redirects.
    url: str
    # This is 3xx when the redirects led nowhere.
    status: int
    body: bytes = b""
    truncated: bool = False
    max_age: float | None = None
    # The charset that the server declared, if the body needs it.
    charset: str | None = None


@dataclass(frozen=True, slots=True)
class FailedFetch:
    """A fetch that did not show what the site's rules are. A later one may."""

    cause: str
    retry_after: float = 0
    # Another component dropped the request before it was sent.
    filtered: bool = False
    # The download's exception. There is none if the site responded.
    error: Exception | None = None
    # An API has refused the request itself, so a retry is of no use.
    final: bool = False


def meaning_of(status: int) -> Meaning:
    if status in STATUSES:
        return STATUSES[status]
    # RFC 9110 15: an unknown status counts as the first of its class.
    first_of_class = status // 100 * 100
    return STATUSES.get(first_of_class, Meaning.OUTAGE)


def is_success(status: int) -> bool:
    return meaning_of(status) is Meaning.FILE


def is_outage(status: int) -> bool:
    return meaning_of(status) is Meaning.OUTAGE


def blanket_verdict(status: int, deny_statuses: Collection[int]) -> Verdict | None:
    """Return the verdict that a status gives every URL, or None if the body decides."""
    if is_success(status):
        return None
    if status in deny_statuses:
        return CLOSED
    return UNAVAILABLE


def lifetime(answer: Answer, ttl: float) -> float:
    """Return the seconds for which an answer holds. A site can only shorten ``ttl``."""
    if answer.max_age is None:
        return ttl
    return min(ttl, max(answer.max_age, MIN_MAX_AGE))


def max_age_of(cache_control: str) -> float | None:
    found = _MAX_AGE.search(cache_control)
    if found is None:
        return None
    return min(float(found[1]), MAX_LIFETIME)


def retry_after_of(header: str, now: float) -> float:
    """Return the seconds to wait, from a Retry-After header with seconds or a date."""
    header = header.strip()
    if _SECONDS.fullmatch(header):
        seconds = float(header)
    else:
        retry_at = timestamp_of(header) or 0
        seconds = retry_at - now
    return min(max(seconds, 0), MAX_LIFETIME)


def timestamp_of(http_date: str) -> float | None:
    """Return the Unix time of a date in a header. A date without a zone is in UTC."""
    try:
        moment = parsedate_to_datetime(http_date)
        if moment.tzinfo is None:
            moment = moment.replace(tzinfo=timezone.utc)
        return moment.timestamp()
    except (ValueError, OverflowError):
        return None
