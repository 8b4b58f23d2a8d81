-- Deletes a bitmap.
-- KEYS: bitmap
-- Returns: ok, 1 if it existed
local remember = include('store/receipt.lua')
local allow_writes_when_full = include('store/memory.lua')
local bitmap = KEYS[1]

allow_writes_when_full(bitmap)
return remember({'ok', redis.call('DEL', bitmap)})
