-- Says whether a cost fits in a token bucket, and takes nothing.
-- KEYS, ARGV: as in token_bucket.lua
-- Returns: ok, retry-after (0 if it fits), reset-after, used (see use.lua)
local check_bucket = include('token_bucket.lua')

local retry_after, reset_after, used = check_bucket()
return {'ok', retry_after, reset_after, used}
