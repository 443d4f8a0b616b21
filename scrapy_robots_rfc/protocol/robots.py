"""A parsed robots.txt, and the rules that it has for one crawler.

Parsing only decodes the file. A crawler's rules are built when they are first asked
for, and so are the sitemaps. Two threads may build the same thing twice, but neither
sees it half done.
"""

from collections.abc import Collection
from copy import copy
from typing import NamedTuple

from .agents import identify, is_browsers_header, is_star, names_in, product_token
from .compression import is_gzip, salvaged
from .delays import longest_delay
from .dialect import Dialect, Profile, profile_of
from .encoding import LOOKAHEAD, is_utf8, octets_of, utf8
from .groups import AgentRuns, Selection, select
from .lines import RULE_KINDS, SITEMAP, Source, read_source
from .markup import unwrapped
from .matcher import Matcher
from .targets import target_of
from .training import TrainingRules
from .usage import Statement, decide, statements_of
from .verdict import Reason, Verdict

_BODY_TYPES = (bytes, bytearray, memoryview, str)

# How many crawlers' names one file remembers. The rules themselves are kept, so a name
# that was forgotten costs no more than another look at the User-agent lines.
_MAX_AGENTS = 64


class Sitemap(NamedTuple):
    """A Sitemap line."""

    url: str
    line_number: int


class Record(NamedTuple):
    """A line that ``RobotsTxt.records`` has found."""

    value: str
    line_number: int


class Rules(Matcher):
    """What a robots.txt says to one crawler. Get it from ``RobotsTxt.for_agent``."""

    __slots__ = ("_agent", "_delay", "_identity", "_statements")

    def __init__(self, source: Source, identity: str) -> None:
        selection = select(source, identity)
        super().__init__(source, selection.rules)
        self._identity = identity
        # The User-agent value of the group that applies.
        self._agent = selection.agent
        # The seconds, and the number of the line that asks for them.
        self._delay = longest_delay(selection.records)
        self._statements: tuple[Statement, ...] | None = None
        source.parts_made += 1

    @property
    def crawl_delay(self) -> float | None:
        """Seconds between requests, from Crawl-delay and Request-rate."""
        return self._delay[0]

    def usage(self, url: str) -> dict[str, bool]:
        """Return what the site says that its content at ``url`` may be used for.

        A purpose that the site says nothing about is absent.
        """
        return {purpose: allowed for purpose, (allowed, _) in self._usage(url).items()}

    def _usage(self, url: str) -> dict[str, tuple[bool, int]]:
        """As ``usage``, but each answer comes with the number of its line."""
        statements = self._usage_statements()
        if not statements:
            return {}
        return decide(statements, target_of(url, self._source.profile))

    def _usage_statements(self) -> tuple[Statement, ...]:
        """Most crawls have no purposes, so these are read only on demand."""
        if self._statements is None:
            source = self._source
            selection = select(source, self._identity)
            self._statements = statements_of(selection, source.profile)
            source.parts_made += 1
        return self._statements


class RobotsTxt:
    """A robots.txt file. It is immutable, and safe to share between threads."""

    __slots__ = ("_rules", "_shared", "_sitemaps", "_source", "_training")

    # The file's User-agent lines, and the rules for each set of runs that names some
    # crawler. Nearly every file is read under one name, so a second name sets this.
    _shared: tuple[AgentRuns, dict[frozenset[int], Rules]]

    def __init__(self, source: Source) -> None:
        self._source = source
        self._rules: dict[str, Rules] = {}  # by the crawler's identity
        self._sitemaps: tuple[Sitemap, ...] | None = None
        self._training: TrainingRules | None = None

    @classmethod
    def parse(
        cls,
        body: bytes | str,
        dialect: str | Dialect = "rfc9309",
        max_bytes: int | None = None,
    ) -> "RobotsTxt":
        """Read the first ``max_bytes`` of ``body``, or as many as the dialect does.

        Nothing in the content makes this raise.
        """
        if not isinstance(body, _BODY_TYPES):
            raise TypeError(f"body must be bytes or str, not {type(body).__name__}")
        if max_bytes is not None and (type(max_bytes) is not int or max_bytes < 1):
            raise ValueError(
                f"max_bytes must be a whole number above 0, not {max_bytes!r}"
            )
        raw = utf8(body) if isinstance(body, str) else bytes(body)
        profile = profile_of(dialect)
        limit = max_bytes or profile.max_bytes
        if not profile.repair_encoding:
            return cls(read_source(raw, profile, limit))
        # A crawl stops its download at this size, and unpacks a gzip file up to it.
        size = limit + LOOKAHEAD
        raw = salvaged(raw, size) if is_gzip(raw) else raw[:size]
        return cls(read_served(raw, profile, limit, is_cut=len(raw) >= size))

    @property
    def sitemaps(self) -> tuple[Sitemap, ...]:
        """The sitemaps in file order and as written, without empty ones and repeats."""
        if self._sitemaps is None:
            by_url: dict[str, Sitemap] = {}
            for number, kind, value in self._source.lines():
                if kind is SITEMAP and value:
                    url = self._source.text_of(value)
                    by_url.setdefault(url, Sitemap(url, number))
            self._sitemaps = tuple(by_url.values())
            self._source.parts_made += 1
        return self._sitemaps

    def records(self, key: str) -> tuple[Record, ...]:
        """Return every line with this key, in any letter case and in any group.

        A value is as written, without its comment.
        """
        if not isinstance(key, str):
            raise TypeError(f"key must be str, not {type(key).__name__}")
        key = key.strip().removesuffix(":")
        found = self._source.values_of(octets_of(key).lower())
        return tuple(
            Record(self._source.text_of(value), number) for number, value in found
        )

    def for_agent(self, agent: str) -> Rules:
        """Return the rules for a product token, or for a whole User-Agent header."""
        if is_browsers_header(agent) and not self._source.profile.plain_tokens:
            agent = chosen_name(self, agent)
        return self._for_name(agent)

    def _for_name(self, name: str) -> Rules:
        profile = self._source.profile
        identity = identify(name, profile.agent_globs, profile.plain_tokens)
        rules = self._rules.get(identity)
        if rules is not None:
            return rules

        if self._rules:
            rules = self._shared_rules(identity)
        else:
            rules = Rules(self._source, identity)
        if len(self._rules) >= _MAX_AGENTS:
            self._rules = {}
        self._rules[identity] = rules
        return rules

    def _shared_rules(self, identity: str) -> Rules:
        """Return the rules for a further name.

        All names that the same groups apply to share one index, so that memory does not
        grow with the number of names.
        """
        if not hasattr(self, "_shared"):
            self._start_sharing()
        agent_runs, by_runs = self._shared
        agent, runs = agent_runs.naming(identity)
        rules = by_runs.get(runs)
        if rules is None:
            rules = Rules(self._source, identity)
            by_runs[runs] = rules
        if agent is not None and agent != rules._agent:
            # A shallow copy shares the index, but reports its own User-agent line.
            rules = copy(rules)
            rules._agent = agent
        return rules

    def _start_sharing(self) -> None:
        agent_runs = AgentRuns(self._source)
        by_runs = {}
        # The items are copied, since another thread may add one.
        for identity, rules in list(self._rules.items()):
            _, runs = agent_runs.naming(identity)
            by_runs[runs] = rules
        self._shared = (agent_runs, by_runs)


