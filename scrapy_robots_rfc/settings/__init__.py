"""Every setting, read and checked in one place.

``read_config`` turns Scrapy's settings into a frozen ``Config``, which is all that the
other parts see. A new setting gets a field there and an entry in ``readers.py``.

A bad setting raises SetupError. NotConfigured would only turn the middleware off, and
the crawl would then run with no robots.txt check at all.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings, default_settings

from ..protocol.access import MAX_LIFETIME
from ..protocol.dialect import NAMED, Dialect, profile_of
from ..protocol.origins import with_parents
from ..protocol.own_rules import NO_OWN_RULES, OwnRules
from ..protocol.training import TRAINING_AGENTS
from ..protocol.usage import AI_TRAIN, KNOWN_PURPOSES, near_misses
from .location import SQLITE_URL, Location
from .readers import PREFIX, is_meant_for_us, read_setting

__all__ = [
    "SQLITE_URL",
    "Config",
    "Location",
    "obeys",
    "purpose_warnings",
    "read_config",
]

# This many seconds is the longest delay, unless ROBOTS_RFC_MAX_CRAWL_DELAY is set.
LONGEST_DELAY = 300.0

_UNKNOWN_PURPOSE = (
    "ROBOTS_RFC_PURPOSES has %r, which sites are not known to use, so it may block "
    "nothing. They use 'ai-train' for training, 'ai-input' for what a model reads to "
    "give an answer, as in RAG, and 'search'."
)


@dataclass(frozen=True)
class Config:
    """The settings of one crawl, checked and frozen.

    ``obey`` is ROBOTSTXT_OBEY, and ``user_agent`` is ROBOTSTXT_USER_AGENT. Each other
    field is the setting ROBOTS_RFC_<FIELD>, which docs/settings.md describes.
    """

    obey: bool = True
    user_agent: str | None = None
    dialect: Dialect = NAMED["rfc9309"]
    cache_ttl: float = MAX_LIFETIME
    cache_size: int = 10_000
    max_bytes: int = NAMED["rfc9309"].max_bytes
    timeout: float = default_settings.DOWNLOAD_TIMEOUT
    deny_statuses: frozenset[int] = frozenset()
    hold_timeout: float | None = None
    unreachable: str = "wait"
    retry_after: bool = True
    max_held: int = 10_000
    crawl_delay: bool = True
    max_crawl_delay: float | None = None
    long_delay: str = "clamp"
    dry_run: bool = False
    exempt_hosts: frozenset[str] = frozenset()
    purposes: frozenset[str] = frozenset()
    training_agents: tuple[str, ...] = TRAINING_AGENTS
    nofollow: bool = False
    report: tuple[Path, ...] = ()
    stats_limit: int = 100
    store: Location | None = None
    fetch_meta: frozenset[str] = frozenset()
    browser: str = "all"
    own_rules: OwnRules = NO_OWN_RULES
    archive: Path | None = None

    @cached_property
    def has_own_rules(self) -> bool:
        return bool(self.own_rules)

    @cached_property
    def trains(self) -> bool:
        return AI_TRAIN in self.purposes

    @cached_property
    def without_purposes(self) -> "Config":
        return replace(self, purposes=frozenset())

    @property
    def paces(self) -> bool:
        """Whether delays are obeyed, be they the sites' or those of own rules."""
        if self.dry_run:
            return False
        return self.crawl_delay or self.own_rules.longest_delay > 0

    @property
    def keeps_requests(self) -> bool:
        """Whether an unreachable site's requests wait while there is other work."""
        return self.unreachable in ("wait", "defer") and not self.dry_run

    @property
    def backs_off(self) -> bool:
        """Whether a host is left alone for a while when its responses ask for that."""
        return self.retry_after and self.max_crawl_delay != 0 and not self.dry_run

    @property
    def longest_delay(self) -> float:
        if self.max_crawl_delay is None:
            return LONGEST_DELAY
        return self.max_crawl_delay

    def skips(self, delay: float) -> bool:
        """Whether a site that asks for this delay is left out of the crawl.

        The alternative is to cut the delay short, which disobeys the site. That is done
        only for a limit that the user has set.
        """
        clamps = self.max_crawl_delay is not None and self.long_delay == "clamp"
        return self.crawl_delay and delay > self.longest_delay and not clamps

    def exempts(self, host: str) -> bool:
        """Whether the host's robots.txt and meta tags are ignored.

        Own rules still apply to such a host.
        """
        if not self.exempt_hosts:
            return False
        return not self.exempt_hosts.isdisjoint(with_parents(host))


def read_config(settings: BaseSettings) -> Config:
    """Raise SetupError for a bad value, and for an unknown name with our prefix."""
    values: dict[str, Any] = {}
    for name in settings:
        if isinstance(name, str) and is_meant_for_us(name):
            field = name.removeprefix(PREFIX).lower()
            values[field] = read_setting(settings, name)

    values["obey"] = obeys(settings)

    # These two defaults depend on other settings.
    dialect = profile_of(values.get("dialect", Config.dialect))
    values.setdefault("max_bytes", dialect.max_bytes)
    page_timeout = settings.getfloat("DOWNLOAD_TIMEOUT")
    if page_timeout:
        values.setdefault("timeout", page_timeout)

    values["user_agent"] = read_setting(settings, "ROBOTSTXT_USER_AGENT")
    return Config(**values)


def obeys(settings: BaseSettings) -> bool:
    """Read ROBOTSTXT_OBEY, which counts only if someone has set it.

    Scrapy's default is False, but a project that lists the middleware wants to have it.
    """
    priority = settings.getpriority("ROBOTSTXT_OBEY") or 0
    if priority <= SETTINGS_PRIORITIES["default"]:
        return True
    return bool(read_setting(settings, "ROBOTSTXT_OBEY"))


def purpose_warnings(config: Config) -> Iterator[str]:
    """Yield a warning for each purpose that sites are not known to use."""
    meant = dict(near_misses(config.purposes))
    for purpose in sorted(config.purposes.difference(KNOWN_PURPOSES)):
        warning = _UNKNOWN_PURPOSE % purpose
        if purpose in meant:
            warning += f" Did you mean {meant[purpose]!r}?"
        yield warning
