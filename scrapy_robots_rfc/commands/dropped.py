"""The file of ``filter --dropped``: each row that was left out, and why."""

import csv
import gzip
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from ..reporting.text import cell
from .errors import BadInput

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
# The archive and the store begin with these bytes.
_SQLITE = b"SQLite format 3"


class Dropped(NamedTuple):
    """The fields of the file."""

    # This is the line of the feed on which the row starts.
    feed_line: int
    url: str
    reason: str
    line_number: int
    line_text: str
    explanation: str
    # This is the row's own text, without its last line end and its URL's secrets.
    row: str


@contextmanager
def open_dropped(name: str) -> Iterator[Callable[[Dropped], None]]:
    """Yield a function that adds a row. A failure to write raises BadInput."""
    path = Path(name)
    _refuse_bad_name(path)
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    suffix = Path(name.lower().removesuffix(".gz")).suffix
    with _as_bad_input(name):
        file = opener(path, "wt", encoding="utf-8", errors="replace", newline="")
    try:
        with _as_bad_input(name):
            write = _writer(file, _SEPARATORS.get(suffix))

        def add(dropped: Dropped) -> None:
            with _as_bad_input(name):
                write(dropped)

        yield add
    finally:
        with _as_bad_input(name):
            file.close()


def _refuse_bad_name(path: Path) -> None:
    if path.name == "-":
        raise BadInput("--dropped needs a file, since the kept rows are printed")
    if not path.is_file():
        return
    with _as_bad_input(str(path)), path.open("rb") as file:
        if file.read(len(_SQLITE)) == _SQLITE:
            raise BadInput(f"--dropped would replace the database {path}")


def _writer(file: IO[str], separator: str | None) -> Callable[[Dropped], object]:
    if separator is None:
        return lambda dropped: file.write(json.dumps(dropped._asdict()) + "\n")
    table = csv.writer(file, delimiter=separator)
    table.writerow(Dropped._fields)
    return lambda dropped: table.writerow(map(cell, dropped))


@contextmanager
def _as_bad_input(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(f"cannot write {name}: {error.strerror}") from None
