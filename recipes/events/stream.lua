-- A stream is a Redis stream and a hash.
--  * An entry has the id MS-N and the one field p, its payload. MS is when it was published, and N counts the stream's
--    events from 1. Entries leave only from the front, so lag and loss are differences of N. Redis's own lag can be
--    null after trimming, and the embedded store's is the stream's length.
--  * The hash has last (the newest id), cap (the length cap), waiting (a consumer wants a hint), and for each group
--    g:NAME, which is "claim TTL, max attempts, events missed, how many of those were acknowledged, dead letters".
local stream, meta = KEYS[1], KEYS[2]

local function sequence(id)
  return tonumber(string.match(id, '%d+$'))
end

local last_id = redis.call('HGET', meta, 'last') or '0-0'
local length = redis.call('XLEN', stream)
local last = sequence(last_id)
local first = last - length + 1

local function trimmed(id)
  return sequence(id) < first
end

-- How many events were trimmed from this id on, or nil if the stream never had it.
local function trimmed_from(id)
  local found = redis.call('XRANGE', stream, id, '+', 'COUNT', 1)[1]
  if found and (found[1] == id or trimmed(id) and sequence(found[1]) == first) then
    return sequence(found[1]) - sequence(id)
  end
end

local function load_group(name)
  local record = redis.call('HGET', meta, 'g:' .. name)
  if record then
    local ttl, attempts, missed, told, dead = string.match(record, '(%d+) (%d+) (%d+) (%d+) (%d+)')
    return {
      name = name, ttl = tonumber(ttl), max_attempts = tonumber(attempts),
      missed = tonumber(missed), told = tonumber(told), dead = tonumber(dead),
    }
  end
end

local function save_group(g)
  redis.call('HSET', meta, 'g:' .. g.name, string.format('%d %d %d %d %d', g.ttl, g.max_attempts, g.missed, g.told, g.dead))
end

-- By group: how many events are pending, how many wait for their first delivery, and how many were trimmed before it.
local function progress()
  local groups = {}
  if redis.call('EXISTS', stream) == 1 then
    for _, fields in ipairs(redis.call('XINFO', 'GROUPS', stream)) do
      local info = {}
      for i = 1, #fields, 2 do
        info[fields[i]] = fields[i + 1]
      end
      local behind = last - sequence(info['last-delivered-id'])
      groups[info.name] = {pending = info.pending, lag = math.min(behind, length), gap = math.max(behind - length, 0)}
    end
  end
  return groups
end

local function wake_consumers()
  if redis.call('HDEL', meta, 'waiting') == 1 then
    wake(stream)
  end
end
