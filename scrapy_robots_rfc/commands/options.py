"""The actions of ``scrapy robots``: their options, and what their help says."""

import argparse
from textwrap import fill
from typing import Any, NamedTuple


class Action(NamedTuple):
    summary: str
    # These are the arguments, as the usage line shows them.
    arguments: str
    # Each item is a paragraph.
    description: tuple[str, ...]
    # This maps the name of each option to what it does for this action.
    options: dict[str, str]
    examples: tuple[str, ...]


# This has the keyword arguments of ``add_argument`` for each option.
_OPTIONS: dict[str, dict[str, Any]] = {
    "-a": {"metavar": "NAME=VALUE", "action": "append"},
    "--agent": {"metavar": "NAME", "action": "append"},
    "--at": {"metavar": "DATE"},
    "--column": {"metavar": "NAME"},
    "--csv": {"action": "store_true"},
    "--dialect": {"metavar": "NAME"},
    "--dropped": {"metavar": "FILE"},
    "--encoding": {"metavar": "NAME"},
    "--fetch": {"action": "store_true"},
    "--file": {"metavar": "FILE"},
    "--ignore": {"metavar": "CODE", "action": "append"},
    "--json": {"action": "store_true"},
    "--only": {"choices": ("allowed", "blocked")},
    "--show": {"action": "store_true"},
    "--since": {"metavar": "DATE"},
    "--sitemaps": {"action": "store_true"},
    "--spider": {"metavar": "NAME"},
}

_LISTS = "A FILE has one URL on each line, and '-' stands for standard input."
_FOR_LISTS = {
    "--column": "the input is a table, with the URLs in the column of this name or "
    "number",
    "--encoding": "the encoding of input that is not UTF-8",
}
_FOR_SPIDERS = {
    "--spider": "use this spider's settings and, if no URL is given, its start URLs",
    "-a": "give that spider an argument; repeatable",
}
_FOR_RULES = {
    "--agent": "read the rules as this crawler",
    "--dialect": "rfc9309, google, or options as JSON",
}

