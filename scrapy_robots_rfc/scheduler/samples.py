"""Samples of the requests in a queue that cannot be read without emptying it.

A request is in its origin's sample if the hash of its URL and body is a multiple of the
sample's *stride*. That takes no account of the order in which requests come or go, and
a request that comes back from disk is recognised. The stride begins at 1, so a small
backlog is known in full, and doubles whenever the sample is too large.

A queue may have requests that were never offered to a sample, as after a resume. So a
sample also says how many requests it stands for.
"""

import math
import random
from collections.abc import Callable, Iterable
from typing import NamedTuple

from scrapy import Request

from ..crawl.context import CrawlContext
from ..crawl.marks import original_url
from ..protocol.origins import Origin

# So many requests may be in one origin's sample, and in all samples of a queue.
MAX_SAMPLE = 2000
MAX_SAMPLED = 20_000
# When that total is reached, only the samples of so many of the longest backlogs stay.
MAX_KEPT = 200


class Sampled(NamedTuple):
    """What it takes to tell whether a request will be sent."""

    # This is None if the request is exempt.
    origin: Origin | None
    url: str
    agent: str
    # Only the HTTP cache needs the request itself, whose meta may be large.
    request: Request | None


class Sample(NamedTuple):
    """Some requests that stand for ``size`` of them."""

    size: int
    # They come in random order, each with the number of its copies in the queue.
    requests: Iterable[tuple[Sampled, int]]


NO_SAMPLE = Sample(0, ())


def sampled(context: CrawlContext, request: Request, origin: Origin | None) -> Sampled:
    url = original_url(request) or request.url
    # Unlike ``Identity.agent``, this logs nothing.
    agent = context.config.user_agent or context.identity.header(request)
    if context.scrapy.http_cache:
        return Sampled(origin, url, agent, request)
    return Sampled(origin, url, agent, None)


class _OfOrigin:
    """One origin's sample."""

    __slots__ = ("by_hash", "offered", "stride")

    def __init__(self) -> None:
        self.by_hash: dict[int, tuple[Sampled, int]] = {}
        self.stride = 1
        # At least this many of the requests that were offered are still in the queue.
        self.offered = 0

    def thin_to(self, most: int) -> None:
        while len(self.by_hash) > most:
            self.stride *= 2
            pairs = self.by_hash.items()
            self.by_hash = {key: each for key, each in pairs if not key % self.stride}


class Samples:
    """Owns the samples of one queue, for the origins that ``may_be_slow`` names."""

    def __init__(
        self, context: CrawlContext, may_be_slow: Callable[[Origin], bool]
    ) -> None:
        self._context = context
        self._may_be_slow = may_be_slow
        self._by_origin: dict[Origin, _OfOrigin] = {}
        # A sample counts as one request more than it has, so empty ones are bounded.
        self._total = 0

    def add(self, request: Request, origin: Origin) -> None:
        """The request has joined the queue."""
        if not self._may_be_slow(origin):
            return
        sample = self._by_origin.get(origin)
        if sample is None:
            sample = _OfOrigin()
            self._by_origin[origin] = sample
            self._total += 1
        sample.offered += 1
        key = hash((request.url, request.body))
        if key in sample.by_hash:
            first, copies = sample.by_hash[key]
            sample.by_hash[key] = (first, copies + 1)
        elif not key % sample.stride:
            sample.by_hash[key] = (sampled(self._context, request, origin), 1)
            self._total += 1
        if len(sample.by_hash) > MAX_SAMPLE:
            self._total -= len(sample.by_hash)
            sample.thin_to(MAX_SAMPLE)
            self._total += len(sample.by_hash)
        if self._total > MAX_SAMPLED:
            self._make_room()

    def remove(self, request: Request, origin: Origin) -> None:
        """The request has left the queue."""
        sample = self._by_origin.get(origin)
        if sample is None:
            return
        key = hash((request.url, request.body))
        if key in sample.by_hash:
            first, copies = sample.by_hash.pop(key)
            if copies > 1:
                sample.by_hash[key] = (first, copies - 1)
            else:
                self._total -= 1
        elif not key % sample.stride:
            # The request would be in the sample if it had been offered.
            return
        sample.offered -= 1
        if not sample.offered:
            del self._by_origin[origin]
            self._total -= 1 + len(sample.by_hash)

    def of(self, origin: Origin) -> Sample:
        sample = self._by_origin.get(origin)
        if sample is None:
            return NO_SAMPLE
        requests = list(sample.by_hash.values())
        random.shuffle(requests)
        # The sample may have missed one URL of which the queue has very many copies. So
        # it stands for no more requests than chance can explain.
        found = sum(copies for _, copies in requests)
        drawn = len(requests) + 3 * math.sqrt(len(requests)) + 9
        explained = found + int(drawn * (sample.stride - 1))
        return Sample(min(sample.offered, explained), requests)

    def _make_room(self) -> None:
        """Free half of the room. The slowest host most likely has a long backlog."""
        samples = self._by_origin
        origins = [origin for origin in samples if self._may_be_slow(origin)]
        origins.sort(key=lambda origin: samples[origin].offered, reverse=True)
        kept = {origin: samples[origin] for origin in origins[:MAX_KEPT]}
        most = MAX_SAMPLE
        while _total_of(kept.values()) > MAX_SAMPLED / 2:
            most = most * 3 // 4
            for sample in kept.values():
                sample.thin_to(most)
        self._by_origin = kept
        self._total = _total_of(kept.values())


def _total_of(samples: Iterable[_OfOrigin]) -> int:
    return sum(1 + len(sample.by_hash) for sample in samples)
