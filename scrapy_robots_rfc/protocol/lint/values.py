"""Values that do not say what their author meant."""

import re
from collections.abc import Iterator

from ..agents import is_star, product_token
from ..delays import seconds_of
from ..dialect import NAMED
from ..encoding import octets_of
from ..lines import (
    AGENT,
    ALLOW,
    CONTENT_SIGNAL,
    CONTENT_USAGE,
    CRAWL_DELAY,
    DISALLOW,
    REQUEST_RATE,
    SITEMAP,
    Line,
    Source,
)
from ..usage import KNOWN_PURPOSES, near_misses, purpose_name, read_statements
from .findings import Problem, named

ONE_NAME = "Only the first name counts. Give each its own User-agent line."

_FULL_URL = re.compile(
    r"(?:https?://[^/]*|//[\w-]+\.[\w.-]+(?=/)|//www\.[^/]*)(.*)", re.IGNORECASE
)
_SECOND_KEY = re.compile(
    r"(?i:(?:^|\s|\\n|<br ?/?>)(?:user-agent|disallow|allow|crawl-delay|sitemap) ?:)"
    r"|(?:User-[Aa]gent|Disallow|Allow|Crawl-delay|Sitemap):[ /]"
)
_FRAGMENT = re.compile(r"[^#]*[^#\s]#[^#\s]*$")
_TIME_WINDOW = re.compile(r"\s\d\d:?\d\dZ? ?- ?\d\d:?\d\dZ?$")
_MIXED_SCRIPTS = r"(?<=[A-Za-z])[\u0370-\u04ff]|[\u0370-\u04ff](?=[A-Za-z])"
_IN_A_NAME = re.compile(
    rf"[\u2010-\u2015\u2212\uff01-\uff5e]|{_MIXED_SCRIPTS}"
)  # dashes, and full-width ASCII
_IN_A_PATH = re.compile(
    rf"[\u2215\u2217\uff04\uff0a\uff0f]|\uff1f(?=[a-z]+=)|{_MIXED_SCRIPTS}"
)  # of / * $ and ?
_SEVERAL_NAMES = re.compile(
    r"^[^[&]*?[,;|\u3001] ?[\w*]|\s(?:and|or|/)\s|^\*\s+\w|bot ?[ &+/] ?[\w-]{0,40}(?:bot|slurp|spider)$",
    re.IGNORECASE,
)
_WILDCARD_IN_NAME = re.compile(
    r"(?!.*(?:bot|-Google)\*$)[\w-]+\*", re.IGNORECASE
)  # else the name is whole without it
_PURPOSE = re.compile(r"(?<![^\s,;])[\w-]+")
_MAX_PURPOSES = 20  # of one line, that are compared with the known ones
_MEANT_FOR_ALL = frozenset({"all", "any", "everyone", "all robots", "all bots"})
_SLIPS_IN_A_PATH = [
    (
        "garbled-text",
        r"\ufffd|\?\?\?|[\xc3\xd0][\xa0-\xbf]",
        "{} is what is left of letters that were saved wrongly.",
    ),
    (
        "stray-text",
        r"""<(?:br|/\w+) ?/?>|-->|\^M$|&(?:amp|nbsp|quot);(?=.)|\\$|(?<=[\w/$]),{1,9}$|(?<=[/$]);$|^/\.\.?/"""
        r"""|^/(?:www\.[\w-]+\.[a-z]{2,3}/|https?://(?=\w))|^[^"=]*(["\u201d])$""",
        "The {} counts as part of the path, so the rule misses its pages. Remove it.",
    ),
    (
        "several-paths",
        r"[\w/$][,;|] ?(?:/\w|\*\.)|\S /\w|[,;|] \*|^[^ ]*, [a-z][\w.-]*/?$|\t",
        "All of this is one path. Give each path a line.",
    ),
    (
        "space-in-path",
        r"[/$]\s|\s[/$;]|\*\s\.|\w\s\*|^[^ ]* (?:- |\([^)]{0,99}\)$)[^./]*$",
        "The space counts as part of the path. A comment needs a #.",
    ),
    (
        "not-a-pattern",
        r"\\[.?*/\w]|\[\^|^/\^|\[\w-\w[^]]{0,20}]|\[[A-Z][a-z]]|\([\w.-]+\|[\w.|-]+\)|\{\w+,[\w,]+}|\(\.[*+]\)"
        r"|(?<=/)\.(?:\+|\*(?=[^$]))|(?<=\w/)\.\*|(?<=\w)\$[*/$]",
        "{} is no pattern here. A rule knows only * and a final $.",
    ),
]


