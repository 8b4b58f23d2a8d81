-- Says whether a member is online.
-- KEYS: as in group.lua
-- ARGV: member
-- Returns: online, ms left | offline
local time_left = include('group.lua')
local member = ARGV[1]

local left = time_left(member)
return left and {'online', left} or {'offline'}
