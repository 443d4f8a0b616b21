"""The entry point of ``scrapy robots``, which checks that its options go together.

Every ``scrapy`` command imports this module, so the actions are imported only to run.
"""

import argparse
import sys

from scrapy.commands import ScrapyCommand

from .._scrapy.changes import describe_change
from . import options, terminal


class _BadUsage(Exception):
    """The message says what to write instead."""


class Command(ScrapyCommand):
    """Reads the options of ``scrapy robots``, and runs one action."""

    requires_crawler_process = False

    def syntax(self) -> str:
        return "{" + ",".join(options.ACTIONS) + "} [options] ..."

    def short_desc(self) -> str:
        return "Plan a crawl, check URLs or a feed against robots.txt, or lint one"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        options.add_all(parser)
        # This replaces the parser's own help, which cannot tell the actions apart.
        parser.add_argument("-h", "--help", action="store_true")

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        if not args or args[0] not in options.ACTIONS:
            self._without_action(args, opts)
            return
        action, *arguments = args
        if opts.help:
            print(options.help_of(action), end="")
            return
        try:
            _validate_options(action, arguments, opts)
            _validate_arguments(action, arguments, opts)
        except _BadUsage as error:
            self._fail(f"{error}. See: scrapy robots {action} --help")
            return

        assert self.settings is not None
        try:
            from .actions import run_action
        except ImportError as error:
            self._fail(describe_change(str(error)))
        else:
            self.exitcode = run_action(action, arguments, opts, self.settings)

    def _without_action(self, args: list[str], opts: argparse.Namespace) -> None:
        if opts.help:
            print(options.overview(), end="")
            return
        if args:
            self._fail(f"there is no action {args[0]!r}")
        else:
            self._fail("give an action")
        print(options.overview(), end="", file=sys.stderr)

    def _fail(self, message: str) -> None:
        terminal.complain(message)
        self.exitcode = 2


def _validate_options(
    action: str, arguments: list[str], opts: argparse.Namespace
) -> None:
    # Scrapy passes an option that it does not know as an argument.
    for argument in arguments:
        if argument.startswith("-") and argument != "-":
            raise _BadUsage(f"unknown option {argument!r}")
    foreign = options.foreign_options(action, opts)
    if foreign:
        raise _BadUsage(f"{action} takes no {foreign[0]}")
    if opts.a and opts.spider is None:
        raise _BadUsage("-a is for the arguments of a --spider")
    if action in ("plan", "filter") and len(opts.agent or ()) > 1:
        raise _BadUsage(f"{action} takes one --agent")


def _validate_arguments(
    action: str, arguments: list[str], opts: argparse.Namespace
) -> None:
    if action in ("plan", "check") and not arguments and opts.spider is None:
        raise _BadUsage(f"give {action} some URLs, a file of them, or --spider NAME")
    if action == "check":
        _validate_check(arguments, opts)
    if action == "filter" and len(arguments) != 1:
        raise _BadUsage("filter takes one feed")
    if action == "lint" and not arguments:
        raise _BadUsage("give lint at least one file or URL")
    if action == "changes" and (arguments or opts.since is None):
        raise _BadUsage("changes takes --since DATE, and no URLs")


def _validate_check(arguments: list[str], opts: argparse.Namespace) -> None:
    if opts.file is not None and opts.at is not None:
        raise _BadUsage("check takes --file or --at, but not both")
    if opts.json and opts.csv:
        raise _BadUsage("check takes --json or --csv, but not both")
    if opts.file == "-" and "-" in arguments:
        raise _BadUsage("standard input can hold the robots.txt or the URLs, not both")
    if opts.show and opts.at is None:
        raise _BadUsage("--show prints a copy from the archive, so it needs --at DATE")
    if opts.show and (opts.csv or opts.only):
        raise _BadUsage("--show goes with neither --csv nor --only")
