"""Reads the date of ``--at`` and ``--since``."""

import re
from datetime import datetime, time, timezone
from typing import NamedTuple

from dateutil.parser import isoparse  # type: ignore[import-untyped]

from .errors import BadInput

# The parser would also take a year, a month or a week, for its first day.
_WHOLE_DAY = re.compile(r"\d{4}-?\d\d-?\d\d(?:$|(?P<time>[T ]))")
# In a date such as 05/03/26, either of the first two numbers may be the month.
_DAY_OR_MONTH_FIRST = re.compile(r"\d\d?[/.-]\d\d?[/.-]\d")
_WRITE_ISO = "Write it in ISO 8601, such as 2026-05-03 or 2026-05-03T14:30:00Z"


class Period(NamedTuple):
    """A day in UTC, or one moment."""

    first: datetime
    last: datetime


def read_date(option: str, text: str) -> Period:
    """Read a date in ISO 8601, or raise BadInput with the name of the option."""
    given = f"{option} {text!r}"
    # Some programs print a space before the zone, or UTC for Z.
    iso = re.sub(" (?=[Z+-])", "", text.strip().upper().replace("UTC", "Z"))
    day = _WHOLE_DAY.match(iso)
    if not day:
        cause = "is not a whole date"
        if _DAY_OR_MONTH_FIRST.match(iso):
            cause = "is ambiguous, since the order of day, month and year varies"
        raise BadInput(f"{given} {cause}. {_WRITE_ISO}")

    try:
        moment = isoparse(iso)
        as_if_utc = moment.replace(tzinfo=timezone.utc)
        if not day["time"]:
            return Period(as_if_utc, datetime.combine(moment, time.max, timezone.utc))
        in_utc = moment.astimezone(timezone.utc)
    except (ValueError, OverflowError) as error:
        raise BadInput(f"{given} is no date: {error}. {_WRITE_ISO}") from None
    if moment.tzinfo or in_utc == as_if_utc:
        return Period(in_utc, in_utc)
    raise BadInput(
        f"{given} is ambiguous: local time or UTC? Add Z, or an offset such as +02:00"
    )
