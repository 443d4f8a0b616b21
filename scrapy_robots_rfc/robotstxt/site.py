"""What is known of one origin's robots.txt, and a function for each way to know it."""

import math
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from time import monotonic
from typing import NamedTuple

from ..crawl.trouble import Trouble
from ..protocol import access
from ..protocol.access import Answer, FailedFetch, Meaning
from ..protocol.compression import is_gzip
from ..protocol.copies import NO_COPY, Copy
from ..protocol.dialect import profile_of
from ..protocol.footprint import Growth
from ..protocol.lint.losses import Loss
from ..protocol.markup import foreign_format, is_markup
from ..protocol.origins import Origin
from ..protocol.robots import (
    RobotsTxt,
    Rules,
    chosen_name,
    has_guessed_rules,
    has_records,
    read_served,
    rules_for_header,
    size_of,
)
from ..protocol.targets import ROBOTS_PATH
from ..protocol.tdmrep import TdmRep
from ..protocol.verdict import EXEMPT, Reason, Verdict
from ..reporting.blocks import EARLIER_COPY, OUTAGE, READ, REFUSED, SiteNote
from ..reporting.text import loggable
from ..settings import Config
from .cpu_share import SMALL, CpuShare
from .large_files import LARGE

NOT_IN_REPLAY = SiteNote("is not in the HTTP cache being replayed")

_GUESSED = ", as Windows-1252, since it is not UTF-8 and names no other charset"
_EMPTY = RobotsTxt.parse(b"")


class Kind(Enum):
    """What a lookup found. Each value is the end of a stats key."""

    READ = "read"
    ABSENT = "absent"
    REFUSED = "refused"
    HTML = "html"
    # The status is one of ROBOTS_RFC_DENY_STATUSES.
    CLOSED = "closed"
    UNREACHABLE = "unreachable"
    # There was no lookup, since the file has no say.
    UNASKED = "unasked"


@dataclass(slots=True, eq=False)
class CacheState:
    """What changes about a Site as requests use it. Only ``memory.py`` writes to it."""

    # The number of the first request that went by these rules after a wait.
    first_request: int | None = None
    # The bytes that the rules take, and how far they had been parsed when measured.
    size: int = 0
    growth: Growth | None = None


class Group(NamedTuple):
    """What a file says to one crawler."""

    # The one of the crawler's names that the file is read by.
    name: str
    rules: Rules
    delay: float | None


@dataclass(frozen=True, eq=False)
class Site:
    """The result of one lookup, which is also called a copy of the site's rules.

    What it says never changes. A refresh, even one that fails, makes a new Site.
    """

    origin: Origin
    # This and ``fetched`` are readings of ``monotonic``.
    expires: float
    kind: Kind
    # How the fetch went, as the end of a sentence that begins with "robots.txt".
    fetch: str
    # The verdict on every URL, or None if the rules decide.
    blanket: Verdict | None
    robots: RobotsTxt = _EMPTY
    # The file's URL after any redirects. It is empty if the site has never answered.
    url: str = ""
    fetched: float = -math.inf
    # The verdicts hold only for requests that Scrapy's HTTP cache answers.
    cache_only: bool = False
    # The keys of the routes that failed, or None if no other route would do better.
    tried: frozenset[int] | None = None
    # A middleware dropped the fetch. The next one must go past the middlewares, by the
    # route of a page that they have all let pass.
    filtered: bool = False
    # The error that made the site unreachable.
    error: Exception | None = None
    # What identifies the file in a proof and in the archive.
    copy: Copy = NO_COPY
    # This knows when an unreachable site is to be tried again.
    trouble: Trouble | None = None
    # What the site's tdmrep.json reserves. It is None if that file was not looked up.
    tdmrep: TdmRep | None = None
    # A restriction that the file means for the crawler which first asked, and loses.
    loss: Loss | None = None

    cache_state: CacheState = field(default_factory=CacheState, init=False)
    # The next request nearly always has the same User-Agent as the last one.
    _last_group: dict[str, Group] = field(default_factory=dict, init=False)

    @property
    def fresh(self) -> bool:
        """Whether the copy has not expired, and no new try is due."""
        if self.trouble and not self.trouble.seconds_to_next_try:
            return False
        return monotonic() < self.expires

    @cached_property
    def cpu_share(self) -> CpuShare:
        return CpuShare(is_limited=size_of(self.robots) > SMALL)

    @cached_property
    def is_large(self) -> bool:
        """Whether all work on the file belongs on a thread."""
        return size_of(self.robots) > LARGE

    @property
    def is_down(self) -> bool:
        """Whether the site's requests cannot be sent, but only for now."""
        is_allowed = self.blanket is not None and self.blanket.allowed
        return self.trouble is not None and not is_allowed

    def note(self, agent: str) -> SiteNote:
        """Return what the reports say of the site."""
        return SiteNote(self.fetch, self.group(agent).delay or None)

    def group(self, agent: str) -> Group:
        group = self._last_group.get(agent)
        if group is None:
            rules = rules_for_header(self.robots, agent)
            group = Group(chosen_name(self.robots, agent), rules, rules.crawl_delay)
            self._last_group.clear()
            self._last_group[agent] = group
        return group


def is_past(moment: float) -> bool:
    return monotonic() >= moment


# Sites that have answered.


