"""Says why a crawl is slow: at each LOGSTATS_INTERVAL, when no more can be held, and when a stop has to wait."""

import math
from collections import Counter
from logging import INFO, WARNING
from typing import NamedTuple

from ..crawl.context import CrawlContext
from ..crawl.runtime import Timer, TimeSource
from ..reporting.text import counted, duration, loggable
from .deferrals import STOP_GRACE, Deferrals
from .gate import Gate
from .pacer import Pacer
from .tickets import Tickets

_QUICK_LOOKUP = 2.0  # seconds; a stop that waits no longer for robots.txt needs no word
_MUCH_LONGER = 10.0

_SCRAPER_FULL = (
    ". Pages that wait for their media from %s fill the scraper's slot, which stops every site: "
    "raise SCRAPER_SLOT_MAX_ACTIVE_SIZE"
)
_STOPPING = (
    "Finishing %s for callbacks and pipelines, such as media, before the stop: %s, because of %s. "
    "A second Ctrl-C ends the crawl at once, and loses them and their items"
)
_NO_ROOM = "%s wait, most of them for %s, and no more can be held (%s). Other sites now wait behind them. %s."
_OUR_QUEUE = (
    'Set %s = "scrapy_robots_rfc.%s", which leaves such a backlog in the scheduler'
)


class _Slowest(NamedTuple):
    """Its fields end the stats keys."""

    seconds_left: float
    backlog: int
    delay: float
    host: str


class Progress:
    """Owns the timer of the periodic line, and the memory of what it has said of a stop."""

    def __init__(
        self,
        context: CrawlContext,
        tickets: Tickets,
        gate: Gate,
        pacer: Pacer,
        deferrals: Deferrals,
        time: TimeSource,
    ) -> None:
        self._context, self._log = context, context.log
        self._tickets, self._gate, self._pacer, self._deferrals, self._time = (
            tickets,
            gate,
            pacer,
            deferrals,
            time,
        )
        self._interval = context.crawler.settings.getfloat("LOGSTATS_INTERVAL")
        self._download_delay = context.crawler.settings.getfloat("DOWNLOAD_DELAY")
        self._timer: Timer | None = None
        self._warned = False
        self._closing_since = math.inf
        self._promised_end = -math.inf

    def start(self) -> None:
        self._timer = (
            self._time.call_later(self._interval, self._report)
            if self._interval > 0
            else None
        )

    def close(self, *, finished: bool) -> None:
        if self._timer:
            self._timer.cancel()
        if finished:
            self._count(Counter())

    def note_overflow(self) -> None:
        """A worker's own small limits are met all the time, and matter only once the downloader is full."""
        at_limit = self._tickets.held >= self._context.config.max_held
        if self._warned or not (at_limit or self._tickets.jammed):
            return
        self._warned = True
        hosts = Counter(ticket.host for ticket in self._tickets.waiting())
        if self._gate.in_effect:
            remedy = "Raise that setting"
        elif self._context.scrapy.shares_queue:
            remedy = _OUR_QUEUE % ("SCHEDULER_QUEUE_CLASS", "RobotsRedisQueue")
        else:
            remedy = (
                _OUR_QUEUE % ("SCHEDULER_PRIORITY_QUEUE", "RobotsPriorityQueue")
                + ", or raise the limit"
            )
        limit = (
            "ROBOTS_RFC_MAX_HELD"
            if at_limit
            else "a worker takes few from a shared queue"
        )
        host = loggable(hosts.most_common(1)[0][0])
        self._log.say(
            WARNING, _NO_ROOM, counted(hosts.total(), "request"), host, limit, remedy
        )

    def note_closing(self) -> bool:
        """Whether the stop has to wait. It says so once, unless pages that were on their way bring many more files."""
        now, config = self._time.now(), self._context.config
        self._closing_since = min(self._closing_since, now)
        if not (hosts := self._unsavable()):
            return False
        slowest, downloads = self._slowest(hosts), counted(hosts.total(), "download")
        if (
            slowest.seconds_left
            and now + slowest.seconds_left / 2 > self._promised_end + _MUCH_LONGER
        ):
            self._promised_end = now + slowest.seconds_left
            cause = f"the delay that {slowest.host} asks for"
            self._log.say(
                INFO,
                _STOPPING,
                downloads,
                f"about {duration(slowest.seconds_left)}",
                cause,
            )
        elif (
            self._promised_end == -math.inf
            and now > self._closing_since + _QUICK_LOOKUP
        ):
            self._promised_end, longest = now, duration(config.timeout + STOP_GRACE)
            self._log.say(
                INFO,
                _STOPPING,
                downloads,
                f"up to {longest}",
                f"{slowest.host}'s robots.txt",
            )
        return True

    def _count(self, hosts: Counter[str]) -> _Slowest:
        stats, slowest = self._context.crawler.stats, self._slowest(hosts)
        if hosts or stats.get_value("robots_rfc/waiting/requests"):
            stats.set_value("robots_rfc/waiting/requests", hosts.total())
            stats.set_value("robots_rfc/waiting/hosts", len(hosts))
            for name, value in slowest._asdict().items():
                stats.set_value(f"robots_rfc/waiting/slowest_{name}", value)
        return slowest

    def _report(self) -> None:
        self.start()
        slowest = self._count(hosts := self._backlogs())
        if not hosts:
            return
        why = "for its robots.txt"
        if self._deferrals.is_pausing(slowest.host):
            why = "until it stops refusing pages"
        elif slowest.delay:
            why = f"at a delay of {slowest.delay:g} s, about {duration(slowest.seconds_left)} left"
        message = "Waiting: %s on %s. The slowest is %s, with %s %s"
        arguments = [
            counted(hosts.total(), "request"),
            counted(len(hosts), "host"),
            slowest.host,
        ]
        arguments += [f"{slowest.backlog:,} waiting", why]
        if self._context.scrapy.scraper_is_full and (media := self._unsavable()):
            message += _SCRAPER_FULL
            arguments.append(self._slowest(media).host)
        self._log.say(INFO, message, *arguments)

    def _backlogs(self) -> Counter[str]:
        """By host. Of a queue that is not ours, we see only what is held."""
        waiting = list(self._tickets.waiting())
        hosts, origins = (
            Counter(ticket.host for ticket in waiting),
            {ticket.origin for ticket in waiting},
        )
        for origin, size, _ in self._gate.backlogs():
            if origin and (
                origin in origins
                or self._deferrals.of(origin)
                or self._gate.is_paced(origin)
            ):
                hosts[origin.host] += size
        return hosts

    def _unsavable(self) -> Counter[str]:
        return Counter(
            ticket.host
            for ticket in self._tickets.waiting()
            if not ticket.from_scheduler
        )

    def _slowest(self, hosts: Counter[str]) -> _Slowest:
        def pace(host: str, backlog: int) -> _Slowest:
            delay = self._pacer.delay(host)
            seconds = self._pacer.seconds_left(host) + (backlog - 1) * (
                delay and max(delay, self._download_delay)
            )
            return _Slowest(
                math.ceil(max(seconds, delay)), backlog, delay, loggable(host)
            )

        return max(
            (pace(*item) for item in hosts.items()), default=_Slowest(0, 0, 0, "")
        )
