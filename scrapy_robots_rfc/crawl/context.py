"""What both middlewares of a crawl, and all their parts, share."""

from dataclasses import replace
from pathlib import Path
from weakref import WeakValueDictionary

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings
from scrapy.signals import spider_closed
from scrapy.utils.misc import load_object

from .._scrapy.internals import ScrapyInternals
from .._scrapy.spiders import is_one_off
from ..protocol.agents import main_token
from ..protocol.origins import Origin, origin_of
from ..protocol.verdict import Verdict
from ..reporting.blocks import SiteNote
from ..reporting.log import Log
from ..reporting.recorder import Recorder
from ..settings import read_config
from ..signals import request_blocked
from .answered import AnsweredSites
from .identity import Identity
from .marks import DONT_OBEY
from .meter import Meter
from .timing import Stopwatch

# Our file in JOBDIR.
JOB_FILE = "robots_rfc.json"
# So many slow fetches of robots.txt may be under way beyond CONCURRENT_REQUESTS.
MAX_SLOW_FETCHES = 100

_by_crawler: "WeakValueDictionary[int, CrawlContext]" = WeakValueDictionary()


class CrawlContext:
    """Owns a crawl's settings, log, name and recorder.

    Every part reads the context, and the context knows none of the parts.
    """

    def __init__(self, crawler: Crawler) -> None:
        settings = crawler.settings
        self.crawler = crawler
        self.is_one_off = is_one_off(crawler.spider)
        self._is_open = False

        config = read_config(settings)
        if config.keeps_requests and self.is_one_off:
            # Someone is waiting for the answer, and there will be no next run.
            config = replace(config, unreachable="deny")
        self.config = config

        self.log = Log(crawler, config.cache_size)
        self.scrapy = ScrapyInternals(crawler)
        self.stopwatch = Stopwatch()
        self.answered = AnsweredSites()
        self.identity = Identity(crawler, self.scrapy, config.user_agent, self.log)
        self.recorder = Recorder(
            crawler,
            self.log,
            stats_limit=config.stats_limit,
            sites=config.cache_size,
            dry_run=config.dry_run,
            purposes=config.purposes,
        )
        # Signals do not keep their receivers alive, so the meter is kept here.
        self._meter: Meter | None = None

        # How many slow fetches of robots.txt are left out of CONCURRENT_REQUESTS.
        self.uncounted_fetches = 0
        if self.scrapy.client.has_spare_connections:
            self.uncounted_fetches = MAX_SLOW_FETCHES

        # "scrapy shell" has no spider yet, and is no part of a job.
        self.jobdir: Path | None = None
        if settings["JOBDIR"] and crawler.spider:
            self.jobdir = Path(settings["JOBDIR"])

        # Other workers take from a shared queue. A durable one outlasts this run.
        self.queue_is_shared = _uses_scrapy_redis(settings)
        if self.queue_is_shared:
            self.queue_is_durable = settings.getbool("SCHEDULER_PERSIST")
        else:
            self.queue_is_durable = bool(settings["JOBDIR"])

    @classmethod
    def of(cls, crawler: Crawler) -> "CrawlContext":
        context = _by_crawler.get(id(crawler))
        if context is None:
            context = cls(crawler)
            _by_crawler[id(crawler)] = context
        return context

    def open(self) -> None:
        """Open the reports. Either middleware may be the first to call this."""
        if self._is_open:
            return
        self._is_open = True
        reports = self.config.report
        # Trying a URL must not replace the reports of the project's last crawl.
        if self.is_one_off and not self._report_was_asked_for():
            reports = ()
        self.recorder.open(reports, resumed=self._is_resumed())
        summary = self.recorder.summary
        if summary.is_filled:
            self._meter = Meter(self.crawler, self.config, self.identity, summary)
        self.crawler.signals.connect(self.recorder.close, spider_closed)

    @property
    def sites_at_once(self) -> int:
        """So many sites are worth asking for their robots.txt at the same time."""
        return self.scrapy.concurrency + self.uncounted_fetches

    def governing(self, request: Request) -> Origin | None:
        """Return the origin whose rules have a say in the request.

        The result is None for a request that is exempt.
        """
        if request.meta.get(DONT_OBEY):
            return None
        if not self.config.exempt_hosts:
            return origin_of(request.url)
        return self.governing_url(request.url)

    def governing_url(self, url: str) -> Origin | None:
        """The user's own rules have a say even on a host that is exempt."""
        origin = origin_of(url)
        if origin is None or not self.config.exempts(origin.host):
            return origin
        if self.config.own_rules.cover(origin.host):
            return origin
        return None

    def governing_redirect(self, request: Request, url: str) -> Origin | None:
        """As ``governing``, for a URL that ``request`` has led to.

        The request's own exemption holds only on its own host.
        """
        try:
            origin = self.governing_url(url)
        except ValueError:
            # The URL names no host that could be asked.
            return None
        if origin and request.meta.get(DONT_OBEY):
            exempt = origin_of(request.url)
            if exempt and exempt.host == origin.host:
                return None
        return origin

    def block(
        self,
        request: Request,
        verdict: Verdict,
        origin: Origin,
        agent: str,
        source: SiteNote | Response,
    ) -> None:
        """Record a refusal, or in a dry run what would be one.

        ``source`` is what refused: a site's robots.txt, or the page with the link.
        """
        self.recorder.block(request, verdict, origin.name, main_token(agent), source)
        if not self.config.dry_run:
            self.crawler.signals.send_catch_log(
                request_blocked,
                request=request,
                verdict=verdict,
                spider=self.crawler.spider,
            )

    def _report_was_asked_for(self) -> bool:
        priority = self.crawler.settings.getpriority("ROBOTS_RFC_REPORT")
        return priority == SETTINGS_PRIORITIES["cmdline"]

    def _is_resumed(self) -> bool:
        """A run that was killed has left only the scheduler's folder in JOBDIR."""
        if not self.jobdir:
            return False
        names = (JOB_FILE, "requests.queue")
        return any((self.jobdir / name).exists() for name in names)


def _uses_scrapy_redis(settings: BaseSettings) -> bool:
    bases = load_object(settings["SCHEDULER"]).__mro__
    return any(base.__module__.startswith("scrapy_redis.") for base in bases)
