"""What a site withholds from AI training by turning away the crawlers that train.

Few sites write ``Content-Signal: ai-train=no``. Far more have a group such as::

    User-agent: GPTBot
    Disallow: /news

That says the same of /news. The Allow lines of such a group are left out, because what
a site grants to one company's crawler is not granted to ours.
"""

from dataclasses import dataclass

from .agents import identify, is_star, name_test
from .lines import AGENT, DISALLOW, RULE_KINDS, Line, Source
from .matcher import Matcher
from .verdict import Reason, Verdict

# Their makers say that these names stand for the use of content in training.
TRAINING_AGENTS = (
    "GPTBot",
    "ClaudeBot",
    "anthropic-ai",
    "Google-Extended",
    "Applebot-Extended",
    "meta-externalagent",
    "CCBot",
)


@dataclass(frozen=True, slots=True)
class TrainingOptOut(Verdict):
    """A refusal by a line that is addressed to another crawler, named ``agent``."""

    agent: str = ""


class TrainingRules:
    """The Disallow lines of all the groups that name one of ``agents``."""

    __slots__ = ("_matcher", "_names", "agents")

    def __init__(self, source: Source, agents: tuple[str, ...]) -> None:
        lines = disallow_lines(source, agents)
        self.agents = agents
        self._matcher = Matcher(source, list(lines))
        self._names = {number: name for (number, _, _), name in lines.items()}
        source.parts_made += 1

    def refusal(self, url: str) -> TrainingOptOut | None:
        verdict = self._matcher.check(url)
        if verdict.allowed:
            return None
        number = verdict.line_number
        name = self._names[number]
        return TrainingOptOut(False, Reason.usage, number, verdict.line_text, name)


def disallow_lines(source: Source, agents: tuple[str, ...]) -> dict[Line, str]:
    """Map each such line to the first of ``agents`` that its group names."""
    profile = source.profile
    tests = {}
    for agent in agents:
        identity = identify(agent, profile.agent_globs, profile.plain_tokens)
        tests[agent] = name_test(identity, profile)

    lines = {}
    name = None
    group_ended = False
    for line in source.lines():
        _, kind, value = line
        if kind is AGENT:
            if group_ended:
                name = None
                group_ended = False
            if name is None and not is_star(value, profile):
                name = next((agent for agent in tests if tests[agent](value)), None)
        elif kind in RULE_KINDS:
            group_ended = True
            if name and kind is DISALLOW:
                lines[line] = name
    return lines


def name_behind(verdict: Verdict, own_name: str) -> str:
    """Return the name that the file was read as, to reach this verdict."""
    if isinstance(verdict, TrainingOptOut):
        return verdict.agent
    return own_name
