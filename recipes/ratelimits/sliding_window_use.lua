-- Takes a cost from a sliding window, if all of it fits.
-- KEYS, ARGV: as in sliding_window.lua
-- Returns: allowed | refused, retry-after, reset-after, used (see use.lua)
local use = include('use.lua')
local check_log = include('sliding_window.lua')

return use(check_log())
