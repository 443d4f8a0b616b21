"""``scrapy robots filter``: the rows of a feed that the sites still allow.

``feed_rows.py`` reads the feed, and ``dropped.py`` writes the rows that are left out.
"""

import argparse
import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack

from scrapy import Spider

from ..protocol.agents import product_token
from ..protocol.origins import Origin
from ..protocol.verdict import Reason
from ..reporting.text import counted, loggable, without_credentials, without_secrets
from ..robotstxt.site import Kind, Site
from . import session, terminal
from .batches import in_batches
from .dropped import Dropped, open_dropped
from .errors import BadInput
from .feed_file import FeedFile, FeedRow, open_feed, refuse_to_overwrite
from .feed_rows import rows_of
from .judging import GivenUrl, Result, SiteAsker
from .lists import from_argument
from .project import Project
from .results import TROUBLE
from .urls import as_sent

# This stands in the place of a verdict's reason, for a row without a usable URL.
NO_URL = "no_url"

# Each kind of message is printed so many times. The closing lines count all cases.
_MAX_MESSAGES = 10
# A copy from the store would not be today's.
_SETTINGS = {"ROBOTS_RFC_STORE": None}


def run_filter(name: str, opts: argparse.Namespace, project: Project) -> int:
    """Write the rows that are allowed, and return the exit code."""
    refuse_to_overwrite(name, opts.dropped)
    column = from_argument(opts.column or "url").text
    with ExitStack() as stack:
        feed = stack.enter_context(open_feed(name, opts.encoding))
        rows = rows_of(feed, column)
        on_dropped = None
        if opts.dropped is not None:
            on_dropped = stack.enter_context(open_dropped(opts.dropped))
        run = _Filter(feed, rows, project, on_dropped)
        run.to_its_end()
    # By now, the file of the dropped rows is known to be whole.
    return run.sum_up()


