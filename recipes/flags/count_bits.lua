-- Counts the users in a bitmap. The largest takes about 2 ms.
-- KEYS: bitmap
-- Returns: ok, the count
local too_long = include('store/steps.lua')
local bitmap = KEYS[1]

local BYTES_PER_STEP = 8192
return too_long(math.floor(redis.call('STRLEN', bitmap) / BYTES_PER_STEP)) or {'ok', redis.call('BITCOUNT', bitmap)}
