"""A parsed robots.txt, and the rules that it has for one crawler.

Both are built on first use. Two threads may build the same thing twice, but neither sees it half done.
"""

from collections.abc import Collection
from copy import copy
from typing import NamedTuple

from . import usage
from .agents import identify, is_browsers_header, is_star, names_in, product_token
from .delays import longest_delay
from .dialect import Dialect, profile_of
from .encoding import is_utf8, octets_of, utf8
from .groups import AgentRuns, Selection, select
from .lines import ALLOW, DISALLOW, SITEMAP, Source, read_source
from .matcher import Matcher
from .targets import target_of
from .verdict import Reason, Verdict

_BODY_TYPES = (bytes, bytearray, memoryview, str)
_MAX_AGENTS = 64  # names that one file remembers. Forgetting one costs no more than a look at the User-agent lines


class Sitemap(NamedTuple):
    url: str
    line_number: int


class Record(NamedTuple):
    value: str
    line_number: int


class Rules(Matcher):
    """What a robots.txt says to one crawler. Get it from ``RobotsTxt.for_agent``."""

    __slots__ = ("_agent", "_delay", "_records", "_statements")

    def __init__(self, source: Source, identity: str) -> None:
        self._agent, rules, records = select(source, identity)
        super().__init__(source, rules)
        self._delay = longest_delay(records)
        self._records = tuple(records)
        self._statements: tuple[usage.Statement, ...] | None = None

    @property
    def crawl_delay(self) -> float | None:
        """Seconds between requests, from Crawl-delay and Request-rate."""
        return self._delay[0]

    def usage(self, url: str) -> dict[str, bool]:
        """What the site says its content at ``url`` may be used for. An absent purpose is not stated."""
        return {purpose: allowed for purpose, (allowed, _) in self._usage(url).items()}

    def _usage(self, url: str) -> dict[str, tuple[bool, int]]:
        profile = self._source.profile
        if self._statements is None:
            self._statements = tuple(usage.read_statements(self._records, profile))
        return (
            usage.decide(self._statements, target_of(url, profile))
            if self._statements
            else {}
        )


class RobotsTxt:
    """A robots.txt file. Immutable, and safe to share between threads."""

    __slots__ = ("_rules", "_shared", "_sitemaps", "_source")

    def __init__(self, source: Source) -> None:
        self._source = source
        self._rules: dict[str, Rules] = {}
        self._sitemaps: tuple[Sitemap, ...] | None = None

    @classmethod
    def parse(
        cls,
        body: bytes | str,
        dialect: str | Dialect = "rfc9309",
        max_bytes: int | None = None,
    ) -> "RobotsTxt":
        """Read the first ``max_bytes`` of ``body``, or else as many as the dialect does. No content makes it raise."""
        if not isinstance(body, _BODY_TYPES):
            raise TypeError(f"body must be bytes or str, not {type(body).__name__}")
        if max_bytes is not None and (type(max_bytes) is not int or max_bytes < 1):
            raise ValueError(
                f"max_bytes must be a whole number above 0, not {max_bytes!r}"
            )
        return cls(
            read_source(
                utf8(body) if isinstance(body, str) else bytes(body),
                profile_of(dialect),
                max_bytes,
            )
        )

    @property
    def sitemaps(self) -> tuple[Sitemap, ...]:
        """In file order and as written, without empty lines and repeats."""
        if self._sitemaps is None:
            first: dict[str, int] = {}
            for number, kind, value in self._source.lines():
                if kind is SITEMAP and value:
                    first.setdefault(self._source.text_of(value), number)
            self._sitemaps = tuple(
                Sitemap(url, number) for url, number in first.items()
            )
        return self._sitemaps

    def records(self, key: str) -> tuple[Record, ...]:
        """Every line with this key, in any letter case and in any group. A value is as written, without its comment."""
        if not isinstance(key, str):
            raise TypeError(f"key must be str, not {type(key).__name__}")
        found = self._source.values_of(octets_of(key.strip().removesuffix(":")).lower())
        return tuple(
            Record(self._source.text_of(value), number) for number, value in found
        )

    def for_agent(self, agent: str) -> Rules:
        """The rules for a product token, or for the crawler that a whole User-Agent header names."""
        if is_browsers_header(agent) and not self._source.profile.plain_tokens:
            agent = chosen_name(self, agent)
        return self._for_name(agent)

    def _for_name(self, agent: str) -> Rules:
        profile = self._source.profile
        identity = identify(agent, profile.agent_globs, profile.plain_tokens)
        rules = self._rules.get(identity)
        if rules is None:
            # Nearly every file is read by one name only, and need not be prepared for more.
            rules = (
                self._share(identity) if self._rules else Rules(self._source, identity)
            )
            if len(self._rules) >= _MAX_AGENTS:
                self._rules = {}
            self._rules[identity] = rules
        return rules

    def _share(self, identity: str) -> Rules:
        """Names that the same groups speak to have one index between them, however many they are."""
        if not hasattr(self, "_shared"):
            runs = AgentRuns(self._source)
            known = {
                runs.naming(name)[1]: rules for name, rules in list(self._rules.items())
            }
            self._shared: tuple[AgentRuns, dict[frozenset[int], Rules]] = runs, known
        runs, known = self._shared
        agent, key = runs.naming(identity)
        if (rules := known.get(key)) is None:
            rules = known[key] = Rules(self._source, identity)
        if agent is not None and agent != rules._agent:
            rules = copy(rules)
            rules._agent = agent
        return rules


