"""Finds lines that some or all crawlers do not read as the record they look like."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import lru_cache
from itertools import filterfalse

from ..encoding import BLANK, is_utf8
from ..lines import (
    AGENT,
    CONTENT_SIGNAL,
    DELAY_KINDS,
    KEYS,
    KINDS,
    RULE_KINDS,
    Line,
    Source,
    content_of,
    split_line,
)
from .findings import Fault, Problem, named

INVISIBLE_CODES = ("stray-bom", "invisible-character")

_BOM = "\ufeff"
_AROUND_VALUE = " \t:;=\"'\uff1a"
_OWN_KINDS = (*RULE_KINDS, *DELAY_KINDS, AGENT)

_RULE_IN_COMMENT = re.compile(
    r"(?:"
    r"[\w.,)](?:Disallow|Allow|Crawl-delay)"  # a key joined to the comment's last word
    r"|\\n\s?(?i:disallow|allow|crawl-delay)"  # a key after a backslash and an "n"
    r")\s?:"
)
_ANY_KEY = "|".join(KEYS)
# A key after a character that some editors show as a line break.
_FALSE_LINE_END = re.compile(
    rf"([\v\f\x85\u2028\u2029])[ \t]*(?:{_ANY_KEY}) ?:", re.IGNORECASE
)
_FIRST_WORD = re.compile(
    # What starts like a comment of another language was meant as a comment.
    r"(?!//|;|<!--|/\*[ *])"
    # A tag, a bullet, a number or a quote may come first.
    r"(?:<\w{1,4}>|[\W\d_]){0,20}?"
    # Group 1 is the word, of letters and any kind of dash.
    r"([^\W\d_](?:[^\W\d_]|[-_\u2010-\u2015])*)"
)
# A path or a sitemap's URL, where a key should be.
_BARE_VALUE = re.compile(r"/(?![/ ]|\*[ *])|https?://\S*sitemap", re.IGNORECASE)
_PLAIN_KEY = re.compile(r"[a-z][a-z0-9 _-]*")
_ONE_WORD = re.compile(r"[*.]{0,2}[A-Za-z][\w./*$-]*")
# Joiners and selectors are invisible, but Persian, Indic scripts and emoji need them.
_PART_OF_A_WORD = re.compile(
    r"(?<=[^\0-\u05ff\u2000-\u206f])(?:[\u200c\u200d](?=[^\0-\u05ff])|[\ufe0e\ufe0f])"
)

_NO_KEY = (
    "This line has no key, so it is ignored. "
    "Each name, path or URL needs a key of its own."
)
# Keys that people write and no crawler reads, each with what to use in its place.
_USE_INSTEAD = {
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


def spelling_problems(
    source: Source, lines: list[Line], *, strict: bool
) -> Iterator[Problem]:
    """Yield at most one problem for each line of the file, whether it parsed or not."""
    kinds = {number: kind for number, kind, _ in lines}
    for number, line in enumerate(source.text.split("\n"), 1):
        if not line:
            continue
        kind = kinds.get(number)
        if strict:
            fault = _strict_fault(source, line, kind)
        else:
            fault = line_fault(source, line, kind, kinds.get(number - 1))
        if fault:
            yield Problem(number, *fault)


def first_invisible(text: str) -> str | None:
    return next(filter(_is_invisible, text), None)


def visible(text: str) -> str:
    if text.isascii() and text.isprintable():
        return text
    return "".join(filterfalse(_is_invisible, text))


def meant_record(line: str, kind_above: str | None) -> tuple[str, str] | None:
    """Return the kind and the value that an ignored line was meant to have."""
    content = visible(content_of(line))
    key, _, value = content.partition(":")
    key = key.strip().lower()
    if key in _USE_INSTEAD:
        kind = KEYS.get(_USE_INSTEAD[key].partition(":")[0].lower())
        if kind is CONTENT_SIGNAL:
            value = content
    else:
        kind = _closest_kind(key)
        intended = _intended_record(content)
        if intended:
            kind, key_end = intended
            value = content[key_end:]
        elif not kind and "://" not in content:
            # The line is a further name or path, without its key.
            kind = kind_above
            value = content
    if not kind:
        return None
    return kind, value.strip(_AROUND_VALUE)


def _is_invisible(char: str) -> bool:
    return char not in " \t" and (char in BLANK or not char.isprintable())


def _strict_fault(source: Source, line: str, kind: str | None) -> Fault | None:
    """Refuse any content that own rules would not act on."""
    if "\0" in line:
        message = "It has a NUL character, and whatever follows that is ignored."
        return "invisible-character", message
    if _RULE_IN_COMMENT.search(line.partition("#")[2]):
        message = "A rule has run into the comment. Is a comma or a line break missing?"
        return "run-on-line", message

    content = content_of(line)
    if kind in _OWN_KINDS or not content:
        return None
    key = split_line(line, source.profile)[0].lower()
    meant = _closest_kind(key)
    if meant and meant in _OWN_KINDS:
        return "misspelt-key", f"Did you mean {meant.capitalize()}?"
    if content.lower().endswith(".txt") and key not in _OWN_KINDS:
        return "unread-line", "To read the lines from a file, give a pathlib.Path."
    message = (
        "Own rules take Allow, Disallow, Crawl-delay, Request-rate and User-agent "
        "lines, and comments after a #."
    )
    return "unread-line", message


def line_fault(
    source: Source, line: str, kind: str | None, kind_above: str | None
) -> Fault | None:
    """Check a line of a site's file. ``kind`` is None if the line did not parse."""
    fault = _hidden_fault(source, line, is_read=kind is not None)
    if fault:
        return fault
    content = content_of(line)
    key, _ = split_line(line, source.profile)
    if kind:
        return _forgiven_fault(content, key, kind)

    text = source.text_of(content).strip(BLANK)
    fault = _unread_fault(text, source.text_of(key).lower())
    if fault:
        return fault
    # A single word below a name or a rule was meant as a further name or path.
    if kind_above in (AGENT, *RULE_KINDS) and _ONE_WORD.fullmatch(content):
        return "unread-line", _NO_KEY
    return None


