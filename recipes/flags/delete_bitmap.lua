-- Deletes a bitmap. Giving back the memory of the largest takes about 1 ms.
-- KEYS: bitmap
-- Returns: ok, 1 if it existed
local remember, remember_if_room = include('store/receipt.lua')
local allow_writes_when_full = include('store/memory.lua')
local too_long = include('store/steps.lua')
local bitmap = KEYS[1]

local BYTES_PER_STEP = 16384
local refusal = too_long(math.floor(redis.call('STRLEN', bitmap) / BYTES_PER_STEP))
if refusal then
  return refusal
end
allow_writes_when_full(bitmap)
if redis.call('DEL', bitmap) == 0 then
  -- Nothing was freed. Without a receipt, a late repeat deletes a bitmap that has been made since.
  return remember_if_room({'ok', 0})
end
return remember({'ok', 1})
