-- Reads a lock. A watcher also asks for a wake-up on each change during the next LIVENESS.
-- KEYS: lock, queue, alive
-- ARGV: whether the caller watches
-- Returns: ok waiters mode max_holders, then for each holder: fence acquired ms-left revoked details
local now = include('store/clock.lua')
local int = include('store/numbers.lua')
local allow_writes_when_full = include('store/memory.lua')
local load_lock, fence_of, acquired_at, is_revoked, read_details = include('record.lua')
local LIVENESS, WATCHERS, extend_queue = include('queue.lua')

local lock_key, alive_key, watching = KEYS[1], KEYS[3], ARGV[1] == '1'

if watching then
  allow_writes_when_full(alive_key)
  redis.call('ZADD', alive_key, int(now + LIVENESS), WATCHERS)
  extend_queue()
end
local waiters = redis.call('ZCOUNT', alive_key, int(now), '+inf')
if tonumber(redis.call('ZSCORE', alive_key, WATCHERS) or '0') >= now then
  waiters = waiters - 1
end

local lock = load_lock(lock_key)
if not lock then
  return {'ok', waiters, '', 0}
end
local reply = {'ok', waiters, lock.mode, lock.max_holders}
for _, holder in ipairs(lock.holders) do
  local n = #reply
  reply[n + 1], reply[n + 2], reply[n + 3] = fence_of(lock, holder), acquired_at(lock, holder), holder.expires - now
  reply[n + 4], reply[n + 5] = is_revoked(lock, holder) and 1 or 0, read_details(lock, holder)
end
return reply
