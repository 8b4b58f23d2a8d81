-- Counts the members that are online.
-- KEYS: as in group.lua
-- Returns: ok, how many expired members remain, the count
local count_online, count_expired = include('group.lua')
return {'ok', count_expired(), count_online()}