# The rest of the package needs the following from the two classes. They are functions
# and not methods, to keep them out of the public API.


def read_served(body: bytes, profile: Profile, limit: int, *, is_cut: bool) -> Source:
    """Read a response's body, which a browser may have wrapped in HTML."""
    body = unwrapped(body)
    if is_cut:
        # The reader must see that the file goes on, or it would obey half a line.
        limit = min(limit, len(body) - LOOKAHEAD)
    return read_source(body, profile, limit)


def rules_for_header(robots: RobotsTxt, header: str) -> Rules:
    """As ``for_agent``, but take a list of names too, and a header in any dialect."""
    name = chosen_name(robots, header)
    if robots._source.profile.plain_tokens:
        name = product_token(name)
    return robots._for_name(name)


def lines_for(robots: RobotsTxt, header: str) -> tuple[Source, Selection]:
    """Return the lines that ``rules_for_header`` builds its rules from."""
    source = robots._source
    profile = source.profile
    name = chosen_name(robots, header)
    if profile.plain_tokens:
        name = product_token(name)
    identity = identify(name, profile.agent_globs, profile.plain_tokens)
    return source, select(source, identity)


def chosen_name(robots: RobotsTxt, agent: str) -> str:
    """Return the first of a crawler's names that has a group, or else its first."""
    names = names_in(agent)
    if len(names) > 1:
        for name in names:
            if has_own_group(rules_for_header(robots, name)):
                return name
    return names[0]


def has_own_group(rules: Rules) -> bool:
    """Return whether the file names the crawler, which is then not bound by ``*``."""
    group = rules._agent
    return group is not None and not is_star(group, rules._source.profile)


def size_of(robots: RobotsTxt) -> int:
    """Return the number of octets that were read."""
    return len(robots._source.text)


def text_as_read(robots: RobotsTxt) -> str:
    """Return the file as text, in the lines whose numbers the verdicts give."""
    source = robots._source
    return "\n".join(map(source.text_of, source.text.split("\n")))


def has_records(robots: RobotsTxt) -> bool:
    """Return whether any line of the file means something to a crawler."""
    return bool(robots._source.lines())


def has_guessed_rules(robots: RobotsTxt) -> bool:
    """Return whether a rule is read as Windows-1252 for want of a charset."""
    source = robots._source
    if source.profile.charset or not source.profile.repair_encoding:
        return False
    if source.text.isascii() or is_utf8(source.text.encode("latin-1")):
        return False
    for _, kind, value in source.lines():
        if kind in RULE_KINDS and not is_utf8(value.encode("latin-1")):
            return True
    return False


def group_of(rules: Rules) -> str | None:
    """Return the User-agent value of the group that applies."""
    if rules._agent is None:
        return None
    return rules._source.text_of(rules._agent)


def delay_refusal(rules: Rules) -> Verdict:
    """Return a refusal that names the line of ``crawl_delay``, which must be set."""
    _, number = rules._delay
    return Verdict(False, Reason.crawl_delay, number, rules._source.quote(number))


def usage_refusal(rules: Rules, url: str, purposes: Collection[str]) -> Verdict | None:
    """Return a refusal if the site withholds ``url`` from one of the purposes."""
    for purpose, (allowed, number) in rules._usage(url).items():
        if purpose in purposes and not allowed:
            return Verdict(False, Reason.usage, number, rules._source.quote(number))
    return None


def grants_purpose(rules: Rules, purpose: str) -> bool:
    """Return whether any line says yes to the purpose, for whatever path."""
    statements = rules._usage_statements()
    return any((purpose, True) in statement.choices for statement in statements)


def training_refusal(
    robots: RobotsTxt, url: str, agents: tuple[str, ...]
) -> Verdict | None:
    """Return a refusal if a group that names one of ``agents`` disallows ``url``."""
    training = robots._training
    if training is None or training.agents != agents:
        training = TrainingRules(robots._source, agents)
        robots._training = training
    return training.refusal(url)
