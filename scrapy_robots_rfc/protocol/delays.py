"""Crawl-delay and Request-rate lines."""

import math
import re

from .lines import CRAWL_DELAY, REQUEST_RATE, Line

_NUMBER = r"(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)"
_DELAY = re.compile(rf"\+?{_NUMBER}(?:[eE][+-]?[0-9]+)?")
_RATE = re.compile(rf"([0-9]+)[ \t]*/[ \t]*({_NUMBER})[ \t]*([smhd]?)")
_UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


def seconds_of(kind: str, value: str) -> float | None:
    """The delay that one line asks for, if it is valid."""
    seconds = math.nan
    if kind is CRAWL_DELAY and _DELAY.fullmatch(value):
        seconds = _number(value)
    elif kind is REQUEST_RATE and (rate := _RATE.fullmatch(value.lower())) and (pages := _number(rate[1])):
        seconds = _number(rate[2]) * _UNIT_SECONDS[rate[3]] / pages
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
