"""Records in Redis, and the leases with which workers take turns. Only the server's clock is used."""

from collections.abc import Iterable
from typing import Any

from redis import Redis, ResponseError
from redis.backoff import NoBackoff
from redis.retry import Retry

from ..protocol.access import Answer
from .cluster import is_cluster
from .records import (
    RETENTION,
    TIMEOUT,
    VERSION,
    Key,
    Stored,
    UnusableRecord,
    decode,
    encode,
)

PREFIX = "robots_rfc:"

_SAVE = """
local version = redis.pcall('HGET', KEYS[1], 'version')
if type(version) == 'string' and (tonumber(version) or 0) > tonumber(ARGV[1]) then return end
redis.call('DEL', KEYS[1])
redis.call('HSET', KEYS[1], unpack(ARGV, 3))
redis.call('EXPIRE', KEYS[1], ARGV[2])
"""
# A lease's key holds its owner, or "rest" for the pause after it. One that would never expire is not ours.
_CLAIM = """
local holder, left = redis.pcall('GET', KEYS[1]), redis.call('PTTL', KEYS[1])
if left >= 0 and holder ~= ARGV[1] then return holder == 'rest' and left + 1 or -1 end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return 0
"""
_RENEW = """
for n, key in ipairs(KEYS) do
  if redis.pcall('GET', key) == ARGV[2 * n - 1] then redis.call('PEXPIRE', key, ARGV[2 * n]) end
end
"""
_REST = """
if redis.call('PTTL', KEYS[1]) < tonumber(ARGV[1]) then redis.call('SET', KEYS[1], 'rest', 'PX', ARGV[1]) end
"""
_RELEASE = """
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return end
if ARGV[2] == '0' then redis.call('DEL', KEYS[1]) else redis.call('SET', KEYS[1], 'rest', 'PX', ARGV[2]) end
"""


class RedisStore:
    """Owns the connection to Redis."""

    def __init__(self, url: str) -> None:
        options: dict[str, Any] = {
            "socket_timeout": TIMEOUT,
            "socket_connect_timeout": TIMEOUT,
        }
        self._redis = Redis.from_url(url, retry=Retry(NoBackoff(), 0), **options)
        # A URL shared with other code may ask for text, but a record is bytes.
        self._redis.connection_pool.connection_kwargs.update(
            decode_responses=False, encoding="utf-8"
        )
        self._redis.connection_pool.make_connection()  # rejects a bad option; connects to nothing
        scripts = map(
            self._redis.register_script, (_SAVE, _CLAIM, _RENEW, _RELEASE, _REST)
        )
        self._save, self._claim, self._renew, self._release, self._rest = scripts

    def is_cluster(self) -> bool:
        return is_cluster(self._redis)

    def load(self, key: Key) -> Stored | None:
        pipeline = self._redis.pipeline(transaction=False)
        pipeline.hgetall(_record_key(key))
        pipeline.time()
        try:
            fields, now = pipeline.execute()
        except ResponseError as error:
            if "WRONGTYPE" in str(error):
                raise UnusableRecord("a record is damaged") from error
            raise
        named = {name.decode("latin-1"): value for name, value in fields.items()}
        return decode(named, _seconds(now)) if fields else None

    def save(self, key: Key, answer: Answer) -> None:
        fields = encode(answer, _seconds(self._redis.time()))
        self._save(
            [_record_key(key)],
            [VERSION, RETENTION, *(part for item in fields.items() for part in item)],
        )

    def claim(self, name: str, owner: str, seconds: float) -> float | None:
        """Take or extend a lease. 0: done. Above 0: the seconds of rest that remain. None: another holds it."""
        result = int(self._claim([PREFIX + name], [owner, _milliseconds(seconds)]))
        return None if result < 0 else result / 1000

    def renew(self, leases: Iterable[tuple[str, str, float]]) -> None:
        """Each is a name, its owner and its seconds."""
        leases = list(leases)
        arguments: list[str | int] = []
        for _, owner, seconds in leases:
            arguments += owner, _milliseconds(seconds)
        self._renew([PREFIX + name for name, _, _ in leases], arguments)

    def release(self, name: str, owner: str, rest: float) -> None:
        self._release([PREFIX + name], [owner, _milliseconds(rest)])

    def pause(self, host: str, seconds: float) -> None:
        self._rest([f"{PREFIX}rest:{host}"], [_milliseconds(seconds)])

    def pause_left(self, host: str) -> float:
        milliseconds: Any = self._redis.pttl(f"{PREFIX}rest:{host}")
        return max(float(milliseconds), 0) / 1000

    def close(self) -> None:
        self._redis.close()


def _record_key(key: Key) -> str:
    return f"{PREFIX}record:{key.agent}:{key.origin}"


def _seconds(time: Any) -> float:
    return float(time[0] + time[1] / 1e6)


def _milliseconds(seconds: float) -> int:
    return int(seconds * 1000) + 1 if seconds else 0
