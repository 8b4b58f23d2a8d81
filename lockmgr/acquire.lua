-- Grants a lease if it is this caller's turn and there is room.
-- KEYS: lock, queue, alive, note on this request (see leave.lua), the partition's fence, bridges (see announce.lua)
-- ARGV: front, ttl, back, action, [earlier place or 0, bridge prefix or '']
--   front, back: the record that this caller would have alone, up to its id's end and from its offset on
--   action: 'try' leaves the queue unless granted, 'wait' stays in it, 'ask' stays in it and never grants
-- Returns: granted fence ttl [details, for a repeat] | queued place ms-to-next-expiry | turn place
--   | held [details of a holder] | withdrawn | reused | limit max_holders | crowded | bridge
local note_key, fence_key, bridges = KEYS[4], KEYS[5], KEYS[6]
local kind, id, about = string.sub(ARGV[1], 1, 5), string.sub(ARGV[1], HEADER + 1), string.sub(ARGV[3], 14)
local ttl, action = tonumber(ARGV[2]), ARGV[4]
local MAX_WAITERS, MAX_HOLDERS = 10000, 1000

for _, prefix in ipairs(redis.call('ZRANGEBYSCORE', bridges, int(now), '+inf')) do
  if prefix ~= (ARGV[6] or '') then
    return {'bridge'}
  end
end
local note = redis.call('GET', note_key)
if note == 'withdrawn' then
  return {'withdrawn'}
end

local lock = load(lock_key)
local same_kind = lock and string.sub(lock.text, 1, 5) == kind
local mine = find(lock, 1, id)
if mine then
  return same_kind and {'granted', field(lock, mine, 37, 52), mine.expires - now, details(lock, mine)} or {'reused'}
end
local sharing = lock and lock.mode == 's' and string.sub(kind, 1, 1) == 's'
if sharing and not same_kind then
  leave(id)
  return {'limit', number(lock.text, 2, 5)}
end

-- Those already in the queue are served even when memory is full: their leases replace ones that ended.
local queued = redis.call('ZSCORE', queue, id)
if queued then
  keep_working(queue)
else
  need_room(lock_key)
end
prune()

-- A waiter that dropped out through no wish of its own goes back to where it was.
local place = tonumber(queued or note or ARGV[5] or '0')
local first, first_place = head()
local my_turn = not first or first == id or (place > 0 and place < first_place)
local limit = number(kind, 2, 5)
local open = my_turn and (not lock or sharing and #lock.holders < (limit > 0 and limit or MAX_HOLDERS))

if open and action ~= 'ask' then
  local fence = grant(lock_key, lock, fence_key, id, kind, ttl, about)
  dequeue(id)
  -- The new head may share this lease's mode, or need to know of an expiry before its instance's next refresh.
  if string.sub(kind, 1, 1) == 's' or ttl < LIVENESS / 2 then
    wake_head()
  end
  wake_watchers()
  return {'granted', fence, ttl}
end

if action == 'try' then
  leave(id)
  return {'held', lock and details(lock, lock.holders[1]) or nil}
end

if not queued and redis.call('ZCARD', queue) >= MAX_WAITERS then
  return {'crowded'}
end
if place == 0 then
  local last = redis.call('ZRANGE', queue, '-1', '-1', 'WITHSCORES')
  place = math.max(now_us, last[1] and tonumber(last[2]) + 1 or 0)
end
redis.call('ZADD', queue, int(place), id)
redis.call('ZADD', alive, int(now + LIVENESS), id)
keep_queue()
if open then
  return {'turn', place}
end

local next_expiry = math.huge
for _, holder in ipairs(my_turn and lock.holders or {}) do
  next_expiry = math.min(next_expiry, holder.expires)
end
return {'queued', place, my_turn and next_expiry - now + 1 or 0}
