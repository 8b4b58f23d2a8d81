-- Takes a cost from a token bucket, if all of it fits.
-- KEYS, ARGV: as in token_bucket.lua
-- Returns: allowed | refused, retry-after, reset-after, used (see use.lua)
local use = include('use.lua')
local check_bucket = include('token_bucket.lua')

return use(check_bucket())
