-- Counts a member once. The first member sets the TTL.
-- KEYS: members (a set)
-- ARGV: member, TTL in ms or 0
-- Returns: members, the count, 1 if the member is new
local remember = include('store/receipt.lua')
local no_room = include('store/reserve.lua')
local members, member, ttl_ms = KEYS[1], ARGV[1], ARGV[2]

local refusal = no_room()
if refusal then
  return refusal
end
local added = redis.call('SADD', members, member)
local count = redis.call('SCARD', members)
if added == 1 and count == 1 and ttl_ms ~= '0' then
  redis.call('PEXPIRE', members, ttl_ms)
end
return remember({'members', count, added})
