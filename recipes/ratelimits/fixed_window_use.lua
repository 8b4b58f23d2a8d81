-- Takes a cost from a fixed window, if all of it fits.
-- KEYS, ARGV: as in fixed_window.lua
-- Returns: allowed | refused, retry-after, reset-after, used (see use.lua)
local use = include('use.lua')
local check_window = include('fixed_window.lua')

return use(check_window())
