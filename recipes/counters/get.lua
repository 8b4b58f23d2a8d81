-- Reads a counter.
-- KEYS: counter
-- Returns: value, its digits
local counter = KEYS[1]
return {'value', redis.call('GET', counter) or '0'}
