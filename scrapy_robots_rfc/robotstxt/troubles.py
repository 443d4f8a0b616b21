"""What follows when a lookup fails: an earlier copy is used, or the site is in trouble.

``crawl/trouble.py`` has the timing of a site in trouble.
"""

from logging import ERROR, INFO, WARNING
from time import time as unix_time
from weakref import WeakValueDictionary

from ..crawl.context import CrawlContext
from ..crawl.trouble import LONGEST_RETRY_AFTER, RETRY_DEAD_AFTER, Trouble
from ..protocol.access import FailedFetch
from ..protocol.origins import Origin
from .connections import Connections
from .lookup import Lookup
from .site import Site, filtered_out, in_trouble, stale

_GAVE_UP = (
    "Gave up on %s, which %s. The site's requests %s, until a later try succeeds."
)


class Troubles:
    """Owns the table of the origins whose robots.txt is unreachable."""

    def __init__(self, context: CrawlContext, connections: Connections) -> None:
        self._context = context
        self._config = context.config
        self._connections = connections
        # An entry lasts for as long as the cache has the site, or requests wait for it.
        self._troubles: WeakValueDictionary[Origin, Trouble] = WeakValueDictionary()

    def of(self, origin: Origin) -> Trouble | None:
        return self._troubles.get(origin) or self._of_earlier_run(origin)

    def end(self, origin: Origin) -> None:
        """A lookup has ended without trouble."""
        if origin in self._troubles:
            self._troubles.pop(origin, None)
            log = self._context.log
            log.of_site(INFO, "came back", "%s has answered", origin.robots_url)

    def after_failure(self, lookup: Lookup, outage: FailedFetch) -> Site:
        """Return what to judge the origin's URLs by until the next try."""
        origin = lookup.origin
        if lookup.last_good:
            return self._use_for_longer(origin, lookup.last_good, outage)
        if outage.filtered:
            return filtered_out(origin, outage, RETRY_DEAD_AFTER, self._config)

        trouble = self._plan_next_try(lookup, outage)
        site = in_trouble(origin, trouble, self._config)
        if trouble.time_is_up and not trouble.keeps_requests:
            report_given_up(self._context, origin.robots_url, site.fetch)
        else:
            self._warn(origin, outage, self._describe_plan(trouble))
        return site

    def _of_earlier_run(self, origin: Origin) -> Trouble | None:
        """A Retry-After that an earlier run of the job was given still holds."""
        not_before = self._context.answered.not_before.get(origin.name, 0)
        seconds = not_before - unix_time()
        if seconds <= 0 or self._config.dry_run:
            return None
        trouble = Trouble(self._config, self._context.stopwatch)
        self._troubles[origin] = trouble
        outage = FailedFetch(
            "it has asked us to wait", min(seconds, LONGEST_RETRY_AFTER)
        )
        trouble.fail(outage, answered=True, is_try=False)
        return trouble

    def _use_for_longer(
        self, origin: Origin, last_good: Site, outage: FailedFetch
    ) -> Site:
        if not outage.filtered:
            self._warn(origin, outage, "Using the last good copy.")
        self._context.crawler.stats.inc_value("robots_rfc/cache/stale")
        seconds = min(RETRY_DEAD_AFTER, self._config.cache_ttl)
        return stale(last_good, outage, max(seconds, outage.retry_after))

    def _plan_next_try(self, lookup: Lookup, outage: FailedFetch) -> Trouble:
        context = self._context
        origin = lookup.origin
        new_trouble = Trouble(self._config, context.stopwatch)
        trouble = self._troubles.setdefault(origin, new_trouble)
        trouble.fail(outage, answered=context.answered.include(origin, lookup.request))
        # ``Fetcher.note_response`` has noted a Retry-After only for the origin that
        # sent it. That misses one after a redirect, and one that a middleware gives.
        context.answered.note_retry_after(origin, outage.retry_after)
        if self._connections.crawl_is_busy:
            trouble.make_way()
        if context.scrapy.paused:
            # The site's requests go back to the scheduler now, and are owed a try when
            # they come again.
            trouble.hurry()
        return trouble

    def _describe_plan(self, trouble: Trouble) -> str:
        patience = f"{trouble.patience:g} s"
        if trouble.keeps_requests:
            return (
                f"The site's requests wait for it: for {patience}, "
                "and then while there is other work."
            )
        fate = "fail"
        if self._config.unreachable == "allow":
            fate = "are allowed"
        return (
            f"Holding the site's requests for up to {patience}; after that they {fate}."
        )

    def _warn(self, origin: Origin, outage: FailedFetch, plan: str) -> None:
        message = "%s is unreachable (%s). %s"
        self._context.log.of_site(
            WARNING, "had an outage", message, origin.robots_url, outage.cause, plan
        )


def report_given_up(context: CrawlContext, robots_url: str, fetch: str) -> None:
    config = context.config
    fate = "fail"
    if config.unreachable == "allow" or config.dry_run:
        fate = "are allowed"
    if config.own_rules:
        fate += " unless an own rule decides"
    topic = "were given up as unreachable"
    context.log.of_site(ERROR, topic, _GAVE_UP, robots_url, fetch, fate)
