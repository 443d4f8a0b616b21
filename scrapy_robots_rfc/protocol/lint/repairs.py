"""Guesses what the author meant by a line that the checks find fault with.

A guess never decides a verdict. It only shows whether a restriction has been lost.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..delays import seconds_of
from ..encoding import octets_of
from ..globs import matches
from ..lines import (
    AGENT,
    CONTENT_SIGNAL,
    CRAWL_DELAY,
    DELAY_KINDS,
    DISALLOW,
    KEYS,
    USAGE_KINDS,
    Line,
    Source,
    kind_of,
    split_line,
)
from ..usage import KNOWN_PURPOSES, near_misses
from .spelling import line_fault, meant_record, visible
from .values import LOOKALIKE_IN_NAME, MEANT_FOR_ALL, value_fault

# The kind and the value of a record.
_Record = tuple[str, str]

_KEY = re.compile(rf"({'|'.join(KEYS)}) ?:", re.IGNORECASE | re.ASCII)
# A value among other records ends at a comment, a tag, an escape or a quote.
_VALUE = re.compile(r'[^#<\\"}]*')
_NAME = re.compile(r"[\w*?-]{1,60}")
# Group 1 is the host without "www.", and group 2 is the path.
_URL = re.compile(
    r"(?:/?https?://|//|/?(?=www\.))(?:www\.)?([\w.-]+)(?::\d+)?(/.*)?", re.IGNORECASE
)
_BETWEEN_PATHS = re.compile(r"[\s,;|]+")
# The start of a path, up to the first thing that may be a mistake.
_SOUND_START = re.compile(r"(?:(?!\?\?|\.[*+])[\w/*.?=&%+~@:-])*", re.ASCII)
_NO_DELAY = re.compile(r"-|no|off|false|[\W0]*$", re.IGNORECASE)
_REFUSAL = re.compile(r"([\w-]+)[\s\"'=:]+(?:no?|false|0|off|disallow|deny)\b")
# This stands for a delay whose length cannot be read. Any real delay makes up for it.
_SOME_DELAY = "0.001"


class Crawler(NamedTuple):
    """For whom, and on which host, a file is read."""

    # The crawler's product tokens, in lower case.
    names: tuple[str, ...]
    host: str


def repaired(
    source: Source,
    number: int,
    line: str,
    kind_above: str | None,
    crawler: Crawler,
    *,
    in_markup: bool,
) -> list[Line] | None:
    """Return the records that a faulty line was meant as, or None for a sound line."""
    if in_markup:
        if line.lstrip().startswith(("#", "<!--")):
            return None
        records = _records_in(source.text_of(line))
    else:
        found = _meant_records(source, number, line, kind_above)
        if found is None:
            return None
        records = found

    lines = []
    for kind, text in records:
        meant_kind, values = _meant_values(source, (number, kind, text), crawler)
        lines += [(number, meant_kind, octets_of(value)) for value in values]
    return lines


def _meant_records(
    source: Source, number: int, line: str, kind_above: str | None
) -> list[_Record] | None:
    key, value = split_line(line, source.profile)
    kind = kind_of(key, source.profile)
    is_faulty = line_fault(source, line, kind, kind_above) is not None
    if kind and not is_faulty:
        is_faulty = value_fault(source, (number, kind, value), strict=False) is not None
    if not is_faulty:
        return None

    text = source.text_of(line)
    in_line = _records_in(text)
    if len(in_line) > 1 or (in_line and text.lstrip().startswith("#")):
        return in_line
    if kind:
        return [(kind, visible(source.text_of(value)))]
    record = meant_record(text, kind_above)
    return [record] if record else []


def _records_in(text: str) -> list[_Record]:
    """Split a line at each key."""
    _, *parts = _KEY.split(text)
    records = []
    for key, rest in zip(parts[::2], parts[1::2], strict=True):
        value = _VALUE.findall(rest)[0]
        records.append((KEYS[key.lower()], visible(value).strip()))
    return records


def _meant_values(
    source: Source, record: Line, crawler: Crawler
) -> tuple[str, list[str]]:
    """Return the kind of a record, and a sound value for each that it was meant as."""
    number, kind, text = record
    if kind in USAGE_KINDS:
        return CONTENT_SIGNAL, _refusals(text)
    if kind in DELAY_KINDS:
        if seconds_of(kind, text) is None and not _NO_DELAY.match(text):
            return CRAWL_DELAY, [_SOME_DELAY]
        return kind, [text]

    fault = value_fault(source, (number, kind, octets_of(text)), strict=False)
    if fault and kind is AGENT:
        # A line that names nobody still starts a group.
        return kind, list(_names(text, crawler.names)) or [""]
    if fault and kind is DISALLOW:
        # Likewise, a rule without a path still ends one.
        return kind, list(_paths(text, crawler.host)) or [""]
    return kind, [text]


def _names(text: str, own_names: tuple[str, ...]) -> Iterator[str]:
    if text.lower() in MEANT_FOR_ALL:
        yield "*"
    for word in _NAME.findall(LOOKALIKE_IN_NAME.sub("?", text).lower()):
        yield word
        if word.strip("*?"):
            yield from (name for name in own_names if matches(word, name))


def _paths(text: str, host: str) -> Iterator[str]:
    """Yield the start of each path on this host that a faulty rule is about."""
    first, *others = _BETWEEN_PATHS.split(text.strip("\"'"))
    words = [first, *(word for word in others if word.startswith(("/", "*")))]
    for word in words:
        path = word
        url = _URL.match(word)
        if url:
            if url[1].lower() != host.removeprefix("www."):
                continue
            path = url[2] or "/"
        path = _SOUND_START.findall(path)[0]
        if path:
            yield "/" + path.removeprefix("/.").removeprefix(".").lstrip("/")


def _refusals(text: str) -> list[str]:
    refused = set(_REFUSAL.findall(text.lower())[: len(KNOWN_PURPOSES)])
    refused.update(known for _, known in list(near_misses(refused)))
    return [f"{purpose}=no" for purpose in sorted(refused)]
