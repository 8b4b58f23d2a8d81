-- Forgets what an allowance has used. Redis frees a long log in the background.
-- KEYS: allowance
-- Returns: reset
local remember_if_room = include('store/receipt.lua')
local allowance = KEYS[1]

redis.call('UNLINK', allowance)
return remember_if_room({'reset'})
