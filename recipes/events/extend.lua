-- Makes a claim last for the group's claim TTL from now.
-- KEYS: as in group.lua
-- ARGV: group, event id, attempt, consumer
-- Returns: ok, the claim TTL in ms | lost | no group
local now = include('store/clock.lua')
local is_trimmed = include('stream.lua')
local group, held_claim = include('group.lua')
local assign = include('attempts.lua')
local id, attempt, consumer = ARGV[2], tonumber(ARGV[3]), ARGV[4]

-- Nobody else can be given a trimmed event, so its holder may as well finish.
if not is_trimmed(id) then
  if not held_claim(id, attempt, consumer) then
    return {'lost'}
  end
  assign(id, consumer, attempt, now)
end
return {'ok', group.ttl}
