-- Keeps a recipe out of the memory that is reserved for locks, operations, sessions and tokens. Every script of a recipe
-- that stores new state asks this first, but after its receipt, so that a repeat still gets its first answer.
--
-- Store.Run adds one argument, which this file takes off again: the size of the call, or 0 if Redis need not be asked
-- this time. reserve.go says when that is.
local recipe_has_room, receipt_has_room = include('store/room.lua')

local size_to_check = table.remove(ARGV)

-- Gives the reply that the script must return if recipes have no room left, and otherwise nil.
local function no_room()
  if size_to_check ~= '0' and not recipe_has_room(tonumber(size_to_check)) then
    return {'no room'}
  end
end

-- Is no_room for a rate limit. Any backlog can hold Redis at the recipes' line, and a limiter that fails open would then
-- stop limiting. So rate limits go on to the next line.
local function no_room_for_limits()
  if size_to_check ~= '0' and not receipt_has_room() then
    return {'no room'}
  end
end

export(no_room, no_room_for_limits, size_to_check)
