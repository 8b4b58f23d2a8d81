-- Reads a counter and deletes it.
-- KEYS: counter
-- Returns: value, its digits
local remember, remember_if_room = include('store/receipt.lua')
local counter = KEYS[1]

-- The receipt of a counter that existed is the only copy of its value, so that one is always kept.
local value = redis.call('GETDEL', counter)
return value and remember({'value', value}) or remember_if_room({'value', '0'})