def _hidden_fault(source: Source, line: str, *, is_read: bool) -> Fault | None:
    """Check for an invisible character, and for a record that a comment hides."""
    content, _, comment = source.text_of(line).partition("#")
    false_end = _FALSE_LINE_END.search(comment)
    if false_end:
        what = named(false_end[1])
        message = f"{what} does not end a line, so the comment swallows a record."
        return "invisible-character", message
    fault = _invisible_fault(content, is_read=is_read)
    if fault:
        return fault
    if _RULE_IN_COMMENT.search(comment):
        message = (
            "A record has run into the comment, and is ignored. "
            "Give it a line of its own."
        )
        return "run-on-line", message
    return None


def _invisible_fault(content: str, *, is_read: bool) -> Fault | None:
    if content.isascii() and content.isprintable():
        return None
    char = first_invisible(_PART_OF_A_WORD.sub("", content))
    if not char:
        return None
    # The character does no harm in a line that was never meant as a record.
    if not is_read and not _intended_record(visible(content)):
        return None

    if is_read and char in BLANK:
        effect = "Other crawlers may misread the line"
    else:
        effect = "It spoils the line"
    if _BOM in content:
        code = "stray-bom"
        what = "byte order mark (U+FEFF)"
    else:
        code = "invisible-character"
        what = named(char)
    return code, f"There is an invisible {what} in it. {effect}. Remove it."


def _forgiven_fault(content: str, key: str, kind: str) -> Fault | None:
    """Check a line that this parser reads, for what other crawlers do not forgive."""
    if key.lower() not in KINDS:
        message = f"Write {kind.capitalize()}. Some crawlers ignore this spelling."
        return "misspelt-key", message
    after_key = content[len(key) :].lstrip()
    if not after_key.startswith(":"):
        message = f"Put a colon after {key}. Some crawlers ignore the line."
        return "missing-colon", message
    if kind in RULE_KINDS and not is_utf8(content.encode("latin-1")):
        message = (
            "Most crawlers read only UTF-8, and match no link with this rule. "
            "Save the file as UTF-8."
        )
        return "not-utf-8", message
    return None


def _unread_fault(content: str, key: str) -> Fault | None:
    """Check whether a line that did not parse was meant as a record."""
    if key in _USE_INSTEAD:
        return "unsupported-key", f"Crawlers ignore this key. Use {_USE_INSTEAD[key]}."
    closest = _closest_kind(key)
    if closest and _PLAIN_KEY.fullmatch(key):
        message = f"This line is ignored. Did you mean {closest.capitalize()}?"
        return "misspelt-key", message
    if _BARE_VALUE.match(content):
        return "unread-line", _NO_KEY

    intended = _intended_record(content)
    if intended:
        kind, key_end = intended
    elif closest:
        kind = closest
        key_end = len(key)
    else:
        return None
    advice = f'this line is ignored. Start it with "{kind.capitalize()}:"'
    # The odd character may also be the colon, just after the key.
    for char in content[: key_end + 2]:
        if not char.isascii():
            return "lookalike-character", f"Because of {named(char)}, {advice}."
    return "unread-line", f"As it stands, {advice}."


def _intended_record(content: str) -> tuple[str, int] | None:
    """Return the kind of record that a line starts like, and where its key ends."""
    word = _FIRST_WORD.match(content)
    if not word:
        return None
    key = word[1].lower()
    kind = KEYS.get(key)
    # A word that only resembles a key may be prose. It counts if it is not ASCII, or
    # if what follows it is "=", a full-width colon or nothing.
    following = content[word.end() : word.end() + 1]
    if not kind and (not key.isascii() or following in ("", "=", "\uff1a")):
        kind = _closest_kind(key)
    if not kind:
        return None
    return kind, word.end()


@lru_cache(maxsize=256)
def _closest_kind(key: str) -> str | None:
    """Return the kind of record whose key resembles ``key``, if there is one."""
    if not 3 < len(key) < 20:
        return None
    close = get_close_matches(key, KINDS, n=1, cutoff=0.8)
    return close[0] if close else None
