"""A queue for scrapy-redis that leaves the backlog of a site that must wait in Redis.

Requests go to the sorted set of scrapy-redis's own priority queue. Those of a site that
must wait are *set aside* in a sorted set for their origin, and an *index* has the best
score of each such set. A score is a negated priority, so the lowest is the best. A
worker takes the most urgent request that its own site filter allows, wherever that
request is. docs/dev/formats.md has the keys, and ``redis_scripts.py`` changes them.
"""

import math
import random
import re
from collections.abc import Iterator
from contextlib import suppress
from operator import itemgetter
from time import monotonic
from typing import TYPE_CHECKING, Any

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.utils.misc import load_object
from scrapy.utils.request import request_from_dict

from .._scrapy.failed_start import starting
from ..crawl.context import CrawlContext
from ..crawl.wiring import check_wiring
from ..protocol.origins import Origin, origin_of
from ..reporting.errors import SetupError
from ..stores.cluster import is_cluster
from .redis_scripts import Scripts
from .samples import MAX_SAMPLE, Sample, Sampled, sampled
from .site_filter import SiteFilter

if TYPE_CHECKING:
    from typing_extensions import Self

# The index's key is the queue's with this ending. The number is the format's version.
INDEX = ":robots_rfc:1"
# So many requests are looked at in one turn of the reactor.
BATCH = 200
# The seconds until a worker sees what others have set aside.
REFRESH = 1.0

# A request's origin, its score, and the request as it is stored.
_Stored = tuple[Origin, float, bytes]


class _AnsweredInRedis:
    """The names of the origins that have answered any worker."""

    def __init__(self, server: Any, key: str) -> None:
        self._server = server
        self.key = key

    def add(self, name: str) -> None:
        self._server.sadd(self.key, name)

    def __contains__(self, name: str) -> bool:
        return bool(self._server.sismember(self.key, name))


