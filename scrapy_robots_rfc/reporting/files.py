"""Report files: JSON Lines and CSV grow as the crawl goes, and HTML is written at its end."""

import csv
import json
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TextIO

from scrapy import Spider

from .blocks import Block
from .page import render
from .paths import Writer, filled_in, join
from .summary import Summary
from .text import cell


class Report:
    """Owns one open report file. Each format is a subclass."""

    def __init__(self, path: Path, file: TextIO) -> None:
        self.path = path
        self.file = file
        self.writers: list[Writer] = []  # all the spiders that share the path

    def begin(self, *, resumed: bool) -> None:
        if not resumed:
            self.file.truncate(0)
        elif _ends_mid_line(self.path):
            self.file.write("\n")

    def add(self, block: Block) -> None:
        """Take note of one block."""

    def end(self) -> None:
        self.file.close()


class JsonLinesReport(Report):
    def add(self, block: Block) -> None:
        self.file.write(json.dumps(block._asdict()) + "\n")


class CsvReport(Report):
    """Owns the CSV writer too."""

    def begin(self, *, resumed: bool) -> None:
        super().begin(resumed=resumed)
        self._writer = csv.writer(self.file)
        if not self.path.stat().st_size:
            self._writer.writerow(Block._fields)

    def add(self, block: Block) -> None:
        self._writer.writerow(map(cell, block))


class HtmlReport(Report):
    def begin(self, *, resumed: bool) -> None:
        """The old page stays until there is a new one."""

    def end(self) -> None:
        page = render(Summary.merged([writer.summary for writer in self.writers]))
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
    """No file is emptied before all are known to be writable."""
    reports = []
    with ExitStack() as stack:
        try:
            for path in paths:
                path = filled_in(path, spider)
                file = stack.enter_context(
                    path.open("a", encoding="utf-8", newline="", buffering=1)
                )
                reports.append(FORMATS[path.suffix.lower()](path, file))
            for report in reports:
                path = report.path
                report.writers = join(path, summary, report.file)
                report.begin(resumed=resumed or len(report.writers) > 1)
        except OSError as error:
            raise ValueError(
                f"ROBOTS_RFC_REPORT names {str(path)!r}, which cannot be written ({error.strerror}). "
                "It accepts a writable file in a folder that exists."
            ) from None
        stack.pop_all()
    return reports


def _ends_mid_line(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 1, 0))
        return file.read(1) not in (b"", b"\n")
