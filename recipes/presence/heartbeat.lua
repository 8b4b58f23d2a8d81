-- Puts a member online for a TTL from now.
-- KEYS: as in group.lua
-- ARGV: member, TTL in ms, max members online
-- Returns: ok, how many expired members remain | limit | no room
local now = include('store/clock.lua')
local int = include('store/numbers.lua')
local allow_writes_when_full = include('store/memory.lua')
local recipe_has_room = include('store/room.lua')
local expiries, names, name_entry, time_left, count_online, count_expired, first_expired = include('group.lua')
local remove_members, expire_with_last_member = include('group.lua')
local member, ttl_ms, max_online = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local FEW = 8

if time_left(member) then
  allow_writes_when_full(expiries)
elseif count_online() >= max_online then
  return {'limit'}
elseif not recipe_has_room(0) then -- Most heartbeats store nothing new, so those that do all ask.
  return {'no room'}
end
redis.call('ZADD', expiries, int(now + ttl_ms), member)
redis.call('ZADD', names, '0', name_entry(member))

-- Heartbeats drop expired members faster than they add any. More than these few are for prune.lua.
local expired = first_expired(FEW)
if #expired > 0 then
  remove_members(expired)
end
expire_with_last_member()
return {'ok', #expired == FEW and count_expired() or 0}
