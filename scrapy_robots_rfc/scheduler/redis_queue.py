"""A queue for scrapy-redis that leaves the backlog of a site that must wait in Redis.

Requests go to the sorted set of scrapy-redis's own priority queue, as ever. Those of a site that must wait are *set
aside* in a sorted set for their origin, and an index has the best score of each such set. A worker takes the most
urgent request that its own gate admits, wherever that is. docs/formats.md has the keys.
"""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from operator import itemgetter
from time import monotonic
from typing import Any

from scrapy import Request, Spider, signals
from scrapy.utils.misc import load_object
from scrapy.utils.request import request_from_dict

from ..crawl.context import CrawlContext
from ..protocol.origins import Origin, origin_of
from ..stores.cluster import is_cluster
from .site_filter import SiteFilter

INDEX = ":robots_rfc:1"  # the format's version
BATCH = 200  # requests looked at in one turn of the reactor
REFRESH = 1.0  # seconds until a worker sees what others have set aside

# KEYS are the queue and the index.
_HEAD = """
local function score_of(key) return redis.call('ZRANGE', key, 0, 0, 'WITHSCORES')[2] end  -- text: Lua would round it
local function head(key) return tonumber(score_of(key)) end
local function aside(origin) return KEYS[2] .. ':' .. origin end
local function index(origin)
  local score = score_of(aside(origin))
  if score then redis.call('ZADD', KEYS[2], score, origin) else redis.call('ZREM', KEYS[2], origin) end
  return score or false
end
"""
# ARGV: whether they are moved from the queue, where another worker may be first; then origin, score and request.
_SET_ASIDE = """
for n = 2, #ARGV, 3 do
  if ARGV[1] == '0' or redis.call('ZREM', KEYS[1], ARGV[n + 2]) == 1 then
    redis.call('ZADD', aside(ARGV[n]), ARGV[n + 1], ARGV[n + 2])
    index(ARGV[n])
  end
end
"""
# ARGV: the origin that may compete with the queue, and the score that its set was last seen with.
_POP = """
local queued, waiting = head(KEYS[1]), head(aside(ARGV[1]))
local changed = ARGV[1] ~= '' and waiting ~= tonumber(ARGV[2])
local key = waiting and not (queued and queued < waiting) and aside(ARGV[1]) or KEYS[1]
local request = not changed and redis.call('ZRANGE', key, 0, 0)[1]
if request then redis.call('ZREMRANGEBYRANK', key, 0, 0) end
return {request or false, index(ARGV[1]), changed}
"""
_SIZES = """
local sizes = {'', redis.call('ZCARD', KEYS[1])}
for _, origin in ipairs(redis.call('ZRANGE', KEYS[2], 0, -1)) do
  table.insert(sizes, origin)
  table.insert(sizes, redis.call('ZCARD', aside(origin)))
end
return sizes
"""
# ARGV: origins that have a set.
_REINDEX = """
for _, origin in ipairs(ARGV) do index(origin) end
"""
_CLEAR = """
for _, origin in ipairs(redis.call('ZRANGE', KEYS[2], 0, -1)) do redis.call('DEL', aside(origin)) end
redis.call('DEL', KEYS[1], KEYS[2])
"""


class _AnsweredInRedis:
    """The origins that have answered any worker. It owns nothing."""

    def __init__(self, server: Any, key: str) -> None:
        self._server = server
        self.key = key

    def add(self, name: str) -> None:
        self._server.sadd(self.key, name)

    def __contains__(self, name: str) -> bool:
        return bool(self._server.sismember(self.key, name))


