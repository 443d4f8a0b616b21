"""Makes a Site of an answer, without stalling the reactor."""

from collections.abc import Callable
from dataclasses import replace
from logging import WARNING

from ..crawl.context import CrawlContext
from ..protocol.access import MAX_REDIRECTS, Answer
from ..protocol.compression import is_gzip
from ..protocol.copies import Copy
from ..protocol.lint.losses import first_loss
from ..protocol.origins import Origin
from ..reporting.text import loggable
from .cpu_share import CpuShare
from .large_files import LARGE, LargeFiles
from .lookup import Found, Lookup
from .site import Kind, Site, answered

# A file of up to this many bytes is always parsed at once.
_SMALL = 10_000

_NOWHERE = (
    "%s redirects more than %d times, in a loop or to no web address, "
    "so the site has no rules"
)
_CUT = (
    "%s is read only up to ROBOTS_RFC_MAX_BYTES (%s bytes), "
    "so any rules after that are not obeyed"
)
_LOST = (
    "%s line %d (%s) seems meant to restrict this crawler, but %s. "
    "The crawl follows RFC 9309, and does not obey it. "
    "For the cause, run: scrapy robots lint %s"
)


class Reader:
    """Parses answers. ``archives`` says that a lookup must keep their bodies."""

    def __init__(
        self,
        context: CrawlContext,
        large_files: LargeFiles,
        on_rules: Callable[[Site, str], None],
        *,
        archives: bool,
    ) -> None:
        self._context = context
        self._config = context.config
        self._large_files = large_files
        self._on_rules = on_rules
        self._archives = archives
        # All sites share this, so that many slow files are not parsed back to back.
        self._cpu_share = CpuShare()

    async def adopt(
        self, lookup: Lookup, found: Found, *, as_new: bool = False
    ) -> Site:
        """Parse an answer that the crawl may go by, and make its rules known.

        ``as_new`` is for a replay, in which a copy does not expire for being old.
        """
        answer, _, age = found
        copy = found.identify()
        if self._archives:
            lookup.found[copy] = found
        if as_new:
            age = 0
        site = await self.parse(lookup, answer, age, copy)
        self._on_rules(site, self._context.identity.agent(lookup.request))
        self._warn_of_missed_rules(lookup.origin, answer, site)
        return site

    async def parse(
        self, lookup: Lookup, answer: Answer, age: float, copy: Copy
    ) -> Site:
        agent = self._context.identity.agent(lookup.request)

        def work() -> Site:
            site = answered(lookup.origin, answer, age, self._config, copy)
            # The slow part is put off until the rules are first asked for.
            site.group(agent)
            return self._with_loss(site, agent)

        # Releases up to 0.2.0 stored some files packed, and those may be of any size.
        if len(answer.body) > LARGE or is_gzip(answer.body):
            return await self._large_files.parse(work, lookup.scope.wait)
        if len(answer.body) > _SMALL:
            return await self._cpu_share.run(work, lookup.scope.wait)
        return work()

    def warn_of_loss(self, site: Site) -> None:
        """Call this with a lookup's result. A copy on the way may be out of date."""
        if site.loss is None:
            return
        number, text, overruled_by = site.loss
        how = "has no effect as written"
        if overruled_by:
            how = f"is undone by the Allow on line {overruled_by}"
        url = site.origin.robots_url
        topic = "had a robots.txt that loses rules as written"
        self._context.log.of_site(WARNING, topic, _LOST, url, number, text, how, url)

    def _with_loss(self, site: Site, agent: str) -> Site:
        loss = first_loss(
            site.robots,
            agent,
            site.origin.host,
            delays=self._config.crawl_delay,
            purposes=self._config.purposes,
        )
        if loss is None:
            return site
        # The site is kept for long, and the line may be of any length.
        return replace(site, loss=loss._replace(line_text=loggable(loss.line_text)))

    def _warn_of_missed_rules(self, origin: Origin, answer: Answer, site: Site) -> None:
        log = self._context.log
        if 300 <= answer.status < 400:
            topic = "redirected robots.txt to nowhere"
            log.of_site(WARNING, topic, _NOWHERE, origin.robots_url, MAX_REDIRECTS)
        max_bytes = self._config.max_bytes
        if len(answer.body) > max_bytes and site.kind is Kind.READ:
            topic = "had too large a robots.txt"
            log.of_site(WARNING, topic, _CUT, origin.robots_url, f"{max_bytes:,}")
