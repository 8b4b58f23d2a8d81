-- Stops the holder of a fence from renewing, or with force ends its lease.
-- KEYS: lock, queue, alive
-- ARGV: fence (16 digits), force, reason
-- Returns: revoked details-if-bridged-and-ended | absent
local remember = include('store/receipt.lua')
local allow_writes_when_full = include('store/memory.lua')
local load_lock, find_holder, fence_of, is_revoked, set_revoked, end_lease = include('record.lua')
local wake_watchers, wake_head_and_watchers = include('queue.lua')

local lock_key, fence, force, reason = KEYS[1], ARGV[1], ARGV[2] == '1', ARGV[3]

local lock = load_lock(lock_key)
local holder = find_holder(lock, fence_of, fence)
if not holder then
  return {'absent'}
end

if force then
  local details = end_lease(lock, holder)
  wake_head_and_watchers()
  return remember({'revoked', details})
end

allow_writes_when_full(lock_key)
if not is_revoked(lock, holder) then
  set_revoked(lock, holder, reason)
  wake_watchers()
end
return remember({'revoked', ''})
