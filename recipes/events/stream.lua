-- The stored form of a stream. Every script of this package begins with these KEYS:
--   stream  a Redis stream. An entry has the id MS-N and the one field p, its payload. MS is when it was published, and
--           N, its sequence number, counts the stream's events from 1. Entries leave only from the front, so lag and
--           loss are differences of N. Redis's own lag can be null after trimming, and the embedded store's is wrong.
--   state   a hash with the fields
--             last     the newest id
--             cap      the length cap
--             waiting  present while a consumer wants a wake-up
--             g:NAME   for each group: "claim TTL, max attempts, events missed, those acknowledged, dead letters"
local wake = include('store/wake.lua')

local stream, state = KEYS[1], KEYS[2]

local function sequence_of(id)
  return tonumber(string.match(id, '%d+$'))
end

local function entry_payload(entry)
  return entry[2][2]
end

local last_id = redis.call('HGET', state, 'last') or '0-0'
local length = redis.call('XLEN', stream)
local last_sequence = sequence_of(last_id)
local first_sequence = last_sequence - length + 1

local function is_trimmed(id)
  return sequence_of(id) < first_sequence
end

-- How many events were trimmed from this id on, or nil if the stream never had it.
local function trimmed_from(id)
  local found = redis.call('XRANGE', stream, id, '+', 'COUNT', 1)[1]
  if found and (found[1] == id or is_trimmed(id) and sequence_of(found[1]) == first_sequence) then
    return sequence_of(found[1]) - sequence_of(id)
  end
end

local function load_group(name)
  local record = redis.call('HGET', state, 'g:' .. name)
  if record then
    local ttl, attempts, missed, acknowledged, dead = string.match(record, '(%d+) (%d+) (%d+) (%d+) (%d+)')
    return {
      name = name, ttl = tonumber(ttl), max_attempts = tonumber(attempts),
      missed = tonumber(missed), missed_acknowledged = tonumber(acknowledged), dead = tonumber(dead),
    }
  end
end

local function save_group(g)
  local record = string.format('%d %d %d %d %d', g.ttl, g.max_attempts, g.missed, g.missed_acknowledged, g.dead)
  redis.call('HSET', state, 'g:' .. g.name, record)
end

-- By group name: how many events are pending, how many wait for their first delivery (lag), and how many were trimmed
-- before it (gap).
local function backlogs()
  local groups = {}
  if redis.call('EXISTS', stream) == 1 then
    for _, fields in ipairs(redis.call('XINFO', 'GROUPS', stream)) do
      local info = {}
      for i = 1, #fields, 2 do
        info[fields[i]] = fields[i + 1]
      end
      local behind = last_sequence - sequence_of(info['last-delivered-id'])
      groups[info.name] = {pending = info.pending, lag = math.min(behind, length), gap = math.max(behind - length, 0)}
    end
  end
  return groups
end

-- Wakes the consumers that have room for an event, if there are any.
local function wake_consumers()
  if redis.call('HDEL', state, 'waiting') == 1 then
    wake(stream)
  end
end

export(stream, state, last_id, length, first_sequence, last_sequence)
export(sequence_of, entry_payload, is_trimmed, trimmed_from, load_group, save_group, backlogs, wake_consumers)
