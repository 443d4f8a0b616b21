"""One refusal, as it is reported."""

from typing import NamedTuple

from ..protocol.verdict import Reason, Verdict
from .text import excerpt


class Block(NamedTuple):
    """The columns of the JSON Lines and CSV reports."""

    time: str
    url: str
    origin: str
    reason: str
    line_number: int
    line_text: str
    agent: str
    referer: str
    enforced: bool


class SiteNote(NamedTuple):
    """What is known of a site's robots.txt."""

    fetch: str  # empty if the file had no part in it
    delay: float | None = None


# How ``SiteNote.fetch`` begins or ends for a site whose file we have.
READ = "was read"
EARLIER_COPY = "so an earlier copy was used"
# How it begins after an outage, with or without such a copy.
OUTAGE = "was unreachable"
# How ``SiteNote.fetch`` begins for a site that may have rules which we were not shown.
REFUSED = "was refused"
WRONG_FORMAT = ("is a ", "is an ")  # an HTML page, say
# How it begins for a site that was given up for its answers to pages. This one is said of the site, not of its file.
PAGES_REFUSED = "kept turning pages away"

_PREFACES = {
    Reason.own_rule: "own rule, ",
    Reason.crawl_delay: "the site asks for a delay above ROBOTS_RFC_MAX_CRAWL_DELAY, ",
    Reason.usage: "the site withholds it from a purpose in ROBOTS_RFC_PURPOSES, ",
}


def explain(verdict: Verdict, fetch: str) -> str:
    """Why a request was refused, in a phrase."""
    if verdict.line_number:
        return f"{_PREFACES.get(verdict.reason, '')}line {verdict.line_number}: {excerpt(verdict.line_text)}"
    if verdict.reason is Reason.usage:
        return f"the page withholds itself from a purpose in ROBOTS_RFC_PURPOSES: {excerpt(verdict.line_text)}"
    if verdict.reason is Reason.nofollow:
        return excerpt(verdict.line_text)
    return f"it {fetch}" if fetch.startswith(PAGES_REFUSED) else f"robots.txt {fetch}"
