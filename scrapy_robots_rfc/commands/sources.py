"""Where ``check`` and ``plan`` get their URLs: arguments, files, or a spider."""

import argparse
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from itertools import chain, count
from pathlib import Path

from scrapy import Spider

from ..protocol.origins import Origin
from ..reporting.text import loggable, without_credentials
from .batches import in_batches
from .errors import BadInput
from .inputs import input_lines
from .judging import GivenUrl
from .lists import Entry, from_argument, listed
from .project import NamedSpider
from .session import Session
from .start_urls import start_entries
from .tables import in_column
from .urls import as_sent

# With --file, a bare path can be checked. It has this origin.
_NO_ORIGIN = Origin("", "")
# An argument with one of these endings is probably meant to be a file of URLs.
_LIST_SUFFIXES = (".txt", ".csv", ".tsv")
_COLUMN_NEEDS_A_TABLE = (
    "--column is for a table in a file or on standard input: --column URL table.csv"
)


class Source:
    """Owns the reading of one run's URLs, and their positions.

    With --file, an argument that starts with a slash is a path on a site, and
    not a file. ``on_bad_entry`` gets a message for each entry that is no valid URL.
    """

    def __init__(
        self,
        arguments: list[str],
        opts: argparse.Namespace,
        spider: NamedSpider | None,
        on_bad_entry: Callable[[str], None],
    ) -> None:
        self._arguments = arguments
        self._column: str | None = opts.column
        self._encoding: str | None = opts.encoding
        self._bare_paths = opts.file is not None
        self._on_bad_entry = on_bad_entry
        self._positions = count()
        self._entries: Iterator[Entry] = iter(())
        self._named_spider = spider
        # A spider gives the URLs only if the user gives none.
        self.spider = None if arguments else spider

        has_lists = any(map(self._is_list, arguments))
        if self._column is not None and not (has_lists and self._column.strip()):
            raise BadInput(_COLUMN_NEEDS_A_TABLE)
        # The number of URLs, if that is known in advance.
        self.total = None
        if arguments and not has_lists:
            self.total = len(arguments)

    def in_session(self, work: Callable[[Spider], Awaitable[None]]) -> Session:
        """Return a session in which ``batches`` can be called."""
        return Session(
            work, self._named_spider, takes_start_urls=self.spider is not None
        )

    def open(self) -> bool:
        """Begin to read for a crawl, and return False if there is nothing to read.

        The first entry is read here, so that bad input shows before the crawl starts.
        """
        entries = self.entries()
        first = next(entries, None)
        if first is not None:
            self._entries = chain([first], entries)
        return first is not None or self.spider is not None

    async def batches(
        self, spider: Spider, is_stopping: Callable[[], bool]
    ) -> AsyncIterator[list[GivenUrl]]:
        """Yield the valid URLs inside the command's crawl. Call ``open`` first."""
        if self.spider:
            batches = start_entries(self.spider.spider_class, spider, is_stopping)
        else:
            batches = in_batches(self._entries, is_stopping)
        async for entries in batches:
            yield list(self.items(entries))

    def entries(
        self, before_waiting: Callable[[], None] | None = None
    ) -> Iterator[Entry]:
        """``before_waiting`` is called before each read that may have to wait."""
        for argument in self._arguments:
            if not self._is_list(argument):
                yield from_argument(argument)
                continue
            try:
                yield from self._entries_in(argument, before_waiting)
            except BadInput as error:
                if argument == "-":
                    raise
                raise BadInput(f"{argument}: {error}") from None

    def items(self, entries: Iterable[Entry]) -> Iterator[GivenUrl]:
        """Yield the entries that are valid URLs, and report the others."""
        for entry in entries:
            if entry.problem:
                self._report(entry, entry.problem)
                continue
            if self._bare_paths and entry.text.startswith("/"):
                url = entry.text
                origin = _NO_ORIGIN
            else:
                try:
                    url, origin = as_sent(entry.text)
                except ValueError as error:
                    self._report(entry, str(error))
                    continue
            given = without_credentials(entry.text)
            yield GivenUrl(next(self._positions), given, url, origin, entry.request)

    def _is_list(self, argument: str) -> bool:
        if argument == "-":
            return True
        if "://" in argument or not argument:
            return False
        if self._bare_paths and argument.startswith("/"):
            return False
        try:
            return Path(argument).exists()
        except OSError:
            return False

    def _entries_in(
        self, name: str, before_waiting: Callable[[], None] | None
    ) -> Iterator[Entry]:
        lines = input_lines(name, self._encoding, before_waiting)
        if self._column is None:
            entries = listed(lines)
        else:
            entries = in_column(lines, from_argument(self._column).text)
        if name == "-":
            return entries
        return (entry._replace(file=name) for entry in entries)

    def _report(self, entry: Entry, problem: str) -> None:
        message = f"cannot check {loggable(entry.text)}: {problem}"
        if entry.line_number:
            message = f"line {entry.line_number}: {message}"
        elif "://" not in entry.text and entry.text.endswith(_LIST_SUFFIXES):
            message += ", and there is no such file"
        if entry.file:
            message = f"{entry.file}: {message}"
        self._on_bad_entry(message)
