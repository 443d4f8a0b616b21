"""Crawl-delay and Request-rate lines."""

import math
import re

from .lines import CRAWL_DELAY, REQUEST_RATE, Line

_NUMBER = r"(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)"
_UNITS = {
    **dict.fromkeys(["ms", "msec", "millisecond", "milliseconds"], 0.001),
    **dict.fromkeys(["", "s", "sec", "secs", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600),
    **dict.fromkeys(["d", "day", "days"], 86_400),
}
_UNIT = rf"[ \t]*({'|'.join(_UNITS)})(?:(?<=[a-z])\.)?"
_DELAY = re.compile(rf"(\+?{_NUMBER}(?:e[+-]?[0-9]+)?){_UNIT}")
_RATE = re.compile(rf"([0-9]+)[ \t]*/[ \t]*({_NUMBER}){_UNIT}")


def seconds_of(kind: str, value: str) -> float | None:
    """The delay that one line asks for, if it is valid."""
    seconds = math.nan
    if kind is CRAWL_DELAY and (delay := _DELAY.fullmatch(value.lower())):
        seconds = _number(delay[1]) * _UNITS[delay[2]]
    elif (
        kind is REQUEST_RATE
        and (rate := _RATE.fullmatch(value.lower()))
        and (pages := _number(rate[1]))
    ):
        seconds = _number(rate[2]) * _UNITS[rate[3]] / pages
    return seconds if math.isfinite(seconds) else None


def longest_delay(records: list[Line]) -> tuple[float | None, int]:
    """The longest delay, and the first line that asks for it."""
    longest, line_number = None, 0
    for number, kind, value in records:
        seconds = seconds_of(kind, value)
        if seconds is not None and (longest is None or seconds > longest):
            longest, line_number = seconds, number
    return longest, line_number


def _number(text: str) -> float:
    return float(text.replace(",", "."))
