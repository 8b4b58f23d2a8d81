-- Records that a group knows of its missed events, up to a total.
-- KEYS: as in group.lua
-- ARGV: group, total
-- Returns: ok | no group
local save_group = include('stream.lua')
local group = include('group.lua')
local total = tonumber(ARGV[2])

group.missed_acknowledged = math.max(group.missed_acknowledged, math.min(total, group.missed))
save_group(group)
return {'ok'}
