"""The downloader middleware. A page request passes ``_around``, ``process_request``, ``_send`` and ``_review``."""

import math
from contextlib import suppress
from functools import partial
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from .browser.guard import BrowserGuard
from .crawl import wiring, wrappers
from .crawl.archive import ArchiveClient
from .crawl.context import DONT_OBEY, CrawlContext
from .crawl.errors import RobotsDenied
from .crawl.hooks import DownloaderHooks
from .crawl.internals import Chain, Send, replace_default_queue, report_failed_start
from .crawl.outcomes import (
    is_mirror,
    is_redirect,
    is_robots_fetch,
    mark_rewritten,
    names_site,
    original_url,
)
from .crawl.plugins import leaving_redirects_to_scrapy
from .crawl.runtime import Stopping, TimeSource
from .crawl.store import StoreClient
from .crawl.trouble import Trouble
from .protocol.access import UNREACHABLE
from .protocol.origins import Origin, is_robots_url, origin_of
from .sites.cache import SiteCache
from .sites.connections import Connections
from .sites.download import awaited_download
from .sites.enforcer import Enforcer
from .sites.loader import RulesLoader
from .sites.proof import PROOF, Proof, proof_of
from .sites.routes import Stage
from .sites.site import NOT_IN_REPLAY, Site, unasked
from .waiting.backoff import BackOff
from .waiting.clocks import Clocks, Turn, TurnedBack
from .waiting.deferrals import Deferrals
from .waiting.gate import Gate
from .waiting.giving_up import GivingUp
from .waiting.job import Job
from .waiting.limits import limits_of
from .waiting.pacer import Pacer
from .waiting.progress import Progress
from .waiting.queue import RobotsPriorityQueue
from .waiting.requeue import Requeuer
from .waiting.tickets import Admission, Requeue, StartOver, Ticket, Tickets, Watcher
from .waiting.withdrawal import telling_middlewares, withdraw, withdrawing

if TYPE_CHECKING:
    from typing_extensions import Self


class _RulesOutdated(TurnedBack):
    """The request's copy of robots.txt expired or was replaced while it waited."""


