"""The report files.

JSON Lines and CSV grow as the crawl goes. HTML is written when the crawl ends.
"""

import csv
import json
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TextIO

from scrapy import Spider

from .blocks import Block
from .errors import SetupError
from .page import render
from .paths import Writer, filled_in, join
from .summary import Summary
from .text import cell

# With this, a crawl that is killed has still written every finished line.
_LINE_BUFFERED = 1


class Report:
    """Owns one open report file. Each format is a subclass."""

    # What the HTML report calls the format.
    name = ""

    def __init__(self, path: Path, file: TextIO) -> None:
        self.path = path
        self.file = file
        # All the spiders of this process that share the path.
        self.writers: list[Writer] = []
        self.was_empty = not path.stat().st_size

    def begin(self, *, resumed: bool) -> None:
        """Empty the file, unless this run goes on with what is there."""
        if not resumed:
            self.file.truncate(0)
        elif _ends_mid_line(self.path):
            self.file.write("\n")

    def add(self, block: Block) -> None:
        """Take note of one block."""

    def end(self) -> None:
        self.file.close()


class JsonLinesReport(Report):
    """Has a JSON object for each block."""

    name = "JSON Lines"

    def add(self, block: Block) -> None:
        self.file.write(json.dumps(block._asdict()) + "\n")


class CsvReport(Report):
    """Has a header, and a row for each block."""

    name = "CSV"

    def begin(self, *, resumed: bool) -> None:
        super().begin(resumed=resumed)
        self._writer = csv.writer(self.file)
        if not self.path.stat().st_size:
            self._writer.writerow(Block._fields)

    def add(self, block: Block) -> None:
        self._writer.writerow(map(cell, block))


class HtmlReport(Report):
    """Shows the summaries of all the spiders that share the path."""

    # The run's other reports. A resumed job's page says which lack its earlier runs.
    beside: Sequence[Report] = ()

    def begin(self, *, resumed: bool) -> None:
        """Leave the old page in place until there is a new one."""

    def end(self) -> None:
        summaries = [writer.summary for writer in self.writers]
        new_formats = {report.name for report in self.beside if report.was_empty}
        page = render(Summary.merged(summaries), sorted(new_formats))
        with self.file:
            self.file.truncate(0)
            self.file.write(page)


FORMATS: dict[str, type[Report]] = {
    ".jsonl": JsonLinesReport,
    ".csv": CsvReport,
    ".html": HtmlReport,
}


def open_reports(
    paths: Sequence[Path], spider: Spider | None, summary: Summary, *, resumed: bool
) -> list[Report]:
    """Open every file before emptying any, so that one bad path destroys no report."""
    reports = []
    with ExitStack() as close_on_error:
        # ``path`` is always the file at hand, so that the error can name it.
        try:
            for path in paths:
                path = filled_in(path, spider, summary.runs.current.started)
                file = path.open("a", _LINE_BUFFERED, encoding="utf-8", newline="")
                close_on_error.enter_context(file)
                report_class = FORMATS[path.suffix.lower()]
                reports.append(report_class(path, file))
            for report in reports:
                path = report.path
                report.writers = join(path, summary, report.file)
                is_shared = len(report.writers) > 1
                report.begin(resumed=resumed or is_shared)
        except OSError as error:
            raise SetupError(
                f"ROBOTS_RFC_REPORT names {str(path)!r}, which cannot be written "
                f"({error.strerror}). It accepts a writable file in a folder that "
                "exists."
            ) from None
        close_on_error.pop_all()
    others = [report for report in reports if not isinstance(report, HtmlReport)]
    for report in reports:
        if isinstance(report, HtmlReport):
            report.beside = others
    return reports


def _ends_mid_line(path: Path) -> bool:
    """A run that was killed may have left half a line."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 1, 0))
        return file.read(1) not in (b"", b"\n")
