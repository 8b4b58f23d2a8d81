-- Deletes all of a group's dead letters. Redis frees a large key in the background, so many take no longer than few.
-- KEYS: as in group.lua
-- ARGV: group
-- Returns: ok, how many there were | no group
local remember = include('store/receipt.lua')
local save_group = include('stream.lua')
local group, dead_letters = include('group.lua')

local dead = group.dead
redis.call('UNLINK', dead_letters)
group.dead = 0
save_group(group)
return remember({'ok', dead})
