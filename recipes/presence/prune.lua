-- Drops one slice of a group's expired members. If few are online, it is quicker to build the group again from those,
-- and that drops all the others at once: Redis frees the old sets in the background.
-- KEYS: as in group.lua, and a key that never exists. Because of that one, a Cluster does not start this script while the
--       slot moves, when a key that was deleted could not be written again.
-- ARGV: the most members to go through
-- Returns: ok
local now = include('store/clock.lua')
local int = include('store/numbers.lua')
local allow_writes_when_full = include('store/memory.lua')
local expiries, names, name_entry, count_online, count_expired, first_expired = include('group.lua')
local remove_members, expire_with_last_member = include('group.lua')
local slice = tonumber(ARGV[1])

local expired = count_expired()
if expired > slice and count_online() <= slice then
  local online = redis.call('ZRANGEBYSCORE', expiries, int(now), '+inf', 'WITHSCORES')
  allow_writes_when_full(expiries)
  redis.call('UNLINK', expiries, names)
  for i = 1, #online, 2 do
    redis.call('ZADD', expiries, online[i + 1], online[i])
    redis.call('ZADD', names, '0', name_entry(online[i]))
  end
  expire_with_last_member()
elseif expired > 0 then
  remove_members(first_expired(slice))
end
return {'ok'}
