-- Forgets days.
-- KEYS: days...
-- Returns: ok, how many of them existed
local remember_if_room = include('store/receipt.lua')
local last_day = #KEYS - 1 -- The receipt's key follows.

return remember_if_room({'ok', redis.call('DEL', unpack(KEYS, 1, last_day))})
