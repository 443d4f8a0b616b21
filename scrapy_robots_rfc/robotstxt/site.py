"""What is known of one origin's robots.txt, and the verdicts that follow from it."""

import math
from dataclasses import dataclass, replace
from enum import Enum
from time import monotonic

from ..crawl.trouble import Trouble
from ..protocol import access
from ..protocol.access import Answer, Meaning, Outage
from ..protocol.compression import is_gzip
from ..protocol.copies import NO_COPY, Copy
from ..protocol.dialect import profile_of
from ..protocol.encoding import LOOKAHEAD
from ..protocol.lines import read_source
from ..protocol.markup import foreign_format, is_markup, unwrapped
from ..protocol.origins import Origin
from ..protocol.robots import (
    RobotsTxt,
    Rules,
    chosen_name,
    has_guessed_rules,
    has_records,
    rules_for_header,
    size_of,
)
from ..protocol.targets import ROBOTS_PATH
from ..protocol.verdict import EXEMPT, Reason, Verdict
from ..reporting.blocks import EARLIER_COPY, OUTAGE, READ, REFUSED, SiteNote
from ..reporting.text import loggable
from ..settings import Config
from .large_files import LARGE

NOT_IN_REPLAY = SiteNote("is not in the HTTP cache being replayed")

_GUESSED = ", as Windows-1252, since it is not UTF-8 and names no other charset"
_EMPTY = RobotsTxt.parse(b"")


class Kind(Enum):
    """What a lookup found. The values end the stats keys."""

    READ = "read"
    ABSENT = "absent"
    REFUSED = "refused"
    HTML = "html"
    CLOSED = "closed"  # by ROBOTS_RFC_DENY_STATUSES
    UNREACHABLE = "unreachable"
    UNASKED = "unasked"  # there was no lookup, since the file has no say


@dataclass(frozen=True, eq=False)
class Site:
    """The result of one lookup. It never changes: a refresh, even a failed one, makes a new one."""

    origin: Origin
    expires: float
    kind: Kind
    fetch: str  # how the fetch went, as the end of the sentence "robots.txt ..."
    blanket: Verdict | None  # for every URL; None if the rules decide
    robots: RobotsTxt = _EMPTY
    url: str = ""  # of the file, after redirects; empty if the site never answered
    fetched: float = -math.inf
    cache_only: bool = False  # good only for requests that Scrapy's HTTP cache answers
    tried: frozenset[int] | None = (
        None  # the keys of the routes that failed; None if no other would do better
    )
    filtered: bool = False  # a middleware dropped the fetch, so it takes a page that they have all let pass
    error: Exception | None = None  # that made it unreachable
    copy: Copy = NO_COPY
    trouble: Trouble | None = (
        None  # It knows when an unreachable site is to be tried again.
    )

    @property
    def fresh(self) -> bool:
        return not is_past(self.expires) and not (
            self.trouble and not self.trouble.seconds_left
        )

    @property
    def is_large(self) -> bool:
        return size_of(self.robots) > LARGE

    @property
    def is_down(self) -> bool:
        """Its requests cannot be sent, but only for now."""
        return self.trouble is not None and not self.blanket

    def note(self, agent: str) -> SiteNote:
        return SiteNote(self.fetch, self.rules(agent).crawl_delay or None)

    def name(self, agent: str) -> str:
        """Which of the crawler's names the file is read by."""
        return chosen_name(self.robots, agent)

    def rules(self, agent: str) -> Rules:
        return rules_for_header(self.robots, agent)


def is_past(moment: float) -> bool:
    return monotonic() >= moment


def answered(
    origin: Origin, answer: Answer, age: float, config: Config, copy: Copy = NO_COPY
) -> Site:
    fetched = monotonic() - age
    expires = fetched + access.lifetime(answer, config.cache_ttl)
    blanket = access.blanket_verdict(answer.status, config.deny_statuses)
    robots = _EMPTY if blanket is not None else _parse(answer, config)
    kind = _kind_of(answer, blanket, robots)
    fetch = _describe(origin, answer, kind, robots) + (
        _GUESSED if has_guessed_rules(robots) else ""
    )
    return Site(
        origin, expires, kind, fetch, blanket, robots, answer.url, fetched, copy=copy
    )