# The rest of the package asks these of the two classes. They are functions to keep them out of the public API.


def rules_for_header(robots: RobotsTxt, header: str) -> Rules:
    """As ``for_agent``, but takes a header even in a dialect that would not, or several names."""
    return robots._for_name(_agent_in(robots, header))


def _agent_in(robots: RobotsTxt, header: str) -> str:
    name = chosen_name(robots, header)
    return product_token(name) if robots._source.profile.plain_tokens else name


def chosen_name(robots: RobotsTxt, agent: str) -> str:
    """Of a crawler's names, the first that the file has a group for; failing that, the first."""
    names = names_in(agent)
    for name in names if len(names) > 1 else ():
        group = rules_for_header(robots, name)._agent
        if group is not None and not is_star(group, robots._source.profile):
            return name
    return names[0]


def rule_sets(robots: RobotsTxt) -> Collection[Rules]:
    """One for each index that has been built."""
    return (robots._shared[1] if hasattr(robots, "_shared") else robots._rules).values()


def size_of(robots: RobotsTxt) -> int:
    return len(robots._source.text)


def has_records(robots: RobotsTxt) -> bool:
    return bool(robots._source.lines())


def has_guessed_rules(robots: RobotsTxt) -> bool:
    """Whether a rule is read as Windows-1252 for want of a charset."""
    source = robots._source
    if (
        source.profile.charset
        or not source.profile.repair_encoding
        or is_utf8(source.text.encode("latin-1"))
    ):
        return False
    return any(
        kind in (ALLOW, DISALLOW) and not is_utf8(value.encode("latin-1"))
        for _, kind, value in source.lines()
    )


def group_of(rules: Rules) -> str | None:
    """The User-agent value of the group that applies."""
    return None if rules._agent is None else rules._source.text_of(rules._agent)


def lines_for(robots: RobotsTxt, header: str) -> tuple[Source, Selection]:
    """The lines that ``rules_for_header`` is built from."""
    source, profile = robots._source, robots._source.profile
    return source, select(
        source,
        identify(_agent_in(robots, header), profile.agent_globs, profile.plain_tokens),
    )


def delay_refusal(rules: Rules) -> Verdict:
    """A refusal that names the line of ``crawl_delay``, which must not be None."""
    number = rules._delay[1]
    return Verdict(False, Reason.crawl_delay, number, rules._source.quote(number))


def usage_refusal(rules: Rules, url: str, purposes: Collection[str]) -> Verdict | None:
    """A refusal if the site withholds ``url`` from one of the purposes."""
    for purpose, (allowed, number) in rules._usage(url).items():
        if purpose in purposes and not allowed:
            return Verdict(False, Reason.usage, number, rules._source.quote(number))
    return None
