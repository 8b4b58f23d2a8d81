-- Counts the users in a combination of bitmaps.
-- KEYS, ARGV: as in combination.lua
-- Returns: ok, the count
local scratch, combine = include('combination.lua')

local count = combine()
redis.call('DEL', scratch)
return {'ok', count}
