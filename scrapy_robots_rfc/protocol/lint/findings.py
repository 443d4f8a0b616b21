"""What a check of a line gives back."""

from typing import NamedTuple
from unicodedata import name

Problem = tuple[int, str, str]  # line number, code, message

# Unicode gives the controls only aliases.
_CONTROLS = {
    "\0": "NULL",
    "\b": "BACKSPACE",
    "\v": "LINE TABULATION",
    "\f": "FORM FEED",
    "\x1a": "SUBSTITUTE",
    "\x1b": "ESCAPE",
    "\x7f": "DELETE",
    "\x85": "NEXT LINE",
}


class Finding(NamedTuple):
    line_number: int
    code: str
    message: str
    line_text: str


def named(char: str) -> str:
    return f"U+{ord(char):04X} {name(char, _CONTROLS.get(char, ''))}".rstrip()
