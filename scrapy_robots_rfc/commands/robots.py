"""The entry point of ``scrapy robots``: its options, and which of them go together.

Every ``scrapy`` command imports this module, so the actions are imported only to run.
"""

import argparse

from scrapy.commands import ScrapyCommand
from scrapy.exceptions import UsageError

from .._scrapy.changes import describe_change
from . import terminal

# Each action takes these options, and --json.
_OPTIONS = {
    "check": {"agent", "at", "column", "csv", "dialect", "encoding", "file", "only"},
    "changes": {"agent", "dialect", "since"},
    "lint": {"encoding"},
}
_GIVE_AN_ACTION = (
    "give 'check' and some URLs, 'lint' and a file or URL, "
    "or 'changes' and --since DATE"
)


class Command(ScrapyCommand):
    """Reads the options of ``scrapy robots``, and runs one action."""

    requires_crawler_process = False

    def syntax(self) -> str:
        return (
            "check [options] URL... | lint [options] FILE|URL | "
            "changes [options] --since DATE"
        )

    def short_desc(self) -> str:
        return "Check URLs against robots.txt, find mistakes in one, or list changes"

    def long_desc(self) -> str:
        return (
            "'check' prints the verdict for each URL ('-' reads them from standard "
            "input) and exits with 0 if all are allowed, 1 if any is blocked. "
            "'lint' explains lines that do not do what their author meant and "
            "'changes' lists the sites in ROBOTS_RFC_ARCHIVE whose rules for us have "
            "changed. Those two exit with 0 if there are none, else 1. "
            "All exit with 2 for bad usage or a file that cannot be had."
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
            "--since",
            metavar="DATE",
            help="changes: compare with that time (ISO 8601)",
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
    """Raise UsageError unless the arguments and options make sense together."""
    # Scrapy passes an option that it does not know as an argument.
    for arg in args:
        if arg.startswith("-") and arg != "-":
            raise UsageError(f"unknown option {arg!r}")

    if not args or args[0] not in _OPTIONS:
        raise UsageError(_GIVE_AN_ACTION)
    action = args[0]
    arguments = args[1:]
    if not arguments and action != "changes":
        raise UsageError(_GIVE_AN_ACTION)
    _refuse_options_of_other_actions(action, opts)

    if action == "check":
        _validate_check(arguments, opts)
    if action == "lint" and len(arguments) > 1:
        raise UsageError("lint takes one file or URL")
    if action == "changes" and (arguments or opts.since is None):
        raise UsageError("changes takes --since DATE, and no URLs")


def _refuse_options_of_other_actions(action: str, opts: argparse.Namespace) -> None:
    all_options = set().union(*_OPTIONS.values())
    for option in sorted(all_options - _OPTIONS[action]):
        if getattr(opts, option) not in (None, False):
            raise UsageError(f"{action} takes no --{option}")


def _validate_check(arguments: list[str], opts: argparse.Namespace) -> None:
    urls_on_stdin = "-" in arguments
    if opts.file is not None and opts.at is not None:
        raise UsageError("check takes --file or --at, but not both")
    if opts.json and opts.csv:
        raise UsageError("check takes --json or --csv, but not both")
    if opts.file == "-" and urls_on_stdin:
        raise UsageError("standard input can hold the robots.txt or the URLs, not both")
    if opts.column is not None and not (urls_on_stdin and opts.column.strip()):
        raise UsageError(
            "--column is for a table on standard input: "
            "check --column URL - < table.csv"
        )
