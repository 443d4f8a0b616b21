"""The store in Redis: records, leases and pauses.

Only the server's clock is used, so the workers' clocks need not agree. Whatever must
read a key before it writes one is a Lua script, which Redis runs in one step.
"""

from collections.abc import Sequence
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

# The scripts use ``pcall`` where a key of the wrong type must not make them fail.

# Replaces a record, unless that is of a newer version. The record's fields and values
# are the arguments from the third on.
_SAVE = """
local our_version, seconds = tonumber(ARGV[1]), ARGV[2]
local version = redis.pcall('HGET', KEYS[1], 'version')
if type(version) == 'string' and (tonumber(version) or 0) > our_version then
  return
end
redis.call('DEL', KEYS[1])
redis.call('HSET', KEYS[1], unpack(ARGV, 3))
redis.call('EXPIRE', KEYS[1], seconds)
"""

# A lease's key holds its owner, or the word "rest" during the pause after the lease. A
# key that would never expire was not set by us, and is overwritten. The result is 0 for
# success, -1 if another worker holds the lease, or the milliseconds left of the pause.
_CLAIM = """
local owner, milliseconds = ARGV[1], ARGV[2]
local holder = redis.pcall('GET', KEYS[1])
local left = redis.call('PTTL', KEYS[1])
if left >= 0 and holder ~= owner then
  if holder == 'rest' then
    return left + 1
  end
  return -1
end
redis.call('SET', KEYS[1], owner, 'PX', milliseconds)
return 0
"""

_RENEW = """
for n, key in ipairs(KEYS) do
  local owner, milliseconds = ARGV[2 * n - 1], ARGV[2 * n]
  if redis.pcall('GET', key) == owner then
    redis.call('PEXPIRE', key, milliseconds)
  end
end
"""

_RELEASE = """
local owner, pause = ARGV[1], ARGV[2]
if redis.call('GET', KEYS[1]) ~= owner then
  return
end
if pause == '0' then
  redis.call('DEL', KEYS[1])
else
  redis.call('SET', KEYS[1], 'rest', 'PX', pause)
end
"""

_PAUSE = """
local milliseconds = ARGV[1]
if redis.call('PTTL', KEYS[1]) < tonumber(milliseconds) then
  redis.call('SET', KEYS[1], 'rest', 'PX', milliseconds)
end
"""


class RedisStore:
    """Owns the connection to Redis. ``SharedStore`` describes the methods."""

    def __init__(self, url: str) -> None:
        self._redis = Redis.from_url(
            url,
            retry=Retry(NoBackoff(), 0),
            socket_timeout=TIMEOUT,
            socket_connect_timeout=TIMEOUT,
        )
        pool = self._redis.connection_pool
        # A URL that is shared with other code may ask for text, but a record is bytes.
        pool.connection_kwargs.update(decode_responses=False, encoding="utf-8")
        # This connects to nothing yet, but raises if the URL has a bad option.
        pool.make_connection()

        self._save = self._redis.register_script(_SAVE)
        self._claim = self._redis.register_script(_CLAIM)
        self._renew = self._redis.register_script(_RENEW)
        self._release = self._redis.register_script(_RELEASE)
        self._pause = self._redis.register_script(_PAUSE)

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
        if not fields:
            return None
        named = {name.decode("latin-1"): value for name, value in fields.items()}
        return decode(named, _seconds(now))

    def save(self, key: Key, answer: Answer) -> None:
        now = _seconds(self._redis.time())
        arguments: list[int | str | bytes] = [VERSION, RETENTION]
        for name, value in encode(answer, now).items():
            arguments += [name, value]
        self._save([_record_key(key)], arguments)

    def claim(self, name: str, owner: str, seconds: float) -> float | None:
        result = int(self._claim([PREFIX + name], [owner, _milliseconds(seconds)]))
        if result < 0:
            return None
        return result / 1000

    def renew(self, leases: Sequence[tuple[str, str, float]]) -> None:
        keys = []
        arguments: list[str | int] = []
        for name, owner, seconds in leases:
            keys.append(PREFIX + name)
            arguments += [owner, _milliseconds(seconds)]
        self._renew(keys, arguments)

    def release(self, name: str, owner: str, pause: float) -> None:
        self._release([PREFIX + name], [owner, _milliseconds(pause)])

    def pause(self, host: str, seconds: float) -> None:
        self._pause([_pause_key(host)], [_milliseconds(seconds)])

    def pause_left(self, host: str) -> float:
        # The answer is negative if there is no such key.
        milliseconds: Any = self._redis.pttl(_pause_key(host))
        return max(float(milliseconds), 0) / 1000

    def close(self) -> None:
        self._redis.close()


def _record_key(key: Key) -> str:
    return f"{PREFIX}record:{key.agent}:{key.origin}"


def _pause_key(host: str) -> str:
    return f"{PREFIX}rest:{host}"


def _seconds(time: Any) -> float:
    """Convert the answer to Redis's TIME command."""
    seconds, microseconds = time
    return float(seconds + microseconds / 1e6)


def _milliseconds(seconds: float) -> int:
    """Round up, so that no lease or pause is shorter than was asked for."""
    if not seconds:
        return 0
    return int(seconds * 1000) + 1
