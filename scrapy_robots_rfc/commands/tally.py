"""Adds up the verdicts of a plan by site, and works out how long the crawl takes.

The times are lower bounds. They count the gaps between a host's requests, the first of
which follows its robots.txt. They leave out the time that the responses take.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from scrapy import Spider
from scrapy.crawler import Crawler
from w3lib.url import canonicalize_url

from ..protocol.origins import Origin
from ..protocol.verdict import Reason
from ..reporting.blocks import explain
from ..robotstxt.site import Kind, Site
from ..throttle.delay_policy import DelayPolicy
from .judging import GivenUrl, Result

if TYPE_CHECKING:
    from ..crawl.context import CrawlContext


@dataclass(slots=True)
class SitePlan:
    """What a crawl would meet at one origin."""

    origin: Origin
    # This is the gap that DOWNLOAD_DELAY or DOWNLOAD_SLOTS asks for.
    download_delay: float
    kind: Kind = Kind.UNASKED
    fetch: str = ""
    # The Crawl-delay that a crawl keeps to, or that a skipped site asks for.
    delay: float = 0
    is_skipped: bool = False
    # The URL that stands for the site is blocked. This is set only for --sitemaps.
    refuses_start: bool = False
    allowed: int = 0
    # So many of the allowed URLs are exempt, and keep to no Crawl-delay.
    exempt: int = 0
    # The blocked URLs are counted by the phrase that explains them.
    refusals: Counter[str] = field(default_factory=Counter)

    @property
    def blocked(self) -> int:
        return self.refusals.total()

    @property
    def is_closed(self) -> bool:
        return not self.allowed and (self.blocked > 0 or self.refuses_start)

    @property
    def seconds(self) -> float:
        by_site = (self.allowed - self.exempt) * self.delay
        return max(by_site, self.allowed * self.download_delay)


class HostTime(NamedTuple):
    """The least time of one host. Its origins, such as http and https, take turns."""

    seconds: float
    host: str
    urls: int
    gap: float
    # The gap comes from the project's DOWNLOAD_DELAY, and not from a Crawl-delay.
    is_own_gap: bool


class Tally:
    """Owns the plan of each origin."""

    def __init__(self, context: "CrawlContext", spider: Spider) -> None:
        settings = context.crawler.settings
        self.config = context.config
        self._policy = DelayPolicy(context.config, context.log)
        self._slots = settings.getdict("DOWNLOAD_SLOTS")
        download_delay = settings.getfloat("DOWNLOAD_DELAY")
        self._download_delay = float(getattr(spider, "download_delay", download_delay))
        self._sites: dict[Origin, SitePlan] = {}
        # These are the names that the files were read as.
        self.agents: dict[str, None] = {}

    def add(self, result: Result, site: Site) -> None:
        plan = self.add_site(result, site)
        verdict = result.verdict
        if not verdict.allowed:
            plan.refusals[explain(verdict, result.fetch)] += 1
            return
        plan.allowed += 1
        if verdict.reason is not Reason.exempt:
            return
        # The delay of an own rule holds on an exempt host too.
        if not self.config.own_rules.delay(plan.origin.host, result.agent):
            plan.exempt += 1

    def add_site(self, result: Result, site: Site) -> SitePlan:
        """Take note of the result's site, without counting its URL."""
        origin = result.origin
        plan = self._sites.get(origin)
        is_new = plan is None
        if plan is None:
            slot = self._slots.get(origin.host, {})
            plan = SitePlan(origin, float(slot.get("delay", self._download_delay)))
            self._sites[origin] = plan
        if is_new or (plan.kind is Kind.UNASKED and site.kind is not Kind.UNASKED):
            self._describe(plan, site, result.agent)
        return plan

    def _describe(self, plan: SitePlan, site: Site, agent: str) -> None:
        origin = plan.origin
        _, rules, asked = site.group(agent)
        own_delay = self.config.own_rules.delay(origin.host, agent)
        plan.kind = site.kind
        plan.fetch = site.fetch
        plan.delay = self._policy.delay_for(origin, rules, own_delay)
        if asked and self.config.skips(asked):
            plan.is_skipped = True
            plan.delay = plan.delay or asked
        self.agents[agent] = None

    def sites(self) -> list[SitePlan]:
        """Return the closed sites first, and then the others from the slowest on."""
        return sorted(self._sites.values(), key=_rank)

    def slowest_hosts(self) -> list[HostTime]:
        """Return the hosts that take any time, from the slowest on."""
        by_host: defaultdict[str, list[SitePlan]] = defaultdict(list)
        for plan in self._sites.values():
            if plan.allowed:
                by_host[plan.origin.host].append(plan)
        times = [_time_of(host, plans) for host, plans in by_host.items()]
        times.sort(key=lambda time: (-time.seconds, time.host))
        return [time for time in times if time.seconds]


def _rank(plan: SitePlan) -> tuple[bool, float, int, str]:
    return not plan.is_closed, -plan.seconds, -plan.blocked, plan.origin.name


def _time_of(host: str, plans: list[SitePlan]) -> HostTime:
    """A host's longest delay holds for all its origins."""
    delay = max(plan.delay for plan in plans)
    allowed = sum(plan.allowed for plan in plans)
    paced = allowed - sum(plan.exempt for plan in plans)
    download_delay = plans[0].download_delay
    by_site = HostTime(paced * delay, host, paced, delay, is_own_gap=False)
    by_project = HostTime(
        allowed * download_delay, host, allowed, download_delay, is_own_gap=True
    )
    return by_project if by_project.seconds > by_site.seconds else by_site


class Repeats:
    """Owns the memory of the URLs that have been counted."""

    def __init__(self, crawler: Crawler) -> None:
        self._fingerprinter = crawler.request_fingerprinter
        self._seen: set[int] = set()
        self.count = 0

    def without(self, items: Iterable[GivenUrl]) -> list[GivenUrl]:
        """Return the items that a crawl's duplicate filter would let pass."""
        new = []
        for item in items:
            if self._is_new(item):
                new.append(item)
            else:
                self.count += 1
        return new

    def _is_new(self, item: GivenUrl) -> bool:
        if item.request is None:
            key = hash(_canonical(item.url))
        elif item.request.dont_filter:
            return True
        else:
            key = hash(self._fingerprinter.fingerprint(item.request))
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new


def _canonical(url: str) -> str:
    """Only the order of a query's parameters is worth the time that this takes."""
    if "&" in url:
        return canonicalize_url(url)
    return url.partition("#")[0]