def _parse(answer: Answer, config: Config) -> RobotsTxt:
    body = unwrapped(answer.body)
    limit = (
        min(config.max_bytes, len(body) - LOOKAHEAD)
        if answer.truncated
        else config.max_bytes
    )
    return RobotsTxt(
        read_source(body, profile_of(config.dialect, answer.charset), limit)
    )


def _kind_of(answer: Answer, blanket: Verdict | None, robots: RobotsTxt) -> Kind:
    if blanket is None:
        return (
            Kind.HTML
            if is_markup(answer.body) and not has_records(robots)
            else Kind.READ
        )
    if blanket is access.CLOSED:
        return Kind.CLOSED
    return (
        Kind.REFUSED
        if access.meaning_of(answer.status) is Meaning.REFUSED
        else Kind.ABSENT
    )


def from_file(body: bytes, config: Config, charset: str | None = None) -> Site:
    """Rules that stand for whichever site they are asked about."""
    return answered(
        Origin("", ""), Answer(ROBOTS_PATH, 200, body, charset=charset), 0, config
    )


def describe_outage(outage: Outage) -> str:
    return f"{OUTAGE} ({outage.cause})"


def in_trouble(origin: Origin, trouble: Trouble, config: Config) -> Site:
    verdict = Verdict(
        config.unreachable == "allow" and trouble.time_is_up, Reason.unreachable
    )
    fetch, error = describe_outage(trouble.failure), trouble.failure.error
    expires = monotonic() + access.MAX_LIFETIME
    return Site(
        origin, expires, Kind.UNREACHABLE, fetch, verdict, error=error, trouble=trouble
    )


def filtered_out(
    origin: Origin, outage: Outage, seconds: float, config: Config
) -> Site:
    """One of the project's middlewares has dropped the request for robots.txt."""
    verdict = Verdict(config.unreachable == "allow", Reason.unreachable)
    expires = monotonic() + seconds
    return Site(
        origin,
        expires,
        Kind.UNREACHABLE,
        describe_outage(outage),
        verdict,
        filtered=True,
        error=outage.error,
    )


def too_large(site: Site) -> Site:
    """Stands in for a file that would take more memory than the whole cache has. Its rules are unknown to us."""
    fetch = describe_outage(Outage("its rules take more memory than the cache has"))
    return Site(site.origin, site.expires, Kind.UNREACHABLE, fetch, access.UNREACHABLE)


def unasked(origin: Origin, verdict: Verdict = EXEMPT) -> Site:
    """Stands in for a site whose file has no say. It is in no cache."""
    return Site(origin, math.inf, Kind.UNASKED, "", verdict)


def stale(site: Site, outage: Outage, seconds: float) -> Site:
    """RFC 9309 2.4: a copy may be used for longer during an outage."""
    fetch = f"{describe_outage(outage)}, {EARLIER_COPY}"
    return replace(
        site, expires=monotonic() + seconds, fetch=fetch, filtered=outage.filtered
    )


def not_in_replay(origin: Origin, config: Config) -> Site:
    expires, cache_only = monotonic() + config.cache_ttl, config.unreachable != "allow"
    return Site(
        origin,
        expires,
        Kind.UNREACHABLE,
        NOT_IN_REPLAY.fetch,
        access.UNAVAILABLE,
        cache_only=cache_only,
    )


def _describe(origin: Origin, answer: Answer, kind: Kind, robots: RobotsTxt) -> str:
    if kind is Kind.CLOSED:
        return f"answered HTTP {answer.status}, which ROBOTS_RFC_DENY_STATUSES takes to close the site"
    if kind is Kind.REFUSED:
        return f"{REFUSED} (HTTP {answer.status})"
    if kind is Kind.ABSENT:
        return (
            "redirects to no file"
            if answer.status < 400
            else f"is not available (HTTP {answer.status})"
        )
    # A stored URL may have a query, and that a key.
    source = (
        ""
        if answer.url == origin.robots_url
        else f" from {loggable(answer.url.partition('?')[0])}"
    )
    if kind is Kind.HTML:
        return f"is an HTML page{source}, with no rules (HTTP {answer.status})"
    if not (is_gzip(answer.body) and has_records(robots)) and (
        what := foreign_format(answer.body)
    ):
        return f"is {what}{source}, not plain text (HTTP {answer.status})"
    return f"{READ}{source}{' up to the size limit' if answer.truncated else ''} (HTTP {answer.status})"
