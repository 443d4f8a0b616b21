"""Reads the date of ``--at`` and ``--since``."""

import re
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

from .inputs import BadInput

# Python 3.10 reads only the forms that it writes, so each of the others is first put in one of those.
_ISO_8601 = re.compile(
    r"(?P<year>\d{4})(?P<dash>-?)(?P<month>\d\d)(?P=dash)(?P<day>\d\d)"
    r"(?:[T ](?P<hour>\d\d)(?::?(?P<minute>\d\d)(?::?(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?)?"
    r" ?(?P<zone>Z|UTC|(?P<zone_hours>[+-]\d\d)(?::?(?P<zone_minutes>\d\d))?)?)?",
    re.ASCII | re.IGNORECASE,
)
_EXAMPLES = "such as 2026-05-03 or 2026-05-03T14:30:00Z"


class Period(NamedTuple):
    """A day in UTC, or one moment."""

    first: datetime
    last: datetime


def read_date(option: str, text: str) -> Period:
    if not (found := _ISO_8601.fullmatch(text.strip())):
        ambiguous = re.match(r"\s*\d\d?[/.-]\d\d?[/.-]\d", text)
        cause = (
            "is ambiguous, since the order of day, month and year varies"
            if ambiguous
            else "is not a whole date"
        )
        raise BadInput(f"{option} {text!r} {cause}. Write it in ISO 8601, {_EXAMPLES}")
    parts = found.groupdict("00")
    parts["fraction"], parts["zone_hours"] = (
        parts["fraction"].ljust(6, "0")[:6],
        found["zone_hours"] or "+00",
    )
    usual = "{year}-{month}-{day}T{hour}:{minute}:{second}.{fraction}{zone_hours}:{zone_minutes}".format(
        **parts
    )
    try:
        moment = datetime.fromisoformat(usual).astimezone(timezone.utc)
        local_too = (
            not found["hour"]
            or found["zone"]
            or moment.replace(tzinfo=None).astimezone() == moment
        )
        last = moment if found["hour"] else moment + timedelta(days=1, microseconds=-1)
    except (ValueError, OverflowError) as error:
        raise BadInput(f"{option} {text!r} is no date: {error}") from None
    if not local_too:
        raise BadInput(
            f"{option} {text!r} is ambiguous: local time or UTC? Add Z, or an offset such as +02:00"
        )
    return Period(moment, last)
