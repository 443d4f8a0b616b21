"""``scrapy robots lint``: the lines that do not do what their author meant."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from functools import partial
from typing import NamedTuple

from scrapy import Request, Spider

from ..crawl.tasks import as_completed
from ..crawl.waiters import Scope
from ..protocol.access import Answer, FailedFetch, is_success
from ..protocol.dialect import LEAST_BYTES
from ..protocol.lint import CODES, Finding, lint, misplaced_file
from ..protocol.origins import Origin
from ..reporting.text import counted, excerpt, without_credentials, without_secrets
from ..robotstxt.site import answered
from ..settings import Config
from ..spiders import cache_of
from . import session, terminal
from .errors import BadInput
from .inputs import charset_for, read_robots_txt
from .project import Project
from .results import TROUBLE
from .urls import web_origin

_FOUND = 1
# Such a line has a URL. The others have patterns, in which "?sid=*" is no secret.
_HAS_URL = re.compile(r"://|site.?map", re.IGNORECASE)


class _File(NamedTuple):
    """A file to lint, on disk or on a site."""

    name: str
    origin: Origin | None
    # The URLs by which the user gave a robots.txt below the root of this site.
    misplaced: dict[str, Finding]


def run_lint(
    arguments: list[str],
    project: Project,
    encoding: str | None,
    ignore: list[str],
    *,
    as_json: bool,
) -> int:
    """Lint files and sites' robots.txt, and return the worst of their exit codes."""
    output = _Output(_codes_in(ignore), as_json=as_json, is_one=len(arguments) == 1)
    files = _files_named(arguments, output)
    answers = _Answers([file.origin for file in files if file.origin], project)

    # A site's owner needs to know where other crawlers stop reading. So the limit is
    # the least that RFC 9309 allows, unless the project has set one.
    limit = LEAST_BYTES
    if "ROBOTS_RFC_MAX_BYTES" in project.settings:
        limit = project.config.max_bytes

    for file in files:
        count = 0
        for url, finding in file.misplaced.items():
            count += output.show(url, [finding])
        try:
            findings = _lint_file(file, answers, limit, encoding)
        except BadInput as error:
            output.note_trouble(str(error))
            continue
        count += output.show(file.name, findings)
        output.sum_up(file.name, count)
    return output.exit_code


def _codes_in(options: list[str]) -> set[str]:
    """Return the codes that --ignore gives, or raise BadInput for an unknown one."""
    codes = " ".join(options).replace(",", " ").lower().split()
    for code in codes:
        if code in CODES:
            continue
        advice = f"The codes are: {', '.join(sorted(CODES))}"
        close = get_close_matches(code, CODES, n=1)
        if close:
            advice = f"Did you mean {close[0]}?"
        raise BadInput(f"--ignore: there is no code {code!r}. {advice}")
    return set(codes)


def _files_named(arguments: list[str], output: "_Output") -> list[_File]:
    """Return each file once, in the order given. A site's URLs all name one file."""
    files: dict[str, _File] = {}
    for argument in arguments:
        if "://" not in argument:
            files[argument] = _File(argument, None, {})
            continue
        try:
            origin = web_origin(argument)
            misplaced = misplaced_file(argument, origin)
        except ValueError as error:
            url = without_credentials(argument)
            output.note_trouble(f"cannot fetch {url}: {error}")
            continue
        name = origin.robots_url
        file = files.setdefault(name, _File(name, origin, {}))
        if misplaced:
            file.misplaced.update([misplaced])
    return list(files.values())


def _lint_file(
    file: _File, answers: "_Answers", limit: int, encoding: str | None
) -> list[Finding]:
    """Raise BadInput if the file cannot be had."""
    if file.origin is None:
        body, charset = read_robots_txt(file.name, limit, encoding)
        return lint(body, limit, charset)

    answer = answers.of(file.origin)
    if not is_success(answer.status):
        # The finding is about any crawler, so the project's settings are left out.
        site = answered(file.origin, answer, 0, Config())
        message = f"robots.txt {site.fetch}, so all is allowed."
        return [Finding(0, "no-file", message, "")]
    charset = charset_for(file.name, answer.body, encoding, answer.charset)
    return lint(answer.body, limit, charset, file.origin)


class _Answers:
    """Fetches each site's robots.txt once, past every cache, and owns the results.

    All of them are fetched in one crawl, since a process can run only one.
    """

    def __init__(self, origins: list[Origin], project: Project) -> None:
        self._origins = origins
        self._timeout = project.config.timeout
        self._results: dict[Origin, Answer | FailedFetch] = {}
        # This is why a site has no result.
        self._cause = "stopped"
        if not origins:
            return
        try:
            session.run(project.settings, session.Session(self._fetch_all))
        except BadInput as error:
            self._cause = str(error)

    def of(self, origin: Origin) -> Answer:
        """Return the site's answer, or raise BadInput."""
        result = self._results.get(origin)
        if result is None:
            raise BadInput(f"cannot fetch {origin.robots_url}: {self._cause}")
        if isinstance(result, FailedFetch):
            raise BadInput(f"{origin.robots_url} is unreachable ({result.cause})")
        return result

    async def _fetch_all(self, spider: Spider) -> None:
        context = cache_of(spider).context
        fetch = partial(self._fetch, spider)
        async for _ in as_completed(self._origins, fetch, context.sites_at_once):
            if context.scrapy.closing:
                return

    async def _fetch(self, spider: Spider, origin: Origin) -> None:
        from ..robotstxt.routes import Stage

        cache = cache_of(spider)
        request = Request(origin.name)
        routes = cache.route_finder.routes_of(origin, request, Stage.NEW, direct=False)
        fetched = await cache.fetcher.fetch(
            origin, next(routes), Scope(), self._timeout, _never, cached=False
        )
        self._results[origin] = fetched.result


def _never(*args: object) -> bool:
    """Answer the fetcher's question whether the download must end early."""
    return False


def _masked(finding: Finding) -> Finding:
    if not _HAS_URL.search(finding.line_text):
        return finding
    return finding._replace(
        message=without_secrets(finding.message),
        line_text=without_secrets(finding.line_text),
    )


class _Output:
    """Prints the findings that are not ignored, and owns the exit code."""

    def __init__(
        self, ignored: Collection[str], *, as_json: bool, is_one: bool
    ) -> None:
        self._ignored = ignored
        self._as_json = as_json
        self._is_one = is_one
        self.exit_code = 0

    def show(self, name: str, findings: list[Finding]) -> int:
        """Return the number of findings that were shown."""
        shown = [finding for finding in findings if finding.code not in self._ignored]
        for finding in shown:
            self._show_finding(name, _masked(finding))
        if shown:
            self.exit_code = max(self.exit_code, _FOUND)
        return len(shown)

    def sum_up(self, name: str, count: int) -> None:
        if self._as_json:
            return
        if count:
            terminal.show(f"{name}: {counted(count, 'finding')}")
        else:
            terminal.show(f"{name}: clean")

    def note_trouble(self, message: str) -> None:
        # In a log that has both streams, the message then stands in its file's place.
        terminal.flush()
        terminal.complain(message)
        self.exit_code = TROUBLE

    def _show_finding(self, name: str, finding: Finding) -> None:
        if not self._as_json:
            place = f"{name}:{finding.line_number}"
            terminal.show(f"{place}: {finding.code}: {finding.message}")
            if finding.line_text:
                terminal.show(f"    {excerpt(finding.line_text)}")
        elif self._is_one:
            terminal.show_json(finding._asdict())
        else:
            terminal.show_json({"file": name, **finding._asdict()})
