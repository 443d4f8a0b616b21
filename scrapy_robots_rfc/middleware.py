"""The way of one request: skip? -> rules -> verdict -> wait, pass or drop."""

from functools import partial
from logging import INFO
from typing import TYPE_CHECKING
from weakref import WeakSet

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response
from scrapy.utils.httpobj import urlparse_cached

from .crawl import wiring
from .crawl.engine import Chain, Send, report_failed_start
from .crawl.errors import RobotsDenied
from .crawl.fetching import DOWNLOAD
from .crawl.judging import verdict_for
from .crawl.ledger import DONT_OBEY, Ledger
from .crawl.machinery import Machinery
from .crawl.passage import Passage
from .crawl.runtime import Stopping
from .crawl.sites import Site
from .protocol.access import UNREACHABLE
from .protocol.origins import Origin, origin_of
from .protocol.verdict import Verdict

if TYPE_CHECKING:
    from typing_extensions import Self


class RobotsMiddleware:
    """A downloader middleware that obeys robots.txt as RFC 9309 asks."""

    def __init__(self, crawler: Crawler) -> None:
        self._ledger = ledger = Ledger.of(crawler)
        if not ledger.config.obey:
            ledger.log.say(INFO, "ROBOTSTXT_OBEY is False, so RobotsMiddleware is off and robots.txt is not obeyed")
            raise NotConfigured
        if ledger.config.nofollow:
            wiring.require_meta_middleware(crawler.settings)
        self._machinery = machinery = Machinery(ledger)
        self._cache, self._holding, self._pacer = machinery.cache, machinery.holding, machinery.pacer
        self._keeper = machinery.keeper
        self._passages: dict[Request, Passage] = {}
        self._attached = False
        self._started_again: WeakSet[Request] = WeakSet()
        crawler.signals.connect(self._attach, signals.spider_opened)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "Self":
        try:
            return cls(crawler)
        except ValueError:
            report_failed_start(crawler)
            raise

    async def process_request(self, request: Request) -> Request | None:
        passage = self._passages.get(request)
        if passage is None:
            return self._start_again(request)
        try:
            if passage.download or await self._admit(passage):
                return None
        except Stopping:
            return self._leave(passage)
        return self._keeper.hand_back(request)

    def _start_again(self, request: Request) -> Request:
        """For a download that began before the spider opened, and so before ``_around`` was in place."""
        if request in self._started_again:
            raise RuntimeError("RobotsMiddleware only handles requests that come through Scrapy's downloader")
        self._started_again.add(request)
        self._attach()
        return request

    def _attach(self) -> None:
        if not self._attached:
            self._ledger.engine.surround_downloads(self._around)
            self._attached = True
            self._machinery.watch_for_closing()
            wiring.warn_of_built_in(self._ledger)

    async def _around(self, chain: Chain, send: Send, request: Request) -> Response | Request:
        """Runs around all downloader middlewares, so that however a request ends, it strands no other."""
        direct = self._keeper.welcome(request)
        if request in self._passages:  # the same object, scheduled twice
            request = request.copy()
        passage = self._passages[request] = Passage(request, request.meta.get(DOWNLOAD), direct=direct)
        watch = self._holding.watch_fetch(passage) if passage.download else None
        result = None
        try:
            result = await chain(partial(self._send, passage, send), request)
            if isinstance(result, Request):
                _confine_exemption(request, result)
            return result
        except Stopping:
            if passage.download or passage.direct:
                raise
            # Another middleware was waiting for a download of its own, on this request's behalf.
            result = self._keeper.hand_back(request)
            return result
        finally:
            del self._passages[request]
            if watch:
                watch.cancel()
            elif not (passage.refused or isinstance(result, Request)):
                self._ledger.recorder.anything_passed = True
            if passage.lane:
                passage.lane.give_up(passage)
            self._holding.finish(passage)

    async def _admit(self, passage: Passage) -> bool:
        """Wait for the rules and for a turn. False if the request had better go through the scheduler again."""
        request = passage.request
        agent = self._ledger.identity.agent(request)
        passage.judged = (request.url, agent)
        origin = passage.origin = self._ledger.governing(request)
        if origin is None:
            return True
        site = self._cache.get(origin) or await self._wait_for_site(passage, origin)
        passage.site = None
        while True:
            lane = self._pacer.learn(site, agent)
            if site is not passage.site:
                passage.site = site
                await self._judge(passage, site, agent)
            if not lane.delay or lane.turn is passage or self._ledger.engine.in_http_cache(request):
                break
            await self._pacer.wait_for_turn(passage, lane, firm=False)
            site = await self._site_after_waiting(passage, site)
        if passage.aside and not lane.delay and self._holding.crowded:
            return False
        site.served = True
        self._holding.resume(passage)
        return True

    async def _judge(self, passage: Passage, site: Site, agent: str) -> None:
        wait = partial(self._holding.wait, passage)
        verdict = await verdict_for(site, passage.request.url, agent, self._ledger, wait)
        if not verdict.allowed:
            self._refuse(passage, site, verdict, agent)

    async def _wait_for_site(self, passage: Passage, origin: Origin) -> Site:
        if self._ledger.engine.closing and not passage.direct:
            raise Stopping
        waiter, patience = self._cache.look_up(origin, passage.request)
        return await (waiter if passage.direct else self._holding.wait(passage, waiter, patience))

    async def _site_after_waiting(self, passage: Passage, site: Site) -> Site:
        # Each copy serves at least one request. Else a delay as long as a copy's life would let none through.
        current = self._cache.newest(site)
        if current.fresh or not current.served:
            return current
        if passage.lane:
            passage.lane.give_up(passage)  # the refresh needs the turn
        return await self._wait_for_site(passage, site.origin)

    async def _send(self, passage: Passage, send: Send, request: Request) -> Response | Request:
        """Runs after all downloader middlewares, and only for requests that are about to reach a site."""
        try:
            if passage.download:
                passage.origin = origin_of(request.url)
                send = partial(passage.download.send, send)
            elif not await self._confirm(passage):
                return self._keeper.hand_back(request)
            return await self._send_in_turn(passage, send)
        except Stopping:
            if passage.download:
                raise
            return self._leave(passage)

    async def _confirm(self, passage: Passage) -> bool:
        request = passage.request
        agent = self._ledger.identity.agent(request)
        # Another middleware may have changed the URL or the User-Agent since.
        if passage.judged != (request.url, agent) and not await self._admit(passage):
            return False
        if passage.origin and passage.site and passage.site.cache_only and self._ledger.config.unreachable == "deny":
            self._refuse(passage, passage.site, UNREACHABLE, agent)
        return True

    async def _send_in_turn(self, passage: Passage, send: Send) -> Response | Request:
        lane = self._pacer.lane(passage.origin.host) if passage.origin else None
        lease = None
        try:
            if passage.origin and lane and lane.delay:
                await self._pacer.wait_for_turn(passage, lane, firm=True)
                lease = await self._pacer.wait_for_workers(passage, passage.origin.host, lane)
                self._holding.resume(passage)
            if not (passage.download or passage.direct):
                await self._holding.take_place(passage)
            return await self._pacer.send(passage, lane, send) if lane else await send(passage.request)
        finally:
            self._holding.leave_place(passage)
            if lease and lane:
                lease.release(lane.delay)

    def _refuse(self, passage: Passage, site: Site, verdict: Verdict, agent: str) -> None:
        if passage.refused:  # a dry run goes on, and reports each request once
            return
        passage.refused = True
        why = self._ledger.block(passage.request, verdict, site.origin, agent, site.note)
        if not self._ledger.config.dry_run:
            raise RobotsDenied(verdict, why)

    def _leave(self, passage: Passage) -> Request:
        if passage.direct:
            self._keeper.lose(passage.request, "it did not come from the scheduler")
            raise Stopping
        return self._keeper.hand_back(passage.request)


def _confine_exemption(request: Request, result: Request) -> None:
    """Permission to ignore one host's robots.txt does not follow a redirect to another."""
    redirected = result.meta.get("redirect_urls") != request.meta.get("redirect_urls")
    if (
        redirected
        and DONT_OBEY in result.meta
        and urlparse_cached(result).hostname != urlparse_cached(request).hostname
    ):
        del result.meta[DONT_OBEY]
