-- Makes a live lease last at least ttl from now. It has one key, so that it works while a Cluster moves the slot.
-- KEYS: lock
-- ARGV: holder id, ttl in ms, whether this instance bridges the namespace
-- Returns: renewed fence ttl details-if-bridged | lost | revoked details | bridge
local now = include('store/clock.lua')
local int = include('store/numbers.lua')
local allow_writes_when_full = include('store/memory.lua')
local ID, open_lock, find_holder, is_revoked, fence_of = include('record.lua')
local read_details, details_if_bridged, set_expiry = include('record.lua')

local lock_key, id, ttl, bridged = KEYS[1], ARGV[1], tonumber(ARGV[2]), ARGV[3] == '1'

local lock = open_lock(lock_key)
local holder, refusal = find_holder(lock, ID, id)
if not holder then
  return refusal or {'lost'}
end
if is_revoked(holder.slot) then
  return {'revoked', read_details(lock, holder.slot)}
end
if (lock.mode == 'b') ~= bridged then
  return {'bridge'}
end

local expires, details = math.max(holder.expires, now + ttl), details_if_bridged(lock, holder)
allow_writes_when_full(lock_key)
set_expiry(lock, holder, int(expires))
redis.call('PEXPIREAT', lock_key, int(expires), 'GT')
return {'renewed', fence_of(holder.slot), expires - now, details}
