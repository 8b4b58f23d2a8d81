-- Puts a member online for a TTL from now.
-- KEYS: as in group.lua
-- ARGV: member, TTL in ms, max members online
-- Returns: ok | limit
local now = include('store/clock.lua')
local int = include('store/numbers.lua')
local allow_writes_when_full = include('store/memory.lua')
local expiries, names, name_entry, time_left, count_online, remove_members, expire_with_last_member = include('group.lua')
local member, ttl_ms, max_online = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])

if time_left(member) then
  allow_writes_when_full(expiries)
elseif count_online() >= max_online then
  return {'limit'}
end
redis.call('ZADD', expiries, int(now + ttl_ms), member)
redis.call('ZADD', names, '0', name_entry(member))

-- Heartbeats drop expired members faster than they add any, and never so many that Redis stalls.
local expired = redis.call('ZRANGEBYSCORE', expiries, '-inf', '(' .. int(now), 'LIMIT', 0, 100)
if #expired > 0 then
  remove_members(expired)
end
expire_with_last_member()
return {'ok'}
