"""Judges by robots.txt the URLs that a browser asks for while it loads a page."""

import asyncio
from collections.abc import Sequence
from functools import partial
from logging import WARNING
from typing import TypeVar

from scrapy.utils.asyncio import call_later

from ..crawl.context import CrawlContext
from ..crawl.tasks import run_on
from ..crawl.waiters import Waiter
from ..protocol.access import UNREACHABLE
from ..protocol.origins import Origin, origin_of
from ..reporting.blocks import SiteNote
from ..reporting.text import loggable
from ..robotstxt.cache import SiteCache
from ..robotstxt.enforcer import Enforcer
from ..robotstxt.routes import Stage
from .visit import Visit

T = TypeVar("T")

# The seconds that the browser waits for a robots.txt: for a part of a page, such as an
# image, and for a navigation of the page itself. Playwright fails the whole page if it
# has not loaded within 30 seconds.
PART_WAIT = 5.0
NAVIGATION_WAIT = 20.0

# The types of resource without which a page may lack some of its content.
_CONTENT = ("script", "xhr", "fetch", "eventsource")
_INCOMPLETE = (
    "Pages of %s may be incomplete, since the browser was kept from loading %s (%s). "
    'ROBOTS_RFC_BROWSER = "pages" would check only navigations, and let such requests '
    "through."
)
_TOO_SLOW = SiteNote("did not arrive while the browser could wait")


class BrowserJudge:
    """Takes questions on Playwright's event loop, and answers them on Scrapy's."""

    def __init__(
        self, context: CrawlContext, sites: SiteCache, enforcer: Enforcer
    ) -> None:
        self._context = context
        self._sites = sites
        self._enforcer = enforcer
        # The guard sets this before the first of the spider's pages is loaded.
        self.scrapys_loop: asyncio.AbstractEventLoop | None = None

    async def check(
        self, visits: Sequence[Visit], url: str, is_main: bool, kind: str
    ) -> None:
        """Raise if the URL is refused. ``interception.Judge`` has the arguments."""
        if self.scrapys_loop is None:
            return
        # The first visit that is not exempt for this URL decides.
        for visit in visits:
            origin = self._context.governing_redirect(visit.request, url)
            if origin:
                judging = self._judge_and_warn(visit, origin, url, is_main, kind)
                await run_on(self.scrapys_loop, judging)
                return

    async def _judge_and_warn(
        self, visit: Visit, origin: Origin, url: str, is_main: bool, kind: str
    ) -> None:
        seconds = NAVIGATION_WAIT if is_main else PART_WAIT
        try:
            await self._judge(visit, origin, url, seconds)
        except Exception as error:
            if kind in _CONTENT:
                self._warn_of_incomplete_page(visit, url, error)
            raise
        if not is_main:
            # Scrapy never sees this request, and its site would seem to be closed.
            self._context.recorder.note_allowed(url, origin)

    def _warn_of_incomplete_page(
        self, visit: Visit, url: str, error: Exception
    ) -> None:
        """A page without its scripts is still delivered, and the spider cannot tell."""
        site = origin_of(visit.request.url)
        if site:
            topic = "had scripts or data blocked in the browser"
            why = loggable(str(error))
            self._context.log.of_site(
                WARNING, topic, _INCOMPLETE, site.name, loggable(url), why
            )

    async def _judge(
        self, visit: Visit, origin: Origin, url: str, seconds: float
    ) -> None:
        def is_news() -> bool:
            """A page may ask for a URL many times. Its refusal is recorded once."""
            return url not in visit.refused

        request = visit.request
        wait = partial(self._wait_at_most, seconds, origin)
        try:
            site = await self._sites.for_url(
                origin, url, request, wait, stage=Stage.IN_BROWSER
            )
            await self._enforcer.enforce(site, request, url, wait, is_news)
        except TimeoutError:
            if self._context.config.unreachable == "allow":
                return
            agent = self._context.identity.agent(request)
            refused = request.replace(url=url)
            self._enforcer.refuse(
                refused, UNREACHABLE, origin, agent, _TOO_SLOW, is_news
            )

    async def _wait_at_most(
        self, seconds: float, origin: Origin, waiter: Waiter[T], /
    ) -> T:
        """Raises TimeoutError when the browser has waited ``seconds`` for the origin.

        All waits for one lookup share that time, so a dead host slows only the first
        parts that are on it.
        """
        seconds -= self._sites.seconds_awaited_by_browser(origin)
        timer = call_later(max(seconds, 0), waiter.fail, TimeoutError())
        try:
            return await waiter
        finally:
            timer.cancel()
