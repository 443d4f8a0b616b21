"""The entry point of ``scrapy robots``."""

import argparse
from collections.abc import Iterator

from scrapy.commands import ScrapyCommand
from scrapy.exceptions import UsageError
from scrapy.settings import Settings

from ..crawl.wiring import NEAR_MISS
from ..protocol.usage import near_misses
from ..settings import Config, read_config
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

_OPTIONS = {
    "check": {"agent", "at", "column", "csv", "dialect", "encoding", "file", "only"},
    "changes": {"agent", "dialect", "since"},
    "lint": {"encoding"},
}


class Command(ScrapyCommand):
    """Reads the options of ``scrapy robots`` and runs one action. It owns only the exit code."""

    requires_crawler_process = False

    def syntax(self) -> str:
        return "check [options] URL... | lint [options] FILE|URL | changes [options] --since DATE"

    def short_desc(self) -> str:
        return "Check URLs against robots.txt, find mistakes in one, or list changes"

    def long_desc(self) -> str:
        return (
            "'check' prints the verdict for each URL ('-' reads them from standard input) and exits with 0 if "
            "all are allowed, 1 if any is blocked. 'lint' explains lines that do not do what their author meant "
            "and 'changes' lists the sites in ROBOTS_RFC_ARCHIVE whose rules for us have changed. Those two exit with "
            "0 if there are none, else 1. All exit with 2 for bad usage or a file that cannot be had."
        )

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add("--agent", metavar="NAME", action="append", help="check, changes: a crawler's name or header; repeatable")
        add("--file", metavar="FILE", help="check: use this robots.txt, and fetch nothing")
        add("--dialect", metavar="NAME", help="check, changes: rfc9309, google, or options as JSON")
        add("--at", metavar="DATE", help="check: use the archive's copy of that time (ISO 8601)")
        add("--since", metavar="DATE", help="changes: compare with that time (ISO 8601)")
        add("--column", metavar="NAME|NUMBER", help="check: standard input is a table, with the URLs in this column")
        add("--encoding", metavar="NAME", help="check, lint: the encoding of input that is not UTF-8")
        add("--only", choices=("allowed", "blocked"), help="check: print just these URLs, and nothing else")
        add("--json", action="store_true", help="print JSON Lines")
        add("--csv", action="store_true", help="check: print the fields of --json as a table")

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        _validate(args, opts)
        assert self.settings is not None
        try:
            self.exitcode = _dispatch(args[0], args[1:], opts, self.settings)
        except (BadInput, KeyboardInterrupt) as error:
            terminal.flush()
            terminal.complain(str(error) or "stopped")
            self.exitcode = TROUBLE
        finally:
            terminal.flush()


def _validate(args: list[str], opts: argparse.Namespace) -> None:
    if unknown := [arg for arg in args if arg.startswith("-") and arg != "-"]:
        raise UsageError(f"unknown option {unknown[0]!r}")
    action, *arguments = args or [""]
    if action not in _OPTIONS or not (arguments or action == "changes"):
        raise UsageError("give 'check' and some URLs, 'lint' and a file or URL, or 'changes' and --since DATE")
    for option in sorted(set().union(*_OPTIONS.values()) - _OPTIONS[action]):
        if getattr(opts, option) not in (None, False):
            raise UsageError(f"{action} takes no --{option}")
    mistakes = {
        "changes takes --since DATE, and no URLs": action == "changes" and (arguments or opts.since is None),
        "lint takes one file or URL": action == "lint" and len(arguments) > 1,
        "check takes --file or --at, but not both": None not in (opts.file, opts.at),
        "check takes --json or --csv, but not both": opts.json and opts.csv,
        "standard input can hold the robots.txt or the URLs, not both": opts.file == "-" and "-" in arguments,
        "--column is for a table on standard input: check --column URL - < table.csv": (
            opts.column is not None and ("-" not in arguments or not opts.column.strip())
        ),
    }
    if mistake := next((message for message, is_made in mistakes.items() if is_made), None):
        raise UsageError(mistake)


def _dispatch(action: str, arguments: list[str], opts: argparse.Namespace, settings: Settings) -> int:
    # These beat the project's settings, and -s beats them. A person wants to hear of an outage at once.
    settings.setdict(
        {"ROBOTS_RFC_HOLD_TIMEOUT": 0, "LOG_ENABLED": False, "LOG_FILE": None, "LOG_STDOUT": False}, "spider"
    )
    if opts.dialect is not None:
        settings.set("ROBOTS_RFC_DIALECT", opts.dialect, "cmdline")
    agents = [agent for name in dict.fromkeys(opts.agent or ()) if (agent := _config(settings, name).user_agent)]
    config = _config(settings)
    opts.encoding = None if opts.encoding is None else codec_named(opts.encoding)
    if action == "lint":
        return run_lint(arguments[0], settings, config, opts.encoding, as_json=opts.json)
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


def _check(urls: list[str], opts: argparse.Namespace, settings: Settings, config: Config, agents: list[str]) -> int:
    for miss in near_misses(config.purposes):
        terminal.complain(NEAR_MISS % miss)
    style = Style(opts.json, opts.csv, opts.only, with_copies=opts.at is not None, with_agents=len(agents) > 1)
    results = Results(style, None if "-" in urls else len(urls))
    check = Check(_entries(urls, opts), config, agents, results)
    if opts.file is not None:
        return check.against_file(opts.file, *read_robots_txt(opts.file, config.max_bytes, opts.encoding), settings)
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
            yield from in_column(input_lines(opts.encoding, before_waiting), from_argument(opts.column).text)
