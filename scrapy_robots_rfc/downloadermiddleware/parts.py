"""Builds the long-lived parts of one crawl, connects them, and closes them.

``robotstxt/`` on one side, and ``throttle/`` and ``scheduler/`` on the other, do not
import each other. This is where they are given what they need of each other.
"""

from functools import partial

from scrapy import signals

from .._scrapy import wrappers
from .._scrapy.queues import replace_default_queue
from ..browser.guard import BrowserGuard
from ..crawl.context import CrawlContext
from ..crawl.timing import TimeSource
from ..protocol.origins import Origin
from ..robotstxt.cache import SiteCache
from ..robotstxt.connections import Connections
from ..robotstxt.enforcer import Enforcer
from ..robotstxt.loader import RulesLoader
from ..robotstxt.site import Site
from ..robotstxt.verdicts import judge, without_asking
from ..scheduler.job import Job
from ..scheduler.outages import Outages
from ..scheduler.progress import Progress
from ..scheduler.queues import SchedulerQueues
from ..scheduler.requeue import Requeuer
from ..scheduler.site_filter import SiteFilter
from ..scheduler.time_left import TimeLeft
from ..stores.archive_client import ArchiveClient
from ..stores.client import StoreClient
from ..throttle.active import ActiveRequests, Watcher
from ..throttle.backoff import BackOff
from ..throttle.clocks import Clocks
from ..throttle.deferrals import Deferrals
from ..throttle.limits import limits_of
from ..throttle.pacer import Pacer
from ..throttle.request_state import RequestState


class Parts:
    """Owns the parts that the steps of a request work with."""

    def __init__(self, context: CrawlContext) -> None:
        self.context = context
        self._queues = SchedulerQueues(context)
        self._build_stores()
        self._build_throttle()
        self._build_robotstxt()
        self._build_scheduler()
        context.open()
        self._job: Job | None = None
        if context.jobdir:
            self._job = Job(
                context.jobdir, context, self.pacer, self.deferrals, self.back_off
            )
        replace_default_queue(context.crawler, "scrapy_robots_rfc.RobotsPriorityQueue")
        context.crawler.signals.connect(self._close, signals.spider_closed)

    def _build_stores(self) -> None:
        config = self.context.config
        self._store: StoreClient | None = None
        if config.store:
            self._store = StoreClient(config.store, self.context)
        self._archive: ArchiveClient | None = None
        if config.archive:
            self._archive = ArchiveClient(config.archive, self.context)

    def _build_throttle(self) -> None:
        context = self.context
        time = TimeSource()
        # A crawl that keeps to no delays of its own keeps to no other spider's either.
        clocks = Clocks.shared() if context.config.paces else Clocks(time)
        self.pacer = Pacer(context.config, context.log, self._store, time, clocks)
        limits = limits_of(context, has_our_queue=False)
        self.active = ActiveRequests(context.scrapy, limits, time)
        self.deferrals = Deferrals(context, self._queues, self.active, time)
        self.back_off = BackOff(context, self.deferrals, self.pacer, self._store)

    def _build_robotstxt(self) -> None:
        context = self.context
        loader = RulesLoader(
            context,
            self._store,
            self._archive,
            Connections(context, self._has_other_work),
            on_rules=self.learn,
            on_contact=self.pacer.contacted,
            seconds_left=self.pacer.seconds_left,
        )
        self.sites = SiteCache(context, loader)
        self.enforcer = Enforcer(context, self.sites, on_rules=self.learn)
        self.browser = BrowserGuard(context, self.sites, self.enforcer)

    def _build_scheduler(self) -> None:
        context = self.context
        queues = self._queues
        self.site_filter = SiteFilter(
            context, queues, self.deferrals, self.pacer, self.sites.memory
        )
        self.requeuer = Requeuer(context, queues)
        self._outages = Outages(
            context,
            queues,
            self.deferrals,
            self.requeuer,
            is_looking_up=lambda: self.sites.is_busy,
            error_for=self.enforcer.give_up,
        )
        time_left = TimeLeft(
            context, queues, self.deferrals, self.pacer, self.back_off, self._is_allowed
        )
        self._progress = Progress(
            context, queues, self.deferrals, self.pacer, time_left
        )
        self.active.watcher = Watcher(
            waiting=self.site_filter.waiting,
            note_hold=partial(context.crawler.stats.inc_value, "robots_rfc/held"),
            note_overflow=self._note_overflow,
        )

    # News from one part for the others.

    def learn(self, site: Site, agent: str) -> None:
        """A site's rules have been fetched, or a request is being judged by them."""
        origin = site.origin
        if site.url:
            # Only a file that was fetched has a URL, so any trouble with it is over.
            self.deferrals.end(origin)
        _, rules, delay = site.group(agent)
        config = self.context.config
        own_delay = 0.0
        if config.has_own_rules:
            own_delay = config.own_rules.delay(origin.host, agent)
        # These rules may also end a delay that the host had before.
        if delay or own_delay or self.pacer.delay(origin.host):
            self.pacer.learn(origin, rules, site.fetched, own_delay)
        self.context.recorder.rules(origin.name, agent, delay)

    def _is_allowed(self, origin: Origin, url: str, agent: str) -> bool | None:
        """Judge a queued URL by the rules at hand. Return None if that takes a wait."""
        config = self.context.config
        client = self.context.scrapy.client
        site = without_asking(origin, url, agent, config, client)
        if site:
            return judge(site, url, agent, config, client).allowed
        site = self.sites.memory.get(origin)
        if site is None or site.is_down:
            return None
        verdict = self.sites.verdict_at_once(site, url, agent, has_deadline=True)
        if verdict is None:
            return None
        return verdict.allowed

    def _has_other_work(self) -> bool:
        return self.site_filter.has_other_work()

    def _note_overflow(self, page: RequestState) -> None:
        if not self.site_filter.relieve(page):
            self._progress.note_overflow()

    # Opening and closing.

    def start(self) -> None:
        """The spider has opened, so there is a scheduler now."""
        crawler = self.context.crawler
        has_our_queue = self._queues.are_ours
        self.active.limits = limits_of(self.context, has_our_queue=has_our_queue)
        self.pacer.start()
        self._progress.start()
        wrappers.after_dequeuing(crawler, self.requeuer.note_dequeued)
        wrappers.also_idle_when(crawler, self._outages.only_kept_requests_are_left)
        wrappers.before_scraper_closes(crawler, self._outages.settle)

    def end_waits(self) -> None:
        """The crawl is closing, and Scrapy waits for the requests in the downloader."""
        # If no callback or pipeline is at work, a waiting ``engine.download`` must be a
        # middleware's. It is ended too, so that the page behind it can be saved.
        scraper_is_idle = self.context.scrapy.scraper_is_idle
        everyone = scraper_is_idle and self.active.any_with_middlewares
        # A command has no items that its own downloads would have to be finished for.
        self.active.interrupt(everyone=everyone or self.context.is_one_off)
        self.deferrals.note_closing()
        self.sites.wind_down(needed={page.origin for page in self.active.waiting()})
        must_wait = self._progress.note_closing()
        if must_wait and self._job:
            self._job.note_closing()

    async def _close(self, reason: str) -> None:
        if self._job:
            self._job.save()
        self.sites.close()
        self._outages.close()
        self.deferrals.close()
        self.site_filter.close()
        self.pacer.close()
        self._progress.close(finished=reason == "finished")
        if self._archive:
            await self._archive.close()
        if self._store:
            await self._store.close()
        self.context.stopwatch.stop()
