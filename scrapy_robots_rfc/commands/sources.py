"""Where ``check`` and ``plan`` get their URLs: arguments, files, or a spider."""

import argparse
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from itertools import chain, count
from pathlib import Path
from stat import S_IFIFO, S_IFMT, S_IFREG

from scrapy import Spider

from ..protocol.origins import Origin
from ..reporting.text import loggable, without_credentials
from . import terminal
from .batches import in_batches
from .errors import BadInput
from .inputs import input_lines
from .judging import GivenUrl
from .lists import NAME_A_COLUMN, Entry, from_argument, listed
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

    With --file, an argument that starts with a slash is a path on a site, unless it
    names a list on this machine. ``on_bad_entry`` gets a message for each entry that is
    no valid URL.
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
        self._has_hinted = False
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
                self._hint_at_file(argument)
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
            if entry.may_be_row and not self._has_hinted:
                self._hint_at_table(entry)
            given = without_credentials(entry.text)
            yield GivenUrl(next(self._positions), given, url, origin, entry.request)

    def _is_list(self, argument: str) -> bool:
        if argument == "-":
            return True
        if "://" in argument or not argument:
            return False
        kind = _kind_of_file(argument)
        if not (self._bare_paths and argument.startswith("/")):
            return kind is not None
        # A path such as /home or /etc/passwd may be both on the site and here.
        if kind == S_IFREG:
            return self._column is not None or argument.lower().endswith(_LIST_SUFFIXES)
        return kind == S_IFIFO

    def _hint_at_file(self, argument: str) -> None:
        if argument.startswith("/") and _kind_of_file(argument) == S_IFREG:
            terminal.complain(
                f"{argument} is checked as a path on the site. "
                f"To check the URLs in that file, write: - < {argument}"
            )

    def _hint_at_table(self, entry: Entry) -> None:
        self._has_hinted = True
        advice = NAME_A_COLUMN
        if self._column is not None:
            advice = "give the table a header with all its columns, and --column a name"
        hint = f"{loggable(entry.text)} is checked as one URL"
        terminal.complain(
            _placed(entry, f"{hint}. If it is a row of a table, {advice}")
        )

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
        is_like_file = "://" not in entry.text and entry.text.endswith(_LIST_SUFFIXES)
        if is_like_file and not entry.line_number:
            message += ", and there is no such file"
        self._on_bad_entry(_placed(entry, message))


def _placed(entry: Entry, message: str) -> str:
    """Put the entry's file and line before the message."""
    if entry.line_number:
        message = f"line {entry.line_number}: {message}"
    if entry.file:
        message = f"{entry.file}: {message}"
    return message


def _kind_of_file(name: str) -> int | None:
    """Return one of the file types of the stat module, or None if there is no file."""
    try:
        return S_IFMT(Path(name).stat().st_mode)
    except (OSError, ValueError):
        return None