class RobotsRedisQueue:
    """For ``SCHEDULER_QUEUE_CLASS``: scrapy-redis's queue, but it skips waiting sites.

    It owns this worker's view of the index. Without our middleware there is no site
    filter, and it takes requests from every set.
    """

    _shared = True

    def __init__(
        self, server: Any, spider: Spider, key: str, serializer: Any = None
    ) -> None:
        plain_class = load_object("scrapy_redis.queue.PriorityQueue")
        self._plain = plain_class(server, spider, key, serializer)
        self.server = server
        self.spider = spider
        self.key = self._plain.key
        self.serializer = self._plain.serializer
        crawler = spider.crawler
        with starting(crawler):
            _check_server(server, self.key)

        self._durable = crawler.settings.getbool("SCHEDULER_PERSIST")
        self._index_key = self.key + INDEX
        self._keys = [self.key, self._index_key]
        self._scripts = Scripts(server)
        self._answered = _AnsweredInRedis(server, f"{self._index_key}:answered")
        # Our view of the index has two parts, each with the origins' best scores: the
        # origins that are not known to wait, and by host those that are.
        self._ready: dict[Origin, float] = {}
        self._skipped: dict[str, dict[Origin, float]] = {}
        self._refreshed_at = -math.inf
        # Redis may evict the index. There may then be sets that it does not list.
        self._may_have_unlisted = False
        self._rebuild_index()

        self._filter = SiteFilter.of(crawler)
        if self._filter:
            self._filter.queues.attach(self)
            CrawlContext.of(crawler).answered.shared = self._answered
        crawler.signals.connect(self._end_job, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> "Self":
        """Scrapy calls this if the queue is named in the wrong setting."""
        with starting(crawler):
            check_wiring(crawler.settings)
        return cls(*args, **kwargs)

    # What scrapy-redis calls.

    def push(self, request: Request) -> None:
        origin = self._origin_to_set_aside(request)
        if origin:
            stored = (origin, -request.priority, self._encode(request))
            self._set_aside([stored], from_queue=False)
        else:
            self._plain.push(request)

    def pop(self, timeout: float = 0) -> Request | None:
        """Like that of scrapy-redis's priority queue, this never blocks."""
        request = self._take()
        if request is None:
            return None
        self._may_have_unlisted = True
        if self._filter is None:
            return request
        origin = self._filter.queues.origin_of(request)
        if self._may_dequeue(origin, request.priority):
            self._filter.note_taken(request, origin, durable=self._durable)
            return request
        self.push(request)
        self._sort_batch(self._filter)
        # The engine takes None for an empty scheduler, and would not ask again soon.
        self._filter.wake()
        return None

    def clear(self) -> None:
        self._rebuild_index()
        self._scripts.clear(self._keys)
        self.server.delete(self._answered.key)

    def __len__(self) -> int:
        """A crawl ends when this is 0, so the index alone is not trusted for that."""
        size = self._size()
        if not size and self._may_have_unlisted:
            size = self._rebuild_index()
            if size and self._filter:
                self._filter.wake()
        return size

    def _end_job(self) -> None:
        """Once the queue is empty, the next crawl is a new job."""
        if not len(self):
            self.server.delete(self._answered.key)

    # What ``queues.py`` calls, and explains.

    def _reconsider(self, host: str) -> bool:
        skipped = self._skipped.pop(host, {})
        self._ready |= skipped
        return bool(skipped)

    def _backlogs(self) -> Iterator[tuple[Origin | None, int]]:
        reply = self._scripts.sizes(self._keys)
        pairs = zip(reply[::2], reply[1::2], strict=True)
        return ((origin_of(_text(name)), size) for name, size in pairs if size)

    def _unsorted(self) -> int:
        return len(self._plain)

    def _sample(self, origin: Origin | None) -> Sample:
        key = self.key
        if origin:
            key = f"{self._index_key}:{origin.name}"
        size = self.server.zcard(key)
        return Sample(size, self._read_at_random(key, size))

    def _take_all(self, origin: Origin) -> list[Request]:
        key = f"{self._index_key}:{origin.name}"
        members, _ = self.server.pipeline().zrange(key, 0, -1).delete(key).execute()
        return [self._decode(data) for data in members]

    def _read_at_random(self, key: str, size: int) -> Iterator[tuple[Sampled, int]]:
        """Redis is asked for a batch only when the caller has used up the last."""
        assert self._filter
        context = CrawlContext.of(self.spider.crawler)
        ranks = random.sample(range(size), min(size, MAX_SAMPLE))
        for start in range(0, len(ranks), BATCH):
            pipeline = self.server.pipeline(transaction=False)
            for rank in ranks[start : start + BATCH]:
                pipeline.zrange(key, rank, rank)
            for members in pipeline.execute():
                # Another worker may have shortened the set, and a bad request is for
                # ``pop`` to report.
                with suppress(Exception):
                    request = self._decode(members[0])
                    origin = self._filter.queues.origin_of(request)
                    yield sampled(context, request, origin), 1

    # Taking a request.

    def _take(self) -> Request | None:
        """Take the best request of the plain queue, or of a set that need not wait."""
        if monotonic() > self._refreshed_at + REFRESH:
            self._refresh()
        # Another worker may have changed the chosen set. Then we choose again.
        was_outdated = True
        while was_outdated:
            origin = self._best_ready_origin()
            choice: list[object] = ["", 0]
            if origin:
                choice = [origin.name, self._ready.pop(origin)]
            data, score, was_outdated = self._scripts.pop(self._keys, choice)
            if origin and score is not None:
                self._ready[origin] = float(score)
        if not data:
            return None
        return self._decode(data)

    def _best_ready_origin(self) -> Origin | None:
        """The more urgent origins that turn out to wait are skipped from now on."""
        for origin, score in sorted(self._ready.items(), key=itemgetter(1)):
            if self._may_dequeue(origin, -score):
                return origin
            del self._ready[origin]
            self._skipped.setdefault(origin.host, {})[origin] = score
        return None

    def _may_dequeue(self, origin: Origin | None, priority: float) -> bool:
        if self._filter is None:
            return True
        return self._filter.may_dequeue(origin, priority, durable=self._durable)

    # Setting requests aside.

    def _origin_to_set_aside(self, request: Request) -> Origin | None:
        """Return the request's origin if its site has a delay or must wait."""
        if self._filter is None:
            return None
        origin = self._filter.queues.origin_of(request)
        if origin is None or self._filter.has_delay(origin):
            return origin
        if self._may_dequeue(origin, request.priority):
            return None
        return origin

    def _sort_batch(self, site_filter: SiteFilter) -> None:
        """Set aside those of the plain queue's first requests that must wait.

        One such request is seldom alone. A whole sitemap may have been queued before
        its site was known to wait, or by scrapy-redis's own queue.
        """
        waiting = []
        for data, score in self.server.zrange(self.key, 0, BATCH - 1, withscores=True):
            # A bad request is for ``pop`` to report.
            with suppress(Exception):
                origin = site_filter.queues.origin_of(self._decode(data))
                if origin and not self._may_dequeue(origin, -score):
                    waiting.append((origin, score, data))
        self._set_aside(waiting, from_queue=True)

    def _set_aside(self, requests: list[_Stored], *, from_queue: bool) -> None:
        arguments: list[object] = [int(from_queue)]
        for origin, score, data in requests:
            arguments += [origin.name, score, data]
        self._may_have_unlisted = True
        self._scripts.set_aside(self._keys, arguments)
        # A skipped origin is asked about again, since its new request may be urgent.
        for origin, score, _ in requests:
            as_skipped = self._skipped.get(origin.host, {}).pop(origin, math.inf)
            as_ready = self._ready.get(origin, math.inf)
            self._ready[origin] = min(score, as_skipped, as_ready)

    # The index.

    def _refresh(self) -> None:
        """Replace our view of the index by what Redis has."""
        index = self.server.zrange(self._index_key, 0, -1, withscores=True)
        scores = {origin_of(_text(name)): score for name, score in index}
        self._ready = {origin: score for origin, score in scores.items() if origin}
        self._skipped = {}
        self._refreshed_at = monotonic()

    def _rebuild_index(self) -> int:
        """List every set that Redis has, and return the number of all requests.

        The result is not 0 if any set was found, even if the index is evicted again.
        """
        prefix = f"{self._index_key}:"
        escaped_prefix = re.sub(r"[][*?\\]", r"\\\g<0>", prefix)
        keys = self.server.scan_iter(match=f"{escaped_prefix}*://*", count=10_000)
        names = [_text(key).removeprefix(prefix) for key in keys]
        for start in range(0, len(names), BATCH):
            self._scripts.reindex(self._keys, names[start : start + BATCH])
        self._may_have_unlisted = bool(names)
        self._refreshed_at = -math.inf
        return max(self._size(), len(names))

    def _size(self) -> int:
        return sum(size for _, size in self._backlogs())

    # A request is stored just as scrapy-redis stores it.

    def _encode(self, request: Request) -> Any:
        return self.serializer.dumps(request.to_dict(spider=self.spider))

    def _decode(self, data: bytes) -> Request:
        return request_from_dict(self.serializer.loads(data), spider=self.spider)


def _check_server(server: Any, key: str) -> None:
    """Raise SetupError if this Redis, or what it has at ``key``, is of no use to us."""
    if is_cluster(server):
        raise SetupError(
            "RobotsRedisQueue needs a Redis that is not in cluster mode, since it "
            "moves requests between keys in one step. Use a single server, or remove "
            "SCHEDULER_QUEUE_CLASS to get scrapy-redis's own queue."
        )
    kind = _text(server.type(key))
    if kind not in ("zset", "none"):
        raise SetupError(
            f"The Redis key {key} is a {kind}, as scrapy-redis's FifoQueue and "
            "LifoQueue make it, and RobotsRedisQueue reads that of its PriorityQueue. "
            "Finish that crawl with the SCHEDULER_QUEUE_CLASS that began it, or choose "
            "another SCHEDULER_QUEUE_KEY."
        )


def _text(reply: bytes | str) -> str:
    """A client gives bytes, unless it was made with ``decode_responses``."""
    return reply.decode() if isinstance(reply, bytes) else reply
