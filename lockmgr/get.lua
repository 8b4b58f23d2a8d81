-- Reads a lock. A watcher also asks to be told of changes for one liveness interval.
-- KEYS: lock, queue, alive
-- ARGV: whether the caller watches
-- Returns: ok waiters mode max_holders, then for each holder: fence acquired remaining revoked details
if ARGV[1] == '1' then
  keep_working(alive)
  redis.call('ZADD', alive, int(now + LIVENESS), 'watch')
  keep_queue()
end
local waiters = redis.call('ZCOUNT', alive, int(now), '+inf')
if tonumber(redis.call('ZSCORE', alive, 'watch') or '0') >= now then
  waiters = waiters - 1
end

local lock = load(lock_key)
if not lock then
  return {'ok', waiters, '', 0}
end
local reply = {'ok', waiters, lock.mode, number(lock.text, 2, 5)}
for _, holder in ipairs(lock.holders) do
  local n = #reply
  reply[n + 1], reply[n + 2], reply[n + 3] = field(lock, holder, 37, 52), field(lock, holder, 53, 65), holder.expires - now
  reply[n + 4], reply[n + 5] = field(lock, holder, 36, 36), details(lock, holder)
end
return reply
