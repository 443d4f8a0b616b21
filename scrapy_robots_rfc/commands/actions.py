"""Runs one action of ``scrapy robots``, once its options have been checked."""

import argparse
from contextlib import suppress
from datetime import datetime, timezone

from scrapy.settings import Settings
from scrapy.utils.project import inside_project

from ..settings import purpose_warnings
from . import terminal
from .changes import run_changes
from .check import Check
from .dates import read_date
from .errors import BadInput
from .filter import run_filter
from .history import open_history
from .inputs import codec_named, read_robots_txt
from .lint import run_lint
from .plan import run_plan
from .project import Project, read_project
from .refetch import fetch_again
from .results import TROUBLE, Results, Style
from .sources import Source
from .wiring import warn_if_not_obeyed


def run_action(
    action: str, arguments: list[str], opts: argparse.Namespace, settings: Settings
) -> int:
    """Run the action, and return the exit code."""
    try:
        with terminal.keeping_stdout():
            exit_code = _dispatch(action, arguments, opts, settings)
            terminal.flush()
            return exit_code
    except (BadInput, ImportError, KeyboardInterrupt) as error:
        # If the middleware cannot be imported on this Scrapy, the message says so.
        with suppress(BadInput):
            terminal.flush()
        terminal.complain(str(error) or "stopped")
        return TROUBLE


def _dispatch(
    action: str, arguments: list[str], opts: argparse.Namespace, settings: Settings
) -> int:
    project = read_project(settings, opts)
    if opts.encoding is not None:
        opts.encoding = codec_named(opts.encoding)
    if action == "lint":
        ignore = opts.ignore or []
        return run_lint(arguments, project, opts.encoding, ignore, as_json=opts.json)

    for warning in purpose_warnings(project.config):
        terminal.complain(warning)
    # A given file or an old copy says nothing of what the project's crawl would do.
    asks_sites = action in ("plan", "check") and not (opts.file or opts.at)
    if asks_sites and project.spider is None and inside_project():
        warn_if_not_obeyed(None, project.settings)
    if action == "plan":
        return run_plan(arguments, opts, project)
    if action == "check":
        return _check(arguments, opts, project)
    if action == "filter":
        return run_filter(arguments[0], opts, project)
    return _changes(opts, project)


def _check(arguments: list[str], opts: argparse.Namespace, project: Project) -> int:
    style = Style(
        as_json=opts.json,
        as_csv=opts.csv,
        only=opts.only,
        with_copies=opts.at is not None,
        with_agents=len(project.agents) > 1,
    )
    results = Results(style)
    source = Source(arguments, opts, project.spider, results.note_trouble)
    results.expect(source.total)
    check = Check(source, project, results)
    is_offline = opts.file is not None or opts.at is not None
    if is_offline and project.spider and not source.spider:
        # In any other case there is a crawl, which warns once the spider is built.
        warn_if_not_obeyed(opts.spider, project.settings)

    if opts.file is not None:
        max_bytes = project.config.max_bytes
        body, charset = read_robots_txt(opts.file, max_bytes, opts.encoding)
        return check.against_file(opts.file, body, charset)
    if opts.at is not None:
        when = read_date("--at", opts.at)
        with open_history(project) as history:
            return check.against_archive(history, when, show=opts.show)
    return check.against_sites()


def _changes(opts: argparse.Namespace, project: Project) -> int:
    since = read_date("--since", opts.since)
    if since.first > datetime.now(timezone.utc):
        terminal.complain(f"--since {opts.since} is in the future")
    exit_code = 0
    if opts.fetch:
        with open_history(project) as history:
            origins_by_agent = history.origins_by_agent()
        if not fetch_again(origins_by_agent, project):
            exit_code = TROUBLE
    with open_history(project) as history:
        return max(exit_code, run_changes(history, since, as_json=opts.json))
