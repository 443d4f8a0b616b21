"""Runs one action of ``scrapy robots``, once its options have been checked."""

import argparse

from scrapy.settings import Settings

from ..settings import purpose_warnings
from . import terminal
from .changes import run_changes
from .check import Check
from .dates import read_date
from .filter import run_filter
from .history import open_history
from .inputs import BadInput, codec_named, read_robots_txt
from .lint import run_lint
from .plan import run_plan
from .project import Project, read_project
from .refetch import fetch_again
from .results import TROUBLE, Results, Style
from .sources import Source


def run_action(
    action: str, arguments: list[str], opts: argparse.Namespace, settings: Settings
) -> int:
    """Run the action, and return the exit code."""
    try:
        with terminal.keeping_stdout():
            return _dispatch(action, arguments, opts, settings)
    except (BadInput, KeyboardInterrupt) as error:
        terminal.flush()
        terminal.complain(str(error) or "stopped")
        return TROUBLE
    finally:
        terminal.flush()


def _dispatch(
    action: str, arguments: list[str], opts: argparse.Namespace, settings: Settings
) -> int:
    project = read_project(settings, opts)
    if opts.encoding is not None:
        opts.encoding = codec_named(opts.encoding)
    if action == "lint":
        config = project.config
        source = arguments[0]
        return run_lint(source, settings, config, opts.encoding, as_json=opts.json)

    for warning in purpose_warnings(project.config):
        terminal.complain(warning)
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
    exit_code = 0
    if opts.fetch:
        with open_history(project) as history:
            origins_by_agent = history.origins_by_agent()
        if not fetch_again(origins_by_agent, project):
            exit_code = TROUBLE
    with open_history(project) as history:
        return max(exit_code, run_changes(history, since, as_json=opts.json))
