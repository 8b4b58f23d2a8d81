-- Counts the users in one slice of a combination of bitmaps.
-- KEYS, ARGV: as in combination.lua
-- Returns: ok, the count, the length of the whole result
local longest, too_long_to_combine, combine = include('combination.lua')

return too_long_to_combine() or {'ok', (combine(false)), longest}
