"""Says why a crawl is slow.

It speaks at each LOGSTATS_INTERVAL, when no more requests can be held, and when a stop
has to wait for downloads.
"""

import math
from collections import Counter
from logging import INFO, WARNING
from typing import NamedTuple

from ..crawl.context import CrawlContext
from ..crawl.timing import Timer
from ..reporting.text import counted, duration, loggable
from ..throttle.deferrals import STOP_GRACE, Deferrals
from ..throttle.pacer import Pacer
from .queues import SchedulerQueues

# A stop that waits no more than this many seconds for a robots.txt needs no word.
_BRIEF_STOP = 2.0
# A stop is announced again only if it will take this many seconds more than was said.
_MUCH_LONGER = 10.0

_WAITING = "Waiting: %s on %s. The slowest is %s, with %s %s"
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


class _Slowest(NamedTuple):
    """The host whose requests will take longest. The fields' names end stats keys."""

    seconds_left: float
    backlog: int
    delay: float
    host: str


class Progress:
    """Owns the timer of the periodic log line, and what has been said of a stop."""

    def __init__(
        self,
        context: CrawlContext,
        queues: SchedulerQueues,
        deferrals: Deferrals,
        pacer: Pacer,
    ) -> None:
        self._context = context
        self._log = context.log
        self._queues = queues
        self._deferrals = deferrals
        self._active = deferrals.active
        self._time = deferrals.time
        self._pacer = pacer
        self._interval = context.crawler.settings.getfloat("LOGSTATS_INTERVAL")
        self._download_delay = context.crawler.settings.getfloat("DOWNLOAD_DELAY")
        self._timer: Timer | None = None
        self._has_warned = False
        self._closing_since = math.inf
        self._announced_end = -math.inf

    def start(self) -> None:
        if self._interval > 0:
            self._timer = self._time.call_later(self._interval, self._report)

    def close(self, *, finished: bool) -> None:
        if self._timer:
            self._timer.cancel()
        if finished:
            self._set_stats(Counter())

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
        slowest = self._slowest(hosts)
        seconds = slowest.seconds_left
        downloads = counted(hosts.total(), "download")
        # Pages that were still on their way can bring many more files.
        if seconds and now + seconds / 2 > self._announced_end + _MUCH_LONGER:
            self._announced_end = now + seconds
            cause = f"the delay that {slowest.host} asks for"
            time = f"about {duration(seconds)}"
            self._log.say(INFO, _STOPPING, downloads, time, cause)
        elif self._announced_end < 0 and now > self._closing_since + _BRIEF_STOP:
            self._announced_end = now
            cause = f"{slowest.host}'s robots.txt"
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

    def _report(self) -> None:
        self.start()
        hosts = self._backlogs()
        self._set_stats(hosts)
        if not hosts:
            return
        slowest = self._slowest(hosts)
        message = _WAITING
        arguments = [
            counted(hosts.total(), "request"),
            counted(len(hosts), "host"),
            slowest.host,
            f"{slowest.backlog:,} waiting",
            self._cause(slowest),
        ]
        media = self._waiting_media()
        if media and self._context.scrapy.scraper_is_full:
            message += _SCRAPER_FULL
            arguments.append(self._slowest(media).host)
        self._log.say(INFO, message, *arguments)

    def _cause(self, slowest: _Slowest) -> str:
        if self._deferrals.is_pausing(slowest.host):
            return "until it stops refusing pages"
        if slowest.delay:
            time_left = duration(slowest.seconds_left)
            return f"at a delay of {slowest.delay:g} s, about {time_left} left"
        return "for its robots.txt"

    def _set_stats(self, hosts: Counter[str]) -> None:
        stats = self._context.crawler.stats
        # A crawl in which nothing has waited gets none of these stats.
        if not hosts and not stats.get_value("robots_rfc/waiting/requests"):
            return
        stats.set_value("robots_rfc/waiting/requests", hosts.total())
        stats.set_value("robots_rfc/waiting/hosts", len(hosts))
        for name, value in self._slowest(hosts)._asdict().items():
            stats.set_value(f"robots_rfc/waiting/slowest_{name}", value)

    def _backlogs(self) -> Counter[str]:
        """Count by host the requests that wait, in the downloader and in our queues."""
        waiting = list(self._active.waiting())
        hosts = Counter(page.host for page in waiting)
        awaited = {page.origin for page in waiting}
        for origin, size, _ in self._queues.backlogs():
            if origin is None:
                continue
            is_slow = self._deferrals.of(origin) or self._pacer.delay(origin.host)
            if is_slow or origin in awaited:
                hosts[origin.host] += size
        return hosts

    def _waiting_media(self) -> Counter[str]:
        """Count by host the waiting requests that cannot go back to the scheduler."""
        waiting = self._active.waiting()
        return Counter(page.host for page in waiting if not page.from_scheduler)

    def _slowest(self, hosts: Counter[str]) -> _Slowest:
        estimates = (self._estimate(host, backlog) for host, backlog in hosts.items())
        return max(estimates, default=_Slowest(0, 0, 0, ""))

    def _estimate(self, host: str, backlog: int) -> _Slowest:
        delay = self._pacer.delay(host)
        seconds = self._pacer.seconds_left(host)
        if delay:
            seconds += (backlog - 1) * max(delay, self._download_delay)
        return _Slowest(math.ceil(max(seconds, delay)), backlog, delay, loggable(host))
