"""Report paths: their placeholders, and the spiders of one process that share one."""

import re
from collections import OrderedDict
from datetime import datetime, timezone
from pathlib import Path
from typing import NamedTuple, TextIO
from weakref import ref

from scrapy import Spider

from .summary import Summary

_PLACEHOLDER = re.compile(r"%\((\w+)\)s")
_MAX_PATHS = 100


class Writer(NamedTuple):
    summary: Summary
    file: "ref[TextIO]"

    @property
    def is_running(self) -> bool:
        return (file := self.file()) is not None and not file.closed


_writers: OrderedDict[Path, list[Writer]] = OrderedDict()


def filled_in(path: Path, spider: Spider | None) -> Path:
    """As in a feed's URI: ``%(time)s``, and any attribute of the spider. Like a feed, it then gets its folder."""
    values = {
        "time": datetime.now(timezone.utc)
        .isoformat(timespec="seconds")
        .replace(":", "-")
    }

    def value_of(found: re.Match[str]) -> str:
        if (value := values.get(found[1], getattr(spider, found[1], None))) is None:
            raise ValueError(
                f"ROBOTS_RFC_REPORT names {str(path)!r}, but the spider has no attribute {found[1]!r}. "
                "It accepts %(name)s, %(time)s and the spider's other attributes."
            )
        return str(value)

    filled = Path(_PLACEHOLDER.sub(value_of, str(path)))
    if filled != path:
        filled.parent.mkdir(parents=True, exist_ok=True)
    return filled


def join(path: Path, summary: Summary, file: TextIO) -> list[Writer]:
    """All who have written to the file, this one last. A spider that had it to itself starts it anew."""
    writers = _writers.pop(path := path.resolve(), [])
    if all(
        writer.summary.spider == summary.spider and not writer.is_running
        for writer in writers
    ):
        writers = []
    writers.append(Writer(summary, ref(file)))
    _writers[path] = writers
    for old in list(_writers)[:-_MAX_PATHS]:
        if not any(writer.is_running for writer in _writers[old]):
            del _writers[old]
    return writers
