"""Reads Crawl-delay and Request-rate lines as seconds between requests."""

import math
import re

from .lines import CRAWL_DELAY, REQUEST_RATE, Line

# A comma counts as a decimal point.
_NUMBER = r"(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)"
_SECONDS_IN = {
    **dict.fromkeys(["ms", "msec", "millisecond", "milliseconds"], 0.001),
    **dict.fromkeys(["", "s", "sec", "secs", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600),
    **dict.fromkeys(["d", "day", "days"], 86_400),
}
# A unit may be absent. If it is there, a full stop may follow it.
_UNIT = rf"[ \t]*({'|'.join(_SECONDS_IN)})(?:(?<=[a-z])\.)?"
# As in "10", "1e3" or "500 ms".
_DELAY = re.compile(rf"(\+?{_NUMBER}(?:e[+-]?[0-9]+)?){_UNIT}")
# Pages in a period, as in "1/10s".
_RATE = re.compile(rf"([0-9]+)[ \t]*/[ \t]*({_NUMBER}){_UNIT}")


def seconds_of(kind: str, value: str) -> float | None:
    """Return the delay that one line asks for, or None if it is no valid delay."""
    seconds = None
    if kind is CRAWL_DELAY:
        seconds = _read_delay(value.lower())
    elif kind is REQUEST_RATE:
        seconds = _read_rate(value.lower())
    if seconds is None or not math.isfinite(seconds):
        return None
    return seconds


def longest_delay(records: list[Line]) -> tuple[float | None, int]:
    """Return the longest delay, and the number of the first line that asks for it."""
    longest = None
    line_number = 0
    for number, kind, value in records:
        seconds = seconds_of(kind, value)
        if seconds is not None and (longest is None or seconds > longest):
            longest = seconds
            line_number = number
    return longest, line_number


def _read_delay(value: str) -> float | None:
    found = _DELAY.fullmatch(value)
    if found is None:
        return None
    amount, unit = found.groups()
    return _number(amount) * _SECONDS_IN[unit]


def _read_rate(value: str) -> float | None:
    found = _RATE.fullmatch(value)
    if found is None:
        return None
    pages, period, unit = found.groups()
    page_count = _number(pages)
    if page_count == 0:
        return None
    return _number(period) * _SECONDS_IN[unit] / page_count


def _number(text: str) -> float:
    return float(text.replace(",", "."))
