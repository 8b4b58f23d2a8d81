-- Begins a large combination. Its target gets its full length, so that no slice has to make it grow.
-- KEYS: as in target.lua
-- ARGV: as in target.lua
-- Returns: begun | the answer of a call that has finished
include('store/receipt.lua')
local int = include('store/numbers.lua')
local recipe_has_room = include('store/room.lua')
local allow_writes_when_full = include('store/memory.lua')
local open_target = include('target.lua')
local target = open_target(1, 1)

local growth = target.length - redis.call('STRLEN', target.key)
if growth <= 0 then
  -- This may be the retry of a call that has changed some slices, so it is not refused for a lack of room.
  allow_writes_when_full(target.key)
elseif recipe_has_room(growth) then
  redis.call('SETRANGE', target.key, int(target.length - 1), '\0')
else
  return {'no room'}
end
target.record('begin')
return {'begun'}
