"""The user's own lines of robots.txt, which come before a site's."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import takewhile

from .delays import longest_delay
from .dialect import NAMED
from .lines import AGENT, ALLOW, DISALLOW, Source, read_source
from .matcher import Matcher
from .origins import with_parents
from .patterns import read_pattern, spellings
from .robots import RobotsTxt, rules_for_header
from .verdict import Reason, Verdict

EVERY_HOST = "*"

_PROFILE = NAMED[
    "rfc9309"
]  # a dialect is for reading other people's files as another crawler does


def own_source(body: bytes) -> Source:
    return read_source(body, _PROFILE)


class Entry:
    """Owns one host's lines. Those above the first User-agent line hold for every name, beside its group's."""

    __slots__ = ("_common", "_common_delay", "_groups", "_lengths", "longest_delay")

    def __init__(self, source: Source) -> None:
        lines = source.lines()
        common = list(takewhile(lambda line: line[1] is not AGENT, lines))
        self._common = Matcher(
            source, [line for line in common if line[1] in (ALLOW, DISALLOW)]
        )
        self._common_delay = longest_delay(common)[0] or 0
        self._groups = RobotsTxt(source) if len(common) < len(lines) else None
        self._lengths = {
            number: _length(value)
            for number, kind, value in lines
            if kind in (ALLOW, DISALLOW)
        }
        self.longest_delay = longest_delay(lines)[0] or 0

    def matches(self, url: str, agent: str) -> Iterator[tuple[int, Verdict]]:
        """The best of the common lines and of the group's, each with its length."""
        for matcher in (
            (self._common, rules_for_header(self._groups, agent))
            if self._groups
            else (self._common,)
        ):
            if (verdict := matcher.check(url)).line_number:
                yield self._lengths[verdict.line_number], verdict

    def delay(self, agent: str) -> float:
        of_group = (
            rules_for_header(self._groups, agent).crawl_delay if self._groups else None
        )
        return max(self._common_delay, of_group or 0)


@dataclass(frozen=True)
class OwnRules:
    """The entries of ROBOTS_RFC_OWN_RULES. False if there are none."""

    _by_host: dict[str, list[Entry]]
    longest_delay: float = 0

    @classmethod
    def of(cls, entries: Iterable[tuple[str, Entry]]) -> "OwnRules":
        by_host: dict[str, list[Entry]] = {}  # a host can be spelt in several ways
        for host, entry in entries:
            by_host.setdefault(host, []).append(entry)
        return cls(
            by_host,
            max(
                (entry.longest_delay for same in by_host.values() for entry in same),
                default=0,
            ),
        )

    def __bool__(self) -> bool:
        return bool(self._by_host)

    def cover(self, host: str) -> bool:
        return bool(self._entries(host))

    def check(self, host: str, url: str, agent: str) -> Verdict | None:
        """The longest match wins, then the entry nearest to the host, then Allow. None leaves it to the site."""
        found = [
            ((length, -distance, verdict.allowed), verdict)
            for distance, entry in self._entries(host)
            for length, verdict in entry.matches(url, agent)
        ]
        return (
            replace(max(found, key=lambda match: match[0])[1], reason=Reason.own_rule)
            if found
            else None
        )

    def delay(self, host: str, agent: str) -> float:
        return (
            max((entry.delay(agent) for _, entry in self._entries(host)), default=0)
            if self.longest_delay
            else 0
        )

    def _entries(self, host: str) -> list[tuple[int, Entry]]:
        names = (*with_parents(host), EVERY_HOST) if self._by_host else ()
        return [
            (distance, entry)
            for distance, name in enumerate(names)
            for entry in self._by_host.get(name, ())
        ]


NO_OWN_RULES = OwnRules({})


def _length(value: str) -> int:
    return max(
        read_pattern(spelling, _PROFILE)[0] for spelling in spellings(value, _PROFILE)
    )
