"""The Lua scripts of ``redis_queue.py``. Redis runs each in one step.

Every script gets the same two keys. KEYS[1] is scrapy-redis's queue, a sorted set whose
scores are negated priorities. KEYS[2] is the index, a sorted set of the names of the
origins that have requests set aside, each with the best score among those. An origin's
own sorted set is at the index's key, a colon and the origin's name.
"""

from typing import Any

_HELPERS = """
local queue = KEYS[1]
local index = KEYS[2]

local function set_of(origin)
  return index .. ':' .. origin
end

-- The best score of a sorted set, or nil. It stays text, since Lua would round a number
-- when it writes it.
local function best_score(key)
  return redis.call('ZRANGE', key, 0, 0, 'WITHSCORES')[2]
end

-- Bring an origin's entry in the index up to date, and return its score. The result for
-- an empty set is false, since a nil would cut a script's reply short.
local function update_index(origin)
  local score = best_score(set_of(origin))
  if score then
    redis.call('ZADD', index, score, origin)
    return score
  end
  redis.call('ZREM', index, origin)
  return false
end
"""

# Put requests in their origins' sets. ARGV[1] is 1 if they come out of the queue, and 0
# if they are new. An origin's name, a score and a request follow for each.
SET_ASIDE = """
local are_new = ARGV[1] == '0'
for n = 2, #ARGV, 3 do
  local origin = ARGV[n]
  local score = ARGV[n + 1]
  local request = ARGV[n + 2]
  -- Another worker may have taken the request from the queue meanwhile.
  if are_new or redis.call('ZREM', queue, request) == 1 then
    redis.call('ZADD', set_of(origin), score, request)
    update_index(origin)
  end
end
"""

# Take the most urgent request from the queue or from one origin's set. ARGV is that
# origin's name, or '' for none, and the score with which the caller last saw the set.
# The reply is the request, the set's best score now, and whether the set had changed.
POP = """
local origin = ARGV[1]
local in_queue = tonumber(best_score(queue))
local in_set = tonumber(best_score(set_of(origin)))

-- The caller chose the origin by that score, and must choose again if it was outdated.
if origin ~= '' and in_set ~= tonumber(ARGV[2]) then
  return {false, update_index(origin), true}
end

local key = queue
if in_set and (not in_queue or in_set <= in_queue) then
  key = set_of(origin)
end
local request = redis.call('ZRANGE', key, 0, 0)[1]
if request then
  redis.call('ZREMRANGEBYRANK', key, 0, 0)
end
return {request or false, update_index(origin), false}
"""

# The reply has names and sizes in turn: first '' for the queue, then each origin.
SIZES = """
local sizes = {'', redis.call('ZCARD', queue)}
for _, origin in ipairs(redis.call('ZRANGE', index, 0, -1)) do
  table.insert(sizes, origin)
  table.insert(sizes, redis.call('ZCARD', set_of(origin)))
end
return sizes
"""

# List origins in the index anew. ARGV is their names.
REINDEX = """
for _, origin in ipairs(ARGV) do
  update_index(origin)
end
"""

# Delete the queue, the index, and every set that the index lists.
CLEAR = """
for _, origin in ipairs(redis.call('ZRANGE', index, 0, -1)) do
  redis.call('DEL', set_of(origin))
end
redis.call('DEL', queue, index)
"""


class Scripts:
    """The scripts for one Redis client. Each is called with the keys, and its ARGV."""

    def __init__(self, server: Any) -> None:
        self.set_aside = server.register_script(_HELPERS + SET_ASIDE)
        self.pop = server.register_script(_HELPERS + POP)
        self.sizes = server.register_script(_HELPERS + SIZES)
        self.reindex = server.register_script(_HELPERS + REINDEX)
        self.clear = server.register_script(_HELPERS + CLEAR)
