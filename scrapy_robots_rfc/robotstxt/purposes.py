"""Whether a site withholds a URL from one of ROBOTS_RFC_PURPOSES.

A site has three ways to say so before the URL is fetched, and any one is enough:

1. A Content-Signal or Content-Usage line of its robots.txt (``protocol/usage.py``).
2. A Disallow line for a crawler that trains AI (``protocol/training.py``).
3. An entry of its tdmrep.json (``protocol/tdmrep.py``).

The last two concern only the purpose ai-train. ``pages.py`` reads what a response says
of itself.
"""

from ..protocol.robots import (
    grants_purpose,
    has_own_group,
    training_refusal,
    usage_refusal,
)
from ..protocol.tdmrep import TDMREP_PATH
from ..protocol.usage import AI_TRAIN
from ..protocol.verdict import Reason, Verdict
from ..settings import Config
from .site import Site


def purpose_refusal(site: Site, url: str, agent: str, config: Config) -> Verdict | None:
    """Return the first refusal that the site has for ``url``, if it has any."""
    rules = site.group(agent).rules
    refusal = usage_refusal(rules, url, config.purposes)
    if refusal is None and config.trains:
        return _training_opt_out(site, url, agent, config)
    return refusal


def usage_of(site: Site, url: str, agent: str, config: Config) -> dict[str, bool]:
    """Return each purpose that the site speaks of, and whether it allows it."""
    usage = site.group(agent).rules.usage(url)
    if config.trains and _training_opt_out(site, url, agent, config) is not None:
        usage[AI_TRAIN] = False
    return usage


def _training_opt_out(
    site: Site, url: str, agent: str, config: Config
) -> Verdict | None:
    """Return a refusal in the second or the third way."""
    refusal = training_refusal(site.robots, url, config.training_agents)
    if refusal is not None and not _is_granted_by_name(site, url, agent):
        return refusal
    if site.tdmrep is None:
        return None
    return site.tdmrep.refusal(url)


def withholds_everything(site: Site, agent: str, config: Config) -> bool:
    """Whether robots.txt surely leaves no page of the site for the crawl's purposes."""
    rules = site.group(agent).rules
    # Only a pattern that matches every path matches both of these.
    paths = ("/", TDMREP_PATH)
    for purpose in config.purposes:
        first, second = (usage_refusal(rules, path, [purpose]) for path in paths)
        if first is not None and first == second and not grants_purpose(rules, purpose):
            return True
    if not config.trains or has_own_group(rules):
        return False
    agents = config.training_agents
    first, second = (training_refusal(site.robots, path, agents) for path in paths)
    return first is not None and first == second


def _is_granted_by_name(site: Site, url: str, agent: str) -> bool:
    """Whether an Allow line in a group that names our own crawler decides on it."""
    rules = site.group(agent).rules
    if not has_own_group(rules):
        return False
    verdict = rules.check(url)
    return verdict.allowed and verdict.reason is Reason.rule
