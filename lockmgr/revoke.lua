-- Stops the holder of a fence from renewing, or with force ends its lease.
-- KEYS: lock, queue, alive
-- ARGV: fence (16 digits), force, reason
-- Returns: revoked details-if-bridged-and-ended | absent
local lock = load(lock_key)
local holder = find(lock, 37, ARGV[1])
if not holder then
  return {'absent'}
end

if ARGV[2] == '1' then
  local bridged = remove(lock, holder)
  announce()
  return remember({'revoked', bridged})
end

keep_working(lock_key)
if field(lock, holder, 36, 36) == '0' then
  -- The details move to the end of the record, with the reason after them.
  local about = details(lock, holder) .. ARGV[3]
  local offset = redis.call('APPEND', lock_key, about) - #about
  redis.call('SETRANGE', lock_key, int(holder.at + 35), '1' .. field(lock, holder, 37, 65) .. place_of(offset, #about))
  wake_watchers()
end
return remember({'revoked', ''})
