-- Forgets what an allowance has used.
-- KEYS: allowance
-- Returns: reset
local remember = include('store/receipt.lua')
local allowance = KEYS[1]

redis.call('DEL', allowance)
return remember({'reset'})
