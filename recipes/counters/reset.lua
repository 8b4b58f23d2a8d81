-- Reads a counter and deletes it.
-- KEYS: counter
-- Returns: value, its digits
local remember = include('store/receipt.lua')
local counter = KEYS[1]
return remember({'value', redis.call('GETDEL', counter) or '0'})
