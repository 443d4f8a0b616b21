"""Finds rules whose path is valid, but is not the path that their author meant."""

import re
from typing import NamedTuple

from ..lines import DISALLOW
from ..targets import ROBOTS_PATH
from .findings import Fault, named

# A Greek or Cyrillic letter beside a Latin one.
MIXED_SCRIPTS = r"(?<=[A-Za-z])[\u0370-\u04ff]|[\u0370-\u04ff](?=[A-Za-z])"

_LOOKALIKE = re.compile(
    r"[\u2215\u2217\uff04\uff0a\uff0f]"  # characters that look like "/", "*" and "$"
    r"|\uff1f(?=[a-z]+=)"  # a full-width question mark that starts a query
    rf"|{MIXED_SCRIPTS}"
)
# A "#" inside a word, and a "#" in the last word of the line.
_STARTS_LIKE_FRAGMENT = re.compile(r"[^#]*[^#\s]#\S")
_ENDS_IN_FRAGMENT = re.compile(r"[^#]*[^#\s]#[^#\s]*$")


class _Mistake(NamedTuple):
    """A mistake, and the regular expressions that each show it in a path.

    In the message, ``{}`` stands for the text that was found, or for its group.
    """

    code: str
    signs: list[str]
    message: str


# The first mistake that is found is the one reported. Real sites have odd paths, so
# these signs are narrow.
_MISTAKES = [
    _Mistake(
        "garbled-text",
        [
            r"\ufffd",
            r"\?\?\?",
            r"[\xc3\xd0][\xa0-\xbf]",  # UTF-8 that was read as Latin-1
        ],
        "{} is what is left of letters that were saved wrongly.",
    ),
    _Mistake(
        "stray-text",
        [
            r"<(?:br|/\w+) ?/?>",
            r"-->",
            r"\^M$",  # a carriage return, as editors show it
            r"&(?:amp|nbsp|quot);(?=.)",
            r"\\$",
            r"(?<=[\w/$]),{1,9}$",  # the empty cells of a spreadsheet
            r"(?<=[/$]);$",
            r"^/\.\.?/",
            r"^/(?:www\.[\w-]+\.[a-z]{2,3}/|https?://(?=\w))",  # a host after the slash
            r'^[^"=]*(["\u201d])$',  # a closing quote without an opening one
        ],
        "The {} counts as part of the path, so the rule misses its pages. Remove it.",
    ),
    _Mistake(
        "several-paths",
        [
            r"[\w/$][,;|] ?(?:/\w|\*\.)",  # "/a,/b"
            r"\S /\w",  # "/a /b"
            r"[,;|] \*",  # "/a, *b"
            r"^[^ ]*, [a-z][\w.-]*/?$",  # "/a, b"
            r"\t",
        ],
        "All of this is one path. Give each path a line.",
    ),
    _Mistake(
        "space-in-path",
        [
            r"[/$]\s",
            r"\s[/$;]",
            r"\*\s\.",
            r"\w\s\*",
            r"^[^ ]* (?:- |\([^)]{0,99}\)$)[^./]*$",  # "/a - remark" or "/a (remark)"
        ],
        "The space counts as part of the path. A comment needs a #.",
    ),
    _Mistake(
        "not-a-pattern",
        [
            r"\\[.?*/\w]",
            r"\[\^",
            r"^/\^",
            r"\[\w-\w[^]]{0,20}]",  # "[0-9]"
            r"\[[A-Z][a-z]]",  # "[Aa]"
            r"\([\w.-]+\|[\w.|-]+\)",  # "(a|b)"
            r"\{\w+,[\w,]+}",  # "{a,b}"
            r"\(\.[*+]\)",  # "(.*)"
            r"(?<=/)\.(?:\+|\*(?=[^$]))",  # "/.+" or "/.*a"
            r"(?<=\w/)\.\*",  # "a/.*"
            r"(?<=\w)\$[*/$]",  # a "$" before the end
        ],
        "{} is no pattern here. A rule knows only * and a final $.",
    ),
]

# These signs are broad, since the user can escape a character that is really meant.
_STRICT_MISTAKES = [
    _Mistake(
        "empty-rule",
        [r"^$"],
        "An empty rule matches nothing, so the site decides. "
        "For every path, write Allow: / or Disallow: /.",
    ),
    _Mistake(
        "several-paths",
        [r"\s", r"[,;|][/*]"],
        "All of it is one path. Give each path a line, start a comment with #, "
        "and write a space as %20.",
    ),
    _Mistake(
        "not-a-pattern",
        [r"\.[*+]", r"[|^\\]", r"\[\w-\w"],
        "A path is no regular expression. "
        "Write * for any text, and escape the rest, as in %2E.",
    ),
    _Mistake(
        "stray-text",
        [r"""[,."']$""", r"[^*];$"],
        "The last character counts as part of the path. "
        "If you mean that, escape it, as in %2C.",
    ),
    _Mistake(
        "full-url",
        [r"^//[\w-]+\."],
        "A rule is a path, without the host. The host is the entry's key.",
    ),
]


def path_fault(kind: str, path: str, line: str, *, strict: bool) -> Fault | None:
    """Check the path of a rule. ``line`` is the whole line, with its comment."""
    lookalike = _LOOKALIKE.search(path)
    if lookalike and not strict:
        what = named(lookalike[0])
        message = f"{what} matches only itself. Write the ASCII character."
        return "lookalike-character", message

    mistakes = _STRICT_MISTAKES if strict else _MISTAKES
    for code, signs, message in mistakes:
        found = re.search("|".join(signs), path)
        if found:
            return code, message.format(found[found.lastindex or 0])

    if path and _has_fragment(line, strict=strict):
        message = f"A # starts a comment, so the rule is for all of {path}."
        if strict:
            message += " If you mean that, put a space before the #."
        return "fragment", message

    if strict and kind is DISALLOW and path.removesuffix("$") == ROBOTS_PATH:
        message = (
            f"{ROBOTS_PATH} is always allowed. "
            "To ask a site for nothing at all, write Disallow: /."
        )
        return "always-allowed", message
    return None


def _has_fragment(line: str, *, strict: bool) -> bool:
    """Return whether a line's "#" seems meant as part of its path."""
    if strict:
        return _STARTS_LIKE_FRAGMENT.match(line) is not None
    return _ENDS_IN_FRAGMENT.match(line) is not None
