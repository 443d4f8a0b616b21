"""Finds the host whose requests will take longest, and says how long if it can.

Two things are uncertain: how many of a host's requests will be sent, and how long each
will take. Samples of the backlog tell the first, and ``throttle/pace.py`` the second.
Both come as bounds, and a figure is given only if those are close enough together.
"""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sized
from heapq import nlargest
from typing import NamedTuple

from ..crawl.context import CrawlContext
from ..protocol.origins import Origin
from ..throttle.backoff import BackOff
from ..throttle.deferrals import Deferrals
from ..throttle.pace import Bounds
from ..throttle.pacer import Pacer
from ..throttle.request_state import RequestState
from .queues import SchedulerQueues
from .samples import Sample, Sampled, sampled

# Says whether the origin's rules allow a URL for a crawler's name, or gives None if
# that cannot be told at once. It counts, records and fetches nothing.
IsAllowed = Callable[[Origin, str, str], bool | None]

# For each host, how many requests wait for each of its origins.
_Hosts = dict[str, dict[Origin, int]]
# The seconds that a host takes if all its backlog is sent, that backlog, and the host.
_Rank = tuple[float, int, str]

# One estimate may judge samples for this many seconds, and the reactor waits meanwhile.
JUDGING_TIME = 0.2
# In a broad crawl only so many hosts are looked at closely.
_MAX_CANDIDATES = 2000
# The bounds may differ by this factor. Their middle is then off by at most 1.74.
_WIDEST = 3.0
# The bounds on a sample's result are this many standard deviations wide on each side.
_DEVIATIONS = 2.5
# Even a request that is not sent may take this many seconds, of the CPU's time.
_HANDLING = 0.001


class Estimate(NamedTuple):
    """What is said of one host. The fields' names end stats keys."""

    # This is None if it cannot be told within a factor of two.
    seconds_left: int | None
    backlog: int
    delay: float
    host: str


NOTHING_WAITS = Estimate(0, 0, 0, "")


def middle(seconds: Bounds) -> int | None:
    """Return a figure between the bounds, or None if they are too far apart."""
    if not 0 < seconds.most <= _WIDEST * seconds.least:
        return None
    return max(round(math.sqrt(seconds.least * seconds.most)), 1)


