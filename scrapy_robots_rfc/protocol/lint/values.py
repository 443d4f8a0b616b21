"""Finds values that do not say what their author meant."""

import re
from collections.abc import Iterator

from ..agents import is_star, product_token
from ..delays import seconds_of
from ..dialect import NAMED
from ..encoding import octets_of
from ..lines import (
    AGENT,
    CONTENT_SIGNAL,
    CRAWL_DELAY,
    DELAY_KINDS,
    RULE_KINDS,
    USAGE_KINDS,
    Line,
    Source,
)
from ..origins import Origin
from ..usage import KNOWN_PURPOSES, near_misses, purpose_name, read_statements
from .addresses import sitemap_fault
from .findings import Fault, Problem, named
from .paths import MIXED_SCRIPTS, path_fault
from .spelling import first_invisible

# Group 1 is what follows the host.
_FULL_URL = re.compile(
    r"(?:https?://[^/]*|//[\w-]+\.[\w.-]+(?=/)|//www\.[^/]*)(.*)", re.IGNORECASE
)
_SECOND_KEY = re.compile(
    # A key in any letter case, after a space or a would-be line break.
    r"(?i:(?:^|\s|\\n|<br ?/?>)(?:user-agent|disallow|allow|crawl-delay|sitemap) ?:)"
    # A key in its usual spelling, even in the middle of a word.
    r"|(?:User-[Aa]gent|Disallow|Allow|Crawl-delay|Sitemap):[ /]"
)
# The hours at the end of "Request-rate: 1/5s 0100-0800", which some crawlers read.
_TIME_WINDOW = re.compile(r"\s\d\d:?\d\dZ? ?- ?\d\d:?\d\dZ?$")

# Dashes, full-width ASCII, and letters of another script.
LOOKALIKE_IN_NAME = re.compile(rf"[\u2010-\u2015\u2212\uff01-\uff5e]|{MIXED_SCRIPTS}")
_SEVERAL_NAMES = re.compile(
    r"^[^[&]*?[,;|\u3001] ?[\w*]"  # "A, B"
    r"|\s(?:and|or|/)\s"  # "A and B"
    r"|^\*\s+\w"  # "* A"
    r"|bot ?[ &+/] ?[\w-]{0,40}(?:bot|slurp|spider)$",  # "Abot Bbot"
    re.IGNORECASE,
)
# A name that ends in "bot" or "-Google" is whole, so a star after it does no harm.
_WILDCARD_IN_NAME = re.compile(r"(?!.*(?:bot|-Google)\*$)[\w-]+\*", re.IGNORECASE)
MEANT_FOR_ALL = frozenset({"all", "any", "everyone", "all robots", "all bots"})

_PURPOSE = re.compile(r"(?<![^\s,;])[\w-]+")
# Only this many purposes of one line are compared with the known ones.
_MAX_PURPOSES = 20


def value_problems(
    source: Source, lines: list[Line], site: Origin | None = None, *, strict: bool
) -> Iterator[Problem]:
    """Yield at most one problem for each line. ``site`` has served the file."""
    for line in lines:
        fault = value_fault(source, line, site, strict=strict)
        if fault:
            yield Problem(line[0], *fault)


def value_fault(
    source: Source, line: Line, site: Origin | None = None, *, strict: bool
) -> Fault | None:
    number, kind, value = line
    text = source.text_of(value)
    if strict:
        invisible = first_invisible(text)
        if invisible:
            message = f"It has the invisible character {named(invisible)}. Remove it."
            return "invisible-character", message
        if kind in DELAY_KINDS:
            return _delay_fault(kind, text, strict=True)

    if _SECOND_KEY.search(text):
        message = (
            "This line holds several records, and only its first key counts. Split it."
        )
        return "run-on-line", message
    if kind in RULE_KINDS:
        whole_line = source.quote(number)
        return _not_a_path(text) or path_fault(kind, text, whole_line, strict=strict)
    if kind is AGENT:
        return _agent_fault(text, strict=strict)
    if kind in DELAY_KINDS:
        return _delay_fault(kind, text, strict=False)
    if kind in USAGE_KINDS:
        return _usage_fault(source, line)
    return sitemap_fault(text, site)


def _not_a_path(text: str) -> Fault | None:
    """Check for a rule that can match nothing. An empty one is meant not to."""
    url = _FULL_URL.match(text)
    if url:
        path = url[1] or "/"
        message = f"A rule takes a path, so this one matches nothing. Write {path}."
        return "full-url", message
    if text and text[0] not in "/*":
        message = "Every path starts with /, so this rule matches nothing."
        if not text[0].isascii():
            message += f" It starts with {named(text[0])}."
        return "no-leading-slash", message
    return None


def _delay_fault(kind: str, text: str, *, strict: bool) -> Fault | None:
    if kind is CRAWL_DELAY:
        advice = "Give a number of seconds."
        if strict:
            advice = "Give a number of seconds, and nothing else."
    else:
        advice = "Give a rate, such as 1/10s."
        if not strict:
            text = _TIME_WINDOW.sub("", text).strip()
    if seconds_of(kind, text) is not None:
        return None
    if strict:
        return "bad-delay", advice
    return "bad-delay", f"This line is ignored. {advice}"


def _agent_fault(text: str, *, strict: bool) -> Fault | None:
    if _names_nobody(text):
        return "no-agent", "This names no crawler. Give one name, or a lone * for all."

    first_word = text.partition(" ")[0]
    lookalike = LOOKALIKE_IN_NAME.search(first_word)
    if lookalike and not strict:
        what = named(lookalike[0])
        message = f"Because of {what}, this is not the name that it looks like."
        return "lookalike-character", message
    if _has_several_names(text, strict=strict):
        message = "Only the first name counts. Give each its own User-agent line."
        return "several-agents", message
    if _WILDCARD_IN_NAME.match(text) and not strict:
        return "no-agent", "A name takes no wildcard. Write the crawler's whole name."
    return None


def _names_nobody(text: str) -> bool:
    if text.lower() in MEANT_FOR_ALL:
        return True
    return not is_star(octets_of(text), NAMED["rfc9309"]) and not product_token(text)


def _has_several_names(text: str, *, strict: bool) -> bool:
    # A value with parentheses is a whole header, in which commas separate nothing.
    if "(" in text:
        return False
    if strict:
        return "," in text
    return _SEVERAL_NAMES.search(text) is not None


def _usage_fault(source: Source, line: Line) -> Fault | None:
    _, kind, value = line
    statement = next(read_statements([line], source.profile))
    stated = {purpose for purpose, _ in statement.choices}
    # Only a known purpose counts as lost. Another may have values of its own.
    lost = [
        key
        for key in _PURPOSE.findall(source.text_of(value).lower())
        if key in KNOWN_PURPOSES and purpose_name(key) not in stated
    ]
    if lost or not stated:
        about = f" about {lost[0]}" if lost else ""
        if kind is CONTENT_SIGNAL:
            example = "search=yes, ai-train=no"
        else:
            example = "search=y, train-ai=n"
        message = f"This line states nothing{about}. Write it like this: {example}."
        return "bad-signal", message

    misspelt = next(near_misses(sorted(stated)[:_MAX_PURPOSES]), None)
    if misspelt:
        purpose, known = misspelt
        message = f"Crawlers know no purpose {purpose}. Did you mean {known}?"
        return "bad-signal", message
    return None
