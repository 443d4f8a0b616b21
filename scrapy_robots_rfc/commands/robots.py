"""The entry point of ``scrapy robots``. Every ``scrapy`` command imports it, so it imports the rest only to run."""

import argparse

from scrapy.commands import ScrapyCommand
from scrapy.exceptions import UsageError

from .._scrapy.changes import describe_change
from . import terminal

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
        add(
            "--agent",
            metavar="NAME",
            action="append",
            help="check, changes: a crawler's name or header; repeatable",
        )
        add(
            "--file",
            metavar="FILE",
            help="check: use this robots.txt, and fetch nothing",
        )
        add(
            "--dialect",
            metavar="NAME",
            help="check, changes: rfc9309, google, or options as JSON",
        )
        add(
            "--at",
            metavar="DATE",
            help="check: use the archive's copy of that time (ISO 8601)",
        )
        add(
            "--since", metavar="DATE", help="changes: compare with that time (ISO 8601)"
        )
        add(
            "--column",
            metavar="NAME|NUMBER",
            help="check: standard input is a table, with the URLs in this column",
        )
        add(
            "--encoding",
            metavar="NAME",
            help="check, lint: the encoding of input that is not UTF-8",
        )
        add(
            "--only",
            choices=("allowed", "blocked"),
            help="check: print just these URLs, and nothing else",
        )
        add("--json", action="store_true", help="print JSON Lines")
        add(
            "--csv",
            action="store_true",
            help="check: print the fields of --json as a table",
        )

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        _validate(args, opts)
        assert self.settings is not None
        try:
            from .actions import run_action
        except ImportError as error:
            terminal.complain(describe_change(str(error)))
            self.exitcode = 2
        else:
            self.exitcode = run_action(args[0], args[1:], opts, self.settings)


def _validate(args: list[str], opts: argparse.Namespace) -> None:
    if unknown := [arg for arg in args if arg.startswith("-") and arg != "-"]:
        raise UsageError(f"unknown option {unknown[0]!r}")
    action, *arguments = args or [""]
    if action not in _OPTIONS or not (arguments or action == "changes"):
        raise UsageError(
            "give 'check' and some URLs, 'lint' and a file or URL, or 'changes' and --since DATE"
        )
    for option in sorted(set().union(*_OPTIONS.values()) - _OPTIONS[action]):
        if getattr(opts, option) not in (None, False):
            raise UsageError(f"{action} takes no --{option}")
    mistakes = {
        "changes takes --since DATE, and no URLs": action == "changes"
        and (arguments or opts.since is None),
        "lint takes one file or URL": action == "lint" and len(arguments) > 1,
        "check takes --file or --at, but not both": None not in (opts.file, opts.at),
        "check takes --json or --csv, but not both": opts.json and opts.csv,
        "standard input can hold the robots.txt or the URLs, not both": opts.file == "-"
        and "-" in arguments,
        "--column is for a table on standard input: check --column URL - < table.csv": (
            opts.column is not None
            and ("-" not in arguments or not opts.column.strip())
        ),
    }
    if mistake := next(
        (message for message, is_made in mistakes.items() if is_made), None
    ):
        raise UsageError(mistake)
