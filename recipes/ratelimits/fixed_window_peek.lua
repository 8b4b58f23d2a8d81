-- Says whether a cost fits in a fixed window, and takes nothing.
-- KEYS, ARGV: as in fixed_window.lua
-- Returns: ok, retry-after (0 if it fits), reset-after, used (see use.lua)
local check_window = include('fixed_window.lua')

local retry_after, reset_after, used = check_window()
return {'ok', retry_after, reset_after, used}
