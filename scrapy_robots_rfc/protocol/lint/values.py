"""Values that do not say what their author meant."""

import re
from collections.abc import Iterator

from ..agents import product_token
from ..delays import seconds_of
from ..encoding import BLANK
from ..lines import AGENT, ALLOW, CONTENT_SIGNAL, CONTENT_USAGE, CRAWL_DELAY, DISALLOW, REQUEST_RATE, Line, Source
from ..usage import near_misses, read_statements
from .findings import Problem, named

_FULL_URL = re.compile(r"(?:https?://[^/]*|//www\.[^/]*)(.*)", re.IGNORECASE)
_SECOND_KEY = re.compile(
    r"(?i:(?:^|\s|\\n|<br ?/?>)(?:user-agent|disallow|allow|crawl-delay|sitemap) ?:)"
    r"|[^/](?:User-[Aa]gent|Disallow|Allow|Crawl-delay|Sitemap): "
)
_FRAGMENT = re.compile(r"[^#]*[^#\s]#[^#\s]+$")
_TIME_WINDOW = re.compile(r"\s\d\d:?\d\dZ? ?- ?\d\d:?\d\dZ?$")
# Dashes, and the full-width forms of ASCII.
_LOOKALIKE = r"[\u2010-\u2015\u2212\uff01-\uff5e]"
_IN_A_NAME = re.compile(rf"{_LOOKALIKE}|(?<=[A-Za-z])[\u0370-\u04ff]|[\u0370-\u04ff](?=[A-Za-z])")
_IN_A_PATH = re.compile(r"[\u2215\u2217\uff04\uff0a\uff0f]")  # of "/", "*" and "$"
_SEVERAL_NAMES = re.compile(r"^[^[&]*?[,;|] ?[\w*]|\s(?:and|or|/)\s|bot\s[\w-]+bot$", re.IGNORECASE)
_MEANT_FOR_ALL = frozenset({"all", "any", "everyone", "all robots", "all bots"})
_STRAY_TEXT = r"""<(?:br|/\w+) ?/?>|&(?:amp|nbsp|quot);|\\$|(?<=[\w/$]),$|(?<=[/$]);$|^[^"'=]*(["'\u201d\u2019])$"""
_REGEX = r"\\[.?*/dw]|\[\^|\[\w-\w[^]]{0,20}]|\([\w.-]+\|[\w.|-]+\)|\(\.[*+]\)|(?<=/)\.(?:\+|\*(?=[^$]))|(?<=\w/)\.\*"
_SLIPS_IN_A_PATH = {
    "stray-text": (_STRAY_TEXT, "The {} counts as part of the path, so the rule misses its pages. Remove it."),
    "several-paths": (r"[\w/$][,;|] ?/\w|\S /\w|[,;|] \*", "All of this is one path. Give each path a line."),
    "space-in-path": (r"[/$]\s|\s[/$;]|\*\s\.|\w\s\*", "The space counts as part of the path. A comment needs a #."),
    "not-a-pattern": (rf"{_REGEX}|(?<=\w)\$[*/]", "{} is no pattern here. A rule knows only * and a final $."),
}


def value_problems(number: int, kind: str, text: str) -> Iterator[Problem]:
    """Those that make a line useless."""
    if _SECOND_KEY.search(text):
        yield number, "run-on-line", "This line holds several records, and only its first key counts. Split it."
    elif kind in (ALLOW, DISALLOW) and text:
        if url := _FULL_URL.match(text):
            yield number, "full-url", f"A rule takes a path, so this one matches nothing. Write {url[1] or '/'}."
        elif text[0] not in "/*":
            instead = "" if text[0].isascii() else f" It starts with {named(text[0])}."
            yield number, "no-leading-slash", f"Every path starts with /, so this rule matches nothing.{instead}"
    elif kind is CRAWL_DELAY and seconds_of(kind, text) is None:
        yield number, "bad-delay", "This line is ignored. Give a number of seconds, and nothing else."
    elif kind is AGENT and _names_nobody(text):
        yield number, "no-agent", "This names no crawler. Give one name, or a lone * for all."


def slips(source: Source, line: Line) -> Iterator[Problem]:
    """Those that make a line mean something else."""
    number, kind, value = line
    text = source.text_of(value)
    if kind is AGENT:
        if odd := _IN_A_NAME.search(text.partition(" ")[0]):
            yield number, "lookalike-character", f"Because of {named(odd[0])}, this is not the name that it looks like."
        elif "(" not in text and _SEVERAL_NAMES.search(text):
            yield number, "several-agents", "Only the first name counts. Give each its own User-agent line."
    elif kind in (ALLOW, DISALLOW):
        yield from _slips_in_rule(number, text, source.quote(number))
    elif kind is REQUEST_RATE and seconds_of(kind, _TIME_WINDOW.sub("", text).strip()) is None:
        yield number, "bad-delay", "This line is ignored. Give a rate, such as 1/10s."
    elif kind in (CONTENT_SIGNAL, CONTENT_USAGE):
        yield from _slips_in_signal(source, line)


def _names_nobody(text: str) -> bool:
    is_star = text[:1] == "*" and text[1:2] in BLANK
    return text.lower() in _MEANT_FOR_ALL or not (is_star or product_token(text))


def _slips_in_rule(number: int, path: str, line: str) -> Iterator[Problem]:
    if odd := _IN_A_PATH.search(path):
        yield number, "lookalike-character", f"{named(odd[0])} matches only itself. Write the ASCII character."
    for code, (slip, message) in _SLIPS_IN_A_PATH.items():
        if found := re.search(slip, path):
            yield number, code, message.format(found[found.lastindex or 0])
    if path and _FRAGMENT.match(line):
        yield number, "fragment", f"A # starts a comment, so the rule is for all of {path}."


def _slips_in_signal(source: Source, line: Line) -> Iterator[Problem]:
    number, kind, value = line
    stated = {purpose for purpose, _ in next(read_statements([line], source.profile)).choices}
    pairs = value.partition(" ")[2] if value.startswith(("/", "*")) else value
    written = {pair.partition("=")[0].strip().lower() for pair in pairs.split(",") if pair.strip()}
    if not stated or len(stated) < (len(written) if kind is CONTENT_USAGE else max(len(written), pairs.count("="))):
        form = "search=yes, ai-train=no" if kind is CONTENT_SIGNAL else "search=y, train-ai=n"
        yield number, "bad-signal", f"Some or all of this line states nothing. Write it like this: {form}."
    for purpose, known in near_misses(stated):
        yield number, "bad-signal", f"Crawlers know no purpose {purpose}. Did you mean {known}?"