class RobotsMiddleware:
    """A downloader middleware that obeys robots.txt as RFC 9309 asks.

    It owns the parts of one crawl, and is the only place where ``sites`` and ``waiting`` meet.
    """

    def __init__(self, crawler: Crawler) -> None:
        self._context = context = CrawlContext.of(crawler)
        config, time = context.config, TimeSource()
        if not config.obey:
            wiring.report_off(context)
            raise NotConfigured
        wiring.check_settings(context)
        self._store = StoreClient(config.store, context) if config.store else None
        self._archive = (
            ArchiveClient(config.archive, context) if config.archive else None
        )
        self._pacer = Pacer(
            config,
            context.log,
            self._store,
            time,
            Clocks.shared() if config.paces else Clocks(time),
        )
        connections = Connections(
            context, has_other_work=lambda: self._gate.has_other_work()
        )
        loader = RulesLoader(
            context,
            self._store,
            self._archive,
            connections,
            self._learn,
            self._pacer.contacted,
        )
        self._sites = SiteCache(context, loader)
        self._enforcer = Enforcer(context, self._sites, self._learn)
        self._browser = BrowserGuard(context, self._sites, self._enforcer)
        self._gate: Gate = Gate(
            context,
            self._pacer,
            self._sites.memory,
            time,
            roomy=lambda: self._tickets.roomy,
        )
        watcher = Watcher(
            self._gate.waiting,
            partial(crawler.stats.inc_value, "robots_rfc/held"),
            self._note_overflow,
        )
        self._tickets: Tickets = Tickets(
            context.scrapy, limits_of(context, skipping_queue=False), watcher, time
        )
        self._requeuer = Requeuer(context, self._gate)
        self._deferrals = Deferrals(context, self._gate, time)
        self._back_off = BackOff(context, self._deferrals, self._pacer, self._store)
        self._giving_up = GivingUp(
            context,
            self._deferrals,
            self._tickets,
            self._requeuer,
            is_looking_up=lambda: self._sites.is_busy,
            error_for=self._enforcer.give_up,
        )
        self._progress = Progress(
            context, self._tickets, self._gate, self._pacer, self._deferrals, time
        )
        context.open()
        jobdir = context.jobdir
        self._job = (
            Job(jobdir, context, self._pacer, self._deferrals, self._back_off)
            if jobdir
            else None
        )
        self._has_listeners_ahead = (
            False  # middlewares before this one that want to hear how each request ends
        )
        self._hooks = DownloaderHooks(
            crawler,
            context.scrapy,
            context.log,
            around=self._around,
            around_handler=self._hand_over,
            uncounted=self._tickets.uncounted,
            also_full=self._gate.backpressure.applies,
            on_start=self._start,
            while_closing=self._end_waits,
        )
        self.process_request = self._hooks.guard(self, self._after_process_request)  # type: ignore[method-assign]
        replace_default_queue(crawler, RobotsPriorityQueue)
        crawler.signals.connect(self._close, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> "Self":
        try:
            return cls(crawler)
        except ValueError:
            report_failed_start(crawler)
            raise

    # The way of a page request, from top to bottom.

    async def _around(
        self, chain: Chain, send: Send, request: Request
    ) -> Response | Request:
        """Runs around all downloader middlewares, so that however a request ends, it strands no other."""
        if is_robots_fetch(request):
            return await self._around_own_fetch(chain, send, request)
        result = None
        self._requeuer.restore(request)
        request.meta.pop(PROOF, None)  # it came with a copy of another page's meta
        with self._tickets.open(
            request, from_scheduler=self._requeuer.came_from_scheduler(request)
        ) as ticket:
            try:
                work = telling_middlewares(
                    ticket, chain(partial(self._send, ticket, send), ticket.request)
                )
                result = await self._review(
                    ticket, await self._pacer.watch(ticket.turn, ticket.request, work)
                )
            except StartOver:
                result = ticket.request  # ``engine.download`` begins anew with a request that is returned to it.
                if ticket.from_scheduler:
                    self._requeuer.requeue(result, from_scheduler=True)
            except (
                Requeue,
                Stopping,
            ):  # Stopping: another middleware waited for a download of its own
                result = self._requeuer.requeue(
                    ticket.request, from_scheduler=ticket.from_scheduler
                )
            except RobotsDenied as denied:
                self._context.recorder.note_refused(
                    request, ticket.origin, denied.verdict.reason, str(denied)
                )
                raise
            finally:
                self._back_off.finish(ticket, result)
                if not ticket.refused and (
                    ticket.admission or not isinstance(result, Request)
                ):
                    self._context.recorder.note_passed(
                        request, ticket.origin, ended=not isinstance(result, Request)
                    )
        return result

    async def process_request(
        self, request: Request, spider: Spider | None = None
    ) -> None:
        """Returns only after an allowing verdict, so a subclass cannot let a request through by mistake."""
        if ticket := self._tickets.get(request):
            self._note_early_rewriting(ticket, request)
            await self._admit(ticket, request, Stage.NEW)
        elif not is_robots_fetch(request):
            await self._judge_alone(request)

    async def _admit(self, ticket: Ticket, request: Request, stage: Stage) -> Admission:
        """Wait for the site's rules, judge by them, and wait for the host's turn."""
        url, origin, via = request.url, self._context.governing(request), None
        if (original := original_url(request)) and (
            meant := self._context.governing_url(original)
        ):
            # It counts as new, since a fetch of robots.txt that went past the middlewares would miss the gateway.
            url, origin, via, stage = original, meant, origin, Stage.NEW
        agent = self._context.identity.agent(request)
        admission = Admission(
            request.url,
            agent,
            origin,
            via,
            url,
            proof=None if origin else proof_of(agent),
        )
        ticket.begin_judging(origin)
        gateways_proof = (
            await self._judge_gateway(ticket, request, url)
            if url != request.url
            else None
        )
        again, cached = False, partial(self._context.scrapy.in_http_cache, request)
        while origin and not self._sites.fetch_waits_for(request):
            if self._back_off.concerns(origin) and not self._sites.has_fresh(origin):
                await self._sit_out_pause(
                    ticket, origin, url, request, for_robots_txt=True
                )
            site = await self._rules_for(
                ticket, origin, url, request, stage, again=again
            )
            if site.filtered and stage is Stage.NEW and url == request.url:
                return ticket.admit(admission._replace(provisional=True))
            proof = await self._enforcer.enforce(
                site, request, url, ticket.wait_for_rules, ticket.note_refusal
            )
            if gateways_proof and is_mirror(request, url):
                proof = gateways_proof
            receipt = self._sites.memory.receipt(site)
            admission = admission._replace(
                cache_only=site.cache_only, proof=proof, receipt=receipt
            )
            del site  # the cache could not get its bytes back while we wait
            if paused := self._back_off.concerns(origin):
                await self._sit_out_pause(ticket, origin, url, request)
            paced = await self._pacer.reserve(
                ticket.turn, origin, ticket.wait, unless=cached
            )
            if not ((paused or paced) and receipt) or self._sites.memory.still_good(
                receipt, ticket.number, restore=True
            ):
                break
            again = True  # the rules expired or changed while it waited
        return ticket.admit(admission)

    async def _send(
        self, ticket: Ticket, send: Send, request: Request
    ) -> Response | Request:
        """Runs after all downloader middlewares, and only for a request that none of them has answered."""
        try:
            admission, agent = ticket.admission, self._context.identity.agent(request)
            if not (
                admission and admission.covers(request.url, agent)
            ):  # one changed it, or a subclass skipped us
                self._note_rewriting(ticket, request)
                admission = await self._admit(ticket, request, Stage.PREPARED)
            if admission.origin and admission.cache_only:
                self._enforcer.refuse(
                    request,
                    UNREACHABLE,
                    admission.origin,
                    agent,
                    NOT_IN_REPLAY,
                    ticket.note_refusal,
                )
            download = partial(
                ticket.download,
                self._browser.around(send, request, ticket.note_refusal),
                request,
            )
            while True:
                with suppress(_RulesOutdated):
                    via, origin = admission.via, admission.origin
                    return await self._pacer.send_via(
                        via, ticket.turn, origin, ticket.wait, download
                    )
                admission = await self._admit(ticket, request, Stage.PREPARED)
        except TurnedBack:
            withdraw(ticket, StartOver())
        except Requeue as requeue:
            withdraw(ticket, requeue)

    async def _hand_over(self, handler: Send, request: Request) -> Response | Request:
        """Runs right around the download handler, when all of a request's waits are over."""
        if is_robots_fetch(request):
            download = awaited_download(request)
            await self._back_off.before_robots_txt(download.url, download.wait)
            response = await download.hand_over(handler, request)
            self._sites.fetcher.note_response(download.url, response)
            return response
        ticket, config = self._tickets.get(request), self._context.config
        if not ticket or not ticket.admission or config.dry_run:
            return await handler(request)
        origin, receipt = ticket.admission.origin, ticket.admission.receipt
        if receipt and not self._sites.memory.still_good(receipt, ticket.number):
            raise _RulesOutdated
        with leaving_redirects_to_scrapy(request, self._context.crawler.settings):
            if origin and config.backs_off:
                return await self._back_off.download(ticket, origin, handler, request)
            return await handler(request)

    async def _review(
        self, ticket: Ticket, result: Response | Request
    ) -> Response | Request:
        """Runs after all downloader middlewares have seen the result, and before the spider does."""
        request = ticket.request
        if isinstance(result, Response):
            source = (
                result.request or request
            )  # a middleware may answer with a download of its own
            if not ticket.origin and (origin := origin_of(request.url)):
                self._context.answered.add(
                    origin
                )  # An exempt request has had no robots.txt to tell us.
            proof = await self._judge_response(ticket, source, result)
            if self._context.config.purposes:
                await self._judge_reservations(ticket, result)
            if proof:
                source.meta[PROOF] = proof
            else:
                source.meta.pop(PROOF, None)
        elif not is_redirect(request, result):
            self._note_early_rewriting(ticket, result)
            # After a download, another URL is a new try elsewhere, unless it is a gateway's for this very site.
            if not ticket.sent or (ticket.origin and names_site(result, ticket.origin)):
                self._note_rewriting(ticket, result)
        elif result.meta.get(DONT_OBEY) and self._context.governing_redirect(
            request, result.url
        ):
            del result.meta[DONT_OBEY]
        return result

    # Its steps, and the two other kinds of request.

    async def _rules_for(
        self,
        ticket: Ticket,
        origin: Origin,
        url: str,
        request: Request,
        stage: Stage,
        *,
        again: bool,
    ) -> Site:
        if site := self._sites.without_asking(origin, url, request):
            return site
        while True:
            site = await self._sites.get(
                origin, request, ticket.wait_for_rules, stage=stage, again=again
            )
            if not (site.trouble and site.is_down) or self._context.config.dry_run:
                return site
            if site.trouble.time_is_up and await self._enforcer.own_rule_decides(
                site, request, url, ticket.wait
            ):
                return site  # It waited only to learn the delay.
            if not await self._deferrals.wait_for_robots_txt(
                ticket, origin, site.trouble
            ):
                ticket.override_meta("dont_retry", True)  # It has had all its tries.
                if (
                    is_robots_url(url) and site.trouble.asks_to_wait
                ):  # It is always allowed, but it would come early.
                    self._give_up(
                        ticket,
                        origin,
                        request.replace(url=url),
                        site.trouble,
                        of_pages=False,
                    )
                return site

    async def _sit_out_pause(
        self,
        ticket: Ticket,
        origin: Origin,
        url: str,
        request: Request,
        *,
        for_robots_txt: bool = False,
    ) -> None:
        if self._context.scrapy.in_http_cache(request):
            return
        if trouble := await self._back_off.wait(
            ticket, origin, for_robots_txt=for_robots_txt
        ):
            self._give_up(
                ticket, origin, request.replace(url=url), trouble, of_pages=True
            )

    def _give_up(
        self,
        ticket: Ticket,
        origin: Origin,
        request: Request,
        trouble: Trouble,
        *,
        of_pages: bool,
    ) -> None:
        ticket.note_refusal()
        raise self._enforcer.give_up(request, origin, trouble, of_pages=of_pages)

    def _after_process_request(self, request: Request, result: Any) -> Any:
        """Middlewares that have had the request before us hear of it if it goes back to the scheduler."""
        ticket = self._tickets.get(request) if self._has_listeners_ahead else None
        return withdrawing(ticket, result) if ticket else result

    def _note_overflow(self, ticket: Ticket) -> None:
        if not self._gate.relieve(ticket):
            self._progress.note_overflow()

    def _learn(self, site: Site, agent: str) -> None:
        if site.url:
            self._deferrals.end(site.origin)
        rules = site.rules(agent)
        own_delay = self._context.config.own_rules.delay(site.origin.host, agent)
        self._pacer.learn(site.origin, rules, site.fetched, own_delay)
        self._context.recorder.rules(site.origin.name, agent, rules.crawl_delay)

    async def _judge_gateway(
        self, ticket: Ticket, request: Request, original: str
    ) -> Proof | None:
        """``request`` stands for one for ``original``, and is judged as both. This is the first half."""
        proof, wait = None, ticket.wait_for_rules
        self._context.recorder.added_parameters.note(original, request.url)
        if gateway := self._context.governing(request):
            site = await self._sites.for_url(gateway, request.url, request, wait)
            proof = await self._enforcer.enforce(
                site, request, request.url, wait, ticket.note_refusal
            )
        if self._context.config.dry_run:
            ticket.note_refusal()  # the original was recorded before it was rewritten
        return proof

    async def _judge_response(
        self, ticket: Ticket, source: Request, response: Response
    ) -> Proof | None:
        """One that has ended at another URL than was admitted is judged there."""
        if not (admission := ticket.admission):
            return None
        url = admission.url if response.url == admission.original else response.url
        if admission.covers(url, self._context.identity.agent(ticket.request)):
            return admission.proof
        stage, wait = (
            Stage.NEW if "cached" in response.flags else Stage.PREPARED,
            ticket.wait_for_rules,
        )
        if not self._browser.has_judged(ticket.request, response):
            return await self._enforcer.enforce_landing(
                source, response.url, stage, wait, ticket.note_refusal
            )
        if self._context.config.browser == "off":
            return admission.proof
        return (
            await self._enforcer.proof_if_allowed(source, response.url, stage, wait)
            or admission.proof
        )

    async def _judge_reservations(self, ticket: Ticket, response: Response) -> None:
        admission = ticket.admission
        url = (
            admission.original
            if admission and response.url == admission.url
            else response.url
        )
        try:
            self._enforcer.enforce_reservations(
                ticket.request, response, url, ticket.note_refusal
            )
        except RobotsDenied:
            await self._browser.close_page(ticket.request)
            raise

    def _note_rewriting(self, ticket: Ticket, request: Request) -> None:
        """``request`` is what the other middlewares have made of the one that was admitted."""
        if (
            (admission := ticket.admission)
            and admission.origin
            and request.url != admission.url
        ):
            self._context.recorder.added_parameters.note(admission.url, request.url)
            mark_rewritten(request, admission.original, ticket.own_meta_keys)

    def _note_early_rewriting(self, ticket: Ticket, request: Request) -> None:
        """For a gateway's middleware that comes before ours, so that we have not seen the site's own URL."""
        url = ticket.turn.url
        if (
            request.url != url
            and not ticket.admission
            and DONT_OBEY not in ticket.own_meta_keys
        ):
            origin = self._context.governing_url(url)
            if origin and names_site(request, origin):
                mark_rewritten(request, url, ticket.own_meta_keys)

    async def _around_own_fetch(
        self, chain: Chain, send: Send, request: Request
    ) -> Response | Request:
        """A fetch of robots.txt is not judged. It keeps to its host's delay, ahead of every page."""
        download = awaited_download(request)
        turn, origin = (
            Turn(math.inf),
            None if download.route.in_browser else origin_of(download.url),
        )

        async def send_in_turn(request: Request) -> Response | Request:
            fetch = partial(download.send, self._browser.around(send, request), request)
            return await self._pacer.send_via(
                origin_of(request.url), turn, origin, download.wait, fetch
            )

        with self._tickets.fetching_robots_txt():
            try:
                await self._back_off.before_robots_txt(download.url, download.wait)
                if origin:
                    if (
                        self._context.config.own_rules.longest_delay
                    ):  # it holds for retries and redirects already
                        self._learn(
                            unasked(origin), self._context.identity.agent(request)
                        )
                    cached = partial(self._context.scrapy.in_http_cache, request)
                    await self._pacer.reserve(
                        turn, origin, download.wait, unless=cached
                    )
                return await self._pacer.watch(
                    turn, request, download.through(chain, send_in_turn, request)
                )
            finally:
                turn.release()

    async def _judge_alone(self, request: Request) -> None:
        """For code that calls ``process_request`` itself, for a verdict on a request that is not being downloaded."""
        if origin := self._context.governing(request):
            self._hooks.refuse_if_downloading(request)
            await self._enforcer.enforce(
                await self._sites.for_url(origin, request.url, request),
                request,
                request.url,
            )

    # Opening and closing.

    def _start(self) -> None:
        context, crawler = self._context, self._context.crawler
        wiring.check_middlewares(context, self)
        self._tickets.limits = limits_of(
            context, skipping_queue=self._gate.in_effect
        )  # now there is a scheduler
        self._pacer.start()
        self._progress.start()
        wrappers.after_dequeuing(crawler, self._requeuer.note_dequeued)
        wrappers.also_idle_when(crawler, self._giving_up.only_kept_requests_are_left)
        wrappers.before_scraper_closes(crawler, self._giving_up.settle)
        ahead = takewhile(
            lambda middleware: middleware is not self, context.scrapy.middlewares
        )
        self._has_listeners_ahead = any(
            hasattr(middleware, "process_exception") for middleware in ahead
        )

    def _end_waits(self) -> None:
        # With no callback or pipeline at work, a download that waits is a middleware's, whose page can be saved.
        self._tickets.interrupt(
            everyone=self._context.scrapy.scraper_is_idle
            and self._tickets.any_with_middlewares
        )
        self._deferrals.note_closing()
        self._sites.wind_down(
            needed={ticket.origin for ticket in self._tickets.waiting()}
        )
        if self._progress.note_closing() and self._job:
            self._job.note_closing()

    async def _close(self, reason: str) -> None:
        if self._job:
            self._job.save()
        for part in (
            self._sites,
            self._giving_up,
            self._deferrals,
            self._gate,
            self._pacer,
        ):
            part.close()
        self._context.stopwatch.stop()
        self._progress.close(finished=reason == "finished")
        if self._archive:
            await self._archive.close()
        if self._store:
            await self._store.close()
