"""Which delay an origin gets, from what its rules and the settings say."""

from logging import INFO, WARNING

from ..protocol.origins import Origin
from ..protocol.robots import Rules, delay_refusal
from ..reporting.log import Log
from ..settings import Config

_BY_SITE = (
    "Crawling %s slowly, one request every %g s, because of line %d of its robots.txt"
)
_BY_OWN_RULE = (
    "Crawling %s slowly, at most one request every %g s, because of an own rule"
)
_TOO_LONG = (
    "%s asks for %g s between requests, more than ROBOTS_RFC_MAX_CRAWL_DELAY (%g s), "
    "so %s"
)


class DelayPolicy:
    """Chooses delays, and logs why a site is crawled slowly."""

    def __init__(self, config: Config, log: Log) -> None:
        self._config = config
        self._log = log

    def delay_for(self, origin: Origin, rules: Rules, own_delay: float) -> float:
        """Return the site's delay or that of the user's own rules, if it is longer."""
        delay = self._sites_delay(origin, rules.crawl_delay)
        if delay > own_delay:
            line = delay_refusal(rules).line_number
            topic = "had a Crawl-delay"
            self._log.of_site(INFO, topic, _BY_SITE, origin.name, delay, line)
            return delay
        if own_delay and self._config.paces:
            topic = "had a Crawl-delay among the own rules"
            self._log.of_site(INFO, topic, _BY_OWN_RULE, origin.name, own_delay)
            return own_delay
        return delay

    def _sites_delay(self, origin: Origin, asked: float | None) -> float:
        config = self._config
        if not asked or not config.crawl_delay or config.exempts(origin.host):
            return 0
        if asked > config.longest_delay:
            self._warn_of_long_delay(origin, asked)
        if not config.paces:
            return 0
        # A site that is skipped gets no requests, unless own rules allow some.
        if config.skips(asked) and not config.own_rules.cover(origin.host):
            return 0
        if config.max_crawl_delay is None:
            return asked
        return min(asked, config.max_crawl_delay)

    def _warn_of_long_delay(self, origin: Origin, asked: float) -> None:
        config = self._config
        if not config.skips(asked):
            outcome = "the limit is used instead"
        elif config.own_rules.cover(origin.host):
            outcome = "it is skipped, but for what own rules allow"
        else:
            outcome = "it is skipped"
        topic = "asked for too long a delay"
        limit = config.longest_delay
        self._log.of_site(WARNING, topic, _TOO_LONG, origin.name, asked, limit, outcome)
