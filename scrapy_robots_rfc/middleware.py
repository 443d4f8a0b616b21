"""The downloader middleware. A page request goes through ``_around``, ``process_request`` and ``_send``."""

import math
from functools import partial
from logging import INFO
from typing import TYPE_CHECKING

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response
from scrapy.utils.httpobj import urlparse_cached

from .crawl import wiring
from .crawl.context import DONT_OBEY, CrawlContext
from .crawl.errors import RobotsDenied
from .crawl.internals import Chain, DownloaderHooks, Send, report_failed_start
from .crawl.runtime import Stopping, TimeSource
from .crawl.store import StoreClient
from .protocol.access import UNREACHABLE
from .protocol.origins import Origin, origin_of
from .protocol.verdict import Verdict
from .reporting.blocks import SiteNote, explain
from .sites.cache import SiteCache
from .sites.fetching import Download, download_of
from .sites.loader import RulesLoader
from .sites.site import NOT_IN_REPLAY, Site
from .waiting.clocks import Turn
from .waiting.job import Job
from .waiting.pacer import Pacer
from .waiting.requeue import Requeuer
from .waiting.tickets import Admission, Requeue, Ticket, Tickets, limits_of

if TYPE_CHECKING:
    from typing_extensions import Self


class RobotsMiddleware:
    """A downloader middleware that obeys robots.txt as RFC 9309 asks.

    It owns the parts of one crawl, and is the only place where ``sites`` and ``waiting`` meet.
    """

    def __init__(self, crawler: Crawler) -> None:
        self._context = context = CrawlContext.of(crawler)
        config, time = context.config, TimeSource()
        if not config.obey:
            context.log.say(INFO, "ROBOTSTXT_OBEY is False, so RobotsMiddleware is off and robots.txt is not obeyed")
            raise NotConfigured
        wiring.check_settings(context)
        self._store = StoreClient(config.store, context) if config.store else None
        self._pacer = Pacer(config, context.log, self._store, time)
        self._sites = SiteCache(context, RulesLoader(context, self._store, self._learn_delay, self._pacer.contacted))
        count_held = partial(crawler.stats.inc_value, "robots_rfc/held")
        self._tickets = Tickets(context.scrapy, limits_of(context), count_held, time)
        self._requeuer = Requeuer(context)
        self._job = Job(context.jobdir, context, self._pacer) if context.jobdir else None
        context.open()
        self._hooks = DownloaderHooks(
            crawler,
            context.scrapy,
            context.log,
            around=self._around,
            uncounted=self._tickets.uncounted,
            on_start=partial(wiring.check_middlewares, context, self),
            while_closing=self._end_waits,
        )
        self.process_request = self._hooks.guard(self.process_request)  # type: ignore[method-assign]
        crawler.signals.connect(self._close, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "Self":
        try:
            return cls(crawler)
        except ValueError:
            report_failed_start(crawler)
            raise

    # The way of a page request, from top to bottom.

    async def _around(self, chain: Chain, send: Send, request: Request) -> Response | Request:
        """Runs around all downloader middlewares, so that however a request ends, it strands no other."""
        if download := download_of(request):
            return await self._around_own_fetch(download, chain, send, request)
        result = None
        self._requeuer.restore(request)
        with self._tickets.open(request, cannot_requeue=self._requeuer.is_impossible(request)) as ticket:
            try:
                result = await chain(partial(self._send, ticket, send), ticket.request)
            except (Requeue, Stopping):  # Stopping: another middleware waited for a download of its own
                result = self._requeuer.requeue(ticket.request, impossible=ticket.cannot_requeue)
            finally:
                if not (ticket.refused or isinstance(result, Request)):
                    self._context.recorder.note_passed()
        return _confine_exemption(request, result)

    async def process_request(self, request: Request, spider: Spider | None = None) -> None:
        """Returns only after an allowing verdict, so a subclass cannot let a request through by mistake."""
        if ticket := self._tickets.get(request):
            await self._admit(ticket, request)
        elif not download_of(request):
            await self._judge_alone(request)

    async def _admit(self, ticket: Ticket, request: Request) -> Admission:
        """Wait for the site's rules, judge by them, and wait for the host's turn."""
        agent, origin, site = self._context.identity.agent(request), self._context.governing(request), None
        ticket.begin_judging(origin)
        while origin:
            site = await self._sites.get(origin, request, ticket.wait_for_rules, outdated=site)
            verdict = await self._sites.verdict(site, request.url, agent, ticket.wait_for_rules)
            self._learn_delay(site, agent)
            if not verdict.allowed:
                self._refuse(request, verdict, origin, site.note(agent), report=ticket.note_refusal())
            cached = partial(self._context.scrapy.in_http_cache, request)
            paced = await self._pacer.reserve(ticket.turn, origin, ticket.wait, unless=cached)
            if not paced or self._sites.still_good(site):  # else the rules expired or changed while it waited
                break
        return ticket.admit(Admission(request.url, agent, origin, bool(site and site.cache_only)))

    async def _send(self, ticket: Ticket, send: Send, request: Request) -> Response | Request:
        """Runs after all downloader middlewares, and only for a request that none of them has answered."""
        admission = ticket.admission
        if not (admission and admission.covers(request.url, self._context.identity.agent(request))):
            admission = await self._admit(ticket, request)  # one of them changed it, or a subclass skipped us
        if admission.origin and admission.cache_only:
            self._refuse(request, UNREACHABLE, admission.origin, NOT_IN_REPLAY, report=ticket.note_refusal())
        download = partial(ticket.download, send, request)
        return await self._pacer.send(ticket.turn, admission.origin, ticket.wait, download)

    # Its steps, and the two other kinds of request.

    def _learn_delay(self, site: Site, agent: str) -> None:
        rules = site.rules(agent)
        self._pacer.learn(site.origin, rules, site.fetched)
        if rules.crawl_delay:
            self._context.recorder.delay(site.origin.name, rules.crawl_delay)

    def _refuse(self, request: Request, verdict: Verdict, origin: Origin, note: SiteNote, *, report: bool) -> None:
        if report:
            self._context.block(request, verdict, origin, self._context.identity.agent(request), note)
        if not self._context.config.dry_run:
            raise RobotsDenied(verdict, explain(verdict, note.fetch))

    async def _around_own_fetch(
        self, download: Download, chain: Chain, send: Send, request: Request
    ) -> Response | Request:
        """A fetch of robots.txt is not judged. It keeps to its host's delay, ahead of every page."""

        async def send_in_turn(request: Request) -> Response | Request:
            fetch = partial(download.send, send, request)
            return await self._pacer.send(Turn(math.inf), origin_of(request.url), download.scope.wait, fetch)

        with self._tickets.fetching_robots_txt():
            return await chain(send_in_turn, request)

    async def _judge_alone(self, request: Request) -> None:
        """For code that calls ``process_request`` itself, for a verdict on a request that is not being downloaded."""
        if origin := self._context.governing(request):
            self._hooks.refuse_if_downloading(request)
            site, agent = await self._sites.get(origin, request), self._context.identity.agent(request)
            if not (verdict := await self._sites.verdict(site, request.url, agent)):
                self._refuse(request, verdict, origin, site.note(agent), report=True)

    # Closing.

    def _end_waits(self) -> None:
        self._tickets.interrupt()
        self._sites.wind_down()

    async def _close(self) -> None:
        self._sites.close()
        if self._store:
            await self._store.close()


def _confine_exemption(request: Request, result: Response | Request) -> Response | Request:
    """Permission to ignore one host's robots.txt does not follow a redirect to another."""
    if isinstance(result, Request) and DONT_OBEY in result.meta:
        redirected = result.meta.get("redirect_urls") != request.meta.get("redirect_urls")
        if redirected and urlparse_cached(result).hostname != urlparse_cached(request).hostname:
            del result.meta[DONT_OBEY]
    return result
