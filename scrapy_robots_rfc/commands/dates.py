"""Reads the date of ``--at`` and ``--since``."""

import re
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

from .errors import BadInput

_ISO_8601 = re.compile(
    r"""
    (?P<year>\d{4}) (?P<dash>-?) (?P<month>\d\d) (?P=dash) (?P<day>\d\d)
    (?:
        [T ] (?P<hour>\d\d)
        (?:
            :? (?P<minute>\d\d)
            (?: :? (?P<second>\d\d) (?: [.,] (?P<fraction>\d+) )? )?
        )?
        [ ]?
        (?P<zone>
            Z | UTC | (?P<zone_hours>[+-]\d\d) (?: :? (?P<zone_minutes>\d\d) )?
        )?
    )?
    """,
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)
# In a date such as 05/03/26, either of the first two numbers may be the month.
_DAY_OR_MONTH_FIRST = re.compile(r"\s*\d\d?[/.-]\d\d?[/.-]\d")
_EXAMPLES = "such as 2026-05-03 or 2026-05-03T14:30:00Z"


class Period(NamedTuple):
    """A day in UTC, or one moment."""

    first: datetime
    last: datetime


def read_date(option: str, text: str) -> Period:
    """Read a date in ISO 8601, or raise BadInput with the name of the option."""
    given = f"{option} {text!r}"
    found = _ISO_8601.fullmatch(text.strip())
    if not found:
        cause = "is not a whole date"
        if _DAY_OR_MONTH_FIRST.match(text):
            cause = "is ambiguous, since the order of day, month and year varies"
        raise BadInput(f"{given} {cause}. Write it in ISO 8601, {_EXAMPLES}")

    try:
        moment = _in_utc(found)
        if not found["hour"]:
            return Period(moment, moment + timedelta(days=1, microseconds=-1))
        if found["zone"] or _is_local_time_too(moment):
            return Period(moment, moment)
    except (ValueError, OverflowError) as error:
        raise BadInput(f"{given} is no date: {error}") from None
    raise BadInput(
        f"{given} is ambiguous: local time or UTC? Add Z, or an offset such as +02:00"
    )


def _in_utc(found: re.Match[str]) -> datetime:
    # Python 3.10 reads only the forms that it writes, so the parts are put in one.
    parts = found.groupdict(default="00")
    date = "{year}-{month}-{day}".format(**parts)
    time = "{hour}:{minute}:{second}".format(**parts)
    microseconds = parts["fraction"].ljust(6, "0")[:6]
    zone_hours = found["zone_hours"] or "+00"
    text = f"{date}T{time}.{microseconds}{zone_hours}:{parts['zone_minutes']}"
    return datetime.fromisoformat(text).astimezone(timezone.utc)


def _is_local_time_too(moment: datetime) -> bool:
    """Whether the same digits, read as local time, mean the same moment."""
    as_local_time = moment.replace(tzinfo=None).astimezone()
    return as_local_time == moment