def answered(
    origin: Origin, answer: Answer, age: float, config: Config, copy: Copy = NO_COPY
) -> Site:
    """Read an answer that the site gave ``age`` seconds ago."""
    fetched = monotonic() - age
    expires = fetched + access.lifetime(answer, config.cache_ttl)
    blanket = access.blanket_verdict(answer.status, config.deny_statuses)
    robots = _EMPTY
    if blanket is None:
        robots = _parse(answer, config)
    kind = _kind_of(answer, blanket, robots)
    fetch = _describe(origin, answer, kind, robots)
    if has_guessed_rules(robots):
        fetch += _GUESSED
    return Site(
        origin, expires, kind, fetch, blanket, robots, answer.url, fetched, copy=copy
    )


def from_file(body: bytes, config: Config, charset: str | None = None) -> Site:
    """Return rules that stand for whichever site they are asked about."""
    answer = Answer(ROBOTS_PATH, 200, body, charset=charset)
    return answered(Origin("", ""), answer, 0, config)


def _parse(answer: Answer, config: Config) -> RobotsTxt:
    profile = profile_of(config.dialect, answer.charset)
    limit = config.max_bytes
    return RobotsTxt(read_served(answer.body, profile, limit, is_cut=answer.truncated))


def _kind_of(answer: Answer, blanket: Verdict | None, robots: RobotsTxt) -> Kind:
    if blanket is None:
        if is_markup(answer.body) and not has_records(robots):
            return Kind.HTML
        return Kind.READ
    if blanket is access.CLOSED:
        return Kind.CLOSED
    if access.meaning_of(answer.status) is Meaning.REFUSED:
        return Kind.REFUSED
    return Kind.ABSENT


def _describe(origin: Origin, answer: Answer, kind: Kind, robots: RobotsTxt) -> str:
    """Return the text for ``Site.fetch``."""
    status = f"HTTP {answer.status}"
    if kind is Kind.CLOSED:
        return (
            f"answered {status}, which ROBOTS_RFC_DENY_STATUSES takes to close the site"
        )
    if kind is Kind.REFUSED:
        return f"{REFUSED} ({status})"
    if kind is Kind.ABSENT:
        if answer.status < 400:
            return "redirects to no file"
        return f"is not available ({status})"

    source = ""
    if answer.url != origin.robots_url:
        # A stored URL may have a query, and the query an API key.
        without_query = answer.url.partition("?")[0]
        source = f" from {loggable(without_query)}"
    if kind is Kind.HTML:
        return f"is an HTML page{source}, with no rules ({status})"

    other_format = foreign_format(answer.body)
    was_unpacked = is_gzip(answer.body) and has_records(robots)
    if other_format and not was_unpacked:
        return f"is {other_format}{source}, not plain text ({status})"
    if answer.truncated:
        return f"{READ}{source} up to the size limit ({status})"
    return f"{READ}{source} ({status})"


# Sites whose rules we do not have, or no longer for sure.


def describe_outage(outage: FailedFetch) -> str:
    return f"{OUTAGE} ({outage.cause})"


def in_trouble(origin: Origin, trouble: Trouble, config: Config) -> Site:
    """The site is unreachable. The copy is fresh until ``trouble`` wants a new try."""
    is_allowed = config.unreachable == "allow" and trouble.time_is_up
    return Site(
        origin,
        expires=monotonic() + access.MAX_LIFETIME,
        kind=Kind.UNREACHABLE,
        fetch=describe_outage(trouble.failure),
        blanket=Verdict(is_allowed, Reason.unreachable),
        error=trouble.failure.error,
        trouble=trouble,
    )


def stale(site: Site, outage: FailedFetch, seconds: float) -> Site:
    """RFC 9309 2.4: during an outage, a copy may be used after it has expired."""
    return replace(
        site,
        expires=monotonic() + seconds,
        fetch=f"{describe_outage(outage)}, {EARLIER_COPY}",
        filtered=outage.filtered,
    )


def filtered_out(
    origin: Origin, outage: FailedFetch, seconds: float, config: Config
) -> Site:
    """One of the project's middlewares has dropped the request for robots.txt."""
    return Site(
        origin,
        expires=monotonic() + seconds,
        kind=Kind.UNREACHABLE,
        fetch=describe_outage(outage),
        blanket=Verdict(config.unreachable == "allow", Reason.unreachable),
        filtered=True,
        error=outage.error,
    )


def not_in_replay(origin: Origin, config: Config) -> Site:
    """The crawl replays Scrapy's HTTP cache, and that has no robots.txt of the site."""
    return Site(
        origin,
        expires=monotonic() + config.cache_ttl,
        kind=Kind.UNREACHABLE,
        fetch=NOT_IN_REPLAY.fetch,
        blanket=access.UNAVAILABLE,
        cache_only=config.unreachable != "allow",
    )


def too_large(site: Site) -> Site:
    """Stand in for a file that would take more memory than the whole cache has."""
    fetch = describe_outage(
        FailedFetch("its rules take more memory than the cache has")
    )
    return Site(site.origin, site.expires, Kind.UNREACHABLE, fetch, access.UNREACHABLE)


def unasked(origin: Origin, verdict: Verdict = EXEMPT) -> Site:
    """Stand in for a site whose file has no say. The result is put in no cache."""
    return Site(origin, math.inf, Kind.UNASKED, "", verdict)
