-- Makes a live lease last at least ttl from now. It has one key, so that it works while a slot moves.
-- KEYS: lock
-- ARGV: id, ttl, whether this instance bridges the namespace
-- Returns: renewed fence ttl details-if-bridged | lost | revoked details | bridge
local lock = load(KEYS[1])
local holder = find(lock, 1, ARGV[1])
if not holder then
  return {'lost'}
end
if field(lock, holder, 36, 36) == '1' then
  return {'revoked', details(lock, holder)}
end
if (lock.mode == 'b') ~= (ARGV[3] == '1') then
  return {'bridge'}
end

local expires = math.max(holder.expires, now + tonumber(ARGV[2]))
local bridged = lock.mode == 'b' and details(lock, holder) or ''
keep_working(lock.key)
redis.call('SETRANGE', lock.key, int(holder.at + 22), int(expires))
redis.call('PEXPIREAT', lock.key, int(expires), 'GT')
return {'renewed', field(lock, holder, 37, 52), expires - now, bridged}
