"""The answer to "may this URL be fetched?"."""

from dataclasses import dataclass
from enum import Enum


class Reason(str, Enum):
    """What decided a verdict."""

    rule = "rule"
    no_rule = "no_rule"
    unavailable = "unavailable"
    unreachable = "unreachable"
    status = "status"
    exempt = "exempt"
    crawl_delay = "crawl_delay"
    usage = "usage"
    nofollow = "nofollow"
    own_rule = "own_rule"

    def __str__(self) -> str:
        return self.value


@dataclass(frozen=True, slots=True)
class Verdict:
    """Whether a URL may be fetched, and why. A verdict is true if the URL is allowed.

    ``line_number`` is 0 when no line of robots.txt decided.
    """

    allowed: bool
    reason: Reason
    line_number: int = 0
    line_text: str = ""

    def __bool__(self) -> bool:
        return self.allowed


NO_RULE = Verdict(True, Reason.no_rule)
EXEMPT = Verdict(True, Reason.exempt)