class _Filter:
    """Owns the output of one run, and what it has counted."""

    def __init__(
        self,
        feed: FeedFile,
        rows: Iterator[FeedRow],
        project: Project,
        on_dropped: Callable[[Dropped], None] | None,
    ) -> None:
        self._feed = feed
        self._rows = rows
        self._project = project
        self._on_dropped = on_dropped
        self._progress = terminal.Progress(things="rows", least=0)
        self._kept = 0
        self._dropped: Counter[str] = Counter()
        self._messages: Counter[str] = Counter()
        self._reported_sites: set[Origin] = set()
        self._agent = ""
        self._purposes = project.config.purposes
        self._is_complete = False

    def to_its_end(self) -> None:
        if not terminal.is_on_screen():
            terminal.copy_out(self._feed.byte_order_mark)
        self._progress.draw(0)
        filtering = session.Session(self._work, self._project.spider, _SETTINGS)
        try:
            session.run(self._project.settings, filtering)
            if not self._is_complete:
                raise BadInput("stopped")
        except BadInput as error:
            done = counted(self._kept + self._dropped.total(), "row")
            raise BadInput(f"{error}. The output covers only {done}") from None
        finally:
            self._progress.clear()

    def sum_up(self) -> int:
        """Print the counts, and return the exit code."""
        for line in self._closing_lines():
            terminal.complain(line)
        is_in_doubt = self._dropped[NO_URL] or self._dropped[Reason.unreachable]
        return TROUBLE if is_in_doubt else 0

    async def _work(self, spider: Spider) -> None:
        asker = SiteAsker(spider, self._project.agents)
        self._purposes = asker.context.config.purposes
        async for rows in in_batches(self._rows, asker.is_stopping):
            await self._filter(rows, asker)
            terminal.copy_out(b"", flush=True)
        self._is_complete = not asker.is_stopping()

    async def _filter(self, rows: list[FeedRow], asker: SiteAsker) -> None:
        """Ask all the sites of a batch, and then write its rows in their order."""
        done = self._kept + self._dropped.total()
        results: dict[int, Result] = {}

        def note(item: GivenUrl, found: list[Result], site: Site) -> None:
            results[item.position] = found[0]
            self._progress.draw(done + len(results))

        self._progress.draw(done)
        await asker.judge(_items_of(rows), note)
        for position, row in enumerate(rows):
            if row.is_header:
                self._copy(row)
            elif row.problem:
                self._drop_without_url(row)
            else:
                self._keep_or_drop(row, results.pop(position))

    def _keep_or_drop(self, row: FeedRow, result: Result) -> None:
        verdict = result.verdict
        self._agent = self._agent or result.agent
        if result.kind is Kind.REFUSED:
            self._report_site(result, "so it is taken to have no rules")
        # Not even ROBOTS_RFC_UNREACHABLE = "allow" shows that a row is still allowed.
        if verdict.reason is Reason.unreachable:
            self._report_site(result, "so its site's rows are dropped")
        elif verdict.allowed:
            self._kept += 1
            self._copy(row)
            return
        reason = verdict.reason.value
        self._drop(
            row, reason, result.explanation, verdict.line_number, verdict.line_text
        )

    def _drop_without_url(self, row: FeedRow) -> None:
        self._say(NO_URL, f"line {row.line_number} is dropped: {row.problem}")
        self._drop(row, NO_URL, row.problem)

    def _drop(
        self, row: FeedRow, reason: str, why: str, number: int = 0, text: str = ""
    ) -> None:
        self._dropped[reason] += 1
        if self._on_dropped:
            url = without_secrets(row.url)
            content = _with_url(self._feed.text_at(row.place), row.url, url)
            self._on_dropped(
                Dropped(row.line_number, url, reason, number, text, why, content)
            )

    def _report_site(self, result: Result, outcome: str) -> None:
        if result.origin not in self._reported_sites:
            self._reported_sites.add(result.origin)
            message = f"{result.origin.robots_url} {result.fetch}, {outcome}"
            self._say(result.kind.value, message)

    def _say(self, topic: str, message: str) -> None:
        self._messages[topic] += 1
        if self._messages[topic] > _MAX_MESSAGES:
            return
        if self._messages[topic] == _MAX_MESSAGES:
            message += ". Further such cases are only counted"
        terminal.complain(message)

    def _copy(self, row: FeedRow) -> None:
        if not terminal.is_on_screen():
            terminal.copy_out(self._feed.read(row.place))
            return
        # A row has a site's text, which must not drive the terminal.
        self._progress.make_room()
        terminal.show(self._feed.text_at(row.place))

    def _closing_lines(self) -> Iterator[str]:
        unreachable = self._dropped[Reason.unreachable]
        without_url = self._dropped[NO_URL]
        blocked = self._dropped.total() - unreachable - without_url
        rows = counted(self._kept + self._dropped.total(), "row")
        yield (
            f"kept {self._kept:,} of {rows}. Dropped: {blocked:,} blocked, "
            f"{unreachable:,} of unreachable sites, "
            f"{without_url:,} without a usable URL"
        )
        refusing = self._messages[Kind.REFUSED.value]
        if refusing >= _MAX_MESSAGES:
            yield f"{counted(refusing, 'site')} refused to show their robots.txt"

        name = product_token(self._agent or self._project.own_agent)
        purposes = "no purpose (see ROBOTS_RFC_PURPOSES)"
        if self._purposes:
            purposes = ", ".join(sorted(self._purposes))
        yield f"checked as {name or 'a crawler without a name'}, for {purposes}"
        yield "no page was fetched, so a page's own tags and headers were not seen"


def _with_url(content: str, old: str, new: str) -> str:
    """Put a URL without its secrets into a row, in which JSON may have escaped it."""
    if old != new:
        content = content.replace(old, new)
        content = content.replace(json.dumps(old), json.dumps(new))
    return without_credentials(content)


def _items_of(rows: list[FeedRow]) -> list[GivenUrl]:
    """Return an item for each row with a valid URL. Any other row gets its problem."""
    items = []
    for position, row in enumerate(rows):
        if row.is_header or row.problem:
            continue
        try:
            url, origin = as_sent(row.url)
        except ValueError as error:
            problem = f"cannot check {loggable(row.url)}: {error}"
            rows[position] = row._replace(problem=problem)
        else:
            items.append(GivenUrl(position, row.url, url, origin))
    return items
