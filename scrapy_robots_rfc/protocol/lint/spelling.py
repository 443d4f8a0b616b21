"""Lines that some or all crawlers do not read as the record that they look like."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import lru_cache

from ..encoding import BLANK, is_utf8
from ..lines import (
    AGENT,
    ALLOW,
    DISALLOW,
    KEYS,
    KINDS,
    Line,
    Source,
    content_of,
    split_line,
)
from .findings import Problem, named

RULE_IN_COMMENT = re.compile(
    r"(?:[\w.,)](?:Disallow|Allow|Crawl-delay)|\\n\s?(?i:disallow|allow|crawl-delay))\s?:"
)

_BOM = "\ufeff"
_KEY = "|".join(KEYS)
_FALSE_LINE_END = re.compile(
    rf"([\v\f\x85\u2028\u2029])[ \t]*(?:{_KEY}) ?:", re.IGNORECASE
)
# After any bullet, number or quote. What starts like a comment of another language was meant as one.
_FIRST_WORD = re.compile(
    r"(?!//|;|<!--|/\*[ *])(?:<\w{1,4}>|[\W\d_]){0,20}?([^\W\d_](?:[^\W\d_]|[-_\u2010-\u2015])*)"
)
_BARE_VALUE = re.compile(r"/(?![/ ]|\*[ *])|https?://\S*sitemap", re.IGNORECASE)
_PLAIN_KEY = re.compile(r"[a-z][a-z0-9 _-]*")
_NO_KEY = "This line has no key, so it is ignored. Each name, path or URL needs a key of its own."
_CONTINUED = (AGENT, ALLOW, DISALLOW)
_ONE_WORD = re.compile(r"[*.]{0,2}[A-Za-z][\w./*$-]*")
# Persian, Indic scripts and emoji are spelt with these.
_PART_OF_A_WORD = re.compile(
    r"(?<=[^\0-\u05ff\u2000-\u206f])(?:[\u200c\u200d](?=[^\0-\u05ff])|[\ufe0e\ufe0f])"
)
_INSTEAD = {
    **dict.fromkeys(
        ["noindex", "no-index", "nofollow", "noarchive", "x-robots-tag"],
        "a meta tag, or Disallow",
    ),
    **dict.fromkeys(
        ["ai-train", "ai-input", "train-ai"], "Content-Signal: ai-train=no"
    ),
    **dict.fromkeys(
        ["deny", "block", "forbid", "exclude", "reject", "noallow", "unallow"],
        "Disallow",
    ),
    **dict.fromkeys(["delay", "crawl-rate"], "Crawl-delay"),
    **dict.fromkeys(["agent", "bot", "robot", "crawler"], "User-agent"),
}


def spelling_problems(source: Source, lines: list[Line]) -> Iterator[Problem]:
    """At most one for each line."""
    kinds = {number: kind for number, kind, _ in lines}
    for number, line in enumerate(source.text.split("\n"), 1):
        if line and (
            found := _hidden(source, line, number in kinds)
            or _of_line(source, line, kinds.get(number))
        ):
            yield number, *found
        elif (
            number not in kinds
            and kinds.get(number - 1) in _CONTINUED
            and _ONE_WORD.fullmatch(content_of(line))
        ):
            yield number, "unread-line", _NO_KEY


@lru_cache(maxsize=256)
def meant_key(key: str) -> str | None:
    close = get_close_matches(key, KINDS, n=1, cutoff=0.8) if 3 < len(key) < 20 else []
    return close[0] if close else None


def is_invisible(char: str) -> bool:
    return char not in " \t" and (char in BLANK or not char.isprintable())


def _hidden(source: Source, line: str, is_read: bool) -> tuple[str, str] | None:
    content, _, comment = source.text_of(line).partition("#")
    if end := _FALSE_LINE_END.search(comment):
        return (
            "invisible-character",
            f"{named(end[1])} does not end a line, so the comment swallows a record.",
        )
    is_plain = content.isascii() and content.isprintable()
    char = (
        None
        if is_plain
        else next(filter(is_invisible, _PART_OF_A_WORD.sub("", content)), None)
    )
    if char and (
        is_read or _meant("".join(each for each in content if not is_invisible(each)))
    ):
        effect = (
            "Other crawlers may misread the line"
            if is_read and char in BLANK
            else "It spoils the line"
        )
        if _BOM in content:
            return (
                "stray-bom",
                f"There is an invisible byte order mark (U+FEFF) in it. {effect}. Remove it.",
            )
        return (
            "invisible-character",
            f"There is an invisible {named(char)} in it. {effect}. Remove it.",
        )
    if RULE_IN_COMMENT.search(comment):
        return (
            "run-on-line",
            "A record has run into the comment, and is ignored. Give it a line of its own.",
        )
    return None


def _of_line(source: Source, line: str, kind: str | None) -> tuple[str, str] | None:
    content, written = content_of(line), split_line(line, source.profile)[0]
    if not kind:
        return _unread(
            source.text_of(content).strip(BLANK), source.text_of(written).lower()
        )
    if written.lower() not in KINDS:
        return (
            "misspelt-key",
            f"Write {kind.capitalize()}. Some crawlers ignore this spelling.",
        )
    if not content[len(written) :].lstrip().startswith(":"):
        return (
            "missing-colon",
            f"Put a colon after {written}. Some crawlers ignore the line.",
        )
    if kind in (ALLOW, DISALLOW) and not is_utf8(content.encode("latin-1")):
        return (
            "not-utf-8",
            "Most crawlers read only UTF-8, and match no link with this rule. Save the file as UTF-8.",
        )
    return None


def _unread(content: str, key: str) -> tuple[str, str] | None:
    if key in _INSTEAD:
        return "unsupported-key", f"Crawlers ignore this key. Use {_INSTEAD[key]}."
    if _PLAIN_KEY.fullmatch(key) and (meant := meant_key(key)):
        return (
            "misspelt-key",
            f"This line is ignored. Did you mean {meant.capitalize()}?",
        )
    if _BARE_VALUE.match(content):
        return "unread-line", _NO_KEY
    if found := _meant(content) or ((meant := meant_key(key)) and (meant, len(key))):
        meant, end = found
        fix = f'this line is ignored. Start it with "{meant.capitalize()}:"'
        if odd := next(
            (char for char in content[: end + 2] if not char.isascii()), None
        ):
            return "lookalike-character", f"Because of {named(odd)}, {fix}."
        return "unread-line", f"As it stands, {fix}."
    return None


def _meant(content: str) -> tuple[str, int] | None:
    """The kind of record that a line starts like, and where its key ends."""
    if not (word := _FIRST_WORD.match(content)):
        return None
    key = word[1].lower()
    meant = KEYS.get(key) or (
        meant_key(key)
        if not key.isascii() or content[word.end() :][:1] in "=\uff1a"
        else None
    )
    return (meant, word.end()) if meant else None
