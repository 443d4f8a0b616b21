"""One refusal, as it is reported. The stats and the reports call it a block."""

from typing import NamedTuple

from ..protocol.tdmrep import TDMREP_PATH
from ..protocol.training import TrainingOptOut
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
    """What the reports say about a site's robots.txt."""

    # How the fetch went, in words that go on from "robots.txt", such as "was read". It
    # is empty if the file had no part in the refusal.
    fetch: str
    delay: float | None = None


# Reports tell the outcomes of a fetch apart by these parts of ``SiteNote.fetch``.
# For a site whose file we have, it begins with READ or ends with EARLIER_COPY.
READ = "was read"
EARLIER_COPY = "so an earlier copy was used"
# It begins with this after an outage, with or without an earlier copy.
OUTAGE = "was unreachable"
# It begins with one of these if the site may have rules that we were not shown. The
# wrong format is an HTML page, for example.
REFUSED = "was refused"
WRONG_FORMAT = ("is a ", "is an ")
# It begins with this if the site was given up for its answers to pages. These words are
# said of the site, and not of its robots.txt.
PAGES_REFUSED = "kept turning pages away"

_PREFACES = {
    Reason.own_rule: "own rule, ",
    Reason.crawl_delay: (
        "the site is skipped for its long delay (raise ROBOTS_RFC_MAX_CRAWL_DELAY to "
        "crawl it at that pace), "
    ),
    Reason.usage: "the site withholds it from a purpose in ROBOTS_RFC_PURPOSES, ",
}
_NO_TRAINING = "the site withholds it from the purpose ai-train"
_PAGE_WITHHOLDS = "the page withholds itself from a purpose in ROBOTS_RFC_PURPOSES"


def explain(verdict: Verdict, fetch: str) -> str:
    """Say in a phrase why a request was refused. ``fetch`` is ``SiteNote.fetch``."""
    if verdict.line_number:
        preface = _PREFACES.get(verdict.reason, "")
        if isinstance(verdict, TrainingOptOut):
            preface = f"{_NO_TRAINING}, by its rule for {verdict.agent}, "
        return f"{preface}line {verdict.line_number}: {excerpt(verdict.line_text)}"
    if verdict.line_text.startswith(TDMREP_PATH):
        return f"{_NO_TRAINING}, in {excerpt(verdict.line_text)}"
    if verdict.reason is Reason.usage:
        return f"{_PAGE_WITHHOLDS}: {excerpt(verdict.line_text)}"
    if verdict.reason is Reason.nofollow:
        return excerpt(verdict.line_text)
    if fetch.startswith(PAGES_REFUSED):
        return f"it {fetch}"
    return f"robots.txt {fetch}"
