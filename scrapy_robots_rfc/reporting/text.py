"""Makes text from a site or a user safe to show, and puts numbers into words."""

import json
import re

from .secrets import masked

_USERINFO = re.compile(r"(?<=://)[^/?#\s]*@")
# This finds the password in a URL that lacks its scheme, such as user:password@host. It
# takes a word without the "@" too, or the search would go through that word many times.
_BARE_PASSWORD = re.compile(r"(?<![^\s'\"])([^\s:/@'\"]+:)[^\s/@]+(?=(@?))")
# Matches a URL from its "://" on, with the host as a group, or a query on its own.
_PAST_HOST = re.compile(r"(://[^/?#\s]*)[/?#]\S*|\?\S+")
# A spreadsheet may split a CSV file at semicolons, whatever its quotes say. So a cell,
# and with it a formula, can start after any semicolon.
_FORMULA_START = re.compile(r'(?:^|(?<=;))(?=[ "]*[=+\-@\uff1d\uff0b\uff0d\uff20])')
_MAX_EXCERPT = 300
_UNITS = (("days", 86_400), ("hours", 3600), ("minutes", 60))


def printable(text: str) -> str:
    """Spell out control characters, which could forge log lines or drive a terminal."""
    if text.isprintable():
        return text
    return "".join(map(_spelled_out, text))


def _spelled_out(char: str) -> str:
    if char.isprintable():
        return char
    # The slice takes off the quotes.
    return ascii(char)[1:-1]


def excerpt(text: str) -> str:
    """Return the text printable, and cut short if it is long."""
    if len(text) > _MAX_EXCERPT:
        text = text[:_MAX_EXCERPT] + "..."
    return printable(text)


def loggable(text: str) -> str:
    """Return an excerpt of a URL or an error's message, without its secrets."""
    return excerpt(without_secrets(text))


def without_secrets(text: str) -> str:
    if "@" in text:
        text = _BARE_PASSWORD.sub(_without_password, without_credentials(text))
    return masked(text)


def _without_password(found: re.Match[str]) -> str:
    user, at_sign = found.groups()
    if at_sign:
        return f"{user}***"
    return found[0]


def cell(value: object) -> object:
    """Prepare a value for CSV, so that no spreadsheet takes it for a formula."""
    if isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, str):
        return _FORMULA_START.sub("'", printable(value))
    return value


def without_credentials(text: str) -> str:
    """Take the user name and password out of every URL in ``text``."""
    if "@" not in text:
        return text
    return _USERINFO.sub("", text)


def without_paths(text: str) -> str:
    """Cut every URL in an error's message down to its host.

    An error quotes the URL that was really sent, with any key that a middleware added.
    """
    return _PAST_HOST.sub(r"\1", text)


def plural(count: int, noun: str) -> str:
    if count == 1:
        return noun
    return f"{noun}s"


def counted(count: int, noun: str) -> str:
    """For example, "1 site" or "2,000 sites"."""
    return f"{count:,} {plural(count, noun)}"


def duration(seconds: float) -> str:
    """Use the largest unit of which there are at least two."""
    for unit, size in _UNITS:
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} s"
