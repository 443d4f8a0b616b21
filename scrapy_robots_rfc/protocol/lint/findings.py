"""What the checks give back."""

from typing import NamedTuple
from unicodedata import name

# The code of every finding that a site's file can have.
CODES = (
    "bad-delay",
    "bad-signal",
    "bad-sitemap",
    "before-group",
    "empty-group",
    "fragment",
    "full-url",
    "garbled-text",
    "html-page",
    "invisible-character",
    "joined-groups",
    "last-group-only",
    "local-sitemap",
    "lookalike-character",
    "missing-colon",
    "misspelt-key",
    "no-agent",
    "no-file",
    "no-leading-slash",
    "no-records",
    "not-a-pattern",
    "not-at-root",
    "not-utf-8",
    "overruled",
    "past-limit",
    "relative-sitemap",
    "run-on-line",
    "several-agents",
    "several-paths",
    "space-in-path",
    "stray-bom",
    "stray-text",
    "unfilled-template",
    "unread-line",
    "unsupported-key",
    "wrong-format",
)

# Unicode gives the control characters no names, only these aliases.
_CONTROL_NAMES = {
    "\0": "NULL",
    "\b": "BACKSPACE",
    "\v": "LINE TABULATION",
    "\f": "FORM FEED",
    "\x1a": "SUBSTITUTE",
    "\x1b": "ESCAPE",
    "\x7f": "DELETE",
    "\x85": "NEXT LINE",
}


# A code, and a message for the author.
Fault = tuple[str, str]


class Problem(NamedTuple):
    """A fault, and the line that has it."""

    line_number: int
    code: str
    message: str


class Finding(NamedTuple):
    """A problem as ``lint`` reports it, with the text of its line."""

    line_number: int
    code: str
    message: str
    line_text: str


def named(char: str) -> str:
    """Describe a character, as in "U+00A0 NO-BREAK SPACE"."""
    unicode_name = name(char, _CONTROL_NAMES.get(char, ""))
    return f"U+{ord(char):04X} {unicode_name}".rstrip()
