"""What is known of one origin's robots.txt, and the verdicts that follow from it."""

import math
from dataclasses import dataclass, replace
from time import monotonic

from ..protocol import access
from ..protocol.access import Answer
from ..protocol.encoding import LOOKAHEAD
from ..protocol.origins import Origin, is_robots_url
from ..protocol.robots import RobotsTxt, Rules, delay_refusal, rules_for_header, usage_refusal
from ..protocol.targets import ROBOTS_PATH, without_dot_segments
from ..protocol.verdict import NO_RULE, Reason, Verdict
from ..reporting.blocks import SiteNote
from ..reporting.text import loggable
from ..settings import Config

NOT_IN_REPLAY = SiteNote("is not in the HTTP cache being replayed")

_EMPTY = RobotsTxt.parse(b"")


@dataclass(frozen=True, eq=False)
class Site:
    """The result of one lookup. It never changes: a refresh, even a failed one, makes a new one."""

    origin: Origin
    expires: float
    fetch: str  # how the fetch went, as the end of the sentence "robots.txt ..."
    blanket: Verdict | None  # for every URL; None if the rules decide
    robots: RobotsTxt = _EMPTY
    url: str = ""  # of the file, after redirects; empty if the site never answered
    fetched: float = -math.inf
    cache_only: bool = False  # good only for requests that Scrapy's HTTP cache answers

    @property
    def fresh(self) -> bool:
        return monotonic() < self.expires

    def note(self, agent: str) -> SiteNote:
        return SiteNote(self.fetch, self.rules(agent).crawl_delay or None)

    def rules(self, agent: str) -> Rules:
        return rules_for_header(self.robots, agent)


def answered(origin: Origin, answer: Answer, age: float, config: Config) -> Site:
    fetched = monotonic() - age
    expires = fetched + access.lifetime(answer, config.cache_ttl)
    blanket = access.blanket_verdict(answer.status, config.deny_statuses)
    limit = min(config.max_bytes, len(answer.body) - LOOKAHEAD) if answer.truncated else config.max_bytes
    robots = _EMPTY if blanket is not None else RobotsTxt.parse(answer.body, config.dialect, limit)
    return Site(origin, expires, describe(origin, answer, blanket), blanket, robots, answer.url, fetched)


def from_file(body: bytes, config: Config) -> Site:
    """Rules that stand for whichever site they are asked about."""
    return answered(Origin("", ""), Answer(ROBOTS_PATH, 200, body), 0, config)


def unreachable(origin: Origin, cause: str, seconds: float, config: Config) -> Site:
    verdict = Verdict(config.unreachable == "allow", Reason.unreachable)
    return Site(origin, monotonic() + seconds, f"was unreachable ({cause})", verdict)


def stale(site: Site, cause: str, seconds: float) -> Site:
    """RFC 9309 2.4: a copy may be used for longer during an outage."""
    return replace(site, expires=monotonic() + seconds, fetch=f"was unreachable ({cause}), so an earlier copy was used")


def not_in_replay(origin: Origin, config: Config) -> Site:
    expires = monotonic() + config.cache_ttl
    return Site(origin, expires, NOT_IN_REPLAY.fetch, access.UNAVAILABLE, cache_only=config.unreachable == "deny")


def describe(origin: Origin, answer: Answer, blanket: Verdict | None) -> str:
    if blanket is access.CLOSED:
        return f"answered HTTP {answer.status}, which ROBOTS_RFC_DENY_STATUSES takes to close the site"
    if blanket is not None:
        return "redirects to no file" if answer.status < 400 else f"is not available (HTTP {answer.status})"
    source = "" if answer.url == origin.robots_url else f" from {loggable(answer.url)}"
    return f"was read{source}{' up to the size limit' if answer.truncated else ''} (HTTP {answer.status})"


def judge(site: Site, url: str, agent: str, config: Config, *, sent_as_is: bool) -> Verdict:
    """Some download handlers resolve dot segments, and so ask the site for another path than the URL's."""
    verdict = _as_written(site, url, agent, config)
    if verdict.allowed and not sent_as_is and ("/." in url or "/%2" in url):
        return _as_written(site, without_dot_segments(url), agent, config)
    return verdict


def _as_written(site: Site, url: str, agent: str, config: Config) -> Verdict:
    verdict = _by_site(site, url, site.rules(agent), config)
    # RFC 9309 2.2.2: the /robots.txt URI is implicitly allowed, whatever the dialect or the site's state.
    return verdict if verdict.allowed or not is_robots_url(url) else NO_RULE


def _by_site(site: Site, url: str, rules: Rules, config: Config) -> Verdict:
    if site.blanket is not None:
        return site.blanket
    verdict = rules.check(url)
    if verdict.allowed:
        if config.purposes and (refusal := usage_refusal(rules, url, config.purposes)) is not None:
            return refusal
        if config.skips(rules.crawl_delay or 0):
            return delay_refusal(rules)
    return verdict