ACTIONS = {
    "plan": Action(
        "see how much of a crawl is allowed, and how long it will take",
        "URL... | FILE | - | --spider NAME",
        (
            "For each site, say what its robots.txt is, how many of the URLs it "
            "allows, and how long those take at least. No page is fetched. " + _LISTS,
            "The exit code is 0, or 2 if a URL is bad or a site is unreachable.",
        ),
        {
            "--sitemaps": "count the URLs in each site's sitemaps instead",
            **_FOR_SPIDERS,
            **_FOR_LISTS,
            **_FOR_RULES,
            "--json": "print an object for each site: origin, robots, allowed, "
            "blocked, delay and seconds",
        },
        ("urls.txt", "--spider shop", "--sitemaps https://example.com"),
    ),
    "check": Action(
        "get the verdict for each URL, with the line that decides",
        "URL... | FILE | - | --spider NAME",
        (
            "Print the verdict for each URL. No page is fetched. " + _LISTS,
            "The exit code is 0 if all are allowed, 1 if any is blocked, and 2 if a "
            "URL is bad or a site is unreachable.",
        ),
        {
            **_FOR_SPIDERS,
            **_FOR_LISTS,
            **_FOR_RULES,
            "--agent": "read the rules as this crawler; repeatable",
            "--file": "use this robots.txt for every URL, and fetch nothing",
            "--at": "use the archive's copy of that time (ISO 8601), and fetch nothing",
            "--show": "with --at, print the copy that was used",
            "--only": "print just these URLs, and nothing else",
            "--json": "print JSON Lines",
            "--csv": "print the fields of --json as a table",
        },
        (
            "https://example.com/cart",
            "--only allowed urls.txt > allowed.txt",
            "--at 2026-05-03 --show https://example.com/cart",
        ),
    ),
    "filter": Action(
        "keep the rows of a feed that the sites still allow today",
        "FEED",
        (
            "Ask the sites again, and copy the rows that are still allowed to standard "
            "output, unchanged. The FEED is JSON Lines, CSV or TSV, and may be "
            "gzipped; '-' stands for standard input. No page is fetched, so a page's "
            "own tags and headers are not seen.",
            "The exit code is 0, or 2 if a row was dropped because it has no usable "
            "URL or its site is unreachable.",
        ),
        {
            "--column": "the URL's key, column name or column number (default: url)",
            "--dropped": "write the other rows here with their reasons, as JSON Lines, "
            "or as a table if the name ends in .csv or .tsv",
            "--encoding": "the encoding of a feed that is not UTF-8",
            **_FOR_SPIDERS,
            "--spider": "use this spider's settings",
            **_FOR_RULES,
        },
        (
            "items.jsonl --dropped dropped.jsonl > kept.jsonl",
            "-s ROBOTS_RFC_PURPOSES=ai-train --column link items.csv.gz > kept.csv",
        ),
    ),
    "changes": Action(
        "list the sites in the archive whose rules have changed",
        "--since DATE",
        (
            "List the sites in ROBOTS_RFC_ARCHIVE whose rules for your crawler have "
            "changed.",
            "The exit code is 0 if none has, 1 if any has, and 2 if the archive cannot "
            "be used or a site is unreachable.",
        ),
        {
            "--since": "compare with that time (ISO 8601)",
            "--fetch": "ask the sites again first, and add the answers to the archive",
            "--spider": "use this spider's settings",
            **_FOR_RULES,
            "--agent": "read the rules as this crawler; repeatable",
            "--json": "print JSON Lines",
        },
        ("--since 2026-05-03", "--fetch --since 2026-05-03"),
    ),
    "lint": Action(
        "find the lines of a robots.txt that do not do what they seem to",
        "FILE... | URL...",
        (
            "Explain the lines of a robots.txt that do not do what their author meant. "
            "Any URL of a site stands for its robots.txt, and '-' for standard input.",
            "The exit code is 0 if all files are clean, 1 if any is not, and 2 if any "
            "cannot be had.",
        ),
        {
            "--ignore": "leave out the findings with this code; repeatable, or "
            "separated by commas",
            "--encoding": "the encoding of a file that is not UTF-8",
            "--json": "print JSON Lines",
        },
        (
            "robots.txt",
            "https://example.com",
            "--ignore unsupported-key,no-file sites/*/robots.txt",
        ),
    ),
}

_WIDTH = 79
_GLOBAL_OPTIONS = (
    "Scrapy's global options work too, such as -s NAME=VALUE for a setting and -L INFO "
    "for the log."
)


def add_all(parser: argparse.ArgumentParser) -> None:
    """Scrapy has one parser for a command, so it gets the options of every action."""
    for name, details in _OPTIONS.items():
        parser.add_argument(name, help=argparse.SUPPRESS, **details)


def foreign_options(action: str, opts: argparse.Namespace) -> list[str]:
    """Return the options that were given, but belong to other actions."""
    foreign = []
    for name in _OPTIONS:
        is_given = getattr(opts, name.lstrip("-")) not in (None, False)
        if is_given and name not in ACTIONS[action].options:
            foreign.append(name)
    return foreign


def overview() -> str:
    lines = ["usage: scrapy robots ACTION [options] ...", "", "actions:"]
    for name, action in ACTIONS.items():
        lines.append(f"  {name:9}{action.summary}")
    lines += ["", "For an action's options, run: scrapy robots ACTION --help", ""]
    return "\n".join(lines)


def help_of(name: str) -> str:
    action = ACTIONS[name]
    paragraphs = [fill(paragraph, _WIDTH) for paragraph in action.description]
    examples = [f"  scrapy robots {name} {example}" for example in action.examples]
    parser = argparse.ArgumentParser(
        usage=f"scrapy robots {name} [options] {action.arguments}",
        description="\n\n".join(paragraphs),
        epilog="\n".join([fill(_GLOBAL_OPTIONS, _WIDTH), "", "examples:", *examples]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        add_help=False,
    )
    for option, meaning in action.options.items():
        parser.add_argument(option, help=meaning, **_OPTIONS[option])
    return parser.format_help()
