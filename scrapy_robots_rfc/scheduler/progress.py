"""Says why a crawl is slow.

It speaks at each LOGSTATS_INTERVAL, when no more requests can be held, and when a stop
has to wait for downloads.
"""

import math
from collections import Counter
from logging import INFO, WARNING
from typing import Any

from scrapy.crawler import Crawler

from ..crawl.context import CrawlContext
from ..crawl.timing import Timer
from ..protocol.origins import Origin
from ..reporting.text import counted, duration, loggable
from ..throttle.deferrals import STOP_GRACE, Deferrals
from ..throttle.pace import Bounds
from ..throttle.pacer import Pacer
from .queues import SchedulerQueues
from .time_left import NOTHING_WAITS, Estimate, TimeLeft, middle

# A stop that waits no more than this many seconds for a robots.txt needs no word.
_BRIEF_STOP = 2.0
# A stop is announced again only if it will take this many seconds more than was said.
_MUCH_LONGER = 10.0

_WAITING = "Waiting: %s on %s. The slowest is %s, with %s %s"
_UNKNOWN = ". The time left is not known"
_SCRAPER_FULL = (
    ". Pages that wait for their media from %s fill the scraper's slot, which stops "
    "every site: raise SCRAPER_SLOT_MAX_ACTIVE_SIZE"
)
_STOPPING = (
    "Finishing %s for callbacks and pipelines, such as media, before the stop: %s, "
    "because of %s. A second Ctrl-C ends the crawl at once, and loses them and their "
    "items"
)
_NO_ROOM = (
    "%s wait, most of them for %s, and no more can be held (%s). "
    "Other sites now wait behind them. %s."
)
_SET_OUR_QUEUE = (
    'Set %s = "scrapy_robots_rfc.%s", which leaves such a backlog in the scheduler'
)


