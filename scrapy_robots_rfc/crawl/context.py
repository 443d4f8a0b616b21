"""What both middlewares of a crawl, and all their parts, share."""

from dataclasses import replace
from pathlib import Path
from weakref import WeakValueDictionary

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.settings import SETTINGS_PRIORITIES
from scrapy.signals import spider_closed

from ..protocol.agents import main_token
from ..protocol.origins import Origin, origin_of
from ..protocol.verdict import Verdict
from ..reporting.blocks import SiteNote
from ..reporting.log import Log
from ..reporting.recorder import Recorder
from ..settings import read_config
from ..signals import request_blocked
from . import jobfile
from .answered import AnsweredSites
from .identity import Identity
from .internals import ScrapyInternals, has_scheduler_queue, is_trial
from .runtime import Stopwatch

DONT_OBEY = "dont_obey_robotstxt"
MAX_SLOW_FETCHES = (
    100  # how many fetches of robots.txt may be under way beyond CONCURRENT_REQUESTS
)

_by_crawler: "WeakValueDictionary[int, CrawlContext]" = WeakValueDictionary()


class CrawlContext:
    """Owns a crawl's settings, log, name and recorder. All parts read it, and it knows none of them."""

    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler
        config = read_config(crawler.settings)
        if (
            config.keeps_requests and is_trial()
        ):  # someone waits for the answer, and there is no next run
            config = replace(config, unreachable="deny")
        self.config = config
        self.log = Log(crawler, config.cache_size)
        self.scrapy = ScrapyInternals(crawler)
        self.stopwatch = Stopwatch()
        self.answered = AnsweredSites()
        # How many slow fetches of robots.txt are left out of CONCURRENT_REQUESTS.
        self.uncounted_fetches = (
            MAX_SLOW_FETCHES if self.scrapy.client.has_spare_connections else 0
        )
        self.identity = Identity(crawler, self.scrapy, config.user_agent, self.log)
        self.recorder = Recorder(
            crawler,
            self.log,
            stats_limit=config.stats_limit,
            sites=config.cache_size,
            dry_run=config.dry_run,
        )
        # "scrapy shell" builds the middlewares before it has a spider, and is no part of a job.
        jobdir = crawler.settings["JOBDIR"] if crawler.spider else None
        self.jobdir = Path(jobdir) if jobdir else None
        self._open = False

    @classmethod
    def of(cls, crawler: Crawler) -> "CrawlContext":
        context = _by_crawler.get(id(crawler))
        if context is None:
            context = _by_crawler[id(crawler)] = cls(crawler)
        return context

    def open(self) -> None:
        if not self._open:
            self._open = True
            # Trying a URL must not replace the reports of the project's last crawl.
            asked = (
                self.crawler.settings.getpriority("ROBOTS_RFC_REPORT")
                == SETTINGS_PRIORITIES["cmdline"]
            )
            reports = self.config.report if asked or not is_trial() else ()
            resumed = self.jobdir and (
                (self.jobdir / jobfile.NAME).exists()
                or has_scheduler_queue(self.jobdir)
            )
            self.recorder.open(reports, resumed=bool(resumed))
            self.crawler.signals.connect(self.recorder.close, spider_closed)

    def governing(self, request: Request) -> Origin | None:
        """The origin whose robots.txt, or whose own rules, have a say in this request."""
        return None if request.meta.get(DONT_OBEY) else self.governing_url(request.url)

    def governing_url(self, url: str) -> Origin | None:
        origin, config = origin_of(url), self.config
        return (
            None
            if origin
            and config.exempts(origin.host)
            and not config.own_rules.cover(origin.host)
            else origin
        )

    def governing_redirect(self, request: Request, url: str) -> Origin | None:
        """For a URL that ``request`` has led to. Its exemption holds only on its own host."""
        try:
            origin = self.governing_url(url)
        except ValueError:  # it names no host that could be asked
            return None
        own = origin_of(request.url) if request.meta.get(DONT_OBEY) else None
        return None if origin and own and origin.host == own.host else origin

    def block(
        self,
        request: Request,
        verdict: Verdict,
        origin: Origin,
        agent: str,
        source: SiteNote | Response,
    ) -> None:
        """Record a refusal, or in a dry run what would be one.

        ``source`` is what refused: the site's robots.txt, or the page that holds the link.
        """
        self.recorder.block(request, verdict, origin.name, main_token(agent), source)
        if not self.config.dry_run:
            spider = self.crawler.spider
            self.crawler.signals.send_catch_log(
                request_blocked, request=request, verdict=verdict, spider=spider
            )
