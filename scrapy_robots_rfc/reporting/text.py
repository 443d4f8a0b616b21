"""Makes text from a site or a user safe to show."""

import re

_USERINFO = re.compile(r"(?<=://)[^/?#\s]*@")
_EXCERPT = 300


def printable(text: str) -> str:
    """Spell out control characters, so that text can neither forge a log line nor drive a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def excerpt(text: str) -> str:
    return printable(text if len(text) <= _EXCERPT else text[:_EXCERPT] + "...")


def without_credentials(text: str) -> str:
    """Take the user name and password out of every URL in ``text``."""
    return _USERINFO.sub("", text) if "@" in text else text


def loggable(text: str) -> str:
    """A URL or an error's message, short, printable and without credentials."""
    return excerpt(without_credentials(text))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
