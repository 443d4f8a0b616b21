"""Tells a feed's format, and finds the rows of one in JSON Lines."""

import json
from collections.abc import Iterator
from itertools import chain, dropwhile

from ..reporting.text import loggable
from .errors import BadInput
from .feed_file import FeedFile, FeedRow, Line
from .feed_tables import table_rows

_JSON_LINES_SUFFIXES = (".jsonl", ".jl", ".jsonlines", ".ndjson")
# A message shows at most so many of a row's keys.
_MAX_KEYS = 20


def rows_of(feed: FeedFile, column: str) -> Iterator[FeedRow]:
    """Tell the feed's format now, or raise BadInput. The rows are read later."""
    lines = dropwhile(_is_blank, feed.lines())
    first = next(lines, None)
    if first is None:
        return iter(())
    lines_again = chain([first], lines)

    start = first.text.lstrip()
    if start.startswith(("<", "[")):
        what = "XML" if start.startswith("<") else "one JSON list"
        raise BadInput(
            f"{feed.name} is {what}, whose rows cannot be copied one by one. "
            "Export it as JSON Lines, as with -O items.jsonl"
        )
    name = feed.name.lower().removesuffix(".gz")
    if start.startswith("{") or name.endswith(_JSON_LINES_SUFFIXES):
        return (_json_row(line, column) for line in lines_again if not _is_blank(line))

    return table_rows(lines_again, column, feed.name)


def _is_blank(line: Line) -> bool:
    return not line.text or line.text.isspace()


def _json_row(line: Line, key: str) -> FeedRow:
    row = FeedRow(line.number, line.place)
    if line.problem:
        return row._replace(problem=f"it {line.problem}")
    try:
        item = json.loads(line.text, strict=False)
    except (ValueError, RecursionError) as error:
        problem = f"it is not JSON ({getattr(error, 'msg', error)})"
        return row._replace(problem=problem)
    if not isinstance(item, dict):
        return row._replace(problem="it is not a JSON object")
    if key not in item:
        keys = loggable(", ".join(list(item)[:_MAX_KEYS])) or "none"
        problem = f"it has no key {key!r}. Give --column one of its keys: {keys}"
        return row._replace(problem=problem)

    value = item[key]
    # An item loader puts every value into a list.
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if not isinstance(value, str):
        return row._replace(problem=f"its {key!r} is not one URL")
    return row.with_url(value)
