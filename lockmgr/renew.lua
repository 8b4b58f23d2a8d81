-- Makes a live lease last at least ttl from now. It has one key, so that it works while a Cluster moves the slot.
-- KEYS: lock
-- ARGV: holder id, ttl in ms, whether this instance bridges the namespace
-- Returns: renewed fence ttl details-if-bridged | lost | revoked details | bridge
local now = include('store/clock.lua')
local int = include('store/numbers.lua')
local allow_writes_when_full = include('store/memory.lua')
local load_lock, find_holder, id_of, is_revoked, fence_of = include('record.lua')
local read_details, details_if_bridged, set_expiry = include('record.lua')

local lock_key, id, ttl, bridged = KEYS[1], ARGV[1], tonumber(ARGV[2]), ARGV[3] == '1'

local lock = load_lock(lock_key)
local holder = find_holder(lock, id_of, id)
if not holder then
  return {'lost'}
end
if is_revoked(lock, holder) then
  return {'revoked', read_details(lock, holder)}
end
if (lock.mode == 'b') ~= bridged then
  return {'bridge'}
end

local expires, details = math.max(holder.expires, now + ttl), details_if_bridged(lock, holder)
allow_writes_when_full(lock_key)
set_expiry(lock, holder, int(expires))
redis.call('PEXPIREAT', lock_key, int(expires), 'GT')
return {'renewed', fence_of(lock, holder), expires - now, details}
