"""Runs one action of ``scrapy robots``, once its options have been checked."""

import argparse
from collections.abc import Iterator

from scrapy.settings import Settings

from ..protocol.usage import near_misses
from ..settings import NEAR_MISS, Config, read_config
from . import terminal
from .changes import run_changes
from .check import Check
from .dates import read_date
from .history import open_history
from .inputs import BadInput, codec_named, input_lines, read_robots_txt
from .lint import run_lint
from .lists import Entry, from_argument, listed
from .results import TROUBLE, Results, Style
from .tables import in_column


def run_action(
    action: str, arguments: list[str], opts: argparse.Namespace, settings: Settings
) -> int:
    """The result is the exit code."""
    try:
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
    # These beat the project's settings, and -s beats them. A person wants to hear of an outage at once.
    settings.setdict(
        {
            "ROBOTS_RFC_HOLD_TIMEOUT": 0,
            "LOG_ENABLED": False,
            "LOG_FILE": None,
            "LOG_STDOUT": False,
        },
        "spider",
    )
    if opts.dialect is not None:
        settings.set("ROBOTS_RFC_DIALECT", opts.dialect, "cmdline")
    agents = [
        agent
        for name in dict.fromkeys(opts.agent or ())
        if (agent := _config(settings, name).user_agent)
    ]
    config = _config(settings)
    opts.encoding = None if opts.encoding is None else codec_named(opts.encoding)
    if action == "lint":
        return run_lint(
            arguments[0], settings, config, opts.encoding, as_json=opts.json
        )
    if action == "check":
        return _check(arguments, opts, settings, config, agents)
    since = read_date("--since", opts.since)
    with open_history(settings, config, agents) as history:
        return run_changes(history, since, as_json=opts.json)


def _config(settings: Settings, agent: str | None = None) -> Config:
    if agent is not None:
        settings.set("ROBOTSTXT_USER_AGENT", agent, "cmdline")
    try:
        return read_config(settings)
    except ValueError as error:
        raise BadInput(str(error)) from None


def _check(
    urls: list[str],
    opts: argparse.Namespace,
    settings: Settings,
    config: Config,
    agents: list[str],
) -> int:
    for miss in near_misses(config.purposes):
        terminal.complain(NEAR_MISS % miss)
    style = Style(
        opts.json,
        opts.csv,
        opts.only,
        with_copies=opts.at is not None,
        with_agents=len(agents) > 1,
    )
    results = Results(style, None if "-" in urls else len(urls))
    check = Check(_entries(urls, opts), config, agents, results)
    if opts.file is not None:
        return check.against_file(
            opts.file,
            *read_robots_txt(opts.file, config.max_bytes, opts.encoding),
            settings,
        )
    if opts.at is None:
        return check.against_sites(settings)
    when = read_date("--at", opts.at)
    with open_history(settings, config, agents) as history:
        return check.against_archive(history, when, settings)


def _entries(arguments: list[str], opts: argparse.Namespace) -> Iterator[Entry]:
    # A crawl reads on a thread of its own, and prints each site's results as it gets them.
    before_waiting = terminal.flush if opts.file or opts.at else lambda: None
    for argument in arguments:
        if argument != "-":
            yield from_argument(argument)
        elif opts.column is None:
            yield from listed(input_lines(opts.encoding, before_waiting))
        else:
            yield from in_column(
                input_lines(opts.encoding, before_waiting),
                from_argument(opts.column).text,
            )
