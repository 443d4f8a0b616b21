"""The entry point of ``scrapy robots``."""

import argparse

from scrapy.commands import ScrapyCommand
from scrapy.exceptions import UsageError
from scrapy.settings import Settings

from ..crawl.wiring import NEAR_MISS
from ..protocol.usage import near_misses
from ..settings import read_config
from . import terminal
from .changes import run_changes
from .check import Check
from .dates import read_date
from .history import open_history
from .inputs import BadInput
from .lint import run_lint
from .results import TROUBLE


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
        parser.add_argument("--agent", metavar="NAME", help="check, changes: the crawler's name or User-Agent header")
        parser.add_argument("--file", metavar="FILE", help="check: use this robots.txt, and fetch nothing")
        parser.add_argument("--dialect", metavar="NAME", help="check, changes: rfc9309, google, or options as JSON")
        parser.add_argument("--at", metavar="DATE", help="check: use the archive's copy of that time (ISO 8601)")
        parser.add_argument("--since", metavar="DATE", help="changes: compare with that time (ISO 8601)")
        parser.add_argument("--json", action="store_true", help="print JSON Lines")

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        _validate(args, opts)
        assert self.settings is not None
        try:
            self.exitcode = _dispatch(args[0], args[1:], opts, self.settings)
        except BadInput as error:
            terminal.complain(str(error))
            self.exitcode = TROUBLE


def _validate(args: list[str], opts: argparse.Namespace) -> None:
    if unknown := [arg for arg in args if arg.startswith("-") and arg != "-"]:
        raise UsageError(f"unknown option {unknown[0]!r}")
    if args[:1] == ["changes"]:
        if len(args) > 1 or opts.since is None or opts.file or opts.at:
            raise UsageError("changes takes --since DATE, and no URLs, --file or --at")
    elif len(args) < 2 or args[0] not in ("check", "lint"):
        raise UsageError("give 'check' and some URLs, 'lint' and a file or URL, or 'changes' and --since DATE")
    elif args[0] == "lint" and (len(args) > 2 or opts.agent or opts.file or opts.dialect or opts.at or opts.since):
        raise UsageError("lint takes one file or URL, and none of --agent, --file, --dialect, --at and --since")
    elif opts.since is not None or None not in (opts.file, opts.at):
        raise UsageError("check takes --file or --at but not both, and no --since")
    if opts.file == "-" and "-" in args:
        raise UsageError("standard input can hold the robots.txt or the URLs, not both")


def _dispatch(action: str, arguments: list[str], opts: argparse.Namespace, settings: Settings) -> int:
    # These beat the project's settings, and -s beats them. A person wants to hear of an outage at once.
    settings.setdict(
        {"ROBOTS_RFC_HOLD_TIMEOUT": 0, "LOG_ENABLED": False, "LOG_FILE": None, "LOG_STDOUT": False}, "spider"
    )
    for name, value in (("ROBOTSTXT_USER_AGENT", opts.agent), ("ROBOTS_RFC_DIALECT", opts.dialect)):
        if value is not None:
            settings.set(name, value, "cmdline")
    try:
        config = read_config(settings)
    except ValueError as error:
        raise BadInput(str(error)) from None
    if action == "lint":
        return run_lint(arguments[0], settings, config, as_json=opts.json)
    if action == "changes":
        since = read_date("--since", opts.since)
        with open_history(settings, config) as history:
            return run_changes(history, since, as_json=opts.json)
    for miss in near_misses(config.purposes):
        terminal.complain(NEAR_MISS % miss)
    check = Check(arguments, config, offline=opts.file is not None, as_json=opts.json)
    if opts.at is not None:
        when = read_date("--at", opts.at)
        with open_history(settings, config) as history:
            return check.against_archive(history, when, settings)
    return check.against_sites(settings) if opts.file is None else check.against_file(opts.file, settings)
