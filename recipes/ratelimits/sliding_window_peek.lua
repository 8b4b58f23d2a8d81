-- Says whether a cost fits in a sliding window, and takes nothing.
-- KEYS, ARGV: as in sliding_window.lua
-- Returns: ok, retry-after (0 if it fits), reset-after, used (see use.lua)
local check_log = include('sliding_window.lua')

local retry_after, reset_after, used = check_log()
return {'ok', retry_after, reset_after, used}
