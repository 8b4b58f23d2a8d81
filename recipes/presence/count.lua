-- Counts the members that are online.
-- KEYS: as in group.lua
-- Returns: ok, the count
local count_online = include('group.lua')
return {'ok', count_online()}
