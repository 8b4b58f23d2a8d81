-- Deletes all of a group's dead letters. Redis frees a large key in the background, so many take no longer than few.
-- KEYS: as in group.lua
-- ARGV: group
-- Returns: ok, how many there were | no group
local remember, remember_if_room = include('store/receipt.lua')
local save_group = include('stream.lua')
local group, dead_letters, wake_group = include('group.lua')

local dead = group.dead
if dead == 0 then
  return remember_if_room({'ok', 0})
end
redis.call('UNLINK', dead_letters)
group.dead, group.dead_without_room, group.pin_from, group.pin_to = 0, 0, 0, 0
save_group(group)
wake_group()
return remember({'ok', dead})