class RobotsRedisQueue:
    """For scrapy-redis's ``SCHEDULER_QUEUE_CLASS``: its priority queue, but it skips the sites that must wait.

    It owns this worker's view of the index. Without the middleware, it takes requests from every set.
    """

    _shared = True

    def __init__(
        self, server: Any, spider: Spider, key: str, serializer: Any = None
    ) -> None:
        self._plain = load_object("scrapy_redis.queue.PriorityQueue")(
            server, spider, key, serializer
        )
        self.server, self.spider, self.key, self.serializer = (
            server,
            spider,
            self._plain.key,
            self._plain.serializer,
        )
        if is_cluster(server):
            raise ValueError(
                "RobotsRedisQueue needs a Redis that is not in cluster mode, since it moves requests between keys in "
                "one step. Use a single server, or remove SCHEDULER_QUEUE_CLASS to get scrapy-redis's own queue."
            )
        if (kind := _text(server.type(self.key))) not in ("zset", "none"):
            raise ValueError(
                f"The Redis key {self.key} is a {kind}, as scrapy-redis's FifoQueue and LifoQueue make it, and "
                "RobotsRedisQueue reads that of its PriorityQueue. Finish that crawl with the SCHEDULER_QUEUE_CLASS "
                "that began it, or choose another SCHEDULER_QUEUE_KEY."
            )
        self._durable = spider.crawler.settings.getbool("SCHEDULER_PERSIST")
        self._keys = [self.key, self.key + INDEX]
        scripts = (
            server.register_script(_HEAD + script)
            for script in (_SET_ASIDE, _POP, _SIZES, _CLEAR)
        )
        self._set_aside, self._pop, self._sizes, self._clear = scripts
        self._reindex = server.register_script(_HEAD + _REINDEX)
        self._answered = _AnsweredInRedis(server, f"{self._keys[1]}:answered")
        self._ready: dict[
            Origin, float
        ] = {}  # with their scores, which are negated priorities
        self._skipped: dict[str, dict[Origin, float]] = {}  # by host
        self._refreshed = -math.inf
        self._may_have_strays = False  # sets of requests that the index does not list
        self._rebuild_index()
        self._gate = SiteFilter.of(spider.crawler)
        if self._gate:
            self._gate.queues.attach(self)
            CrawlContext.of(spider.crawler).answered.shared = self._answered
        spider.crawler.signals.connect(self._end_job, signals.spider_closed)

    def push(self, request: Request) -> None:
        gate = self._gate
        origin = gate.queues.origin_of(request) if gate else None
        if (
            gate
            and origin
            and (gate.has_delay(origin) or not self._admits(origin, request.priority))
        ):
            self._move(
                [(origin, -request.priority, self._encode(request))], from_queue=False
            )
        else:
            self._plain.push(request)

    def pop(self, timeout: float = 0) -> Request | None:
        """Like scrapy-redis's priority queue, it never blocks."""
        request = self._take()
        self._may_have_strays = self._may_have_strays or request is not None
        if request is None or not self._gate:
            return request
        origin = self._gate.queues.origin_of(request)
        if self._admits(origin, request.priority):
            self._gate.note_taken(request, origin, durable=self._durable)
            return request
        self.push(request)
        self._sort_batch(self._gate)
        self._gate.wake()
        return None

    def clear(self) -> None:
        self._rebuild_index()
        self._clear(self._keys)
        self.server.delete(self._answered.key)

    def __len__(self) -> int:
        """Redis may evict the index, so a crawl does not end on its word alone."""
        size = self._size()
        if not size and self._may_have_strays:
            size = self._rebuild_index()
            if size and self._gate:
                self._gate.wake()
        return size

    # For the gate.

    def _reconsider(self, host: str) -> bool:
        skipped = self._skipped.pop(host, {})
        self._ready |= skipped
        return bool(skipped)

    def _backlogs(self) -> Iterator[tuple[Origin | None, int]]:
        sizes = self._sizes(self._keys)
        return (
            (origin_of(_text(name)), size)
            for name, size in zip(sizes[::2], sizes[1::2], strict=True)
            if size
        )

    def _take_all(self, origin: Origin) -> list[Request]:
        key = f"{self._keys[1]}:{origin.name}"
        members, _ = self.server.pipeline().zrange(key, 0, -1).delete(key).execute()
        return list(map(self._decode, members))

    def _size(self) -> int:
        return sum(size for _, size in self._backlogs())

    def _rebuild_index(self) -> int:
        """The result is the size of the queue, and is not 0 if any origin has a set."""
        prefix = f"{self._keys[1]}:"
        pattern = re.sub(r"[][*?\\]", r"\\\g<0>", prefix) + "*://*"
        origins = [
            _text(key).removeprefix(prefix)
            for key in self.server.scan_iter(match=pattern, count=10_000)
        ]
        for start in range(0, len(origins), BATCH):
            self._reindex(self._keys, origins[start : start + BATCH])
        self._may_have_strays = bool(origins)
        self._refreshed = -math.inf
        return max(self._size(), len(origins))

    def _end_job(self) -> None:
        if not len(self):
            self.server.delete(self._answered.key)

    def _take(self) -> Request | None:
        if monotonic() > self._refreshed + REFRESH:
            self._refresh()
        changed = True
        while changed:
            origin = self._best_aside()
            data, score, changed = self._pop(
                self._keys,
                [origin.name, self._ready.pop(origin)] if origin else ["", 0],
            )
            if origin and score is not None:
                self._ready[origin] = float(score)
        return self._decode(data) if data else None

    def _refresh(self) -> None:
        index = self.server.zrange(self._keys[1], 0, -1, withscores=True)
        self._ready = {
            origin: score for name, score in index if (origin := origin_of(_text(name)))
        }
        self._skipped, self._refreshed = {}, monotonic()

    def _best_aside(self) -> Origin | None:
        for origin, score in sorted(self._ready.items(), key=itemgetter(1)):
            if self._admits(origin, -score):
                return origin
            self._skipped.setdefault(origin.host, {})[origin] = self._ready.pop(origin)
        return None

    def _sort_batch(self, gate: SiteFilter) -> None:
        """One request that must wait is seldom alone: an older worker, say, has queued a whole sitemap."""
        waiting = []
        for data, score in self.server.zrange(self.key, 0, BATCH - 1, withscores=True):
            with suppress(Exception):  # a bad request is for ``pop`` to report
                origin = gate.queues.origin_of(self._decode(data))
                if origin and not self._admits(origin, -score):
                    waiting.append((origin, score, data))
        self._move(waiting, from_queue=True)

    def _move(
        self, requests: list[tuple[Origin, float, bytes]], *, from_queue: bool
    ) -> None:
        flat = [
            part
            for origin, score, data in requests
            for part in (origin.name, score, data)
        ]
        self._may_have_strays = True
        self._set_aside(self._keys, [int(from_queue), *flat])
        for origin, score, _ in requests:
            known = self._skipped.get(origin.host, {}).pop(origin, math.inf)
            self._ready[origin] = min(score, known, self._ready.get(origin, math.inf))

    def _admits(self, origin: Origin | None, priority: float) -> bool:
        return not self._gate or self._gate.may_dequeue(
            origin, priority, durable=self._durable
        )

    def _encode(self, request: Request) -> Any:
        return self.serializer.dumps(request.to_dict(spider=self.spider))

    def _decode(self, data: bytes) -> Request:
        return request_from_dict(self.serializer.loads(data), spider=self.spider)


def _text(reply: bytes | str) -> str:
    return reply.decode() if isinstance(reply, bytes) else reply