class Progress:
    """Owns the timer of the periodic log line, and what has been said of a stop."""

    def __init__(
        self,
        context: CrawlContext,
        queues: SchedulerQueues,
        deferrals: Deferrals,
        pacer: Pacer,
        time_left: TimeLeft,
    ) -> None:
        self._context = context
        self._log = context.log
        self._queues = queues
        self._deferrals = deferrals
        self._active = deferrals.active
        self._time = deferrals.time
        self._pacer = pacer
        self._time_left = time_left
        self._interval = context.crawler.settings.getfloat("LOGSTATS_INTERVAL")
        self._timer: Timer | None = None
        self._has_warned = False
        self._closing_since = math.inf
        self._announced_end = -math.inf

    def start(self) -> None:
        if self._interval > 0:
            self._timer = self._time.call_later(self._interval, self._ring)

    def close(self, *, finished: bool) -> None:
        if self._timer:
            self._timer.cancel()
        if finished:
            self._set_stats(0, 0, NOTHING_WAITS)

    def note_overflow(self) -> None:
        """Warn once that a waiting request could not be held."""
        at_limit = self._active.held >= self._context.config.max_held
        # The small limits for a shared queue are met all the time. That matters only
        # once the downloader is full.
        if self._has_warned or not (at_limit or self._active.is_jammed):
            return
        self._has_warned = True
        hosts = Counter(page.host for page in self._active.waiting())
        host, _ = hosts.most_common(1)[0]
        requests = counted(hosts.total(), "request")
        limit = "ROBOTS_RFC_MAX_HELD"
        if not at_limit:
            limit = "a worker takes few from a shared queue"
        self._log.say(
            WARNING, _NO_ROOM, requests, loggable(host), limit, self._remedy()
        )

    def note_closing(self) -> bool:
        """Return whether the stop has to wait for downloads, and say so if it has."""
        now = self._time.now()
        self._closing_since = min(self._closing_since, now)
        hosts = self._waiting_media()
        if not hosts:
            return False
        host = self._slowest_for_media(hosts)
        bounds = self._time_for_media(host, hosts)
        figure = middle(bounds)
        seconds = figure or bounds.least
        downloads = counted(hosts.total(), "download")
        # Pages that were still on their way can bring many more files.
        is_news = now + seconds / 2 > self._announced_end + _MUCH_LONGER
        if is_news and self._pacer.delay(host):
            self._announced_end = now + seconds
            cause = f"the delay that {loggable(host)} asks for"
            word = "about" if figure else "at least"
            time = f"{word} {duration(seconds)}"
            self._log.say(INFO, _STOPPING, downloads, time, cause)
        elif self._announced_end < 0 and now > self._closing_since + _BRIEF_STOP:
            self._announced_end = now
            cause = f"{loggable(host)}'s robots.txt"
            time = f"up to {duration(self._context.config.timeout + STOP_GRACE)}"
            self._log.say(INFO, _STOPPING, downloads, time, cause)
        return True

    def _remedy(self) -> str:
        if self._queues.are_ours:
            return "Raise that setting"
        if self._context.queue_is_shared:
            return _SET_OUR_QUEUE % ("SCHEDULER_QUEUE_CLASS", "RobotsRedisQueue")
        remedy = _SET_OUR_QUEUE % ("SCHEDULER_PRIORITY_QUEUE", "RobotsPriorityQueue")
        return f"{remedy}, or raise the limit"

    def _ring(self) -> None:
        # The interval begins afterwards, so that reports cannot crowd out the crawl.
        try:
            self._report()
        finally:
            self.start()

    def _report(self) -> None:
        backlogs = self._backlogs()
        if not backlogs:
            self._set_stats(0, 0, NOTHING_WAITS)
            return
        slowest = self._time_left.slowest(backlogs)
        hosts = len({origin.host for origin in backlogs})
        self._set_stats(backlogs.total(), hosts, slowest)
        message = _WAITING
        arguments = [
            counted(backlogs.total(), "request"),
            counted(hosts, "host"),
            loggable(slowest.host),
            f"{slowest.backlog:,} waiting",
            self._cause(slowest),
        ]
        if slowest.seconds_left is None:
            message += _UNKNOWN
        else:
            message += ", about %s left"
            arguments.append(duration(slowest.seconds_left))
        media = self._waiting_media()
        if media and self._context.scrapy.scraper_is_full:
            message += _SCRAPER_FULL
            arguments.append(loggable(self._slowest_for_media(media)))
        self._log.say(INFO, message, *arguments)

    def _cause(self, slowest: Estimate) -> str:
        if self._deferrals.is_pausing(slowest.host):
            return "until it stops refusing pages"
        if slowest.delay:
            return f"at a delay of {slowest.delay:g} s"
        return "for its robots.txt"

    def _set_stats(self, requests: int, hosts: int, slowest: Estimate) -> None:
        crawler = self._context.crawler
        stats = crawler.stats
        # A crawl in which nothing has waited gets none of these stats.
        if not requests and not stats.get_value("robots_rfc/waiting/requests"):
            return
        stats.set_value("robots_rfc/waiting/requests", requests)
        stats.set_value("robots_rfc/waiting/hosts", hosts)
        slowest = slowest._replace(host=loggable(slowest.host))
        for name, value in slowest._asdict().items():
            key = f"robots_rfc/waiting/slowest_{name}"
            if value is None:
                _remove_stat(crawler, key)
            else:
                stats.set_value(key, value)

    def _backlogs(self) -> Counter[Origin]:
        """Count the requests that wait, in the downloader and in our queues."""
        origins = Counter(page.origin for page in self._active.waiting() if page.origin)
        awaited = set(origins)
        for origin, size, _ in self._queues.backlogs():
            if origin is None:
                continue
            host = origin.host
            is_slow = self._pacer.delay(host) or self._deferrals.is_pausing(host)
            if is_slow or origin in awaited or self._deferrals.of(origin):
                origins[origin] += size
        return origins

    def _waiting_media(self) -> Counter[str]:
        """Count by host the waiting requests that cannot go back to the scheduler."""
        waiting = self._active.waiting()
        return Counter(page.host for page in waiting if not page.from_scheduler)

    def _time_for_media(self, host: str, media: Counter[str]) -> Bounds:
        """Media that wait for their turn have been allowed, so all will be sent."""
        return self._time_left.for_turns(host, Bounds(media[host], media[host]))

    def _slowest_for_media(self, media: Counter[str]) -> str:
        return max(media, key=lambda host: self._time_for_media(host, media))


def _remove_stat(crawler: Crawler, key: str) -> None:
    """A stats collector has no method for this."""
    stats: Any = crawler.stats
    # Scrapy's own collectors give out the very dict in which they keep the stats.
    stats.get_stats().pop(key, None)
    if key not in stats.get_stats():
        return
    if hasattr(stats, "stats_key"):
        # This is scrapy-redis's collector, which cannot store None.
        assert crawler.spider
        stats.server.hdel(stats.stats_key % {"spider": crawler.spider.name}, key)
    else:
        stats.set_value(key, None)
