"""Groups origins into what a reader calls a site, and says how each site has fared."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from enum import Enum

from ...protocol.tdmrep import TDMREP_PATH
from ...protocol.verdict import Reason
from ..site_summary import Cause, SiteSummary
from ..summary import DEFERRED, FINISHED, Summary
from ..traffic import COME_BACK_LATER, NO_ANSWER, Sums, site_name

# So many sites with blocks have their details on the page. If there are more, so many
# of the places are kept for open sites.
DETAILED_SITES = 100
DETAILED_OPEN_SITES = 70

# With these statuses, a site's server turns the crawler away.
_REFUSING = (401, 403, 451)
_FIRST_SERVER_ERROR = 500
# The reasons that are the site's own word, apart from its delay.
SITES_WORD = (Reason.rule, Reason.status, Reason.usage)
# These match a rule for every path, and a Content-Signal or the like that has no path.
_FOR_EVERY_PATH = re.compile(r"[^:#]*:\s*(?:/\*?|\*)\s*(?:#|\Z)")
_WITHOUT_PATH = re.compile(r"[^:#]*:\s*[a-z-]+\s*=", re.IGNORECASE)


class State(Enum):
    """A site is in one of these. The page lists them in this order."""

    CLOSED = "closed"
    SKIPPED = "skipped"
    DOWN = "down"
    OPEN = "open"


_STATES = list(State)


@dataclass(slots=True)
class Site:
    """All that is known of the origins that have one ``site_name``."""

    name: str = ""
    # The origins that have answered, or that have blocks.
    origins: dict[str, SiteSummary] = field(default_factory=dict)
    # The origins that were last seen to be down, and those that have come back.
    down: dict[str, SiteSummary] = field(default_factory=dict)
    recovered: dict[str, SiteSummary] = field(default_factory=dict)
    sums: Sums = field(default_factory=Sums)
    # Whether the sums lack nothing, so that 0 means none.
    is_counted: bool = False
    state: State = State.OPEN
    # The id of the site's details, if the page has them.
    anchor: str = ""

    @property
    def addresses(self) -> list[str]:
        return sorted({*self.origins, *self.down, *self.recovered})

    @property
    def label(self) -> str:
        addresses = self.addresses
        if len(addresses) == 1:
            return addresses[0]
        return self.name

    @property
    def blocks(self) -> int:
        return sum(origin.count for origin in self.origins.values())

    @property
    def lost(self) -> int:
        """The requests that outages have cost."""
        return sum(outage.count for outage in (self.down | self.recovered).values())

    @property
    def causes(self) -> list[Cause]:
        """Those that cover a whole site come first, and then the most frequent."""
        causes = [
            cause
            for origin in self.origins.values()
            for cause in origin.causes.values()
        ]
        return sorted(causes, key=lambda cause: (not covers_all(cause), -cause.count))


def covers_all(cause: Cause) -> bool:
    if cause.reason in (Reason.status, Reason.crawl_delay):
        return True
    if cause.reason not in SITES_WORD:
        return False
    line = cause.line_text
    if not cause.line_number:
        return line.startswith(TDMREP_PATH) and ('"/",' in line or '"/*",' in line)
    return bool(_FOR_EVERY_PATH.match(line) or _WITHOUT_PATH.match(line))


def sites_of(summary: Summary) -> list[Site]:
    """Return the sites in the order of the page, with the closed ones first."""
    sites = _grouped(summary)
    has_dry_runs = summary.runs.dry_runs > 0
    for site in sites:
        site.state = _state(site, summary.finish_reason, has_dry_runs=has_dry_runs)
    sites.sort(key=_order)
    for index, site in enumerate(_detailed(sites)):
        site.anchor = f"site-{index}"
    return sites


def _detailed(sites: list[Site]) -> list[Site]:
    with_blocks = [site for site in sites if site.blocks]
    open_sites = [site for site in with_blocks if site.state is State.OPEN]
    others = [site for site in with_blocks if site.state is not State.OPEN]
    room = DETAILED_SITES - min(len(open_sites), DETAILED_OPEN_SITES)
    return (others[:room] + open_sites)[:DETAILED_SITES]


def _grouped(summary: Summary) -> list[Site]:
    by_name: defaultdict[str, Site] = defaultdict(Site)
    for origin, answered in (summary.quiet | summary.blocking).items():
        by_name[site_name(origin)].origins[origin] = answered
    for origin, outage in summary.unreachable.items():
        site = by_name[site_name(origin)]
        if origin in summary.recovered:
            site.recovered[origin] = outage
        else:
            site.down[origin] = outage
    for name, traffic in summary.traffic.sites.items():
        sums = traffic.sums
        # A host that robots.txt has merely redirected to is no site of the crawl.
        if name in by_name or sums.pages or sums.errors:
            by_name[name].sums = sums
            by_name[name].is_counted = not summary.runs.gaps
    for name, site in by_name.items():
        site.name = name
    return list(by_name.values())


def _state(site: Site, finish_reason: str | None, *, has_dry_runs: bool) -> State:
    sums = site.sums
    if _is_down(site):
        return State.DOWN
    if finish_reason == DEFERRED and sums.status in COME_BACK_LATER:
        return State.DOWN
    if sums.status == NO_ANSWER and sums.allowed and not sums.pages:
        return State.DOWN
    if sums.errors and not sums.pages:
        if sums.status in _REFUSING:
            return State.CLOSED
        if sums.status in COME_BACK_LATER or sums.status >= _FIRST_SERVER_ERROR:
            return State.DOWN
    # A dry run fetches what it would have blocked.
    fetched_anyway = site.blocks if has_dry_runs else 0
    if sums.allowed or sums.pages > fetched_anyway:
        return State.OPEN
    causes = site.causes
    if not site.is_counted or finish_reason not in (FINISHED, DEFERRED):
        # The site may have allowed requests that were not counted, or not yet sent.
        causes = list(filter(covers_all, causes))
    return _state_without_pages(causes)


def _is_down(site: Site) -> bool:
    """One dead address does not make a site down if another has had its say."""
    if not site.down:
        return False
    others = [site.origins[name] for name in site.origins.keys() - site.down.keys()]
    if not others:
        return True
    return not site.sums.pages and not any(origin.count for origin in others)


def _state_without_pages(causes: list[Cause]) -> State:
    reasons = {cause.reason for cause in causes}
    if Reason.crawl_delay in reasons:
        return State.SKIPPED
    if reasons.intersection(SITES_WORD):
        return State.CLOSED
    if Reason.own_rule in reasons:
        return State.SKIPPED
    # A link that was not followed says nothing of the site that it leads to.
    return State.OPEN


def _order(site: Site) -> tuple[int, bool, int, str]:
    is_wholly_closed = site.state is State.CLOSED and any(map(covers_all, site.causes))
    requests = site.blocks + site.lost
    return _STATES.index(site.state), not is_wholly_closed, -requests, site.name
