"""Says which site, if any, set the time that the crawl took."""

from ..summary import Summary
from ..text import counted
from .markup import text
from .sites import Site
from .words import delay, time_taken

# A site has set the time if it was at work, or waited for, in this share of it.
_SETS_THE_TIME = 0.75
# A site that has taken this share of the longest one's time is level with it.
_LEVEL = 0.9
# A site's time is put down to what has taken this share of it.
_MOST = 0.5


def pace(summary: Summary, sites: list[Site]) -> str:
    longest = max((site.sums.seconds for site in sites), default=0)
    if not longest:
        return "No download was timed, so no site is known to have set the time."
    total = summary.runs.seconds
    level = [site for site in sites if site.sums.seconds >= _LEVEL * longest]
    slowest = max(level, key=_claim)
    # Spiders that run side by side may have counted the same seconds.
    how = _how(slowest, time_taken(min(slowest.sums.seconds, total)))
    name = f"<b>{text(slowest.label)}</b>"
    if longest < _SETS_THE_TIME * total:
        nobody = "No one site"
        if summary.traffic.overflowed:
            nobody = "None of the sites in this report"
        return f"{nobody} set how long the crawl took. The slowest was {name}: {how}."
    if len(level) == 1:
        return f"{name} set how long the crawl took: {how}."
    others = counted(len(level) - 1, "other site")
    return f"{name} and {others} set how long the crawl took. As for the first, {how}."


def _claim(site: Site) -> tuple[bool, float]:
    """A site that is down is waited for as long as there is other work anyway."""
    sums = site.sums
    return sums.down < _MOST * sums.seconds, sums.seconds


def _how(site: Site, seconds: str) -> str:
    sums = site.sums
    pages = counted(sums.pages, "page")
    if sums.down >= _MOST * sums.seconds:
        return f"it was down or asked the crawl to wait, which took {seconds}"
    if sums.delayed >= _MOST * sums.seconds:
        pause = delay(sums.delay)
        return f"with a delay of {pause} between requests, its {pages} took {seconds}"
    if not sums.pages:
        return f"its requests took {seconds}, and brought no page"
    return f"fetching its {pages} took {seconds}"
