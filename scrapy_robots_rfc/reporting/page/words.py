"""Puts reasons, lines and lengths of time into the reader's words."""

from ...protocol.tdmrep import TDMREP_PATH
from ...protocol.verdict import Reason
from ..site_summary import Cause, SiteSummary
from ..text import counted, duration
from .markup import quoted, text

REASONS = {
    "rule": "A rule in the site's robots.txt forbids the page",
    "own_rule": "One of the crawl's own rules forbids the page",
    "status": "The site refused access to its robots.txt",
    "crawl_delay": (
        "The site asks for a longer pause between pages than the crawl accepts"
    ),
    "usage": "The site does not permit what this crawl is for",
    "nofollow": "The page that holds the link asks crawlers not to follow it",
}
_PAGE_WITHHOLDS = (
    "A page's header or tag does not permit what this crawl is for, "
    "which shows only once that page is downloaded"
)
_YEAR = 365 * 86_400


def why(cause: Cause) -> str:
    reason = REASONS[cause.reason]
    has_no_line = cause.reason == Reason.usage and not cause.line_number
    if has_no_line and not cause.line_text.startswith(TDMREP_PATH):
        reason = _PAGE_WITHHOLDS
    return f"{reason}. {line(cause)}".rstrip()


def line(cause: Cause) -> str:
    if not cause.line_text:
        return ""
    code = f"<code>{text(cause.line_text)}</code>"
    if cause.crawler:
        crawler = quoted([cause.crawler])
        return f"Line {cause.line_number}, for the crawler {crawler}: {code}"
    if cause.line_number:
        return f"Line {cause.line_number}: {code}"
    return code


def delay_asked(site: SiteSummary) -> str:
    if not site.was_read:
        return ""
    if not site.delay:
        return "none"
    return delay(site.delay)


def delay(seconds: float) -> str:
    if seconds >= _YEAR:
        return "a year or more"
    if seconds >= 120:
        return duration(seconds)
    if seconds >= 10:
        return f"{seconds:.0f} seconds"
    # The lower bound keeps a tiny delay from being shown with an exponent.
    number = f"{max(seconds, 0.001):.2g}"
    if number == "1":
        return "1 second"
    return f"{number} seconds"


def time_taken(seconds: float) -> str:
    if seconds < 1:
        return "under a second"
    if seconds < 120:
        return counted(round(seconds), "second")
    return duration(seconds)
