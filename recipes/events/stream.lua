-- The stored form of a stream. Every script of this package begins with these KEYS:
--   stream  a Redis stream. An entry has the id MS-N and the one field p, its payload. MS is when it was published, and
--           N, its sequence number, counts the stream's events from 1. Entries leave only from the front, so lag and
--           loss are differences of N. Redis's own lag can be null after trimming, and the embedded store's is wrong.
--   state   a hash with the fields
--             last     the newest id
--             cap      the length cap
--             waiting  present while a consumer wants a wake-up
--             g:NAME   for each group, these numbers with spaces between:
--               ttl, max_attempts    its settings
--               missed, missed_acknowledged, dead    its counts
--               position, pending    the last sequence number that it was given, and how many events are pending
--
-- Redis tells a group's position and pending events only together with those of all other groups, which is too slow
-- for every read. So the record has a copy. An earlier release reads and acknowledges without updating that, and writes
-- records that end after `dead`. The position may therefore be behind or absent, and consume.lua allows for both.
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
    local n = {}
    for digits in string.gmatch(record, '%S+') do
      n[#n + 1] = tonumber(digits)
    end
    return {
      name = name, ttl = n[1], max_attempts = n[2], missed = n[3], missed_acknowledged = n[4], dead = n[5],
      position = n[6] or -1, pending = n[7] or 0,
    }
  end
end

local function save_group(g)
  redis.call('HSET', state, 'g:' .. g.name, string.format('%d %d %d %d %d %d %d',
    g.ttl, g.max_attempts, g.missed, g.missed_acknowledged, g.dead, g.position, g.pending))
end

-- Wakes a consumer of every group, if any is waiting for an event.
local function wake_consumers()
  if redis.call('HDEL', state, 'waiting') == 1 then
    wake(stream)
  end
end

export(stream, state, last_id, length, first_sequence, last_sequence)
export(sequence_of, entry_payload, is_trimmed, trimmed_from, load_group, save_group, wake_consumers)