def value_problems(number: int, kind: str, text: str) -> Iterator[Problem]:
    """Those that make a line useless."""
    if _SECOND_KEY.search(text):
        yield (
            number,
            "run-on-line",
            "This line holds several records, and only its first key counts. Split it.",
        )
    elif kind in (ALLOW, DISALLOW) and text:
        if url := _FULL_URL.match(text):
            yield (
                number,
                "full-url",
                f"A rule takes a path, so this one matches nothing. Write {url[1] or '/'}.",
            )
        elif text[0] not in "/*":
            instead = "" if text[0].isascii() else f" It starts with {named(text[0])}."
            yield (
                number,
                "no-leading-slash",
                f"Every path starts with /, so this rule matches nothing.{instead}",
            )
    elif kind is CRAWL_DELAY and seconds_of(kind, text) is None:
        yield number, "bad-delay", "This line is ignored. Give a number of seconds."
    elif kind is AGENT and _names_nobody(text):
        yield (
            number,
            "no-agent",
            "This names no crawler. Give one name, or a lone * for all.",
        )


def slips(source: Source, line: Line) -> Iterator[Problem]:
    """Those that make a line mean something else."""
    number, kind, value = line
    text = source.text_of(value)
    if kind is AGENT:
        if odd := _IN_A_NAME.search(text.partition(" ")[0]):
            yield (
                number,
                "lookalike-character",
                f"Because of {named(odd[0])}, this is not the name that it looks like.",
            )
        elif "(" not in text and _SEVERAL_NAMES.search(text):
            yield number, "several-agents", ONE_NAME
        elif _WILDCARD_IN_NAME.match(text):
            yield (
                number,
                "no-agent",
                "A name takes no wildcard. Write the crawler's whole name.",
            )
    elif kind in (ALLOW, DISALLOW):
        yield from _slips_in_rule(number, text, source.quote(number))
    elif (
        kind is REQUEST_RATE
        and seconds_of(kind, _TIME_WINDOW.sub("", text).strip()) is None
    ):
        yield number, "bad-delay", "This line is ignored. Give a rate, such as 1/10s."
    elif kind in (CONTENT_SIGNAL, CONTENT_USAGE):
        yield from _slips_in_signal(source, line)
    elif kind is SITEMAP and re.search(r"[\s,]https?://", text):
        yield (
            number,
            "several-paths",
            "All of this is one URL. Give each sitemap a line.",
        )


def _names_nobody(text: str) -> bool:
    return text.lower() in _MEANT_FOR_ALL or not (
        is_star(octets_of(text), NAMED["rfc9309"]) or product_token(text)
    )


def _slips_in_rule(number: int, path: str, line: str) -> Iterator[Problem]:
    if odd := _IN_A_PATH.search(path):
        yield (
            number,
            "lookalike-character",
            f"{named(odd[0])} matches only itself. Write the ASCII character.",
        )
    for code, slip, message in _SLIPS_IN_A_PATH:
        if found := re.search(slip, path):
            yield number, code, message.format(found[found.lastindex or 0])
    if path and _FRAGMENT.match(line):
        yield (
            number,
            "fragment",
            f"A # starts a comment, so the rule is for all of {path}.",
        )


def _slips_in_signal(source: Source, line: Line) -> Iterator[Problem]:
    number, kind, value = line
    stated = {
        purpose for purpose, _ in next(read_statements([line], source.profile)).choices
    }
    written = _PURPOSE.findall(source.text_of(value).lower())
    # A key that we do not know may have values of its own.
    lost = [
        key
        for key in written
        if key in KNOWN_PURPOSES and purpose_name(key) not in stated
    ]
    if lost or not stated:
        form = (
            "search=yes, ai-train=no"
            if kind is CONTENT_SIGNAL
            else "search=y, train-ai=n"
        )
        about = f" about {lost[0]}" if lost else ""
        yield (
            number,
            "bad-signal",
            f"This line states nothing{about}. Write it like this: {form}.",
        )
    for purpose, known in near_misses(sorted(stated)[:_MAX_PURPOSES]):
        yield (
            number,
            "bad-signal",
            f"Crawlers know no purpose {purpose}. Did you mean {known}?",
        )
