"""The user's own lines of robots.txt, which come before a site's."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from .delays import longest_delay
from .dialect import NAMED
from .lines import AGENT, ALLOW, RULE_KINDS, Line, Source, read_source
from .matcher import Matcher
from .origins import with_parents
from .patterns import read_pattern, spellings
from .robots import RobotsTxt, rules_for_header
from .verdict import Reason, Verdict

EVERY_HOST = "*"

# The user's dialect is for reading other people's files as another crawler does, so it
# does not apply here.
_PROFILE = NAMED["rfc9309"]


def own_source(body: bytes) -> Source:
    return read_source(body, _PROFILE)


class Entry:
    """Owns the lines that the user gave for one host.

    The lines above the first User-agent line are *common*. They hold for every crawler,
    beside the lines of that crawler's group.
    """

    __slots__ = (
        "_common",
        "_common_delay",
        "_groups",
        "_lengths",
        "has_allow_line",
        "longest_delay",
    )

    def __init__(self, source: Source) -> None:
        lines = source.lines()
        common = _above_first_group(lines)
        common_rules = [line for line in common if line[1] in RULE_KINDS]
        self._common = Matcher(source, common_rules)
        self._common_delay = longest_delay(common)[0] or 0
        self._groups: RobotsTxt | None = None
        if len(common) < len(lines):
            self._groups = RobotsTxt(source)
        # The length of each rule, by the number of its line.
        self._lengths: dict[int, int] = {}
        for number, kind, value in lines:
            if kind in RULE_KINDS:
                self._lengths[number] = _rule_length(value)
        self.longest_delay = longest_delay(lines)[0] or 0
        self.has_allow_line = any(kind is ALLOW for _, kind, _ in lines)

    def matches(self, url: str, agent: str) -> Iterator[tuple[int, Verdict]]:
        """Yield the best common rule and the group's best, as length and verdict."""
        matchers = [self._common]
        if self._groups:
            matchers.append(rules_for_header(self._groups, agent))
        for matcher in matchers:
            verdict = matcher.check(url)
            if verdict.line_number:
                yield self._lengths[verdict.line_number], verdict

    def delay(self, agent: str) -> float:
        if not self._groups:
            return self._common_delay
        group_delay = rules_for_header(self._groups, agent).crawl_delay
        return max(self._common_delay, group_delay or 0)


@dataclass(frozen=True)
class OwnRules:
    """The entries of ROBOTS_RFC_OWN_RULES. The object is false if there are none.

    An entry applies to its host and to all subdomains of that host.
    """

    # A host can be spelt in several ways, and so can have several entries.
    _by_host: dict[str, list[Entry]]
    longest_delay: float = 0

    @classmethod
    def of(cls, entries: Iterable[tuple[str, Entry]]) -> "OwnRules":
        by_host: dict[str, list[Entry]] = {}
        longest: float = 0
        for host, entry in entries:
            by_host.setdefault(host, []).append(entry)
            longest = max(longest, entry.longest_delay)
        return cls(by_host, longest)

    def __bool__(self) -> bool:
        return bool(self._by_host)

    def cover(self, host: str) -> bool:
        """Return whether any entry applies to the host."""
        if not self._by_host:
            return False
        return bool(self._entries(host))

    def check(self, host: str, url: str, agent: str) -> Verdict | None:
        """Return the verdict of the own rules, or None to leave the URL to the site.

        The longest match wins, then the entry nearest to the host, then Allow.
        """
        if not self._by_host:
            return None
        best = None
        best_rank = None
        for distance, entry in self._entries(host):
            for length, verdict in entry.matches(url, agent):
                rank = (length, -distance, verdict.allowed)
                if best_rank is None or rank > best_rank:
                    best = verdict
                    best_rank = rank
        if best is None:
            return None
        return replace(best, reason=Reason.own_rule)

    def forbid_all(self, host: str, agent: str) -> bool:
        """Return whether the entries surely leave no page of the host."""
        if any(entry.has_allow_line for _, entry in self._entries(host)):
            return False
        # Only a pattern that matches every path matches both of these.
        first, second = (self.check(host, path, agent) for path in ("/", "/~"))
        return first is not None and first == second

    def delay(self, host: str, agent: str) -> float:
        """Return the longest delay that any entry asks of the crawler on this host."""
        if not self.longest_delay:
            return 0
        return max((entry.delay(agent) for _, entry in self._entries(host)), default=0)

    def _entries(self, host: str) -> list[tuple[int, Entry]]:
        """Return the entries that apply, each with its distance in levels of domain."""
        found = []
        for distance, name in enumerate([*with_parents(host), EVERY_HOST]):
            for entry in self._by_host.get(name, ()):
                found.append((distance, entry))
        return found


NO_OWN_RULES = OwnRules({})


def _above_first_group(lines: list[Line]) -> list[Line]:
    for index, (_, kind, _) in enumerate(lines):
        if kind is AGENT:
            return lines[:index]
    return lines


def _rule_length(value: str) -> int:
    """Return the length of a rule's longest spelling."""
    longest = 0
    for spelling in spellings(value, _PROFILE):
        length, _ = read_pattern(spelling, _PROFILE)
        longest = max(longest, length)
    return longest