class TimeLeft:
    """Works out the time left. It owns no state."""

    def __init__(
        self,
        context: CrawlContext,
        queues: SchedulerQueues,
        deferrals: Deferrals,
        pacer: Pacer,
        back_off: BackOff,
        is_allowed: IsAllowed,
    ) -> None:
        self._context = context
        self._queues = queues
        self._deferrals = deferrals
        self._now = deferrals.time.now
        self._pacer = pacer
        self._back_off = back_off
        self._is_allowed = is_allowed
        settings = context.crawler.settings
        self._download_delay = settings.getfloat("DOWNLOAD_DELAY")
        self._is_throttled = settings.getbool("AUTOTHROTTLE_ENABLED")

    def slowest(self, backlogs: Counter[Origin]) -> Estimate:
        hosts: _Hosts = defaultdict(dict)
        for origin, size in backlogs.items():
            hosts[origin.host][origin] = size
        ranked = self._worst_first(hosts)
        deadline = self._now() + JUDGING_TIME
        host, sent, is_settled = self._find_slowest(ranked, hosts, deadline)
        backlog = sum(hosts[host].values())
        seconds_left = None
        if is_settled and self._can_foresee(host, hosts[host]):
            sent = sent.plus(self._among_unsorted(host, deadline))
            seconds_left = middle(self._seconds(host, sent, backlog))
        return Estimate(seconds_left, backlog, self._pacer.delay(host), host)

    def for_turns(self, host: str, requests: Bounds) -> Bounds:
        """Return the seconds that so many requests take if the host makes no pause."""
        turns = self._pacer.pace(host).turns_for(requests)
        download = self._download(host)
        delay = self._pacer.delay(host)
        least = turns.least * (delay + download.least)
        most = turns.most * (delay + download.most)
        # A part of the first request's delay may have passed.
        passed = delay - self._pacer.seconds_left(host)
        if self._pacer.download_age(host):
            most += download.most
        return Bounds(max(least - passed, 0), max(most - passed, 0))

    # Which host is the slowest.

    def _find_slowest(
        self, ranked: list[_Rank], hosts: _Hosts, deadline: float
    ) -> tuple[str, Bounds, bool]:
        """Return the host, and how many of its requests will be sent.

        The flag is False if time ran out before a host that may take much longer.
        """
        held: defaultdict[Origin | None, list[RequestState]] = defaultdict(list)
        for page in self._deferrals.active.waiting():
            held[page.origin].append(page)
        slowest = ""
        its_sent = Bounds(0, 0)
        longest = -math.inf
        for at_worst, backlog, host in ranked:
            if at_worst <= longest:
                break
            if longest >= 0 and self._now() > deadline:
                return slowest, its_sent, at_worst <= 2 * longest
            sent = Bounds(0, 0)
            for origin, size in hosts[host].items():
                samples = [self._sample_of(held[origin]), *self._queues.samples(origin)]
                sent = sent.plus(self._among(host, size, samples, deadline))
            seconds = self._at_worst(host, sent, backlog)
            if seconds > longest:
                slowest = host
                its_sent = sent
                longest = seconds
        return slowest, its_sent, True

    def _worst_first(self, hosts: _Hosts) -> list[_Rank]:
        def roughly(host: str) -> tuple[float, int]:
            backlog = sum(hosts[host].values())
            seconds = backlog * self._pacer.delay(host)
            return seconds + self._back_off.pause_left(host), backlog

        ranked = []
        for host in nlargest(_MAX_CANDIDATES, hosts, key=roughly):
            backlog = sum(hosts[host].values())
            seconds = self._at_worst(host, Bounds(0, backlog), backlog)
            ranked.append((seconds, backlog, host))
        return sorted(ranked, reverse=True)

    def _at_worst(self, host: str, sent: Bounds, backlog: int) -> float:
        """A host that only waits for its robots.txt comes last."""
        if self._pacer.delay(host) or self._deferrals.is_pausing(host):
            return self._seconds(host, sent, backlog).most
        return 0

    def _can_foresee(self, host: str, origins: dict[Origin, int]) -> bool:
        scrapy = self._context.scrapy
        if scrapy.paused or self._back_off.is_open_ended(host):
            return False
        # Most of the host's requests may be yet to come.
        if not scrapy.start_has_ended:
            return False
        # A scheduler need not tell its length, and may then have any backlog.
        is_sized = self._queues.are_ours or isinstance(scrapy.scheduler, Sized)
        if not is_sized and scrapy.scheduler.has_pending_requests():
            return False
        # Without a common store, any number of workers may each keep their own delay.
        if self._context.queue_is_shared and not self._pacer.is_shared:
            return False
        return not any(map(self._deferrals.awaits_rules, origins))

    # How many requests will be sent.

    def _among(
        self, host: str, size: int, samples: list[Sample], deadline: float
    ) -> Bounds:
        """Count those of ``size`` requests that will be sent to the host."""
        unsampled = size - sum(sample.size for sample in samples)
        sent = Bounds(0, max(unsampled, 0))
        for sample in samples:
            sent = sent.plus(self._in_sample(host, sample, deadline))
        return sent

    def _among_unsorted(self, host: str, deadline: float) -> Bounds:
        """The scheduler may have requests of which it does not know the site."""
        queues = self._queues
        if queues.are_ours:
            return self._among(host, queues.unsorted, queues.samples(None), deadline)
        return Bounds(0, self._context.scrapy.queued_requests)

    def _in_sample(self, host: str, sample: Sample, deadline: float) -> Bounds:
        """The sample's order is random, so it may be cut short anywhere."""
        # Half of the time is left for the samples that follow.
        until = (self._now() + deadline) / 2
        draws: Counter[bool] = Counter()
        known: Counter[bool] = Counter()
        for request, copies in sample.requests:
            will_be_sent = self._will_be_sent(host, request)
            if will_be_sent is None:
                break
            draws[will_be_sent] += 1
            known[will_be_sent] += copies
            if self._now() > until:
                break
        share = _share(draws[True], draws.total())
        others = max(sample.size - known.total(), 0)
        sent = known[True]
        return Bounds(sent + share.least * others, sent + share.most * others)

    def _will_be_sent(self, host: str, request: Sampled) -> bool | None:
        origin = request.origin
        if origin is None or origin.host != host:
            return False
        is_allowed = self._is_allowed(origin, request.url, request.agent)
        if is_allowed and request.request:
            return not self._context.scrapy.in_http_cache(request.request)
        return is_allowed

    def _sample_of(self, held: list[RequestState]) -> Sample:
        def requests() -> Iterator[tuple[Sampled, int]]:
            for page in random.sample(held, len(held)):
                yield sampled(self._context, page.request, page.origin), 1

        return Sample(len(held), requests())

    # How long they will take.

    def _seconds(self, host: str, sent: Bounds, backlog: int) -> Bounds:
        pace = self._pacer.pace(host)
        delay = self._pacer.delay(host)
        step = delay + self._download(host).least
        pauses = pace.further_pauses(pace.turns_for(sent), step)
        if self._context.queue_is_shared:
            # This worker has counted only its own pages between the pauses.
            pauses = Bounds(0, pauses.most)
        # The present pause and the first request's delay run side by side.
        pause = self._back_off.pause_left(host) - self._pacer.seconds_left(host)
        pause = max(pause, 0)
        other = Bounds(pause, pause + backlog * _HANDLING)
        return self.for_turns(host, sent).plus(pauses).plus(other)

    def _download(self, host: str) -> Bounds:
        """Return the seconds that each request takes beside the host's delay."""
        pace = self._pacer.pace(host)
        delay = self._pacer.delay(host)
        least, most = pace.download
        # Without a delay, the host's downloads overlap. And what is measured under
        # AutoThrottle includes its own delay, which begins high and falls.
        if not delay or self._is_throttled:
            least = 0
        # The download that is under way may show that the host has become slow.
        most = max(most, self._pacer.download_age(host))
        in_slot = self._download_delay - delay
        if self._context.queue_is_shared:
            # Other workers use their turns for this backlog too, and have other slots.
            return Bounds(least, max(most, in_slot))
        return Bounds(max(least, in_slot), max(most + pace.lag, in_slot))


def _share(hits: int, draws: int) -> Bounds:
    """Return Wilson's interval for the share of hits among all that could be drawn."""
    if not draws:
        return Bounds(0, 1)
    square = _DEVIATIONS**2
    centre = hits + square / 2
    spread = _DEVIATIONS * math.sqrt(hits * (draws - hits) / draws + square / 4)
    scale = draws + square
    return Bounds((centre - spread) / scale, (centre + spread) / scale)
