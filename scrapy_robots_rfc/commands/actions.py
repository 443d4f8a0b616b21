"""Runs one action of ``scrapy robots``, once its options have been checked."""

import argparse
from collections.abc import Callable, Iterator
from typing import Any

from scrapy.settings import Settings

from ..settings import Config, purpose_warnings, read_config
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

# A person at a terminal wants to hear of an outage at once, and wants no log. These
# values override the project's settings, and the option -s overrides them.
_COMMAND_SETTINGS: dict[str, Any] = {
    "ROBOTS_RFC_HOLD_TIMEOUT": 0,
    "LOG_ENABLED": False,
    "LOG_FILE": None,
    "LOG_STDOUT": False,
}


def run_action(
    action: str, arguments: list[str], opts: argparse.Namespace, settings: Settings
) -> int:
    """Run the action, and return the exit code."""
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
    settings.setdict(_COMMAND_SETTINGS, "spider")
    if opts.dialect is not None:
        settings.set("ROBOTS_RFC_DIALECT", opts.dialect, "cmdline")
    agents = _read_agents(opts.agent or [], settings)
    config = _config(settings)
    if opts.encoding is not None:
        opts.encoding = codec_named(opts.encoding)

    if action == "lint":
        source = arguments[0]
        return run_lint(source, settings, config, opts.encoding, as_json=opts.json)
    if action == "check":
        return _check(arguments, opts, settings, config, agents)
    since = read_date("--since", opts.since)
    with open_history(settings, config, agents) as history:
        return run_changes(history, since, as_json=opts.json)


def _read_agents(names: list[str], settings: Settings) -> list[str]:
    """Read each --agent as a value of ROBOTSTXT_USER_AGENT. The last one stays set."""
    agents = []
    for name in dict.fromkeys(names):
        settings.set("ROBOTSTXT_USER_AGENT", name, "cmdline")
        agent = _config(settings).user_agent
        if agent:
            agents.append(agent)
    return agents


def _config(settings: Settings) -> Config:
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
    for warning in purpose_warnings(config):
        terminal.complain(warning)

    style = Style(
        as_json=opts.json,
        as_csv=opts.csv,
        only=opts.only,
        with_copies=opts.at is not None,
        with_agents=len(agents) > 1,
    )
    # The number of URLs on standard input is not known in advance.
    total = None
    if "-" not in urls:
        total = len(urls)
    check = Check(_entries(urls, opts), config, agents, Results(style, total))

    if opts.file is not None:
        body, charset = read_robots_txt(opts.file, config.max_bytes, opts.encoding)
        return check.against_file(opts.file, body, charset, settings)
    if opts.at is not None:
        when = read_date("--at", opts.at)
        with open_history(settings, config, agents) as history:
            return check.against_archive(history, when, settings)
    return check.against_sites(settings)


def _entries(arguments: list[str], opts: argparse.Namespace) -> Iterator[Entry]:
    """Yield the URLs to check. The argument "-" stands for standard input."""
    # Results so far are printed before each wait for more input. A crawl does not need
    # that: it reads the input on another thread, and prints after each site.
    before_waiting: Callable[[], None] | None = None
    if opts.file or opts.at:
        before_waiting = terminal.flush

    for argument in arguments:
        if argument != "-":
            yield from_argument(argument)
            continue
        lines = input_lines(opts.encoding, before_waiting)
        if opts.column is None:
            yield from listed(lines)
        else:
            column = from_argument(opts.column).text
            yield from in_column(lines, column)
