-- Gives the target of a large combination its full length, so that no slice has to make it grow. The target is the
-- destination itself, or else a draft, which expires in case its call never ends.
-- KEYS: target
-- ARGV: length, the TTL of a draft in ms or 0
-- Returns: ok
local int = include('store/numbers.lua')
local recipe_has_room = include('store/room.lua')
local target, length, draft_ttl = KEYS[1], tonumber(ARGV[1]), ARGV[2]

local growth = length - redis.call('STRLEN', target)
if growth > 0 then
  if not recipe_has_room(growth) then
    return {'no room'}
  end
  redis.call('SETRANGE', target, int(length - 1), '\0')
end
if draft_ttl ~= '0' then
  redis.call('PEXPIRE', target, draft_ttl)
end
return {'ok'}
