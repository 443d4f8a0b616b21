"""The paths of reports: their placeholders, and the spiders that share one.

Several spiders of one process may name the same report, whether they run side by side
or one after another. The report then covers them all, so this module remembers who has
written to each path.
"""

import re
from collections import OrderedDict
from datetime import datetime, timezone
from pathlib import Path
from typing import NamedTuple, TextIO
from weakref import ref

from scrapy import Spider

from .errors import SetupError
from .summary import Summary

_PLACEHOLDER = re.compile(r"%\((\w+)\)s")
# So many paths are remembered, and beyond that only those that are still in use.
_MAX_PATHS = 100


class Writer(NamedTuple):
    """One spider's part in a report."""

    summary: Summary
    # The reference is weak, so that a crawl that never closes its file can be freed.
    file: "ref[TextIO]"

    @property
    def is_running(self) -> bool:
        file = self.file()
        return file is not None and not file.closed


# The path that was joined longest ago is first.
_writers: OrderedDict[Path, list[Writer]] = OrderedDict()


def filled_in(path: Path, spider: Spider | None, started: float) -> Path:
    """Fill in ``%(time)s`` and the spider's attributes, as in the URI of a feed.

    ``started`` is the run's start in Unix seconds. A path with placeholders also has
    its folder created, as a feed has.
    """
    time = datetime.fromtimestamp(started, timezone.utc).isoformat(timespec="seconds")

    def value_of(placeholder: re.Match[str]) -> str:
        name = placeholder[1]
        if name == "time":
            return time.replace(":", "-")
        value = getattr(spider, name, None)
        if value is None:
            raise SetupError(
                f"ROBOTS_RFC_REPORT names {str(path)!r}, but the spider has no "
                f"attribute {name!r}. It accepts %(name)s, %(time)s and the spider's "
                "other attributes."
            )
        return str(value)

    filled = Path(_PLACEHOLDER.sub(value_of, str(path)))
    if filled != path:
        filled.parent.mkdir(parents=True, exist_ok=True)
    return filled


def join(path: Path, summary: Summary, file: TextIO) -> list[Writer]:
    """Add a writer to a path. Return all of the path's writers, with the new one last.

    A spider that has had the path to itself, and now runs again, starts it anew.
    """
    path = path.resolve()
    writers = _writers.pop(path, [])
    if all(_is_earlier_run(writer, summary.spider) for writer in writers):
        writers = []
    writers.append(Writer(summary, ref(file)))
    _writers[path] = writers
    _forget_old_paths()
    return writers


def _is_earlier_run(writer: Writer, spider: str) -> bool:
    return writer.summary.spider == spider and not writer.is_running


def _forget_old_paths() -> None:
    for path in list(_writers)[:-_MAX_PATHS]:
        if not any(writer.is_running for writer in _writers[path]):
            del _writers[path]
